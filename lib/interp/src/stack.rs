//! The stack: the frames of running functions, and the markers that stand between them.

use crate::memory::{Memory, Region};
use crate::{Fault, Result, Words};
use xlower_ir::entity::EntityRef;
use xlower_ir::{
    Attr, Function, HandlerKind, Inst, Module, Opcode, Passing, Promises, Prompt, Symbol, TrapCause, Type,
    Value,
};

/// The stack overflows past either of these.
const MOST_DEPTH: usize = 12_000_000;
const MOST_BYTES: u64 = 1 << 31;

/// What every activation of a function has in common.
pub struct Code {
    pub function: &'static Function,
    /// By value: the bits of each constant, and otherwise zero.
    pub initial_values: Box<[u64]>,
    /// Whether it is an in-place handler of CIR, which must abort if it does not resume.
    pub runs_in_place: bool,
    pub keeps_memory: bool,
    pub references: Vec<Value>,
    /// In order of value.
    pub slots: Vec<Slot>,
}

/// The memory of a `stack_slot`, or of a struct that a `ccall` returns. Its value is zero until it is needed.
#[derive(Clone, Copy)]
pub struct Slot {
    pub value: Value,
    pub size: u64,
    pub align: u32,
}

impl Code {
    pub fn new(module: &Module, function: &'static Function, memory: &Memory) -> Code {
        let values = || (0..function.value_limit()).map(Value::new);
        let constant =
            |value| Some(memory.vectors.borrow_mut().constant(function.ty(value), function.bits(value)?));
        let slot = |value| {
            let data = function.data(function.def_inst(value)?);
            let (size, align) = match data.attr {
                Attr::Slot { size, align_log2 } => (size.into(), 1 << align_log2),
                attr if data.opcode == Opcode::CCall => {
                    let Passing::Struct(layout) = module.callee_signature(attr)?.results.first()?.passing
                    else {
                        return None;
                    };
                    (module.layouts.size(layout), module.layouts.align(layout))
                }
                _ => return None,
            };
            Some(Slot { value, size, align })
        };
        Code {
            function,
            runs_in_place: false,
            keeps_memory: module.keeps_memory(function),
            initial_values: values().map(|value| constant(value).unwrap_or(0)).collect(),
            references: values().filter(|&value| function.ty(value) == Type::Ref).collect(),
            slots: values().filter_map(slot).collect(),
        }
    }
}

#[derive(Clone)]
pub struct Frame {
    pub code: &'static Code,
    /// The instruction that runs next, or the call that is waiting for its results.
    pub at: Inst,
    values: Box<[u64]>,
}

impl Frame {
    pub fn new(code: &'static Code, arguments: &[u64]) -> Frame {
        let entry = code.function.entry();
        let at = code.function.first_inst(entry).expect("a block has a terminator");
        let mut frame = Frame { code, at, values: code.initial_values.clone() };
        frame.set_all(code.function.params(entry).iter().copied(), arguments);
        frame
    }

    pub fn get(&self, value: Value) -> u64 {
        self.values[value.index()]
    }

    pub fn words(&self) -> &[u64] {
        &self.values
    }

    pub fn get_all(&self, values: &[Value]) -> Words {
        values.iter().map(|&value| self.get(value)).collect()
    }

    pub fn set(&mut self, value: Value, bits: u64) {
        self.values[value.index()] = bits;
    }

    fn set_all(&mut self, values: impl Iterator<Item = Value>, words: &[u64]) {
        values.zip(words).for_each(|(value, &bits)| self.set(value, bits));
    }

    /// Completes the current instruction. A call that ends its block goes on at its resume block.
    pub fn finish(&mut self, results: &[u64]) {
        let function = self.code.function;
        self.set_all(function.results(self.at), results);
        match function.next_inst(self.at) {
            Some(next) => self.at = next,
            None => self.take_edge(0),
        }
    }

    /// What the call that it waits in has promised, or that call's signature.
    pub fn promises(&self, module: &Module) -> Promises {
        let call = self.code.function.data(self.at);
        call.promises | module.callee_signature(call.attr).map_or(Promises::empty(), |callee| callee.promises)
    }

