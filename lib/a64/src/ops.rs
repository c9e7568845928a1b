//! The machine operations: one row each for its operands, its effects and how it is encoded.

use crate::abi;
use crate::registers::{self, FP, X};
use crate::words::*;
use Form::*;
use xlower_machine::roles::*;
use xlower_machine::{Operand, RegSet, Width, operations};

/// How an operation becomes instructions. Its registers fill the fields in order.
#[derive(Clone, Copy)]
pub enum Form {
    /// An immediate takes the place of the last register, or else holds the bits of that one's shift or extension.
    /// Without a result, it only sets the flags.
    Arithmetic(Word),
    Logical(Word),
    /// With the zero register as the first source.
    FromZero(Word),
    /// At the instruction's width, and with its condition if it has one.
    Integer(Word),
    Float(Word),
    /// It has only one size, or no operands.
    Plain(Word),
    /// Between an integer of the instruction's width and a float of this one.
    Convert(Word, Width),
    /// On lanes of the instruction's width.
    Lanes(Word),
    /// With its immediate in the field that starts at this bit.
    Field(Word, u32),
    /// The result starts as the first source. An immediate says which lane changes.
    Merge(Word),
    /// A loop that stores what this makes of the old value and the operand.
    Atomic(Option<Word>),
    /// The encoder has a case for it.
    Special,
}

const UNARY: [Operand; 2] = [DEF, USE];
const BINARY: [Operand; 3] = [DEF, USE, USE];
const SYSCALL: [Operand; 8] = [
    DEF.in_reg(X[0]),
    USE.in_reg(X[8]),
    USE.in_reg(X[0]),
    USE.in_reg(X[1]),
    USE.in_reg(X[2]),
    USE.in_reg(X[3]),
    USE.in_reg(X[4]),
    USE.in_reg(X[5]),
];
const CALLER_SAVED: RegSet = registers::ALL.minus(abi::C.callee_saved);

