//! Runs one instruction after another.

use crate::machine::{Machine, Site};
use crate::memory::{Pointer, References, Region, Role};
use crate::stack::MarkerKind;
use crate::{Fault, Result, Words, foreign, undefined, unsupported};
use smallvec::smallvec;
use std::time::SystemTime;
use xlower_ir::{
    Attr, Function, Inst, InstData, Layout, LayoutId, Opcode, Order, Outcome, Promises, TrapCause, Type,
    evaluate,
};

impl Machine {
    /// Runs until the innermost callback returns, and gives its results.
    pub fn execute(&mut self) -> Result<Words> {
        loop {
            self.sweep_vectors_if_due();
            let frame = self.stack.top();
            let (function, inst, runs_in_place) = (frame.code.function, frame.at, frame.code.runs_in_place);
            let (data, args) = (function.data(inst), frame.get_all(function.args(inst)));
            self.site = Site::Inst(function, inst);
            match data.opcode {
                Opcode::Return | Opcode::ReturnDispatch => {
                    if let Some(results) = self.return_values(args)? {
                        return Ok(results);
                    }
                }
                Opcode::CCall => self.call_c(function, inst, &args)?,
                Opcode::Fun => self.define_functions(function, inst)?,
                Opcode::Prompt => self.prompt(function, inst, &args)?,
                Opcode::TailResume
                    if runs_in_place && function.args(inst)[0] == function.params(function.entry())[0] =>
                {
                    let back = self.module.callee_signature(data.attr).expect("it is verified");
                    self.stack.pop(&mut self.memory);
                    self.deliver(&back.params, &args[1..])?;
                }
                opcode if opcode.is_terminator() => self.transfer(data, &args)?,
                _ => {
                    let results = self.operate(function, inst, &args)?;
                    self.stack.top().finish(&results);
                }
            }
        }
    }

    fn transfer(&mut self, data: InstData, args: &[u64]) -> Result {
        use Opcode::*;
        let module = self.module;
        let signature = || module.callee_signature(data.attr).expect("a verified call has a signature");
        let edge = match (data.opcode, data.attr) {
            (Jump, _) => 0,
            (Branch, _) => usize::from(args[0] == 0),
            (Switch, _) => (1..args.len()).find(|&case| args[case] == args[0]).unwrap_or(0),
            (JumpIndirect, _) => self.edge_to_address(args[0])?,
            (Call | TailCall | JumpFunction, attr) => return self.call_cbx(attr, args),
            (PushPrompt, Attr::Prompt(prompt)) => return self.push_prompt(prompt, args),
            (CaptureCont | Control, Attr::Symbol(tag)) => return self.send(tag, args[0], &args[1..]),
            (RestoreCont | TailRestoreCont | Resume | TailResume, _) => {
                return self.restore(signature(), args[0], &args[1..]);
            }
            (Apply | TailApply, _) => {
                self.leave_if_tail_call()?;
                return self.apply(args[0], signature(), &args[1..]);
            }
            (Escape, attr) => return self.escape(attr, args),
            (Halt, _) => self.exit(args[0] as i32),
            (Trap, Attr::Cause(cause)) => return Err(Fault::Trap(cause)),
            (Unreachable, _) => return undefined("`unreachable` is reached"),
            (opcode, _) => return unsupported(format_args!("`{opcode}`")),
        };
        self.stack.top().take_edge(edge);
        Ok(())
    }

    fn edge_to_address(&mut self, address: u64) -> Result<usize> {
        let frame = self.stack.top();
        let function = frame.code.function.symbol();
        let mut targets = frame.edges().iter().map(|edge| self.symbols.blocks.get(&(function, edge.target)));
        let found = targets.position(|target| target == Some(&address));
        found.map_or_else(|| undefined("`jump_indirect` does not list the block at this address"), Ok)
    }

