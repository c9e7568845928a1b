//! Puts variables in frames, and gives nested functions static links or a display to reach them by.
//!
//! A variable goes in its function's frame if [escape analysis](crate::escapes) allows. A *linked*
//! function captures nothing: it reads each outer value from the frame of the function that has it, or of
//! the nearest one around it that is not linked. Any other function captures the frames' addresses.
//!
//! ```text
//! var %x: i64 = 0          %f.frame = enter_frame $f.frame
//! fun %g() { set %x, 1 }   store i64 [%f.frame], 0
//! call %g()                call @f.g(%f.frame)
//! return                   leave_frame
//!                          return
//! ```

mod dead;
mod display;
mod layout;

use crate::Remarks;
use crate::control::Effects;
use crate::escapes::{Escapes, TailCycles};
use crate::lift::{self, hoist_closed};
use crate::nest::{self, Fun, Nest, Origin};
use crate::pin::pin;
use crate::rebuild::{Plan, Rebuilder, Source, Strategy, rebuild};
use display::Display;
use layout::Frame;
use rustc_hash::FxHashMap;
use xlower_ir::entity::SecondaryMap;
use xlower_ir::limits::CLOSURE_VALUES;
use xlower_ir::{Address, Attr, Block, Diagnostic, Inst, InstData, Module, Opcode, Order, Type, Value};

/// Up to this many further arguments travel in registers with a call's own, and beat loads through a link.
const MOST_CHEAP_ARGUMENTS: usize = 8;

pub fn static_links(module: &mut Module, remarks: &mut Remarks) {
    place_in_frames(module, Linking::Links, remarks);
}

pub fn displays(module: &mut Module, remarks: &mut Remarks) {
    place_in_frames(module, Linking::Display, remarks);
}

pub fn auto_links(module: &mut Module, remarks: &mut Remarks) {
    place_in_frames(module, Linking::LinksIfCheaper, remarks);
}

/// Which functions are linked, and by what.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linking {
    None,
    Links,
    LinksIfCheaper,
    Display,
}

/// Gives the nests that result, perhaps without the flat ones.
pub fn place_in_frames(module: &mut Module, linking: Linking, remarks: &mut Remarks) -> Vec<Nest> {
    let mut nests = hoist_closed(module, nest::roots(module));
    if nests.iter().all(Nest::is_flat) {
        return nests;
    }
    let cycles = TailCycles::new(module, &nests);
    let mut display = (linking == Linking::Display).then(|| Display::new(Effects::new(module)));
    let changes = |nest: &mut Nest| {
        let escapes = Escapes::new(module, nest, &cycles);
        let mut placement = Placement::new(nest, &escapes, display.as_mut());
        placement.choose_variables(module, remarks);
        placement.choose_links(module, linking, remarks);
        placement.apply(module)
    };
    nests.retain(|nest| !nest.is_flat());
    let changed = nests.extract_if(.., changes).map(|nest| nest.root()).collect();
    // A linked function has nothing left to capture, unless it calls one that is not.
    nests.extend(hoist_closed(module, changed));
    nests
}

struct Placement<'a> {
    nest: &'a Nest,
    escapes: &'a Escapes,
    display: Option<&'a mut Display>,
    is_linked: SecondaryMap<Fun, bool>,
    frames: SecondaryMap<Fun, Option<Frame>>,
    /// The offset of each variable that is in its function's frame.
    variables: FxHashMap<Origin, i32>,
    /// The blocks of the current function that tail-call a child, which may need its frame.
    kept_open: Vec<Block>,
    /// Its blocks whose calls find a reference in its frame dead, and the offsets of those.
    dead: Vec<(Block, i32)>,
}

