//! Runs the `RUN:` lines of the files under `test/`, as LLVM's lit does.
//!
//! Started under the name `FileCheck` or `not`, this executable is that command instead, so the
//! tests need nothing of LLVM's. It is also `tiger` and `repl`, since Cargo does not rebuild an example for
//! `cargo test --test lit`.

mod directive;
mod file_check;
mod not;
mod pattern;
#[path = "../../utils/repl.rs"]
mod repl;
mod script;
mod self_test;
mod suite;
#[path = "../../utils/tiger/main.rs"]
mod tiger;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use libtest_mimic::{Arguments, Trial};

use crate::script::Script;
use crate::suite::Suite;

type Builtin = fn(Vec<String>) -> Result<ExitCode>;

const BUILTINS: [(&str, Builtin); 4] = [
    ("FileCheck", file_check::main),
    ("not", not::main),
    ("tiger", |_| Ok(tiger::main())),
    ("repl", |_| repl::main().map(|()| ExitCode::SUCCESS)),
];

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().collect();
    let result = match BUILTINS.iter().find(|(name, _)| Path::new(&args[0]).ends_with(name)) {
        Some((_, builtin)) => builtin(args),
        None => run_tests(),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

fn run_tests() -> Result<ExitCode> {
    let arguments = Arguments::from_args();
    let builtins = tempfile::tempdir()?;
    for (name, _) in BUILTINS {
        std::os::unix::fs::symlink(std::env::current_exe()?, builtins.path().join(name))?;
    }
    let suite = Arc::new(Suite::load(builtins.path())?);
    let mut trials = self_test::trials(&suite);
    for name in suite.test_names()? {
        trials.push(trial(&suite, name));
    }
    Ok(libtest_mimic::run(&arguments, trials).exit_code())
}

fn trial(suite: &Arc<Suite>, name: String) -> Trial {
    let suite = Arc::clone(suite);
    let script = Script::read(&suite.root.join(&name));
    let ignored = script.as_ref().is_ok_and(|script| suite.ignores(script));
    Trial::test(name.clone(), move || {
        script.and_then(|script| suite.run(&name, &script)).map_err(|error| format!("{error:#}").into())
    })
    .with_ignored_flag(ignored)
}
