//! The blocks, edges and names of a function body.
//!
//! A name may be used before its definition. Such a use is noted, and filled in when the body ends.
//! Edges all wait until then, since the types of their literal arguments come from their targets.

use super::instructions::{Head, WrittenAddress};
use super::nested::WrittenHandler;
use super::scopes::Lexical;
use super::{Int, Reader, Result, Scalar, fail};
use crate::lexer::Span;
use crate::scope::{Key, Scope};
use xlower_ir::entity::packed_option::ReservedValue;
use xlower_ir::{
    Attr, Block, Function, Handler, Inst, InstData, Likelihood, Loc, Name, Opcode, SigId, SourcePos, Symbol,
    Type, Value, ValueDef, ValueType, counted,
};

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Known(Value),
    /// A name that is not defined yet.
    Forward(Span),
    Literal(Scalar),
}

#[derive(Clone, Copy)]
pub struct WrittenEdge {
    from: Block,
    pub target: Span,
    /// In CIR, the end of the body that declares the target sets this.
    pub resolved: Option<Block>,
    pub open_frames: u32,
    likelihood: Likelihood,
    /// Its arguments end here in `edge_arguments`, and start where those of the edge before end.
    arguments_end: u32,
}

/// Every table here serves one function after another.
pub struct Body<'t> {
    pub function: Function,
    pub block: Option<Block>,
    pub values: Scope<'t, Value>,
    pub blocks: Scope<'t, Block>,
    pub lexical: Lexical<'t>,
    /// The instruction that was written last.
    pub latest: Inst,

    // The pieces of the current instruction.
    pub result_names: Vec<Span>,
    pub head: Head,
    pub operands: Vec<Operand>,
    pub address: WrittenAddress,
    pub handlers: Vec<Handler>,
    pub written_handlers: Vec<WrittenHandler>,
    pub bound_names: Vec<(Span, Option<ValueType>)>,
    /// The `lend` of each `borrow`.
    pub loans: Vec<Inst>,
    args: Vec<Value>,

    // What waits for the end of the body.
    forward_uses: Vec<(Inst, u32, Span)>,
    pub block_uses: Vec<(Inst, Span)>,
    pub edges: Vec<WrittenEdge>,
    edge_arguments: Vec<Operand>,
}

impl Default for Body<'_> {
    fn default() -> Self {
        Body {
            function: Function::new(Symbol::reserved_value(), SigId::reserved_value()),
            block: None,
            values: Scope::default(),
            blocks: Scope::default(),
            lexical: Lexical::default(),
            latest: Inst::reserved_value(),
            result_names: Vec::new(),
            head: Head::new((Opcode::Unreachable, Span::new(0..0))),
            operands: Vec::new(),
            address: WrittenAddress::new(Operand::Known(Value::reserved_value())),
            handlers: Vec::new(),
            written_handlers: Vec::new(),
            bound_names: Vec::new(),
            loans: Vec::new(),
            args: Vec::new(),
            forward_uses: Vec::new(),
            block_uses: Vec::new(),
            edges: Vec::new(),
            edge_arguments: Vec::new(),
        }
    }
}

impl Body<'_> {
    /// Starts a function whose text is `braces`.
    pub fn begin(&mut self, symbol: Symbol, signature: SigId, braces: Span, loc: Loc) {
        self.function.reset(symbol, signature);
        let entry = self.function.create_block();
        self.function.append_block(entry);
        self.function.set_block_loc(entry, loc);
        self.block = None;
        self.values.reset(braces.range().len());
        self.blocks.reset(braces.range().len());
        self.lexical = Lexical::default();
    }

    /// The entry block needs no label.
    #[inline]
    pub fn current_block(&mut self) -> Block {
        *self.block.get_or_insert_with(|| self.function.entry())
    }

    pub fn block_has_edge(&self) -> bool {
        self.edges.last().is_some_and(|edge| Some(edge.from) == self.block)
    }

    #[inline]
    pub fn store_name(&mut self, key: Key) -> Name {
        match key {
            Key::Number(number) => Name::number(number).expect("nine digits fit"),
            Key::Text(text) => self.function.add_name(text),
        }
    }
}

