//! Choosing, computing and observing values.

use std::sync::LazyLock;

use fastrand::Rng;
use xlower_ir::{Address, FloatCond, InstData, IntCond, Opcode, Type, Value};

use super::Generator;
use crate::operations::{arg_types, instances, result_types, scalar_opcodes, types};
use crate::values::{Choose, factors, random_value};

/// The instances of each opcode that are on numbers alone, since addresses differ from run to run.
static OPERATIONS: LazyLock<Vec<Vec<InstData>>> = LazyLock::new(|| {
    use Opcode::*;
    let is_numeric = |inst: &InstData| arg_types(*inst).into_iter().chain([inst.ty]).all(is_number);
    let favourites =
        [Add, Add, Add, Sub, Sub, Mul, And, Or, Xor, Shl, LShr, ICmp, ICmp, Select, FAdd, SiToFp];
    let opcodes = scalar_opcodes().chain(favourites).chain(favourites);
    opcodes.map(|opcode| instances(opcode).into_iter().filter(is_numeric).collect()).collect()
});

pub const DIVISIONS: [Opcode; 4] = [Opcode::SDiv, Opcode::UDiv, Opcode::SRem, Opcode::URem];

fn is_number(ty: Type) -> bool {
    ty.is_int() || ty.is_float()
}

/// A few types, so that values of each meet often and one register class fills up.
pub fn random_types(rng: &mut Rng) -> Vec<Type> {
    let all = types(|ty| ty != Type::Ref);
    let mut types: Vec<_> = (0..rng.usize(..8)).map(|_| rng.pick(&all)).collect();
    types.push(rng.pick(&[Type::I32, Type::I64, Type::F64]));
    types
}

