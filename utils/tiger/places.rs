//! Records and arrays, and the places that can be read and assigned.

use super::syntax::{Expression, Path, Position, Result, Step, Word};
use super::translator::{Binding, Translator, Value};
use super::types::Type;

/// A place whose operands have been computed.
enum Place<'a> {
    Variable(String),
    Counter(String),
    Field { record: Value, name: Word<'a> },
    Element { array: String, index: String, at: Position },
}

impl<'a> Translator<'a> {
    pub fn record(&mut self, name: Word, given: &[(Word, Expression<'a>)]) -> Result<Value> {
        let ty @ Type::Record(index) = self.type_named(name)? else {
            return Err(name.at.error(format!("{name} is not a record type")));
        };
        let mut declared = self.types.records[index].fields.clone().into_iter();
        let mut operands = Vec::new();
        for (field, value) in given {
            match declared.next() {
                Some((wanted, ty)) if wanted == field.text => operands.push(self.operand(value, ty)?),
                Some((wanted, _)) => {
                    return Err(field.at.error(format!("expected the field `{wanted}`, found {field}")));
                }
                None => return Err(field.at.error(format!("{name} has no more fields, found {field}"))),
            }
        }
        if let Some((missing, _)) = declared.next() {
            return Err(name.at.error(format!("this {name} lacks the field `{missing}`")));
        }
        let operands = if operands.is_empty() { "0".into() } else { operands.join(", ") };
        let construct = format!("construct {}({operands})", self.types.cir(ty));
        Ok(Value { ty, operand: self.out.at(name.at).bind(construct) })
    }

    pub fn array(&mut self, name: Word, size: &Expression<'a>, initial: &Expression<'a>) -> Result<Value> {
        let ty @ Type::Array(index) = self.type_named(name)? else {
            return Err(name.at.error(format!("{name} is not an array type")));
        };
        let length = self.operand(size, Type::Int)?;
        let initial = self.operand(initial, self.types.arrays[index].element)?;
        let make = format!("make_array {} {length}, {initial}", self.types.cir(ty));
        Ok(Value { ty, operand: self.out.at(name.at).bind(make) })
    }

    pub fn read(&mut self, path: &Path<'a>) -> Result<Value> {
        let (place, ty) = self.place(path)?;
        Ok(self.load(place, ty))
    }

    pub fn assign(&mut self, path: &Path<'a>, value: &Expression<'a>) -> Result<Value> {
        let (place, ty) = self.place(path)?;
        let value = self.operand(value, ty)?;
        self.out.at(path.variable.at);
        let store = match place {
            Place::Variable(variable) => format!("set {variable}, {value}"),
            Place::Counter(_) => {
                let name = path.variable;
                return Err(name.at.error(format!("{name} counts a `for` loop, and cannot be assigned")));
            }
            Place::Field { record, name } => {
                format!("set_field {}, {value}", self.checked_field(record, name))
            }
            Place::Element { array, index, at } => {
                self.out.at(at);
                format!("array_set {array}, {index}, {value}")
            }
        };
        self.out.instruction(store);
        Ok(Value::UNIT)
    }

    fn place(&mut self, Path { variable, steps }: &Path<'a>) -> Result<(Place<'a>, Type)> {
        let start = match self.names.find(*variable, "variable")? {
            Binding::Variable(Value { ty, operand }) => (Place::Variable(operand), ty),
            Binding::Counter(counter) => (Place::Counter(counter), Type::Int),
            Binding::Function(_) => {
                return Err(variable.at.error(format!("{variable} is a function, not a variable")));
            }
        };
        steps.iter().try_fold(start, |(place, ty), step| {
            let base = self.load(place, ty);
            self.step(base, step)
        })
    }

    fn step(&mut self, base: Value, step: &Step<'a>) -> Result<(Place<'a>, Type)> {
        let owner = self.types.describe(base.ty);
        match (base.ty, step) {
            (Type::Record(record), &Step::Field(name))
                if let Some(&(_, ty)) =
                    self.types.records[record].fields.iter().find(|field| field.0 == name.text) =>
            {
                Ok((Place::Field { record: base, name }, ty))
            }
            (Type::Array(array), Step::Index(at, index)) => {
                let index = self.operand(index, Type::Int)?;
                Ok((Place::Element { array: base.operand, index, at: *at }, self.types.arrays[array].element))
            }
            (_, Step::Field(name)) => Err(name.at.error(format!("{owner} has no field {name}"))),
            (_, Step::Index(at, _)) => Err(at.error(format!("{owner} is not an array"))),
        }
    }

    fn load(&mut self, place: Place, ty: Type) -> Value {
        let operation = match place {
            Place::Variable(variable) => format!("get {variable}"),
            Place::Counter(counter) => return Value::int(counter),
            Place::Field { record, name } => format!("field {}", self.checked_field(record, name)),
            Place::Element { array, index, at } => {
                self.out.at(at);
                let get = format!("array_get {array}, {index}");
                match ty {
                    Type::Array(_) => format!("cast {} {}", self.types.cir(ty), self.out.bind(get)),
                    _ => get,
                }
            }
        };
        Value { ty, operand: self.out.bind(operation) }
    }

    /// Checks for `nil`, and gives the operands that name the field.
    fn checked_field(&mut self, Value { ty, operand }: Value, name: Word) -> String {
        self.out.at(name.at).instruction(format!("not_null {operand}"));
        format!("{} {operand}, {}", self.types.cir(ty), name.text)
    }
}
