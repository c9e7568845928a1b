//! What the lowering passes share: a walk that replaces instructions, and ways to reach the runtime.

use smallvec::SmallVec;
use xlower_ir::Opcode::*;
use xlower_ir::{
    Address, Attr, Block, Builder, Convention, Function, FunctionFlags, Inst, InstData, LayoutId, Layouts,
    Likelihood, Loc, Module, Promises, Replacements, Signature, SourcePos, StructKind, Symbol, SymbolKind,
    TrapCause, Type, Value,
};
use xlower_runtime::Helper;

pub type Values = SmallVec<[Value; 8]>;

/// A place in a function that has been taken out of its module.
pub struct Site<'a> {
    pub build: Builder<'a>,
    pub module: &'a mut Module,
}

/// Offers each instruction to `lower`, which builds before it and gives the values that replace its
/// results, or `None` to keep it. A block is walked backward, which makes splitting it cheap, and
/// what `lower` builds is not offered again.
pub fn rewrite(module: &mut Module, mut lower: impl FnMut(&mut Site, Inst) -> Option<Values>) {
    let mut replacements = Replacements::default();
    module.edit_functions(|function, module| {
        let blocks: Vec<Block> = function.blocks().collect();
        for block in blocks {
            let mut next = function.last_inst(block);
            while let Some(inst) = next {
                next = function.prev_inst(inst);
                if let Some(values) =
                    lower(&mut Site { build: Builder::before(function, inst), module }, inst)
                {
                    for (old, new) in function.results(inst).zip(values) {
                        // In unreachable code an instruction can hand on its own result.
                        let is_circular = replacements.resolve(new) == old;
                        replacements.insert(
                            old,
                            if is_circular { function.constant(function.ty(old), 0) } else { new },
                        );
                    }
                    function.erase_inst(inst);
                }
            }
        }
        replacements.apply(function);
    });
}

/// Declares a local Cbx function, named after `stem`.
pub fn declare_function(
    module: &mut Module,
    stem: &str,
    params: &[Type],
    results: &[Type],
    loc: Loc,
) -> Symbol {
    let signature = module.intern_signature(&Signature::new(Convention::Cbx, params, results));
    module.declare_local(stem, SymbolKind::Function { signature, flags: FunctionFlags::empty() }, loc)
}

/// Has `fill` build the body of a declared function, given its parameters. It is glue for the code at `position`.
pub fn define_function(
    module: &mut Module,
    symbol: Symbol,
    position: Option<SourcePos>,
    fill: impl FnOnce(&mut Site, &[Value]),
) {
    if let SymbolKind::Function { flags, .. } = &mut module.symbol_mut(symbol).kind {
        *flags |= FunctionFlags::GLUE;
    }
    let (signature, loc) =
        (module.symbol(symbol).signature().expect("the symbol is a function"), module.symbol(symbol).loc);
    let mut function = Function::new(symbol, signature);
    let entry = function.create_block();
    function.append_block(entry);
    let params: Values = module
        .signature(signature)
        .params
        .iter()
        .map(|param| function.append_param(entry, param.value_type()))
        .collect();
    let mut build = Builder::at_end(&mut function, entry, loc);
    build.position = position;
    fill(&mut Site { build, module }, &params);
    module.define_function(function);
}

pub fn define_struct<'n>(
    module: &mut Module,
    name: &str,
    fields: impl IntoIterator<Item = (&'n str, LayoutId)>,
) -> LayoutId {
    let fields = fields.into_iter().map(|(name, layout)| (name.to_owned(), layout));
    module
        .layouts
        .define_struct(name.to_owned(), StructKind::Plain, Some(8), fields)
        .expect("the verifier limited the size")
}

pub fn scalar(ty: Type) -> LayoutId {
    Layouts::scalar(ty)
}

pub fn types(params: &[xlower_ir::Param]) -> SmallVec<[Type; 8]> {
    params.iter().map(|param| param.ty).collect()
}

/// What a call goes to.
#[derive(Clone, Copy)]
pub enum Callee {
    Symbol(Symbol),
    Address(Value),
}

