//! Allocation, address arithmetic, loads, stores and atomics.

use super::{Operand, Translator};
use crate::constants::{Step, sign_extend};
use crate::emit::{Extreme, Parts, Sign, Update, limb_type};
use crate::token::Token;
use crate::types::{Kind, TypeId};
use crate::{Result, fail, refuse};
use smallvec::smallvec;
use xlower_ir::limits::FRAME_BYTES;
use xlower_ir::{Address, Attr, Inst, InstData, IntCond, Opcode, Order, Promises, Type, TypeClass, Value};

impl Translator<'_, '_> {
    /// Takes `, align N` if it is there.
    #[inline]
    fn optional_alignment(&mut self) -> Result<Option<u32>> {
        if !self.reader.cursor.eat_operand_comma() {
            return Ok(None);
        }
        self.reader.cursor.expect_word("align")?;
        self.reader.cursor.alignment().map(Some)
    }

    pub(super) fn alloca(&mut self) -> Result<Operand> {
        if let word @ ("inalloca" | "swifterror") = self.reader.cursor.spelling {
            return refuse(self.loc(), format_args!("`{word}`"));
        }
        let ty = self.reader.sized_type()?;
        let (size, mut align) = (self.reader.types[ty].size, self.reader.types[ty].align);
        let mut count = None;
        while self.reader.cursor.eat_operand_comma() {
            match self.reader.cursor.spelling {
                "align" => {
                    self.reader.cursor.advance();
                    align = self.reader.cursor.alignment()?;
                }
                "addrspace" => self.reader.cursor.address_space()?,
                _ => {
                    let operand = self.typed_operand()?;
                    count = Some(self.as_word(&operand, Sign::Unsigned)?);
                }
            }
        }
        let count = count.unwrap_or_else(|| self.emit.build.constant(Type::I64, 1));
        // Outside the entry block, each execution gives new memory.
        let runs_once = self.head == self.emit.build.function.entry();
        let pointer = match self.emit.known(count).map(|count| count.wrapping_mul(size).max(1)) {
            Some(bytes) if runs_once && bytes < FRAME_BYTES => {
                self.emit.build.stack_slot(bytes as u32, align)
            }
            known => {
                let bytes = match known {
                    Some(bytes) => self.emit.build.constant(Type::I64, bytes),
                    None => self.emit.op_with(Opcode::Mul, count, size),
                };
                let data =
                    InstData::untyped(Opcode::StackAlloc).with(Attr::Align { log2: align.ilog2() as u8 });
                self.emit.build.value(data, &[bytes])
            }
        };
        Ok(Operand::single(TypeId::PTR, pointer))
    }

    pub(super) fn element_pointer(&mut self) -> Result<Operand> {
        self.flags();
        let pointee = self.reader.sized_type()?;
        self.comma()?;
        let base = self.typed_operand()?;
        // What differs from lane to lane, each with its factor.
        let mut terms = Vec::new();
        let mut base = if self.lane_type(base.ty) == TypeId::PTR && base.ty != TypeId::PTR {
            terms.push((base, 1));
            self.emit.build.constant(Type::Ptr, 0)
        } else {
            self.as_single(&base, TypeId::PTR)?
        };
        let (mut within, mut offset, mut scaled) = (None, 0i64, None);
        while self.reader.cursor.eat_operand_comma() {
            let loc = self.reader.cursor.loc();
            let ty = self.reader.value_type()?;
            let bits = self.int_width(self.lane_type(ty))?;
            if self.lane_type(ty) != ty {
                let indices = self.operand(ty)?;
                let first = self.lane_of(&indices, 0).parts[0];
                match self.reader.step(pointee, &mut within, self.emit.known(first), loc)? {
                    Step::Stride(bytes) => terms.push((indices, bytes)),
                    Step::Field(bytes) => {
                        offset = offset.wrapping_add(bytes as i64);
                        terms.push((indices, 0));
                    }
                }
                continue;
            }
            // A literal index never becomes a value.
            let (index, known) = if self.reader.cursor.token == Token::Integer {
                (None, self.reader.constant(ty)?.number())
            } else {
                let index = self.operand(ty)?;
                let known = self.emit.known(index.parts[0]);
                (Some(index).filter(|_| known.is_none()), known)
            };
            match (self.reader.step(pointee, &mut within, known, loc)?, index) {
                (Step::Field(bytes), _) => offset = offset.wrapping_add(bytes as i64),
                (Step::Stride(bytes @ 1..), Some(index)) => {
                    base = self.emit.offset(base, scaled, 0);
                    scaled = Some((self.as_word(&index, Sign::Signed)?, bytes));
                }
                (Step::Stride(bytes), _) => {
                    let steps = sign_extend(known.unwrap_or(0), bits.into());
                    offset = offset.wrapping_add(steps.wrapping_mul(bytes as i64));
                }
            }
        }
        let common = self.emit.offset(base, scaled, offset);
        if terms.is_empty() { Ok(Operand::single(TypeId::PTR, common)) } else { self.pointers(common, terms) }
    }

