//! What debug information needs to know beyond the module.

use crate::Source;
use std::path::PathBuf;
use xlower_ir::{Loc, Module, SourcePos};

#[derive(Clone, Debug, Default)]
pub struct DebugOptions {
    /// Where relative file names start from. It is left out if it is empty.
    pub directory: PathBuf,
    /// For the functions that have no source positions. A module that was not read from text has none.
    pub text: Option<TextLines>,
}

/// The name and the lines of the text that a module was read from.
#[derive(Clone, Debug)]
pub struct TextLines {
    name: String,
    first_line: usize,
    line_ends: Vec<usize>,
}

impl TextLines {
    pub fn of(source: &Source) -> TextLines {
        let line_ends = source.line_ends().to_vec();
        TextLines { name: source.name.clone(), first_line: source.first_line, line_ends }
    }
}

impl DebugOptions {
    /// Makes the text one of the module's source files, and gives the way to its positions. Columns count bytes.
    pub(crate) fn locator(&self, module: &mut Module) -> impl Fn(Loc) -> Option<SourcePos> + Sync + use<'_> {
        let known = self.text.as_ref().map(|text| (text, module.source_files.push(text.name.clone())));
        move |loc| {
            let ((text, file), offset) = (known?, loc.0 as usize);
            let before = &text.line_ends[..text.line_ends.partition_point(|&end| end < offset)];
            let column = offset - before.last().map_or(0, |end| end + 1) + 1;
            Some(SourcePos { file, line: (text.first_line + before.len()) as u32, column: column as u32 })
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{CompileOptions, DebugOptions, Source, compile, read};

    fn directives_without_text(functions: &str) -> Vec<String> {
        let module = read(&Source::new("unseen.lir", functions)).unwrap();
        let options = CompileOptions { debug: Some(DebugOptions::default()), ..CompileOptions::default() };
        let (compiled, mut assembly) = (compile(module, &options).unwrap(), Vec::new());
        compiled.write_object(&mut Vec::new()).unwrap();
        compiled.write_assembly(&mut assembly).unwrap();
        let lines = str::from_utf8(&assembly).unwrap().lines().map(str::trim);
        lines.filter(|line| line.starts_with(".loc") || line.starts_with(".file")).map(String::from).collect()
    }

    #[test]
    fn without_text_only_source_positions_give_lines() {
        let (bare, placed) =
            ("fun \"c\" @bare() {\n return\n}\n", "fun \"c\" @placed() {\n return at \"a.src\":7:2\n}\n");
        assert_eq!(directives_without_text(bare), [""; 0]);
        assert_eq!(
            directives_without_text(&[bare, placed].concat()),
            [".file 1 \"a.src\"", ".loc 1 7 2 prologue_end is_stmt 1"]
        );
    }
}
