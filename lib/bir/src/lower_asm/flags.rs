//! The symbolic flags. Parity and the auxiliary carry are not among them.

use super::processor::Processor;
use iced_x86::{ConditionCode, RflagsBits};
use xlower_ir::{InstData, IntCond, Opcode, Type, Value};

/// Each is an `i1`, or `None` if it is undefined or has no model.
#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub carry: Option<Value>,
    pub zero: Option<Value>,
    pub sign: Option<Value>,
    pub overflow: Option<Value>,
    /// All four are those of subtracting the second from the first, so a condition is one comparison.
    pub compared: Option<(Value, Value)>,
}

impl Processor<'_> {
    /// Which flags a line changes is iced's to say, so one that a rule leaves out becomes unknown.
    pub(super) fn commit_flags(&mut self) {
        let (line, defined, flags) = (&self.line, std::mem::take(&mut self.defined), &mut self.flags);
        for (bit, flag, new) in [
            (RflagsBits::CF, &mut flags.carry, defined.carry),
            (RflagsBits::ZF, &mut flags.zero, defined.zero),
            (RflagsBits::SF, &mut flags.sign, defined.sign),
            (RflagsBits::OF, &mut flags.overflow, defined.overflow),
        ] {
            if (line.rflags_cleared() | line.rflags_set()) & bit != 0 {
                *flag = Some(self.build.constant(Type::I1, (line.rflags_set() & bit != 0).into()));
            } else if line.rflags_modified() & bit != 0 {
                *flag = new.filter(|_| line.rflags_written() & bit != 0);
            }
        }
        if line.rflags_modified() != RflagsBits::NONE {
            flags.compared = defined.compared;
        }
    }

    pub fn is_zero(&mut self, value: Value) -> Value {
        self.build.icmp_with(IntCond::Eq, value, 0)
    }

    pub fn is_negative(&mut self, value: Value) -> Value {
        self.build.icmp_with(IntCond::Slt, value, 0)
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.build.binary_with(Opcode::Xor, value, u64::MAX)
    }

    /// The second result of one of the `_overflow` operations.
    pub fn overflows(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        let inst = self.build.inst(InstData::new(opcode, self.ty(a)), &[a, b]);
        self.build.function.results(inst).last().expect("it has two results")
    }

    pub fn define_zero_and_sign(&mut self, result: Value) {
        (self.defined.zero, self.defined.sign) = (Some(self.is_zero(result)), Some(self.is_negative(result)));
    }

    /// Defines the flags of `result = a op b`.
    pub fn define_flags(&mut self, opcode: Opcode, a: Value, b: Value, result: Value) {
        self.define_zero_and_sign(result);
        if opcode == Opcode::Add {
            self.defined.carry = Some(self.build.icmp(IntCond::Ult, result, a));
            self.defined.overflow = Some(self.overflows(Opcode::SAddOverflow, a, b));
        } else if opcode == Opcode::Sub {
            self.defined.carry = Some(self.build.icmp(IntCond::Ult, a, b));
            self.defined.overflow = Some(self.overflows(Opcode::SSubOverflow, a, b));
            self.defined.compared = Some((a, b));
        }
    }

    /// The condition of a `setcc` or `cmovcc`.
    pub fn condition(&mut self) -> Option<Value> {
        let code = self.line.condition_code();
        if let (Some((left, right)), Some(cond)) = (self.flags.compared, comparison(code)) {
            return Some(self.build.icmp(cond, left, right));
        }
        use ConditionCode::*;
        let Flags { carry, zero, sign, overflow, .. } = self.flags;
        let holds = match code {
            o | no => overflow?,
            b | ae => carry?,
            e | ne => zero?,
            s | ns => sign?,
            be | a => self.build.binary(Opcode::Or, carry?, zero?),
            l | ge => self.build.binary(Opcode::Xor, sign?, overflow?),
            le | g => {
                let less = self.build.binary(Opcode::Xor, sign?, overflow?);
                self.build.binary(Opcode::Or, less, zero?)
            }
            _ => return Option::None,
        };
        Some(if matches!(code, no | ae | ne | ns | a | ge | g) { self.not(holds) } else { holds })
    }
}

fn comparison(code: ConditionCode) -> Option<IntCond> {
    Some(match code {
        ConditionCode::e => IntCond::Eq,
        ConditionCode::ne => IntCond::Ne,
        ConditionCode::b => IntCond::Ult,
        ConditionCode::be => IntCond::Ule,
        ConditionCode::a => IntCond::Ugt,
        ConditionCode::ae => IntCond::Uge,
        ConditionCode::l => IntCond::Slt,
        ConditionCode::le => IntCond::Sle,
        ConditionCode::g => IntCond::Sgt,
        ConditionCode::ge => IntCond::Sge,
        _ => return None,
    })
}
