//! The kd-tree traversal that all searches use.

use std::hint::select_unpredictable;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::filter::MAX_CELL_LEAVES;
use super::{KdTree, Node, Norm};
use crate::index::{LANES, Lanes, Metric, Queries, Search, Visitor, iter_set_bits, load_lanes};
use crate::util::job::split_range;
use crate::{Job, Result};

const MAX_PACKETS_PER_TASK: usize = 64;

/// The maximum depth of a balanced tree over 2³² points.
const MAX_DEPTH: usize = 32;
/// Smaller regions are faster to visit than to test for lying entirely within the search radius.
const MIN_REGION_LEAVES: usize = 8;

impl KdTree {
    pub fn search<V: Visitor>(&self, job: &Job, search: Search<V>) -> Result<()> {
        let Search { queries, count, start, finish } = search;

        // External rows get a tree of their own, whose leaves form compact packets.
        let (mut order, mut query_tree) = (Vec::new(), None);
        if let Queries::Rows(rows) = queries {
            order = job.tabulate(rows.get_row_count(), |row| row as u32)?;
            query_tree = Some(Self::build(job, rows, &mut order, &Metric::Euclidean, self.scale)?);
        }
        let indices = if query_tree.is_some() { Queries::Points(&order) } else { queries };
        let level = Level::new();
        let step = (count.div_ceil(LANES) / 64).clamp(1, MAX_PACKETS_PER_TASK);
        job.for_each(split_range(count.div_ceil(LANES), step), |leaves| {
            let (mut gathered, stack) = (Vec::new(), &mut [Default::default(); MAX_DEPTH]);
            for leaf in leaves.take_while(|_| job.check_cancelled().is_ok()) {
                let packet = indices.get_packet(leaf * LANES, count);
                let coordinates: &[Lanes] = if let Queries::Points(_) = queries {
                    let column = |axis| packet.gather(|point| self.get_coordinate(point, axis));
                    gathered.clear();
                    gathered.extend((0..self.dim).map(column));
                    &gathered
                } else {
                    query_tree.as_ref().unwrap_or(self).get_leaf(leaf)
                };
                let mut visitor = start(packet);
                let has_home = !queries.is_external() && !V::VISITS_REGIONS;
                let home = has_home.then_some(packet.queries[LANES / 2] / LANES as u32);
                // A constant length and norm unroll the loops over the axes.
                dispatch!(level, simd => if let ([_, _], Norm::Squared) = (coordinates, &self.norm) {
                    let coordinates = &coordinates[..2];
                    self.traverse_nodes(simd, &Norm::Squared, coordinates, home, stack, &mut visitor)
                } else {
                    self.traverse_nodes(simd, &self.norm, coordinates, home, stack, &mut visitor)
                });
                finish(visitor);
            }
        })
    }

    /// Returns the reduced distance from each lane's point in `from` to its point in `to`.
    #[inline(always)]
    pub fn compute_pair_distances<S: Simd>(
        &self,
        simd: S,
        from: &[u32; LANES],
        to: &[u32; LANES],
    ) -> f64x8<S> {
        let mut sum = f64x8::splat(simd, 0.0);
        for axis in 0..self.dim {
            let (mut a, mut b) = ([0.0; LANES], [0.0; LANES]);
            for lane in 0..LANES {
                a[lane] = self.get_coordinate(from[lane] as usize, axis);
                b[lane] = self.get_coordinate(to[lane] as usize, axis);
            }
            sum += self.norm.compute_term(axis, load_lanes(simd, &a) - load_lanes(simd, &b));
        }
        sum
    }

    /// Returns the reduced distance from each query to `point`.
    #[inline(always)]
    fn compute_distances<S: Simd>(&self, simd: S, queries: &[Lanes], point: usize) -> f64x8<S> {
        let mut sum = f64x8::splat(simd, 0.0);
        for (axis, (queries, leaf)) in queries.iter().zip(self.get_leaf(point / LANES)).enumerate()
        {
            sum += self.norm.compute_term(axis, load_lanes(simd, queries) - leaf[point % LANES]);
        }
        sum
    }

