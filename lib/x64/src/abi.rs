//! The two calling conventions.

use crate::registers::*;
use xlower_codegen::{Abi, Expander, Outcome, Piece, Pieces, Structs, Way, scalars};
use xlower_ir::{Address, Inst, IntCond, LayoutId, Layouts, Opcode, Type};
use xlower_machine::{Class, Reg, RegSet, Width};

/// Both of Cbx's reserved registers are ones that C preserves.
pub const CONTEXT: Reg = R14;
pub const HEAP_POINTER: Reg = R15;
/// No convention passes anything else in it, so a prologue may also use it as scratch.
pub const CALLEE: Reg = R11;

pub const C: Abi = Abi {
    args: [&[RDI, RSI, RDX, RCX, R8, R9], XMM.split_at(8).0],
    results: [&[RAX, RDX], XMM.split_at(2).0],
    allocatable: ALL,
    callee_saved: RegSet::of(&[RBX, RBP, R12, R13, R14, R15]),
};

/// `rbp` carries nothing, so that a C caller can keep its frame pointer there. Nor does `xmm15`:
/// those two and `r11` are what a stub may use between a return and the frame that it returns to.
const CBX_VALUES: [&[Reg]; 2] = [&[RAX, RDI, RSI, RDX, RCX, R8, R9, R10, RBX, R12, R13], XMM.split_at(15).0];

pub const CBX: Abi = Abi {
    args: CBX_VALUES,
    results: CBX_VALUES,
    allocatable: ALL.without(CONTEXT).without(HEAP_POINTER),
    callee_saved: RegSet::EMPTY,
};

pub const STRUCTS: Structs = Structs {
    classify: |layouts, layout| {
        classify(layouts, layout).map_or(Way::OnStack, |pieces| Way::Pieces { pieces, align: 1 })
    },
    stack_align: Layouts::align,
    result_pointer: None,
    backfills: true,
};

/// Classifies each eight bytes of a struct, as section 3.2.3 of the System V ABI does.
pub fn classify(layouts: &Layouts, layout: LayoutId) -> Option<Pieces> {
    let size = layouts.size(layout);
    if size > 16 {
        return None;
    }
    let mut classes = [None; 2];
    // A vector's high half goes with its low one, unless that is an integer or something else lies over the high half.
    let mut is_one_vector = layouts.holds(layout, Type::V128);
    for (ty, offset) in scalars(layouts, layout) {
        if offset % u64::from(ty.bytes()) != 0 {
            return None;
        }
        is_one_vector &= offset < 8 && Class::of(ty) == Class::Float;
        for class in &mut classes[offset as usize / 8..][..ty.words() as usize] {
            *class = class.filter(|&class| class == Class::Int).or(Some(Class::of(ty)));
        }
    }
    if is_one_vector {
        return Some([Piece { class: Class::Float, width: Width::W128, offset: 0 }].into_iter().collect());
    }
    let piece = |(class, offset): (Option<Class>, u32)| {
        let class = class?;
        let width = Width::within((size as u32 - offset).next_power_of_two().min(8));
        Some(Piece { class, width, offset })
    };
    Some(classes.into_iter().zip([0, 8]).filter_map(piece).collect())
}

/// The fields of a `va_list`.
pub mod va_list {
    /// The `i32` offset of the next argument of each class in the save area.
    pub const NEXT: [i32; 2] = [0, 4];
    pub const STACK: i32 = 8;
    pub const SAVE_AREA: i32 = 16;
    /// Where each class's registers start in the save area, and how far apart they are.
    pub const START: [i64; 3] = [0, 48, 176];
    pub const STRIDE: [i64; 2] = [8, 16];
}

/// Takes the next argument from the save area if it has one left, else from the stack.
pub fn va_arg(e: &mut Expander, inst: Inst) -> Outcome {
    let (ty, [list]) = (e.data(inst).ty, e.args(inst));
    let (class, build) = (Class::of(ty) as usize, &mut e.build);
    let field = |offset| Address::new(list, offset);
    let next = build.load(Type::I32, field(va_list::NEXT[class]));
    let (stack, save_area) =
        (build.load(Type::Ptr, field(va_list::STACK)), build.load(Type::Ptr, field(va_list::SAVE_AREA)));
    let is_saved = build.icmp_with(IntCond::Ult, next, va_list::START[class + 1] as u64);
    let index = build.convert(Opcode::ZExt, next, Type::I64);
    let saved = build.offset(Address { base: save_area, index: Some((index, 1)), offset: 0 });
    let source = build.select(is_saved, saved, stack);
    let (after_saved, after_stack) = (
        build.binary_with(Opcode::Add, next, va_list::STRIDE[class] as u64),
        build.offset(Address::new(stack, 8)),
    );
    let (next, stack) =
        (build.select(is_saved, after_saved, next), build.select(is_saved, stack, after_stack));
    build.store(field(va_list::NEXT[class]), next);
    build.store(field(va_list::STACK), stack);
    build.load(ty, Address::new(source, 0)).into()
}
