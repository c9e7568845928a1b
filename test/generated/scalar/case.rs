//! A function around one operation, and the entry that calls it.
//!
//! Operand `n` comes from word `n`. Each use of a result fills a word from [`FIRST_USE`] on.

use fastrand::Rng;
use xlower_ir::{
    Attr, Builder, Convention, FloatCond, InstData, Likelihood, Module, Opcode, Param, Passing, Promises,
    Signature, Symbol, Type, Value,
};

use crate::calls::{PreparedCall, emit_return};
use crate::experiment::{Words, define_function, entry_signature, word};
use crate::operations::{arg_types, conditions, result_types, types};
use crate::values::{Choose, random_value};

const FIRST_USE: usize = 3;
const FIRST_RETURNED: usize = 6;
const FIRST_KEPT_OPERAND: usize = 8;

pub struct Case {
    pub inst: InstData,
    pub operands: Vec<Operand>,
    /// Which result, and what is done with it.
    pub uses: Vec<(usize, Use)>,
    /// Whether the operands are needed again afterwards.
    pub keeps_operands: bool,
    pub convention: Convention,
    pub narrow_passing: Passing,
    pub inputs: Vec<Words>,
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub ty: Type,
    pub source: Source,
    /// How the source becomes the operand, and from which type.
    pub conversion: Option<(Opcode, Type)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Parameter,
    Load,
    Literal(u64),
    /// The same value as the operand before.
    Previous,
}

#[derive(Clone, Copy)]
pub enum Use {
    Returned,
    Stored,
    /// Stored where this operand came from.
    StoredOver(usize),
    Extended(Opcode, Type),
    BranchedOn(Test),
    SelectedOn(Test),
}

/// A comparison with a literal, or none for an `i1`.
pub type Test = Option<(Opcode, Attr, u64)>;

impl Operand {
    pub fn plain(ty: Type, source: Source) -> Operand {
        Operand { ty, source, conversion: None }
    }

    fn source_type(self) -> Type {
        self.conversion.map_or(self.ty, |(_, from)| from)
    }

    /// The input with `bits` as this operand, leaving garbage wherever the operand does not reach.
    pub fn written(self, mut input: Words, index: usize, bits: u64) -> Words {
        let mask = self.ty.mask() & self.source_type().mask();
        let cleared = if self.source_type() == Type::I1 { 0xff } else { mask };
        input[index] = input[index] & !cleared | bits & mask;
        input
    }
}

impl Use {
    /// One use of each kind that suits a result of this type.
    pub fn choices(inst: InstData, ty: Type, rng: &mut Rng) -> Vec<Use> {
        let mut test = || {
            let literal = if ty.is_int() && rng.one_in(4) { random_value(ty, rng) } else { 0 };
            match ty {
                Type::I1 => None,
                _ if ty.is_float() => {
                    Some((Opcode::FCmp, Attr::FloatCond(rng.pick(FloatCond::ALL)), literal))
                }
                _ => Some((Opcode::ICmp, Attr::IntCond(rng.pick(conditions(ty))), literal)),
            }
        };
        let mut choices = vec![Use::Returned, Use::BranchedOn(test()), Use::SelectedOn(test())];
        let operand = rng.usize(..arg_types(inst).len());
        choices.push(if rng.one_in(3) { Use::Stored } else { Use::StoredOver(operand) });
        for opcode in [Opcode::ZExt, Opcode::SExt] {
            choices
                .extend(rng.choice(types(|to| opcode.converts(ty, to))).map(|to| Use::Extended(opcode, to)));
        }
        choices
    }
}

