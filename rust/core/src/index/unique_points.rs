//! Deduplicates identical rows into weighted points.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::rows::{Rows, to_f64, with_floats};
use crate::util::memory::{self, AtomicSlice};
use crate::util::{buckets::Buckets, disjoint_sets::DisjointSets, job::split_range};
use crate::{CHUNK_SIZE, Job, Result};

/// The sentinel for a missing index: the parent of the densest point, or an unassigned label.
pub const INVALID_INDEX: u32 = u32::MAX;

/// The mapping between rows and points.
pub struct UniquePoints {
    rows: PointRows,
    row_to_point: Vec<u32>,
    /// `None` if all weights are 1.
    weights: Option<Vec<f64>>,
}

enum PointRows {
    /// No row is duplicated.
    Unique(Vec<u32>),
    Duplicated(Buckets<u32>),
}

/// For each row, one representative of the rows equal to it.
pub(crate) struct DuplicateRows {
    representatives: Vec<u32>,
}

impl DuplicateRows {
    /// Finds equal rows with a lock-free hash table.
    pub fn find(job: &Job, rows: Rows) -> Result<Self> {
        let count = rows.get_row_count();
        // Reading an untouched page before writing it would cost a second page fault.
        let table = job.tabulate((2 * count).next_power_of_two(), |_| AtomicU32::new(0))?;
        // A slot holds row + 1 in its low bits, and hash bits in the rest.
        let row_mask = ((count + 1).next_power_of_two() - 1) as u32;
        let home_slot = |hash: u64| (hash >> 32) as usize & (table.len() - 1);
        let insert_row = |row: usize, hash: u64| {
            let entry = (hash as u32 & !row_mask) | (row as u32 + 1);
            let mut slot = home_slot(hash);
            loop {
                let mut stored = table[slot].load(Relaxed);
                if stored == 0 {
                    match table[slot].compare_exchange(0, entry, Relaxed, Relaxed) {
                        Ok(_) => return row as u32,
                        Err(current) => stored = current,
                    }
                }
                let other = (stored & row_mask) - 1;
                let is_same_hash = (stored ^ entry) & !row_mask == 0;
                if is_same_hash && rows.compare_rows(row, other as usize).is_eq() {
                    return other;
                }
                slot = (slot + 1) & (table.len() - 1);
            }
        };
        const BATCH_SIZE: usize = 64;
        let mut representatives: Vec<u32> = memory::allocate_zeroed(count)?;
        let step = rows.get_rows_per_task();
        job.for_each(representatives.chunks_mut(step).enumerate(), |(task, chunk)| {
            for (batch, first) in
                chunk.chunks_mut(BATCH_SIZE).zip((task * step..).step_by(BATCH_SIZE))
            {
                // Prefetching a batch's slots overlaps their cache misses.
                let mut hashes = [0; BATCH_SIZE];
                for (hash, row) in hashes.iter_mut().zip(first..first + batch.len()) {
                    *hash = hash_row(rows, row);
                    memory::prefetch(&table[home_slot(*hash)]);
                }
                for ((representative, hash), row) in batch.iter_mut().zip(hashes).zip(first..) {
                    *representative = insert_row(row, hash);
                }
            }
        })?;
        Ok(Self { representatives })
    }

    /// Takes the sets of equal rows from `sets`.
    pub fn from_sets(mut sets: DisjointSets, count: usize) -> Self {
        Self { representatives: (0..count as u32).map(|row| sets.find(row)).collect() }
    }

    /// Returns one row for each point, in ascending order.
    pub fn get_unique_rows(&self, job: &Job) -> Result<Vec<u32>> {
        let is_representative = |row: usize| self.representatives[row] as usize == row;
        let count = self.representatives.len();
        let chunks =
            job.map(split_range(count, CHUNK_SIZE), |mut rows| rows.all(is_representative))?;
        if !chunks.contains(&false) {
            return job.tabulate(count, |row| row as u32);
        }
        memory::collect_items((0..count as u32).filter(|&row| is_representative(row as usize)))
    }

    /// Assigns point index i to row `order[i]`, where `order` is a permutation of the unique rows.
    pub fn into_points(
        self,
        job: &Job,
        order: Vec<u32>,
        weights: Option<&[f64]>,
    ) -> Result<UniquePoints> {
        let mut row_to_point: Vec<u32> = memory::allocate_zeroed(self.representatives.len())?;
        let output = AtomicSlice::new(&mut row_to_point);
        job.for_each_index(order.len(), |point| output.set(order[point] as usize, point as u32))?;
        let has_duplicates = order.len() < self.representatives.len();
        let rows = if has_duplicates {
            let copy_point =
                |row: usize| output.set(row, output.get(self.representatives[row] as usize));
            job.for_each_index(self.representatives.len(), copy_point)?;
            PointRows::Duplicated(Buckets::from_labels(job, order.len(), &row_to_point)?)
        } else {
            PointRows::Unique(order)
        };
        let mut points = UniquePoints { rows, row_to_point, weights: None };
        if weights.is_some() || has_duplicates {
            let total = |point| sum_weights(points.get_rows(point), weights);
            points.weights = Some(job.tabulate(points.get_point_count(), total)?);
        }
        Ok(points)
    }
}

#[inline(always)]
fn hash_row(rows: Rows, row: usize) -> u64 {
    let mix = |hash: u64, value: f64| {
        // Adding zero converts −0 to +0.
        let product = u128::from(hash ^ (value + 0.0).to_bits()) * 0x9e37_79b9_7f4a_7c15;
        (product >> 64) as u64 ^ product as u64
    };
    let seed = 0x243f_6a88_85a3_08d3;
    let row = rows.get_row(row);
    mix(with_floats!(row, row => row.iter().fold(seed, |hash, &x| mix(hash, to_f64(x)))), 0.0)
}

fn sum_weights(rows: &[u32], weights: Option<&[f64]>) -> f64 {
    match (weights, rows) {
        (None, _) => rows.len() as f64,
        (Some(weights), &[row]) => weights[row as usize],
        (Some(weights), _) => {
            // Sorting makes the rounding independent of row order.
            let mut terms: Vec<f64> = rows.iter().map(|&row| weights[row as usize]).collect();
            terms.sort_unstable_by(f64::total_cmp);
            terms.iter().sum()
        }
    }
}

impl UniquePoints {
    pub fn get_point_count(&self) -> usize {
        match &self.rows {
            PointRows::Unique(rows) => rows.len(),
            PointRows::Duplicated(rows) => rows.get_bucket_count(),
        }
    }

    /// Returns the rows of `point`, in ascending order.
    #[inline(always)]
    pub fn get_rows(&self, point: usize) -> &[u32] {
        match &self.rows {
            PointRows::Unique(rows) => std::slice::from_ref(&rows[point]),
            PointRows::Duplicated(rows) => rows.get_items(point),
        }
    }

    pub fn get_row_to_point(&self) -> &[u32] {
        &self.row_to_point
    }

    /// Returns the total weight of the rows of `point`.
    #[inline(always)]
    pub fn get_weight(&self, point: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[point])
    }

    /// Returns all points' weights, or `None` if all are 1.
    pub fn get_weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
    }
}
