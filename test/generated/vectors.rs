//! Programs of BIR that apply every operation on vectors, at all lanes, to operands of the kinds that targets treat
//! specially. The values also cross calls, loops, allocations and memory. Each result is printed on a line of its own.

use std::fmt::Write;

use fastrand::Rng;
use xlower_ir::{FloatCond, IntCond, Lanes, Opcode, Shape, Type, Vector};

use crate::harness::Program;
use crate::list;
use crate::operations::may_give_any_nan;
use crate::values::{Choose, is_nan, random_value};

const FUNCTIONS: usize = 3;
const STEPS: usize = 22;
/// The vectors of `@inputs` for each type of lane.
const INPUTS: usize = 6;

pub fn generate(seed: u64) -> Program {
    let mut writer = Writer { rng: Rng::with_seed(seed), ..Writer::default() };
    let inputs =
        Lanes::ALL.iter().filter(|lanes| lanes.ty() == Type::V256).flat_map(|&lanes| [lanes; INPUTS]);
    let words: Vec<u64> = inputs.flat_map(|lanes| writer.contents(lanes).lanes(Lanes::I64x4)).collect();
    (0..FUNCTIONS).for_each(|_| writer.function());
    let (body, results) = (std::mem::take(&mut writer.text), writer.results);
    writer.scope.clear();
    writer.line("%in = address @inputs");
    writer.call();
    let text = format!(
        "{}data @inputs = [{} x i64] [{}]\ndata @results = [{} x i64] zero\n{body}\
         export fun \"c\" @main() -> i32 {{\n^entry:\n{}  ccall @print({results})\n  return 0\n}}\n",
        include_str!("Inputs/vectors.bir"),
        words.len(),
        list(&words),
        4 * results,
        writer.text,
    );
    Program { text, may_trap: false, output: None }
}

/// The indices of a shuffle of two vectors of `count` lanes. Most are of a kind that some instruction does.
pub fn shuffle_indices(rng: &mut Rng, count: usize, length: usize) -> Vec<usize> {
    let (kind, any, half, group) = (rng.u32(..10), rng.usize(..2 * count), count / 2, 1 << rng.u32(..3));
    let groups: Vec<usize> = (0..length).map(|_| rng.usize(..2 * count)).collect();
    let (turn, modulus) = (rng.pick(&[0, count]), rng.pick(&[count, 2 * count, 2 * count]));
    let index = |lane: usize| match kind {
        0 => any,
        1 => lane + any,
        2 => any % 2 * half + lane / 2 + lane % 2 * count,
        3 => 2 * lane + any % 2,
        4 => 2 * count * length - 1 - lane,
        5 => lane + groups[lane] / count * count,
        6 => lane / half.max(1) * half + groups[lane] % half.max(1) + groups[lane] / count * count,
        7 => groups[lane / group] / group * group + lane % group,
        _ => groups[lane],
    };
    (0..length).map(|lane| (index(lane) + turn) % modulus).collect()
}

#[derive(Default)]
struct Writer {
    rng: Rng,
    text: String,
    names: usize,
    results: usize,
    scope: Vec<(String, Type)>,
    /// The parameters and results of each function so far.
    signatures: Vec<[Vec<Type>; 2]>,
}

impl Writer {
    fn line(&mut self, line: impl AsRef<str>) {
        writeln!(self.text, "  {}", line.as_ref()).expect("a string takes any text");
    }

    fn fresh(&mut self, sigil: char) -> String {
        self.names += 1;
        format!("{sigil}n{}", self.names)
    }

    fn define(&mut self, operation: String) -> String {
        let name = self.fresh('%');
        self.line(format!("{name} = {operation}"));
        name
    }

    /// Names values of these types, and gives them as a list of parameters.
    fn bind(&mut self, types: &[Type]) -> String {
        let named: Vec<_> = types.iter().map(|&ty| (self.fresh('%'), ty)).collect();
        self.scope.extend_from_slice(&named);
        list(&named.iter().map(|(name, ty)| format!("{name}: {ty}")).collect::<Vec<_>>())
    }

    fn types(&mut self) -> Vec<Type> {
        let most = self.rng.pick(&[3, 3, 24]);
        (0..self.rng.usize(..=most))
            .map(|_| self.rng.pick(&[Type::V128, Type::V256, Type::F64, Type::I64]))
            .collect()
    }

