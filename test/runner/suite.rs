//! Finds the tests, and runs a script in the environment that `suite.json` describes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use regex::{Captures, Regex};
use walkdir::WalkDir;

use crate::script::Script;

/// How `timeout` says that it stopped the command.
const TIMED_OUT: i32 = 124;

#[derive(Clone)]
pub struct Suite {
    pub root: PathBuf,
    /// The programs that each feature stands for.
    pub features: BTreeMap<String, Vec<String>>,
    /// Whether a test that lacks a feature fails, instead of being ignored.
    pub forbids_skipping: bool,
    pub timeout_seconds: u32,
    suffixes: Vec<String>,
    substitutions: BTreeMap<String, String>,
    search_path: OsString,
}

impl Suite {
    pub fn load(builtins: &Path) -> Result<Suite> {
        let mut config: serde_json::Value = serde_json::from_str(include_str!("../suite.json"))?;
        let tools = Path::new(env!("CARGO_BIN_EXE_xopt")).parent().context("the tools have no directory")?;
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let own = [builtins, tools].map(Path::to_owned);
        Ok(Suite {
            root: Path::new(env!("CARGO_MANIFEST_DIR")).join("test"),
            features: serde_json::from_value(config["features"].take())?,
            forbids_skipping: std::env::var("CI").is_ok_and(|value| value == "true"),
            timeout_seconds: 120,
            suffixes: serde_json::from_value(config["suffixes"].take())?,
            substitutions: serde_json::from_value(config["substitutions"].take())?,
            search_path: std::env::join_paths(own.into_iter().chain(std::env::split_paths(&inherited)))?,
        })
    }

    /// The path of every test, from the root.
    pub fn test_names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        let walk = WalkDir::new(&self.root).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.file_name() != "Inputs") {
            let name = entry?.path().strip_prefix(&self.root)?.display().to_string();
            if self.suffixes.iter().any(|suffix| name.ends_with(suffix)) {
                names.push(name);
            }
        }
        Ok(names)
    }

    pub fn ignores(&self, script: &Script) -> bool {
        !self.forbids_skipping && matches!(self.missing_program(script), Ok(Some(_)))
    }

    pub fn run(&self, name: &str, script: &Script) -> Result<()> {
        if let Some(program) = self.missing_program(script)? {
            bail!("the test requires {program}, which is not installed");
        }
        // A file left by an earlier run could make a broken test pass.
        let scratch = Path::new(env!("CARGO_TARGET_TMPDIR")).join("lit").join(name);
        if scratch.exists() {
            fs::remove_dir_all(&scratch)?;
        }
        fs::create_dir_all(&scratch)?;

        let commands = self.substitute(&script.commands, &self.root.join(name), &scratch)?;
        let steps: Vec<_> = commands.iter().map(|command| format!("{{ {command}; }}")).collect();
        let output = Command::new("timeout")
            .args(["--kill-after=5", &self.timeout_seconds.to_string()])
            .args(["bash", "-o", "pipefail", "-x", "-c", &steps.join(" &&\n")])
            .env("PATH", &self.search_path)
            .current_dir(&scratch)
            .stdin(Stdio::null())
            .output()
            .context("cannot start bash under timeout")?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        ensure!(output.status.code() != Some(TIMED_OUT), "{stdout}{stderr}the test timed out");
        ensure!(output.status.success(), "{stdout}{stderr}the test failed with {}", output.status);
        Ok(())
    }

    fn missing_program(&self, script: &Script) -> Result<Option<&String>> {
        let mut programs = Vec::new();
        for name in &script.required_features {
            let known = || format!("unknown feature `{name}`; suite.json has {:?}", self.features.keys());
            programs.extend(self.features.get(name).with_context(known)?);
        }
        Ok(programs.into_iter().find(|program| which::which(program).is_err()))
    }

    fn substitute(&self, commands: &[String], source: &Path, scratch: &Path) -> Result<Vec<String>> {
        let directory = source.parent().context("the test has no directory")?;
        let paths = [("%s", source), ("%S", directory), ("%t", &scratch.join("tmp"))];
        let mut table = self.substitutions.clone();
        table.extend(paths.map(|(name, path)| (name.to_owned(), path.display().to_string())));
        table.insert("%%".to_owned(), "%".to_owned());
        // Reverse order tries a name before any that it starts with.
        let names: Vec<_> = table.keys().rev().map(|name| regex::escape(name)).collect();
        let any_name = Regex::new(&names.join("|"))?;
        let replace = |found: &Captures| table[&found[0]].clone();
        Ok(commands.iter().map(|command| any_name.replace_all(command, replace).into_owned()).collect())
    }
}
