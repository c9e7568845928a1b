//! LLVM's vectors, with any number of lanes, as the importer takes them and as clang does.

use std::fmt::{self, Display, Write};

use anyhow::{Result, ensure};
use fastrand::Rng;
use xlower_ir::{FloatCond, IntCond};

use crate::command::{command, run};
use crate::list;
use crate::scratch::{Scratch, built, variants};
use crate::target::cross_compiler;
use crate::values::Choose;
use crate::vectors::shuffle_indices;

const CASES: usize = 150;
/// The most bytes of one vector.
const ROOM: usize = 512;

pub fn test(seed: u64, scratch: &Scratch) -> Result<()> {
    let mut writer = Writer { rng: Rng::with_seed(seed), text: String::new(), names: 0 };
    let cases: Vec<String> = (0..CASES).map(|_| writer.case()).collect();
    let driver = scratch.compile_c("cc", "driver.c", include_str!("Inputs/llvm_vectors.c"))?;
    crate::check_narrowing(&cases, |cases| {
        let mut text = format!("@count = constant i32 {}\n", cases.len());
        let pointers: Vec<String> = (0..cases.len()).map(|number| format!("ptr @case{number}")).collect();
        writeln!(text, "@cases = constant [{} x ptr] [{}]", cases.len(), list(&pointers))?;
        for (number, case) in cases.iter().enumerate() {
            writeln!(text, "define void @case{number}(ptr %in, ptr %out) {{\nentry:\n{case}  ret void\n}}")?;
        }
        let (module, reference, mut clang) =
            (scratch.write("module.ll", text)?, scratch.path("reference"), cross_compiler("clang-22"));
        // LLVM 22's own code for x86 gets some funnel shifts of bytes wrong, so it computes lane by lane.
        let scalar = scratch.path("scalar.bc");
        run(command!("opt-22", "-passes=scalarizer", module, "-o", scalar))?;
        clang.args(["-w", "-O0", "-o"]).args([&reference, &scalar, &driver]);
        run(clang)?;
        let expected = run(built(&reference))?;
        variants().into_iter().try_for_each(|options| {
            let found = run(built(&scratch.build(&module, &options, &[&driver])?))?;
            ensure!(found == expected, "with {options:?} it printed\n{found}and not\n{expected}");
            Ok(())
        })
    })
}

/// A vector's lanes, by their bits. Floats hold small whole numbers, or what arithmetic makes of them, and no NaN.
#[derive(Clone, Copy, PartialEq)]
struct Shape {
    count: usize,
    bits: usize,
    is_float: bool,
}

impl Shape {
    fn lane(self) -> String {
        if self.is_float { ["float", "double"][self.bits / 64].to_owned() } else { format!("i{}", self.bits) }
    }

    fn ints(self, bits: usize) -> Shape {
        Shape { bits, is_float: false, ..self }
    }

    /// As in the name of an intrinsic.
    fn suffix(self) -> String {
        format!("v{}{}{}", self.count, if self.is_float { 'f' } else { 'i' }, self.bits)
    }
}

impl Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "<{} x {}>", self.count, self.lane())
    }
}

struct Writer {
    rng: Rng,
    text: String,
    names: usize,
}

impl Writer {
    fn case(&mut self) -> String {
        let count = self.rng.pick(&[2, 2, 3, 4, 4, 4, 5, 8, 8, 12, 16, 16, 32, 40]);
        let shape = self.shape(count);
        let result = self.value(shape, 3);
        self.text += &format!("  store {shape} {result}, ptr %out, align 1\n");
        std::mem::take(&mut self.text)
    }

    fn define(&mut self, operation: String) -> String {
        self.names += 1;
        self.text += &format!("  %n{} = {operation}\n", self.names);
        format!("%n{}", self.names)
    }

    fn shape(&mut self, count: usize) -> Shape {
        let bits = 8 << self.rng.u32(..4);
        Shape { count, bits, is_float: bits >= 32 && self.rng.one_in(3) }
    }

