//! The arguments after `...`. A `va_list` is the platform's own, so C can be handed one. Those made
//! here say that the registers are used up, and have every argument in memory.

use crate::Result;
use crate::calls::by_value;
use crate::machine::Machine;
use xlower_ir::{Param, Type};
use xlower_x64::va_list::{NEXT, SAVE_AREA, STACK, START, STRIDE};

impl Machine {
    /// Gives the address of the arguments, laid out as they would be on the stack.
    pub fn lay_out_variadic(&mut self, params: &[Param], args: &[u64]) -> Result<u64> {
        let (mut bytes, mut most_align) = (Vec::new(), 8);
        for (&param, &bits) in params.iter().zip(args) {
            let (argument, align) = match by_value(&self.module.layouts, param) {
                Some((size, align)) => (self.memory.read(bits, size)?, align.max(8)),
                None if param.ty.is_vector() => {
                    (self.memory.vectors.get_mut().bytes(param.ty, bits).to_vec(), 16)
                }
                None => (bits.to_le_bytes().to_vec(), 8),
            };
            bytes.resize(bytes.len().next_multiple_of(align as usize), 0);
            bytes.extend(argument);
            most_align = most_align.max(align);
        }
        let area = self.allocate_in_c_frame(bytes.len().next_multiple_of(8) as u64, most_align)?;
        self.memory.write(area, &bytes).map(|()| area)
    }

    pub fn start_variadic(&mut self, list: u64) -> Result {
        let field = |offset: i32| list.wrapping_add_signed(offset.into()).into();
        for class in 0..NEXT.len() {
            self.memory.store(Type::I32, field(NEXT[class]), START[class + 1] as u64)?;
        }
        self.memory.store(Type::Ptr, field(STACK), self.stack.c_activation().variadic)?;
        self.memory.store(Type::Ptr, field(SAVE_AREA), 0)
    }

    pub fn next_variadic(&mut self, ty: Type, list: u64) -> Result<u64> {
        let field = |offset: i32| list.wrapping_add_signed(offset.into()).into();
        let (memory, class) = (&mut self.memory, usize::from(ty.is_float()));
        let saved = memory.load(Type::I32, field(NEXT[class]))?;
        let address = if saved < START[class + 1] as u64 {
            memory.store(Type::I32, field(NEXT[class]), saved + STRIDE[class] as u64)?;
            memory.load(Type::Ptr, field(SAVE_AREA))?.wrapping_add(saved)
        } else {
            let next = memory.load(Type::Ptr, field(STACK))?;
            memory.store(Type::Ptr, field(STACK), next.wrapping_add(8))?;
            next
        };
        memory.load(ty, address.into())
    }
}
