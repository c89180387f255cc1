//! Conversions between NumPy arrays and Rust's slices and `ndarray` views.

use fastdpc_core::util::memory;
use numpy::ndarray::{ArrayView2, Dimension};
use numpy::{
    Element, IntoPyArray, PyArray1, PyArray2, PyReadonlyArray, PyReadonlyArray2, prelude::*,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::to_python;

pub type Vector<'py, T> = Bound<'py, PyArray1<T>>;
pub type Matrix<'py, T> = Bound<'py, PyArray2<T>>;

/// A matrix of either float type.
#[derive(FromPyObject)]
pub enum FloatMatrix<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
}

/// Returns the elements in C order. `as_slice` alone would also accept Fortran order.
pub fn as_c_slice<'a, T: Element, D: Dimension>(
    array: &'a PyReadonlyArray<'_, T, D>,
) -> PyResult<&'a [T]> {
    if !array.is_c_contiguous() {
        let message = format!("expected an array in C order, got strides {:?}", array.strides());
        return Err(PyValueError::new_err(message));
    }
    Ok(array.as_slice()?)
}

/// Returns a new array of `values`. The constructors of `numpy` panic where this raises `MemoryError`.
pub fn collect_vector<T: Element>(
    py: Python<'_>,
    values: impl IntoIterator<Item = T>,
) -> PyResult<Vector<'_, T>> {
    Ok(memory::collect_items(values).map_err(to_python)?.into_pyarray(py))
}

/// Returns a view in standard layout, which kernels may read as one slice.
pub fn as_c_view<'a, T: Element>(array: &'a PyReadonlyArray2<T>) -> PyResult<ArrayView2<'a, T>> {
    as_c_slice(array).map(|_| array.as_array())
}
