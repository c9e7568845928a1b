//! CIR's lexical scope.
//!
//! The lexer gives each `{ … }` as one token, and the statement that has it reads it with a parser of
//! its own. So a statement is whole before its bodies are read, and scope follows the recursion.
//! Names that a body defines are undone at its end. A name from an outer function becomes a capture of
//! every function on the way in.

use super::body::Body;
use super::nested::Declared;
use super::statements::Match;
use super::{Reader, Result, fail};
use crate::grammar::BodyParser;
use crate::lexer::{Kind, Lexer, Span};
use crate::scope::Key;
use crate::syntax_error::{self, suggestion};
use rustc_hash::FxHashMap;
use xlower_ir::entity::EntityRef;
use xlower_ir::limits::MAX_NESTING;
use xlower_ir::{Block, Builder, InstData, Loc, Opcode, Replacements, Value};

/// What a function of CIR adds to [`Body`].
#[derive(Default)]
pub struct Lexical<'t> {
    pub scope: Scope,
    /// Each name that is in scope, with what it hides.
    values: Vec<(Key<'t>, Option<Value>)>,
    labels: Vec<(Key<'t>, Option<Block>)>,
    /// For each capture, the parent's value, and the placeholder that stands for it here.
    captures: Vec<(Value, Value)>,
    captured: FxHashMap<Key<'t>, Value>,
    /// How many `with` statements are open.
    pub open_frames: u32,
    /// The `fun` statements of the current run, whose bodies wait for its end.
    pub run: Vec<Declared>,
}

/// One body. Its numbers are the lengths that the function's tables had when it opened.
#[derive(Default)]
pub struct Scope {
    value_limit: usize,
    block_limit: usize,
    values: usize,
    labels: usize,
    edges: usize,
    /// Where its closing brace is.
    end: usize,
    ending: Ending,
    /// The continuation of its latest call, if that did not name its results.
    pub after_unnamed_call: Option<Block>,
    /// Set if it holds the cases of a `match`.
    pub cases: Option<Box<Match>>,
}

/// What it means to reach the end of a body.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    Return,
    /// The statement that has the body sees to it.
    GoOn,
}

impl<'t> Body<'t> {
    /// Records a new name, and returns whether its own body had it already.
    pub(super) fn bind_value(&mut self, key: Key<'t>, hidden: Option<Value>) -> bool {
        let Lexical { scope, values, .. } = &mut self.lexical;
        let is_twice = hidden.is_some_and(|hidden| match self.function.bits(hidden) {
            // A constant may be older than its name.
            Some(_) => values[scope.values..].iter().any(|&(other, _)| other == key),
            None => hidden.index() >= scope.value_limit,
        });
        values.push((key, hidden));
        is_twice
    }

    pub(super) fn bind_label(&mut self, key: Key<'t>, hidden: Option<Block>) -> bool {
        self.lexical.labels.push((key, hidden));
        hidden.is_some_and(|hidden| hidden.index() >= self.lexical.scope.block_limit)
    }

    fn look_up(&self, key: Key<'t>) -> Option<Value> {
        self.values.get(key).or_else(|| self.lexical.captured.get(&key).copied())
    }

    /// Whether the last statement did not go on.
    pub(super) fn is_closed(&mut self) -> bool {
        let block = self.current_block();
        self.function.last_inst(block).is_some_and(|last| self.function.data(last).opcode.is_terminator())
    }

    pub(super) fn builder(&mut self, loc: Loc) -> Builder<'_> {
        let block = self.current_block();
        Builder::at_end(&mut self.function, block, loc)
    }

    /// Adds a block, and goes on in it.
    pub(super) fn enter_new_block(&mut self, loc: Loc) -> Block {
        let block = self.function.create_block();
        self.function.append_block(block);
        self.function.set_block_loc(block, loc);
        self.block = Some(block);
        block
    }

    pub(super) fn leave_frames(&mut self, count: u32, loc: Loc) {
        for _ in 0..count {
            self.builder(loc).inst(InstData::untyped(Opcode::LeaveFrame), &[]);
        }
    }

    /// Makes the captures parameters, and returns the parent's values for them.
    pub(super) fn take_captures(&mut self) -> Vec<Value> {
        let (function, mut replacements) = (&mut self.function, Replacements::default());
        let outer = self.lexical.captures.drain(..).map(|(outer, placeholder)| {
            let param = function.append_param(function.entry(), function.value_type(placeholder));
            replacements.insert(placeholder, param);
            outer
        });
        let outer = outer.collect();
        replacements.apply(function);
        outer
    }
}

impl<'t> Reader<'t> {
    /// For a name that the current function does not define.
    #[cold]
    pub(super) fn outer_value(&mut self, name: Span, key: Key<'t>) -> Result<Value> {
        if let Some(value) = self.body.look_up(key) {
            return Ok(value);
        }
        let found =
            self.outer.iter().enumerate().rev().find_map(|(level, body)| Some((level, body.look_up(key)?)));
        let Some((level, mut value)) = found else { return self.not_in_scope(name) };
        let owner = &self.outer[level].function;
        let (ty, bits) = (owner.value_type(value), owner.bits(value));
        if let Some(bits) = bits {
            return Ok(self.body.function.constant(ty.erased(), bits));
        }
        for body in self.outer[level + 1..].iter_mut().chain([&mut self.body]) {
            let (inner, name) = (body.function.placeholder(ty), body.store_name(key));
            body.function.set_value_name(inner, name);
            body.lexical.captures.push((value, inner));
            body.lexical.captured.insert(key, inner);
            value = inner;
        }
        Ok(value)
    }

