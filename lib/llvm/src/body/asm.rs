//! Empty inline assembly, which C programs use to hide things from an optimizer.
//!
//! It orders memory accesses, and each output is the input that is tied to it.

use super::{Operand, Translator};
use crate::constants::Constant;
use crate::cursor::unescape;
use crate::emit::Sign;
use crate::types::{Kind, TypeId};
use crate::{Result, fail, refuse};
use xlower_ir::{Address, Order, Value};

struct Output<'c> {
    constraint: &'c str,
    /// Where it goes, if not into the call's result.
    pointer: Option<Value>,
    tied: Option<Operand>,
}

impl Translator<'_, '_> {
    pub(super) fn inline_asm(&mut self, ty: TypeId) -> Result<Operand> {
        self.reader.cursor.advance();
        while matches!(self.reader.cursor.spelling, "sideeffect" | "alignstack" | "inteldialect" | "unwind") {
            self.reader.cursor.advance();
        }
        if !unescape(self.reader.cursor.string()?).trim_ascii().is_empty() {
            return refuse(self.loc(), "inline `asm` that is not empty");
        }
        self.comma()?;
        let constraints = self.reader.cursor.string()?;
        let mut operands = Vec::new();
        self.arguments(|_, operand| operands.push(operand))?;
        self.call_flags()?;
        let outputs = self.match_constraints(constraints, operands)?;

        self.emit.fence(Order::Relaxed);
        let result_types = match self.reader.types[ty].kind {
            Kind::Void => Vec::new(),
            Kind::Struct { ref fields, .. } => fields.to_vec(),
            _ => vec![ty],
        };
        let (results, stored): (Vec<_>, Vec<_>) =
            outputs.into_iter().partition(|output| output.pointer.is_none());
        if results.len() != result_types.len() {
            return fail(self.loc(), "the constraints do not match the result");
        }
        for output in stored {
            if let (Some(pointer), Some(tied)) = (output.pointer, output.tied) {
                self.store_parts(&tied, Order::Plain, Address::new(pointer, 0))?;
            }
        }
        let mut result = Operand { ty, ..Operand::none() };
        for (output, ty) in results.into_iter().zip(result_types) {
            result.parts.extend(match output.tied {
                Some(tied) if tied.ty == ty => tied.parts,
                Some(tied) if self.reader.types.is_scalar(tied.ty) && self.reader.types.is_scalar(ty) => {
                    let bits = self.pack(&tied);
                    let resized = self.emit.resize(&bits, self.reader.types[ty].bits as u32, Sign::Unsigned);
                    self.unpack(resized, ty).parts
                }
                None if !output.constraint.contains('{') => self.materialize(ty, &Constant::Zero)?,
                _ => return refuse(self.loc(), format_args!("the `asm` output `{}`", output.constraint)),
            });
        }
        Ok(result)
    }

    fn match_constraints<'c>(&self, constraints: &'c str, operands: Vec<Operand>) -> Result<Vec<Output<'c>>> {
        let mismatch = || fail(self.loc(), "the constraints do not match the arguments");
        let mut operands = operands.into_iter();
        let mut outputs: Vec<Output> = Vec::new();
        for constraint in constraints.split(',').filter(|text| !text.is_empty() && !text.starts_with('~')) {
            let is_output = constraint.starts_with('=');
            if is_output && !constraint.contains('*') {
                outputs.push(Output { constraint, pointer: None, tied: None });
                continue;
            }
            let Some(operand) = operands.next() else { return mismatch() };
            if is_output {
                let pointer = Some(self.as_single(&operand, TypeId::PTR)?);
                outputs.push(Output { constraint, pointer, tied: None });
            } else if let Some(number) =
                constraint.split('|').find_map(|choice| choice.trim_start_matches('%').parse::<usize>().ok())
            {
                let Some(output) = outputs.get_mut(number) else { return mismatch() };
                output.tied = Some(operand);
            }
        }
        if operands.next().is_some() { mismatch() } else { Ok(outputs) }
    }
}