impl<'a> Placement<'a> {
    fn new(nest: &'a Nest, escapes: &'a Escapes, display: Option<&'a mut Display>) -> Placement<'a> {
        let (is_linked, frames) = (SecondaryMap::new(), SecondaryMap::new());
        Placement {
            nest,
            escapes,
            display,
            is_linked,
            frames,
            variables: FxHashMap::default(),
            kept_open: Vec::new(),
            dead: Vec::new(),
        }
    }

    /// One that does not escape is left to `promote-variables`.
    fn choose_variables(&mut self, module: &Module, remarks: &mut Remarks) {
        let escaping = self.nest.variables.iter().filter(|variable| variable.escapes());
        for variable in escaping {
            let function = self.nest[variable.owner].code.get(module);
            let (value, loc) = (function.result(variable.declaration), function.loc(variable.declaration));
            let name = function.value_name(value);
            if let Some(obstacle) = self.escapes.of_variable(variable) {
                remarks.push(obstacle.remark(module, self.nest, loc, &format!("`%{name}` goes on the heap")));
                continue;
            }
            let ty = module.types.contents(function.value_type(value)).expect("it is a variable").erased();
            let frame = self.frames[variable.owner].get_or_insert_default();
            self.variables
                .insert(variable.origin, frame.add(variable.origin, name.text().map(str::to_owned), ty));
        }
    }

    fn choose_links(&mut self, module: &Module, linking: Linking, remarks: &mut Remarks) {
        let nest = self.nest;
        let as_passed = |origin| match origin {
            Origin::Value(owner, _) if self.variables.contains_key(&origin) => Origin::Frame(owner),
            other => other,
        };
        let lifted = match linking {
            Linking::None => return,
            Linking::LinksIfCheaper => Some(lift::extra_params(nest, MOST_CHEAP_ARGUMENTS, as_passed)),
            Linking::Links | Linking::Display => None,
        };
        for (fun, node) in nest.statements() {
            if lifted.as_ref().is_some_and(|lifted| !node.is_known() || lifted[fun].is_some()) {
                continue;
            }
            let outcome = if lifted.is_some() { "gets no static link" } else { "gets a heap environment" };
            let outcome = || format!("{} {outcome}", nest.describe(module, fun));
            if let Some(obstacle) = self.escapes.of_function(nest, fun) {
                remarks.push(obstacle.remark(module, nest, node.loc, &outcome()));
            } else if module.signature(node.code.get(module).signature()).most_words() == CLOSURE_VALUES {
                remarks.push(Diagnostic::new(
                    node.loc,
                    format!("{}: it has no room for another parameter", outcome()),
                ));
            } else {
                self.is_linked[fun] = true;
                self.frames[node.parent().expect("it is nested")]
                    .get_or_insert_default()
                    .has_linked_children = true;
            }
        }
    }

    /// Returns whether anything has changed.
    fn apply(&mut self, module: &mut Module) -> bool {
        let has_pinned = pin(module, self.nest, |variable| !self.variables.contains_key(&variable.origin));
        if self.frames.values().all(Option::is_none) {
            return has_pinned;
        }
        let mut plans = SecondaryMap::<Fun, Plan>::new();
        for (fun, node) in
            self.nest.statements().filter(|&(fun, _)| self.is_linked[fun] && self.display.is_none())
        {
            plans[fun].extra_params.extend(node.parent().map(Origin::Frame));
        }
        rebuild(module, self.nest, &plans, self);
        true
    }

    /// The functions whose frames a linked one reaches, from its parent outward.
    fn chain(&self, fun: Fun) -> impl Iterator<Item = Fun> {
        let link = |fun: Fun| self.nest[fun].parent().filter(|_| self.is_linked[fun]);
        std::iter::successors(link(fun), move |&outer| link(outer))
    }

    /// Has `holder` keep a value in its frame, for the functions inside.
    fn load_from(&mut self, site: &mut Rebuilder, holder: Fun, origin: Origin) -> Source {
        let frame = self.frames[holder].as_mut().expect("the parent of a linked function has a frame");
        Source::Load { frame: Origin::Frame(holder), offset: frame.hold(site, origin) }
    }

    /// Where the variable is that a value of the current function names, if that is in a frame.
    fn address_of(&mut self, site: &mut Rebuilder, variable: Value) -> Option<Address> {
        let origin = self.nest.origin(site.fun, variable);
        let offset = *self.variables.get(&origin)?;
        Some(Address::new(site.obtain(self, Origin::Frame(self.nest.owner(origin)?)), offset))
    }

    /// Gives `None` unless the instruction accesses a variable that is in a frame.
    fn access(&mut self, site: &mut Rebuilder, inst: Inst) -> Option<()> {
        let (opcode, args) = (site.build.function.data(inst).opcode, site.build.function.args(inst).to_vec());
        let variable = match opcode {
            Opcode::Var => site.build.function.result(inst),
            Opcode::Get | Opcode::Set | Opcode::AddressOf => args[0],
            _ => return None,
        };
        let address = self.address_of(site, variable)?;
        if let Opcode::Var | Opcode::Set = opcode {
            let value = site.current(self, args[args.len() - 1]);
            site.build.store(address, value);
            site.build.function.erase_inst(inst);
            return Some(());
        }
        // These keep their results, which a frame may be holding.
        let ty = site.build.function.value_type(site.build.function.result(inst));
        let memory = Attr::Memory { order: Order::Plain, scale: 0, offset: address.offset };
        let (data, operand) = if opcode == Opcode::AddressOf {
            let barrier = layout::declare(site.module, "scope", []);
            site.build.inst(InstData::untyped(Opcode::EnterFrame).with(Attr::Layout(barrier)), &[]);
            (InstData::untyped(Opcode::Offset).with(memory), address.base)
        } else if ty.is_heap_type() {
            (InstData::untyped(Opcode::Cast).with(Attr::Type(ty)), site.build.load(ty.erased(), address))
        } else {
            (InstData::new(Opcode::Load, ty.erased()).with(memory), address.base)
        };
        site.build.function.rewrite_inst(inst, data, &[operand]);
        Some(())
    }

    /// The instructions before which the frame is left. A prompt in tail position is one, unless its parts need the frame.
    fn exits(&self, site: &mut Rebuilder) -> Vec<Inst> {
        let function = &mut *site.build.function;
        let mut exits: Vec<Inst> =
            function.terminators().filter(|&last| function.data(last).opcode.is_exit()).collect();
        let is_lasting = |part: Fun| self.escapes.lasting[part].is_some();
        let may_leave_first = |&last: &Inst| {
            function.is_tail_prompt(last) && self.nest.parts(site.fun, function, last).all(is_lasting)
        };
        for prompt in function.terminators().filter(may_leave_first).collect::<Vec<_>>() {
            function.return_from(prompt);
            exits.push(prompt);
        }
        // Only the prompts may have led to a `return`.
        xlower_opt::remove_unreachable::run(function);
        exits.retain(|&exit| function.block_of(exit).is_some());
        exits
    }

    /// Makes an ordinary call of each tail call that needs the frame. No such call can lead back here.
    fn keep_open(&mut self, site: &mut Rebuilder) {
        for block in self.kept_open.drain(..) {
            let call = site.build.function.terminator(block);
            site.build.function.make_ordinary(call, site.module);
            site.build.function.return_from(call);
        }
    }
}

impl Strategy for Placement<'_> {
    fn source(&mut self, site: &mut Rebuilder, origin: Origin) -> Option<Source> {
        let owner = self.nest.owner(origin).filter(|&owner| owner != site.fun && self.is_linked[site.fun])?;
        // In a frame, the closure of a known function would be a value like any other.
        if matches!(origin, Origin::Closure(fun) if self.nest[fun].is_known()) {
            return None;
        }
        let (mut inner, mut holder) = (site.fun, site.fun);
        for outer in self.chain(site.fun) {
            (inner, holder) = (holder, outer);
            if holder == owner {
                break;
            }
        }
        Some(match &mut self.display {
            _ if origin != Origin::Frame(holder) => self.load_from(site, holder, origin),
            Some(display) => Source::Global(display.entry(site, holder)),
            None => self.load_from(site, inner, origin),
        })
    }