impl Case {
    /// Adds the function and its entry to the module, and returns the entry.
    pub fn define(&self, module: &mut Module, number: usize) -> Symbol {
        let parameters =
            self.operands.iter().enumerate().filter(|(_, operand)| operand.source == Source::Parameter);
        let parameters: Vec<_> = parameters.map(|(index, operand)| (index, operand.source_type())).collect();
        let returned = self.returned();
        let params = parameters.iter().map(|&(_, ty)| ty).chain([Type::Ptr]);
        let signature = Signature {
            convention: self.convention,
            params: params.map(|ty| self.passing(ty)).collect(),
            results: returned.iter().map(|&(_, ty)| self.passing(ty)).collect(),
            variadic_from: None,
            promises: Promises::empty(),
        };
        let name = format!("{}_{number}", self.inst.opcode);
        let subject =
            define_function(module, &name, &signature, |_, builder, params| self.body(builder, params));

        // In LIR, a C function that has a `ref` makes no calls. So then a Cbx function stands between.
        let passes_ref = signature.params.iter().chain(&signature.results).any(|param| param.ty == Type::Ref);
        let convention = if passes_ref { Convention::Cbx } else { Convention::C };
        let signature = Signature { convention, ..entry_signature() };
        let caller =
            define_function(module, &format!("caller_{number}"), &signature, |_, mut builder, params| {
                let loads = parameters.iter().map(|&(index, ty)| builder.load(ty, word(params[0], index)));
                let args: Vec<_> = loads.chain([params[0]]).collect();
                let types = returned.iter().map(|&(_, ty)| ty).collect();
                let call = PreparedCall::new(self.convention, Attr::Symbol(subject), args, types);
                for (index, value) in call.emit(&mut builder).into_iter().enumerate() {
                    builder.store(word(params[0], FIRST_RETURNED + index), value);
                }
                emit_return(&mut builder, convention, &[]);
            });
        if !passes_ref {
            return caller;
        }
        define_function(module, &format!("entry_{number}"), &entry_signature(), |_, mut builder, params| {
            PreparedCall::new(convention, Attr::Symbol(caller), params.to_vec(), Vec::new())
                .emit(&mut builder);
            emit_return(&mut builder, Convention::C, &[]);
        })
    }

    /// The results that the function returns, each once.
    fn returned(&self) -> Vec<(usize, Type)> {
        let is_returned =
            |result| self.uses.iter().any(|&(of, usage)| of == result && matches!(usage, Use::Returned));
        result_types(self.inst).into_iter().enumerate().filter(|&(result, _)| is_returned(result)).collect()
    }

    fn passing(&self, ty: Type) -> Param {
        let is_narrow = self.convention == Convention::C && matches!(ty, Type::I8 | Type::I16);
        Param { ty, passing: if is_narrow { self.narrow_passing } else { Passing::Plain } }
    }

    fn body(&self, mut builder: Builder, params: &[Value]) {
        let (&words, params) = params.split_last().expect("the words come last");
        let mut params = params.iter();
        let mut args = Vec::new();
        for (index, operand) in self.operands.iter().enumerate() {
            let value = match operand.source {
                Source::Parameter => *params.next().expect("each has a parameter"),
                Source::Load => builder.load(operand.source_type(), word(words, index)),
                Source::Literal(bits) => builder.constant(operand.ty, bits),
                Source::Previous => args[index - 1],
            };
            args.push(
                operand.conversion.map_or(value, |(opcode, _)| builder.convert(opcode, value, operand.ty)),
            );
        }
        let inst = builder.inst(self.inst, &args);
        let results: Vec<_> = builder.function.results(inst).collect();

        for (index, &(result, usage)) in self.uses.iter().enumerate() {
            let result = results[result];
            let (place, value) = match usage {
                Use::Returned => continue,
                Use::Stored => (FIRST_USE + index, result),
                Use::StoredOver(operand) => (operand, result),
                Use::Extended(opcode, to) => (FIRST_USE + index, builder.convert(opcode, result, to)),
                Use::BranchedOn(test) => (FIRST_USE + index, branch_on(&mut builder, result, test)),
                Use::SelectedOn(test) => {
                    let condition = condition(&mut builder, result, test);
                    let [then, otherwise] =
                        [0, 1].map(|n| builder.load(Type::I64, word(words, FIRST_KEPT_OPERAND + n)));
                    (FIRST_USE + index, builder.select(condition, then, otherwise))
                }
            };
            builder.store(word(words, place), value);
        }
        for (index, &arg) in args.iter().enumerate().filter(|_| self.keeps_operands) {
            builder.store(word(words, FIRST_KEPT_OPERAND + index), arg);
        }
        let returned: Vec<_> = self.returned().into_iter().map(|(result, _)| results[result]).collect();
        emit_return(&mut builder, self.convention, &returned);
    }
}

fn condition(builder: &mut Builder, value: Value, test: Test) -> Value {
    let Some((opcode, condition, literal)) = test else { return value };
    let ty = builder.function.ty(value);
    let literal = builder.constant(ty, literal);
    builder.value(InstData::new(opcode, ty).with(condition), &[value, literal])
}

/// A value that tells which way the branch went.
fn branch_on(builder: &mut Builder, value: Value, test: Test) -> Value {
    let condition = condition(builder, value, test);
    let [join, otherwise, then] = [(); 3].map(|()| builder.new_block());
    builder.branch(condition, then, otherwise, Likelihood::Unknown);
    for (arm, mark) in [(then, 0xf00d), (otherwise, 0)] {
        builder.move_to_end(arm);
        let mark = builder.constant(Type::I64, mark);
        builder.jump(join, &[mark]);
    }
    builder.move_to_end(join);
    builder.function.append_param(join, Type::I64)
}
