#![doc = include_str!("../docs/library.md")]

pub use xlower_driver::{
    Color, CompileOptions, Compiled, Cpu, DebugOptions, Invalid, MODEL_REGISTERS, Nesting, OptLevel, PASSES,
    Pass, PassRun, Pipeline, Source, Stage, Target, TextLines, Verified, compile, compile_text, print, read,
    read_without_llvm_positions, render, render_remarks, verify, write,
};

pub use xlower_builder as build;
pub use xlower_interp as interpreter;
pub use xlower_ir as ir;

#[doc = include_str!("../docs/jit.md")]
pub mod jit {
    pub use xlower_jit::*;
}
