//! The one way in which passes change how nested functions get what they capture.
//!
//! Each function of a nest loses its captures, innermost first, and then *obtains* every outer value
//! where it is used. A [`Strategy`] may have it come as a parameter, or be read from somewhere else,
//! whose own address is obtained in turn. What it does not provide for is captured again, and so
//! obtained by the parent. So nothing is passed or kept that is not used.

use crate::nest::{Code, Fun, Nest, Origin};
use rustc_hash::FxHashMap;
use xlower_bir::rewrite::Values;
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{
    Address, Attr, Builder, Cfg, Function, FunctionFlags, HeapType, Inst, InstData, Member, Module, Opcode,
    Param, Replacements, SigId, Symbol, SymbolKind, Type, Value, ValueType,
};

/// What becomes of one nested function.
#[derive(Clone, Default)]
pub struct Plan {
    /// What it takes after its own parameters, and every call passes.
    pub extra_params: Vec<Origin>,
    /// Whether it becomes a top-level function, which can capture nothing.
    pub is_hoisted: bool,
    /// The type of its [`Origin::Environment`].
    pub environment: Option<ValueType>,
}

/// How a function can compute a value from another.
pub enum Source {
    Load {
        frame: Origin,
        offset: i32,
    },
    Field {
        record: Origin,
        member: Member,
    },
    /// It is this one, with another type.
    Cast(Origin),
    /// A global holds the address, with its low bit set.
    Global(Symbol),
}

pub trait Strategy: Sized {
    /// `None` if the function has the value already, or is to capture it.
    fn source(&mut self, _site: &mut Rebuilder, _origin: Origin) -> Option<Source> {
        None
    }

    /// Comes before the function's instructions, at its first one.
    fn begin(&mut self, _site: &mut Rebuilder) {}

    /// Comes before each run of `fun` instructions, with the functions that they define.
    fn define(&mut self, _site: &mut Rebuilder, _run: &[Fun]) {}

    /// May build before any other instruction. Returns whether it has rewritten or erased that.
    fn rewrite(&mut self, _site: &mut Rebuilder, _inst: Inst) -> bool {
        false
    }

    fn finish(&mut self, _site: &mut Rebuilder) {}
}

/// What is settled before any function changes.
struct Shapes<'a> {
    nest: &'a Nest,
    plans: &'a SecondaryMap<Fun, Plan>,
    /// The new signature of each function, and its symbol if it is hoisted.
    targets: Vec<(SigId, Option<Symbol>)>,
    stems: Vec<String>,
}

/// The function being rebuilt, and a place in it.
pub struct Rebuilder<'a> {
    pub build: Builder<'a>,
    pub module: &'a mut Module,
    pub nest: &'a Nest,
    pub fun: Fun,
    /// What is at hand throughout the function.
    pub available: FxHashMap<Origin, Value>,
    /// What has been computed earlier in this block.
    computed: FxHashMap<Origin, Value>,
    /// The new captures, each with its placeholder.
    captures: Vec<(Origin, Value)>,
    shapes: &'a Shapes<'a>,
}

pub fn rebuild(
    module: &mut Module,
    nest: &Nest,
    plans: &SecondaryMap<Fun, Plan>,
    strategy: &mut impl Strategy,
) {
    let stems = nest.funs.keys().map(|fun| nest.stem(module, fun)).collect();
    let mut shapes = Shapes { nest, plans, targets: Vec::new(), stems };
    // The type of a closure depends on its function's plan, but none that is passed has one.
    for (fun, node) in &nest.funs {
        let mut signature = module.signature(node.code.get(module).signature()).clone();
        for &origin in &plans[fun].extra_params {
            signature.params.push(Param::from(original_type(module, nest, plans, origin)));
        }
        let signature = module.intern_signature(&signature);
        let kind = SymbolKind::Function { signature, flags: FunctionFlags::empty() };
        let symbol = plans[fun]
            .is_hoisted
            .then(|| module.declare_local(&nest.qualified_stem(module, fun), kind, node.loc));
        shapes.targets.push((signature, symbol));
    }

    let mut captures = SecondaryMap::<Fun, Vec<Origin>>::new();
    for (fun, node) in nest.funs.iter().rev() {
        let mut function = node.code.take(module);
        captures[fun] = rebuild_function(module, &shapes, fun, &mut function, &captures, strategy);
        match shapes.target(fun) {
            (signature, Some(symbol)) => {
                assert!(captures[fun].is_empty(), "a hoisted function gets all that it uses");
                function.move_to(symbol, signature);
                Code::Top(symbol).put(module, function);
            }
            (signature, None) => {
                function.move_to(function.symbol(), signature);
                node.code.put(module, function);
            }
        }
    }
}

