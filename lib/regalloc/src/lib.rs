//! Register allocation by colouring SSA form.
//!
//! In SSA form, a function that never has more values in registers than there are registers can be
//! coloured in one walk down its dominator tree, with no interference graph. So the work splits:
//!
//! 1. [`liveness`] finds what is live into each block, and how soon it is likely to be used.
//! 2. [`spill`] decides which values are in registers at each point, and which are in memory.
//! 3. [`slots`] gives those in memory stack slots, shared wherever that is safe.
//! 4. [`colour`] picks the registers, led by [`preferences`] so that most copies vanish.
//! 5. [`parallel`] orders the copies that remain.
//!
//! A value may change register at a block boundary, or before an instruction that wants particular
//! registers. That is why fixed registers never make colouring fail: they cost copies at worst.
//! [`quick`] is another, much simpler allocator, for when time matters most.
//! [`check`] proves the result right by symbolic execution, trusting none of the above.

mod check;
mod colour;
mod liveness;
mod parallel;
mod preferences;
mod quick;
mod slots;
mod spill;
mod table;

pub use check::check;

use xlower_machine::{Allocation, Isa, MachineFunction};

/// How hard the allocator tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Values are in memory where blocks meet, so there is no global analysis. It cannot trace references.
    Local,
    Global,
}

/// The allocator's tables, which it keeps from one function to the next.
#[derive(Default)]
pub struct Allocator {
    quick: quick::QuickAllocator,
    liveness: liveness::Liveness,
    spiller: spill::Spiller,
    slots: slots::SlotAssigner,
    colourer: colour::Colourer,
}

impl Allocator {
    /// Gives each operand its register, adds spill slots to the function, and describes the moves.
    pub fn allocate(
        &mut self,
        function: &mut MachineFunction,
        isa: &Isa,
        effort: Effort,
        out: &mut Allocation,
    ) {
        if effort == Effort::Local {
            return self.quick.allocate(function, isa, out);
        }
        out.clear();
        self.liveness.compute(function, isa);
        let plan = self.spiller.plan(function, isa, &self.liveness);
        self.slots.assign(function, &self.liveness, plan, &mut out.spill_slots);
        self.colourer.colour(function, isa, &self.liveness, plan, out);
    }
}
