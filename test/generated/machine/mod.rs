//! Random BIR programs that allocate and mutate. One in three also uses every kind of prompt.
//!
//! A function calls only those after it, and each call or resumption burns fuel, so they all end. None
//! traps. The outermost prompts handle every tag. Each tag has the strongest [`Barrier`] that its
//! handlers cross, and code inside a stronger one first shields itself with prompts of its own.
//!
//! Every `ref` that is passed around is a node: an object that starts with an `i64` and another node.

mod control;
mod fresh;
mod statements;
mod writer;

use fastrand::Rng;
use xlower_ir::Type;

use self::writer::Writer;
use crate::values::Choose;
use crate::{harness, list};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Barrier {
    None,
    Frame,
    C,
}

#[derive(Clone)]
struct Tag {
    name: String,
    sent: Vec<Type>,
    reply: Vec<Type>,
    crosses: Barrier,
}

/// A function that returns the program's answer.
#[derive(Clone)]
struct Callee {
    name: String,
    params: Vec<Type>,
    /// The strongest that it may be called inside.
    barrier: Barrier,
}

struct Program {
    rng: Rng,
    text: String,
    names: usize,
    /// The types that every prompt gives.
    answer: Vec<Type>,
    tags: Vec<Tag>,
    callees: Vec<Callee>,
}

pub fn generate(seed: u64) -> harness::Program {
    let mut program = Program {
        rng: Rng::with_seed(seed),
        text: include_str!("../Inputs/prelude.bir").to_owned(),
        names: 0,
        answer: Vec::new(),
        tags: Vec::new(),
        callees: Vec::new(),
    };
    program.answer = program.random_types();
    // Without prompts, a program is small and its blocks are long.
    let tags = if program.rng.one_in(3) {
        &[Barrier::None, Barrier::None, Barrier::Frame, Barrier::C][..]
    } else {
        &[]
    };
    for &crosses in tags {
        let (name, sent, reply) = (program.fresh("t"), program.random_types(), program.random_types());
        program.text += &format!("tag !{name}({}) -> ({})\nglobal @{name}\n", list(&sent), list(&reply));
        program.tags.push(Tag { name, sent, reply, crosses });
    }
    let is_large = !tags.is_empty() && program.rng.one_in(8);
    for _ in 0..program.rng.usize(if is_large { 5..10 } else { 1..4 }) {
        let barrier = if program.rng.one_in(8) {
            program.rng.pick(&[Barrier::Frame, Barrier::C])
        } else {
            Barrier::None
        };
        let callee = Callee { name: program.fresh("@f"), params: program.random_types(), barrier };
        program.callees.push(callee);
    }
    let answer = program.answer.clone();
    for (index, callee) in program.callees.clone().into_iter().enumerate() {
        Writer::define(
            &mut program,
            &format!("fun {}", callee.name),
            &callee.params,
            &answer,
            |writer, _| {
                (writer.barrier, writer.first_callee) = (callee.barrier, index + 1);
                writer.body(|writer| match writer.is_leaf() {
                    _ if tags.is_empty() => {}
                    true => writer.send(),
                    false => writer.push_prompt(),
                });
            },
        );
    }
    Writer::define(&mut program, "export fun \"c\" @main", &[], &[Type::I32], |writer, _| {
        if is_large { writer.main(6, 300) } else { writer.main(2, 60) }
    });
    harness::Program { text: program.text, may_trap: false, output: None }
}

impl Program {
    fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// An index below `count`, and more often a low one.
    fn early(&mut self, count: usize) -> usize {
        self.rng.usize(..count).min(self.rng.usize(..count))
    }

    /// Now and then, more than there are registers for.
    fn random_types(&mut self) -> Vec<Type> {
        let count = if self.rng.one_in(10) { self.rng.usize(10..40) } else { self.rng.usize(..4) };
        (0..count).map(|_| self.rng.pick(&[Type::I64, Type::I32, Type::F64, Type::Ref, Type::Ref])).collect()
    }
}

impl Writer<'_> {
    fn main(&mut self, rounds: usize, capacity: usize) {
        let first = self.value(Type::Ref, "bump_alloc $node");
        self.line(format!("store ref [{first} + 8], {first}"));
        self.line(format!("set_global @shared, {first}"));
        let key = self.temporary("make_tagged 0()");
        self.line(format!("set_global @key, {key}"));
        for _ in 0..rounds {
            let fuel = self.temporary("address @fuel");
            self.line(format!("store i64 [{fuel}], {capacity}"));
            let callee =
                self.program.rng.pick(&self.program.callees[..self.program.callees.len().div_ceil(2)]);
            let outermost = self.program.shielded(callee, |_| true);
            self.call(&outermost);
            let [format, trace] =
                ["address @format", "address @trace"].map(|address| self.temporary(address));
            let hash = self.temporary(format!("load i64 [{trace}]"));
            self.line(format!("ccall @printf({format}, {hash})"));
        }
        self.line("return 0");
    }
}
