//! A top-level function with all that is nested in it, and who uses which of their values and how.
//!
//! A capture stands for a value of some function further out. [`Nest::origin`] says which, so that a
//! pass can speak of one variable or function wherever it is used.

use rustc_hash::FxHashMap;
use std::ops::Index;
use xlower_ir::entity::PrimaryMap;
use xlower_ir::{Function, Inst, Loc, Module, NestedId, Opcode, Role, Spelling, Symbol, Value, ValueType};

xlower_ir::id_types! {
    /// A function of a [`Nest`]. Each comes after its parent.
    Fun "fun";
}

/// Where a function is kept in its module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    Top(Symbol),
    Nested(NestedId),
}

impl Code {
    pub fn get(self, module: &Module) -> &Function {
        match self {
            Code::Top(symbol) => module.symbol(symbol).function().expect("it is defined here"),
            Code::Nested(id) => &module.nested[id].function,
        }
    }

    pub fn take(self, module: &mut Module) -> Function {
        match self {
            Code::Top(symbol) => module.take_function(symbol).expect("it is defined here"),
            Code::Nested(id) => module.nested[id].function.take(),
        }
    }

    pub fn put(self, module: &mut Module, function: Function) {
        match self {
            Code::Top(_) => module.define_function(function),
            Code::Nested(id) => module.nested[id].function = function,
        }
    }

    pub fn edit<T>(self, module: &mut Module, edit: impl FnOnce(&mut Function, &mut Module) -> T) -> T {
        let mut function = self.take(module);
        let result = edit(&mut function, module);
        self.put(module, function);
        result
    }

    pub fn role(self, module: &Module) -> Role {
        match self {
            Code::Top(_) => Role::Function,
            Code::Nested(id) => module.nested[id].role,
        }
    }

    /// Every function of the module, each after those nested in it.
    pub fn innermost_first(module: &Module) -> Vec<Code> {
        let mut all: Vec<Code> = roots(module).into_iter().map(Code::Top).collect();
        let mut next = if module.nested.is_empty() { all.len() } else { 0 };
        while let Some(code) = all.get(next) {
            let function = code.get(module);
            all.extend(function.definitions().map(|(_, id)| Code::Nested(id)));
            next += 1;
        }
        all.reverse();
        all
    }
}

pub fn roots(module: &Module) -> Vec<Symbol> {
    module.functions().map(Function::symbol).collect()
}

pub fn all(module: &Module) -> Vec<Nest> {
    module.functions().map(|function| Nest::new(module, function.symbol())).collect()
}

/// A value, by the function that has it first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Constant(ValueType, u64),
    /// Any value of that function that is neither a capture nor a `fun`.
    Value(Fun, Value),
    /// The closure of this function, which its parent has.
    Closure(Fun),
    /// The address of this function's frame, which a pass is about to make.
    Frame(Fun),
    /// The record of this function's captures, which a pass is about to make in its parent.
    Environment(Fun),
}

impl Origin {
    pub fn closure(self) -> Option<Fun> {
        if let Origin::Closure(fun) = self { Some(fun) } else { None }
    }
}

pub struct Nest {
    pub funs: PrimaryMap<Fun, Node>,
    /// In written order.
    pub variables: Vec<Variable>,
    variable_indices: FxHashMap<Origin, usize>,
}

pub struct Node {
    pub code: Code,
    pub role: Role,
    /// Its parent, and the `fun` there.
    pub definition: Option<(Fun, Inst)>,
    pub loc: Loc,
    pub depth: usize,
    pub children: Vec<Fun>,
    /// What it captures, but for constants and itself.
    pub free: Vec<Origin>,
    /// The first place where its closure is more than called or captured.
    pub used_as_value: Option<Loc>,
    /// Of its captures, and of the closures of its children.
    origins: FxHashMap<Value, Origin>,
}

/// What a `var` statement declares.
pub struct Variable {
    pub owner: Fun,
    pub declaration: Inst,
    pub origin: Origin,
    pub is_set: bool,
    pub is_address_taken: bool,
    pub used_as_value: Option<Loc>,
    /// The functions that capture it.
    pub users: Vec<Fun>,
}

impl Variable {
    /// Whether more than its own function's `get` and `set` reach it.
    pub fn escapes(&self) -> bool {
        !self.users.is_empty() || self.is_address_taken || self.used_as_value.is_some()
    }
}

