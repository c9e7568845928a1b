//! Puts the blocks, and the code on edges, in their final order.
//!
//! After Pettis and Hansen: edges are taken from the most frequent down, and each becomes a
//! fall-through if both its ends are still free. That rotates loops by itself. The chains then keep
//! the order of their blocks, with the cold ones last. Blocks with no code are jumped through, edges with the same code share it, and a
//! short block that ends in an indirect jump is copied into its predecessors, which gives each of an
//! interpreter's operations a jump of its own to be predicted.

use crate::{Frame, Target};
use xlower_ir::entity::packed_option::PackedOption;
use xlower_ir::entity::{EntityRef, PrimaryMap};
use xlower_machine::{Allocation, Cond, EdgeId, Location, MBlock, MachineFunction, Move, Traits};

xlower_ir::id_types! {
    /// A place that code can jump to. Those of the blocks come first, with the blocks' own numbers.
    Label "label";
}

/// One piece of the final code.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// Pad so that the next label starts a fetch line.
    Align,
    /// `framed` says whether the frame is in place there.
    Label {
        label: Label,
        framed: bool,
    },
    Prologue,
    /// A block's instructions and moves, without its terminator if that is a jump or a branch.
    Body(MBlock),
    Moves(EdgeId),
    Branch(Cond, Label),
    Jump(Label),
}

/// How a node's code ends.
#[derive(Clone, Copy)]
enum Exit {
    /// With the terminator of its block.
    Own,
    Jump(Label),
    Branch(Cond, Label, Label),
    /// With a copy of this block.
    Copy(MBlock),
}

/// A block with the code of its only edge, or the code of one edge of several.
#[derive(Clone, Copy)]
struct Node {
    block: PackedOption<MBlock>,
    edge: PackedOption<EdgeId>,
    exit: Exit,
    frequency: f32,
    /// The block whose place in the order it takes.
    home: MBlock,
    is_reached: bool,
    is_placed: bool,
    next: PackedOption<Label>,
    has_previous: bool,
    /// For the first and last node of a chain, the other one.
    other_end: Label,
    /// How often it is jumped to from further on.
    loops_back: f32,
    /// For the code of an edge, that of the one before with the same target.
    earlier_twin: PackedOption<Label>,
}

const COLD: f32 = 0.004;
const MOST_COPIED: usize = 16;
/// With how many earlier edges to the same block an edge's code is compared.
const MOST_COMPARED: usize = 8;

#[derive(Default)]
pub struct Layout {
    pub steps: Vec<Step>,
    /// Where each edge leads.
    pub edge_labels: PrimaryMap<EdgeId, Label>,
    nodes: PrimaryMap<Label, Node>,
    /// The first block with any code that each block leads to.
    destinations: Vec<MBlock>,
    /// By target.
    latest_edge_nodes: Vec<PackedOption<Label>>,
    links: Vec<(f32, Label, Label)>,
    order: Vec<Label>,
}

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub target: &'a Target,
    pub function: &'a MachineFunction,
    pub allocation: &'a Allocation,
    pub frame: &'a Frame,
    pub optimize: bool,
}

impl Inputs<'_> {
    fn traits(self, block: MBlock) -> Traits {
        self.target.isa.info(self.function.terminator(block).op).traits
    }

    fn changes_frame(self, edge: EdgeId) -> bool {
        let edge = self.function.edges[edge];
        self.frame.is_framed(edge.from) != self.frame.is_framed(edge.target)
    }

    fn has_code(self, edge: EdgeId) -> bool {
        !self.allocation.moves_on(edge).is_empty() || self.changes_frame(edge)
    }

    /// The edge of a block that does nothing but jump.
    fn passes_through(self, block: MBlock) -> Option<EdgeId> {
        let positions = self.function.positions(block);
        let is_bare = positions.len() == 1
            && self.traits(block).contains(Traits::JUMP)
            && self.allocation.moves_within(positions).is_empty();
        self.function.succs(block).next().filter(|&edge| is_bare && !self.has_code(edge))
    }

    fn is_worth_copying(self, block: MBlock) -> bool {
        let is_dispatch = self.traits(block).contains(Traits::INDIRECT)
            && self.function.positions(block).len() <= MOST_COPIED;
        self.optimize && (is_dispatch || self.frame.is_bare_return(block) && !self.frame.is_framed(block))
    }
}

impl Layout {
    pub fn label_count(&self) -> usize {
        self.nodes.len()
    }

    /// The block whose code is at a label, or that the edge whose code is there leaves.
    pub fn home(&self, label: Label) -> MBlock {
        self.nodes[label].home
    }

    /// How often the code at a label is estimated to run, for each run of the function.
    pub fn frequency(&self, label: Label) -> f32 {
        self.nodes[label].frequency
    }

    /// Where an indirect jump to a landing block must go.
    pub fn landing_label(&self, function: &MachineFunction, block: MBlock) -> Label {
        function.preds(block).first().map_or(Label::new(0), |&edge| self.edge_labels[edge])
    }

