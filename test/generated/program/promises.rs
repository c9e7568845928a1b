//! Promises what has held in every run of the reference machine.

use fastrand::Rng;
use rustc_hash::FxHashMap;
use xlower_ir::{AliasClass, AliasClasses, Module, Opcode, Promises};

use crate::reference::{Record, STRIPE_BYTES};
use crate::values::Choose;

pub fn add(module: &mut Module, record: &Record, rng: &mut Rng) {
    let (has_classes, mut classes) = (!rng.one_in(3), StripeClasses::default());
    module.edit_functions(|function, module| {
        for inst in function.all_insts().collect::<Vec<_>>() {
            let (place, data) = ((function.symbol(), inst), function.data(inst));
            if let Some(&kept) = record.kept_promises.get(&place) {
                let chosen = Promises::from_bits_truncate((rng.u8(..) | rng.u8(..)).into());
                function.set_data(inst, data.promising(kept & chosen));
            }
            if has_classes && matches!(data.opcode, Opcode::Load | Opcode::Store) && !rng.one_in(8) {
                // What never runs may claim anything.
                let touched =
                    record.touched.get(&place).copied().unwrap_or_else(|| 1 << rng.u32(..STRIPE_BYTES));
                let (first, last) = (touched.trailing_zeros(), touched.ilog2());
                let size = ((first ^ last) + 1).next_power_of_two() << rng.pick(&[0, 0, 0, 1, 2]);
                let class = classes.around(first, size.min(STRIPE_BYTES), &mut module.alias_classes);
                function.set_alias_class(inst, class);
            }
        }
    });
}

/// A class for each aligned piece of a stripe, inside that of the piece twice as large. Two pieces overlap
/// only if one includes the other.
#[derive(Default)]
struct StripeClasses(FxHashMap<(u32, u32), AliasClass>);

impl StripeClasses {
    fn around(&mut self, byte: u32, size: u32, declared: &mut AliasClasses) -> AliasClass {
        let start = byte - byte % size;
        let parent = (size < STRIPE_BYTES).then(|| self.around(start, 2 * size, declared));
        let name = || format!("bytes{start}to{}", start + size);
        *self
            .0
            .entry((start, size))
            .or_insert_with(|| declared.declare(name(), parent).expect("it is shallow"))
    }
}
