//! Sparse conditional constant propagation, after Wegman and Zadeck.
//!
//! Every value starts out undecided and every block unreached. Only edges that can be taken pass on their
//! arguments, so this finds constants that go round loops. A value changes twice at most.

use crate::cfg::edge_taken;
use crate::traits::has_hidden_edges;
use smallvec::SmallVec;
use xlower_ir::entity::{EntityRef, EntitySet, SecondaryMap};
use xlower_ir::{Block, Effects, Function, Inst, Module, Outcome, Replacements, Value, evaluate};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Undecided,
    Constant(u64),
    Varies,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum User {
    Inst(Inst),
    /// The parameter that an edge passes it to, and the edge's number in the function.
    Param(Value, u32),
}

/// The constants replace their values. Removing what is then dead or unreachable is left to other passes.
pub fn run(function: &mut Function, module: &Module) {
    if has_hidden_edges(module, function) {
        return;
    }
    let states = Solver::new(function).solve();
    let mut replacements = Replacements::default();
    for (value, &state) in states.iter() {
        // A call's results must stay on its edge, but they are never constants.
        if let State::Constant(bits) = state {
            replacements.insert(value, function.constant(function.ty(value), bits));
        }
    }
    replacements.apply(function);
}

struct Solver<'f> {
    function: &'f Function,
    states: SecondaryMap<Value, State>,
    /// Those of value `v` are `users[starts[v]..starts[v + 1]]`.
    users: Vec<User>,
    starts: Vec<u32>,
    /// The number of each block's first edge, and whether each edge can be taken.
    first_edges: SecondaryMap<Block, u32>,
    is_taken: Vec<bool>,
    reached: EntitySet<Block>,
    new_blocks: Vec<Block>,
    changed: Vec<Value>,
}

impl<'f> Solver<'f> {
    fn new(function: &'f Function) -> Solver<'f> {
        let (mut uses, mut first_edges, mut edge_count) = (Vec::new(), SecondaryMap::new(), 0);
        for block in function.blocks() {
            first_edges[block] = edge_count;
            for inst in function.insts(block) {
                uses.extend(function.args(inst).iter().map(|&arg| (arg, User::Inst(inst))));
            }
            for &edge in function.edges(block) {
                let passed = function.edge_args(edge).iter().zip(function.params(edge.target));
                uses.extend(passed.map(|(&arg, &param)| (arg, User::Param(param, edge_count))));
                edge_count += 1;
            }
        }
        let mut starts = vec![0; function.value_limit() + 1];
        uses.iter().for_each(|(value, _)| starts[value.index()] += 1);
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut users = vec![User::Param(Value::new(0), 0); uses.len()];
        for (value, user) in uses {
            starts[value.index()] -= 1;
            users[starts[value.index()] as usize] = user;
        }
        let (states, reached, is_taken) =
            (SecondaryMap::new(), EntitySet::new(), vec![false; edge_count as usize]);
        Solver {
            function,
            states,
            users,
            starts,
            first_edges,
            is_taken,
            reached,
            new_blocks: Vec::new(),
            changed: Vec::new(),
        }
    }

    fn solve(mut self) -> SecondaryMap<Value, State> {
        let function = self.function;
        function.params(function.entry()).iter().for_each(|&param| self.states[param] = State::Varies);
        self.reach(function.entry());
        loop {
            if let Some(value) = self.changed.pop() {
                for index in self.starts[value.index()]..self.starts[value.index() + 1] {
                    match self.users[index as usize] {
                        User::Inst(inst)
                            if function.block_of(inst).is_some_and(|block| self.reached.contains(block)) =>
                        {
                            self.visit(inst)
                        }
                        User::Param(param, edge) if self.is_taken[edge as usize] => {
                            self.lower(param, self.state(value))
                        }
                        _ => {}
                    }
                }
            } else if let Some(block) = self.new_blocks.pop() {
                function.insts(block).for_each(|inst| self.visit(inst));
            } else {
                return self.states;
            }
        }
    }

    fn state(&self, value: Value) -> State {
        self.function.bits(value).map_or(self.states[value], State::Constant)
    }

    fn lower(&mut self, value: Value, to: State) {
        let new = match (self.states[value], to) {
            (State::Undecided, other) | (other, State::Undecided) => other,
            (old, _) if old == to => old,
            _ => State::Varies,
        };
        if std::mem::replace(&mut self.states[value], new) != new {
            self.changed.push(value);
        }
    }

    fn reach(&mut self, block: Block) {
        if self.reached.insert(block) {
            self.new_blocks.push(block);
        }
    }

    fn visit(&mut self, inst: Inst) {
        let (function, data) = (self.function, self.function.data(inst));
        let is_scalar =
            (data.effects() - Effects::MAY_TRAP).is_empty() && (1..=3).contains(&function.args(inst).len());
        let outcome = if is_scalar { self.evaluate(inst) } else { State::Varies };
        let is_single = function.results(inst).len() == 1;
        function
            .results(inst)
            .for_each(|result| self.lower(result, if is_single { outcome } else { State::Varies }));
        if !data.opcode.is_terminator() {
            return;
        }
        let block = function.block_of(inst).expect("it is in the function");
        let edges = match function.args(inst).first().map(|&selector| self.state(selector)) {
            Some(State::Undecided) => 0..0,
            Some(State::Constant(bits)) if let Some(index) = edge_taken(function, block, Some(bits)) => {
                index..index + 1
            }
            _ => 0..function.edges(block).len(),
        };
        for index in edges {
            let (edge, number) = (function.edges(block)[index], self.first_edges[block] as usize + index);
            if !std::mem::replace(&mut self.is_taken[number], true) {
                self.reach(edge.target);
                for (&param, &arg) in function.params(edge.target).iter().zip(function.edge_args(edge)) {
                    self.lower(param, self.state(arg));
                }
            }
        }
    }

    fn evaluate(&self, inst: Inst) -> State {
        let mut operands = SmallVec::<[u64; 3]>::new();
        for &arg in self.function.args(inst) {
            match self.state(arg) {
                State::Constant(bits) => operands.push(bits),
                other => return other,
            }
        }
        match evaluate(self.function.data(inst), &operands) {
            Some(Outcome::Value(bits)) => State::Constant(bits),
            _ => State::Varies,
        }
    }
}
