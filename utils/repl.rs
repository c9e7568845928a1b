//! A calculator with functions, which compiles each line as it is typed.
//!
//! ```text
//! def fib(n) = if n < 2 then n else fib(n - 1) + fib(n - 2)
//! print(fib(10)) + fib(20)
//! ```
//!
//! A function may be defined again, which its callers see. A trap ends only its own line.

#![allow(unsafe_code)]

use anyhow::{Context, Result, bail, ensure};
use logos::Logos;
use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use xlower::build::{self, FunctionBuilder};
use xlower::ir::{Convention, IntCond, Level, Likelihood, Module, Opcode, Signature, Type, Value};
use xlower::jit::{Jit, JitOptions, ModuleId};

/// The parser recurses on what nests, so a line is kept short.
const MOST_TOKENS: usize = 1000;

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"\s+")]
enum Token<'a> {
    #[regex("[0-9]+", |lexer| lexer.slice().parse().ok())]
    Number(i64),
    #[regex("[a-z_][a-z_0-9]*")]
    Name(&'a str),
    #[regex("def|if|then|else|==|[-+*/%<=(),]", priority = 10)]
    Mark(&'a str),
}

extern "C" fn print(number: i64) -> i64 {
    println!("{number}");
    number
}

pub fn main() -> Result<()> {
    let (jit, mut definitions) = (Jit::new(JitOptions::default())?, HashMap::new());
    jit.bind("print", print as *const ())?;
    let prompt = || io::stdin().is_terminal().then(|| io::stderr().write_all(b"> "));
    prompt();
    for line in io::stdin().lines() {
        if let Err(error) = evaluate(&jit, &mut definitions, &line?) {
            println!("{error}");
        }
        prompt();
    }
    Ok(())
}

fn evaluate(jit: &Jit, definitions: &mut HashMap<String, ModuleId>, line: &str) -> Result<()> {
    let tokens: Vec<Token> = Token::lexer(line).collect::<Result<_, _>>().ok().context("cannot read that")?;
    ensure!(tokens.len() <= MOST_TOKENS, "that is too long");
    let mut parser = Parser { tokens: &tokens, params: Vec::new() };
    if parser.take("def") {
        let name = parser.name()?;
        parser.params = parser.list(Parser::name)?;
        parser.expect("=")?;
        let older = definitions.insert(name.to_owned(), jit.redefine(parser.function(name)?)?);
        // SAFETY: nothing is running, and the language has no values that refer to code.
        older.map_or(Ok(()), |older| unsafe { jit.remove(older) })?;
    } else if !tokens.is_empty() {
        let module = jit.add(parser.function("this line")?)?;
        // SAFETY: the language has nothing undefined, and the only C that it can call is `print`.
        let outcome = unsafe { jit.function::<(), i64>("this line")?.call(()) };
        // SAFETY: as above.
        unsafe { jit.remove(module) }?;
        println!("= {}", outcome?);
    }
    Ok(())
}

fn signature(name: &str, arity: usize) -> Signature {
    let convention = if name == "print" { Convention::C } else { Convention::Cbx };
    Signature::new(convention, &vec![Type::I64; arity], &[Type::I64])
}

/// It builds the IR as it reads.
struct Parser<'a> {
    tokens: &'a [Token<'a>],
    params: Vec<&'a str>,
}

impl<'a> Parser<'a> {
    fn take(&mut self, mark: &str) -> bool {
        self.tokens.first() == Some(&Token::Mark(mark)) && self.tokens.split_off_first().is_some()
    }

    fn expect(&mut self, mark: &str) -> Result<()> {
        self.take(mark).then_some(()).with_context(|| format!("expected `{mark}`"))
    }

    fn name(&mut self) -> Result<&'a str> {
        let Some(&Token::Name(name)) = self.tokens.split_off_first() else { bail!("expected a name") };
        Ok(name)
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.expect("(")?;
        while !self.take(")") {
            ensure!(items.is_empty() || self.take(","), "expected `,` or `)`");
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// The rest of the line is its body.
    fn function(&mut self, name: &str) -> Result<xlower::Verified> {
        let (mut module, mut outcome) = (Module::new(Level::Bir), Ok(()));
        build::define(&mut module, name, &signature(name, self.params.len()), |build| {
            outcome = self.expression(build, 0).map(|value| build.return_values(&[value]));
        });
        outcome?;
        ensure!(self.tokens.is_empty(), "expected the end of the line");
        Ok(xlower::verify(module)?)
    }

    /// Takes the operators that bind at least as tightly as `level`.
    fn expression(&mut self, build: &mut FunctionBuilder, level: usize) -> Result<Value> {
        const LEVELS: [&[&str]; 3] = [&["<", "=="], &["+", "-"], &["*", "/", "%"]];
        let Some(operators) = LEVELS.get(level) else { return self.operand(build) };
        let mut left = self.expression(build, level + 1)?;
        while let Some(&operator) = operators.iter().find(|operator| self.take(operator)) {
            let right = self.expression(build, level + 1)?;
            left = match operator {
                "+" => build.binary(Opcode::Add, left, right),
                "-" => build.binary(Opcode::Sub, left, right),
                "*" => build.binary(Opcode::Mul, left, right),
                "/" => build.binary(Opcode::SDiv, left, right),
                "%" => build.binary(Opcode::SRem, left, right),
                _ => {
                    let holds =
                        build.icmp(if operator == "<" { IntCond::Slt } else { IntCond::Eq }, left, right);
                    build.convert(Opcode::ZExt, holds, Type::I64)
                }
            };
        }
        Ok(left)
    }

    fn operand(&mut self, build: &mut FunctionBuilder) -> Result<Value> {
        match self.tokens.split_off_first() {
            Some(&Token::Number(number)) => Ok(build.constant(Type::I64, number as u64)),
            Some(Token::Mark("if")) => self.choice(build),
            Some(Token::Mark("(")) => {
                self.expression(build, 0).and_then(|value| self.expect(")").and(Ok(value)))
            }
            Some(&Token::Name(name)) if self.tokens.first() == Some(&Token::Mark("(")) => {
                let args = self.list(|parser| parser.expression(build, 0))?;
                let callee = build::declare(build.module, name, &signature(name, args.len()));
                Ok(build.call(callee, &args)[0])
            }
            Some(Token::Name(name)) => {
                let position = self.params.iter().position(|param| param == name);
                Ok(build.param(position.with_context(|| format!("there is no `{name}`"))?))
            }
            _ => bail!("expected a number, a name, `(` or `if`"),
        }
    }

    fn choice(&mut self, build: &mut FunctionBuilder) -> Result<Value> {
        let (number, result) = (self.expression(build, 0)?, build.variable("result", Type::I64));
        let [join, otherwise, then] = [(); 3].map(|()| build.new_block());
        let holds = build.icmp_with(IntCond::Ne, number, 0);
        build.branch(holds, then, otherwise, Likelihood::Unknown);
        for (keyword, arm) in [("then", then), ("else", otherwise)] {
            self.expect(keyword)?;
            build.move_to_end(arm);
            let value = self.expression(build, 0)?;
            build.write(result, value);
            build.jump(join, &[]);
        }
        build.move_to_end(join);
        Ok(build.read(result))
    }
}