/// For a value whose owner is in the module, as all are before the rebuilding reaches them.
pub fn original_type(
    module: &Module,
    nest: &Nest,
    plans: &SecondaryMap<Fun, Plan>,
    origin: Origin,
) -> ValueType {
    match origin {
        Origin::Constant(ty, _) => ty,
        Origin::Frame(_) => Type::Ptr.into(),
        Origin::Environment(fun) => plans[fun].environment.expect("the plan has made one"),
        Origin::Value(owner, value) => nest[owner].code.get(module).value_type(value),
        Origin::Closure(fun) => {
            let (parent, definition) = nest[fun].definition.expect("it is nested");
            let parent = nest[parent].code.get(module);
            parent.value_type(parent.result(definition))
        }
    }
}

impl Shapes<'_> {
    fn target(&self, fun: Fun) -> (SigId, Option<Symbol>) {
        self.targets[fun.as_u32() as usize]
    }
}

/// Returns what the function captures now.
fn rebuild_function(
    module: &mut Module,
    shapes: &Shapes,
    fun: Fun,
    function: &mut Function,
    captures: &SecondaryMap<Fun, Vec<Origin>>,
    strategy: &mut impl Strategy,
) -> Vec<Origin> {
    let (nest, entry) = (shapes.nest, function.entry());
    // In this order, a definition comes before its uses.
    let cfg = Cfg::new(function);
    let blocks: Vec<(_, Vec<Inst>)> =
        cfg.postorder().iter().rev().map(|&block| (block, function.insts(block).collect())).collect();
    function.truncate_params(module.signature(function.signature()).params.len());
    let mut site = Rebuilder {
        build: Builder::before(function, blocks[0].1[0]),
        module,
        nest,
        fun,
        available: FxHashMap::default(),
        computed: FxHashMap::default(),
        captures: Vec::new(),
        shapes,
    };
    for &origin in &shapes.plans[fun].extra_params {
        let ty = site.type_of(origin);
        let param = site.build.function.append_param(entry, ty);
        site.name(param, origin);
        site.available.insert(origin, param);
    }
    strategy.begin(&mut site);

    for (block, insts) in blocks {
        site.computed.clear();
        let is_definition = |function: &Function, inst: Inst| function.data(inst).opcode == Opcode::Fun;
        let runs = insts.chunk_by(|&first, &second| {
            [first, second].iter().all(|&inst| is_definition(site.build.function, inst))
        });
        for run in runs.collect::<Vec<_>>() {
            site.move_before(run[0]);
            if is_definition(site.build.function, run[0]) {
                site.redefine(strategy, run, captures);
            } else if !strategy.rewrite(&mut site, run[0]) {
                site.update_operands(strategy, run[0]);
            }
        }
        for index in 0..site.build.function.edges(block).len() {
            let edge = site.build.function.edges(block)[index];
            let old = Values::from_slice(site.build.function.edge_args(edge));
            if let Some(args) = site.changed_operands(strategy, &old) {
                site.build.function.redirect_edge(block, index, edge.target, &args);
            }
        }
    }
    strategy.finish(&mut site);

    let Rebuilder { build: Builder { function, .. }, captures, .. } = site;
    let mut replacements = Replacements::default();
    for &(_, placeholder) in &captures {
        replacements.insert(placeholder, function.append_param(entry, function.value_type(placeholder)));
    }
    replacements.apply(function);
    captures.into_iter().map(|(origin, _)| origin).collect()
}

