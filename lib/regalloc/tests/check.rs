//! The checker accepts what the allocator makes, and notices each way of spoiling it.

use xlower_ir::List;
use xlower_ir::entity::EntityRef;
use xlower_machine::{
    Allocation, Class, EdgeId, Isa, Location, MBlock, MBlockData, MEdge, MInst, MOp, MOpInfo,
    MachineFunction, Move, Operand, Reg, RegSet, Role, Traits, VReg, Width,
};
use xlower_regalloc::{Allocator, Effort, check};

const REGS: RegSet = RegSet::first_of(Class::Int, 3);
const PLAIN: MOp = MOp(0);
const CALL: MOp = MOp(1);

static ISA: Isa = Isa {
    ops: &[
        MOpInfo { name: "plain", operands: &[], clobbers: RegSet::EMPTY, traits: Traits::empty() },
        MOpInfo { name: "call", operands: &[], clobbers: REGS, traits: Traits::CALL },
    ],
    register_name: |reg| ["r0", "r1", "r2", "reserved"][reg.number()],
    cond_name: |_| "",
    stores_directly: |_| false,
};

/// The positions of the instructions that the tests spoil.
const SUBTRACT: usize = 2;
const FIXED_USE: usize = 4;

fn reg(number: u8) -> Reg {
    Reg::new(Class::Int, number)
}

struct Case {
    function: MachineFunction,
    allocation: Allocation,
}

impl Case {
    /// `b` and `c` are spilled across a call, and then a loop swaps them on each round.
    fn allocated() -> Case {
        let mut function = MachineFunction::default();
        function.clear();
        function.allocatable = REGS;
        let [a, b, c, x, y] = [(); 5].map(|()| function.new_vreg(Class::Int, Width::W64));
        let [def, read, late] = [Role::Def, Role::Use, Role::LateUse].map(Operand::pattern);
        let entry: &[(MOp, &[Operand])] = &[
            (PLAIN, &[def.of(a)]),
            (PLAIN, &[def.of(b)]),
            (PLAIN, &[def.of(c), read.of(a), late.of(b)]),
            (CALL, &[]),
            (PLAIN, &[read.in_reg(reg(1)).of(b)]),
        ];
        add_block(&mut function, &[], entry, &[b, c]);
        add_block(&mut function, &[x, y], &[(PLAIN, &[read.of(x), read.of(y)])], &[y, x]);
        function.collect_preds(&mut Vec::new());

        let mut allocation = Allocation::default();
        Allocator::default().allocate(&mut function, &ISA, Effort::Global, &mut allocation);
        assert_eq!(check(&function, &ISA, &allocation), Ok(()));
        Case { function, allocation }
    }

    fn operands(&mut self, position: usize) -> &mut [Operand] {
        &mut self.function.operands[self.function.insts[position].operands]
    }

    fn stores(&mut self) -> impl Iterator<Item = &mut Move> {
        self.allocation.moves.items_mut().iter_mut().filter(|step| matches!(step.to, Location::Slot(_)))
    }

    #[track_caller]
    fn expect_fault(&self, text: &str) {
        let fault = check(&self.function, &ISA, &self.allocation).unwrap_err();
        assert!(fault.contains(text), "{fault}");
    }
}

/// The block goes on to the second one, with `args`.
fn add_block(function: &mut MachineFunction, params: &[VReg], insts: &[(MOp, &[Operand])], args: &[VReg]) {
    let start = function.insts.len() as u32;
    for &(op, operands) in insts {
        let operands = function.operands.add(operands.iter().copied());
        function.insts.push(MInst {
            op,
            width: Width::W64,
            cond: None,
            operands,
            memory: None,
            immediate: None,
        });
    }
    let [params, args] = [params, args].map(|list| function.vreg_lists.add(list.iter().copied()));
    let from = function.blocks.next_key();
    let edge = function.edges.push(MEdge { from, target: MBlock::new(1), args, probability: 1.0 }).as_u32();
    let (insts, edges) = (start..function.insts.len() as u32, edge..edge + 1);
    function.blocks.push(MBlockData { insts, params, edges, frequency: 1.0, ..MBlockData::default() });
}

#[test]
fn a_source_in_the_register_of_another() {
    let mut case = Case::allocated();
    let operands = case.operands(SUBTRACT);
    operands[2].reg = operands[1].reg;
    operands[0].reg = REGS.without(operands[1].reg.unwrap()).first();
    case.expect_fault("instruction 2: %1 is not in");
}

#[test]
fn a_result_over_a_source_that_is_read_late() {
    let mut case = Case::allocated();
    let operands = case.operands(SUBTRACT);
    operands[0].reg = operands[2].reg;
    case.expect_fault("%2 shares a register with %1");
}

#[test]
fn a_reserved_register() {
    let mut case = Case::allocated();
    case.operands(SUBTRACT)[0].reg = Some(reg(3));
    case.expect_fault("%2 may not be in reserved");
}

#[test]
fn an_operand_without_a_register() {
    let mut case = Case::allocated();
    case.operands(SUBTRACT)[1].reg = None;
    case.expect_fault("%0 has no register");
}

#[test]
fn an_operand_outside_its_fixed_register() {
    let mut case = Case::allocated();
    case.operands(FIXED_USE)[0].reg = Some(reg(2));
    case.expect_fault("%1 may not be in r2");
}

#[test]
fn a_value_left_in_a_register_across_a_call() {
    let mut case = Case::allocated();
    let before_the_call = case.operands(SUBTRACT)[2].reg.unwrap();
    let reload = case.allocation.move_starts[FIXED_USE] as usize;
    case.allocation.moves.items_mut()[reload].from = Location::Reg(before_the_call);
    case.expect_fault("instruction 4: %1 is not in r1");
}

#[test]
fn two_live_values_in_one_slot() {
    let mut case = Case::allocated();
    let slot = case.stores().next().unwrap().to;
    case.stores().for_each(|store| store.to = slot);
    case.expect_fault("is not in");
}

#[test]
fn a_store_of_half_a_value() {
    let mut case = Case::allocated();
    case.stores().next().unwrap().width = Width::W32;
    case.expect_fault("is not in");
}

#[test]
fn a_move_from_slot_to_slot() {
    let mut case = Case::allocated();
    case.stores().for_each(|store| store.from = store.to);
    case.expect_fault("cannot move slot");
}

#[test]
fn a_back_edge_without_its_copies() {
    let mut case = Case::allocated();
    case.allocation.edge_moves[EdgeId::new(1)] = List::EMPTY;
    case.expect_fault("^1, instruction 0");
}

#[test]
fn copies_on_an_edge_that_cannot_be_split() {
    let mut case = Case::allocated();
    case.function.blocks[MBlock::new(1)].is_shared_landing = true;
    case.expect_fault("the edge cannot hold code");
}
