//! The tunable-Q wavelet transform, convolutions and statistics of signals, with one signal per row.

use fastdpc_core::signal::{self, Filter, Wavelet};
use fastdpc_core::util::allocator::ReserveExtension;
use fastdpc_core::{Job, Result};
use numpy::{Element, IntoPyArray, PyReadonlyArray2, ndarray::ArrayView2, prelude::*};
use pyo3::prelude::*;

use crate::arrays::{Matrix, Vector, as_c_slice, as_c_view};
use crate::error::to_python;
use crate::runtime::Runtime;

type Rows<'py> = PyReadonlyArray2<'py, f64>;

/// For the FFT plans and the buffers of one signal, whose allocation cannot return an error.
const SCRATCH_BYTES_PER_SAMPLE: usize = 128;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(compute_max_levels, module)?)?;
    module.add_function(wrap_pyfunction!(compute_band_lengths, module)?)?;
    module.add_function(wrap_pyfunction!(compute_bands, module)?)?;
    module.add_function(wrap_pyfunction!(compute_band_energies, module)?)?;
    module.add_function(wrap_pyfunction!(compute_min_entropy_ratios, module)?)?;
    module.add_function(wrap_pyfunction!(synthesize_signals, module)?)?;
    module.add_function(wrap_pyfunction!(compute_frame_powers, module)?)?;
    module.add_function(wrap_pyfunction!(quantize_signals, module)?)?;
    module.add_function(wrap_pyfunction!(compute_exceedances, module)?)?;
    module.add_function(wrap_pyfunction!(find_successors, module)?)?;
    module.add_function(wrap_pyfunction!(compute_kurtosis, module)?)?;
    module.add_function(wrap_pyfunction!(compute_smoothness_index, module)?)?;
    module.add_function(wrap_pyfunction!(compute_permutation_entropy, module)?)?;
    module.add_function(wrap_pyfunction!(compute_fuzzy_entropy, module)?)
}

/// Runs a kernel that takes about `cost` nanoseconds per sample.
fn run_kernel<'py, Sample: Element, T: IntoPyArray + Send>(
    runtime: &Runtime,
    stage: &str,
    rows: &PyReadonlyArray2<'py, Sample>,
    cost: f64,
    kernel: impl FnOnce(&Job, ArrayView2<Sample>) -> Result<T> + Send,
) -> PyResult<Bound<'py, numpy::PyArray<T::Item, T::Dim>>> {
    let (py, signals) = (rows.py(), as_c_view(rows)?);
    let _reserve = ReserveExtension::new(SCRATCH_BYTES_PER_SAMPLE * signals.ncols());
    let nanoseconds = cost * signals.len().max(signals.ncols()) as f64;
    Ok(runtime.run(py, stage, nanoseconds, |job| kernel(job, signals))?.into_pyarray(py))
}

/// Estimates the nanoseconds per sample of a transform.
fn estimate_cost((_, r, levels): Wavelet) -> f64 {
    5.0 * (1.0 + r.min(levels as f64))
}

#[pyfunction]
fn compute_max_levels(n_samples: usize, q: f64, r: f64) -> usize {
    signal::compute_max_levels(n_samples, q, r)
}

#[pyfunction]
fn compute_band_lengths(n_samples: usize, wavelet: Wavelet) -> PyResult<Vec<usize>> {
    signal::compute_band_lengths(n_samples, wavelet).map_err(to_python)
}

/// Returns bands `start..stop` in one flat array, ordered by band and then by signal.
#[pyfunction]
fn compute_bands<'py>(
    runtime: &Runtime,
    rows: Rows<'py>,
    wavelet: Wavelet,
    start: usize,
    stop: usize,
    batched: Option<bool>,
) -> PyResult<Vector<'py, f64>> {
    run_kernel(runtime, "bands", &rows, estimate_cost(wavelet), |job, signals| {
        signal::compute_bands(job, signals, wavelet, start..stop, batched)
    })
}

#[pyfunction]
fn compute_band_energies<'py>(
    runtime: &Runtime,
    rows: Rows<'py>,
    wavelet: Wavelet,
) -> PyResult<Matrix<'py, f64>> {
    run_kernel(runtime, "energies", &rows, estimate_cost(wavelet) / 3.0, |job, signals| {
        signal::compute_energies(job, signals, wavelet)
    })
}

