//! Proves an allocation right by running it on symbols.
//!
//! Each location holds the set of virtual registers whose current value it is known to contain.
//! Moves copy sets, results replace them, clobbers empty them, and where paths join only what all
//! agree on remains. At the fixed point every operand must find its value where it was told to look.
//! Nothing here uses the allocator's liveness, so a fault there shows too.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::collections::BTreeSet;
use xlower_ir::entity::SecondaryMap;
use xlower_machine::{
    Allocation, Constant, EdgeId, Isa, Location, MBlock, MachineFunction, Move, Operand, RegSet, Role,
    Traits, VReg,
};

type Contents = SmallVec<[VReg; 2]>;
type State = FxHashMap<Location, Contents>;

/// Describes the first fault, if there is one.
pub fn check(function: &MachineFunction, isa: &Isa, allocation: &Allocation) -> Result<(), String> {
    let checker = Checker { function, isa, allocation };
    let mut entries: SecondaryMap<MBlock, Option<State>> = SecondaryMap::new();
    entries[function.entry()] = Some(State::default());
    let mut pending = BTreeSet::from([function.entry()]);
    // States only shrink, so a fault that is seen on the way is also there at the end.
    while let Some(block) = pending.pop_first() {
        let mut state = entries[block].clone().expect("a pending block has been reached");
        for (index, position) in function.positions(block).enumerate() {
            checker
                .step(position, &mut state)
                .map_err(|fault| format!("{block}, instruction {index}: {fault}"))?;
        }
        for edge in function.succs(block) {
            let target = function.edges[edge].target;
            let arriving = checker
                .cross(edge, state.clone())
                .map_err(|fault| format!("{block} to {target}: {fault}"))?;
            if meet(&mut entries[target], arriving) {
                pending.insert(target);
            }
        }
    }
    Ok(())
}

/// Keeps what both agree on, and says whether that changed anything.
fn meet(known: &mut Option<State>, arriving: State) -> bool {
    let Some(known) = known else {
        *known = Some(arriving);
        return true;
    };
    let mut changed = false;
    known.retain(|location, contents| {
        let before = contents.len();
        contents.retain(|vreg| arriving.get(location).is_some_and(|other| other.contains(vreg)));
        changed |= contents.len() != before;
        !contents.is_empty()
    });
    changed
}

fn require(condition: bool, fault: impl FnOnce() -> String) -> Result<(), String> {
    if condition { Ok(()) } else { Err(fault()) }
}

struct Checker<'a> {
    function: &'a MachineFunction,
    isa: &'a Isa,
    allocation: &'a Allocation,
}

