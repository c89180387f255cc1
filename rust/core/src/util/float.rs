//! Faster forms of floating-point operations.

/// Returns the minimum of two numbers, or `b` if either is NaN. Unlike `min`, it is one instruction.
#[inline(always)]
pub fn min_ordered<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

/// Returns the sum of `term` over `items`, with independent partial sums that hide the latency.
#[inline(always)]
pub fn sum_terms<T>(items: &[T], term: impl Fn(&T) -> f64) -> f64 {
    let (chunks, rest) = items.as_chunks::<4>();
    let add_chunk =
        |sums: [f64; 4], chunk: &[T; 4]| std::array::from_fn(|i| sums[i] + term(&chunk[i]));
    chunks.iter().fold([0.0; 4], add_chunk).into_iter().chain(rest.iter().map(&term)).sum()
}
