//! Data literals. They are kept as written until every symbol and block that they may name is known.

use super::{Int, Reader, Result, Scalar, fail};
use crate::lexer::Span;
use rustc_hash::FxHashMap;
use xlower_ir::{
    Block, Body, Data, Layout, LayoutId, Layouts, Literal, Loc, Place, Spelling, StructKind, Symbol, Type,
    counted,
};

#[derive(Default)]
pub struct WrittenData {
    /// The literals that no enclosing one has claimed yet, and the field names of some.
    stack: Vec<Written>,
    field_names: Vec<Span>,
    definitions: Vec<(Symbol, LayoutId, Written)>,
    /// Of each function whose blocks a literal has named.
    blocks: FxHashMap<Symbol, FxHashMap<String, Block>>,
}

impl WrittenData {
    fn pop(&mut self) -> Written {
        self.stack.pop().expect("the grammar has pushed a literal")
    }

    pub fn assign_literal(&mut self, symbol: Symbol, layout: LayoutId) {
        let literal = self.pop();
        self.definitions.push((symbol, layout, literal));
    }
}

#[derive(Clone, Copy, Debug)]
pub struct WrittenPlace {
    pub symbol: Span,
    pub block: Option<Span>,
}

enum Written {
    Zero,
    Scalar(Scalar),
    String(Loc, Box<[u8]>),
    Array(Loc, Box<[Written]>),
    Struct(Box<WrittenStruct>),
    Address(Box<WrittenAddress>),
    Pointer(Loc, LayoutId, Box<Written>),
}

struct WrittenStruct {
    loc: Loc,
    name: Option<Span>,
    fields: Vec<(Span, Written)>,
}

struct WrittenAddress {
    to: WrittenPlace,
    from: Option<WrittenPlace>,
    addend: Option<Int>,
}

/// The grammar's actions.
impl Reader<'_> {
    pub fn push_zero(&mut self) {
        self.data.stack.push(Written::Zero);
    }

    pub fn push_scalar(&mut self, scalar: Scalar) {
        self.data.stack.push(Written::Scalar(scalar));
    }

    pub fn push_string(&mut self, token: Span) -> Result {
        self.data.stack.push(Written::String(token.loc(), self.bytes(token)?.into()));
        Ok(())
    }

    pub fn push_address(&mut self, to: WrittenPlace, from: Option<WrittenPlace>, addend: Option<Int>) {
        self.data.stack.push(Written::Address(Box::new(WrittenAddress { to, from, addend })));
    }

    pub fn push_pointer(&mut self, keyword: Span, layout: LayoutId) {
        let object = Box::new(self.data.pop());
        self.data.stack.push(Written::Pointer(keyword.loc(), layout, object));
    }

    pub fn push_array(&mut self, bracket: Span, count: u32) {
        let stack = &mut self.data.stack;
        let elements = stack.drain(stack.len() - count as usize..).collect();
        stack.push(Written::Array(bracket.loc(), elements));
    }

    pub fn name_literal(&mut self, field: Span) {
        self.data.field_names.push(field);
    }

    pub fn push_struct(&mut self, name: Option<Span>, brace: Span, count: u32) {
        let WrittenData { stack, field_names, .. } = &mut self.data;
        let names = field_names.drain(field_names.len() - count as usize..);
        let fields = names.zip(stack.drain(stack.len() - count as usize..)).collect();
        stack.push(Written::Struct(Box::new(WrittenStruct { loc: brace.loc(), name, fields })));
    }

    /// The layout of the latest literal, which is a string or an address.
    pub fn layout_of_literal(&mut self) -> Result<LayoutId> {
        match self.data.stack.last() {
            Some(Written::String(loc, bytes)) => {
                self.array_layout(Int::new(bytes.len() as u64, *loc), Layouts::scalar(Type::I8))
            }
            _ => Ok(Layouts::scalar(Type::Ptr)),
        }
    }
}

