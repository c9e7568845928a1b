//! Calls, prompts, their handlers, and resumptions.

use xlower_ir::{HandlerKind, Type};

use super::writer::{Named, Writer};
use super::{Barrier, Callee, Program, Tag, list};
use crate::values::Choose;

impl Program {
    /// A function that runs `callee` under prompts for the chosen tags, one for each key.
    pub fn shielded(&mut self, mut callee: Callee, is_chosen: impl Fn(&Tag) -> bool) -> Callee {
        if self.tags.is_empty() {
            return callee;
        }
        let mut handlers = Vec::new();
        for tag in self.tags.clone().into_iter().filter(is_chosen) {
            let name = self.fresh("@leaf");
            Writer::define(self, &format!("fun {name}"), &tag.sent, &tag.reply, |writer, sent| {
                sent.iter().for_each(|value| writer.observe(value));
                writer.finish();
            });
            handlers.push(format!("!{}: in_place {name}", tag.name));
        }
        for is_keyed in [false, true] {
            callee = self.wrap(&callee, |writer, params, _| {
                let key = if is_keyed { writer.temporary("get_global @key") } else { "null".to_owned() };
                format!("push_prompt {}({}) key {key} {{ {} }}", callee.name, list(params), list(&handlers))
            });
        }
        callee
    }

    /// A function that runs `callee` some frames down, so that a continuation has frames to leave behind.
    fn deepened(&mut self, callee: &Callee) -> Callee {
        let params = [&callee.params[..], &[Type::I64]].concat();
        let descend = self.wrap(&Callee { params, ..callee.clone() }, |writer, params, itself| {
            let (left, passed) = params.split_last().expect("it has a count");
            let is_deepest = writer.temporary(format!("icmp eq i64 {left}, 0"));
            writer.branch(&is_deepest, |writer, _| {
                writer.line(format!("tail_call {}({})", callee.name, list(passed)))
            });
            let fewer = Named { name: writer.temporary(format!("sub i64 {left}, 1")), ty: Type::I64 };
            format!("call {itself}({})", list(&[passed, &[fewer]].concat()))
        });
        self.wrap(callee, |writer, params, _| {
            let depth = Named { name: writer.program.rng.u32(1..60).to_string(), ty: Type::I64 };
            format!("call {}({})", descend.name, list(&[params, &[depth]].concat()))
        })
    }

    /// A function with the signature of `like`, which makes the call that `call` gives and then uses its parameters.
    fn wrap(&mut self, like: &Callee, call: impl FnOnce(&mut Writer, &[Named], &str) -> String) -> Callee {
        let (name, answer) = (self.fresh("@wrap"), self.answer.clone());
        Writer::define(self, &format!("fun {name}"), &like.params, &answer, |writer, params| {
            let call = call(writer, params, &name);
            writer.resume_from(call, &answer);
            params.iter().take(3).for_each(|param| writer.observe(param));
            writer.finish();
        });
        Callee { name, ..like.clone() }
    }
}

