//! Compares xlower with clang on random C programs from csmith.

mod command;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::command::{command, run};

const GENEROUS_SECONDS: &str = "120";
/// How `timeout` says that it stopped the command.
const TIMED_OUT: i32 = 124;

#[derive(Parser)]
#[command(bin_name = "cargo run --profile campaign --example csmith --")]
struct Options {
    /// How many programs to compare
    #[arg(long, default_value_t = 200)]
    count: usize,
    #[arg(long, default_value_t = 1)]
    first_seed: u64,
    /// Compile for AArch64, and run under qemu
    #[arg(long)]
    aarch64: bool,
    /// Where csmith.h is
    #[arg(long, default_value = "/usr/include/csmith")]
    headers: PathBuf,
    /// Options for csmith, such as --max-funcs 4
    #[arg(last = true)]
    csmith: Vec<String>,
}

enum Verdict {
    Agrees,
    Endless,
    Differs(anyhow::Error),
}

/// The programs for one target.
struct Machine {
    triple: &'static str,
    linker: &'static str,
    /// What goes before a program's name to run it.
    emulator: &'static [&'static str],
    /// Many of csmith's programs never end, and nearly all the others end at once. One that takes clang's
    /// build longer than this is dropped.
    reference_seconds: &'static str,
}

const X86_64: Machine =
    Machine { triple: "--target=x86_64-linux-gnu", linker: "cc", emulator: &[], reference_seconds: "0.3" };
const AARCH64: Machine = Machine {
    triple: "--target=aarch64-linux-gnu",
    linker: "aarch64-linux-gnu-gcc",
    emulator: &["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
    reference_seconds: "0.6",
};

struct Campaign {
    options: Options,
    machine: Machine,
    /// The directory of xopt and xllc.
    tools: PathBuf,
    next_seed: AtomicU64,
    started: AtomicUsize,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let (next_seed, machine) = (options.first_seed.into(), if options.aarch64 { AARCH64 } else { X86_64 });
    let campaign = Campaign { options, machine, tools: build_tools()?, next_seed, started: 0.into() };
    let threads = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let failed = std::thread::scope(|scope| -> Result<usize> {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(|| campaign.work())).collect();
        workers.into_iter().map(|worker| worker.join().expect("a worker panicked")).sum()
    })?;
    println!("{} passed, {failed} failed", campaign.options.count - failed);
    ensure!(failed == 0, "xlower and clang differ");
    Ok(())
}

/// Cargo does not build a package's programs for its examples.
fn build_tools() -> Result<PathBuf> {
    let this = std::env::current_exe()?;
    let tools = this.ancestors().nth(2).context("this is not in cargo's folder of examples")?;
    let folder = tools.file_name().unwrap_or_default();
    let profile = if folder == "debug" { "dev".as_ref() } else { folder };
    let flags = [
        "--bins",
        // Otherwise the dependencies get other features than this program's, and are all built again.
        "--example=csmith",
        "--manifest-path",
        env!("CARGO_MANIFEST_PATH"),
    ];
    run(command!(env!("CARGO"), "build", "--profile", profile; flags))?;
    Ok(tools.to_owned())
}

impl Campaign {
    /// Compares programs until enough have been started, and returns how many of them differ.
    fn work(&self) -> Result<usize> {
        let mut failed = 0;
        while self.started.fetch_add(1, Ordering::Relaxed) < self.options.count {
            loop {
                let seed = self.next_seed.fetch_add(1, Ordering::Relaxed);
                let scratch = tempfile::Builder::new().prefix(&format!("csmith-{seed}-")).tempdir()?;
                match self.compare(seed, scratch.path())? {
                    Verdict::Endless => continue,
                    Verdict::Agrees => println!("seed {seed}: agrees"),
                    Verdict::Differs(error) => {
                        failed += 1;
                        println!("seed {seed}: see {}\n{error:#}", scratch.keep().display());
                    }
                }
                break;
            }
        }
        Ok(failed)
    }

    /// An error here is not xlower's, and ends the campaign.
    fn compare(&self, seed: u64, scratch: &Path) -> Result<Verdict> {
        let source = scratch.join("program.c");
        let mut csmith =
            command!("csmith", "--seed", seed.to_string(), "--output", source; &self.options.csmith);
        csmith.current_dir(scratch);
        run(csmith)?;

        let unoptimized = self.translate(&source, "-O0")?;
        let reference = scratch.join("reference");
        run(command!("clang-22", self.machine.triple, "-w", unoptimized, "-o", reference))?;
        let ended = command!("timeout", self.machine.reference_seconds; self.machine.emulator; [&reference])
            .output()?;
        if ended.status.code() == Some(TIMED_OUT) {
            return Ok(Verdict::Endless);
        }
        ensure!(ended.status.success(), "seed {seed}: clang's build ended with {}", ended.status);
        let expected = String::from_utf8(ended.stdout)?;
        let modules = [unoptimized, self.translate(&source, "-O2")?];
        let outcome = modules.iter().try_for_each(|module| self.check(module, &expected));
        Ok(outcome.map_or_else(Verdict::Differs, |()| Verdict::Agrees))
    }

    /// Gives the file of LLVM's IR.
    fn translate(&self, source: &Path, level: &str) -> Result<PathBuf> {
        let module = source.with_file_name(format!("clang{level}.ll"));
        let flags = [level, "-S", "-emit-llvm", "-w", "-fPIC"];
        run(
            command!("clang-22", self.machine.triple, "-I", self.options.headers, source, "-o", module; flags),
        )?;
        Ok(module)
    }

    fn check(&self, module: &Path, expected: &str) -> Result<()> {
        let lir = module.with_extension("lir");
        run(command!("timeout", GENEROUS_SECONDS, self.tools.join("xopt"), module, "-o", lir))?;
        for level in ["-O0", "-O1", "-O2"] {
            let program = module.with_extension(format!("xllc{level}"));
            let (xllc, object) = (self.tools.join("xllc"), program.with_added_extension("o"));
            run(command!("timeout", GENEROUS_SECONDS, xllc, lir, level, "-check-allocation", "-o", object))?;
            run(command!(self.machine.linker, object, "-o", program))?;
            let output = run(command!("timeout", GENEROUS_SECONDS; self.machine.emulator; [&program]))?;
            ensure!(output == expected, "{} printed {output:?} instead of {expected:?}", program.display());
        }
        Ok(())
    }
}
