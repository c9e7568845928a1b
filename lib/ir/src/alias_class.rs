//! The front end's word on which accesses cannot overlap.

use cranelift_entity::PrimaryMap;

crate::id_types! {
    /// A class of `load`s and `store`s, in [`AliasClasses`].
    AliasClass "class";
}

#[derive(Clone, Debug)]
pub struct AliasClassInfo {
    pub name: String,
    /// The wider class that it is part of, which comes before it.
    pub parent: Option<AliasClass>,
}

/// A forest. Two accesses overlap only if the class of one includes that of the other.
#[derive(Clone, Debug, Default)]
pub struct AliasClasses(PrimaryMap<AliasClass, AliasClassInfo>);

impl AliasClasses {
    /// The name must be new. `None` if that would nest it more than [`crate::limits::CLASS_DEPTH`] deep.
    pub fn declare(&mut self, name: String, parent: Option<AliasClass>) -> Option<AliasClass> {
        let fits = self.outward(parent).count() < crate::limits::CLASS_DEPTH;
        fits.then(|| self.0.push(AliasClassInfo { name, parent }))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (AliasClass, &AliasClassInfo)> {
        self.0.iter()
    }

    pub fn name(&self, class: AliasClass) -> &str {
        &self.0[class].name
    }

    /// Having no class is the widest class of all.
    pub fn includes(&self, wide: Option<AliasClass>, narrow: Option<AliasClass>) -> bool {
        wide.is_none_or(|wide| self.outward(narrow).any(|class| class == wide))
    }

    pub fn may_overlap(&self, a: Option<AliasClass>, b: Option<AliasClass>) -> bool {
        // A class comes after those that include it.
        self.includes(a.min(b), a.max(b))
    }

    fn outward(&self, class: Option<AliasClass>) -> impl Iterator<Item = AliasClass> {
        std::iter::successors(class, |&class| self.0[class].parent)
    }
}
