//! The registry of passes, which the tools and their help text read.

use std::ops::RangeInclusive;
use xlower_cir::{Budget, Remarks};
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
    EachFunction(fn(&mut Function, &Module)),
    Module(fn(&mut Module)),
    /// Says whether it has made work for other passes.
    Enabling(fn(&mut Module, &mut Budget) -> bool),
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
        name: "shrink",
        summary: "Fold, take known constructors apart and drop what is unused, in nested functions too",
        levels: CIR,
        needs: &[],
        body: Body::Enabling(xlower_cir::shrink),
    },
    Pass {
        name: "specialize-closures",
        summary: "Copy a function into a caller that gives it known closures",
        levels: CIR,
        needs: &[],
        body: Body::Enabling(xlower_cir::specialize_closures),
    },
    Pass {
        name: "inline-closures",
        summary: "Inline known closures that are small, or called once",
        levels: CIR,
        needs: &[],
        body: Body::Enabling(xlower_cir::inline_closures),
    },
    Pass {
        name: "resume-directly",
        summary: "Remove a prompt whose every `control` can be inlined into its body, and resume by jumps and calls",
        levels: CIR,
        needs: &[],
        body: Body::Enabling(xlower_cir::resume_directly),
    },
    Pass {
        name: "specialize-handlers",
        summary: "Copy functions into the prompts that surround them, to call handlers directly, and remove idle prompts",
        levels: CIR,
        needs: &[],
        body: Body::Enabling(xlower_cir::specialize_handlers),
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
        body: Body::EachFunction(|function, _| xlower_opt::dce::run(function)),
    },
    Pass {
        name: "remove-unreachable",
        summary: "Remove blocks that no path from the entry reaches",
        levels: ANY,
        needs: &[],
        body: Body::EachFunction(|function, _| xlower_opt::remove_unreachable::run(function)),
    },
    Pass {
        name: "replace-aggregates",
        summary: "Turn stack slots, and heap objects that do not escape, into SSA values",
        levels: BIR,
        needs: &[],
        body: Body::EachFunction(xlower_opt::aggregates::run),
    },
    Pass {
        name: "simplify",
        summary: "Fold, apply algebraic rules, share equal values, forward loads and drop needless stores",
        levels: BIR,
        needs: &[],
        body: Body::EachFunction(xlower_opt::simplify::run),
    },
    Pass {
        name: "propagate-constants",
        summary: "Find the values that are constant on every path that can be taken",
        levels: BIR,
        needs: &[],
        body: Body::EachFunction(xlower_opt::constants::run),
    },
    Pass {
        name: "simplify-cfg",
        summary: "Decide known branches, thread jumps, and drop needless blocks and parameters",
        levels: BIR,
        needs: &[],
        body: Body::EachFunction(xlower_opt::cfg::simplify),
    },
    Pass {
        name: "convert-branches",
        summary: "Turn small branches that only choose values into `select`",
        levels: BIR,
        needs: &[],
        body: Body::EachFunction(xlower_opt::cfg::convert_branches),
    },
    Pass {
        name: "tail-loops",
        summary: "Turn a function's tail calls of itself into a loop, with an accumulator if they need one",
        levels: BIR,
        needs: &[],
        body: Body::EachFunction(xlower_opt::tail_loops::run),
    },
    Pass {
        name: "inline-base-cases",
        summary: "Test for a base case before a function calls itself",
        levels: BIR,
        needs: &[],
        body: Body::EachFunction(xlower_opt::recursion::inline_base_cases),
    },
    Pass {
        name: "widen-counters",
        summary: "Make an `i64` of a loop counter that is extended to one and cannot wrap",
        levels: BIR,
        needs: &[],
        body: Body::EachFunction(xlower_opt::loops::widen::run),
    },
    Pass {
        name: "rotate-loops",
        summary: "Move a loop's test to its bottom, with a copy in front",
        levels: BIR,
        needs: &[],
        body: Body::EachFunction(xlower_opt::loops::rotate::run),
    },
    Pass {
        name: "unroll-loops",
        summary: "Write out a loop of one block that runs a few times",
        levels: BIR,
        needs: &[],
        body: Body::EachFunction(xlower_opt::loops::unroll::run),
    },
    Pass {
        name: "expand-divisions",
        summary: "Divide by constants with multiplication and shifts",
        levels: BIR,
        needs: &[],
        body: Body::EachFunction(|function, _| xlower_opt::divisions::run(function)),
    },
    Pass {
        name: "hoist",
        summary: "Move what is the same on every round of a loop to before it",
        levels: BIR,
        needs: &[],
        body: Body::EachFunction(xlower_opt::loops::hoist::run),
    },
    Pass {
        name: "reduce-strength",
        summary: "Give a multiple of a loop's counter a counter of its own",
        levels: BIR,
        needs: &[],
        body: Body::EachFunction(xlower_opt::loops::reduce_strength::run),
    },
    Pass {
        name: "inline",
        summary: "Inline small functions and those called once, from the leaves up, and clean up each caller",
        levels: BIR,
        needs: &[],
        body: Body::Module(inline),
    },
    Pass {
        name: "remove-dead-params",
        summary: "Drop the parameters that a local function does not use",
        levels: BIR,
        needs: &[],
        body: Body::Module(xlower_opt::dead_params::run),
    },
    Pass {
        name: "remove-dead-symbols",
        summary: "Remove local functions and data that nothing leads to",
        levels: BIR,
        needs: &[],
        body: Body::Module(xlower_opt::dead_symbols::run),
    },
    Pass {
        name: "remove-barriers",
        summary: "Mark the stores that need no write barrier",
        levels: BIR,
        needs: &[],
        body: Body::EachFunction(xlower_bir::remove_barriers),
    },
    Pass {
        name: "merge-allocations",
        summary: "Make one `heap_alloc` of several, when nothing between them can collect",
        levels: BIR,
        needs: &[],
        body: Body::EachFunction(|function, _| xlower_bir::merge_allocations(function)),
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

/// What makes a front end's output, or a function that has had calls inlined, show its real size.
const CLEAN_UP: &[&str] = &[
    "simplify-cfg",
    "replace-aggregates",
    "simplify",
    "dce",
    "simplify-cfg",
    "simplify",
    "dce",
    "tail-loops",
];

/// What `-O2` runs on CIR, again while a pass makes work for others. Each round sees through one more layer
/// of closures or prompts.
pub(crate) const CIR_OPTIMIZER: &[&str] = &[
    "shrink",
    "contify",
    "specialize-closures",
    "inline-closures",
    "resume-directly",
    "specialize-handlers",
];
pub(crate) const MOST_CIR_ROUNDS: usize = 8;

/// What `-O2` runs on blocks. Jumps are threaded before branches turn into `select`, which would hide them. A test
/// at the top of a loop may show that its counter cannot wrap, so widening comes before rotation.
pub(crate) const OPTIMIZER: &[&[&str]] = &[
    &["remove-dead-symbols"],
    CLEAN_UP,
    &["inline", "remove-dead-symbols", "remove-dead-params"],
    &["replace-aggregates", "propagate-constants", "simplify-cfg"],
    &["convert-branches", "widen-counters", "rotate-loops", "unroll-loops", "expand-divisions", "hoist"],
    &["reduce-strength", "inline-base-cases", "simplify", "dce", "simplify-cfg", "remove-barriers"],
];

/// What `-O2` runs last, on what the lowering to LIR has spelled out.
pub(crate) const LAST_ON_LIR: &str = "merge-allocations";

fn inline(module: &mut Module) {
    let passes: Vec<&Pass> = CLEAN_UP.iter().filter_map(|name| Pass::named(name)).collect();
    let clean_up = |function: &mut Function, module: &Module| {
        for pass in &passes {
            let Body::EachFunction(run) = pass.body else { unreachable!("cleaning up is by function") };
            run(function, module);
        }
    };
    xlower_opt::inline::run(module, clean_up);
    // That has shown which closures are called, and made those calls direct.
    if module.level == Level::Bir {
        xlower_opt::inline::run(module, clean_up);
    }
}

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
