//! The methods that change a function. Only these touch its links and pools.

use super::{Block, BlockNode, Edge, Function, Inst, InstNode, Likelihood, Value, ValueKind, ValueNode};
use crate::{
    AliasClass, Builder, InstData, List, Loc, Name, Opcode, SigId, SourcePos, Symbol, Type, ValueType,
};

impl Function {
    /// Makes this the body of another symbol, or gives it another signature. Its entry block must agree.
    pub fn move_to(&mut self, symbol: Symbol, signature: SigId) {
        (self.symbol, self.signature) = (symbol, signature);
    }
}

/// Values.
impl Function {
    #[inline]
    fn add_value(&mut self, kind: ValueKind, ty: ValueType, definition: u32) -> Value {
        self.types |= 1 << ty.erased() as u16;
        self.values.push(ValueNode { kind, ty: ty.erased(), low: definition, high: ty.0, name: Name::NONE })
    }

    /// The constant of type `ty` with the low bits of `bits`.
    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & ty.mask();
        if let Some(&value) = self.constants.get(&(ty, bits)) {
            return value;
        }
        self.types |= 1 << ty as u16;
        let (low, high) = (bits as u32, (bits >> 32) as u32);
        let value =
            self.values.push(ValueNode { kind: ValueKind::Constant, ty, low, high, name: Name::NONE });
        self.constants.insert((ty, bits), value);
        value
    }

    /// A stand-in for a value that is defined later; swap it out with [`crate::Replacements`].
    pub fn placeholder(&mut self, ty: impl Into<ValueType>) -> Value {
        self.add_value(ValueKind::Placeholder, ty.into(), 0)
    }

    /// For a reader that learns a result's type only after creating it.
    pub fn set_type(&mut self, value: Value, ty: impl Into<ValueType>) {
        let (node, ty) = (&mut self.values[value], ty.into());
        debug_assert!(node.kind != ValueKind::Constant);
        (node.ty, node.high) = (ty.erased(), ty.0);
        self.types |= 1 << ty.erased() as u16;
    }

    /// Gives every value of a heap type the type `ref`.
    pub fn erase_heap_types(&mut self) {
        for node in self.values.values_mut().filter(|node| node.kind != ValueKind::Constant) {
            node.high = ValueType::from(node.ty).0;
        }
    }

    #[inline]
    pub fn add_name(&mut self, text: &str) -> Name {
        self.names.add(text)
    }

    #[inline]
    pub fn set_value_name(&mut self, value: Value, name: Name) {
        self.values[value].name = name;
    }
}

/// Instructions.
impl Function {
    /// Creates an instruction that is in no block yet, with the results that the opcode table gives it.
    #[inline]
    pub fn create_inst(&mut self, data: InstData, args: &[Value], loc: Loc) -> Inst {
        let args = self.operands.add(args.iter().copied());
        let (block, prev, next) = (None.into(), None.into(), None.into());
        let inst = self.insts.push(InstNode {
            data,
            args,
            first_result: 0,
            result_count: 0,
            block,
            prev,
            next,
            loc,
        });
        self.set_results(inst, data.opcode.info().results.iter().map(|&slot| data.slot_type(slot)));
        inst
    }

    /// Gives an instruction fresh results. A call needs this, since its signature decides them.
    #[inline]
    pub fn set_results(&mut self, inst: Inst, types: impl IntoIterator<Item: Into<ValueType>>) {
        let first = self.values.len();
        for ty in types {
            self.add_value(ValueKind::Result, ty.into(), inst.0);
        }
        let node = &mut self.insts[inst];
        (node.first_result, node.result_count) = (first as u32, (self.values.len() - first) as u32);
    }

    #[inline]
    pub fn append_inst(&mut self, inst: Inst, block: Block) {
        self.link_inst(inst, block, self.last_inst(block), None);
    }

    pub fn insert_inst(&mut self, inst: Inst, before: Inst) {
        let block = self.block_of(before).expect("cannot insert before an erased instruction");
        self.link_inst(inst, block, self.prev_inst(before), Some(before));
    }

    #[inline]
    fn link_inst(&mut self, inst: Inst, block: Block, prev: Option<Inst>, next: Option<Inst>) {
        let node = &mut self.insts[inst];
        debug_assert!(node.block.is_none());
        (node.block, node.prev, node.next) = (block.into(), prev.into(), next.into());
        match prev {
            Some(prev) => self.insts[prev].next = inst.into(),
            None => self.blocks[block].first = inst.into(),
        }
        match next {
            Some(next) => self.insts[next].prev = inst.into(),
            None => self.blocks[block].last = inst.into(),
        }
    }