    fn not_in_scope<T>(&self, name: Span) -> Result<T> {
        let keys = self.outer.iter().chain([&self.body]).flat_map(|body| &body.lexical.values);
        let known = keys.filter_map(|(key, _)| if let Key::Text(text) = *key { Some(text) } else { None });
        let hint = suggestion("%", self.name(name)?, known);
        fail(name.loc(), format!("`{}` is not in scope{hint}", self.written(name)))
    }

    pub(super) fn label_not_in_scope<T>(&self, label: Span) -> Result<T> {
        let (key, written) = (self.key(label)?, self.written(label));
        if self.outer.iter().any(|body| body.blocks.get(key).is_some()) {
            let message =
                format!("`{written}` is outside this function, prompt or handler, which cannot jump out");
            return fail(label.loc(), message);
        }
        let function = &self.body.function;
        let known = function.blocks().filter_map(|block| function.block_name(block).text());
        let hint = match suggestion("^", self.name(label)?, known.filter(|&known| Key::new(known) != key)) {
            none if none.is_empty() && !self.outer.is_empty() => {
                " in this function, prompt or handler".to_owned()
            }
            hint => hint,
        };
        fail(label.loc(), format!("`{written}` is not in scope{hint}"))
    }

    /// Starts a body, before the names of its parameters.
    pub fn open_scope(&mut self) {
        let body = &mut self.body;
        let scope = Scope {
            value_limit: body.function.value_limit(),
            block_limit: body.function.block_limit(),
            values: body.lexical.values.len(),
            labels: body.lexical.labels.len(),
            edges: body.edges.len(),
            ..Scope::default()
        };
        self.scopes.push(std::mem::replace(&mut body.lexical.scope, scope));
    }

    /// Reads the statements of the scope that was opened last, and closes and returns it.
    pub(super) fn read_scope(&mut self, braces: Span, ending: Ending) -> Result<Scope> {
        if self.scopes.len() > MAX_NESTING {
            return fail(braces.loc(), format!("bodies nest more than {MAX_NESTING} deep"));
        }
        let end = braces.range().end - 1;
        (self.body.lexical.scope.end, self.body.lexical.scope.ending) = (end, ending);
        let mut lexer = Lexer::statements(self.text, braces.range().start + 1..end);
        BodyParser::new().parse(self, &mut lexer).map_err(|error| syntax_error::describe(error, &lexer))?;
        if ending == Ending::Return && !self.body.is_closed() {
            self.return_at_end(Loc(end as u32))?;
        }
        self.resolve_labels()?;

        let body = &mut self.body;
        let scope = std::mem::replace(&mut body.lexical.scope, self.scopes.pop().expect("a scope is open"));
        body.lexical
            .values
            .drain(scope.values..)
            .rev()
            .for_each(|(key, hidden)| body.values.restore(key, hidden));
        body.lexical
            .labels
            .drain(scope.labels..)
            .rev()
            .for_each(|(key, hidden)| body.blocks.restore(key, hidden));
        Ok(scope)
    }

    fn return_at_end(&mut self, loc: Loc) -> Result {
        let (block, body) = (self.body.current_block(), &mut self.body);
        let ends_in_call =
            body.lexical.scope.after_unnamed_call == Some(block) && body.function.first_inst(block).is_none();
        let (results, loc) = match self.module.signature(body.function.signature()).results.len() {
            0 => (Vec::new(), loc),
            _ if ends_in_call => (body.function.params(block).to_vec(), body.function.block_loc(block)),
            _ => return fail(loc, "this body can reach its end, where it has no result to return"),
        };
        body.leave_frames(body.lexical.open_frames, loc);
        body.builder(loc).inst(InstData::untyped(Opcode::Return), &results);
        Ok(())
    }

    /// Points the edges within the current body at the continuations that it declares.
    fn resolve_labels(&mut self) -> Result {
        let Lexical { scope, labels, open_frames, .. } = &self.body.lexical;
        if labels.len() == scope.labels {
            return Ok(());
        }
        let (own_blocks, open_frames) = (scope.block_limit, *open_frames);
        for index in scope.edges..self.body.edges.len() {
            let edge = self.body.edges[index];
            let found =
                self.body.blocks.get(self.key(edge.target)?).filter(|block| block.index() >= own_blocks);
            if let (None, Some(target)) = (edge.resolved, found) {
                let way_in =
                    self.way_out_of_frames(target, edge.open_frames - open_frames, edge.target.loc());
                self.body.edges[index].resolved = Some(way_in);
            }
        }
        Ok(())
    }

    /// A block that leaves `count` frames on its way to `target`.
    fn way_out_of_frames(&mut self, target: Block, count: u32, loc: Loc) -> Block {
        if count == 0 {
            return target;
        }
        let body = &mut self.body;
        let (resume, block) = (body.current_block(), body.enter_new_block(loc));
        let mut params = body.function.params(target).to_vec();
        for param in &mut params {
            *param = body.function.append_param(block, body.function.value_type(*param));
        }
        body.leave_frames(count, loc);
        body.builder(loc).jump(target, &params);
        body.block = Some(resume);
        block
    }

    /// The first token of the statement after the one that ends with `last`.
    pub(super) fn next_statement(&self, last: Span) -> Option<Kind> {
        Lexer::statements(self.text, last.range().end..self.body.lexical.scope.end)
            .next()
            .map(|token| token.kind)
    }

    /// The arms of a body's last statement end as the body does.
    pub(super) fn ending_of_arms(&self, last: Span) -> Ending {
        if self.next_statement(last).is_none() { self.body.lexical.scope.ending } else { Ending::GoOn }
    }
}