    /// Ends a `getelementptr` that has vectors among its operands.
    #[cold]
    fn pointers(&mut self, common: Value, terms: Vec<(Operand, u64)>) -> Result<Operand> {
        let (vectors, factors): (Vec<_>, Vec<_>) = terms.into_iter().unzip();
        self.lanewise(&vectors, |this, lanes| {
            let (mut address, mut terms) = (common, lanes.iter().zip(&factors).peekable());
            if let Some((base, _)) = terms.next_if(|(lane, _)| lane.ty == TypeId::PTR) {
                let distance = this.emit.as_integer(common);
                address = this.emit.offset(base.parts[0], Some((distance, 1)), 0);
            }
            for (index, &factor) in terms.filter(|&(_, &factor)| factor > 0) {
                let index = this.as_word(index, Sign::Signed)?;
                address = this.emit.offset(address, Some((index, factor)), 0);
            }
            Ok(Operand::single(TypeId::PTR, address))
        })
    }

    /// A masked load, store, gather or scatter. A lane that is switched off goes to a slot of our own instead.
    pub(super) fn masked_access(&mut self, is_store: bool, args: &[Operand]) -> Option<Result<Operand>> {
        let (data, place, mask) = match (is_store, args) {
            (true, [data, place, .., mask]) | (false, [place, .., mask, data]) => (data, place, mask),
            _ => return None,
        };
        let (ty, count) = (self.lane_type(data.ty), self.reader.types.member_count(data.ty));
        let native = self.reader.types[ty].native.filter(|&native| native != Type::I1 && ty != data.ty)?;
        let (spare, mut index) = (self.emit.build.stack_slot(8, 8), 0..count as i64);
        let accessed = self.lanewise(&[data.clone(), place.clone(), mask.clone()], |this, lanes| {
            let (mut address, is_on) =
                (this.as_single(&lanes[1], TypeId::PTR)?, this.as_single(&lanes[2], TypeId::I1)?);
            if place.ty == TypeId::PTR {
                address =
                    this.emit.offset(address, None, index.next().unwrap_or(0) * i64::from(native.bytes()));
            }
            let at = Address::new(this.emit.build.select(is_on, address, spare), 0);
            if is_store {
                this.emit.build.store(at, lanes[0].parts[0]);
                return Ok(lanes[0].clone());
            }
            let loaded = this.emit.build.load(native, at);
            Ok(Operand::single(ty, this.emit.build.select(is_on, loaded, lanes[0].parts[0])))
        });
        Some(accessed.map(|vector| if is_store { Operand::none() } else { vector }))
    }

    pub(super) fn load(&mut self) -> Result<Operand> {
        let is_atomic = self.reader.cursor.eat_word("atomic");
        let order = self.volatility();
        let ty = self.reader.value_type()?;
        self.comma()?;
        let at = Address::new(self.pointer_operand()?, 0);
        if is_atomic {
            let (order, native) = (self.ordering()?, self.atomic_type(ty)?);
            let word = if native.is_float() { limb_type(native.bits()) } else { native };
            let loaded = self.emit.read(Opcode::Load, word, order, at, &[]);
            return Ok(Operand::single(ty, self.emit.cast(Opcode::Bitcast, loaded, native)));
        }
        self.optional_alignment()?;
        Ok(Operand { ty, parts: self.load_parts(ty, order, at)? })
    }

    pub(super) fn store(&mut self) -> Result<Operand> {
        let is_atomic = self.reader.cursor.eat_word("atomic");
        let order = self.volatility();
        let stored = self.typed_operand()?;
        self.comma()?;
        let at = Address::new(self.pointer_operand()?, 0);
        if is_atomic {
            let (order, native) = (self.ordering()?, self.atomic_type(stored.ty)?);
            let word =
                if native.is_float() { self.emit.as_integer(stored.parts[0]) } else { stored.parts[0] };
            self.emit.write(order, at, word);
        } else {
            self.optional_alignment()?;
            self.store_parts(&stored, order, at)?;
        }
        Ok(Operand::none())
    }

