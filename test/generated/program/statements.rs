//! Pieces of code with one way in and one way out.

use fastrand::Rng;
use xlower_ir::{Attr, Block, InstData, IntCond, Opcode, TrapCause, Type, Value};

use super::Generator;
use super::arithmetic::DIVISIONS;
use crate::values::Choose;

const MAX_DEPTH: usize = 3;

pub type Statement = fn(&mut Generator);

/// Each kind of statement, and how often it is drawn in a function that has it at all.
const KINDS: &[(Statement, usize)] = &[
    (|generator| generator.observe_unused(), 1),
    (|generator| generator.store(), 3),
    (|generator| generator.read_modify_write(), 2),
    (|generator| generator.atomic(), 1),
    (|generator| generator.bulk_memory(), 1),
    (|generator| generator.cell(), 1),
    (|generator| generator.slot(), 1),
    (|generator| generator.dynamic_slot(), 1),
    (|generator| generator.random_call(), 3),
    (|generator| generator.pressure(), 2),
    (|generator| generator.diamond(), 2),
    (|generator| generator.random_loop(), 2),
    (|generator| generator.counting_loop(), 1),
    (|generator| generator.division(), 1),
    (|generator| generator.steady_value(), 1),
    (|generator| generator.settle(), 1),
    (|generator| generator.access_again(), 5),
];

pub fn random_mix(may_trap: bool, rng: &mut Rng) -> Vec<Statement> {
    let mut mix: Vec<Statement> = vec![|generator| generator.assignment(); 10];
    for &(kind, weight) in KINDS.iter().filter(|_| rng.bool()) {
        mix.extend(vec![kind; weight]);
    }
    if may_trap {
        mix.extend([(|generator| generator.risk_trap()) as Statement; 5]);
    }
    mix
}

