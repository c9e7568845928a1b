//! The LIR signature of an LLVM function type.
//!
//! The front end has already classified C's structs, so each scalar of a parameter is passed on
//! its own. Three things need more: an `i128` is never split between a register and the stack,
//! a vector of 64 bits goes as a `double`, and a result with too many parts goes through memory. On AArch64
//! an array is not split either, and an `i128` starts at an even register.

use crate::attributes::Passed;
use crate::emit::{Sign, limb_type, whole_bits};
use crate::reader::Reader;
use crate::types::{Kind, TypeId, Types};
use crate::{Result, fail, refuse};
use xlower_ir::{Layout, LayoutId, Layouts, Loc, Param, Passing, Signature, Type};

const INT_ARGUMENT_REGISTERS: usize = 6;
/// For integers, and as many again for floats.
const RESULT_REGISTERS: usize = 2;

/// A parameter, an argument or a result.
#[derive(Clone, Copy, Debug)]
pub struct Formal {
    pub ty: TypeId,
    pub passed: Passed,
    pub loc: Loc,
}

/// The type and attributes of a function, or of one call.
#[derive(Clone, Debug)]
pub struct Prototype {
    pub result: Formal,
    pub params: Vec<Formal>,
    pub variadic_from: Option<usize>,
}

impl Reader<'_> {
    /// Overwrites the parameters and results of `signature`.
    pub fn lower_prototype(
        &mut self,
        prototype: &Prototype,
        signature: &mut Signature,
        layouts: &mut Layouts,
    ) -> Result<()> {
        let Signature { params, results, variadic_from, .. } = signature;
        params.clear();
        results.clear();
        *variadic_from = None;
        push_carriers(&self.types, prototype.result, results)?;
        let floats = results.iter().filter(|result| is_float_class(result)).count();
        let (is_aarch64, mut taken) = (self.is_for_aarch64(), [0; 2]);
        if floats > RESULT_REGISTERS << usize::from(is_aarch64) || results.len() - floats > RESULT_REGISTERS {
            results.clear();
            params.push(Param { ty: Type::Ptr, passing: Passing::ResultPointer });
        }
        for (index, &formal) in prototype.params.iter().enumerate() {
            let Formal { ty, passed, loc } = formal;
            let by_pointer = if let Some(pointee) = passed.by_value {
                self.types.check_same(TypeId::PTR, ty, loc)?;
                Some(Passing::OnStack(self.stack_layout(pointee, passed.align, loc, layouts)?))
            } else if passed.is_result_pointer {
                self.types.check_same(TypeId::PTR, ty, loc)?;
                if index > 0 || prototype.result.ty != TypeId::VOID {
                    return fail(
                        loc,
                        "`sret` belongs on the first parameter of a function that returns `void`",
                    );
                }
                Some(Passing::ResultPointer)
            } else if is_aarch64 {
                self.aarch64_block(formal, &mut taken, layouts)?.map(Passing::Struct)
            } else if self.types[ty].kind == Kind::Int(128) && !has_register_pair(params) {
                Some(Passing::OnStack(self.layouts.of_type(ty, &self.types, layouts)))
            } else {
                None
            };
            if prototype.variadic_from == Some(index) {
                *variadic_from = Some(params.len());
            }
            match by_pointer {
                Some(passing) => params.push(Param { ty: Type::Ptr, passing }),
                None => push_carriers(&self.types, formal, params)?,
            }
        }
        if prototype.variadic_from == Some(prototype.params.len()) {
            *variadic_from = Some(params.len());
        }
        Ok(())
    }

    /// The struct to pass in place of a value whose scalars would not get the right places one by one. `taken`
    /// counts the integer and the float registers.
    fn aarch64_block(
        &mut self,
        formal: Formal,
        taken: &mut [usize; 2],
        layouts: &mut Layouts,
    ) -> Result<Option<LayoutId>> {
        const REGISTERS: usize = 8;
        let (info, mut carriers) = (&self.types[formal.ty], Vec::new());
        push_carriers(&self.types, formal, &mut carriers)?;
        let before = *taken;
        carriers.iter().for_each(|carrier| taken[usize::from(is_float_class(carrier))] += 1);
        let is_odd_pair = info.kind == Kind::Int(128) && before[0] % 2 == 1;
        taken[0] += usize::from(is_odd_pair);
        let overflows = (0..2).any(|class| taken[class] > before[class].max(REGISTERS));
        if !matches!(info.kind, Kind::Int(128) | Kind::Array { .. }) || !is_odd_pair && !overflows {
            return Ok(None);
        }
        let is_floats = carriers.len() <= 4 && carriers.iter().all(|carrier| carrier.ty.is_float());
        let is_words = carriers.len() <= 2 && carriers.iter().all(|carrier| carrier.ty.bits() == 64);
        let has_vectors =
            self.types.leaves(formal.ty).iter().any(|leaf| self.types[leaf.ty].packed.is_some());
        let align = formal.passed.align.filter(|&align| align > 8).unwrap_or(info.align);
        let carrier = carriers[0].ty;
        let is_uniform = carriers.iter().all(|other| other.ty == carrier) && align == carrier.bytes();
        if has_vectors && is_uniform && carriers.len() <= 4 {
            return Ok(layouts.array(Layouts::scalar(carrier), carriers.len() as u64).ok());
        }
        if !is_floats && !is_words || has_vectors {
            return refuse(formal.loc, format_args!("passing `{}` on the stack", self.types.show(formal.ty)));
        }
        Ok(Some(self.layouts.of_member(formal.ty, align, &self.types, layouts)))
    }

    /// A struct that takes the same place on the stack as `byval(ty) align n`.
    fn stack_layout(
        &mut self,
        ty: TypeId,
        align: Option<u32>,
        loc: Loc,
        layouts: &mut Layouts,
    ) -> Result<LayoutId> {
        const SLOT: u32 = 8;
        let (size, natural) = (self.types[ty].size, self.types[ty].align);
        let align = align.unwrap_or(natural);
        if align.max(SLOT) == natural.max(SLOT) {
            let layout = self.layouts.of_type(ty, &self.types, layouts);
            if matches!(layouts.get(layout), Layout::Struct(_)) {
                return Ok(layout);
            }
        }
        let align = if align > SLOT { align } else { 1 };
        if !size.is_multiple_of(align.into()) {
            return refuse(loc, "`byval` with a size that is no multiple of its alignment");
        }
        Ok(self.layouts.of_bytes(size, align, layouts))
    }
}

