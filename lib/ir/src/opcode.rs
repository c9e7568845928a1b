//! Every operation, declared once. Parsers and printers switch on the shape, the verifier reads
//! the typing, and passes ask about effects.

use crate::{Convention, Level, Order, Promises, Type};

/// How an operation is written, and which [`crate::Attr`] it carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `add i64 %a, %b`. The type is written only if the operation has a type class.
    Plain,
    /// `icmp slt i64 %a, %b`, with `Attr::IntCond`.
    IntCompare,
    /// `fcmp olt f64 %a, %b`, with `Attr::FloatCond`.
    FloatCompare,
    /// `zext i8 %a to i64`, with `Attr::From`. The instruction's type is the result's.
    Convert,
    /// `store i64 [%p + %i*8 + 16], %v`, with `Attr::Memory`. The base, and then the index if
    /// there is one, follow the other arguments.
    Memory,
    /// `fence seq_cst`, with `Attr::Order`.
    Fence,
    /// `address @name`, or `set_global @name, %v`, with `Attr::Symbol`.
    Symbol,
    /// `block_address ^name`, with `Attr::Block`.
    Block,
    /// `stack_slot 24, align 8`, with `Attr::Slot`.
    Slot,
    /// `stack_alloc %size, align 16`, with `Attr::Align`.
    Alloc,
    /// `ccall @f(%a)`, with `Attr::Symbol`; or `ccall %f(%a) : (i64) -> i64`, with
    /// `Attr::Signature` and the callee as the first argument.
    Call,
    /// `push_frame ^resume`. The edge belongs to the block, whose terminator comes next.
    PushFrame,
    /// `jump ^next(%a)`: one edge.
    Jump,
    /// `branch %c, ^then, ^else`: two edges.
    Branch,
    /// `switch i32 %v, ^default, 1: ^one, 2: ^two`. Argument `n` is the constant that selects edge `n`.
    Switch,
    /// `jump_indirect %address, ^one, ^two`: an edge to each block that it may reach.
    JumpIndirect,
    /// `return %a, %b`: the function's results.
    Return,
    /// `trap overflow`, with `Attr::Cause`.
    Trap,
    /// `make_tagged 3(%a, i32 1)`, with `Attr::Variant` and any number of arguments.
    Tagged,
    /// `bump_alloc $point`, or `enter_frame $point(%x, %y)`, with `Attr::Layout`.
    Layout,
    /// `push_prompt @body(%a) with (%e) { !tag: abort @handler } -> ^resume`, with `Attr::Prompt`.
    Prompt,
    /// `capture_cont !tag(%a) key %k -> ^resume`, with `Attr::Symbol`. The key is the first argument.
    Control,
    /// `asm (rdi = %a) -> (rax: i64) clobbers (flags) { "popcnt rax, rdi" }`, with `Attr::Asm`.
    Asm,
    /// `cast $list %r`, with `Attr::Type`.
    Typed,
    /// `get %x`, with `Attr::Type`, which is that of the first argument.
    Inferred,
    /// `var %x: i64 = 0`, with `Attr::Type`, which is that of the result.
    Var,
    /// `construct $cons(%x, %rest)`, with `Attr::Constructor`.
    Construct,
    /// `field $cons %list, head`, with `Attr::Member`.
    Member,
    /// `fun %f(%x: i64) { … }`, with `Attr::Nested`. The arguments are its captures.
    Fun,
    /// `call %f(%a)`, with `Attr::Type`, which is that of the first argument.
    Apply,
    /// `prompt { … } handle !tag(%k) { … }`. The arguments are the key, the body and the handlers.
    Handled,
    /// `add i32x4 %a, %b`, with `Attr::Lanes`. The type class is that of one lane. What the scalar operation of
    /// the same name has in its attribute is the [`crate::Detail`]. `vector` has an argument for each lane, and
    /// `shuffle` has a constant for each after its two vectors.
    Lanes,
    /// An instruction of the target, with `Attr::Native`. It exists only inside the code generator.
    Native,
}

/// The types that `T` may stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeClass {
    /// The operation is written without a type.
    None,
    Int,
    /// An integer of whole bytes.
    Bytes,
    Float,
    /// An integer, `ptr` or `ref`.
    Comparable,
    /// An integer of whole bytes, or `ptr`.
    Atomic,
    /// What C passes through `...`: `i32`, `i64`, `f64` or `ptr`.
    Promoted,
    /// An integer of whole bytes, or a float.
    Lane,
    Any,
}

