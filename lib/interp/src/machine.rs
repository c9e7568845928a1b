//! The state of a running program.

use crate::foreign::Interfaces;
use crate::heap::Heap;
use crate::memory::{Memory, Region, Role};
use crate::stack::{Slot, Stack};
use crate::symbols::Symbols;
use crate::{Fault, Options, Result, Stop};
use xlower_host::Libraries;
use xlower_ir::{Function, Inst, Module, Symbol};

/// The program never gives the process back, so what lasts as long as it does is `'static`.
pub struct Machine {
    pub module: &'static Module,
    pub options: &'static Options,
    pub memory: Memory,
    pub stack: Stack,
    pub heap: Heap,
    pub symbols: Symbols,
    pub interfaces: Interfaces,
    pub libraries: Libraries,
    /// How many calls from real C are under way. Only they use the interpreter's own stack.
    pub callbacks: usize,
    pub site: Site,
}

/// What a fault is blamed on.
#[derive(Clone, Copy)]
pub enum Site {
    Module,
    Symbol(Symbol),
    Inst(&'static Function, Inst),
}

impl Site {
    pub fn blame(self, module: &Module, fault: Fault) -> Stop {
        let (loc, position) = match self {
            Site::Module => (None, None),
            Site::Symbol(symbol) => (Some(module.symbol(symbol).loc), None),
            Site::Inst(function, inst) => (Some(function.loc(inst)), function.position(inst)),
        };
        Stop { fault, loc, position }
    }
}

impl Machine {
    pub fn new(module: &'static Module, options: &'static Options) -> Result<Machine> {
        Ok(Machine {
            module,
            options,
            memory: Memory::new()?,
            stack: Stack::default(),
            heap: Heap::default(),
            symbols: Symbols::default(),
            interfaces: Interfaces::default(),
            libraries: Libraries::default(),
            callbacks: 0,
            site: Site::Module,
        })
    }

    pub fn allocate_on_stack(&mut self, size: u64, align: u32) -> Result<u64> {
        self.stack.allocate(&mut self.memory, Region::new(Role::Slot, size), align)
    }

    /// The memory of the current instruction's slot, if it has one. It is the same every time in one activation.
    pub fn slot(&mut self) -> Result<Option<u64>> {
        let frame = self.stack.top();
        let (slots, result) = (&frame.code.slots, frame.code.function.results(frame.at).next());
        let Ok(index) = slots.binary_search_by_key(&result, |slot| Some(slot.value)) else { return Ok(None) };
        let Slot { value, size, align } = slots[index];
        if frame.get(value) == 0 {
            let address = self.allocate_on_stack(size, align)?;
            self.stack.top().set(value, address);
        }
        Ok(Some(self.stack.top().get(value)))
    }
}
