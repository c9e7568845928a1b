//! Holds the assembler to GNU as, byte for byte.

use std::fs;
use std::process::Command;
use xlower_ir::{AsmText, Loc};

const CONDITION: &str =
    "{o|no|b|c|nae|ae|nb|nc|e|z|ne|nz|be|na|a|nbe|s|ns|p|pe|np|po|l|nge|ge|nl|le|ng|g|nle}";
const ADDRESS: &str = "[{rax|rsp|rbp|r12|r13|rdi+rsi|rbp+r12*2|4*r13+rsp|r9*8|rax*1|rcx+rsp|eax|r13d+ecx*4|ecx*2}\
                       {|+0|+127|+128|-128|-129|+0x7fffffff|-0x80000000|+2*8-1}]";

fn expand(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('{') else { return vec![pattern.to_owned()] };
    let (choices, after) = rest.split_once('}').unwrap();
    choices.split('|').flat_map(|choice| expand(&format!("{before}{choice}{after}"))).collect()
}

fn corpus() -> Vec<String> {
    let patterns = include_str!("corpus.s")
        .replace("CONDITION", CONDITION)
        .replace("ADDRESS", ADDRESS)
        .replace("FILL120", &"movabs rax, 0;".repeat(12));
    patterns.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).flat_map(expand).collect()
}

fn ours(text: &str) -> Result<Vec<u8>, String> {
    let assembled = xlower_asm::assemble(&[AsmText { text: text.to_owned(), loc: Loc(0) }]);
    assembled.map(|assembled| assembled.bytes).map_err(|error| error.message)
}

/// The bytes of each block, which are stored after their length.
fn gnu(blocks: &[String]) -> Vec<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let framed = blocks.iter().map(|block| format!(".short 99f - 98f; 98: {block}\n99:\n"));
    fs::write(folder.path().join("in.s"), format!(".intel_syntax noprefix\n{}", framed.collect::<String>()))
        .unwrap();
    for command in
        [&["as", "--64", "in.s", "-o", "in.o"][..], &["objcopy", "-Obinary", "-j.text", "in.o", "out"]]
    {
        let output = Command::new(command[0]).args(&command[1..]).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    let output = fs::read(folder.path().join("out")).unwrap();
    let mut rest = &output[..];
    let next = |_| {
        let (length, after) = rest.split_first_chunk().unwrap();
        let bytes;
        (bytes, rest) = after.split_at(u16::from_le_bytes(*length).into());
        bytes.to_vec()
    };
    blocks.iter().map(next).collect()
}

#[test]
fn the_bytes_are_those_of_gnu_as() {
    let blocks = corpus();
    assert!(blocks.len() > 3000);
    let differences: Vec<String> = (blocks.iter().zip(gnu(&blocks)))
        .filter(|(block, expected)| ours(block).as_ref() != Ok(expected))
        .map(|(block, expected)| format!("{block}: {:02x?}, not {expected:02x?}", ours(block)))
        .collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn damaged_lines_never_panic() {
    let stray = ["", "[", "]", ",", ":", "*", "-", "é", "ah", "ymm0", "1f", "lock ", "0xffffffffffffffff*"];
    let (mut accepted, mut refused) = (0, 0);
    for (block, stray) in corpus().iter().filter(|block| block.len() < 80).zip(stray.iter().cycle()) {
        for at in 0..block.len() {
            match ours(&format!("{}{stray}{}", &block[..at], &block[at + 1..])) {
                Ok(_) => accepted += 1,
                Err(_) => refused += 1,
            }
        }
    }
    assert!(accepted > 0 && refused > accepted);
}
