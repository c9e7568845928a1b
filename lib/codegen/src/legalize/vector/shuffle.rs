//! A shuffle as targets look at it: at its widest lanes, and with only the sources that it needs.

use smallvec::SmallVec;
use xlower_ir::{Builder, Function, InstData, Lanes, Opcode, Value};

#[derive(Clone)]
pub struct Shuffle {
    pub lanes: Lanes,
    /// If one is enough, both are that one, and every index is in the first.
    pub sources: [Value; 2],
    pub indices: SmallVec<[usize; 32]>,
}

impl Shuffle {
    pub fn read(function: &Function, data: InstData, args: &[Value]) -> Shuffle {
        let lanes = data.lanes().expect("a shuffle has lanes").integers();
        let index = |&arg| function.bits(arg).expect("an index is a literal") as usize;
        let mut shuffle =
            Shuffle { lanes, sources: [args[0], args[1]], indices: args[2..].iter().map(index).collect() };
        let (count, first) = (lanes.count(), shuffle.indices[0] / lanes.count());
        if args[0] == args[1] || shuffle.indices.iter().all(|index| index / count == first) {
            shuffle.sources = [args[first]; 2];
            shuffle.indices.iter_mut().for_each(|index| *index %= count);
        }
        while shuffle.lanes.bytes() < 8
            && shuffle.indices.chunks(2).all(|pair| pair[0] % 2 == 0 && pair[1] == pair[0] + 1)
        {
            shuffle.indices = shuffle.indices.iter().step_by(2).map(|index| index / 2).collect();
            shuffle.lanes = Lanes::of_bytes(2 * shuffle.lanes.bytes(), lanes.ty());
        }
        shuffle
    }

    pub fn has_one_source(&self) -> bool {
        self.sources[0] == self.sources[1]
    }

    /// The same shuffle with lanes of so many bytes, if they are no wider than its own.
    pub fn in_bytes(&self, bytes: usize) -> Option<Shuffle> {
        let parts = Some(self.lanes.bytes() / bytes).filter(|&parts| parts > 0)?;
        let indices = self.indices.iter().flat_map(|index| index * parts..(index + 1) * parts).collect();
        Some(Shuffle { lanes: Lanes::of_bytes(bytes, self.lanes.ty()), sources: self.sources, indices })
    }

    /// The sources, in the order that makes this the shuffle that `pattern` gives the indices of.
    pub fn matches(&self, pattern: impl Fn(usize) -> usize) -> Option<[Value; 2]> {
        let (count, [a, b]) = (self.lanes.count(), self.sources);
        let modulus = if self.has_one_source() { count } else { 2 * count };
        let fits = |turn| {
            self.indices.iter().enumerate().all(|(lane, &index)| (pattern(lane) + turn) % modulus == index)
        };
        [(0, [a, b]), (count, [b, a])].into_iter().find(|&(turn, _)| fits(turn)).map(|(_, sources)| sources)
    }

    /// If it takes turns between the low halves of the sources for 0, or the high ones for 1.
    pub fn interleaves(&self, half: usize) -> Option<[Value; 2]> {
        let count = self.lanes.count();
        self.matches(|lane| half * count / 2 + lane / 2 + lane % 2 * count)
    }

    /// If it takes a run of lanes that starts in one source and ends in the other: those, and the bytes skipped.
    pub fn slides(&self) -> Option<([Value; 2], u8)> {
        let skipped = self.indices[0] % self.lanes.count();
        Some((self.matches(|lane| lane + skipped)?, (skipped * self.lanes.bytes()) as u8))
    }

    /// Shuffles each source by itself, and then picks between the two.
    pub fn by_source(&self, build: &mut Builder) -> Value {
        let (lanes, count) = (self.lanes, self.lanes.count());
        let [first, second] = [0, 1].map(|side| {
            let own = |lane: usize| {
                if self.indices[lane] / count == side { self.indices[lane] % count } else { lane }
            };
            build.shuffle(lanes, [self.sources[side]; 2], own)
        });
        let mask = build
            .known_vector(lanes, self.indices.iter().map(|&index| if index < count { u64::MAX } else { 0 }));
        build.on_lanes(Opcode::VSelect, lanes, &[mask, first, second])
    }
}
