//! LLVM's types: their layout on x86-64, and the LIR values that stand for a value of each.
//!
//! A value is a flat run of *parts*. An integer has one part for each 64 bits; an aggregate has the parts of its
//! members, in order. So has a vector, unless LIR has such lanes: then it is a [`crate::emit::Packed`].

use crate::cursor::Ident;
use crate::emit::{limb_type, packed_lanes};
use crate::reader::{MAX_DEPTH, too_deep};
use crate::{Result, fail, refuse};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Index;
use xlower_ir::entity::PrimaryMap;
use xlower_ir::limits::MAX_ALIGN;
use xlower_ir::{Lanes, Layouts, Loc, Type};

/// The widest integer or vector that can be a value. Multiplication takes quadratic code.
const MAX_VALUE_BITS: u64 = 1024;
/// The most lanes of a packed vector, which may be wider.
const MAX_LANES: u64 = 256;
/// The most parts that a value can have. Each `insertvalue` copies them all.
const MAX_PARTS: u64 = 4096;

xlower_ir::id_types! {
    /// An interned [`Kind`]: equal ids mean equal types.
    TypeId "type";
}

impl TypeId {
    pub const VOID: TypeId = TypeId(0);
    pub const PTR: TypeId = TypeId(1);
    pub const FLOAT: TypeId = TypeId(2);
    pub const DOUBLE: TypeId = TypeId(3);
    pub const I1: TypeId = TypeId(4);
    pub const I8: TypeId = TypeId(5);
    pub const I16: TypeId = TypeId(6);
    pub const I32: TypeId = TypeId(7);
    pub const I64: TypeId = TypeId(8);
}

/// What the constants of [`TypeId`] stand for.
const PREDEFINED: [Kind; 9] = [
    Kind::Void,
    Kind::Ptr,
    Kind::Float(Type::F32),
    Kind::Float(Type::F64),
    Kind::Int(1),
    Kind::Int(8),
    Kind::Int(16),
    Kind::Int(32),
    Kind::Int(64),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind<'t> {
    Void,
    Ptr,
    Int(u32),
    Float(Type),
    /// A float that LIR lacks. It can take up room in memory, as in a union with `max_align_t`.
    OtherFloat {
        name: &'t str,
        bytes: u32,
    },
    Array {
        element: TypeId,
        count: u64,
    },
    Vector {
        lane: TypeId,
        count: u64,
    },
    Struct {
        name: Option<Ident<'t>>,
        packed: bool,
        fields: SmallVec<[TypeId; 4]>,
    },
    Opaque(Ident<'t>),
    /// A call's arguments spell out their own types, so those of the parameters are not kept.
    Function {
        result: TypeId,
        variadic_from: Option<usize>,
    },
}

/// Why a type has no values here. A type has the greatest flaw of its members.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flaw<'t> {
    TooLarge,
    Contains(&'t str),
    Unsized,
}

/// A field or an element.
#[derive(Clone, Copy)]
pub struct Member {
    pub ty: TypeId,
    pub offset: u64,
    pub first_part: usize,
}

pub struct TypeInfo<'t> {
    pub kind: Kind<'t>,
    /// The LIR type that is the same type, if there is one.
    pub native: Option<Type>,
    /// The lanes of each part of a packed vector.
    pub packed: Option<Lanes>,
    /// The stride of an array of these.
    pub size: u64,
    pub align: u32,
    /// The width of a scalar or a vector; zero for other types.
    pub bits: u64,
    pub parts: usize,
    fields: Vec<Member>,
    flaw: Option<Flaw<'t>>,
    depth: u32,
}

pub struct Types<'t> {
    infos: PrimaryMap<TypeId, TypeInfo<'t>>,
    ids: FxHashMap<Kind<'t>, TypeId>,
}

impl<'t> Index<TypeId> for Types<'t> {
    type Output = TypeInfo<'t>;

    #[inline]
    fn index(&self, ty: TypeId) -> &TypeInfo<'t> {
        &self.infos[ty]
    }
}

