//! Collects the text of a CIR module.

use super::syntax::Position;

#[derive(Default)]
pub struct Writer<'a> {
    file: &'a str,
    /// Types, which CIR takes only at the top level.
    declarations: String,
    code: String,
    depth: usize,
    names: usize,
}

impl<'a> Writer<'a> {
    pub fn new(file: &'a str) -> Self {
        Writer { file, ..Writer::default() }
    }

    pub fn finish(self) -> String {
        format!("level cir\n{}\n{}\n{}", self.declarations, self.code, include_str!("library.cir"))
    }

    /// Every name is numbered, so Tiger's shadowing never shows in CIR.
    pub fn fresh(&mut self, sigil: char, hint: &str) -> String {
        self.names += 1;
        format!("{sigil}{hint}{}{}", if hint.is_empty() { "" } else { "." }, self.names)
    }

    pub fn declare(&mut self, declaration: String) {
        self.declarations += &(declaration + "\n");
    }

    pub fn line(&mut self, statement: impl AsRef<str>) {
        self.code.extend(["  ".repeat(self.depth).as_str(), statement.as_ref(), "\n"]);
    }

    /// Gives the name of the operation's result.
    pub fn bind(&mut self, operation: String) -> String {
        let name = self.fresh('%', "");
        self.line(format!("{name} = {operation}"));
        name
    }

    pub fn open(&mut self, header: String) {
        self.line(header + " {");
        self.depth += 1;
    }

    pub fn close(&mut self) {
        self.depth -= 1;
        self.line("}");
    }

    /// Starts a continuation whose body is the rest of this one.
    pub fn label(&mut self, header: &str) {
        self.depth -= 1;
        self.line(format!("cont {header}:"));
        self.depth += 1;
    }

    pub fn at(&self, position: Position) -> String {
        format!("at {}:{}:{}", quote(self.file.as_bytes()), position.line, position.column)
    }

    pub fn string(&mut self, bytes: &[u8]) -> String {
        self.bind(quote(bytes))
    }
}

fn quote(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b'\n' => r"\n".into(),
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!(r"\x{byte:02x}"),
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}
