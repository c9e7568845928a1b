//! The runtime, which is written in LIR and compiled into each object that needs it, and what
//! generated code must know about it.

use xlower_ir::{Convention, FunctionFlags, Module, Signature, Symbol, SymbolKind, Type};

/// The runtime's text. Every definition is weak, so the copies in separate objects merge.
pub const SOURCE: &str = concat!(include_str!("trap.lir"), include_str!("context.lir"));

/// Starts the name of each symbol that the runtime defines.
pub const PREFIX: &str = "xlower.";

/// The offsets of the fields of `$context` that generated code touches.
pub mod context {
    pub const STACK_LIMIT: i32 = 8;
    pub const IDLE_STACK: i32 = 16;
    pub const HEAP_POINTER: i32 = 24;
    pub const BUFFER: i32 = 40;
}

xlower_ir::keyword_enum! {
    /// A function that generated code calls though its source never named it.
    Helper {
        MemCopy "memcpy",
        MemMove "memmove",
        MemSet "memset",
        Exit "exit",
        ThreadLocal "__tls_get_addr",
        Trap "xlower.v1.trap",
        Context "xlower.v1.context",
        /// Takes a C caller onto the Cbx stack. Each target supplies its code.
        Enter "xlower.v1.enter",
    }
}

impl Helper {
    fn signature(self) -> Signature {
        use Type::{I32, I64, Ptr};
        let (params, results): (&[Type], &[Type]) = match self {
            Helper::MemCopy | Helper::MemMove => (&[Ptr, Ptr, I64], &[]),
            Helper::MemSet => (&[Ptr, I32, I64], &[]),
            Helper::Exit | Helper::Trap => (&[I32], &[]),
            Helper::ThreadLocal => (&[Ptr], &[Ptr]),
            Helper::Context => (&[], &[Ptr]),
            Helper::Enter => (&[], &[]),
        };
        Signature::new(Convention::C, params, results)
    }
}

/// The helpers, as symbols of one module. They reach an object file only if code refers to them.
pub struct Helpers(Vec<(Symbol, xlower_ir::SigId)>);

impl Helpers {
    pub fn declare(module: &mut Module) -> Helpers {
        let mut declare = |helper: &Helper| {
            let signature = module.intern_signature(&helper.signature());
            let kind = SymbolKind::Function { signature, flags: FunctionFlags::empty() };
            (module.import(helper.name(), kind), signature)
        };
        Helpers(Helper::ALL.iter().map(&mut declare).collect())
    }

    pub fn symbol(&self, helper: Helper) -> Symbol {
        self.0[helper as usize].0
    }

    /// The signature to call it by, whatever the module itself says of that name.
    pub fn signature(&self, helper: Helper) -> xlower_ir::SigId {
        self.0[helper as usize].1
    }
}
