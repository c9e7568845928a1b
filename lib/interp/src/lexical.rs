//! What CIR adds. A closure is its function with the values that it captures, and a variable is a
//! location on the heap, as in the definition of any lexically scoped language.

use crate::machine::Machine;
use crate::memory::{Pointer, Region, Role};
use crate::stack::{Code, Frame, MarkerKind, Prompted};
use crate::{Fault, Result, Words, undefined};
use smallvec::smallvec;
use xlower_ir::entity::EntityRef;
use xlower_ir::{
    Attr, Constructor, Function, HandlerKind, Inst, NestedId, Opcode, Promises, Signature, Symbol, TrapCause,
    Type, ValueType,
};

/// The tags of the closures that `fun` and `closure` make. The first word of each is its function's id.
/// Any other closure was made by hand or by a pass, and starts with an address.
const NESTED: u16 = u16::MAX;
const TOP_LEVEL: u16 = u16::MAX - 1;

fn field(object: u64, offset: u64) -> Pointer {
    Pointer { address: object.wrapping_add(offset), object: Some(object) }
}

impl Machine {
    /// For an operation of CIR after which its block goes on. Gives its results.
    pub fn operate_lexically(&mut self, function: &Function, inst: Inst, args: &[u64]) -> Result<Words> {
        use Opcode::*;
        let data = function.data(inst);
        let types = || function.args(inst).iter().map(|&arg| function.ty(arg));
        let place = match (data.opcode, data.attr) {
            (Cast, _) => return Ok(args.into()),
            (Var, _) => return Ok(smallvec![self.make_tagged(0, types(), args)?]),
            (Construct, Attr::Constructor(constructor)) => {
                return Ok(smallvec![self.construct(constructor, types(), args)?]);
            }
            (Closure, Attr::Symbol(symbol)) => return Ok(smallvec![self.static_closure(symbol)?]),
            (MakeArray, _) => {
                return Ok(smallvec![self.make_array(
                    function.ty(function.args(inst)[1]),
                    args[0],
                    args[1]
                )?]);
            }
            (AddressOf, _) => {
                let address = self.stack.allocate(&mut self.memory, Region::new(Role::Frame, 0), 1)?;
                self.stack.mark(MarkerKind::Addressable { address });
                return Ok(args.into());
            }
            (ArrayCopy, Attr::Type(array)) => return self.array_copy(array, args).map(|()| Words::new()),
            (Get | Set, _) => field(args[0], 0),
            (_, Attr::Member(member)) => {
                let member = self.module.types.member(member);
                let constructor = self.module.types.constructor(member.constructor);
                if self.memory.object(args[0])?.tag != constructor.tag {
                    return undefined(format!("this object was not made by `${}`", constructor.name));
                }
                field(args[0], member.offset)
            }
            (_, Attr::Type(array)) => self.element(array, args[0], args[1], data.promises)?,
            _ => unreachable!("the verifier knows no other operation of CIR"),
        };
        match function.results(inst).next() {
            Some(result) => Ok(smallvec![self.memory.load(function.ty(result), place)?]),
            None => {
                let ty = types().next_back().expect("something is written");
                self.memory.store(ty, place, args[args.len() - 1]).map(|()| Words::new())
            }
        }
    }

    fn construct(
        &mut self,
        constructor: Constructor,
        types: impl Iterator<Item = Type> + Clone,
        fields: &[u64],
    ) -> Result<u64> {
        let tag = self.module.types.constructor(constructor).tag;
        if !fields.is_empty() {
            return self.make_tagged(tag, types, fields);
        }
        if self.symbols.constants[constructor] == 0 {
            self.symbols.constants[constructor] = self.make_static(tag, &[])?;
        }
        Ok(self.symbols.constants[constructor])
    }

    fn static_closure(&mut self, function: Symbol) -> Result<u64> {
        if self.symbols.closures[function] == 0 {
            self.symbols.closures[function] = self.make_static(TOP_LEVEL, &[function.index() as u64])?;
        }
        Ok(self.symbols.closures[function])
    }

    fn make_static(&mut self, tag: u16, words: &[u64]) -> Result<u64> {
        let mut region = Region::new(Role::StaticObject, size_of_val(words) as u64);
        region.tag = tag;
        let object = self.memory.allocate(region, 8)?;
        self.memory.write_words(object, words).map(|()| object)
    }

    fn make_array(&mut self, element: Type, length: u64, bits: u64) -> Result<u64> {
        if (length as i64).is_negative() {
            return Err(Fault::Trap(TrapCause::NegativeLength));
        }
        let array = self.allocate_array(element, length)?;
        let bytes = self.memory.vectors.get_mut().bytes(element, bits).repeat(if bits == 0 {
            0
        } else {
            length as usize
        });
        self.memory.write(array, &bytes).map(|()| array)
    }

    fn array_copy(&mut self, ty: ValueType, args: &[u64]) -> Result {
        let &[to, to_start, from, from_start, count] = args else { unreachable!("it is verified") };
        for (array, start) in [(to, to_start), (from, from_start)] {
            let length = self.memory.object(array)?.length.map_or(0, u64::from);
            if start.checked_add(count).is_none_or(|end| end > length) {
                return Err(Fault::Trap(TrapCause::OutOfBounds));
            }
        }
        let element = self.module.types.contents(ty).expect("it is an array type").erased();
        let read = |index| self.memory.load(element, self.element(ty, from, index, Promises::empty())?);
        let values = (from_start..from_start + count).map(read).collect::<Result<Vec<u64>>>()?;
        (to_start..).zip(values).try_for_each(|(index, bits)| {
            self.memory.store(element, self.element(ty, to, index, Promises::empty())?, bits)
        })
    }

