//! The machine that programs are compiled for, and how they are built and started for it.

use std::path::Path;
use std::process::Command;

use xlower_ir::Target;

use crate::command::command;

/// What `XLOWER_TARGET` names. Programs for AArch64 run under qemu.
pub fn target() -> Option<Target> {
    std::env::var("XLOWER_TARGET")
        .ok()
        .map(|name| Target::from_name(&name).expect("XLOWER_TARGET names a target"))
}

pub fn is_emulated() -> bool {
    target() == Some(Target::AArch64)
}

pub fn c_compiler() -> &'static str {
    if is_emulated() { "aarch64-linux-gnu-gcc" } else { "cc" }
}

/// `cc` or a clang, as a cross compiler if need be.
pub fn cross_compiler(compiler: &str) -> Command {
    match compiler {
        "cc" => Command::new(c_compiler()),
        _ if is_emulated() => command!(compiler, "--target=aarch64-linux-gnu"),
        _ => Command::new(compiler),
    }
}

pub fn command(program: &Path) -> Command {
    match is_emulated() {
        true => command!("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", program),
        false => Command::new(program),
    }
}
