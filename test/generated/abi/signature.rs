//! Random C types and prototypes, with a value for each argument and result.

use std::rc::Rc;

use fastrand::Rng;
use xlower_ir::Type;

use crate::values::{Choose, float_bits, random_value};

#[derive(Clone, Copy)]
pub struct Scalar {
    pub c_name: &'static str,
    pub ty: Type,
    pub signed: bool,
}

const fn scalar(c_name: &'static str, ty: Type, signed: bool) -> Scalar {
    Scalar { c_name, ty, signed }
}

const SCALARS: &[Scalar] = &[
    scalar("_Bool", Type::I1, false),
    scalar("int8_t", Type::I8, true),
    scalar("uint8_t", Type::I8, false),
    scalar("int16_t", Type::I16, true),
    scalar("uint16_t", Type::I16, false),
    scalar("int32_t", Type::I32, true),
    scalar("uint32_t", Type::I32, false),
    scalar("int64_t", Type::I64, true),
    scalar("void *", Type::Ptr, false),
    scalar("float", Type::F32, false),
    scalar("double", Type::F64, false),
];

#[derive(Clone)]
pub enum CType {
    Scalar(Scalar),
    Record(Rc<Record>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum RecordKind {
    Struct,
    Packed,
    Union,
}

pub struct Record {
    pub name: String,
    pub kind: RecordKind,
    pub align: Option<u32>,
    /// Field `n` is called `fn`. It is an array if it has a length.
    pub fields: Vec<(CType, Option<usize>)>,
}

#[derive(Clone, Copy)]
pub enum Step {
    Field(usize),
    Element(usize),
}

/// One scalar of a value.
pub struct Leaf {
    pub path: Vec<Step>,
    pub scalar: Scalar,
    /// Extended to 64 bits as the type says.
    pub bits: u64,
    /// The same low bits, with others above them that the ABI must not let through.
    pub unextended: u64,
    /// Whether it is written as a literal, or made at run time.
    pub is_literal: bool,
}

pub struct Datum {
    pub ty: CType,
    pub leaves: Vec<Leaf>,
}

pub struct Prototype {
    pub number: usize,
    /// Each comes after those that it contains.
    pub records: Vec<Rc<Record>>,
    pub args: Vec<Datum>,
    pub variadic_from: Option<usize>,
    pub result: Option<Datum>,
    pub is_called_indirectly: bool,
}

impl Prototype {
    pub fn random(number: usize, rng: &mut Rng) -> Prototype {
        // A few scalars for each prototype make it likely that one class of registers runs out.
        let mut scalars: Vec<_> = (0..rng.usize(1..5)).map(|_| rng.pick(SCALARS)).collect();
        scalars.extend(SCALARS.iter().filter(|scalar| scalar.ty.is_float() && rng.one_in(3)));
        let mut generator = Generator { rng, number, scalars, records: Vec::new() };
        let most = generator.rng.pick(&[3, 10, 20]);
        let count = generator.rng.usize(..=most);
        let variadic_from =
            (count > 0 && generator.rng.one_in(3)).then(|| generator.rng.usize(1..=count.min(10)));
        // C also wants the last named parameter to be of a promoted type.
        let args =
            (0..count).map(|index| generator.datum(variadic_from.is_some_and(|from| index + 1 >= from), 3));
        let args = args.collect();
        let result = (!generator.rng.one_in(8)).then(|| generator.datum(false, 2));
        let records = generator.records;
        Prototype { number, records, args, variadic_from, result, is_called_indirectly: rng.one_in(4) }
    }

    pub fn named_args(&self) -> &[Datum] {
        &self.args[..self.variadic_from.unwrap_or(self.args.len())]
    }
}

struct Generator<'a> {
    rng: &'a mut Rng,
    number: usize,
    scalars: Vec<Scalar>,
    records: Vec<Rc<Record>>,
}

impl Generator<'_> {
    fn datum(&mut self, is_promoted: bool, record_rarity: u32) -> Datum {
        let ty = if self.rng.one_in(record_rarity) { self.record(0) } else { self.scalar(is_promoted) };
        let mut leaves = Vec::new();
        self.fill(&ty, Vec::new(), &mut leaves);
        Datum { ty, leaves }
    }

