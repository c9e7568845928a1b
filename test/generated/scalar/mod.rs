//! One operation at a time, with its operands coming from, and its results going to, every kind of
//! place that selection treats specially.

mod case;

use anyhow::Result;
use fastrand::Rng;
use xlower_ir::{Convention, InstData, Level, Module, Opcode, Passing, Promises, Type};

use self::case::{Case, Operand, Source, Use};
use crate::experiment::{Call, Words, check_natively};
use crate::operations::{arg_types, instances, may_give_any_nan, result_types, types};
use crate::reference::{Machine, Stop};
use crate::scratch::Scratch;
use crate::values::{Choose, edge_values, factors, random_value};

const RANDOM_INPUTS_PER_CASE: usize = 16;
/// Each takes a process.
const TRAPS_PER_OPCODE: usize = 60;

pub fn test(opcode: Opcode, seed: u64, scratch: &Scratch) -> Result<()> {
    let mut generator = Generator { rng: Rng::with_seed(seed << 8 | opcode as u64), cases: Vec::new() };
    for inst in instances(opcode) {
        generator.add_variable_cases(inst);
        generator.add_literal_cases(inst);
    }
    // So that the traps which are tried are a fair sample.
    generator.rng.shuffle(&mut generator.cases);
    crate::check_narrowing(&generator.cases, |cases| check(cases, scratch))
}

fn check(cases: &[Case], scratch: &Scratch) -> Result<()> {
    let mut module = Module::new(Level::Lir);
    let entries: Vec<_> =
        cases.iter().enumerate().map(|(index, case)| case.define(&mut module, index)).collect();
    let mut machine = Machine::new(&module);
    let (mut calls, mut traps) = (Vec::new(), 0);
    for (entry, case) in cases.iter().enumerate() {
        let any_nan = may_give_any_nan(case.inst.opcode).then_some(case.inst.ty);
        let mut causes = Vec::new();
        for &input in &case.inputs {
            let expected = match machine.call_entry(entries[entry], input) {
                Ok(output) => Ok(output),
                Err(Stop::Trap(cause)) if traps < TRAPS_PER_OPCODE && !causes.contains(&cause) => {
                    traps += 1;
                    causes.push(cause);
                    Err(cause)
                }
                Err(Stop::Trap(_) | Stop::BrokenPromise) => continue,
            };
            calls.push(Call { entry, input, expected, any_nan });
        }
    }
    check_natively(module, &entries, &calls, scratch)
}

struct Generator {
    rng: Rng,
    cases: Vec<Case>,
}

impl Generator {
    /// Each combination of origins for the operands, with each use of the result.
    fn add_variable_cases(&mut self, inst: InstData) {
        let mut combinations = vec![Vec::new()];
        for ty in arg_types(inst) {
            let choices = self.origins(ty);
            let extend = |front: &Vec<_>| {
                choices.iter().map(|&last| [&front[..], &[last]].concat()).collect::<Vec<_>>()
            };
            combinations = combinations.iter().flat_map(extend).collect();
        }
        for operands in &combinations {
            for usage in Use::choices(inst, result_types(inst)[0], &mut self.rng) {
                self.add(inst, operands.clone(), usage);
            }
        }
        for operands in [&combinations[0], &combinations[combinations.len() - 1]] {
            self.add_every_edge(inst, operands);
        }
    }

    /// The last two operands take every pair of edge values, with nothing promised.
    fn add_every_edge(&mut self, inst: InstData, operands: &[Operand]) {
        let uses = (0..result_types(inst).len()).map(|result| (result, Use::Stored)).collect();
        let mut inputs = vec![self.random_input(operands)];
        for (index, operand) in operands.iter().enumerate().rev().take(2) {
            let vary = |input: &Words| {
                let with = |&bits| operand.written(*input, index, bits);
                edge_values(operand.ty).iter().map(with).collect::<Vec<_>>()
            };
            inputs = inputs.iter().flat_map(vary).collect();
        }
        self.push(inst, operands.to_vec(), uses, inputs);
    }

    /// Each operand as each interesting literal, and as a copy of the operand before it.
    fn add_literal_cases(&mut self, inst: InstData) {
        let types = arg_types(inst);
        for (index, &ty) in types.iter().enumerate() {
            let mut sources: Vec<_> =
                self.literals(inst, index, ty).into_iter().map(Source::Literal).collect();
            if index > 0 && types[index - 1] == ty {
                sources.extend([Source::Previous; 4]);
            }
            for source in sources {
                let mut operands: Vec<_> = types.iter().map(|&ty| self.any_operand(ty)).collect();
                operands[index] = Operand::plain(ty, source);
                let uses = Use::choices(inst, result_types(inst)[0], &mut self.rng);
                let usage = self.rng.pick(&uses);
                self.add(inst, operands, usage);
            }
        }
    }

