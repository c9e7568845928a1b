//! Prints the blocks of a CIR function as statements.
//!
//! A block goes after its immediate dominator, within the same body, so scope agrees with dominance.
//! One that has no name and one way in goes where that is: after a call, or in an arm of an `if`. A loop
//! is a `cont` with braces, and any other block one without. Past a depth, nothing opens braces any more.

use super::Printer;
use crate::tail_calls;
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Block, Cfg, Dominators, Edge, Function, Likelihood, Opcode, Spelling};

const MOST_INDENT: usize = 16;

struct Outline<'f> {
    function: &'f Function,
    cfg: Cfg,
    /// The blocks that each immediately dominates, in written order.
    dominated: SecondaryMap<Block, Vec<Block>>,
    /// How many jumps to each have gone without saying.
    unsaid: SecondaryMap<Block, usize>,
}

impl<'f> Outline<'f> {
    fn new(function: &'f Function) -> Outline<'f> {
        let cfg = Cfg::new(function);
        let (dominators, mut dominated) = (Dominators::new(function, &cfg), SecondaryMap::<_, Vec<_>>::new());
        for block in function.blocks().skip(1).filter(|&block| cfg.is_reachable(block)) {
            dominated[dominators.immediate_dominator(block)].push(block);
        }
        Outline { function, cfg, dominated, unsaid: SecondaryMap::new() }
    }

    fn is_unnamed(&self, block: Block) -> bool {
        self.function.block_name(block) == Spelling::Unnamed
    }

    /// Whether the edge is the only way into its target, and passes it just `results` values.
    fn leads_alone(&self, edge: Edge, results: usize) -> bool {
        let target = edge.target;
        self.is_unnamed(target)
            && self.cfg.preds(target).len() == 1
            && self.function.params(target).len() == results
    }

    /// An edge with arguments out of an `if` reads back as such a block, and both print alike.
    fn only_passes_values(&self, block: Block) -> bool {
        let is_jump = self
            .function
            .first_inst(block)
            .is_some_and(|first| self.function.data(first).opcode == Opcode::Jump);
        is_jump && !self.function.edge_args(self.function.edges(block)[0]).is_empty()
    }

    fn is_loop(&self, block: Block) -> bool {
        self.cfg.preds(block).iter().any(|&pred| self.cfg.is_ancestor(block, pred))
    }

    /// Whether a jump to `target` goes without saying, because that comes `next`.
    fn runs_into(&mut self, target: Block, next: Option<Block>) -> bool {
        let runs_in = next == Some(target) && self.function.params(target).is_empty();
        self.unsaid[target] += usize::from(runs_in);
        runs_in
    }
}

impl<'m> Printer<'m> {
    /// What is between a function's braces.
    pub(super) fn statements(&mut self, function: &'m Function) {
        let mut outline = Outline::new(function);
        let outer =
            std::mem::replace(&mut self.kept_calls, tail_calls::find(self.module, function, &outline.cfg));
        self.sequence(&mut outline, function.entry(), None);
        self.kept_calls = outer;
    }

    /// Prints what `inside` does between braces, which stay on one line if that is one statement.
    pub(super) fn in_braces(&mut self, inside: impl FnOnce(&mut Self)) {
        self.text(" {\n");
        let start = self.out.len();
        self.indent += 1;
        inside(self);
        self.indent -= 1;
        match self.out[start..].strip_suffix('\n').filter(|line| self.indent > 0 && !line.contains('\n')) {
            Some(line) => {
                let line = format!(" {} ", line.trim_start());
                self.out.replace_range(start - 1.., &line);
            }
            None => self.start_line(self.indent),
        }
        self.text("}");
    }