    /// Takes an instruction out of its block. It may be put back elsewhere.
    pub fn erase_inst(&mut self, inst: Inst) {
        let InstNode { prev, next, .. } = self.insts[inst];
        let block = self.insts[inst].block.take().expect("the instruction is already erased");
        match prev.expand() {
            Some(prev) => self.insts[prev].next = next,
            None => self.blocks[block].first = next,
        }
        match next.expand() {
            Some(next) => self.insts[next].prev = prev,
            None => self.blocks[block].last = prev,
        }
    }

    /// Changes what an instruction does, keeping its place and its results.
    pub fn rewrite_inst(&mut self, inst: Inst, data: InstData, args: &[Value]) {
        self.insts[inst].args = self.operands.add(args.iter().copied());
        self.set_data(inst, data);
    }

    pub fn set_data(&mut self, inst: Inst, data: InstData) {
        self.insts[inst].data = data;
    }

    #[inline]
    pub fn args_mut(&mut self, inst: Inst) -> &mut [Value] {
        &mut self.operands[self.insts[inst].args]
    }

    pub fn set_position(&mut self, inst: Inst, position: SourcePos) {
        self.positions[inst] = Some(position);
    }

    /// For an instruction that moves to where it runs even if its line does not.
    pub fn forget_position(&mut self, inst: Inst) {
        if self.position(inst).is_some() {
            self.positions[inst] = None;
        }
    }

    pub fn set_alias_class(&mut self, access: Inst, class: AliasClass) {
        self.alias_classes[access] = class.into();
    }

    /// Adds the like of `inst`, with other operands, before `place`.
    pub fn copy_inst(&mut self, inst: Inst, args: &[Value], place: Inst) -> Inst {
        let copy = self.create_inst(self.data(inst), args, self.loc(inst));
        let results: Vec<ValueNode> = self.results(inst).map(|result| self.values[result]).collect();
        self.set_results(copy, results.iter().map(|result| ValueType(result.high)));
        self.results(copy).zip(results).for_each(|(new, old)| self.values[new].name = old.name);
        self.position(inst).into_iter().for_each(|position| self.set_position(copy, position));
        self.alias_class(inst).into_iter().for_each(|class| self.set_alias_class(copy, class));
        self.insert_inst(copy, place);
        copy
    }
}

/// Blocks and edges.
impl Function {
    /// Creates a block that is not placed yet.
    #[inline]
    pub fn create_block(&mut self) -> Block {
        self.blocks.push(BlockNode::default())
    }

    #[inline]
    pub fn append_block(&mut self, block: Block) {
        self.link_block(block, self.last_block.expand(), None);
    }

    pub fn insert_block(&mut self, block: Block, after: Block) {
        self.link_block(block, Some(after), self.next_block(after));
    }

    #[inline]
    fn link_block(&mut self, block: Block, prev: Option<Block>, next: Option<Block>) {
        let node = &mut self.blocks[block];
        debug_assert!(!node.placed);
        (node.placed, node.prev, node.next) = (true, prev.into(), next.into());
        match prev {
            Some(prev) => self.blocks[prev].next = block.into(),
            None => self.first_block = block.into(),
        }
        match next {
            Some(next) => self.blocks[next].prev = block.into(),
            None => self.last_block = block.into(),
        }
    }

    /// Erases a block's instructions and edges, and leaves its parameters.
    pub fn clear_block(&mut self, block: Block) {
        while let Some(inst) = self.first_inst(block) {
            self.erase_inst(inst);
        }
        self.clear_edges(block);
    }

    /// Takes a block, with its instructions, out of the function.
    pub fn erase_block(&mut self, block: Block) {
        self.clear_block(block);
        let node = &mut self.blocks[block];
        node.placed = false;
        let (prev, next) = (node.prev, node.next);
        match prev.expand() {
            Some(prev) => self.blocks[prev].next = next,
            None => self.first_block = next,
        }
        match next.expand() {
            Some(next) => self.blocks[next].prev = prev,
            None => self.last_block = prev,
        }
    }

    /// Moves `inst`, what follows it and the block's edges into a new block, placed next, and
    /// returns that. The old block is left without a terminator.
    ///
    /// This takes time for each instruction moved, so split a block from its end backward.
    pub fn split_block(&mut self, inst: Inst) -> Block {
        let head = self.block_of(inst).expect("cannot split at an erased instruction");
        let tail = self.create_block();
        self.insert_block(tail, head);
        let mut moving = Some(inst);
        while let Some(inst) = moving {
            moving = self.next_inst(inst);
            self.erase_inst(inst);
            self.append_inst(inst, tail);
        }
        self.blocks[tail].edges = std::mem::take(&mut self.blocks[head].edges);
        self.blocks[tail].loc = self.loc(inst);
        tail
    }