    fn literals(&mut self, inst: InstData, index: usize, ty: Type) -> Vec<u64> {
        use Opcode::*;
        let edges = edge_values(ty);
        match (inst.opcode, index) {
            _ if matches!(ty, Type::Ptr | Type::Ref) => vec![0; 4],
            (Mul | SDiv | UDiv | SRem | URem, 1) => [edges, &factors(ty, &mut self.rng)].concat(),
            (Shl | LShr | AShr | Rotl | Rotr, 1) => {
                (0..ty.bits().into()).chain(edges.iter().copied()).collect()
            }
            // There are many conditions, and between them they meet every literal.
            (ICmp | FCmp, _) => {
                edges.iter().copied().filter(|&bits| bits < 2 || self.rng.one_in(3)).collect()
            }
            _ => edges.to_vec(),
        }
    }

    /// A parameter, a load, and if there is a wider type, one of those truncated.
    fn origins(&mut self, ty: Type) -> Vec<Operand> {
        let plain = [Source::Parameter, Source::Load].map(|source| Operand::plain(ty, source));
        plain.into_iter().chain(self.converted(Opcode::Trunc, ty)).collect()
    }

    fn converted(&mut self, opcode: Opcode, to: Type) -> Option<Operand> {
        let from = self.rng.choice(types(|from| opcode.converts(from, to)))?;
        let source = self.rng.pick(&[Source::Parameter, Source::Load]);
        Some(Operand { ty: to, source, conversion: Some((opcode, from)) })
    }

    fn any_operand(&mut self, ty: Type) -> Operand {
        let mut choices = self.origins(ty);
        if self.rng.one_in(3) {
            choices.extend([Opcode::ZExt, Opcode::SExt].into_iter().filter_map(|op| self.converted(op, ty)));
            choices.extend(
                ty.is_int().then(|| Operand::plain(ty, Source::Literal(random_value(ty, &mut self.rng)))),
            );
        }
        self.rng.pick(&choices)
    }

    fn add(&mut self, inst: InstData, operands: Vec<Operand>, usage: Use) {
        let mut uses = vec![(0, usage)];
        for (result, ty) in result_types(inst).into_iter().enumerate() {
            if result > 0 || self.rng.one_in(4) {
                let choices = Use::choices(inst, ty, &mut self.rng);
                uses.push((result, self.rng.pick(&choices)));
            }
        }
        self.rng.shuffle(&mut uses);
        let promises = Promises::from_bits_truncate(self.rng.u8(..).into()) & inst.opcode.info().promises;
        let inst = if self.rng.one_in(3) { inst.promising(promises) } else { inst };

        let mut inputs: Vec<_> = (0..RANDOM_INPUTS_PER_CASE).map(|_| self.random_input(&operands)).collect();
        inputs.extend(self.related_inputs(&operands));
        self.push(inst, operands, uses, inputs);
    }

    fn push(&mut self, inst: InstData, operands: Vec<Operand>, uses: Vec<(usize, Use)>, inputs: Vec<Words>) {
        // C takes no `ref`.
        let has_ref = inst.ty == Type::Ref || arg_types(inst).contains(&Type::Ref);
        let convention = if has_ref || self.rng.one_in(8) { Convention::Cbx } else { Convention::C };
        let narrow_passing = self.rng.pick(&[Passing::Plain, Passing::SignExtended]);
        let keeps_operands = self.rng.one_in(4);
        self.cases.push(Case { inst, operands, uses, keeps_operands, convention, narrow_passing, inputs });
    }

    fn random_input(&mut self, operands: &[Operand]) -> Words {
        let garbage = std::array::from_fn(|_| self.rng.u64(..));
        let write = |input, (index, operand): (usize, &Operand)| {
            operand.written(input, index, random_value(operand.ty, &mut self.rng))
        };
        operands.iter().enumerate().fold(garbage, write)
    }

    /// Two integers at and beside the places where comparing, adding or dividing them changes its answer.
    fn related_inputs(&mut self, operands: &[Operand]) -> Vec<Words> {
        let [first, second] = operands else { return Vec::new() };
        let (variable, fixed) = if matches!(first.source, Source::Literal(_)) { (1, 0) } else { (0, 1) };
        let ty = second.ty;
        let other = match operands[fixed].source {
            Source::Literal(bits) => bits,
            _ => random_value(ty, &mut self.rng),
        };
        let base = operands[fixed].written(self.random_input(operands), fixed, other);
        if !ty.is_int() {
            return vec![operands[variable].written(base, variable, other)];
        }
        let multiple_below = |limit: u64, of: u64| limit - limit.checked_rem(of).unwrap_or(0);
        let signed_multiple = multiple_below(ty.sign_bit(), ty.sign_extend(other).unsigned_abs());
        let centres = [other, !other, ty.sign_bit(), multiple_below(ty.mask(), other), signed_multiple];
        let around = |centre: u64| [-1, 0, 1].map(|step| centre.wrapping_add_signed(step));
        let values = centres.into_iter().chain([signed_multiple.wrapping_neg()]).flat_map(around);
        values.map(|bits| operands[variable].written(base, variable, bits)).collect()
    }
}
