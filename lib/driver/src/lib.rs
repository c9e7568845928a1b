//! The steps that the tools are made of: reading a module, running passes, and showing errors.
//! Text comes in and goes out as values; files are the caller's business.

mod compile;
mod debug;
mod passes;
mod pipeline;
mod read;
mod render;
pub mod runtime;
mod source;
mod stream;
mod verified;

pub use compile::{CompileOptions, Compiled, MODEL_REGISTERS, compile, compile_text};
pub use debug::{DebugOptions, TextLines};
pub use passes::{Nesting, PASSES, Pass};
pub use pipeline::{OptLevel, PassRun, Pipeline};
pub use read::{read, read_without_llvm_positions};
pub use render::{Color, render, render_remarks};
pub use source::Source;
pub use verified::{Invalid, Verified, diagnose, verify};
pub use xlower_codegen::Stage;
pub use xlower_ir::{Cpu, Target};
pub use xlower_syntax::{print, write};