    pub fn compute(&mut self, inputs: Inputs) {
        self.find_destinations(inputs);
        self.build_nodes(inputs);
        self.find_links(inputs);
        self.chain(inputs);
        self.write_steps(inputs);
    }

    fn find_destinations(&mut self, inputs: Inputs) {
        let function = inputs.function;
        self.destinations.clear();
        self.destinations.extend(function.blocks.keys());
        for block in function.blocks.keys().rev() {
            let Some(target) = inputs.passes_through(block).map(|edge| function.edges[edge].target) else {
                continue;
            };
            // Going backward only to a block with code rules out a cycle.
            if target > block || inputs.passes_through(target).is_none() {
                self.destinations[block.index()] = self.destinations[target.index()];
            }
        }
    }

    fn add_node(&mut self, block: Option<MBlock>, home: MBlock, frequency: f32) -> Label {
        self.nodes.push(Node {
            block: block.into(),
            edge: None.into(),
            exit: Exit::Own,
            frequency,
            home,
            is_reached: false,
            is_placed: false,
            next: None.into(),
            has_previous: false,
            other_end: self.nodes.next_key(),
            loops_back: 0.0,
            earlier_twin: None.into(),
        })
    }

    fn build_nodes(&mut self, inputs: Inputs) {
        let function = inputs.function;
        self.nodes.clear();
        self.edge_labels.clear();
        self.latest_edge_nodes.clear();
        self.latest_edge_nodes.resize(function.blocks.len(), None.into());
        for (block, data) in function.blocks.iter() {
            self.add_node(Some(block), block, data.frequency);
        }
        for (edge, data) in function.edges.iter() {
            let destination = self.destinations[data.target.index()];
            let mut label = Label::new(destination.index());
            let exit = match () {
                _ if inputs.changes_frame(edge) && !inputs.frame.enters(function, edge) => {
                    Exit::Copy(data.target)
                }
                _ if inputs.is_worth_copying(destination) => Exit::Copy(destination),
                _ => Exit::Jump(label),
            };
            let holder = if inputs.traits(data.from).contains(Traits::JUMP) {
                Some(Label::new(data.from.index()))
            } else if let Some(twin) = self.twin(inputs, edge) {
                self.nodes[twin].frequency += function.edge_frequency(edge);
                label = twin;
                None
            } else if inputs.has_code(edge) {
                label = self.add_node(None, data.from, function.edge_frequency(edge));
                self.nodes[label].earlier_twin = self.latest_edge_nodes[data.target.index()];
                self.latest_edge_nodes[data.target.index()] = label.into();
                Some(label)
            } else {
                None
            };
            if let Some(holder) = holder {
                (self.nodes[holder].edge, self.nodes[holder].exit) = (edge.into(), exit);
            }
            self.edge_labels.push(label);
        }
        for block in function.blocks.keys().filter(|&block| inputs.traits(block).contains(Traits::BRANCH)) {
            let mut labels = function.succs(block).map(|edge| self.edge_labels[edge]);
            let (Some(cond), Some(then), Some(otherwise)) =
                (function.terminator(block).cond, labels.next(), labels.next())
            else {
                unreachable!("a branch has a condition and two edges")
            };
            self.nodes[Label::new(block.index())].exit = Exit::Branch(cond, then, otherwise);
        }
    }

    /// The code of an earlier edge, if it is the same as this one's.
    fn twin(&self, inputs: Inputs, edge: EdgeId) -> Option<Label> {
        let Inputs { function, allocation, frame, .. } = inputs;
        let (data, moves) = (function.edges[edge], allocation.moves_on(edge));
        let latest = self.latest_edge_nodes[data.target.index()]
            .expand()
            .filter(|_| inputs.optimize && inputs.has_code(edge));
        let is_same_step = |(a, b): (&Move, &Move)| match (a.from, b.from) {
            (Location::Constant(x), Location::Constant(y)) => {
                (a.to, a.width, function.constant(x)) == (b.to, b.width, function.constant(y))
            }
            _ => a == b,
        };
        std::iter::successors(latest, |&label| self.nodes[label].earlier_twin.expand())
            .take(MOST_COMPARED)
            .find(|&label| {
                let (home, others) =
                    (self.nodes[label].home, allocation.moves_on(self.nodes[label].edge.unwrap()));
                frame.is_framed(home) == frame.is_framed(data.from)
                    && others.len() == moves.len()
                    && others.iter().zip(moves).all(is_same_step)
            })
    }

    /// Marks the nodes that can be reached, and lists the jumps between them that could fall through.
    fn find_links(&mut self, inputs: Inputs) {
        let function = inputs.function;
        self.links.clear();
        let pending = &mut self.order;
        pending.clear();
        pending.push(Label::new(0));
        while let Some(label) = pending.pop() {
            let node = &mut self.nodes[label];
            if std::mem::replace(&mut node.is_reached, true) {
                continue;
            }
            let last_block = match node.exit {
                Exit::Jump(to) => {
                    // Falling through saves a whole instruction here, and only a taken branch elsewhere.
                    self.links.push((node.frequency * 1.1, label, to));
                    pending.push(to);
                    continue;
                }
                Exit::Copy(block) => block,
                Exit::Own | Exit::Branch(..) => node.home,
            };
            for edge in function.succs(last_block) {
                pending.push(self.edge_labels[edge]);
                if let Exit::Branch(..) = node.exit {
                    self.links.push((function.edge_frequency(edge), label, self.edge_labels[edge]));
                }
            }
        }
    }

