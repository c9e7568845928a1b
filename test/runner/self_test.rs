//! Scripts that the runner must fail, each for its own reason. What `FileCheck` shares with LLVM's
//! is in `file-check.test`, which both run.

use std::sync::Arc;

use anyhow::{Result, ensure};
use libtest_mimic::Trial;

use crate::script::Script;
use crate::suite::Suite;

/// A name, a script, and part of the error.
const BAD_SCRIPTS: &[(&str, &str, &str)] = &[
    ("failing-command", "RUN: false\nRUN: true", "exit status: 1"),
    ("failing-pipe", "RUN: false | cat", "exit status: 1"),
    ("failing-continuation", "RUN: true \\\nRUN: && exit 3", "exit status: 3"),
    ("no-run-line", "CHECK: a", "no RUN line"),
    ("unfinished-line", "RUN: true \\", "ends with a backslash"),
    ("expected-failure", "XFAIL: *\nRUN: false", "not supported"),
    ("unknown-feature", "REQUIRES: clnag\nRUN: true", "unknown feature `clnag`"),
    ("missing-feature", "REQUIRES: absent\nRUN: true", "not installed"),
    ("not-success", "RUN: not true", "not: true ended"),
    ("not-signal", "RUN: not bash -c 'kill -TERM $$'", "not: bash ended"),
    ("not-crash-exit", "RUN: not --crash false", "not: false ended"),
    ("not-panic", "RUN: not bash -c 'exit 101'", "bash panicked"),
    ("not-missing-program", "RUN: not no-such-program", "cannot run"),
];

/// A name, a check file for the input `a`, and part of the error.
const BAD_CHECKS: &[(&str, &str, &str)] = &[
    ("mismatch", "CHECK: a\nCHECK: b", ":2: error: check failed"),
    ("forbidden-match", "\n\nCHECK-NOT: a", ":3: error: check failed"),
    ("no-directive", "check: a", "no directive has the prefix"),
    ("unknown-directive", "CHECK: a\nCHECK-NXT: b", "unknown directive `CHECK-NXT`"),
    ("missing-colon", "CHECK: a\nCHECK-NEXT b", "needs a colon right"),
    ("detached-colon", "CHECK: a\nCHECK : b", "needs a colon right"),
    ("empty-pattern", "CHECK:", "needs a pattern"),
    ("leading-next", "CHECK-NEXT: a", "no earlier match"),
    ("undefined-variable", "CHECK: [[X]]", "undefined variable"),
    ("perl-escape", r"CHECK: {{\w}}", "POSIX regex has no"),
    ("repeated-dag", "CHECK-DAG: a\nCHECK-DAG: a", "repeats a pattern"),
    ("ordered-dag", "CHECK-DAG: a\nCHECK-NOT: b\nCHECK-DAG: {{a}}", "cannot be ordered"),
];

pub fn trials(suite: &Suite) -> Vec<Trial> {
    let mut suite = suite.clone();
    suite.features.insert("absent".to_owned(), vec!["no-such-program".to_owned()]);
    let mut impatient = suite.clone();
    impatient.timeout_seconds = 1;
    let suite = Arc::new(suite);

    let mut trials = vec![must_fail(&Arc::new(impatient), "timeout", "RUN: sleep 600".into(), "timed out")];
    for &(name, script, error) in BAD_SCRIPTS {
        trials.push(must_fail(&suite, name, script.to_owned(), error));
    }
    for &(name, checks, error) in BAD_CHECKS {
        let checks = checks.replace('\n', r"\n");
        let script = format!("RUN: echo -e '{checks}' > %t\nRUN: echo a | FileCheck %t");
        trials.push(must_fail(&suite, name, script, error));
    }
    trials.push(Trial::test("runner/skips-only-outside-ci", move || Ok(skips_only_outside_ci(&suite)?)));
    trials
}

fn must_fail(suite: &Arc<Suite>, name: &str, script: String, expected: &'static str) -> Trial {
    let (suite, name) = (Arc::clone(suite), format!("runner/rejects-{name}"));
    Trial::test(name.clone(), move || {
        match Script::parse(&script).and_then(|script| suite.run(&name, &script)) {
            Ok(()) => Err("the script passed".into()),
            Err(error) if error.to_string().contains(expected) => Ok(()),
            Err(error) => Err(format!("expected `{expected}` in:\n{error}").into()),
        }
    })
}

fn skips_only_outside_ci(suite: &Suite) -> Result<()> {
    let mut suite = suite.clone();
    for forbids_skipping in [false, true] {
        suite.forbids_skipping = forbids_skipping;
        ensure!(suite.ignores(&Script::parse("REQUIRES: absent\nRUN: true")?) != forbids_skipping);
        ensure!(!suite.ignores(&Script::parse("REQUIRES: absent, clnag\nRUN: true")?));
    }
    Ok(())
}
