//! The names that modules and the host have given to things, and who may use or replace them.

use crate::entries::Entry;
use crate::load::Loaded;
use crate::{Error, ModuleId, Result};
use std::sync::Arc;
use xlower_ir::{Body, Convention, Module, Signature, Symbol, SymbolKind};
use xlower_object::Binding;

#[derive(Clone, PartialEq)]
pub enum Kind {
    Function(Signature),
    /// With its size and alignment, which are zero if it is only declared.
    Data([u64; 2]),
    Tag(Signature),
    Global,
    ThreadLocal,
    /// The host's, of which only the address is known.
    Host,
}

pub struct Export {
    pub kind: Kind,
    pub place: Place,
    /// `None` for the host's, and for a function that has been removed while others still call it.
    pub owner: Option<ModuleId>,
}

/// An address, and what a module that uses it must keep.
#[derive(Clone)]
pub enum Place {
    Entry(Arc<Entry>),
    Within { address: u64, _memory: Arc<Loaded> },
    Outside(u64),
}

impl Place {
    pub fn binding(&self) -> Binding {
        match *self {
            Place::Entry(ref entry) => entry.binding(),
            Place::Within { address, .. } | Place::Outside(address) => Binding { address, slot: None },
        }
    }
}

impl Kind {
    pub fn of(module: &Module, symbol: Symbol) -> Kind {
        let declared = module.symbol(symbol);
        match (declared.lowered_from.unwrap_or(declared.kind), &declared.body) {
            (SymbolKind::Function { signature, .. }, _) => {
                Kind::Function(module.signature(signature).erased())
            }
            (SymbolKind::Tag { signature }, _) => Kind::Tag(module.signature(signature).erased()),
            (SymbolKind::Global, _) => Kind::Global,
            _ if declared.is_thread_local() => Kind::ThreadLocal,
            (_, Body::Data(data)) => {
                let align = module.layouts.align(data.layout).max(declared.min_align.unwrap_or(1));
                Kind::Data([module.layouts.size(data.layout), align.into()])
            }
            _ => Kind::Data([0; 2]),
        }
    }

    /// Whether C could have defined it.
    pub fn is_of_c(&self) -> bool {
        match self {
            Kind::Function(signature) => signature.convention == Convention::C,
            Kind::Tag(_) | Kind::Global => false,
            Kind::Data(_) | Kind::ThreadLocal | Kind::Host => true,
        }
    }

    /// Whether a definition of this kind has room for a later, common one.
    pub fn holds(&self, later: &Kind) -> bool {
        let (Kind::Data(own), Kind::Data(later)) = (self, later) else { return true };
        own[0] >= later[0] && own[1] >= later[1]
    }

    /// Whether a module may declare as this what was defined as `defined`. C is lax about signatures.
    pub fn check_use(&self, defined: &Kind, name: &str) -> Result {
        match (self, defined) {
            (Kind::Function(_), Kind::Host) if !self.is_of_c() => Err(Error::of_c(name)),
            (Kind::Function(_) | Kind::Data(_), Kind::Host) => Ok(()),
            (Kind::Function(_), Kind::Function(_)) if self.is_of_c() && defined.is_of_c() => Ok(()),
            // A module that was read as LIR has data in place of tags and globals.
            (Kind::Data(_), Kind::Data(_) | Kind::Tag(_) | Kind::Global) | (Kind::Tag(_), Kind::Data(_)) => {
                Ok(())
            }
            _ => self.check_same(defined, name),
        }
    }

    pub fn check_same(&self, defined: &Kind, name: &str) -> Result {
        // Each module numbers its own structs.
        let shape = |signature: &Signature| {
            let shapes = |params: &[xlower_ir::Param]| {
                Vec::from_iter(params.iter().map(|param| (param.ty, std::mem::discriminant(&param.passing))))
            };
            (
                signature.convention,
                signature.variadic_from,
                shapes(&signature.params),
                shapes(&signature.results),
            )
        };
        match (self, defined) {
            _ if self == defined => Ok(()),
            (Kind::Function(own), Kind::Function(other)) | (Kind::Tag(own), Kind::Tag(other))
                if shape(own) == shape(other) =>
            {
                Ok(())
            }
            (Kind::Function(_), Kind::Function(_)) | (Kind::Tag(_), Kind::Tag(_)) => {
                Err(Error::conflict(name, "was defined with another signature"))
            }
            _ => Err(Error::conflict(name, "was defined as another kind of thing")),
        }
    }
}

impl Export {
    pub fn entry(&self) -> Option<&Arc<Entry>> {
        if let Place::Entry(entry) = &self.place { Some(entry) } else { None }
    }

    /// Whether only its callers are left.
    pub fn is_vacant(&self) -> bool {
        self.owner.is_none() && self.entry().is_some()
    }
}
