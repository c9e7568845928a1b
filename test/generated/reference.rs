//! Runs generated LIR by the book, to say what its compiled form must give.
//!
//! It knows only what the generators emit: data starts as zeros, or as an array of words.

use rustc_hash::FxHashMap;
use xlower_ir::entity::{EntityRef, SecondaryMap};
use xlower_ir::{
    Attr, Block, Body, Function, Inst, InstData, Literal, Module, Opcode, Outcome, Promises, Symbol,
    TrapCause, Type, Value, evaluate, promises_kept,
};

use crate::experiment::Words;

#[derive(Debug)]
pub enum Stop {
    Trap(TrapCause),
    BrokenPromise,
}

pub struct Machine<'m> {
    module: &'m Module,
    /// An address is an index into this. A function's address is its symbol, and a block's its id.
    memory: Vec<u8>,
    data: FxHashMap<Symbol, u64>,
    pub record: Record,
}

/// Memory is taken to be cut into stripes of this size, so that one word tells which bytes of them an access touches.
pub const STRIPE_BYTES: u32 = u64::BITS;

/// What each instruction that has run has done.
#[derive(Default)]
pub struct Record {
    /// The promises that have held every time.
    pub kept_promises: FxHashMap<(Symbol, Inst), Promises>,
    /// A bit for each byte of a stripe.
    pub touched: FxHashMap<(Symbol, Inst), u64>,
}

struct Frame<'m> {
    function: &'m Function,
    values: SecondaryMap<Value, Option<u64>>,
}

impl Frame<'_> {
    fn get(&self, value: Value) -> u64 {
        self.function.bits(value).or(self.values[value]).expect("a value is defined before it is used")
    }

    fn get_all(&self, values: &[Value]) -> Vec<u64> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    fn set_all(&mut self, values: impl IntoIterator<Item = Value>, bits: &[u64]) {
        values.into_iter().zip(bits).for_each(|(value, &bits)| self.values[value] = Some(bits));
    }
}

