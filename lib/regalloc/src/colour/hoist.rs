//! Moves the copies of a branch's edge in front of the branch, where the other way does not mind them.
//!
//! ```text
//!   test a; je edge         r = 0
//!   …                       test a; je join
//! edge: r = 0; jump join    …
//! ```
//!
//! That costs the other way a copy or two, and saves this one a jump and a place of its own.

use super::Run;
use xlower_ir::{List, Pool};
use xlower_machine::{Base, EdgeId, Location, MBlock, Move, RegSet, Traits};

const MOST_HOISTED: usize = 2;
/// In a loop, the edge must be at least this likely.
const LEAST_PROBABILITY: f32 = 0.3;

fn registers(places: impl Iterator<Item = Location>) -> RegSet {
    places
        .fold(RegSet::EMPTY, |regs, place| if let Location::Reg(reg) = place { regs.with(reg) } else { regs })
}

fn read_and_written(moves: &[Move]) -> (RegSet, RegSet) {
    (registers(moves.iter().map(|step| step.from)), registers(moves.iter().map(|step| step.to)))
}

impl Run<'_> {
    pub(super) fn hoist_edge_moves(&mut self, spare: &mut Pool<Move>) {
        let hoisted: Vec<(usize, EdgeId)> =
            self.function.blocks.keys().filter_map(|block| self.choose_edge(block)).collect();
        if hoisted.is_empty() {
            return;
        }
        spare.clear();
        let (out, old) = (&mut *self.out, spare);
        std::mem::swap(&mut out.moves, old);
        let (mut copied, mut added, mut shifted) = (0, 0, 0);
        for (position, edge) in hoisted {
            out.move_starts[shifted..=position].iter_mut().for_each(|start| *start += added);
            let (end, list) = (
                out.move_starts[position + 1] as usize,
                std::mem::replace(&mut out.edge_moves[edge], List::EMPTY),
            );
            out.moves.add(old.items()[copied..end].iter().chain(&old[list]).copied());
            (copied, added, shifted) = (end, added + list.len() as u32, position + 1);
        }
        out.moves
            .add(old.items()[copied..out.move_starts[out.move_starts.len() - 1] as usize].iter().copied());
        out.move_starts[shifted..].iter_mut().for_each(|start| *start += added);
        for list in out.edge_moves.values_mut().filter(|list| !list.is_empty()) {
            *list = out.moves.add(old[*list].iter().copied());
        }
    }

    /// The edge whose copies go, and the instruction that they go before.
    fn choose_edge(&self, block: MBlock) -> Option<(usize, EdgeId)> {
        let mut edges = self.function.succs(block);
        let (2, Some(first), Some(second)) = (edges.len(), edges.next(), edges.next()) else { return None };
        let is_in_loop = self.function.blocks[block].innermost_loop.is_some();
        [(first, second), (second, first)].into_iter().find_map(|(edge, other)| {
            let is_worth_it = (1..=MOST_HOISTED).contains(&self.out.moves_on(edge).len())
                && (!is_in_loop || self.function.edges[edge].probability >= LEAST_PROBABILITY);
            let position = is_worth_it.then(|| self.start_of_test(block))??;
            self.may_hoist(block, position, edge, other).then_some((position, edge))
        })
    }

    /// The position of the branch, or of the comparison right before it.
    fn start_of_test(&self, block: MBlock) -> Option<usize> {
        let positions = self.function.positions(block);
        let (last, info) =
            (positions.end - 1, |position: usize| self.isa.info(self.function.insts[position].op));
        match info(last).traits {
            traits if !traits.contains(Traits::BRANCH) => None,
            traits if !traits.contains(Traits::READS_FLAGS) => Some(last),
            _ => last.checked_sub(1).filter(|&before| {
                positions.contains(&before)
                    && info(before).traits - Traits::TIED - Traits::COMMUTES == Traits::WRITES_FLAGS
                    && info(before).clobbers.is_empty()
                    && self.out.moves_before(last).is_empty()
            }),
        }
    }

    fn may_hoist(&self, block: MBlock, position: usize, edge: EdgeId, other: EdgeId) -> bool {
        let (function, moves) = (&*self.function, self.out.moves_on(edge));
        let (read, written) = read_and_written(moves);
        let (other_read, other_written) = read_and_written(self.out.moves_on(other));
        let expected = registers(
            self.plan.entry(function.edges[other].target).filter_map(|held| held.reg).map(Location::Reg),
        );
        let test = &function.insts[position..function.positions(block).end];
        let disturbs_test = test.iter().flat_map(|inst| &function.operands[inst.operands]).any(|operand| {
            operand
                .reg
                .is_some_and(|reg| written.contains(reg) || !operand.role.is_use() && read.contains(reg))
        });
        // A block that has done without a frame so far is not made to need one.
        let has_frame =
            self.plan.exit(block).any(|held| held.reg.is_some_and(|reg| function.preserved.contains(reg)));
        let suits = |step: &Move| match (step.from, step.to) {
            (Location::Constant(vreg), _)
                if function
                    .constant(vreg)
                    .and_then(|made| made.memory())
                    .is_some_and(|at| matches!(at.base, Base::Slot(_))) =>
            {
                false
            }
            (_, Location::Reg(reg)) => has_frame || !function.preserved.contains(reg),
            _ => false,
        };
        !disturbs_test
            && (written & (other_read | (expected - other_written))).is_empty()
            && moves.iter().all(suits)
    }
}
