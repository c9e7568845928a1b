//! Prints function bodies.

use super::Printer;
use crate::quoting;
use xlower_ir::entity::EntityRef;
use xlower_ir::{
    Address, Attr, Block, Detail, Edge, Function, Inst, InstData, Lanes, Level, Likelihood, Opcode, Order,
    Role, Shape, Spelling, Type, TypeClass, Value,
};

impl<'m> Printer<'m> {
    pub(super) fn choose_names(&mut self, function: &'m Function) {
        self.values.begin(function.value_limit());
        self.blocks.begin(function.block_limit());
        self.is_used.clear();
        for block in function.blocks() {
            self.blocks.claim(block.index(), function.block_name(block));
            for &param in function.params(block) {
                self.values.claim(param.index(), function.value_name(param));
            }
            for inst in function.insts(block) {
                if self.shows_results(function, inst) {
                    function
                        .results(inst)
                        .for_each(|value| self.values.claim(value.index(), function.value_name(value)));
                }
            }
        }
        self.values.settle();
        self.blocks.settle();
    }

    /// A terminator's results are written on its resume block, and a call may ignore its results.
    #[inline]
    fn shows_results(&mut self, function: &Function, inst: Inst) -> bool {
        let (opcode, mut results) = (function.data(inst).opcode, function.results(inst));
        if opcode.is_terminator()
            || function.nested(inst).is_some_and(|id| self.module.nested[id].role != Role::Function)
        {
            return false;
        }
        if opcode.info().shape != Shape::Call {
            return results.len() > 0;
        }
        results.any(|value| self.needs_name(function, value))
    }

    pub(super) fn needs_name(&mut self, function: &Function, value: Value) -> bool {
        function.value_name(value) != Spelling::Unnamed || self.is_used(function, value)
    }

    fn is_used(&mut self, function: &Function, value: Value) -> bool {
        if self.is_used.is_empty() {
            self.is_used.resize(function.value_limit(), false);
            for block in function.blocks() {
                let by_insts = function.insts(block).flat_map(|inst| function.args(inst));
                let by_edges = function.edges(block).iter().flat_map(|&edge| function.edge_args(edge));
                by_insts.chain(by_edges).for_each(|used| self.is_used[used.index()] = true);
            }
        }
        self.is_used[value.index()]
    }

    pub(super) fn body(&mut self, function: &'m Function) {
        self.in_braces(|printer| match printer.module.level {
            Level::Cir => printer.statements(function),
            Level::Bir | Level::Lir => printer.labelled_blocks(function),
        });
    }

    fn labelled_blocks(&mut self, function: &'m Function) {
        for block in function.blocks() {
            self.label(function, block);
            self.text(":\n");
            for inst in function.insts(block) {
                self.instruction(function, block, inst);
            }
        }
    }

    pub(super) fn label(&mut self, function: &Function, block: Block) {
        self.block_name(function, block);
        if block != function.entry() && !function.params(block).is_empty() {
            self.text("(");
            self.list(function.params(block), |printer, &param| {
                printer.value(function, param);
                printer.text(": ");
                printer.value_type(function.value_type(param));
            });
            self.text(")");
        }
    }

    pub(super) fn instruction(&mut self, function: &'m Function, block: Block, inst: Inst) {
        self.start_line(self.indent);
        if self.shows_results(function, inst) {
            self.list(function.results(inst), |printer, result| printer.value(function, result));
            self.text(" = ");
        }
        let data = function.data(inst);
        self.head(data, block);
        self.operands(function, block, inst);
        // The edge of a `jump` to a function is written on its `push_frame`.
        if data.opcode.is_terminator() && data.opcode.is_call() && data.opcode != Opcode::JumpFunction {
            self.resume_edge(function, block);
        }
        self.position(function, inst);
        self.text("\n");
    }

    #[inline]
    pub(super) fn position(&mut self, function: &Function, inst: Inst) {
        if let Some(position) = function.position(inst) {
            self.text(" at ");
            quoting::write_string(&mut self.out, self.module.source_files[position.file].as_bytes());
            self.text(":");
            self.number(position.line);
            self.text(":");
            self.number(position.column);
        }
    }

