//! Exact search among sparse rows. An inverted index gives the dot products with all points.
//!
//! The points are in the lexicographic order of their dense rows, and form one region.

mod centroids;
mod row;
mod search;

use super::csr::CsrMatrix;
use super::rows::scale_coordinate;
use super::unique_points::{DuplicateRows, UniquePoints};
use crate::util::{buckets::Buckets, disjoint_sets::DisjointSets};
use crate::{Job, Result, require};
use row::Entry;

/// A squared distance below this fraction of the two squared norms is computed from differences,
/// because |a|² + |b|² − 2a·b would lose too many digits.
const CANCELLATION_RATIO: f64 = 1.0 / 256.0;

pub(crate) struct SparseIndex {
    /// For each point, its columns in ascending order, with their scaled values.
    points: Buckets<Entry>,
    /// For each column, its points in ascending order, with their scaled values.
    postings: Buckets<Entry>,
    squared_norms: Vec<f64>,
    scale: f64,
    /// Whether all rows have unit length. Rows without a common column are then exactly tied.
    is_normalized: bool,
}

/// Checks that the matrix has `dim` columns, and that each row's columns strictly ascend.
pub(super) fn check_sparse_rows(rows: CsrMatrix, dim: usize) -> Result<()> {
    rows.check_format(dim)?;
    for row in 0..rows.get_row_count() {
        let is_sorted = rows.iter_entries(row).is_sorted_by(|a, b| a.0 < b.0);
        require!(is_sorted, "the columns of sparse row {row} must strictly ascend");
    }
    Ok(())
}

impl SparseIndex {
    pub fn build(
        job: &Job,
        rows: CsrMatrix,
        dim: usize,
        weights: Option<&[f64]>,
        scale: f64,
        is_normalized: bool,
    ) -> Result<(Self, UniquePoints)> {
        let (duplicates, order) = sort_unique_rows(job, rows)?;
        let count = order.len();
        let points = Buckets::collect(job, count, count, |point| {
            let entries = rows.iter_entries(order[point] as usize);
            entries.map(move |(column, x)| (point as u32, (column, scale_coordinate(x, scale))))
        })?;
        let postings = Buckets::collect(job, dim, count, |point| {
            points.get_items(point).iter().map(move |&(column, x)| (column, (point as u32, x)))
        })?;
        let mut index = Self { points, postings, squared_norms: Vec::new(), scale, is_normalized };
        index.squared_norms =
            job.tabulate(count, |point| index.compute_squared_norm(index.get_entries(point)))?;
        Ok((index, duplicates.into_points(job, order, weights)?))
    }

    /// Returns the (column, scaled value) pairs of `point`, in ascending order of columns.
    #[inline(always)]
    pub fn get_entries(&self, point: usize) -> &[Entry] {
        self.points.get_items(point)
    }

    pub fn get_coordinate(&self, point: usize, axis: usize) -> f64 {
        let entries = self.get_entries(point);
        let position = entries.binary_search_by_key(&axis, |entry| entry.0 as usize);
        position.map_or(0.0, |position| entries[position].1)
    }

    /// Returns the same squared distance, bit for bit, that a search reports.
    pub fn compute_pair_distance(&self, a: usize, b: usize) -> f64 {
        let norm_sum = self.squared_norms[a] + self.squared_norms[b];
        let (a, b) = (self.get_entries(a), self.get_entries(b));
        let reduced = norm_sum - 2.0 * row::compute_dot_product(a, b);
        if reduced < norm_sum * CANCELLATION_RATIO {
            return row::compute_squared_distance(a, b);
        }
        reduced
    }

    fn compute_squared_norm(&self, entries: &[Entry]) -> f64 {
        if self.is_normalized {
            return self.scale * self.scale;
        }
        row::compute_squared_distance(entries, &[])
    }
}

/// Returns the duplicate rows, and one row of each point in lexicographic order.
fn sort_unique_rows(job: &Job, rows: CsrMatrix) -> Result<(DuplicateRows, Vec<u32>)> {
    let count = rows.get_row_count();
    let entries = |row: u32| rows.iter_entries(row as usize);
    let compare = |&a: &u32, &b: &u32| row::compare_rows(entries(a), entries(b));
    let mut order = job.tabulate(count, |row| row as u32)?;
    job.sort_by(&mut order, &compare)?;
    let mut duplicate_sets = DisjointSets::new(count);
    for pair in order.windows(2).filter(|pair| compare(&pair[0], &pair[1]).is_eq()) {
        duplicate_sets.union(pair[0], pair[1]);
    }
    order.retain(|&row| duplicate_sets.find(row) == row);
    Ok((DuplicateRows::from_sets(duplicate_sets, count), order))
}
