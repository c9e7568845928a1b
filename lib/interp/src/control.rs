//! Prompts and continuations. A continuation is simply the frames and markers from a prompt up.

use crate::machine::Machine;
use crate::memory::{Region, Role};
use crate::stack::{Frame, Marker, MarkerKind, Prompted};
use crate::{Fault, Result, Words, undefined};
use xlower_ir::{Attr, HandlerKind, Promises, PromptId, Signature, Symbol, TrapCause};

#[derive(Clone, Default)]
pub struct Continuation {
    /// From the bottom up, each with the contents of its slots. Empty once a one-shot has been resumed.
    pub frames: Vec<(Frame, Vec<Vec<u8>>)>,
    /// The prompt first. Depths count from there.
    pub markers: Vec<Marker>,
    pub is_resumed: bool,
}

impl Continuation {
    pub fn bytes(&self) -> u64 {
        let slots = self.frames.iter().flat_map(|(_, slots)| slots).map(Vec::len).sum::<usize>();
        let frames = self.frames.iter().map(|(frame, _)| frame.bytes()).sum::<u64>();
        frames + (slots + size_of_val(&*self.markers)) as u64
    }
}

/// A handler: one of BIR with its environment, or one of CIR.
enum Found {
    Function(Symbol, Words),
    Closure(u64),
}

impl Machine {
    pub fn push_prompt(&mut self, prompt: PromptId, args: &[u64]) -> Result {
        let prompt = &self.module.prompts[prompt];
        let (environment, arguments) = args[1..].split_at(prompt.environment);
        let handlers = Prompted::Functions(prompt, environment.into());
        self.leave_for_tail_prompt();
        self.stack.mark(MarkerKind::Prompt { key: args[0], multi: prompt.multi, handlers });
        self.enter(prompt.body, arguments)
    }

    pub fn leave_for_tail_prompt(&mut self) {
        let Frame { code, at, .. } = *self.stack.top();
        if code.function.is_tail_prompt(at) && !code.keeps_memory && !code.runs_in_place {
            self.stack.pop(&mut self.memory);
        }
    }

    /// `capture_cont` or `control`, whatever the handler's kind turns out to be.
    pub fn send(&mut self, tag: Symbol, key: u64, sent: &[u64]) -> Result {
        let Some((prompt, kind, handler)) = self.find_handler(tag, key) else {
            return Err(Fault::NoPrompt(self.module.symbol(tag).name()));
        };
        let continuation = match kind {
            HandlerKind::Abort => self.abort_to(prompt).map(|()| None)?,
            HandlerKind::InPlace => {
                self.stack.mark(MarkerKind::Handler { hidden: self.stack.markers.len() - prompt });
                None
            }
            HandlerKind::Capture => Some(self.capture_to(prompt)?),
        };
        match handler {
            Found::Function(function, mut args) => {
                args.extend(continuation.into_iter().chain(sent.iter().copied()));
                self.enter(function, &args)
            }
            // One that does not capture never looks at its continuation.
            Found::Closure(closure) => {
                self.enter_nested(closure, None, &[&[continuation.unwrap_or(0)], sent].concat())
            }
        }
    }

    /// The index of the nearest visible prompt for a tag and key, and its handler.
    fn find_handler(&self, tag: Symbol, wanted: u64) -> Option<(usize, HandlerKind, Found)> {
        let mut index = self.stack.markers.len();
        loop {
            index = index.checked_sub(1)?;
            match &self.stack.markers[index].kind {
                MarkerKind::Handler { hidden } => index -= hidden,
                MarkerKind::Prompt { key, .. } if *key != wanted => {}
                MarkerKind::Prompt { handlers: Prompted::Functions(prompt, environment), .. } => {
                    if let Some(handler) = prompt.handlers.iter().find(|handler| handler.tag == tag) {
                        return Some((
                            index,
                            handler.kind,
                            Found::Function(handler.function, Words::from_slice(environment)),
                        ));
                    }
                }
                MarkerKind::Prompt { handlers: Prompted::Closures(handlers), .. } => {
                    if let Some(&(_, kind, closure)) = handlers.iter().find(|handler| handler.0 == tag) {
                        return Some((index, kind, Found::Closure(closure)));
                    }
                }
                MarkerKind::Addressable { .. } | MarkerKind::C(_) => {}
            }
        }
    }

