//! Arithmetic, comparisons and `select`.

use super::{Operand, Translator};
use crate::Result;
use crate::types::TypeId;
use xlower_ir::{Detail, FloatCond, IntCond, Opcode, Type};

impl Translator<'_, '_> {
    pub(super) fn int_binary(&mut self, opcode: Opcode) -> Result<Operand> {
        let promises = self.flags();
        let operands = self.operand_pair()?;
        if let Some(result) = self.on_vectors(opcode, &operands) {
            return result;
        }
        self.lanewise(&operands, |this, lanes| {
            let (a, b) = (this.as_int(&lanes[0])?, this.as_int(&lanes[1])?);
            Ok(Operand { ty: lanes[0].ty, parts: this.emit.arithmetic(opcode, &a, &b, promises)?.limbs })
        })
    }

    pub(super) fn float_binary(&mut self, opcode: Opcode) -> Result<Operand> {
        self.flags();
        let operands = self.operand_pair()?;
        if let Some(result) = self.on_vectors(opcode, &operands) {
            return result;
        }
        self.lanewise(&operands, |this, lanes| {
            let (a, b) = (this.as_float(&lanes[0])?, this.as_float(&lanes[1])?);
            Ok(Operand::single(lanes[0].ty, this.emit.build.binary(opcode, a, b)))
        })
    }

    pub(super) fn float_remainder(&mut self) -> Result<Operand> {
        self.flags();
        let operands = self.operand_pair()?;
        self.lanewise(&operands, |this, lanes| {
            let (a, b) = (this.as_float(&lanes[0])?, this.as_float(&lanes[1])?);
            Ok(Operand { ty: lanes[0].ty, parts: this.emit.call_math("fmod", &[a, b], &[this.emit.ty(a)]) })
        })
    }

    pub(super) fn float_negate(&mut self) -> Result<Operand> {
        self.flags();
        let operands = [self.typed_operand()?];
        if let Some(result) = self.on_vectors(Opcode::FNeg, &operands) {
            return result;
        }
        self.lanewise(&operands, |this, lanes| {
            let a = this.as_float(&lanes[0])?;
            Ok(Operand::single(lanes[0].ty, this.emit.build.unary(Opcode::FNeg, a)))
        })
    }

    pub(super) fn int_compare(&mut self) -> Result<Operand> {
        self.reader.cursor.eat_word("samesign");
        let Some(cond) = IntCond::from_name(self.reader.cursor.spelling) else {
            return self.reader.cursor.expected("a condition");
        };
        self.reader.cursor.advance();
        let operands = self.operand_pair()?;
        if let Some(result) = self.compare_vectors(Opcode::ICmp, Detail::IntCond(cond), &operands) {
            return result;
        }
        self.lanewise(&operands, |this, lanes| {
            let holds = if lanes[0].ty == TypeId::PTR {
                this.emit.build.icmp(cond, lanes[0].parts[0], lanes[1].parts[0])
            } else {
                let (a, b) = (this.as_int(&lanes[0])?, this.as_int(&lanes[1])?);
                this.emit.compare(cond, &a, &b)
            };
            Ok(Operand::single(TypeId::I1, holds))
        })
    }

    pub(super) fn float_compare(&mut self) -> Result<Operand> {
        self.flags();
        let word = self.reader.cursor.spelling;
        let cond = FloatCond::from_name(word);
        if cond.is_none() && !matches!(word, "true" | "false") {
            return self.reader.cursor.expected("a condition");
        }
        self.reader.cursor.advance();
        let operands = self.operand_pair()?;
        if let Some(result) =
            cond.and_then(|cond| self.compare_vectors(Opcode::FCmp, Detail::FloatCond(cond), &operands))
        {
            return result;
        }
        self.lanewise(&operands, |this, lanes| {
            let (a, b) = (this.as_float(&lanes[0])?, this.as_float(&lanes[1])?);
            let holds = match cond {
                Some(cond) => this.emit.build.fcmp(cond, a, b),
                None => this.emit.build.constant(Type::I1, (word == "true").into()),
            };
            Ok(Operand::single(TypeId::I1, holds))
        })
    }

    pub(super) fn select(&mut self) -> Result<Operand> {
        self.flags();
        let condition = self.typed_operand()?;
        self.comma()?;
        let then = self.typed_operand()?;
        self.comma()?;
        let otherwise = self.operand_with_type(then.ty)?;
        let operands = [condition, then, otherwise];
        if let Some(result) = self.select_lanes(&operands) {
            return Ok(result);
        }
        self.lanewise(&operands, |this, lanes| {
            let condition = this.as_single(&lanes[0], TypeId::I1)?;
            Ok(Operand {
                ty: lanes[1].ty,
                parts: this.emit.select(condition, &lanes[1].parts, &lanes[2].parts),
            })
        })
    }
}
