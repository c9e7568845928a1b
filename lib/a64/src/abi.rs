//! The two calling conventions.

use crate::registers::{ALL, V, X};
use xlower_codegen::{Abi, Expander, Outcome, Piece, Structs, Way, scalars};
use xlower_ir::{Address, Inst, IntCond, Layout, LayoutId, Layouts, Opcode, Type};
use xlower_machine::{Class, Reg, RegSet, Width};

/// Both of Cbx's reserved registers are ones that C preserves.
pub const CONTEXT: Reg = X[27];
pub const HEAP_POINTER: Reg = X[28];
/// No convention passes anything else in it, and no veneer changes it.
pub const CALLEE: Reg = X[15];

const C_VALUES: [&[Reg]; 2] = [X.split_at(8).0, V.split_at(8).0];

/// Only the low halves of `v8` to `v15` are preserved, and the allocator leaves no wider value in one across a call.
pub const C: Abi = Abi {
    args: C_VALUES,
    results: C_VALUES,
    allocatable: ALL,
    callee_saved: RegSet::of(X.split_at(30).0.split_at(19).1)
        .union(RegSet::of(V.split_at(16).0.split_at(8).1)),
};

const CBX_VALUES: [&[Reg]; 2] = [X.split_at(15).0, V.split_at(16).0];

pub const CBX: Abi = Abi {
    args: CBX_VALUES,
    results: CBX_VALUES,
    allocatable: ALL.without(CONTEXT).without(HEAP_POINTER),
    callee_saved: RegSet::EMPTY,
};

pub const STRUCTS: Structs = Structs { classify, stack_align, result_pointer: Some(X[8]), backfills: false };

/// As AAPCS64's rules for parameter passing have it, in stages B and C.
fn classify(layouts: &Layouts, layout: LayoutId) -> Way {
    let size = layouts.size(layout);
    let piece = |class, width, offset| Piece { class, width, offset: offset as u32 };
    if let Some(ty) = homogeneous_float(layouts, layout) {
        let offsets = (0..size).step_by(ty.bytes() as usize);
        return Way::Pieces {
            pieces: offsets.map(|offset| piece(Class::Float, Width::of(ty), offset)).collect(),
            align: 1,
        };
    }
    if size > 16 {
        return Way::ByReference;
    }
    let word = |offset: u64| {
        piece(Class::Int, Width::within((size - offset).next_power_of_two().min(8) as u32), offset)
    };
    Way::Pieces {
        pieces: (0..size).step_by(8).map(word).collect(),
        align: stack_align(layouts, layout) as usize / 8,
    }
}

/// The type of a struct that is one to four floats or vectors of that type, without padding.
fn homogeneous_float(layouts: &Layouts, layout: LayoutId) -> Option<Type> {
    let size = Some(layouts.size(layout)).filter(|&size| size <= 64)?;
    let members = scalars(layouts, layout);
    let &(ty, _) = members.first().filter(|(ty, _)| ty.is_float() || *ty == Type::V128)?;
    let is_filled = (0..size).step_by(ty.bytes() as usize).all(|offset| members.contains(&(ty, offset)));
    let is_uniform =
        members.iter().all(|&(other, offset)| other == ty && offset % u64::from(ty.bytes()) == 0);
    (is_filled && is_uniform && size <= 4 * u64::from(ty.bytes())).then_some(ty)
}

/// Only the members count, and not an alignment that is put on the whole.
fn stack_align(layouts: &Layouts, layout: LayoutId) -> u32 {
    let of_members = match layouts.get(layout) {
        Layout::Struct(declared) => declared.fields.iter().map(|field| layouts.align(field.layout)).max(),
        _ => None,
    };
    of_members.unwrap_or(u32::MAX).min(layouts.align(layout)).clamp(8, 16)
}

/// The fields of a `va_list`. Each array is indexed by [`Class`].
pub mod va_list {
    pub const STACK: i32 = 0;
    /// The end of the class's part of the save area, and the `i32` offset from there of its next argument.
    pub const TOP: [i32; 2] = [8, 16];
    pub const NEXT: [i32; 2] = [24, 28];
    /// Where those parts end, and how far apart their registers are.
    pub const END: [i32; 2] = [64, 192];
    pub const STRIDE: [i32; 2] = [8, 16];
}

/// Takes the next argument from the save area if it has one left, else from the stack.
pub fn va_arg(e: &mut Expander, inst: Inst) -> Outcome {
    let (ty, [list]) = (e.data(inst).ty, e.args(inst));
    let (class, build) = (Class::of(ty) as usize, &mut e.build);
    let field = |offset| Address::new(list, offset);
    let next = build.load(Type::I32, field(va_list::NEXT[class]));
    let (stack, top) =
        (build.load(Type::Ptr, field(va_list::STACK)), build.load(Type::Ptr, field(va_list::TOP[class])));
    let (is_saved, index) =
        (build.icmp_with(IntCond::Slt, next, 0), build.convert(Opcode::SExt, next, Type::I64));
    let saved = build.offset(Address { base: top, index: Some((index, 1)), offset: 0 });
    let source = build.select(is_saved, saved, stack);
    let after_saved = build.binary_with(Opcode::Add, next, va_list::STRIDE[class] as u64);
    let after_stack = build.offset(Address::new(stack, 8));
    let (next, stack) =
        (build.select(is_saved, after_saved, next), build.select(is_saved, stack, after_stack));
    build.store(field(va_list::NEXT[class]), next);
    build.store(field(va_list::STACK), stack);
    build.load(ty, Address::new(source, 0)).into()
}
