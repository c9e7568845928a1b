//! Builds SSA form for variables that are only read and written.
//!
//! A variable may need a block parameter at the iterated dominance frontier of its writes (Cytron and
//! others). Those are first only placeholders. A walk down the dominator tree finds what each read and
//! each edge sees, and then the placeholders that some read depends on become parameters.

use xlower_ir::entity::{PrimaryMap, SecondaryMap};
use xlower_ir::{Block, Builder, Cfg, Dominators, Function, Inst, Name, Replacements, Value, ValueType};

xlower_ir::id_types! {
    VariableId "variable";
}

pub struct Variable {
    pub ty: ValueType,
    pub name: Name,
    /// A block that writes it before any read, and that dominates every access.
    pub home: Block,
}

/// A variable, and the value that is written to it. With none it is read, into the instruction's result.
pub type Access = (VariableId, Option<Value>);

/// Erases every instruction that `access` knows. Every block must be reachable.
pub fn promote(
    function: &mut Function,
    variables: &PrimaryMap<VariableId, Variable>,
    access: impl Fn(&Function, Inst) -> Option<Access>,
) {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(function, &cfg);
    let mut writers = SecondaryMap::<VariableId, Vec<Block>>::new();
    for block in function.blocks() {
        let accesses = function.insts(block).filter_map(|inst| access(function, inst));
        accesses.filter(|(_, written)| written.is_some()).for_each(|(id, _)| writers[id].push(block));
    }

    let frontiers = frontiers(function, &cfg, &dominators);
    let (mut joins, mut latest) = (
        SecondaryMap::<Block, Vec<(VariableId, Value)>>::new(),
        SecondaryMap::<Block, Option<VariableId>>::new(),
    );
    for (id, variable) in variables {
        let mut work = std::mem::take(&mut writers[id]);
        while let Some(block) = work.pop() {
            for &join in &frontiers[block] {
                let is_in_scope = join != variable.home && dominators.dominates(variable.home, join);
                if is_in_scope && latest[join].replace(id) != Some(id) {
                    joins[join].push((id, function.placeholder(variable.ty)));
                    work.push(join);
                }
            }
        }
    }

    let mut walk = Walk::new(variables, &joins);
    walk.run(function, &dominators, access);
    walk.add_parameters(function);
}

fn frontiers(function: &Function, cfg: &Cfg, dominators: &Dominators) -> SecondaryMap<Block, Vec<Block>> {
    let mut frontiers = SecondaryMap::<Block, Vec<Block>>::new();
    for join in function.blocks().filter(|&block| cfg.preds(block).len() > 1) {
        for &pred in cfg.preds(join) {
            let mut block = pred;
            while block != dominators.immediate_dominator(join) && frontiers[block].last() != Some(&join) {
                frontiers[block].push(join);
                block = dominators.immediate_dominator(block);
            }
        }
    }
    frontiers
}

struct Walk<'a> {
    variables: &'a PrimaryMap<VariableId, Variable>,
    /// The placeholders at the start of each block.
    joins: &'a SecondaryMap<Block, Vec<(VariableId, Value)>>,
    current: SecondaryMap<VariableId, Option<Value>>,
    /// What the blocks on the way down have overwritten.
    overwritten: Vec<(VariableId, Option<Value>)>,
    /// Each edge to a block with placeholders, by its source and index, with a value for each of them.
    edges: Vec<(Block, usize, Vec<Value>)>,
    read: Vec<Value>,
    replacements: Replacements,
}

enum Step {
    Enter(Block),
    /// Back to when this many values had been overwritten.
    Leave(usize),
}

impl<'a> Walk<'a> {
    fn new(
        variables: &'a PrimaryMap<VariableId, Variable>,
        joins: &'a SecondaryMap<Block, Vec<(VariableId, Value)>>,
    ) -> Walk<'a> {
        let (current, replacements) = (SecondaryMap::new(), Replacements::default());
        Walk {
            variables,
            joins,
            current,
            overwritten: Vec::new(),
            edges: Vec::new(),
            read: Vec::new(),
            replacements,
        }
    }

    fn run(
        &mut self,
        function: &mut Function,
        dominators: &Dominators,
        access: impl Fn(&Function, Inst) -> Option<Access>,
    ) {
        let mut dominated = SecondaryMap::<Block, Vec<Block>>::new();
        function
            .blocks()
            .skip(1)
            .for_each(|block| dominated[dominators.immediate_dominator(block)].push(block));
        let mut steps = vec![Step::Enter(function.entry())];
        while let Some(step) = steps.pop() {
            match step {
                Step::Enter(block) => {
                    steps.push(Step::Leave(self.overwritten.len()));
                    self.visit(function, block, &access);
                    steps.extend(dominated[block].iter().map(|&inner| Step::Enter(inner)));
                }
                Step::Leave(count) => {
                    self.overwritten.drain(count..).rev().for_each(|(id, old)| self.current[id] = old)
                }
            }
        }
    }

    fn write(&mut self, id: VariableId, value: Value) {
        self.overwritten.push((id, self.current[id].replace(value)));
    }

    fn value(&self, id: VariableId) -> Value {
        self.current[id].expect("the variable's home has written it")
    }

    fn visit(
        &mut self,
        function: &mut Function,
        block: Block,
        access: &impl Fn(&Function, Inst) -> Option<Access>,
    ) {
        self.joins[block].iter().for_each(|&(id, placeholder)| self.write(id, placeholder));
        let mut next = function.first_inst(block);
        while let Some(inst) = next {
            next = function.next_inst(inst);
            match access(function, inst) {
                Some((id, Some(value))) => {
                    let value = self.replacements.resolve(value);
                    self.write(id, Builder::before(function, inst).with_type(value, self.variables[id].ty));
                }
                Some((id, None)) => {
                    self.read.push(self.value(id));
                    self.replacements.insert(function.result(inst), self.value(id));
                }
                None => continue,
            }
            function.erase_inst(inst);
        }
        for (index, edge) in
            function.edges(block).iter().enumerate().filter(|(_, edge)| !self.joins[edge.target].is_empty())
        {
            let values = self.joins[edge.target].iter().map(|&(id, _)| self.value(id)).collect();
            self.edges.push((block, index, values));
        }
    }

    fn add_parameters(mut self, function: &mut Function) {
        let (mut incoming, mut is_needed) =
            (SecondaryMap::<Value, Vec<Value>>::new(), SecondaryMap::<Value, bool>::new());
        for (from, index, values) in &self.edges {
            let placeholders = &self.joins[function.edges(*from)[*index].target];
            placeholders
                .iter()
                .zip(values)
                .for_each(|(&(_, placeholder), &value)| incoming[placeholder].push(value));
        }
        while let Some(value) = self.read.pop() {
            if !std::mem::replace(&mut is_needed[value], true) {
                self.read.extend(&incoming[value]);
            }
        }
        for (block, placeholders) in self.joins.iter() {
            for &(id, placeholder) in placeholders.iter().filter(|(_, placeholder)| is_needed[*placeholder]) {
                let param = function.append_param(block, self.variables[id].ty);
                function.set_value_name(param, self.variables[id].name);
                self.replacements.insert(placeholder, param);
            }
        }
        for (from, index, values) in self.edges {
            let edge = function.edges(from)[index];
            let added = values
                .into_iter()
                .zip(&self.joins[edge.target])
                .filter(|(_, (_, placeholder))| is_needed[*placeholder]);
            let args: Vec<Value> =
                function.edge_args(edge).iter().copied().chain(added.map(|(value, _)| value)).collect();
            function.redirect_edge(from, index, edge.target, &args);
        }
        self.replacements.apply(function);
    }
}
