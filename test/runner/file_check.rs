//! `FileCheck`, with LLVM's spelling and meaning, on top of the filecheck crate.
//!
//! The crate has no labels. So they are found first, and each gets a character of its own in the
//! input, which its directive then asks for: a match that strays past a label makes that one fail.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use filecheck::{CheckerBuilder, NO_VARIABLES};
use regex::Regex;

use crate::directive::{self, Directive, Kind};
use crate::pattern::Pattern;

/// The start of a private-use plane, which no tool prints.
const FIRST_LABEL_MARK: char = '\u{F0000}';

#[derive(Parser)]
struct Options {
    check_file: PathBuf,
    #[arg(long, alias = "check-prefixes", value_delimiter = ',', default_value = "CHECK")]
    check_prefix: Vec<String>,
    #[arg(long)]
    input_file: Option<PathBuf>,
    #[arg(long)]
    implicit_check_not: Vec<String>,
    #[arg(long)]
    allow_empty: bool,
    #[arg(long)]
    strict_whitespace: bool,
    #[arg(long)]
    match_full_lines: bool,
}

/// A directive of the crate's, and the line of the check file that it comes from.
struct Step {
    text: String,
    line_number: usize,
}

pub fn main(args: Vec<String>) -> Result<ExitCode> {
    let two_dashes = |arg: String| match arg.strip_prefix('-') {
        Some(name) if !name.starts_with('-') => format!("--{name}"),
        _ => arg,
    };
    let options = Options::parse_from(args.into_iter().map(two_dashes));
    let checks = options.read(options.check_file.clone())?;
    let input = options.read(options.input_file.clone().unwrap_or("/dev/stdin".into()))?;
    ensure!(options.allow_empty || !input.is_empty(), "the input is empty");

    let directives = directive::find_all(&checks, &options.check_prefix)?;
    let Err((line_number, explanation)) = options.check(&directives, input)? else {
        return Ok(ExitCode::SUCCESS);
    };
    let line = checks.lines().nth(line_number - 1).unwrap_or_default();
    eprintln!("{explanation}\n{}:{line_number}: error: check failed: {line}", options.check_file.display());
    Ok(ExitCode::FAILURE)
}

/// On a mismatch, the line of the directive and an annotated copy of the input.
type Verdict = Result<(), (usize, String)>;

impl Options {
    fn read(&self, path: PathBuf) -> Result<String> {
        let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
        Ok(if self.strict_whitespace { text } else { Regex::new("[ \t]+")?.replace_all(&text, " ").into() })
    }

    fn check(&self, directives: &[Directive], mut input: String) -> Result<Verdict> {
        let mut labels = HashMap::new();
        let mut searched = 0;
        for (label, mark) in directives.iter().filter(|it| it.kind == Kind::Label).zip(FIRST_LABEL_MARK..) {
            let regex = self.pattern(label)?.as_regex().context("a label cannot have variables")?;
            let Some(found) = Regex::new(&regex)?.find(&input[searched..]) else {
                return Ok(Err((label.line_number, input)));
            };
            let marked = format!("{mark}{}", found.as_str());
            let start = searched + found.start();
            input.insert(start, mark);
            searched = start + marked.len();
            labels.insert(label.line_number, Pattern::literal(&marked));
        }

        let steps = self.translate(directives, labels)?;
        let mut builder = CheckerBuilder::new();
        for step in &steps {
            let known =
                builder.directive(&step.text).with_context(|| format!("line {}", step.line_number))?;
            assert!(known, "the filecheck crate ignored `{}`", step.text);
        }
        let checker = builder.finish();
        if checker.check(&input, NO_VARIABLES)? {
            return Ok(Ok(()));
        }
        let (_, explanation) = checker.explain(&(input + "\n"), NO_VARIABLES)?;
        let failure = Regex::new(r"(?m)^(?:Missed #(\d+)|Matched #(\d+) not):")?.captures(&explanation);
        let step: usize = failure.context("a mismatch has no explanation")?.extract::<1>().1[0].parse()?;
        Ok(Err((steps[step].line_number, explanation.replace(|c| c >= FIRST_LABEL_MARK, " "))))
    }

    fn translate(&self, directives: &[Directive], mut labels: HashMap<usize, Pattern>) -> Result<Vec<Step>> {
        let forbidden = self.implicit_check_not.iter().map(|text| Ok(Pattern::parse(text, 0)?.spelling()));
        let forbidden: Vec<String> = forbidden.collect::<Result<_>>()?;
        let mut steps = Vec::new();
        let mut add = |keyword: &str, pattern: &str, line_number| {
            if !matches!(keyword, "not" | "unordered") {
                steps.extend(forbidden.iter().map(|not| Step { text: format!("not: {not}"), line_number }));
            }
            steps.push(Step { text: format!("{keyword}: {pattern}"), line_number });
        };
        let mut previous = None;
        for directive in directives {
            let line = directive.line_number;
            let pattern = labels.remove(&line).map_or_else(|| self.pattern(directive), Ok)?;
            let spelling = pattern.spelling();
            match directive.kind {
                Kind::Times(count) => (0..count).for_each(|_| add("check", &spelling, line)),
                Kind::Label => add("check", &spelling, line),
                Kind::Same => add("sameln", &spelling, line),
                Kind::Not => add("not", &spelling, line),
                Kind::Dag => add("unordered", &spelling, line),
                Kind::Empty => add("nextln", r"$(=\A$)", line),
                Kind::Next => {
                    // For LLVM it is the first match that must be on the next line.
                    if previous != Some(Kind::Dag) {
                        add("not", &pattern.without_definitions().spelling(), line);
                    }
                    add("nextln", &spelling, line);
                }
            }
            previous = Some(directive.kind);
        }
        // The crate explains a `not` only if a match follows it.
        add("check", r"$(=\z)", directives.last().map_or(1, |last| last.line_number));
        Ok(steps)
    }

    fn pattern(&self, directive: &Directive) -> Result<Pattern> {
        let text = match self.match_full_lines && directive.kind != Kind::Not {
            true => &["{{^ *}}", directive.pattern, "{{ *$}}"].concat(),
            false => directive.pattern,
        };
        Pattern::parse(text, directive.line_number).with_context(|| format!("line {}", directive.line_number))
    }
}
