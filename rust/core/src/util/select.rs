//! Parallel selection and partitioning, in place.

use std::cmp::Ordering;

use crate::{CHUNK_SIZE, Job, Result};

/// For at most this many items, sampling a pivot costs more than it saves.
const MAX_UNSAMPLED_LEN: usize = 512;
/// Two partitions usually reduce the length tenfold. The limit guards against unlucky samples.
const MAX_PARTITION_COUNT: usize = 16;

/// Reorders `items` as `select_nth_unstable_by` does, by the algorithm of Floyd and Rivest.
#[inline]
pub fn select_rank<T: Send + Sync>(
    job: &Job,
    items: &mut [T],
    rank: usize,
    compare: &(impl Fn(&T, &T) -> Ordering + Sync),
) -> Result<()> {
    let (items, rank) = narrow_to_rank(job, items, rank, MAX_UNSAMPLED_LEN, compare)?;
    items.select_nth_unstable_by(rank, compare);
    Ok(())
}

/// Partitions `items` until the part that holds `rank` has at most `max_len` items, or the
/// partition limit is reached. Returns that part, and the rank within it.
#[inline]
pub fn narrow_to_rank<'a, T: Send + Sync>(
    job: &Job,
    mut items: &'a mut [T],
    mut rank: usize,
    max_len: usize,
    compare: &(impl Fn(&T, &T) -> Ordering + Sync),
) -> Result<(&'a mut [T], usize)> {
    for _ in 0..MAX_PARTITION_COUNT {
        if items.len() <= max_len {
            break;
        }
        move_pivot_to_front(items, rank, compare);
        let (pivot, others) = items.split_first_mut().expect("items is not empty");
        let pivot_rank = partition_items(job, others, &|item| compare(item, pivot).is_lt())?;
        items.swap(0, pivot_rank);
        match rank.cmp(&pivot_rank) {
            Ordering::Equal => (items, rank) = (&mut items[rank..=rank], 0),
            Ordering::Less => items = &mut items[..pivot_rank],
            Ordering::Greater => {
                (items, rank) = (&mut items[pivot_rank + 1..], rank - pivot_rank - 1)
            }
        }
    }
    Ok((items, rank))
}

/// Samples a pivot whose rank is near `rank`, on the side that has more items.
fn move_pivot_to_front<T>(items: &mut [T], rank: usize, compare: &impl Fn(&T, &T) -> Ordering) {
    let (len, sample_size) = (items.len(), 2 * items.len().isqrt());
    let stride = len / sample_size;
    (0..sample_size).for_each(|i| items.swap(i, i * stride + stride / 2));
    let (expected_rank, margin) = (rank * sample_size / len, sample_size.isqrt() / 2);
    let sample_rank = if 2 * rank < len { expected_rank + margin } else { expected_rank - margin };
    items[..sample_size].select_nth_unstable_by(sample_rank, compare);
    items.swap(0, sample_rank);
}

/// Moves the items for which `is_low` holds to the front, and returns their count.
fn partition_items<T: Send>(
    job: &Job,
    items: &mut [T],
    is_low: &(impl Fn(&T) -> bool + Sync),
) -> Result<usize> {
    let partition_chunk = |chunk: &mut [T]| {
        let mut low_count = 0;
        for index in 0..chunk.len() {
            let is_low = is_low(&chunk[index]);
            chunk.swap(index, low_count);
            low_count += usize::from(is_low);
        }
        low_count
    };
    if items.len() <= 8 * CHUNK_SIZE {
        return Ok(partition_chunk(items));
    }
    let low_counts = job.map(items.chunks_mut(CHUNK_SIZE), partition_chunk)?;
    let low_count: usize = low_counts.iter().sum();

    // The runs of low items after index `low_count` are exchanged with those of high items before.
    let (mut low_runs, mut high_runs) = (Vec::new(), Vec::new());
    for (index, (chunk, count)) in items.chunks_mut(CHUNK_SIZE).zip(low_counts).enumerate() {
        let boundary = low_count.saturating_sub(index * CHUNK_SIZE).min(chunk.len());
        let runs = if boundary < count { &mut low_runs } else { &mut high_runs };
        runs.push(&mut chunk[boundary.min(count)..boundary.max(count)]);
    }
    let mut pairs = Vec::new();
    while let (Some(low), Some(high)) = (low_runs.last_mut(), high_runs.last_mut()) {
        let range = ..low.len().min(high.len());
        pairs.extend(low.split_off_mut(range).zip(high.split_off_mut(range)));
        low_runs.pop_if(|run| run.is_empty());
        high_runs.pop_if(|run| run.is_empty());
    }
    job.for_each(pairs, |(low, high)| low.swap_with_slice(high))?;
    Ok(low_count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn select_rank_matches_sort() {
        let patterns: [fn(usize) -> usize; 5] =
            [|i| i * i % 1_000_003, |i| i, |i| !i, |i| i % 3, |_| 0];
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        for (len, pattern) in
            [1, 600, 9 * CHUNK_SIZE + 7].into_iter().flat_map(|n| patterns.map(|p| (n, p)))
        {
            let mut expected = Vec::from_iter((0..len).map(pattern));
            expected.sort_unstable();
            for rank in [0, len / 2, len - 1] {
                let mut items = Vec::from_iter((0..len).map(pattern));
                pool.install(|| select_rank(&Job::default(), &mut items, rank, &usize::cmp))
                    .unwrap();
                items[..rank].sort_unstable();
                items[rank + 1..].sort_unstable();
                assert!(items == expected, "len {len}, rank {rank}");
            }
        }
    }
}
