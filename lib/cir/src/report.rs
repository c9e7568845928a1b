//! Prints the result of escape analysis.

use crate::escapes::{Escapes, Obstacle, TailCycles};
use crate::nest;
use std::fmt::Write;
use xlower_ir::{Module, Role};

/// A line for each variable and each `fun` statement, under the function that has it.
pub fn print_escapes(module: &Module) -> String {
    let nests = nest::all(module);
    let (cycles, mut out) = (TailCycles::new(module, &nests), String::new());
    for nest in &nests {
        let escapes = Escapes::new(module, nest, &cycles);
        let verdict = |obstacle: Option<Obstacle>| match obstacle {
            Some(obstacle) => format!("heap, since {}", obstacle.describe(module, nest)),
            None => "stack".to_owned(),
        };
        let mut variables = nest.variables.iter().peekable();
        for (fun, node) in &nest.funs {
            let (function, mut lines) = (node.code.get(module), String::new());
            while let Some(variable) = variables.next_if(|variable| variable.owner == fun) {
                let mut reasons: Vec<String> = variable
                    .users
                    .iter()
                    .map(|&user| format!("used by {}", nest.describe(module, user)))
                    .collect();
                reasons.extend(variable.is_address_taken.then(|| "address taken".to_owned()));
                reasons.extend(variable.used_as_value.map(|_| "used as a value".to_owned()));
                let name = function.value_name(function.result(variable.declaration));
                let _ = match reasons.is_empty() {
                    true => writeln!(lines, "  var `%{name}` does not escape"),
                    false => writeln!(
                        lines,
                        "  var `%{name}` escapes ({}): {}",
                        reasons.join(", "),
                        verdict(escapes.of_variable(variable))
                    ),
                };
            }
            for &child in node.children.iter().filter(|&&child| nest[child].role == Role::Function) {
                let kind = if nest[child].is_known() { "is only called" } else { "escapes" };
                let place = if nest[child].free.is_empty() {
                    "static".to_owned()
                } else {
                    verdict(escapes.of_function(nest, child))
                };
                let _ = writeln!(lines, "  fun {} {kind}: {place}", nest.describe(module, child));
            }
            if !lines.is_empty() {
                let _ = write!(out, "in {}:\n{lines}", nest.describe(module, fun));
            }
        }
    }
    out
}
