//! How often each cost table ranks two sequences of instructions as this processor does.

mod pairs;

use std::cmp::Ordering;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use self::pairs::PAIRS;
use crate::command::{self, command};
use crate::measure::interleaved;
use crate::table::Table;
use crate::{Options, executables};

const CPUS: [&str; 3] = ["generic", "x86-64-v3", "native"];
const COLUMNS: &[&str] = &[
    "first (ns)",
    "second",
    "generic, first",
    "second",
    "v3, first",
    "second",
    "native, first",
    "second",
    "tables right",
];
const COPIES: usize = 16;
const ROUNDS: usize = 2_000_000;
/// Times that are closer than this are a tie, which a table has to call a tie.
const TIE: f64 = 1.1;

pub fn names() -> Vec<&'static str> {
    vec!["rankings"]
}

pub fn run(options: &Options) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let sources = ["first.lir", "second.lir"].map(|name| scratch.path().join(name));
    fs::write(&sources[0], program(""))?;
    let overheads = costs(&sources[0])?;
    let (mut table, mut agreements) = (Table::new("Pairs of sequences", COLUMNS, &[]), [0; CPUS.len()]);
    for pair in PAIRS {
        let [first, second] = [0, 1].map(|side| -> Result<_> {
            fs::write(&sources[side], program(pair.sequences[side]))?;
            Ok((
                Command::new(executables::xlower(&sources[side], &[], scratch.path())?),
                costs(&sources[side])?,
            ))
        });
        let ((first, first_costs), (second, second_costs)) = (first?, second?);
        let times = interleaved([first, second], options.checked_runs())?;
        let mut row = times.map(|time| time.cpu_ms * 1e6 / (COPIES * ROUNDS) as f64).to_vec();
        let is_tie = row[0].max(row[1]) < TIE * row[0].min(row[1]);
        let (order, mut right) = (if is_tie { Ordering::Equal } else { row[0].total_cmp(&row[1]) }, 0.0);
        for cpu in 0..CPUS.len() {
            let both =
                [first_costs[cpu], second_costs[cpu]].map(|cost| (cost - overheads[cpu]) / COPIES as u32);
            if both[0].cmp(&both[1]) == order {
                agreements[cpu] += 1;
                right += 1.0;
            }
            row.extend(both.map(f64::from));
        }
        row.push(right);
        table.add(pair.name, &row);
    }
    if !options.check_only {
        println!("{table}");
        for (cpu, right) in CPUS.iter().zip(agreements) {
            println!("-mcpu={cpu} ranks {right} of {} as this processor does", PAIRS.len());
        }
    }
    Ok(())
}

/// The loop is part of the assembly, which keeps it as it is written.
fn program(sequence: &str) -> String {
    let body = if sequence.is_empty() { String::new() } else { format!("\"{sequence}\",\n").repeat(COPIES) };
    format!(
        r#"export fun "c" @main() -> i32 {{
  %word = stack_slot i64
  store i64 [%word], 0
  inline_asm (rax = 123456789, rbx = 7, rcx = 5, r9 = 0x4924924949249249, rsi = {ROUNDS}, rdi = %word,
              xmm0 = f64 1.2345678, xmm1 = f64 1.000000001, xmm2 = f32 1.0000001) clobbers (
              rax, rdx, rsi, r8, xmm0, xmm3, xmm4, flags, memory) {{
    "1:",
    {body}
    "dec rsi; jnz 1b",
  }}
  return 0
}}
"#
    )
}

/// What `-print-cost` says that the one function of a module costs, for each of [`CPUS`].
fn costs(source: &Path) -> Result<Vec<u32>> {
    let cost = |cpu| {
        let xllc = env!("CARGO_BIN_EXE_xllc");
        let assembly = command::run(command!(xllc, source, "-print-cost", "-mcpu", cpu, "-o", "-"))?;
        let total = assembly.split_once("# function: cost ").and_then(|(_, rest)| rest.split(',').next());
        Ok(total.context("the assembly has no total")?.parse()?)
    };
    CPUS.into_iter().map(cost).collect()
}
