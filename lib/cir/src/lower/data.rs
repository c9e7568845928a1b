//! Turns variables, data types and arrays into BIR's objects.

use crate::closures::define_static_object;
use rustc_hash::FxHashMap;
use xlower_bir::rewrite::{Site, Values, define_struct, scalar};
use xlower_ir::Opcode::*;
use xlower_ir::limits::TAGGED_FIELDS;
use xlower_ir::{
    Address, Attr, Constructor, Inst, InstData, IntCond, Likelihood, Literal, Order, Promises, Symbol,
    TrapCause, Type, Value, object,
};

#[derive(Default)]
pub struct Objects {
    /// The one object of each constructor that has no fields.
    constants: FxHashMap<Constructor, Symbol>,
}

impl Objects {
    /// Gives the values that replace the instruction's results, or `None` to keep it.
    pub fn lower(&mut self, site: &mut Site, inst: Inst) -> Option<Values> {
        let data = site.build.function.data(inst);
        if data.opcode.is_legal_at(xlower_ir::Level::Bir) {
            return None;
        }
        let args = site.args(inst);
        let address = match (data.opcode, data.attr) {
            (Cast, _) => return Some(args),
            (Var, _) => return Some([make_tagged(site, 0, &args, Promises::empty())][..].into()),
            (Construct, Attr::Constructor(constructor)) => {
                return Some([self.construct(site, constructor, &args)][..].into());
            }
            (MakeArray, _) => return Some([make_array(site, inst, args[0], args[1])][..].into()),
            (ArrayCopy, Attr::Type(array)) => {
                array_copy(
                    site,
                    inst,
                    site.module.types.contents(array).expect("it is an array").erased(),
                    &args,
                );
                return Some(Values::new());
            }
            (NotNull, _) => {
                let is_null = site.build.icmp_with(IntCond::Eq, args[0], 0);
                trap_before(site, inst, is_null, TrapCause::Null);
                return Some(Values::new());
            }
            (Get | Set, _) => Address::new(args[0], 0),
            (_, Attr::Member(member)) => {
                Address::new(args[0], site.module.types.member(member).offset as i32)
            }
            (ArrayGet | ArraySet, Attr::Type(array)) => {
                if !data.promises.contains(Promises::UNCHECKED) {
                    let length = site.primitive(ArrayLength, &args[..1]);
                    let is_outside = site.build.icmp(IntCond::Uge, args[1], length);
                    trap_before(site, inst, is_outside, TrapCause::OutOfBounds);
                }
                let element = site.module.types.contents(array).expect("it is an array").erased();
                element_of(args[0], args[1], element)
            }
            _ => return None,
        };
        Some(match site.build.function.results(inst).next() {
            Some(result) => {
                let is_immutable = matches!(data.attr, Attr::Member(member) if !site.module.types.member(member).declared.mutable);
                let load =
                    InstData::new(Load, site.build.function.ty(result)).promising(immutable_if(is_immutable));
                let load = site.build.access(load, Order::Plain, address, &[]);
                site.build.function.results(load).collect()
            }
            None => {
                site.build.store(address, args[args.len() - 1]);
                Values::new()
            }
        })
    }

    fn construct(&mut self, site: &mut Site, constructor: Constructor, fields: &[Value]) -> Value {
        let info = site.module.types.constructor(constructor);
        let (tag, loc) = (info.tag, info.loc);
        let types = site.types_of(fields);
        if (1..=TAGGED_FIELDS).contains(&object::words(types.iter().copied())) {
            let is_immutable = site.module.types.fields(constructor).all(|field| !field.mutable);
            return make_tagged(site, tag, fields, immutable_if(is_immutable));
        }
        let name = info.name.replace(['\0', '\n'], "_");
        if fields.is_empty() {
            let define =
                || define_static_object(site.module, &format!("{name}.constant"), tag, Literal::Zero, loc);
            let symbol = *self.constants.entry(constructor).or_insert_with(define);
            return site.build.value(InstData::untyped(StaticRef).with(Attr::Symbol(symbol)), &[]);
        }
        // Only a first constructor has this many, so the tag is zero.
        let word = |ty| ("", scalar(if ty == Type::Ref { ty } else { Type::I64 }));
        let words = types.iter().flat_map(|&ty| std::iter::repeat_n(word(ty), ty.words() as usize));
        let layout = define_struct(site.module, &name, words);
        let object = site.build.value(InstData::untyped(BumpAlloc).with(Attr::Layout(layout)), &[]);
        object::field_offsets(types)
            .zip(fields)
            .for_each(|(offset, &field)| site.build.store(Address::new(object, offset as i32), field));
        object
    }
}

