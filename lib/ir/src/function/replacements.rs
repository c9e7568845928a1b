//! Redirecting the uses of values. There are no use lists: a pass notes its replacements as it
//! goes, and one sweep over the operands applies them all.

use super::{Function, Value, ValueKind};
use crate::Name;
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

#[derive(Default)]
pub struct Replacements {
    new_values: SecondaryMap<Value, PackedOption<Value>>,
    replaced: Vec<Value>,
}

impl Replacements {
    /// Notes that every use of `old` is to become `new`, or whatever replaces `new`.
    pub fn insert(&mut self, old: Value, new: Value) {
        debug_assert!(self.resolve(new) != old, "a value cannot replace itself");
        self.new_values[old] = new.into();
        self.replaced.push(old);
    }

    /// What `value` will have become.
    #[inline]
    pub fn resolve(&mut self, value: Value) -> Value {
        let mut last = value;
        while let Some(next) = self.new_values[last].expand() {
            last = next;
        }
        // Shorten the chain, or a long one would make this quadratic.
        let mut link = value;
        while link != last {
            link = std::mem::replace(&mut self.new_values[link], last.into()).unwrap();
        }
        last
    }

    /// Rewrites the function and forgets the replacements. An unnamed value inherits the name
    /// of the one that it replaces.
    pub fn apply(&mut self, function: &mut Function) {
        if self.replaced.is_empty() {
            return;
        }
        for operand in function.operands.items_mut() {
            *operand = self.resolve(*operand);
        }
        while let Some(old) = self.replaced.pop() {
            let name = function.values[old].name;
            let new = &mut function.values[self.resolve(old)];
            if new.name == Name::NONE && new.kind != ValueKind::Constant {
                new.name = name;
            }
        }
        self.new_values.clear();
    }
}
