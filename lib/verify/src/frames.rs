//! Checks on a function's frame as a whole: its size, how its addressable parts nest, and whether
//! a C function can run on the Cbx stack.

use crate::objects::FRAME_ALIGN;
use crate::{Check, Context, Errors, calls, fail, require};
use xlower_ir::entity::SecondaryMap;
use xlower_ir::limits::{FRAME_BYTES, FRAME_REFERENCES};
use xlower_ir::{
    Attr, Block, Cfg, Convention, Function, FunctionFlags, Inst, Level, Module, Opcode, Passing, Promises,
    Shape, Signature, Type, Value,
};

/// Whether this is a C function whose body must move into a Cbx function: one that uses the context,
/// or has references that a callee's collection would have to find.
pub fn needs_cbx_frame(module: &Module, function: &Function) -> bool {
    if module.signature(function.signature()).convention != Convention::C {
        return false;
    }
    let is_reference = |value: Value| function.ty(value) == Type::Ref;
    let (mut has_references, mut has_calls) = (false, false);
    for block in function.blocks() {
        has_references |= function.params(block).iter().copied().any(is_reference);
        for inst in function.insts(block) {
            if uses_the_context(module.level, function, inst) {
                return true;
            }
            has_references |= function.results(inst).any(is_reference);
            has_calls |= function.data(inst).opcode.info().shape == Shape::Call;
        }
    }
    has_references && has_calls
}

#[inline]
fn uses_the_context(level: Level, function: &Function, inst: Inst) -> bool {
    use Opcode::*;
    let data = function.data(inst);
    match data.opcode {
        Context | HeapPointer | SetHeapPointer | HeapAlloc | FrameSlot | FrameBase | SetFrameBase => true,
        Call | TailCall | Asm => false,
        // The write barrier does.
        Store if data.ty == Type::Ref && level != Level::Lir => {
            let may_be_young =
                function.args(inst).first().is_some_and(|&value| function.bits(value).is_none());
            may_be_young && !data.promises.contains(Promises::NO_BARRIER)
        }
        opcode => !opcode.is_legal_at(Level::Lir),
    }
}

/// What a function's instructions ask of its frame, added up as they are checked.
pub struct Frame {
    /// An upper bound.
    bytes: u64,
    references: u64,
    has_addressable_parts: bool,
    uses_the_context: bool,
}

impl Frame {
    pub fn new(cx: &Context) -> Frame {
        let bytes = calls::by_value_bytes(cx.module, cx.signature);
        Frame { bytes, references: 0, has_addressable_parts: false, uses_the_context: false }
    }

    /// For an instruction that has passed its own checks.
    #[inline]
    pub fn add(&mut self, cx: &Context, inst: Inst) {
        let (module, data) = (cx.module, cx.function.data(inst));
        self.has_addressable_parts |= data.opcode.opens_frame() || data.opcode == Opcode::LeaveFrame;
        self.uses_the_context |= uses_the_context(module.level, cx.function, inst);
        let (bytes, references) = match data.attr {
            Attr::Slot { size, align_log2 } => (u64::from(size) + (1 << align_log2), 0),
            Attr::Layout(layout) if data.opcode != Opcode::BumpAlloc => {
                (module.layouts.size(layout), cx.references[layout].count)
            }
            // It may come to be a frame that holds the variable.
            _ if data.opcode == Opcode::AddressOf => (8, 1),
            attr if data.opcode == Opcode::CCall => {
                (module.callee_signature(attr).map_or(0, |callee| calls::by_value_bytes(module, callee)), 0)
            }
            _ => return,
        };
        self.bytes = self.bytes.saturating_add(bytes);
        self.references = self.references.saturating_add(references);
    }

    pub fn is_within_limits(&self, cx: &Context) -> Check {
        let Frame { bytes, references, .. } = *self;
        require!(
            bytes < FRAME_BYTES,
            cx.function_loc(),
            "the stack slots and by-value structs of {} take {bytes} bytes, but must stay under {} GiB",
            cx.function_name(),
            FRAME_BYTES >> 30
        );
        require!(
            references <= FRAME_REFERENCES as u64,
            cx.function_loc(),
            "the addressable frames of {} hold {references} references, but at most {FRAME_REFERENCES} fit",
            cx.function_name()
        );
        Ok(())
    }

