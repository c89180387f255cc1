//! A kd-tree that is searched by one packet of queries at a time.
//!
//! Every leaf but the last holds exactly [`LANES`] points, so a leaf also serves as a packet. The
//! tree is balanced and implicit: a node is a range of leaves, split in the middle.

mod build;
mod filter;
mod norm;
mod search;

use std::cmp::Ordering;

use super::lanes::{LANES, Lanes};
use super::{metric::Metric, rows::Rows};
use crate::util::memory;
use crate::{Job, Result};
use filter::CellFilter;
pub(crate) use norm::Norm;

pub(crate) struct KdTree {
    dim: usize,
    count: usize,
    scale: f64,
    norm: Norm,
    /// For each leaf and axis, the scaled coordinates of its points.
    leaves: Vec<Lanes>,
    /// For each node and axis, the minimum and maximum scaled coordinate.
    boxes: Vec<[f64; 2]>,
    filter: Option<CellFilter>,
}

/// A range of leaves.
#[derive(Clone, Copy, Default)]
struct Node {
    start: u32,
    end: u32,
}

impl Node {
    #[inline(always)]
    fn get_leaf_count(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline(always)]
    fn get_children(self) -> [Self; 2] {
        let middle = (self.start + self.end) / 2;
        [Self { end: middle, ..self }, Self { start: middle, ..self }]
    }

    /// Returns the node's index in an in-order traversal, in which a subtree is contiguous.
    #[inline(always)]
    fn get_region(self) -> usize {
        let twice_middle = (self.start + self.end) as usize & !1;
        twice_middle - usize::from(self.get_leaf_count() > 1)
    }
}

impl KdTree {
    /// Builds the tree over the rows in `row_order`, and permutes that into point order.
    pub fn build(
        job: &Job,
        rows: Rows,
        row_order: &mut [u32],
        metric: &Metric,
        scale: f64,
    ) -> Result<Self> {
        let leaf_count = row_order.len().div_ceil(LANES);
        let mut leaves = job.tabulate(leaf_count * rows.dim, |_| [0.0; LANES])?;
        let mut boxes = job.tabulate((2 * leaf_count - 1) * rows.dim, |_| [0.0; 2])?;
        let tree = build::Subtree { order: row_order, leaves: &mut leaves, boxes: &mut boxes };
        build::build_nodes(job, rows, scale, tree)?;
        let norm = Norm::new(metric, scale);
        let (dim, count) = (rows.dim, row_order.len());
        let tree = Self { dim, count, scale, norm, leaves, boxes, filter: None };
        Ok(Self { filter: CellFilter::build(job, &tree)?, ..tree })
    }

    fn get_root(&self) -> Node {
        Node { start: 0, end: self.count.div_ceil(LANES) as u32 }
    }

    #[inline(always)]
    fn get_leaf(&self, leaf: usize) -> &[Lanes] {
        &self.leaves[leaf * self.dim..][..self.dim]
    }

    #[inline(always)]
    fn get_bounds(&self, node: Node) -> &[[f64; 2]] {
        &self.boxes[node.get_region() * self.dim..][..self.dim]
    }

    #[inline(always)]
    pub fn get_coordinate(&self, point: usize, axis: usize) -> f64 {
        self.leaves[point / LANES * self.dim + axis][point % LANES]
    }

    pub fn compare_points(&self, a: usize, b: usize) -> Ordering {
        let coordinates = |point| (0..self.dim).map(move |axis| self.get_coordinate(point, axis));
        coordinates(a).partial_cmp(coordinates(b)).unwrap_or(Ordering::Equal)
    }

    pub fn aggregate_regions(
        &self,
        job: &Job,
        value: &(impl Fn(usize) -> f64 + Sync),
        combine: &(impl Fn(f64, f64) -> f64 + Sync),
    ) -> Result<Vec<f64>> {
        let mut aggregates = memory::allocate_zeroed(self.boxes.len() / self.dim)?;
        self.aggregate_node(job, self.get_root(), &mut aggregates, value, combine);
        Ok(aggregates)
    }

    fn aggregate_node(
        &self,
        job: &Job,
        node: Node,
        aggregates: &mut [f64],
        value: &(impl Fn(usize) -> f64 + Sync),
        combine: &(impl Fn(f64, f64) -> f64 + Sync),
    ) -> f64 {
        if let [leaf_value] = aggregates {
            let first = node.start as usize * LANES;
            let others = first + 1..self.count.min(first + LANES);
            *leaf_value = others.map(value).fold(value(first), combine);
            return *leaf_value;
        }
        let [left, right] = node.get_children();
        let (before, rest) = aggregates.split_at_mut(2 * left.get_leaf_count() - 1);
        let (own_value, after) = rest.split_at_mut(1);
        let (left, right) = job.join_if(
            node.get_leaf_count() > 1024,
            || self.aggregate_node(job, left, before, value, combine),
            || self.aggregate_node(job, right, after, value, combine),
        );
        own_value[0] = combine(left, right);
        own_value[0]
    }
}

#[cfg(test)]
mod tests {
    use super::Node;

    fn collect_in_order(node: Node, regions: &mut Vec<usize>) {
        if node.get_leaf_count() == 1 {
            return regions.push(node.get_region());
        }
        let [left, right] = node.get_children();
        collect_in_order(left, regions);
        regions.push(node.get_region());
        collect_in_order(right, regions);
    }

    #[test]
    fn region_indices_follow_in_order_traversal() {
        for end in 1..40 {
            let mut regions = Vec::new();
            collect_in_order(Node { start: 0, end }, &mut regions);
            assert!(regions.into_iter().eq(0..2 * end as usize - 1));
        }
    }
}
