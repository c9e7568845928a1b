//! Operators, calls and control flow.

use super::syntax::{Expression, Form, Position, Result, Word};
use super::translator::{Binding, Translator, Value};
use super::types::Type;

impl<'a> Translator<'a> {
    pub fn expression(&mut self, expression: &Expression<'a>) -> Result<Value> {
        self.out.at(expression.at);
        match &expression.form {
            Form::Nil => Ok(Value { ty: Type::Nil, operand: "null".into() }),
            Form::Integer(value) => Ok(Value::int(value.to_string())),
            Form::String(bytes) => Ok(Value { ty: Type::String, operand: self.out.string(bytes) }),
            Form::Read(path) => self.read(path),
            Form::Assign(path, value) => self.assign(path, value),
            Form::Call(name, arguments) => self.call(*name, arguments),
            Form::Record(ty, fields) => self.record(*ty, fields),
            Form::Array { ty, size, initial } => self.array(*ty, size, initial),
            Form::Negate(operand) => {
                let operand = self.operand(operand, Type::Int)?;
                Ok(Value::int(self.out.at(expression.at).bind(format!("sub i64 0, {operand}"))))
            }
            Form::Arithmetic(first, rest) => self.arithmetic(first, rest),
            Form::Compare(left, operator, right) => {
                let holds = self.compare(left, *operator, right)?;
                Ok(Value::int(self.out.bind(format!("zext i1 {holds} to i64"))))
            }
            Form::And(earlier, last) => self.short_circuit(earlier, last, false),
            Form::Or(earlier, last) => self.short_circuit(earlier, last, true),
            Form::Sequence(items) => self.sequence(items),
            Form::If { arms, otherwise } => self.conditional(arms, otherwise.as_deref()),
            Form::While { condition, body } => self.while_loop(condition, body),
            Form::For { counter, from, to, body } => self.for_loop(*counter, from, to, body),
            Form::Break => self.break_loop(expression.at),
            Form::Let(declarations, body) => self.scoped(|this| {
                declarations.iter().try_for_each(|declaration| this.declare(declaration))?;
                this.sequence(body)
            }),
        }
    }

    pub fn operand(&mut self, expression: &Expression<'a>, wanted: Type) -> Result<String> {
        let value = self.expression(expression)?;
        self.types.require(wanted, value.ty, expression.at)?;
        Ok(value.operand)
    }

    fn sequence(&mut self, items: &[Expression<'a>]) -> Result<Value> {
        items.iter().try_fold(Value::UNIT, |_, item| self.expression(item))
    }

    fn call(&mut self, name: Word, arguments: &[Expression<'a>]) -> Result<Value> {
        let Binding::Function(callee) = self.names.find(name, "function")? else {
            return Err(name.at.error(format!("{name} is a variable, not a function")));
        };
        let (wanted, found) = (callee.parameters.len(), arguments.len());
        if wanted != found {
            let noun = if wanted == 1 { "argument" } else { "arguments" };
            return Err(name.at.error(format!("{name} takes {wanted} {noun}, not {found}")));
        }
        let operands =
            arguments.iter().zip(callee.parameters).map(|(argument, ty)| self.operand(argument, ty));
        let operands = operands.collect::<Result<Vec<_>>>()?.join(", ");
        let call = format!("call {}({operands})", callee.name);
        self.out.at(name.at);
        if callee.result == Type::Unit {
            self.out.instruction(call);
            return Ok(Value::UNIT);
        }
        Ok(Value { ty: callee.result, operand: self.out.bind(call) })
    }

    fn arithmetic(&mut self, first: &Expression<'a>, rest: &[(Word, Expression<'a>)]) -> Result<Value> {
        let mut left = self.operand(first, Type::Int)?;
        for (operator, right) in rest {
            let right = self.operand(right, Type::Int)?;
            left = self.out.at(operator.at).bind(match operator.text {
                "+" => format!("add i64 {left}, {right}"),
                "-" => format!("sub i64 {left}, {right}"),
                "*" => format!("mul i64 {left}, {right}"),
                _ => format!("sdiv i64 {left}, {right}"),
            });
        }
        Ok(Value::int(left))
    }

    /// Gives an `i1`.
    fn compare(&mut self, left: &Expression<'a>, operator: Word, right: &Expression<'a>) -> Result<String> {
        let (first, second) = (self.expression(left)?, self.expression(right)?);
        let ty = self.types.common(first.ty, second.ty, right.at)?;
        let operands = format!("{}, {}", first.operand, second.operand);
        let condition = match operator.text {
            "=" => "eq",
            "<>" => "ne",
            "<" => "slt",
            "<=" => "sle",
            ">" => "sgt",
            _ => "sge",
        };
        self.out.at(operator.at);
        let test = match (ty, condition) {
            (Type::Int, _) => format!("icmp {condition} i64 {operands}"),
            (Type::String, _) => {
                let order = self.out.bind(format!("call @compare({operands})"));
                format!("icmp {condition} i64 {order}, 0")
            }
            (Type::Record(_) | Type::Array(_), "eq" | "ne") => format!("icmp {condition} ref {operands}"),
            _ => {
                let ty = self.types.describe(ty);
                return Err(operator.at.error(format!("{operator} cannot compare {ty} with {ty}")));
            }
        };
        Ok(self.out.bind(test))
    }

