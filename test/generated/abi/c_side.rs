//! The C half of each prototype, and `main`.

use xlower_ir::Type;

use super::Text;
use super::signature::{CType, Datum, Leaf, Prototype, Record, RecordKind, Step};

const PRELUDE: &str = "\
#include <stdarg.h>
#include <stdint.h>
void expect(int64_t, uint64_t, uint64_t), scribble(void *, uint64_t);
uint64_t opaque(uint64_t);
#define EXPECT(actual, expected) expect(-__LINE__, (uint64_t)(actual), expected)
#define PUN(from, value, to) (union { from before; to after; }){value}.after";

pub fn source(prototypes: &[Prototype]) -> String {
    let mut out = Text::default();
    out.line(PRELUDE);
    for prototype in prototypes {
        prototype.records.iter().for_each(|record| define_record(&mut out, record));
        define_callee(&mut out, prototype);
        define_caller(&mut out, prototype);
    }
    out.line("int main(void) {");
    for Prototype { number, .. } in prototypes {
        out.line(format!(
            "  void lir_caller_{number}(void);\n  lir_caller_{number}();\n  c_caller_{number}();"
        ));
    }
    out.line("}");
    out.text
}

fn define_record(out: &mut Text, record: &Record) {
    let keyword = if record.kind == RecordKind::Union { "union" } else { "struct" };
    let packing = if record.kind == RecordKind::Packed { " __attribute__((packed))" } else { "" };
    let align = record.align.map(|align| format!(" __attribute__((aligned({align})))")).unwrap_or_default();
    out.line(format!("typedef {keyword}{packing}{align} {{"));
    for (index, (ty, length)) in record.fields.iter().enumerate() {
        let length = length.map(|length| format!("[{length}]")).unwrap_or_default();
        out.line(format!("  {} f{index}{length};", type_name(ty)));
    }
    out.line(format!("}} {};", record.name));
}

fn define_callee(out: &mut Text, prototype: &Prototype) {
    let (number, named) = (prototype.number, prototype.named_args().len());
    // LIR has no va_arg of a struct, and calls these too.
    for (index, arg) in prototype.args.iter().enumerate().skip(named) {
        let ty = type_name(&arg.ty);
        out.line(format!(
            "void check_next_{number}_{index}(va_list *list) {{\n  {ty} a = va_arg(*list, {ty});"
        ));
        check(out, "a", arg);
        out.line("}");
    }

    out.line(format!("{} {{", header("c_callee", prototype)));
    for (index, arg) in prototype.named_args().iter().enumerate() {
        check(out, &format!("a{index}"), arg);
        if let CType::Record(_) = arg.ty {
            out.line(format!("  scribble(&a{index}, sizeof a{index});"));
        }
    }
    if prototype.variadic_from.is_some() {
        out.line(format!("  va_list list;\n  va_start(list, a{});", named - 1));
        (named..prototype.args.len())
            .for_each(|index| out.line(format!("  check_next_{number}_{index}(&list);")));
        out.line("  va_end(list);");
    }
    if let Some(result) = &prototype.result {
        make(out, "r", result);
        out.line("  return r;");
    }
    out.line("}");
}

fn define_caller(out: &mut Text, prototype: &Prototype) {
    let number = prototype.number;
    out.line(format!("{};\nvoid c_caller_{number}(void) {{", header("lir_callee", prototype)));
    let names: Vec<_> = (0..prototype.args.len()).map(|index| format!("a{index}")).collect();
    names.iter().zip(&prototype.args).for_each(|(name, arg)| make(out, name, arg));
    let call = format!("lir_callee_{number}({});", names.join(", "));
    match &prototype.result {
        Some(result) => {
            out.line(format!("  {} r = {call}", type_name(&result.ty)));
            check(out, "r", result);
        }
        None => out.line(format!("  {call}")),
    }
    // Those that stay in callee-saved registers show whether the callee kept them.
    names.iter().zip(&prototype.args).for_each(|(name, arg)| check(out, name, arg));
    out.line("}");
}

fn header(name: &str, prototype: &Prototype) -> String {
    let named = prototype.named_args().iter().enumerate();
    let mut params: Vec<_> = named.map(|(index, arg)| format!("{} a{index}", type_name(&arg.ty))).collect();
    params.extend(prototype.variadic_from.map(|_| "...".to_owned()));
    let params = if params.is_empty() { "void".to_owned() } else { params.join(", ") };
    let result = prototype.result.as_ref().map_or("void", |result| type_name(&result.ty));
    format!("{result} {name}_{}({params})", prototype.number)
}

fn make(out: &mut Text, name: &str, datum: &Datum) {
    out.line(format!("  {} {name};", type_name(&datum.ty)));
    for leaf in &datum.leaves {
        let bits = format!("opaque({:#x})", leaf.unextended);
        let value = match leaf.scalar.ty {
            _ if leaf.is_literal => leaf.literal(),
            Type::I1 => format!("{bits} & 1"),
            Type::F32 => format!("PUN(uint32_t, {bits}, float)"),
            Type::F64 => format!("PUN(uint64_t, {bits}, double)"),
            _ => format!("({}){bits}", leaf.scalar.c_name),
        };
        out.line(format!("  {} = {value};", place(name, leaf)));
    }
}

fn check(out: &mut Text, name: &str, datum: &Datum) {
    for leaf in &datum.leaves {
        let place = place(name, leaf);
        let actual = match leaf.scalar.ty {
            Type::F32 => format!("PUN(float, {place}, uint32_t)"),
            Type::F64 => format!("PUN(double, {place}, uint64_t)"),
            // Widening to 32 bits first is what makes clang trust the caller's extension.
            ty if ty.bits() < 32 => format!("(int32_t)opaque((uint32_t){place})"),
            _ => place,
        };
        out.line(format!("  EXPECT({actual}, {:#x});", leaf.bits));
    }
}

fn place(name: &str, leaf: &Leaf) -> String {
    let step = |step: &Step| match step {
        Step::Field(index) => format!(".f{index}"),
        Step::Element(index) => format!("[{index}]"),
    };
    name.to_owned() + &leaf.path.iter().map(step).collect::<String>()
}

fn type_name(ty: &CType) -> &str {
    match ty {
        CType::Scalar(scalar) => scalar.c_name,
        CType::Record(record) => &record.name,
    }
}
