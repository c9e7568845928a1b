//! Writes the text of one function, and keeps track of the values in scope.

use std::fmt::{self, Display};

use xlower_ir::Type;

use super::{Barrier, Program, list};
use crate::values::Choose;

#[derive(Clone)]
pub struct Named {
    pub name: String,
    pub ty: Type,
}

impl Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

pub struct Writer<'p> {
    pub program: &'p mut Program,
    text: String,
    pub results: Vec<Type>,
    pub scope: Vec<Named>,
    /// The strongest that may lie between here and a prompt.
    pub barrier: Barrier,
    /// How many statements enclose the current one, in this function and those that it was made for.
    pub depth: usize,
    /// It calls the functions from this index on.
    pub first_callee: usize,
}

impl Writer<'_> {
    /// `head` ends with the function's name. `write` gets the parameters, which are in scope.
    pub fn define(
        program: &mut Program,
        head: &str,
        params: &[Type],
        results: &[Type],
        write: impl FnOnce(&mut Writer, &[Named]),
    ) {
        let (text, scope) = (String::new(), Vec::new());
        let mut writer = Writer {
            program,
            text,
            results: results.to_vec(),
            scope,
            barrier: Barrier::None,
            depth: 0,
            first_callee: 0,
        };
        let (params, declared) = writer.parameters(params);
        writer.text = format!("\n{head}({declared}) -> ({}) {{\n", list(results));
        write(&mut writer, &params);
        writer.program.text += &(writer.text + "}\n");
    }

    fn parameters(&mut self, types: &[Type]) -> (Vec<Named>, String) {
        let params: Vec<_> = types.iter().map(|&ty| Named { name: self.program.fresh("%v"), ty }).collect();
        self.scope.extend(params.iter().cloned());
        let declared: Vec<_> = params.iter().map(|param| format!("{param}: {}", param.ty)).collect();
        (params, list(&declared))
    }

    pub fn line(&mut self, instruction: impl Display) {
        self.text += &format!("  {instruction}\n");
    }

    /// A result that only its maker uses.
    pub fn temporary(&mut self, operation: impl Display) -> String {
        let name = self.program.fresh("%v");
        self.line(format!("{name} = {operation}"));
        name
    }

    pub fn value(&mut self, ty: Type, operation: impl Display) -> Named {
        let value = Named { name: self.temporary(operation), ty };
        self.scope.push(value.clone());
        value
    }

    pub fn block(&mut self, label: &str, types: &[Type]) -> Vec<Named> {
        let (params, declared) = self.parameters(types);
        self.text += &format!("{label}({declared}):\n");
        params
    }

    /// Ends the block with something like a call, and observes its results.
    pub fn resume_from(&mut self, call: impl Display, results: &[Type]) {
        let label = self.program.fresh("^b");
        self.line(format!("{call} -> {label}"));
        self.block(&label, results).iter().for_each(|result| self.observe(result));
    }

    /// `then` must end its last block, and gets the label of where the code goes on.
    pub fn branch(&mut self, condition: &str, then: impl FnOnce(&mut Self, &str)) {
        let [taken, after] = ["^b"; 2].map(|stem| self.program.fresh(stem));
        self.line(format!("branch {condition}, {taken}, {after}"));
        let outer = self.scope.len();
        self.block(&taken, &[]);
        then(self, &after);
        self.scope.truncate(outer);
        self.block(&after, &[]);
    }

    pub fn only_if(&mut self, condition: &str, then: impl FnOnce(&mut Self)) {
        self.branch(condition, |writer, after| {
            then(writer);
            writer.line(format!("jump {after}"));
        });
    }

    pub fn operand(&mut self, ty: Type) -> Named {
        let fitting: Vec<_> = self.scope.iter().filter(|value| value.ty == ty).cloned().collect();
        if !fitting.is_empty() && !self.program.rng.one_in(8) {
            return self.program.rng.pick(&fitting);
        }
        if ty == Type::Ref {
            return self.value(ty, "get_global @shared");
        }
        let trace = self.temporary("address @trace");
        let hash = self.temporary(format!("load i64 [{trace}]"));
        match ty {
            Type::I64 => self.value(ty, format!("rotl i64 {hash}, 17")),
            Type::F64 => self.value(ty, format!("sitofp i64 {hash} to f64")),
            _ => self.value(ty, format!("trunc i64 {hash} to {ty}")),
        }
    }

    pub fn operands(&mut self, types: &[Type]) -> String {
        list(&types.iter().map(|&ty| self.operand(ty)).collect::<Vec<_>>())
    }

    /// Mixes a value into the hash that the program prints.
    pub fn observe(&mut self, value: &Named) {
        let word = match value.ty {
            Type::Ref => {
                let next = self.temporary(format!("get_field ref {value}, 1"));
                let [own, following] =
                    [&value.name, &next].map(|node| self.temporary(format!("load i64 [{node}]")));
                let tag = self.temporary(format!("tag_of {value}"));
                let wide = self.temporary(format!("zext i32 {tag} to i64"));
                let turned = self.temporary(format!("rotl i64 {following}, {wide}"));
                self.temporary(format!("add i64 {own}, {turned}"))
            }
            Type::F64 => self.temporary(format!("bitcast f64 {value} to i64")),
            Type::I64 => value.name.clone(),
            ty => self.temporary(format!("zext {ty} {value} to i64")),
        };
        let trace = self.temporary("address @trace");
        let old = self.temporary(format!("load i64 [{trace}]"));
        let turned = self.temporary(format!("rotl i64 {old}, 29"));
        let scaled = self.temporary(format!("mul i64 {turned}, 0x9e3779b97f4a7c15"));
        let sum = self.temporary(format!("add i64 {scaled}, {word}"));
        let salt = self.program.rng.u16(..);
        let new = self.temporary(format!("xor i64 {sum}, {salt}"));
        self.line(format!("store i64 [{trace}], {new}"));
    }

    /// Burns some, and gives a condition that compares what is left with zero.
    pub fn fuel_is(&mut self, condition: &str) -> String {
        let fuel = self.temporary("address @fuel");
        let old = self.temporary(format!("load i64 [{fuel}]"));
        let new = self.temporary(format!("sub i64 {old}, 1"));
        self.line(format!("store i64 [{fuel}], {new}"));
        self.temporary(format!("icmp {condition} i64 {new}, 0"))
    }

    pub fn finish(&mut self) {
        let results = self.operands(&self.results.clone());
        self.line(format!("return {results}"));
    }
}
