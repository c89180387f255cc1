//! Large buffers: fallible allocation, alignment, concurrent writes and prefetching.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable};
use ndarray::{Array2, ArrayView2};

use super::allocator::run_fallible;
use crate::{Error, Result};

const CACHE_LINE: usize = 64;

/// Returns a vector of zeros, or [`Error::OutOfMemory`].
pub fn allocate_zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    allocate_zeroed_matrix(len, 1)
}

/// [`allocate_zeroed`] for `rows × columns` elements, a product that may overflow.
pub fn allocate_zeroed_matrix<T: Zeroable>(rows: usize, columns: usize) -> Result<Vec<T>> {
    let bytes = rows as f64 * columns as f64 * size_of::<T>() as f64;
    let buffer = rows
        .checked_mul(columns)
        .and_then(|len| run_fallible(|| bytemuck::try_zeroed_vec(len)).ok())
        .ok_or(Error::OutOfMemory { bytes })?;
    #[cfg(target_os = "linux")]
    advise_huge_pages(&buffer);
    Ok(buffer)
}

/// Returns an empty vector with room for `capacity` elements, or [`Error::OutOfMemory`].
pub fn allocate_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut buffer = Vec::new();
    reserve_capacity(&mut buffer, capacity)?;
    #[cfg(target_os = "linux")]
    advise_huge_pages(buffer.spare_capacity_mut());
    Ok(buffer)
}

/// Makes room for `additional` elements in `values`, or returns [`Error::OutOfMemory`].
pub fn reserve_capacity<T>(values: &mut Vec<T>, additional: usize) -> Result<()> {
    let bytes = (values.len() as f64 + additional as f64) * size_of::<T>() as f64;
    run_fallible(|| values.try_reserve(additional)).map_err(|_| Error::OutOfMemory { bytes })
}

/// Collects `items` into a vector, or returns [`Error::OutOfMemory`].
pub fn collect_items<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let (mut items, mut values) = (items.into_iter(), Vec::new());
    while let Some(first) = items.next() {
        reserve_capacity(&mut values, 1 + items.size_hint().0)?;
        values.push(first);
        values.extend(items.by_ref().take(values.capacity() - values.len()));
    }
    Ok(values)
}

/// Wraps `values`, which has `rows × columns` elements in C order, without copying.
pub fn into_matrix<T>(values: Vec<T>, rows: usize, columns: usize) -> Array2<T> {
    Array2::from_shape_vec((rows, columns), values).expect("length equals rows × columns")
}

/// Returns the elements of `matrix`, or an error if it is not in C order.
pub fn as_c_slice<T>(matrix: ArrayView2<'_, T>) -> Result<&[T]> {
    let message = || format!("expected a matrix in C order, got strides {:?}", matrix.strides());
    matrix.to_slice().ok_or_else(|| Error::Invalid(message()))
}

/// Requests transparent huge pages, because faulting in small ones costs as much as a fast kernel.
#[cfg(target_os = "linux")]
fn advise_huge_pages<T>(buffer: &[T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = buffer.as_ptr().addr().next_multiple_of(HUGE_PAGE);
    let end = buffer.as_ptr_range().end.addr();
    if start + HUGE_PAGE <= end {
        // SAFETY: the range lies in the buffer, and this advice never changes its contents.
        unsafe { libc::madvise(start as *mut _, end - start, libc::MADV_HUGEPAGE) };
    }
}

/// A buffer that starts on a cache line. An over-aligned `Vec` would be zeroed by one thread, in
/// small pages.
pub struct Aligned<T> {
    buffer: Vec<T>,
    start: usize,
}

impl<T: Zeroable> Aligned<T> {
    pub fn allocate_zeroed_matrix(rows: usize, columns: usize) -> Result<Self> {
        let padding_rows = CACHE_LINE.div_ceil(columns * size_of::<T>());
        let mut buffer: Vec<T> = allocate_zeroed_matrix(rows + padding_rows, columns)?;
        let start = buffer.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
        buffer.truncate(start + rows * columns);
        Ok(Self { buffer, start })
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.buffer[self.start..]
    }
}

impl<T> DerefMut for Aligned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.buffer[self.start..]
    }
}

/// A slice of 4- or 8-byte numbers that any thread may read and write at any index.
#[derive(Clone, Copy)]
pub struct AtomicSlice<'a, T> {
    start: *mut T,
    len: usize,
    lifetime: PhantomData<&'a mut [T]>,
}

// SAFETY: the slice is borrowed exclusively, and every access to it is atomic.
unsafe impl<T: Pod> Send for AtomicSlice<'_, T> {}
unsafe impl<T: Pod> Sync for AtomicSlice<'_, T> {}

impl<'a, T: Pod> AtomicSlice<'a, T> {
    pub fn new(slice: &'a mut [T]) -> Self {
        const { assert!(size_of::<T>() == 4 || size_of::<T>() == 8) };
        assert!(slice.is_empty() || slice.as_ptr().addr().is_multiple_of(size_of::<T>()));
        Self { start: slice.as_mut_ptr(), len: slice.len(), lifetime: PhantomData }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> T {
        assert!(index < self.len);
        // SAFETY: in bounds, aligned to its size, and only ever accessed atomically.
        unsafe {
            let pointer = self.start.add(index);
            match size_of::<T>() {
                4 => bytemuck::cast(AtomicU32::from_ptr(pointer.cast()).load(Relaxed)),
                _ => bytemuck::cast(AtomicU64::from_ptr(pointer.cast()).load(Relaxed)),
            }
        }
    }

    /// Writes `values` to consecutive indices from `start`.
    #[inline(always)]
    pub fn set_range(self, start: usize, values: impl ExactSizeIterator<Item = T>) {
        let end = start + values.len();
        // One check lets the compiler drop those of `set`.
        assert!(start <= end && end <= self.len);
        (start..end).zip(values).for_each(|(index, value)| self.set(index, value));
    }

    #[inline(always)]
    pub fn set(&self, index: usize, value: T) {
        assert!(index < self.len);
        // SAFETY: as in `get`.
        unsafe {
            let pointer = self.start.add(index);
            match size_of::<T>() {
                4 => AtomicU32::from_ptr(pointer.cast()).store(bytemuck::cast(value), Relaxed),
                _ => AtomicU64::from_ptr(pointer.cast()).store(bytemuck::cast(value), Relaxed),
            }
        }
    }
}

/// Starts loading a value into the cache.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    prefetch_address(std::ptr::from_ref(value).addr());
}

/// Starts loading a whole slice.
#[inline(always)]
pub fn prefetch_all<T>(values: &[T]) {
    prefetch_bytes(values.as_ptr().addr(), size_of_val(values));
}

/// Starts loading memory that need not be borrowed.
#[inline(always)]
pub fn prefetch_bytes(start: usize, len: usize) {
    (start / CACHE_LINE..(start + len).div_ceil(CACHE_LINE))
        .for_each(|line| prefetch_address(line * CACHE_LINE));
}

#[inline(always)]
fn prefetch_address(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch has no effect on the program's state, and every x86-64 has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
