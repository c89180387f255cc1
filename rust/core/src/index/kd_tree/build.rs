//! Builds the kd-tree by recursive median splits, and records each node's bounding box.

use std::cmp::Ordering;

use fearless_simd::{Level, dispatch};

use crate::index::rows::{Rows, scale_coordinate, to_f64, with_floats};
use crate::index::{LANES, Lanes};
use crate::util::select::narrow_to_rank;
use crate::{CHUNK_SIZE, Job, Result};

pub(super) fn build_nodes(job: &Job, rows: Rows, scale: f64, tree: Subtree) -> Result<()> {
    match rows.dim {
        1 => Builder::<1, true> { job, rows, scale }.build_tree(tree),
        2 => Builder::<2, true> { job, rows, scale }.build_tree(tree),
        3 => Builder::<3, true> { job, rows, scale }.build_tree(tree),
        4 => Builder::<4, true> { job, rows, scale }.build_tree(tree),
        _ => Builder::<1, false> { job, rows, scale }.build_tree(tree),
    }
}

/// A row during partitioning: its sort keys and its index.
type Record<const N: usize> = ([f64; N], u32);

/// A pass over the records of a larger node is split into tasks.
const MAX_SERIAL_RECORDS: usize = 8 * CHUNK_SIZE;

/// Counting sorts this many records faster than partitioning selects among them.
const MAX_COUNTED_LEN: usize = 64;

const EMPTY_BOUNDS: [f64; 2] = [f64::INFINITY, f64::NEG_INFINITY];

#[inline(always)]
fn extend_bounds(bounds: &mut [f64; 2], [low, high]: [f64; 2]) {
    // Unlike `f64::min`, which handles NaN, these are single instructions.
    bounds[0] = if low < bounds[0] { low } else { bounds[0] };
    bounds[1] = if high > bounds[1] { high } else { bounds[1] };
}

/// The output slices of one node and its descendants.
pub(super) struct Subtree<'a> {
    pub order: &'a mut [u32],
    pub leaves: &'a mut [Lanes],
    pub boxes: &'a mut [[f64; 2]],
}

/// With `IS_INLINE`, a record holds all `N` coordinates, which keeps memory access sequential.
/// Otherwise it holds only the coordinate on the current split axis.
struct Builder<'a, const N: usize, const IS_INLINE: bool> {
    job: &'a Job,
    rows: Rows<'a>,
    scale: f64,
}

