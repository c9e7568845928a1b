//! CIR, the level for front ends: its checks, its analyses, and the passes that take it to BIR.
//!
//! [`handler_kinds`] must run before any other pass, and each leaves valid CIR. The passes that put
//! things in frames or registers go by the promises on calls, so [`infer_control`] comes before them.

mod closures;
mod contify;
mod control;
mod escapes;
mod frames;
mod kinds;
mod lift;
mod lower;
mod nest;
mod optimize;
mod pin;
mod promote;
mod rebuild;
mod report;
mod tidy;
mod verify;

pub use closures::convert_closures;
pub use contify::contify;
pub use control::infer_control;
pub use frames::{auto_links, displays, static_links};
pub use kinds::handler_kinds;
pub use lift::lambda_lift;
pub use lower::lower_cir;
pub use optimize::Budget;
pub use optimize::closure_arguments::specialize_closures;
pub use optimize::handlers::specialize_handlers;
pub use optimize::inline::inline_closures;
pub use optimize::resume::resume_directly;
pub use optimize::shrink::shrink;
pub use promote::promote_variables;
pub use report::print_escapes;
pub use verify::verify;

/// Why something could not be done the cheaper way.
pub type Remarks = Vec<xlower_ir::Diagnostic>;
