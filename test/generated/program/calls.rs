//! Calls, tail calls and returns, in both conventions.

use fastrand::Rng;
use xlower_ir::{Attr, Convention, Param, Passing, Signature, Type, Value};

use super::arithmetic::random_types;
use super::{Callee, Generator, Program};
use crate::calls::{PreparedCall, emit_return};
use crate::values::Choose;

const MAX_VALUES: usize = 30;
/// The most statements that the runs of one call site may add up to.
const MAX_CALL_COST: usize = 50_000;

pub fn random_signature(convention: Convention, program: &Program, rng: &mut Rng) -> Signature {
    let types = random_types(rng);
    let mut list = |most: usize| -> Vec<_> {
        let most = most.min(rng.pick(&[2, 6, 6 * program.scale]));
        (0..rng.usize(..=most)).map(|_| rng.pick(&types)).collect()
    };
    let (params, mut results) = (list(MAX_VALUES), list(MAX_VALUES));
    if convention == Convention::C {
        let mut counts = [0, 0];
        results.retain(|ty| {
            counts[usize::from(ty.is_float())] += 1;
            counts[usize::from(ty.is_float())] <= 2
        });
    }
    let mut signature = Signature::new(convention, &params, &results);
    for param in signature.params.iter_mut().chain(&mut signature.results) {
        if convention == Convention::C && matches!(param.ty, Type::I8 | Type::I16) && rng.bool() {
            param.passing = Passing::SignExtended;
        }
    }
    // Equal results make tail calls possible.
    let other = rng.pick(&program.callees).signature;
    if other.convention == convention && !rng.one_in(3) {
        signature.results = other.results;
    }
    signature
}

fn types_of(params: &[Param]) -> Vec<Type> {
    params.iter().map(|param| param.ty).collect()
}

impl Callee {
    pub fn result_types(&self) -> Vec<Type> {
        types_of(&self.signature.results)
    }
}

impl<'a> Generator<'a> {
    pub(super) fn affordable_callee(&mut self) -> Option<&'a Callee> {
        let callees = &self.program.callees;
        Some(&callees[self.rng.usize(..callees.len())])
            .filter(|callee| callee.cost * self.repeats <= MAX_CALL_COST)
    }

    pub(super) fn random_call(&mut self) {
        if let Some(callee) = self.affordable_callee() {
            self.call(callee);
        }
    }

    pub(super) fn call(&mut self, callee: &Callee) {
        let call = self.prepare_call(callee);
        if !self.rng.one_in(4) {
            let results = call.emit(&mut self.builder);
            return self.accept(&results);
        }
        let passed_on = self.random_param_types();
        let (resume, args) = (self.builder.new_block(), self.arguments(&passed_on));
        call.emit_into(&mut self.builder, resume, &args);
        self.enter(resume, &[callee.result_types(), passed_on].concat());
    }

    pub(super) fn prepare_call(&mut self, callee: &Callee) -> PreparedCall {
        self.cost += callee.cost * self.repeats;
        let mut operands = self.arguments(&types_of(&callee.signature.params));
        let mut target = Attr::Symbol(callee.symbol);
        if self.rng.one_in(3) {
            // Both sides are the same, but the selector does not know.
            let (condition, address) = (self.variable(Type::I1), self.builder.address(callee.symbol));
            let again = self.builder.address(callee.symbol);
            operands.insert(
                0,
                if self.rng.bool() { address } else { self.builder.select(condition, address, again) },
            );
            target = Attr::Signature(self.module.intern_signature(&callee.signature));
        }
        PreparedCall::new(callee.signature.convention, target, operands, callee.result_types())
    }

    /// A tail call of the function itself, with `value` for one of its arguments.
    pub(super) fn recur(&mut self, position: usize, value: Value) {
        self.forget_pointers();
        let (own, target) = (self.signature, Attr::Symbol(self.builder.function.symbol()));
        let mut operands = self.arguments(&types_of(&own.params));
        operands[position] = value;
        PreparedCall::new(own.convention, target, operands, types_of(&own.results))
            .emit_as_tail(&mut self.builder);
    }

    /// No pointer into this frame may outlive it.
    fn forget_pointers(&mut self) {
        let function = &self.builder.function;
        for values in [&mut self.scope, &mut self.unused, &mut self.params] {
            values.retain(|&value| function.ty(value) != Type::Ptr);
        }
    }

    /// Returns, or makes a tail call.
    pub(super) fn leave(&mut self) {
        let own = self.signature;
        let fits = |callee: &&Callee| {
            let other = &callee.signature;
            other.convention == own.convention && other.results == own.results && callee.cost <= MAX_CALL_COST
        };
        let tail_callees: Vec<_> = self.program.callees.iter().filter(fits).collect();
        let tail_callee = self.rng.choice(tail_callees).filter(|_| !self.rng.one_in(3));

        self.forget_pointers();
        self.repeats = 1;
        if let Some(callee) = tail_callee {
            return self.prepare_call(callee).emit_as_tail(&mut self.builder);
        }
        let results = self.arguments(&types_of(&own.results));
        emit_return(&mut self.builder, own.convention, &results);
    }
}
