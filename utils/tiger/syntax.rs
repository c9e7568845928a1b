//! The syntax tree. Whatever a program can repeat without nesting is a list here, so the depth of a
//! tree, and of every recursion over it, is bounded by the parser's limit.

use std::fmt;

pub struct Expression<'a> {
    pub at: Position,
    pub form: Form<'a>,
}

type Child<'a> = Box<Expression<'a>>;

pub enum Form<'a> {
    Nil,
    Integer(i64),
    String(Vec<u8>),
    Read(Path<'a>),
    Assign(Path<'a>, Child<'a>),
    Call(Word<'a>, Vec<Expression<'a>>),
    Record(Word<'a>, Vec<(Word<'a>, Expression<'a>)>),
    Array { ty: Word<'a>, size: Child<'a>, initial: Child<'a> },
    Negate(Child<'a>),
    Arithmetic(Child<'a>, Vec<(Word<'a>, Expression<'a>)>),
    Compare(Child<'a>, Word<'a>, Child<'a>),
    And(Vec<Expression<'a>>, Child<'a>),
    Or(Vec<Expression<'a>>, Child<'a>),
    Sequence(Vec<Expression<'a>>),
    If { arms: Vec<(Expression<'a>, Expression<'a>)>, otherwise: Option<Child<'a>> },
    While { condition: Child<'a>, body: Child<'a> },
    For { counter: Word<'a>, from: Child<'a>, to: Child<'a>, body: Child<'a> },
    Break,
    Let(Vec<Declaration<'a>>, Vec<Expression<'a>>),
}

/// Such as `rows[i].next`.
pub struct Path<'a> {
    pub variable: Word<'a>,
    pub steps: Vec<Step<'a>>,
}

pub enum Step<'a> {
    Field(Word<'a>),
    Index(Position, Expression<'a>),
}

/// Consecutive types, and consecutive functions, are one declaration: they may refer to each other.
pub enum Declaration<'a> {
    Types(Vec<(Word<'a>, Definition<'a>)>),
    Functions(Vec<Function<'a>>),
    Variable { name: Word<'a>, ty: Option<Word<'a>>, initial: Expression<'a> },
}

pub enum Definition<'a> {
    Alias(Word<'a>),
    Array(Word<'a>),
    Record(Vec<TypedName<'a>>),
}

pub struct Function<'a> {
    pub name: Word<'a>,
    pub parameters: Vec<TypedName<'a>>,
    pub result: Option<Word<'a>>,
    pub body: Expression<'a>,
}

pub struct TypedName<'a> {
    pub name: Word<'a>,
    pub ty: Word<'a>,
}

/// A token as it was written. It displays in quotes, for messages.
#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub text: &'a str,
    pub at: Position,
}

impl fmt::Display for Word<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "`{}`", self.text)
    }
}

/// Both count from 1, and a column is a character.
#[derive(Clone, Copy)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { at: self, message: message.into() }
    }
}

pub struct Error {
    pub at: Position,
    message: String,
}

impl Error {
    pub fn render(&self, file: &str) -> String {
        format!("{file}:{}:{}: error: {}", self.at.line, self.at.column, self.message)
    }
}

pub type Result<T = ()> = std::result::Result<T, Error>;
