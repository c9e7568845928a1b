//! A compiler back end for people who implement languages.

pub use xlower_driver::*;
pub use xlower_ir as ir;
