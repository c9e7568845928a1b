//! Cycles in a graph over dense ids.

use petgraph::graph::{DiGraph, NodeIndex};
use xlower_ir::entity::EntityRef;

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
