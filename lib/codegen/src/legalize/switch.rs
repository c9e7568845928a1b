//! Lowers a switch to a binary search over ranges, bit tests and jump tables.
//!
//! A jump table is left as an `unchecked` switch on an `i64` that is known to lie between zero and
//! its last case.

use super::{Expander, Outcome};
use smallvec::SmallVec;
use xlower_ir::{Block, Builder, Edge, Inst, InstData, IntCond, Likelihood, Opcode, Promises, Type, Value};

/// Fewer cases than this are compared one by one.
const LEAST_TABLE: usize = 4;
/// A table may have this many entries for each case.
const SPARSENESS: u64 = 10;
/// Each cluster looks this many cases past its last good end, which keeps clustering linear.
const PATIENCE: usize = 32;
const MOST_BIT_TESTS: usize = 2;

/// The values `low..=high`, read as signed, take `edge`.
#[derive(Clone, Copy)]
struct Case {
    low: i64,
    high: i64,
    edge: Edge,
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Compare,
    BitTests,
    Table,
}

#[derive(Clone, Copy)]
struct Cluster<'a> {
    cases: &'a [Case],
    method: Method,
}

fn span(cases: &[Case]) -> u64 {
    cases[cases.len() - 1].high.abs_diff(cases[0].low)
}

struct Lowering<'a, 'f> {
    build: &'a mut Builder<'f>,
    value: Value,
    /// `None` if the default cannot be taken.
    default: Option<Edge>,
}

/// Where a test goes: along one of the switch's edges, or on to another test.
#[derive(Clone, Copy)]
enum Goal {
    Edge(Edge),
    Block(Block),
}

pub fn switch(e: &mut Expander, inst: Inst) -> Outcome {
    if e.data(inst).promises.contains(Promises::UNCHECKED) {
        return Outcome::Kept;
    }
    let (block, [value]) = (e.build.block(), e.args(inst));
    let function = &mut *e.build.function;
    let (default, edges) = (function.edges(block)[0], &function.edges(block)[1..]);
    let case = |(&constant, &edge)| {
        let at = function.signed(constant).expect("a case is a constant");
        Case { low: at, high: at, edge }
    };
    let mut cases: Vec<Case> = function.args(inst)[1..].iter().zip(edges).map(case).collect();
    let is_unreachable = function
        .first_inst(default.target)
        .is_some_and(|first| function.data(first).opcode == Opcode::Unreachable);
    function.clear_edges(block);
    // The instruction stays behind, ahead of the tests, until the caller erases it.
    function.rewrite_inst(inst, InstData::untyped(Opcode::Unreachable), &[]);
    e.build.move_to_end(block);

    let mut lowering = Lowering { build: &mut e.build, value, default: (!is_unreachable).then_some(default) };
    cases.retain(|case| !lowering.same_edge(case.edge, default));
    cases.sort_unstable_by_key(|case| case.low);
    cases.dedup_by(|next, case| {
        let adjoins = case.high.checked_add(1) == Some(next.low) && lowering.same_edge(case.edge, next.edge);
        case.high = if adjoins { next.high } else { case.high };
        adjoins
    });
    if cases.is_empty() {
        lowering.jump(Goal::Edge(default));
    } else {
        let clusters = lowering.clusters(&cases);
        lowering.search(&clusters);
    }
    Outcome::Replaced(SmallVec::new())
}

impl Lowering<'_, '_> {
    fn same_edge(&self, a: Edge, b: Edge) -> bool {
        a.target == b.target && self.build.function.edge_args(a) == self.build.function.edge_args(b)
    }