impl Generator<'_> {
    pub(super) fn statements(&mut self) {
        for _ in 0..self.amount(2).div_ceil(self.depth + 1) {
            self.cost += self.repeats;
            self.rng.pick(&self.statements)(self);
        }
    }

    pub(super) fn nested_statements(&mut self) {
        if self.depth < MAX_DEPTH {
            self.depth += 1;
            self.statements();
            self.depth -= 1;
        }
    }

    /// Writes code whose values are out of scope afterwards.
    pub(super) fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (self.scope.clone(), std::mem::take(&mut self.unused), self.params.clone());
        let result = write(self);
        self.observe_unused();
        (self.scope, self.unused, self.params) = outer;
        result
    }

    /// Moves to the end of `block`, giving it parameters of these types.
    pub(super) fn enter(&mut self, block: Block, types: &[Type]) {
        self.builder.move_to_end(block);
        let params: Vec<_> = types.iter().map(|&ty| self.builder.function.append_param(block, ty)).collect();
        self.accept(&params);
    }

    pub(super) fn accept(&mut self, params: &[Value]) {
        self.offer(params.iter().copied());
        if !params.is_empty() {
            self.params = params.to_vec();
        }
    }

    pub(super) fn random_param_types(&mut self) -> Vec<Type> {
        (0..self.amount(4)).map(|_| self.random_type()).collect()
    }

    pub(super) fn assignment(&mut self) {
        let ty = self.random_type();
        let value = self.compute(ty);
        self.offer([value]);
    }

    fn division(&mut self) {
        let ty = self.random_int_type();
        let dividend = self.variable(ty);
        let results = [(); 2].map(|()| self.divide_by_constant(dividend));
        self.offer(results);
    }

    /// A value that goes round a loop, and that changes only if it has changed already, or in one round.
    fn steady_value(&mut self) {
        let (ty, header, exit) = (self.random_int_type(), self.builder.new_block(), self.builder.new_block());
        let (first, zero, other) = (self.literal(ty), self.builder.constant(ty, 0), self.operand(ty));
        self.builder.jump(header, &[first, zero]);
        self.builder.move_to_end(header);
        let [value, round] = [ty; 2].map(|ty| self.builder.function.append_param(header, ty));
        let watched = if self.rng.one_in(4) { round } else { value };
        let is_same = self.builder.icmp(IntCond::Eq, watched, first);
        let next =
            [self.builder.select(is_same, value, other), self.builder.binary_with(Opcode::Add, round, 1)];
        let again = self.builder.icmp_with(IntCond::Ult, next[1], 3);
        self.terminate(Opcode::Branch, &[again], &[(header, next.to_vec()), (exit, Vec::new())]);
        self.builder.move_to_end(exit);
        self.offer([next[0]]);
    }

    /// A division may trap even if nothing uses its result.
    fn risk_trap(&mut self) {
        let ty = self.random_int_type();
        let any = self.variable(ty);
        let small = self.builder.binary_with(Opcode::And, any, self.rng.pick(&[1, 3, 7]));
        if self.rng.bool() {
            let opcode = self.rng.pick(&DIVISIONS);
            let divisor = self.builder.binary_with(Opcode::Sub, small, self.rng.u64(..2));
            let dividend =
                if self.rng.bool() { self.builder.constant(ty, ty.sign_bit()) } else { self.operand(ty) };
            let result = self.builder.binary(opcode, dividend, divisor);
            let used = self.rng.bool().then_some(result);
            return self.offer(used);
        }
        let (fails, goes_on) = (self.builder.new_block(), self.builder.new_block());
        let condition = self.builder.icmp_with(IntCond::Eq, small, 1);
        self.terminate(Opcode::Branch, &[condition], &[(fails, Vec::new()), (goes_on, Vec::new())]);
        self.builder.move_to_end(fails);
        let cause = self.rng.pick(&[TrapCause::Abort, TrapCause::Overflow, TrapCause::OutOfBounds]);
        self.builder.inst(InstData::untyped(Opcode::Trap).with(Attr::Cause(cause)), &[]);
        self.builder.move_to_end(goes_on);
    }

    /// Keeps many values alive across other statements.
    fn pressure(&mut self) {
        let types = self.random_param_types();
        let mut values: Vec<_> = types.into_iter().map(|ty| self.compute(ty)).collect();
        self.scope.extend(&values);
        self.nested_statements();
        self.rng.shuffle(&mut values);
        self.observe(&values);
    }

    /// A branch whose arms meet again. An arm may be just an edge, or end in a call that resumes there.
    fn diamond(&mut self) {
        let callee = self.affordable_callee().filter(|_| self.rng.one_in(3));
        let mut types = callee.map_or_else(Vec::new, |callee| callee.result_types());
        let result_count = types.len();
        types.extend(self.random_param_types());
        let join = self.builder.new_block();
        let arms = [(); 2].map(|()| if self.rng.one_in(3) { join } else { self.builder.new_block() });
        let edges = arms.map(|arm| (arm, if arm == join { self.arguments(&types) } else { Vec::new() }));
        let condition = self.operand(Type::I1);
        self.terminate(Opcode::Branch, &[condition], &edges);

        for arm in arms.into_iter().filter(|&arm| arm != join) {
            self.builder.move_to_end(arm);
            let (args, call) = self.scoped(|generator| {
                generator.nested_statements();
                let callee = callee.filter(|_| generator.rng.bool());
                (generator.arguments(&types), callee.map(|callee| generator.prepare_call(callee)))
            });
            match call {
                Some(call) => call.emit_into(&mut self.builder, join, &args[result_count..]),
                None => self.builder.jump(join, &args),
            }
        }
        self.enter(join, &types);
    }

    fn random_loop(&mut self) {
        let (ty, count, carried) = (self.random_int_type(), self.rng.u64(1..=4), self.random_param_types());
        self.counted_loop(ty, count, &carried, |generator, index| {
            generator.scope.push(index);
            generator.nested_statements();
        });
    }

    /// Runs `body` with each index below `count`. What the loop defines stays in scope after it.
    pub(super) fn counted_loop(
        &mut self,
        ty: Type,
        count: u64,
        carried: &[Type],
        body: impl FnOnce(&mut Self, Value),
    ) {
        let (exit, header) = (self.builder.new_block(), self.builder.new_block());
        let mut args = self.arguments(carried);
        args.push(self.builder.constant(ty, 0));
        self.builder.jump(header, &args);

        self.enter(header, carried);
        let index = self.builder.function.append_param(header, ty);
        self.repeats *= count as usize;
        body(self, index);
        self.repeats /= count as usize;

        let mut args = self.arguments(carried);
        let next = self.builder.binary_with(Opcode::Add, index, 1);
        args.push(next);
        // Testing the old index keeps it alive beside the new one.
        let (tested, limit) = self.rng.pick(&[(next, count), (index, count - 1)]);
        let again =
            self.builder.icmp_with(self.rng.pick(&[IntCond::Ne, IntCond::Slt, IntCond::Ult]), tested, limit);
        self.terminate(Opcode::Branch, &[again], &[(header, args), (exit, Vec::new())]);
        self.builder.move_to_end(exit);
    }
}
