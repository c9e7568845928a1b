//! The lines of a test file that tell the runner what to do.

use std::path::Path;

use anyhow::{Result, bail, ensure};

pub struct Script {
    pub commands: Vec<String>,
    pub required_features: Vec<String>,
}

/// Lit would act on these, and a test must mean the same to both runners.
const REFUSED_KEYWORDS: [&str; 5] = ["XFAIL:", "UNSUPPORTED:", "ALLOW_RETRIES:", "DEFINE:", "END."];

impl Script {
    pub fn read(path: &Path) -> Result<Script> {
        Script::parse(&String::from_utf8_lossy(&std::fs::read(path)?))
    }

    pub fn parse(text: &str) -> Result<Script> {
        let mut script = Script { commands: Vec::new(), required_features: Vec::new() };
        let mut unfinished = String::new();
        for line in text.lines() {
            if let Some((_, command)) = line.split_once("RUN:") {
                unfinished += command.trim();
                if unfinished.ends_with('\\') {
                    unfinished.pop();
                } else {
                    script.commands.push(std::mem::take(&mut unfinished));
                }
            } else if let Some((_, features)) = line.split_once("REQUIRES:") {
                script.required_features.extend(features.split(',').map(|name| name.trim().to_owned()));
            } else if let Some(keyword) = REFUSED_KEYWORDS.iter().find(|keyword| line.contains(*keyword)) {
                bail!("`{keyword}` is not supported");
            }
        }
        ensure!(unfinished.is_empty(), "the last RUN line ends with a backslash");
        ensure!(!script.commands.is_empty(), "the file has no RUN line");
        Ok(script)
    }
}
