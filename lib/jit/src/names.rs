//! The names that modules and the host have given to things, and who may use or replace them.

use crate::entries::Entry;
use crate::load::Loaded;
use crate::{Error, ModuleId, Result};
use std::sync::Arc;
use xlower_ir::{Convention, Module, Signature, Symbol};
use xlower_object::Binding;

#[derive(Clone, PartialEq)]
pub enum Kind {
    Function(Signature),
    Data,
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
        match module.symbol(symbol).signature() {
            Some(signature) => Kind::Function(module.signature(signature).erased()),
            None if module.symbol(symbol).is_thread_local() => Kind::ThreadLocal,
            None => Kind::Data,
        }
    }

    /// Whether a module may declare as this what was defined as `defined`. C is lax about signatures.
    pub fn check_use(&self, defined: &Kind, name: &str) -> Result {
        let is_c = |signature: &Signature| signature.convention == Convention::C;
        match (self, defined) {
            (Kind::Function(_) | Kind::Data, Kind::Host) => Ok(()),
            (Kind::Function(own), Kind::Function(other)) if is_c(own) && is_c(other) => Ok(()),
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
            (Kind::Function(own), Kind::Function(other)) if shape(own) == shape(other) => Ok(()),
            (Kind::Function(_), Kind::Function(_)) => {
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
