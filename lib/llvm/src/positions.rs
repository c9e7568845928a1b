//! Turns `!dbg` attachments into source positions.
//!
//! A `DILocation` has the line and the column. Its file is that of the nearest scope that names one.
//! Nodes are read when an instruction first needs them, and known by where their text starts.

use crate::cursor::{Cursor, unescape};
use crate::reader::MAX_DEPTH;
use crate::token::Token;
use crate::{Result, fail};
use rustc_hash::FxHashMap;
use xlower_ir::{Loc, Module, SourceFile, SourcePos, alternatives};

const LOCATION: &[&str] = &["!DILocation"];
const SCOPE: &[&str] = &["!DISubprogram", "!DILexicalBlock", "!DILexicalBlockFile"];
const FILE: &[&str] = &["!DIFile"];

#[derive(Default)]
pub struct Positions<'t> {
    /// The numbered nodes of the kinds above.
    nodes: FxHashMap<&'t str, Node<'t>>,
    locations: FxHashMap<Loc, Option<SourcePos>>,
    /// For scopes and files.
    files: FxHashMap<Loc, Option<SourceFile>>,
    by_path: FxHashMap<String, SourceFile>,
}

#[derive(Clone, Copy)]
struct Node<'t> {
    kind: &'t str,
    start: Loc,
}

/// The fields that matter, of any kind of node.
#[derive(Default)]
struct Fields<'t> {
    line: u32,
    column: u32,
    scope: Option<Loc>,
    file: Option<Loc>,
    filename: &'t str,
    directory: &'t str,
}

impl<'t> Positions<'t> {
    /// The cursor is at what `name` is defined as.
    pub fn note_node(&mut self, name: &'t str, cursor: &Cursor<'t>) {
        let (kind, start) = (cursor.spelling, cursor.loc());
        if [LOCATION, SCOPE, FILE].iter().any(|kinds| kinds.contains(&kind)) {
            self.nodes.insert(name, Node { kind, start });
        }
    }

    /// The position of the `DILocation` at the cursor, which stays there. Line zero is no position.
    pub fn read(&mut self, cursor: &mut Cursor<'t>, module: &mut Module) -> Result<Option<SourcePos>> {
        let node = self.node(cursor, LOCATION)?;
        if let Some(&known) = self.locations.get(&node.start) {
            return Ok(known);
        }
        let here = cursor.loc();
        let Fields { line, column, scope, .. } = Fields::read(cursor, node)?;
        let Some(scope) = scope else { return fail(node.start, "this `DILocation` has no scope") };
        let file = self.file_of_scope(cursor, scope, 0, module)?;
        let position = file.filter(|_| line > 0).map(|file| SourcePos { file, line, column });
        self.locations.insert(node.start, position);
        cursor.seek(here);
        Ok(position)
    }

    fn file_of_scope(
        &mut self,
        cursor: &mut Cursor<'t>,
        mention: Loc,
        depth: u32,
        module: &mut Module,
    ) -> Result<Option<SourceFile>> {
        cursor.seek(mention);
        let node = self.node(cursor, SCOPE)?;
        if let Some(&known) = self.files.get(&node.start) {
            return Ok(known);
        }
        if depth == MAX_DEPTH {
            return fail(
                node.start,
                format_args!("this scope is inside itself, or inside {MAX_DEPTH} others that name no file"),
            );
        }
        let file = match Fields::read(cursor, node)? {
            Fields { file: Some(file), .. } => Some(self.file(cursor, file, module)?),
            // What lies around a function is a type or a namespace, which may be in any file.
            Fields { scope: Some(outer), .. } if node.kind != SCOPE[0] => {
                self.file_of_scope(cursor, outer, depth + 1, module)?
            }
            _ => None,
        };
        self.files.insert(node.start, file);
        Ok(file)
    }

    fn file(&mut self, cursor: &mut Cursor<'t>, mention: Loc, module: &mut Module) -> Result<SourceFile> {
        cursor.seek(mention);
        let node = self.node(cursor, FILE)?;
        if let Some(&Some(known)) = self.files.get(&node.start) {
            return Ok(known);
        }
        let Fields { filename, directory, .. } = Fields::read(cursor, node)?;
        let [name, directory] =
            [filename, directory].map(|text| String::from_utf8_lossy(&unescape(text)).into_owned());
        let stands_alone = name.starts_with('/') || directory.is_empty();
        let path = if stands_alone { name } else { format!("{}/{name}", directory.trim_end_matches('/')) };
        let file =
            *self.by_path.entry(path).or_insert_with_key(|path| module.source_files.push(path.clone()));
        self.files.insert(node.start, Some(file));
        Ok(file)
    }

    /// The node that the cursor is at, or at the name of.
    fn node(&self, cursor: &Cursor<'t>, kinds: &[&str]) -> Result<Node<'t>> {
        let written = Node { kind: cursor.spelling, start: cursor.loc() };
        match self.nodes.get(written.kind).copied().unwrap_or(written) {
            node if kinds.contains(&node.kind) => Ok(node),
            _ => cursor.expected(&format!(
                "a {}",
                alternatives(kinds.iter().map(|kind| format!("`{}`", &kind[1..])))
            )),
        }
    }
}

impl<'t> Fields<'t> {
    fn read(cursor: &mut Cursor<'t>, node: Node) -> Result<Fields<'t>> {
        let mut fields = Fields::default();
        cursor.seek(node.start);
        cursor.advance();
        cursor.expect(Token::OpenParen)?;
        let mut read = 0;
        while cursor.next_item(read, Token::CloseParen)? {
            read += 1;
            let label = cursor.expect(Token::Label)?;
            let loc = cursor.loc();
            let mention = (cursor.spelling != "null").then_some(loc);
            let small = |number: u64| {
                u32::try_from(number).or_else(|_| fail(loc, "a line or a column must be below 2^32"))
            };
            match label {
                "line:" => fields.line = small(cursor.number()?)?,
                "column:" => fields.column = small(cursor.number()?)?,
                "filename:" => fields.filename = cursor.string()?,
                "directory:" => fields.directory = cursor.string()?,
                "scope:" => fields.scope = mention,
                "file:" => fields.file = mention,
                _ => {}
            }
            while !matches!(cursor.token, Token::Comma | Token::CloseParen) {
                // The bar between flags is no token anywhere else.
                if cursor.spelling == "|" { cursor.advance() } else { cursor.skip()? }
            }
        }
        Ok(fields)
    }
}