operations! { Form;
    Load           "load"          [DEF],                [] => Special;
    Store          "store"         [USE],                [] => Special;
    LoadAcquire    "load_acquire"  [DEF],                [] => Special;
    StoreRelease   "store_release" [USE],                [] => Special;
    Address        "address"       [DEF],                [] => Special;
    ZeroExtend     "uxt"           UNARY,                [] => Special;
    SignExtend32   "sxt32"         UNARY,                [] => Special;
    SignExtend64   "sxt64"         UNARY,                [] => Special;
    SignExtendBit  "sxt_bit"       UNARY,                [] => Special;

    Add            "add"           BINARY,               [] => Arithmetic(ADD);
    Sub            "sub"           BINARY,               [] => Arithmetic(SUB);
    AddExtended    "add_extended"  BINARY,               [] => Arithmetic(ADD_EXT);
    AddForFlags    "adds"          BINARY,               [WRITES_FLAGS] => Arithmetic(ADDS);
    SubForFlags    "subs"          BINARY,               [WRITES_FLAGS] => Arithmetic(SUBS);
    Cmp            "cmp"           [USE, USE],           [WRITES_FLAGS] => Arithmetic(SUBS);
    And            "and"           BINARY,               [] => Logical(AND);
    AndNot         "bic"           BINARY,               [] => Logical(BIC);
    Or             "orr"           BINARY,               [] => Logical(ORR);
    Xor            "eor"           BINARY,               [] => Logical(EOR);
    Test           "tst"           [USE, USE],           [WRITES_FLAGS] => Logical(ANDS);
    Neg            "neg"           UNARY,                [] => FromZero(SUB);
    Not            "mvn"           UNARY,                [] => FromZero(ORN);
    Mul            "mul"           BINARY,               [] => Integer(MUL);
    MulAdd         "madd"          [DEF, USE, USE, USE], [] => Integer(MADD);
    MulSub         "msub"          [DEF, USE, USE, USE], [] => Integer(MSUB);
    SMulHigh       "smulh"         BINARY,               [] => Plain(SMULH);
    UMulHigh       "umulh"         BINARY,               [] => Plain(UMULH);
    SDiv           "sdiv"          BINARY,               [] => Integer(SDIV);
    UDiv           "udiv"          BINARY,               [] => Integer(UDIV);
    Shl            "lsl"           BINARY,               [] => Integer(LSL);
    Shr            "lsr"           BINARY,               [] => Integer(LSR);
    Sar            "asr"           BINARY,               [] => Integer(ASR);
    Ror            "ror"           BINARY,               [] => Integer(ROR);
    ShlImm         "lsl"           UNARY,                [] => Special;
    SarImm         "asr"           UNARY,                [] => Special;
    RorImm         "ror"           UNARY,                [] => Special;
    // The immediate is the mask of the bits that it brings down.
    Extract        "ubfx"          UNARY,                [] => Special;
    Bswap32        "rev"           UNARY,                [] => Plain(REV_W);
    Bswap64        "rev"           UNARY,                [] => Plain(REV_X);
    ReverseBits    "rbit"          UNARY,                [] => Integer(RBIT);
    Clz            "clz"           UNARY,                [] => Integer(CLZ);
    Popcount       "popcount"      UNARY,                [] => Special;
    Set            "cset"          [DEF],                [READS_FLAGS] => Special;
    Select         "csel"          BINARY,               [READS_FLAGS] => Integer(CSEL);

    FAdd           "fadd"          BINARY,               [] => Float(FADD);
    FSub           "fsub"          BINARY,               [] => Float(FSUB);
    FMul           "fmul"          BINARY,               [] => Float(FMUL);
    FDiv           "fdiv"          BINARY,               [] => Float(FDIV);
    FNeg           "fneg"          UNARY,                [] => Float(FNEG);
    FAbs           "fabs"          UNARY,                [] => Float(FABS);
    Sqrt           "fsqrt"         UNARY,                [] => Float(FSQRT);
    FSelect        "fcsel"         BINARY,               [READS_FLAGS] => Float(FCSEL);
    FCmp           "fcmp"          [USE, USE],           [WRITES_FLAGS] => Special;
    // It counts unordered operands as equal.
    FCmpLoosely    "fcmp_loosely"  [USE, USE],           [WRITES_FLAGS] => Special;
    FExtend        "fcvt"          UNARY,                [] => Plain(FCVT_UP);
    FRound         "fcvt"          UNARY,                [] => Plain(FCVT_DOWN);
    SignedToF32    "scvtf32"       UNARY,                [] => Convert(SCVTF, Width::W32);
    SignedToF64    "scvtf64"       UNARY,                [] => Convert(SCVTF, Width::W64);
    UnsignedToF32  "ucvtf32"       UNARY,                [] => Convert(UCVTF, Width::W32);
    UnsignedToF64  "ucvtf64"       UNARY,                [] => Convert(UCVTF, Width::W64);
    F32ToSigned    "fcvtzs32"      UNARY,                [] => Convert(FCVTZS, Width::W32);
    F64ToSigned    "fcvtzs64"      UNARY,                [] => Convert(FCVTZS, Width::W64);
    F32ToUnsigned  "fcvtzu32"      UNARY,                [] => Convert(FCVTZU, Width::W32);
    F64ToUnsigned  "fcvtzu64"      UNARY,                [] => Convert(FCVTZU, Width::W64);
    Reinterpret    "fmov"          UNARY,                [] => Special;

    VAdd           "add"           BINARY,               [] => Lanes(VADD);
    VSub           "sub"           BINARY,               [] => Lanes(VSUB);
    VMul           "mul"           BINARY,               [] => Lanes(VMUL);
    Cmeq           "cmeq"          BINARY,               [] => Lanes(CMEQ);
    Cmgt           "cmgt"          BINARY,               [] => Lanes(CMGT);
    Cmge           "cmge"          BINARY,               [] => Lanes(CMGE);
    Cmhi           "cmhi"          BINARY,               [] => Lanes(CMHI);
    Cmhs           "cmhs"          BINARY,               [] => Lanes(CMHS);
    Smax           "smax"          BINARY,               [] => Lanes(SMAX);
    Smin           "smin"          BINARY,               [] => Lanes(SMIN);
    Umax           "umax"          BINARY,               [] => Lanes(UMAX);
    Umin           "umin"          BINARY,               [] => Lanes(UMIN);
    Sqadd          "sqadd"         BINARY,               [] => Lanes(SQADD);
    Uqadd          "uqadd"         BINARY,               [] => Lanes(UQADD);
    Sqsub          "sqsub"         BINARY,               [] => Lanes(SQSUB);
    Uqsub          "uqsub"         BINARY,               [] => Lanes(UQSUB);
    Sshl           "sshl"          BINARY,               [] => Lanes(SSHL);
    Ushl           "ushl"          BINARY,               [] => Lanes(USHL);
    Zip1           "zip1"          BINARY,               [] => Lanes(ZIP1);
    Zip2           "zip2"          BINARY,               [] => Lanes(ZIP2);
    Uzp1           "uzp1"          BINARY,               [] => Lanes(UZP1);
    Uzp2           "uzp2"          BINARY,               [] => Lanes(UZP2);
    VAbs           "abs"           UNARY,                [] => Lanes(VABS);
    VNeg           "neg"           UNARY,                [] => Lanes(VNEG);
    VClz           "clz"           UNARY,                [] => Lanes(VCLZ);
    Uaddlp         "uaddlp"        UNARY,                [] => Lanes(UADDLP);
    Addv           "addv"          UNARY,                [] => Lanes(VADDV);
    Smaxv          "smaxv"         UNARY,                [] => Lanes(SMAXV);
    Sminv          "sminv"         UNARY,                [] => Lanes(SMINV);
    Umaxv          "umaxv"         UNARY,                [] => Lanes(UMAXV);
    Uminv          "uminv"         UNARY,                [] => Lanes(UMINV);
    VAnd           "and"           BINARY,               [] => Plain(VAND);
    VBic           "bic"           BINARY,               [] => Plain(VBIC);
    VOrr           "orr"           BINARY,               [] => Plain(VORR);
    VEor           "eor"           BINARY,               [] => Plain(VEOR);
    Bsl            "bsl"           [DEF, USE, LATE, LATE], [TIED] => Merge(BSL);
    VNot           "mvn"           UNARY,                [] => Plain(VNOT);
    VCnt           "cnt"           UNARY,                [] => Plain(VCNT);
    Ext            "ext"           BINARY,               [] => Field(EXT, 11);
    Tbl            "tbl"           BINARY,               [] => Plain(TBL);
    VFadd          "fadd"          BINARY,               [] => Float(VFADD);
    VFsub          "fsub"          BINARY,               [] => Float(VFSUB);
    VFmul          "fmul"          BINARY,               [] => Float(VFMUL);
    VFdiv          "fdiv"          BINARY,               [] => Float(VFDIV);
    Fcmeq          "fcmeq"         BINARY,               [] => Float(FCMEQ);
    Fcmge          "fcmge"         BINARY,               [] => Float(FCMGE);
    Fcmgt          "fcmgt"         BINARY,               [] => Float(FCMGT);
    VFneg          "fneg"          UNARY,                [] => Float(VFNEG);
    VFabs          "fabs"          UNARY,                [] => Float(VFABS);
    VFsqrt         "fsqrt"         UNARY,                [] => Float(VFSQRT);
    VScvtf         "scvtf"         UNARY,                [] => Float(VSCVTF);
    VUcvtf         "ucvtf"         UNARY,                [] => Float(VUCVTF);
    VFcvtzs        "fcvtzs"        UNARY,                [] => Float(VFCVTZS);
    VFcvtzu        "fcvtzu"        UNARY,                [] => Float(VFCVTZU);
    Fcvtl          "fcvtl"         UNARY,                [] => Plain(FCVTL);
    Fcvtn          "fcvtn"         UNARY,                [] => Plain(FCVTN);
    VShl           "shl"           UNARY,                [] => Field(VSHL, 16);
    Ushr           "ushr"          UNARY,                [] => Field(USHR, 16);
    Sshr           "sshr"          UNARY,                [] => Field(SSHR, 16);
    DupIn          "dup"           UNARY,                [] => Field(DUP_IN, 16);
    DupLane        "dup"           UNARY,                [] => Field(DUP_LANE, 16);
    InsIn          "ins"           [DEF, USE, LATE],     [TIED] => Merge(INS_IN);
    InsLane        "ins"           [DEF, USE, LATE],     [TIED] => Merge(INS_LANE);
    UmovW          "umov"          UNARY,                [] => Field(UMOV_W, 16);
    UmovX          "umov"          UNARY,                [] => Field(UMOV_X, 16);

    Swap           "swap"          [DEF, LATE, LATE],    [] => Atomic(None);
    FetchAdd       "fetch_add"     [DEF, LATE, LATE],    [] => Atomic(Some(ADD));
    FetchAnd       "fetch_and"     [DEF, LATE, LATE],    [] => Atomic(Some(AND));
    FetchOr        "fetch_or"      [DEF, LATE, LATE],    [] => Atomic(Some(ORR));
    FetchXor       "fetch_xor"     [DEF, LATE, LATE],    [] => Atomic(Some(EOR));
    CompareSwap    "compare_swap"  [DEF, LATE, LATE, LATE], [WRITES_FLAGS] => Atomic(None);
    Fence          "dmb"           [],                   [] => Plain(DMB);
    FenceLoads     "dmb_loads"     [],                   [] => Plain(DMB_LOADS);
    Prefetch       "prfm"          [],                   [] => Special;
    StackAlloc     "stack_alloc"   UNARY,                [WRITES_FLAGS] => Special;
    StackSave      "stack_save"    [DEF],                [] => Special;
    StackRestore   "stack_restore" [USE],                [] => Special;
    HeapAlloc      "heap_alloc"    [DEF],                [SAFEPOINT WRITES_FLAGS] => Special;
    SetHeapPointer "set_heap_pointer" [USE],             [] => Special;

    Syscall        "svc"           SYSCALL,              [] => Special;
    CycleCounter   "counter"       [DEF],                [] => Plain(MRS_COUNTER);
    ExecutionFence "isb"           [],                   [] => Plain(ISB);
    Pause          "yield"         [],                   [] => Plain(YIELD);

    Params         "params"        [],                   [] => Special;
    ThreadLocal    "thread_local"  [DEF.in_reg(X[0])],   [CALL WRITES_FLAGS] clobbers CALLER_SAVED => Special;
    CallC          "ccall"         [],                   [CALL WRITES_FLAGS] clobbers CALLER_SAVED => Special;
    CallCFromCbx   "ccall"         [],                   [CALL SAFEPOINT WRITES_FLAGS] clobbers CALLER_SAVED => Special;
    CallCbx        "call"          [],                   [CALL SAFEPOINT WRITES_FLAGS] clobbers abi::CBX.allocatable => Special;
    Suspend        "suspend"       [],                   [CALL SAFEPOINT WRITES_FLAGS] clobbers abi::CBX.allocatable => Special;
    EnterCbx       "enter"         [],                   [CALL WRITES_FLAGS] clobbers registers::ALL.without(FP) => Special;
    TailCallC      "tail_ccall"    [],                   [LEAVES] => Special;
    TailCallCbx    "tail_call"     [],                   [LEAVES] => Special;
    Switch         "switch"        [],                   [LEAVES] => Special;
    Return         "ret"           [],                   [LEAVES] => Special;
    Jump           "jump"          [],                   [JUMP] => Special;
    Branch         "branch"        [],                   [BRANCH READS_FLAGS] => Special;
    // These two have the condition "equal" for zero, and need no flags.
    BranchZero     "branch_zero"   [USE],                [BRANCH] => Special;
    BranchBit      "branch_bit"    [USE],                [BRANCH] => Special;
    JumpTable      "jump_table"    [USE],                [] => Special;
    JumpIndirect   "jump_indirect" [USE],                [INDIRECT] => Special;
    Unreachable    "udf"           [],                   [] => Plain(UDF);
}
