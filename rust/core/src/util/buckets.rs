//! Items grouped into indexed buckets, in one allocation.

use std::ops::Range;

use crate::util::{job::split_range, memory};
use crate::{CHUNK_SIZE, Job, Result};

/// The number of consecutive buckets that one task sorts. An index within them has 16 bits.
const MAX_GROUP_SIZE: usize = 1 << 12;
const TASKS_PER_THREAD: usize = 4;
/// The parallel sort does twice the work, so it needs more than this many buckets and sources.
const MAX_SERIAL_COUNT: usize = 8 * CHUNK_SIZE;
const SOURCES_PER_CANCELLATION_CHECK: usize = 1024;

pub struct Buckets<T> {
    /// The start offset of each bucket in `items`, followed by the end offset of the last.
    starts: Vec<usize>,
    items: Vec<T>,
}

impl<T: bytemuck::Zeroable + Copy + Send> Buckets<T> {
    /// Counting-sorts the (bucket, item) pairs that `entries` yields for each source index. Within
    /// a bucket, items keep the order in which they are yielded.
    pub fn collect<Entries: IntoIterator<Item = (u32, T)>>(
        job: &Job,
        bucket_count: usize,
        source_count: usize,
        entries: impl Fn(usize) -> Entries + Sync,
    ) -> Result<Self> {
        let entries = EntrySource { job, entries };
        let mut starts = job.tabulate(bucket_count + 1, |_| 0_usize)?;
        if job.get_thread_count() == 1 || bucket_count + source_count <= MAX_SERIAL_COUNT {
            let ends = &mut starts[1..];
            entries.for_each(0..source_count, |bucket, _| ends[bucket as usize] += 1);
            let mut items = memory::allocate_zeroed(convert_counts_to_starts(ends))?;
            entries.for_each(0..source_count, |bucket, item| {
                place_item(&mut items, &mut ends[bucket as usize], item);
            });
            return job.check_cancelled().map(|()| Self { starts, items });
        }

        // A radix sort: first by group of buckets, with one task for each range of sources.
        let task_count = TASKS_PER_THREAD * job.get_thread_count();
        let group_size = bucket_count.div_ceil(task_count).next_power_of_two().min(MAX_GROUP_SIZE);
        let (group_count, shift) = (bucket_count.div_ceil(group_size), group_size.ilog2());
        let source_ranges = split_range(source_count, source_count.div_ceil(task_count).max(1));
        let task_counts = job.map(source_ranges.clone(), |sources| {
            let mut counts = vec![0; group_count];
            entries.for_each(sources, |bucket, _| counts[bucket as usize >> shift] += 1);
            counts
        })?;
        let len = task_counts.iter().flatten().sum();
        let mut items: Vec<T> = memory::allocate_zeroed(len)?;
        let mut keys: Vec<u16> = memory::allocate_zeroed(len)?;
        let mut outputs = Vec::from_iter(task_counts.iter().map(|_| Vec::new()));
        let mut free = (&mut keys[..], &mut items[..]);
        for group in 0..group_count {
            for (outputs, counts) in outputs.iter_mut().zip(&task_counts) {
                let (keys, items) = split_off_entries(&mut free, counts[group]);
                outputs.push(keys.iter_mut().zip(items));
            }
        }
        job.for_each(source_ranges.zip(outputs), |(sources, mut outputs)| {
            entries.for_each(sources, |bucket, item| {
                let output = outputs[bucket as usize >> shift].next().expect("it was counted");
                (*output.0, *output.1) = ((bucket as usize & (group_size - 1)) as u16, item);
            });
        })?;

        // Then by bucket, with one task for each group.
        let mut free = (&mut keys[..], &mut items[..]);
        let groups = starts[1..].chunks_mut(group_size).enumerate().map(|(group, ends)| {
            let (offset, count) = (len - free.0.len(), task_counts.iter().map(|c| c[group]).sum());
            (offset, ends, split_off_entries(&mut free, count))
        });
        let results = job.map_with(groups, Vec::new, |copy, (offset, ends, (keys, items))| {
            keys.iter().for_each(|&key| ends[usize::from(key)] += 1);
            convert_counts_to_starts(ends);
            copy.clear();
            memory::reserve_capacity(copy, items.len())?;
            copy.extend_from_slice(items);
            for (&key, &item) in keys.iter().zip(&*copy) {
                place_item(items, &mut ends[usize::from(key)], item);
            }
            ends.iter_mut().for_each(|end| *end += offset);
            Ok(())
        })?;
        results.into_iter().collect::<Result<()>>().map(|()| Self { starts, items })
    }

