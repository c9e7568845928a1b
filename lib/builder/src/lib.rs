//! Builds modules of any level from Rust, without text.
//!
//! A [`FunctionBuilder`] is an [`xlower_ir::Builder`] that also knows the module, and so the types of calls and
//! of CIR's operations, and that has variables. Nothing is checked until the module is verified.

mod nested;

pub use nested::Handler;

use smallvec::SmallVec;
use std::ops::{Deref, DerefMut};
use xlower_ir::entity::{PrimaryMap, SecondaryMap};
use xlower_ir::{
    Attr, Body, Builder, Convention, Data, Function, FunctionFlags, Inst, InstData, Layouts, Level,
    Likelihood, Linkage, Literal, Loc, Module, Opcode, SigId, Signature, Symbol, SymbolKind, TrapCause, Type,
    Value, ValueType, ValueTypes,
};
use xlower_opt::ssa;

/// The results of an operation.
pub type Values = SmallVec<[Value; 4]>;

/// A name for a value that changes, from which SSA form is built. It is zero until it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    id: ssa::VariableId,
    /// The address of its function, which no other has while that is being built.
    owner: usize,
}

/// Without text, a location only tells an error's symbol.
fn add_symbol(module: &mut Module, name: &str, kind: SymbolKind) -> Symbol {
    module.lookup(name).unwrap_or_else(|| module.declare(name, kind, Loc(module.symbol_limit() as u32 + 1)))
}

/// Declares a function, unless the name is taken. It is external until it is [defined](define).
pub fn declare(module: &mut Module, name: &str, signature: &Signature) -> Symbol {
    let signature = module.intern_signature(signature);
    add_symbol(module, name, SymbolKind::Function { signature, flags: FunctionFlags::empty() })
}

/// Defines an exported function, whose body `fill` builds. Set its symbol's linkage to make it local.
///
/// # Panics
/// If the name is that of something else, of a function with another signature, or of one that has a body.
pub fn define(
    module: &mut Module,
    name: &str,
    signature: &Signature,
    fill: impl FnOnce(&mut FunctionBuilder),
) -> Symbol {
    let (symbol, id) = (declare(module, name, signature), module.intern_signature(signature));
    let declared = module.symbol(symbol);
    assert!(declared.signature() == Some(id) && !declared.is_defined(), "`@{name}` is taken");
    let function = build_function(module, symbol, id, &[], fill);
    module.define_function(function);
    symbol
}

/// Defines a local constant that holds these bytes.
pub fn define_bytes(module: &mut Module, bytes: &[u8]) -> Symbol {
    let layout =
        module.layouts.array(Layouts::scalar(Type::I8), bytes.len() as u64).expect("it is in memory already");
    let (name, data) =
        (module.unused_name("xlower.bytes"), Data { layout, init: Literal::Bytes(bytes.to_vec()) });
    define_local(module, &name, SymbolKind::Data { constant: true, thread_local: false }, Body::Data(data))
}

/// Defines a local variable in memory.
pub fn define_data(module: &mut Module, name: &str, data: Data) -> Symbol {
    define_local(module, name, SymbolKind::Data { constant: false, thread_local: false }, Body::Data(data))
}

/// Defines a local global: a `ref` of which each context has its own.
pub fn define_global(module: &mut Module, name: &str) -> Symbol {
    define_local(module, name, SymbolKind::Global, Body::Unique)
}

/// Defines a local tag, whose name starts with `!`.
pub fn define_tag(module: &mut Module, name: &str, sent: &[ValueType], back: &[ValueType]) -> Symbol {
    let signature = module.intern_signature(&Signature::cbx(sent.iter().copied(), back.iter().copied()));
    define_local(module, name, SymbolKind::Tag { signature }, Body::Unique)
}