    fn values(&mut self, types: &[Type]) -> String {
        let value =
            |&ty: &Type| if ty.is_vector() { self.named(Lanes::new(Type::I32, ty)) } else { self.scalar(ty) };
        list(&types.iter().map(value).collect::<Vec<_>>())
    }

    fn function(&mut self) {
        let [params, results] = [self.types(), self.types()];
        self.scope.clear();
        let (name, declared) = (self.signatures.len(), self.bind(&params));
        self.text += &format!("fun @f{name}({declared}) -> ({}) {{\n^entry:\n", list(&results));
        self.line("%in = address @inputs\n  %out = address @results\n  %slot = stack_slot 40, align 1");
        self.steps();
        let (carried, again, done) = (self.types(), self.fresh('^'), self.fresh('^'));
        let first = self.values(&carried);
        self.line(format!("jump {again}({})", ["2", &first].join(", ").trim_end_matches(", ")));
        let declared = self.bind(&carried);
        self.text += &format!("{again}(%round: i64, {declared}):\n");
        self.steps();
        let next = self.values(&carried);
        self.line("%left = sub i64 %round, 1\n  %more = icmp ne i64 %left, 0");
        self.line(format!(
            "branch %more, {again}({}), {done}",
            ["%left", &next].join(", ").trim_end_matches(", ")
        ));
        self.text += &format!("{done}:\n");
        self.call();
        // Late uses keep many values alive.
        for (name, ty) in self.scope.clone() {
            if self.rng.one_in(3) {
                self.record(&name, ty);
            }
        }
        let returned = self.values(&results);
        self.line(format!("return {returned}"));
        self.text += "}\n";
        self.signatures.push([params, results]);
    }

    fn call(&mut self) {
        let Some([params, results]) = self.signatures.last().cloned() else { return };
        let (args, resume) = (self.values(&params), self.fresh('^'));
        self.line(format!("call @f{}({args}) -> {resume}", self.signatures.len() - 1));
        let declared = self.bind(&results);
        self.text += &format!("{resume}({declared}):\n");
    }

    fn record(&mut self, value: &str, ty: Type) {
        self.line(format!("store {ty} [%out + {}], {value}", 32 * self.results));
        self.results += 1;
    }

    fn steps(&mut self) {
        let opcodes: Vec<Opcode> =
            Opcode::ALL.iter().copied().filter(|opcode| opcode.is_for_vectors()).collect();
        for _ in 0..STEPS {
            let often = [
                Opcode::Shuffle,
                Opcode::Shuffle,
                Opcode::VICmp,
                Opcode::VFCmp,
                Opcode::VSelect,
                Opcode::Reduce,
            ];
            let (opcode, lanes) = (
                if self.rng.one_in(4) { self.rng.pick(&often) } else { self.rng.pick(&opcodes) },
                self.rng.pick(Lanes::ALL),
            );
            let suiting: Vec<Lanes> = Lanes::ALL
                .iter()
                .copied()
                .filter(|lanes| opcode.info().class.contains(lanes.lane()))
                .collect();
            let lanes = self.rng.choice(suiting).unwrap_or(lanes);
            let made =
                if self.rng.one_in(12) { Some(self.carry(lanes)) } else { self.operation(opcode, lanes) };
            if let Some((name, ty)) = made {
                self.record(&name, ty);
                self.scope.push((name, ty));
            }
        }
    }

    /// Moves a vector about without looking into it.
    fn carry(&mut self, lanes: Lanes) -> (String, Type) {
        let (ty, a, b) = (lanes.ty(), self.named(lanes), self.named(lanes));
        let operation = match self.rng.u32(..3) {
            0 => {
                let (number, truth) = (self.scalar(Type::I64), self.fresh('%'));
                self.line(format!("ccall @clobber_registers()\n  {truth} = trunc i64 {number} to i1"));
                format!("select {ty} {truth}, {a}, {b}")
            }
            1 => {
                let object = self.define(format!("make_tagged 0({a}, null, {b})"));
                self.line("collect");
                format!("get_field {ty} {object}, {}", self.rng.pick(&[0, ty.words() + 1]))
            }
            _ => {
                self.line(format!("store {ty} [%slot + 1], {a}\n  store {ty} [%slot + 8], {b}"));
                format!("load {ty} [%slot + {}]", self.rng.pick(&[1, 3, 8]))
            }
        };
        (self.define(operation), ty)
    }