impl Index<Fun> for Nest {
    type Output = Node;

    fn index(&self, fun: Fun) -> &Node {
        &self.funs[fun]
    }
}

impl Node {
    fn new(module: &Module, code: Code, definition: Option<(Fun, Inst)>, loc: Loc, depth: usize) -> Node {
        let (role, origins) = (code.role(module), FxHashMap::default());
        Node {
            code,
            role,
            definition,
            loc,
            depth,
            children: Vec::new(),
            free: Vec::new(),
            used_as_value: None,
            origins,
        }
    }

    pub fn parent(&self) -> Option<Fun> {
        self.definition.map(|(parent, _)| parent)
    }

    /// The other functions whose closures it captures.
    pub fn mentioned(&self) -> impl Iterator<Item = Fun> {
        self.free.iter().filter_map(|origin| origin.closure())
    }

    /// Whether a `fun` statement defines it, as against a prompt or the module.
    pub fn is_statement(&self) -> bool {
        self.definition.is_some() && self.role == Role::Function
    }

    /// Whether it is a `fun` statement whose every call is in sight.
    pub fn is_known(&self) -> bool {
        self.is_statement() && self.used_as_value.is_none()
    }
}

impl Nest {
    pub fn new(module: &Module, root: Symbol) -> Nest {
        let mut nest = Nest {
            funs: PrimaryMap::with_capacity(1),
            variables: Vec::new(),
            variable_indices: FxHashMap::default(),
        };
        let mut fun = nest.funs.push(Node::new(module, Code::Top(root), None, module.symbol(root).loc, 0));
        while nest.funs.is_valid(fun) {
            nest.add_definitions(module, fun);
            if !nest.is_flat() {
                nest.add_uses(module, fun);
            }
            fun = Fun::from_u32(fun.as_u32() + 1);
        }
        nest
    }

    pub fn root(&self) -> Symbol {
        match self.funs.values().next().map(|node| node.code) {
            Some(Code::Top(symbol)) => symbol,
            _ => unreachable!("the first function is at the top level"),
        }
    }

    /// Whether it has neither nested functions nor variables.
    pub fn is_flat(&self) -> bool {
        self.funs.len() == 1 && self.variables.is_empty()
    }

    /// The functions that `fun` statements define.
    pub fn statements(&self) -> impl Iterator<Item = (Fun, &Node)> {
        self.funs.iter().filter(|(_, node)| node.is_statement())
    }

    fn add_definitions(&mut self, module: &Module, fun: Fun) {
        let (function, depth) = (self[fun].code.get(module), self[fun].depth + 1);
        for inst in function.all_insts() {
            if let Some(id) = function.nested(inst) {
                let child = self.funs.push(Node::new(
                    module,
                    Code::Nested(id),
                    Some((fun, inst)),
                    function.loc(inst),
                    depth,
                ));
                self.funs[fun].children.push(child);
                self.funs[fun].origins.insert(function.result(inst), Origin::Closure(child));
            } else if function.data(inst).opcode == Opcode::Var {
                let origin = Origin::Value(fun, function.result(inst));
                self.variable_indices.insert(origin, self.variables.len());
                self.variables.push(Variable {
                    owner: fun,
                    declaration: inst,
                    origin,
                    is_set: false,
                    is_address_taken: false,
                    used_as_value: None,
                    users: Vec::new(),
                });
            }
        }
        for child in self[fun].children.clone() {
            let (inner, (_, definition)) =
                (self[child].code.get(module), self[child].definition.expect("it is nested"));
            for (&capture, &operand) in module.split_params(inner).1.iter().zip(function.args(definition)) {
                let origin = match function.bits(operand) {
                    Some(bits) => Origin::Constant(inner.value_type(capture), bits),
                    None => self.origin(fun, operand),
                };
                self.funs[child].origins.insert(capture, origin);
                if !matches!(origin, Origin::Constant(..)) && origin != Origin::Closure(child) {
                    self.funs[child].free.push(origin);
                }
                if let Some(&index) = self.variable_indices.get(&origin) {
                    self.variables[index].users.push(child);
                }
            }
        }
    }

