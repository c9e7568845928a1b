//! Prompts, their handlers, `control` and `resume`.

use std::rc::Rc;

use xlower_ir::HandlerKind;

use super::types::{Channel, Key, Reach, Signature, Ty, reach_of, within_reach};
use super::writer::{Context, Named, Origin, Writer, binding};
use crate::list;
use crate::values::Choose;

/// What the parts of one prompt have in common.
struct Prompt {
    answer: Vec<Ty>,
    /// What they may send past it.
    outside: Vec<Channel>,
    is_multi: bool,
}

impl Prompt {
    fn continuation(&self, channel: &Channel) -> Ty {
        let (params, results, sends) = (channel.tag.reply.clone(), self.answer.clone(), self.outside.clone());
        Ty::Cont { signature: Rc::new(Signature { params, results, sends }), is_multi: self.is_multi }
    }

    fn context(&self, handled: Vec<Channel>) -> Context {
        Context { results: self.answer.clone(), handled, ..Context::default() }
    }
}

impl Writer {
    pub fn handles(&self, channels: &[Channel]) -> bool {
        channels.iter().all(|channel| self.context.handled.contains(channel))
    }

    fn key_clause(&mut self, key: &Key) -> String {
        match key {
            Key::Null if self.rng.one_in(12) => format!(" key {}", self.temporary("get_global @never_set")),
            Key::Null => String::new(),
            Key::Shared => format!(" key {}", self.temporary("construct $shared_key")),
            Key::Lexical(name) => format!(" key {name}"),
        }
    }

    pub fn send(&mut self) {
        if let Some(channel) = self.rng.choice(self.context.handled.clone()) {
            self.send_on(&channel);
        }
    }

    /// There may be no prompt, or a barrier in the way.
    pub fn send_blindly(&mut self) {
        if let Some(channel) = self.rng.choice(self.channels.clone()) {
            self.send_on(&channel);
        }
    }

    fn send_on(&mut self, Channel { tag, key }: &Channel) {
        let (sent, key) = (self.operands(&tag.sent), self.key_clause(key));
        self.take_results(&format!("control {}({sent}){key}", tag.name), &tag.reply);
    }

    /// Has `write` run under prompts for whichever of the channels are not handled here.
    pub fn shield(&mut self, needed: &[Channel], size: usize, write: &mut dyn FnMut(&mut Self)) {
        let mut missing: Vec<_> =
            needed.iter().filter(|channel| !self.context.handled.contains(channel)).cloned().collect();
        let Some(first) = self.rng.choice(&missing).cloned() else { return write(self) };
        missing.retain(|channel| *channel == first || channel.key == first.key && self.rng.bool());
        let prompt = self.plan_prompt(&missing);
        self.prompt(&prompt, &missing, size, &mut |writer| {
            writer.shield(needed, size / 2, write);
            writer.finish();
        });
    }

    pub fn any_prompt(&mut self, size: usize) {
        let Some(first) = self.rng.choice(self.channels.clone()) else { return self.define_and_call(size) };
        let mut channels = self.channels.clone();
        channels.retain(|channel| *channel == first || channel.key == first.key && self.rng.one_in(4));
        if self.rng.one_in(6) {
            let key = Key::Lexical(self.temporary("construct $box(0)"));
            channels.iter_mut().for_each(|channel| channel.key = key.clone());
        }
        let prompt = self.plan_to_fill_slot(&channels).unwrap_or_else(|| self.plan_prompt(&channels));
        let has_slot = channels[0].tag.has_capturing_handlers && self.rng.bool();
        let slot = has_slot.then(|| self.slot_for(&prompt.continuation(&channels[0])));
        self.prompt(&prompt, &channels, size / 3, &mut |writer| {
            let outer = writer.scope.len();
            writer.new_variable();
            writer.statements(size / 3);
            let channel = writer.rng.pick(&channels);
            writer.send_on(&channel);
            writer.revisit(outer);
            writer.random_body(size / 3);
        });
        if let Some(slot) = slot {
            for _ in 0..self.rng.usize(1..4) {
                self.resume_from_slot(&slot);
            }
        }
    }

    fn plan_prompt(&mut self, channels: &[Channel]) -> Prompt {
        let answer = if self.rng.bool() { self.some_types(2) } else { self.context.results.clone() };
        let is_multi = allows_multi(channels) && !self.rng.one_in(5);
        Prompt { answer, outside: self.context.handled.clone(), is_multi }
    }

    /// A prompt whose continuations fit a variable that is in scope.
    fn plan_to_fill_slot(&mut self, channels: &[Channel]) -> Option<Prompt> {
        let slots = self.in_scope(|named| {
            named.ty.as_slot().is_some_and(|(signature, is_multi)| {
                signature.params == channels[0].tag.reply
                    && self.handles(&signature.sends)
                    && (!is_multi || allows_multi(channels))
            })
        });
        let (signature, is_multi) = self.rng.choice(&slots)?.ty.as_slot()?;
        Some(Prompt { answer: signature.results.clone(), outside: signature.sends.clone(), is_multi })
    }

    fn slot_for(&mut self, continuation: &Ty) -> Named {
        let found = self.find(|named| named.ty.contents() == Some(continuation));
        found.unwrap_or_else(|| self.declare_variable(continuation))
    }

