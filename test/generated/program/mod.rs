//! Random programs that end, and hash much of what they compute. Only those that are meant to may trap.
//!
//! A function calls only those before it, a counted loop runs a few times, and any other backward
//! edge burns fuel. Each function has a style of its own, so that some are small leaves and some
//! run out of every kind of register.

mod arithmetic;
mod calls;
mod graph;
mod loops;
mod memory;
mod promises;
mod statements;
mod terminators;

use fastrand::Rng;
use xlower_ir::{
    Address, Builder, Convention, InstData, Level, Linkage, Literal, Module, Opcode, Signature, Symbol,
    SymbolKind, Type, Value,
};

use self::statements::Statement;
use crate::experiment::{Words, define_array, define_function, entry_signature, word};
use crate::reference::{Machine, Stop};
use crate::values::{Choose, random_value};
use crate::{harness, list};

const REGION_WORDS: usize = memory::REGION_SIZE as usize / 8;
/// From how many places in the noise a region may be filled.
const NOISE_STARTS: usize = 32;

pub fn generate(seed: u64) -> harness::Program {
    let mut rng = Rng::with_seed(seed);
    let scale = match rng.u32(..200) {
        0 => 8,
        1..5 => 5,
        5..20 => 3,
        20..90 => 2,
        _ => 1,
    };
    let may_trap = rng.one_in(4);
    let (mut module, entry) = define_all(seed, scale, may_trap, &mut rng);

    let inputs: Vec<Words> =
        (0..1 + scale).map(|_| std::array::from_fn(|_| random_value(Type::I64, &mut rng))).collect();
    let (mut machine, mut output) = (Machine::new(&module), String::new());
    for &input in &inputs {
        match machine.call_entry(entry, input) {
            Ok(words) => output += &format!("{:x}\n", words[0]),
            Err(Stop::Trap(cause)) => {
                output += &format!("trap: {}\n", cause.message());
                break;
            }
            Err(Stop::BrokenPromise) => panic!("a generated program is well defined"),
        }
    }

    let record = machine.record;
    promises::add(&mut module, &record, &mut rng);
    let (words, bytes) = (inputs.as_flattened(), size_of_val(&inputs[..]));
    let text = format!(
        "{}\ndata @inputs = [{} x i64] [{}]\nconst @input_bytes = i64 {bytes}\n\n{}",
        xlower_syntax::print(&module),
        words.len(),
        list(words),
        include_str!("../Inputs/main.lir")
    );
    harness::Program { text, may_trap, output: Some(output) }
}

/// What the functions of a program share.
struct Program {
    /// Bounds the number of functions, blocks, statements and parameters.
    scale: usize,
    may_trap: bool,
    /// The running hash of everything observed.
    trace: Symbol,
    /// Memory that any function may use: one local, one exported and one thread-local.
    regions: [Symbol; 3],
    /// Four words, each of which is written once.
    settled: Symbol,
    noise: Symbol,
    callees: Vec<Callee>,
}

#[derive(Clone)]
struct Callee {
    symbol: Symbol,
    signature: Signature,
    /// A bound on the number of statements that one call runs.
    cost: usize,
}

/// Writes one function.
struct Generator<'a> {
    builder: Builder<'a>,
    module: &'a mut Module,
    program: &'a Program,
    rng: &'a mut Rng,
    signature: &'a Signature,
    /// The kinds of statement and the types that this function draws from.
    statements: Vec<Statement>,
    types: Vec<Type>,
    /// Values that dominate the current place. Every pointer among them has [`memory::ROOM`].
    scope: Vec<Value>,
    /// Those in scope that nothing has used yet.
    unused: Vec<Value>,
    /// The parameters of the innermost block that has any.
    params: Vec<Value>,
    /// How many statements enclose the current one, and how often one call may run it.
    depth: usize,
    repeats: usize,
    cost: usize,
}