impl<const N: usize, const IS_INLINE: bool> Builder<'_, N, IS_INLINE> {
    fn build_tree(&self, tree: Subtree) -> Result<()> {
        let key = |row: u32, axis| if IS_INLINE { self.rows.get(row as usize, axis) } else { 0.0 };
        let to_record = |row: u32| (std::array::from_fn(|axis| key(row, axis)), row);
        let mut records = self.job.tabulate(tree.order.len(), |i| to_record(tree.order[i]))?;
        self.split_node(&mut records, tree)
    }

    fn get_coordinate(&self, record: &Record<N>, axis: usize) -> f64 {
        if IS_INLINE { record.0[axis] } else { self.rows.get(record.1 as usize, axis) }
    }

    fn load_keys(&self, records: &mut [Record<N>], axis: usize) {
        if !IS_INLINE {
            records.iter_mut().for_each(|record| record.0[0] = self.get_coordinate(record, axis));
        }
    }

    fn scan_bounds(&self, records: &[Record<N>], bounds: &mut [[f64; 2]]) {
        if IS_INLINE {
            // Separate arrays compile to vector minima and maxima, and interleaved ones do not.
            let [mut lows, mut highs] = EMPTY_BOUNDS.map(|bound| [bound; N]);
            for (values, _) in records {
                lows =
                    std::array::from_fn(|i| if values[i] < lows[i] { values[i] } else { lows[i] });
                highs =
                    std::array::from_fn(
                        |i| if values[i] > highs[i] { values[i] } else { highs[i] },
                    );
            }
            return (0..N).for_each(|axis| bounds[axis] = [lows[axis], highs[axis]]);
        }
        bounds.fill(EMPTY_BOUNDS);
        for record in records {
            with_floats!(self.rows.get_row(record.1 as usize), row => {
                bounds.iter_mut().zip(row).for_each(|(b, &x)| extend_bounds(b, [to_f64(x); 2]));
            });
        }
    }

    fn split_node(&self, records: &mut [Record<N>], subtree: Subtree) -> Result<()> {
        let dim = self.rows.dim;
        if records.len() <= LANES {
            self.compute_bounds(records, subtree.boxes)?;
            self.fill_leaf(records, subtree);
            return Ok(());
        }
        let left_leaves = records.len().div_ceil(LANES) / 2;
        let (left_boxes, rest) = subtree.boxes.split_at_mut((2 * left_leaves - 1) * dim);
        let (own_box, right_boxes) = rest.split_at_mut(dim);
        self.compute_bounds(records, own_box)?;
        let axis = find_widest_axis(own_box);
        if !IS_INLINE && records.len() > MAX_SERIAL_RECORDS {
            self.job
                .for_each(records.chunks_mut(CHUNK_SIZE), |chunk| self.load_keys(chunk, axis))?;
        } else {
            self.load_keys(records, axis);
        }
        let middle = left_leaves * LANES;
        self.job.check_cancelled()?;
        let compare = |a: &Record<N>, b: &Record<N>| self.compare_records(a, b, axis);
        let (unsorted, _) = narrow_to_rank(self.job, records, middle, MAX_COUNTED_LEN, &compare)?;
        self.sort_records(unsorted, axis);

        let is_large = records.len() > 2048;
        let (left_records, right_records) = records.split_at_mut(middle);
        let (left_order, right_order) = subtree.order.split_at_mut(middle);
        let (left_leaves, right_leaves) = subtree.leaves.split_at_mut(left_leaves * dim);
        let left = Subtree { order: left_order, leaves: left_leaves, boxes: left_boxes };
        let right = Subtree { order: right_order, leaves: right_leaves, boxes: right_boxes };
        let (left, right) = self.job.join_if(
            is_large,
            || self.split_node(left_records, left),
            || self.split_node(right_records, right),
        );
        left.and(right)
    }

    fn sort_records(&self, records: &mut [Record<N>], axis: usize) {
        let column = axis.min(N - 1);
        let is_sorted = dispatch!(Level::new(), _simd => match records.len() {
            0..=8 => sort_by_counting::<N, 8>(records, column),
            9..=16 => sort_by_counting::<N, 16>(records, column),
            17..=32 => sort_by_counting::<N, 32>(records, column),
            33..=MAX_COUNTED_LEN => sort_by_counting::<N, MAX_COUNTED_LEN>(records, column),
            _ => false,
        });
        if !is_sorted {
            records.sort_unstable_by(|a, b| self.compare_records(a, b, axis));
        }
    }

    /// A total order on unique rows, so that the tree is independent of the input order.
    #[inline(always)]
    fn compare_records(&self, a: &Record<N>, b: &Record<N>, axis: usize) -> Ordering {
        let (x, y) = (a.0[axis.min(N - 1)], b.0[axis.min(N - 1)]);
        if x == y {
            return self.break_tie(a, b);
        }
        if x < y { Ordering::Less } else { Ordering::Greater }
    }

    #[cold]
    fn break_tie(&self, a: &Record<N>, b: &Record<N>) -> Ordering {
        let row = |record| (0..self.rows.dim).map(move |axis| self.get_coordinate(record, axis));
        row(a).partial_cmp(row(b)).unwrap_or(Ordering::Equal)
    }

    fn compute_bounds(&self, records: &[Record<N>], bounds: &mut [[f64; 2]]) -> Result<()> {
        if records.len() <= MAX_SERIAL_RECORDS {
            self.scan_bounds(records, bounds);
        } else {
            let parts = self.job.map(records.chunks(CHUNK_SIZE), |records| {
                let mut part = vec![EMPTY_BOUNDS; self.rows.dim];
                self.scan_bounds(records, &mut part);
                part
            })?;
            bounds.fill(EMPTY_BOUNDS);
            for part in parts {
                bounds.iter_mut().zip(part).for_each(|(bounds, part)| extend_bounds(bounds, part));
            }
        }
        bounds.as_flattened_mut().iter_mut().for_each(|x| *x = scale_coordinate(*x, self.scale));
        Ok(())
    }

    fn fill_leaf(&self, records: &mut [Record<N>], leaf: Subtree) {
        self.load_keys(records, 0);
        self.sort_records(records, 0);
        leaf.order.iter_mut().zip(&*records).for_each(|(row, record)| *row = record.1);
        for (axis, column) in leaf.leaves.iter_mut().enumerate() {
            *column = std::array::from_fn(|lane| {
                let record = &records[lane.min(records.len() - 1)];
                scale_coordinate(self.get_coordinate(record, axis), self.scale)
            });
        }
    }
}

/// Sorts at most `LEN` records by `column` without a branch, by counting the lower keys of each.
/// Returns false, and changes nothing, if two keys are equal.
#[inline(always)]
fn sort_by_counting<const N: usize, const LEN: usize>(
    records: &mut [Record<N>],
    column: usize,
) -> bool {
    let len = records.len();
    let copy: [Record<N>; LEN] = std::array::from_fn(|i| records[i.min(len - 1)]);
    let keys: [f64; LEN] = std::array::from_fn(|i| copy[i].0[column]);
    let mut ranks = [0; LEN];
    for &other in &keys[..len] {
        ranks.iter_mut().zip(&keys).for_each(|(rank, &key)| *rank += usize::from(other < key));
    }
    let is_permutation = ranks[..len].iter().sum::<usize>() == len * (len - 1) / 2;
    if is_permutation {
        ranks[..len].iter().zip(&copy).for_each(|(&rank, record)| records[rank] = *record);
    }
    is_permutation
}

/// Returns the axis of maximum range. Near ties go to the lower axis, so rounding has no effect.
fn find_widest_axis(bounds: &[[f64; 2]]) -> usize {
    let (mut widest, mut width) = (0, 0.0);
    for (axis, [low, high]) in bounds.iter().enumerate() {
        if high - low > width * 1.001_234 {
            (widest, width) = (axis, high - low);
        }
    }
    widest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sort_by_counting_sorts_only_distinct_keys() {
        let mut records = [([3.0], 0), ([-1.0], 1), ([2.0], 2)];
        assert!(sort_by_counting::<1, 8>(&mut records, 0));
        assert_eq!(records.map(|record| record.1), [1, 2, 0]);
        let mut records = [([3.0], 0), ([0.0], 1), ([-0.0], 2)];
        assert!(!sort_by_counting::<1, 8>(&mut records, 0));
        assert_eq!(records.map(|record| record.1), [0, 1, 2]);
    }
}
