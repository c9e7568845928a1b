//! Prints `push_prompt` and `capture_cont`.

use super::Printer;
use xlower_ir::{Function, PromptId, Symbol, Value};

impl Printer<'_> {
    pub(super) fn prompt(&mut self, function: &Function, prompt: PromptId, args: &[Value]) {
        let prompt = &self.module.prompts[prompt];
        let (environment, arguments) = args[1..].split_at(prompt.environment);
        self.text_if(prompt.multi, " multi");
        self.keyed(function, prompt.body, arguments, args[0]);
        if !environment.is_empty() {
            self.text(" with ");
            self.parenthesized(function, environment);
        }
        self.text(" ");
        self.braced(prompt.handlers.iter(), |printer, handler| {
            printer.symbol(handler.tag);
            printer.words([": ", handler.kind.name(), " "]);
            printer.symbol(handler.function);
        });
    }

    /// `symbol(args) key %k`.
    pub(super) fn keyed(&mut self, function: &Function, symbol: Symbol, args: &[Value], key: Value) {
        self.text(" ");
        self.symbol(symbol);
        self.parenthesized(function, args);
        self.key(function, key);
    }

    /// A null key goes without saying.
    pub(super) fn key(&mut self, function: &Function, key: Value) {
        if function.bits(key) != Some(0) {
            self.text(" key ");
            self.value(function, key);
        }
    }
}
