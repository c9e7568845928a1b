//! Selection rules, and the macro that they are written in.

use super::Selector;
use crate::Target;
use std::collections::BTreeSet;
use std::sync::Mutex;
use xlower_ir::{Inst, Opcode};
use xlower_machine::Cond;

/// Instructions plus memory accesses, or what a processor's table makes of them. It only ranks choices.
pub type Cost = u32;

/// A pattern and the code for it. Emitting gives a `T`.
pub struct Rule<T> {
    pub name: &'static str,
    pub roots: &'static [Opcode],
    /// `None` if the pattern or its guard does not match.
    pub cost: fn(&Selector, Inst) -> Option<Cost>,
    pub emit: fn(&mut Selector, Inst) -> T,
}

/// A target's rules, indexed by root opcode.
pub struct Rules {
    values: Vec<Vec<&'static Rule<()>>>,
    flags: Vec<Vec<&'static Rule<Cond>>>,
    used: Option<Mutex<BTreeSet<&'static str>>>,
}

fn by_root<T>(rules: impl Iterator<Item = &'static Rule<T>>) -> Vec<Vec<&'static Rule<T>>> {
    let mut index = vec![Vec::new(); Opcode::ALL.len()];
    rules.for_each(|rule| rule.roots.iter().for_each(|&root| index[root as usize].push(rule)));
    index
}

impl Rules {
    pub fn new(target: &Target) -> Rules {
        Rules {
            values: by_root(target.rules.iter().copied().flatten()),
            flags: by_root(target.flag_rules.iter()),
            used: None,
        }
    }

    #[inline]
    pub fn for_value(&self, opcode: Opcode) -> &[&'static Rule<()>] {
        &self.values[opcode as usize]
    }

    #[inline]
    pub fn for_flags(&self, opcode: Opcode) -> &[&'static Rule<Cond>] {
        &self.flags[opcode as usize]
    }

    /// Starts keeping the names of the rules that fire.
    pub fn record_uses(&mut self) {
        self.used = Some(Mutex::default());
    }

    #[inline]
    pub(super) fn note_use(&self, name: &'static str) {
        if let Some(used) = &self.used {
            used.lock().expect("no thread panics while recording").insert(name);
        }
    }

    /// The rules that have not fired since [`Rules::record_uses`].
    pub fn unused(&self) -> BTreeSet<&'static str> {
        let used =
            self.used.as_ref().map(|used| used.lock().expect("no thread panics while recording").clone());
        let names = self
            .values
            .iter()
            .flatten()
            .map(|rule| rule.name)
            .chain(self.flags.iter().flatten().map(|rule| rule.name));
        &names.collect() - &used.unwrap_or_default()
    }
}

/// Builds a table of [`Rule`]s. The first line names the selector, the matched instruction and its
/// data, for guards and actions to use. Each row is
///
/// ```text
/// name: Opcode | Opcode [patterns of the leading arguments] if guard => cost, action;
/// ```
///
/// | pattern | matches | binds |
/// |---|---|---|
/// | `(reg a)` | anything, at the cost of computing it | the value |
/// | `(any a)` | anything, for the action to deal with | the value |
/// | `(int k)` | a constant | its signed value; an `i1` is 0 or 1 |
/// | `(is 0)` | that constant | nothing |
/// | `(load m)` | a plain load that may be absorbed | its address |
/// | `(Shl p q)`, `(Shl @ d p q)` | such an instruction that may be absorbed | its data, as `d` |
#[macro_export]
macro_rules! rules {
    ($s:ident, $inst:ident, $data:ident;
     $($name:ident: $($root:ident)|+ [$($pattern:tt)*] $(if $guard:expr)? => $cost:expr, $action:expr;)*) => {
        &[$({
            #[allow(unused, reason = "a rule need not use all that it binds")]
            #[allow(clippy::question_mark, reason = "the same patterns serve `emit`, which returns no option")]
            fn cost($s: &$crate::Selector, $inst: ::xlower_ir::Inst) -> Option<$crate::Cost> {
                let ($data, mut total) = ($s.function.data($inst), 0);
                $crate::match_args!($s, total, { return None }, $inst, 0, $($pattern)*);
                $(if !$guard { return None; })?
                Some(total + $cost)
            }
            #[allow(unused, reason = "a rule need not use all that it binds")]
            let emit = |$s: &mut $crate::Selector, $inst: ::xlower_ir::Inst| {
                let ($data, mut total) = ($s.function.data($inst), 0);
                $crate::match_args!($s, total, { unreachable!("the rule matched before") }, $inst, 0, $($pattern)*);
                $action
            };
            $crate::Rule { name: stringify!($name), roots: &[$(::xlower_ir::Opcode::$root),+], cost, emit }
        }),*]
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! match_args {
    ($s:ident, $total:ident, $fail:block, $inst:ident, $index:expr,) => {};
    ($s:ident, $total:ident, $fail:block, $inst:ident, $index:expr, $first:tt $($rest:tt)*) => {
        let value = $s.function.args($inst)[$index];
        $crate::match_value!($s, $total, $fail, value, $first);
        $crate::match_args!($s, $total, $fail, $inst, $index + 1, $($rest)*);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! match_value {
    ($s:ident, $total:ident, $fail:block, $value:ident, (reg $name:ident)) => {
        let $name = $value;
        $total += $s.cost_of($value);
    };
    ($s:ident, $total:ident, $fail:block, $value:ident, (any $name:ident)) => {
        let $name = $value;
    };
    ($s:ident, $total:ident, $fail:block, $value:ident, (int $name:ident)) => {
        let Some($name) = $s.int($value) else $fail;
    };
    ($s:ident, $total:ident, $fail:block, $value:ident, (is $constant:expr)) => {
        if $s.int($value) != Some($constant) $fail
    };
    ($s:ident, $total:ident, $fail:block, $value:ident, (load $name:ident)) => {
        let Some($name) = $s.inner_load($value) else $fail;
    };
    ($s:ident, $total:ident, $fail:block, $value:ident, ($opcode:ident @ $name:ident $($pattern:tt)*)) => {
        let Some(inner) = $s.inner($value) else $fail;
        let $name = $s.function.data(inner);
        if $name.opcode != ::xlower_ir::Opcode::$opcode $fail
        $crate::match_args!($s, $total, $fail, inner, 0, $($pattern)*);
    };
    ($s:ident, $total:ident, $fail:block, $value:ident, ($opcode:ident $($pattern:tt)*)) => {
        $crate::match_value!($s, $total, $fail, $value, ($opcode @ data $($pattern)*));
    };
}
