//! Collects the text of a CIR module.

use super::syntax::Position;

#[derive(Default)]
pub struct Writer<'a> {
    file: &'a str,
    /// Types, which CIR takes only at the top level.
    declarations: String,
    code: String,
    /// What the next instructions come from. Where paths have just met, nothing yet.
    position: Option<Position>,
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

    pub fn at(&mut self, position: Position) -> &mut Self {
        self.position = Some(position);
        self
    }

    fn located(&self, instruction: &str) -> String {
        let Some(Position { line, column }) = self.position else { return instruction.into() };
        format!("{instruction} at {}:{line}:{column}", quote(self.file.as_bytes()))
    }

    fn line(&mut self, text: &str) {
        self.code.extend(["  ".repeat(self.depth).as_str(), text, "\n"]);
    }

    pub fn instruction(&mut self, instruction: impl AsRef<str>) {
        self.line(&self.located(instruction.as_ref()));
    }

    /// Gives the name of the operation's result.
    pub fn bind(&mut self, operation: String) -> String {
        let name = self.fresh('%', "");
        self.instruction(format!("{name} = {operation}"));
        name
    }

    pub fn open(&mut self, header: String) {
        self.line(&(header + " {"));
        self.depth += 1;
    }

    pub fn open_if(&mut self, condition: &str) {
        self.open(self.located(&format!("if {condition}")));
    }

    pub fn close(&mut self) {
        self.depth -= 1;
        self.line("}");
        self.position = None;
    }

    /// Starts a continuation whose body is the rest of this one.
    pub fn label(&mut self, header: &str) {
        self.depth -= 1;
        self.line(&format!("cont {header}:"));
        self.depth += 1;
        self.position = None;
    }

    /// A literal is no instruction, and takes no position.
    pub fn string(&mut self, bytes: &[u8]) -> String {
        let name = self.fresh('%', "");
        self.line(&format!("{name} = {}", quote(bytes)));
        name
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
