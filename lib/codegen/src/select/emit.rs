//! How rules get registers for values, and add machine instructions.

use super::{MemoryOperand, Selector};
use xlower_ir::{Address, Attr, Lanes, LayoutId, Opcode, Type, Value, ValueDef, limits, object};
use xlower_machine::{
    Base, Class, Cond, Constant, MInst, MOp, Operand, RETURN_ADDRESS, Role, SlotData, SlotId, Traits, VReg,
    Width,
};

/// One of the things that an instruction is given.
#[derive(Clone, Copy)]
pub enum Arg {
    Value(Value),
    Reg(VReg),
    Immediate(i64),
    Address(Address),
    Memory(MemoryOperand),
    Cond(Cond),
}

macro_rules! args_from {
    ($($variant:ident($source:ty)),*) => {$(
        impl From<$source> for Arg {
            #[inline]
            fn from(source: $source) -> Arg {
                Arg::$variant(source)
            }
        }
    )*};
}

args_from!(Value(Value), Reg(VReg), Immediate(i64), Address(Address), Memory(MemoryOperand), Cond(Cond));

/// `emit!(selector, op, width, args…)` adds an instruction. Its registers come in the order of its row.
#[macro_export]
macro_rules! emit {
    ($selector:expr, $op:expr, $width:expr $(, $arg:expr)*) => {{
        let (op, width, args) = ($op.into(), $width, [$($crate::Arg::from($arg)),*]);
        $selector.emit(op, width, &args)
    }};
}

