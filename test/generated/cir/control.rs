//! Prompts, and the `control` operations that reach them.

use std::rc::Rc;

use super::types::{Channel, Key, Reach, Signature, Ty, within_reach};
use super::writer::{Context, Named, Origin, Writer, binding};
use crate::list;
use crate::values::Choose;

/// What the parts of one prompt have in common.
pub struct Prompt {
    answer: Vec<Ty>,
    /// What they may send past it.
    pub outside: Vec<Channel>,
    pub is_multi: bool,
    /// Where capturing handlers leave the continuations that fit it.
    pub slot: Option<Named>,
}

impl Prompt {
    pub fn continuation(&self, channel: &Channel) -> Ty {
        let (params, results, sends) = (channel.tag.reply.clone(), self.answer.clone(), self.outside.clone());
        Ty::Cont { signature: Rc::new(Signature { params, results, sends }), is_multi: self.is_multi }
    }

    pub fn context(&self, handled: Vec<Channel>) -> Context {
        Context { results: self.answer.clone(), handled, ..Context::default() }
    }
}

impl Writer {
    pub fn handles(&self, channels: &[Channel]) -> bool {
        channels.iter().all(|channel| self.context.handled.contains(channel))
    }

    /// The fewer a function sends, the more hangs on the compiler seeing each.
    pub fn some_handled(&mut self) -> Vec<Channel> {
        let handled = &self.context.handled;
        match self.rng.u32(..6) {
            0 => Vec::new(),
            1 => within_reach(handled, Reach::Drops),
            2 => self.rng.choice(handled).into_iter().cloned().collect(),
            _ => handled.clone(),
        }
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
        let rarity = if self.context.handled.contains(&first) { 2 } else { 6 };
        if self.rng.one_in(rarity) {
            let key = self.new_key();
            channels.iter_mut().for_each(|channel| channel.key = key.clone());
        }
        let prompt = self.plan_to_fill_slot(&channels);
        let prompt =
            prompt.unwrap_or_else(|| Prompt { outside: self.some_handled(), ..self.plan_prompt(&channels) });
        let has_slot = channels[0].tag.has_capturing_handlers && self.rng.bool();
        let slot = has_slot.then(|| self.slot_for(&prompt.continuation(&channels[0])));
        let prompt = Prompt { slot: slot.clone().filter(|_| self.rng.bool()), ..prompt };
        self.prompt_that_sends(&prompt, &channels, size);
        slot.inspect(|slot| self.drain(slot));
    }

    /// Resumes continuations after the function that made their prompt has returned.
    pub fn generator(&mut self, size: usize) {
        let mut capturing = self.channels.clone();
        capturing.retain(|channel| channel.tag.has_capturing_handlers);
        let Some(channel) = self.rng.choice(capturing) else { return self.define_and_call(size) };
        let channels = [channel];
        let mut prompt = Prompt { outside: self.some_handled(), ..self.plan_prompt(&channels) };
        let slot = self.slot_for(&prompt.continuation(&channels[0]));
        prompt.slot = Some(slot.clone());
        let start = self.procedure(prompt.outside.clone(), |writer| {
            writer.prompt_that_sends(&prompt, &channels, size / 2);
        });
        for _ in 0..2 {
            self.call(&start);
            self.statements(size / 4);
            self.drain(&slot);
        }
    }

    fn drain(&mut self, slot: &Named) {
        for _ in 0..self.rng.usize(1..4) {
            self.resume_from_slot(slot);
        }
    }

