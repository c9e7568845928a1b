//! The rules of CIR's types: what its operations take and give, and which type may stand for which.

use crate::{
    Attr, DataType, Function, HeapType, InstData, Module, Opcode, Param, Signature, SymbolKind, Type, Value,
    ValueType,
};
use smallvec::{SmallVec, smallvec};

pub type ValueTypes = SmallVec<[ValueType; 6]>;

pub struct Typing {
    pub args: ValueTypes,
    pub results: ValueTypes,
}

impl Module {
    /// For an operation of CIR whose attribute decides its types. `None` if the attribute does not suit it.
    pub fn typing(&self, data: InstData) -> Option<Typing> {
        use {HeapType::*, Opcode::*};
        let [index, pointer, reference] = [Type::I64, Type::Ptr, Type::Ref].map(ValueType::from);
        let call = |first: ValueType, signature: &Signature| {
            let args = [first].into_iter().chain(signature.param_types()).collect();
            (args, signature.result_types().collect())
        };
        let (args, results) = match (data.opcode, data.attr) {
            (Cast, Attr::Type(ty)) if ty.erased() == Type::Ref => (smallvec![reference], smallvec![ty]),
            (opcode, Attr::Type(ty)) => match (opcode, self.types.get(ty)?) {
                (Var, Variable(held)) => (smallvec![held], smallvec![ty]),
                (Get, Variable(held)) => (smallvec![ty], smallvec![held]),
                (Set, Variable(held)) => (smallvec![ty, held], smallvec![]),
                (AddressOf, Variable(_)) => (smallvec![ty], smallvec![pointer]),
                (MakeArray, Array(element)) => (smallvec![index, element], smallvec![ty]),
                (ArrayGet, Array(element)) => (smallvec![ty, index], smallvec![element]),
                (ArraySet, Array(element)) => (smallvec![ty, index, element], smallvec![]),
                (ArrayCopy, Array(_)) => (smallvec![ty, index, ty, index, index], smallvec![]),
                (Apply | TailApply, HeapType::Closure(id)) | (Resume | TailResume, Continuation(id)) => {
                    call(ty, self.signature(id))
                }
                _ => return None,
            },
            (Construct, Attr::Constructor(constructor)) => (
                self.types.fields(constructor).map(|field| field.ty).collect(),
                smallvec![self.types.constructor(constructor).makes],
            ),
            (opcode @ (Field | SetField), Attr::Member(member)) => {
                let member = self.types.member(member);
                let (object, ty) = (self.types.constructor(member.constructor).makes, member.declared.ty);
                match opcode {
                    Field => (smallvec![object], smallvec![ty]),
                    _ => (smallvec![object, ty], smallvec![]),
                }
            }
            (Control, Attr::Symbol(tag)) => match self.symbol(tag).kind {
                SymbolKind::Tag { signature } => call(reference, self.signature(signature)),
                _ => return None,
            },
            _ => return None,
        };
        Some(Typing { args, results })
    }

    /// Whether a value of one type may stand where another is wanted.
    #[inline]
    pub fn is_subtype(&self, given: ValueType, wanted: ValueType) -> bool {
        given == wanted || given.is_heap_type() && self.is_heap_subtype(given, wanted)
    }

    fn is_heap_subtype(&self, given: ValueType, wanted: ValueType) -> bool {
        match (self.types.get(given), self.types.get(wanted)) {
            (_, None) => wanted.erased() == Type::Ref,
            (Some(HeapType::Closure(given)), Some(HeapType::Closure(wanted))) => {
                let (given, wanted) = (self.signature(given), self.signature(wanted));
                (&given.params, &given.results) == (&wanted.params, &wanted.results)
                    && given.promises.with_implied().contains(wanted.promises)
            }
            _ => false,
        }
    }

    /// The same for a value, which may also be `null`.
    #[inline]
    pub fn fits(&self, function: &Function, value: Value, wanted: ValueType) -> bool {
        self.is_subtype(function.value_type(value), wanted)
            || (function.ty(value), function.bits(value)) == (wanted.erased(), Some(0))
    }

    /// Whether each type may stand for its counterpart.
    pub fn are_subtypes(
        &self,
        given: impl ExactSizeIterator<Item = ValueType>,
        wanted: impl ExactSizeIterator<Item = ValueType>,
    ) -> bool {
        given.len() == wanted.len() && given.zip(wanted).all(|(given, wanted)| self.is_subtype(given, wanted))
    }

    /// The type as it is written, for messages.
    pub fn describe(&self, ty: ValueType) -> String {
        let mut out = String::new();
        self.write_type(&mut out, ty, &|out, id| *out += &format!("${}", self.types.data_type(id).name));
        out
    }

    /// `name` writes the name of a data type. The reader's limit on nesting bounds the recursion.
    pub fn write_type(&self, out: &mut String, ty: ValueType, name: &dyn Fn(&mut String, DataType)) {
        let list = |out: &mut String, params: &[Param]| {
            out.push('(');
            for (position, param) in params.iter().enumerate() {
                out.push_str(if position > 0 { ", " } else { "" });
                self.write_type(out, param.value_type(), name);
            }
            out.push(')');
        };
        match self.types.get(ty) {
            None => out.push_str(ty.erased().name()),
            Some(HeapType::Data(id)) => name(out, id),
            Some(HeapType::Array(element)) => {
                out.push('[');
                self.write_type(out, element, name);
                out.push(']');
            }
            Some(HeapType::Variable(held)) => {
                out.push_str("var ");
                self.write_type(out, held, name);
            }
            Some(kind @ (HeapType::Closure(id) | HeapType::Continuation(id))) => {
                let signature = self.signature(id);
                out.push_str(if kind == HeapType::Closure(id) { "fun" } else { "cont" });
                signature.promises.keywords().for_each(|promise| *out += &format!(" {promise} "));
                list(out, &signature.params);
                out.push_str(" -> ");
                match signature.results[..] {
                    [only] => self.write_type(out, only.value_type(), name),
                    _ => list(out, &signature.results),
                }
            }
        }
    }
}
