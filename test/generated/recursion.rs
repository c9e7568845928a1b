//! Programs of CIR whose functions call themselves, in the shapes that become loops and in some that only look so.

use std::fmt::Write;

use fastrand::Rng;

use crate::harness::Program;
use crate::values::Choose;

const FUNCTIONS: usize = 6;
const COMBINES: [&str; 11] = ["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax", "sub", "shl"];

const PRELUDE: &str = r#"extern fun "c" @printf(ptr, ...) -> i32
const @format = "%lx\n\0"
data @cell = i64 5
tag !fork() -> i1

fun "c" @show(%x: i64) {
  %format = address @format
  ccall @printf(%format, %x)
  return
}
"#;

pub fn generate(seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let ty = rng.pick(&["i8", "i16", "i32", "i64"]);
    let mut writer =
        Writer { rng, text: PRELUDE.to_owned(), ty, names: 0, function: 0, are_c: Vec::new(), usual: "add" };
    (0..FUNCTIONS).for_each(|_| writer.function());
    writer.main();
    Program { text: writer.text, may_trap: false, output: None }
}

struct Writer {
    rng: Rng,
    text: String,
    /// Of each function's second parameter, and of its result.
    ty: &'static str,
    names: usize,
    function: usize,
    are_c: Vec<bool>,
    /// What the current function mostly combines with.
    usual: &'static str,
}

impl Writer {
    fn line(&mut self, line: impl AsRef<str>) {
        writeln!(self.text, "{}", line.as_ref()).expect("a string takes any text");
    }

    fn define(&mut self, operation: String) -> String {
        self.names += 1;
        self.line(format!("%v{} = {operation}", self.names));
        format!("%v{}", self.names)
    }

    fn call(&self, function: usize, depth: &str, argument: &str) -> String {
        format!("{} @f{function}({depth}, {argument})", if self.are_c[function] { "ccall" } else { "call" })
    }

    fn function(&mut self) {
        (self.function, self.usual) = (self.are_c.len(), self.rng.pick(&COMBINES));
        self.are_c.push(self.rng.one_in(3));
        let (ty, convention) = (self.ty, if self.are_c[self.function] { "\"c\" " } else { "" });
        self.line(format!(
            "fun {convention}@f{}(%n: i64, %x: {ty}) -> {ty} {{\n%cell = address @cell",
            self.function
        ));
        if self.rng.one_in(4) {
            self.effect();
        }
        self.line("%is_base = icmp slt i64 %n, 1\nif %is_base {");
        let result = self.term();
        self.line(format!("return {result}\n}}"));
        for modulus in 2..self.rng.u32(2..5) {
            let remainder = self.define(format!("urem i64 %n, {modulus}"));
            let is_taken = self.define(format!("icmp eq i64 {remainder}, 0"));
            self.line(format!("if {is_taken} {{"));
            self.arm();
            self.line("}");
        }
        self.arm();
        self.line("}");
    }

    fn term(&mut self) -> String {
        let (ty, constant) = (self.ty, self.rng.i8(..));
        match self.rng.u32(..4) {
            0 => constant.to_string(),
            1 => self.define(format!("load {ty} [%cell]")),
            _ => {
                let op = self.rng.pick(&["add", "mul", "xor"]);
                self.define(format!("{op} {ty} %x, {constant}"))
            }
        }
    }

    fn effect(&mut self) {
        match self.rng.u32(..3) {
            0 => self.line("ccall @show(%n)"),
            1 if !self.are_c[self.function] => {
                let side = self.define("control !fork()".to_owned());
                self.line(format!("store i1 [%cell], {side}"));
            }
            _ => self.line(format!("store {} [%cell], %x", self.ty)),
        }
    }

    fn descent(&mut self, function: usize) -> String {
        let (step, argument) = (self.rng.u32(1..3), self.term());
        let depth = self.define(format!("sub i64 %n, {step}"));
        self.call(function, &depth, &argument)
    }

    fn arm(&mut self) {
        if self.rng.one_in(3) {
            self.effect();
        }
        let mut other = match self.rng.bool() {
            true => self.term(),
            false => {
                let call = self.descent(self.function);
                self.define(call)
            }
        };
        // Nothing may be captured across C.
        let earlier = self.rng.usize(..=self.function);
        let leaves = self.rng.one_in(6) && self.are_c[earlier] == self.are_c[self.function];
        let call = self.descent(if leaves { earlier } else { self.function });
        let mut result = self.define(call);
        match self.rng.u32(..12) {
            0 | 1 => return self.line(format!("return {result}")),
            2 => self.effect(),
            3 => other = self.term(),
            4 => other.clone_from(&result),
            _ => {}
        }
        if self.rng.bool() {
            std::mem::swap(&mut result, &mut other);
        }
        let combine = if self.rng.one_in(5) { self.rng.pick(&COMBINES) } else { self.usual };
        let combined = self.define(format!("{combine} {} {result}, {other}", self.ty));
        self.line(format!("return {combined}"));
    }

    /// The first few forks under each prompt are resumed twice.
    fn main(&mut self) {
        self.line("fun @run() {\nvar %forks: i64 = 0");
        for function in 0..FUNCTIONS {
            let (depth, argument) = (self.rng.u32(..7).to_string(), self.rng.i8(..).to_string());
            self.line("set %forks, 3\nprompt multi {");
            let mut result = self.define(self.call(function, &depth, &argument));
            if self.ty != "i64" {
                result = self.define(format!("zext {} {result} to i64", self.ty));
            }
            self.line(format!("ccall @show({result})\n}} handle !fork(%k) {{"));
            self.line("%left = get %forks\n%less = sub i64 %left, 1\nset %forks, %less\n%may = icmp sgt i64 %left, 0");
            self.line("if %may {\nresume %k(false)\ntail_resume %k(true)\n}\nresume %k(true)\n}");
        }
        self.line("}\nexport fun \"c\" @main() -> i32 {\ncall @run()\nreturn 0\n}");
    }
}