    /// For metadata of this kind, whose node is next.
    pub(super) fn annotate(&mut self, inst: Inst, kind: &str) {
        let (function, node) = (&mut *self.emit.build.function, self.reader.cursor.spelling);
        match (function.data(inst), kind) {
            (InstData { opcode: Opcode::Load | Opcode::Store, .. }, "!tbaa") => {
                let class = self.reader.alias_class(node, &mut self.emit.module.alias_classes);
                class.into_iter().for_each(|class| function.set_alias_class(inst, class));
            }
            (data @ InstData { opcode: Opcode::Load, .. }, "!invariant.load") => {
                function.set_data(inst, data.promising(Promises::IMMUTABLE))
            }
            _ => {}
        }
    }

    #[inline]
    fn volatility(&mut self) -> Order {
        if self.reader.cursor.eat_word("volatile") { Order::Volatile } else { Order::Plain }
    }

    /// Loads each scalar of a value, and none of its padding.
    pub(super) fn load_parts(&mut self, ty: TypeId, order: Order, at: Address) -> Result<Parts> {
        let info = &self.reader.types[ty];
        let mut parts = Parts::new();
        match (info.native, &info.kind) {
            (Some(native), _) => parts.push(self.emit.read(Opcode::Load, native, order, at, &[])),
            (_, &Kind::Int(bits)) => parts = self.emit.load_int(bits, order, at).limbs,
            _ if info.parts == 0 => {}
            _ if let Some(lanes) = info.packed.filter(|_| !self.is_mask(ty)) => {
                let (bytes, starts) = (info.bits as usize / 8, (0..info.bits / 8).step_by(32));
                parts.extend(starts.map(|start| {
                    self.emit.load_vector(lanes.ty(), bytes - start as usize, order, beyond(at, start))
                }));
            }
            _ => {
                self.reader.types.check_addressable(ty, self.loc())?;
                for member in self.members(ty) {
                    parts.extend(self.load_parts(member.ty, order, beyond(at, member.offset))?);
                }
            }
        }
        Ok(parts)
    }

    pub(super) fn store_parts(&mut self, stored: &Operand, order: Order, at: Address) -> Result<()> {
        let info = &self.reader.types[stored.ty];
        match (info.native, &info.kind) {
            (Some(_), _) => self.emit.write(order, at, stored.parts[0]),
            (_, Kind::Int(_)) => self.emit.store_int(&self.as_int(stored)?, order, at),
            _ if info.parts == 0 => {}
            _ if info.packed.is_some() && !self.is_mask(stored.ty) => {
                let (bytes, placed) = (info.bits as usize / 8, stored.parts.iter().zip((0..).step_by(32)));
                placed.for_each(|(&part, start)| {
                    self.emit.store_vector(part, bytes - start, order, beyond(at, start as u64))
                });
            }
            _ => {
                self.reader.types.check_addressable(stored.ty, self.loc())?;
                for member in self.members(stored.ty) {
                    self.store_parts(&self.member_of(stored, member), order, beyond(at, member.offset))?;
                }
            }
        }
        Ok(())
    }

    /// Takes `syncscope("…")` if it is there, and says whether only this thread's signal handlers observe.
    fn is_single_threaded(&mut self) -> Result<bool> {
        if !self.reader.cursor.eat_word("syncscope") {
            return Ok(false);
        }
        self.reader.cursor.expect(Token::OpenParen)?;
        let scope = self.reader.cursor.string()?;
        self.reader.cursor.expect(Token::CloseParen).map(|_| scope == "singlethread")
    }

    fn ordering(&mut self) -> Result<Order> {
        self.is_single_threaded()?;
        let order = match self.reader.cursor.spelling {
            "unordered" | "monotonic" => Order::Relaxed,
            "acquire" => Order::Acquire,
            "release" => Order::Release,
            "acq_rel" => Order::AcqRel,
            "seq_cst" => Order::SeqCst,
            _ => return self.reader.cursor.expected("a memory ordering"),
        };
        self.reader.cursor.advance();
        Ok(order)
    }

    /// Takes the alignment of an atomic access, and checks that one instruction can make it.
    fn atomic_type(&mut self, ty: TypeId) -> Result<Type> {
        let align = self.optional_alignment()?;
        match self.reader.types[ty].native {
            None | Some(Type::I1) => {
                refuse(self.loc(), format_args!("an atomic `{}`", self.reader.types.show(ty)))
            }
            Some(native) if align.is_some_and(|align| align < native.bytes()) => {
                refuse(self.loc(), "a misaligned atomic access")
            }
            Some(native) => Ok(native),
        }
    }

