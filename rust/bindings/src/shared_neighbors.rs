//! The stages of the shared-neighbour methods.

use fastdpc_core::peaks::find_parents;
use fastdpc_core::shared_neighbors::{self as core, Neighborhoods, Similarity};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Matrix, Vector, as_c_slice, as_c_view, collect_vector};
use crate::index::{Graph, Index};
use crate::runtime::Runtime;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<SharedNeighbors>()?;
    module.add_function(wrap_pyfunction!(compute_shared_counts, module)?)
}

/// One method's neighbour lists over an index, with their shared counts and the density.
#[pyclass(frozen, module = "fastdpc._core")]
struct SharedNeighbors {
    index: Py<Index>,
    similarity: Similarity,
    lists: Neighborhoods,
    counts: Vec<u32>,
    density: Vec<f64>,
}

fn estimate_overlap_ns(count: usize, size: usize) -> f64 {
    2.0 * count as f64 * (size as f64).powi(2)
}

#[pymethods]
impl SharedNeighbors {
    #[new]
    #[pyo3(signature = (runtime, index, graph, size, unit, method, count_duplicates, amplification=1.0))]
    #[expect(clippy::too_many_arguments)]
    fn new(
        runtime: &Runtime,
        index: Bound<'_, Index>,
        graph: &Graph,
        size: usize,
        unit: f64,
        method: &str,
        count_duplicates: bool,
        amplification: f64,
    ) -> PyResult<Self> {
        let similarity = match method {
            "snn" => Similarity::Snn,
            "skm" => Similarity::Skm { amplification },
            "idpc" => Similarity::Idpc,
            _ => return Err(PyValueError::new_err(format!("unknown method {method:?}"))),
        };
        let (py, core_index) = (index.py(), &index.get().0);
        let include_self = !matches!(similarity, Similarity::Idpc);
        let cost = estimate_overlap_ns(core_index.get_point_count(), size);
        let graph = index.get().check_graph(graph)?;
        let lists = runtime.run(py, "Neighbour lists", cost, |job| {
            Neighborhoods::new(job, core_index, graph, size, include_self, count_duplicates, unit)
        })?;
        let kernel = |job: &_| core::compute_density(job, &lists, similarity);
        let (counts, density) = runtime.run(py, "Density", cost, kernel)?;
        Ok(Self { index: index.unbind(), similarity, lists, counts, density })
    }

    /// Returns each point's density, δ and parent.
    fn compute_decision_graph<'py>(
        &self,
        py: Python<'py>,
        runtime: &Runtime,
    ) -> PyResult<(Vector<'py, f64>, Vector<'py, f64>, Vector<'py, u32>)> {
        let (index, lists) = (self.index.get(), &self.lists);
        let cost = index.estimate_full_search_ns();
        let parents = runtime.run(py, "Nearest denser rows", cost, |job| {
            let spread = match self.similarity {
                Similarity::Idpc => None,
                _ => Some(lists.compute_spreads(job)?),
            };
            find_parents(job, &index.0, &self.density, spread.as_deref(), Some(&lists.graph))
        })?;
        let density = collect_vector(py, self.density.iter().copied())?;
        Ok((density, parents.costs.into_pyarray(py), parents.points.into_pyarray(py)))
    }

    /// Runs the method's assignment. Points that it leaves unlabelled take their parent's label.
    fn assign_labels<'py>(
        &self,
        py: Python<'py>,
        runtime: &Runtime,
        parents: PyReadonlyArray1<u32>,
        centers: PyReadonlyArray1<u32>,
    ) -> PyResult<Vector<'py, u32>> {
        let (parents, centers) = (as_c_slice(&parents)?, as_c_slice(&centers)?);
        let (index, lists, counts) = (&self.index.get().0, &self.lists, &self.counts);
        let overlap_cost = estimate_overlap_ns(lists.get_point_count(), lists.graph.k);
        let cost = self.index.get().estimate_full_search_ns() + 4.0 * overlap_cost;
        let labels = runtime.run(py, "Assignment", cost, |job| {
            let mut labels = match self.similarity.get_min_shared_fraction() {
                Some(min) => core::assign_in_two_stages(job, index, lists, counts, min, centers)?,
                None => core::assign_by_similarity(job, index, lists, centers)?,
            };
            fastdpc_core::assign::label_by_parents(job, index, parents, centers, &mut labels)?;
            Ok(labels)
        })?;
        Ok(labels.into_pyarray(py))
    }
}

/// Returns the size of the intersection of `lists[i]` and `lists[lists[i, j]]` for each i and j.
#[pyfunction]
fn compute_shared_counts<'py>(
    runtime: &Runtime,
    lists: PyReadonlyArray2<'py, u32>,
) -> PyResult<Matrix<'py, u32>> {
    let (py, lists) = (lists.py(), as_c_view(&lists)?);
    let cost = estimate_overlap_ns(lists.nrows(), lists.ncols());
    let kernel = |job: &_| core::compute_shared_counts(job, lists);
    Ok(runtime.run(py, "Shared neighbours", cost, kernel)?.into_pyarray(py))
}
