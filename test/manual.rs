//! Keeps the manual true: its examples verify, and its tables are those of the source.
//! `XLOWER_BLESS=1 cargo test --test manual` rewrites the tables.

use std::fs;
use std::path::{Path, PathBuf};
use xlower::ir::{Level, Opcode, Shape, Slot, TypeClass};
use xlower::{PASSES, Source};

fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

fn read(source: &Source) -> xlower::Verified {
    xlower::read(source).unwrap()
}

#[test]
fn examples_verify_and_reprint() {
    let pages = fs::read_dir(path("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut examples = 0;
    for page in pages.chain([path("README.md")]).filter(|page| page.is_file()) {
        let text = fs::read_to_string(&page).unwrap();
        let mut lines = text.lines().zip(1..);
        while let Some((line, number)) = lines.next() {
            let Some(level) = line.trim().strip_prefix("```").and_then(Level::from_name) else { continue };
            let code = lines.by_ref().map(|(line, _)| line).take_while(|line| line.trim() != "```");
            let mut source =
                Source::new(format!("{}.{level}", page.display()), code.collect::<Vec<_>>().join("\n"));
            source.first_line = number + 1;
            let printed = xlower::print(&read(&source));
            assert_eq!(xlower::print(&read(&Source::new("reprinted", &printed))), printed);
            examples += 1;
        }
    }
    assert!(examples > 0);
}

#[test]
fn every_operation_has_a_round_trip_test() {
    let mut missing: Vec<Opcode> =
        Opcode::ALL.iter().copied().filter(|&opcode| opcode != Opcode::Native).collect();
    for test in ["test/syntax/operations.lir", "test/syntax/operations.bir", "test/syntax/operations.cir"] {
        read(&Source::new(test, fs::read_to_string(path(test)).unwrap())).into_module().edit_functions(
            |function, _| {
                function
                    .all_insts()
                    .for_each(|inst| missing.retain(|&opcode| opcode != function.data(inst).opcode));
            },
        );
    }
    assert_eq!(missing, []);
}

#[test]
fn the_table_of_passes_is_current() {
    let rows = PASSES.iter().map(|pass| format!("| `{}` | {} |\n", pass.name, pass.summary));
    check_table(
        "docs/tools.md",
        "passes",
        &format!("| pass | effect |\n|---|---|\n{}", rows.collect::<String>()),
    );
}

#[test]
fn the_table_of_operations_is_current() {
    let shared =
        Opcode::ALL.iter().filter(|opcode| opcode.is_legal_at(Level::Bir) && opcode.is_legal_at(Level::Lir));
    let (vectors, scalars): (Vec<Opcode>, Vec<Opcode>) = shared.partition(|opcode| opcode.is_for_vectors());
    check_operations("docs/lir.md", &scalars);
    check_operations("docs/vectors.md", &vectors);
}

fn check_operations(page: &str, shared: &[Opcode]) {
    let mut table = "| operations | T | operands | results | promises |\n|---|---|---|---|---|\n".to_owned();
    for alike in shared.chunk_by(|&first, &second| columns(first) == columns(second)) {
        let names: Vec<String> = alike.iter().map(|opcode| format!("`{opcode}`")).collect();
        table += &format!("| {} | {} |\n", names.join(" "), columns(alike[0]).join(" | "));
    }
    check_table(page, "operations", &table);
}

fn columns(opcode: Opcode) -> [String; 4] {
    let info = opcode.info();
    let class = match info.class {
        TypeClass::None => "",
        TypeClass::Int => "int",
        TypeClass::Bytes => "bytes",
        TypeClass::Float => "float",
        TypeClass::Comparable => "int, ptr, ref",
        TypeClass::Atomic => "bytes, ptr",
        TypeClass::Promoted => "i32, i64, f64, ptr",
        TypeClass::Lane => "bytes, float",
        TypeClass::Any => "any",
    };
    let slot = |slot: &Slot| match slot {
        Slot::T => "T",
        Slot::From => "the written type",
        Slot::Lane => "a lane",
        Slot::Is(ty) => ty.name(),
    };
    let (before, after) = match info.shape {
        Shape::Plain | Shape::Convert | Shape::IntCompare | Shape::FloatCompare | Shape::Fence => {
            (None, None)
        }
        Shape::Lanes if opcode == Opcode::Vector => (Some("its lanes"), None),
        Shape::Lanes => (None, (opcode == Opcode::Shuffle).then_some("indices")),
        Shape::Memory => (Some("an address"), None),
        Shape::Symbol => (Some("a symbol"), None),
        Shape::Block | Shape::Jump | Shape::PushFrame => (Some("a block"), None),
        Shape::Slot => (Some("a size and an alignment, or a layout"), None),
        Shape::Alloc => (None, Some("an alignment")),
        Shape::Call => (Some("the callee's"), None),
        Shape::Branch => (None, Some("two blocks")),
        Shape::Switch => (None, Some("a block, cases")),
        Shape::JumpIndirect => (None, Some("blocks")),
        Shape::Return => (Some("the function's results"), None),
        Shape::Asm => (Some("its inputs"), None),
        Shape::Trap => (Some("a cause"), None),
        Shape::Tagged => (Some("a tag, fields"), None),
        Shape::Layout => (Some("a layout"), None),
        Shape::Prompt => (Some("a body, handlers"), None),
        Shape::Control => (Some("a tag, what it sends"), None),
        other => unreachable!("only CIR has the shape {other:?}"),
    };
    let operands: Vec<&str> = before.into_iter().chain(info.args.iter().map(slot)).chain(after).collect();
    let results: Vec<&str> =
        info.results.iter().map(slot).chain(before.filter(|_| info.shape == Shape::Call)).collect();
    let promises: Vec<String> = info.promises.keywords().map(|promise| format!("`{promise}`")).collect();
    [class.to_owned(), operands.join(", "), results.join(", "), promises.join(" ")]
}

/// The table stands between `<!-- name -->` and the next `<!-- end -->`.
fn check_table(page: &str, name: &str, table: &str) {
    let text = fs::read_to_string(path(page)).unwrap();
    let marker = format!("<!-- {name} -->\n");
    let start = text.find(&marker).unwrap() + marker.len();
    let end = start + text[start..].find("<!-- end -->").unwrap();
    let expected = format!("\n{table}\n");
    if std::env::var_os("XLOWER_BLESS").is_some() {
        fs::write(path(page), [&text[..start], &expected, &text[end..]].concat()).unwrap();
    } else {
        assert!(
            text[start..end] == expected,
            "{page} is out of date; XLOWER_BLESS=1 rewrites its table to:{expected}"
        );
    }
}
