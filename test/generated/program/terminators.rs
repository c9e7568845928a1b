//! Jumps, branches and switches between the nodes of a function's graph.

use xlower_ir::{Attr, Block, InstData, Likelihood, Opcode, Type, Value};

use super::Generator;
use crate::values::{Choose, random_value};

type Edge = (Block, Vec<Value>);

impl Generator<'_> {
    /// Goes to one of the targets, and to the first unless `has_fuel` is absent or true.
    pub(super) fn choose_among(
        &mut self,
        targets: &[(Block, &[Type])],
        has_fuel: Option<Value>,
        indirect: bool,
    ) {
        let mut edges: Vec<Edge> =
            targets.iter().map(|&(block, types)| (block, self.arguments(types))).collect();
        match edges.len() {
            _ if indirect => self.jump_indirect(&edges, has_fuel),
            1 => self.terminate(Opcode::Jump, &[], &edges),
            2 if !self.rng.one_in(8) => {
                let any = self.operand(Type::I1);
                let mut condition =
                    has_fuel.map_or(any, |has_fuel| self.builder.binary(Opcode::And, any, has_fuel));
                if self.rng.bool() {
                    condition = self.builder.binary_with(Opcode::Xor, condition, 1);
                } else {
                    edges.reverse();
                }
                self.terminate(Opcode::Branch, &[condition], &edges);
            }
            _ => self.switch(edges, has_fuel),
        }
    }

    pub(super) fn terminate(&mut self, opcode: Opcode, args: &[Value], edges: &[Edge]) {
        let data = if opcode == Opcode::Switch {
            InstData::new(opcode, self.ty(args[0]))
        } else {
            InstData::untyped(opcode)
        };
        self.builder.inst(data, args);
        for (target, args) in edges {
            let hinted = opcode == Opcode::Branch && self.rng.one_in(5);
            let hint = self.rng.pick(&[Likelihood::Likely, Likelihood::Unlikely]);
            self.builder.edge(*target, args, if hinted { hint } else { Likelihood::Unknown });
        }
    }

    fn jump_indirect(&mut self, edges: &[Edge], has_fuel: Option<Value>) {
        let address = |&(block, _): &Edge| {
            self.builder.function.mark_address_taken(block);
            self.builder.value(InstData::untyped(Opcode::BlockAddress).with(Attr::Block(block)), &[])
        };
        let addresses: Vec<_> = edges.iter().map(address).collect();
        let chosen = self.any_of(&addresses);
        let chosen = self.unless_empty(has_fuel, chosen, addresses[0]);
        self.terminate(Opcode::JumpIndirect, &[chosen], edges);
    }

    /// The cases are runs of nearby values: one run makes a dense switch, and many a sparse one.
    fn switch(&mut self, mut edges: Vec<Edge>, has_fuel: Option<Value>) {
        for _ in 0..self.amount(3) {
            edges.push(self.rng.pick(&edges));
        }
        let ty = self.random_int_type();
        let run_length = self.rng.pick(&[1, 2, 8, 100, 100]);
        let mut next = if self.rng.bool() { 0 } else { random_value(ty, self.rng).wrapping_sub(3) };
        let first = next;
        // One more than there are cases, to take the default.
        let mut keys = Vec::new();
        while keys.len() < edges.len() {
            let key = self.builder.constant(ty, next);
            if !keys.contains(&key) {
                keys.push(key);
            }
            let gap = self.rng.pick(&[1, 1, 1, 2, 3]);
            next =
                if self.rng.one_in(run_length) { random_value(ty, self.rng) } else { next.wrapping_add(gap) };
        }
        self.rng.shuffle(&mut keys);

        let any = self.variable(ty);
        let (start, spread) = match run_length {
            100 => {
                (self.builder.constant(ty, first.wrapping_sub(2)), (2 * keys.len()).next_power_of_two() - 1)
            }
            _ => (self.any_of(&keys[..keys.len().min(6)]), self.rng.pick(&[0, 0, 1, 3])),
        };
        let step = self.builder.binary_with(Opcode::And, any, spread as u64);
        let value = self.builder.binary(Opcode::Add, step, start);
        keys[0] = self.unless_empty(has_fuel, value, keys[0]);
        self.terminate(Opcode::Switch, &keys, &edges);
    }

    /// One of the values, chosen at run time.
    fn any_of(&mut self, values: &[Value]) -> Value {
        let (front, back) = values.split_at(values.len() / 2);
        if front.is_empty() {
            return back[0];
        }
        let (condition, front, back) = (self.variable(Type::I1), self.any_of(front), self.any_of(back));
        self.builder.select(condition, front, back)
    }

    fn unless_empty(&mut self, has_fuel: Option<Value>, chosen: Value, way_out: Value) -> Value {
        has_fuel.map_or(chosen, |has_fuel| self.builder.select(has_fuel, chosen, way_out))
    }
}