    /// Gives an `i1`.
    fn condition(&mut self, expression: &Expression<'a>) -> Result<String> {
        if let Form::Compare(left, operator, right) = &expression.form {
            return self.compare(left, *operator, right);
        }
        let number = self.operand(expression, Type::Int)?;
        Ok(self.out.at(expression.at).bind(format!("icmp ne i64 {number}, 0")))
    }

    /// The first of `earlier` whose truth is `decisive` makes that the result. If none is, `last` does.
    fn short_circuit(
        &mut self,
        earlier: &[Expression<'a>],
        last: &Expression<'a>,
        decisive: bool,
    ) -> Result<Value> {
        let join = self.out.fresh('^', "join");
        for operand in earlier {
            let (holds, next) = (self.condition(operand)?, self.out.fresh('^', "next"));
            self.out.instruction(match decisive {
                true => format!("branch {holds}, {join}(1), {next}"),
                false => format!("branch {holds}, {next}, {join}(0)"),
            });
            self.out.label(&next);
        }
        let last = self.operand(last, Type::Int)?;
        self.out.instruction(format!("jump {join}({last})"));
        Ok(self.join(&join, Type::Int))
    }

    /// An arm ends in a jump, so the next needs no `else` around it, and a chain stays flat.
    fn conditional(
        &mut self,
        arms: &[(Expression<'a>, Expression<'a>)],
        otherwise: Option<&Expression<'a>>,
    ) -> Result<Value> {
        let join = self.out.fresh('^', "join");
        let mut ty = otherwise.is_none().then_some(Type::Unit);
        let mut jump_with = |this: &mut Self, arm: &Expression<'a>| {
            let value = this.expression(arm)?;
            ty = Some(this.types.common(ty.unwrap_or(value.ty), value.ty, arm.at)?);
            this.out.instruction(format!("jump {join}({})", value.operand));
            Ok(())
        };
        for (condition, arm) in arms {
            let holds = self.condition(condition)?;
            self.out.open_if(&holds);
            jump_with(self, arm)?;
            self.out.close();
        }
        otherwise.map_or(Ok(()), |arm| jump_with(self, arm))?;
        Ok(self.join(&join, ty.unwrap_or(Type::Unit)))
    }

    /// Starts the continuation `label`, and gives the value that jumps bring to it.
    fn join(&mut self, label: &str, ty: Type) -> Value {
        if ty == Type::Unit {
            self.out.label(label);
            return Value::UNIT;
        }
        let parameter = self.out.fresh('%', "");
        self.out.label(&format!("{label}({})", self.types.annotate(&parameter, ty)));
        // Unlike a `ref`, `null` fits whichever record type turns out to be wanted.
        Value { ty, operand: if ty == Type::Nil { "null".into() } else { parameter } }
    }

    fn while_loop(&mut self, condition: &Expression<'a>, body: &Expression<'a>) -> Result<Value> {
        let (again, done) = (self.out.fresh('^', "while"), self.out.fresh('^', "done"));
        self.out.label(&again);
        let holds = self.with_loop_exit(Some(&done), |this| this.condition(condition))?;
        self.out.open_if(&holds);
        self.with_loop_exit(Some(&done), |this| this.operand(body, Type::Unit))?;
        self.out.instruction(format!("jump {again}"));
        self.out.close();
        Ok(self.join(&done, Type::Unit))
    }

    fn for_loop(
        &mut self,
        name: Word<'a>,
        from: &Expression<'a>,
        to: &Expression<'a>,
        body: &Expression<'a>,
    ) -> Result<Value> {
        let (from, to) = (self.operand(from, Type::Int)?, self.operand(to, Type::Int)?);
        let (again, done) = (self.out.fresh('^', "for"), self.out.fresh('^', "done"));
        let counter = self.out.fresh('%', name.text);
        self.out.open(format!("cont {again}({counter}: i64)"));
        self.scoped(|this| {
            this.names.bind(name.text, Binding::Counter(counter.clone()));
            this.with_loop_exit(Some(&done), |this| this.operand(body, Type::Unit))
        })?;
        // Testing the old count lets the loop end at the largest integer.
        let more = self.out.at(name.at).bind(format!("icmp slt i64 {counter}, {to}"));
        let next = self.out.bind(format!("add i64 {counter}, 1"));
        self.out.instruction(format!("branch {more}, {again}({next}), {done}"));
        self.out.close();
        let any = self.out.at(name.at).bind(format!("icmp sle i64 {from}, {to}"));
        self.out.instruction(format!("branch {any}, {again}({from}), {done}"));
        Ok(self.join(&done, Type::Unit))
    }

    fn break_loop(&mut self, at: Position) -> Result<Value> {
        let done =
            self.loop_exit.as_ref().ok_or_else(|| at.error("`break` is not in a loop of this function"))?;
        self.out.instruction(format!("jump {done}"));
        // Only a continuation may follow a jump.
        let unreached = self.out.fresh('^', "unreached");
        Ok(self.join(&unreached, Type::Unit))
    }
}
