//! Command lines, in which a long option may have one dash or two.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Command, Parser};
use std::ffi::OsString;
use xlower::OptLevel;

/// Exits with 2 on bad usage, and with 0 after `-help` or `-version`.
pub fn parse_arguments<Options: Parser>() -> Options {
    let mut command = Options::command();
    command.build();
    let mut in_options = true;
    let arguments: Vec<OsString> = std::env::args_os()
        .map(|argument| {
            in_options &= argument != "--";
            if in_options && is_long_option(&command, &argument.to_string_lossy()) {
                ["-".as_ref(), argument.as_os_str()].into_iter().collect()
            } else {
                argument
            }
        })
        .collect();
    Options::from_arg_matches(&command.get_matches_from(arguments)).unwrap_or_else(|error| error.exit())
}

/// Whether an argument with one dash means a long option. Anything does, except a short option alone
/// or with a number, as in `-O2`. So the typo `-otput=x` is an error, and not `-o tput=x`.
fn is_long_option(command: &Command, argument: &str) -> bool {
    let name = argument.strip_prefix('-').and_then(|rest| rest.split('=').next());
    let mut letters = name.unwrap_or_default().chars();
    match letters.next() {
        None | Some('-') => false,
        first => {
            let is_short = command.get_arguments().any(|option| option.get_short() == first);
            !(is_short && letters.all(|letter| letter.is_ascii_digit()))
        }
    }
}

/// Reads the digit of `-O0`, `-O1` or `-O2`.
pub fn opt_level_parser() -> impl TypedValueParser<Value = OptLevel> {
    PossibleValuesParser::new(["0", "1", "2"]).map(|digit| match digit.as_str() {
        "0" => OptLevel::O0,
        "1" => OptLevel::O1,
        _ => OptLevel::O2,
    })
}

/// Reads one of `values`, by its name.
pub fn keyword_parser<T: Copy + Send + Sync>(
    values: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(values.iter().copied().map(name))
        .try_map(move |text| values.iter().copied().find(|&value| name(value) == text).ok_or(text))
}
