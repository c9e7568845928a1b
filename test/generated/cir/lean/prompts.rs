//! Prompts whose `control`s are in their bodies or in small callees.

use std::rc::Rc;

use fastrand::Rng;

use crate::cir::types::{Channel, I64, Key, Reach, Tag};
use crate::cir::writer::{Context, Writer, binding};
use crate::list;
use crate::values::Choose;

/// How often a round may resume a continuation again, which doubles the work that is left.
const MOST_REPEATS: usize = 6;

/// What a handler does with its continuation.
#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    /// It resumes in place, and calls nothing.
    Leaf,
    InPlace,
    Never,
    Once,
    /// From a nested function.
    OnceBelow,
    Twice,
}

pub fn random_manners(rng: &mut Rng) -> Vec<Manner> {
    use Manner::*;
    let sets: [&[Manner]; 7] = [
        &[Leaf],
        &[Leaf, Leaf, Leaf, InPlace, Never],
        &[Once],
        &[Once, Once, Never, Leaf],
        &[Twice, Twice, Never],
        &[Twice, Once, Never, Leaf],
        &[Leaf, InPlace, Never, Once, OnceBelow, Twice],
    ];
    rng.pick(&sets).to_vec()
}

impl Writer {
    pub(super) fn declare_lean_tags(&mut self) {
        for _ in 0..self.rng.usize(1..=3) {
            let sent = vec![I64; self.rng.usize(..3)];
            let (name, reply) = (self.fresh("!tag"), vec![I64; self.rng.pick(&[0, 1, 1, 1, 2])]);
            self.module += &format!("tag {name}({}) -> ({})\n", list(&sent), list(&reply));
            let tag = Tag { name, sent, reply, reach: Reach::CapturesMany, has_capturing_handlers: true };
            self.channels.push(Channel { tag: Rc::new(tag), key: Key::Null });
        }
    }

    pub(super) fn lean_send(&mut self, size: usize) {
        if let Some(channel) = self.rng.choice(self.context.handled.clone()) {
            self.send_somehow(&channel.tag);
        }
        self.lean_statements(size);
    }

    fn send_directly(&mut self, tag: &Tag) {
        let (sent, reply) = (self.lean_operands(&tag.sent, 0), self.names(&tag.reply));
        self.line(format!("{}control {}({})", binding(&reply), tag.name, list(&sent)));
        self.scope.extend(reply);
    }

    fn send_somehow(&mut self, tag: &Tag) {
        let send = |writer: &mut Self| writer.send_directly(tag);
        match self.rng.u32(..10) {
            0 | 1 | 4 => {
                let callee = self.helper(&[I64], send);
                self.lean_call(&callee, 0);
            }
            2 => self.call_nested_with(send),
            3 => {
                let condition = self.lean_condition();
                self.lean_join(&I64, |writer, leave| {
                    writer.only_if(&condition, |writer| leave(writer, 0));
                    send(writer);
                    leave(writer, 0);
                });
            }
            _ => send(self),
        }
    }

    pub(super) fn lean_prompt(&mut self, size: usize) {
        let mut channels = self.channels.clone();
        self.rng.shuffle(&mut channels);
        channels.truncate(self.rng.pick(&[1, 1, 2]));
        let manners: Vec<_> = channels.iter().map(|_| self.rng.pick(&self.diet.handlers)).collect();
        let is_multi =
            if manners.contains(&Manner::Twice) { !self.rng.one_in(5) } else { self.rng.one_in(8) };
        let (answer, outside, from) = (self.name(&I64), self.context.handled.clone(), self.scope.len());
        let context = |handled| Context { results: vec![I64], handled, ..Context::default() };

        let multi = if is_multi { " multi" } else { "" };
        self.body(format!("{answer} = prompt{multi} -> i64"), &[], |writer| {
            writer.context = context([&outside[..], &channels].concat());
            if writer.rng.one_in(3) {
                writer.declare_number_variable();
            }
            if writer.diet.has_layers && (outside.is_empty() || size > 1 && writer.rng.one_in(3)) {
                writer.lean_prompt(size / 2);
            } else {
                writer.lean_statements(size / 2);
            }
            for _ in 0..writer.rng.pick(&[0, 1, 1, 1, 2]) {
                let channel = writer.rng.pick(&channels);
                writer.send_somehow(&channel.tag);
                if writer.rng.one_in(3) {
                    writer.lean_effect(0);
                }
            }
            if !outside.is_empty() && writer.rng.bool() {
                writer.lean_send(0);
            }
            writer.lean_body(from, size / 4);
        });
        for (Channel { tag, .. }, manner) in channels.iter().zip(manners) {
            let (continuation, sent) = (self.fresh("%k"), self.names(&tag.sent));
            let params: Vec<_> =
                [continuation.clone()].into_iter().chain(sent.iter().map(|it| it.name.clone())).collect();
            self.further_body(format!("handle {}({})", tag.name, list(&params)), &sent, |writer| {
                writer.context = context(outside.clone());
                writer.lean_handler(tag, &continuation, manner, from, size / 4);
            });
        }
        self.scope.push(answer);
    }

    fn lean_handler(&mut self, tag: &Tag, continuation: &str, manner: Manner, from: usize, size: usize) {
        let resumption = |writer: &mut Self| {
            let reply: Vec<_> = tag.reply.iter().map(|_| writer.digest(from)).collect();
            format!("resume {continuation}({})", list(&reply))
        };
        let resume = |writer: &mut Self| {
            let resumption = resumption(writer);
            writer.value(&I64, resumption);
        };
        if self.rng.bool() {
            self.lean_effect(0);
        }
        if manner != Manner::Never && self.rng.one_in(6) {
            let condition = self.lean_condition();
            self.only_if(&condition, |writer| writer.lean_finish(from));
        }
        if self.diet.has_layers && self.rng.bool() {
            let outside = self.context.handled.clone();
            let namesake = outside.iter().find(|channel| *channel.tag == *tag).filter(|_| self.rng.bool());
            namesake.or(self.rng.choice(&outside)).inspect(|channel| self.send_directly(&channel.tag));
        }
        if manner == Manner::InPlace || manner != Manner::Leaf && self.rng.one_in(4) {
            self.lean_send(size);
        }
        match manner {
            Manner::Leaf | Manner::InPlace => {
                let resumption = resumption(self);
                return self.in_tail_position(&resumption);
            }
            Manner::Never => {}
            Manner::Once => resume(self),
            Manner::OnceBelow => {
                let below = self.nested_closure(resume);
                self.lean_call(&below, 0);
            }
            Manner::Twice => {
                resume(self);
                self.stop_if_repeated_enough(from);
                if self.rng.one_in(3) {
                    let resumption = resumption(self);
                    return self.in_tail_position(&resumption);
                }
                resume(self);
            }
        }
        if self.rng.bool() {
            self.lean_effect(0);
        }
        self.lean_body(from, size);
    }

    fn stop_if_repeated_enough(&mut self, from: usize) {
        let fuel = self.temporary("address @fuel");
        let used = self.temporary(format!("load i32 [{fuel}]"));
        let more = self.temporary(format!("add i32 {used}, 1"));
        self.line(format!("store i32 [{fuel}], {more}"));
        let is_spent = self.temporary(format!("icmp ugt i32 {more}, {MOST_REPEATS}"));
        self.only_if(&is_spent, |writer| writer.lean_finish(from));
    }
}
