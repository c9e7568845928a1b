//! Instructions, with one function for each rule of the grammar.

use super::{Int, Operand, Reader, Result, Scalar, Sign, fail};
use crate::lexer::Span;
use xlower_ir::{
    Attr, Detail, FloatCond, Inst, InstData, IntCond, Lanes, LayoutId, Loc, Opcode, Order, Promises, Shape,
    SigId, TrapCause, Type, TypeClass, ValueType, ValueTypes, alternatives,
};

/// An operation and the words between it and its operands.
#[derive(Clone, Copy, Debug)]
pub struct Head {
    pub(super) opcode: Opcode,
    ty: Option<Type>,
    lanes: Option<Lanes>,
    promises: Promises,
    keyword: Option<Keyword>,
    pub(super) loc: Loc,
}

#[derive(Clone, Copy, Debug)]
enum Keyword {
    IntCond(IntCond),
    FloatCond(FloatCond),
    Order(Order),
    Cause(TrapCause),
    Multi,
    Combine(Opcode),
}

impl Keyword {
    #[inline]
    fn read(opcode: Opcode, word: &str) -> Option<Keyword> {
        match opcode.info().shape {
            Shape::Lanes if opcode == Opcode::Reduce => Opcode::from_name(word).map(Keyword::Combine),
            Shape::IntCompare => IntCond::from_name(word).map(Keyword::IntCond),
            Shape::FloatCompare => FloatCond::from_name(word).map(Keyword::FloatCond),
            Shape::Memory | Shape::Fence => Order::from_name(word).map(Keyword::Order),
            Shape::Trap => TrapCause::from_name(word).map(Keyword::Cause),
            Shape::Prompt | Shape::Handled => (word == "multi").then_some(Keyword::Multi),
            _ => None,
        }
    }

    /// What an operation of this shape cannot go without.
    #[cold]
    fn describe_required(opcode: Opcode) -> Option<String> {
        Some(match opcode.info().shape {
            Shape::IntCompare => format!("a condition ({})", alternatives(IntCond::ALL)),
            Shape::FloatCompare => format!("a condition ({})", alternatives(FloatCond::ALL)),
            Shape::Fence => format!("an order ({})", alternatives(opcode.orders())),
            Shape::Trap => format!("a cause ({})", alternatives(TrapCause::ALL)),
            Shape::Lanes if opcode == Opcode::Reduce => {
                let combines = |opcode: &&Opcode| opcode.reduces(Type::I32) || opcode.reduces(Type::F32);
                format!("an operation ({})", alternatives(Opcode::ALL.iter().filter(combines)))
            }
            _ => return None,
        })
    }
}

impl Head {
    #[inline]
    pub fn new((opcode, token): (Opcode, Span)) -> Head {
        Head { opcode, ty: None, lanes: None, promises: Promises::empty(), keyword: None, loc: token.loc() }
    }

    #[inline]
    pub fn typed(self, ty: Option<(Type, Span)>) -> Head {
        Head { ty: ty.map(|(ty, _)| ty), ..self }
    }

    /// `jump` to a function is another operation than `jump` to a block.
    pub fn as_jump_function(self) -> Head {
        Head { opcode: Opcode::JumpFunction, ..self }
    }

    pub(super) fn at(self, loc: Loc) -> Head {
        Head { loc, ..self }
    }

    pub(super) fn is_multi(self) -> bool {
        matches!(self.keyword, Some(Keyword::Multi))
    }

    #[inline(always)]
    pub(super) fn data(self) -> Result<InstData> {
        let (opcode, info) = (self.opcode, self.opcode.info());
        if self.lanes.is_some() || info.shape == Shape::Lanes {
            return self.vector_data();
        }
        let attr = match self.keyword {
            Some(Keyword::IntCond(cond)) => Attr::IntCond(cond),
            Some(Keyword::FloatCond(cond)) => Attr::FloatCond(cond),
            Some(Keyword::Order(order)) => Attr::Order(order),
            Some(Keyword::Cause(cause)) => Attr::Cause(cause),
            None if matches!(
                info.shape,
                Shape::IntCompare | Shape::FloatCompare | Shape::Fence | Shape::Trap
            ) =>
            {
                let required = Keyword::describe_required(opcode).unwrap_or_default();
                return fail(self.loc, format!("`{opcode}` needs {required}"));
            }
            None | Some(Keyword::Multi | Keyword::Combine(_)) => Attr::None,
        };
        let data = match (self.ty, info.class != TypeClass::None) {
            (Some(ty), true) => InstData::new(opcode, ty),
            (None, false) => InstData::untyped(opcode),
            (None, true) => return fail(self.loc, format!("`{opcode}` needs a type before its operands")),
            (Some(_), false) => return fail(self.loc, format!("`{opcode}` is written without a type")),
        };
        Ok(data.with(attr).promising(self.promises))
    }