    fn operation(&mut self, opcode: Opcode, lanes: Lanes) -> Option<(String, Type)> {
        let (lane, scalar) = (lanes.lane(), opcode.of_one_lane());
        let (mut ty, mut is_float_arithmetic) = (lanes.ty(), scalar.is_some_and(may_give_any_nan));
        let text = match (opcode, scalar.map(|scalar| scalar.info().shape)) {
            (_, Some(Shape::Convert)) => self.conversion(scalar?, lanes)?,
            (Opcode::VICmp | Opcode::VFCmp, _) => self.comparison(lanes),
            (Opcode::VSelect, _) => self.selection(lanes),
            (Opcode::VSDiv | Opcode::VSRem | Opcode::VUDiv | Opcode::VURem, _) => {
                let [a, any] = [self.operand(lanes), self.operand(lanes)];
                let positive = self.define(format!("and {lanes} {any}, {}", lane.sign_bit() - 1));
                format!("{opcode} {lanes} {a}, {}", self.define(format!("or {lanes} {positive}, 1")))
            }
            (Opcode::Splat, _) => format!("splat {lanes} {}", self.scalar(lane)),
            (Opcode::Vector, _) => format!("vector {lanes} {}", self.values(&vec![lane; lanes.count()])),
            (Opcode::Insert, _) => {
                format!("insert {lanes} {}, {}", self.operand(lanes), self.values(&[lane, Type::I64]))
            }
            (Opcode::Shuffle, _) => {
                let indices = shuffle_indices(&mut self.rng, lanes.count(), lanes.count());
                format!(
                    "shuffle {lanes} {}, {}, {}",
                    self.operand(lanes),
                    self.operand(lanes),
                    list(&indices)
                )
            }
            (Opcode::Extract, _) => {
                ty = lane;
                format!("extract {lanes} {}, {}", self.operand(lanes), self.scalar(Type::I64))
            }
            (Opcode::Bitmask, _) => {
                ty = Type::I32;
                format!("bitmask {lanes} {}", self.operand(lanes))
            }
            (Opcode::Reduce, _) => {
                let combine = self
                    .rng
                    .choice(Opcode::ALL.iter().filter(|opcode| opcode.reduces(lane)).collect::<Vec<_>>())?;
                (ty, is_float_arithmetic) = (lane, lane.is_float());
                format!("reduce {combine} {lanes} {}", self.operand(lanes))
            }
            (Opcode::LowHalf | Opcode::HighHalf, _) => {
                ty = Type::V128;
                format!("{opcode} {}", self.values(&[Type::V256]))
            }
            (Opcode::Concat, _) => {
                ty = Type::V256;
                format!("concat {}", self.values(&[Type::V128; 2]))
            }
            _ => format!(
                "{opcode} {lanes} {}",
                list(&opcode.info().args.iter().map(|_| self.operand(lanes)).collect::<Vec<_>>())
            ),
        };
        let mut result = self.define(text);
        if is_float_arithmetic {
            let on = if ty.is_vector() { lanes.name() } else { ty.name() };
            let is_number = self.define(format!("fcmp ord {on} {result}, {result}"));
            result = self.define(format!("select {on} {is_number}, {result}, nan"));
        }
        Some((result, ty))
    }

    fn conversion(&mut self, opcode: Opcode, to: Lanes) -> Option<String> {
        let from: Vec<Lanes> =
            Lanes::ALL.iter().copied().filter(|from| opcode.converts(from.lane(), to.lane())).collect();
        let from = self.rng.choice(from)?;
        if from.lane().is_int() || to.lane().is_float() || self.rng.bool() {
            return Some(format!("{opcode} {from} {} to {to}", self.operand(from)));
        }
        let (bytes, sign) = (from.of(Type::I8), if opcode == Opcode::FpToUi { 'u' } else { 's' });
        let small = self.operand(bytes);
        let fitting = self.define(format!("{sign}itofp {bytes} {small} to {from}"));
        Some(format!("{opcode} unchecked {from} {fitting} to {to}"))
    }

