//! The maximum-weight matching of a sparse bipartite graph, by shortest augmenting paths.
//!
//! Each search resets only the columns that it reached, so local conflicts take constant time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::index::{CsrMatrix, INVALID_INDEX};
use crate::util::memory;
use crate::{Job, Result};

/// Returns the column of each row, or [`INVALID_INDEX`], such that the sum of the matched values is
/// maximal. Rows are inserted in order, which is fastest if that order is random.
pub fn find_max_matching(job: &Job, weights: CsrMatrix, column_count: usize) -> Result<Vec<u32>> {
    weights.check_format(column_count)?;
    let row_count = weights.get_row_count();
    let mut matcher = Matcher {
        weights,
        column_count,
        matches: job.tabulate(row_count, |_| (INVALID_INDEX, 0.0))?,
        columns: memory::collect_items(std::iter::repeat_n(
            Column::FREE,
            column_count + row_count,
        ))?,
        reached: Vec::new(),
        heap: BinaryHeap::new(),
    };
    for row in 0..row_count as u32 {
        job.check_cancelled()?;
        matcher.insert_row(row);
    }
    let is_real = |column: u32| (column as usize) < column_count;
    job.tabulate(row_count, |row| match matcher.matches[row].0 {
        column if is_real(column) => column,
        _ => INVALID_INDEX,
    })
}

#[derive(Clone, Copy)]
struct Column {
    row: u32,
    /// The dual variable. A row's profit from the column is its weight minus this price.
    price: f64,
    /// The length of the shortest path of the current search, and its last row and weight.
    length: f64,
    source: (u32, f64),
}

impl Column {
    const FREE: Self = Self {
        row: INVALID_INDEX,
        price: 0.0,
        length: f64::INFINITY,
        source: (INVALID_INDEX, 0.0),
    };
}

struct Matcher<'a> {
    weights: CsrMatrix<'a>,
    column_count: usize,
    /// For each row, its column and their weight.
    matches: Vec<(u32, f64)>,
    /// The real columns, then a dummy of weight 0 for each row, which lets it stay unmatched.
    columns: Vec<Column>,
    reached: Vec<u32>,
    /// Length, whether the column is matched, and its index in `reached`. Ties thus go to a free
    /// column, and otherwise breadth first.
    heap: BinaryHeap<Reverse<(u64, bool, usize)>>,
}

impl Matcher<'_> {
    fn insert_row(&mut self, row: u32) {
        let profit = |(column, weight): (u32, f64)| weight - self.columns[column as usize].price;
        let max_profit = self.weights.iter_entries(row as usize).map(profit).fold(0.0, f64::max);
        self.relax_edges(row, 0.0, max_profit);
        let (mut end, max_length) = loop {
            let Reverse((bits, _, index)) = self.heap.pop().expect("the row's dummy is free");
            let column = self.reached[index];
            let Column { row, price, length, .. } = self.columns[column as usize];
            if row == INVALID_INDEX {
                break (column, length);
            }
            if bits == length.to_bits() {
                self.relax_edges(row, length, self.matches[row as usize].1 - price);
            }
        };
        while end != INVALID_INDEX {
            let column = &mut self.columns[end as usize];
            column.row = column.source.0;
            end =
                std::mem::replace(&mut self.matches[column.row as usize], (end, column.source.1)).0;
        }
        for column in self.reached.drain(..) {
            let column = &mut self.columns[column as usize];
            column.price += (max_length - column.length).max(0.0);
            column.length = f64::INFINITY;
        }
        self.heap.clear();
    }

    /// Extends a path of `length` to the columns of `row`, at the cost of the row's lost `profit`.
    fn relax_edges(&mut self, row: u32, length: f64, profit: f64) {
        let (weights, dummy) = (self.weights, self.column_count as u32 + row);
        for (index, weight) in weights.iter_entries(row as usize).chain([(dummy, 0.0)]) {
            let column = &mut self.columns[index as usize];
            let length = length + (profit - (weight - column.price)).max(0.0);
            if length < column.length {
                (column.length, column.source) = (length, (row, weight));
                let is_matched = column.row != INVALID_INDEX;
                self.heap.push(Reverse((length.to_bits(), is_matched, self.reached.len())));
                self.reached.push(index);
            }
        }
    }
}