    #[cold]
    fn vector_data(self) -> Result<InstData> {
        let opcode = self.opcode;
        let Some(lanes) = self.lanes else {
            return fail(self.loc, format!("`{opcode}` needs lanes, such as `i32x4`, before its operands"));
        };
        let detail = match (self.keyword, Keyword::describe_required(opcode)) {
            (Some(Keyword::IntCond(cond)), _) => Detail::IntCond(cond),
            (Some(Keyword::FloatCond(cond)), _) => Detail::FloatCond(cond),
            (Some(Keyword::Combine(combine)), _) => Detail::Combine(combine),
            (_, Some(required)) => return fail(self.loc, format!("`{opcode}` needs {required}")),
            (_, None) => Detail::None,
        };
        Ok(InstData::on_lanes(opcode, lanes, detail).promising(self.promises))
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Callee {
    Direct(Span),
    /// The first operand, with the signature just read.
    Indirect,
    /// The first operand, whose type has the signature.
    Typed,
}

pub struct WrittenAddress {
    base: Operand,
    index: Option<(Operand, u16)>,
    displacement: Option<Int>,
}

impl WrittenAddress {
    #[inline]
    pub fn new(base: Operand) -> WrittenAddress {
        WrittenAddress { base, index: None, displacement: None }
    }
}

impl Reader<'_> {
    #[inline]
    pub fn head(&self) -> Head {
        self.body.head
    }

    #[inline]
    pub fn set_head(&mut self, head: Head) {
        self.body.head = head;
    }

    pub fn set_lanes(&mut self, head: Head, (lanes, token): (Lanes, Span)) -> Result {
        let (opcode, info) = (head.opcode, head.opcode.info());
        if opcode.lanewise().is_none() && info.shape != Shape::Lanes {
            let advice = if info.class == TypeClass::Any {
                format!("; write `{}`", lanes.ty())
            } else {
                String::new()
            };
            return fail(token.loc(), format!("`{opcode}` does not work lane by lane{advice}"));
        }
        self.set_head(Head { lanes: Some(lanes), ..head });
        Ok(())
    }

    pub fn modify(&mut self, head: Head, token: Span) -> Result {
        let (word, info) = (self.written(token), head.opcode.info());
        if let (None, Some(keyword)) = (head.keyword, Keyword::read(head.opcode, word)) {
            self.set_head(Head { keyword: Some(keyword), ..head });
            return Ok(());
        }
        if let Some(promise) = Promises::from_keyword(word) {
            self.set_head(Head { promises: head.promises | promise, ..head });
            return Ok(());
        }
        let required = Keyword::describe_required(head.opcode).filter(|_| head.keyword.is_none());
        let expected = required.as_deref().unwrap_or(match (info.shape, info.class) {
            (Shape::Call | Shape::Prompt, _) => "a callee such as `@f`",
            (Shape::Layout, _) => "a type",
            (Shape::Lanes, _) => "lanes such as `i32x4`",
            (Shape::Tagged, _) => "an integer",
            (Shape::Control, _) => "a tag name",
            (Shape::Handled, _) => "`multi`, `key`, `->` or a body",
            (Shape::Jump, _) => "a block name or a callee",
            (Shape::Memory, TypeClass::None) => "`[`",
            (_, TypeClass::None) => "an operand",
            _ => "a type",
        });
        fail(token.loc(), format!("expected {expected}, found `{word}`"))
    }

    /// Appends an instruction whose operands have the types that the opcode table gives.
    fn append_from_table(&mut self, data: InstData, loc: Loc) -> Result<Inst> {
        let info = data.opcode.info();
        let inst =
            self.append(data, loc, |reader, position| match (info.args.get(position), info.shape) {
                (Some(&slot), _) => Some(data.slot_type(slot)),
                (None, Shape::Switch) => Some(data.ty),
                (None, Shape::Lanes) if data.opcode == Opcode::Shuffle => Some(Type::I8),
                (None, Shape::Lanes) => data.lanes().map(Lanes::lane),
                (None, Shape::Memory) => {
                    Some(if position == info.args.len() { Type::Ptr } else { Type::I64 })
                }
                (None, Shape::Return) => {
                    let signature = reader.module.signature(reader.body.function.signature());
                    signature.results.get(position).map(|result| result.ty)
                }
                _ => None,
            })?;
        self.name_results(inst)?;
        Ok(inst)
    }

    #[inline(always)]
    fn append_with(&mut self, head: Head, attr: Attr) -> Result {
        self.append_from_table(head.data()?.with(attr), head.loc).map(drop)
    }

    #[inline(always)]
    pub fn simple(&mut self, head: Head) -> Result {
        self.append_from_table(head.data()?, head.loc).map(drop)
    }

    pub fn convert(&mut self, head: Head, operand: Operand, (to, token): (Type, Span)) -> Result {
        let data = head.data()?;
        if head.lanes.is_some() {
            return fail(token.loc(), format!("lanes convert to lanes, such as `i32x4`, not to `{to}`"));
        }
        self.add_operand(operand);
        self.append_from_table(InstData { ty: to, attr: Attr::From(data.ty), ..data }, head.loc).map(drop)
    }

    pub fn convert_lanes(&mut self, head: Head, operand: Operand, (to, token): (Lanes, Span)) -> Result {
        let data = head.data()?;
        let Some(from) = head.lanes else {
            return fail(token.loc(), format!("only lanes convert to `{to}`, and `{}` has none", data.ty));
        };
        self.add_operand(operand);
        let data = InstData::on_lanes(data.opcode, to, Detail::From(from)).promising(data.promises);
        self.append_from_table(data, head.loc).map(drop)
    }

    #[inline]
    pub fn set_base(&mut self, base: Operand) {
        self.body.address = WrittenAddress::new(base);
    }

    pub fn add_displacement(&mut self, sign: Sign, term: Int) -> Result {
        let sum = &mut self.body.address.displacement;
        *sum = Some(sum.map_or(Ok(term.signed(sign)), |sum| sum.add(sign, term))?);
        Ok(())
    }

    pub fn add_index(&mut self, sign: Sign, name: Span, scale: Option<Int>) -> Result {
        if sign == Sign::Minus {
            return fail(name.loc(), "an index cannot be subtracted: negate it first");
        }
        let index = self.value(name)?;
        self.set_index(index, scale.map_or(Ok(1), Int::scale)?, name.loc())
    }

    pub fn add_constant_index(&mut self, sign: Sign, index: Int, scale: Int) -> Result {
        self.set_index(Operand::Literal(Scalar::Int(index.signed(sign))), scale.scale()?, index.loc)
    }

    fn set_index(&mut self, index: Operand, scale: u16, loc: Loc) -> Result {
        let earlier = self.body.address.index.replace((index, scale));
        earlier.map_or(Ok(()), |_| fail(loc, "a memory operand has at most one index"))
    }

    pub fn access(&mut self, head: Head, class: Option<Span>) -> Result {
        let WrittenAddress { base, index, displacement } = self.body.address;
        let (given, needed) = (self.body.operands.len(), head.opcode.info().args.len());
        if given != needed {
            let needed = xlower_ir::counted(needed, "operand");
            return fail(
                head.loc,
                format!("`{}` takes {needed} after its address, not {given}", head.opcode),
            );
        }
        self.add_operand(base);
        self.body.operands.extend(index.map(|(index, _)| index));
        let order = if let Some(Keyword::Order(order)) = head.keyword { order } else { Order::Plain };
        let offset = displacement.map_or(Ok(0), |sum| sum.to("a displacement, which has 32 bits"))?;
        let attr = Attr::Memory { order, scale: index.map_or(0, |(_, scale)| scale), offset };
        let access = self.append_from_table(head.data()?.with(attr), head.loc)?;
        class.map_or(Ok(()), |class| self.classify(access, class))
    }

    pub fn on_symbol(&mut self, head: Head, name: Span) -> Result {
        if head.opcode == Opcode::Closure {
            return self.closure(head, name);
        }
        self.append_with(head, Attr::Symbol(self.symbol(name)?))
    }

    pub fn block_address(&mut self, head: Head, label: Span) -> Result {
        let inst = self.append_from_table(head.data()?, head.loc)?;
        self.body.block_uses.push((inst, label));
        Ok(())
    }

    pub fn slot(&mut self, head: Head, size: Int, align: Int) -> Result {
        let (size, align_log2) = (size.to("a stack slot's size")?, align.alignment()?.ilog2() as u8);
        self.append_with(head, Attr::Slot { size, align_log2 })
    }

    pub fn slot_for_layout(&mut self, head: Head, layout: LayoutId, align: Option<Int>) -> Result {
        let layouts = &self.module.layouts;
        let natural = Int::new(layouts.align(layout).into(), head.loc);
        self.slot(head, Int::new(layouts.size(layout), head.loc), align.unwrap_or(natural))
    }

    pub fn alloc(&mut self, head: Head, size: Operand, align: Int) -> Result {
        self.add_operand(size);
        self.append_with(head, Attr::Align { log2: align.alignment()?.ilog2() as u8 })
    }

    pub fn tagged(&mut self, head: Head, tag: Int) -> Result {
        let data = head.data()?.with(Attr::Variant(tag.object_tag()?));
        let inst = self.append(data, head.loc, |reader, position| match reader.body.operands[position] {
            Operand::Literal(scalar) if reader.natural_type(scalar) == Type::Ptr => Some(Type::Ref),
            _ => None,
        })?;
        self.name_results(inst)
    }

    pub fn with_layout(&mut self, head: Head, layout: LayoutId) -> Result {
        let data = head.data()?.with(Attr::Layout(layout));
        let inst =
            self.append(data, head.loc, |reader, field| reader.module.layouts.scalar_field(layout, field))?;
        self.name_results(inst)
    }

    /// `arrow` is the one before a resume block.
    pub fn call(&mut self, head: Head, callee: Callee, arrow: Option<Span>) -> Result {
        let (attr, signature) = match callee {
            Callee::Typed => return self.call_by_type(head),
            _ if head.opcode.info().shape == Shape::Apply => {
                return fail(head.loc, format!("`{}` takes a continuation, and no signature", head.opcode));
            }
            Callee::Direct(name) => {
                let (symbol, signature) = self.function(name)?;
                (Attr::Symbol(symbol), signature)
            }
            Callee::Indirect => {
                let signature = self.finish_signature(head.opcode.convention());
                (Attr::Signature(signature), signature)
            }
        };
        let callee_count = usize::from(matches!(callee, Callee::Indirect));
        let inst = self.append(head.data()?.with(attr), head.loc, |reader, position| {
            match position.checked_sub(callee_count) {
                Some(position) => reader.parameter_type(signature, position),
                None => Some(head.opcode.callee_type()),
            }
        })?;
        if !head.opcode.is_terminator()
            && let Some(arrow) = arrow
        {
            return fail(
                arrow.loc(),
                format!("`{}` goes on at the next line, so it has no resume block", head.opcode),
            );
        }
        self.take_results(inst, signature)?;
        if head.opcode == Opcode::CCall { self.end_loans(head.loc) } else { Ok(()) }
    }

    fn call_by_type(&mut self, head: Head) -> Result {
        let opcode = match head.opcode {
            Opcode::Call if self.is_cir() => Opcode::Apply,
            Opcode::TailCall if self.is_cir() => Opcode::TailApply,
            opcode @ (Opcode::Resume | Opcode::TailResume) => opcode,
            opcode => {
                let message =
                    format!("an indirect `{opcode}` needs its signature, as in `%f(%x) : (i64) -> i64`");
                return fail(head.loc, message);
            }
        };
        self.inferred(Head { opcode, ..head })
    }

    pub(super) fn parameter_type(&self, signature: SigId, position: usize) -> Option<Type> {
        self.module.signature(signature).params.get(position).map(|param| param.ty)
    }

    /// Gives a call the results of its callee, if it comes back.
    pub(super) fn take_results(&mut self, call: Inst, callee: SigId) -> Result {
        let results: ValueTypes = self.module.signature(callee).result_types().collect();
        self.bind_results(call, results)
    }

    /// Gives an instruction results of these types, and the pending names, unless it never comes back.
    pub(super) fn bind_results(&mut self, inst: Inst, types: impl IntoIterator<Item = ValueType>) -> Result {
        let opcode = self.body.function.data(inst).opcode;
        let is_tail_call = || opcode.out_of_tail_position().is_some();
        if !opcode.is_terminator() {
            self.body.function.set_results(inst, types);
            return self.name_results(inst);
        }
        if self.is_cir() && !self.body.block_has_edge() && !is_tail_call() {
            self.body.function.set_results(inst, types);
            return self.continue_after(inst);
        }
        if let Some(name) = self.body.result_names.first() {
            let message = match self.is_cir() {
                true => format!("the results of this `{opcode}` go elsewhere, so they cannot be named here"),
                false => format!("the results of `{opcode}` are the first parameters of its resume block"),
            };
            return fail(name.loc(), message);
        }
        if self.body.block_has_edge() {
            self.body.function.set_results(inst, types);
        }
        Ok(())
    }
}