    /// Returns a lower bound on the distance from each query to any point of `node`.
    #[inline(always)]
    fn compute_min_gaps<S: Simd>(
        &self,
        simd: S,
        norm: &Norm,
        queries: &[Lanes],
        node: Node,
    ) -> f64x8<S> {
        let mut sum = f64x8::splat(simd, 0.0);
        let dim = queries.len();
        let axes = queries.iter().zip(&self.boxes[node.get_region() * dim..][..dim]);
        if let Norm::Squared = norm {
            for (queries, &[low, high]) in axes {
                let queries = load_lanes(simd, queries);
                let gap = queries - queries.max(low).min(high);
                sum += gap * gap;
            }
        } else {
            for (axis, (queries, &[low, high])) in axes.enumerate() {
                let queries = load_lanes(simd, queries);
                let direct = norm.compute_term(axis, queries - queries.max(low).min(high));
                // Across a periodic boundary, the far face of the box may be closer.
                let far = (queries - low).max(-queries + high);
                sum += direct.min(norm.compute_term(axis, far));
            }
        }
        sum
    }

    /// Returns the corresponding upper bound.
    #[inline(always)]
    fn compute_max_gaps<S: Simd>(&self, simd: S, queries: &[Lanes], node: Node) -> f64x8<S> {
        let mut sum = f64x8::splat(simd, 0.0);
        for (queries, &[low, high]) in queries.iter().zip(self.get_bounds(node)) {
            let queries = load_lanes(simd, queries);
            let span = (queries - low).max(-queries + high);
            sum += if let Norm::Absolute = self.norm { span } else { span * span };
        }
        sum
    }

    /// Passes to `visitor` every leaf within the search radius of any query, nearer ones first.
    #[inline(always)]
    fn traverse_nodes<S: Simd, V: Visitor>(
        &self,
        simd: S,
        norm: &Norm,
        queries: &[Lanes],
        home: Option<u32>,
        stack: &mut [(Node, Lanes); MAX_DEPTH],
        visitor: &mut V,
    ) {
        let (mut depth, mut node) = (0, self.get_root());
        // The path to the leaf `home`, which is near the queries, needs no comparisons.
        while let Some(home) = home
            && node.get_leaf_count() > if self.filter.is_some() { MAX_CELL_LEAVES } else { 1 }
        {
            let [left, right] = node.get_children();
            let (near, far) = select_unpredictable(home < left.end, (left, right), (right, left));
            (node, stack[depth]) =
                (near, (far, self.compute_min_gaps(simd, norm, queries, far).to_array()));
            depth += 1;
        }
        let mut gaps = self.compute_min_gaps(simd, norm, queries, node);
        loop {
            let radius = visitor.get_search_radius(simd, node.get_region());
            let is_active = gaps.simd_le(radius);
            if !is_active.any_true() {
                // The node is pruned.
            } else if node.get_leaf_count() == 1 {
                let (leaf, first) = (node.start as usize, node.start as usize * LANES);
                let points = &self.leaves[leaf * queries.len()..][..queries.len()];
                let distances = norm.compute_all_pairs(simd, queries, points);
                visitor.visit_run(simd, first, &distances[..LANES.min(self.count - first)]);
            } else if V::VISITS_REGIONS
                && node.get_leaf_count() >= MIN_REGION_LEAVES
                && !(is_active & self.compute_max_gaps(simd, queries, node).simd_gt(radius))
                    .any_true()
            {
                visitor.visit_region(simd, node.get_region(), is_active);
            } else if let Some(filter) = &self.filter
                && !V::IS_KERNEL_SUM
                && node.get_leaf_count() <= MAX_CELL_LEAVES
            {
                let mask = filter.find_candidates(
                    simd,
                    self,
                    node,
                    queries,
                    radius,
                    is_active.to_bitmask(),
                );
                let first = node.start as usize * LANES;
                let count = self.count.min(node.end as usize * LANES) - first;
                for point in iter_set_bits(mask & u64::MAX >> (64 - count)).map(|bit| first + bit) {
                    visitor.visit(simd, point, self.compute_distances(simd, queries, point));
                }
            } else {
                let [left, right] = node.get_children();
                let left_gaps = self.compute_min_gaps(simd, norm, queries, left);
                let right_gaps = self.compute_min_gaps(simd, norm, queries, right);
                let prefers_right = (is_active & right_gaps.simd_lt(left_gaps)).to_bitmask();
                let prefers_left = (is_active & left_gaps.simd_lt(right_gaps)).to_bitmask();
                let is_right_first = prefers_right.count_ones() > prefers_left.count_ones();
                (node, gaps, stack[depth]) = if is_right_first {
                    (right, right_gaps, (left, left_gaps.to_array()))
                } else {
                    (left, left_gaps, (right, right_gaps.to_array()))
                };
                depth += 1;
                continue;
            }
            if depth == 0 {
                return;
            }
            depth -= 1;
            (node, gaps) = (stack[depth].0, load_lanes(simd, &stack[depth].1));
        }
    }
}
