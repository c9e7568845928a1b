//! The blocks, edges and names of a function body.
//!
//! A name may be used before its definition. Such a use is noted, and filled in when the body ends.
//! Edges all wait until then, since the types of their literal arguments come from their targets.

use super::declarations::Definition;
use super::instructions::{Head, WrittenAddress};
use super::{Int, Reader, Result, Scalar, fail};
use crate::lexer::Span;
use crate::scope::{Key, Scope};
use rustc_hash::FxHashMap;
use xlower_ir::entity::packed_option::ReservedValue;
use xlower_ir::{
    Attr, Block, Function, Handler, Inst, InstData, Likelihood, Loc, Name, Opcode, SigId, SourceFile,
    SourcePos, Symbol, Type, Value, ValueDef, counted,
};

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Known(Value),
    /// A name that is not defined yet.
    Forward(Span),
    Literal(Scalar),
}

struct WrittenEdge {
    from: Block,
    target: Span,
    likelihood: Likelihood,
    /// Its arguments end here in `edge_arguments`, and start where those of the edge before end.
    arguments_end: u32,
}

/// Every table here serves one function after another.
pub struct Body<'t> {
    pub function: Function,
    block: Option<Block>,
    values: Scope<'t, Value>,
    blocks: Scope<'t, Block>,
    source_files: FxHashMap<&'t str, SourceFile>,

    // The pieces of the current instruction.
    pub result_names: Vec<Span>,
    pub head: Head,
    pub operands: Vec<Operand>,
    pub address: WrittenAddress,
    pub handlers: Vec<Handler>,
    args: Vec<Value>,

    // What waits for the end of the body.
    forward_uses: Vec<(Inst, u32, Span)>,
    pub block_uses: Vec<(Inst, Span)>,
    edges: Vec<WrittenEdge>,
    edge_arguments: Vec<Operand>,
}

impl Default for Body<'_> {
    fn default() -> Self {
        Body {
            function: Function::new(Symbol::reserved_value(), SigId::reserved_value()),
            block: None,
            values: Scope::default(),
            blocks: Scope::default(),
            source_files: FxHashMap::default(),
            result_names: Vec::new(),
            head: Head::new((Opcode::Unreachable, Span::new(0..0))),
            operands: Vec::new(),
            address: WrittenAddress::new(Operand::Known(Value::reserved_value())),
            handlers: Vec::new(),
            args: Vec::new(),
            forward_uses: Vec::new(),
            block_uses: Vec::new(),
            edges: Vec::new(),
            edge_arguments: Vec::new(),
        }
    }
}

impl Body<'_> {
    /// The entry block needs no label.
    #[inline]
    fn current_block(&mut self) -> Block {
        *self.block.get_or_insert_with(|| self.function.entry())
    }

    pub fn block_has_edge(&self) -> bool {
        self.edges.last().is_some_and(|edge| Some(edge.from) == self.block)
    }

    #[inline]
    fn store_name(&mut self, key: Key) -> Name {
        match key {
            Key::Number(number) => Name::number(number).expect("nine digits fit"),
            Key::Text(text) => self.function.add_name(text),
        }
    }
}

/// The grammar's actions.
impl Reader<'_> {
    pub fn start_block(&mut self, label: Span) -> Result {
        let key = self.key(label)?;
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
        let name = body.store_name(key);
        body.function.set_block_name(block, name);
        body.function.set_block_loc(block, label.loc());
        body.blocks
            .define(key, block)
            .or_else(|first| self.defined_twice(label, self.body.function.block_loc(first)))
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
    pub fn value(&self, name: Span) -> Result<Operand> {
        Ok(self.body.values.get(self.key(name)?).map_or(Operand::Forward(name), Operand::Known))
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
        body.edges.push(WrittenEdge { from, target, likelihood, arguments_end });
    }

    pub fn set_position(&mut self, file: Span, line: Int, column: Option<Int>) -> Result {
        let name = self.name(file)?;
        let files = &mut self.module.source_files;
        let file =
            *self.body.source_files.entry(name).or_insert_with_key(|name| files.push(name.to_string()));
        let (line, column) = (line.to("a line")?, column.map_or(Ok(0), |column| column.to("a column"))?);
        let block = self.body.current_block();
        let inst = self.body.function.last_inst(block).expect("a position follows an instruction");
        self.body.function.set_position(inst, SourcePos { file, line, column });
        Ok(())
    }
}

impl Reader<'_> {
    pub(super) fn begin_function(&mut self, definition: &Definition) -> Result {
        let symbol = self.module.symbol(definition.symbol);
        let signature = symbol.signature().expect("only functions have bodies");
        let body = &mut self.body;
        body.function.reset(definition.symbol, signature);
        let entry = body.function.create_block();
        body.function.append_block(entry);
        body.function.set_block_loc(entry, symbol.loc);
        body.block = None;
        let length = definition.body.range().len();
        body.values.reset(length);
        body.blocks.reset(length);
        for (index, &name) in definition.parameter_names.iter().enumerate() {
            let value =
                self.body.function.append_param(entry, self.module.signature(signature).params[index].ty);
            name.map_or(Ok(()), |name| self.define_value(name, value))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn define_value(&mut self, token: Span, value: Value) -> Result {
        let key = self.key(token)?;
        let name = self.body.store_name(key);
        self.body.function.set_value_name(value, name);
        self.body.values.define(key, value).or_else(|first| self.defined_twice(token, self.loc_of(first)))
    }

    #[cold]
    fn loc_of(&self, value: Value) -> Loc {
        let function = &self.body.function;
        match function.def(value) {
            ValueDef::Result(inst) => function.loc(inst),
            ValueDef::Param(block) if block != function.entry() => function.block_loc(block),
            _ => self.module.symbol(function.symbol()).loc,
        }
    }

    fn constant(&mut self, scalar: Scalar, ty: Option<Type>) -> Result<Value> {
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
        let inst = Inst::from_u32(self.body.function.inst_limit() as u32);
        self.body.args.clear();
        for position in 0..self.body.operands.len() {
            let value = match self.body.operands[position] {
                Operand::Known(value) => value,
                Operand::Literal(scalar) => self.constant(scalar, expected(self, position))?,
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
        Ok(inst)
    }

    /// Gives the pending names to the instruction's results. With no names, the results go unused.
    #[inline(always)]
    pub(super) fn name_results(&mut self, inst: Inst) -> Result {
        let (results, named) = (self.body.function.results(inst), self.body.result_names.len());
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

    pub(super) fn finish_function(&mut self) -> Result {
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
        self.append_edges()?;
        self.module.define_function(self.body.function.compact_copy());
        Ok(())
    }

    fn append_edges(&mut self) -> Result {
        let mut arguments_start = 0;
        for index in 0..self.body.edges.len() {
            let WrittenEdge { from, target, likelihood, arguments_end } = self.body.edges[index];
            let target = self.defined(&self.body.blocks, target)?;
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
