//! What is known to be in memory: forwards loads, and drops stores that change nothing or are overwritten.
//!
//! A block starts with the facts that all its predecessors end with. At a loop's header, those from outside
//! stay if the loop cannot write them. Only the latest few facts are kept, so this is linear.

use crate::alias::{Aliases, Location, Touch};
use crate::loops::writes::LoopWrites;
use crate::traits::moves_with_frame;
use xlower_ir::entity::{EntitySet, SecondaryMap};
use xlower_ir::{Address, Block, Cfg, Function, Inst, Opcode, Value};

const MOST_FACTS: usize = 32;

#[derive(Clone, Copy)]
struct Fact {
    at: Location,
    value: Value,
    /// The store that made it so, if that is in this block and nothing may have read it.
    unread_store: Option<Inst>,
    /// Whether a store made it so, and nothing has been written since. With alias classes, only then does the
    /// same store again change nothing: otherwise it may take the bytes over for its class.
    is_latest_store: bool,
}

pub struct Memory<'m> {
    aliases: Aliases<'m>,
    loops: LoopWrites,
    frame_may_move: bool,
    facts: Vec<Fact>,
    /// The facts at the end of each block, as a range of `saved`.
    at_end: SecondaryMap<Block, (usize, usize)>,
    saved: Vec<(Location, Value)>,
}

impl<'m> Memory<'m> {
    pub fn new(loops: LoopWrites, aliases: Aliases<'m>, frame_may_move: bool) -> Memory<'m> {
        Memory {
            aliases,
            loops,
            frame_may_move,
            facts: Vec::new(),
            at_end: SecondaryMap::new(),
            saved: Vec::new(),
        }
    }

    pub fn enter(&mut self, block: Block, cfg: &Cfg, visited: &EntitySet<Block>) {
        self.facts.clear();
        let ends =
            cfg.preds(block).iter().filter(|&&pred| visited.contains(pred)).map(|&pred| self.at_end[pred]);
        let mut ends = ends.map(|(start, end)| &self.saved[start..end]);
        let first = ends.next().unwrap_or_default();
        self.facts.extend(first.iter().map(|&(at, value)| Fact {
            at,
            value,
            unread_store: None,
            is_latest_store: false,
        }));
        ends.for_each(|other| self.facts.retain(|fact| other.contains(&(fact.at, fact.value))));
        if cfg.preds(block).iter().any(|&pred| !visited.contains(pred)) {
            self.facts.retain(|fact| !self.loops.may_write(&self.aliases, block, fact.at));
        }
    }

    pub fn leave(&mut self, block: Block) {
        let start = self.saved.len();
        self.saved.extend(self.facts.iter().map(|fact| (fact.at, fact.value)));
        self.at_end[block] = (start, self.saved.len());
    }

    /// Gives what a load is known to read. May erase a store.
    pub fn visit(&mut self, function: &mut Function, inst: Inst) -> Option<Value> {
        let data = function.data(inst);
        if data.effects().is_empty() {
            return None;
        }
        let access = self.aliases.plain_access(function, inst);
        let tells =
            |fact: &&Fact, at| self.aliases.stands_for(fact.at, at) && function.ty(fact.value) == data.ty;
        let known = access.and_then(|at| self.facts.iter().find(|fact| tells(fact, at))).copied();
        match (data.opcode, known) {
            (Opcode::Load, Some(fact)) => return Some(fact.value),
            (Opcode::Store, Some(fact))
                if (!self.aliases.has_classes() || fact.is_latest_store && Some(fact.at) == access)
                    && fact.value == function.args(inst)[0] =>
            {
                function.erase_inst(inst);
                return None;
            }
            (Opcode::Store, Some(Fact { unread_store: Some(overwritten), .. })) => {
                function.erase_inst(overwritten)
            }
            _ => {}
        }

        let (reads, writes) = (self.aliases.reads(function, inst), self.aliases.writes(function, inst));
        if !matches!(writes, Touch::Nothing) {
            self.facts.retain_mut(|fact| {
                fact.is_latest_store = false;
                !self.aliases.may_touch(&writes, fact.at)
                    && !access.is_some_and(|at| at.is_same_bytes(fact.at))
            });
        }
        for fact in self
            .facts
            .iter_mut()
            .filter(|fact| fact.unread_store.is_some() && self.aliases.may_touch(&reads, fact.at))
        {
            fact.unread_store = None;
        }
        match (data.opcode, access) {
            (Opcode::Load, Some(at)) => self.add(at, function.result(inst), None),
            // Storing it again after a capture does change something.
            (Opcode::Store, _)
                if self.frame_may_move && moves_with_frame(function, function.args(inst)[0]) => {}
            (Opcode::Store, Some(at)) => self.add(at, function.args(inst)[0], Some(inst)),
            (Opcode::MakeTagged, _) => {
                for (offset, field) in function.fields(inst).take(MOST_FACTS / 2) {
                    let address = Address::new(function.result(inst), offset as i32);
                    self.add(
                        self.aliases.locate(function, address, function.ty(field).bytes().into()),
                        field,
                        None,
                    );
                }
            }
            _ => {}
        }
        None
    }

    fn add(&mut self, at: Location, value: Value, unread_store: Option<Inst>) {
        if self.facts.len() == MOST_FACTS {
            self.facts.remove(0);
        }
        self.facts.push(Fact { at, value, unread_store, is_latest_store: unread_store.is_some() });
    }
}
