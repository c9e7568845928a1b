//! Adds instructions to a function, one call each.

mod vectors;

use crate::{
    Address, Attr, Block, FloatCond, Function, Inst, InstData, IntCond, Likelihood, Loc, Opcode, Order,
    SourcePos, Symbol, Type, Value, ValueType,
};

#[derive(Clone, Copy)]
enum Cursor {
    EndOf(Block),
    Before(Inst),
}

/// A place in a function where instructions go. Each gets the builder's `loc` and `position`.
pub struct Builder<'f> {
    pub function: &'f mut Function,
    pub loc: Loc,
    pub position: Option<SourcePos>,
    cursor: Cursor,
}

impl<'f> Builder<'f> {
    #[inline]
    pub fn at_end(function: &'f mut Function, block: Block, loc: Loc) -> Builder<'f> {
        Builder { function, loc, position: None, cursor: Cursor::EndOf(block) }
    }

    /// Builds before `inst`, and on its behalf: with its location and source position.
    #[inline]
    pub fn before(function: &'f mut Function, inst: Inst) -> Builder<'f> {
        Builder {
            loc: function.loc(inst),
            position: function.position(inst),
            function,
            cursor: Cursor::Before(inst),
        }
    }

    pub fn move_to_end(&mut self, block: Block) {
        self.cursor = Cursor::EndOf(block);
    }

    pub fn move_before(&mut self, inst: Inst) {
        self.cursor = Cursor::Before(inst);
    }

    #[inline]
    pub fn block(&self) -> Block {
        match self.cursor {
            Cursor::EndOf(block) => block,
            Cursor::Before(inst) => {
                self.function.block_of(inst).expect("the cursor is at a live instruction")
            }
        }
    }

    /// Creates an empty block right after the current one.
    pub fn new_block(&mut self) -> Block {
        let block = self.function.create_block();
        self.function.insert_block(block, self.block());
        self.function.set_block_loc(block, self.loc);
        block
    }

    #[inline]
    pub fn inst(&mut self, data: InstData, args: &[Value]) -> Inst {
        let inst = self.function.create_inst(data, args, self.loc);
        match self.cursor {
            Cursor::EndOf(block) => self.function.append_inst(inst, block),
            Cursor::Before(next) => self.function.insert_inst(inst, next),
        }
        if let Some(position) = self.position {
            self.function.set_position(inst, position);
        }
        inst
    }

    /// Adds an instruction and returns its first result.
    #[inline]
    pub fn value(&mut self, data: InstData, args: &[Value]) -> Value {
        let inst = self.inst(data, args);
        self.function.result(inst)
    }

    /// Adds an instruction of CIR, whose one result the opcode table does not type.
    pub fn typed_value(&mut self, data: InstData, args: &[Value], ty: ValueType) -> Value {
        let inst = self.call(data, args, [ty]);
        self.function.result(inst)
    }

    pub fn cast(&mut self, value: Value, to: ValueType) -> Value {
        self.typed_value(InstData::untyped(Opcode::Cast).with(Attr::Type(to)), &[value], to)
    }

    /// `value`, cast if its type is not quite `ty`. In CIR a value may replace only one of the very same
    /// type, since the text of some operations takes theirs from an operand.
    pub fn with_type(&mut self, value: Value, ty: ValueType) -> Value {
        if self.function.value_type(value) == ty { value } else { self.cast(value, ty) }
    }

    pub fn typed_load(&mut self, ty: ValueType, address: Address) -> Value {
        let value = self.load(ty.erased(), address);
        self.with_type(value, ty)
    }

    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.constant(ty, bits)
    }

    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        let bits = if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() };
        self.constant(ty, bits)
    }

    pub fn unary(&mut self, opcode: Opcode, a: Value) -> Value {
        self.value(InstData::new(opcode, self.function.ty(a)), &[a])
    }

    #[inline]
    pub fn binary(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        self.value(InstData::new(opcode, self.function.ty(a)), &[a, b])
    }

    /// A binary operation whose second operand is a constant.
    pub fn binary_with(&mut self, opcode: Opcode, a: Value, bits: u64) -> Value {
        let b = self.constant(self.function.ty(a), bits);
        self.binary(opcode, a, b)
    }

    #[inline]
    pub fn icmp(&mut self, cond: IntCond, a: Value, b: Value) -> Value {
        self.value(InstData::new(Opcode::ICmp, self.function.ty(a)).with(Attr::IntCond(cond)), &[a, b])
    }

    /// A comparison with a constant.
    pub fn icmp_with(&mut self, cond: IntCond, a: Value, bits: u64) -> Value {
        let b = self.constant(self.function.ty(a), bits);
        self.icmp(cond, a, b)
    }

    pub fn fcmp(&mut self, cond: FloatCond, a: Value, b: Value) -> Value {
        self.value(InstData::new(Opcode::FCmp, self.function.ty(a)).with(Attr::FloatCond(cond)), &[a, b])
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.value(InstData::new(Opcode::Select, self.function.ty(then)), &[condition, then, otherwise])
    }

    /// Converts `value`, unless it already has type `to`.
    #[inline]
    pub fn convert(&mut self, opcode: Opcode, value: Value, to: Type) -> Value {
        let from = self.function.ty(value);
        if from == to {
            value
        } else {
            self.value(InstData::new(opcode, to).with(Attr::From(from)), &[value])
        }
    }

    pub fn address(&mut self, symbol: Symbol) -> Value {
        self.value(InstData::untyped(Opcode::Address).with(Attr::Symbol(symbol)), &[])
    }

    /// Adds an instruction of the `Memory` shape, with at most two `values`.
    #[inline]
    pub fn access(&mut self, data: InstData, order: Order, address: Address, values: &[Value]) -> Inst {
        let (index, scale) = address.index.unwrap_or((address.base, 0));
        let mut args = [address.base; 4];
        args[..values.len()].copy_from_slice(values);
        args[values.len() + 1] = index;
        let count = values.len() + 1 + usize::from(scale != 0);
        self.inst(data.with(Attr::Memory { order, scale, offset: address.offset }), &args[..count])
    }

    pub fn offset(&mut self, address: Address) -> Value {
        let inst = self.access(InstData::untyped(Opcode::Offset), Order::Plain, address, &[]);
        self.function.result(inst)
    }

    pub fn load(&mut self, ty: Type, address: Address) -> Value {
        let inst = self.access(InstData::new(Opcode::Load, ty), Order::Plain, address, &[]);
        self.function.result(inst)
    }

    pub fn store(&mut self, address: Address, value: Value) {
        self.access(InstData::new(Opcode::Store, self.function.ty(value)), Order::Plain, address, &[value]);
    }

    /// `align` must be a power of two.
    pub fn stack_slot(&mut self, size: u32, align: u32) -> Value {
        assert!(align.is_power_of_two(), "an alignment is a power of two");
        let attr = Attr::Slot { size, align_log2: align.ilog2() as u8 };
        self.value(InstData::untyped(Opcode::StackSlot).with(attr), &[])
    }

    /// Adds an instruction of the `Call` shape, with results of these types.
    pub fn call(
        &mut self,
        data: InstData,
        args: &[Value],
        results: impl IntoIterator<Item: Into<ValueType>>,
    ) -> Inst {
        let inst = self.inst(data, args);
        self.function.set_results(inst, results);
        inst
    }

    /// Adds the next edge out of the current block.
    #[inline]
    pub fn edge(&mut self, target: Block, args: &[Value], likelihood: Likelihood) {
        self.function.append_edge(self.block(), target, args, likelihood);
    }

    pub fn jump(&mut self, target: Block, args: &[Value]) {
        self.inst(InstData::untyped(Opcode::Jump), &[]);
        self.edge(target, args, Likelihood::Unknown);
    }

    /// Branches to blocks that have no parameters. `likelihood` is that of `then`.
    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block, likelihood: Likelihood) {
        self.inst(InstData::untyped(Opcode::Branch), &[condition]);
        self.edge(then, &[], likelihood);
        self.edge(otherwise, &[], Likelihood::Unknown);
    }
}