fn define_local(module: &mut Module, name: &str, kind: SymbolKind, body: Body) -> Symbol {
    assert!(module.lookup(name).is_none(), "`{name}` is taken");
    let symbol = add_symbol(module, name, kind);
    let declared = module.symbol_mut(symbol);
    (declared.linkage, declared.body) = (Linkage::Local, body);
    symbol
}

fn build_function(
    module: &mut Module,
    symbol: Symbol,
    signature: SigId,
    captures: &[ValueType],
    fill: impl FnOnce(&mut FunctionBuilder),
) -> Function {
    let (mut function, loc) = (Function::new(symbol, signature), module.symbol(symbol).loc);
    let entry = function.create_block();
    function.append_block(entry);
    function.set_block_loc(entry, loc);
    module
        .signature(signature)
        .param_types()
        .chain(captures.iter().copied())
        .for_each(|ty| _ = function.append_param(entry, ty));
    let mut build = FunctionBuilder {
        build: Builder::at_end(&mut function, entry, loc),
        module,
        variables: PrimaryMap::new(),
        accesses: SecondaryMap::new(),
    };
    fill(&mut build);

    let FunctionBuilder { variables, accesses, .. } = build;
    if function.blocks().nth(1).is_some() {
        xlower_opt::remove_unreachable::run(&mut function);
    }
    if !variables.is_empty() {
        ssa::promote(&mut function, &variables, |function, inst| {
            Some((accesses[inst]?, function.args(inst).first().copied()))
        });
    }
    function
}

/// A place in a function that is being built. Its plain operations are those of [`Builder`].
pub struct FunctionBuilder<'a> {
    build: Builder<'a>,
    pub module: &'a mut Module,
    variables: PrimaryMap<ssa::VariableId, ssa::Variable>,
    /// The instructions that stand for reads and writes until SSA form is built.
    accesses: SecondaryMap<Inst, Option<ssa::VariableId>>,
}

impl<'a> Deref for FunctionBuilder<'a> {
    type Target = Builder<'a>;

    fn deref(&self) -> &Builder<'a> {
        &self.build
    }
}

impl DerefMut for FunctionBuilder<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.build
    }
}

