//! The display: for each depth of nesting, a global with the frame that linked functions see there.
//!
//! A function with linked children sets its entry when it starts, and puts the old one back when it ends.
//! That keeps the display right across calls and returns, but not across control: an abort skips owners,
//! and a handler runs under another function's entries. So a function that control may interrupt reads
//! its entries once, at its start, and sets them again before it calls a linked function. All its callers
//! may be interrupted too, so none of them trusts what it leaves behind.

use super::Placement;
use crate::control::Effects;
use crate::nest::{Fun, Origin};
use crate::rebuild::Rebuilder;
use xlower_ir::{Address, Attr, Body, InstData, Opcode, Symbol, SymbolKind, Type, Value};

pub struct Display {
    effects: Effects,
    entries: Vec<Symbol>,
    /// What the current function has found in its own entry.
    saved: Option<Value>,
}

impl Display {
    pub fn new(effects: Effects) -> Display {
        Display { effects, entries: Vec::new(), saved: None }
    }

    pub fn entry(&mut self, site: &mut Rebuilder, owner: Fun) -> Symbol {
        while self.entries.len() <= site.nest[owner].depth {
            let name = format!("display.{}", self.entries.len());
            let entry = site.module.declare_local(&name, SymbolKind::Global, site.build.loc);
            site.module.symbol_mut(entry).body = Body::Unique;
            self.entries.push(entry);
        }
        self.entries[site.nest[owner].depth]
    }

    fn access(
        &mut self,
        site: &mut Rebuilder,
        opcode: Opcode,
        owner: Fun,
        args: &[Value],
    ) -> xlower_ir::Inst {
        let entry = self.entry(site, owner);
        site.build.inst(InstData::untyped(opcode).with(Attr::Symbol(entry)), args)
    }

    /// A global holds a `ref`, and an odd one is an integer to the collector.
    fn set(&mut self, site: &mut Rebuilder, owner: Fun, frame: Value) {
        let odd = site.build.offset(Address::new(frame, 1));
        let bits = site.build.convert(Opcode::Bitcast, odd, Type::I64);
        let held = site.build.convert(Opcode::Bitcast, bits, Type::Ref);
        self.access(site, Opcode::SetGlobal, owner, &[held]);
    }

    pub fn take_over(&mut self, site: &mut Rebuilder, frame: Value) {
        let saved = self.access(site, Opcode::GetGlobal, site.fun, &[]);
        self.saved = Some(site.build.function.result(saved));
        self.set(site, site.fun, frame);
    }

    pub fn give_back(&mut self, site: &mut Rebuilder) {
        self.access(
            site,
            Opcode::SetGlobal,
            site.fun,
            &[self.saved.expect("the function has taken it over")],
        );
    }
}

impl Placement<'_> {
    fn is_interrupted(&self, fun: Fun) -> bool {
        self.display.as_ref().is_some_and(|display| display.effects.is_interrupted(self.nest[fun].code))
    }

    /// Comes at the start of each function.
    pub(super) fn keep_display(&mut self, site: &mut Rebuilder) {
        for owner in self.chain(site.fun).filter(|_| self.is_interrupted(site.fun)).collect::<Vec<_>>() {
            let frame = site.obtain(self, Origin::Frame(owner));
            site.available.insert(Origin::Frame(owner), frame);
        }
    }

    /// Comes before each call of a nested function.
    pub(super) fn prepare_display(&mut self, site: &mut Rebuilder, callee: Fun) {
        if self.display.is_none() {
            return;
        }
        let outermost_right = self.nest[self.chain(site.fun).last().unwrap_or(site.fun)].depth;
        let is_doubtful =
            |&owner: &Fun| self.is_interrupted(site.fun) || self.nest[owner].depth < outermost_right;
        for owner in self.chain(callee).filter(is_doubtful).collect::<Vec<_>>() {
            let frame = site.obtain(self, Origin::Frame(owner));
            self.display.as_mut().expect("there is one").set(site, owner, frame);
        }
    }
}
