//! What mnemonics and registers are called.

use iced_x86::{Code, DecoderOptions, EncodingKind, Mnemonic, Register};
use rustc_hash::FxHashMap;
use std::fmt::Debug;
use std::sync::LazyLock;

/// The other spellings of a condition, and then iced's.
#[rustfmt::skip]
const CONDITIONS: [(&str, &str); 14] = [
    ("c", "b"), ("nae", "b"), ("nc", "ae"), ("nb", "ae"), ("z", "e"), ("nz", "ne"), ("na", "be"),
    ("nbe", "a"), ("pe", "p"), ("po", "np"), ("nge", "l"), ("nl", "ge"), ("ng", "le"), ("nle", "g"),
];

/// Each of these names also takes the forms of the second.
#[rustfmt::skip]
const ALIASES: [(&str, &str); 8] = [
    ("sal", "shl"), ("movsx", "movsxd"), ("loopz", "loope"), ("loopnz", "loopne"),
    ("fwait", "wait"), ("xlat", "xlatb"), ("pushf", "pushfq"), ("popf", "popfq"),
];

/// The predicates of `cmpps` and its kin, by their immediate. Those past the eighth need VEX.
#[rustfmt::skip]
const PREDICATES: [&str; 32] = [
    "eq", "lt", "le", "unord", "neq", "nlt", "nle", "ord",
    "eq_uq", "nge", "ngt", "false", "neq_oq", "ge", "gt", "true",
    "eq_os", "lt_oq", "le_oq", "unord_s", "neq_us", "nlt_uq", "nle_uq", "ord_s",
    "eq_us", "nge_uq", "ngt_uq", "false_os", "neq_os", "ge_oq", "gt_oq", "true_us",
];

/// What a mnemonic may stand for.
#[derive(Default)]
pub struct Forms {
    pub codes: Vec<Code>,
    /// The last operand, where the name implies it, as `cmpltsd` does.
    pub predicate: Option<u8>,
}

static MNEMONICS: LazyLock<FxHashMap<String, Forms>> = LazyLock::new(|| {
    let mut table = FxHashMap::<String, Forms>::default();
    for code in Code::values().filter(|&code| is_offered(code)) {
        table.entry(spell(code.mnemonic())).or_default().codes.push(code);
    }
    table.entry("movabs".to_owned()).or_default().codes.push(Code::Mov_r64_imm64);
    let mut alias = |name: String, original: &str, predicate| {
        let codes = table[original].codes.clone();
        let forms = table.entry(name).or_default();
        forms.codes.extend(codes);
        forms.predicate = predicate;
    };
    for (name, original) in ALIASES {
        alias(name.to_owned(), original, None);
    }
    for family in ["j", "set", "cmov"] {
        for (name, original) in CONDITIONS {
            alias(format!("{family}{name}"), &format!("{family}{original}"), None);
        }
    }
    for (family, predicates) in [("cmp", &PREDICATES[..8]), ("vcmp", &PREDICATES)] {
        for lanes in ["ps", "pd", "ss", "sd"] {
            for (name, number) in predicates.iter().zip(0..) {
                alias(format!("{family}{name}{lanes}"), &format!("{family}{lanes}"), Some(number));
            }
        }
    }
    table
});

static REGISTERS: LazyLock<FxHashMap<String, Register>> = LazyLock::new(|| {
    let is_offered = |register: &Register| {
        let is_vector = (register.is_xmm() || register.is_ymm()) && register.number() < 16;
        register.is_gpr() || is_vector || register.is_segment_register()
    };
    Register::values().filter(is_offered).map(|register| (register_name(register), register)).collect()
});

/// Forms of 16 bits that no one means, or that processors leave undefined.
#[rustfmt::skip]
const WITHHELD: [Code; 7] = [
    Code::Push_imm16, Code::Bswap_r16, Code::Movsxd_r16_rm16,
    Code::Fldenv_m14byte, Code::Fnstenv_m14byte, Code::Fnsave_m94byte, Code::Frstor_m94byte,
];

/// iced's own `sal` is an undocumented twin of `shl`.
fn is_offered(code: Code) -> bool {
    let form = code.op_code();
    matches!(form.encoding(), EncodingKind::Legacy | EncodingKind::VEX)
        && form.is_instruction()
        && form.mode64()
        && form.decoder_option() == DecoderOptions::NONE
        && !form.is_reserved_nop()
        && code.mnemonic() != Mnemonic::Sal
        && !WITHHELD.contains(&code)
}

pub fn spell(name: impl Debug) -> String {
    format!("{name:?}").to_ascii_lowercase()
}

pub fn register_name(register: Register) -> String {
    match register.is_gpr8() && register >= Register::R8L {
        true => spell(register.full_register()) + "b",
        false => spell(register),
    }
}

pub fn forms(mnemonic: &str) -> Option<&'static Forms> {
    MNEMONICS.get(&mnemonic.to_ascii_lowercase())
}

pub fn register(name: &str) -> Option<Register> {
    REGISTERS.get(&name.to_ascii_lowercase()).copied()
}
