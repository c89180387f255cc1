//! Parents, δ and the ranking by γ.

use fastdpc_core::index::Queries;
use fastdpc_core::neighbors::{NearestCriteria, NearestPoints, find_nearest};
use fastdpc_core::peaks as core;
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{Vector, as_c_slice};
use crate::index::{Graph, Index};
use crate::runtime::Runtime;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(find_cluster_maxima, module)?)?;
    module.add_function(wrap_pyfunction!(find_parents, module)?)?;
    module.add_function(wrap_pyfunction!(find_nearest_denser, module)?)?;
    module.add_function(wrap_pyfunction!(select_top_gamma, module)?)
}

#[pyfunction]
#[pyo3(signature = (runtime, index, density, graph=None))]
fn find_parents<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    index: &Index,
    density: PyReadonlyArray1<f64>,
    graph: Option<&Graph>,
) -> PyResult<(Vector<'py, f64>, Vector<'py, u32>)> {
    let density = as_c_slice(&density)?;
    let graph = graph.map(|graph| index.check_graph(graph)).transpose()?;
    let kernel = |job: &_| core::find_parents(job, &index.0, density, None, graph);
    let parents =
        runtime.run(py, "Nearest denser rows", index.estimate_full_search_ns(), kernel)?;
    Ok((parents.costs.into_pyarray(py), parents.points.into_pyarray(py)))
}

/// Returns δ and the parent of each of the ascending `points`. The densest point has an infinite δ.
#[pyfunction]
fn find_nearest_denser<'py>(
    runtime: &Runtime,
    index: &Index,
    density: PyReadonlyArray1<'py, f64>,
    points: PyReadonlyArray1<u32>,
) -> PyResult<(Vector<'py, f64>, Vector<'py, u32>)> {
    let (py, density, points) = (density.py(), as_c_slice(&density)?, as_c_slice(&points)?);
    let (delta, parents): (Vec<_>, Vec<_>) =
        runtime.run(py, "Nearest denser rows", index.estimate_search_ns(points.len()), |job| {
            let mut nearest = NearestPoints::allocate(density.len())?;
            let criteria = NearestCriteria { density: Some(density), ..Default::default() };
            find_nearest(job, &index.0, Queries::Points(points), criteria, &mut nearest)?;
            Ok(points
                .iter()
                .map(|&i| (nearest.costs[i as usize], nearest.points[i as usize]))
                .unzip())
        })?;
    Ok((delta.into_pyarray(py), parents.into_pyarray(py)))
}

#[pyfunction]
fn select_top_gamma<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    index: &Index,
    density: PyReadonlyArray1<f64>,
    delta: PyReadonlyArray1<f64>,
    count: usize,
) -> PyResult<Vector<'py, u32>> {
    let (density, delta) = (as_c_slice(&density)?, as_c_slice(&delta)?);
    let kernel = |job: &_| core::select_top_gamma(job, &index.0, density, delta, count);
    Ok(runtime.run(py, "Centres", index.estimate_row_pass_ns(), kernel)?.into_pyarray(py))
}

/// Returns each cluster's point of highest value.
#[pyfunction]
fn find_cluster_maxima<'py>(
    runtime: &Runtime,
    index: &Index,
    values: PyReadonlyArray1<'py, f64>,
    labels: PyReadonlyArray1<u32>,
    cluster_count: usize,
) -> PyResult<Vector<'py, u32>> {
    let (py, values, labels) = (values.py(), as_c_slice(&values)?, as_c_slice(&labels)?);
    let kernel = |job: &_| core::find_cluster_maxima(job, &index.0, values, labels, cluster_count);
    Ok(runtime.run(py, "Centres", index.estimate_row_pass_ns(), kernel)?.into_pyarray(py))
}
