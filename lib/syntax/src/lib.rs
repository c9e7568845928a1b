//! The text of CIR, BIR and LIR: [`parse`] reads it and [`print`] writes it.
//!
//! No syntax tree is built for code: the grammar's actions append straight to a function. Reading
//! resolves names and gives literals their types; whatever else can be wrong is the verifier's to find.

mod lexer;
mod printer;
mod quoting;
mod reader;
mod scope;
mod syntax_error;
mod tail_calls;

/// Generated from `grammar.lalrpop`; see `build.rs`.
#[allow(clippy::all, unused_mut, unused_imports, unreachable_patterns)]
mod grammar {
    macro_rules! terminals {
        ($($terminal:literal,)*) => { crate::syntax_error::split_terminals(concat!($($terminal, "\n"),*)) };
    }

    include!(concat!(env!("OUT_DIR"), "/parser.rs"));
}

pub use lexer::opening_level;
pub use printer::{Labels, print, print_body, write};
pub use reader::{Functions, NameStore, Outline, parse};