    #[inline]
    pub fn append_param(&mut self, block: Block, ty: impl Into<ValueType>) -> Value {
        let value = self.add_value(ValueKind::Param, ty.into(), block.0);
        self.params.append(&mut self.blocks[block].params, value);
        value
    }

    /// Reorders or drops parameters that the block has. Its incoming edges are the caller's to match.
    pub fn set_params(&mut self, block: Block, params: &[Value]) {
        self.blocks[block].params = self.params.add(params.iter().copied());
    }

    /// Keeps only the first `count` parameters of the entry block.
    pub fn truncate_params(&mut self, count: usize) {
        let entry = self.entry();
        self.params.retain(&mut self.blocks[entry].params, |position| position < count);
    }

    /// Drops each block parameter that `keep` rejects, with the arguments that edges pass to it.
    pub fn retain_params(&mut self, keep: impl Fn(Value) -> bool) {
        for block in self.blocks.values() {
            for edge in &mut self.edges[block.edges] {
                let params = &self.params[self.blocks[edge.target].params];
                self.operands.retain(&mut edge.args, |position| keep(params[position]));
            }
        }
        let mut kept = Vec::new();
        for block in self.blocks.values_mut() {
            kept.clear();
            kept.extend(self.params[block.params].iter().map(|&param| keep(param)));
            self.params.retain(&mut block.params, |position| kept[position]);
        }
    }

    /// Adds the next edge out of `from`.
    #[inline]
    pub fn append_edge(&mut self, from: Block, target: Block, args: &[Value], likelihood: Likelihood) {
        let args = self.operands.add(args.iter().copied());
        self.edges.append(&mut self.blocks[from].edges, Edge { target, likelihood, args });
    }

    /// Points edge `index` of `from` at `target`.
    pub fn redirect_edge(&mut self, from: Block, index: usize, target: Block, args: &[Value]) {
        let args = self.operands.add(args.iter().copied());
        let edge = &mut self.edges[self.blocks[from].edges][index];
        (edge.target, edge.args) = (target, args);
    }

    #[inline]
    pub fn edge_args_mut(&mut self, from: Block, index: usize) -> &mut [Value] {
        &mut self.operands[self.edges[self.blocks[from].edges][index].args]
    }

    /// Makes the block end in a jump, whatever its terminator was.
    pub fn redirect_block(&mut self, block: Block, target: Block, args: &[Value]) {
        let terminator = self.terminator(block);
        self.rewrite_inst(terminator, InstData::untyped(Opcode::Jump), &[]);
        self.insts[terminator].result_count = 0;
        self.clear_edges(block);
        self.append_edge(block, target, args, Likelihood::Unknown);
    }

    /// Exchanges the two edges of a branch.
    pub fn swap_edges(&mut self, from: Block) {
        self.edges[self.blocks[from].edges].swap(0, 1);
    }

    /// Replaces the terminator of `head` with the instructions and edges of `tail`, which is erased.
    pub fn merge_blocks(&mut self, head: Block, tail: Block) {
        self.erase_inst(self.terminator(head));
        while let Some(inst) = self.first_inst(tail) {
            self.erase_inst(inst);
            self.append_inst(inst, head);
        }
        self.blocks[head].edges = self.blocks[tail].edges;
        self.erase_block(tail);
    }

    /// Puts a new block on an edge, which passes on the arguments.
    pub fn split_edge(&mut self, from: Block, index: usize) -> Block {
        let (edge, loc, block) =
            (self.edges(from)[index], self.loc(self.terminator(from)), self.create_block());
        self.insert_block(block, from);
        self.set_block_loc(block, loc);
        let results: Vec<Value> = self.results(self.terminator(from)).collect();
        let mut args = self.edge_args(edge).to_vec();
        for (arg, &result) in args.iter_mut().zip(&results) {
            *arg = self.append_param(block, self.value_type(result));
        }
        Builder::at_end(self, block, loc).jump(edge.target, &args);
        self.redirect_edge(from, index, block, &results);
        block
    }

    pub fn clear_edges(&mut self, from: Block) {
        self.blocks[from].edges = List::EMPTY;
    }

    pub fn mark_address_taken(&mut self, block: Block) {
        self.blocks[block].address_taken = true;
    }

    #[inline]
    pub fn set_block_name(&mut self, block: Block, name: Name) {
        self.blocks[block].name = name;
    }

    #[inline]
    pub fn set_block_loc(&mut self, block: Block, loc: Loc) {
        self.blocks[block].loc = loc;
    }
}