    pub fn get_bucket_count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub fn get_items(&self, bucket: usize) -> &[T] {
        &self.items[self.starts[bucket]..self.starts[bucket + 1]]
    }

    /// Returns the items of consecutive `buckets`.
    pub fn get_range_items(&self, buckets: Range<usize>) -> &[T] {
        &self.items[self.starts[buckets.start]..self.starts[buckets.end]]
    }

    pub fn get_items_mut(&mut self, bucket: usize) -> &mut [T] {
        &mut self.items[self.starts[bucket]..self.starts[bucket + 1]]
    }
}

struct EntrySource<'a, F> {
    job: &'a Job,
    entries: F,
}

impl<T, Entries: IntoIterator<Item = (u32, T)>, F: Fn(usize) -> Entries> EntrySource<'_, F> {
    /// Passes the bucket and the item of each entry of `sources` to `visit`, unless cancelled.
    #[inline(always)]
    fn for_each(&self, sources: Range<usize>, mut visit: impl FnMut(u32, T)) {
        for source in sources {
            if source % SOURCES_PER_CANCELLATION_CHECK == 0 && self.job.check_cancelled().is_err() {
                return;
            }
            (self.entries)(source).into_iter().for_each(|(bucket, item)| visit(bucket, item));
        }
    }
}

/// Replaces `counts` by their exclusive prefix sums, and returns their total.
fn convert_counts_to_starts(counts: &mut [usize]) -> usize {
    counts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start))
}

#[inline(always)]
fn place_item<T>(items: &mut [T], end: &mut usize, item: T) {
    items[*end] = item;
    *end += 1;
}

/// The index of each item's bucket within its group, and the items.
type GroupEntries<'a, T> = (&'a mut [u16], &'a mut [T]);

fn split_off_entries<'a, T>(free: &mut GroupEntries<'a, T>, count: usize) -> GroupEntries<'a, T> {
    free.0.split_off_mut(..count).zip(free.1.split_off_mut(..count)).expect("they were counted")
}

impl Buckets<u32> {
    /// Groups the indices of `labels` by label, in ascending order.
    pub fn from_labels(job: &Job, label_count: usize, labels: &[u32]) -> Result<Self> {
        Self::collect(job, label_count, labels.len(), |index| [(labels[index], index as u32)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn collect_is_stable_for_any_thread_count() {
        let count = 3 * CHUNK_SIZE + 5;
        let entries = |source: usize| {
            let buckets = [source * source % count, source / 2, source / 2];
            buckets.into_iter().zip(3 * source..).map(|(bucket, item)| (bucket as u32, item))
        };
        let mut expected = vec![Vec::new(); count];
        (0..2 * count)
            .flat_map(entries)
            .for_each(|(bucket, item)| expected[bucket as usize].push(item));
        for threads in [1, 2, 5] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let collect = || Buckets::collect(&Job::default(), count, 2 * count, entries);
            let buckets = pool.install(collect).unwrap();
            assert!((0..count).map(|bucket| buckets.get_items(bucket)).eq(&expected));
        }
    }

    #[test]
    fn from_labels_is_independent_of_thread_count() {
        let count = 3 * CHUNK_SIZE + 5;
        let labels: Vec<u32> = (0..2 * count).map(|index| (index * index % count) as u32).collect();
        let mut expected = vec![Vec::new(); count];
        labels.iter().zip(0..).for_each(|(&label, index)| expected[label as usize].push(index));
        for threads in [1, 2, 5] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let buckets =
                pool.install(|| Buckets::from_labels(&Job::default(), count, &labels)).unwrap();
            assert!((0..count).map(|bucket| buckets.get_items(bucket)).eq(&expected));
        }
    }
}
