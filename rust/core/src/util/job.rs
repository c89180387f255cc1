//! Parallel loops with progress reporting and cancellation.
//!
//! Kernels use rayon only through [`Job`]. Inside a rayon pool the loops use that pool, and outside
//! one they are serial, so the global pool, which deadlocks after `fork`, never starts.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

#[cfg(feature = "work-span")]
use crate::util::work_span;
use crate::util::{allocator, memory, select::select_rank};
use crate::{Error, Result};

/// The number of elements per task in loops with little work per element.
pub const CHUNK_SIZE: usize = 1 << 14;

/// Splits `0..len` into consecutive ranges of `size` elements. The last may be shorter.
pub fn split_range(len: usize, size: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}

/// A counter on its own cache line, so that increments do not slow the cancellation checks.
#[derive(Default)]
#[repr(align(128))]
struct PaddedCounter(AtomicUsize);

/// The cancellation flag and progress counters that a kernel shares with its caller.
pub struct Job {
    cancelled: AtomicBool,
    /// The allocator's failure count when the job was created.
    failure_count: usize,
    done: PaddedCounter,
    total: AtomicUsize,
    expected: AtomicUsize,
}

impl Default for Job {
    fn default() -> Self {
        let (cancelled, done, total, expected) = Default::default();
        Self { cancelled, failure_count: allocator::get_failure_count(), done, total, expected }
    }
}

fn is_in_pool() -> bool {
    rayon::current_thread_index().is_some()
}