    fn comparison(&mut self, lanes: Lanes) -> String {
        let operands = format!("{lanes} {}, {}", self.operand(lanes), self.operand(lanes));
        match lanes.lane().is_float() {
            true => format!("fcmp {} {operands}", self.rng.pick(FloatCond::ALL)),
            false => format!("icmp {} {operands}", self.rng.pick(IntCond::ALL)),
        }
    }

    fn selection(&mut self, lanes: Lanes) -> String {
        let [a, b] = [self.operand(lanes), self.operand(lanes)];
        let mask = match self.rng.u32(..3) {
            0 if lanes.lane().is_float() => {
                let (cond, compared) =
                    (self.rng.pick(&["olt", "ogt", "ole"]), self.rng.pick(&[[&a, &b], [&b, &a]]));
                self.define(format!("fcmp {cond} {lanes} {}", list(&compared)))
            }
            0 | 1 => self.mask(lanes.ty()),
            _ => self.operand(lanes),
        };
        format!("select {lanes} {mask}, {a}, {b}")
    }

    fn mask(&mut self, ty: Type) -> String {
        let lanes = Lanes::new(self.rng.pick(Lanes::ALL).lane(), ty);
        let operation = match self.rng.one_in(4) {
            true => format!(
                "vector {} {}",
                lanes.integers(),
                list(&(0..lanes.count()).map(|_| -self.rng.i8(0..2)).collect::<Vec<_>>())
            ),
            false => self.comparison(lanes),
        };
        self.define(operation)
    }

    fn operand(&mut self, lanes: Lanes) -> String {
        let (integers, lane) = (lanes.integers(), lanes.lane());
        let operation = match self.rng.u32(..16) {
            0 | 1 => return self.literal(lane),
            2 => {
                return self
                    .rng
                    .pick(&["repeat(0x0)", "repeat(0xffffffffffffffff)", "repeat(0x3ff80000bf800003)"])
                    .to_owned();
            }
            3 => return self.mask(lanes.ty()),
            4 | 5 => format!("splat {lanes} {}", self.scalar(lane)),
            6 => {
                format!("vector {integers} {}", list(&self.contents(lanes).lanes(lanes).collect::<Vec<_>>()))
            }
            7 => format!("xor {integers} {}, -1", self.named(lanes)),
            8 => format!("and {} {}, 0xffffffff", lanes.of(Type::I64), self.named(lanes)),
            _ => return self.named(lanes),
        };
        self.define(operation)
    }

    fn named(&mut self, lanes: Lanes) -> String {
        self.in_scope(lanes.ty()).unwrap_or_else(|| self.input(lanes.ty(), lanes))
    }

    fn in_scope(&mut self, ty: Type) -> Option<String> {
        let fitting: Vec<_> = self.scope.iter().filter(|named| named.1 == ty).collect();
        Some(self.rng.choice(fitting).filter(|_| self.rng.one_in(3))?.0.clone())
    }

    /// Loads from where the lanes are of this type.
    fn input(&mut self, ty: Type, lanes: Lanes) -> String {
        let within = self.rng.usize(..=(INPUTS - 1) * 32 / lanes.bytes()) * lanes.bytes();
        self.define(format!("load {ty} [%in + {}]", lanes.short() as usize * INPUTS * 32 + within))
    }

    fn scalar(&mut self, ty: Type) -> String {
        if self.rng.one_in(3) {
            return self.literal(ty);
        }
        self.in_scope(ty).unwrap_or_else(|| self.input(ty, Lanes::new(ty, Type::V128)))
    }

    fn literal(&mut self, ty: Type) -> String {
        match (ty, random_value(ty, &mut self.rng)) {
            (_, bits) if ty.is_int() => bits.to_string(),
            (_, bits) if is_nan(ty, bits) => "nan".to_owned(),
            (Type::F32, bits) => format!("{:?}", f32::from_bits(bits as u32)),
            (_, bits) => format!("{:?}", f64::from_bits(bits)),
        }
    }

    /// Some lanes repeat, so that comparisons find them equal.
    fn contents(&mut self, lanes: Lanes) -> Vector {
        let common = random_value(lanes.lane(), &mut self.rng);
        Vector::from_lanes(
            lanes,
            (0..32)
                .map(|_| if self.rng.one_in(4) { common } else { random_value(lanes.lane(), &mut self.rng) }),
        )
    }
}
