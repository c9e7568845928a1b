//! Flat closure conversion.
//!
//! Each nested function that is left moves to the top level, and takes a record of what it uses as its last
//! argument. If it is used as a value, the record starts with its address, and is its closure. Calls of it
//! by name stay direct. A function that uses nothing gets a static closure.
//!
//! ```text
//! fun %add(%y: i64) -> i64 { … %x … }   %code = address @f.add
//! return %add                           %add.env = construct $add.env(%code, %x)
//!                                       %add = cast fun(i64) -> i64 %add.env
//!                                       return %add
//! ```
//!
//! The parts of a prompt stay where they are, and get records only if the prompt could not hold their captures.

use crate::lift::hoist_closed;
use crate::nest::{self, Code, Fun, Nest, Origin};
use crate::pin::pin;
use crate::rebuild::{Plan, Rebuilder, Source, Strategy, original_type, rebuild};
use rustc_hash::{FxHashMap, FxHashSet};
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{
    Attr, Body, Builder, Constructor, Data, DataField, DataType, Function, FunctionFlags, HeapType, Inst,
    InstData, Layouts, Literal, Member, Module, Opcode, Place, Role, Symbol, SymbolKind, Type, Value,
};

/// The most values that the body and handlers of one prompt capture between them.
const MOST_PROMPT_CAPTURES: usize = 256;

pub fn convert_closures(module: &mut Module) {
    for nest in hoist_closed(module, nest::roots(module)).iter().filter(|nest| !nest.is_flat()) {
        pin(module, nest, |_| true);
        convert(module, nest);
    }
    let mut statics = FxHashMap::default();
    for code in Code::innermost_first(module) {
        let function = code.get(module);
        for inst in function
            .all_insts()
            .filter(|&inst| function.data(inst).opcode == Opcode::Closure)
            .collect::<Vec<_>>()
        {
            code.edit(module, |function, module| use_static_closure(module, function, inst, &mut statics));
        }
    }
}

fn convert(module: &mut Module, nest: &Nest) {
    let (mut plans, mut declared) = (SecondaryMap::<Fun, Plan>::new(), Vec::new());
    let crowded = crowded_parts(module, nest);
    for (fun, node) in
        nest.funs.iter().skip(1).filter(|&(fun, node)| node.role == Role::Function || crowded.contains(&fun))
    {
        let data_type = module.types.declare(format!("{}.env", nest.stem(module, fun)));
        let (environment, is_hoisted) =
            (Some(module.types.intern(HeapType::Data(data_type))), node.role == Role::Function);
        plans[fun] = Plan {
            extra_params: is_hoisted.then_some(Origin::Environment(fun)).into_iter().collect(),
            is_hoisted,
            environment,
        };
        declared.push((fun, data_type));
    }
    let mut records = Records::default();
    declared.iter().for_each(|&(fun, data_type)| records.lay_out(module, nest, &plans, fun, data_type));
    if !declared.is_empty() {
        rebuild(module, nest, &plans, &mut records);
    }
}

fn crowded_parts(module: &Module, nest: &Nest) -> FxHashSet<Fun> {
    let mut crowded = FxHashSet::default();
    for (fun, node) in nest.funs.iter().filter(|(_, node)| !node.children.is_empty()) {
        let function = node.code.get(module);
        for prompt in function.all_insts().filter(|&inst| function.data(inst).opcode == Opcode::Prompt) {
            let parts = &function.args(prompt)[1..];
            let captures = parts.iter().filter_map(|&part| function.def_inst(part)).map(|part| {
                xlower_ir::object::words(function.args(part).iter().map(|&capture| function.ty(capture)))
            });
            if captures.sum::<usize>() > MOST_PROMPT_CAPTURES {
                crowded.extend(nest.parts(fun, function, prompt));
            }
        }
    }
    crowded
}

/// The function whose record this is, if it has the same parent as `fun`.
fn sibling(nest: &Nest, fun: Fun, origin: Origin) -> Option<Fun> {
    let Origin::Environment(other) = origin else { return None };
    (nest[other].parent() == nest[fun].parent()).then_some(other)
}

#[derive(Default)]
struct Records {
    /// For each function that has one: how its record is made, and from what after any address.
    layouts: FxHashMap<Fun, (Constructor, Vec<Origin>)>,
    members: FxHashMap<(Fun, Origin), Member>,
}