impl<'t> Types<'t> {
    pub fn new() -> Types<'t> {
        let mut types = Types { infos: PrimaryMap::new(), ids: FxHashMap::default() };
        for kind in PREDEFINED {
            types.intern(kind, Loc::default()).expect("the predefined types are valid");
        }
        types
    }

    pub fn intern(&mut self, kind: Kind<'t>, loc: Loc) -> Result<TypeId> {
        if let Some(&ty) = self.ids.get(&kind) {
            return Ok(ty);
        }
        if matches!(kind, Kind::Vector { lane, count } if count == 0 || !self.is_scalar(lane)) {
            return fail(loc, "a vector holds one or more integers, floats or pointers");
        }
        let info = self.measure(&kind);
        if info.size > Layouts::MAX_SIZE {
            return fail(loc, "this type is larger than the address space");
        }
        if info.depth > MAX_DEPTH {
            return too_deep(loc);
        }
        let ty = self.infos.push(info);
        self.ids.insert(kind, ty);
        Ok(ty)
    }

    fn measure(&self, kind: &Kind<'t>) -> TypeInfo<'t> {
        let mut info = TypeInfo {
            kind: kind.clone(),
            native: None,
            packed: None,
            size: 0,
            align: 1,
            bits: 0,
            parts: 0,
            fields: Vec::new(),
            flaw: None,
            depth: 0,
        };
        match *kind {
            Kind::Void | Kind::Opaque(_) | Kind::Function { .. } => info.flaw = Some(Flaw::Unsized),
            Kind::Ptr => info.set_scalar(64, Some(Type::Ptr)),
            Kind::Int(bits) => info.set_scalar(bits, Type::int_with_bits(bits)),
            Kind::Float(ty) => info.set_scalar(ty.bits(), Some(ty)),
            Kind::OtherFloat { name, bytes } => {
                info.set_scalar(bytes * 8, None);
                info.flaw = Some(Flaw::Contains(name));
            }
            Kind::Array { element, count } => {
                info.include(&self[element], count);
                (info.size, info.align) = (self[element].size.saturating_mul(count), self[element].align);
            }
            Kind::Vector { lane, count } => {
                info.include(&self[lane], count);
                info.bits = self[lane].bits.saturating_mul(count);
                info.size = info.bits.div_ceil(8).next_power_of_two();
                info.align = info.size.min(MAX_ALIGN.into()) as u32;
                if let (Some(native), 2..=MAX_LANES) = (self[lane].native, count) {
                    let lanes = packed_lanes(native, count as usize);
                    (info.packed, info.parts) = (Some(lanes), (count as usize).div_ceil(lanes.count()));
                }
            }
            Kind::Struct { packed, ref fields, .. } => {
                for &ty in fields {
                    let align = if packed { 1 } else { self[ty].align };
                    let offset = info.size.next_multiple_of(align.into());
                    info.fields.push(Member { ty, offset, first_part: info.parts });
                    info.include(&self[ty], 1);
                    info.size = (offset + self[ty].size).min(Layouts::MAX_SIZE + 1);
                    info.align = info.align.max(align);
                }
                info.size = info.size.next_multiple_of(info.align.into());
            }
        }
        if info.bits > MAX_VALUE_BITS && info.packed.is_none() || info.parts as u64 > MAX_PARTS {
            info.flaw = info.flaw.max(Some(Flaw::TooLarge));
        }
        info
    }

    pub fn is_scalar(&self, ty: TypeId) -> bool {
        matches!(self[ty].kind, Kind::Ptr | Kind::Int(_) | Kind::Float(_) | Kind::OtherFloat { .. })
    }

    /// Checks that the type has a size.
    #[inline]
    pub fn check_sized(&self, ty: TypeId, loc: Loc) -> Result<()> {
        if self[ty].flaw == Some(Flaw::Unsized) { self.check_value(ty, loc) } else { Ok(()) }
    }

    /// Checks that values of the type can be translated.
    #[inline]
    pub fn check_value(&self, ty: TypeId, loc: Loc) -> Result<()> {
        self[ty].flaw.map_or(Ok(()), |flaw| self.report(flaw, ty, loc))
    }

    #[cold]
    fn report(&self, flaw: Flaw, ty: TypeId, loc: Loc) -> Result<()> {
        match flaw {
            Flaw::Unsized => fail(loc, format_args!("`{}` has no size", self.show(ty))),
            Flaw::Contains(name) => refuse(loc, format_args!("the type `{name}`")),
            Flaw::TooLarge => refuse(loc, format_args!("a value as large as `{}`", self.show(ty))),
        }
    }

    #[inline]
    pub fn check_same(&self, expected: TypeId, found: TypeId, loc: Loc) -> Result<()> {
        if expected == found {
            Ok(())
        } else {
            self.mismatch(&format!("`{}`", self.show(expected)), found, loc)
        }
    }

    #[cold]
    pub fn mismatch<T>(&self, expected: &str, found: TypeId, loc: Loc) -> Result<T> {
        fail(loc, format_args!("expected {expected}, found `{}`", self.show(found)))
    }

    /// Checks that the lanes of a vector lie in memory as the elements of an array do.
    pub fn check_addressable(&self, ty: TypeId, loc: Loc) -> Result<()> {
        match self[ty].kind {
            Kind::Vector { lane, .. } if self[lane].bits != self[lane].size * 8 => {
                refuse(loc, format_args!("`{}` in memory", self.show(ty)))
            }
            _ => Ok(()),
        }
    }

    /// The least alignment of a variable that states none, which LLVM's optimizer relies on.
    pub fn preferred_align(&self, ty: TypeId) -> u32 {
        match self[ty].kind {
            _ if self[ty].size > 16 => 16,
            Kind::Struct { .. } => 8,
            Kind::Array { element, .. } => self.preferred_align(element),
            _ => 1,
        }
    }

    pub fn member_count(&self, ty: TypeId) -> u64 {
        match self[ty].kind {
            Kind::Array { count, .. } | Kind::Vector { count, .. } => count,
            _ => self[ty].fields.len() as u64,
        }
    }

    pub fn member(&self, ty: TypeId, index: u64) -> Option<Member> {
        match self[ty].kind {
            _ if index >= self.member_count(ty) => None,
            Kind::Array { element: ty, .. } | Kind::Vector { lane: ty, .. } => Some(Member {
                ty,
                offset: self[ty].size.wrapping_mul(index),
                first_part: self[ty].parts.wrapping_mul(index as usize),
            }),
            _ => Some(self[ty].fields[index as usize]),
        }
    }

    pub fn members(&self, ty: TypeId) -> impl Iterator<Item = Member> {
        (0..).map_while(move |index| self.member(ty, index))
    }

    /// The scalars and vectors that make up a value.
    #[inline]
    pub fn leaves(&self, ty: TypeId) -> SmallVec<[Member; 2]> {
        let mut leaves = SmallVec::new();
        self.collect_leaves(Member { ty, offset: 0, first_part: 0 }, &mut leaves);
        leaves
    }

    fn collect_leaves(&self, whole: Member, leaves: &mut SmallVec<[Member; 2]>) {
        if self[whole.ty].bits > 0 {
            leaves.push(whole);
        } else if self[whole.ty].parts > 0 {
            for Member { ty, offset, first_part } in self.members(whole.ty) {
                let (offset, first_part) = (whole.offset + offset, whole.first_part + first_part);
                self.collect_leaves(Member { ty, offset, first_part }, leaves);
            }
        }
    }

    /// The type of each part of a value.
    pub fn part_types(&self, ty: TypeId) -> SmallVec<[Type; 8]> {
        let mut types = SmallVec::new();
        for leaf in self.leaves(ty) {
            let scalar = &self[self.member(leaf.ty, 0).map_or(leaf.ty, |lane| lane.ty)];
            let part = self[leaf.ty]
                .packed
                .map(Lanes::ty)
                .or(scalar.native)
                .unwrap_or(limb_type(scalar.bits as u32));
            types.extend(std::iter::repeat_n(part, self[leaf.ty].parts));
        }
        types
    }

    /// The type as LLVM spells it.
    pub fn show(&self, ty: TypeId) -> String {
        match &self[ty].kind {
            Kind::Void => "void".to_owned(),
            Kind::Ptr => "ptr".to_owned(),
            Kind::Int(bits) => format!("i{bits}"),
            Kind::Float(Type::F32) => "float".to_owned(),
            Kind::Float(_) => "double".to_owned(),
            Kind::OtherFloat { name, .. } => (*name).to_owned(),
            Kind::Array { element, count } => format!("[{count} x {}]", self.show(*element)),
            Kind::Vector { lane, count } => format!("<{count} x {}>", self.show(*lane)),
            Kind::Struct { name: Some(name), .. } | Kind::Opaque(name) => format!("%{name}"),
            Kind::Struct { packed, fields, .. } => {
                let fields = fields.iter().map(|&field| self.show(field)).collect::<Vec<_>>().join(", ");
                if *packed { format!("<{{ {fields} }}>") } else { format!("{{ {fields} }}") }
            }
            Kind::Function { .. } => "a function".to_owned(),
        }
    }
}

impl<'t> TypeInfo<'t> {
    fn set_scalar(&mut self, bits: u32, native: Option<Type>) {
        let bytes = bits.div_ceil(8);
        self.native = native;
        self.bits = bits.into();
        self.align = bytes.next_power_of_two().min(16);
        self.size = bytes.next_multiple_of(self.align).into();
        self.parts = bits.div_ceil(64) as usize;
    }

    fn include(&mut self, member: &TypeInfo<'t>, count: u64) {
        self.parts = self.parts.saturating_add(member.parts.saturating_mul(count as usize));
        self.flaw = self.flaw.max(member.flaw);
        self.depth = self.depth.max(member.depth + 1);
    }
}
