//! Expands what LLVM has and LIR lacks into LIR instructions. Nothing here reads text.

mod bits;
mod float;
mod integer;
mod memory;
mod overflow;
mod vector;
mod wide;

pub use float::Extreme;
pub use integer::{Int, Sign, limb_type, whole_bits};
pub use memory::Update;
pub use vector::{Packed, packed_lanes};

use smallvec::SmallVec;
use xlower_ir::{
    Attr, Builder, Convention, FunctionFlags, InstData, Module, Opcode, Promises, Signature, Symbol,
    SymbolKind, Type, TypeClass, Value,
};

/// The LIR values that stand for one LLVM value.
pub type Parts = SmallVec<[Value; 4]>;

/// Nearly every value has one part, which is too little to call `memcpy` for.
#[inline]
pub fn copy_parts(parts: &[Value]) -> Parts {
    match *parts {
        [only] => Parts::from_buf_and_len([only; 4], 1),
        _ => Parts::from_slice(parts),
    }
}

#[derive(Clone, Copy)]
pub enum Callee {
    Symbol(Symbol),
    Pointer(Value),
}

pub struct Emitter<'f> {
    pub build: Builder<'f>,
    pub module: &'f mut Module,
}

impl Emitter<'_> {
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.build.function.ty(value)
    }

    /// The bits of a constant.
    #[inline]
    pub fn known(&self, value: Value) -> Option<u64> {
        self.build.function.bits(value)
    }

    /// An operation on operands of one type, with those of `promises` that it can carry.
    #[inline]
    pub fn promised(&mut self, opcode: Opcode, args: &[Value], promises: Promises) -> Value {
        let data = InstData::new(opcode, self.ty(args[0])).promising(promises & opcode.info().promises);
        self.build.value(data, args)
    }

    /// An integer operation, left out if a constant operand decides it. Expansions are written
    /// for the general case and rely on this to shrink.
    pub fn op(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        use Opcode::*;
        let ones = Some(self.ty(a).mask());
        match (opcode, self.known(a), self.known(b)) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr, _, Some(0)) | (Mul, _, Some(1)) => a,
            (And | Mul | UMulHigh | Shl | LShr | AShr, Some(0), _) => a,
            (Add | Or | Xor, Some(0), _) | (And | Mul | UMulHigh, _, Some(0)) => b,
            (And, _, mask) if mask == ones => a,
            (And, Some(bits), Some(mask)) => self.build.constant(self.ty(a), bits & mask),
            _ => self.build.binary(opcode, a, b),
        }
    }

    pub fn op_with(&mut self, opcode: Opcode, a: Value, bits: u64) -> Value {
        let b = self.build.constant(self.ty(a), bits);
        self.op(opcode, a, b)
    }

    /// A conversion that keeps or extends bits, done at once on a constant.
    #[inline]
    pub fn cast(&mut self, opcode: Opcode, value: Value, to: Type) -> Value {
        match self.known(value) {
            Some(bits) if opcode == Opcode::SExt => {
                self.build.constant(to, self.ty(value).sign_extend(bits) as u64)
            }
            Some(bits) => self.build.constant(to, bits),
            None => self.build.convert(opcode, value, to),
        }
    }

    /// The integer with the bits of a float or a pointer. An integer is itself.
    pub fn as_integer(&mut self, value: Value) -> Value {
        self.cast(Opcode::Bitcast, value, limb_type(self.ty(value).bits()))
    }

    /// Chooses each part of `then` or of `otherwise`.
    pub fn select(&mut self, condition: Value, then: &[Value], otherwise: &[Value]) -> Parts {
        let choose = |(&a, &b): (&Value, &Value)| match (self.ty(a), self.known(a), self.known(b)) {
            _ if a == b => a,
            (Type::I1, _, Some(0)) => self.op(Opcode::And, condition, a),
            (Type::I1, Some(1), _) => self.op(Opcode::Or, condition, b),
            _ => self.build.select(condition, a, b),
        };
        then.iter().zip(otherwise).map(choose).collect()
    }

    /// Calls with the given signature, by name if the callee's declaration says the same.
    pub fn call(
        &mut self,
        callee: Callee,
        signature: &Signature,
        args: &[Value],
        promises: Promises,
    ) -> Parts {
        let data = InstData::untyped(Opcode::CCall).promising(promises);
        let results = signature.results.iter().map(|result| result.ty);
        let pointer = match callee {
            Callee::Symbol(symbol) if self.declaration_fits(symbol, signature) => {
                let inst = self.build.call(data.with(Attr::Symbol(symbol)), args, results);
                return self.build.function.results(inst).collect();
            }
            Callee::Symbol(symbol) => self.build.address(symbol),
            Callee::Pointer(pointer) => pointer,
        };
        let data = data.with(Attr::Signature(self.module.intern_signature(signature)));
        let args: SmallVec<[Value; 12]> = std::iter::once(pointer).chain(args.iter().copied()).collect();
        let inst = self.build.call(data, &args, results);
        self.build.function.results(inst).collect()
    }

    fn declaration_fits(&self, symbol: Symbol, call: &Signature) -> bool {
        let Some(declared) = self.module.callee_signature(Attr::Symbol(symbol)) else { return false };
        let (fixed, extra) = call.params.split_at(call.variadic_from.unwrap_or(call.params.len()));
        declared.variadic_from == call.variadic_from
            && declared.params == fixed
            && declared.results == call.results
            && extra.iter().all(|&param| param == param.ty.into() && TypeClass::Promoted.contains(param.ty))
    }

    /// Calls a function of libm or of the compiler's support library.
    pub fn call_library(&mut self, name: &str, args: &[Value], results: &[Type]) -> Parts {
        let params: SmallVec<[Type; 8]> = args.iter().map(|&arg| self.ty(arg)).collect();
        let signature = Signature::new(Convention::C, &params, results);
        let id = self.module.intern_signature(&signature);
        let is_new = self.module.lookup(name).is_none();
        let symbol =
            self.module.import(name, SymbolKind::Function { signature: id, flags: FunctionFlags::empty() });
        if is_new {
            self.module.symbol_mut(symbol).loc = self.build.loc;
        }
        self.call(Callee::Symbol(symbol), &signature, args, Promises::empty())
    }
}
