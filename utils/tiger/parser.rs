//! Builds the syntax tree by recursive descent.

use super::lexer::{Kind, Token};
use super::syntax::{
    Declaration, Definition, Error, Expression, Form, Function, Path, Result, Step, TypedName, Word,
};

/// A level costs at most one CIR function or body, so this keeps the output within CIR's limits too.
const MAX_DEPTH: usize = 200;

const COMPARISONS: &[&str] = &["=", "<>", "<", "<=", ">", ">="];

pub fn parse(tokens: Vec<Token<'_>>) -> Result<Expression<'_>> {
    let mut parser = Parser { tokens, next: 0, depth: 0 };
    let program = parser.expression()?;
    if parser.peek().kind != Kind::End {
        return Err(parser.expected("the end of the file"));
    }
    Ok(program)
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
}

type Rule<'a, T = Expression<'a>> = fn(&mut Parser<'a>) -> Result<T>;

/// The grammar, from the loosest operator to the tightest.
impl<'a> Parser<'a> {
    fn expression(&mut self) -> Result<Expression<'a>> {
        self.nested(|parser| {
            parser.logic("|", Form::Or, |parser| parser.logic("&", Form::And, Self::comparison))
        })
    }

    fn logic(
        &mut self,
        operator: &str,
        form: fn(Vec<Expression<'a>>, Box<Expression<'a>>) -> Form<'a>,
        operand: Rule<'a>,
    ) -> Result<Expression<'a>> {
        let (mut earlier, mut last) = (Vec::new(), operand(self)?);
        while self.eat(operator) {
            earlier.push(std::mem::replace(&mut last, operand(self)?));
        }
        Ok(match earlier.first() {
            Some(first) => Expression { at: first.at, form: form(earlier, last.into()) },
            None => last,
        })
    }

    fn comparison(&mut self) -> Result<Expression<'a>> {
        let left = self.sum()?;
        let Some(operator) = self.eat_any(COMPARISONS) else { return Ok(left) };
        let right = self.sum()?;
        if let Some(second) = self.eat_any(COMPARISONS) {
            return Err(second.at.error("comparisons do not chain; use parentheses or `&`"));
        }
        Ok(Expression { at: left.at, form: Form::Compare(left.into(), operator, right.into()) })
    }

    fn sum(&mut self) -> Result<Expression<'a>> {
        self.arithmetic(&["+", "-"], |parser| parser.arithmetic(&["*", "/"], Self::primary))
    }

    fn arithmetic(&mut self, operators: &[&str], operand: Rule<'a>) -> Result<Expression<'a>> {
        let (first, mut rest) = (operand(self)?, Vec::new());
        while let Some(operator) = self.eat_any(operators) {
            rest.push((operator, operand(self)?));
        }
        if rest.is_empty() {
            return Ok(first);
        }
        Ok(Expression { at: first.at, form: Form::Arithmetic(first.into(), rest) })
    }

    fn primary(&mut self) -> Result<Expression<'a>> {
        let (kind, word) = (self.peek().kind.clone(), self.peek().word);
        self.next += 1;
        let form = match (kind, word.text) {
            (Kind::Integer(value), _) => Form::Integer(value),
            (Kind::String(bytes), _) => Form::String(bytes),
            (Kind::Name, _) => self.after_name(word)?,
            (_, "nil") => Form::Nil,
            (_, "break") => Form::Break,
            (_, "-") => Form::Negate(self.nested(Self::primary)?.into()),
            (_, "(") => Form::Sequence(self.list(Self::expression, ";", ")")?),
            (_, "if") => self.conditional()?,
            (_, "while") => {
                Form::While { condition: self.expression()?.into(), body: self.after("do")?.into() }
            }
            (_, "for") => Form::For {
                counter: self.name()?,
                from: self.after(":=")?.into(),
                to: self.after("to")?.into(),
                body: self.after("do")?.into(),
            },
            (_, "let") => Form::Let(self.declarations()?, self.list(Self::expression, ";", "end")?),
            _ => {
                self.next -= 1;
                return Err(self.expected("an expression"));
            }
        };
        Ok(Expression { at: word.at, form })
    }

    fn after_name(&mut self, name: Word<'a>) -> Result<Form<'a>> {
        if self.eat("(") {
            return Ok(Form::Call(name, self.list(Self::expression, ",", ")")?));
        }
        if self.eat("{") {
            let fields = self.list(|parser| Ok((parser.name()?, parser.after("=")?)), ",", "}")?;
            return Ok(Form::Record(name, fields));
        }
        let mut path = Path { variable: name, steps: Vec::new() };
        while let Some(opener) = self.eat_any(&[".", "["]) {
            if opener.text == "." {
                path.steps.push(Step::Field(self.name()?));
                continue;
            }
            let index = self.expression()?;
            self.expect("]")?;
            if path.steps.is_empty() && self.eat("of") {
                return Ok(Form::Array { ty: name, size: index.into(), initial: self.expression()?.into() });
            }
            path.steps.push(Step::Index(opener.at, index));
        }
        Ok(if self.eat(":=") { Form::Assign(path, self.expression()?.into()) } else { Form::Read(path) })
    }

    fn conditional(&mut self) -> Result<Form<'a>> {
        let mut arms = Vec::new();
        loop {
            arms.push((self.expression()?, self.after("then")?));
            if !self.eat("else") {
                return Ok(Form::If { arms, otherwise: None });
            }
            if !self.eat("if") {
                return Ok(Form::If { arms, otherwise: Some(self.expression()?.into()) });
            }
        }
    }

    fn declarations(&mut self) -> Result<Vec<Declaration<'a>>> {
        std::iter::from_fn(|| (!self.eat("in")).then(|| self.declaration())).collect()
    }

    fn declaration(&mut self) -> Result<Declaration<'a>> {
        match self.peek().word.text {
            "type" => self.run_of("type", Self::type_definition).map(Declaration::Types),
            "function" => self.run_of("function", Self::function).map(Declaration::Functions),
            "var" => {
                let (name, ty) = (self.expect("var")?.name()?, self.annotation()?);
                Ok(Declaration::Variable { name, ty, initial: self.after(":=")? })
            }
            _ => Err(self.expected("`type`, `function`, `var` or `in`")),
        }
    }

    fn type_definition(&mut self) -> Result<(Word<'a>, Definition<'a>)> {
        let name = self.name()?;
        self.expect("=")?;
        let definition = if self.eat("{") {
            Definition::Record(self.list(Self::typed_name, ",", "}")?)
        } else if self.eat("array") {
            Definition::Array(self.expect("of")?.name()?)
        } else {
            Definition::Alias(self.name()?)
        };
        Ok((name, definition))
    }

    fn function(&mut self) -> Result<Function<'a>> {
        let name = self.name()?;
        let parameters = self.expect("(")?.list(Self::typed_name, ",", ")")?;
        Ok(Function { name, parameters, result: self.annotation()?, body: self.after("=")? })
    }

    fn typed_name(&mut self) -> Result<TypedName<'a>> {
        Ok(TypedName { name: self.name()?, ty: self.expect(":")?.name()? })
    }

    fn annotation(&mut self) -> Result<Option<Word<'a>>> {
        self.eat(":").then(|| self.name()).transpose()
    }
}

