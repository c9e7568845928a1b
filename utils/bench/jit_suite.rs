//! How soon the JIT gets code running: as a command beside lli, and in this process through the library.

use std::fs;
use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xlower::ir::{Convention, IntCond, Level, Module, Opcode, Signature, Type};
use xlower::jit::{Jit, JitOptions};
use xlower::{OptLevel, build};

use crate::Options;
use crate::command::command;
use crate::measure::interleaved_printing;
use crate::table::{Ratio, Table};

const HELLO: &str = r#"@text = private constant [6 x i8] c"hello\00"
declare i32 @puts(ptr)
define i32 @main() {
  call i32 @puts(ptr @text)
  ret i32 0
}
"#;

/// Start-up is short enough to be noisy, and to be run this many times more often.
const START_UP_REPEATS: NonZeroUsize = NonZeroUsize::new(20).unwrap();
const WARM_UP_ROUNDS: u64 = 1_000;
const ROUNDS: u64 = 100_000;

pub fn names() -> Vec<&'static str> {
    vec!["hello", "define_call_free"]
}

pub fn run(options: &Options) -> Result<()> {
    if options.selects("hello") {
        hello(options.checked_runs().saturating_mul(START_UP_REPEATS))?;
    }
    if options.selects("define_call_free") {
        define_call_free()?;
    }
    Ok(())
}

fn hello(runs: NonZeroUsize) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let source = scratch.path().join("hello.ll");
    fs::write(&source, HELLO)?;
    let commands = vec![command!(env!("CARGO_BIN_EXE_xrun"), source), command!("lli-22", source)];
    let costs = interleaved_printing("hello\n", commands, runs)?;
    let mut table = Table::new("Hello, from start to exit (ms)", &["xrun", "lli"], &[Ratio("lli", "xrun")]);
    table.add("CPU", &[costs[0].cpu_ms, costs[1].cpu_ms]);
    table.add("wall", &[costs[0].wall_ms, costs[1].wall_ms]);
    print!("{table}");
    Ok(())
}

fn define_call_free() -> Result<()> {
    let title = "100,000 rounds of building, compiling, calling and freeing ten instructions";
    let mut table = Table::new(title, &["microseconds a round", "KiB before", "KiB after"], &[]);
    for (name, level, opt_level) in [
        ("LIR, -O0", Level::Lir, OptLevel::O0),
        ("LIR, -O1", Level::Lir, OptLevel::O1),
        ("BIR, -O1", Level::Bir, OptLevel::O1),
        ("CIR, -O1", Level::Cir, OptLevel::O1),
        ("CIR, -O2", Level::Cir, OptLevel::O2),
    ] {
        let jit = Jit::new(JitOptions { opt_level, ..JitOptions::default() })?;
        (0..WARM_UP_ROUNDS).try_for_each(|number| round(&jit, level, number))?;
        let (before, start) = (resident_kib()?, Instant::now());
        (0..ROUNDS).try_for_each(|number| round(&jit, level, number))?;
        table.add(name, &[start.elapsed().as_secs_f64() * 1e6 / ROUNDS as f64, before, resident_kib()?]);
    }
    print!("{table}");
    Ok(())
}

/// Each round's function has another name and another constant.
#[expect(unsafe_code)]
fn round(jit: &Jit, level: Level, number: u64) -> Result<()> {
    let (mut module, name) = (Module::new(level), format!("f{number}"));
    build::define(
        &mut module,
        &name,
        &Signature::new(Convention::Cbx, &[Type::I64; 2], &[Type::I64]),
        |build| {
            let (a, b) = (build.param(0), build.param(1));
            let (sum, product) = (build.binary_with(Opcode::Add, a, number), build.binary(Opcode::Mul, a, b));
            let (mixed, shifted) =
                (build.binary(Opcode::Xor, sum, product), build.binary_with(Opcode::Shl, b, 3));
            let (difference, is_less) =
                (build.binary(Opcode::Sub, mixed, shifted), build.icmp(IntCond::Ult, a, b));
            let chosen = build.select(is_less, difference, sum);
            let masked = build.binary_with(Opcode::And, chosen, 0xffff_ffff);
            let result = build.binary(Opcode::Add, masked, b);
            build.return_values(&[result]);
        },
    );
    let id = jit.add(xlower::verify(module)?)?;
    // SAFETY: it only computes, and has returned before it is removed.
    let result: u64 = unsafe {
        let result = jit.function(&name)?.call((3u64, 5u64))?;
        jit.remove(id)?;
        result
    };
    ensure!(result == (((3 + number) ^ 15).wrapping_sub(40) & 0xffff_ffff) + 5, "{name} gave {result}");
    Ok(())
}

fn resident_kib() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("there is no VmRSS")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}