    fn add_uses(&mut self, module: &Module, fun: Fun) {
        let function = self[fun].code.get(module);
        let mut add = |values: &[Value], user: Opcode, loc: Loc| {
            for (position, &value) in values.iter().enumerate() {
                if function.value_type(value).is_heap_type() {
                    self.add_use(self.origin(fun, value), user, position, loc);
                }
            }
        };
        for block in function.blocks() {
            function
                .insts(block)
                .for_each(|inst| add(function.args(inst), function.data(inst).opcode, function.loc(inst)));
            let loc = function.loc(function.terminator(block));
            function.edges(block).iter().for_each(|&edge| add(function.edge_args(edge), Opcode::Jump, loc));
        }
    }

    fn add_use(&mut self, origin: Origin, user: Opcode, position: usize, loc: Loc) {
        use Opcode::{AddressOf, Apply, Get, Prompt, Set, TailApply};
        if let Origin::Closure(fun) = origin {
            if !matches!((user, position), (Opcode::Fun, _) | (Apply | TailApply, 0) | (Prompt, 1..)) {
                self.funs[fun].used_as_value.get_or_insert(loc);
            }
        } else if let Some(&index) = self.variable_indices.get(&origin) {
            let variable = &mut self.variables[index];
            match (user, position) {
                (Opcode::Fun | Get, _) => {}
                (Set, 0) => variable.is_set = true,
                (AddressOf, _) => variable.is_address_taken = true,
                _ => _ = variable.used_as_value.get_or_insert(loc),
            }
        }
    }

    /// For a value of `fun` that is not a constant.
    pub fn origin(&self, fun: Fun, value: Value) -> Origin {
        self[fun].origins.get(&value).copied().unwrap_or(Origin::Value(fun, value))
    }

    /// The function that has it without capturing it.
    pub fn owner(&self, origin: Origin) -> Option<Fun> {
        match origin {
            Origin::Constant(..) => None,
            Origin::Value(fun, _) | Origin::Frame(fun) => Some(fun),
            Origin::Closure(fun) | Origin::Environment(fun) => self[fun].parent(),
        }
    }

    pub fn variable(&self, origin: Origin) -> Option<&Variable> {
        self.variable_indices.get(&origin).map(|&index| &self.variables[index])
    }

    /// The nested function that a call in `fun` is known to reach.
    pub fn callee(&self, fun: Fun, function: &Function, call: Inst) -> Option<Fun> {
        let applies = matches!(function.data(call).opcode, Opcode::Apply | Opcode::TailApply);
        applies.then(|| self.origin(fun, function.args(call)[0]))?.closure()
    }

    /// The body of a prompt in `fun`, and then its handlers.
    pub fn parts(&self, fun: Fun, function: &Function, prompt: Inst) -> impl Iterator<Item = Fun> {
        function.args(prompt)[1..].iter().filter_map(move |&part| self.origin(fun, part).closure())
    }

    /// For messages.
    pub fn describe(&self, module: &Module, fun: Fun) -> String {
        match (self[fun].code, self[fun].definition) {
            (_, Some((parent, inst))) => {
                xlower_verify::nested_name(module, self[parent].code.get(module), inst)
            }
            (code, None) => xlower_verify::symbol_name(module, code.get(module).symbol()),
        }
    }

    /// One word for it, from which to make names.
    pub fn stem(&self, module: &Module, fun: Fun) -> String {
        let Some((parent, inst)) = self[fun].definition else {
            return module.symbol(self[fun].code.get(module).symbol()).name().to_owned();
        };
        let parent = self[parent].code.get(module);
        match (self[fun].role, parent.value_name(parent.result(inst))) {
            (Role::Body { .. }, _) => "body".to_owned(),
            (Role::Handler { tag, .. }, _) => module.symbol(tag).name()[1..].to_owned(),
            (_, Spelling::Unnamed) => "fun".to_owned(),
            // A symbol's name cannot hold these.
            (_, Spelling::Text(name)) => name.replace(['\0', '\n'], "_"),
            (_, number) => number.to_string(),
        }
    }

    /// The name of the top-level function, and then [`Nest::stem`].
    pub fn qualified_stem(&self, module: &Module, fun: Fun) -> String {
        let root = module.symbol(self.root()).name();
        if self[fun].definition.is_some() {
            format!("{root}.{}", self.stem(module, fun))
        } else {
            root.to_owned()
        }
    }
}
