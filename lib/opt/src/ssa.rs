//! Builds SSA form for variables that are only read and written.
//!
//! A variable may need a block parameter at the iterated dominance frontier of its writes (Cytron and
//! others). Those are first only placeholders. A walk down the dominator tree finds what each read
//! sees, and logs each variable's value over time. Only the placeholders that some read depends on are then
//! looked up on their edges, and become parameters.

mod frontiers;
mod joins;

use frontiers::Frontiers;
use xlower_ir::entity::{PrimaryMap, SecondaryMap};
use xlower_ir::{Block, Builder, Cfg, Dominators, Function, Inst, Name, Replacements, Value, ValueType};

xlower_ir::id_types! {
    VariableId "variable";
}

pub struct Variable {
    pub ty: ValueType,
    pub name: Name,
    /// A block that dominates every access, where the variable starts anew. It is zero until it is written.
    /// `None` if it is always written before it is read.
    pub home: Option<Block>,
}

/// A variable, and the value that is written to it. With none it is read, into the instruction's result.
pub type Access = (VariableId, Option<Value>);

/// Erases every instruction that `access` knows. Only reachable blocks may have any.
pub fn promote(
    function: &mut Function,
    variables: &PrimaryMap<VariableId, Variable>,
    access: impl Fn(&Function, Inst) -> Option<Access>,
) {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(function, &cfg);
    let mut accesses = SecondaryMap::<VariableId, joins::Accesses>::new();
    // By variable that has been met: the block whose write comes before every other access, if one does.
    let mut starts = SecondaryMap::<VariableId, Option<Option<Block>>>::new();
    for &block in cfg.postorder().iter().rev() {
        for (id, written) in function.insts(block).filter_map(|inst| access(function, inst)) {
            let start = starts[id].get_or_insert(written.and(Some(block)));
            start.take_if(|start| !dominators.dominates(*start, block));
            let blocks =
                if written.is_some() { &mut accesses[id].writers } else { &mut accesses[id].readers };
            blocks.extend((blocks.last() != Some(&block)).then_some(block));
        }
    }

    let mut frontiers = Frontiers::new(function, &cfg, &dominators);
    let mut joins = SecondaryMap::<Block, Vec<(VariableId, Value)>>::new();
    for (id, variable) in variables {
        let common = || accesses[id].writers.iter().copied().reduce(|a, b| dominators.common_dominator(a, b));
        let Some(home) = starts[id].flatten().or(variable.home).or_else(common) else { continue };
        for join in joins::find(&mut frontiers, &cfg, &accesses[id], home) {
            joins[join].push((id, function.placeholder(variable.ty)));
        }
    }

    let mut walk = Walk::new(variables, &joins);
    walk.run(function, &dominators, access);
    walk.add_parameters(function, &cfg);
}

struct Walk<'a> {
    variables: &'a PrimaryMap<VariableId, Variable>,
    /// The placeholders at the start of each block.
    joins: &'a SecondaryMap<Block, Vec<(VariableId, Value)>>,
    /// Each value that a variable has taken, with the time, which counts blocks.
    logs: SecondaryMap<VariableId, Vec<(u32, Option<Value>)>>,
    now: u32,
    visit_times: SecondaryMap<Block, u32>,
    /// What the blocks on the way down have overwritten.
    overwritten: Vec<(VariableId, Option<Value>)>,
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
        Walk {
            variables,
            joins,
            logs: SecondaryMap::new(),
            now: 0,
            visit_times: SecondaryMap::new(),
            overwritten: Vec::new(),
            read: Vec::new(),
            replacements: Replacements::default(),
        }
    }

    fn run(
        &mut self,
        function: &mut Function,
        dominators: &Dominators,
        access: impl Fn(&Function, Inst) -> Option<Access>,
    ) {
        let mut dominated = SecondaryMap::<Block, Vec<Block>>::new();
        for block in function.blocks().skip(1).filter(|&block| dominators.dominates(block, block)) {
            dominated[dominators.immediate_dominator(block)].push(block);
        }
        let mut steps = vec![Step::Enter(function.entry())];
        while let Some(step) = steps.pop() {
            match step {
                Step::Enter(block) => {
                    steps.push(Step::Leave(self.overwritten.len()));
                    self.visit(function, block, &access);
                    self.visit_times[block] = self.now;
                    self.now += 1;
                    steps.extend(dominated[block].iter().map(|&inner| Step::Enter(inner)));
                }
                Step::Leave(count) => {
                    for (id, old) in self.overwritten.drain(count..).rev() {
                        self.logs[id].push((self.now, old));
                    }
                }
            }
        }
    }

    fn write(&mut self, id: VariableId, value: Value) {
        self.overwritten.push((id, self.logs[id].last().and_then(|&(_, old)| old)));
        self.logs[id].push((self.now, Some(value)));
    }

    /// The variable's value at the end of the block that was visited at `time`, or so far.
    fn value(&self, function: &mut Function, id: VariableId, time: u32) -> Value {
        let log = &self.logs[id];
        let written = if time == self.now {
            log.last()
        } else {
            log[..log.partition_point(|entry| entry.0 <= time)].last()
        };
        written
            .and_then(|&(_, value)| value)
            .unwrap_or_else(|| function.constant(self.variables[id].ty.erased(), 0))
    }

    fn visit(
        &mut self,
        function: &mut Function,
        block: Block,
        access: &impl Fn(&Function, Inst) -> Option<Access>,
    ) {
        for &(id, placeholder) in &self.joins[block] {
            self.write(id, placeholder);
        }
        let mut next = function.first_inst(block);
        while let Some(inst) = next {
            next = function.next_inst(inst);
            match access(function, inst) {
                Some((id, Some(value))) => {
                    let value = self.replacements.resolve(value);
                    self.write(id, Builder::before(function, inst).with_type(value, self.variables[id].ty));
                }
                Some((id, None)) => {
                    let value = self.value(function, id, self.now);
                    self.read.push(value);
                    self.replacements.insert(function.result(inst), value);
                }
                None => continue,
            }
            function.erase_inst(inst);
        }
    }

    fn add_parameters(mut self, function: &mut Function, cfg: &Cfg) {
        let mut unneeded = SecondaryMap::<Value, Option<(Block, VariableId)>>::new();
        for (block, placeholders) in self.joins.iter() {
            placeholders.iter().for_each(|&(id, placeholder)| unneeded[placeholder] = Some((block, id)));
        }
        while let Some(value) = self.read.pop() {
            if let Some((block, id)) = unneeded[value].take() {
                for &pred in cfg.preds(block) {
                    self.read.push(self.value(function, id, self.visit_times[pred]));
                }
            }
        }

        let mut added = SecondaryMap::<Block, Vec<VariableId>>::new();
        for (block, placeholders) in self.joins.iter() {
            for &(id, placeholder) in
                placeholders.iter().filter(|(_, placeholder)| unneeded[*placeholder].is_none())
            {
                let param = function.append_param(block, self.variables[id].ty);
                function.set_value_name(param, self.variables[id].name);
                self.replacements.insert(placeholder, param);
                added[block].push(id);
            }
        }
        for &from in cfg.postorder() {
            for index in 0..function.edges(from).len() {
                let edge = function.edges(from)[index];
                if !added[edge.target].is_empty() {
                    let mut args = function.edge_args(edge).to_vec();
                    args.extend(
                        added[edge.target].iter().map(|&id| self.value(function, id, self.visit_times[from])),
                    );
                    function.redirect_edge(from, index, edge.target, &args);
                }
            }
        }
        self.replacements.apply(function);
    }
}
