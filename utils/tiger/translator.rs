//! One walk over the tree checks types and writes CIR. This is its state; its methods are in
//! `expressions`, `places` and `declarations`.

use std::collections::HashMap;

use super::syntax::{Expression, Result, Word};
use super::types::{Type, Types};
use super::writer::Writer;

/// `library.cir` defines each as `@tiger.NAME`.
const LIBRARY: &[(&str, &[Type], Type)] = &[
    ("print", &[Type::String], Type::Unit),
    ("printi", &[Type::Int], Type::Unit),
    ("flush", &[], Type::Unit),
    ("getchar", &[], Type::String),
    ("ord", &[Type::String], Type::Int),
    ("chr", &[Type::Int], Type::String),
    ("size", &[Type::String], Type::Int),
    ("substring", &[Type::String, Type::Int, Type::Int], Type::String),
    ("concat", &[Type::String, Type::String], Type::String),
    ("not", &[Type::Int], Type::Int),
    ("exit", &[Type::Int], Type::Unit),
];

pub fn translate<'a>(file: &'a str, program: &Expression<'a>) -> Result<String> {
    let mut translator = Translator {
        out: Writer::new(file),
        types: Types::default(),
        type_names: Scope::new(),
        names: Scope::new(),
        loop_exit: None,
    };
    translator.type_names.bind("int", Type::Int);
    translator.type_names.bind("string", Type::String);
    for &(name, parameters, result) in LIBRARY {
        let callee = Callee { name: format!("@tiger.{name}"), parameters: parameters.to_vec(), result };
        translator.names.bind(name, Binding::Function(callee));
    }
    translator.out.open("fun @program()".into());
    translator.expression(program)?;
    translator.out.instruction("return");
    translator.out.close();
    Ok(translator.out.finish())
}

pub struct Translator<'a> {
    pub out: Writer<'a>,
    pub types: Types<'a>,
    pub type_names: Scope<'a, Type>,
    /// Variables and functions share a name space.
    pub names: Scope<'a, Binding>,
    /// The continuation that `break` jumps to.
    pub loop_exit: Option<String>,
}

#[derive(Clone)]
pub enum Binding {
    /// The operand is a CIR `var`.
    Variable(Value),
    /// The variable of a `for`, which is never assigned and so needs no `var`.
    Counter(String),
    Function(Callee),
}

#[derive(Clone)]
pub struct Callee {
    pub name: String,
    pub parameters: Vec<Type>,
    pub result: Type,
}

/// A CIR name or literal. It is empty for `Type::Unit`, so `jump ^k({operand})` suits every type.
#[derive(Clone)]
pub struct Value {
    pub ty: Type,
    pub operand: String,
}

impl Value {
    pub const UNIT: Value = Value { ty: Type::Unit, operand: String::new() };

    pub fn int(operand: String) -> Value {
        Value { ty: Type::Int, operand }
    }
}

impl<'a> Translator<'a> {
    /// Forgets the names that `inner` binds when it is done.
    pub fn scoped<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> T {
        let (type_names, names) = (self.type_names.order.len(), self.names.order.len());
        let result = inner(self);
        self.type_names.truncate(type_names);
        self.names.truncate(names);
        result
    }

    pub fn with_loop_exit<T>(&mut self, exit: Option<&str>, inner: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.loop_exit, exit.map(String::from));
        let result = inner(self);
        self.loop_exit = outer;
        result
    }

    pub fn type_named(&self, name: Word) -> Result<Type> {
        self.type_names.find(name, "type")
    }
}

pub struct Scope<'a, T> {
    /// The innermost is last.
    meanings: HashMap<&'a str, Vec<T>>,
    order: Vec<&'a str>,
}

impl<'a, T: Clone> Scope<'a, T> {
    fn new() -> Self {
        Scope { meanings: HashMap::new(), order: Vec::new() }
    }

    pub fn bind(&mut self, name: &'a str, meaning: T) {
        self.meanings.entry(name).or_default().push(meaning);
        self.order.push(name);
    }

    pub fn find(&self, name: Word, noun: &str) -> Result<T> {
        let innermost = self.meanings.get(name.text).and_then(|meanings| meanings.last());
        innermost.cloned().ok_or_else(|| name.at.error(format!("unknown {noun} {name}")))
    }

    fn truncate(&mut self, length: usize) {
        for name in self.order.drain(length..) {
            self.meanings.entry(name).or_default().pop();
        }
    }
}