fn define_all(seed: u64, scale: usize, may_trap: bool, rng: &mut Rng) -> (Module, Symbol) {
    let mut module = Module::new(Level::Lir);
    let mut data = |name: &str, words| define_array(&mut module, name, Type::I64, words, Literal::Zero);
    let regions =
        ["local", "exported", "per_thread"].map(|name| data(&format!("{name}{seed}"), REGION_WORDS));
    let (trace, settled) = (data("trace", 1), data("settled", 4));
    let words: Vec<_> =
        (0..REGION_WORDS + NOISE_STARTS).map(|_| Literal::Bits(random_value(Type::I64, rng))).collect();
    let noise = define_array(&mut module, "noise", Type::I64, words.len(), Literal::Array(words));
    for symbol in [trace, settled, noise, regions[0]] {
        module.symbol_mut(symbol).linkage = Linkage::Local;
    }
    module.symbol_mut(regions[2]).kind = SymbolKind::Data { constant: false, thread_local: true };
    let signature = Signature::new(Convention::C, &[], &[]);
    let symbol = define_function(&mut module, "clobber_registers", &signature, |_, mut builder, _| {
        builder.inst(InstData::untyped(Opcode::Return), &[]);
    });
    module.symbol_mut(symbol).linkage = Linkage::Weak;
    let callees = vec![Callee { symbol, signature, cost: 1 }];
    let mut program = Program { scale, may_trap, trace, regions, settled, noise, callees };

    let conventions = rng.pick(&[&[Convention::C][..], &[Convention::C, Convention::Cbx, Convention::Cbx]]);
    for number in 0..rng.usize(1..=program.scale) {
        let signature = calls::random_signature(rng.pick(conventions), &program, rng);
        let callee =
            program.define(&mut module, &format!("f{seed}_{number}"), signature, rng, |g, params| {
                match g.rng.u32(..8) {
                    0..3 => g.straight_body(params),
                    3 => g.recursive_body(params),
                    _ => g.body(params),
                }
            });
        if rng.one_in(3) {
            module.symbol_mut(callee.symbol).linkage = Linkage::Global;
        }
        program.callees.push(callee);
    }
    let entry = program.define(&mut module, "entry", entry_signature(), rng, |g, params| g.entry(params[0]));
    (module, entry.symbol)
}

impl Program {
    fn define(
        &self,
        module: &mut Module,
        name: &str,
        signature: Signature,
        rng: &mut Rng,
        write: impl FnOnce(&mut Generator, &[Value]),
    ) -> Callee {
        let mut cost = 0;
        let symbol = define_function(module, name, &signature, |module, builder, params| {
            let mut generator = Generator {
                builder,
                module,
                program: self,
                signature: &signature,
                statements: statements::random_mix(self.may_trap, rng),
                types: arithmetic::random_types(rng),
                rng,
                scope: Vec::new(),
                unused: Vec::new(),
                params: Vec::new(),
                depth: 0,
                repeats: 1,
                cost: 1,
            };
            write(&mut generator, params);
            cost = generator.cost;
        });
        Callee { symbol, signature, cost }
    }
}

impl Generator<'_> {
    /// Fills memory as the input says, calls every function, and gives back the hash.
    fn entry(&mut self, words: Value) {
        let regions = self.program.regions.map(|region| self.builder.address(region));
        let (noise, size) = (
            self.builder.address(self.program.noise),
            self.builder.constant(Type::I64, memory::REGION_SIZE.into()),
        );
        for (index, region) in regions.into_iter().enumerate() {
            let any = self.builder.load(Type::I64, word(words, index));
            let start = self.builder.binary_with(Opcode::And, any, NOISE_STARTS as u64 - 1);
            let from = self.builder.offset(Address { base: noise, index: Some((start, 8)), offset: 0 });
            self.builder.inst(InstData::untyped(Opcode::MemCopy), &[region, from, size]);
        }
        let size = self.builder.constant(Type::I64, size_of::<Words>() as u64);
        self.builder.inst(InstData::untyped(Opcode::MemCopy), &[regions[0], words, size]);
        for callee in &self.program.callees[1..] {
            self.call(callee);
            self.observe_unused();
        }
        self.counted_loop(Type::I64, REGION_WORDS as u64, &[], |generator, index| {
            let load = |base| {
                generator.builder.load(Type::I64, Address { base, index: Some((index, 8)), offset: 0 })
            };
            let values = regions.map(load);
            generator.observe(&values);
        });
        let trace = self.builder.address(self.program.trace);
        let hash = self.builder.load(Type::I64, Address::new(trace, 0));
        self.builder.store(word(words, 0), hash);
        self.builder.inst(InstData::untyped(Opcode::Return), &[]);
    }

    /// A number from zero to `factor` times the scale, more often small than large.
    fn amount(&mut self, factor: usize) -> usize {
        let limit = self.rng.usize(..=factor * self.program.scale);
        if self.rng.bool() { limit } else { self.rng.usize(..=limit) }
    }

    fn ty(&self, value: Value) -> Type {
        self.builder.function.ty(value)
    }
}
