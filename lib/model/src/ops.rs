//! The machine operations. The last column is how often each accesses memory.

use crate::{MOST_REGISTERS, TEMPORARY, first};
use xlower_ir::{Attr, Opcode};
use xlower_machine::roles::*;
use xlower_machine::{Cond, Operand, operations};

const UNARY: [Operand; 2] = [DEF, USE];
const BINARY: [Operand; 3] = [DEF, USE, USE];

operations! { u32;
    Load           "load"            [DEF],       [] => 1;
    Store          "store"           [USE],       [] => 1;
    Move           "mov"             UNARY,       [] => 0;
    Address        "addr"            [DEF],       [] => 0;
    ThreadLocal    "thread_local"    [DEF],       [] => 0;

    Add            "add"             BINARY,      [] => 0;
    Sub            "sub"             BINARY,      [] => 0;
    Mul            "mul"             BINARY,      [] => 0;
    SDiv           "sdiv"            BINARY,      [] => 0;
    UDiv           "udiv"            BINARY,      [] => 0;
    SRem           "srem"            BINARY,      [] => 0;
    URem           "urem"            BINARY,      [] => 0;
    SMulHigh       "smul_high"       BINARY,      [] => 0;
    UMulHigh       "umul_high"       BINARY,      [] => 0;
    And            "and"             BINARY,      [] => 0;
    Or             "or"              BINARY,      [] => 0;
    Xor            "xor"             BINARY,      [] => 0;
    Shl            "shl"             BINARY,      [] => 0;
    LShr           "lshr"            BINARY,      [] => 0;
    AShr           "ashr"            BINARY,      [] => 0;
    Rotl           "rotl"            BINARY,      [] => 0;
    Rotr           "rotr"            BINARY,      [] => 0;
    SMin           "smin"            BINARY,      [] => 0;
    SMax           "smax"            BINARY,      [] => 0;
    UMin           "umin"            BINARY,      [] => 0;
    UMax           "umax"            BINARY,      [] => 0;
    FAdd           "fadd"            BINARY,      [] => 0;
    FSub           "fsub"            BINARY,      [] => 0;
    FMul           "fmul"            BINARY,      [] => 0;
    FDiv           "fdiv"            BINARY,      [] => 0;
    Copysign       "copysign"        BINARY,      [] => 0;
    SAddOverflow   "sadd_overflow"   BINARY,      [WRITES_FLAGS] => 0;
    UAddOverflow   "uadd_overflow"   BINARY,      [WRITES_FLAGS] => 0;
    SSubOverflow   "ssub_overflow"   BINARY,      [WRITES_FLAGS] => 0;
    USubOverflow   "usub_overflow"   BINARY,      [WRITES_FLAGS] => 0;
    SMulOverflow   "smul_overflow"   BINARY,      [WRITES_FLAGS] => 0;
    UMulOverflow   "umul_overflow"   BINARY,      [WRITES_FLAGS] => 0;
    Abs            "abs"             UNARY,       [] => 0;
    Clz            "clz"             UNARY,       [] => 0;
    Ctz            "ctz"             UNARY,       [] => 0;
    Popcount       "popcount"        UNARY,       [] => 0;
    Bswap          "bswap"           UNARY,       [] => 0;
    FNeg           "fneg"            UNARY,       [] => 0;
    FAbs           "fabs"            UNARY,       [] => 0;
    Sqrt           "sqrt"            UNARY,       [] => 0;
    ZExt           "zext"            UNARY,       [] => 0;
    SExt           "sext"            UNARY,       [] => 0;
    SExtBit        "sext_bit"        UNARY,       [] => 0;
    FpTrunc        "fptrunc"         UNARY,       [] => 0;
    FpExt          "fpext"           UNARY,       [] => 0;
    SiToFp         "sitofp"          UNARY,       [] => 0;
    UiToFp         "uitofp"          UNARY,       [] => 0;
    FpToSi         "fptosi"          UNARY,       [] => 0;
    FpToUi         "fptoui"          UNARY,       [] => 0;

    Cmp            "cmp"             [USE, USE],  [WRITES_FLAGS] => 0;
    Set            "set"             [DEF],       [READS_FLAGS] => 0;
    Select         "select"          BINARY,      [READS_FLAGS] => 0;

    AtomicSwap     "atomic_swap"     UNARY,       [] => 2;
    AtomicAdd      "atomic_add"      UNARY,       [] => 2;
    AtomicAnd      "atomic_and"      UNARY,       [] => 2;
    AtomicOr       "atomic_or"       UNARY,       [] => 2;
    AtomicXor      "atomic_xor"      UNARY,       [] => 2;
    AtomicCas      "atomic_cas"      [DEF, USE.in_reg(TEMPORARY), USE], [] => 2;
    Fence          "fence"           [],          [] => 0;
    Prefetch       "prefetch"        [],          [] => 1;
    StackAlloc     "stack_alloc"     UNARY,       [] => 0;
    StackRestore   "stack_restore"   [USE],       [] => 0;
    HeapAlloc      "heap_alloc"      [DEF],       [] => 0;
    SetHeapPointer "set_heap_pointer" [USE],      [] => 0;
    VaStart        "va_start"        [USE],       [] => 1;
    VaArg          "va_arg"          UNARY,       [] => 3;
    DescriptorWord "descriptor_word" BINARY,      [] => 1;
    Syscall        "syscall"         [DEF],       [] => 7;
    CycleCounter   "cycle_counter"   [DEF],       [] => 0;
    ExecutionFence "execution_fence" [],          [] => 0;
    Pause          "pause"           [],          [] => 0;

    Params         "params"          [],          [] => 0;
    Call           "call"            [],          [CALL WRITES_FLAGS] clobbers first(MOST_REGISTERS) => 0;
    TailCall       "jmp"             [],          [LEAVES] => 0;
    Switch         "switch_stack"    [],          [LEAVES] => 0;
    Return         "ret"             [],          [LEAVES] => 0;
    Jump           "jmp"             [],          [JUMP] => 0;
    Branch         "br"              [],          [BRANCH READS_FLAGS] => 0;
    JumpTable      "jmp"             [USE],       [] => 0;
    JumpIndirect   "jmp"             [USE],       [INDIRECT] => 0;
    Unreachable    "unreachable"     [],          [] => 0;
}

/// The operation that has the name of this one of the IR's.
pub fn named(opcode: Opcode) -> Op {
    OPS[INFO.iter().position(|info| info.name == opcode.info().name).expect("the table has it")]
}

/// In pairs of opposites: the IR's ten for integers, its fourteen for floats, and two after arithmetic.
#[rustfmt::skip]
const CONDITIONS: [&str; 26] = [
    "eq", "ne", "slt", "sge", "sgt", "sle", "ult", "uge", "ugt", "ule",
    "oeq", "une", "one", "ueq", "olt", "uge", "ole", "ugt", "ogt", "ule", "oge", "ult", "ord", "uno",
    "overflow", "no_overflow",
];

pub const NOT_EQUAL: Cond = Cond(1);
pub const OVERFLOW: Cond = Cond(24);

pub fn cond(attr: Attr) -> Cond {
    let found = match attr {
        Attr::IntCond(cond) => CONDITIONS.iter().position(|&name| name == cond.name()),
        Attr::FloatCond(cond) => CONDITIONS.iter().rposition(|&name| name == cond.name()),
        _ => None,
    };
    Cond(found.expect("a comparison has one of these") as u8)
}

pub fn cond_name(cond: Cond) -> &'static str {
    CONDITIONS[usize::from(cond.0)]
}
