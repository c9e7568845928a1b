//! Repairs SSA form after code has been copied or passed by, so that a value has further definitions.
//!
//! Each such value becomes a variable for a moment. Its definitions write it, every use outside its own
//! block reads it, and [SSA construction](crate::ssa) does the rest.

use crate::{remove_unreachable, ssa};
use rustc_hash::FxHashMap;
use xlower_ir::entity::{EntitySet, PrimaryMap, SecondaryMap};
use xlower_ir::{Block, Builder, Function, Inst, InstData, Opcode, Value, ValueDef};

#[derive(Default)]
pub struct Redefinitions(Vec<(Value, Block, Value)>);

/// The block that defines a value.
pub fn home(function: &Function, value: Value) -> Option<Block> {
    match function.def(value) {
        ValueDef::Result(inst) => function.block_of(inst),
        ValueDef::Param(block) => Some(block),
        ValueDef::Constant(_) | ValueDef::Placeholder => None,
    }
}

pub fn used_outside_their_blocks(function: &Function) -> EntitySet<Value> {
    let mut outliving = EntitySet::with_capacity(function.value_limit());
    for block in function.blocks() {
        let by_insts = function.insts(block).flat_map(|inst| function.args(inst));
        let by_edges = function.edges(block).iter().flat_map(|&edge| function.edge_args(edge));
        for &value in by_insts.chain(by_edges).filter(|&&value| home(function, value) != Some(block)) {
            outliving.insert(value);
        }
    }
    outliving
}

impl Redefinitions {
    /// After `block`, what was `value` is `other`. All of one block's take effect at once.
    pub fn add(&mut self, value: Value, block: Block, other: Value) {
        self.0.push((value, block, other));
    }

    /// None of the values may be the result of a terminator.
    pub fn apply(mut self, function: &mut Function) {
        if self.0.is_empty() {
            return;
        }
        let mut repair = Repair { ids: FxHashMap::default(), accesses: SecondaryMap::new() };
        let mut variables = PrimaryMap::new();
        for index in 0..self.0.len() {
            let value = self.0[index].0;
            let (ty, name, block) = (
                function.value_type(value),
                function.name_of(value),
                home(function, value).expect("it is defined"),
            );
            repair.ids.entry(value).or_insert_with(|| {
                self.0.push((value, block, value));
                (variables.push(ssa::Variable { ty, name, home: None }), block)
            });
        }
        remove_unreachable::run(function);
        self.0.retain(|&(_, block, _)| function.is_placed(block));
        function.blocks().collect::<Vec<_>>().into_iter().for_each(|block| repair.add_reads(function, block));
        let written: Vec<Value> = self
            .0
            .iter()
            .map(|&(_, block, other)| repair.read(function, function.terminator(block), other))
            .collect();
        for (&(value, block, _), other) in self.0.iter().zip(written) {
            let write = repair.marker(function, function.terminator(block), other);
            repair.accesses[write] = Some((repair.ids[&value].0, true));
        }
        ssa::promote(function, &variables, |function, inst| {
            repair.accesses[inst].map(|(id, is_write)| (id, is_write.then(|| function.args(inst)[0])))
        });
    }
}

struct Repair {
    /// Each value's variable, and the block that defined it.
    ids: FxHashMap<Value, (ssa::VariableId, Block)>,
    accesses: SecondaryMap<Inst, Option<(ssa::VariableId, bool)>>,
}

impl Repair {
    /// An instruction that stands for an access until SSA construction erases it.
    fn marker(&self, function: &mut Function, before: Inst, value: Value) -> Inst {
        let ty = function.value_type(value);
        Builder::before(function, before).call(InstData::untyped(Opcode::Cast), &[value], [ty])
    }

    fn read(&mut self, function: &mut Function, user: Inst, value: Value) -> Value {
        let Some(&(id, _)) = self.ids.get(&value).filter(|&&(_, home)| function.block_of(user) != Some(home))
        else {
            return value;
        };
        let read = self.marker(function, user, value);
        self.accesses[read] = Some((id, false));
        function.result(read)
    }

    fn add_reads(&mut self, function: &mut Function, block: Block) {
        for inst in function.insts(block).collect::<Vec<_>>() {
            for position in 0..function.args(inst).len() {
                function.args_mut(inst)[position] = self.read(function, inst, function.args(inst)[position]);
            }
        }
        for index in 0..function.edges(block).len() {
            for position in 0..function.edge_args_mut(block, index).len() {
                let arg = function.edge_args_mut(block, index)[position];
                function.edge_args_mut(block, index)[position] =
                    self.read(function, function.terminator(block), arg);
            }
        }
    }
}
