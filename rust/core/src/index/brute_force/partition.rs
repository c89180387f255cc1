//! Partitions high-dimensional rows into compact blocks by recursive projection splits.

use std::ops::Range;

use super::{ball::BLOCK_SIZE, exact};
use crate::index::rows::{OwnedRows, Rows};
use crate::{Job, Result};

/// The number of sampled rows among which the two ends of the projection direction are chosen.
const SAMPLE_SIZE: usize = 48;
/// Splits at gaps may be unbalanced, so their recursion depth is limited.
const MAX_GAP_SPLITS: usize = 64;

/// Reorders `order`, and returns the range of each block in it.
pub(super) fn partition_rows(
    job: &Job,
    rows: Rows,
    scale: f64,
    order: &mut [u32],
) -> Result<Vec<Range<usize>>> {
    job.sort_by(order, &|&a, &b| rows.compare_rows(a as usize, b as usize))?;
    let gap_splits = if order.len() <= BLOCK_SIZE { 0 } else { MAX_GAP_SPLITS };
    Partitioner { job, rows, scale }.split_rows(order, 0, gap_splits)
}

struct Partitioner<'a> {
    job: &'a Job,
    rows: Rows<'a>,
    scale: f64,
}

impl Partitioner<'_> {
    fn split_rows(
        &self,
        order: &mut [u32],
        offset: usize,
        gap_splits: usize,
    ) -> Result<Vec<Range<usize>>> {
        let count = order.len();
        let single_block = Vec::from_iter(std::iter::once(offset..offset + count));
        if count <= BLOCK_SIZE && (gap_splits == 0 || count < SAMPLE_SIZE) {
            return Ok(single_block);
        }
        let projections = self.sort_by_projection(order)?;
        // A block that spans two clusters is never pruned, so even a small one is split at a gap.
        let (middle, gap_splits) = match find_best_gap(&projections) {
            Some(middle) if gap_splits > 0 => (middle, gap_splits - 1),
            _ if count <= BLOCK_SIZE => return Ok(single_block),
            _ => (count.div_ceil(BLOCK_SIZE) / 2 * BLOCK_SIZE, gap_splits),
        };
        drop(projections);
        let (left, right) = order.split_at_mut(middle);
        let (left, right) = self.job.join(
            || self.split_rows(left, offset, gap_splits),
            || self.split_rows(right, offset + middle, gap_splits),
        );
        Ok([left?, right?].concat())
    }

    /// Sorts the rows by their projection on an approximate diameter, and returns the projections.
    fn sort_by_projection(&self, order: &mut [u32]) -> Result<Vec<f64>> {
        let sample = Vec::from_iter((0..SAMPLE_SIZE).map(|i| order[i * order.len() / SAMPLE_SIZE]));
        let sample = OwnedRows::gather(self.job, self.rows, &sample, self.scale)?;
        let sample = sample.as_rows();
        let find_farthest = |from| {
            let origin = sample.get_row(from);
            let distance = |row| exact::compute_squared_distance(origin, sample.get_row(row));
            (0..SAMPLE_SIZE).max_by_key(|&row| distance(row).to_bits()).unwrap_or(0)
        };
        let start = find_farthest(0);
        let end = find_farthest(start);
        let direction: Vec<f64> =
            (0..sample.dim).map(|axis| sample.get(end, axis) - sample.get(start, axis)).collect();

        let mut keyed = self.job.tabulate(order.len(), |i| (0.0, order[i]))?;
        self.job.for_each(keyed.chunks_mut(self.rows.get_rows_per_task()), |keyed| {
            for i in 0..keyed.len() {
                keyed.get(i + 2).inspect(|next| self.rows.prefetch(next.1 as usize));
                let (projection, row) = &mut keyed[i];
                *projection =
                    exact::project_row(self.rows.get_row(*row as usize), self.scale, &direction);
            }
        })?;
        self.job.sort_by(&mut keyed, &|a, b| {
            a.0.total_cmp(&b.0).then_with(|| self.rows.compare_rows(a.1 as usize, b.1 as usize))
        })?;
        order.iter_mut().zip(&keyed).for_each(|(row, keyed)| *row = keyed.1);
        Ok(keyed.into_iter().map(|keyed| keyed.0).collect())
    }
}

/// Returns the split index that maximises gap × smaller side, among sufficiently wide gaps.
fn find_best_gap(projections: &[f64]) -> Option<usize> {
    let count = projections.len();
    let range = projections[count - 1] - projections[0];
    let gap_fraction = |i: usize| (projections[i] - projections[i - 1]) / range;
    let smaller_size = |i: usize| i.min(count - i);
    // In many dimensions the two ends of the direction lie far from all other rows, so splitting
    // off a few rows, or splitting a block, requires a much wider gap.
    let is_major = |i: usize| count > BLOCK_SIZE && smaller_size(i) >= (count / 1024).max(8);
    let score = |i: usize| gap_fraction(i) * smaller_size(i) as f64;
    (1..count)
        .filter(|&i| gap_fraction(i) > if is_major(i) { 0.1 } else { 0.6 })
        .max_by(|&a, &b| score(a).total_cmp(&score(b)))
}