    fn element(&self, ty: ValueType, array: u64, index: u64, promises: Promises) -> Result<Pointer> {
        let size = self.module.types.contents(ty).expect("it is an array type").erased().bytes();
        match self.memory.object(array)?.length {
            Some(length) if index < length.into() => {
                Ok(Pointer { address: array + index * u64::from(size), object: Some(array) })
            }
            Some(_) if promises.contains(Promises::UNCHECKED) => {
                undefined("index out of bounds in an `unchecked` operation")
            }
            Some(_) => Err(Fault::Trap(TrapCause::OutOfBounds)),
            None => undefined("this object is not an array"),
        }
    }

    /// Runs a whole run of `fun`s. All their closures are made before any is filled, since each may hold any.
    pub fn define_functions(&mut self, function: &Function, first: Inst) -> Result {
        let run = || {
            std::iter::successors(Some(first), |&inst| function.next_inst(inst))
                .map_while(|inst| Some((inst, function.nested(inst)?)))
        };
        for (inst, id) in run() {
            let types = [Type::I64]
                .into_iter()
                .chain(function.args(inst).iter().map(|&capture| function.ty(capture)));
            let mut words: Words = smallvec![0; 1 + function.args(inst).len()];
            words[0] = id.index() as u64;
            let vectors = self.memory.vectors.get_mut();
            words
                .iter_mut()
                .zip(types.clone())
                .skip(1)
                .for_each(|(word, ty)| *word = vectors.word(ty, Default::default()));
            let closure = self.make_tagged(NESTED, types, &words)?;
            self.stack.top().finish(&[closure]);
        }
        for (inst, _) in run() {
            let (frame, captures) = (self.stack.top(), function.args(inst));
            let types = captures.iter().map(|&capture| function.ty(capture));
            self.memory.write_fields(
                frame.get(function.result(inst)) + 8,
                types,
                &frame.get_all(captures),
            )?;
        }
        Ok(())
    }

    /// Calls a closure, whose type must erase to `signature`.
    pub fn apply(&mut self, closure: u64, signature: &Signature, args: &[u64]) -> Result {
        let (tag, first) =
            (self.memory.object(closure)?.tag, self.memory.load(Type::I64, field(closure, 0))?);
        let (mut expected, mut args) =
            (signature.params.iter().map(|param| param.ty).collect::<Vec<_>>(), Words::from_slice(args));
        let code = match tag {
            NESTED => return self.enter_nested(closure, Some(signature), &args),
            TOP_LEVEL => Symbol::new(first as usize),
            _ if let Some(&symbol) = self.symbols.functions.get(&first) => {
                expected.push(Type::Ref);
                args.push(closure);
                symbol
            }
            _ => return undefined("this object is not a closure"),
        };
        check_signature(self.signature_of(code), expected.into_iter(), signature)?;
        self.enter(code, &args)
    }

    fn nested_id(&self, closure: u64) -> Result<NestedId> {
        let id = NestedId::new(self.memory.load(Type::I64, field(closure, 0))? as u32 as usize);
        if self.module.nested.is_valid(id) { Ok(id) } else { undefined("this object is not a closure") }
    }

    pub fn enter_nested(&mut self, closure: u64, signature: Option<&Signature>, args: &[u64]) -> Result {
        let (module, id) = (self.module, self.nested_id(closure)?);
        let nested = &module.nested[id];
        if let Some(called_as) = signature {
            check_signature(
                module.signature(nested.function.signature()),
                called_as.params.iter().map(|param| param.ty),
                called_as,
            )?;
        }
        let mut args = Words::from_slice(args);
        let types =
            module.split_params(&nested.function).1.iter().map(|&capture| nested.function.ty(capture));
        for (ty, offset) in types.clone().zip(xlower_ir::object::field_offsets(types)) {
            args.push(self.memory.load(ty, field(closure, 8 + offset))?);
        }
        let code = *self.symbols.nested[id].get_or_insert_with(|| {
            let runs_in_place =
                matches!(nested.role, xlower_ir::Role::Handler { kind: Some(HandlerKind::InPlace), .. });
            Box::leak(Box::new(Code { runs_in_place, ..Code::new(module, &nested.function, &self.memory) }))
        });
        self.stack.push(Frame::new(code, &args))
    }

    /// The arguments are the key, and the closures of the body and the handlers.
    pub fn prompt(&mut self, function: &Function, inst: Inst, args: &[u64]) -> Result {
        let roles = || function.prompt_parts(inst).map(|id| self.module.nested[id].role);
        let multi = roles().any(|role| role == xlower_ir::Role::Body { multi: true });
        let handlers = roles().zip(&args[1..]).filter_map(|(role, &closure)| match role {
            xlower_ir::Role::Handler { tag, kind } => {
                Some((tag, kind.expect("the kinds are written down"), closure))
            }
            _ => None,
        });
        let handlers = Prompted::Closures(handlers.collect());
        self.leave_for_tail_prompt();
        self.stack.mark(MarkerKind::Prompt { key: args[0], multi, handlers });
        self.enter_nested(args[1], None, &[])
    }
}

/// A cast may have given a closure any type.
fn check_signature(own: &Signature, params: impl Iterator<Item = Type>, called_as: &Signature) -> Result {
    let results = |signature: &Signature| {
        signature.results.iter().map(|result| result.ty).collect::<smallvec::SmallVec<[_; 8]>>()
    };
    if own.params.iter().map(|param| param.ty).eq(params) && results(own) == results(called_as) {
        return Ok(());
    }
    undefined("this closure is called by another signature than its own")
}