impl Writer<'_> {
    /// One that is safe to call from here.
    pub fn callee(&mut self) -> Callee {
        let (program, barrier) = (&mut *self.program, self.barrier);
        let index = self.first_callee + program.early(program.callees.len() - self.first_callee);
        let mut callee = program.callees[index].clone();
        if program.rng.one_in(4) {
            callee = program.deepened(&callee);
        }
        if callee.barrier < barrier { program.shielded(callee, |tag| tag.crosses < barrier) } else { callee }
    }

    pub fn call_text(&mut self, callee: &Callee) -> String {
        let arguments = self.operands(&callee.params);
        if self.program.rng.one_in(4) {
            let address = self.temporary(format!("address {}", callee.name));
            return format!(
                "{address}({arguments}) : ({}) -> ({})",
                list(&callee.params),
                list(&self.program.answer)
            );
        }
        format!("{}({arguments})", callee.name)
    }

    pub fn call(&mut self, callee: &Callee) {
        let call = self.call_text(callee);
        self.resume_from(format!("call {call}"), &self.program.answer.clone());
    }

    pub fn call_through_c(&mut self) {
        let (name, depth, first_callee) = (self.program.fresh("@c"), self.depth, self.first_callee);
        Writer::define(
            self.program,
            &format!("fun \"c\" {name}"),
            &[Type::I64],
            &[Type::I64],
            |writer, _| {
                (writer.barrier, writer.depth, writer.first_callee) = (Barrier::C, depth, first_callee);
                writer.statements(3);
                writer.finish();
            },
        );
        let argument = self.operand(Type::I64);
        let result = self.value(Type::I64, format!("ccall {name}({argument})"));
        self.observe(&result);
    }

    fn key(&mut self) -> String {
        if self.program.rng.one_in(7) { self.temporary("get_global @key") } else { "null".to_owned() }
    }

    pub fn send(&mut self) {
        let allowed: Vec<_> =
            self.program.tags.iter().filter(|tag| tag.crosses >= self.barrier).cloned().collect();
        // The earlier tags are those that capture.
        let tag = &allowed[self.program.early(allowed.len())];
        let (sent, key) = (self.operands(&tag.sent), self.key());
        self.resume_from(format!("capture_cont !{}({sent}) key {key}", tag.name), &tag.reply);
    }

    pub fn push_prompt(&mut self) {
        let (environment, is_multi) = (self.program.random_types(), self.program.rng.bool());
        let mut tags = self.program.tags.clone();
        let count = self.program.rng.usize(1..=3);
        if self.program.rng.bool() {
            self.program.rng.shuffle(&mut tags);
        }
        let handlers: Vec<_> =
            tags[..count].iter().map(|tag| self.handler(tag, &environment, is_multi)).collect();
        let body = self.callee();
        let (arguments, key, with) = (self.operands(&body.params), self.key(), self.operands(&environment));
        let multi = if is_multi { "multi " } else { "" };
        let prompt = format!(
            "push_prompt {multi}{}({arguments}) key {key} with ({with}) {{ {} }}",
            body.name,
            list(&handlers)
        );
        self.resume_from(prompt, &self.program.answer.clone());
    }

    fn handler(&mut self, tag: &Tag, environment: &[Type], is_multi: bool) -> String {
        use HandlerKind::*;
        let kind = self.program.rng.pick(match tag.crosses.max(self.barrier) {
            Barrier::None => &[Capture, Capture, Capture, Capture, InPlace, InPlace, Abort][..],
            Barrier::Frame => &[InPlace, InPlace, Abort],
            Barrier::C => &[InPlace],
        });
        let params = [environment, if kind == Capture { &[Type::Ref] } else { &[] }, &tag.sent].concat();
        let results = if kind == InPlace { tag.reply.clone() } else { self.program.answer.clone() };
        let barrier = if kind == InPlace { tag.crosses.max(self.barrier) } else { self.barrier };
        let (name, depth, first_callee) = (self.program.fresh("@handler"), self.depth + 1, self.first_callee);
        Writer::define(self.program, &format!("fun {name}"), &params, &results, |writer, _| {
            (writer.barrier, writer.depth, writer.first_callee) = (barrier, depth, first_callee);
            let ticket = (kind == Capture).then(|| writer.ticket(environment.len(), is_multi));
            writer.scope.clone().iter().for_each(|param| writer.observe(param));
            writer.body(|writer| match ticket {
                Some(ticket) => writer.use_continuation(tag, &ticket),
                None if kind == InPlace && barrier != Barrier::C && writer.program.rng.one_in(3) => writer
                    .sometimes(|writer| {
                        let callee = writer.callee();
                        let call = writer.call_text(&callee);
                        writer.line(format!("escape {call}"));
                    }),
                None => {}
            });
        });
        format!("!{}: {kind} {name}", tag.name)
    }

    /// The continuation goes in a ticket, whose second field replaces it at each use. So a one-shot is used
    /// once, even if this handler is itself captured and run twice.
    fn ticket(&mut self, parameter: usize, is_multi: bool) -> String {
        let continuation = self.scope.remove(parameter);
        let again = if is_multi { &continuation.name } else { "null" };
        self.temporary(format!("make_tagged 0({continuation}, {again})"))
    }

    fn use_continuation(&mut self, tag: &Tag, ticket: &str) {
        if self.program.rng.one_in(3) {
            self.line(format!("set_global @{}, {ticket}", tag.name));
        }
        for _ in 0..self.program.rng.usize(..3) {
            self.resume(tag, ticket, Self::restore);
            self.statements(2);
        }
        if !self.program.rng.one_in(3) {
            self.resume(tag, ticket, |writer, call, _| writer.line(format!("tail_restore_cont {call}")));
        }
    }

    pub fn resume_stashed(&mut self) {
        if self.barrier == Barrier::None {
            let tag = self.program.rng.pick(&self.program.tags[..2]);
            let ticket = self.temporary(format!("get_global @{}", tag.name));
            let exists = self.temporary(format!("icmp ne ref {ticket}, null"));
            self.only_if(&exists, |writer| writer.resume(&tag, &ticket, Self::restore));
        }
    }

    fn restore(&mut self, call: &str, after: &str) {
        self.resume_from(format!("restore_cont {call}"), &self.program.answer.clone());
        self.line(format!("jump {after}"));
    }

    /// `restore` gets the operands, and the label of where the code goes on.
    fn resume(&mut self, tag: &Tag, ticket: &str, restore: impl FnOnce(&mut Self, &str, &str)) {
        let continuation = self.temporary(format!("get_field ref {ticket}, 0"));
        let (is_unused, has_fuel) =
            (self.temporary(format!("icmp ne ref {continuation}, null")), self.fuel_is("sge"));
        let may_resume = self.temporary(format!("and i1 {is_unused}, {has_fuel}"));
        self.branch(&may_resume, |writer, after| {
            let again = writer.temporary(format!("get_field ref {ticket}, 1"));
            writer.line(format!("store ref [{ticket}], {again}"));
            let (reply, answer) = (writer.operands(&tag.reply), list(&writer.program.answer));
            restore(
                writer,
                &format!("{continuation}({reply}) : ({}) -> ({answer})", list(&tag.reply)),
                after,
            );
        });
    }
}
