//! Sparse histograms: the total weight of the rows in each bin.

use std::sync::Mutex;

use bytemuck::Zeroable;
use ndarray::{Array2, ArrayView2};
use rustc_hash::FxHashMap;

use super::bins::{BATCH_SIZE, Bins, OUTSIDE_KEY};
use super::{Coordinate, count_cells, flatten_matrix, remap_key};
use crate::util::{allocator::run_fallible, memory};
use crate::{CHUNK_SIZE, Job, Result, require};

/// The maximum total size of the dense tables of all threads.
const MAX_DENSE_CELLS: u64 = 1 << 25;

/// The minimum number of terms per task. A sketch of 2^16 bins then has work for 16 threads.
const TASK_SIZE: usize = 1 << 12;

/// Merging runs takes time quadratic in their number.
const MAX_RUN_COUNT: usize = 128;

/// A sum and its rounding error. The doubled precision makes it independent of the term order.
type CompensatedSum = [f64; 2];

/// The ascending keys of the occupied bins, and one [`CompensatedSum`] per row for each key.
pub type Counts = (Vec<u64>, Array2<f64>);

trait Accumulator: Copy + Default + PartialEq + Zeroable + Send + Sync {
    fn add(&mut self, other: Self);
    fn to_sum(self) -> CompensatedSum;
}

impl Accumulator for u64 {
    fn add(&mut self, other: Self) {
        *self += other;
    }

    fn to_sum(self) -> CompensatedSum {
        [self as f64, 0.0]
    }
}

impl Accumulator for CompensatedSum {
    fn add(&mut self, other: Self) {
        let [sum, error] = add_exact(self[0], other[0]);
        *self = [sum, self[1] + other[1] + error];
    }

    fn to_sum(self) -> CompensatedSum {
        add_exact(self[0], self[1])
    }
}

/// Knuth's TwoSum.
fn add_exact(a: f64, b: f64) -> CompensatedSum {
    let sum = a + b;
    let b_rounded = sum - a;
    [sum, (a - (sum - b_rounded)) + (b - b_rounded)]
}

/// Counts the `rows` in each bin, or sums their `weights`. Rows outside `bins` are ignored.
pub fn count_rows<T: Coordinate>(
    job: &Job,
    bins: &Bins,
    rows: ArrayView2<T>,
    weights: Option<&[f64]>,
) -> Result<Counts> {
    let (n_rows, n_features) = (weights.map_or(rows.nrows(), <[_]>::len), bins.shape.len());
    let (rows, n_cells) = (flatten_matrix(rows, (n_rows, n_features))?, count_cells(&bins.shape)?);
    let compute_keys = |start: usize, keys: &mut [u64]| {
        bins.compute_keys(&rows[start * n_features..], &bins.shape, |_, bin| bin, keys);
    };
    match weights {
        None => sum_by_key(job, n_rows, n_cells, compute_keys, |_| 1u64),
        Some(weights) => sum_by_key(job, n_rows, n_cells, compute_keys, |row| [weights[row], 0.0]),
    }
}

/// Merges every `factor` bins along each axis. `keys` may be unsorted and contain duplicates.
pub fn merge_bins(
    job: &Job,
    shape: &[u64],
    keys: &[u64],
    sums: ArrayView2<f64>,
    factor: u64,
) -> Result<Counts> {
    let n_cells = count_cells(shape)?;
    let sums: &[CompensatedSum] = flatten_matrix(sums, (keys.len(), 2))?.as_chunks().0;
    require!(keys.iter().all(|&key| key < n_cells), "expected keys below {n_cells}");
    require!(factor > 0, "expected a positive factor, got 0");
    let new_shape: Vec<u64> = shape.iter().map(|size| size.div_ceil(factor)).collect();
    let task_size = keys.len().div_ceil(MAX_RUN_COUNT).max(TASK_SIZE);
    let runs = job.map(keys.chunks(task_size).zip(sums.chunks(task_size)), |(keys, sums)| {
        let coarsen = |&key| remap_key(key, shape, &new_shape, |_, bin| bin / factor);
        sum_nearby_entries(keys.iter().map(coarsen).zip(sums.iter().copied()).collect())
    })?;
    merge_runs(job, &runs)
}

/// Returns the non-zero sum for each key, in ascending order. It is fastest for a small key range.
fn sum_nearby_entries<A: Accumulator>(mut entries: Vec<(u64, A)>) -> Vec<(u64, A)> {
    let keys = entries.iter().map(|entry| entry.0);
    let (min_key, max_key) = (keys.clone().min().unwrap_or(0), keys.max().unwrap_or(0));
    if max_key - min_key < 2 * entries.len() as u64 {
        let mut table = Vec::from_iter((min_key..=max_key).map(|key| (key, A::default())));
        entries.iter().for_each(|&(key, sum)| table[(key - min_key) as usize].1.add(sum));
        entries = table;
    } else {
        entries.sort_by_key(|entry| entry.0); // the stable sort merges sorted runs
        entries.dedup_by(|next, total| (next.0 == total.0).then(|| total.1.add(next.1)).is_some());
    }
    entries.retain(|entry| entry.1 != A::default());
    entries
}

