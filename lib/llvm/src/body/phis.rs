//! A `phi` becomes block parameters, and its incoming values become the arguments of edges.
//!
//! A branch is usually read before the block that it leads to, so the incoming values are
//! collected first and handed to the edges when the function ends.

use super::{Operand, Translator};
use crate::constants::Constant;
use crate::cursor::Ident;
use crate::token::Token;
use crate::types::TypeId;
use crate::{Result, fail};
use xlower_ir::entity::SecondaryMap;
use xlower_ir::entity::packed_option::PackedOption;
use xlower_ir::{Block, Loc, Spelling, Value};

#[derive(Default)]
pub struct Phis<'t> {
    incoming: Vec<Incoming<'t>>,
    /// The constants of `incoming`.
    constants: Vec<Constant<'t>>,
    /// For the first LIR block of each LLVM block, the last one.
    exits: SecondaryMap<Block, PackedOption<Block>>,
    /// The incoming parts, sorted by the edge that carries them, which `edges` holds in step.
    arguments: Vec<Value>,
    edges: Vec<(Block, Block)>,
}

#[derive(Clone, Copy)]
struct Incoming<'t> {
    from: Block,
    to: Block,
    /// The `phi`. It orders those of one block.
    phi: Loc,
    ty: TypeId,
    source: Source<'t>,
}

#[derive(Clone, Copy)]
enum Source<'t> {
    Local(Ident<'t>, Loc),
    Constant(usize),
}

impl Phis<'_> {
    pub fn note_exit(&mut self, head: Block, last: Block) {
        self.exits[head] = last.into();
    }
}

impl Translator<'_, '_> {
    pub(super) fn phi(&mut self) -> Result<Operand> {
        self.flags();
        let ty = self.reader.value_type()?;
        while self.reader.cursor.eat(Token::OpenBracket) {
            let loc = self.reader.cursor.loc();
            let source = match self.optional_name(Token::Local)? {
                Some(name) => Source::Local(name, loc),
                None => {
                    self.scratch.phis.constants.push(self.reader.constant(ty)?);
                    Source::Constant(self.scratch.phis.constants.len() - 1)
                }
            };
            self.comma()?;
            let (loc, label) = (self.reader.cursor.loc(), self.reader.cursor.ident(Token::Local)?);
            let from = self.scratch.locals.predecessor(label, loc, self.emit.build.function)?;
            self.reader.cursor.expect(Token::CloseBracket)?;
            self.scratch.phis.incoming.push(Incoming { from, to: self.head, phi: self.loc(), ty, source });
            if !self.reader.cursor.eat_operand_comma() {
                break;
            }
        }
        let types = self.reader.types.part_types(ty).into_iter();
        Ok(Operand {
            ty,
            parts: types.map(|ty| self.emit.build.function.append_param(self.head, ty)).collect(),
        })
    }

    pub(super) fn pass_phi_values(&mut self) -> Result<()> {
        self.scratch.locals.check_defined(self.emit.build.function)?;
        let mut phis = std::mem::take(&mut self.scratch.phis);
        // A `phi` repeats its value for each edge that a switch has to its block.
        let key = |incoming: &Incoming| (incoming.from, incoming.to, incoming.phi);
        phis.incoming.sort_unstable_by_key(key);
        phis.incoming.dedup_by_key(|incoming| key(incoming));
        for Incoming { from, to, phi, ty, source } in phis.incoming.drain(..) {
            let Some(last) = phis.exits[from].expand() else { continue };
            let function = &mut *self.emit.build.function;
            let parts = match source {
                Source::Local(name, loc) => {
                    self.scratch.locals.value(name, ty, loc, &self.reader.types, function)?
                }
                Source::Constant(index) => {
                    let terminator = function.terminator(last);
                    self.emit.build.move_before(terminator);
                    self.emit.build.loc = phi;
                    self.materialize(ty, &phis.constants[index])?
                }
            };
            phis.edges.extend(parts.iter().map(|_| (from, to)));
            phis.arguments.extend(parts);
        }
        self.attach_arguments(&phis)?;
        phis.constants.clear();
        phis.exits.clear();
        phis.arguments.clear();
        phis.edges.clear();
        self.scratch.phis = phis;
        Ok(())
    }

    fn attach_arguments(&mut self, phis: &Phis) -> Result<()> {
        let function = &mut *self.emit.build.function;
        for (head, last) in phis.exits.iter().filter_map(|(head, last)| Some((head, last.expand()?))) {
            for index in 0..function.edges(last).len() {
                let target = function.edges(last)[index].target;
                let wanted = function.params(target).len();
                if wanted == 0 {
                    continue;
                }
                let start = phis.edges.partition_point(|&edge| edge < (head, target));
                if phis.edges.get(start + wanted - 1) != Some(&(head, target)) {
                    let label = match function.block_name(head) {
                        Spelling::Number(number) => number.to_string(),
                        Spelling::Text(text) => text.to_owned(),
                        Spelling::Unnamed => String::new(),
                    };
                    let message = format!("a `phi` of this block has no value for `%{label}`");
                    return fail(function.block_loc(target), message);
                }
                function.redirect_edge(last, index, target, &phis.arguments[start..start + wanted]);
            }
        }
        Ok(())
    }
}