    pub fn escape(&mut self, callee: Attr, args: &[u64]) -> Result {
        let (callee, args) = self.cbx_callee(callee, args)?;
        self.abort_from_handler()?;
        self.enter(callee, args)
    }

    /// Drops the running in-place handler, and all up to its prompt.
    pub fn abort_from_handler(&mut self) -> Result {
        let Some(&Marker { kind: MarkerKind::Handler { hidden }, .. }) = self.stack.markers.last() else {
            return Err(Fault::Trap(TrapCause::StrayEscape));
        };
        self.abort_to(self.stack.markers.len() - 1 - hidden)
    }

    /// Drops the marker with this index, and all that is above it.
    fn abort_to(&mut self, prompt: usize) -> Result {
        let dropped = &self.stack.markers[prompt..];
        if dropped.iter().any(|marker| matches!(marker.kind, MarkerKind::C(_))) {
            return Err(Fault::Trap(TrapCause::AbortAcrossC));
        }
        for _ in dropped[0].depth..self.stack.frames().len() {
            self.stack.pop(&mut self.memory);
        }
        for _ in prompt..self.stack.markers.len() {
            self.stack.unmark(&mut self.memory);
        }
        Ok(())
    }

    /// Moves the marker with this index, and all that is above it, into a new object.
    fn capture_to(&mut self, prompt: usize) -> Result<u64> {
        for marker in self.stack.markers[prompt..].iter().rev() {
            match marker.kind {
                MarkerKind::C(_) => return Err(Fault::Trap(TrapCause::CaptureAcrossC)),
                MarkerKind::Addressable { .. } => return Err(Fault::Trap(TrapCause::CaptureAcrossFrame)),
                MarkerKind::Prompt { .. } | MarkerKind::Handler { .. } => {}
            }
        }
        let captured = &self.stack.frames()[self.stack.markers[prompt].depth..];
        if captured.iter().any(|frame| frame.promises(self.module).contains(Promises::NOCONTROL)) {
            return undefined("this captures a continuation across a call that promises `nocontrol`");
        }
        // This may collect, so it comes while everything is still on the stack.
        let object = self.allocate_object(Region::new(Role::HeapObject, 0))?;
        let mut markers = self.stack.markers.split_off(prompt);
        let base = markers[0].depth;
        markers.iter_mut().for_each(|marker| marker.depth -= base);
        let mut frames = Vec::new();
        while self.stack.frames().len() > base {
            let slots = self.stack.top().slots().map(|(slot, address)| self.memory.read(address, slot.size));
            let contents = slots.collect::<Result<_>>()?;
            frames.push((self.stack.pop(&mut self.memory), contents));
        }
        frames.reverse();
        self.heap.add_continuation(object, Continuation { frames, markers, is_resumed: false });
        Ok(object)
    }

    pub fn restore(&mut self, types: &Signature, object: u64, values: &[u64]) -> Result {
        let Some(saved) = self.heap.continuations.get_mut(&object) else {
            return undefined("this `ref` is not a continuation");
        };
        let is_oneshot = |(frame, _): &(Frame, _)| frame.promises(self.module).contains(Promises::ONESHOT);
        if std::mem::replace(&mut saved.is_resumed, true) && saved.frames.iter().any(is_oneshot) {
            return undefined("this resumes a second time a call that promises `oneshot`");
        }
        let Continuation { frames, markers, .. } = match saved.markers.first() {
            None => return Err(Fault::Trap(TrapCause::SecondResumption)),
            Some(Marker { kind: MarkerKind::Prompt { multi: true, .. }, .. }) => saved.clone(),
            Some(_) => std::mem::take(saved),
        };
        self.leave_if_tail_call()?;
        let base = self.stack.frames().len();
        self.stack
            .markers
            .extend(markers.into_iter().map(|marker| Marker { depth: base + marker.depth, ..marker }));
        for (mut frame, contents) in frames {
            // Each slot comes back at a new address, which only its own instruction's result learns.
            let slots: Vec<_> = frame.slots().map(|(slot, _)| slot).collect();
            for (slot, bytes) in slots.into_iter().zip(contents) {
                let address = self.allocate_on_stack(slot.size, slot.align)?;
                self.memory.write(address, &bytes)?;
                frame.set(slot.value, address);
            }
            self.stack.push(frame)?;
        }
        self.resume(&types.params, values)
    }
}