/// Sums `get_term(0..n_terms)` by key in one table per thread, then merges the tables.
fn sum_by_key<A: Accumulator>(
    job: &Job,
    n_terms: usize,
    n_cells: u64,
    compute_keys: impl Fn(usize, &mut [u64]) + Sync,
    get_term: impl Fn(usize) -> A + Sync,
) -> Result<Counts> {
    let max_dense_cells = (MAX_DENSE_CELLS / job.get_thread_count() as u64).min(4 * n_terms as u64);
    let dense_size = (n_cells <= max_dense_cells).then_some(n_cells);
    let table_pool: Mutex<Vec<Table<A>>> = Mutex::default();
    let pop_table = || table_pool.lock().expect("no task panics").pop();
    let task_size = if dense_size.is_some() { CHUNK_SIZE } else { TASK_SIZE };
    let results = job.map((0..n_terms).step_by(task_size), |chunk_start| {
        let mut table = pop_table().map_or_else(|| Table::new(dense_size), Ok)?;
        let mut keys = [0; BATCH_SIZE];
        for start in (chunk_start..n_terms.min(chunk_start + task_size)).step_by(BATCH_SIZE) {
            let keys = &mut keys[..BATCH_SIZE.min(n_terms - start)];
            compute_keys(start, keys);
            table.add_terms(keys, |offset| get_term(start + offset))?;
        }
        table_pool.lock().expect("no task panics").push(table);
        Ok(())
    })?;
    results.into_iter().collect::<Result<()>>()?;

    let tables = table_pool.into_inner().expect("no task panics");
    let runs = job.map(tables, |table| table.into_sorted_entries(job))?;
    merge_runs(job, &runs.into_iter().collect::<Result<Vec<_>>>()?)
}

/// Sums the entries of sorted `runs` by key, with one task per key range.
fn merge_runs<A: Accumulator>(job: &Job, runs: &[Vec<(u64, A)>]) -> Result<Counts> {
    let mut splitters: Vec<u64> =
        runs.iter().flat_map(|run| run.iter().step_by(TASK_SIZE).map(|entry| entry.0)).collect();
    splitters.push(OUTSIDE_KEY);
    splitters.sort_unstable();
    let parts = job.map(splitters.windows(2), |range| {
        let mut entries = Vec::new();
        for run in runs {
            let find_entry = |key| run.partition_point(|entry| entry.0 < key);
            entries.extend_from_slice(&run[find_entry(range[0])..find_entry(range[1])]);
        }
        sum_nearby_entries(entries)
    })?;

    let len = parts.iter().map(Vec::len).sum();
    let mut keys: Vec<u64> = memory::allocate_zeroed(len)?;
    let mut sums: Vec<CompensatedSum> = memory::allocate_zeroed(len)?;
    let (mut free_keys, mut free_sums) = (&mut keys[..], &mut sums[..]);
    let outputs = parts.into_iter().map(|part| {
        let range = ..part.len();
        (free_keys.split_off_mut(range).zip(free_sums.split_off_mut(range)), part)
    });
    job.for_each(outputs, |(output, part)| {
        let (keys, sums) = output.expect("the outputs have the total length of the parts");
        (0..).zip(part).for_each(|(i, (key, sum))| (keys[i], sums[i]) = (key, sum.to_sum()));
    })?;
    Ok((keys, sums.into()))
}

enum Table<A> {
    Dense(Vec<A>),
    Sparse(FxHashMap<u64, A>),
}

impl<A: Accumulator> Table<A> {
    fn new(dense_size: Option<u64>) -> Result<Self> {
        Ok(match dense_size {
            Some(size) => Self::Dense(memory::allocate_zeroed(size as usize)?),
            None => Self::Sparse(FxHashMap::default()),
        })
    }

    fn into_sorted_entries(self, job: &Job) -> Result<Vec<(u64, A)>> {
        let is_occupied = |entry: &(u64, A)| entry.1 != A::default();
        match self {
            Self::Dense(table) => memory::collect_items((0..).zip(table).filter(is_occupied)),
            Self::Sparse(table) => {
                let mut entries = memory::collect_items(table.into_iter().filter(is_occupied))?;
                job.sort_by(&mut entries, &|a, b| a.0.cmp(&b.0)).map(|()| entries)
            }
        }
    }

    fn add_terms(&mut self, keys: &[u64], get_term: impl Fn(usize) -> A) -> Result<()> {
        let inside = keys.iter().enumerate().filter(|&(_, &key)| key != OUTSIDE_KEY);
        match self {
            Self::Dense(table) => inside.for_each(|(i, &key)| table[key as usize].add(get_term(i))),
            Self::Sparse(table) => {
                let bytes = (2 * table.len() * size_of::<(u64, A)>()) as f64;
                run_fallible(|| table.try_reserve(keys.len()))
                    .map_err(|_| crate::Error::OutOfMemory { bytes })?;
                inside.for_each(|(i, &key)| table.entry(key).or_default().add(get_term(i)));
            }
        }
        Ok(())
    }
}
