//! An instruction as sixteen bytes, and as text.

use crate::ops::{INFO, Op, cond_name};
use xlower_machine::{Class, CompiledFunction, Cond, Line, MOp, Mention, Reg, Width};

pub const BYTES: u32 = 16;
const NONE: u8 = u8::MAX;

/// What an instruction's last operand is, if not a register. It goes with a number.
#[derive(Clone, Copy, PartialEq)]
pub enum Last {
    Nothing,
    Immediate,
    /// An offset from the last of the registers.
    Based,
    /// What a relocation says.
    Linked,
    Label,
}

#[derive(Clone, Copy)]
pub struct Inst<'a> {
    pub op: Op,
    pub width: Width,
    pub cond: Option<Cond>,
    /// At most four.
    pub regs: &'a [Reg],
    pub last: (Last, i64),
}

impl<'a> Inst<'a> {
    pub fn new(op: Op, regs: &'a [Reg], last: (Last, i64)) -> Inst<'a> {
        Inst { op, width: Width::W64, cond: None, regs, last }
    }

    pub fn write(self, code: &mut Vec<u8>) {
        code.extend([
            self.op as u8,
            self.width as u8,
            self.cond.map_or(NONE, |cond| cond.0),
            self.last.0 as u8,
        ]);
        code.extend((0..4).map(|index| self.regs.get(index).map_or(NONE, |reg| reg.index() as u8)));
        code.extend(self.last.1.to_le_bytes());
    }
}

pub fn register_name(reg: Reg) -> &'static str {
    #[rustfmt::skip]
    const NAMES: [&[&str]; 2] = [
        &["r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "r16",
          "r17", "r18", "r19", "r20", "r21", "r22", "r23", "r24", "", "", "tmp", "context", "hp", "fp", "link", "sp"],
        &["f1", "f2", "f3", "f4", "f5", "f6", "f7", "f8", "f9", "f10", "f11", "f12", "f13", "f14", "f15", "f16",
          "f17", "f18", "f19", "f20", "f21", "f22", "f23", "f24"],
    ];
    NAMES[reg.class() as usize][reg.number()]
}

pub fn disassemble(
    function: &CompiledFunction,
    _: &[u32],
    name: &mut dyn FnMut(Mention) -> String,
) -> Vec<Line> {
    let mut relocations = function.relocations.iter();
    let line = |(offset, bytes): (u32, &[u8; BYTES as usize])| {
        let &[op, width, cond, last, r0, r1, r2, r3, number @ ..] = bytes;
        let (op, number) = (Op::of(MOp(op)), i64::from_le_bytes(number));
        let named =
            |index: u8| register_name(Reg::new(Class::ALL[usize::from(index / 32)], index % 32)).to_owned();
        let mut operands: Vec<String> =
            [r0, r1, r2, r3].into_iter().filter(|&reg| reg != NONE).map(named).collect();
        let last = match [Last::Nothing, Last::Immediate, Last::Based, Last::Linked, Last::Label]
            [usize::from(last)]
        {
            Last::Nothing => None,
            Last::Immediate => Some(number.to_string()),
            Last::Based => operands.pop().map(|base| format!("{number}({base})")),
            Last::Linked => relocations.next().map(|relocation| {
                let addend =
                    if relocation.addend == 0 { String::new() } else { format!("{:+}", relocation.addend) };
                name(Mention::Reference(relocation.target)) + &addend
            }),
            Last::Label => Some(name(Mention::Code(number as u32))),
        };
        operands.extend(last);
        // What is written comes first.
        operands.rotate_right(usize::from(op == Op::Store));
        let cond = if cond == NONE { String::new() } else { format!(".{}", cond_name(Cond(cond))) };
        let width = [".8", ".16", ".32", "", ".128"][usize::from(width)];
        let text = format!("{}{cond}{width} {}", INFO[op as usize].name, operands.join(", "));
        Line { offset, text: text.trim_end().to_owned(), cost: 1 + op.form() }
    };
    (0..).step_by(BYTES as usize).zip(function.code.as_chunks().0).map(line).collect()
}
