//! What each value would like its register to be.
//!
//! A *stay* is one unbroken spell of a value in registers, from a definition or reload to a death
//! or eviction. Stays that meet at a block boundary, a block's parameter and its arguments among
//! them, are joined, and share their wishes. Nothing here affects correctness.

use xlower_ir::entity::PrimaryMap;
use xlower_ir::entity::packed_option::PackedOption;
use xlower_machine::{MBlock, Reg, RegSet};

xlower_ir::id_types! {
    Stay "stay";
}

#[derive(Clone, Copy)]
struct Wishes {
    parent: Stay,
    /// The stay that takes over this one's register when it ends.
    heir: PackedOption<Stay>,
    /// How often the stay lasts through a call.
    call_weight: f32,
    /// Registers that other instructions need during the stay.
    disturbed: RegSet,
    /// The register that its most frequent fixed use wants.
    hint: Option<Reg>,
    hint_weight: f32,
    /// The register that it last had.
    given: Option<Reg>,
    /// The last block of the loop whose header holds it in `given`.
    promised_until: PackedOption<MBlock>,
}

#[derive(Default)]
pub struct Preferences {
    stays: PrimaryMap<Stay, Wishes>,
    preserved: RegSet,
}

/// Where a register is being chosen.
#[derive(Clone, Copy)]
pub struct Site {
    pub block: MBlock,
    pub frequency: f32,
}

/// A wish is ignored if it arises this much less often than the choice.
const NEGLIGIBLE: f32 = 0.2;

impl Preferences {
    pub fn reset(&mut self, preserved: RegSet) {
        self.stays.clear();
        self.preserved = preserved;
    }

    #[inline]
    pub fn new_stay(&mut self) -> Stay {
        self.stays.push(Wishes {
            parent: self.stays.next_key(),
            heir: None.into(),
            call_weight: 0.0,
            disturbed: RegSet::EMPTY,
            hint: None,
            hint_weight: 0.0,
            given: None,
            promised_until: None.into(),
        })
    }

    #[inline]
    pub fn root(&mut self, mut stay: Stay) -> Stay {
        while self.stays[stay].parent != stay {
            let grandparent = self.stays[self.stays[stay].parent].parent;
            self.stays[stay].parent = grandparent;
            stay = grandparent;
        }
        stay
    }

    #[inline]
    fn wishes(&mut self, stay: Stay) -> &mut Wishes {
        let root = self.root(stay);
        &mut self.stays[root]
    }

    #[inline]
    pub fn join(&mut self, a: Stay, b: Stay) {
        if a == b {
            return;
        }
        let (a, b) = (self.root(a), self.root(b));
        if a == b {
            return;
        }
        let (root, child) = (a.min(b), a.max(b));
        self.stays[child].parent = root;
        let other = self.stays[child];
        let wishes = &mut self.stays[root];
        wishes.call_weight += other.call_weight;
        wishes.disturbed |= other.disturbed;
        wishes.heir = wishes.heir.expand().or(other.heir.expand()).into();
        if other.hint_weight > wishes.hint_weight {
            (wishes.hint, wishes.hint_weight) = (other.hint, other.hint_weight);
        }
    }

    #[inline]
    pub fn note_call(&mut self, stay: Stay, frequency: f32) {
        self.wishes(stay).call_weight += frequency;
    }

    #[inline]
    pub fn note_disturbance(&mut self, stay: Stay, regs: RegSet) {
        self.wishes(stay).disturbed |= regs;
    }

    #[inline]
    pub fn note_hint(&mut self, stay: Stay, reg: Reg, frequency: f32) {
        let wishes = self.wishes(stay);
        if frequency > wishes.hint_weight {
            (wishes.hint, wishes.hint_weight) = (Some(reg), frequency);
        }
    }

    #[inline]
    pub fn note_heir(&mut self, stay: Stay, heir: Stay) {
        self.wishes(stay).heir = heir.into();
    }

    /// Those of `regs` from which the stay would not soon be driven.
    #[inline]
    pub fn lasting(&mut self, stay: Stay, regs: RegSet, site: Site) -> RegSet {
        let preserved = self.preserved;
        let wishes = self.wishes(stay);
        let calm = regs - wishes.disturbed;
        if wishes.call_weight > site.frequency * NEGLIGIBLE { calm & preserved } else { calm }
    }

    /// The register that an enclosing loop's header expects the stay in.
    #[inline]
    pub fn promised(&mut self, stay: Stay, block: MBlock) -> Option<Reg> {
        let wishes = self.wishes(stay);
        wishes.given.filter(|_| wishes.promised_until.expand().is_some_and(|last| block <= last))
    }

    pub fn promise(&mut self, stay: Stay, reg: Reg, last: MBlock) {
        let wishes = self.wishes(stay);
        let outer = wishes.promised_until.expand().filter(|_| wishes.given == Some(reg));
        (wishes.given, wishes.promised_until) =
            (Some(reg), outer.map_or(last, |outer| outer.max(last)).into());
    }

    /// Records that the stay is in `reg`, for its later parts to follow.
    #[inline]
    pub fn give(&mut self, stay: Stay, reg: Reg, block: MBlock) {
        if self.promised(stay, block).is_none() {
            let wishes = self.wishes(stay);
            (wishes.given, wishes.promised_until) = (Some(reg), None.into());
        }
    }

    /// The register that the stay would take if all were free, if it has a particular one in mind.
    #[inline]
    pub fn favourite(&mut self, stay: Stay) -> Option<Reg> {
        let wishes = self.wishes(stay);
        wishes.given.or(wishes.hint.filter(|_| wishes.call_weight == 0.0))
    }

    /// Narrows `free`, which is not empty, to the registers that suit the stay best. `tied` holds
    /// those that would save a copy right now.
    #[inline]
    pub fn best(&mut self, mut stay: Stay, free: RegSet, tied: RegSet, site: Site) -> RegSet {
        let mut best = free;
        // Heirs can form a cycle around a loop.
        for _ in 0..4 {
            let wishes = *self.wishes(stay);
            let lasting = self.lasting(stay, best, site);
            let promised = self.promised(stay, site.block).is_some();
            if let Some(reg) = wishes.given.filter(|&reg| if promised { best } else { lasting }.contains(reg))
            {
                return RegSet::EMPTY.with(reg);
            }
            best = lasting.or(best);
            let hint = wishes.hint.filter(|&reg| best.contains(reg));
            if let Some(reg) =
                hint.filter(|_| (best & tied).is_empty() || wishes.hint_weight >= site.frequency)
            {
                return RegSet::EMPTY.with(reg);
            }
            best = (best & tied).or(best);
            match wishes.heir.expand() {
                Some(heir) if best.len() > 1 => stay = heir,
                _ => break,
            }
        }
        best
    }
}