    fn begin(&mut self, site: &mut Rebuilder) {
        self.kept_open.clear();
        self.keep_display(site);
        let Some(frame) = self.frames[site.fun].take() else { return };
        self.dead = dead::find(self.nest, site.fun, site.build.function, &frame.references);
        let address = frame.enter(site);
        site.available.insert(Origin::Frame(site.fun), address);
        for (origin, offset) in frame.held_from_start(site) {
            let value = site.obtain(self, origin);
            site.build.store(Address::new(address, offset), value);
        }
        if let Some(display) = self.display.as_mut().filter(|_| frame.has_linked_children) {
            display.take_over(site, address);
        }
        self.frames[site.fun] = Some(frame);
    }

    fn rewrite(&mut self, site: &mut Rebuilder, inst: Inst) -> bool {
        if let Some(callee) = self.nest.callee(site.fun, site.build.function, inst) {
            self.prepare_display(site, callee);
            let may_need_frame =
                self.nest[callee].parent() == Some(site.fun) && self.escapes.lasting[callee].is_none();
            if may_need_frame && site.build.function.data(inst).opcode.is_exit() {
                self.kept_open.push(site.build.block());
            }
        }
        self.access(site, inst).is_some()
    }

    fn finish(&mut self, site: &mut Rebuilder) {
        let Some(frame) = self.frames[site.fun].take() else { return };
        frame.store_own_values(site);
        for (block, offset) in self.dead.drain(..) {
            site.restart_before(site.build.function.terminator(block));
            let (address, null) =
                (site.available[&Origin::Frame(site.fun)], site.build.constant(Type::Ref, 0));
            site.build.store(Address::new(address, offset), null);
        }
        self.keep_open(site);
        for exit in self.exits(site) {
            site.restart_before(exit);
            if let Some(display) = self.display.as_mut().filter(|_| frame.has_linked_children) {
                display.give_back(site);
            }
            site.build.inst(InstData::untyped(Opcode::LeaveFrame), &[]);
        }
        self.frames[site.fun] = Some(frame);
    }
}