#[pyfunction]
fn compute_min_entropy_ratios<'py>(
    runtime: &Runtime,
    rows: Rows<'py>,
    wavelets: Vec<Wavelet>,
    per_sample: bool,
) -> PyResult<Matrix<'py, f64>> {
    let cost = wavelets.iter().copied().map(estimate_cost).sum();
    run_kernel(runtime, "fitness", &rows, cost, |job, signals| {
        signal::compute_min_entropy_ratios(job, signals, &wavelets, per_sample)
    })
}

#[pyfunction]
fn synthesize_signals<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    bands: Vec<Rows>,
    n_samples: usize,
    wavelet: Wavelet,
) -> PyResult<Matrix<'py, f64>> {
    let nanoseconds = 5.0 * bands.iter().map(|band| band.len() as f64).sum::<f64>();
    let bands = bands.iter().map(as_c_view).collect::<PyResult<Vec<_>>>()?;
    let _reserve = ReserveExtension::new(SCRATCH_BYTES_PER_SAMPLE.saturating_mul(n_samples));
    let kernel = |job: &Job| signal::synthesize_signals(job, &bands, n_samples, wavelet);
    Ok(runtime.run(py, "synthesis", nanoseconds, kernel)?.into_pyarray(py))
}

/// Returns one flat array, ordered by band, then signal, then frame.
#[pyfunction]
fn compute_frame_powers<'py>(
    runtime: &Runtime,
    rows: Rows<'py>,
    wavelet: Wavelet,
    n_frames: usize,
) -> PyResult<Vector<'py, f64>> {
    run_kernel(runtime, "frame powers", &rows, estimate_cost(wavelet), |job, signals| {
        signal::compute_frame_powers(job, signals, wavelet, n_frames)
    })
}

#[pyfunction]
fn quantize_signals<'py>(runtime: &Runtime, rows: Rows<'py>) -> PyResult<Matrix<'py, i16>> {
    run_kernel(runtime, "z-scores", &rows, 2.0, signal::quantize_signals)
}

/// A row of `filters` holds the dilation, three taps and the threshold.
#[pyfunction]
fn compute_exceedances<'py>(
    runtime: &Runtime,
    rows: PyReadonlyArray2<'py, i16>,
    filters: PyReadonlyArray2<'py, i64>,
) -> PyResult<Matrix<'py, i16>> {
    let filters = as_c_slice(&filters)?.as_chunks().0.iter();
    let filters: Vec<Filter> = filters
        .map(|&[d, a, b, c, threshold]| (d as _, [a as _, b as _, c as _], threshold as _))
        .collect();
    run_kernel(runtime, "convolutions", &rows, filters.len() as f64 / 20.0, |job, signals| {
        signal::compute_exceedances(job, signals, &filters)
    })
}

/// Returns the successor and the shift of each signal, interleaved in one flat array.
#[pyfunction]
fn find_successors<'py>(
    runtime: &Runtime,
    rows: Rows<'py>,
    max_shift: usize,
) -> PyResult<Vector<'py, i64>> {
    run_kernel(runtime, "overlaps", &rows, 2.0, |job, signals| {
        signal::find_successors(job, signals, max_shift)
    })
}

#[pyfunction]
fn compute_kurtosis<'py>(runtime: &Runtime, rows: Rows<'py>) -> PyResult<Vector<'py, f64>> {
    run_kernel(runtime, "kurtosis", &rows, 1.0, signal::compute_kurtosis)
}

#[pyfunction]
fn compute_smoothness_index<'py>(runtime: &Runtime, rows: Rows<'py>) -> PyResult<Vector<'py, f64>> {
    run_kernel(runtime, "smoothness", &rows, 1.0, signal::compute_smoothness_index)
}

#[pyfunction]
fn compute_permutation_entropy<'py>(
    runtime: &Runtime,
    rows: Rows<'py>,
    order: usize,
    delay: usize,
) -> PyResult<Vector<'py, f64>> {
    let cost = (order as f64).powi(2) / 8.0;
    run_kernel(runtime, "permutation entropy", &rows, cost, |job, signals| {
        signal::compute_permutation_entropy(job, signals, order, delay)
    })
}

#[pyfunction]
fn compute_fuzzy_entropy<'py>(
    runtime: &Runtime,
    rows: Rows<'py>,
    m: usize,
    tolerance: f64,
) -> PyResult<Vector<'py, f64>> {
    let cost = rows.shape()[1] as f64 * m as f64 / 2.0;
    run_kernel(runtime, "fuzzy entropy", &rows, cost, |job, signals| {
        signal::compute_fuzzy_entropy(job, signals, m, tolerance)
    })
}