    /// The channels have one key. `size` is for the handlers, and `body` must not go on.
    fn prompt(
        &mut self,
        prompt: &Prompt,
        channels: &[Channel],
        size: usize,
        body: &mut dyn FnMut(&mut Self),
    ) {
        let (key, results) = (self.key_clause(&channels[0].key), self.names(&prompt.answer));
        let multi = if prompt.is_multi { " multi" } else { "" };
        let head = format!("{}prompt{multi}{key} -> ({})", binding(&results), list(&prompt.answer));
        self.body(head, &[], |writer| {
            writer.context = prompt.context([&prompt.outside, channels].concat());
            body(writer);
        });
        for channel in channels {
            self.handler(prompt, channel, size / channels.len());
        }
        self.leave_mark();
        self.observe_new(&results);
    }

    fn handler(&mut self, prompt: &Prompt, channel: &Channel, size: usize) {
        use HandlerKind::*;
        let tag = &channel.tag;
        let kind = self.rng.pick(match tag.reach {
            _ if tag.has_capturing_handlers => &[Capture, Capture, Capture, Capture, InPlace, Abort][..],
            Reach::Returns => &[InPlace],
            Reach::Drops => &[InPlace, InPlace, Abort],
            _ => &[InPlace, InPlace, InPlace, InPlace, Abort],
        });
        let (continuation, sent) = (self.name(&prompt.continuation(channel)), self.names(&tag.sent));
        let is_written = self.rng.one_in(4);
        let written = if is_written { format!("{kind} ") } else { String::new() };
        let params = list(&[std::slice::from_ref(&continuation), &sent].concat());
        self.further_body(format!("handle {written}{}({params})", tag.name), &sent, |writer| {
            writer.context = prompt.context(prompt.outside.clone());
            if kind == InPlace {
                writer.context.handled = within_reach(&prompt.outside, tag.reach);
                writer.context.in_place = Some((continuation.name.clone(), channel.clone()));
            }
            if kind == Capture {
                return writer.capturing_handler(prompt, &continuation, &sent, size, is_written);
            }
            writer.start(&sent);
            if kind == InPlace && !writer.rng.one_in(3) {
                writer.send();
            }
            writer.random_body(size);
        });
    }

    /// Only if its kind is written may it do no more than resume in tail position.
    fn capturing_handler(
        &mut self,
        prompt: &Prompt,
        continuation: &Named,
        sent: &[Named],
        size: usize,
        is_written: bool,
    ) {
        // If the handler itself may run twice, only a variable can tell whether a one-shot is still unused.
        let may_resume_twice = !prompt.is_multi && reach_of(&prompt.outside) == Reach::CapturesMany;
        let is_in_scope = self.find(|named| named.ty.contents() == Some(&continuation.ty)).is_some();
        if may_resume_twice && !self.may_trap || self.rng.one_in(if is_in_scope { 2 } else { 6 }) {
            let slot = self.slot_for(&continuation.ty);
            self.line(format!("set {slot}, {continuation}"));
            self.start(sent);
            if let Some(global) = self.globals.iter().find(|global| global.ty == slot.ty) {
                self.line(format!("set_global {global}, {slot}"));
            }
            if slot.origin == Origin::Declared && !is_in_scope || self.rng.one_in(3) {
                self.resume_from_slot(&slot);
            }
            return self.random_body(size);
        }
        self.start(sent);
        self.statements(size / 2);
        if prompt.is_multi {
            self.scope.push(continuation.clone());
            self.resume_if_fueled(continuation);
        }
        if (prompt.is_multi || is_written) && self.rng.bool() {
            let is_spent = self.fuel("is_spent");
            self.only_if(&is_spent, Self::finish_at_once);
            let resumption = self.resumption(continuation).0;
            return self.in_tail_position(&resumption);
        }
        self.resume_if_fueled(continuation);
        self.random_body(size / 2);
    }

    pub fn resume_any(&mut self) {
        let candidates = self.in_scope(|named| match &named.ty {
            Ty::Cont { signature, .. } => self.handles(&signature.sends),
            ty => ty.as_slot().is_some_and(|(signature, _)| self.handles(&signature.sends)),
        });
        match self.rng.choice(candidates) {
            Some(slot) if slot.ty.as_slot().is_some() => self.resume_from_slot(&slot),
            Some(continuation) => self.resume_if_fueled(&continuation),
            None => {}
        }
    }

    pub fn resume_from_slot(&mut self, slot: &Named) {
        let continuation = self.name(slot.ty.contents().expect("it is a variable"));
        self.line(format!("{continuation} = get {slot}"));
        let is_there = self.temporary(format!("icmp ne ref {continuation}, null"));
        self.only_if(&is_there, |writer| {
            if matches!(continuation.ty, Ty::Cont { is_multi: false, .. }) {
                writer.line(format!("set {slot}, null"));
            }
            writer.resume_if_fueled(&continuation);
        });
    }

    fn resume_if_fueled(&mut self, continuation: &Named) {
        let has_fuel = self.fuel("has_fuel");
        self.only_if(&has_fuel, |writer| {
            let (resumption, answer) = writer.resumption(continuation);
            writer.take_results(&resumption, &answer);
        });
    }

    /// The operation, and the types of its results.
    fn resumption(&mut self, continuation: &Named) -> (String, Vec<Ty>) {
        let Ty::Cont { signature, .. } = &continuation.ty else { unreachable!("it is a continuation") };
        (format!("resume {continuation}({})", self.operands(&signature.params)), signature.results.clone())
    }
}

fn allows_multi(channels: &[Channel]) -> bool {
    channels
        .iter()
        .all(|channel| !channel.tag.has_capturing_handlers || channel.tag.reach == Reach::CapturesMany)
}
