//! The registry of passes, which the tools and their help text read.

use std::ops::RangeInclusive;
use xlower_cir::Remarks;
use xlower_ir::{Function, Level, Module};

#[derive(Debug)]
pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    /// The levels that it works on. It leaves a lower one as it is, and a higher one is lowered first.
    pub(crate) levels: RangeInclusive<Level>,
    /// What must have run before it.
    pub(crate) needs: &'static [&'static str],
    pub(crate) body: Body,
}

#[derive(Debug)]
pub(crate) enum Body {
    EachFunction(fn(&mut Function)),
    Module(fn(&mut Module)),
    Remarking(fn(&mut Module, &mut Remarks)),
    /// Changes nothing, and gives text for the user.
    Report(fn(&Module) -> String),
}

const CIR: RangeInclusive<Level> = Level::Cir..=Level::Cir;
const BIR: RangeInclusive<Level> = Level::Bir..=Level::Lir;
const ANY: RangeInclusive<Level> = Level::Cir..=Level::Lir;

pub static PASSES: &[Pass] = &[
    Pass {
        name: "handler-kinds",
        summary: "Write down each handler's kind, and remove code that cannot be reached",
        levels: CIR,
        needs: &[],
        body: Body::Module(xlower_cir::handler_kinds),
    },
    Pass {
        name: "contify",
        summary: "Turn each nested function that always returns to one place into a continuation",
        levels: CIR,
        needs: &[],
        body: Body::Module(xlower_cir::contify),
    },
    Pass {
        name: "infer-control",
        summary: "Mark the calls that no continuation is captured across, and those that return at most once",
        levels: CIR,
        needs: &[],
        body: Body::Module(xlower_cir::infer_control),
    },
    Pass {
        name: "promote-variables",
        summary: "Turn the variables that need no location into SSA values",
        levels: CIR,
        needs: &["infer-control"],
        body: Body::Remarking(xlower_cir::promote_variables),
    },
    Pass {
        name: "static-links",
        summary: "Have nested functions reach outer values through a chain of frames, where that is safe",
        levels: CIR,
        needs: &["infer-control"],
        body: Body::Remarking(xlower_cir::static_links),
    },
    Pass {
        name: "displays",
        summary: "Have nested functions reach outer values through a table of frames, where that is safe",
        levels: CIR,
        needs: &["infer-control"],
        body: Body::Remarking(xlower_cir::displays),
    },
    Pass {
        name: "auto-links",
        summary: "Give static links only to the nested functions that would be costly to lift",
        levels: CIR,
        needs: &["infer-control"],
        body: Body::Remarking(xlower_cir::auto_links),
    },
    Pass {
        name: "lambda-lift",
        summary: "Move known nested functions to the top level, with outer values as arguments",
        levels: CIR,
        needs: &["infer-control"],
        body: Body::Remarking(xlower_cir::lambda_lift),
    },
    Pass {
        name: "convert-closures",
        summary: "Move nested functions to the top level, with outer values in flat records",
        levels: CIR,
        needs: &[],
        body: Body::Module(xlower_cir::convert_closures),
    },
    Pass {
        name: "lower-cir",
        summary: "Turn CIR into BIR, by lowering data and prompts and erasing types",
        levels: CIR,
        needs: &[],
        body: Body::Module(xlower_cir::lower_cir),
    },
    Pass {
        name: "print-escapes",
        summary: "Show who uses each variable and nested function, and where it can live, on standard error",
        levels: CIR,
        needs: &["infer-control"],
        body: Body::Report(xlower_cir::print_escapes),
    },
    Pass {
        name: "dce",
        summary: "Remove instructions and block parameters that nothing observable needs",
        levels: ANY,
        needs: &[],
        body: Body::EachFunction(xlower_opt::dce::run),
    },
    Pass {
        name: "remove-unreachable",
        summary: "Remove blocks that no path from the entry reaches",
        levels: ANY,
        needs: &[],
        body: Body::EachFunction(xlower_opt::remove_unreachable::run),
    },
    Pass {
        name: "lower-asm",
        summary: "Turn each block of inline assembly whose every line is recognized into portable operations",
        levels: ANY,
        needs: &[],
        body: Body::Module(xlower_bir::lower_asm),
    },
    Pass {
        name: "lower-data",
        summary: "Turn objects, globals and roots into allocation, loads and stores, with the write barrier",
        levels: BIR,
        needs: &[],
        body: Body::Module(xlower_bir::lower_data),
    },
    Pass {
        name: "lower-control",
        summary: "Turn prompts and continuations into calls of functions that work on the stack",
        levels: BIR,
        needs: &[],
        body: Body::Module(xlower_bir::lower_control),
    },
    Pass {
        name: "lower-frames",
        summary: "Turn addressable frames into traced slots and barriers",
        levels: BIR,
        needs: &[],
        body: Body::Module(xlower_bir::lower_frames),
    },
    Pass {
        name: "lower-calls",
        summary: "Turn BIR into LIR, by spelling out the frames of calls and returns",
        levels: BIR,
        needs: &[],
        body: Body::Module(xlower_bir::lower_calls),
    },
    Pass {
        name: "print-frames",
        summary: "Show each call's resume block and saved values on standard error",
        levels: BIR,
        needs: &[],
        body: Body::Report(xlower_bir::print_frames),
    },
];

/// What `-O2` runs. Uses in unreachable blocks would keep values alive, so those go first.
pub(crate) const OPTIMIZER: &[&str] = &["remove-unreachable", "dce"];

/// Any change to CIR could alter what its text says of a handler's kind, so this comes before all else.
pub(crate) const FIRST_ON_CIR: &str = "handler-kinds";

xlower_ir::keyword_enum! {
    /// How CIR's nested functions reach outer variables.
    Nesting {
        /// The cheapest safe way for each.
        Auto "auto",
        StaticLink "static-link",
        Display "display",
        LambdaLift "lambda-lift",
        Closure "closure",
    }
}

impl Nesting {
    /// The passes that take a module from `level` to the next.
    pub(crate) fn lowering(self, level: Level) -> Vec<&'static str> {
        let own: &[&str] = match self {
            Nesting::Auto => &["auto-links", "lambda-lift"],
            Nesting::StaticLink => &["static-links"],
            Nesting::Display => &["displays"],
            Nesting::LambdaLift => &["lambda-lift"],
            Nesting::Closure => &[],
        };
        match level {
            // What a contified function captured is its parent's own again, and so may be promoted.
            Level::Cir => {
                [&["contify", "promote-variables"], own, &["convert-closures", "lower-cir"]].concat()
            }
            Level::Bir => vec!["lower-calls"],
            Level::Lir => Vec::new(),
        }
    }
}

impl Pass {
    pub fn named(name: &str) -> Option<&'static Pass> {
        PASSES.iter().find(|pass| pass.name == name)
    }
}