impl Rebuilder<'_> {
    pub fn move_before(&mut self, inst: Inst) {
        self.build.move_before(inst);
        (self.build.loc, self.build.position) =
            (self.build.function.loc(inst), self.build.function.position(inst));
    }

    /// For going to a place that what was computed last may not dominate.
    pub fn restart_before(&mut self, inst: Inst) {
        self.computed.clear();
        self.move_before(inst);
    }

    pub fn symbol_of(&self, fun: Fun) -> Option<Symbol> {
        self.shapes.target(fun).1
    }

    pub fn type_of(&mut self, origin: Origin) -> ValueType {
        match origin {
            Origin::Value(owner, value) if owner == self.fun => self.build.function.value_type(value),
            Origin::Closure(fun) if self.shapes.plans[fun].environment.is_none() => {
                self.module.types.intern(HeapType::Closure(self.shapes.target(fun).0))
            }
            Origin::Closure(fun)
                if let Some((parent, definition)) = self.nest[fun].definition
                    && parent == self.fun =>
            {
                self.build.function.value_type(self.build.function.result(definition))
            }
            _ => original_type(self.module, self.nest, self.shapes.plans, origin),
        }
    }

    /// What to call a value. `None` if it had a number, or no name.
    pub fn spelling(&self, origin: Origin) -> Option<String> {
        let stem = |fun: Fun| &self.shapes.stems[fun.as_u32() as usize];
        match origin {
            Origin::Constant(..) => None,
            Origin::Value(owner, value) if owner == self.fun => {
                self.build.function.value_name(value).text().map(str::to_owned)
            }
            Origin::Value(owner, value) => {
                self.nest[owner].code.get(self.module).value_name(value).text().map(str::to_owned)
            }
            Origin::Closure(fun) => Some(stem(fun).clone()),
            Origin::Frame(fun) => Some(format!("{}.frame", stem(fun))),
            Origin::Environment(fun) => Some(format!("{}.env", stem(fun))),
        }
    }

    pub fn name(&mut self, value: Value, origin: Origin) {
        if let Some(text) = self.spelling(origin).filter(|_| self.build.function.bits(value).is_none()) {
            let name = self.build.function.add_name(&text);
            self.build.function.set_value_name(value, name);
        }
    }

    /// Gets a value to the current place.
    pub fn obtain(&mut self, strategy: &mut impl Strategy, origin: Origin) -> Value {
        if let Some(&value) = self.available.get(&origin).or_else(|| self.computed.get(&origin)) {
            return value;
        }
        let value = match (strategy.source(self, origin), origin) {
            (Some(source), _) => self.compute(strategy, origin, source),
            (_, Origin::Constant(ty, bits)) => {
                let constant = self.build.constant(ty.erased(), bits);
                self.build.with_type(constant, ty)
            }
            (_, Origin::Closure(fun)) if let Some(symbol) = self.symbol_of(fun) => {
                let (data, ty) =
                    (InstData::untyped(Opcode::Closure).with(Attr::Symbol(symbol)), self.type_of(origin));
                self.build.typed_value(data, &[], ty)
            }
            (_, Origin::Value(owner, value)) if owner == self.fun => return value,
            (_, Origin::Closure(fun))
                if let Some((parent, definition)) = self.nest[fun].definition
                    && parent == self.fun =>
            {
                return self.build.function.result(definition);
            }
            _ => {
                assert!(self.nest.owner(origin) != Some(self.fun), "a strategy makes what it adds available");
                let ty = self.type_of(origin);
                let placeholder = self.build.function.placeholder(ty);
                self.captures.push((origin, placeholder));
                self.available.insert(origin, placeholder);
                placeholder
            }
        };
        self.name(value, origin);
        self.computed.insert(origin, value);
        value
    }

    fn compute(&mut self, strategy: &mut impl Strategy, origin: Origin, source: Source) -> Value {
        let ty = self.type_of(origin);
        match source {
            Source::Load { frame, offset } => {
                let address = Address::new(self.obtain(strategy, frame), offset);
                self.build.typed_load(ty, address)
            }
            Source::Field { record, member } => {
                let record = self.obtain(strategy, record);
                self.build.typed_value(
                    InstData::untyped(Opcode::Field).with(Attr::Member(member)),
                    &[record],
                    ty,
                )
            }
            Source::Cast(other) => {
                let other = self.obtain(strategy, other);
                self.build.cast(other, ty)
            }
            Source::Global(global) => {
                let held =
                    self.build.value(InstData::untyped(Opcode::GetGlobal).with(Attr::Symbol(global)), &[]);
                let bits = self.build.convert(Opcode::Bitcast, held, Type::I64);
                let odd = self.build.convert(Opcode::Bitcast, bits, Type::Ptr);
                self.build.offset(Address::new(odd, -1))
            }
        }
    }

    /// What stands now for a value that the function had before.
    pub fn current(&mut self, strategy: &mut impl Strategy, old: Value) -> Value {
        match self.nest.origin(self.fun, old) {
            Origin::Value(owner, _) if owner == self.fun => old,
            origin => self.obtain(strategy, origin),
        }
    }

    /// `None` if they are all the same as before.
    fn changed_operands(&mut self, strategy: &mut impl Strategy, old: &[Value]) -> Option<Values> {
        let new: Values = old.iter().map(|&value| self.current(strategy, value)).collect();
        (*new != *old).then_some(new)
    }

    fn update_operands(&mut self, strategy: &mut impl Strategy, inst: Inst) {
        let (data, old) =
            (self.build.function.data(inst), Values::from_slice(self.build.function.args(inst)));
        let Some(callee) = self.nest.callee(self.fun, self.build.function, inst) else {
            self.changed_operands(strategy, &old)
                .inspect(|new| self.build.function.args_mut(inst).copy_from_slice(new));
            return;
        };
        let (signature, symbol) = self.shapes.target(callee);
        let kept = &old[usize::from(symbol.is_some())..];
        let mut args: Vec<Value> = kept.iter().map(|&value| self.current(strategy, value)).collect();
        args.extend(
            self.shapes.plans[callee].extra_params.iter().map(|&origin| self.obtain(strategy, origin)),
        );
        let (opcode, attr) = match (symbol, data.opcode) {
            (Some(symbol), Opcode::Apply) => (Opcode::Call, Attr::Symbol(symbol)),
            (Some(symbol), _) => (Opcode::TailCall, Attr::Symbol(symbol)),
            (None, opcode) => (opcode, Attr::Type(self.module.types.intern(HeapType::Closure(signature)))),
        };
        self.build.function.rewrite_inst(inst, InstData { opcode, attr, ..data }, &args);
    }

    fn redefine(
        &mut self,
        strategy: &mut impl Strategy,
        run: &[Inst],
        captures: &SecondaryMap<Fun, Vec<Origin>>,
    ) {
        let child = |&inst: &Inst| {
            self.nest.origin(self.fun, self.build.function.result(inst)).closure().expect("it is a `fun`")
        };
        let children: Vec<Fun> = run.iter().map(child).collect();
        strategy.define(self, &children);
        let (hoisted, staying): (Vec<_>, Vec<_>) =
            run.iter().copied().zip(children).partition(|&(_, child)| self.symbol_of(child).is_some());
        for &(inst, child) in &staying {
            let operands: Vec<Value> =
                captures[child].iter().map(|&origin| self.obtain(strategy, origin)).collect();
            let ty = self.module.types.intern(HeapType::Closure(self.shapes.target(child).0));
            let function = &mut *self.build.function;
            function.rewrite_inst(inst, function.data(inst), &operands);
            function.set_type(function.result(inst), ty);
        }
        hoisted.into_iter().for_each(|(inst, _)| self.build.function.erase_inst(inst));
    }
}
