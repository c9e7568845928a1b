//! The LIR half of each prototype. It is written as text, so that the reader's layouts are tested too.

use xlower_ir::Type;

use super::Text;
use super::signature::{CType, Datum, Leaf, Prototype, Record, RecordKind, Step};

const PRELUDE: &str = r#"extern fun "c" @expect(i64, i64, i64)
extern fun "c" @opaque(i64) -> i64
extern fun "c" @scribble(ptr, i64)
extern fun "c" @before_guard(i64) -> ptr"#;

pub fn source(prototypes: &[Prototype]) -> String {
    let mut out = Text::default();
    out.line(PRELUDE);
    for prototype in prototypes {
        prototype.records.iter().for_each(|record| define_record(&mut out, record));
        define_callee(&mut out, prototype);
        define_caller(&mut out, prototype);
    }
    out.text
}

fn define_record(out: &mut Text, record: &Record) {
    let keyword = match record.kind {
        RecordKind::Struct => "struct",
        RecordKind::Packed => "struct packed",
        RecordKind::Union => "union",
    };
    let field = |(index, (ty, length)): (usize, &(CType, Option<usize>))| match length {
        Some(length) => format!("f{index}: [{length} x {}]", layout(ty)),
        None => format!("f{index}: {}", layout(ty)),
    };
    let fields: Vec<_> = record.fields.iter().enumerate().map(field).collect();
    let align = record.align.map(|align| format!(" align {align}")).unwrap_or_default();
    out.line(format!("{keyword} ${}{align} {{ {} }}", record.name, fields.join(", ")));
}