/// What the rules are made of.
impl<'a> Parser<'a> {
    fn nested(&mut self, rule: Rule<'a>) -> Result<Expression<'a>> {
        if self.depth == MAX_DEPTH {
            return Err(self.peek().word.at.error(format!("expressions nest more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let expression = rule(self);
        self.depth -= 1;
        expression
    }

    fn list<T>(&mut self, item: Rule<'a, T>, separator: &str, closer: &str) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(closer) {
            if !items.is_empty() && !self.eat(separator) {
                return Err(self.expected(&format!("`{separator}` or `{closer}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn run_of<T>(&mut self, keyword: &str, item: Rule<'a, T>) -> Result<Vec<T>> {
        std::iter::from_fn(|| self.eat(keyword).then(|| item(self))).collect()
    }

    fn after(&mut self, text: &str) -> Result<Expression<'a>> {
        self.expect(text)?.expression()
    }

    fn name(&mut self) -> Result<Word<'a>> {
        self.take_if(|token| token.kind == Kind::Name).ok_or_else(|| self.expected("a name"))
    }

    fn expect(&mut self, text: &str) -> Result<&mut Self> {
        if self.eat(text) { Ok(self) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn eat(&mut self, text: &str) -> bool {
        self.eat_any(&[text]).is_some()
    }

    fn eat_any(&mut self, texts: &[&str]) -> Option<Word<'a>> {
        self.take_if(|token| texts.contains(&token.word.text))
    }

    fn take_if(&mut self, wanted: impl Fn(&Token) -> bool) -> Option<Word<'a>> {
        let word = wanted(self.peek()).then_some(self.peek().word)?;
        self.next += 1;
        Some(word)
    }

    fn peek(&self) -> &Token<'a> {
        &self.tokens[self.next]
    }

    fn expected(&self, wanted: &str) -> Error {
        let found = match self.peek().kind {
            Kind::End => "the end of the file".into(),
            Kind::String(_) => "a string".into(),
            _ => self.peek().word.to_string(),
        };
        self.peek().word.at.error(format!("expected {wanted}, found {found}"))
    }
}
