//! The instructions: one row each for its fixed bits and its operands. The encoder starts from the bits, and
//! the disassembler from the operands.

use xlower_machine::{Class, Cond, Reg, Width};

/// The conditions, numbered as the hardware does.
pub mod cond {
    use xlower_machine::Cond;

    pub const EQUAL: Cond = Cond(0);
    pub const CARRY: Cond = Cond(2);
    pub const MINUS: Cond = Cond(4);
    pub const OVERFLOW: Cond = Cond(6);
    pub const HIGHER: Cond = Cond(8);
    pub const LESS: Cond = Cond(11);
    pub const GREATER: Cond = Cond(12);

    pub fn name(cond: Cond) -> &'static str {
        ["eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "al", "nv"]
            [usize::from(cond.0)]
    }
}

/// An instruction, perhaps with fields still to be filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word(pub u32);

/// The lowest bits of the four fields for registers.
pub const D: u32 = 0;
pub const N: u32 = 5;
pub const A: u32 = 10;
pub const M: u32 = 16;

impl Word {
    #[inline]
    pub const fn with(self, field: u32, at: u32) -> Word {
        Word(self.0 | field << at)
    }

    #[inline]
    pub const fn reg(self, reg: Reg, at: u32) -> Word {
        self.with(reg.number() as u32, at)
    }

    /// Fills in the result's register and then the sources', as far as they go.
    #[inline]
    pub fn regs(self, regs: impl IntoIterator<Item = Reg>) -> Word {
        regs.into_iter().zip([D, N, M, A]).fold(self, |word, (reg, at)| word.reg(reg, at))
    }

    #[inline]
    pub fn sized(self, width: Width) -> Word {
        self.with((width == Width::W64).into(), 31)
    }

    #[inline]
    pub fn float_sized(self, width: Width) -> Word {
        self.with((width == Width::W64).into(), 22)
    }

    #[inline]
    pub fn cond(self, cond: Cond) -> Word {
        self.with(cond.0.into(), 12)
    }

    pub const fn field(self, at: u32, bits: u32) -> u32 {
        self.0 >> at & ((1 << bits) - 1)
    }

    pub const fn signed(self, at: u32, bits: u32) -> i32 {
        (self.0 as i32) << (32 - at - bits) >> (32 - bits)
    }
}

/// What a load or a store moves: its bits, less those for the address.
#[derive(Clone, Copy)]
pub struct Access {
    pub bits: Word,
    pub width: Width,
}

impl Access {
    pub const PREFETCH: Access = Access { bits: Word(0xc080_0000), width: Width::W64 };

    #[inline]
    pub fn store(class: Class, width: Width) -> Access {
        let bits =
            Word(0).with(width as u32 % 4, 30).with(class as u32, 26).with((width == Width::W128).into(), 23);
        Access { bits, width }
    }

    /// It clears the rest of the register.
    #[inline]
    pub fn load(class: Class, width: Width) -> Access {
        Access { bits: Access::store(class, width).bits.with(1, 22), width }
    }

    pub fn load_signed(width: Width, to: Width) -> Access {
        Access {
            bits: Access::store(Class::Int, width).bits.with(if to == Width::W64 { 2 } else { 3 }, 22),
            width,
        }
    }
}