impl<'m> Machine<'m> {
    pub fn new(module: &'m Module) -> Machine<'m> {
        let mut machine =
            Machine { module, memory: Vec::new(), data: FxHashMap::default(), record: Record::default() };
        for (symbol, definition) in module.symbols() {
            if let Body::Data(data) = &definition.body {
                let address = machine.allocate(module.layouts.size(data.layout), 3);
                machine.data.insert(symbol, address);
                let Literal::Array(words) = &data.init else { continue };
                for (address, word) in (address..).step_by(8).zip(words) {
                    let &Literal::Bits(bits) = word else { panic!("no generator should emit {word:?}") };
                    machine.store(Type::I64, address, bits);
                }
            }
        }
        machine
    }

    pub fn call_entry(&mut self, entry: Symbol, input: Words) -> Result<Words, Stop> {
        let base = self.allocate(size_of::<Words>() as u64, 3);
        let addresses: Words = std::array::from_fn(|index| base + 8 * index as u64);
        addresses.into_iter().zip(input).for_each(|(address, bits)| self.store(Type::I64, address, bits));
        let output = self.call(entry, vec![base]).map(|_| addresses.map(|at| self.load(Type::I64, at)));
        self.memory.truncate(base as usize);
        output
    }

    fn call(&mut self, callee: Symbol, mut args: Vec<u64>) -> Result<Vec<u64>, Stop> {
        let function = self.module.symbol(callee).function().expect("every callee is defined");
        let mut frame = Frame { function, values: SecondaryMap::with_capacity(function.value_limit()) };
        let stack_top = self.memory.len();
        let mut block = function.entry();
        loop {
            frame.set_all(function.params(block).iter().copied(), &args);
            let mut results = Vec::new();
            for inst in function.insts(block) {
                results = self.execute(&frame, inst)?;
                frame.set_all(function.results(inst), &results);
            }
            let Some(&edge) = function.edges(block).get(chosen_edge(&frame, block)) else {
                self.memory.truncate(stack_top);
                return Ok(results);
            };
            (block, args) = (edge.target, frame.get_all(function.edge_args(edge)));
        }
    }

    /// The instruction's results, or the function's if the instruction leaves it.
    fn execute(&mut self, frame: &Frame, inst: Inst) -> Result<Vec<u64>, Stop> {
        use Opcode::*;
        let function = frame.function;
        let (data, args) = (function.data(inst), frame.get_all(function.args(inst)));
        if let Some(outcome) = evaluate(data, &args) {
            self.check_promises((function.symbol(), inst), data, &args)?;
            return match outcome {
                Outcome::Value(bits) => Ok(vec![bits]),
                Outcome::Checked(bits, overflowed) => Ok(vec![bits, overflowed.into()]),
                Outcome::Trap(cause) => Err(Stop::Trap(cause)),
            };
        }
        if let Some(address) = function.address(inst) {
            let index = address.index.map_or(0, |(index, scale)| frame.get(index).wrapping_mul(scale.into()));
            let address =
                frame.get(address.base).wrapping_add(index).wrapping_add_signed(address.offset.into());
            let bytes = (1u64 << data.ty.bytes()) - 1;
            *self.record.touched.entry((function.symbol(), inst)).or_default() |=
                bytes.rotate_left(address as u32 % STRIPE_BYTES);
            return Ok(vec![self.access(data, address, &args)]);
        }
        let sizes: Vec<_> = args.iter().map(|&bits| bits as usize).collect();
        let result = match (data.opcode, data.attr, &sizes[..]) {
            (Address, Attr::Symbol(symbol), _) => {
                self.data.get(&symbol).copied().unwrap_or(symbol.as_u32().into())
            }
            (BlockAddress, Attr::Block(block), _) => block.as_u32().into(),
            (StackSlot, Attr::Slot { size, align_log2 }, _) => {
                frame.values[function.result(inst)].unwrap_or_else(|| self.allocate(size.into(), align_log2))
            }
            (StackAlloc, Attr::Align { log2 }, _) => self.allocate(args[0], log2),
            (MemCopy | MemMove, _, &[to, from, size]) => {
                assert!(data.opcode == MemMove || to.abs_diff(from) >= size, "a memcpy overlaps");
                self.memory.copy_within(from..from + size, to);
                return Ok(Vec::new());
            }
            (MemSet, _, &[to, byte, size]) => {
                self.memory[to..to + size].fill(byte as u8);
                return Ok(Vec::new());
            }
            (CCall | JumpFunction, Attr::Symbol(callee), _) => return self.call(callee, args),
            (CCall | JumpFunction, ..) => return self.call(Symbol::new(sizes[0]), args[1..].to_vec()),
            (Trap, Attr::Cause(cause), _) => return Err(Stop::Trap(cause)),
            (Return | ReturnDispatch, ..) => return Ok(args),
            (
                StackSave | StackRestore | Fence | PushFrame | PopFrame | Jump | Branch | Switch
                | JumpIndirect,
                ..,
            ) => 0,
            _ => panic!("no generator should reach `{}`", data.opcode),
        };
        Ok(vec![result])
    }

    fn check_promises(&mut self, place: (Symbol, Inst), data: InstData, args: &[u64]) -> Result<(), Stop> {
        // To make a `ref` is to promise that the bits are one, and there are no objects here.
        if (data.opcode, data.ty) == (Opcode::Bitcast, Type::Ref) && args[0] != 0 && args[0].is_multiple_of(2)
        {
            return Err(Stop::BrokenPromise);
        }
        if data.opcode.info().promises.is_empty() {
            return Ok(());
        }
        let kept = promises_kept(data, args);
        *self.record.kept_promises.entry(place).or_insert(kept) &= kept;
        if kept.contains(data.promises) { Ok(()) } else { Err(Stop::BrokenPromise) }
    }

    fn access(&mut self, data: InstData, address: u64, args: &[u64]) -> u64 {
        use Opcode::*;
        if matches!(data.opcode, Offset | Prefetch) {
            return address;
        }
        let old = self.load(data.ty, address);
        let new = match data.opcode {
            Store | AtomicSwap => args[0],
            AtomicAdd => old.wrapping_add(args[0]),
            AtomicAnd => old & args[0],
            AtomicOr => old | args[0],
            AtomicXor => old ^ args[0],
            AtomicCas if old == args[0] => args[1],
            AtomicCas | Load => old,
            other => panic!("no generator should reach `{other}`"),
        };
        self.store(data.ty, address, new);
        old
    }

    fn allocate(&mut self, size: u64, align_log2: u8) -> u64 {
        let start = self.memory.len().next_multiple_of(1 << align_log2);
        self.memory.resize(start + size as usize, 0);
        start as u64
    }

    fn load(&self, ty: Type, address: u64) -> u64 {
        let bytes = &self.memory[address as usize..][..ty.bytes() as usize];
        bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    fn store(&mut self, ty: Type, address: u64, bits: u64) {
        let size = ty.bytes() as usize;
        self.memory[address as usize..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
    }
}

fn chosen_edge(frame: &Frame, block: Block) -> usize {
    let function = frame.function;
    let terminator = function.terminator(block);
    let args = frame.get_all(function.args(terminator));
    match function.data(terminator).opcode {
        Opcode::Branch => usize::from(args[0] == 0),
        Opcode::Switch => (1..args.len()).find(|&case| args[case] == args[0]).unwrap_or(0),
        Opcode::JumpIndirect => {
            let target = Block::new(args[0] as usize);
            function.edges(block).iter().position(|edge| edge.target == target).expect("the target is listed")
        }
        _ => 0,
    }
}
