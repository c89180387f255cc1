//! `fastdpc._core`: array conversion, errors, threads and cancellation around the kernels.

mod arrays;
mod assign;
mod density;
mod error;
mod grid;
mod hierarchy;
mod index;
mod neighbors;
mod partition;
mod peaks;
mod runtime;
mod shared_neighbors;
mod signal;

use fastdpc_core::util::allocator::ReservingAllocator;
use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: ReservingAllocator = ReservingAllocator;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<runtime::Runtime>()?;
    signal::register(module)?;
    index::register(module)?;
    neighbors::register(module)?;
    density::register(module)?;
    peaks::register(module)?;
    assign::register(module)?;
    hierarchy::register(module)?;
    partition::register(module)?;
    shared_neighbors::register(module)?;
    grid::register(module)?;
    // The module is private, so it needs no `__all__`, which the stub file would have to repeat.
    module.delattr("__all__")
}