impl Generator<'_> {
    pub(super) fn random_type(&mut self) -> Type {
        self.rng.pick(&self.types)
    }

    pub(super) fn random_int_type(&mut self) -> Type {
        self.rng.pick(&[Type::I8, Type::I16, Type::I32, Type::I32, Type::I64, Type::I64])
    }

    pub(super) fn literal(&mut self, ty: Type) -> Value {
        let bits =
            if ty.is_int() && self.rng.bool() { self.rng.u64(..10) } else { random_value(ty, self.rng) };
        self.builder.constant(ty, bits)
    }

    pub(super) fn offer(&mut self, values: impl IntoIterator<Item = Value>) {
        for value in values {
            self.scope.push(value);
            self.unused.push(value);
        }
    }

    pub(super) fn operand(&mut self, ty: Type) -> Value {
        if ty != Type::Ptr && self.rng.one_in(8) { self.literal(ty) } else { self.variable(ty) }
    }

    /// An operand that is no literal. Some get no other use, so that selection can fold them.
    pub(super) fn variable(&mut self, ty: Type) -> Value {
        let pool = if self.rng.one_in(3) && !self.unused.is_empty() { &self.unused } else { &self.scope };
        let candidates: Vec<_> = pool.iter().copied().filter(|&value| self.ty(value) == ty).collect();
        let value = match self.rng.choice(candidates) {
            Some(value) if !self.rng.one_in(5) => value,
            None if is_number(ty) && ty != Type::I1 => return self.load(ty),
            _ => return self.compute(ty),
        };
        if self.unused.contains(&value) && self.rng.one_in(3) {
            self.scope.retain(|&other| other != value);
        }
        self.unused.retain(|&other| other != value);
        value
    }

    /// A new value, which is not put in scope.
    pub(super) fn compute(&mut self, ty: Type) -> Value {
        match ty {
            Type::Ptr => return self.new_pointer(),
            Type::I1 if !self.rng.one_in(3) => return self.comparison(),
            Type::I1 => {}
            _ if self.rng.one_in(5) => return self.load(ty),
            _ => {}
        }
        loop {
            let instances = &OPERATIONS[self.rng.usize(..OPERATIONS.len())];
            let fitting: Vec<_> = instances.iter().filter(|&&inst| result_types(inst)[0] == ty).collect();
            if let Some(&inst) = self.rng.choice(fitting) {
                return self.apply(inst);
            }
        }
    }

    fn comparison(&mut self) -> Value {
        let ty =
            Some(self.random_type()).filter(|ty| !matches!(ty, Type::Ptr | Type::I1)).unwrap_or(Type::I32);
        let a = self.variable(ty);
        let b = if self.rng.one_in(4) { self.builder.constant(ty, 0) } else { self.operand(ty) };
        if ty.is_float() {
            self.builder.fcmp(self.rng.pick(FloatCond::ALL), a, b)
        } else {
            self.builder.icmp(self.rng.pick(IntCond::ALL), a, b)
        }
    }

    fn apply(&mut self, inst: InstData) -> Value {
        use Opcode::*;
        let mut args: Vec<_> = arg_types(inst).into_iter().map(|ty| self.operand(ty)).collect();
        match inst.opcode {
            SDiv | UDiv | SRem | URem => args[1] = self.divisor(args[1]),
            Bitcast => args[0] = self.with_known_bits(args[0]),
            Copysign => args[1] = self.with_known_bits(args[1]),
            Shl | LShr | AShr if self.rng.one_in(4) => {
                args[1] = self.builder.binary_with(And, args[1], self.rng.pick(&[3, 7, 15, 31, 63]));
            }
            Mul | Shl | LShr | AShr | And if self.rng.bool() => args[1] = self.literal(inst.ty),
            _ => {}
        }
        let inst = self.builder.inst(inst, &args);
        self.offer(self.builder.function.results(inst).skip(1));
        self.builder.function.result(inst)
    }

    /// Neither 0 nor -1.
    fn divisor(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        if self.rng.bool() {
            return self.constant_divisor(ty);
        }
        let even = self.builder.binary_with(Opcode::And, value, !2);
        self.builder.binary_with(Opcode::Or, even, 1)
    }

    fn constant_divisor(&mut self, ty: Type) -> Value {
        let safe: Vec<_> =
            factors(ty, self.rng).into_iter().filter(|&bits| bits != 0 && bits != ty.mask()).collect();
        self.builder.constant(ty, self.rng.pick(&safe))
    }

    pub(super) fn divide_by_constant(&mut self, dividend: Value) -> Value {
        let divisor = self.constant_divisor(self.ty(dividend));
        self.builder.binary(self.rng.pick(&DIVISIONS), dividend, divisor)
    }

    /// The value, with a number in place of any NaN whose bits the manual leaves open.
    pub(super) fn with_known_bits(&mut self, value: Value) -> Value {
        let (function, ty) = (&self.builder.function, self.ty(value));
        let is_load = function.def_inst(value).is_some_and(|inst| function.data(inst).opcode == Opcode::Load);
        if !ty.is_float() || is_load || function.bits(value).is_some() {
            return value;
        }
        let is_nan = self.builder.fcmp(FloatCond::Uno, value, value);
        let stand_in = self.builder.float(ty, 0.75);
        self.builder.select(is_nan, stand_in, value)
    }

    /// Mixes the values into the trace. A pointer stands for the word that it points to.
    pub(super) fn observe(&mut self, values: &[Value]) {
        if values.is_empty() {
            return;
        }
        let trace = Address::new(self.builder.address(self.program.trace), 0);
        let mut hash = self.builder.load(Type::I64, trace);
        for &value in values {
            let known = self.with_known_bits(value);
            let integer = match self.ty(value) {
                Type::Ptr => self.builder.load(Type::I64, Address::new(value, 0)),
                Type::F32 => self.builder.convert(Opcode::Bitcast, known, Type::I32),
                Type::F64 => self.builder.convert(Opcode::Bitcast, known, Type::I64),
                _ => value,
            };
            let word = self.builder.convert(self.rng.pick(&[Opcode::ZExt, Opcode::SExt]), integer, Type::I64);
            hash = self.builder.binary(Opcode::Add, hash, word);
            hash = self.builder.binary_with(Opcode::Rotl, hash, 23);
        }
        hash = self.builder.binary_with(Opcode::Mul, hash, 0x6b43_a9b5);
        self.builder.store(trace, hash);
    }

    /// Observes most of the values that nothing has used, and leaves the rest as dead code.
    pub(super) fn observe_unused(&mut self) {
        let mut values = std::mem::take(&mut self.unused);
        values.retain(|_| !self.rng.one_in(10));
        self.rng.shuffle(&mut values);
        self.observe(&values);
    }

    /// Arguments of these types, often the current parameters in another order.
    pub(super) fn arguments(&mut self, types: &[Type]) -> Vec<Value> {
        let mut params = if self.rng.one_in(3) { Vec::new() } else { self.params.clone() };
        if !self.rng.one_in(4) {
            self.rng.shuffle(&mut params);
        }
        let argument = |&ty: &Type| match params.iter().position(|&param| self.ty(param) == ty) {
            Some(index) if !self.rng.one_in(5) => params.remove(index),
            _ => self.operand(ty),
        };
        types.iter().map(argument).collect()
    }
}
