//! Small facts about graphs.

use petgraph::graph::{DiGraph, NodeIndex};
use xlower_ir::entity::{EntityRef, SecondaryMap};
use xlower_ir::{Block, Cfg, Dominators};

/// The strongly connected components, each after those that it has edges to.
pub fn components<Id: EntityRef>(count: usize, edges: impl IntoIterator<Item = (Id, Id)>) -> Vec<Vec<Id>> {
    let mut graph = DiGraph::<(), ()>::with_capacity(count, count);
    (0..count).for_each(|_| _ = graph.add_node(()));
    for (from, to) in edges {
        graph.add_edge(NodeIndex::new(from.index()), NodeIndex::new(to.index()), ());
    }
    let ids = |nodes: Vec<NodeIndex>| nodes.into_iter().map(|node| Id::new(node.index())).collect();
    petgraph::algo::kosaraju_scc(&graph).into_iter().map(ids).collect()
}

/// How deep each block is in the dominator tree.
pub(crate) fn depths(cfg: &Cfg, dominators: &Dominators) -> SecondaryMap<Block, u32> {
    let mut depths = SecondaryMap::new();
    for &block in cfg.postorder().iter().rev().skip(1) {
        depths[block] = depths[dominators.immediate_dominator(block)] + 1;
    }
    depths
}
