//! Addresses, stack slots and atomics that the hardware cannot take as they are.

use super::{Expander, Outcome};
use xlower_ir::Opcode::*;
use xlower_ir::{Address, Attr, Inst, InstData, IntCond, Likelihood, Order, Type, Value};
use xlower_machine::STACK_ALIGN;

/// An index that a later instruction of this block has had multiplied.
pub struct Product {
    index: Value,
    factor: u16,
    multiply: Inst,
}

/// How many recent products are looked through for one to share.
const REMEMBERED: usize = 8;

/// Multiplies an index by whatever part of its scale an address cannot.
#[inline]
pub fn scale(e: &mut Expander, inst: Inst) -> Outcome {
    let data = e.data(inst);
    let Attr::Memory { order, scale: scale @ 2.., offset } = data.attr else { return Outcome::Kept };
    let kept = (1 << scale.trailing_zeros()).min(e.unit.target.largest_scale);
    if kept == scale {
        return Outcome::Kept;
    }
    let function = &mut *e.build.function;
    let (index, factor) = (*function.args(inst).last().expect("there is an index"), scale / kept);
    let known =
        e.products.iter().rev().take(REMEMBERED).find(|known| (known.index, known.factor) == (index, factor));
    let product = match known {
        Some(&Product { multiply, .. }) => {
            function.erase_inst(multiply);
            function.insert_inst(multiply, inst);
            function.result(multiply)
        }
        None => {
            let product = e.build.binary_with(Mul, index, factor.into());
            e.products.extend(e.build.function.def_inst(product).map(|multiply| Product {
                index,
                factor,
                multiply,
            }));
            product
        }
    };
    *e.build.function.args_mut(inst).last_mut().expect("there is an index") = product;
    e.build.function.set_data(inst, data.with(Attr::Memory { order, scale: kept, offset }));
    Outcome::Kept
}

/// Finds an address aligned beyond the stack inside a larger slot, so that frames never realign.
pub fn align_slot(e: &mut Expander, inst: Inst) -> Outcome {
    let Attr::Slot { size, align_log2 } = e.data(inst).attr else { return Outcome::Kept };
    let align = 1u32 << align_log2;
    if align <= STACK_ALIGN {
        return Outcome::Kept;
    }
    let slack = align - STACK_ALIGN;
    let slot = e.build.stack_slot(size + slack, STACK_ALIGN);
    let raised = e.build.offset(Address::new(slot, slack as i32));
    let bits = e.build.convert(Bitcast, raised, Type::I64);
    let aligned = e.build.binary_with(And, bits, !u64::from(align - 1));
    e.build.convert(Bitcast, aligned, Type::Ptr).into()
}

/// `atomic_and`, `atomic_or` and `atomic_xor` as a loop around `atomic_cas`.
pub fn atomic_loop(e: &mut Expander, inst: Inst) -> Outcome {
    let (InstData { opcode, ty, attr, .. }, [operand]) = (e.data(inst), e.args(inst));
    let (Attr::Memory { order, .. }, Some(address)) = (attr, e.build.function.address(inst)) else {
        return Outcome::Kept;
    };
    let build = &mut e.build;
    let first_look = build.access(InstData::new(Load, ty), Order::Relaxed, address, &[]);
    let head = build.block();
    let rest = build.function.split_block(inst);
    build.move_to_end(head);
    let retry = build.new_block();
    build.jump(retry, &[build.function.result(first_look)]);

    build.move_to_end(retry);
    let expected = build.function.append_param(retry, ty);
    let combine = match opcode {
        AtomicAnd => And,
        AtomicOr => Or,
        _ => Xor,
    };
    let new = build.binary(combine, expected, operand);
    let swap = build.access(InstData::new(AtomicCas, ty), order, address, &[expected, new]);
    let found = build.function.result(swap);
    let succeeded = build.icmp(IntCond::Eq, found, expected);
    build.inst(InstData::untyped(Branch), &[succeeded]);
    build.edge(rest, &[], Likelihood::Likely);
    build.edge(retry, &[found], Likelihood::Unknown);
    found.into()
}
