//! Kernels that are written with vectors, beside llc's code for their twins.

use anyhow::Result;

use crate::command::{self, command};
use crate::executables::source;
use crate::measure::interleaved_printing;
use crate::table::{Ratio, Table};
use crate::{Options, c_programs};

const COLUMNS: &[&str] = &["from LIR", "from .ll", "llc -O2"];
const RATIOS: &[Ratio] = &[Ratio("from LIR", "llc -O2"), Ratio("from .ll", "llc -O2")];

pub fn names() -> Vec<&'static str> {
    vec!["dot_128", "dot_256", "search_128", "search_256"]
}

pub fn run(options: &Options) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (twin, objects) =
        (scratch.path().join("kernels.ll"), ["lir.o", "ll.o", "llc.o"].map(|name| scratch.path().join(name)));
    let mut time = Table::new("Vectors (CPU ms)", COLUMNS, RATIOS);
    for (cpu, architecture) in [("generic", "-march=x86-64"), ("x86-64-v3", "-march=x86-64-v3")] {
        // Fusing would change the results, so xlower never does it.
        let flags = ["-O2", "-ffp-contract=off", "-S", "-emit-llvm", architecture];
        command::run(command!("clang-22", source("vectors", "kernels", "c"), "-o", twin; flags))?;
        for (module, object) in [&source("vectors", "kernels", "lir"), &twin].into_iter().zip(&objects) {
            command::run(command!(env!("CARGO_BIN_EXE_xllc"), module, "-mcpu", cpu, "-o", object))?;
        }
        command::run(c_programs::llc("-O2", &twin, &objects[2]))?;
        let programs = objects.each_ref().map(|object| object.with_extension("out"));
        for (object, program) in objects.iter().zip(&programs) {
            command::run(command!("cc", "-O1", source("vectors", "driver", "c"), object, "-o", program))?;
        }
        for kernel in names().into_iter().filter(|kernel| options.selects(kernel)) {
            let expected = command::run(command!(programs[2], kernel))?;
            let commands = programs.iter().map(|program| command!(program, kernel)).collect();
            let costs = interleaved_printing(&expected, commands, options.checked_runs())?;
            println!("{kernel}, {cpu}: agrees with llc");
            time.add(&format!("{kernel}, {cpu}"), &costs.iter().map(|cost| cost.cpu_ms).collect::<Vec<_>>());
        }
    }
    if !options.check_only {
        print!("{time}");
    }
    Ok(())
}
