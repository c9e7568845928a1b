//! Reads each handler's kind off its text, and writes it down, so that no later change can alter it.

use xlower_ir::{Cfg, Function, HandlerKind, Loc, Module, Opcode, Role};

/// Code that cannot be reached does not count, and is removed.
pub fn handler_kinds(module: &mut Module) {
    crate::tidy::tidy(module);
    for handler in module.nested.values_mut().filter(|nested| nested.function.has_blocks()) {
        if let Role::Handler { kind: unwritten @ None, .. } = &mut handler.role {
            *unwritten = Some(cheapest_kind(&handler.function).0);
        }
    }
}

/// The first kind that a handler's text allows, and the use of its continuation that rules out earlier ones.
pub fn cheapest_kind(handler: &Function) -> (HandlerKind, Option<Loc>) {
    let (continuation, mut resumption) = (handler.params(handler.entry())[0], None);
    let cfg = Cfg::new(handler);
    for block in handler.blocks().filter(|&block| cfg.is_reachable(block)) {
        for inst in handler.insts(block) {
            let (opcode, mut args) = (handler.data(inst).opcode, handler.args(inst));
            if opcode == Opcode::TailResume && args.split_off_first() == Some(&continuation) {
                resumption.get_or_insert(handler.loc(inst));
            }
            let passes_on = |&edge| handler.edge_args(edge).contains(&continuation);
            if args.contains(&continuation)
                || opcode.is_terminator() && handler.edges(block).iter().any(passes_on)
            {
                return (HandlerKind::Capture, Some(handler.loc(inst)));
            }
        }
    }
    (if resumption.is_some() { HandlerKind::InPlace } else { HandlerKind::Abort }, resumption)
}