    /// For an instruction after which its block goes on. Gives its results.
    fn operate(&mut self, function: &Function, inst: Inst, args: &[u64]) -> Result<Words> {
        use Opcode::*;
        let data = function.data(inst);
        let result = match (data.opcode, data.attr) {
            (_, Attr::Type(_) | Attr::Constructor(_) | Attr::Member(_)) | (Closure, _) => {
                return self.operate_lexically(function, inst, args);
            }
            (_, Attr::Memory { .. }) => self.access(function, inst, args)?,
            (Address, Attr::Symbol(symbol)) => self.address_of(symbol)?,
            (BlockAddress, Attr::Block(block)) => self.address_of_block(function.symbol(), block)?,
            (StackSlot, _) => self.slot()?.expect("a `stack_slot` has a slot"),
            (StackAlloc, Attr::Align { log2 }) => self.allocate_in_c_frame(args[0], 1 << log2)?,
            (StackSave, _) => self.stack.c_activation().memory.len() as u64,
            (Syscall, _) => foreign::system_call(args),
            (CycleCounter, _) => SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u64),
            (VaArg, _) => self.next_variadic(data.ty, args[0])?,
            (Bitcast, _) if data.ty == Type::Ref => self.memory.is_in_heap(args[0]).map(|_| args[0])?,

            (MakeTagged, Attr::Variant(tag)) => {
                self.make_tagged(tag, function.args(inst).iter().map(|&field| function.ty(field)), args)?
            }
            (BumpAlloc, Attr::Layout(layout)) => {
                let region = self.region_for(Role::HeapObject, layout);
                self.allocate_object(region)?
            }
            (AllocArray | AllocPinned, _) => self.allocate_array(data.ty, args[0])?,
            // Nothing moves here.
            (Lend, _) => self.memory.object(args[0]).map(|_| args[0])?,
            (TagOf, _) => self.memory.object(args[0])?.tag.into(),
            (ArrayLength, _) => match self.memory.object(args[0])?.length {
                Some(length) => length.into(),
                None => return undefined("this object is not an array"),
            },
            (GetField, _) => {
                let address = args[0].wrapping_add(args[1].wrapping_mul(8));
                self.memory.load(data.ty, Pointer { address, object: Some(args[0]) })?
            }
            (StaticRef, Attr::Symbol(symbol)) => self.static_object(symbol)?,
            (GetGlobal, Attr::Symbol(global)) => self.heap.globals[global],
            (MakeRoot, _) => {
                let root = self.memory.allocate(Region::new(Role::Root, 8).holding(References::All), 8)?;
                self.heap.roots.insert(root);
                self.memory.write_words(root, args).map(|()| root)?
            }
            (EnterFrame, Attr::Layout(layout)) => self.enter_frame(layout, args)?,

            (opcode, _) if opcode.is_for_vectors() => self.operate_on_vectors(function, inst, args)?,
            _ => match evaluate(data, args) {
                Some(Outcome::Value(bits)) => bits,
                Some(Outcome::Checked(bits, overflowed)) => return Ok(smallvec![bits, overflowed.into()]),
                Some(Outcome::Trap(cause)) if data.promises.contains(Promises::UNCHECKED) => {
                    return undefined(format!("{} in an `unchecked` operation", cause.message()));
                }
                Some(Outcome::Trap(cause)) => return Err(Fault::Trap(cause)),
                None => return self.perform(data, args).map(|()| Words::new()),
            },
        };
        Ok(smallvec![result])
    }

    /// For an instruction with no results.
    fn perform(&mut self, data: InstData, args: &[u64]) -> Result {
        use Opcode::*;
        match (data.opcode, data.attr) {
            // There is one thread, and the terminator of a pair does the work of both.
            (Fence | ExecutionFence | Pause | PushFrame | PopFrame | TakeBack, _) => {}
            (MemCopy, _) if (1..args[2]).contains(&args[0].abs_diff(args[1])) => {
                return undefined("the ranges of this `memcpy` overlap in part");
            }
            (MemCopy | MemMove, _) => self.memory.copy(args[0], args[1], args[2])?,
            (MemSet, _) => self.memory.fill(args[0], args[1] as u8, args[2])?,
            (StackRestore, _) => {
                let memory = &mut self.stack.c_activation().memory;
                for address in memory.split_off(memory.len().min(args[0] as usize)) {
                    self.stack.free(&mut self.memory, address);
                }
            }
            (VaStart, _) => self.start_variadic(args[0])?,
            (SetGlobal, Attr::Symbol(global)) => self.heap.globals[global] = args[0],
            (FreeRoot, _) if self.heap.roots.remove(&args[0]) => _ = self.memory.free(args[0]),
            (FreeRoot, _) => return undefined("this is not a live root"),
            (NotNull, _) if args[0] == 0 => return Err(Fault::Trap(TrapCause::Null)),
            (NotNull, _) => {}
            (Collect, _) => self.collect()?,
            (LeaveFrame, _) => self.stack.unmark(&mut self.memory),
            (opcode, _) => return unsupported(format_args!("`{opcode}`")),
        }
        Ok(())
    }

    /// For an operation with a memory operand. Gives its result, if it has one.
    fn access(&mut self, function: &Function, inst: Inst, args: &[u64]) -> Result<u64> {
        use Opcode::*;
        let (InstData { opcode, ty, attr, .. }, frame) = (function.data(inst), self.stack.top());
        let operand = function.address(inst).expect("a verified access has an address");
        let base = frame.get(operand.base);
        let scaled = operand.index.map_or(0, |(index, scale)| frame.get(index).wrapping_mul(scale.into()));
        let address = base.wrapping_add(scaled).wrapping_add_signed(operand.offset.into());
        let at = Pointer { address, object: (function.ty(operand.base) == Type::Ref).then_some(base) };
        let is_atomic = !matches!(attr, Attr::Memory { order: Order::Plain | Order::Volatile, .. });
        if is_atomic && !address.is_multiple_of(ty.bytes().into()) {
            return undefined("this atomic access is misaligned");
        }
        let update: fn(u64, &[u64]) -> u64 = match opcode {
            Offset | Prefetch => return Ok(address),
            Load => return self.memory.load(ty, at),
            Store => return self.memory.store(ty, at, args[0]).map(|()| 0),
            AtomicSwap => |_, args| args[0],
            AtomicAdd => |old, args| old.wrapping_add(args[0]),
            AtomicAnd => |old, args| old & args[0],
            AtomicOr => |old, args| old | args[0],
            AtomicXor => |old, args| old ^ args[0],
            AtomicCas => |old, args| if old == args[0] { args[1] } else { old },
            _ => return unsupported(format_args!("`{opcode}`")),
        };
        let old = self.memory.load(ty, at)?;
        self.memory.store(ty, at, update(old, args)).map(|()| old)
    }

    fn enter_frame(&mut self, layout: LayoutId, leading: &[u64]) -> Result<u64> {
        let (layouts, region) = (&self.module.layouts, self.region_for(Role::Frame, layout));
        let address = self.stack.allocate(&mut self.memory, region, layouts.align(layout))?;
        if let Layout::Struct(declared) = layouts.get(layout) {
            for (index, (field, &bits)) in declared.fields.iter().zip(leading).enumerate() {
                let ty =
                    layouts.scalar_field(layout, index).expect("the verifier matched operands to fields");
                let bytes = self.memory.vectors.get_mut().bytes(ty, bits);
                self.memory.write(address + field.offset, &bytes)?;
            }
        }
        self.stack.mark(MarkerKind::Addressable { address });
        Ok(address)
    }
}
