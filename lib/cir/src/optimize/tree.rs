//! A copy of a function together with those nested in it, to be changed and then put into the module.

use super::size;
use crate::nest::{Fun, Nest};
use xlower_ir::limits::CLOSURE_VALUES;
use xlower_ir::{Attr, Convention, Function, Inst, Module, Nested, Role, Symbol};

/// The limit on the depth of nesting bounds the recursion of its methods.
#[derive(Clone)]
pub struct Tree {
    /// What it is a copy of.
    pub fun: Fun,
    pub function: Function,
    role: Role,
    pub children: Vec<(Inst, Tree)>,
}

impl Tree {
    pub fn new(module: &Module, nest: &Nest, fun: Fun) -> Tree {
        let child =
            |&child: &Fun| (nest[child].definition.expect("it is nested").1, Tree::new(module, nest, child));
        let children = nest[fun].children.iter().map(child).collect();
        Tree { fun, function: nest[fun].code.get(module).clone(), role: nest[fun].role, children }
    }

    /// The top-level function of a nest, if a nested one may stand for it and it is no larger than `most`.
    pub fn of_root(module: &Module, nest: &Nest, most: usize) -> Option<Tree> {
        let signature = module.signature(module.definition(nest.root())?.signature());
        let suits = signature.convention == Convention::Cbx
            && signature.most_words() <= CLOSURE_VALUES
            && nest.funs.values().map(|node| size(node.code.get(module))).sum::<usize>() <= most;
        suits.then(|| Tree::new(module, nest, nest.funs.keys().next().expect("a nest has a root")))
    }

    pub fn size(&self) -> usize {
        self.functions(&|_| true).into_iter().map(size).sum()
    }

    pub fn functions(&self, enters: &dyn Fn(Fun) -> bool) -> Vec<&Function> {
        let inner = self.children.iter().filter(|(_, child)| enters(child.fun));
        std::iter::once(&self.function).chain(inner.flat_map(|(_, child)| child.functions(enters))).collect()
    }

    /// Adds the nested functions to the module, as parts of the top-level function `root`.
    pub fn plant(self, module: &mut Module, root: Symbol) -> Function {
        let mut function = self.function;
        function.move_to(root, function.signature());
        for (definition, child) in self.children {
            let (role, inner) = (child.role, child.plant(module, root));
            let id = module.nested.push(Nested { function: inner, role });
            function.set_data(definition, function.data(definition).with(Attr::Nested(id)));
        }
        function
    }
}

/// A copy of a function that is not in the module, with nested functions of its own.
pub fn duplicate(module: &mut Module, original: &Function) -> Function {
    let mut copy = original.clone();
    for (definition, id) in original.definitions() {
        let Nested { function, role } = module.nested[id].clone();
        let function = duplicate(module, &function);
        let id = module.nested.push(Nested { function, role });
        copy.set_data(definition, original.data(definition).with(Attr::Nested(id)));
    }
    copy
}