    #[inline]
    pub(super) fn head(&mut self, data: InstData, block: Block) {
        self.text(data.opcode.name());
        self.text_if(self.kept_calls.contains(block) && data.opcode.in_tail_position().is_some(), " no_tail");
        if !data.promises.is_empty() {
            data.promises.keywords().for_each(|promise| self.words([" ", promise]));
        }
        match data.attr {
            Attr::IntCond(cond) => self.words([" ", cond.name()]),
            Attr::FloatCond(cond) => self.words([" ", cond.name()]),
            Attr::Cause(cause) => self.words([" ", cause.name()]),
            Attr::Order(order) | Attr::Memory { order, .. } if order != Order::Plain => {
                self.words([" ", order.name()])
            }
            Attr::From(from) => return self.words([" ", from.name()]),
            Attr::Lanes(lanes, detail) => {
                match detail {
                    Detail::IntCond(cond) => self.words([" ", cond.name()]),
                    Detail::FloatCond(cond) => self.words([" ", cond.name()]),
                    Detail::Combine(opcode) => self.words([" ", opcode.name()]),
                    Detail::None | Detail::From(_) => {}
                }
                return self.words([" ", data.operand_lanes().unwrap_or(lanes).name()]);
            }
            _ => {}
        }
        if data.opcode.info().class != TypeClass::None {
            self.words([" ", data.ty.name()]);
        }
    }

    #[inline]
    pub(super) fn operands(&mut self, function: &'m Function, block: Block, inst: Inst) {
        let (data, args, edges) = (function.data(inst), function.args(inst), function.edges(block));
        match (data.opcode.info().shape, data.attr) {
            (Shape::Call | Shape::Apply, _) => self.call(function, inst),
            (Shape::Handled, _) => self.prompt_statement(function, inst),
            (_, Attr::Prompt(prompt)) => self.prompt(function, prompt, args),
            (Shape::Control, Attr::Symbol(tag)) => self.keyed(function, tag, &args[1..], args[0]),
            (Shape::Typed, Attr::Type(ty)) => {
                self.text(" ");
                self.value_type(ty);
                self.arguments(function, args);
            }
            (_, Attr::Constructor(constructor)) => {
                self.text(" ");
                self.constructor(constructor);
                if !args.is_empty() {
                    self.parenthesized(function, args);
                }
            }
            (_, Attr::Member(member)) => {
                self.text(" ");
                self.member(function, member, args[0]);
                self.further_arguments(function, &args[1..]);
            }
            (_, Attr::Asm(asm)) => self.asm(function, inst, asm),
            (_, Attr::Variant(tag)) => {
                self.text(" ");
                self.number(tag);
                self.text("(");
                self.list(args, |printer, &arg| printer.self_typed(function, arg, Type::Ref));
                self.text(")");
            }
            (_, Attr::Layout(layout)) => {
                self.text(" ");
                self.layout(layout);
                if !args.is_empty() {
                    self.parenthesized(function, args);
                }
            }
            (Shape::Memory, _) => {
                self.address(function, function.address(inst).expect("a verified access has an address"));
                self.alias_class(" #", function.alias_class(inst));
                self.further_arguments(function, &args[..data.opcode.info().args.len()]);
            }
            (Shape::Jump | Shape::PushFrame, _) => {
                self.text(" ");
                self.edge(function, block, edges[0]);
            }
            (shape @ (Shape::Branch | Shape::JumpIndirect | Shape::Switch), _) => {
                self.arguments(function, &args[..1]);
                for (position, &edge) in edges.iter().enumerate() {
                    self.text(", ");
                    if shape == Shape::Switch && position > 0 {
                        self.value(function, args[position]);
                        self.text(": ");
                    }
                    self.edge(function, block, edge);
                }
            }
            (_, Attr::Lanes(lanes, detail)) => {
                self.text(" ");
                let operand_lanes = data.operand_lanes().unwrap_or(lanes);
                self.list(args, |printer, &arg| printer.lanewise_operand(function, arg, operand_lanes));
                if let Detail::From(_) = detail {
                    self.words([" to ", lanes.name()]);
                }
            }
            (_, Attr::Native { immediate: Some(immediate), .. }) => {
                self.arguments(function, args);
                self.text(", ");
                self.number(immediate);
            }
            (_, Attr::From(_)) => {
                self.arguments(function, args);
                self.words([" to ", data.ty.name()]);
            }
            (_, Attr::Symbol(symbol)) => {
                self.text(" ");
                self.symbol(symbol);
                self.further_arguments(function, args);
            }
            (_, Attr::Block(target)) => {
                self.text(" ");
                self.block_name(function, target);
            }
            (_, Attr::Slot { size, align_log2 }) => {
                self.text(" ");
                self.number(size);
                self.text(",");
                self.align(Some(1 << align_log2));
            }
            (_, Attr::Align { log2 }) => {
                self.arguments(function, args);
                self.text(",");
                self.align(Some(1 << log2));
            }
            _ => self.arguments(function, args),
        }
    }

