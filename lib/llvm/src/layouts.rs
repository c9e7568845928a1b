//! LIR layouts for the LLVM types that data and signatures need.

use crate::cursor::Ident;
use crate::emit::limb_type;
use crate::types::{Kind, TypeId, Types};
use rustc_hash::{FxHashMap, FxHashSet};
use xlower_ir::{LayoutId, Layouts, StructKind, Type};

const FITS: &str = "the type's size was checked when it was read";

#[derive(Default)]
pub struct LayoutCache {
    of_types: FxHashMap<TypeId, LayoutId>,
    /// By size and alignment.
    of_bytes: FxHashMap<(u64, u32), LayoutId>,
    of_members: FxHashMap<(TypeId, u32), LayoutId>,
    names: FxHashSet<String>,
}

impl LayoutCache {
    /// A layout with the size and alignment of `ty`, which must be sized. A vector or a scalar
    /// that LIR lacks becomes a struct around one array, so that it can have its alignment.
    pub fn of_type(&mut self, ty: TypeId, types: &Types, layouts: &mut Layouts) -> LayoutId {
        let info = &types[ty];
        if let Some(native) = info.native {
            return Layouts::scalar(native);
        }
        if let Some(&layout) = self.of_types.get(&ty) {
            return layout;
        }
        let layout = match info.kind {
            Kind::Int(bits @ ..64) => Layouts::scalar(limb_type(bits)),
            Kind::Int(bits) => {
                self.wrap(format!("i{bits}"), Layouts::scalar(Type::I64), info.size, info.align, layouts)
            }
            Kind::Array { element, count } => {
                let element = self.of_type(element, types, layouts);
                layouts.array(element, count).expect(FITS)
            }
            Kind::Vector { lane, count } if types[lane].bits == types[lane].size * 8 => {
                let name = format!("v{count}.{}", types.show(lane));
                let lane = self.of_type(lane, types, layouts);
                self.wrap(name, lane, info.size, info.align, layouts)
            }
            Kind::Struct { name, packed, ref fields } => {
                let field = |(index, &field)| (format!("f{index}"), self.of_type(field, types, layouts));
                let fields: Vec<_> = fields.iter().enumerate().map(field).collect();
                let name = match name {
                    Some(Ident::Text(text)) if !text.is_empty() => text.to_owned(),
                    _ => "anon".to_owned(),
                };
                let kind = if packed { StructKind::Packed } else { StructKind::Plain };
                layouts.define_struct(self.unused_name(name), kind, None, fields).expect(FITS)
            }
            _ => self.of_bytes(info.size, info.align, layouts),
        };
        self.of_types.insert(ty, layout);
        layout
    }

    /// A struct of plain bytes. `size` must be a multiple of `align`.
    pub fn of_bytes(&mut self, size: u64, align: u32, layouts: &mut Layouts) -> LayoutId {
        if let Some(&layout) = self.of_bytes.get(&(size, align)) {
            return layout;
        }
        let layout = self.wrap(format!("bytes{size}"), Layouts::scalar(Type::I8), size, align, layouts);
        self.of_bytes.insert((size, align), layout);
        layout
    }

    /// A struct whose one member has the contents of `ty` and this alignment, which is what AArch64 goes by.
    pub fn of_member(&mut self, ty: TypeId, align: u32, types: &Types, layouts: &mut Layouts) -> LayoutId {
        if let Some(&layout) = self.of_members.get(&(ty, align)) {
            return layout;
        }
        let mut layout = self.of_type(ty, types, layouts);
        for align in [Some(align), None] {
            let (name, fields) = (self.unused_name("argument".to_owned()), [("f0".to_owned(), layout)]);
            layout = layouts.define_struct(name, StructKind::Plain, align, fields).expect(FITS);
        }
        self.of_members.insert((ty, align), layout);
        layout
    }

    fn wrap(
        &mut self,
        name: String,
        element: LayoutId,
        size: u64,
        align: u32,
        layouts: &mut Layouts,
    ) -> LayoutId {
        let array = layouts.array(element, size / layouts.size(element)).expect(FITS);
        let fields = [("f0".to_owned(), array)];
        layouts.define_struct(self.unused_name(name), StructKind::Plain, Some(align), fields).expect(FITS)
    }

    fn unused_name(&mut self, mut name: String) -> String {
        while !self.names.insert(name.clone()) {
            name = format!("{name}.{}", self.names.len());
        }
        name
    }
}