fn make_tagged(site: &mut Site, tag: u16, fields: &[Value], promises: Promises) -> Value {
    site.build.value(InstData::untyped(MakeTagged).with(Attr::Variant(tag)).promising(promises), fields)
}

fn immutable_if(holds: bool) -> Promises {
    if holds { Promises::IMMUTABLE } else { Promises::empty() }
}

fn element_of(array: Value, index: Value, element: Type) -> Address {
    Address { base: array, index: Some((index, element.bytes() as u16)), offset: 0 }
}

/// Goes on building before `inst`.
fn trap_before(site: &mut Site, inst: Inst, condition: Value, cause: TrapCause) {
    let (rest, trap) = (site.split_before(inst), site.build.new_block());
    site.build.branch(condition, trap, rest, Likelihood::Unlikely);
    site.build.move_to_end(trap);
    site.build.inst(InstData::untyped(Trap).with(Attr::Cause(cause)), &[]);
    site.build.move_before(inst);
}

/// Builds a loop before `inst`, whose `body` gets each number below `count`.
fn repeat(site: &mut Site, inst: Inst, count: Value, body: impl FnOnce(&mut Site, Value)) {
    let (done, test, zero) = (site.split_before(inst), site.build.new_block(), site.word(0));
    site.build.jump(test, &[zero]);
    site.build.move_to_end(test);
    let (counter, step) = (site.build.function.append_param(test, Type::I64), site.build.new_block());
    let has_more = site.build.icmp(IntCond::Ult, counter, count);
    site.build.branch(has_more, step, done, Likelihood::Unknown);
    site.build.move_to_end(step);
    body(site, counter);
    let next = site.build.binary_with(Add, counter, 1);
    site.build.jump(test, &[next]);
}

fn make_array(site: &mut Site, inst: Inst, length: Value, element: Value) -> Value {
    let (ty, is_negative) = (site.build.function.ty(element), site.build.icmp_with(IntCond::Slt, length, 0));
    trap_before(site, inst, is_negative, TrapCause::NegativeLength);
    let array = site.build.value(InstData::new(AllocArray, ty), &[length]);
    if site.build.function.bits(element) != Some(0) {
        repeat(site, inst, length, |site, index| site.build.store(element_of(array, index, ty), element));
    }
    array
}

fn array_copy(site: &mut Site, inst: Inst, element: Type, args: &[Value]) {
    let &[to, to_start, from, from_start, count] = args else { unreachable!("it is verified") };
    for (array, start) in [(to, to_start), (from, from_start)] {
        let length = site.primitive(ArrayLength, &[array]);
        let room = site.build.binary(Sub, length, count);
        let faults =
            [site.build.icmp(IntCond::Ugt, count, length), site.build.icmp(IntCond::Ugt, start, room)];
        let is_outside = site.build.binary(Or, faults[0], faults[1]);
        trap_before(site, inst, is_outside, TrapCause::OutOfBounds);
    }
    if element != Type::Ref {
        let [to, from] = [(to, to_start), (from, from_start)].map(|(array, start)| {
            let elements = site.cast(array, Type::Ptr);
            site.build.offset(element_of(elements, start, element))
        });
        let bytes = site.build.binary_with(Shl, count, element.bytes().ilog2().into());
        site.build.inst(InstData::untyped(MemMove), &[to, from, bytes]);
        return;
    }
    // Each store needs its barrier. Going down keeps an overlap from overwriting what is still to be read.
    let (goes_down, last) =
        (site.build.icmp(IntCond::Ugt, to_start, from_start), site.build.binary_with(Sub, count, 1));
    repeat(site, inst, count, |site, counter| {
        let mirrored = site.build.binary(Sub, last, counter);
        let step = site.build.select(goes_down, mirrored, counter);
        let [to_index, from_index] = [to_start, from_start].map(|start| site.build.binary(Add, start, step));
        let value = site.build.load(element, element_of(from, from_index, element));
        site.build.store(element_of(to, to_index, element), value);
    });
}
