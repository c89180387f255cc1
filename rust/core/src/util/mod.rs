//! Threads, errors, memory and data structures that are independent of clustering.

pub mod allocator;
pub(crate) mod buckets;
pub(crate) mod disjoint_sets;
pub(crate) mod error;
pub(crate) mod float;
pub(crate) mod job;
pub(crate) mod median;
pub mod memory;
pub(crate) mod select;
pub(crate) mod simd_exp;
#[cfg(feature = "work-span")]
mod work_span;