    fn prompt_that_sends(&mut self, prompt: &Prompt, channels: &[Channel], size: usize) {
        self.prompt(prompt, channels, size / 3, &mut |writer| {
            let outer = writer.scope.len();
            writer.new_variable();
            writer.statements(size / 3);
            for _ in 0..writer.rng.usize(1..3) {
                let channel = writer.rng.pick(channels);
                match writer.rng.u32(..4) {
                    0 if writer.channels.contains(&channel) => writer.send_from_below(&channel),
                    1 => writer.send_past_prompt(&channel),
                    _ => writer.send_on(&channel),
                }
                // This one passes the prompt, perhaps only because of its key.
                let namesake = prompt.outside.iter().find(|other| other.tag == channel.tag);
                if let Some(passing) =
                    namesake.or(writer.rng.choice(&prompt.outside)).filter(|_| writer.rng.bool())
                {
                    writer.send_on(passing);
                }
            }
            if let Some(slot) = prompt.slot.as_ref().filter(|_| prompt.is_multi) {
                writer.reenter(&channels[0], slot);
            }
            writer.revisit(outer);
            writer.random_body(size / 3);
        });
    }

    /// Sends from the body or a handler of a small prompt, which lets nothing else pass.
    fn send_past_prompt(&mut self, passing: &Channel) {
        let mut own = self.rng.pick(&self.channels);
        if own == *passing {
            own.key = self.new_key();
        }
        let channels = [own];
        let prompt = Prompt { outside: vec![passing.clone()], ..self.plan_prompt(&channels) };
        self.prompt(&prompt, &channels, 0, &mut |writer| {
            // What is sent with a key counts as passing every prompt, and would hide the other.
            if channels[0].key == Key::Null || writer.rng.one_in(4) {
                writer.send_on(&channels[0]);
            }
            writer.send_on(passing);
            writer.finish_at_once();
        });
    }

    fn new_key(&mut self) -> Key {
        Key::Lexical(self.temporary("construct $box(0)"))
    }

    /// Resumes the continuation that is running, which writes a variable that is dead across the `control`.
    fn reenter(&mut self, channel: &Channel, slot: &Named) {
        let variable = self.private_variable();
        self.send_on(channel);
        let new = self.draw();
        self.line(format!("set {variable}, {new}"));
        self.resume_from_slot(slot);
        self.observe(&variable);
    }

    /// Sends from a function with a frame, whose entry in the display the handler must not trust.
    fn send_from_below(&mut self, channel: &Channel) {
        let signature = Signature { params: Vec::new(), results: Vec::new(), sends: vec![channel.clone()] };
        let (name, depth) = (self.fresh("@sender"), self.rng.usize(1..4));
        self.top_level(|writer| {
            writer.define(&format!("fun {name}"), &signature, |writer| writer.send_nested(channel, depth));
        });
        self.call(&Named { name, ty: Ty::Fun(Rc::new(signature)), origin: Origin::Computed });
    }

    fn send_nested(&mut self, channel: &Channel, depth: usize) {
        if depth == 0 {
            return self.send_on(channel);
        }
        let variable = self.private_variable();
        let inner = self.procedure(vec![channel.clone()], |writer| {
            writer.send_nested(channel, depth - 1);
            writer.advance(&variable);
        });
        self.call(&inner);
        self.call(&inner);
    }

    fn plan_prompt(&mut self, channels: &[Channel]) -> Prompt {
        let answer = if self.rng.bool() { self.some_types(2) } else { self.context.results.clone() };
        let is_multi = allows_multi(channels) && !self.rng.one_in(5);
        Prompt { answer, outside: self.context.handled.clone(), is_multi, slot: None }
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
        Some(Prompt {
            answer: signature.results.clone(),
            outside: signature.sends.clone(),
            is_multi,
            slot: None,
        })
    }

    pub fn slot_for(&mut self, continuation: &Ty) -> Named {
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
        let state = self.handler_state();
        self.witness(|writer| {
            writer.body(head, &[], |writer| {
                writer.context = prompt.context([&prompt.outside, channels].concat());
                body(writer);
            });
            for channel in channels {
                writer.handler(prompt, channel, state.as_ref(), size / channels.len());
            }
        });
        self.observe_new(&results);
    }
}

fn allows_multi(channels: &[Channel]) -> bool {
    channels
        .iter()
        .all(|channel| !channel.tag.has_capturing_handlers || channel.tag.reach == Reach::CapturesMany)
}
