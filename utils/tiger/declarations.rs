//! The declarations of a `let`.

use std::collections::{HashMap, HashSet};

use super::syntax::{Declaration, Definition, Expression, Function, Result, TypedName, Word};
use super::translator::{Binding, Callee, Translator, Value};
use super::types::{Array, Record, Type};

impl<'a> Translator<'a> {
    pub fn declare(&mut self, declaration: &Declaration<'a>) -> Result {
        match declaration {
            Declaration::Variable { name, ty, initial } => self.declare_variable(*name, *ty, initial),
            Declaration::Functions(functions) => self.declare_functions(functions),
            Declaration::Types(definitions) => self.declare_types(definitions),
        }
    }

    fn declare_variable(&mut self, name: Word<'a>, ty: Option<Word>, initial: &Expression<'a>) -> Result {
        let declared = ty.map(|ty| self.type_named(ty)).transpose()?;
        let value = match declared {
            Some(ty) => Value { ty, operand: self.operand(initial, ty)? },
            None => self.expression(initial)?,
        };
        match value.ty {
            Type::Nil => return Err(name.at.error(format!("{name} needs a record type to start as `nil`"))),
            Type::Unit => return Err(initial.at.error(format!("this gives no value for {name}"))),
            _ => self.bind_variable(name, value),
        }
        Ok(())
    }

    fn bind_variable(&mut self, name: Word<'a>, Value { ty, operand }: Value) {
        let variable = self.out.fresh('%', name.text);
        self.out.at(name.at).instruction(format!("var {} = {operand}", self.types.annotate(&variable, ty)));
        self.names.bind(name.text, Binding::Variable(Value { ty, operand: variable }));
    }

    /// Consecutive `fun` statements see each other, just as Tiger's functions do.
    fn declare_functions(&mut self, functions: &[Function<'a>]) -> Result {
        refuse_repeats(functions.iter().map(|function| function.name), "run of functions")?;
        let mut callees = Vec::new();
        for Function { name, parameters, result, .. } in functions {
            let callee = Callee {
                name: self.out.fresh('%', name.text),
                parameters: self.typed_names(parameters, "function")?.iter().map(|&(_, ty)| ty).collect(),
                result: result.map_or(Ok(Type::Unit), |ty| self.type_named(ty))?,
            };
            self.names.bind(name.text, Binding::Function(callee.clone()));
            callees.push(callee);
        }
        for (function, callee) in functions.iter().zip(&callees) {
            self.with_loop_exit(None, |this| this.scoped(|this| this.define_function(function, callee)))?;
        }
        Ok(())
    }

    fn define_function(&mut self, function: &Function<'a>, callee: &Callee) -> Result {
        let arguments: Vec<_> =
            callee.parameters.iter().map(|&ty| Value { ty, operand: self.out.fresh('%', "") }).collect();
        let list: Vec<_> = arguments.iter().map(|it| self.types.annotate(&it.operand, it.ty)).collect();
        let (list, result) = (list.join(", "), self.types.cir(callee.result));
        self.out.open(format!("fun {}({list}) -> {result}", callee.name));
        // A parameter can be assigned. If it never is, its `var` costs nothing.
        for (parameter, argument) in function.parameters.iter().zip(arguments) {
            self.bind_variable(parameter.name, argument);
        }
        let result = self.operand(&function.body, callee.result)?;
        self.out.instruction(format!("return {result}").trim_end());
        self.out.close();
        Ok(())
    }

    /// Gives every name its type first, and looks inside records and arrays after that.
    fn declare_types(&mut self, definitions: &[(Word<'a>, Definition<'a>)]) -> Result {
        refuse_repeats(definitions.iter().map(|&(name, _)| name), "run of types")?;
        let mut aliases = HashMap::new();
        for &(Word { text: name, .. }, ref definition) in definitions {
            match definition {
                Definition::Alias(target) => _ = aliases.insert(name, *target),
                Definition::Array(_) => {
                    self.type_names.bind(name, Type::Array(self.types.arrays.len()));
                    self.types.arrays.push(Array { name, element: Type::Unit });
                }
                Definition::Record(_) => {
                    self.type_names.bind(name, Type::Record(self.types.records.len()));
                    self.types.records.push(Record { name, fields: Vec::new() });
                }
            }
        }
        definitions.iter().try_for_each(|&(name, _)| self.resolve_alias(name, &mut aliases))?;

        let mut records = Vec::new();
        for (name, definition) in definitions {
            match (self.type_named(*name)?, definition) {
                (Type::Array(index), Definition::Array(element)) => {
                    self.types.arrays[index].element = self.type_named(*element)?;
                }
                (Type::Record(index), Definition::Record(fields)) => {
                    self.types.records[index].fields = self.typed_names(fields, "record")?;
                    records.push(index);
                }
                _ => {}
            }
        }
        records.into_iter().for_each(|index| self.write_record_type(index));
        Ok(())
    }

    /// Follows `name` through the `unresolved` aliases, and binds all that it passes.
    fn resolve_alias(&mut self, mut name: Word<'a>, unresolved: &mut HashMap<&'a str, Word<'a>>) -> Result {
        let mut passed = HashSet::new();
        while let Some(target) = unresolved.remove(name.text) {
            passed.insert(name.text);
            name = target;
        }
        if passed.contains(name.text) {
            return Err(name.at.error(format!("{name} is an alias of itself")));
        }
        let ty = self.type_named(name)?;
        passed.into_iter().for_each(|alias| self.type_names.bind(alias, ty));
        Ok(())
    }

    fn write_record_type(&mut self, index: usize) {
        let fields = self.types.records[index].fields.iter();
        let fields: Vec<_> =
            fields.map(|&(name, ty)| format!("mut {}", self.types.annotate(name, ty))).collect();
        // Without a field, all records of the type would be one object, and so equal.
        let fields = if fields.is_empty() { "mut identity: i8".into() } else { fields.join(", ") };
        self.out.declare(format!("type {}({fields})", self.types.cir(Type::Record(index))));
    }

    fn typed_names(&self, list: &[TypedName<'a>], owner: &str) -> Result<Vec<(&'a str, Type)>> {
        refuse_repeats(list.iter().map(|item| item.name), owner)?;
        list.iter().map(|item| Ok((item.name.text, self.type_named(item.ty)?))).collect()
    }
}

fn refuse_repeats<'a>(mut names: impl Iterator<Item = Word<'a>>, owner: &str) -> Result {
    let mut seen = HashSet::new();
    match names.find(|name| !seen.insert(name.text)) {
        Some(name) => Err(name.at.error(format!("{name} is declared twice in this {owner}"))),
        None => Ok(()),
    }
}