impl FunctionBuilder<'_> {
    /// One of the function's parameters. Those of a nested function are followed by what it captures.
    pub fn param(&self, index: usize) -> Value {
        self.function.params(self.function.entry())[index]
    }

    pub fn variable(&mut self, name: &str, ty: impl Into<ValueType>) -> Variable {
        let (name, home) = (self.function.add_name(name), Some(self.function.entry()));
        let id = self.variables.push(ssa::Variable { ty: ty.into(), name, home });
        Variable { id, owner: std::ptr::from_ref(self.build.function).addr() }
    }

    /// The verifier cannot find these mistakes, since building SSA form leaves no trace of an access.
    fn check_access(&self, variable: Variable) -> ssa::VariableId {
        let function = &*self.build.function;
        assert!(variable.owner == std::ptr::from_ref(function).addr(), "the variable is another function's");
        variable.id
    }

    fn note_access(&mut self, access: Inst, id: ssa::VariableId) {
        let before = self.function.prev_inst(access).map(|inst| self.function.data(inst).opcode);
        assert!(!before.is_some_and(Opcode::is_terminator), "the block has ended");
        self.accesses[access] = Some(id);
    }

    /// # Panics
    /// If the variable is another function's, or the block has ended.
    pub fn read(&mut self, variable: Variable) -> Value {
        let id = self.check_access(variable);
        let read = self.build.call(InstData::untyped(Opcode::Cast), &[], [self.variables[id].ty]);
        self.note_access(read, id);
        self.function.result(read)
    }

    /// # Panics
    /// As [`FunctionBuilder::read`] does, and if the value does not have the variable's type.
    pub fn write(&mut self, variable: Variable, value: Value) {
        let id = self.check_access(variable);
        assert!(
            self.module.fits(self.function, value, self.variables[id].ty),
            "the variable has another type"
        );
        let write = self.build.inst(InstData::untyped(Opcode::Cast), &[value]);
        self.note_access(write, id);
    }

    /// Adds any operation but a jump, a `fun` or a prompt, and works out its results. If it is a call that
    /// ends its block and comes back, building goes on in the block where it does.
    pub fn operation(&mut self, data: InstData, args: &[Value]) -> Values {
        let module = &*self.module;
        let signature = match (data.opcode, data.attr) {
            (Opcode::CaptureCont, Attr::Symbol(tag))
                if let SymbolKind::Tag { signature } = module.symbol(tag).kind =>
            {
                Some(module.signature(signature))
            }
            (_, Attr::Prompt(prompt)) => module.callee_signature(Attr::Symbol(module.prompts[prompt].body)),
            (opcode, attr) => module.callee_signature(attr).filter(|_| opcode.is_call()),
        };
        let results: Option<ValueTypes> = match (signature, module.typing(data)) {
            _ if data.opcode.is_exit() => Some(ValueTypes::new()),
            (Some(signature), _) => Some(signature.result_types().collect()),
            (_, typing) => typing.map(|typing| typing.results),
        };
        let inst = self.build.inst(data, args);
        results.into_iter().for_each(|results| self.function.set_results(inst, results));
        self.go_on_after(inst)
    }

    fn go_on_after(&mut self, inst: Inst) -> Values {
        let (opcode, results): (_, Values) =
            (self.function.data(inst).opcode, self.function.results(inst).collect());
        if !opcode.is_terminator() || !opcode.is_call() || opcode.is_exit() {
            return results;
        }
        let resume = self.new_block();
        self.edge(resume, &results, Likelihood::Unknown);
        self.move_to_end(resume);
        results
            .iter()
            .map(|&result| self.build.function.append_param(resume, self.build.function.value_type(result)))
            .collect()
    }

    /// Calls a function by its own convention, in the form that the module's level has for that.
    pub fn call(&mut self, callee: Symbol, args: &[Value]) -> Values {
        self.call_by(Attr::Symbol(callee), args)
    }

    pub fn call_address(&mut self, callee: Value, signature: &Signature, args: &[Value]) -> Values {
        let signature = self.module.intern_signature(signature);
        self.call_by(Attr::Signature(signature), &[&[callee], args].concat())
    }

    fn call_by(&mut self, callee: Attr, args: &[Value]) -> Values {
        let is_c = self
            .module
            .callee_signature(callee)
            .is_none_or(|signature| signature.convention == Convention::C);
        let opcode = match self.module.level {
            _ if is_c => Opcode::CCall,
            Level::Lir => {
                self.build.inst(InstData::untyped(Opcode::PushFrame), &[]);
                Opcode::JumpFunction
            }
            _ => Opcode::Call,
        };
        self.operation(InstData::untyped(opcode).with(callee), args)
    }

    pub fn trap(&mut self, cause: TrapCause) {
        self.build.inst(InstData::untyped(Opcode::Trap).with(Attr::Cause(cause)), &[]);
    }

    /// Has a Cbx function return in this one's stead.
    pub fn tail_call(&mut self, callee: Symbol, args: &[Value]) {
        self.leave([Opcode::TailCall, Opcode::JumpFunction], Attr::Symbol(callee), args);
    }

    pub fn return_values(&mut self, values: &[Value]) {
        self.leave([Opcode::Return, Opcode::ReturnDispatch], Attr::None, values);
    }

    /// In LIR, a Cbx function pops its frame first.
    fn leave(&mut self, [usual, spelled_out]: [Opcode; 2], attr: Attr, args: &[Value]) {
        let is_cbx = self.module.signature(self.function.signature()).convention == Convention::Cbx;
        let pops = is_cbx && self.module.level == Level::Lir;
        if pops {
            self.build.inst(InstData::untyped(Opcode::PopFrame), &[]);
        }
        self.build.inst(InstData::untyped(if pops { spelled_out } else { usual }).with(attr), args);
    }
}