/// Reading literals against their layouts. The lexer's limit on nesting bounds the recursion.
impl Reader<'_> {
    pub(super) fn define_data(&mut self) -> Result {
        for (symbol, layout, written) in std::mem::take(&mut self.data.definitions) {
            let init = self.literal(written, layout)?;
            self.module.symbol_mut(symbol).body = Body::Data(Data { layout, init });
        }
        Ok(())
    }

    fn literal(&mut self, written: Written, layout: LayoutId) -> Result<Literal> {
        let (loc, found) = match (written, self.module.layouts.get(layout)) {
            (Written::Zero, _) => return Ok(Literal::Zero),
            (Written::Scalar(scalar), &Layout::Scalar(ty)) => {
                return Ok(Literal::Bits(self.bits(scalar, ty)?));
            }
            (Written::String(loc, bytes), &Layout::Array { element, count })
                if element == Layouts::scalar(Type::I8) =>
            {
                if bytes.len() as u64 <= count {
                    return Ok(Literal::Bytes(bytes.into()));
                }
                (loc, format!("a string of {}", counted(bytes.len(), "byte")))
            }
            (Written::Array(_, elements), &Layout::Array { element, count })
                if elements.len() as u64 <= count =>
            {
                let elements = elements.into_iter().map(|written| self.literal(written, element));
                return elements.collect::<Result<_>>().map(Literal::Array);
            }
            (Written::Struct(written), Layout::Struct(declared)) => {
                return self.struct_literal(*written, layout, declared.kind);
            }
            (Written::Address(address), &Layout::Scalar(ty))
                if matches!(
                    (ty, address.from),
                    (Type::I64, _) | (Type::Ptr | Type::Ref, None) | (Type::I32, Some(_))
                ) =>
            {
                return self.address_literal(*address);
            }
            (Written::Pointer(_, layout, object), Layout::Scalar(Type::Ptr)) => {
                return Ok(Literal::Pointer(Box::new(Data { layout, init: self.literal(*object, layout)? })));
            }
            (Written::Scalar(scalar), _) => (scalar.loc(), "a scalar".to_owned()),
            (Written::String(loc, _), _) => (loc, "a string".to_owned()),
            (Written::Array(loc, elements), _) => {
                (loc, format!("an array of {}", counted(elements.len(), "element")))
            }
            (Written::Struct(written), _) => (written.loc, "a struct".to_owned()),
            (Written::Address(address), _) => {
                (address.to.symbol.loc(), address.from.map_or("an address", |_| "a distance").to_owned())
            }
            (Written::Pointer(loc, ..), _) => (loc, "a pointer".to_owned()),
        };
        self.misfit(loc, layout, &found)
    }

    fn misfit(&self, loc: Loc, layout: LayoutId, found: &str) -> Result<Literal> {
        fail(
            loc,
            format!("expected a literal of type `{}`, found {found}", self.module.layouts.describe(layout)),
        )
    }

    fn struct_literal(
        &mut self,
        written: WrittenStruct,
        layout: LayoutId,
        kind: StructKind,
    ) -> Result<Literal> {
        if let Some(name) = written.name
            && self.named_struct(name)? != layout
        {
            return self.misfit(name.loc(), layout, &format!("a `{}`", self.written(name)));
        }
        if let (StructKind::Union, [_, (second, _), ..]) = (kind, &written.fields[..]) {
            return fail(second.loc(), "a union's literal gives at most one field");
        }
        let mut fields = Vec::with_capacity(written.fields.len());
        for (name, value) in written.fields {
            let (index, field) = self.field(layout, self.name(name)?, name.loc())?;
            fields.push((index, name, self.literal(value, field.layout)?));
        }
        fields.sort_by_key(|&(index, ..)| index);
        if let Some([first, second]) = fields.array_windows().find(|[first, second]| first.0 == second.0) {
            return self.defined_twice(second.1, first.1.loc());
        }
        Ok(Literal::Struct(fields.into_iter().map(|(index, _, value)| (index, value)).collect()))
    }

    fn address_literal(&mut self, WrittenAddress { to, from, addend }: WrittenAddress) -> Result<Literal> {
        let addend = addend.unwrap_or(Int::new(0, to.symbol.loc()));
        let to = self.place(to)?;
        Ok(match from {
            None => Literal::Address { place: to, addend: addend.to("an addend")? },
            Some(from) => {
                Literal::Distance { to, from: self.place(from)?, addend: addend.to("a distance's addend")? }
            }
        })
    }

    fn place(&mut self, written: WrittenPlace) -> Result<Place> {
        let symbol = self.symbol(written.symbol)?;
        let Some(label) = written.block else { return Ok(Place::Symbol(symbol)) };
        self.read_early(symbol)?;
        let (name, function_name) = (Spelling::Text(self.name(label)?), self.written(written.symbol));
        let Body::Function(function) = &mut self.module.symbol_mut(symbol).body else {
            return fail(written.symbol.loc(), format!("`{function_name}` is not a function defined here"));
        };
        let blocks = self.data.blocks.entry(symbol).or_insert_with(|| {
            let named = function.blocks().filter(|&block| function.block_name(block) != Spelling::Unnamed);
            named.map(|block| (function.block_name(block).to_string(), block)).collect()
        });
        let Some(&block) = blocks.get(&name.to_string()) else {
            return fail(label.loc(), format!("`{function_name}` has no block `{}`", label.of(self.text)));
        };
        function.mark_address_taken(block);
        Ok(Place::Block(symbol, block))
    }
}
