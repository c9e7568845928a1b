//! Turns `!tbaa` tags into alias classes.
//!
//! A tag names a type and an offset in it. The member at that offset leads on to another type and offset,
//! and a scalar leads to its parent. Two tags alias just if one's path passes through the other, so each
//! step is a class inside the next. The last two, `char` and the root, are no class.

use crate::reader::Reader;
use crate::token::Token;
use rustc_hash::FxHashMap;
use xlower_ir::limits::CLASS_DEPTH;
use xlower_ir::{AliasClass, AliasClasses, Loc};

/// The name of a type's node, and an offset in that type.
type Step<'t> = (&'t str, u64);

#[derive(Default)]
pub struct Classes<'t> {
    /// Where each numbered tuple starts.
    pub tuples: FxHashMap<&'t str, Loc>,
    by_tag: FxHashMap<&'t str, Option<AliasClass>>,
    by_step: FxHashMap<Step<'t>, AliasClass>,
    members: FxHashMap<&'t str, Option<Vec<Step<'t>>>>,
    /// Tags under different roots may alias, so only those under the first root count.
    root: Option<&'t str>,
}

#[derive(Clone, Copy)]
enum Item<'t> {
    Node(&'t str),
    Text,
    Number(u64),
}

impl<'t> Reader<'t> {
    /// A tag of any other form promises nothing.
    pub fn alias_class(&mut self, tag: &'t str, declared: &mut AliasClasses) -> Option<AliasClass> {
        if let Some(&known) = self.classes.by_tag.get(tag) {
            return known;
        }
        let class = self.path(tag).and_then(|path| self.classes.declare(&path, declared));
        self.classes.by_tag.insert(tag, class);
        class
    }

    /// From the tag to its root.
    fn path(&mut self, tag: &'t str) -> Option<Vec<Step<'t>>> {
        let [Item::Node(base), Item::Node(_), Item::Number(offset), ..] = self.tuple(tag)?[..] else {
            return None;
        };
        let mut path = vec![(base, offset)];
        while path.len() <= CLASS_DEPTH {
            let (node, offset) = path[path.len() - 1];
            let members = self.members(node)?;
            if members.is_empty() {
                return (*self.classes.root.get_or_insert(node) == node).then_some(path);
            }
            let &(member, start) = members[..members.partition_point(|member| member.1 <= offset)].last()?;
            path.push((member, offset.checked_sub(start)?));
        }
        None
    }

    fn members(&mut self, node: &'t str) -> Option<&[Step<'t>]> {
        if !self.classes.members.contains_key(node) {
            let member = |pair: &[Item<'t>]| match *pair {
                [Item::Node(member), Item::Number(start)] => Some((member, start)),
                [Item::Node(parent)] => Some((parent, 0)),
                _ => None,
            };
            let members = match self.tuple(node).as_deref() {
                Some([Item::Text, pairs @ ..]) => pairs.chunks(2).map(member).collect(),
                _ => None,
            };
            self.classes.members.insert(node, members);
        }
        self.classes.members[node].as_deref()
    }

    fn tuple(&mut self, name: &str) -> Option<Vec<Item<'t>>> {
        let (start, here, mut items) = (*self.classes.tuples.get(name)?, self.cursor.loc(), Vec::new());
        self.cursor.seek(start);
        self.cursor.advance();
        let is_whole = loop {
            self.cursor.advance();
            match (self.cursor.token, self.cursor.spelling) {
                (Token::Comma | Token::IntType, _) => {}
                (Token::Metadata, text) if text.ends_with('"') => items.push(Item::Text),
                (Token::Metadata, node) => items.push(Item::Node(node)),
                (Token::Integer, digits) if let Ok(number) = digits.parse() => {
                    items.push(Item::Number(number))
                }
                (token, _) => break token == Token::CloseBrace,
            }
        };
        self.cursor.seek(here);
        is_whole.then_some(items)
    }
}

impl<'t> Classes<'t> {
    fn declare(&mut self, path: &[Step<'t>], declared: &mut AliasClasses) -> Option<AliasClass> {
        let mut class = None;
        for &step in path.iter().rev().skip(2) {
            let number = self.by_step.len();
            let new = || declared.declare(number.to_string(), class).expect("a path is short");
            class = Some(*self.by_step.entry(step).or_insert_with(new));
        }
        class
    }
}