    pub(super) fn fence(&mut self) -> Result<Operand> {
        let (is_single_threaded, order) = (self.is_single_threaded()?, self.ordering()?);
        self.emit.fence(if is_single_threaded { Order::Relaxed } else { order });
        Ok(Operand::none())
    }

    pub(super) fn atomic_update(&mut self) -> Result<Operand> {
        self.volatility();
        let word = self.reader.cursor.expect(Token::Word)?;
        let update = match word {
            "xchg" => Update::Atomic(Opcode::AtomicSwap),
            "add" => Update::Atomic(Opcode::AtomicAdd),
            "and" => Update::Atomic(Opcode::AtomicAnd),
            "or" => Update::Atomic(Opcode::AtomicOr),
            "xor" => Update::Atomic(Opcode::AtomicXor),
            "sub" => Update::Subtract,
            "nand" => Update::Nand,
            "min" => Update::Apply(Opcode::SMin),
            "max" => Update::Apply(Opcode::SMax),
            "umin" => Update::Apply(Opcode::UMin),
            "umax" => Update::Apply(Opcode::UMax),
            "fadd" => Update::Apply(Opcode::FAdd),
            "fsub" => Update::Apply(Opcode::FSub),
            "fmin" => Update::Math("fmin"),
            "fmax" => Update::Math("fmax"),
            "fminimum" => Update::Extreme(Extreme::Least),
            "fmaximum" => Update::Extreme(Extreme::Greatest),
            _ => return refuse(self.loc(), format_args!("`atomicrmw {word}`")),
        };
        let at = Address::new(self.pointer_operand()?, 0);
        self.comma()?;
        let Operand { ty, parts } = self.typed_operand()?;
        let order = self.ordering()?;
        if !update.accepts(self.atomic_type(ty)?) {
            return fail(
                self.loc(),
                format_args!("`atomicrmw {word}` does not take `{}`", self.reader.types.show(ty)),
            );
        }
        Ok(Operand::single(ty, self.emit.atomic_update(update, order, at, parts[0])))
    }

    pub(super) fn compare_exchange(&mut self) -> Result<Operand> {
        self.reader.cursor.eat_word("weak");
        self.volatility();
        let at = Address::new(self.pointer_operand()?, 0);
        self.comma()?;
        let Operand { ty, parts: expected } = self.typed_operand()?;
        self.comma()?;
        let new = self.operand_with_type(ty)?.parts;
        let order = match (self.ordering()?, self.ordering()?) {
            (Order::Release, Order::Acquire) => Order::AcqRel,
            (on_success, on_failure) => on_success.max(on_failure),
        };
        let native = self.atomic_type(ty)?;
        if !TypeClass::Atomic.contains(native) {
            return self.reader.types.mismatch("an integer or a pointer", ty, self.loc());
        }
        let found = self.emit.read(Opcode::AtomicCas, native, order, at, &[expected[0], new[0]]);
        let swapped = self.emit.build.icmp(IntCond::Eq, found, expected[0]);
        Ok(Operand { ty: self.pair_type(ty, TypeId::I1)?, parts: smallvec![found, swapped] })
    }

    pub(super) fn pair_type(&mut self, first: TypeId, second: TypeId) -> Result<TypeId> {
        let kind = Kind::Struct { name: None, packed: false, fields: smallvec![first, second] };
        self.reader.types.intern(kind, self.loc())
    }

    pub(super) fn variadic_argument(&mut self) -> Result<Operand> {
        let list = self.pointer_operand()?;
        self.comma()?;
        let ty = self.reader.value_type()?;
        let mut next =
            |ty: Type| -> Value { self.emit.build.value(InstData::new(Opcode::VaArg, ty), &[list]) };
        match (self.reader.types[ty].native, &self.reader.types[ty].kind) {
            (Some(native), _) if TypeClass::Promoted.contains(native) => {
                Ok(Operand::single(ty, next(native)))
            }
            (_, &Kind::Int(bits @ ..64)) => {
                let slot = next(Type::I64);
                Ok(Operand { ty, parts: self.emit.truncate(&self.emit.int(slot), bits).limbs })
            }
            _ => refuse(self.loc(), format_args!("`va_arg` of `{}`", self.reader.types.show(ty))),
        }
    }
}

/// A value has few enough parts that its offsets fit.
fn beyond(at: Address, offset: u64) -> Address {
    Address { offset: at.offset + offset as i32, ..at }
}