    fn scalar(&mut self, is_promoted: bool) -> CType {
        CType::Scalar(match self.rng.pick(&self.scalars) {
            Scalar { ty: Type::F32, .. } if is_promoted => scalar("double", Type::F64, false),
            Scalar { ty, .. } if is_promoted && ty.bits() < 32 => scalar("int32_t", Type::I32, true),
            other => other,
        })
    }

    /// GCC and clang disagree on records within packed ones and on arrays of packed ones, so there
    /// are none.
    fn record(&mut self, depth: usize) -> CType {
        use RecordKind::*;
        let kind = self.rng.pick(&[Struct, Struct, Struct, Struct, Packed, Union]);
        let mut fields = Vec::new();
        for _ in 0..self.rng.pick(&[1, 1, 2, 2, 2, 3, 3, 4, 6]) {
            let nests = kind != Packed && depth < 2 && self.rng.one_in(5);
            let ty = if nests { self.record(depth + 1) } else { self.scalar(false) };
            let most = if !nests && self.rng.one_in(8) { 40 } else { 3 };
            let length = (self.rng.one_in(5) && !ty.has_packing()).then(|| self.rng.usize(1..=most));
            fields.push((ty, length));
        }
        let align = self.rng.one_in(8).then(|| self.rng.pick(&[2, 4, 8, 16, 16, 32, 64]));
        let name = format!("s{}_{}", self.number, self.records.len());
        let record = Rc::new(Record { name, kind, align, fields });
        self.records.push(Rc::clone(&record));
        CType::Record(record)
    }

    fn fill(&mut self, ty: &CType, path: Vec<Step>, leaves: &mut Vec<Leaf>) {
        let record = match ty {
            CType::Scalar(scalar) => return leaves.push(self.leaf(*scalar, path)),
            CType::Record(record) => record,
        };
        let active = (record.kind == RecordKind::Union).then(|| self.rng.usize(..record.fields.len()));
        for (index, (ty, length)) in record.fields.iter().enumerate() {
            for element in (0..length.unwrap_or(1)).filter(|_| active.is_none_or(|active| active == index)) {
                let steps = [Step::Field(index)].into_iter().chain(length.map(|_| Step::Element(element)));
                self.fill(ty, path.iter().copied().chain(steps).collect(), leaves);
            }
        }
    }

    fn leaf(&mut self, scalar: Scalar, path: Vec<Step>) -> Leaf {
        let ty = scalar.ty;
        let low = match ty {
            Type::F32 | Type::F64 => float_bits(ty, (self.rng.f64() - 0.5) * 1e4),
            _ => random_value(ty, self.rng),
        };
        let bits = if scalar.signed { ty.sign_extend(low) as u64 } else { low };
        let unextended = self.rng.u64(..) & !ty.mask() | low;
        Leaf { path, scalar, bits, unextended, is_literal: ty != Type::Ptr && self.rng.one_in(3) }
    }
}

impl CType {
    fn has_packing(&self) -> bool {
        let CType::Record(record) = self else { return false };
        record.kind == RecordKind::Packed || record.fields.iter().any(|(ty, _)| ty.has_packing())
    }
}

impl Leaf {
    /// The value in a decimal form that both languages read, given its type.
    pub fn literal(&self) -> String {
        match self.scalar.ty {
            Type::F32 => format!("{:?}", f64::from(f32::from_bits(self.bits as u32))),
            Type::F64 => format!("{:?}", f64::from_bits(self.bits)),
            _ => (self.bits as i64).to_string(),
        }
    }
}