    pub fn edges(&self) -> &'static [xlower_ir::Edge] {
        let function = self.code.function;
        function.edges(function.block_of(self.at).expect("a running instruction is in a block"))
    }

    pub fn take_edge(&mut self, index: usize) {
        let (function, edge) = (self.code.function, self.edges()[index]);
        let arguments = self.get_all(function.edge_args(edge));
        self.set_all(function.params(edge.target).iter().copied(), &arguments);
        self.at = function.first_inst(edge.target).expect("a block has a terminator");
    }

    /// The slots that have memory, with their addresses.
    pub fn slots(&self) -> impl Iterator<Item = (Slot, u64)> {
        self.code.slots.iter().map(|&slot| (slot, self.get(slot.value))).filter(|&(_, address)| address != 0)
    }

    pub fn bytes(&self) -> u64 {
        (size_of::<Frame>() + size_of_val(&*self.values)) as u64
    }
}

#[derive(Clone)]
pub struct Marker {
    /// How many frames are below it.
    pub depth: usize,
    pub kind: MarkerKind,
}

#[derive(Clone)]
pub enum MarkerKind {
    Prompt {
        key: u64,
        multi: bool,
        handlers: Prompted,
    },
    /// An in-place handler is running. It hides this many markers below it, of which its prompt is the last.
    Handler {
        hidden: usize,
    },
    /// Made by `enter_frame`, in the frame below.
    Addressable {
        address: u64,
    },
    /// The frame above is a C function's.
    C(Box<CActivation>),
}

/// The handlers of a prompt.
#[derive(Clone)]
pub enum Prompted {
    /// BIR's, and their environment.
    Functions(&'static Prompt, Box<[u64]>),
    /// CIR's, each with its tag and kind.
    Closures(Box<[(Symbol, HandlerKind, u64)]>),
}

#[derive(Clone, Default)]
pub struct CActivation {
    /// Whether real C made the call, and so gets the results.
    pub is_callback: bool,
    /// Where a struct result goes.
    pub result: Option<u64>,
    /// Where the arguments after `...` are.
    pub variadic: u64,
    /// The copies of arguments, then what `stack_alloc` has given.
    pub memory: Vec<u64>,
}

#[derive(Default)]
pub struct Stack {
    frames: Vec<Frame>,
    pub markers: Vec<Marker>,
    bytes: u64,
}

/// What the interpreter spends on a region besides its contents.
pub const REGION_OVERHEAD: u64 = 128;

impl Stack {
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn top(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a function is running")
    }

    fn grow(&mut self, bytes: u64) -> Result {
        self.bytes = self.bytes.saturating_add(bytes);
        let fits = self.bytes <= MOST_BYTES && self.frames.len().max(self.markers.len()) <= MOST_DEPTH;
        if fits { Ok(()) } else { Err(Fault::Trap(TrapCause::StackOverflow)) }
    }

    pub fn push(&mut self, frame: Frame) -> Result {
        self.grow(frame.bytes())?;
        self.frames.push(frame);
        Ok(())
    }

    /// The frame's slots die with it.
    pub fn pop(&mut self, memory: &mut Memory) -> Frame {
        let frame = self.frames.pop().expect("a function is running");
        self.bytes -= frame.bytes();
        frame.slots().for_each(|(_, address)| self.free(memory, address));
        frame
    }

    pub fn mark(&mut self, kind: MarkerKind) {
        self.markers.push(Marker { depth: self.frames.len(), kind });
    }

    /// The memory that a marker owns dies with it.
    pub fn unmark(&mut self, memory: &mut Memory) {
        match self.markers.pop().expect("there is a marker").kind {
            MarkerKind::Addressable { address } => self.free(memory, address),
            MarkerKind::C(activation) => {
                activation.memory.iter().for_each(|&address| self.free(memory, address))
            }
            MarkerKind::Prompt { .. } | MarkerKind::Handler { .. } => {}
        }
    }

    /// For when the top frame is a C function's.
    pub fn c_activation(&mut self) -> &mut CActivation {
        let mut activations = self.markers.iter_mut().filter_map(|marker| match &mut marker.kind {
            MarkerKind::C(activation) => Some(activation),
            _ => None,
        });
        activations.next_back().expect("a C function has a marker")
    }

    pub fn allocate(&mut self, memory: &mut Memory, region: Region, align: u32) -> Result<u64> {
        self.grow(region.size.saturating_add(REGION_OVERHEAD))?;
        memory.allocate(region, align)
    }

    pub fn free(&mut self, memory: &mut Memory, address: u64) {
        self.bytes -= memory.free(address) + REGION_OVERHEAD;
    }
}