    fn lanewise_operand(&mut self, function: &Function, arg: Value, lanes: Lanes) {
        match function.bits(arg).filter(|&word| function.ty(arg).is_vector() && lanes.repeat(word) == word) {
            Some(word) => self.scalar(lanes.lane(), word & lanes.lane().mask()),
            None => self.value(function, arg),
        }
    }

    #[inline]
    fn arguments(&mut self, function: &Function, args: &[Value]) {
        self.text_if(!args.is_empty(), " ");
        self.list(args, |printer, &arg| printer.value(function, arg));
    }

    #[inline]
    fn further_arguments(&mut self, function: &Function, args: &[Value]) {
        for &arg in args {
            self.text(", ");
            self.value(function, arg);
        }
    }

    pub(super) fn parenthesized(&mut self, function: &Function, args: &[Value]) {
        self.text("(");
        self.list(args, |printer, &arg| printer.value(function, arg));
        self.text(")");
    }

    /// An argument whose place gives it no type. A bare `null` there reads as `type_of_null`.
    pub(super) fn self_typed(&mut self, function: &Function, arg: Value, type_of_null: Type) {
        let ty = function.ty(arg);
        let reads_as_its_type = |bits| matches!(ty, Type::I64 | Type::F64) || (ty, bits) == (type_of_null, 0);
        if !function.bits(arg).is_none_or(reads_as_its_type) {
            self.words([ty.name(), " "]);
        }
        self.value(function, arg);
    }

    fn address(&mut self, function: &Function, address: Address) {
        self.text(" [");
        self.value(function, address.base);
        if let Some((index, scale)) = address.index {
            let constant = function.signed(index);
            self.text(if constant.is_some_and(i64::is_negative) { " - " } else { " + " });
            match constant {
                Some(constant) => self.number(constant.unsigned_abs()),
                None => self.value(function, index),
            }
            if scale != 1 || constant.is_some() {
                self.text("*");
                self.number(scale);
            }
        }
        self.addend(address.offset.into());
        self.text("]");
    }

    fn call(&mut self, function: &Function, inst: Inst) {
        let (data, mut args) = (function.data(inst), function.args(inst));
        let signature = self.module.callee_signature(data.attr).expect("a verified call has a signature");
        self.text(" ");
        match data.attr {
            Attr::Symbol(callee) => self.symbol(callee),
            _ => self.value(function, *args.split_off_first().expect("an indirect call has a callee")),
        }
        self.text("(");
        self.list(args.iter().enumerate(), |printer, (position, &arg)| {
            if position < signature.params.len() {
                printer.value(function, arg);
            } else {
                printer.self_typed(function, arg, Type::Ptr);
            }
        });
        self.text(")");
        if let Attr::Signature(_) = data.attr {
            self.text(" : ");
            self.signature(signature, |_, _| {});
        }
    }

    fn resume_edge(&mut self, function: &Function, block: Block) {
        if let &[edge] = function.edges(block) {
            self.text(" -> ");
            self.edge(function, block, edge);
        }
    }

    pub(super) fn edge(&mut self, function: &Function, from: Block, edge: Edge) {
        self.block_name(function, edge.target);
        let written = &function.edge_args(edge)[function.results(function.terminator(from)).len()..];
        if !written.is_empty() {
            self.parenthesized(function, written);
        }
        self.likelihood(edge.likelihood);
    }

    pub(super) fn likelihood(&mut self, likelihood: Likelihood) {
        match likelihood {
            Likelihood::Unknown => {}
            Likelihood::Likely => self.text(" likely"),
            Likelihood::Unlikely => self.text(" unlikely"),
        }
    }

    pub(super) fn value(&mut self, function: &Function, value: Value) {
        if let Some(bits) = function.bits(value) {
            return self.scalar(function.ty(value), bits);
        }
        self.text("%");
        self.values.write(&mut self.out, value.index(), function.value_name(value));
    }

    pub(super) fn block_name(&mut self, function: &Function, block: Block) {
        self.text("^");
        self.blocks.write(&mut self.out, block.index(), function.block_name(block));
    }
}
