//! Cleans up a translated function: folds constant offsets into the accesses that use them, and
//! drops what nothing uses, such as the unwanted half of a wide product.
//!
//! ```text
//! %field = offset [%p + 8]
//! %x = load i32 [%field]        becomes        %x = load i32 [%p + 8]
//! ```
//!
//! An offset that is also used as a value stays whole: folding it would keep both pointers alive.

use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Address, Attr, Function, Inst, Opcode, Value};

#[derive(Clone, Copy, Default)]
struct Uses {
    all: u32,
    as_base: u32,
}

#[derive(Default)]
pub struct Tidier {
    uses: SecondaryMap<Value, Uses>,
    accesses: Vec<Inst>,
    /// The instructions that may be unused.
    suspects: Vec<Inst>,
}

impl Tidier {
    pub fn run(&mut self, function: &mut Function) {
        self.count_uses(function);
        self.fold_offsets(function);
        self.drop_unused(function);
    }

    fn count_uses(&mut self, function: &Function) {
        self.uses.clear();
        self.uses.resize(function.value_limit());
        for block in function.blocks() {
            for inst in function.insts(block) {
                function.args(inst).iter().for_each(|&arg| self.uses[arg].all += 1);
                if let Some(address) = function.address(inst) {
                    self.uses[address.base].as_base += 1;
                    self.accesses.push(inst);
                }
                if !function.data(inst).is_observable() {
                    self.suspects.push(inst);
                }
            }
            for &edge in function.edges(block) {
                function.edge_args(edge).iter().for_each(|&arg| self.uses[arg].all += 1);
            }
        }
    }

    fn fold_offsets(&mut self, function: &mut Function) {
        for inst in self.accesses.drain(..) {
            let outer = function.address(inst).expect("an access has an address");
            let Uses { all, as_base } = self.uses[outer.base];
            if all == as_base
                && let Some(def) = function.def_inst(outer.base)
                && function.data(def).opcode == Opcode::Offset
                && let Some(Address { base, index: None, offset: inner }) = function.address(def)
                && let Some(sum) = outer.offset.checked_add(inner)
            {
                let mut data = function.data(inst);
                if let Attr::Memory { offset, .. } = &mut data.attr {
                    *offset = sum;
                }
                function.set_data(inst, data);
                let args = function.args_mut(inst);
                args[args.len() - 1 - usize::from(outer.index.is_some())] = base;
                self.uses[outer.base] = Uses { all: all - 1, as_base: as_base - 1 };
                self.uses[base].all += 1;
                self.uses[base].as_base += 1;
            }
        }
    }

    fn drop_unused(&mut self, function: &mut Function) {
        while let Some(inst) = self.suspects.pop() {
            if function.results(inst).any(|result| self.uses[result].all > 0)
                || function.block_of(inst).is_none()
            {
                continue;
            }
            function.erase_inst(inst);
            for &arg in function.args(inst) {
                self.uses[arg].all -= 1;
                if self.uses[arg].all == 0 {
                    self.suspects
                        .extend(function.def_inst(arg).filter(|&def| !function.data(def).is_observable()));
                }
            }
        }
    }
}