impl TypeClass {
    #[inline]
    pub fn contains(self, ty: Type) -> bool {
        match self {
            TypeClass::None => false,
            TypeClass::Int => ty.is_int(),
            TypeClass::Bytes => ty.is_int() && ty != Type::I1,
            TypeClass::Float => ty.is_float(),
            TypeClass::Comparable => !ty.is_float() && !ty.is_vector(),
            TypeClass::Atomic => TypeClass::Bytes.contains(ty) || ty == Type::Ptr,
            TypeClass::Promoted => matches!(ty, Type::I32 | Type::I64 | Type::F64 | Type::Ptr),
            TypeClass::Lane => TypeClass::Bytes.contains(ty) || ty.is_float(),
            TypeClass::Any => true,
        }
    }
}

/// The type of one argument or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The instruction's type.
    T,
    /// The type converted from.
    From,
    /// The type of one lane.
    Lane,
    Is(Type),
}

bitflags::bitflags! {
    /// What an operation does besides computing its results.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Effects: u8 {
        const READS = 1;
        const WRITES = 2;
        const MAY_TRAP = 4;
        const TERMINATOR = 8;
        /// Each instance has an identity or a place of its own, so none is moved or merged.
        const PINNED = 16;
        /// Makes a new object, so none is merged with another, but an unused one may go.
        const ALLOCATES = 32;
    }
}

#[derive(Debug)]
pub struct OpInfo {
    pub name: &'static str,
    pub shape: Shape,
    pub class: TypeClass,
    /// The leading arguments. Addresses, calls, switches and returns have more, by their shape.
    pub args: &'static [Slot],
    /// A call's come from its signature instead, and most of CIR's from [`crate::Module::typing`].
    pub results: &'static [Slot],
    pub effects: Effects,
    /// The promises that it may carry.
    pub promises: Promises,
    /// The levels where it is legal, if not all.
    pub only: Option<&'static [Level]>,
    pub commutative: bool,
}

macro_rules! slot {
    (T) => {
        Slot::T
    };
    (From) => {
        Slot::From
    };
    (Lane) => {
        Slot::Lane
    };
    ($ty:ident) => {
        Slot::Is(Type::$ty)
    };
}

