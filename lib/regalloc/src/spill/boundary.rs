//! What is in registers where blocks meet.
//!
//! Holding a value at a block's start costs a reload on each edge that lacks it, and saves one if
//! it is used before it is evicted. So a join keeps a value whose urgency exceeds the share of
//! arrivals that lack it. A loop header cannot see its back edges yet, so it is optimistic, and
//! takes back any value that the loop turns out to evict more often than it uses.

use super::{DEAD, Held, NOT_HELD, Plan, Resident, Run};
use crate::liveness::Live;
use crate::preferences::Stay;
use xlower_machine::{Class, EdgeId, Loop, LoopId, MBlock, VReg};

#[derive(Clone, Copy)]
pub(super) struct Candidate {
    vreg: VReg,
    urgency: f32,
    /// How often it arrives in a register.
    arrivals: f32,
    stay: Option<Stay>,
    dirty: bool,
}

/// Below this urgency, a value is not loaded ahead of a loop.
const WORTH_LOADING: f32 = 0.03;
/// How many enclosing loops a value is taken back from; the limit keeps deep nests linear.
const WITHDRAWAL_DEPTH: usize = 4;

impl Run<'_> {
    pub(super) fn enter_block(&mut self) {
        let (function, block) = (self.function, self.block);
        for &param in function.params(block) {
            self.values[param].last_touch = 0;
            if self.liveness.is_demoted(param) {
                self.plan.give_slot(param);
            }
        }
        match function.preds(block) {
            _ if function.blocks[block].is_shared_landing => self.enter_shared_landing(),
            &[edge] if function.params(block).is_empty() => self.inherit(function.edges[edge].from),
            _ => self.enter_join(),
        }
        self.plan.boundaries[block].entry = self.record_held();
    }

    pub(super) fn leave_block(&mut self) {
        self.plan.boundaries[self.block].exit = self.record_held();
        for class in 0..2 {
            for held in self.held[class].drain(..) {
                self.values[held.vreg].held_at = NOT_HELD;
            }
        }
    }

    fn record_held(&mut self) -> xlower_ir::List {
        let resident =
            |&Held { vreg, stay, dirty, .. }: &Held| Resident { vreg, stay, dirty, present: true, reg: None };
        self.plan.residents.add(self.held[0].iter().chain(&self.held[1]).map(resident))
    }

    /// No code can go on the edges, so everything must be in its slot already.
    fn enter_shared_landing(&mut self) {
        for Live { vreg, .. } in self.liveness.live_in(self.block) {
            if !self.function.is_constant(vreg) {
                self.plan.note_store(vreg, f32::INFINITY);
            }
        }
    }

    fn inherit(&mut self, pred: MBlock) {
        for index in self.plan.boundaries[pred].exit.range() {
            let Resident { vreg, stay, dirty, present, .. } = self.plan.residents.items()[index];
            let next_use = self.next_use(vreg);
            if present && next_use != DEAD {
                self.hold(Held { vreg, stay, next_use, dirty });
            }
        }
    }

    fn enter_join(&mut self) {
        let (function, block) = (self.function, self.block);
        let arrivals = self.gather_candidates();
        let heads = function.loop_headed_by(block);
        let mut candidates = std::mem::take(self.candidates);
        let lack = |candidate: &Candidate| 1.0 - candidate.arrivals / arrivals;
        let gain =
            |candidate: &Candidate| candidate.urgency - if heads.is_some() { 0.0 } else { lack(candidate) };
        if heads.is_some() || candidates.len() > self.capacity[0].min(self.capacity[1]) {
            candidates.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
        }
        for candidate in &candidates {
            let Candidate { vreg, stay, .. } = *candidate;
            let param = self.liveness.param_index(vreg, block).is_some();
            let class = self.class(vreg);
            let wanted = match heads {
                Some(id) => self.suits_loop(id, candidate),
                // A parameter in memory costs a store on each edge, so only those that come from memory stay there.
                None if param => {
                    candidate.arrivals > 0.0 && gain(candidate) + 2.0 * (1.0 - lack(candidate)) > 0.0
                }
                None => stay.is_some() && gain(candidate) > -0.01,
            };
            if wanted && self.held[class].len() < self.capacity[class] {
                let stay = stay.unwrap_or_else(|| self.plan.preferences.new_stay());
                self.hold(Held {
                    vreg,
                    stay,
                    next_use: self.next_use(vreg),
                    dirty: candidate.dirty || param,
                });
                if heads.is_some() {
                    self.values[vreg].evictions = 0.0;
                }
            } else if param {
                self.plan.give_slot(vreg);
            } else if stay.is_some() && heads.is_none() {
                self.withdraw_from_loops(vreg, 0.0);
            } else if stay.is_some() {
                self.withdraw_from_loops(vreg, candidate.arrivals);
            }
        }
        *self.candidates = candidates;
    }

    fn suits_loop(&self, id: LoopId, candidate: &Candidate) -> bool {
        let class = self.class(candidate.vreg);
        let preserved =
            (self.function.preserved & self.function.allocatable).in_class(Class::ALL[class]).len();
        let survives_calls = self.held[class].len() < preserved;
        (candidate.stay.is_some() || candidate.urgency > WORTH_LOADING)
            && (survives_calls || candidate.urgency > self.liveness.call_rate(id).min(1.0) * 0.6)
    }

    /// Lists what is live into the block, with how it arrives from the blocks planned so far.
    /// Returns how often those are left for this one.
    fn gather_candidates(&mut self) -> f32 {
        let (function, block) = (self.function, self.block);
        let fresh =
            |Live { vreg, urgency }| Candidate { vreg, urgency, arrivals: 0.0, stay: None, dirty: false };
        self.candidates.clear();
        self.candidates.extend(self.liveness.live_in(block).map(fresh));
        let mut total = f32::MIN_POSITIVE;
        for &edge in function.preds(block).iter().take_while(|&&edge| function.edges[edge].from < block) {
            if self.candidates.is_empty() {
                break;
            }
            let frequency = function.edge_frequency(edge);
            total += frequency;
            let exit = self.mark_exit(edge);
            for candidate in self.candidates.iter_mut() {
                let source = self.liveness.across(function, edge, candidate.vreg);
                let is_param = source != candidate.vreg;
                match self.plan.residents[exit].get(usize::from(self.values[source].held_at)) {
                    Some(resident) => {
                        candidate.arrivals += frequency;
                        candidate.dirty |= resident.dirty;
                        if !is_param {
                            candidate.stay.get_or_insert(resident.stay);
                        }
                    }
                    None if is_param && function.is_constant(source) => candidate.arrivals += frequency,
                    None => {}
                }
            }
            self.unmark_exit(edge);
        }
        total
    }

    /// Points each value's `held_at` at its place in the exit list of the edge's source.
    #[inline]
    fn mark_exit(&mut self, edge: EdgeId) -> xlower_ir::List {
        let exit = self.plan.boundaries[self.function.edges[edge].from].exit;
        for (index, resident) in self.plan.residents[exit].iter().enumerate() {
            self.values[resident.vreg].held_at = if resident.present { index as u8 } else { NOT_HELD };
        }
        exit
    }

    #[inline]
    fn unmark_exit(&mut self, edge: EdgeId) {
        let exit = self.plan.boundaries[self.function.edges[edge].from].exit;
        self.plan.residents[exit].iter().for_each(|resident| self.values[resident.vreg].held_at = NOT_HELD);
    }

    /// A value is leaving its register in the current block, this often. If an enclosing loop has
    /// carried it here unused and is better off without it, takes it out of all the loop's blocks
    /// so far, and says so.
    pub(super) fn withdraw_from_loops(&mut self, vreg: VReg, frequency: f32) -> bool {
        let function = self.function;
        self.values[vreg].evictions += frequency;
        let (mut evictions, last_touch) = (self.values[vreg].evictions, self.values[vreg].last_touch);
        let mut outermost = None;
        let innermost = function.blocks[self.block].innermost_loop.expand();
        let enclosing = std::iter::successors(innermost, |&id| function.loops[id].parent.expand());
        let headers = enclosing.map(|id| function.loops[id].header);
        let is_entering = self.plan.boundaries[self.block].entry.is_empty();
        for header in headers.filter(|&header| header != self.block || !is_entering).take(WITHDRAWAL_DEPTH) {
            let rounds = function.blocks[header].frequency;
            let untouched = last_touch as usize <= function.positions(header).start;
            if !untouched || !self.plan.entry(header).any(|resident| resident.vreg == vreg) {
                break;
            }
            let urgency =
                self.liveness.live_in(header).find(|live| live.vreg == vreg).map_or(0.0, |live| live.urgency);
            if evictions < urgency * rounds * 0.9 {
                break;
            }
            (outermost, evictions) = (Some(header), rounds / Loop::TRIPS);
            if self.liveness.param_index(vreg, header).is_some() {
                self.plan.give_slot(vreg);
            }
        }
        let Some(header) = outermost else { return false };
        let since = self.plan.boundaries[header].entry.range().start;
        for resident in &mut self.plan.residents.items_mut()[since..] {
            resident.present &= resident.vreg != vreg;
        }
        true
    }

    /// Now that both ends of every edge are known, finds the stores on edges and joins the stays.
    pub(super) fn connect_edges(&mut self) {
        let function = self.function;
        self.values.values_mut().for_each(|state| state.scanned_in = None.into());
        for block in function.blocks.keys() {
            let preds = function.preds(block);
            let inherits = preds.len() == 1 && function.params(block).is_empty();
            if inherits || function.blocks[block].is_shared_landing {
                continue;
            }
            // From here on `scanned_in` marks what is live into the block, and `next_use` is 0 if
            // the block expects the value in its slot.
            for Live { vreg, .. } in self.liveness.live_in(block) {
                let is_own = self.liveness.param_index(vreg, block).is_some();
                (self.values[vreg].scanned_in, self.values[vreg].next_use) =
                    ((!is_own).then_some(block).into(), 0);
            }
            for resident in self.plan.entry(block) {
                self.values[resident.vreg].next_use = resident.dirty.into();
            }
            preds.iter().for_each(|&edge| self.connect(edge, block));
        }
    }

    /// Whether an argument, or something joined with it, lives on beside the block's parameters,
    /// and so cannot share a register with one.
    fn is_taken(&mut self, stay: Stay, arg: VReg, block: MBlock) -> bool {
        let Plan { residents, boundaries, preferences, .. } = self.plan;
        let root = preferences.root(stay);
        self.values[arg].scanned_in == block.into()
            || residents[boundaries[block].entry]
                .iter()
                .any(|other| other.present && preferences.root(other.stay) == root)
    }

    fn connect(&mut self, edge: EdgeId, block: MBlock) {
        let function = self.function;
        let exit = self.mark_exit(edge);
        let first_store = self.plan.stores.len();
        for index in exit.range() {
            let Resident { vreg, dirty, present, .. } = self.plan.residents.items()[index];
            let state = &self.values[vreg];
            if present && dirty && state.scanned_in == block.into() && state.next_use == 0 {
                self.plan.stores.push(vreg);
                self.plan.note_store(vreg, function.edge_frequency(edge));
            }
        }
        self.plan.edge_stores[edge] = self.plan.stores.since(first_store);
        for index in self.plan.boundaries[block].entry.range() {
            let Resident { vreg, stay, present, .. } = self.plan.residents.items()[index];
            let source = self.liveness.across(function, edge, vreg);
            let arriving = self.plan.residents[exit].get(usize::from(self.values[source].held_at));
            let Some(arriving) = arriving.map(|resident| resident.stay).filter(|_| present) else { continue };
            if source == vreg || !self.is_taken(arriving, source, block) {
                self.plan.preferences.join(stay, arriving);
            }
        }
        self.unmark_exit(edge);
    }
}