impl Site<'_> {
    pub fn args(&self, inst: Inst) -> Values {
        Values::from_slice(self.build.function.args(inst))
    }

    pub fn types_of(&self, values: &[Value]) -> SmallVec<[Type; 8]> {
        values.iter().map(|&value| self.build.function.ty(value)).collect()
    }

    pub fn word(&mut self, bits: u64) -> Value {
        self.build.constant(Type::I64, bits)
    }

    /// An operation that is written without a type.
    pub fn primitive(&mut self, opcode: xlower_ir::Opcode, args: &[Value]) -> Value {
        self.build.value(InstData::untyped(opcode), args)
    }

    /// Reinterprets a word. A reference's bits are good only until the collector next runs.
    pub fn cast(&mut self, value: Value, to: Type) -> Value {
        let through = if to == Type::I64 { value } else { self.build.convert(Bitcast, value, Type::I64) };
        self.build.convert(Bitcast, through, to)
    }

    /// How far `high` is above `low`, as an `i64`.
    pub fn distance(&mut self, high: Value, low: Value) -> Value {
        let (high, low) = (self.cast(high, Type::I64), self.cast(low, Type::I64));
        self.build.binary(Sub, high, low)
    }

    pub fn plus(&mut self, pointer: Value, bytes: Value) -> Value {
        self.build.offset(Address { base: pointer, index: Some((bytes, 1)), offset: 0 })
    }

    pub fn minus(&mut self, pointer: Value, bytes: Value) -> Value {
        let bits = self.cast(pointer, Type::I64);
        let lowered = self.build.binary(Sub, bits, bytes);
        self.cast(lowered, Type::Ptr)
    }

    pub fn context_field(&mut self, offset: i32) -> Address {
        Address::new(self.primitive(Context, &[]), offset)
    }

    pub fn load_context(&mut self, offset: i32) -> Value {
        let field = self.context_field(offset);
        self.build.load(Type::Ptr, field)
    }

    pub fn store_context(&mut self, offset: i32, value: Value) {
        let field = self.context_field(offset);
        self.build.store(field, value);
    }

    /// A store that needs no write barrier.
    pub fn initialize(&mut self, address: Address, value: Value) {
        let ty = self.build.function.ty(value);
        let promises = if ty == Type::Ref { Promises::NO_BARRIER } else { Promises::empty() };
        self.build.access(
            InstData::new(Store, ty).promising(promises),
            xlower_ir::Order::Plain,
            address,
            &[value],
        );
    }

    /// Calls a helper that takes the context first, and returns its results.
    pub fn call_helper(&mut self, helper: Helper, args: &[Value]) -> Values {
        let args: Values = [self.primitive(Context, &[])].iter().chain(args).copied().collect();
        self.call_plain_helper(helper, &args)
    }

    pub fn call_plain_helper(&mut self, helper: Helper, args: &[Value]) -> Values {
        let (symbol, signature) = helper.import(self.module);
        let results = types(&self.module.signature(signature).results);
        let call = self.build.call(InstData::untyped(CCall).with(Attr::Symbol(symbol)), args, results);
        self.build.function.results(call).collect()
    }

    /// Ends the block with a Cbx call or tail call that is taken to give `results`.
    pub fn call_as(&mut self, data: InstData, callee: Callee, args: &[Value], results: &[Type]) -> Values {
        let signature =
            self.module.intern_signature(&Signature::new(Convention::Cbx, &self.types_of(args), results));
        let (attr, address) = match callee {
            Callee::Symbol(symbol) if self.module.symbol(symbol).signature() == Some(signature) => {
                (Attr::Symbol(symbol), None)
            }
            Callee::Symbol(symbol) => (Attr::Signature(signature), Some(self.build.address(symbol))),
            Callee::Address(address) => (Attr::Signature(signature), Some(address)),
        };
        let args: Values = address.iter().chain(args).copied().collect();
        let call =
            self.build.call(data.with(attr), &args, results.iter().copied().filter(|_| data.opcode == Call));
        self.build.function.results(call).collect()
    }

    /// Calls a Cbx function, and goes on in a new block, whose parameters this returns.
    pub fn call(&mut self, callee: Symbol, args: &[Value], results: &[Type]) -> Values {
        let values = self.call_as(InstData::untyped(Call), Callee::Symbol(callee), args, results);
        let resume = self.build.new_block();
        self.build.edge(resume, &values, Likelihood::Unknown);
        self.build.move_to_end(resume);
        results.iter().map(|&ty| self.build.function.append_param(resume, ty)).collect()
    }

    /// Ends the block by dropping every frame below `base`, and tail-calling from there.
    pub fn switch_to(&mut self, base: Value, callee: Callee, args: &[Value]) {
        let own = types(&self.module.signature(self.build.function.signature()).results);
        self.call_as(InstData::untyped(TailCall), callee, args, &own);
        let call = self.build.function.terminator(self.build.block());
        Builder::before(self.build.function, call).inst(InstData::untyped(SetFrameBase), &[base]);
    }

    /// Ends the block with a branch, and goes on where `condition` is false. Returns the other block.
    pub fn branch_off(&mut self, condition: Value, likelihood: Likelihood) -> Block {
        let (taken, onward) = (self.build.new_block(), self.build.new_block());
        self.build.branch(condition, taken, onward, likelihood);
        self.build.move_to_end(onward);
        taken
    }

    pub fn trap_if(&mut self, condition: Value, cause: TrapCause) {
        let trap = self.branch_off(condition, Likelihood::Unlikely);
        let onward = self.build.block();
        self.build.move_to_end(trap);
        self.build.inst(InstData::untyped(Trap).with(Attr::Cause(cause)), &[]);
        self.build.move_to_end(onward);
    }

    /// Cuts the block before `inst`, to build control flow that must lead to the block that this returns.
    pub fn split_before(&mut self, inst: Inst) -> Block {
        let head = self.build.block();
        let rest = self.build.function.split_block(inst);
        self.build.move_to_end(head);
        rest
    }
}
