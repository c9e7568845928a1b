//! The limits on layouts, and what other checks need to know of them.

use crate::references::References;
use crate::symbols::alignment_is_legal;
use crate::{Check, require};
use xlower_ir::entity::SecondaryMap;
use xlower_ir::limits::MAX_NESTING;
use xlower_ir::{Layout, LayoutId, Layouts};

#[derive(Clone, Default)]
pub struct LayoutFacts {
    pub references: SecondaryMap<LayoutId, References>,
    /// Of each that has been checked, in order.
    depths: Vec<usize>,
}

impl LayoutFacts {
    /// Checks the layouts that are new. Whatever walks one may then recurse.
    pub fn catch_up(&mut self, layouts: &Layouts) -> Check {
        for id in (self.depths.len() as u32..layouts.count() as u32).map(LayoutId::from_u32) {
            let depth_of = |inner: LayoutId| self.depths[inner.as_u32() as usize];
            let depth = match layouts.get(id) {
                Layout::Scalar(_) => 0,
                &Layout::Array { element, .. } => 1 + depth_of(element),
                Layout::Struct(declared) => {
                    1 + declared.fields.iter().map(|field| depth_of(field.layout)).max().unwrap_or(0)
                }
            };
            let loc = layouts.loc(id);
            require!(
                depth <= MAX_NESTING,
                loc,
                "`{}` nests more than {MAX_NESTING} deep",
                layouts.describe(id)
            );
            alignment_is_legal(layouts.align(id), loc)?;
            self.depths.push(depth);
            if layouts.holds_references(id) {
                self.references[id] = References::of(layouts, id, &self.references);
            }
        }
        Ok(())
    }
}
