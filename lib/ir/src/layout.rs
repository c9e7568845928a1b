//! How things lie in memory: scalars, arrays, and structs laid out as C does.

use crate::{Loc, Type};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

crate::id_types! {
    /// A [`Layout`] in a module's [`Layouts`]. Parts always have smaller ids than the whole.
    LayoutId "layout";
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layout {
    Scalar(Type),
    Array { element: LayoutId, count: u64 },
    Struct(Struct),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Struct {
    pub name: String,
    pub kind: StructKind,
    /// The alignment that the declaration asks for, if any. It can only raise the natural one.
    pub min_align: Option<u32>,
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StructKind {
    Plain,
    /// No padding, and an alignment of one.
    Packed,
    /// Every field at offset zero.
    Union,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub layout: LayoutId,
    pub offset: u64,
}

/// The size would pass [`Layouts::MAX_SIZE`].
#[derive(Clone, Copy, Debug)]
pub struct LayoutTooLarge;

#[derive(Clone, Debug)]
struct Entry {
    layout: Layout,
    size: u64,
    align: u32,
    /// A bit for each type that it holds.
    types: u16,
}

/// Every layout of a module. Equal scalars and arrays share an id; structs are nominal.
#[derive(Clone, Debug)]
pub struct Layouts {
    entries: PrimaryMap<LayoutId, Entry>,
    arrays: FxHashMap<(LayoutId, u64), LayoutId>,
    locs: SecondaryMap<LayoutId, Loc>,
}

impl Default for Layouts {
    fn default() -> Layouts {
        let scalar = |&ty: &Type| Entry {
            layout: Layout::Scalar(ty),
            size: ty.bytes().into(),
            align: ty.bytes(),
            types: 1 << ty as u16,
        };
        let entries = Type::ALL.iter().map(scalar).collect();
        Layouts { entries, arrays: FxHashMap::default(), locs: SecondaryMap::new() }
    }
}

impl Layouts {
    /// No address space that we target is larger.
    pub const MAX_SIZE: u64 = 1 << 47;

    pub fn scalar(ty: Type) -> LayoutId {
        LayoutId(ty as u32)
    }

    /// Room for a value that asks for no more alignment than an object or a frame has: a vector goes in words.
    pub fn storage(&mut self, ty: Type) -> LayoutId {
        match ty.is_vector() {
            true => self.array(Layouts::scalar(Type::I64), ty.words().into()).expect("it is small"),
            false => Layouts::scalar(ty),
        }
    }

    pub fn array(&mut self, element: LayoutId, count: u64) -> Result<LayoutId, LayoutTooLarge> {
        if let Some(&id) = self.arrays.get(&(element, count)) {
            return Ok(id);
        }
        let size = self.size(element).saturating_mul(count);
        let id = self.add(Layout::Array { element, count }, size, self.align(element))?;
        self.arrays.insert((element, count), id);
        Ok(id)
    }

    /// Lays out a struct. `min_align` must be a power of two.
    pub fn define_struct(
        &mut self,
        name: String,
        kind: StructKind,
        min_align: Option<u32>,
        members: impl IntoIterator<Item = (String, LayoutId)>,
    ) -> Result<LayoutId, LayoutTooLarge> {
        let (mut size, mut align) = (0u64, min_align.unwrap_or(1));
        let mut fields = Vec::new();
        for (name, layout) in members {
            let field_align = if kind == StructKind::Packed { 1 } else { self.align(layout) };
            let offset =
                if kind == StructKind::Union { 0 } else { size.next_multiple_of(field_align.into()) };
            size = size.max(offset + self.size(layout));
            if size > Layouts::MAX_SIZE {
                return Err(LayoutTooLarge);
            }
            align = align.max(field_align);
            fields.push(Field { name, layout, offset });
        }
        let layout = Layout::Struct(Struct { name, kind, min_align, fields });
        self.add(layout, size.next_multiple_of(align.into()), align)
    }

    fn add(&mut self, layout: Layout, size: u64, align: u32) -> Result<LayoutId, LayoutTooLarge> {
        if size > Layouts::MAX_SIZE {
            return Err(LayoutTooLarge);
        }
        let types = match &layout {
            Layout::Scalar(ty) => 1 << *ty as u16,
            Layout::Array { count: 0, .. } => 0,
            &Layout::Array { element, .. } => self.entries[element].types,
            Layout::Struct(declared) => {
                declared.fields.iter().fold(0, |types, field| types | self.entries[field.layout].types)
            }
        };
        Ok(self.entries.push(Entry { layout, size, align, types }))
    }

    pub fn get(&self, id: LayoutId) -> &Layout {
        &self.entries[id].layout
    }

    /// The type of a struct's field, if that is a scalar. A union has no leading fields.
    pub fn scalar_field(&self, id: LayoutId, index: usize) -> Option<Type> {
        let Layout::Struct(declared) = self.get(id) else { return None };
        match self.get(declared.fields.get(index)?.layout) {
            &Layout::Scalar(ty) if declared.kind != StructKind::Union => Some(ty),
            _ => None,
        }
    }

    pub fn holds_references(&self, id: LayoutId) -> bool {
        self.holds(id, Type::Ref)
    }

    pub fn holds(&self, id: LayoutId, ty: Type) -> bool {
        self.entries[id].types & 1 << ty as u16 != 0
    }

    pub fn size(&self, id: LayoutId) -> u64 {
        self.entries[id].size
    }

    pub fn align(&self, id: LayoutId) -> u32 {
        self.entries[id].align
    }

    /// Where the layout is written, if its reader said.
    pub fn loc(&self, id: LayoutId) -> Loc {
        self.locs[id]
    }

    pub fn set_loc(&mut self, id: LayoutId, loc: Loc) {
        self.locs[id] = loc;
    }

    /// Every layout, each after its parts.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (LayoutId, &Layout)> {
        self.entries.iter().map(|(id, entry)| (id, &entry.layout))
    }

    /// How the layout reads in a message.
    pub fn describe(&self, mut id: LayoutId) -> String {
        let (mut before, mut after) = (String::new(), String::new());
        loop {
            match self.get(id) {
                Layout::Scalar(ty) => return format!("{before}{ty}{after}"),
                Layout::Struct(declared) => return format!("{before}${}{after}", declared.name),
                &Layout::Array { element, count } => {
                    before += &format!("[{count} x ");
                    after.push(']');
                    id = element;
                }
            }
        }
    }

    /// The structs, each after those it contains.
    pub fn structs(&self) -> impl Iterator<Item = (LayoutId, &Struct)> {
        self.iter().filter_map(|(id, layout)| match layout {
            Layout::Struct(declared) => Some((id, declared)),
            _ => None,
        })
    }
}
