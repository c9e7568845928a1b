//! Generates the parser.

use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    lalrpop::Configuration::new().use_cargo_dir_conventions().emit_rerun_directives(true).process()?;
    let directory = env::var("OUT_DIR")?;
    let generated = fs::read_to_string(Path::new(&directory).join("grammar.rs"))?;
    Ok(fs::write(Path::new(&directory).join("parser.rs"), outline_expected_lists(&generated))?)
}

/// For its error message, each state of the parser builds a list of strings in line. Those lists
/// are most of the code to optimize, so hand them to one function instead.
fn outline_expected_lists(parser: &str) -> String {
    parser
        .replace("let __expected = alloc::vec![", "let __expected = terminals![")
        .replace("\"###.to_string(),", "\"###,")
}
