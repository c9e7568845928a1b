//! CIR's types for what is on the heap. Each erases to `ref`.

use crate::{Loc, SigId, Type};
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

crate::id_types! {
    /// A `type` declaration.
    DataType "type";
    Constructor "constructor";
    /// A field of a [`Constructor`].
    Member "member";
}

/// A scalar, or a [`HeapType`] interned in a module: equal ids mean equal types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueType(pub(crate) u32);

impl From<Type> for ValueType {
    #[inline]
    fn from(ty: Type) -> ValueType {
        ValueType(ty as u32)
    }
}

impl ValueType {
    #[inline]
    pub fn erased(self) -> Type {
        Type::ALL.get(self.0 as usize).copied().unwrap_or(Type::Ref)
    }

    #[inline]
    pub fn is_heap_type(self) -> bool {
        self.0 as usize >= Type::ALL.len()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HeapType {
    Data(DataType),
    Array(ValueType),
    Closure(SigId),
    /// It takes what its tag gets back, and returns its prompt's answer.
    Continuation(SigId),
    Variable(ValueType),
}

/// The printer makes the names of types, and of constructors, unique.
#[derive(Clone, Debug)]
pub struct DataTypeInfo {
    pub name: String,
    /// In the order of their tags.
    pub constructors: Vec<Constructor>,
}

#[derive(Clone, Debug)]
pub struct ConstructorInfo {
    pub name: String,
    pub loc: Loc,
    pub makes: ValueType,
    pub tag: u16,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug)]
pub struct MemberInfo {
    pub constructor: Constructor,
    pub index: u32,
    /// Where it is in an object.
    pub offset: u64,
    pub declared: DataField,
}

#[derive(Clone, Debug)]
pub struct DataField {
    /// Without one, it goes by its index.
    pub name: Option<String>,
    pub ty: ValueType,
    pub mutable: bool,
}

#[derive(Clone, Debug, Default)]
pub struct HeapTypes {
    interned: Vec<HeapType>,
    ids: FxHashMap<HeapType, ValueType>,
    data_types: PrimaryMap<DataType, DataTypeInfo>,
    constructors: PrimaryMap<Constructor, ConstructorInfo>,
    members: PrimaryMap<Member, MemberInfo>,
}

impl HeapTypes {
    pub const MOST_CONSTRUCTORS: usize = 1 << u16::BITS;

    pub fn intern(&mut self, ty: HeapType) -> ValueType {
        *self.ids.entry(ty).or_insert_with(|| {
            self.interned.push(ty);
            ValueType((Type::ALL.len() + self.interned.len() - 1) as u32)
        })
    }

    /// `None` for a scalar.
    #[inline]
    pub fn get(&self, ty: ValueType) -> Option<HeapType> {
        self.interned.get((ty.0 as usize).checked_sub(Type::ALL.len())?).copied()
    }

    /// What an array or a variable holds.
    pub fn contents(&self, ty: ValueType) -> Option<ValueType> {
        match self.get(ty)? {
            HeapType::Array(contents) | HeapType::Variable(contents) => Some(contents),
            _ => None,
        }
    }

    /// How a closure is called, or a continuation resumed.
    pub fn signature(&self, ty: ValueType) -> Option<SigId> {
        match self.get(ty)? {
            HeapType::Closure(signature) | HeapType::Continuation(signature) => Some(signature),
            _ => None,
        }
    }

    /// Adds a type that has no constructors yet.
    pub fn declare(&mut self, name: String) -> DataType {
        self.data_types.push(DataTypeInfo { name, constructors: Vec::new() })
    }

    /// The type must have fewer than [`HeapTypes::MOST_CONSTRUCTORS`].
    pub fn add_constructor(
        &mut self,
        to: DataType,
        name: String,
        loc: Loc,
        fields: impl IntoIterator<Item = DataField>,
    ) -> Constructor {
        let (makes, constructor) = (self.intern(HeapType::Data(to)), self.constructors.next_key());
        let siblings = &mut self.data_types[to].constructors;
        let tag = siblings.len().try_into().expect("the caller counted the constructors");
        siblings.push(constructor);
        let fields: Vec<DataField> = fields.into_iter().collect();
        let offsets =
            crate::object::field_offsets(fields.iter().map(|field| field.ty.erased()).collect::<Vec<_>>());
        let add = |((index, declared), offset)| {
            self.members.push(MemberInfo { constructor, index, offset, declared })
        };
        let members = (0..).zip(fields).zip(offsets).map(add).collect();
        self.constructors.push(ConstructorInfo { name, loc, makes, tag, members })
    }

    pub fn data_types(&self) -> impl ExactSizeIterator<Item = (DataType, &DataTypeInfo)> {
        self.data_types.iter()
    }

    pub fn constructors(&self) -> impl ExactSizeIterator<Item = (Constructor, &ConstructorInfo)> {
        self.constructors.iter()
    }

    pub fn data_type(&self, id: DataType) -> &DataTypeInfo {
        &self.data_types[id]
    }

    pub fn constructor(&self, id: Constructor) -> &ConstructorInfo {
        &self.constructors[id]
    }

    pub fn member(&self, id: Member) -> &MemberInfo {
        &self.members[id]
    }

    pub fn fields(&self, id: Constructor) -> impl ExactSizeIterator<Item = &DataField> {
        self.constructors[id].members.iter().map(|&member| &self.members[member].declared)
    }
}
