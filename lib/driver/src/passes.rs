//! The registry of passes, which the tools and their help text read.

use xlower_ir::{Function, Module};

#[derive(Debug)]
pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    pub(crate) body: Body,
}

#[derive(Debug)]
pub(crate) enum Body {
    EachFunction(fn(&mut Function)),
    Module(fn(&mut Module)),
    /// Changes nothing, and gives text for the user.
    Report(fn(&Module) -> String),
}

pub static PASSES: &[Pass] = &[
    Pass {
        name: "dce",
        summary: "Remove instructions and block parameters that nothing observable needs",
        body: Body::EachFunction(xlower_opt::dce::run),
    },
    Pass {
        name: "remove-unreachable",
        summary: "Remove blocks that no path from the entry reaches",
        body: Body::EachFunction(xlower_opt::remove_unreachable::run),
    },
    Pass {
        name: "lower-asm",
        summary: "Turn each block of inline assembly whose every line is recognized into portable operations",
        body: Body::Module(xlower_bir::lower_asm),
    },
    Pass {
        name: "lower-data",
        summary: "Turn objects, globals and roots into allocation, loads and stores, with the write barrier",
        body: Body::Module(xlower_bir::lower_data),
    },
    Pass {
        name: "lower-control",
        summary: "Turn prompts and continuations into calls of functions that work on the stack",
        body: Body::Module(xlower_bir::lower_control),
    },
    Pass {
        name: "lower-frames",
        summary: "Turn addressable frames into traced slots and barriers",
        body: Body::Module(xlower_bir::lower_frames),
    },
    Pass {
        name: "lower-calls",
        summary: "Turn BIR into LIR, by spelling out the frames of calls and returns",
        body: Body::Module(xlower_bir::lower_calls),
    },
    Pass {
        name: "print-frames",
        summary: "Show each call's resume block and saved values on standard error",
        body: Body::Report(xlower_bir::print_frames),
    },
];

/// What `-O2` runs. Uses in unreachable blocks would keep values alive, so those go first.
pub(crate) const OPTIMIZER: &[&str] = &["remove-unreachable", "dce"];

pub(crate) const BIR_TO_LIR: &[&str] = &["lower-calls"];

impl Pass {
    pub fn named(name: &str) -> Option<&'static Pass> {
        PASSES.iter().find(|pass| pass.name == name)
    }
}
