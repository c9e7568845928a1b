//! Struct declarations, and the constants that are computed from layouts.

use super::{Int, IntId, Reader, Result, fail};
use crate::lexer::Span;
use crate::syntax_error::suggestion;
use rustc_hash::FxHashMap;
use xlower_ir::{Field, Layout, LayoutId, LayoutTooLarge, Layouts, Loc, StructKind, Type};

#[derive(Clone, Default)]
pub struct Structs<'t> {
    by_name: FxHashMap<&'t str, (LayoutId, Loc)>,
    field_indices: FxHashMap<(LayoutId, &'t str), u32>,
    /// Of the declaration being read.
    fields: Vec<(Span, LayoutId)>,
}

impl Structs<'_> {
    pub fn find(&self, name: &str) -> Option<(LayoutId, Loc)> {
        self.by_name.get(name).copied()
    }
}

/// How far an `offset_of` has come.
#[derive(Clone, Copy, Debug)]
pub struct Path {
    pub layout: LayoutId,
    pub offset: u64,
}

impl Reader<'_> {
    pub fn add_field(&mut self, name: Span, layout: LayoutId) {
        self.structs.fields.push((name, layout));
    }

    pub fn declare_struct(&mut self, kind: StructKind, token: Span, align: Option<Int>) -> Result {
        let name = self.name(token)?;
        if let Some(&(_, first)) = self.structs.by_name.get(name) {
            return self.defined_twice(token, first);
        }
        let fields = std::mem::take(&mut self.structs.fields);
        let names = fields.iter().map(|&(name, _)| self.name(name)).collect::<Result<Vec<_>>>()?;
        let members = names.iter().zip(&fields).map(|(name, &(_, layout))| (name.to_string(), layout));
        let align = align.map(Int::alignment).transpose()?;
        let layout = self.module.layouts.define_struct(name.to_string(), kind, align, members);
        let layout = self.locate(layout, token.loc())?;
        for (index, name) in names.into_iter().enumerate() {
            if let Some(first) = self.structs.field_indices.insert((layout, name), index as u32) {
                return self.defined_twice(fields[index].0, fields[first as usize].0.loc());
            }
        }
        self.structs.by_name.insert(name, (layout, token.loc()));
        Ok(())
    }

    pub fn named_struct(&self, token: Span) -> Result<LayoutId> {
        let name = self.name(token)?;
        if let Some(&(layout, _)) = self.structs.by_name.get(name) {
            return Ok(layout);
        }
        let hint = suggestion("$", name, self.structs.by_name.keys().copied());
        fail(token.loc(), format!("`{}` is not declared before this use{hint}", self.written(token)))
    }

    pub fn array_layout(&mut self, count: Int, element: LayoutId) -> Result<LayoutId> {
        let layout = self.module.layouts.array(element, count.to("an array's length")?);
        self.locate(layout, count.loc)
    }

    fn locate(
        &mut self,
        layout: std::result::Result<LayoutId, LayoutTooLarge>,
        loc: Loc,
    ) -> Result<LayoutId> {
        let Ok(layout) = layout else {
            return fail(loc, format!("this type takes more than 2^{} bytes", Layouts::MAX_SIZE.ilog2()));
        };
        self.module.layouts.set_loc(layout, loc);
        Ok(layout)
    }

    pub fn size_of(&mut self, keyword: Span, layout: LayoutId) -> IntId {
        self.keep(Int::new(self.module.layouts.size(layout), keyword.loc()))
    }

    pub fn align_of(&mut self, keyword: Span, layout: LayoutId) -> IntId {
        self.keep(Int::new(self.module.layouts.align(layout).into(), keyword.loc()))
    }

    pub fn enter_field(&self, path: Path, name: Span) -> Result<Path> {
        self.enter(path, self.name(name)?, name.loc())
    }

    /// A number selects an array's element, or the field that has it for a name.
    pub fn enter_element(&self, path: Path, index: Int) -> Result<Path> {
        let layouts = &self.module.layouts;
        let &Layout::Array { element, count } = layouts.get(path.layout) else {
            return self.enter(path, &index.value().to_string(), index.loc);
        };
        // An array of no elements stands for one whose length is not known.
        let in_bounds = |&index: &u64| index <= count || count == 0;
        let offset = u64::try_from(index.value()).ok().filter(in_bounds).and_then(|index| {
            index
                .checked_mul(layouts.size(element))?
                .checked_add(path.offset)
                .filter(|&sum| sum <= Layouts::MAX_SIZE)
        });
        match offset {
            Some(offset) => Ok(Path { layout: element, offset }),
            None => fail(
                index.loc,
                format!("`{}` has no element {}", layouts.describe(path.layout), index.value()),
            ),
        }
    }

    fn enter(&self, path: Path, name: &str, loc: Loc) -> Result<Path> {
        if let Layout::Scalar(ty @ (Type::Ptr | Type::Ref)) = self.module.layouts.get(path.layout) {
            return fail(
                loc,
                format!("`offset_of` cannot reach `{name}` through a `{ty}`: load the pointer first"),
            );
        }
        let (_, field) = self.field(path.layout, name, loc)?;
        Ok(Path { layout: field.layout, offset: path.offset + field.offset })
    }

    pub(super) fn field(&self, layout: LayoutId, name: &str, loc: Loc) -> Result<(u32, &Field)> {
        let fields = match self.module.layouts.get(layout) {
            Layout::Struct(declared) => &declared.fields[..],
            _ => &[],
        };
        if let Some(&index) = self.structs.field_indices.get(&(layout, name)) {
            return Ok((index, &fields[index as usize]));
        }
        let hint = suggestion("", name, fields.iter().map(|field| field.name.as_str()));
        fail(loc, format!("`{}` has no field `{name}`{hint}", self.module.layouts.describe(layout)))
    }
}