    fn chain(&mut self, inputs: Inputs) {
        let nodes = &mut self.nodes;
        if inputs.optimize {
            self.links
                .sort_unstable_by_key(|&(weight, from, to)| (!weight.to_bits(), nodes[from].home, from, to));
        }
        let is_cold = |node: &Node| node.frequency < COLD;
        for &(weight, from, to) in &self.links {
            let is_free =
                nodes[from].next.is_none() && !nodes[to].has_previous && nodes[from].other_end != to;
            // A rare way in must not decide where frequent code goes.
            let is_worth_it = match inputs.optimize {
                true => is_cold(&nodes[from]) == is_cold(&nodes[to]) && weight * 200.0 > nodes[to].frequency,
                false => nodes[to].home.index().wrapping_sub(nodes[from].home.index()) <= 1,
            };
            if is_free && is_worth_it {
                (nodes[from].next, nodes[to].has_previous) = (to.into(), true);
                let (first, last) = (nodes[from].other_end, nodes[to].other_end);
                (nodes[first].other_end, nodes[last].other_end) = (last, first);
            }
        }
        let mut heads = std::mem::take(&mut self.links);
        heads.clear();
        heads.extend(
            nodes
                .iter()
                .filter(|(_, node)| node.is_reached && !node.has_previous)
                .map(|(label, _)| (0.0, label, label)),
        );
        heads.sort_unstable_by_key(|&(_, label, _)| (is_cold(&nodes[label]), nodes[label].home, label));
        for &(_, head, _) in &heads {
            self.order.extend(std::iter::successors(Some(head), |&label| nodes[label].next.expand()));
        }
        self.links = heads;
    }

    /// Notes which nodes are the tops of loops as laid out.
    fn find_loop_tops(&mut self) {
        for &label in &self.order {
            self.nodes[label].is_placed = true;
            let Node { exit, frequency, .. } = self.nodes[label];
            let targets = match exit {
                Exit::Jump(to) => [Some(to), None],
                Exit::Branch(_, then, otherwise) => [Some(then), Some(otherwise)],
                Exit::Own | Exit::Copy(_) => continue,
            };
            for to in targets.into_iter().flatten() {
                if self.nodes[to].is_placed {
                    self.nodes[to].loops_back += frequency.min(self.nodes[to].frequency);
                }
            }
        }
    }

    fn write_steps(&mut self, inputs: Inputs) {
        let Inputs { function, frame, .. } = inputs;
        if inputs.optimize && !function.loops.is_empty() {
            self.find_loop_tops();
        }
        self.steps.clear();
        let mut falls_in = 0.0;
        for (index, &label) in self.order.iter().enumerate() {
            let node = self.nodes[label];
            let next = self.order.get(index + 1).copied();
            if node.loops_back > 3.0 && node.loops_back > 3.0 * falls_in {
                self.steps.push(Step::Align);
            }
            let is_entry = index == 0;
            self.steps.push(Step::Label { label, framed: frame.is_framed(node.home) && !is_entry });
            self.steps.extend((is_entry && frame.is_framed(node.home)).then_some(Step::Prologue));
            self.steps.extend(node.block.map(Step::Body));
            if let Some(edge) = node.edge.expand() {
                self.steps.extend(frame.enters(function, edge).then_some(Step::Prologue));
                self.steps.push(Step::Moves(edge));
            }
            let last_jump = match node.exit {
                Exit::Own => None,
                Exit::Copy(block) => {
                    self.steps.push(Step::Body(block));
                    None
                }
                Exit::Jump(to) => Some(to),
                Exit::Branch(cond, then, otherwise) => {
                    let is_likelier = function
                        .succs(node.home)
                        .next()
                        .is_some_and(|edge| function.edges[edge].probability >= 0.5);
                    let inverts = next == Some(then) || (next != Some(otherwise) && !is_likelier);
                    self.steps.push(if inverts {
                        Step::Branch(!cond, otherwise)
                    } else {
                        Step::Branch(cond, then)
                    });
                    Some(if inverts { then } else { otherwise })
                }
            };
            self.steps.extend(last_jump.filter(|&to| next != Some(to)).map(Step::Jump));
            falls_in = if last_jump == next { node.frequency } else { 0.0 };
        }
    }
}

impl std::fmt::Display for Layout {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.steps.iter().try_for_each(|step| match step {
            Step::Align => writeln!(f, "  align"),
            Step::Label { label, .. } => writeln!(f, "{label}:"),
            Step::Prologue => writeln!(f, "  prologue"),
            Step::Body(block) => writeln!(f, "  body of {block}"),
            Step::Moves(edge) => writeln!(f, "  moves of {edge}"),
            Step::Branch(_, to) => writeln!(f, "  branch {to}"),
            Step::Jump(to) => writeln!(f, "  jump {to}"),
        })
    }
}
