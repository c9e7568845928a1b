//! Calls, parameters and returns: moving values to and from the form that [`crate::abi`] passes.

use super::{Operand, Translator};
use crate::abi::{Formal, Prototype, carried_bits, returns_in_memory};
use crate::attributes::FunctionAttributes;
use crate::cursor::Ident;
use crate::emit::{Callee, Int, Parts, Sign};
use crate::token::Token;
use crate::types::{Kind, TypeId};
use crate::{Result, fail, refuse};
use smallvec::SmallVec;
use xlower_ir::{
    Address, Convention, FunctionFlags, Opcode, Order, Param, Passing, Promises, Signature, SymbolKind, Type,
    Value,
};

/// The lists that a call is read into.
pub struct CallScratch {
    prototype: Prototype,
    operands: Vec<Operand>,
    signature: Signature,
}

type Carriers = SmallVec<[Value; 12]>;

/// Whether a value that LLVM passes as itself is passed here as a pointer to a copy.
fn is_spilled(formal: &Formal, carrier: Option<&Param>) -> bool {
    formal.ty != TypeId::PTR
        && matches!(carrier, Some(Param { passing: Passing::OnStack(_) | Passing::Struct(_), .. }))
}

impl<'t> Translator<'_, 't> {
    pub(super) fn receive_parameters(&mut self, names: &[Option<Ident<'t>>]) -> Result<()> {
        let function = &mut *self.emit.build.function;
        let signature = self.emit.module.signature(function.signature()).clone();
        let carriers: Carriers =
            signature.params.iter().map(|param| function.append_param(self.head, param.ty)).collect();
        let mut rest = &carriers[..];
        if returns_in_memory(&self.reader.types, self.prototype, &signature) {
            self.result_pointer = rest.split_off_first().copied();
        }
        for (formal, &name) in self.prototype.params.iter().zip(names) {
            let carrier = signature.params.get(carriers.len() - rest.len());
            let parts = if self.reader.types[formal.ty].parts > 0 && is_spilled(formal, carrier) {
                self.load_parts(formal.ty, Order::Plain, Address::new(take(&mut rest, 1)[0], 0))?
            } else {
                self.receive(formal, &mut rest)
            };
            let operand = Operand { ty: formal.ty, parts };
            self.scratch.locals.define(name, &operand, 0, formal.loc, self.emit.build.function)?;
        }
        Ok(())
    }

    /// Rebuilds a value from the carriers at the start of `carriers`, and takes those off.
    fn receive(&mut self, formal: &Formal, carriers: &mut &[Value]) -> Parts {
        let mut parts = Parts::new();
        for leaf in self.reader.types.leaves(formal.ty) {
            let info = &self.reader.types[leaf.ty];
            match info.kind {
                Kind::Int(bits) => {
                    let limbs = Parts::from_slice(take(carriers, info.parts));
                    let carried = Int { bits: carried_bits(bits, formal.passed), limbs };
                    parts.extend(self.emit.truncate(&carried, bits).limbs);
                }
                Kind::Vector { .. } if self.reader.types[leaf.ty].bits == 64 => {
                    let bits = self.pack(&Operand::single(TypeId::DOUBLE, take(carriers, 1)[0]));
                    parts.extend(self.unpack(bits, leaf.ty).parts);
                }
                _ => parts.extend_from_slice(take(carriers, 1)),
            }
        }
        parts
    }

    /// Adds the carriers of a value.
    fn send(&mut self, formal: &Formal, operand: &Operand, carriers: &mut Carriers) {
        if self.reader.types[formal.ty].native.is_some_and(|ty| ty != Type::I1) {
            return carriers.push(operand.parts[0]);
        }
        for leaf in self.reader.types.leaves(formal.ty) {
            let leaf = self.member_of(operand, leaf);
            match self.reader.types[leaf.ty].kind {
                Kind::Int(bits) => {
                    let (int, sign) =
                        (Int { bits, limbs: leaf.parts }, formal.passed.extension.unwrap_or(Sign::Unsigned));
                    carriers.extend(self.emit.resize(&int, carried_bits(bits, formal.passed), sign).limbs);
                }
                Kind::Vector { .. } if self.reader.types[leaf.ty].bits == 64 => {
                    let bits = self.pack(&leaf);
                    carriers.extend(self.unpack(bits, TypeId::DOUBLE).parts);
                }
                _ => carriers.extend(leaf.parts),
            }
        }
    }

    pub(super) fn ret(&mut self) -> Result<Operand> {
        let result = &self.prototype.result;
        let mut carriers = Carriers::new();
        if result.ty != TypeId::VOID || !self.reader.cursor.eat_word("void") {
            let loc = self.reader.cursor.loc();
            let ty = self.reader.any_type()?;
            self.reader.types.check_same(result.ty, ty, loc)?;
            let operand = self.operand(ty)?;
            match self.result_pointer {
                Some(pointer) => self.store_parts(&operand, Order::Plain, Address::new(pointer, 0))?,
                None => self.send(result, &operand, &mut carriers),
            }
        }
        self.terminate(Opcode::Return, &carriers)
    }

    /// `word` is `call`, or the marker before it.
    pub(super) fn call(&mut self, word: &str) -> Result<Operand> {
        if word != "call" {
            self.reader.cursor.expect_word("call")?;
        }
        self.flags();
        self.reader.calling_convention()?;
        let passed = self.reader.value_attributes()?;
        self.reader.cursor.address_space()?;
        let (loc, written) = (self.reader.cursor.loc(), self.reader.any_type()?);
        let (ty, variadic_from) = match self.reader.types[written].kind {
            Kind::Function { result, variadic_from } => (result, variadic_from),
            _ => (written, None),
        };
        if ty != TypeId::VOID {
            self.reader.types.check_value(ty, loc)?;
        }
        let spelling = self.reader.cursor.spelling;
        let callee = match self.reader.cursor.token {
            Token::Word if spelling == "asm" => return self.inline_asm(ty),
            Token::Global => match spelling[1..].trim_matches('"').strip_prefix("llvm.") {
                Some(name) => return self.intrinsic_call(name, ty),
                None => Callee::Symbol(self.reader.symbol()?),
            },
            _ => Callee::Pointer(self.operand(TypeId::PTR)?.parts[0]),
        };

        let result = Formal { ty, passed, loc };
        let mut call = self.scratch.call.take().unwrap_or_else(|| CallScratch {
            prototype: Prototype { result, params: Vec::new(), variadic_from },
            operands: Vec::new(),
            signature: Signature::new(Convention::C, &[], &[]),
        });
        (call.prototype.result, call.prototype.variadic_from) = (result, variadic_from);
        call.prototype.params.clear();
        call.operands.clear();
        self.arguments(|formal, operand| {
            call.prototype.params.push(formal);
            call.operands.push(operand);
        })?;
        if variadic_from.is_some_and(|fixed| fixed > call.operands.len()) {
            return fail(self.loc(), "this call has fewer arguments than its type has parameters");
        }
        self.call_attributes(callee)?;
        self.inherit_attributes(callee, &mut call.prototype);
        self.reader.lower_prototype(&call.prototype, &mut call.signature, &mut self.emit.module.layouts)?;
        let parts =
            self.emit_call(callee, &call, if word == "tail" { Promises::TAIL } else { Promises::empty() })?;
        self.scratch.call = Some(call);
        Ok(Operand { ty, parts })
    }

    /// Reads a list of arguments in parentheses.
    pub(super) fn arguments(&mut self, mut keep: impl FnMut(Formal, Operand)) -> Result<()> {
        self.reader.cursor.expect(Token::OpenParen)?;
        let mut count = 0;
        while self.reader.cursor.next_item(count, Token::CloseParen)? {
            let formal = self.reader.formal()?;
            keep(formal, self.operand(formal.ty)?);
            count += 1;
        }
        Ok(())
    }

    /// Reads what follows the arguments, and returns the flags among it.
    pub(super) fn call_flags(&mut self) -> Result<FunctionFlags> {
        let mut attributes = FunctionAttributes::default();
        self.reader.function_attributes(&mut attributes)?;
        if self.reader.cursor.eat(Token::OpenBracket) {
            return refuse(self.loc(), format_args!("the operand bundle `{}`", self.reader.cursor.string()?));
        }
        Ok(attributes.flags)
    }

    /// LIR knows that a call returns twice only from its callee's declaration.
    fn call_attributes(&mut self, callee: Callee) -> Result<()> {
        if !self.call_flags()?.contains(FunctionFlags::RETURNS_TWICE) {
            return Ok(());
        }
        if let Callee::Symbol(symbol) = callee
            && let SymbolKind::Function { flags, .. } = &mut self.emit.module.symbol_mut(symbol).kind
        {
            *flags |= FunctionFlags::RETURNS_TWICE;
            return Ok(());
        }
        refuse(self.loc(), "`returns_twice` on an indirect call")
    }

    /// A direct call of the right type need not repeat its callee's attributes.
    fn inherit_attributes(&self, callee: Callee, call: &mut Prototype) {
        let Callee::Symbol(symbol) = callee else { return };
        let Some(declared) = &self.reader.prototypes[symbol] else { return };
        let count = call.variadic_from.unwrap_or(call.params.len());
        let fixed = &mut call.params[..count];
        if declared.variadic_from == call.variadic_from
            && declared.result.ty == call.result.ty
            && declared.params.iter().map(|param| param.ty).eq(fixed.iter().map(|param| param.ty))
        {
            call.result.passed = call.result.passed.or(declared.result.passed);
            for (own, inherited) in fixed.iter_mut().zip(&declared.params) {
                own.passed = own.passed.or(inherited.passed);
            }
        }
    }

    fn emit_call(&mut self, callee: Callee, call: &CallScratch, mut promises: Promises) -> Result<Parts> {
        let CallScratch { prototype, operands, signature } = call;
        let mut carriers = Carriers::new();
        let result_slot = returns_in_memory(&self.reader.types, prototype, signature)
            .then(|| self.temporary(prototype.result.ty));
        carriers.extend(result_slot);
        for (formal, operand) in prototype.params.iter().zip(operands) {
            if !operand.parts.is_empty() && is_spilled(formal, signature.params.get(carriers.len())) {
                let copy = self.temporary(formal.ty);
                self.store_parts(operand, Order::Plain, Address::new(copy, 0))?;
                carriers.push(copy);
            } else {
                self.send(formal, operand, &mut carriers);
            }
        }
        // LLVM's marker allows the source of a copy to be in the caller's frame. LIR's does not.
        if result_slot.is_some()
            || signature
                .params
                .iter()
                .any(|param| matches!(param.passing, Passing::OnStack(_) | Passing::Struct(_)))
        {
            promises -= Promises::TAIL;
        }
        let results = self.emit.call(callee, signature, &carriers, promises);
        match result_slot {
            Some(slot) => self.load_parts(prototype.result.ty, Order::Plain, Address::new(slot, 0)),
            None => Ok(self.receive(&prototype.result, &mut &results[..])),
        }
    }

    fn temporary(&mut self, ty: TypeId) -> Value {
        self.emit.build.stack_slot(self.reader.types[ty].size as u32, self.reader.types[ty].align)
    }
}

fn take<'a>(values: &mut &'a [Value], count: usize) -> &'a [Value] {
    values.split_off(..count).expect("the signature has a carrier for each part")
}