macro_rules! opcodes {
    ($($variant:ident $text:literal $shape:ident $class:ident ($($arg:ident),*) -> ($($result:ident),*)
       [$($effect:ident)*] [$($promise:ident)*] $(only $($level:ident)*)? $(, $commutative:ident)?;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Opcode { $($variant,)* }

        impl Opcode {
            pub const ALL: &[Opcode] = &[$(Opcode::$variant),*];

            /// The first operation of that name. Those that share one are told apart by their operands.
            #[inline]
            #[allow(unreachable_patterns)]
            pub fn from_name(name: &str) -> Option<Opcode> {
                match name { $($text => Some(Opcode::$variant),)* _ => None }
            }
        }

        static INFO: [OpInfo; Opcode::ALL.len()] = [$(OpInfo {
            name: $text,
            shape: Shape::$shape,
            class: TypeClass::$class,
            args: &[$(slot!($arg)),*],
            results: &[$(slot!($result)),*],
            effects: Effects::empty()$(.union(Effects::$effect))*,
            promises: Promises::empty()$(.union(Promises::$promise))*,
            only: [$(Some([$(Level::$level),*].as_slice()),)? None][0],
            commutative: [$($commutative,)? false][0],
        },)*];
    };
}

const COMMUTES: bool = true;

opcodes! {
//  variant        text              shape        T          typing                  effects          promises
    Add            "add"             Plain        Int        (T, T) -> (T)           []               [NSW NUW], COMMUTES;
    Sub            "sub"             Plain        Int        (T, T) -> (T)           []               [NSW NUW];
    Mul            "mul"             Plain        Int        (T, T) -> (T)           []               [NSW NUW], COMMUTES;
    SDiv           "sdiv"            Plain        Bytes      (T, T) -> (T)           [MAY_TRAP]       [UNCHECKED EXACT];
    UDiv           "udiv"            Plain        Bytes      (T, T) -> (T)           [MAY_TRAP]       [UNCHECKED EXACT];
    SRem           "srem"            Plain        Bytes      (T, T) -> (T)           [MAY_TRAP]       [UNCHECKED];
    URem           "urem"            Plain        Bytes      (T, T) -> (T)           [MAY_TRAP]       [UNCHECKED];
    SMulHigh       "smul_high"       Plain        Bytes      (T, T) -> (T)           []               [], COMMUTES;
    UMulHigh       "umul_high"       Plain        Bytes      (T, T) -> (T)           []               [], COMMUTES;
    SAddOverflow   "sadd_overflow"   Plain        Bytes      (T, T) -> (T, I1)       []               [], COMMUTES;
    UAddOverflow   "uadd_overflow"   Plain        Bytes      (T, T) -> (T, I1)       []               [], COMMUTES;
    SSubOverflow   "ssub_overflow"   Plain        Bytes      (T, T) -> (T, I1)       []               [];
    USubOverflow   "usub_overflow"   Plain        Bytes      (T, T) -> (T, I1)       []               [];
    SMulOverflow   "smul_overflow"   Plain        Bytes      (T, T) -> (T, I1)       []               [], COMMUTES;
    UMulOverflow   "umul_overflow"   Plain        Bytes      (T, T) -> (T, I1)       []               [], COMMUTES;
    And            "and"             Plain        Int        (T, T) -> (T)           []               [], COMMUTES;
    Or             "or"              Plain        Int        (T, T) -> (T)           []               [DISJOINT], COMMUTES;
    Xor            "xor"             Plain        Int        (T, T) -> (T)           []               [], COMMUTES;
    Shl            "shl"             Plain        Bytes      (T, T) -> (T)           []               [NSW NUW UNCHECKED];
    LShr           "lshr"            Plain        Bytes      (T, T) -> (T)           []               [UNCHECKED];
    AShr           "ashr"            Plain        Bytes      (T, T) -> (T)           []               [UNCHECKED];
    Rotl           "rotl"            Plain        Bytes      (T, T) -> (T)           []               [];
    Rotr           "rotr"            Plain        Bytes      (T, T) -> (T)           []               [];
    SMin           "smin"            Plain        Bytes      (T, T) -> (T)           []               [], COMMUTES;
    SMax           "smax"            Plain        Bytes      (T, T) -> (T)           []               [], COMMUTES;
    UMin           "umin"            Plain        Bytes      (T, T) -> (T)           []               [], COMMUTES;
    UMax           "umax"            Plain        Bytes      (T, T) -> (T)           []               [], COMMUTES;
    Abs            "abs"             Plain        Bytes      (T) -> (T)              []               [];
    Clz            "clz"             Plain        Bytes      (T) -> (T)              []               [UNCHECKED];
    Ctz            "ctz"             Plain        Bytes      (T) -> (T)              []               [UNCHECKED];
    Popcount       "popcount"        Plain        Bytes      (T) -> (T)              []               [];
    Bswap          "bswap"           Plain        Bytes      (T) -> (T)              []               [];
    FAdd           "fadd"            Plain        Float      (T, T) -> (T)           []               [], COMMUTES;
    FSub           "fsub"            Plain        Float      (T, T) -> (T)           []               [];
    FMul           "fmul"            Plain        Float      (T, T) -> (T)           []               [], COMMUTES;
    FDiv           "fdiv"            Plain        Float      (T, T) -> (T)           []               [];
    FNeg           "fneg"            Plain        Float      (T) -> (T)              []               [];
    FAbs           "fabs"            Plain        Float      (T) -> (T)              []               [];
    Sqrt           "sqrt"            Plain        Float      (T) -> (T)              []               [];
    Copysign       "copysign"        Plain        Float      (T, T) -> (T)           []               [];
    ICmp           "icmp"            IntCompare   Comparable (T, T) -> (I1)          []               [];
    FCmp           "fcmp"            FloatCompare Float      (T, T) -> (I1)          []               [];
    Select         "select"          Plain        Any        (I1, T, T) -> (T)       []               [];

    Trunc          "trunc"           Convert      Int        (From) -> (T)           []               [];
    ZExt           "zext"            Convert      Int        (From) -> (T)           []               [];
    SExt           "sext"            Convert      Int        (From) -> (T)           []               [];
    FpTrunc        "fptrunc"         Convert      Float      (From) -> (T)           []               [];
    FpExt          "fpext"           Convert      Float      (From) -> (T)           []               [];
    SiToFp         "sitofp"          Convert      Float      (From) -> (T)           []               [];
    UiToFp         "uitofp"          Convert      Float      (From) -> (T)           []               [];
    FpToSi         "fptosi"          Convert      Bytes      (From) -> (T)           []               [UNCHECKED];
    FpToUi         "fptoui"          Convert      Bytes      (From) -> (T)           []               [UNCHECKED];
    Bitcast        "bitcast"         Convert      Any        (From) -> (T)           []               [];

    VAdd           "add"             Lanes        Bytes      (T, T) -> (T)           []               [], COMMUTES;
    VSub           "sub"             Lanes        Bytes      (T, T) -> (T)           []               [];
    VMul           "mul"             Lanes        Bytes      (T, T) -> (T)           []               [], COMMUTES;
    VSDiv          "sdiv"            Lanes        Bytes      (T, T) -> (T)           [MAY_TRAP]       [];
    VUDiv          "udiv"            Lanes        Bytes      (T, T) -> (T)           [MAY_TRAP]       [];
    VSRem          "srem"            Lanes        Bytes      (T, T) -> (T)           [MAY_TRAP]       [];
    VURem          "urem"            Lanes        Bytes      (T, T) -> (T)           [MAY_TRAP]       [];
    VSMulHigh      "smul_high"       Lanes        Bytes      (T, T) -> (T)           []               [], COMMUTES;
    VUMulHigh      "umul_high"       Lanes        Bytes      (T, T) -> (T)           []               [], COMMUTES;
    VAnd           "and"             Lanes        Lane       (T, T) -> (T)           []               [], COMMUTES;
    VOr            "or"              Lanes        Lane       (T, T) -> (T)           []               [], COMMUTES;
    VXor           "xor"             Lanes        Lane       (T, T) -> (T)           []               [], COMMUTES;
    VShl           "shl"             Lanes        Bytes      (T, T) -> (T)           []               [UNCHECKED];
    VLShr          "lshr"            Lanes        Bytes      (T, T) -> (T)           []               [UNCHECKED];
    VAShr          "ashr"            Lanes        Bytes      (T, T) -> (T)           []               [UNCHECKED];
    VRotl          "rotl"            Lanes        Bytes      (T, T) -> (T)           []               [];
    VRotr          "rotr"            Lanes        Bytes      (T, T) -> (T)           []               [];
    VSMin          "smin"            Lanes        Bytes      (T, T) -> (T)           []               [], COMMUTES;
    VSMax          "smax"            Lanes        Bytes      (T, T) -> (T)           []               [], COMMUTES;
    VUMin          "umin"            Lanes        Bytes      (T, T) -> (T)           []               [], COMMUTES;
    VUMax          "umax"            Lanes        Bytes      (T, T) -> (T)           []               [], COMMUTES;
    VAbs           "abs"             Lanes        Bytes      (T) -> (T)              []               [];
    VClz           "clz"             Lanes        Bytes      (T) -> (T)              []               [];
    VCtz           "ctz"             Lanes        Bytes      (T) -> (T)              []               [];
    VPopcount      "popcount"        Lanes        Bytes      (T) -> (T)              []               [];
    VBswap         "bswap"           Lanes        Bytes      (T) -> (T)              []               [];
    VFAdd          "fadd"            Lanes        Float      (T, T) -> (T)           []               [], COMMUTES;
    VFSub          "fsub"            Lanes        Float      (T, T) -> (T)           []               [];
    VFMul          "fmul"            Lanes        Float      (T, T) -> (T)           []               [], COMMUTES;
    VFDiv          "fdiv"            Lanes        Float      (T, T) -> (T)           []               [];
    VFNeg          "fneg"            Lanes        Float      (T) -> (T)              []               [];
    VFAbs          "fabs"            Lanes        Float      (T) -> (T)              []               [];
    VSqrt          "sqrt"            Lanes        Float      (T) -> (T)              []               [];
    VCopysign      "copysign"        Lanes        Float      (T, T) -> (T)           []               [];
    VICmp          "icmp"            Lanes        Bytes      (T, T) -> (T)           []               [];
    VFCmp          "fcmp"            Lanes        Float      (T, T) -> (T)           []               [];
    VSelect        "select"          Lanes        Lane       (T, T, T) -> (T)        []               [];
    VTrunc         "trunc"           Lanes        Bytes      (From) -> (T)           []               [];
    VZExt          "zext"            Lanes        Bytes      (From) -> (T)           []               [];
    VSExt          "sext"            Lanes        Bytes      (From) -> (T)           []               [];
    VFpTrunc       "fptrunc"         Lanes        Float      (From) -> (T)           []               [];
    VFpExt         "fpext"           Lanes        Float      (From) -> (T)           []               [];
    VSiToFp        "sitofp"          Lanes        Float      (From) -> (T)           []               [];
    VUiToFp        "uitofp"          Lanes        Float      (From) -> (T)           []               [];
    VFpToSi        "fptosi"          Lanes        Bytes      (From) -> (T)           []               [UNCHECKED];
    VFpToUi        "fptoui"          Lanes        Bytes      (From) -> (T)           []               [UNCHECKED];
    SAddSat        "sadd_sat"        Lanes        Bytes      (T, T) -> (T)           []               [], COMMUTES;
    UAddSat        "uadd_sat"        Lanes        Bytes      (T, T) -> (T)           []               [], COMMUTES;
    SSubSat        "ssub_sat"        Lanes        Bytes      (T, T) -> (T)           []               [];
    USubSat        "usub_sat"        Lanes        Bytes      (T, T) -> (T)           []               [];
    Splat          "splat"           Lanes        Lane       (Lane) -> (T)           []               [];
    Vector         "vector"          Lanes        Lane       () -> (T)               []               [];
    Extract        "extract"         Lanes        Lane       (T, I64) -> (Lane)      []               [];
    Insert         "insert"          Lanes        Lane       (T, Lane, I64) -> (T)   []               [];
    Shuffle        "shuffle"         Lanes        Lane       (T, T) -> (T)           []               [];
    Bitmask        "bitmask"         Lanes        Lane       (T) -> (I32)            []               [];
    Reduce         "reduce"          Lanes        Lane       (T) -> (Lane)           []               [];
    LowHalf        "low_half"        Plain        None       (V256) -> (V128)        []               [];
    HighHalf       "high_half"       Plain        None       (V256) -> (V128)        []               [];
    Concat         "concat"          Plain        None       (V128, V128) -> (V256)  []               [];
    Native         "(native)"        Native       Any        () -> (T)               []               [] only;

    Address        "address"         Symbol       None       () -> (Ptr)             []               [];
    BlockAddress   "block_address"   Block        None       () -> (Ptr)             []               [] only Bir Lir;
    Offset         "offset"          Memory       None       () -> (Ptr)             []               [];
    Load           "load"            Memory       Any        () -> (T)               [READS]          [IMMUTABLE];
    Store          "store"           Memory       Any        (T) -> ()               [WRITES]         [NO_BARRIER];
    AtomicSwap     "atomic_swap"     Memory       Atomic     (T) -> (T)              [READS WRITES]   [];
    AtomicAdd      "atomic_add"      Memory       Bytes      (T) -> (T)              [READS WRITES]   [];
    AtomicAnd      "atomic_and"      Memory       Bytes      (T) -> (T)              [READS WRITES]   [];
    AtomicOr       "atomic_or"       Memory       Bytes      (T) -> (T)              [READS WRITES]   [];
    AtomicXor      "atomic_xor"      Memory       Bytes      (T) -> (T)              [READS WRITES]   [];
    AtomicCas      "atomic_cas"      Memory       Atomic     (T, T) -> (T)           [READS WRITES]   [];
    Fence          "fence"           Fence        None       () -> ()                [READS WRITES]   [];
    Prefetch       "prefetch"        Memory       None       () -> ()                [WRITES]         [];
    MemCopy        "memcpy"          Plain        None       (Ptr, Ptr, I64) -> ()   [READS WRITES]   [];
    MemMove        "memmove"         Plain        None       (Ptr, Ptr, I64) -> ()   [READS WRITES]   [];
    MemSet         "memset"          Plain        None       (Ptr, I8, I64) -> ()    [WRITES]         [];
    StackSlot      "stack_slot"      Slot         None       () -> (Ptr)             [PINNED]         [];
    StackAlloc     "stack_alloc"     Alloc        None       (I64) -> (Ptr)          [READS WRITES]   [];
    StackSave      "stack_save"      Plain        None       () -> (Ptr)             [READS PINNED]   [];
    StackRestore   "stack_restore"   Plain        None       (Ptr) -> ()             [WRITES]         [];
    VaStart        "va_start"        Plain        None       (Ptr) -> ()             [WRITES]         [];
    VaArg          "va_arg"          Plain        Promoted   (Ptr) -> (T)            [READS WRITES]   [];
    CCall          "ccall"           Call         None       () -> ()                [READS WRITES MAY_TRAP] [TAIL];
    Syscall        "syscall"         Plain        None       (I64, I64, I64, I64, I64, I64, I64) -> (I64) [READS WRITES] [];
    CycleCounter   "cycle_counter"   Plain        None       () -> (I64)             [READS WRITES]   [];
    ExecutionFence "execution_fence" Plain        None       () -> ()                [READS WRITES]   [];
    Pause          "pause"           Plain        None       () -> ()                [READS WRITES]   [];

    Context        "context"         Plain        None       () -> (Ptr)             []               [] only Bir Lir;
    HeapPointer    "heap_pointer"    Plain        None       () -> (Ptr)             [READS PINNED]   [] only Bir Lir;
    SetHeapPointer "set_heap_pointer" Plain       None       (Ptr) -> ()             [WRITES]         [] only Bir Lir;
    HeapAlloc      "heap_alloc"      Plain        None       (I64) -> (Ref)          [READS WRITES MAY_TRAP] [] only Bir Lir;
    FrameSlot      "frame_slot"      Layout       None       () -> (Ptr)             [PINNED]         [] only Bir Lir;
    FrameBase      "frame_base"      Plain        None       () -> (Ptr)             [PINNED]         [] only Bir Lir;
    SetFrameBase   "set_frame_base"  Plain        None       (Ptr) -> ()             [WRITES PINNED]  [] only Bir Lir;
    DescriptorWord "descriptor_word" Plain        None       (Ptr, I64) -> (I32)     [READS]          [] only Lir;

    Jump           "jump"            Jump         None       () -> ()                [TERMINATOR]     [];
    Branch         "branch"          Branch       None       (I1) -> ()              [TERMINATOR]     [];
    Switch         "switch"          Switch       Bytes      (T) -> ()               [TERMINATOR]     [];
    JumpIndirect   "jump_indirect"   JumpIndirect None       (Ptr) -> ()             [TERMINATOR]     [] only Bir Lir;
    Return         "return"          Return       None       () -> ()                [TERMINATOR]     [];
    Halt           "halt"            Plain        None       (I32) -> ()             [TERMINATOR READS WRITES] [];
    Trap           "trap"            Trap         None       () -> ()                [TERMINATOR MAY_TRAP] [];
    Unreachable    "unreachable"     Plain        None       () -> ()                [TERMINATOR]     [];

    Call           "call"            Call         None       () -> ()                [TERMINATOR READS WRITES MAY_TRAP] [SUSPENDS CONTROL NO_TAIL] only Cir Bir;
    TailCall       "tail_call"       Call         None       () -> ()                [TERMINATOR READS WRITES MAY_TRAP] [CONTROL] only Cir Bir;
    PushPrompt     "push_prompt"     Prompt       None       (Ref) -> ()             [TERMINATOR READS WRITES MAY_TRAP] [CONTROL] only Bir;
    CaptureCont    "capture_cont"    Control      None       (Ref) -> ()             [TERMINATOR READS WRITES MAY_TRAP] [CONTROL] only Bir;
    RestoreCont    "restore_cont"    Call         None       () -> ()                [TERMINATOR READS WRITES MAY_TRAP] [CONTROL] only Bir;
    TailRestoreCont "tail_restore_cont" Call      None       () -> ()                [TERMINATOR READS WRITES MAY_TRAP] [CONTROL] only Bir;
    Escape         "escape"          Call         None       () -> ()                [TERMINATOR READS WRITES MAY_TRAP] [] only Bir;
    EnterFrame     "enter_frame"     Layout       None       () -> (Ptr)             [WRITES PINNED]  [NOCONTROL] only Cir Bir;
    LeaveFrame     "leave_frame"     Plain        None       () -> ()                [WRITES PINNED]  [] only Cir Bir;
    MakeTagged     "make_tagged"     Tagged       None       () -> (Ref)             [ALLOCATES]      [IMMUTABLE] only Cir Bir;
    BumpAlloc      "bump_alloc"      Layout       None       () -> (Ref)             [ALLOCATES]      [] only Cir Bir;
    AllocArray     "alloc_array"     Plain        Any        (I64) -> (Ref)          [ALLOCATES MAY_TRAP] [] only Cir Bir;
    AllocPinned    "alloc_pinned"    Plain        Any        (I64) -> (Ref)          [ALLOCATES MAY_TRAP] [] only Cir Bir;
    TagOf          "tag_of"          Plain        None       (Ref) -> (I32)          [READS]          [] only Cir Bir;
    GetField       "get_field"       Plain        Any        (Ref, I64) -> (T)       [READS]          [] only Cir Bir;
    ArrayLength    "array_length"    Plain        None       (Ref) -> (I64)          [READS]          [] only Cir Bir;
    StaticRef      "static_ref"      Symbol       None       () -> (Ref)             []               [] only Cir Bir;
    GetGlobal      "get_global"      Symbol       None       () -> (Ref)             [READS]          [] only Cir Bir;
    SetGlobal      "set_global"      Symbol       None       (Ref) -> ()             [WRITES]         [] only Cir Bir;
    MakeRoot       "make_root"       Plain        None       (Ref) -> (Ptr)          [READS WRITES MAY_TRAP] [] only Cir Bir;
    FreeRoot       "free_root"       Plain        None       (Ptr) -> ()             [READS WRITES]   [] only Cir Bir;
    Lend           "lend"            Plain        None       (Ref) -> (Ptr)          [READS WRITES MAY_TRAP] [] only Cir Bir;
    TakeBack       "take_back"       Plain        None       (Ref, Ptr) -> ()        [READS WRITES]   [] only Cir Bir;
    Collect        "collect"         Plain        None       () -> ()                [READS WRITES MAY_TRAP] [] only Cir Bir;
    Asm            "asm"             Asm          None       () -> ()                [READS WRITES MAY_TRAP] [] only Cir Bir;

    Var            "var"             Var          None       () -> ()                [ALLOCATES]      [] only Cir;
    Get            "get"             Inferred     None       () -> ()                [READS]          [] only Cir;
    Set            "set"             Inferred     None       () -> ()                [WRITES]         [] only Cir;
    AddressOf      "address_of"      Inferred     None       () -> ()                [WRITES PINNED]  [] only Cir;
    Cast           "cast"            Typed        None       () -> ()                []               [] only Cir;
    Construct      "construct"       Construct    None       () -> ()                [ALLOCATES]      [] only Cir;
    Field          "field"           Member       None       () -> ()                [READS]          [] only Cir;
    SetField       "set_field"       Member       None       () -> ()                [WRITES]         [] only Cir;
    MakeArray      "make_array"      Typed        None       () -> ()                [ALLOCATES MAY_TRAP] [] only Cir;
    ArrayGet       "array_get"       Inferred     None       () -> ()                [READS MAY_TRAP] [UNCHECKED] only Cir;
    ArraySet       "array_set"       Inferred     None       () -> ()                [WRITES MAY_TRAP] [UNCHECKED] only Cir;
    ArrayCopy      "array_copy"      Inferred     None       () -> ()                [READS WRITES MAY_TRAP] [] only Cir;
    NotNull        "not_null"        Plain        None       (Ref) -> ()             [MAY_TRAP]       [] only Cir;
    Fun            "fun"             Fun          None       () -> (Ref)             [ALLOCATES]      [] only Cir;
    Closure        "closure"         Symbol       None       () -> (Ref)             []               [] only Cir;
    Apply          "call"            Apply        None       () -> ()                [TERMINATOR READS WRITES MAY_TRAP] [CONTROL NO_TAIL] only Cir;
    TailApply      "tail_call"       Apply        None       () -> ()                [TERMINATOR READS WRITES MAY_TRAP] [CONTROL] only Cir;
    Prompt         "prompt"          Handled      None       () -> ()                [TERMINATOR READS WRITES MAY_TRAP] [CONTROL] only Cir;
    Control        "control"         Control      None       () -> ()                [TERMINATOR READS WRITES MAY_TRAP] [CONTROL] only Cir;
    Resume         "resume"          Apply        None       () -> ()                [TERMINATOR READS WRITES MAY_TRAP] [CONTROL NO_TAIL] only Cir;
    TailResume     "tail_resume"     Apply        None       () -> ()                [TERMINATOR READS WRITES MAY_TRAP] [CONTROL] only Cir;

    InlineAsm      "inline_asm"      Asm          None       () -> ()                [READS WRITES MAY_TRAP] [] only Lir;
    PushFrame      "push_frame"      PushFrame    None       () -> ()                [WRITES PINNED]  [] only Lir;
    PopFrame       "pop_frame"       Plain        None       () -> ()                [WRITES PINNED]  [] only Lir;
    JumpFunction   "jump"            Call         None       () -> ()                [TERMINATOR READS WRITES MAY_TRAP] [SUSPENDS] only Lir;
    ReturnDispatch "return_dispatch" Return       None       () -> ()                [TERMINATOR]     [] only Lir;
}

const TAIL_FORMS: [(Opcode, Opcode); 4] = [
    (Opcode::Call, Opcode::TailCall),
    (Opcode::Apply, Opcode::TailApply),
    (Opcode::Resume, Opcode::TailResume),
    (Opcode::RestoreCont, Opcode::TailRestoreCont),
];

impl Opcode {
    #[inline]
    pub fn info(self) -> &'static OpInfo {
        &INFO[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.info().name
    }

    #[inline]
    pub fn is_terminator(self) -> bool {
        self.info().effects.contains(Effects::TERMINATOR)
    }

    #[inline]
    pub fn is_legal_at(self, level: Level) -> bool {
        self.info().only.is_none_or(|levels| levels.contains(&level))
    }

    /// Whether it starts what a `leave_frame` ends.
    #[inline]
    pub fn opens_frame(self) -> bool {
        matches!(self, Opcode::EnterFrame | Opcode::AddressOf)
    }

    /// Whether it leaves its function for good, with results or a tail call.
    #[inline]
    pub fn is_exit(self) -> bool {
        matches!(self, Opcode::Return | Opcode::Escape) || self.out_of_tail_position().is_some()
    }

    /// Whether it runs other code of the program.
    #[inline]
    pub fn is_call(self) -> bool {
        matches!(
            self.info().shape,
            Shape::Call | Shape::Apply | Shape::Prompt | Shape::Handled | Shape::Control
        )
    }

    /// The form of a call that returns in its caller's stead, if it has one.
    pub fn in_tail_position(self) -> Option<Opcode> {
        TAIL_FORMS.iter().find(|forms| forms.0 == self).map(|forms| forms.1)
    }

    /// The form of a tail call that comes back; `None` if this is no tail call.
    pub fn out_of_tail_position(self) -> Option<Opcode> {
        TAIL_FORMS.iter().find(|forms| forms.1 == self).map(|forms| forms.0)
    }

    /// The convention that an operation of the `Call` shape calls by.
    #[inline]
    pub fn convention(self) -> Convention {
        if self == Opcode::CCall { Convention::C } else { Convention::Cbx }
    }

    /// What an indirect operation of the `Call` shape takes first: a function, or a continuation.
    #[inline]
    pub fn callee_type(self) -> Type {
        if matches!(self, Opcode::RestoreCont | Opcode::TailRestoreCont) { Type::Ref } else { Type::Ptr }
    }

    /// The orders that an operation of the `Memory` or `Fence` shape may carry.
    #[inline]
    pub fn orders(self) -> &'static [Order] {
        use Order::*;
        let info = self.info();
        match (info.effects.contains(Effects::READS), info.effects.contains(Effects::WRITES)) {
            (true, true) => &[Relaxed, Acquire, Release, AcqRel, SeqCst],
            _ if info.class == TypeClass::None => &[Plain],
            (true, false) => &[Plain, Volatile, Relaxed, Acquire, SeqCst],
            (false, _) => &[Plain, Volatile, Relaxed, Release, SeqCst],
        }
    }

    /// Whether this conversion takes a `from` to a `to`.
    pub fn converts(self, from: Type, to: Type) -> bool {
        self.info().class.contains(to)
            && match self {
                Opcode::Trunc => from.is_int() && from.bits() > to.bits(),
                Opcode::ZExt | Opcode::SExt => from.is_int() && from.bits() < to.bits(),
                Opcode::FpTrunc => from.is_float() && from.bits() > to.bits(),
                Opcode::FpExt => from.is_float() && from.bits() < to.bits(),
                Opcode::SiToFp | Opcode::UiToFp => from.is_int(),
                Opcode::FpToSi | Opcode::FpToUi => from.is_float(),
                Opcode::Bitcast => from.bits() == to.bits() && from.is_int() != to.is_int(),
                _ => false,
            }
    }
}

impl std::fmt::Display for Opcode {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(self.name())
    }
}
