//! How x86-64 processors differ: the instructions that they have, and how long those take.

use iced_x86::{Instruction, InstructionInfo, Mnemonic, OpAccess, OpKind, Register, UsedMemory};
use xlower_codegen::{Cost, Target};
use xlower_ir::Cpu;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Features: u8 {
        const POPCNT = 1;
        const LZCNT = 2;
        const BMI1 = 4;
        const BMI2 = 8;
        /// With it, every float and vector instruction has the VEX encoding, since mixing the two is slow.
        const AVX2 = 16;
    }
}

impl Features {
    #[inline]
    pub fn are_in(self, target: &Target) -> bool {
        target.features & self.bits() == self.bits()
    }

    pub fn of(cpu: Cpu) -> Features {
        match cpu {
            Cpu::Generic => Features::empty(),
            Cpu::X86_64V3 => Features::all(),
            Cpu::Native => host().0,
        }
    }
}

/// Its features, and whether it is AMD's.
#[cfg(target_arch = "x86_64")]
fn host() -> (Features, bool) {
    use std::arch::is_x86_feature_detected as has;
    let found = [has!("popcnt"), has!("lzcnt"), has!("bmi1"), has!("bmi2"), has!("avx2")];
    let features =
        Features::all().iter().zip(found).filter_map(|(feature, is_there)| is_there.then_some(feature));
    // Only AMD has ever had SSE4a.
    (features.collect(), has!("sse4a"))
}

#[cfg(not(target_arch = "x86_64"))]
fn host() -> (Features, bool) {
    (Features::empty(), false)
}

macro_rules! costs {
    ($($(#[$doc:meta])* $work:ident $base:literal $v3:literal $zen:literal;)*) => {
        /// What an instruction spends its time on.
        #[derive(Clone, Copy)]
        pub enum Work { $($(#[$doc])* $work,)* }

        const TABLES: [&[Cost]; 3] = [&[$($base),*], &[$($v3),*], &[$($zen),*]];
    };
}

// The base table counts instructions and accesses. The others count the cycles until the result is there: one for the
// processors of x86-64-v3 at large, and one as measured on AMD's Zen 3.
costs! {
//  work          base  v3  Zen
    Simple         1    1   1;
    /// A copy between registers, or one that is cleared. Renaming does that.
    Move           1    0   0;
    /// These two come on top of the rest.
    Read           1    4   4;
    Write          1    1   1;
    /// A `lea` with a scale, and one with three terms.
    ScaledSum      1    1   1;
    TripleSum      1    2   2;
    Multiply       1    3   3;
    WideMultiply   1    4   3;
    Divide32       1   20  11;
    Divide64       1   35  14;
    /// `bsr` and `bsf`, as against `lzcnt`, `tzcnt` and `popcnt`.
    BitScan        1    3   4;
    BitCount       1    3   1;
    Locked         1   18   3;
    Fence          1   33  60;
    FloatAdd       1    4   3;
    FloatMultiply  1    4   3;
    FloatDivide32  1   11  10;
    FloatDivide64  1   14  13;
    Root32         1   13  14;
    Root64         1   18  20;
    Convert        1    5   4;
    /// A move between the two kinds of register.
    Crossing       1    3   4;
    Lanes          1    1   1;
    LaneMultiply   1    5   3;
    /// `pmulld`.
    WordMultiply   1   10   3;
    /// Taking or replacing a half of 256 bits, and shuffling lanes from one half to the other.
    Half           1    3   2;
    AcrossHalves   1    3   6;
}

impl Work {
    #[inline]
    pub fn on(self, target: &Target) -> Cost {
        target.costs[self as usize]
    }
}

pub fn costs(cpu: Cpu) -> &'static [Cost] {
    match cpu {
        Cpu::Generic => TABLES[0],
        Cpu::Native if host().1 => TABLES[2],
        Cpu::X86_64V3 | Cpu::Native => TABLES[1],
    }
}

pub fn cost_of(instruction: &Instruction, info: &InstructionInfo, table: &[Cost]) -> Cost {
    let access = |memory: &UsedMemory| match memory.access() {
        OpAccess::None | OpAccess::NoMemAccess => 0,
        OpAccess::Read | OpAccess::CondRead => table[Work::Read as usize],
        OpAccess::Write | OpAccess::CondWrite => table[Work::Write as usize],
        _ => table[Work::Read as usize] + table[Work::Write as usize],
    };
    table[work_of(instruction) as usize] + info.used_memory().iter().map(access).sum::<Cost>()
}

fn work_of(instruction: &Instruction) -> Work {
    use Mnemonic::*;
    let registers = (0..instruction.op_count()).map(|operand| instruction.op_register(operand));
    let (first, is_vector) =
        (instruction.op0_register(), registers.clone().any(|register| register.is_vector_register()));
    let is_long = first.size().max(instruction.memory_size().size()) == 8;
    let accesses_memory = instruction.op_kinds().any(|kind| kind == OpKind::Memory);
    match instruction.mnemonic() {
        _ if instruction.has_lock_prefix() => Work::Locked,
        Xchg if accesses_memory => Work::Locked,
        Mfence => Work::Fence,
        Mov | Movaps | Vmovaps if instruction.op_kinds().all(|kind| kind == OpKind::Register) => Work::Move,
        Xor | Xorps | Vxorps | Pxor | Vpxor if registers.clone().all(|register| register == first) => {
            Work::Move
        }
        Lea if instruction.memory_index() == Register::None => Work::Simple,
        Lea if instruction.memory_base() != Register::None && instruction.memory_displacement64() != 0 => {
            Work::TripleSum
        }
        Lea if instruction.memory_index_scale() > 1 => Work::ScaledSum,
        Imul if instruction.op_count() > 1 => Work::Multiply,
        Imul | Mul => Work::WideMultiply,
        Div | Idiv if is_long => Work::Divide64,
        Div | Idiv => Work::Divide32,
        Bsr | Bsf => Work::BitScan,
        Lzcnt | Tzcnt | Popcnt => Work::BitCount,
        _ if !is_vector => Work::Simple,
        Vinserti128 | Vextracti128 => Work::Half,
        Vpermd | Vpermq => Work::AcrossHalves,
        // The legacy and the VEX form of the rest go by one name.
        mnemonic => match format!("{mnemonic:?}").to_lowercase().trim_start_matches('v') {
            name if name.starts_with("cvt") => Work::Convert,
            name if name.starts_with("mov") && accesses_memory => Work::Simple,
            _ if registers.clone().any(|register| register.is_gpr()) => Work::Crossing,
            "addss" | "addsd" | "addps" | "addpd" | "subss" | "subsd" | "subps" | "subpd" => Work::FloatAdd,
            name if name.starts_with("mul") => Work::FloatMultiply,
            "divss" | "divps" => Work::FloatDivide32,
            "divsd" | "divpd" => Work::FloatDivide64,
            "sqrtss" | "sqrtps" => Work::Root32,
            "sqrtsd" | "sqrtpd" => Work::Root64,
            "pmulld" => Work::WordMultiply,
            name if name.starts_with("pmul") => Work::LaneMultiply,
            _ => Work::Lanes,
        },
    }
}
