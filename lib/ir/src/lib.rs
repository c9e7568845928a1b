//! What the three levels share: types, operations, data, and the module and function containers.
//!
//! Everything is referred to by a typed 32-bit id. A [`Function`] changes only through its own
//! methods and a [`Builder`], which keep its links and pools consistent.

mod alias_class;
mod asm;
mod builder;
mod cfg;
mod data;
mod diagnostic;
mod dominators;
mod eval;
mod function;
mod heap_types;
mod inst;
mod layout;
pub mod limits;
mod loops;
mod module;
mod names;
mod nested;
pub mod object;
mod opcode;
mod pool;
mod prompt;
mod signature;
mod startup;
mod types;
mod typing;
mod vector;

pub use alias_class::{AliasClass, AliasClassInfo, AliasClasses};
pub use asm::{Asm, AsmId, AsmText};
pub use builder::Builder;
pub use cfg::Cfg;
pub use cranelift_entity as entity;
pub use data::{Data, Literal, Place};
pub use diagnostic::{Diagnostic, Loc, SourceFile, SourcePos, alternatives, counted};
pub use dominators::Dominators;
pub use eval::{Outcome, evaluate, evaluate_vector, promises_kept};
pub use function::{Block, Edge, Function, Inst, Likelihood, Replacements, Value, ValueDef};
pub use heap_types::{
    Constructor, ConstructorInfo, DataField, DataType, DataTypeInfo, HeapType, HeapTypes, Member, MemberInfo,
    ValueType,
};
pub use inst::{Address, Attr, FloatCond, InstData, IntCond, Order, Promises, TrapCause};
pub use layout::{Field, Layout, LayoutId, LayoutTooLarge, Layouts, Struct, StructKind};
pub use loops::Loops;
pub use module::{Body, Cpu, FunctionFlags, Level, Linkage, Module, Symbol, SymbolData, SymbolKind, Target};
pub use names::{Name, Spelling};
pub use nested::{Nested, NestedId, Role};
pub use opcode::{Effects, OpInfo, Opcode, Shape, Slot, TypeClass};
pub use pool::{List, Pool};
pub use prompt::{Handler, HandlerKind, Prompt, PromptId};
pub use signature::{Convention, Param, Passing, SigId, Signature};
pub use types::Type;
pub use typing::{Typing, ValueTypes};
pub use vector::{Detail, Lanes, Vector};

/// Declares 32-bit ids that index [`entity::PrimaryMap`] and [`entity::SecondaryMap`].
#[macro_export]
macro_rules! id_types {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        $crate::entity::entity_impl!($name, $prefix);
    )*};
}

/// Declares an enum whose variants each have one spelling in text.
#[macro_export]
macro_rules! keyword_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant),*];

            pub const fn name(self) -> &'static str {
                match self { $($name::$variant => $text,)* }
            }

            #[inline]
            pub fn from_name(name: &str) -> Option<$name> {
                match name { $($text => Some($name::$variant),)* _ => None }
            }
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter) -> ::std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}