impl Records {
    fn lay_out(
        &mut self,
        module: &mut Module,
        nest: &Nest,
        plans: &SecondaryMap<Fun, Plan>,
        fun: Fun,
        data_type: DataType,
    ) {
        let node = &nest[fun];
        let held: Vec<Origin> =
            node.free.iter().map(|&origin| origin.closure().map_or(origin, Origin::Environment)).collect();
        let code = node.used_as_value.map(|_| DataField {
            name: Some("code".to_owned()),
            ty: Type::Ptr.into(),
            mutable: false,
        });
        let mut names: FxHashSet<String> = code.iter().filter_map(|code| code.name.clone()).collect();
        let field = |&origin: &Origin| {
            let name = match origin {
                Origin::Environment(other) => Some(nest.stem(module, other)),
                Origin::Value(owner, value) => {
                    nest[owner].code.get(module).value_name(value).text().map(str::to_owned)
                }
                _ => None,
            };
            let is_usable =
                |name: &String| !name.bytes().all(|byte| byte.is_ascii_digit()) && names.insert(name.clone());
            // A later sibling's record is filled in once it is made.
            let mutable = sibling(nest, fun, origin).is_some_and(|other| other > fun);
            DataField {
                name: name.filter(is_usable),
                ty: original_type(module, nest, plans, origin),
                mutable,
            }
        };
        let fields: Vec<DataField> = code.into_iter().chain(held.iter().map(field)).collect();
        let name = module.types.data_type(data_type).name.clone();
        let constructor = module.types.add_constructor(data_type, name, node.loc, fields);
        let members = module.types.constructor(constructor).members.iter().rev();
        self.members.extend(held.iter().rev().zip(members).map(|(&origin, &member)| ((fun, origin), member)));
        self.layouts.insert(fun, (constructor, held));
    }
}

impl Strategy for Records {
    fn source(&mut self, site: &mut Rebuilder, origin: Origin) -> Option<Source> {
        match origin {
            Origin::Closure(fun) => site.symbol_of(fun).map(|_| Source::Cast(Origin::Environment(fun))),
            _ => Some(Source::Field {
                record: Origin::Environment(site.fun),
                member: *self.members.get(&(site.fun, origin))?,
            }),
        }
    }

    fn define(&mut self, site: &mut Rebuilder, run: &[Fun]) {
        let mut missing = Vec::new();
        for &fun in run {
            let Some((constructor, held)) = self.layouts.remove(&fun) else { continue };
            let code = site.symbol_of(fun).filter(|_| site.nest[fun].used_as_value.is_some());
            let mut fields: Vec<Value> = code.into_iter().map(|code| site.build.address(code)).collect();
            for origin in held {
                let is_to_come =
                    sibling(site.nest, fun, origin).is_some_and(|other| self.layouts.contains_key(&other));
                missing.extend(is_to_come.then_some((fun, origin)));
                fields.push(if is_to_come {
                    site.build.constant(Type::Ref, 0)
                } else {
                    site.obtain(self, origin)
                });
            }
            let (own, data) = (
                Origin::Environment(fun),
                InstData::untyped(Opcode::Construct).with(Attr::Constructor(constructor)),
            );
            let record =
                site.build.typed_value(data, &fields, site.module.types.constructor(constructor).makes);
            site.name(record, own);
            site.available.insert(own, record);
        }
        for (fun, origin) in missing {
            let data = InstData::untyped(Opcode::SetField).with(Attr::Member(self.members[&(fun, origin)]));
            site.build.inst(data, &[site.available[&Origin::Environment(fun)], site.available[&origin]]);
        }
    }
}

/// For a `closure` instruction.
fn use_static_closure(
    module: &mut Module,
    function: &mut Function,
    inst: Inst,
    statics: &mut FxHashMap<Symbol, Symbol>,
) {
    let Attr::Symbol(callee) = function.data(inst).attr else { unreachable!("it is verified") };
    let closure = *statics.entry(callee).or_insert_with(|| define_static_closure(module, callee));
    let object = Builder::before(function, inst)
        .value(InstData::untyped(Opcode::StaticRef).with(Attr::Symbol(closure)), &[]);
    let ty = function.value_type(function.result(inst));
    function.rewrite_inst(inst, InstData::untyped(Opcode::Cast).with(Attr::Type(ty)), &[object]);
}

/// Its code drops the closure, which comes last, and so is only a jump.
fn define_static_closure(module: &mut Module, callee: Symbol) -> Symbol {
    let (name, loc) = (module.symbol(callee).name().to_owned(), module.symbol(callee).loc);
    let mut signature = module.callee_signature(Attr::Symbol(callee)).expect("it is a function").clone();
    signature.params.push(Type::Ref.into());
    let kind = SymbolKind::Function {
        signature: module.intern_signature(&signature),
        flags: FunctionFlags::empty(),
    };
    let code = module.declare_local(&format!("{name}.code"), kind, loc);
    let position = module.symbol(callee).function().and_then(Function::first_position);
    xlower_bir::rewrite::define_function(module, code, position, |site, params| {
        site.build.inst(
            InstData::untyped(Opcode::TailCall).with(Attr::Symbol(callee)),
            &params[..params.len() - 1],
        );
    });
    let init = Literal::Address { place: Place::Symbol(code), addend: 0 };
    define_static_object(module, &format!("{name}.closure"), 0, init, loc)
}

/// An object of one word.
pub fn define_static_object(
    module: &mut Module,
    name: &str,
    tag: u16,
    init: Literal,
    loc: xlower_ir::Loc,
) -> Symbol {
    let symbol = module.declare_local(name, SymbolKind::Data { constant: true, thread_local: false }, loc);
    let data = module.symbol_mut(symbol);
    (data.object_tag, data.body) = (Some(tag), Body::Data(Data { layout: Layouts::scalar(Type::Ptr), init }));
    symbol
}
