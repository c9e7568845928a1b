//! Handlers of each kind, and the resumption of what they capture.

use xlower_ir::HandlerKind;

use super::control::Prompt;
use super::types::{Channel, Reach, Ty, reach_of, within_reach};
use super::writer::{Named, Writer};
use crate::list;
use crate::values::Choose;

impl Writer {
    /// A variable, or a function that changes one, which only the handlers of one prompt use.
    pub fn handler_state(&mut self) -> Option<Named> {
        let variable = self.rng.bool().then(|| self.private_variable())?;
        if self.rng.bool() {
            return Some(variable);
        }
        self.procedure(Vec::new(), |writer| writer.advance(&variable));
        self.scope.pop()
    }

    pub fn handler(&mut self, prompt: &Prompt, channel: &Channel, state: Option<&Named>, size: usize) {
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
            match state {
                Some(function @ Named { ty: Ty::Fun(_), .. }) => writer.call(function),
                Some(variable) => writer.advance(variable),
                None => {}
            }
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
        let planned = prompt.slot.clone().filter(|slot| slot.ty.contents() == Some(&continuation.ty));
        let needs_slot = planned.is_some() || may_resume_twice && !self.may_trap;
        if needs_slot || self.rng.one_in(if is_in_scope { 2 } else { 6 }) {
            let slot = planned.unwrap_or_else(|| self.slot_for(&continuation.ty));
            self.line(format!("set {slot}, {continuation}"));
            self.start(sent);
            if let Some(global) = self.globals.iter().find(|global| global.ty == slot.ty) {
                self.line(format!("set_global {global}, {slot}"));
            }
            if !is_in_scope || self.rng.one_in(3) {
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