fn define_callee(out: &mut Text, prototype: &Prototype) {
    let (number, named) = (prototype.number, prototype.named_args().len());
    for index in named..prototype.args.len() {
        out.line(format!(r#"extern fun "c" @check_next_{number}_{index}(ptr)"#));
    }
    let signature = signature(prototype, prototype.named_args(), |index| format!("%a{index}: "));
    out.line(format!("export fun \"c\" @lir_callee_{number}{signature} {{\n^entry:"));
    for (index, arg) in prototype.named_args().iter().enumerate() {
        check(out, &format!("%a{index}"), arg);
        if let CType::Record(record) = &arg.ty {
            out.line(format!("  ccall @scribble(%a{index}, size_of(${}))", record.name));
        }
    }
    if prototype.variadic_from.is_some() {
        out.line("  %list = stack_slot 32, align 8\n  va_start %list");
    }
    for (index, arg) in prototype.args.iter().enumerate().skip(named) {
        // C reads some of the scalars too, which shows that both sides mean the same by a va_list.
        match &arg.ty {
            CType::Scalar(scalar) if !arg.leaves[0].is_literal => {
                let value = define(out, format!("va_arg {} %list", scalar.ty));
                check(out, &value, arg);
            }
            _ => out.line(format!("  ccall @check_next_{number}_{index}(%list)")),
        }
    }
    let result = prototype.result.as_ref().map(|result| make(out, result)).unwrap_or_default();
    out.line(format!("  return {result}\n}}"));
}

fn define_caller(out: &mut Text, prototype: &Prototype) {
    let (number, named) = (prototype.number, prototype.named_args());
    let unnamed = |_| String::new();
    out.line(format!(r#"extern fun "c" @c_callee_{number}{}"#, signature(prototype, named, unnamed)));
    out.line(format!("export fun \"c\" @lir_caller_{number}() {{\n^entry:"));
    let mut args: Vec<_> = prototype.args.iter().map(|arg| make(out, arg)).collect();

    // Only a call's own signature can put a struct after `...`.
    let is_record = |arg: &Datum| matches!(arg.ty, CType::Record(_));
    let call = if prototype.is_called_indirectly || prototype.args[named.len()..].iter().any(is_record) {
        let callee = define(out, format!("address @c_callee_{number}"));
        format!("ccall {callee}({}) : {}", args.join(", "), signature(prototype, &prototype.args, unnamed))
    } else {
        for (text, arg) in args.iter_mut().zip(&prototype.args).skip(named.len()) {
            if arg.leaves[0].is_literal {
                *text = format!("{} {text}", layout(&arg.ty));
            }
        }
        format!("ccall @c_callee_{number}({})", args.join(", "))
    };
    match &prototype.result {
        Some(result) => {
            let value = define(out, call);
            check(out, &value, result);
        }
        None => out.line(format!("  {call}")),
    }
    for (value, arg) in args.iter().zip(&prototype.args).filter(|(_, arg)| is_record(arg)) {
        check(out, value, arg);
    }
    out.line("  return\n}");
}

fn signature(prototype: &Prototype, args: &[Datum], label: impl Fn(usize) -> String) -> String {
    let mut params: Vec<_> =
        args.iter().enumerate().map(|(index, arg)| label(index) + &passing(&arg.ty)).collect();
    if let Some(index) = prototype.variadic_from {
        params.insert(index, "...".to_owned());
    }
    let result = prototype.result.as_ref().map(|result| format!(" -> {}", passing(&result.ty)));
    format!("({}){}", params.join(", "), result.unwrap_or_default())
}

/// An operand that holds the datum, or points to it.
fn make(out: &mut Text, datum: &Datum) -> String {
    let CType::Record(record) = &datum.ty else { return make_leaf(out, &datum.leaves[0]) };
    let base = match datum.leaves[0].is_literal {
        true => define(out, format!("stack_slot ${}", record.name)),
        false => define(out, format!("ccall @before_guard(size_of(${}))", record.name)),
    };
    for leaf in &datum.leaves {
        let value = make_leaf(out, leaf);
        out.line(format!("  store {} {}, {value}", leaf.scalar.ty, place(&base, record, leaf)));
    }
    base
}

fn make_leaf(out: &mut Text, leaf: &Leaf) -> String {
    if leaf.is_literal {
        return leaf.literal();
    }
    let (ty, mut value) = (leaf.scalar.ty, define(out, format!("ccall @opaque({})", leaf.unextended as i64)));
    if ty.bits() < 64 {
        value = define(out, format!("trunc i64 {value} to i{}", ty.bits()));
    }
    if ty.is_int() { value } else { define(out, format!("bitcast i{} {value} to {ty}", ty.bits())) }
}

fn check(out: &mut Text, value: &str, datum: &Datum) {
    let CType::Record(record) = &datum.ty else { return check_leaf(out, value.to_owned(), &datum.leaves[0]) };
    let address = define(out, format!("bitcast ptr {value} to i64"));
    let misalignment = define(out, format!("urem i64 {address}, align_of(${})", record.name));
    expect(out, &misalignment, 0);
    for leaf in &datum.leaves {
        let loaded = define(out, format!("load {} {}", leaf.scalar.ty, place(value, record, leaf)));
        check_leaf(out, loaded, leaf);
    }
}

fn check_leaf(out: &mut Text, mut value: String, leaf: &Leaf) {
    let ty = leaf.scalar.ty;
    if !ty.is_int() {
        value = define(out, format!("bitcast {ty} {value} to i{}", ty.bits()));
    }
    if ty.bits() < 64 {
        let extension = if leaf.scalar.signed { "sext" } else { "zext" };
        value = define(out, format!("{extension} i{} {value} to i64", ty.bits()));
    }
    expect(out, &value, leaf.bits);
}

fn expect(out: &mut Text, value: &str, bits: u64) {
    out.line(format!("  ccall @expect({}, {value}, {})", out.lines + 1, bits as i64));
}

/// Adds an instruction, and returns the name of its result.
fn define(out: &mut Text, instruction: String) -> String {
    let name = format!("%v{}", out.lines + 1);
    out.line(format!("  {name} = {instruction}"));
    name
}

fn place(base: &str, record: &Record, leaf: &Leaf) -> String {
    let step = |step: &Step| match step {
        Step::Field(index) => format!(", f{index}"),
        Step::Element(index) => format!(", {index}"),
    };
    format!("[{base} + offset_of(${}{})]", record.name, leaf.path.iter().map(step).collect::<String>())
}

fn layout(ty: &CType) -> String {
    match ty {
        CType::Scalar(scalar) => scalar.ty.to_string(),
        CType::Record(record) => format!("${}", record.name),
    }
}

fn passing(ty: &CType) -> String {
    match ty {
        CType::Scalar(scalar) if scalar.signed && matches!(scalar.ty, Type::I8 | Type::I16) => {
            format!("sext {}", scalar.ty)
        }
        _ => layout(ty),
    }
}
