//! A global allocator that turns a failed allocation into an error, where Rust would abort.
//!
//! It holds a *reserve* of untouched memory. When an allocation fails, it frees the reserve,
//! retries, and records the failure, upon which every running [`crate::Job`] returns
//! [`Error::MemoryExhausted`] at its next check. The reserve is at least a quarter of the heap, so
//! only a block that may be larger than that must come from [`super::memory`].

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use memmap2::MmapMut;

use crate::{Error, Result};

/// The reserve is a positive multiple of this size.
const RESERVE_STEP: usize = 32 << 20;
const HEAP_TO_RESERVE_RATIO: usize = 4;
/// Smaller blocks are not counted, so that threads do not contend for the counter.
const MIN_COUNTED_SIZE: usize = 1 << 16;
const RETRY_COUNT: usize = 200;
const RETRY_INTERVAL: Duration = Duration::from_millis(10);

static HEAP_SIZE: AtomicUsize = AtomicUsize::new(0);
static FAILURE_COUNT: AtomicUsize = AtomicUsize::new(0);
/// Only `try_lock` is used, because a forked child may inherit it locked.
static RESERVE: Mutex<Option<MmapMut>> = Mutex::new(None);

thread_local! {
    /// Whether the caller of the allocator handles a null pointer.
    static IS_FALLIBLE: Cell<bool> = const { Cell::new(false) };
}

fn compute_reserve_size() -> usize {
    (HEAP_SIZE.load(Relaxed) / HEAP_TO_RESERVE_RATIO + 1).next_multiple_of(RESERVE_STEP)
}

/// Maps pages directly: a freed block of the heap would serve only the threads of its arena.
fn map_pages(size: usize) -> Result<MmapMut> {
    MmapMut::map_anon(size).map_err(|_| Error::MemoryExhausted)
}

/// Checks that `size` bytes are available, for the C library to allocate when threads start.
pub fn check_headroom(size: usize) -> Result<()> {
    map_pages(size).map(drop)
}

/// Allocates the reserve unless it exists. It must be called before each kernel.
pub fn acquire_reserve() -> Result<()> {
    if let Ok(mut reserve) = RESERVE.try_lock()
        && reserve.is_none()
    {
        *reserve = Some(map_pages(compute_reserve_size())?);
    }
    Ok(())
}

/// Enlarges the reserve while it exists, for code that allocates much more than the heap's size.
pub struct ReserveExtension {
    heap_size: usize,
}

impl ReserveExtension {
    pub fn new(bytes: usize) -> Self {
        let heap_size = bytes.min(isize::MAX as usize / 8) * HEAP_TO_RESERVE_RATIO;
        record_resize(0, heap_size);
        Self { heap_size }
    }
}

impl Drop for ReserveExtension {
    fn drop(&mut self) {
        record_resize(self.heap_size, 0);
    }
}

/// Returns the number of times that the process has run out of memory.
#[inline]
pub(crate) fn get_failure_count() -> usize {
    FAILURE_COUNT.load(Relaxed)
}

/// Calls `allocate`, which handles a failed allocation itself, without recourse to the reserve.
pub(crate) fn run_fallible<T>(allocate: impl FnOnce() -> T) -> T {
    /// Restores the previous value of `IS_FALLIBLE`, also if `allocate` panics.
    struct Guard(bool);
    impl Drop for Guard {
        fn drop(&mut self) {
            IS_FALLIBLE.set(self.0);
        }
    }
    let _guard = Guard(IS_FALLIBLE.replace(true));
    allocate()
}

/// Records that a block changed from `old_size` to `new_size`, and resizes the reserve.
#[inline]
fn record_resize(old_size: usize, new_size: usize) {
    let [old_size, new_size] =
        [old_size, new_size].map(|size| if size < MIN_COUNTED_SIZE { 0 } else { size });
    if old_size == new_size {
        return;
    }
    HEAP_SIZE.fetch_add(new_size.wrapping_sub(old_size), Relaxed);
    if let Ok(mut reserve) = RESERVE.try_lock()
        && reserve.take_if(|reserve| reserve.len() != compute_reserve_size()).is_some()
    {
        *reserve = map_pages(compute_reserve_size()).ok();
        FAILURE_COUNT.fetch_add(reserve.is_none().into(), Relaxed);
    }
}

/// Calls `allocate`, which replaces a block of `old_size` by one of `new_size`, until it succeeds.
#[inline]
fn allocate_with_retry(
    old_size: usize,
    new_size: usize,
    allocate: impl Fn() -> *mut u8,
) -> *mut u8 {
    let mut pointer = allocate();
    if pointer.is_null() && !IS_FALLIBLE.get() {
        pointer = retry_without_reserve(&allocate);
    }
    if !pointer.is_null() {
        record_resize(old_size, new_size);
    }
    pointer
}

#[cold]
fn retry_without_reserve(allocate: &dyn Fn() -> *mut u8) -> *mut u8 {
    FAILURE_COUNT.fetch_add(1, Relaxed);
    for _ in 0..RETRY_COUNT {
        drop(RESERVE.try_lock().map(|mut reserve| reserve.take()));
        let pointer = allocate();
        if !pointer.is_null() {
            return pointer;
        }
        // The other threads free their buffers as they stop.
        std::thread::sleep(RETRY_INTERVAL);
    }
    std::ptr::null_mut()
}

pub struct ReservingAllocator;

// SAFETY: each method passes its arguments to `System`, where a failed call changes nothing.
unsafe impl GlobalAlloc for ReservingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        allocate_with_retry(0, layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        allocate_with_retry(0, layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        allocate_with_retry(layout.size(), size, || unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) };
        record_resize(layout.size(), 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn run_fallible_restores_the_flag_after_a_nested_call_or_a_panic() {
        run_fallible(|| {
            run_fallible(|| ());
            assert!(IS_FALLIBLE.get());
        });
        assert!(std::panic::catch_unwind(|| run_fallible(|| panic!("expected"))).is_err());
        assert!(!IS_FALLIBLE.get());
    }
}