/// The grammar's actions.
impl Reader<'_> {
    pub fn start_block(&mut self, label: Span) -> Result {
        if self.is_cir() {
            return fail(
                label.loc(),
                format!("CIR has no block labels: write `cont {}`", self.written(label)),
            );
        }
        let body = &mut self.body;
        let block = match body.block {
            None => body.function.entry(),
            Some(_) => {
                let block = body.function.create_block();
                body.function.append_block(block);
                block
            }
        };
        body.block = Some(block);
        body.function.set_block_loc(block, label.loc());
        self.define_label(label, block)
    }

    #[inline]
    pub(super) fn define_label(&mut self, label: Span, block: Block) -> Result {
        let key = self.key(label)?;
        let name = self.body.store_name(key);
        self.body.function.set_block_name(block, name);
        let hidden = self.body.blocks.define(key, block).err();
        let may_clash = !self.is_cir() || self.body.bind_label(key, hidden);
        match hidden {
            Some(first) if may_clash => self.defined_twice(label, self.body.function.block_loc(first)),
            _ => Ok(()),
        }
    }

    pub fn add_block_parameter(&mut self, name: Span, (ty, _): (Type, Span)) -> Result {
        let block = self.body.current_block();
        if block == self.body.function.entry() {
            return fail(name.loc(), "the entry block has no parameters of its own: it sees the function's");
        }
        let value = self.body.function.append_param(block, ty);
        self.define_value(name, value)
    }

    #[inline]
    pub fn add_result_name(&mut self, name: Span) {
        self.body.result_names.push(name);
    }

    #[inline]
    pub fn value(&mut self, name: Span) -> Result<Operand> {
        let key = self.key(name)?;
        match self.body.values.get(key) {
            Some(value) => Ok(Operand::Known(value)),
            None if self.is_cir() => self.outer_value(name, key).map(Operand::Known),
            None => Ok(Operand::Forward(name)),
        }
    }

    #[inline]
    pub fn add_operand(&mut self, operand: Operand) {
        self.body.operands.push(operand);
    }

    pub fn add_typed_literal(&mut self, (ty, _): (Type, Span), scalar: Scalar) -> Result {
        let value = self.constant(scalar, Some(ty))?;
        self.add_operand(Operand::Known(value));
        Ok(())
    }

    #[inline]
    pub fn add_edge_argument(&mut self, operand: Operand) {
        self.body.edge_arguments.push(operand);
    }

    #[inline]
    pub fn add_edge(&mut self, target: Span, likelihood: Option<(Likelihood, Span)>) {
        let body = &mut self.body;
        let likelihood = likelihood.map_or(Likelihood::Unknown, |(likelihood, _)| likelihood);
        let (from, arguments_end) = (body.current_block(), body.edge_arguments.len() as u32);
        let open_frames = body.lexical.open_frames;
        body.edges.push(WrittenEdge { from, target, resolved: None, open_frames, likelihood, arguments_end });
    }

    pub fn set_position(&mut self, file: Span, line: Int, column: Option<Int>) -> Result {
        let name = self.name(file)?;
        let files = &mut self.module.source_files;
        let file = *self.source_files.entry(name).or_insert_with_key(|name| files.push(name.to_string()));
        let (line, column) = (line.to("a line")?, column.map_or(Ok(0), |column| column.to("a column"))?);
        self.body.function.set_position(self.body.latest, SourcePos { file, line, column });
        Ok(())
    }
}

