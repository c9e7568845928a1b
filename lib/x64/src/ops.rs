//! The machine operations: one row each for its operands, its effects and how it is encoded.

use crate::abi;
use crate::registers::{self, R8, R9, R10, R11, RAX, RBP, RCX, RDI, RDX, RSI};
use Form::*;
use iced_x86::Code::{self, *};
use xlower_machine::Width::{self, *};
use xlower_machine::roles::*;
use xlower_machine::{MOpInfo, Operand, RegSet, Traits, operations};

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
    Convert(&'static Sized, Width),
    /// `lock op [address], reg`, where the register is also the result.
    Exchange(&'static Sized),
    /// `result = a op rm` or `result = rm op (b | imm)`, with the three operands of BMI.
    Apart(&'static Sized),
    /// The operands in order, and then the immediate. Without VEX a tied result stands for the first source too.
    Vector(Family),
    /// The encoder has a case for it.
    Special,
}

/// The encodings of an instruction on vectors: the legacy one, then VEX at 128 bits and at 256, whose codes lie
/// evenly apart.
#[derive(Clone, Copy)]
pub struct Family {
    first: Code,
    stride: u8,
    /// How many of the three it lacks, from the front.
    lacking: u8,
    /// The width of an integer register among its operands.
    pub integer: Width,
}

impl Family {
    pub const fn new(first: Code, stride: u8) -> Family {
        Family { first, stride, lacking: 0, integer: W32 }
    }

    #[inline]
    pub fn code(self, uses_vex: bool, width: Width) -> Code {
        let steps = u8::from(uses_vex) + u8::from(width == W256) - self.lacking;
        Code::try_from(self.first as usize + usize::from(self.stride * steps))
            .expect("the family has that member")
    }
}

const fn packed(first: Code) -> Form {
    Vector(Family::new(first, 1))
}

const fn only_vex(first: Code) -> Form {
    Vector(Family { lacking: 1, ..Family::new(first, 1) })
}

const fn only_wide(first: Code) -> Form {
    Vector(Family { lacking: 2, ..Family::new(first, 1) })
}

/// Each of these has a twin for 64-bit integers, whose code comes next.
const fn crossing(first: Code, integer: Width) -> Form {
    Vector(Family { integer, ..Family::new(first, 2) })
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
const EITHER_WAY: [Operand; 3] = [DEF, USE, RM];
const IN_ORDER: [Operand; 3] = [DEF, USE, LATE_RM];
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
    Lzcnt         "lzcnt"        [DEF, RM],            [WRITES_FLAGS]               => From(&words(Lzcnt_r32_rm32, Lzcnt_r64_rm64));
    Popcnt        "popcnt"       [DEF, RM],            [WRITES_FLAGS]               => From(&words(Popcnt_r32_rm32, Popcnt_r64_rm64));
    Blsr          "blsr"         [DEF, RM],            [WRITES_FLAGS]               => From(&words(VEX_Blsr_r32_rm32, VEX_Blsr_r64_rm64));
    Blsi          "blsi"         [DEF, RM],            [WRITES_FLAGS]               => From(&words(VEX_Blsi_r32_rm32, VEX_Blsi_r64_rm64));
    Andn          "andn"         [DEF, USE, RM],       [WRITES_FLAGS]               => Apart(&words(VEX_Andn_r32_r32_rm32, VEX_Andn_r64_r64_rm64));
    Bzhi          "bzhi"         [DEF, RM, USE],       [WRITES_FLAGS]               => Apart(&words(VEX_Bzhi_r32_rm32_r32, VEX_Bzhi_r64_rm64_r64));
    Shlx          "shlx"         [DEF, RM, USE],       []                           => Apart(&words(VEX_Shlx_r32_rm32_r32, VEX_Shlx_r64_rm64_r64));
    Shrx          "shrx"         [DEF, RM, USE],       []                           => Apart(&words(VEX_Shrx_r32_rm32_r32, VEX_Shrx_r64_rm64_r64));
    Sarx          "sarx"         [DEF, RM, USE],       []                           => Apart(&words(VEX_Sarx_r32_rm32_r32, VEX_Sarx_r64_rm64_r64));
    Rorx          "rorx"         [DEF, RM],            []                           => Apart(&words(VEX_Rorx_r32_rm32_imm8, VEX_Rorx_r64_rm64_imm8));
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

    // A copy between a float, a `v128` and a `v256` that keeps what both have room for.
    Retype        "retype"       [DEF, USE],           [TIED]                       => Special;
    Paddb         "paddb"        EITHER_WAY,           [TIED COMMUTES]              => packed(Paddb_xmm_xmmm128);
    Paddw         "paddw"        EITHER_WAY,           [TIED COMMUTES]              => packed(Paddw_xmm_xmmm128);
    Paddd         "paddd"        EITHER_WAY,           [TIED COMMUTES]              => packed(Paddd_xmm_xmmm128);
    Paddq         "paddq"        EITHER_WAY,           [TIED COMMUTES]              => packed(Paddq_xmm_xmmm128);
    Paddsb        "paddsb"       EITHER_WAY,           [TIED COMMUTES]              => packed(Paddsb_xmm_xmmm128);
    Paddsw        "paddsw"       EITHER_WAY,           [TIED COMMUTES]              => packed(Paddsw_xmm_xmmm128);
    Paddusb       "paddusb"      EITHER_WAY,           [TIED COMMUTES]              => packed(Paddusb_xmm_xmmm128);
    Paddusw       "paddusw"      EITHER_WAY,           [TIED COMMUTES]              => packed(Paddusw_xmm_xmmm128);
    Pmullw        "pmullw"       EITHER_WAY,           [TIED COMMUTES]              => packed(Pmullw_xmm_xmmm128);
    Pmulld        "pmulld"       EITHER_WAY,           [TIED COMMUTES]              => packed(Pmulld_xmm_xmmm128);
    Pmulhw        "pmulhw"       EITHER_WAY,           [TIED COMMUTES]              => packed(Pmulhw_xmm_xmmm128);
    Pmulhuw       "pmulhuw"      EITHER_WAY,           [TIED COMMUTES]              => packed(Pmulhuw_xmm_xmmm128);
    Pmuludq       "pmuludq"      EITHER_WAY,           [TIED COMMUTES]              => packed(Pmuludq_xmm_xmmm128);
    Pand          "pand"         EITHER_WAY,           [TIED COMMUTES]              => packed(Pand_xmm_xmmm128);
    Por           "por"          EITHER_WAY,           [TIED COMMUTES]              => packed(Por_xmm_xmmm128);
    Pxor          "pxor"         EITHER_WAY,           [TIED COMMUTES]              => packed(Pxor_xmm_xmmm128);
    Pcmpeqb       "pcmpeqb"      EITHER_WAY,           [TIED COMMUTES]              => packed(Pcmpeqb_xmm_xmmm128);
    Pcmpeqw       "pcmpeqw"      EITHER_WAY,           [TIED COMMUTES]              => packed(Pcmpeqw_xmm_xmmm128);
    Pcmpeqd       "pcmpeqd"      EITHER_WAY,           [TIED COMMUTES]              => packed(Pcmpeqd_xmm_xmmm128);
    Pcmpeqq       "pcmpeqq"      EITHER_WAY,           [TIED COMMUTES]              => packed(Pcmpeqq_xmm_xmmm128);
    Pminsb        "pminsb"       EITHER_WAY,           [TIED COMMUTES]              => packed(Pminsb_xmm_xmmm128);
    Pminsw        "pminsw"       EITHER_WAY,           [TIED COMMUTES]              => packed(Pminsw_xmm_xmmm128);
    Pminsd        "pminsd"       EITHER_WAY,           [TIED COMMUTES]              => packed(Pminsd_xmm_xmmm128);
    Pminub        "pminub"       EITHER_WAY,           [TIED COMMUTES]              => packed(Pminub_xmm_xmmm128);
    Pminuw        "pminuw"       EITHER_WAY,           [TIED COMMUTES]              => packed(Pminuw_xmm_xmmm128);
    Pminud        "pminud"       EITHER_WAY,           [TIED COMMUTES]              => packed(Pminud_xmm_xmmm128);
    Pmaxsb        "pmaxsb"       EITHER_WAY,           [TIED COMMUTES]              => packed(Pmaxsb_xmm_xmmm128);
    Pmaxsw        "pmaxsw"       EITHER_WAY,           [TIED COMMUTES]              => packed(Pmaxsw_xmm_xmmm128);
    Pmaxsd        "pmaxsd"       EITHER_WAY,           [TIED COMMUTES]              => packed(Pmaxsd_xmm_xmmm128);
    Pmaxub        "pmaxub"       EITHER_WAY,           [TIED COMMUTES]              => packed(Pmaxub_xmm_xmmm128);
    Pmaxuw        "pmaxuw"       EITHER_WAY,           [TIED COMMUTES]              => packed(Pmaxuw_xmm_xmmm128);
    Pmaxud        "pmaxud"       EITHER_WAY,           [TIED COMMUTES]              => packed(Pmaxud_xmm_xmmm128);
    Addps         "addps"        EITHER_WAY,           [TIED COMMUTES]              => packed(Addps_xmm_xmmm128);
    Addpd         "addpd"        EITHER_WAY,           [TIED COMMUTES]              => packed(Addpd_xmm_xmmm128);
    Mulps         "mulps"        EITHER_WAY,           [TIED COMMUTES]              => packed(Mulps_xmm_xmmm128);
    Mulpd         "mulpd"        EITHER_WAY,           [TIED COMMUTES]              => packed(Mulpd_xmm_xmmm128);
    Psubb         "psubb"        IN_ORDER,             [TIED]                       => packed(Psubb_xmm_xmmm128);
    Psubw         "psubw"        IN_ORDER,             [TIED]                       => packed(Psubw_xmm_xmmm128);
    Psubd         "psubd"        IN_ORDER,             [TIED]                       => packed(Psubd_xmm_xmmm128);
    Psubq         "psubq"        IN_ORDER,             [TIED]                       => packed(Psubq_xmm_xmmm128);
    Psubsb        "psubsb"       IN_ORDER,             [TIED]                       => packed(Psubsb_xmm_xmmm128);
    Psubsw        "psubsw"       IN_ORDER,             [TIED]                       => packed(Psubsw_xmm_xmmm128);
    Psubusb       "psubusb"      IN_ORDER,             [TIED]                       => packed(Psubusb_xmm_xmmm128);
    Psubusw       "psubusw"      IN_ORDER,             [TIED]                       => packed(Psubusw_xmm_xmmm128);
    Pandn         "pandn"        IN_ORDER,             [TIED]                       => packed(Pandn_xmm_xmmm128);
    Pcmpgtb       "pcmpgtb"      IN_ORDER,             [TIED]                       => packed(Pcmpgtb_xmm_xmmm128);
    Pcmpgtw       "pcmpgtw"      IN_ORDER,             [TIED]                       => packed(Pcmpgtw_xmm_xmmm128);
    Pcmpgtd       "pcmpgtd"      IN_ORDER,             [TIED]                       => packed(Pcmpgtd_xmm_xmmm128);
    Pcmpgtq       "pcmpgtq"      IN_ORDER,             [TIED]                       => packed(Pcmpgtq_xmm_xmmm128);
    Subps         "subps"        IN_ORDER,             [TIED]                       => packed(Subps_xmm_xmmm128);
    Subpd         "subpd"        IN_ORDER,             [TIED]                       => packed(Subpd_xmm_xmmm128);
    Divps         "divps"        IN_ORDER,             [TIED]                       => packed(Divps_xmm_xmmm128);
    Divpd         "divpd"        IN_ORDER,             [TIED]                       => packed(Divpd_xmm_xmmm128);
    Minps         "minps"        IN_ORDER,             [TIED]                       => packed(Minps_xmm_xmmm128);
    Minpd         "minpd"        IN_ORDER,             [TIED]                       => packed(Minpd_xmm_xmmm128);
    Maxps         "maxps"        IN_ORDER,             [TIED]                       => packed(Maxps_xmm_xmmm128);
    Maxpd         "maxpd"        IN_ORDER,             [TIED]                       => packed(Maxpd_xmm_xmmm128);
    Psllw         "psllw"        IN_ORDER,             [TIED]                       => packed(Psllw_xmm_xmmm128);
    Pslld         "pslld"        IN_ORDER,             [TIED]                       => packed(Pslld_xmm_xmmm128);
    Psllq         "psllq"        IN_ORDER,             [TIED]                       => packed(Psllq_xmm_xmmm128);
    Psrlw         "psrlw"        IN_ORDER,             [TIED]                       => packed(Psrlw_xmm_xmmm128);
    Psrld         "psrld"        IN_ORDER,             [TIED]                       => packed(Psrld_xmm_xmmm128);
    Psrlq         "psrlq"        IN_ORDER,             [TIED]                       => packed(Psrlq_xmm_xmmm128);
    Psraw         "psraw"        IN_ORDER,             [TIED]                       => packed(Psraw_xmm_xmmm128);
    Psrad         "psrad"        IN_ORDER,             [TIED]                       => packed(Psrad_xmm_xmmm128);
    Punpcklbw     "punpcklbw"    IN_ORDER,             [TIED]                       => packed(Punpcklbw_xmm_xmmm128);
    Punpcklwd     "punpcklwd"    IN_ORDER,             [TIED]                       => packed(Punpcklwd_xmm_xmmm128);
    Punpckldq     "punpckldq"    IN_ORDER,             [TIED]                       => packed(Punpckldq_xmm_xmmm128);
    Punpcklqdq    "punpcklqdq"   IN_ORDER,             [TIED]                       => packed(Punpcklqdq_xmm_xmmm128);
    Punpckhbw     "punpckhbw"    IN_ORDER,             [TIED]                       => packed(Punpckhbw_xmm_xmmm128);
    Punpckhwd     "punpckhwd"    IN_ORDER,             [TIED]                       => packed(Punpckhwd_xmm_xmmm128);
    Punpckhdq     "punpckhdq"    IN_ORDER,             [TIED]                       => packed(Punpckhdq_xmm_xmmm128);
    Punpckhqdq    "punpckhqdq"   IN_ORDER,             [TIED]                       => packed(Punpckhqdq_xmm_xmmm128);
    Packsswb      "packsswb"     IN_ORDER,             [TIED]                       => packed(Packsswb_xmm_xmmm128);
    Packssdw      "packssdw"     IN_ORDER,             [TIED]                       => packed(Packssdw_xmm_xmmm128);
    Packuswb      "packuswb"     IN_ORDER,             [TIED]                       => packed(Packuswb_xmm_xmmm128);
    Pshufb        "pshufb"       IN_ORDER,             [TIED]                       => packed(Pshufb_xmm_xmmm128);
    Cmpps         "cmpps"        IN_ORDER,             [TIED]                       => packed(Cmpps_xmm_xmmm128_imm8);
    Cmppd         "cmppd"        IN_ORDER,             [TIED]                       => packed(Cmppd_xmm_xmmm128_imm8);
    Shufps        "shufps"       IN_ORDER,             [TIED]                       => packed(Shufps_xmm_xmmm128_imm8);
    Palignr       "palignr"      IN_ORDER,             [TIED]                       => packed(Palignr_xmm_xmmm128_imm8);
    PsllwImm      "psllw"        [DEF, USE],           [TIED]                       => packed(Psllw_xmm_imm8);
    PslldImm      "pslld"        [DEF, USE],           [TIED]                       => packed(Pslld_xmm_imm8);
    PsllqImm      "psllq"        [DEF, USE],           [TIED]                       => packed(Psllq_xmm_imm8);
    PsrlwImm      "psrlw"        [DEF, USE],           [TIED]                       => packed(Psrlw_xmm_imm8);
    PsrldImm      "psrld"        [DEF, USE],           [TIED]                       => packed(Psrld_xmm_imm8);
    PsrlqImm      "psrlq"        [DEF, USE],           [TIED]                       => packed(Psrlq_xmm_imm8);
    PsrawImm      "psraw"        [DEF, USE],           [TIED]                       => packed(Psraw_xmm_imm8);
    PsradImm      "psrad"        [DEF, USE],           [TIED]                       => packed(Psrad_xmm_imm8);
    PslldqImm     "pslldq"       [DEF, USE],           [TIED]                       => packed(Pslldq_xmm_imm8);
    PsrldqImm     "psrldq"       [DEF, USE],           [TIED]                       => packed(Psrldq_xmm_imm8);
    Pabsb         "pabsb"        [DEF, RM],            []                           => packed(Pabsb_xmm_xmmm128);
    Pabsw         "pabsw"        [DEF, RM],            []                           => packed(Pabsw_xmm_xmmm128);
    Pabsd         "pabsd"        [DEF, RM],            []                           => packed(Pabsd_xmm_xmmm128);
    Sqrtps        "sqrtps"       [DEF, RM],            []                           => packed(Sqrtps_xmm_xmmm128);
    Sqrtpd        "sqrtpd"       [DEF, RM],            []                           => packed(Sqrtpd_xmm_xmmm128);
    Cvtdq2ps      "cvtdq2ps"     [DEF, RM],            []                           => packed(Cvtdq2ps_xmm_xmmm128);
    Cvttps2dq     "cvttps2dq"    [DEF, RM],            []                           => packed(Cvttps2dq_xmm_xmmm128);
    Cvtpd2ps      "cvtpd2ps"     [DEF, RM],            []                           => packed(Cvtpd2ps_xmm_xmmm128);
    Cvttpd2dq     "cvttpd2dq"    [DEF, RM],            []                           => packed(Cvttpd2dq_xmm_xmmm128);
    Pshufd        "pshufd"       [DEF, RM],            []                           => packed(Pshufd_xmm_xmmm128_imm8);
    Pshuflw       "pshuflw"      [DEF, RM],            []                           => packed(Pshuflw_xmm_xmmm128_imm8);
    Pshufhw       "pshufhw"      [DEF, RM],            []                           => packed(Pshufhw_xmm_xmmm128_imm8);
    Cvtdq2pd      "cvtdq2pd"     [DEF, RM],            []                           => packed(Cvtdq2pd_xmm_xmmm64);
    Cvtps2pd      "cvtps2pd"     [DEF, RM],            []                           => packed(Cvtps2pd_xmm_xmmm64);
    Pmovsxbw      "pmovsxbw"     [DEF, RM],            []                           => packed(Pmovsxbw_xmm_xmmm64);
    Pmovsxbd      "pmovsxbd"     [DEF, RM],            []                           => packed(Pmovsxbd_xmm_xmmm32);
    Pmovsxbq      "pmovsxbq"     [DEF, RM],            []                           => packed(Pmovsxbq_xmm_xmmm16);
    Pmovsxwd      "pmovsxwd"     [DEF, RM],            []                           => packed(Pmovsxwd_xmm_xmmm64);
    Pmovsxwq      "pmovsxwq"     [DEF, RM],            []                           => packed(Pmovsxwq_xmm_xmmm32);
    Pmovsxdq      "pmovsxdq"     [DEF, RM],            []                           => packed(Pmovsxdq_xmm_xmmm64);
    Pmovzxbw      "pmovzxbw"     [DEF, RM],            []                           => packed(Pmovzxbw_xmm_xmmm64);
    Pmovzxbd      "pmovzxbd"     [DEF, RM],            []                           => packed(Pmovzxbd_xmm_xmmm32);
    Pmovzxbq      "pmovzxbq"     [DEF, RM],            []                           => packed(Pmovzxbq_xmm_xmmm16);
    Pmovzxwd      "pmovzxwd"     [DEF, RM],            []                           => packed(Pmovzxwd_xmm_xmmm64);
    Pmovzxwq      "pmovzxwq"     [DEF, RM],            []                           => packed(Pmovzxwq_xmm_xmmm32);
    Pmovzxdq      "pmovzxdq"     [DEF, RM],            []                           => packed(Pmovzxdq_xmm_xmmm64);
    Vpsllvd       "vpsllvd"      [DEF, USE, RM],       []                           => only_vex(VEX_Vpsllvd_xmm_xmm_xmmm128);
    Vpsllvq       "vpsllvq"      [DEF, USE, RM],       []                           => only_vex(VEX_Vpsllvq_xmm_xmm_xmmm128);
    Vpsrlvd       "vpsrlvd"      [DEF, USE, RM],       []                           => only_vex(VEX_Vpsrlvd_xmm_xmm_xmmm128);
    Vpsrlvq       "vpsrlvq"      [DEF, USE, RM],       []                           => only_vex(VEX_Vpsrlvq_xmm_xmm_xmmm128);
    Vpsravd       "vpsravd"      [DEF, USE, RM],       []                           => only_vex(VEX_Vpsravd_xmm_xmm_xmmm128);
    Vpblendd      "vpblendd"     [DEF, USE, RM],       []                           => only_vex(VEX_Vpblendd_xmm_xmm_xmmm128_imm8);
    Vpblendvb     "vpblendvb"    [DEF, USE, USE, USE], []                           => only_vex(VEX_Vpblendvb_xmm_xmm_xmmm128_xmm);
    Vpbroadcastb  "vpbroadcastb" [DEF, RM],            []                           => only_vex(VEX_Vpbroadcastb_xmm_xmmm8);
    Vpbroadcastw  "vpbroadcastw" [DEF, RM],            []                           => only_vex(VEX_Vpbroadcastw_xmm_xmmm16);
    Vpbroadcastd  "vpbroadcastd" [DEF, RM],            []                           => only_vex(VEX_Vpbroadcastd_xmm_xmmm32);
    Vpbroadcastq  "vpbroadcastq" [DEF, RM],            []                           => only_vex(VEX_Vpbroadcastq_xmm_xmmm64);
    Vpermq        "vpermq"       [DEF, RM],            []                           => only_wide(VEX_Vpermq_ymm_ymmm256_imm8);
    Vpermd        "vpermd"       [DEF, USE, RM],       []                           => only_wide(VEX_Vpermd_ymm_ymm_ymmm256);
    Vinserti128   "vinserti128"  [DEF, USE, RM],       []                           => only_wide(VEX_Vinserti128_ymm_ymm_xmmm128_imm8);
    Vextracti128  "vextracti128" [DEF, USE],           []                           => only_wide(VEX_Vextracti128_xmmm128_ymm_imm8);
    MovdIn        "movd"         [DEF, USE],           []                           => crossing(Movd_xmm_rm32, W32);
    MovqIn        "movq"         [DEF, USE],           []                           => crossing(Movq_xmm_rm64, W64);
    MovdOut       "movd"         [DEF, USE],           []                           => crossing(Movd_rm32_xmm, W32);
    MovqOut       "movq"         [DEF, USE],           []                           => crossing(Movq_rm64_xmm, W64);
    Pmovmskb      "pmovmskb"     [DEF, USE],           []                           => crossing(Pmovmskb_r32_xmm, W32);
    Movmskps      "movmskps"     [DEF, USE],           []                           => crossing(Movmskps_r32_xmm, W32);
    Movmskpd      "movmskpd"     [DEF, USE],           []                           => crossing(Movmskpd_r32_xmm, W32);
    Pextrb        "pextrb"       [DEF, USE],           []                           => crossing(Pextrb_r32m8_xmm_imm8, W32);
    Pextrw        "pextrw"       [DEF, USE],           []                           => crossing(Pextrw_r32_xmm_imm8, W32);
    Pextrd        "pextrd"       [DEF, USE],           []                           => crossing(Pextrd_rm32_xmm_imm8, W32);
    Pextrq        "pextrq"       [DEF, USE],           []                           => crossing(Pextrq_rm64_xmm_imm8, W64);
    Pinsrb        "pinsrb"       [DEF, USE, USE],      [TIED]                       => crossing(Pinsrb_xmm_r32m8_imm8, W32);
    Pinsrw        "pinsrw"       [DEF, USE, USE],      [TIED]                       => crossing(Pinsrw_xmm_r32m16_imm8, W32);
    Pinsrd        "pinsrd"       [DEF, USE, USE],      [TIED]                       => crossing(Pinsrd_xmm_rm32_imm8, W32);
    Pinsrq        "pinsrq"       [DEF, USE, USE],      [TIED]                       => crossing(Pinsrq_xmm_rm64_imm8, W64);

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

    InlineAsm     "inline_asm"   [],                   [WRITES_FLAGS NARROWS]       => Special;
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

/// With VEX, a result need not overwrite a source.
pub static VEX_INFO: [MOpInfo; OPS.len()] = {
    let (mut rows, mut index) = (INFO, 0);
    while index < rows.len() {
        if matches!(FORMS[index], Float(..) | Vector(_)) {
            rows[index].traits = rows[index].traits.difference(Traits::TIED);
            if let [_, _, Operand { accepts_slot: true, .. }] = rows[index].operands {
                rows[index].operands = &EITHER_WAY;
            }
        }
        index += 1;
    }
    rows
};

impl Op {
    #[inline]
    pub fn info(self) -> &'static MOpInfo {
        &INFO[self as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn families_have_their_codes_evenly_apart() {
        assert!(OPS.len() <= 256);
        for op in OPS {
            let Vector(family) = op.form() else { continue };
            let members = [(false, W128), (true, W128), (true, W256)];
            let count = if family.stride == 2 && !op.info().name.contains("msk") { 2 } else { 3 };
            for &(uses_vex, width) in &members[family.lacking.into()..count] {
                let code = format!("{:?}", family.code(uses_vex, width)).to_lowercase();
                let name = op.info().name.trim_start_matches('v');
                let prefix = format!("{}{name}_", if uses_vex { "vex_v" } else { "" });
                assert!(
                    code.starts_with(&prefix) && code.contains("ymm") == (width == W256),
                    "{op:?} is not {code}"
                );
            }
        }
    }
}