impl Checker<'_> {
    fn step(&self, position: usize, state: &mut State) -> Result<(), String> {
        self.run_moves(self.allocation.moves_before(position), state)?;
        let inst = &self.function.insts[position];
        let operands = &self.function.operands[inst.operands];
        let clobbers = self.isa.info(inst.op).clobbers;
        for (index, operand) in operands.iter().enumerate() {
            self.check_constraints(operand, &operands[index + 1..], clobbers)?;
            if operand.role.is_use() {
                let location = self.location(operand);
                let found = state.get(&location).is_some_and(|contents| contents.contains(&operand.vreg));
                require(found, || format!("{} is not in {}", operand.vreg, self.name(location)))?;
            }
        }
        for reg in clobbers.iter() {
            state.remove(&Location::Reg(reg));
        }
        let traits = self.isa.info(inst.op).traits;
        if traits.intersects(Traits::CALL | Traits::SAFEPOINT) {
            for (_, contents) in state.iter_mut().filter(|(place, _)| matches!(place, Location::Reg(_))) {
                contents.retain(|&mut vreg| self.function.vregs[vreg].width <= traits.widest_kept());
            }
        }
        if traits.contains(Traits::SAFEPOINT) {
            self.collect(position, state)?;
        }
        for operand in operands.iter().filter(|operand| !operand.role.is_use()) {
            state.insert(self.location(operand), Contents::from_slice(&[operand.vreg]));
        }
        Ok(())
    }

    /// The collector follows what the map lists, and leaves any other copy of a reference stale.
    fn collect(&self, position: usize, state: &mut State) -> Result<(), String> {
        let (regs, slots) = self.allocation.traced_at(position);
        let mapped: FxHashSet<Location> =
            regs.iter().map(Location::Reg).chain(slots.map(Location::Slot)).collect();
        let is_traced = |vreg: &VReg| self.function.vregs[*vreg].is_traced;
        for &location in &mapped {
            let is_cleared =
                matches!(location, Location::Slot(slot) if self.allocation.cleared_slots.contains(&slot));
            let holds_one = state.get(&location).is_some_and(|contents| contents.iter().any(is_traced));
            require(is_cleared || holds_one, || {
                format!("{} is traced, but may hold no reference", self.name(location))
            })?;
        }
        for (_, contents) in state.iter_mut().filter(|(location, _)| !mapped.contains(location)) {
            contents.retain(|vreg| !is_traced(vreg));
        }
        Ok(())
    }

    fn check_constraints(
        &self,
        operand: &Operand,
        later: &[Operand],
        clobbers: RegSet,
    ) -> Result<(), String> {
        let Operand { vreg, role, accepts_slot, fixed, reg } = *operand;
        let Some(reg) = reg else {
            return require(accepts_slot && role.is_use(), || format!("{vreg} has no register"));
        };
        let is_allowed = match fixed {
            Some(fixed) => reg == fixed,
            None => {
                (self.function.allocatable - clobbers).in_class(self.function.vregs[vreg].class).contains(reg)
            }
        };
        require(is_allowed, || format!("{vreg} may not be in {}", self.name(Location::Reg(reg))))?;
        let may_share = |other: &Operand| role.is_use() || (role == Role::Def && other.role == Role::Use);
        match later.iter().find(|other| other.reg == Some(reg) && !may_share(other)) {
            Some(other) => Err(format!("{vreg} shares a register with {}", other.vreg)),
            None => Ok(()),
        }
    }

    fn run_moves(&self, moves: &[Move], state: &mut State) -> Result<(), String> {
        for &Move { from, to, width } in moves {
            let is_one_instruction = match (from, to) {
                (Location::Reg(a), Location::Reg(b)) => {
                    a.class() == b.class() && self.function.allocatable.contains(a)
                }
                (Location::Reg(_), Location::Slot(_)) | (_, Location::Reg(_)) => true,
                (Location::Constant(vreg), Location::Slot(_)) => {
                    matches!(self.function.constant(vreg), Some(Constant::Bits(bits)) if (self.isa.stores_directly)(bits as i64))
                }
                _ => false,
            };
            require(is_one_instruction, || format!("cannot move {} to {}", self.name(from), self.name(to)))?;
            let mut contents = match from {
                Location::Constant(vreg) => Contents::from_slice(&[vreg]),
                _ => state.get(&from).cloned().unwrap_or_default(),
            };
            contents.retain(|&mut vreg| self.function.vregs[vreg].width <= width);
            state.insert(to, contents);
        }
        Ok(())
    }

    /// Runs an edge's moves, then renames its arguments to the target's parameters.
    fn cross(&self, edge: EdgeId, mut state: State) -> Result<State, String> {
        let target = self.function.edges[edge].target;
        let moves = self.allocation.moves_on(edge);
        require(moves.is_empty() || !self.function.blocks[target].is_shared_landing, || {
            "the edge cannot hold code".into()
        })?;
        self.run_moves(moves, &mut state)?;
        let params = self.function.params(target);
        if params.is_empty() {
            return Ok(state);
        }
        // For each name: the parameters that it is passed to, and whether it is itself one.
        let mut renames: FxHashMap<VReg, (Contents, bool)> = FxHashMap::default();
        for (&param, &arg) in params.iter().zip(self.function.args(edge)) {
            renames.entry(arg).or_default().0.push(param);
            renames.entry(param).or_default().1 = true;
        }
        for contents in state.values_mut() {
            for vreg in std::mem::take(contents) {
                let (new_names, is_overwritten) =
                    renames.get(&vreg).map_or((&[][..], false), |(to, param)| (to, *param));
                contents.extend(new_names.iter().copied().chain((!is_overwritten).then_some(vreg)));
            }
        }
        Ok(state)
    }

    fn location(&self, operand: &Operand) -> Location {
        operand.reg.map_or_else(|| Location::Slot(self.allocation.spill_slot(operand.vreg)), Location::Reg)
    }

    fn name(&self, location: Location) -> String {
        match location {
            Location::Reg(reg) => (self.isa.register_name)(reg).to_owned(),
            Location::Slot(slot) => slot.to_string(),
            Location::Constant(vreg) => vreg.to_string(),
        }
    }
}
