//! A function body in SSA form: blocks with parameters, instructions, and edges.
//!
//! Every operand is a [`Value`]; a literal is a value that no instruction defines. The edges that
//! leave a block belong to the block, and its terminator chooses among them. The function's
//! parameters are those of its first block. A call that ends a block defines its results like any
//! instruction, and passes them as the leading arguments of the edge to its resume block.
//!
//! Ids are never reused or renumbered, so side tables stay valid across edits.

mod absorb;
mod calls;
mod edit;
mod replacements;

pub use replacements::Replacements;

use crate::names::Names;
use crate::{
    Address, AliasClass, Attr, InstData, List, Loc, Name, Opcode, Pool, SigId, SourcePos, Spelling, Symbol,
    Type, ValueType,
};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

crate::id_types! {
    Value "v";
    Inst "inst";
    Block "block";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueDef {
    Result(Inst),
    Param(Block),
    /// Its bits, zero-extended; a vector has them in each of its words. Equal constants of one type are the same value.
    Constant(u64),
    /// Stands for a value that a reader has not met yet. None is left in a valid function.
    Placeholder,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Likelihood {
    #[default]
    Unknown,
    Likely,
    Unlikely,
}

/// A way out of a block. Read its arguments with [`Function::edge_args`].
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub target: Block,
    pub likelihood: Likelihood,
    args: List,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ValueKind {
    Result,
    Param,
    Constant,
    Placeholder,
}

#[derive(Clone, Copy, Debug)]
struct ValueNode {
    kind: ValueKind,
    ty: Type,
    /// The defining instruction or block, or a constant's low half.
    low: u32,
    /// A constant's high half. For any other value, its [`ValueType`].
    high: u32,
    name: Name,
}

#[derive(Clone, Copy, Debug)]
struct InstNode {
    data: InstData,
    args: List,
    /// Results are consecutive values.
    first_result: u32,
    result_count: u32,
    block: PackedOption<Block>,
    prev: PackedOption<Inst>,
    next: PackedOption<Inst>,
    loc: Loc,
}

#[derive(Clone, Copy, Debug, Default)]
struct BlockNode {
    params: List,
    edges: List,
    first: PackedOption<Inst>,
    last: PackedOption<Inst>,
    prev: PackedOption<Block>,
    next: PackedOption<Block>,
    name: Name,
    loc: Loc,
    placed: bool,
    address_taken: bool,
}

#[derive(Clone, Debug)]
pub struct Function {
    symbol: Symbol,
    signature: SigId,
    values: PrimaryMap<Value, ValueNode>,
    insts: PrimaryMap<Inst, InstNode>,
    blocks: PrimaryMap<Block, BlockNode>,
    first_block: PackedOption<Block>,
    last_block: PackedOption<Block>,
    /// Every use of a value, by an instruction or an edge.
    operands: Pool<Value>,
    params: Pool<Value>,
    edges: Pool<Edge>,
    constants: FxHashMap<(Type, u64), Value>,
    /// A bit for each type that some value has had.
    types: u16,
    names: Names,
    positions: SecondaryMap<Inst, Option<SourcePos>>,
    alias_classes: SecondaryMap<Inst, PackedOption<AliasClass>>,
}

impl Function {
    pub fn new(symbol: Symbol, signature: SigId) -> Function {
        Function {
            symbol,
            signature,
            values: PrimaryMap::new(),
            insts: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            first_block: None.into(),
            last_block: None.into(),
            operands: Pool::default(),
            params: Pool::default(),
            edges: Pool::default(),
            constants: FxHashMap::default(),
            types: 0,
            names: Names::default(),
            positions: SecondaryMap::new(),
            alias_classes: SecondaryMap::new(),
        }
    }

    /// Empties the function but keeps its storage. A reader builds every body in one function, and
    /// keeps a [`Function::compact_copy`] of each.
    pub fn reset(&mut self, symbol: Symbol, signature: SigId) {
        (self.symbol, self.signature) = (symbol, signature);
        (self.first_block, self.last_block) = (None.into(), None.into());
        self.values.clear();
        self.insts.clear();
        self.blocks.clear();
        self.operands.clear();
        self.params.clear();
        self.edges.clear();
        // Clearing takes time for the whole capacity, which one huge function must not set for the rest.
        self.constants.shrink_to(8 * self.constants.len() + 256);
        self.constants.clear();
        self.types = 0;
        self.names.clear();
        self.positions.clear();
        self.alias_classes.clear();
    }

    /// A copy with no spare capacity.
    pub fn compact_copy(&self) -> Function {
        Function {
            values: self.values.clone(),
            insts: self.insts.clone(),
            blocks: self.blocks.clone(),
            operands: self.operands.clone(),
            params: self.params.clone(),
            edges: self.edges.clone(),
            constants: self.constants.iter().map(|(&key, &value)| (key, value)).collect(),
            names: self.names.clone(),
            positions: self.positions.clone(),
            alias_classes: self.alias_classes.clone(),
            ..*self
        }
    }

    /// Moves the function out, and leaves one without blocks.
    pub fn take(&mut self) -> Function {
        std::mem::replace(self, Function::new(self.symbol, self.signature))
    }

    pub fn has_blocks(&self) -> bool {
        self.first_block.is_some()
    }

    pub fn symbol(&self) -> Symbol {
        self.symbol
    }

    pub fn signature(&self) -> SigId {
        self.signature
    }

    /// One more than the largest value id, for sizing tables.
    pub fn value_limit(&self) -> usize {
        self.values.len()
    }

    /// Whether any value has, or has had, this type.
    pub fn has_values_of(&self, ty: Type) -> bool {
        self.types & 1 << ty as u16 != 0
    }

    pub fn inst_limit(&self) -> usize {
        self.insts.len()
    }

    pub fn block_limit(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    pub fn entry(&self) -> Block {
        self.first_block.expect("a function has a block")
    }

    /// The blocks in written order.
    #[inline]
    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        std::iter::successors(self.first_block.expand(), |&block| self.next_block(block))
    }

    #[inline]
    pub fn next_block(&self, block: Block) -> Option<Block> {
        self.blocks[block].next.expand()
    }

    /// Whether the block is part of the function, as against only created, or removed.
    #[inline]
    pub fn is_placed(&self, block: Block) -> bool {
        self.blocks[block].placed
    }

    /// Whether `block_address`, here or in data, names the block.
    #[inline]
    pub fn is_address_taken(&self, block: Block) -> bool {
        self.blocks[block].address_taken
    }

    #[inline]
    pub fn params(&self, block: Block) -> &[Value] {
        &self.params[self.blocks[block].params]
    }

    #[inline]
    pub fn edges(&self, block: Block) -> &[Edge] {
        &self.edges[self.blocks[block].edges]
    }

    #[inline]
    pub fn edge_args(&self, edge: Edge) -> &[Value] {
        &self.operands[edge.args]
    }

    #[inline]
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Inst> {
        std::iter::successors(self.first_inst(block), |&inst| self.next_inst(inst))
    }

    /// The instructions of every block.
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> {
        self.blocks().flat_map(|block| self.insts(block))
    }

    /// The values that an instruction or an edge takes.
    pub fn used_values(&self) -> EntitySet<Value> {
        let mut used = EntitySet::with_capacity(self.value_limit());
        for block in self.blocks() {
            used.extend(self.insts(block).flat_map(|inst| self.args(inst)).copied());
            used.extend(self.edges(block).iter().flat_map(|&edge| self.edge_args(edge)).copied());
        }
        used
    }

    pub fn terminators(&self) -> impl Iterator<Item = Inst> {
        self.blocks().map(|block| self.terminator(block))
    }

    /// Whether this is a prompt whose answer goes straight to a `return`.
    pub fn is_tail_prompt(&self, inst: Inst) -> bool {
        let returns = |&edge: &Edge| {
            let first = self.first_inst(edge.target).expect("a block is not empty");
            self.data(first).opcode == Opcode::Return
                && self.args(first) == self.params(edge.target)
                && self.args(first).len() == self.results(inst).len()
        };
        matches!(self.data(inst).opcode, Opcode::Prompt | Opcode::PushPrompt)
            && self.block_of(inst).is_some_and(|block| self.edges(block).iter().all(returns))
    }

    #[inline]
    pub fn insts_backward(&self, block: Block) -> impl Iterator<Item = Inst> {
        std::iter::successors(self.last_inst(block), |&inst| self.prev_inst(inst))
    }

    #[inline]
    pub fn first_inst(&self, block: Block) -> Option<Inst> {
        self.blocks[block].first.expand()
    }

    #[inline]
    pub fn last_inst(&self, block: Block) -> Option<Inst> {
        self.blocks[block].last.expand()
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        self.last_inst(block).expect("a verified block has a terminator")
    }

    #[inline]
    pub fn next_inst(&self, inst: Inst) -> Option<Inst> {
        self.insts[inst].next.expand()
    }

    #[inline]
    pub fn prev_inst(&self, inst: Inst) -> Option<Inst> {
        self.insts[inst].prev.expand()
    }

    /// The block that holds the instruction; `None` once it is erased.
    #[inline]
    pub fn block_of(&self, inst: Inst) -> Option<Block> {
        self.insts[inst].block.expand()
    }

    #[inline]
    pub fn data(&self, inst: Inst) -> InstData {
        self.insts[inst].data
    }

    #[inline]
    pub fn args(&self, inst: Inst) -> &[Value] {
        &self.operands[self.insts[inst].args]
    }

    #[inline]
    pub fn results(&self, inst: Inst) -> impl ExactSizeIterator<Item = Value> + Clone + use<> {
        let node = &self.insts[inst];
        (node.first_result..node.first_result + node.result_count).map(Value)
    }

    /// The first result of an instruction that has one.
    #[inline]
    pub fn result(&self, inst: Inst) -> Value {
        debug_assert!(self.insts[inst].result_count > 0);
        Value(self.insts[inst].first_result)
    }

    /// The fields of a `make_tagged`, each after its offset.
    pub fn fields(&self, inst: Inst) -> impl Iterator<Item = (u64, Value)> {
        let args = self.args(inst).iter().copied();
        crate::object::field_offsets(args.clone().map(|field| self.ty(field))).zip(args)
    }

    /// The memory operand, if the instruction has one.
    #[inline]
    pub fn address(&self, inst: Inst) -> Option<Address> {
        let Attr::Memory { scale, offset, .. } = self.data(inst).attr else { return None };
        match (scale, self.args(inst)) {
            (0, &[.., base]) => Some(Address { base, index: None, offset }),
            (1.., &[.., base, index]) => Some(Address { base, index: Some((index, scale)), offset }),
            _ => None,
        }
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    /// The type before erasure, which differs only in CIR.
    #[inline]
    pub fn value_type(&self, value: Value) -> ValueType {
        let node = &self.values[value];
        if node.kind == ValueKind::Constant { node.ty.into() } else { ValueType(node.high) }
    }

    #[inline]
    pub fn def(&self, value: Value) -> ValueDef {
        let node = &self.values[value];
        match node.kind {
            ValueKind::Result => ValueDef::Result(Inst::new(node.low as usize)),
            ValueKind::Param => ValueDef::Param(Block::new(node.low as usize)),
            ValueKind::Constant => ValueDef::Constant(u64::from(node.high) << 32 | u64::from(node.low)),
            ValueKind::Placeholder => ValueDef::Placeholder,
        }
    }

    /// The instruction that defines the value, if one does.
    #[inline]
    pub fn def_inst(&self, value: Value) -> Option<Inst> {
        match self.def(value) {
            ValueDef::Result(inst) => Some(inst),
            _ => None,
        }
    }

    /// The bits of a constant, zero-extended.
    #[inline]
    pub fn bits(&self, value: Value) -> Option<u64> {
        match self.def(value) {
            ValueDef::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    /// The bits of a constant, sign-extended.
    #[inline]
    pub fn signed(&self, value: Value) -> Option<i64> {
        self.bits(value).map(|bits| self.ty(value).sign_extend(bits))
    }

    #[inline]
    pub fn loc(&self, inst: Inst) -> Loc {
        self.insts[inst].loc
    }

    pub fn block_loc(&self, block: Block) -> Loc {
        self.blocks[block].loc
    }

    #[inline]
    pub fn position(&self, inst: Inst) -> Option<SourcePos> {
        self.positions[inst]
    }

    /// The position that was written first, even if its instruction is gone.
    pub fn first_position(&self) -> Option<SourcePos> {
        self.positions.values().find_map(|&position| position)
    }

    /// Only a `load` or a `store` has one.
    #[inline]
    pub fn alias_class(&self, inst: Inst) -> Option<AliasClass> {
        self.alias_classes[inst].expand()
    }

    /// Names need not be unique: the printer makes them so.
    #[inline]
    pub fn value_name(&self, value: Value) -> Spelling<'_> {
        self.names.spelling(self.values[value].name)
    }

    /// For giving to something else in this function.
    pub fn name_of(&self, value: Value) -> Name {
        self.values[value].name
    }

    #[inline]
    pub fn block_name(&self, block: Block) -> Spelling<'_> {
        self.names.spelling(self.blocks[block].name)
    }
}
