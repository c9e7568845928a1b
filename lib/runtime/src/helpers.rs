//! The functions that generated code calls though its source never named them.

use xlower_ir::{Convention, FunctionFlags, Module, SigId, Signature, Symbol, SymbolKind, Type};

macro_rules! helpers {
    ($($(#[$doc:meta])* $variant:ident $name:literal ($($param:ident),*) -> ($($result:ident),*);)*) => {
        xlower_ir::keyword_enum! { Helper { $($(#[$doc])* $variant $name,)* } }

        impl Helper {
            fn signature(self) -> Signature {
                match self {
                    $(Helper::$variant => Signature::new(Convention::C, &[$(Type::$param),*], &[$(Type::$result),*]),)*
                }
            }
        }
    };
}

helpers! {
    MemCopy        "memcpy"                   (Ptr, Ptr, I64) -> ();
    MemMove        "memmove"                  (Ptr, Ptr, I64) -> ();
    MemSet         "memset"                   (Ptr, I32, I64) -> ();
    Exit           "exit"                     (I32) -> ();
    ThreadLocal    "__tls_get_addr"           (Ptr) -> (Ptr);
    Trap           "xlower.v1.trap"           (I32) -> ();
    Context        "xlower.v1.context"        () -> (Ptr);
    Allocate       "xlower.v1.allocate"       (Ptr, Ptr, I64, I64) -> ();
    AllocateZeroed "xlower.v1.allocate_zeroed" (Ptr, I64, I64) -> (I64);
    AllocatePinned "xlower.v1.allocate_pinned" (Ptr, I64, I64) -> (I64);
    Lend           "xlower.v1.lend"           (Ptr) -> (Ptr);
    TakeBack       "xlower.v1.take_back"      (Ptr, Ptr) -> ();
    Collect        "xlower.v1.collect"        (Ptr) -> ();
    MakeRoot       "xlower.v1.make_root"      (Ptr) -> (Ptr);
    FreeRoot       "xlower.v1.free_root"      (Ptr) -> ();
    NumberGlobal   "xlower.v1.number_global"  (Ptr, Ptr) -> (I64);
    FindPrompt     "xlower.v1.find_prompt"    (Ptr, Ptr, I64) -> (Ptr, Ptr);
    CheckAbort     "xlower.v1.check_abort"    (Ptr, Ptr) -> ();
    EscapeTarget   "xlower.v1.escape_target"  (Ptr) -> (Ptr);
    Capture        "xlower.v1.capture"        (Ptr, Ptr, Ptr, I64) -> (I64);
    /// A stub of the target's: takes a C caller onto the Cbx stack.
    Enter          "xlower.v1.enter"          () -> ();
    /// A stub: calls [`Helper::Allocate`], and changes no register but the heap pointer and references.
    SaveRegisters  "xlower.v1.save_registers" () -> ();
    /// A stub: where a frame returns to if the frames below it are still in the heap.
    Underflow      "xlower.v1.underflow"      () -> ();
}

impl Helper {
    /// What a stub calls.
    pub fn calls(self) -> Option<Helper> {
        match self {
            Helper::SaveRegisters => Some(Helper::Allocate),
            Helper::Underflow => Some(Helper::Trap),
            _ => None,
        }
    }

    /// The helper's symbol in `module`, and the signature to call it by, whatever the module says of that name.
    pub fn import(self, module: &mut Module) -> (Symbol, SigId) {
        let signature = module.intern_signature(&self.signature());
        (
            module.import(self.name(), SymbolKind::Function { signature, flags: FunctionFlags::empty() }),
            signature,
        )
    }
}

/// All the helpers, as symbols of one module. They reach an object file only if code refers to them.
pub struct Helpers(Vec<(Symbol, SigId)>);

impl Helpers {
    pub fn declare(module: &mut Module) -> Helpers {
        Helpers(Helper::ALL.iter().map(|helper| helper.import(module)).collect())
    }

    pub fn symbol(&self, helper: Helper) -> Symbol {
        self.0[helper as usize].0
    }

    pub fn signature(&self, helper: Helper) -> SigId {
        self.0[helper as usize].1
    }
}