    /// Prints `first` and all that it dominates. Reaching the end of that text leads to `after`.
    fn sequence(&mut self, outline: &mut Outline<'m>, first: Block, after: Option<Block>) {
        let function = outline.function;
        // Each block that is to follow, the next one last, with whether it may need its label.
        let mut pending = vec![(first, false)];
        while let Some((block, is_labelled)) = pending.pop() {
            if is_labelled
                && (!outline.is_unnamed(block) || outline.unsaid[block] < outline.cfg.preds(block).len())
            {
                self.start_line(self.indent - 1);
                self.continuation_head(function, block);
                self.text(":\n");
            }
            let terminator = function.terminator(block);
            for inst in function.insts(block).take_while(|&inst| inst != terminator) {
                self.statement(function, block, inst);
            }

            let (may_nest, opcode) = (self.indent < MOST_INDENT, function.data(terminator).opcode);
            let inlined = match (opcode, function.edges(block)) {
                (Opcode::Branch, &[then, otherwise])
                    if may_nest
                        && outline.leads_alone(then, 0)
                        && otherwise.likelihood == Likelihood::Unknown =>
                {
                    [Some(then.target), outline.leads_alone(otherwise, 0).then_some(otherwise.target)]
                }
                (Opcode::Jump | Opcode::Switch, _) => [None; 2],
                (_, &[edge])
                    if outline.leads_alone(edge, function.results(terminator).len())
                        && edge.likelihood == Likelihood::Unknown =>
                {
                    [Some(edge.target), None]
                }
                _ => [None; 2],
            };
            let others = std::mem::take(&mut outline.dominated[block]).into_iter();
            let others = others.filter(|&other| !inlined.contains(&Some(other)));
            let (loops, joins): (Vec<Block>, Vec<Block>) =
                others.partition(|&other| may_nest && outline.is_loop(other));
            for header in loops {
                self.start_line(self.indent);
                self.continuation_head(function, header);
                self.in_braces(|printer| printer.sequence(outline, header, None));
                self.text("\n");
            }
            pending.extend(joins.iter().rev().map(|&join| (join, true)));
            let next = pending.last().map(|&(next, _)| next).or(after);

            match (opcode, inlined) {
                (Opcode::Branch, [Some(_), Some(rest)])
                    if joins.is_empty() || outline.only_passes_values(rest) =>
                {
                    self.conditional(outline, block, None, None);
                    pending.push((rest, false));
                }
                (Opcode::Branch, [Some(_), Some(second)]) => {
                    self.conditional(outline, block, Some(second), next)
                }
                (Opcode::Branch, [Some(_), None]) => {
                    let otherwise = function.edges(block)[1];
                    let runs_in = outline.runs_into(otherwise.target, next);
                    self.conditional(outline, block, None, next.filter(|_| runs_in));
                    if !runs_in {
                        self.start_line(self.indent);
                        self.text("jump ");
                        self.edge(function, block, otherwise);
                        self.text("\n");
                    }
                }
                (_, [Some(rest), _]) => {
                    self.binding(function, block, rest);
                    pending.push((rest, false));
                }
                (Opcode::Jump, _) if outline.runs_into(function.edges(block)[0].target, next) => {}
                _ => self.instruction(function, block, terminator),
            }
        }
    }

    fn continuation_head(&mut self, function: &Function, block: Block) {
        self.text("cont ");
        self.label(function, block);
    }

    /// The `if` that ends `block`. Its arms run into `after`.
    fn conditional(
        &mut self,
        outline: &mut Outline<'m>,
        block: Block,
        second: Option<Block>,
        after: Option<Block>,
    ) {
        let function = outline.function;
        let (branch, first) = (function.terminator(block), function.edges(block)[0]);
        self.start_line(self.indent);
        self.text("if ");
        self.value(function, function.args(branch)[0]);
        self.likelihood(first.likelihood);
        self.position(function, branch);
        self.in_braces(|printer| printer.sequence(outline, first.target, after));
        if let Some(second) = second {
            self.text(" else");
            self.in_braces(|printer| printer.sequence(outline, second, after));
        }
        self.text("\n");
    }

    /// The call that ends `block`, with the parameters of `rest` as its results.
    fn binding(&mut self, function: &'m Function, block: Block, rest: Block) {
        let (call, results) = (function.terminator(block), function.params(rest));
        self.start_line(self.indent);
        if results.iter().any(|&result| self.needs_name(function, result)) {
            self.list(results, |printer, &result| printer.value(function, result));
            self.text(" = ");
        }
        self.head(function.data(call), block);
        self.operands(function, block, call);
        self.position(function, call);
        self.text("\n");
    }
}