fn is_float_class(param: &Param) -> bool {
    param.ty.is_float() || param.ty.is_vector()
}

fn has_register_pair(before: &[Param]) -> bool {
    let takes_one = |param: &&Param| !is_float_class(param) && !matches!(param.passing, Passing::OnStack(_));
    before.iter().filter(takes_one).nth(INT_ARGUMENT_REGISTERS - 2).is_none()
}

/// How wide an integer is while it is passed. LLVM leaves the bits above an odd width
/// unspecified, even for `i1`, unless an attribute says otherwise.
pub fn carried_bits(bits: u32, passed: Passed) -> u32 {
    if bits == 1 && passed.extension == Some(Sign::Unsigned) { 1 } else { whole_bits(bits) }
}

/// Adds the LIR parameters or results that carry `formal`.
fn push_carriers(types: &Types, formal: Formal, carriers: &mut Vec<Param>) -> Result<()> {
    for leaf in types.leaves(formal.ty) {
        match types[leaf.ty].kind {
            Kind::Int(bits) => {
                let ty = limb_type(carried_bits(bits, formal.passed));
                let is_extended = ty.bits() < 32 && formal.passed.extension == Some(Sign::Signed);
                let passing = if is_extended { Passing::SignExtended } else { Passing::Plain };
                carriers.extend(std::iter::repeat_n(Param { ty, passing }, types[leaf.ty].parts));
            }
            Kind::Ptr => carriers.push(Type::Ptr.into()),
            Kind::Float(ty) => carriers.push(ty.into()),
            Kind::Vector { lane, .. }
                if lane != TypeId::I1
                    && types[leaf.ty].packed.is_some()
                    && matches!(types[leaf.ty].bits, 64 | 128) =>
            {
                carriers.push(if types[leaf.ty].bits == 64 { Type::F64 } else { Type::V128 }.into())
            }
            _ => return refuse(formal.loc, format_args!("passing or returning `{}`", types.show(leaf.ty))),
        }
    }
    Ok(())
}

/// Whether the signature made from `prototype` has a result pointer that the prototype lacks.
pub fn returns_in_memory(types: &Types, prototype: &Prototype, signature: &Signature) -> bool {
    signature.results.is_empty() && types[prototype.result.ty].parts > 0
}