    /// Greedily takes the longest run of cases that one method can handle.
    fn clusters<'c>(&self, mut cases: &'c [Case]) -> Vec<Cluster<'c>> {
        let mut clusters = Vec::new();
        while !cases.is_empty() {
            let (table, bit_tests) = (table_length(cases), self.bit_test_length(cases));
            let (method, length) = match () {
                _ if bit_tests >= table.max(3) => (Method::BitTests, bit_tests),
                _ if table >= LEAST_TABLE => (Method::Table, table),
                _ => (Method::Compare, 1),
            };
            clusters.push(Cluster {
                cases: cases.split_off(..length).expect("the run is among the cases"),
                method,
            });
        }
        clusters
    }

    fn bit_test_length(&self, cases: &[Case]) -> usize {
        let mut edges = SmallVec::<[Edge; 4]>::new();
        let fits = |case: &&Case| {
            if !edges.iter().any(|&edge| self.same_edge(edge, case.edge)) {
                edges.push(case.edge);
            }
            case.high.abs_diff(cases[0].low) < 64 && edges.len() <= MOST_BIT_TESTS
        };
        cases.iter().take_while(fits).count()
    }

    /// The recursion is as deep as the logarithm of the number of clusters.
    fn search(&mut self, clusters: &[Cluster]) {
        if clusters.len() > 3 {
            let (below, above) = clusters.split_at(clusters.len() / 2);
            let (high, low) = (self.build.new_block(), self.build.new_block());
            let is_below = self.build.icmp_with(IntCond::Slt, self.value, above[0].cases[0].low as u64);
            self.branch(is_below, Goal::Block(low), Goal::Block(high));
            for (block, clusters) in [(low, below), (high, above)] {
                self.build.move_to_end(block);
                self.search(clusters);
            }
            return;
        }
        let (last, others) = clusters.split_last().expect("there is a cluster");
        for &cluster in others {
            let next = self.build.new_block();
            self.test(cluster, Some(Goal::Block(next)));
            self.build.move_to_end(next);
        }
        self.test(*last, self.default.map(Goal::Edge));
    }

    /// Handles a cluster's values, and sends those outside its span to `miss`, if there can be any.
    fn test(&mut self, Cluster { cases, method }: Cluster, miss: Option<Goal>) {
        let first = cases[0];
        if method == Method::Compare {
            let Some(miss) = miss else { return self.jump(Goal::Edge(first.edge)) };
            let hits = match span(cases) {
                0 => self.build.icmp_with(IntCond::Eq, self.value, first.low as u64),
                span => {
                    let index = self.index_from(first.low);
                    self.build.icmp_with(IntCond::Ule, index, span)
                }
            };
            return self.branch(hits, Goal::Edge(first.edge), miss);
        }
        // Starting from zero saves a subtraction, if there is room and no other cluster is in the way.
        let room = if method == Method::Table { 4 } else { 64 - span(cases) as i64 };
        let is_last = !matches!(miss, Some(Goal::Block(_)));
        let base = if is_last && (0..room).contains(&first.low) { 0 } else { first.low };
        let index = self.index_from(base);
        if let Some(miss) = miss {
            let inside = self.build.new_block();
            let is_inside =
                self.build.icmp_with(IntCond::Ule, index, cases[cases.len() - 1].high.abs_diff(base));
            self.branch(is_inside, Goal::Block(inside), miss);
            self.build.move_to_end(inside);
        }
        let index = self.build.convert(Opcode::ZExt, index, Type::I64);
        if method == Method::Table {
            self.table(cases, base, index)
        } else {
            self.bit_tests(cases, base, index)
        }
    }

    fn index_from(&mut self, base: i64) -> Value {
        if base == 0 {
            self.value
        } else {
            self.build.binary_with(Opcode::Add, self.value, base.wrapping_neg() as u64)
        }
    }

    fn table(&mut self, cases: &[Case], base: i64, index: Value) {
        let mut args = vec![index];
        let has_holes = cases[0].low != base || cases.windows(2).any(|pair| pair[0].high + 1 != pair[1].low);
        self.follow(Goal::Edge(self.default.filter(|_| has_holes).unwrap_or(cases[0].edge)));
        for case in cases {
            for at in case.low..=case.high {
                args.push(self.build.constant(Type::I64, at.abs_diff(base)));
                self.follow(Goal::Edge(case.edge));
            }
        }
        self.build.inst(InstData::new(Opcode::Switch, Type::I64).promising(Promises::UNCHECKED), &args);
    }

    fn bit_tests(&mut self, cases: &[Case], base: i64, index: Value) {
        let mut masks = SmallVec::<[(Edge, u64); MOST_BIT_TESTS]>::new();
        for case in cases {
            let bits = (u64::MAX >> (63 - (case.high - case.low))) << (case.low - base);
            match masks.iter_mut().find(|(edge, _)| self.same_edge(*edge, case.edge)) {
                Some((_, mask)) => *mask |= bits,
                None => masks.push((case.edge, bits)),
            }
        }
        for (position, &(edge, mask)) in masks.iter().enumerate() {
            let miss = match self.default {
                _ if position + 1 < masks.len() => Goal::Block(self.build.new_block()),
                Some(default) => Goal::Edge(default),
                None => return self.jump(Goal::Edge(edge)),
            };
            let mask = self.build.constant(Type::I64, mask);
            let shifted = self.build.binary(Opcode::LShr, mask, index);
            let bit = self.build.binary_with(Opcode::And, shifted, 1);
            let is_set = self.build.icmp_with(IntCond::Ne, bit, 0);
            self.branch(is_set, Goal::Edge(edge), miss);
            if let Goal::Block(next) = miss {
                self.build.move_to_end(next);
            }
        }
    }

    fn jump(&mut self, goal: Goal) {
        self.build.inst(InstData::untyped(Opcode::Jump), &[]);
        self.follow(goal);
    }

    fn branch(&mut self, condition: Value, then: Goal, otherwise: Goal) {
        self.build.inst(InstData::untyped(Opcode::Branch), &[condition]);
        self.follow(then);
        self.follow(otherwise);
    }

    fn follow(&mut self, goal: Goal) {
        match goal {
            Goal::Block(block) => self.build.edge(block, &[], Likelihood::Unknown),
            Goal::Edge(edge) => {
                let args = SmallVec::<[Value; 16]>::from_slice(self.build.function.edge_args(edge));
                self.build.edge(edge.target, &args, edge.likelihood);
            }
        }
    }
}

/// How many of the leading cases are dense enough for one table.
fn table_length(cases: &[Case]) -> usize {
    let (mut length, mut covered) = (1, 0);
    for (index, case) in cases.iter().enumerate() {
        covered += case.high.abs_diff(case.low) + 1;
        if span(&cases[..=index]) < covered * SPARSENESS {
            length = index + 1;
        } else if index >= length + PATIENCE {
            break;
        }
    }
    length
}
