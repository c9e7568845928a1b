//! The outline of a function: an arbitrary graph, irreducible loops included.
//!
//! Nodes are numbered so that each has a predecessor before it, and its dominators come before it
//! too. A node's first successor comes after it, and is the one taken when the fuel has run out.

use fastrand::Rng;
use xlower_ir::{Address, IntCond, Opcode, Type, Value};

use super::Generator;
use crate::values::Choose;

#[derive(Clone, Default)]
struct Node {
    successors: Vec<usize>,
    jumps_indirectly: bool,
}

fn random_graph(size: usize, rng: &mut Rng) -> Vec<Node> {
    let mut nodes = vec![Node::default(); size];
    for node in 1..size {
        let parent = if rng.bool() { node - 1 } else { rng.usize(..node) };
        nodes[parent].successors.push(node);
    }
    // As in a threaded interpreter, the indirect jumps of a function share targets.
    let handlers: Vec<_> =
        if rng.one_in(3) { (1..size).filter(|_| rng.one_in(3)).collect() } else { Vec::new() };
    for (index, node) in nodes[..size - 1].iter_mut().enumerate() {
        if node.successors.is_empty() {
            if rng.one_in(5) {
                continue;
            }
            node.successors.push(rng.usize(index + 1..size));
        }
        node.jumps_indirectly = !handlers.is_empty() && rng.one_in(3);
        if node.jumps_indirectly {
            let more: Vec<_> = handlers.iter().filter(|handler| !node.successors.contains(handler)).collect();
            node.successors.extend(more);
        } else {
            node.successors.extend((0..rng.pick(&[0, 0, 1, 1, 1, 2, 5, 12])).map(|_| rng.usize(1..size)));
        }
    }
    nodes
}

/// The immediate dominator of each node but the first.
fn dominators(nodes: &[Node]) -> Vec<usize> {
    let mut sets = vec![u64::MAX; nodes.len()];
    sets[0] = 1;
    for _ in nodes {
        for (from, node) in nodes.iter().enumerate() {
            node.successors.iter().for_each(|&to| sets[to] &= sets[from] | 1 << to);
        }
    }
    (1..nodes.len()).map(|node| (sets[node] ^ 1 << node).ilog2() as usize).collect()
}

impl Generator<'_> {
    pub(super) fn body(&mut self, params: &[Value]) {
        let nodes = random_graph(1 + self.amount(3), self.rng);
        let dominators = dominators(&nodes);
        let mut blocks: Vec<_> = nodes[1..].iter().map(|_| self.builder.new_block()).collect();
        self.rng.shuffle(&mut blocks);
        blocks.insert(0, self.builder.block());
        let shared_types = self.random_param_types();
        let param_types: Vec<_> = (0..nodes.len())
            .map(|_| if self.rng.bool() { shared_types.clone() } else { self.random_param_types() })
            .collect();

        self.accept(params);
        let goes_back = |index: usize| nodes[index].successors.iter().any(|&to| to <= index);
        let fuel_amount = self.rng.usize(2..12);
        let fuel = (0..nodes.len()).any(goes_back).then(|| self.fill_tank(fuel_amount));
        let mut scopes: Vec<(Vec<Value>, Vec<Value>)> = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            if index > 0 {
                (self.scope, self.params) = scopes[dominators[index - 1]].clone();
                self.unused.clear();
                self.enter(blocks[index], &param_types[index]);
            }
            self.repeats = if fuel.is_some() { fuel_amount } else { 1 };
            self.statements();
            if node.successors.is_empty() {
                self.finish();
            } else {
                self.observe_unused();
                let targets: Vec<_> =
                    node.successors.iter().map(|&to| (blocks[to], &param_types[to][..])).collect();
                let has_fuel = fuel.filter(|_| goes_back(index)).map(|tank| self.burn_fuel(tank));
                self.choose_among(&targets, has_fuel, node.jumps_indirectly);
            }
            scopes.push((self.scope.clone(), self.params.clone()));
        }
    }

    /// The passes on loops leave alone a function that has irreducible ones.
    pub(super) fn straight_body(&mut self, params: &[Value]) {
        self.accept(params);
        for _ in 0..self.rng.usize(1..=self.program.scale) {
            self.counting_loop();
            self.statements();
        }
        self.finish();
    }

    /// Calls itself in tail position, until the low bits of a parameter are zero.
    pub(super) fn recursive_body(&mut self, params: &[Value]) {
        let Some(position) = params.iter().position(|&param| self.ty(param).is_int()) else {
            return self.body(params);
        };
        self.accept(params);
        self.repeats = 4;
        self.statements();
        let left = self.builder.binary_with(Opcode::And, params[position], 3);
        let is_done = self.builder.icmp_with(IntCond::Eq, left, 0);
        let [done, again] = [(); 2].map(|()| self.builder.new_block());
        self.terminate(Opcode::Branch, &[is_done], &[(done, Vec::new()), (again, Vec::new())]);
        self.builder.move_to_end(again);
        let outer = (self.scope.clone(), self.unused.clone(), self.params.clone());
        self.observe_unused();
        let fewer = self.builder.binary_with(Opcode::Sub, left, 1);
        self.recur(position, fewer);
        (self.scope, self.unused, self.params) = outer;
        self.builder.move_to_end(done);
        self.finish();
    }

    /// Observes a share of what is in scope, which makes those values live a long time, and leaves.
    fn finish(&mut self) {
        let rarity = self.rng.pick(&[1, 3, 10]);
        self.unused.extend(self.scope.iter().filter(|_| self.rng.one_in(rarity)));
        self.observe_unused();
        self.leave();
    }

    fn fill_tank(&mut self, amount: usize) -> Address {
        let tank = Address::new(self.builder.stack_slot(4, 4), 0);
        let amount = self.builder.constant(Type::I32, amount as u64);
        self.builder.store(tank, amount);
        tank
    }

    /// Whether any is left.
    fn burn_fuel(&mut self, tank: Address) -> Value {
        let before = self.builder.load(Type::I32, tank);
        let after = self.builder.binary_with(Opcode::Sub, before, 1);
        self.builder.store(tank, after);
        self.builder.icmp_with(IntCond::Sgt, after, 0)
    }
}
