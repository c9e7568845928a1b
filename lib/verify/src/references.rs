//! Where each layout has its references, summed up so that no check needs to walk one.

use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Layout, LayoutId, Layouts, StructKind, Type};

#[derive(Clone, Copy, Default)]
pub struct References {
    pub count: u64,
    pub is_in_union: bool,
    /// Bit `n` is set if one lies `n` bytes past a multiple of 8.
    remainders: u8,
}

impl References {
    /// For a layout that holds some. `table` has those of its parts.
    pub fn of(layouts: &Layouts, id: LayoutId, table: &SecondaryMap<LayoutId, References>) -> References {
        let mut whole = References::default();
        match layouts.get(id) {
            Layout::Scalar(_) => (whole.count, whole.remainders) = (1, 1),
            &Layout::Array { element, count } => {
                // After eight elements, the remainders repeat.
                (0..count.min(8)).for_each(|index| whole.add(table[element], index * layouts.size(element)));
                whole.count = count.saturating_mul(table[element].count);
            }
            Layout::Struct(declared) => {
                declared.fields.iter().for_each(|field| whole.add(table[field.layout], field.offset));
                whole.is_in_union |= declared.kind == StructKind::Union;
            }
        }
        whole
    }

    fn add(&mut self, part: References, offset: u64) {
        self.count = self.count.saturating_add(part.count);
        self.is_in_union |= part.is_in_union;
        self.remainders |= part.remainders.rotate_left(offset as u32 % Type::Ref.bytes());
    }

    pub fn are_aligned(self) -> bool {
        self.remainders <= 1
    }
}
