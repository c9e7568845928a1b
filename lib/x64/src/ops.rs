//! The machine operations: one row each for its operands, its effects and how it is encoded.

use crate::abi;
use crate::registers::{self, R8, R9, R10, R11, RAX, RBP, RCX, RDI, RDX, RSI};
use Form::*;
use iced_x86::Code::{self, *};
use xlower_machine::Width::*;
use xlower_machine::roles::*;
use xlower_machine::{MOpInfo, Operand, RegSet, operations};

/// The conditions, numbered as the hardware does.
pub mod cond {
    use xlower_machine::Cond;

    pub const OVERFLOW: Cond = Cond(0);
    pub const BELOW: Cond = Cond(2);
    pub const EQUAL: Cond = Cond(4);
    pub const ABOVE: Cond = Cond(7);
    pub const PARITY: Cond = Cond(10);
    pub const LESS: Cond = Cond(12);
    pub const GREATER: Cond = Cond(15);

    pub fn name(cond: Cond) -> &'static str {
        ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"]
            [usize::from(cond.0)]
    }
}

/// An instruction's encodings at 8, 16, 32 and 64 bits.
pub type Sized = [Code; 4];

/// An instruction that we use only at 32 and 64 bits.
pub const fn words(dword: Code, qword: Code) -> Sized {
    [INVALID, INVALID, dword, qword]
}

pub static MOVZX: Sized = [Movzx_r32_rm8, Movzx_r32_rm16, Mov_r32_rm32, Mov_r64_rm64];

/// The encodings of a two-operand instruction, by the kinds of its operands.
pub struct Alu {
    pub rm_reg: Sized,
    pub reg_rm: Sized,
    pub rm_imm: Sized,
    pub rm_imm8: Sized,
}

pub struct Shifts {
    pub by_one: Sized,
    pub by_imm: Sized,
    pub by_cl: Sized,
}

