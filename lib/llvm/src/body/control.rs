//! Terminators, and how likely their edges are.

use super::{Operand, Translator};
use crate::emit::{Int, Sign};
use crate::outline::Weights;
use crate::token::Token;
use crate::types::TypeId;
use crate::{Result, fail};
use smallvec::{SmallVec, smallvec};
use xlower_ir::{Attr, Block, InstData, IntCond, Likelihood, Opcode, Type, Value};

/// An edge is unlikely when another is taken this many times as often.
const LOPSIDED: u64 = 32;

/// `llvm.expect` said that `value` is usually `bits`.
#[derive(Clone, Copy)]
pub struct Expectation {
    pub value: Value,
    pub bits: u64,
}

impl Translator<'_, '_> {
    pub(super) fn terminate(&mut self, opcode: Opcode, args: &[Value]) -> Result<Operand> {
        let ty = if opcode == Opcode::Switch { self.emit.ty(args[0]) } else { Type::Ptr };
        self.emit.build.inst(InstData::new(opcode, ty), args);
        Ok(Operand::none())
    }

    /// Reads `label %name`, the next edge's target.
    fn target(&mut self) -> Result<Block> {
        self.reader.cursor.expect_word("label")?;
        let (loc, name) = (self.reader.cursor.loc(), self.reader.cursor.ident(Token::Local)?);
        let block = self.scratch.locals.block(name, loc, self.emit.build.function)?;
        self.scratch.targets.push(block);
        Ok(block)
    }

    pub(super) fn branch(&mut self) -> Result<Operand> {
        if self.reader.cursor.spelling == "label" {
            self.target()?;
            return self.terminate(Opcode::Jump, &[]);
        }
        let condition = self.operand_with_type(TypeId::I1)?;
        for _ in 0..2 {
            self.comma()?;
            self.target()?;
        }
        self.terminate(Opcode::Branch, &condition.parts)
    }

    pub(super) fn switch(&mut self) -> Result<Operand> {
        let operand = self.typed_operand()?;
        let subject = self.as_int(&operand)?;
        let subject = self.emit.widen(&subject, Sign::Unsigned);
        self.comma()?;
        self.target()?;
        self.reader.cursor.expect(Token::OpenBracket)?;
        let mut args: SmallVec<[Value; 16]> =
            smallvec![subject.native().unwrap_or_else(|| self.emit.build.constant(Type::I32, 0))];
        while !self.reader.cursor.eat(Token::CloseBracket) {
            let loc = self.reader.cursor.loc();
            let limbs = self.operand_with_type(operand.ty)?.parts;
            if limbs.iter().any(|&limb| self.emit.known(limb).is_none()) {
                return fail(loc, "a case must be a number");
            }
            self.comma()?;
            self.target()?;
            let case = if let Some(subject) = subject.native() {
                self.emit.cast(Opcode::ZExt, limbs[0], self.emit.ty(subject))
            } else {
                // Too wide to switch on: work out the number of its case, and switch on that.
                let number = self.emit.build.constant(Type::I32, args.len() as u64);
                let matches = self.emit.compare(IntCond::Eq, &subject, &Int { bits: subject.bits, limbs });
                args[0] = self.emit.build.select(matches, number, args[0]);
                number
            };
            args.push(case);
        }
        self.terminate(Opcode::Switch, &args)
    }

    pub(super) fn indirect_branch(&mut self) -> Result<Operand> {
        let address = self.pointer_operand()?;
        self.comma()?;
        self.reader.cursor.expect(Token::OpenBracket)?;
        while self.reader.cursor.next_item(self.scratch.targets.len(), Token::CloseBracket)? {
            let block = self.target()?;
            self.emit.build.function.mark_address_taken(block);
        }
        if self.scratch.targets.is_empty() {
            return self.terminate(Opcode::Unreachable, &[]);
        }
        self.terminate(Opcode::JumpIndirect, &[address])
    }

    /// Ends the LLVM block. The edges get their arguments once every `phi` has been read.
    pub(super) fn add_edges(&mut self, weights: Option<Weights>) {
        let count = self.scratch.targets.len();
        let weights = weights.filter(|weights| weights.len() == count).or_else(|| self.expected_weights());
        let weights = weights.unwrap_or_default();
        let heaviest = weights.iter().copied().max().map_or(0, u64::from);
        for (index, target) in self.scratch.targets.drain(..).enumerate() {
            let is_rare = |&weight: &u32| heaviest > 0 && u64::from(weight) * LOPSIDED <= heaviest;
            let likelihood = if weights.get(index).is_some_and(is_rare) {
                Likelihood::Unlikely
            } else {
                Likelihood::Unknown
            };
            self.emit.build.edge(target, &[], likelihood);
        }
        self.scratch.phis.note_exit(self.head, self.emit.build.block());
    }

    /// The weights that `llvm.expect` implies, if the terminator tests its result.
    fn expected_weights(&self) -> Option<Weights> {
        let Expectation { value, bits } = self.expectation?;
        let function = &*self.emit.build.function;
        let terminator = function.terminator(self.emit.build.block());
        let expected_edge = match (function.data(terminator).opcode, function.args(terminator)) {
            (Opcode::Switch, [subject, cases @ ..]) if *subject == value => {
                cases.iter().position(|&case| function.bits(case) == Some(bits)).map_or(0, |case| case + 1)
            }
            (Opcode::Branch, &[condition]) if condition == value => usize::from(bits == 0),
            (Opcode::Branch, &[condition]) => {
                let test = function.def_inst(condition)?;
                match (function.data(test).attr, function.args(test)) {
                    (Attr::IntCond(cond @ (IntCond::Eq | IntCond::Ne)), &[subject, other])
                        if subject == value =>
                    {
                        usize::from((function.bits(other)? == bits) != (cond == IntCond::Eq))
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some((0..self.scratch.targets.len()).map(|edge| (edge == expected_edge).into()).collect())
    }
}
