//! Physical registers, and sets of them in one word.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

/// A kind of register. A value lives in registers of one class only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Int,
    Float,
}

impl Class {
    pub const ALL: [Class; 2] = [Class::Int, Class::Float];

    #[inline]
    pub fn of(ty: xlower_ir::Type) -> Class {
        if ty.is_float() || ty.is_vector() { Class::Float } else { Class::Int }
    }
}

/// A physical register. A target numbers each class in the order that it likes them used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(std::num::NonZeroU8);

impl Reg {
    pub const LIMIT: usize = 64;
    const PER_CLASS: u8 = 32;

    #[inline]
    pub const fn new(class: Class, number: u8) -> Reg {
        Reg::from_index(class as u8 * Reg::PER_CLASS + number)
    }

    #[inline]
    const fn from_index(index: u8) -> Reg {
        Reg(std::num::NonZeroU8::new(index | 0x80).unwrap())
    }

    /// A number below [`Reg::LIMIT`].
    #[inline]
    pub const fn index(self) -> usize {
        self.0.get() as usize % Reg::LIMIT
    }

    /// Its number within its class.
    #[inline]
    pub const fn number(self) -> usize {
        self.index() % Reg::PER_CLASS as usize
    }

    #[inline]
    pub const fn class(self) -> Class {
        if self.index() < Reg::PER_CLASS as usize { Class::Int } else { Class::Float }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(u64);

impl RegSet {
    pub const EMPTY: RegSet = RegSet(0);

    pub const fn of(regs: &[Reg]) -> RegSet {
        match regs {
            [] => RegSet::EMPTY,
            [first, rest @ ..] => RegSet::of(rest).with(*first),
        }
    }

    /// The first `count` registers of a class.
    #[inline]
    pub const fn first_of(class: Class, count: u8) -> RegSet {
        RegSet(((1 << count) - 1) << Reg::new(class, 0).index())
    }

    #[inline]
    pub const fn with(self, reg: Reg) -> RegSet {
        RegSet(self.0 | 1 << reg.index())
    }

    #[inline]
    pub const fn without(self, reg: Reg) -> RegSet {
        RegSet(self.0 & !(1 << reg.index()))
    }

    #[inline]
    pub const fn union(self, other: RegSet) -> RegSet {
        RegSet(self.0 | other.0)
    }

    #[inline]
    pub const fn minus(self, other: RegSet) -> RegSet {
        RegSet(self.0 & !other.0)
    }

    #[inline]
    pub fn in_class(self, class: Class) -> RegSet {
        self & RegSet::first_of(class, Reg::PER_CLASS)
    }

    #[inline]
    pub fn insert(&mut self, reg: Reg) {
        *self = self.with(reg);
    }

    #[inline]
    pub fn remove(&mut self, reg: Reg) {
        *self = self.without(reg);
    }

    #[inline]
    pub fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.index() & 1 != 0
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The member that the target likes best.
    #[inline]
    pub fn first(self) -> Option<Reg> {
        (self.0 != 0).then(|| Reg::from_index(self.0.trailing_zeros() as u8))
    }

    /// This set, or `fallback` if it is empty.
    #[inline]
    pub fn or(self, fallback: RegSet) -> RegSet {
        if self.is_empty() { fallback } else { self }
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || {
            let reg = self.first()?;
            self.0 &= self.0 - 1;
            Some(reg)
        })
    }
}

impl BitOr for RegSet {
    type Output = RegSet;

    #[inline]
    fn bitor(self, other: RegSet) -> RegSet {
        self.union(other)
    }
}

impl BitOrAssign for RegSet {
    #[inline]
    fn bitor_assign(&mut self, other: RegSet) {
        *self = self.union(other);
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;

    #[inline]
    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }
}

impl Sub for RegSet {
    type Output = RegSet;

    #[inline]
    fn sub(self, other: RegSet) -> RegSet {
        self.minus(other)
    }
}

impl SubAssign for RegSet {
    #[inline]
    fn sub_assign(&mut self, other: RegSet) {
        *self = self.minus(other);
    }
}