    /// Every path to a block must have the same frames open, and the innermost one stands for them all.
    pub fn parts_nest(&self, cx: &Context, cfg: &Cfg) -> Check {
        if !self.has_addressable_parts {
            return Ok(());
        }
        let function = cx.function;
        let mut open_at_start = SecondaryMap::<Block, Option<Option<Inst>>>::new();
        let mut enclosing = SecondaryMap::<Inst, Option<Inst>>::new();
        for &block in cfg.preorder() {
            let mut open = open_at_start[block].flatten();
            for inst in function.insts(block) {
                match (function.data(inst).opcode, open) {
                    (opcode, _) if opcode.opens_frame() => enclosing[inst] = open.replace(inst),
                    (Opcode::LeaveFrame, Some(innermost)) => open = enclosing[innermost],
                    (Opcode::LeaveFrame, None) => {
                        fail!(function.loc(inst), "there is no frame to leave here")
                    }
                    (opcode, Some(_)) if opcode.is_exit() => fail!(
                        function.loc(inst),
                        "a frame is still open at this `{opcode}`: `leave_frame` first{}",
                        if cx.module.level == Level::Cir {
                            ", or in a `with`, make an ordinary call"
                        } else {
                            ""
                        }
                    ),
                    _ => {}
                }
            }
            for edge in function.edges(block) {
                require!(
                    *open_at_start[edge.target].get_or_insert(open) == open,
                    function.loc(function.terminator(block)),
                    "another path reaches {} with other frames open",
                    cx.block_name(edge.target)
                );
            }
        }
        Ok(())
    }
}

/// For a function whose instructions have passed their own checks.
pub(crate) fn check_cbx_frame(cx: &Context, frame: &Frame, errors: &mut Errors) {
    let function = cx.function;
    let may_need_one = frame.uses_the_context || function.has_values_of(Type::Ref);
    if may_need_one && needs_cbx_frame(cx.module, function) && errors.record(signature_may_move(cx)) {
        for inst in function.blocks().flat_map(|block| function.insts(block)) {
            errors.record(instruction_may_move(cx, inst));
        }
    }
}

const MOVED: &str = "uses the heap or holds references across calls";

fn signature_may_move(cx: &Context) -> Check {
    let (signature, loc, name) = (cx.signature, cx.function_loc(), cx.function_name());
    require!(cx.module.level != Level::Lir, loc, "{name} {MOVED}, so in LIR it cannot be a C function");
    require!(signature.variadic_from.is_none(), loc, "{name} {MOVED}, so it cannot be variadic");
    let returns_struct = signature.results.iter().any(|result| matches!(result.passing, Passing::Struct(_)));
    require!(!returns_struct, loc, "{name} {MOVED}, so it cannot return a struct");
    let most = Signature::MAX_CBX_VALUES;
    require!(signature.most_words() <= most, loc, "{name} {MOVED}, so it has at most {most} parameters");
    Ok(())
}

fn instruction_may_move(cx: &Context, inst: Inst) -> Check {
    let (data, loc) = (cx.function.data(inst), cx.function.loc(inst));
    match (data.opcode, data.attr) {
        (opcode @ (Opcode::StackAlloc | Opcode::StackSave | Opcode::StackRestore), _) => {
            fail!(loc, "{} {MOVED}, so it cannot have `{opcode}`", cx.function_name())
        }
        (Opcode::CCall, Attr::Symbol(callee))
            if cx.module.symbol(callee).function_flags().contains(FunctionFlags::RETURNS_TWICE) =>
        {
            fail!(loc, "{} {MOVED}, so it cannot call what returns twice", cx.function_name())
        }
        (Opcode::CCall, _) => arguments_suit_cbx_frame(cx, inst),
        _ => Ok(()),
    }
}

/// For a `ccall`.
pub fn arguments_suit_cbx_frame(cx: &Context, call: Inst) -> Check {
    let (layouts, signature) = (&cx.module.layouts, cx.module.callee_signature(cx.function.data(call).attr));
    for param in signature.iter().flat_map(|signature| &signature.params) {
        if let Passing::Struct(layout) | Passing::OnStack(layout) = param.passing {
            require!(
                layouts.align(layout) <= FRAME_ALIGN,
                cx.function.loc(call),
                "code on the Cbx stack cannot pass `{}` by value: it is aligned above {FRAME_ALIGN}",
                layouts.describe(layout)
            );
        }
    }
    Ok(())
}

pub fn slot_is_in_the_entry_block(cx: &Context, slot: Inst) -> Check {
    let is_in_entry = cx.function.block_of(slot) == Some(cx.function.entry());
    require!(is_in_entry, cx.function.loc(slot), "a `frame_slot` must be in the entry block");
    Ok(())
}

/// For a `set_frame_base`, after which the frame is gone.
pub fn tail_call_follows(cx: &Context, inst: Inst) -> Check {
    let function = cx.function;
    let following = std::iter::successors(function.next_inst(inst), |&inst| function.next_inst(inst));
    let (needed, written): (&[Opcode], _) = match cx.module.level {
        Level::Cir | Level::Bir => (&[Opcode::TailCall], "`tail_call`"),
        Level::Lir => (&[Opcode::PopFrame, Opcode::JumpFunction], "`pop_frame` and `jump @f(...)`"),
    };
    require!(
        following.map(|inst| function.data(inst).opcode).eq(needed.iter().copied()),
        function.loc(inst),
        "`set_frame_base` must stand right before {written}"
    );
    Ok(())
}
