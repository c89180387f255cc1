//! Borrowed sparse matrices.

use crate::util::error::check_indices;
use crate::{Result, require};

/// A matrix in compressed sparse row form, with finite values.
#[derive(Clone, Copy)]
pub struct CsrMatrix<'a> {
    pub starts: &'a [i64],
    pub columns: &'a [u32],
    pub values: &'a [f64],
}

impl CsrMatrix<'_> {
    pub fn get_row_count(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    pub(crate) fn check_format(&self, column_count: usize) -> Result<()> {
        let (count, value_count) = (self.columns.len(), self.values.len());
        require!(value_count == count, "expected {count} stored values, got {value_count}");
        let ends = (self.starts.first(), self.starts.last());
        let is_valid = ends == (Some(&0), Some(&(count as i64))) && self.starts.is_sorted();
        require!(is_valid, "the sparse matrix's indptr must ascend from 0 to {count}");
        check_indices("column", self.columns, column_count)
    }

    /// Yields the columns and values of `row`.
    pub(crate) fn iter_entries(&self, row: usize) -> impl Iterator<Item = (u32, f64)> {
        let span = self.starts[row] as usize..self.starts[row + 1] as usize;
        span.map(|index| (self.columns[index], self.values[index]))
    }
}