/// Something that an instruction's text shows. A number is the lowest bit of a register's field.
#[derive(Clone, Copy)]
pub enum Operand {
    /// An integer register of the instruction's size, where 31 is zero, and where it is the stack pointer.
    R(u32),
    RSp(u32),
    W(u32),
    X(u32),
    /// A float register of the instruction's size.
    F(u32),
    /// A register's number, between two texts.
    V(&'static str, u32, &'static str),
    Text(&'static str),
    Imm12,
    Bitmask,
    /// 16 bits and their place, which `movn` inverts.
    Half,
    /// The whole constant that `movz` or `movn` makes, if that is not ambiguous.
    Moved,
    FloatImm,
    /// The last register, with its shift or its extension.
    Shifted,
    Extended,
    /// What the fields of `sbfm` and `ubfm` mean, if they do.
    LeftShift,
    RightShift,
    Extracted,
    /// For `extr`, both sources and the count.
    Rotated,
    Condition,
    OppositeCondition,
    Flags,
    /// The register and the bit of `tbz`.
    Bit,
    /// A distance in words, by its lowest bit and its length.
    Distance(u32, u32),
    /// That of `adr`, in bytes, and of `adrp`, which is left to the linker.
    NearAddress,
    Page,
    /// These two complete the mnemonic.
    DotCondition,
    SizeSuffix,
    /// The register that an exclusive or ordered access moves, and its address.
    Ordered,
    /// All but the mnemonic of a load or a store of one register, and of two.
    Single(Mode),
    Pair,
    /// A register with lanes of the instruction's size, with lanes twice that, and as one such lane.
    L(u32),
    Wider(u32),
    OneLane(u32),
    Floats(u32),
    Bytes(u32),
    Table(u32),
    /// The bytes that `ext` leaves out.
    Skipped,
    /// A shift has one field for the size of the lanes and the count.
    ShiftedLanes(u32),
    LeftCount,
    RightCount,
    /// And these have one for the size and an index.
    Elements(u32),
    Element(u32),
    FirstElement(u32),
    ElementInteger(u32),
}

/// How a single access finds its address.
#[derive(Clone, Copy)]
pub enum Mode {
    Scaled,
    Unscaled,
    Indexed,
}

pub struct Row {
    pub mnemonic: &'static str,
    pub bits: Word,
    pub operands: &'static [Operand],
}

/// A row without a name is another spelling for some instructions of a later row.
macro_rules! instructions {
    (@name $bits:literal) => {};
    (@name $bits:literal $name:ident) => { pub const $name: Word = Word($bits); };
    ($($($name:ident)? $mnemonic:literal $bits:literal [$($operand:expr),*];)*) => {
        $(instructions!(@name $bits $($name)?);)*
        pub static ROWS: &[Row] = {
            use Operand::*;
            &[$(Row { mnemonic: $mnemonic, bits: Word($bits), operands: &[$($operand),*] }),*]
        };
    };
}

instructions! {
                "mov"    0x9100_03e0 [V("x", D, ""), Text("sp")];
                "mov"    0x9100_001f [Text("sp"), V("x", N, "")];
                "cmn"    0x3100_001f [RSp(N), Imm12];
                "cmp"    0x7100_001f [RSp(N), Imm12];
    ADD_IMM     "add"    0x1100_0000 [RSp(D), RSp(N), Imm12];
                "adds"   0x3100_0000 [R(D), RSp(N), Imm12];
                "sub"    0x5100_0000 [RSp(D), RSp(N), Imm12];
                "subs"   0x7100_0000 [R(D), RSp(N), Imm12];
                "cmp"    0x6b00_001f [R(N), Shifted];
                "neg"    0x4b00_03e0 [R(D), Shifted];
    ADD         "add"    0x0b00_0000 [R(D), R(N), Shifted];
    ADDS        "adds"   0x2b00_0000 [R(D), R(N), Shifted];
    SUB         "sub"    0x4b00_0000 [R(D), R(N), Shifted];
    SUBS        "subs"   0x6b00_0000 [R(D), R(N), Shifted];
    ADD_EXT     "add"    0x0b20_0000 [RSp(D), RSp(N), Extended];
    CMP_EXT     "cmp"    0x6b20_001f [RSp(N), Extended];

    MOV         "mov"    0x2a00_03e0 [R(D), R(M)];
                "mvn"    0x2a20_03e0 [R(D), Shifted];
                "tst"    0x6a00_001f [R(N), Shifted];
    AND         "and"    0x0a00_0000 [R(D), R(N), Shifted];
    BIC         "bic"    0x0a20_0000 [R(D), R(N), Shifted];
    ORR         "orr"    0x2a00_0000 [R(D), R(N), Shifted];
    ORN         "orn"    0x2a20_0000 [R(D), R(N), Shifted];
    EOR         "eor"    0x4a00_0000 [R(D), R(N), Shifted];
    ANDS        "ands"   0x6a00_0000 [R(D), R(N), Shifted];
    AND_IMM     "and"    0x1200_0000 [RSp(D), R(N), Bitmask];
    ORR_IMM     "orr"    0x3200_0000 [RSp(D), R(N), Bitmask];
                "eor"    0x5200_0000 [RSp(D), R(N), Bitmask];
                "tst"    0x7200_001f [R(N), Bitmask];
                "mov"    0x1280_0000 [R(D), Moved];
                "mov"    0x5280_0000 [R(D), Moved];
    MOVN        "movn"   0x1280_0000 [R(D), Half];
    MOVZ        "movz"   0x5280_0000 [R(D), Half];
    MOVK        "movk"   0x7280_0000 [R(D), Half];

                "sxtb"   0x1300_1c00 [W(D), W(N)];
                "sxth"   0x1300_3c00 [W(D), W(N)];
                "sxtb"   0x9340_1c00 [X(D), W(N)];
                "sxth"   0x9340_3c00 [X(D), W(N)];
                "sxtw"   0x9340_7c00 [X(D), W(N)];
                "asr"    0x1300_0000 [R(D), R(N), RightShift];
    SBFM        "sbfx"   0x1300_0000 [R(D), R(N), Extracted];
                "lsr"    0x5300_0000 [R(D), R(N), RightShift];
                "lsl"    0x5300_0000 [R(D), R(N), LeftShift];
    UBFM        "ubfx"   0x5300_0000 [R(D), R(N), Extracted];
    EXTR        "ror"    0x1380_0000 [R(D), Rotated];
    LSL         "lsl"    0x1ac0_2000 [R(D), R(N), R(M)];
    LSR         "lsr"    0x1ac0_2400 [R(D), R(N), R(M)];
    ASR         "asr"    0x1ac0_2800 [R(D), R(N), R(M)];
    ROR         "ror"    0x1ac0_2c00 [R(D), R(N), R(M)];
    RBIT        "rbit"   0x5ac0_0000 [R(D), R(N)];
    REV_W       "rev"    0x5ac0_0800 [W(D), W(N)];
    REV_X       "rev"    0xdac0_0c00 [X(D), X(N)];
    CLZ         "clz"    0x5ac0_1000 [R(D), R(N)];

    MUL         "mul"    0x1b00_7c00 [R(D), R(N), R(M)];
    MADD        "madd"   0x1b00_0000 [R(D), R(N), R(M), R(A)];
    MSUB        "msub"   0x1b00_8000 [R(D), R(N), R(M), R(A)];
    SMULH       "smulh"  0x9b40_7c00 [X(D), X(N), X(M)];
    UMULH       "umulh"  0x9bc0_7c00 [X(D), X(N), X(M)];
    UDIV        "udiv"   0x1ac0_0800 [R(D), R(N), R(M)];
    SDIV        "sdiv"   0x1ac0_0c00 [R(D), R(N), R(M)];
    CSEL        "csel"   0x1a80_0000 [R(D), R(N), R(M), Condition];
    CSET        "cset"   0x1a9f_07e0 [R(D), OppositeCondition];

    FMOV        "fmov"   0x1e20_4000 [F(D), F(N)];
    FABS        "fabs"   0x1e20_c000 [F(D), F(N)];
    FNEG        "fneg"   0x1e21_4000 [F(D), F(N)];
    FSQRT       "fsqrt"  0x1e21_c000 [F(D), F(N)];
    FCVT_UP     "fcvt"   0x1e22_c000 [V("d", D, ""), V("s", N, "")];
    FCVT_DOWN   "fcvt"   0x1e62_4000 [V("s", D, ""), V("d", N, "")];
    FMUL        "fmul"   0x1e20_0800 [F(D), F(N), F(M)];
    FDIV        "fdiv"   0x1e20_1800 [F(D), F(N), F(M)];
    FADD        "fadd"   0x1e20_2800 [F(D), F(N), F(M)];
    FSUB        "fsub"   0x1e20_3800 [F(D), F(N), F(M)];
    FCMP        "fcmp"   0x1e20_2000 [F(N), F(M)];
    FCCMP       "fccmp"  0x1e20_0400 [F(N), F(M), Flags, Condition];
    FCSEL       "fcsel"  0x1e20_0c00 [F(D), F(N), F(M), Condition];
    FMOV_IMM    "fmov"   0x1e20_1000 [F(D), FloatImm];
    FMOV_OUT    "fmov"   0x1e26_0000 [R(D), F(N)];
    FMOV_IN     "fmov"   0x1e27_0000 [F(D), R(N)];
    SCVTF       "scvtf"  0x1e22_0000 [F(D), R(N)];
    UCVTF       "ucvtf"  0x1e23_0000 [F(D), R(N)];
    FCVTZS      "fcvtzs" 0x1e38_0000 [R(D), F(N)];
    FCVTZU      "fcvtzu" 0x1e39_0000 [R(D), F(N)];
    MOVI_ZERO   "movi"   0x6f00_e400 [V("v", D, ".2d"), Text("#0")];
    CNT         "cnt"    0x0e20_5800 [V("v", D, ".8b"), V("v", N, ".8b")];
    ADDV        "addv"   0x0e31_b800 [V("b", D, ""), V("v", N, ".8b")];

    VADD        "add"    0x4e20_8400 [L(D), L(N), L(M)];
    VSUB        "sub"    0x6e20_8400 [L(D), L(N), L(M)];
    VMUL        "mul"    0x4e20_9c00 [L(D), L(N), L(M)];
    CMEQ        "cmeq"   0x6e20_8c00 [L(D), L(N), L(M)];
    CMGT        "cmgt"   0x4e20_3400 [L(D), L(N), L(M)];
    CMGE        "cmge"   0x4e20_3c00 [L(D), L(N), L(M)];
    CMHI        "cmhi"   0x6e20_3400 [L(D), L(N), L(M)];
    CMHS        "cmhs"   0x6e20_3c00 [L(D), L(N), L(M)];
    SMAX        "smax"   0x4e20_6400 [L(D), L(N), L(M)];
    SMIN        "smin"   0x4e20_6c00 [L(D), L(N), L(M)];
    UMAX        "umax"   0x6e20_6400 [L(D), L(N), L(M)];
    UMIN        "umin"   0x6e20_6c00 [L(D), L(N), L(M)];
    SQADD       "sqadd"  0x4e20_0c00 [L(D), L(N), L(M)];
    UQADD       "uqadd"  0x6e20_0c00 [L(D), L(N), L(M)];
    SQSUB       "sqsub"  0x4e20_2c00 [L(D), L(N), L(M)];
    UQSUB       "uqsub"  0x6e20_2c00 [L(D), L(N), L(M)];
    SSHL        "sshl"   0x4e20_4400 [L(D), L(N), L(M)];
    USHL        "ushl"   0x6e20_4400 [L(D), L(N), L(M)];
    ZIP1        "zip1"   0x4e00_3800 [L(D), L(N), L(M)];
    ZIP2        "zip2"   0x4e00_7800 [L(D), L(N), L(M)];
    UZP1        "uzp1"   0x4e00_1800 [L(D), L(N), L(M)];
    UZP2        "uzp2"   0x4e00_5800 [L(D), L(N), L(M)];
    VABS        "abs"    0x4e20_b800 [L(D), L(N)];
    VNEG        "neg"    0x6e20_b800 [L(D), L(N)];
    VCLZ        "clz"    0x6e20_4800 [L(D), L(N)];
    UADDLP      "uaddlp" 0x6e20_2800 [Wider(D), L(N)];
    VADDV       "addv"   0x4e31_b800 [OneLane(D), L(N)];
    SMAXV       "smaxv"  0x4e30_a800 [OneLane(D), L(N)];
    SMINV       "sminv"  0x4e31_a800 [OneLane(D), L(N)];
    UMAXV       "umaxv"  0x6e30_a800 [OneLane(D), L(N)];
    UMINV       "uminv"  0x6e31_a800 [OneLane(D), L(N)];

    VAND        "and"    0x4e20_1c00 [Bytes(D), Bytes(N), Bytes(M)];
    VBIC        "bic"    0x4e60_1c00 [Bytes(D), Bytes(N), Bytes(M)];
    VORR        "orr"    0x4ea0_1c00 [Bytes(D), Bytes(N), Bytes(M)];
    VEOR        "eor"    0x6e20_1c00 [Bytes(D), Bytes(N), Bytes(M)];
    BSL         "bsl"    0x6e60_1c00 [Bytes(D), Bytes(N), Bytes(M)];
    VNOT        "mvn"    0x6e20_5800 [Bytes(D), Bytes(N)];
    VCNT        "cnt"    0x4e20_5800 [Bytes(D), Bytes(N)];
    EXT         "ext"    0x6e00_0000 [Bytes(D), Bytes(N), Bytes(M), Skipped];
    TBL         "tbl"    0x4e00_0000 [Bytes(D), Table(N), Bytes(M)];

    VFADD       "fadd"   0x4e20_d400 [Floats(D), Floats(N), Floats(M)];
    VFSUB       "fsub"   0x4ea0_d400 [Floats(D), Floats(N), Floats(M)];
    VFMUL       "fmul"   0x6e20_dc00 [Floats(D), Floats(N), Floats(M)];
    VFDIV       "fdiv"   0x6e20_fc00 [Floats(D), Floats(N), Floats(M)];
    FCMEQ       "fcmeq"  0x4e20_e400 [Floats(D), Floats(N), Floats(M)];
    FCMGE       "fcmge"  0x6e20_e400 [Floats(D), Floats(N), Floats(M)];
    FCMGT       "fcmgt"  0x6ea0_e400 [Floats(D), Floats(N), Floats(M)];
    VFNEG       "fneg"   0x6ea0_f800 [Floats(D), Floats(N)];
    VFABS       "fabs"   0x4ea0_f800 [Floats(D), Floats(N)];
    VFSQRT      "fsqrt"  0x6ea1_f800 [Floats(D), Floats(N)];
    VSCVTF      "scvtf"  0x4e21_d800 [Floats(D), Floats(N)];
    VUCVTF      "ucvtf"  0x6e21_d800 [Floats(D), Floats(N)];
    VFCVTZS     "fcvtzs" 0x4ea1_b800 [Floats(D), Floats(N)];
    VFCVTZU     "fcvtzu" 0x6ea1_b800 [Floats(D), Floats(N)];
    FCVTL       "fcvtl"  0x0e61_7800 [V("v", D, ".2d"), V("v", N, ".2s")];
    FCVTN       "fcvtn"  0x0e61_6800 [V("v", D, ".2s"), V("v", N, ".2d")];

    VSHL        "shl"    0x4f00_5400 [ShiftedLanes(D), ShiftedLanes(N), LeftCount];
    USHR        "ushr"   0x6f00_0400 [ShiftedLanes(D), ShiftedLanes(N), RightCount];
    SSHR        "sshr"   0x4f00_0400 [ShiftedLanes(D), ShiftedLanes(N), RightCount];
    DUP_IN      "dup"    0x4e00_0c00 [Elements(D), ElementInteger(N)];
    DUP_LANE    "dup"    0x4e00_0400 [Elements(D), Element(N)];
    INS_IN      "ins"    0x4e00_1c00 [Element(D), ElementInteger(N)];
    INS_LANE    "ins"    0x6e00_0400 [Element(D), FirstElement(N)];
    UMOV_W      "umov"   0x0e00_3c00 [ElementInteger(D), Element(N)];
    UMOV_X      "umov"   0x4e00_3c00 [ElementInteger(D), Element(N)];

    SCALED      ""       0x3900_0000 [Single(Mode::Scaled)];
    UNSCALED    ""       0x3800_0000 [Single(Mode::Unscaled)];
    INDEXED     ""       0x3820_6800 [Single(Mode::Indexed)];
    STP         "stp"    0x2800_0000 [Pair];
    LDP         "ldp"    0x2840_0000 [Pair];
    LDAR        "ldar"   0x08df_fc00 [SizeSuffix, Ordered];
    STLR        "stlr"   0x089f_fc00 [SizeSuffix, Ordered];
    LDAXR       "ldaxr"  0x085f_fc00 [SizeSuffix, Ordered];
    STLXR       "stlxr"  0x0800_fc00 [SizeSuffix, W(M), Ordered];

    ADR         "adr"    0x1000_0000 [X(D), NearAddress];
    ADRP        "adrp"   0x9000_0000 [X(D), Page];
    B           "b"      0x1400_0000 [Distance(0, 26)];
    BL          "bl"     0x9400_0000 [Distance(0, 26)];
    B_COND      "b"      0x5400_0000 [DotCondition, Distance(5, 19)];
    CBZ         "cbz"    0x3400_0000 [R(D), Distance(5, 19)];
                "cbnz"   0x3500_0000 [R(D), Distance(5, 19)];
    TBZ         "tbz"    0x3600_0000 [Bit, Distance(5, 14)];
                "tbnz"   0x3700_0000 [Bit, Distance(5, 14)];
    BR          "br"     0xd61f_0000 [X(N)];
    BLR         "blr"    0xd63f_0000 [X(N)];
    RET         "ret"    0xd65f_03c0 [];
    UDF         "udf"    0x0000_0000 [Text("#0")];
    SVC         "svc"    0xd400_0001 [Text("#0")];
    NOP         "nop"    0xd503_201f [];
    YIELD       "yield"  0xd503_203f [];
    ISB         "isb"    0xd503_3fdf [];
    DMB         "dmb"    0xd503_3bbf [Text("ish")];
    DMB_LOADS   "dmb"    0xd503_39bf [Text("ishld")];
    MRS_THREAD  "mrs"    0xd53b_d040 [X(D), Text("tpidr_el0")];
    MRS_COUNTER "mrs"    0xd53b_e040 [X(D), Text("cntvct_el0")];
}

/// How `ldp` and `stp` treat their base.
#[derive(Clone, Copy)]
pub enum Update {
    After = 1,
    Never,
    Before,
}

/// A shift of an instruction's last register.
#[derive(Clone, Copy)]
pub enum Shift {
    Left,
    Right,
    RightSigned,
}

impl Shift {
    /// Its bits in the instruction.
    pub fn by(self, count: u32) -> u32 {
        (self as u32) << 22 | count << 10
    }
}

/// The bits that have an instruction's last register extended from `width`.
pub fn extension(width: Width, is_signed: bool) -> u32 {
    (u32::from(is_signed) << 2 | width as u32) << 13
}
