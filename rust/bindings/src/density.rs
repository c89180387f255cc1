//! Densities and cutoffs.

use fastdpc_core::density::{self as core, CountingUnit};
use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::arrays::Vector;
use crate::index::{Graph, Index};
use crate::runtime::Runtime;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("GAUSSIAN_RADIUS_FACTOR", core::GAUSSIAN_RADIUS_FACTOR)?;
    module.add_function(wrap_pyfunction!(compute_cutoff_density, module)?)?;
    module.add_function(wrap_pyfunction!(compute_gaussian_density, module)?)?;
    module.add_function(wrap_pyfunction!(estimate_gaussian_terms, module)?)?;
    module.add_function(wrap_pyfunction!(compute_knn_density, module)?)?;
    module.add_function(wrap_pyfunction!(compute_distance_quantile, module)?)
}

fn get_counting_unit(count_duplicates: bool) -> CountingUnit {
    if count_duplicates { CountingUnit::Rows } else { CountingUnit::Points }
}

#[pyfunction]
fn compute_cutoff_density<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    index: &Index,
    cutoff: f64,
) -> PyResult<Vector<'py, f64>> {
    let kernel = |job: &_| core::compute_cutoff_density(job, &index.0, cutoff);
    Ok(runtime.run(py, "Density", index.estimate_full_search_ns(), kernel)?.into_pyarray(py))
}

#[pyfunction]
fn compute_gaussian_density<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    index: &Index,
    cutoff: f64,
) -> PyResult<Vector<'py, f64>> {
    let kernel = |job: &_| core::compute_gaussian_density(job, &index.0, cutoff);
    Ok(runtime.run(py, "Density", index.estimate_full_search_ns(), kernel)?.into_pyarray(py))
}

/// Estimates the mean number of terms in a point's Gaussian sum.
#[pyfunction]
fn estimate_gaussian_terms(
    py: Python<'_>,
    runtime: &Runtime,
    index: &Index,
    cutoff: f64,
) -> PyResult<f64> {
    let radius = core::GAUSSIAN_RADIUS_FACTOR * cutoff;
    let kernel = |job: &_| core::estimate_points_within(job, &index.0, radius);
    runtime.run(py, "Choosing the density", index.estimate_search_ns(128), kernel)
}

#[pyfunction]
fn compute_knn_density<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    index: &Index,
    graph: &Graph,
    k: usize,
    count_duplicates: bool,
) -> PyResult<Vector<'py, f64>> {
    let (graph, unit) = (index.check_graph(graph)?, get_counting_unit(count_duplicates));
    let kernel = |job: &_| core::compute_knn_density(job, &index.0, graph, k, unit);
    Ok(runtime.run(py, "Density", 3.0 * graph.neighbors.len() as f64, kernel)?.into_pyarray(py))
}

#[pyfunction]
fn compute_distance_quantile(
    py: Python<'_>,
    runtime: &Runtime,
    index: &Index,
    fraction: f64,
    count_duplicates: bool,
) -> PyResult<f64> {
    let unit = get_counting_unit(count_duplicates);
    let kernel = |job: &_| core::compute_distance_quantile(job, &index.0, fraction, unit);
    runtime.run(py, "Cutoff", index.estimate_full_search_ns(), kernel)
}