impl Selector<'_> {
    /// A scalar constant's value as an instruction's immediate: sign-extended, except that an `i1` is 0 or 1.
    #[inline]
    pub fn int(&self, value: Value) -> Option<i64> {
        let (bits, ty) = (self.function.bits(value)?, self.function.ty(value));
        (!ty.is_vector()).then(|| if ty == Type::I1 { bits as i64 } else { ty.sign_extend(bits) })
    }

    /// The first result of the root.
    #[inline]
    pub fn result(&self) -> Value {
        self.function.result(self.root)
    }

    /// Whether anything has asked for `value`, a result of the root.
    #[inline]
    pub fn is_wanted(&self, value: Value) -> bool {
        self.info(value).vreg.is_some()
    }

    /// A new register for an integer or address.
    pub fn temp(&mut self) -> VReg {
        self.out.new_vreg(Class::Int, Width::W64)
    }

    /// A register that holds a constant integer or address.
    pub fn constant(&mut self, constant: Constant) -> VReg {
        self.out.new_constant(Class::Int, Width::W64, constant)
    }

    /// The register of a value. Asking for it is what makes its instruction be emitted.
    #[inline]
    pub fn vreg(&mut self, value: Value) -> VReg {
        let value = self.info(value).same_as;
        self.info(value).vreg.expand().unwrap_or_else(|| self.new_vreg(value))
    }

    fn new_vreg(&mut self, value: Value) -> VReg {
        let ty = self.function.ty(value);
        if ty.is_vector() {
            return self.new_vector(value);
        }
        let (class, width) = (Class::of(ty), Width::of(ty).max(Width::W32));
        let constant = match self.function.def(value) {
            ValueDef::Constant(bits) => Some(Constant::Bits(bits)),
            ValueDef::Result(inst) if ty == Type::Ptr => match self.function.data(inst).attr {
                Attr::Symbol(symbol) if self.function.data(inst).opcode == Opcode::Address => {
                    if let Some(vreg) = self.symbol_address(symbol) {
                        self.info_mut(value).vreg = vreg.into();
                        return vreg;
                    }
                    None
                }
                Attr::Slot { size, align_log2 } => {
                    // Distinct slots have distinct addresses, even empty ones.
                    let slot = self.out.slots.push(SlotData { size: size.max(1), align: 1 << align_log2 });
                    Some(Constant::Address(Base::Slot(slot), 0))
                }
                Attr::Layout(layout) => Some(Constant::Address(Base::Slot(self.traced_slot(layout)), 0)),
                Attr::None if self.function.data(inst).opcode == Opcode::Context => {
                    Some(Constant::Address(Base::Reserved(self.unit.target.context), 0))
                }
                Attr::None if self.function.data(inst).opcode == Opcode::FrameBase => {
                    self.out.exposes_return_address = true;
                    Some(Constant::Address(Base::Incoming, -(RETURN_ADDRESS as i32)))
                }
                Attr::Block(block) => {
                    let found = self.landings.binary_search_by_key(&block, |&(target, _)| target);
                    let landing = found.map_or(self.function.entry(), |index| self.landings[index].1);
                    Some(Constant::Address(Base::Block(self.flow.place_of(landing)), 0))
                }
                Attr::Memory { .. } => self.constant_offset(inst),
                _ => None,
            },
            _ => None,
        };
        let vreg = match constant {
            Some(constant) => self.out.new_constant(class, width, constant),
            None if ty == Type::Ref => self.out.new_traced(),
            None => self.out.new_vreg(class, width),
        };
        self.info_mut(value).vreg = vreg.into();
        vreg
    }

    fn new_vector(&mut self, value: Value) -> VReg {
        let (ty, out) = (self.function.ty(value), &mut *self.out);
        let vreg = match self.function.contents(value) {
            None => out.new_vreg(Class::Float, Width::of(ty)),
            Some(contents) => *self.scratch.vectors.entry((ty, contents)).or_insert_with(|| {
                let word = contents.uniform(Lanes::new(Type::I64, ty));
                let constant =
                    word.map_or_else(|| Constant::Vector(out.vectors.push(contents)), Constant::Bits);
                out.new_constant(Class::Float, Width::of(ty), constant)
            }),
        };
        self.info_mut(value).vreg = vreg.into();
        vreg
    }

    /// Emits the root, an instruction that the target's own expansion chose, with these operands.
    pub fn emit_native(&mut self, width: Width, operands: impl IntoIterator<Item: Into<Arg>>) {
        let Attr::Native { row, immediate, .. } = self.function.data(self.root).attr else {
            unreachable!("the root is a native instruction")
        };
        let mut args = smallvec::SmallVec::<[Arg; 5]>::from_iter([self.result().into()]);
        args.extend(
            operands.into_iter().map(Into::into).chain(immediate.map(|value| i64::from(value).into())),
        );
        self.emit(MOp(row), width, &args);
    }

    fn traced_slot(&mut self, layout: LayoutId) -> SlotId {
        let layouts = &self.unit.module.layouts;
        let slot = self
            .out
            .slots
            .push(SlotData { size: (layouts.size(layout) as u32).max(1), align: layouts.align(layout) });
        let offsets =
            object::references(layouts, layout, limits::FRAME_REFERENCES).expect("the verifier counted them");
        self.out.traced_words.extend(offsets.into_iter().map(|offset| (slot, offset as u32)));
        slot
    }

    /// The one constant for a symbol's address. A thread-local has none.
    pub(super) fn symbol_address(&mut self, symbol: xlower_ir::Symbol) -> Option<VReg> {
        let data = self.unit.module.symbol(symbol);
        if data.is_thread_local() {
            return None;
        }
        let constant = match self.unit.is_near(symbol) {
            true => Constant::Address(Base::Symbol(symbol), 0),
            false => Constant::Contents(Base::Got(symbol), 0),
        };
        Some(
            *self
                .scratch
                .symbols
                .entry(symbol)
                .or_insert_with(|| self.out.new_constant(Class::Int, Width::W64, constant)),
        )
    }

    pub fn emit(&mut self, op: MOp, width: Width, args: &[Arg]) {
        let info = self.unit.target.isa.info(op);
        let start = self.out.operands.len();
        let mut patterns = info.operands.iter();
        let (mut cond, mut immediate, mut memory) = (None, None, None);
        for &arg in args {
            let vreg = match arg {
                Arg::Value(value) => self.vreg(value),
                Arg::Reg(vreg) => vreg,
                Arg::Immediate(value) => {
                    immediate = Some(value);
                    continue;
                }
                Arg::Address(address) => {
                    memory = Some(self.memory(address));
                    continue;
                }
                Arg::Memory(operand) => {
                    memory = Some(operand);
                    continue;
                }
                Arg::Cond(test) => {
                    cond = Some(test);
                    continue;
                }
            };
            self.out
                .operands
                .push(patterns.next().expect("the operation takes that many registers").of(vreg));
        }
        if let Some(operand) = memory {
            // An instruction has one memory operand at most.
            self.out.operands.items_mut()[start..]
                .iter_mut()
                .for_each(|operand| operand.accepts_slot = false);
            // A tied result may be written by a copy before the address is read.
            let role = if info.traits.contains(Traits::TIED) { Role::LateUse } else { Role::Use };
            operand.registers().for_each(|vreg| self.out.operands.push(Operand::pattern(role).of(vreg)));
        }
        let (operands, memory) = (self.out.operands.since(start), memory.map(|operand| operand.memory));
        self.out.insts.push(MInst { op, width, cond, operands, memory, immediate });
    }

    pub(super) fn emit_bare(&mut self, op: MOp) {
        self.emit(op, Width::W64, &[]);
    }
}