impl Reader<'_> {
    pub(super) fn add_parameters(&mut self, names: &[Option<Span>]) -> Result {
        for (index, &name) in names.iter().enumerate() {
            let function = &mut self.body.function;
            let ty = self.module.signature(function.signature()).params[index].value_type();
            let value = function.append_param(function.entry(), ty);
            name.map_or(Ok(()), |name| self.define_value(name, value))?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn define_value(&mut self, token: Span, value: Value) -> Result {
        let key = self.key(token)?;
        let name = self.body.store_name(key);
        self.body.function.set_value_name(value, name);
        let hidden = self.body.values.define(key, value).err();
        let may_clash = !self.is_cir() || self.body.bind_value(key, hidden);
        match hidden {
            Some(first) if may_clash => self.defined_twice(token, self.loc_of(first)),
            _ => Ok(()),
        }
    }

    #[cold]
    fn loc_of(&self, value: Value) -> Loc {
        let function = &self.body.function;
        match function.def(value) {
            ValueDef::Result(inst) => function.loc(inst),
            ValueDef::Param(block) => function.block_loc(block),
            _ => function.block_loc(function.entry()),
        }
    }

    pub(super) fn constant(&mut self, scalar: Scalar, ty: Option<Type>) -> Result<Value> {
        let ty = ty.unwrap_or_else(|| self.natural_type(scalar));
        let bits = self.bits(scalar, ty)?;
        Ok(self.body.function.constant(ty, bits))
    }

    /// Appends an instruction that takes the pending operands. `expected` gives the type for a
    /// literal by its position.
    #[inline]
    pub(super) fn append(
        &mut self,
        data: InstData,
        loc: Loc,
        expected: impl Fn(&Self, usize) -> Option<Type>,
    ) -> Result<Inst> {
        if self.is_cir() {
            self.begin_statement(data.opcode, loc)?;
        }
        let inst = Inst::from_u32(self.body.function.inst_limit() as u32);
        self.body.args.clear();
        for position in 0..self.body.operands.len() {
            let value = match self.body.operands[position] {
                Operand::Known(value) => value,
                Operand::Literal(scalar) => match (expected(self, position), data.operand_lanes()) {
                    (Some(ty), Some(lanes)) if ty.is_vector() => {
                        let word = self.word_of_lanes(scalar, lanes)?;
                        self.body.function.constant(ty, word)
                    }
                    (ty, _) => self.constant(scalar, ty)?,
                },
                Operand::Forward(name) => {
                    self.body.forward_uses.push((inst, position as u32, name));
                    Value::reserved_value()
                }
            };
            self.body.args.push(value);
        }
        let body = &mut self.body;
        body.operands.clear();
        let (created, block) = (body.function.create_inst(data, &body.args, loc), body.current_block());
        debug_assert_eq!(created, inst);
        body.function.append_inst(inst, block);
        body.latest = inst;
        Ok(inst)
    }

    /// Gives the pending names to the instruction's results. With no names, the results go unused.
    #[inline(always)]
    pub(super) fn name_results(&mut self, inst: Inst) -> Result {
        self.name_values(inst, self.body.function.results(inst))
    }

    #[inline(always)]
    pub(super) fn name_values(
        &mut self,
        inst: Inst,
        results: impl ExactSizeIterator<Item = Value>,
    ) -> Result {
        let named = self.body.result_names.len();
        if named == 0 {
            return Ok(());
        }
        if named != results.len() {
            let (opcode, given) = (self.body.function.data(inst).opcode, counted(results.len(), "result"));
            let message = format!("this `{opcode}` gives {given}, but the line names {named}");
            return fail(self.body.result_names[0].loc(), message);
        }
        for (position, value) in results.enumerate() {
            self.define_value(self.body.result_names[position], value)?;
        }
        self.body.result_names.clear();
        Ok(())
    }

    /// Fills in what waited for the end of the function.
    pub(super) fn complete_body(&mut self) -> Result {
        self.end_loans(Loc(u32::MAX))?;
        for index in 0..self.body.forward_uses.len() {
            let (inst, position, name) = self.body.forward_uses[index];
            self.body.function.args_mut(inst)[position as usize] = self.defined(&self.body.values, name)?;
        }
        self.body.forward_uses.clear();
        for (inst, label) in std::mem::take(&mut self.body.block_uses) {
            let block = self.defined(&self.body.blocks, label)?;
            let function = &mut self.body.function;
            function.mark_address_taken(block);
            function.set_data(inst, function.data(inst).with(Attr::Block(block)));
        }
        self.append_edges()
    }

    fn append_edges(&mut self) -> Result {
        let mut arguments_start = 0;
        for index in 0..self.body.edges.len() {
            let WrittenEdge { from, target, resolved, likelihood, arguments_end, .. } =
                self.body.edges[index];
            let target = match resolved {
                Some(block) => block,
                None if self.is_cir() => return self.label_not_in_scope(target),
                None => self.defined(&self.body.blocks, target)?,
            };
            let Body { function, args, .. } = &mut self.body;
            let terminator = function.terminator(from);
            let opcode = function.data(terminator).opcode;
            if opcode == Opcode::JumpIndirect {
                function.mark_address_taken(target);
            }
            args.clear();
            if opcode.is_terminator() {
                args.extend(function.results(terminator));
            }
            for position in arguments_start..arguments_end as usize {
                let value = match self.body.edge_arguments[position] {
                    Operand::Known(value) => value,
                    Operand::Forward(name) => self.defined(&self.body.values, name)?,
                    Operand::Literal(scalar) => {
                        let Body { function, args, .. } = &self.body;
                        self.constant(
                            scalar,
                            function.params(target).get(args.len()).map(|&p| function.ty(p)),
                        )?
                    }
                };
                self.body.args.push(value);
            }
            self.body.function.append_edge(from, target, &self.body.args, likelihood);
            arguments_start = arguments_end as usize;
        }
        self.body.edges.clear();
        self.body.edge_arguments.clear();
        Ok(())
    }

    #[inline]
    fn defined<T: Copy>(&self, scope: &Scope<T>, name: Span) -> Result<T> {
        scope.get(self.key(name)?).map(Ok).unwrap_or_else(|| {
            let function = self.module.symbol(self.body.function.symbol()).name();
            fail(name.loc(), format!("`{}` is not defined in `@{function}`", self.written(name)))
        })
    }
}