    fn load(&mut self, ty: impl Display) -> String {
        let offset = self.rng.usize(..ROOM);
        let address = self.define(format!("getelementptr i8, ptr %in, i64 {offset}"));
        self.define(format!("load {ty}, ptr {address}, align 1"))
    }

    fn leaf(&mut self, shape: Shape) -> String {
        let (lane, point) = (shape.lane(), if shape.is_float { ".0" } else { "" });
        let mut number =
            || format!("{lane} {}{point}", if shape.bits == 1 { self.rng.i8(0..2) } else { self.rng.i8(..) });
        let constants = [
            format!("splat ({})", number()),
            format!("<{}>", list(&(0..shape.count).map(|_| number()).collect::<Vec<_>>())),
        ];
        if self.rng.one_in(5) {
            return self.rng.pick(&constants);
        }
        let source = shape.ints(if shape.is_float || shape.bits == 1 { 8 } else { shape.bits });
        let loaded = self.load(source);
        if source == shape { loaded } else { self.convert(source, loaded, shape) }
    }

    fn convert(&mut self, from: Shape, value: String, to: Shape) -> String {
        let name = match (from.is_float, to.is_float) {
            _ if from == to => return value,
            (false, true) => self.rng.pick(&["sitofp", "uitofp"]),
            (true, true) => ["fptrunc", "fpext"][usize::from(from.bits < to.bits)],
            (true, false) => "fptosi",
            _ if from.bits > to.bits => "trunc",
            _ => self.rng.pick(&["sext", "zext"]),
        };
        self.define(format!("{name} {from} {value} to {to}"))
    }

