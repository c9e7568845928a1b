//! The operations of CIR whose types come from their attributes, strings, and `borrow`.

use super::{Head, Operand, Reader, Result, fail};
use crate::lexer::Span;
use xlower_ir::{
    Attr, Body, Data, HeapType, Inst, InstData, Layouts, Literal, Loc, Opcode, Symbol, SymbolKind, Type,
    ValueType,
};

impl Reader<'_> {
    /// Gives `None` if the attribute does not suit the operation.
    fn append_typed(&mut self, head: Head, attr: Attr) -> Result<Option<Inst>> {
        self.require_cir(head.loc, format_args!("`{}`", head.opcode))?;
        let data = head.data()?.with(attr);
        let Some(typing) = self.module.typing(data) else { return Ok(None) };
        let inst =
            self.append(data, head.loc, |_, position| typing.args.get(position).map(|ty| ty.erased()))?;
        self.bind_results(inst, typing.results)?;
        Ok(Some(inst))
    }

    /// For an operation that its first operand types.
    pub fn inferred(&mut self, head: Head) -> Result {
        let (ty, found) = match self.body.operands[0] {
            Operand::Known(value) if self.body.function.bits(value).is_none() => {
                (self.body.function.value_type(value), Some(value))
            }
            _ => (Type::Ptr.into(), None),
        };
        if self.append_typed(head, Attr::Type(ty))?.is_some() {
            return Ok(());
        }
        let needed = match head.opcode {
            Opcode::Get | Opcode::Set | Opcode::AddressOf => "a variable",
            Opcode::ArrayGet | Opcode::ArraySet | Opcode::ArrayCopy => "an array",
            Opcode::Resume | Opcode::TailResume => "a continuation",
            _ => "a closure, or a `ptr` and its signature",
        };
        let found = found.map_or("this is a literal".to_owned(), |value| {
            format!("`%{}` has type `{}`", self.body.function.value_name(value), self.module.describe(ty))
        });
        fail(head.loc, format!("`{}` needs {needed}, but {found}", head.opcode))
    }

    pub fn typed(&mut self, head: Head, ty: ValueType) -> Result {
        self.append_typed(head, Attr::Type(ty))?.map(|_| Ok(())).unwrap_or_else(|| {
            let needed = if head.opcode == Opcode::Cast { "`ref` or a heap type" } else { "an array type" };
            fail(head.loc, format!("`{}` needs {needed}, not `{}`", head.opcode, self.module.describe(ty)))
        })
    }

    /// The type that follows is within that of the variable.
    pub fn open_variable(&mut self, keyword: Span) -> Result<Span> {
        self.require_cir(keyword.loc(), "`var`")?;
        self.open_type(keyword).map(|()| keyword)
    }

    /// The first value is the pending operand.
    pub fn variable(&mut self, keyword: Span, name: Span, held: ValueType) -> Result {
        self.add_result_name(name);
        let ty = self.close_type(HeapType::Variable(held));
        self.typed(Head::new((Opcode::Var, keyword)).at(name.loc()), ty)
    }

    pub fn construct(&mut self, head: Head, constructor: Span) -> Result {
        self.require_cir(head.loc, "`construct`")?;
        self.append_typed(head, Attr::Constructor(self.constructor(constructor)?)).map(drop)
    }

    pub fn on_member(&mut self, head: Head, constructor: Span, field: Span) -> Result {
        self.require_cir(head.loc, format_args!("`{}`", head.opcode))?;
        self.append_typed(head, Attr::Member(self.member(constructor, field)?)).map(drop)
    }

    pub(super) fn closure(&mut self, head: Head, name: Span) -> Result {
        let (symbol, signature) = self.function(name)?;
        let inst = self.append(head.data()?.with(Attr::Symbol(symbol)), head.loc, |_, _| None)?;
        let ty = self.module.types.intern(HeapType::Closure(signature));
        self.bind_results(inst, [ty])
    }

    /// `%s = "text"`, which is a constant `[i8]`.
    pub fn string_object(&mut self, string: Span) -> Result {
        if self.body.result_names.len() != 1 {
            return fail(string.loc(), "a literal takes one name");
        }
        let (symbol, loc) = (self.define_string(string)?, string.loc());
        self.module.symbol_mut(symbol).object_tag = Some(0);
        self.begin_statement(Opcode::StaticRef, loc)?;
        let object = self
            .body
            .builder(loc)
            .value(InstData::untyped(Opcode::StaticRef).with(Attr::Symbol(symbol)), &[]);
        self.add_operand(Operand::Known(object));
        let ty = self.module.types.intern(HeapType::Array(Type::I8.into()));
        self.typed(Head::new((Opcode::Cast, string)), ty)
    }

    /// `address "text"`.
    pub fn string_address(&mut self, head: Head, string: Span) -> Result {
        if head.opcode != Opcode::Address {
            return fail(string.loc(), format!("`{}` takes a symbol, not a string", head.opcode));
        }
        let data = head.data()?.with(Attr::Symbol(self.define_string(string)?));
        self.append(data, head.loc, |_, _| None).and_then(|inst| self.name_results(inst))
    }

    fn define_string(&mut self, string: Span) -> Result<Symbol> {
        self.require_cir(string.loc(), "a string in a function")?;
        let bytes = self.bytes(string)?.into_owned();
        let layout = self
            .module
            .layouts
            .array(Layouts::scalar(Type::I8), bytes.len() as u64)
            .expect("the text is shorter");
        let kind = SymbolKind::Data { constant: true, thread_local: false };
        let symbol = self.module.declare_local("string.literal", kind, string.loc());
        self.module.symbol_mut(symbol).body = Body::Data(Data { layout, init: Literal::Bytes(bytes) });
        Ok(symbol)
    }

    /// An argument that stands for the address of an array's elements.
    pub fn borrow(&mut self, keyword: Span, name: Span) -> Result {
        self.require_cir(keyword.loc(), "`borrow`")?;
        self.begin_statement(Opcode::Lend, keyword.loc())?;
        let Operand::Known(array) = self.value(name)? else { unreachable!("CIR has no forward names") };
        let loan = self.body.builder(keyword.loc()).inst(InstData::untyped(Opcode::Lend), &[array]);
        self.body.loans.push(loan);
        self.add_operand(Operand::Known(self.body.function.result(loan)));
        Ok(())
    }

    /// Comes after each `ccall`, which stands at `loc`.
    pub(super) fn end_loans(&mut self, loc: Loc) -> Result {
        while let Some(loan) = self.body.loans.pop() {
            let function = &self.body.function;
            if function.loc(loan) < loc {
                return fail(function.loc(loan), "`borrow` is only for an argument of `ccall`");
            }
            let args = [function.args(loan)[0], function.result(loan)];
            self.body.builder(loc).inst(InstData::untyped(Opcode::TakeBack), &args);
        }
        Ok(())
    }
}