/// How an operation becomes instructions. `rm` is a register, a spill slot or an address.
#[derive(Clone, Copy)]
pub enum Form {
    /// `result = a op (rm | imm)`.
    Binary(&'static Alu),
    /// `[address] op= (reg | imm)`.
    Update(&'static Alu),
    /// `a op rm`, or `rm op imm`, for the flags.
    Compare(&'static Alu),
    /// `result = op a`, in place.
    Unary(&'static Sized),
    Shift(&'static Shifts),
    /// `rdx:rax = rax op rm`.
    Wide(&'static Sized),
    /// `result = op rm`.
    From(&'static Sized),
    /// `result = a op (rm | literal)`, at 32 or 64 bits.
    Float(Code, Code),
    /// `result = op rm`, from a source of the instruction's width to a result of the width given.
    Convert(&'static Sized, xlower_machine::Width),
    /// `lock op [address], reg`, where the register is also the result.
    Exchange(&'static Sized),
    /// The encoder has a case for it.
    Special,
}

macro_rules! alu {
    ($($name:ident: $($rm_reg:ident)*, $($reg_rm:ident)*, $($rm_imm:ident)*, $($rm_imm8:ident)*;)*) => {$(
        pub static $name: Alu = Alu { rm_reg: [$($rm_reg),*], reg_rm: [$($reg_rm),*], rm_imm: [$($rm_imm),*], rm_imm8: [$($rm_imm8),*] };
    )*};
}

alu! {
    ADD:  Add_rm8_r8 Add_rm16_r16 Add_rm32_r32 Add_rm64_r64,         Add_r8_rm8 Add_r16_rm16 Add_r32_rm32 Add_r64_rm64,
          Add_rm8_imm8 Add_rm16_imm16 Add_rm32_imm32 Add_rm64_imm32, INVALID Add_rm16_imm8 Add_rm32_imm8 Add_rm64_imm8;
    SUB:  Sub_rm8_r8 Sub_rm16_r16 Sub_rm32_r32 Sub_rm64_r64,         Sub_r8_rm8 Sub_r16_rm16 Sub_r32_rm32 Sub_r64_rm64,
          Sub_rm8_imm8 Sub_rm16_imm16 Sub_rm32_imm32 Sub_rm64_imm32, INVALID Sub_rm16_imm8 Sub_rm32_imm8 Sub_rm64_imm8;
    AND:  And_rm8_r8 And_rm16_r16 And_rm32_r32 And_rm64_r64,         And_r8_rm8 And_r16_rm16 And_r32_rm32 And_r64_rm64,
          And_rm8_imm8 And_rm16_imm16 And_rm32_imm32 And_rm64_imm32, INVALID And_rm16_imm8 And_rm32_imm8 And_rm64_imm8;
    OR:   Or_rm8_r8 Or_rm16_r16 Or_rm32_r32 Or_rm64_r64,             Or_r8_rm8 Or_r16_rm16 Or_r32_rm32 Or_r64_rm64,
          Or_rm8_imm8 Or_rm16_imm16 Or_rm32_imm32 Or_rm64_imm32,     INVALID Or_rm16_imm8 Or_rm32_imm8 Or_rm64_imm8;
    XOR:  Xor_rm8_r8 Xor_rm16_r16 Xor_rm32_r32 Xor_rm64_r64,         Xor_r8_rm8 Xor_r16_rm16 Xor_r32_rm32 Xor_r64_rm64,
          Xor_rm8_imm8 Xor_rm16_imm16 Xor_rm32_imm32 Xor_rm64_imm32, INVALID Xor_rm16_imm8 Xor_rm32_imm8 Xor_rm64_imm8;
    CMP:  Cmp_rm8_r8 Cmp_rm16_r16 Cmp_rm32_r32 Cmp_rm64_r64,         Cmp_r8_rm8 Cmp_r16_rm16 Cmp_r32_rm32 Cmp_r64_rm64,
          Cmp_rm8_imm8 Cmp_rm16_imm16 Cmp_rm32_imm32 Cmp_rm64_imm32, INVALID Cmp_rm16_imm8 Cmp_rm32_imm8 Cmp_rm64_imm8;
    MOV:  Mov_rm8_r8 Mov_rm16_r16 Mov_rm32_r32 Mov_rm64_r64,         Mov_r8_rm8 Mov_r16_rm16 Mov_r32_rm32 Mov_r64_rm64,
          Mov_rm8_imm8 Mov_rm16_imm16 Mov_rm32_imm32 Mov_rm64_imm32, INVALID INVALID INVALID INVALID;
    TEST: Test_rm8_r8 Test_rm16_r16 Test_rm32_r32 Test_rm64_r64,         INVALID INVALID INVALID INVALID,
          Test_rm8_imm8 Test_rm16_imm16 Test_rm32_imm32 Test_rm64_imm32, INVALID INVALID INVALID INVALID;
    IMUL: INVALID INVALID INVALID INVALID,                           INVALID INVALID Imul_r32_rm32 Imul_r64_rm64,
          INVALID INVALID Imul_r32_rm32_imm32 Imul_r64_rm64_imm32,   INVALID INVALID Imul_r32_rm32_imm8 Imul_r64_rm64_imm8;
}

macro_rules! shifts {
    ($($name:ident: $($by_one:ident)*, $($by_imm:ident)*, $($by_cl:ident)*;)*) => {$(
        static $name: Shifts = Shifts { by_one: [$($by_one),*], by_imm: [$($by_imm),*], by_cl: [$($by_cl),*] };
    )*};
}

shifts! {
    SHL: Shl_rm8_1 Shl_rm16_1 Shl_rm32_1 Shl_rm64_1, Shl_rm8_imm8 Shl_rm16_imm8 Shl_rm32_imm8 Shl_rm64_imm8, Shl_rm8_CL Shl_rm16_CL Shl_rm32_CL Shl_rm64_CL;
    SHR: Shr_rm8_1 Shr_rm16_1 Shr_rm32_1 Shr_rm64_1, Shr_rm8_imm8 Shr_rm16_imm8 Shr_rm32_imm8 Shr_rm64_imm8, Shr_rm8_CL Shr_rm16_CL Shr_rm32_CL Shr_rm64_CL;
    SAR: Sar_rm8_1 Sar_rm16_1 Sar_rm32_1 Sar_rm64_1, Sar_rm8_imm8 Sar_rm16_imm8 Sar_rm32_imm8 Sar_rm64_imm8, Sar_rm8_CL Sar_rm16_CL Sar_rm32_CL Sar_rm64_CL;
    ROL: Rol_rm8_1 Rol_rm16_1 Rol_rm32_1 Rol_rm64_1, Rol_rm8_imm8 Rol_rm16_imm8 Rol_rm32_imm8 Rol_rm64_imm8, Rol_rm8_CL Rol_rm16_CL Rol_rm32_CL Rol_rm64_CL;
    ROR: Ror_rm8_1 Ror_rm16_1 Ror_rm32_1 Ror_rm64_1, Ror_rm8_imm8 Ror_rm16_imm8 Ror_rm32_imm8 Ror_rm64_imm8, Ror_rm8_CL Ror_rm16_CL Ror_rm32_CL Ror_rm64_CL;
}

const RM: Operand = USE.or_slot();
const LATE_RM: Operand = LATE.or_slot();
const WIDE: [Operand; 4] = [DEF.in_reg(RAX), DEF.in_reg(RDX), USE.in_reg(RAX), RM];
const SHIFT: [Operand; 3] = [DEF, USE, USE.in_reg(RCX)];
const SYSCALL: [Operand; 8] = [
    DEF.in_reg(RAX),
    USE.in_reg(RAX),
    USE.in_reg(RDI),
    USE.in_reg(RSI),
    USE.in_reg(RDX),
    USE.in_reg(R10),
    USE.in_reg(R8),
    USE.in_reg(R9),
];
const CALLER_SAVED: RegSet = registers::ALL.minus(abi::C.callee_saved);

operations! { Form;
    Load          "load"         [DEF],                []                           => Special;
    Store         "store"        [USE],                []                           => Special;
    Lea           "lea"          [DEF],                []                           => From(&words(Lea_r32_m, Lea_r64_m));
    ZeroExtend    "movzx"        [DEF, RM],            []                           => Convert(&MOVZX, W32);
    SignExtend32  "movsx32"      [DEF, RM],            []                           => Convert(&[Movsx_r32_rm8, Movsx_r32_rm16, INVALID, INVALID], W32);
    SignExtend64  "movsx64"      [DEF, RM],            []                           => Convert(&[Movsx_r64_rm8, Movsx_r64_rm16, Movsxd_r64_rm32, INVALID], W64);
    SignExtendBit "movsx_bit"    [DEF, RM],            [WRITES_FLAGS]               => Special;

    Add           "add"          [DEF, USE, RM],       [TIED COMMUTES WRITES_FLAGS] => Binary(&ADD);
    AddForFlags   "add_flags"    [DEF, USE, RM],       [TIED COMMUTES WRITES_FLAGS] => Binary(&ADD);
    Sub           "sub"          [DEF, USE, LATE_RM],  [TIED WRITES_FLAGS]          => Binary(&SUB);
    And           "and"          [DEF, USE, RM],       [TIED COMMUTES WRITES_FLAGS] => Binary(&AND);
    Or            "or"           [DEF, USE, RM],       [TIED COMMUTES WRITES_FLAGS] => Binary(&OR);
    Xor           "xor"          [DEF, USE, RM],       [TIED COMMUTES WRITES_FLAGS] => Binary(&XOR);
    Mul           "imul"         [DEF, USE, RM],       [TIED COMMUTES WRITES_FLAGS] => Binary(&IMUL);
    MulImm        "imul_imm"     [DEF, RM],            [WRITES_FLAGS]               => Special;
    AddTo         "add_to"       [USE],                [WRITES_FLAGS]               => Update(&ADD);
    SubFrom       "sub_from"     [USE],                [WRITES_FLAGS]               => Update(&SUB);
    AndTo         "and_to"       [USE],                [WRITES_FLAGS]               => Update(&AND);
    OrTo          "or_to"        [USE],                [WRITES_FLAGS]               => Update(&OR);
    XorTo         "xor_to"       [USE],                [WRITES_FLAGS]               => Update(&XOR);
    Neg           "neg"          [DEF, USE],           [TIED WRITES_FLAGS]          => Unary(&words(Neg_rm32, Neg_rm64));
    Not           "not"          [DEF, USE],           [TIED]                       => Unary(&words(Not_rm32, Not_rm64));
    Bswap         "bswap"        [DEF, USE],           [TIED]                       => Unary(&words(Bswap_r32, Bswap_r64));
    Shl           "shl"          SHIFT,                [TIED WRITES_FLAGS]          => Shift(&SHL);
    Shr           "shr"          SHIFT,                [TIED WRITES_FLAGS]          => Shift(&SHR);
    Sar           "sar"          SHIFT,                [TIED WRITES_FLAGS]          => Shift(&SAR);
    Rol           "rol"          SHIFT,                [TIED WRITES_FLAGS]          => Shift(&ROL);
    Ror           "ror"          SHIFT,                [TIED WRITES_FLAGS]          => Shift(&ROR);
    Bsr           "bsr"          [DEF, RM],            [WRITES_FLAGS]               => From(&words(Bsr_r32_rm32, Bsr_r64_rm64));
    // A processor without `tzcnt` reads it as `bsf`, which agrees except on zero.
    Tzcnt         "tzcnt"        [DEF, RM],            [WRITES_FLAGS]               => From(&words(Tzcnt_r32_rm32, Tzcnt_r64_rm64));
    UMulWide      "mul_wide"     WIDE,                 [WRITES_FLAGS]               => Wide(&words(Mul_rm32, Mul_rm64));
    SMulWide      "imul_wide"    WIDE,                 [WRITES_FLAGS]               => Wide(&words(Imul_rm32, Imul_rm64));
    UDiv          "div"          WIDE,                 [WRITES_FLAGS]               => Wide(&words(Div_rm32, Div_rm64));
    SDiv          "idiv"         WIDE,                 [WRITES_FLAGS]               => Wide(&words(Idiv_rm32, Idiv_rm64));

    Cmp           "cmp"          [USE, RM],            [WRITES_FLAGS]               => Compare(&CMP);
    CmpImm        "cmp"          [RM],                 [WRITES_FLAGS]               => Compare(&CMP);
    Test          "test"         [USE, RM],            [WRITES_FLAGS]               => Compare(&TEST);
    TestImm       "test"         [RM],                 [WRITES_FLAGS]               => Compare(&TEST);
    BitTest       "bt"           [USE, USE],           [WRITES_FLAGS]               => Special;
    Set           "set"          [DEF],                [READS_FLAGS]                => Special;
    Cmov          "cmov"         [DEF, USE, RM],       [TIED COMMUTES READS_FLAGS]  => Special;

    FAdd          "fadd"         [DEF, USE, RM],       [TIED COMMUTES]              => Float(Addss_xmm_xmmm32, Addsd_xmm_xmmm64);
    FMul          "fmul"         [DEF, USE, RM],       [TIED COMMUTES]              => Float(Mulss_xmm_xmmm32, Mulsd_xmm_xmmm64);
    FSub          "fsub"         [DEF, USE, LATE_RM],  [TIED]                       => Float(Subss_xmm_xmmm32, Subsd_xmm_xmmm64);
    FDiv          "fdiv"         [DEF, USE, LATE_RM],  [TIED]                       => Float(Divss_xmm_xmmm32, Divsd_xmm_xmmm64);
    FMin          "fmin"         [DEF, USE, LATE_RM],  [TIED]                       => Float(Minss_xmm_xmmm32, Minsd_xmm_xmmm64);
    FMax          "fmax"         [DEF, USE, LATE_RM],  [TIED]                       => Float(Maxss_xmm_xmmm32, Maxsd_xmm_xmmm64);
    FAnd          "fand"         [DEF, USE],           [TIED]                       => Float(Andps_xmm_xmmm128, Andps_xmm_xmmm128);
    FXor          "fxor"         [DEF, USE],           [TIED]                       => Float(Xorps_xmm_xmmm128, Xorps_xmm_xmmm128);
    FCmp          "ucomis"       [USE, RM],            [WRITES_FLAGS]               => Special;
    Sqrt          "sqrt"         [DEF, RM],            [TIED]                       => Convert(&words(Sqrtss_xmm_xmmm32, Sqrtsd_xmm_xmmm64), W128);
    FResize       "cvt_float"    [DEF, RM],            [TIED]                       => Convert(&words(Cvtss2sd_xmm_xmmm32, Cvtsd2ss_xmm_xmmm64), W128);
    IntToF32      "cvt_to_f32"   [DEF, RM],            []                           => Convert(&words(Cvtsi2ss_xmm_rm32, Cvtsi2ss_xmm_rm64), W128);
    IntToF64      "cvt_to_f64"   [DEF, RM],            []                           => Convert(&words(Cvtsi2sd_xmm_rm32, Cvtsi2sd_xmm_rm64), W128);
    FloatToI32    "cvt_to_i32"   [DEF, RM],            []                           => Convert(&words(Cvttss2si_r32_xmmm32, Cvttsd2si_r32_xmmm64), W32);
    FloatToI64    "cvt_to_i64"   [DEF, RM],            []                           => Convert(&words(Cvttss2si_r64_xmmm32, Cvttsd2si_r64_xmmm64), W64);
    Reinterpret   "movq"         [DEF, USE],           []                           => Special;

    Swap          "xchg"         [DEF, USE],           [TIED]                       => Exchange(&[Xchg_rm8_r8, Xchg_rm16_r16, Xchg_rm32_r32, Xchg_rm64_r64]);
    FetchAdd      "xadd"         [DEF, USE],           [TIED WRITES_FLAGS]          => Exchange(&[Xadd_rm8_r8, Xadd_rm16_r16, Xadd_rm32_r32, Xadd_rm64_r64]);
    CompareSwap   "cmpxchg"      [DEF.in_reg(RAX), USE.in_reg(RAX), USE], [WRITES_FLAGS] => Special;
    Fence         "mfence"       [],                   []                           => Special;
    Prefetch      "prefetch"     [],                   []                           => Special;
    StackAlloc    "stack_alloc"  [DEF, TEMP, LATE],    [WRITES_FLAGS]               => Special;
    StackSave     "stack_save"   [DEF],                []                           => Special;
    StackRestore  "stack_restore" [USE],               []                           => Special;
    HeapAlloc     "heap_alloc"   [DEF],                [SAFEPOINT WRITES_FLAGS]     => Special;
    SetHeapPointer "set_heap_pointer" [USE],           []                           => Special;

    InlineAsm     "inline_asm"   [],                   [WRITES_FLAGS]               => Special;
    Syscall       "syscall"      SYSCALL,              [WRITES_FLAGS] clobbers RegSet::of(&[RCX, R11]) => Special;
    CycleCounter  "rdtsc"        [DEF.in_reg(RAX), DEF.in_reg(RDX)], []             => Special;
    ExecutionFence "lfence"      [],                   []                           => Special;
    Pause         "pause"        [],                   []                           => Special;

    Params        "params"       [],                   []                           => Special;
    ThreadLocal   "thread_local" [DEF.in_reg(RAX)],    [CALL WRITES_FLAGS] clobbers CALLER_SAVED => Special;
    CallC         "ccall"        [],                   [CALL WRITES_FLAGS] clobbers CALLER_SAVED => Special;
    CallCFromCbx  "ccall"        [],                   [CALL SAFEPOINT WRITES_FLAGS] clobbers CALLER_SAVED => Special;
    CallCbx       "call"         [],                   [CALL SAFEPOINT WRITES_FLAGS] clobbers abi::CBX.allocatable => Special;
    Suspend       "suspend"      [],                   [CALL SAFEPOINT WRITES_FLAGS] clobbers abi::CBX.allocatable => Special;
    EnterCbx      "enter"        [],                   [CALL WRITES_FLAGS] clobbers registers::ALL.without(RBP) => Special;
    TailCallC     "tail_ccall"   [],                   [LEAVES]                     => Special;
    TailCallCbx   "tail_call"    [],                   [LEAVES]                     => Special;
    Switch        "switch"       [],                   [LEAVES]                     => Special;
    Return        "ret"          [],                   [LEAVES]                     => Special;
    Jump          "jump"         [],                   [JUMP]                       => Special;
    Branch        "branch"       [],                   [BRANCH READS_FLAGS]         => Special;
    JumpTable     "jump_table"   [RM],                 []                           => Special;
    JumpIndirect  "jump_indirect" [RM],                [INDIRECT]                   => Special;
    Unreachable   "ud2"          [],                   []                           => Special;
}

impl Op {
    #[inline]
    pub fn info(self) -> &'static MOpInfo {
        &INFO[self as usize]
    }
}