    fn value(&mut self, shape: Shape, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(shape) };
        let (lane, mask, other) = (shape.lane(), shape.ints(1), self.shape(shape.count));
        let operation = match self.rng.u32(..14) {
            0 | 1 => return self.shuffle(shape, depth),
            2 => format!(
                "select {mask} {}, {shape} {}, {shape} {}",
                self.value(mask, depth),
                self.value(shape, depth),
                self.value(shape, depth)
            ),
            3 | 4 => {
                let from = if self.rng.one_in(4) { mask } else { other };
                // A float has to fit.
                let value = self.value(from, if from.is_float && !shape.is_float { 0 } else { depth });
                let via = if from.is_float && !shape.is_float { from.ints(shape.bits.max(16)) } else { from };
                let value = self.convert(from, value, via);
                return self.convert(via, value, shape);
            }
            5 => {
                let [into, from] = [self.value(shape, depth), self.value(shape, depth)];
                let [at, to] = [self.index(shape), self.index(shape)];
                let scalar = self.define(format!("extractelement {shape} {from}, i8 {at}"));
                format!("insertelement {shape} {into}, {lane} {scalar}, i8 {to}")
            }
            6 => {
                let (value, label) = (self.value(shape, depth), format!("b{}", self.names));
                self.text +=
                    &format!("  br label %{label}\n{label}:\n  br label %{label}.end\n{label}.end:\n");
                format!("phi {shape} [{value}, %{label}]")
            }
            7 if !shape.is_float => return self.through_scalar(shape, depth),
            _ if shape.bits == 1 && !self.rng.one_in(3) => {
                let head = if other.is_float {
                    format!("fcmp {}", self.rng.pick(FloatCond::ALL))
                } else {
                    format!("icmp {}", self.rng.pick(IntCond::ALL))
                };
                format!("{head} {other} {}, {}", self.value(other, depth), self.value(other, depth))
            }
            _ => self.arithmetic(shape, depth),
        };
        self.define(operation)
    }

    fn index(&mut self, shape: Shape) -> String {
        if self.rng.bool() {
            return self.rng.usize(..shape.count).to_string();
        }
        let any = self.load("i8");
        self.define(format!("urem i8 {any}, {}", shape.count))
    }

    /// Some lanes of the first shuffle are `poison`, and the second replaces them.
    fn shuffle(&mut self, shape: Shape, depth: u32) -> String {
        let from = Shape { count: self.rng.pick(&[shape.count, shape.count, 2, 4, 8, 16]), ..shape };
        let (indices, is_holed) =
            (shuffle_indices(&mut self.rng, from.count, shape.count), self.rng.one_in(3));
        let is_open: Vec<bool> = indices.iter().map(|_| is_holed && self.rng.bool()).collect();
        let written = |index: &dyn Fn(usize) -> String| {
            format!(
                "{} <{}>",
                shape.ints(32),
                list(&(0..shape.count).map(|lane| format!("i32 {}", index(lane))).collect::<Vec<_>>())
            )
        };
        let mask =
            written(&|lane| if is_open[lane] { "poison".to_owned() } else { indices[lane].to_string() });
        let operation = format!(
            "shufflevector {from} {}, {from} {}, {mask}",
            self.value(from, depth),
            self.value(from, depth)
        );
        let shuffled = self.define(operation);
        if !is_holed {
            return shuffled;
        }
        let (filler, mask) = (
            self.leaf(shape),
            written(&|lane| (lane + shape.count * usize::from(is_open[lane])).to_string()),
        );
        self.define(format!("shufflevector {shape} {shuffled}, {shape} {filler}, {mask}"))
    }

    /// By a reduction, by a cast to one integer, or by addresses.
    fn through_scalar(&mut self, shape: Shape, depth: u32) -> String {
        let (value, lane, whole) = (self.value(shape, depth), shape.lane(), shape.count * shape.bits);
        let operation = match self.rng.u32(..3) {
            0 if whole <= 1024 => {
                let bits = self.define(format!("bitcast {shape} {value} to i{whole}"));
                format!("bitcast i{whole} {} to {shape}", self.define(format!("add i{whole} {bits}, 1")))
            }
            1 if shape.bits > 1 => {
                let (pointers, mask, suffix) =
                    (format!("<{} x ptr>", shape.count), shape.ints(1), shape.suffix());
                let small = self.define(format!("and {shape} {value}, splat ({lane} 31)"));
                let places = self.define(format!("getelementptr {lane}, ptr %in, {shape} {small}"));
                let is_on = self.value(mask, depth);
                format!(
                    "call {shape} @llvm.masked.gather.{suffix}.v{}p0({pointers} align 1 {places}, {mask} {is_on}, {shape} {value})",
                    shape.count
                )
            }
            _ => {
                let combine =
                    self.rng.pick(&["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"]);
                let scalar = self.define(format!(
                    "call {lane} @llvm.vector.reduce.{combine}.{}({shape} {value})",
                    shape.suffix()
                ));
                format!("insertelement {shape} {value}, {lane} {scalar}, i32 1")
            }
        };
        self.define(operation)
    }

    fn arithmetic(&mut self, shape: Shape, depth: u32) -> String {
        let (a, mut b, lane) = (self.value(shape, depth), self.value(shape, depth), shape.lane());
        let names: &[&str] = match shape {
            Shape { is_float: true, .. } => &["fadd", "fsub", "copysign", "fabs"],
            Shape { bits: 1, .. } => &["and", "or", "xor", "add"],
            _ => &[
                "add", "sub", "mul", "and", "xor", "shl", "lshr", "ashr", "udiv", "smin", "umax", "abs",
                "ctpop", "ctlz", "sadd.sat", "usub.sat", "fshl", "fshr",
            ],
        };
        let name = self.rng.pick(names);
        let rest = match name {
            "shl" | "lshr" | "ashr" => {
                b = self.define(format!("and {shape} {b}, splat ({lane} {})", shape.bits - 1));
                None
            }
            "udiv" => {
                b = self.define(format!("or {shape} {b}, splat ({lane} 1)"));
                None
            }
            "fabs" | "ctpop" => Some(String::new()),
            "abs" | "ctlz" => Some(", i1 false".to_owned()),
            "fshl" | "fshr" => Some(format!(", {shape} {}, {shape} {b}", self.rng.pick(&[&a, &b]))),
            "copysign" | "smin" | "umax" | "sadd.sat" | "usub.sat" => Some(format!(", {shape} {b}")),
            _ => None,
        };
        match rest {
            Some(rest) => format!("call {shape} @llvm.{name}.{}({shape} {a}{rest})", shape.suffix()),
            None => format!("{name} {shape} {a}, {b}"),
        }
    }
}