impl Job {
    /// Makes the kernel return [`Error::Cancelled`] at its next check.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Fails after `cancel` or a failed allocation. Long serial loops call it every few ms.
    #[inline]
    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        let has_memory = allocator::get_failure_count() == self.failure_count;
        if has_memory { Ok(()) } else { Err(Error::MemoryExhausted) }
    }

    /// Returns the number of tasks started, and the number known so far.
    pub fn get_progress(&self) -> (usize, usize) {
        (self.done.0.load(Relaxed), self.total.load(Relaxed).max(self.expected.load(Relaxed)))
    }

    /// Adds the `tasks` of later loops to the total now, so that progress is not overestimated.
    pub fn reserve_tasks(&self, tasks: usize) {
        self.expected.store(self.total.load(Relaxed) + tasks, Relaxed);
    }

    pub fn get_thread_count(&self) -> usize {
        #[cfg(feature = "work-span")]
        if work_span::is_active() {
            return work_span::THREAD_COUNT;
        }
        if is_in_pool() { rayon::current_num_threads() } else { 1 }
    }

    /// Runs `work` on each task, keeping the order. A task should take micro- to milliseconds.
    pub fn map<T: Send, R: Send>(
        &self,
        tasks: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> R + Sync,
    ) -> Result<Vec<R>> {
        self.map_with(tasks, || (), |(), task| work(task))
    }

    /// Like [`Job::map`], with scratch space that the tasks of one thread share.
    pub fn map_with<T: Send, R: Send, Scratch>(
        &self,
        tasks: impl IntoIterator<Item = T>,
        scratch: impl Fn() -> Scratch + Sync + Send,
        work: impl Fn(&mut Scratch, T) -> R + Sync,
    ) -> Result<Vec<R>> {
        let slots: Vec<_> = tasks.into_iter().map(|task| Mutex::new((Some(task), None))).collect();
        self.distribute_tasks(slots.len(), &|task_indices| {
            let mut state = None;
            for task_index in task_indices {
                let (task, result) = &mut *slots[task_index].lock().expect("lock poisoned");
                *result = task.take().map(|task| work(state.get_or_insert_with(&scratch), task));
            }
        })?;
        Ok(slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect())
    }

    /// Runs `worker` on every thread, with a shared iterator over the task indices `0..count`. It
    /// is not generic, so that rayon's code is compiled once and not for every loop.
    fn distribute_tasks(
        &self,
        count: usize,
        worker: &(dyn Fn(&mut dyn Iterator<Item = usize>) + Sync),
    ) -> Result<()> {
        self.total.fetch_add(count, Relaxed);
        let next = AtomicUsize::new(0);
        #[cfg(feature = "work-span")]
        let _loop = work_span::Loop::start();
        let run_worker = || {
            worker(&mut std::iter::from_fn(|| {
                let task_index = next.fetch_add(1, Relaxed);
                (task_index < count && self.check_cancelled().is_ok()).then(|| {
                    #[cfg(feature = "work-span")]
                    work_span::start_task();
                    self.done.0.fetch_add(1, Relaxed);
                    task_index
                })
            }));
        };
        match self.get_thread_count().min(count) {
            0 | 1 => run_worker(),
            threads => rayon::scope(|scope| {
                (1..threads).for_each(|_| scope.spawn(|_| run_worker()));
                run_worker();
            }),
        }
        // A task that saw the flag may have stopped early.
        self.check_cancelled()
    }

    pub fn for_each<T: Send>(
        &self,
        tasks: impl IntoIterator<Item = T>,
        work: impl Fn(T) + Sync,
    ) -> Result<()> {
        self.map(tasks, work).map(drop)
    }

    /// Returns a task size for `len` cheap elements whose results do not depend on the tasks.
    fn choose_chunk_size(&self, len: usize) -> usize {
        (len / (4 * self.get_thread_count())).clamp(CHUNK_SIZE / 4, CHUNK_SIZE)
    }

    /// Calls a cheap `work` on every index below `len`.
    pub fn for_each_index(&self, len: usize, work: impl Fn(usize) + Sync) -> Result<()> {
        let chunks = split_range(len, self.choose_chunk_size(len));
        self.for_each(chunks, |indices| indices.for_each(&work))
    }

    /// Returns the vector of `value(index)` for every index below `len`. `value` should be cheap.
    pub fn tabulate<T: Send>(
        &self,
        len: usize,
        value: impl Fn(usize) -> T + Sync,
    ) -> Result<Vec<T>> {
        // The allocator would zero recycled memory on one thread.
        let (mut values, step) = (memory::allocate_capacity(len)?, self.choose_chunk_size(len));
        let chunks = values.spare_capacity_mut()[..len].chunks_mut(step);
        self.for_each(chunks.enumerate(), |(chunk, slots)| {
            for (slot, index) in slots.iter_mut().zip(chunk * step..) {
                slot.write(value(index));
            }
        })?;
        // SAFETY: `for_each` succeeds only if every task has run, so all `len` slots are written.
        unsafe { values.set_len(len) };
        Ok(values)
    }

    pub fn join<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        if !is_in_pool() {
            return (first(), second());
        }
        #[cfg(feature = "work-span")]
        let (_loop, first, second) =
            (work_span::Loop::start(), work_span::as_task(first), work_span::as_task(second));
        let (mut first, mut second, mut a, mut b) = (Some(first), Some(second), None, None);
        let run_first: &mut (dyn FnMut() + Send) = &mut || a = first.take().map(|first| first());
        let run_second: &mut (dyn FnMut() + Send) =
            &mut || b = second.take().map(|second| second());
        rayon::join(run_first, run_second);
        a.zip(b).expect("both have run")
    }

    /// Calls [`Job::join`] if `is_large`, and otherwise runs both closures serially.
    #[inline]
    pub fn join_if<A: Send, B: Send>(
        &self,
        is_large: bool,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        if is_large { self.join(first, second) } else { (first(), second()) }
    }

    /// Sorts unstably, by parallel partitioning so that it can be cancelled.
    pub fn sort_by<T: Send + Sync>(
        &self,
        items: &mut [T],
        compare: &(impl Fn(&T, &T) -> Ordering + Sync),
    ) -> Result<()> {
        self.check_cancelled()?;
        if items.len() <= CHUNK_SIZE {
            items.sort_unstable_by(compare);
            return Ok(());
        }
        let middle = items.len() / 2;
        select_rank(self, items, middle, compare)?;
        let (low, high) = items.split_at_mut(middle);
        let (low, high) = self.join(|| self.sort_by(low, compare), || self.sort_by(high, compare));
        low.and(high)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cancel_skips_remaining_tasks() {
        for thread_count in [1, 3] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
            let (job, call_count) = (Job::default(), AtomicUsize::new(0));
            let work = |_| {
                call_count.fetch_add(1, Relaxed);
                job.cancel();
            };
            assert!(matches!(pool.install(|| job.for_each(0..1000, work)), Err(Error::Cancelled)));
            assert!((1..=thread_count).contains(&call_count.into_inner()));
        }
    }

    #[test]
    fn cancel_during_last_task_returns_error() {
        let job = Job::default();
        assert!(job.check_cancelled().is_ok());
        assert!(matches!(job.map([()], |()| job.cancel()), Err(Error::Cancelled)));
    }

    #[test]
    fn tabulate_fills_every_index_unless_cancelled() {
        let (job, len) = (Job::default(), 2 * CHUNK_SIZE + 3);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        assert!(pool.install(|| job.tabulate(len, |i| i)).unwrap().into_iter().eq(0..len));
        assert!(matches!(job.tabulate(len, |_| job.cancel()), Err(Error::Cancelled)));
    }

    #[test]
    fn cancelled_job_does_not_sort() {
        let (job, mut items) = (Job::default(), [2, 1]);
        job.cancel();
        assert!(matches!(job.sort_by(&mut items, &i32::cmp), Err(Error::Cancelled)));
        assert_eq!(items, [2, 1]);
    }
}
