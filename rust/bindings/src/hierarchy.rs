//! The stages of AutoDPC.

use std::num::NonZeroUsize;

use fastdpc_core::hierarchy::{
    self as core, AffinityGraph, BasinSource, Basins, Cut, GaussianMixture, MergeTree,
    MixtureParts, TestTree,
};
use fastdpc_core::peaks::find_parents;
use numpy::{
    IntoPyArray, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, ToPyArray, ndarray::Array2,
};
use pyo3::prelude::*;

use crate::arrays::{Matrix, Vector, as_c_slice, as_c_view};
use crate::error::to_python;
use crate::index::{Graph, Index};
use crate::partition::check_lengths;
use crate::runtime::Runtime;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<BasinGraph>()?;
    module.add_function(wrap_pyfunction!(choose_neighbor_count, module)?)?;
    module.add_function(wrap_pyfunction!(build_hierarchy, module)?)?;
    module.add_function(wrap_pyfunction!(compute_log_odds, module)?)?;
    module.add_function(wrap_pyfunction!(compute_context_features, module)?)?;
    module.add_function(wrap_pyfunction!(compute_subtree_maxima, module)?)?;
    module.add_function(wrap_pyfunction!(compute_split_margins, module)?)?;
    module.add_function(wrap_pyfunction!(label_by_cut, module)?)?;
    module.add_function(wrap_pyfunction!(plan_votes, module)?)?;
    module.add_function(wrap_pyfunction!(fit_mixture, module)?)?;
    module.add_function(wrap_pyfunction!(label_by_mixture, module)?)?;
    module.add_function(wrap_pyfunction!(label_components, module)?)?;
    module.add_function(wrap_pyfunction!(build_linkage, module)?)
}

#[pyfunction]
fn choose_neighbor_count(point_count: usize, is_one_dimensional: bool) -> usize {
    core::choose_neighbor_count(point_count, is_one_dimensional)
}

#[derive(FromPyObject)]
pub struct DecisionGraph<'py> {
    density: PyReadonlyArray1<'py, f64>,
    delta: PyReadonlyArray1<'py, f64>,
    parent: PyReadonlyArray1<'py, u32>,
}

impl DecisionGraph<'_> {
    pub fn as_slices(&self) -> PyResult<(&[f64], &[f64], &[u32])> {
        Ok((as_c_slice(&self.density)?, as_c_slice(&self.delta)?, as_c_slice(&self.parent)?))
    }
}

/// The fields of [`core::Sampling`].
#[derive(FromPyObject)]
pub struct Sampling(NonZeroUsize, usize);

impl Sampling {
    pub fn to_core(&self) -> core::Sampling {
        core::Sampling { stride: self.0, min_count: self.1 }
    }
}

#[pyclass(frozen, module = "fastdpc._core")]
struct BasinGraph(core::BasinGraph);

#[pymethods]
impl BasinGraph {
    /// Rebuilds the graph of a stored hierarchy.
    #[new]
    #[expect(clippy::too_many_arguments)]
    fn new(
        runtime: &Runtime,
        index: &Index,
        graph: &Graph,
        is_squared: bool,
        density: PyReadonlyArray1<f64>,
        peaks: PyReadonlyArray1<u32>,
        point_to_basin: PyReadonlyArray1<u32>,
        sampling: Sampling,
    ) -> PyResult<Self> {
        let (py, graph, density) = (density.py(), index.check_graph(graph)?, as_c_slice(&density)?);
        let (peaks, point_to_basin) = (peaks.to_vec()?, point_to_basin.to_vec()?);
        runtime.run(py, "Basins", 20.0 * graph.neighbors.len() as f64, |job| {
            index.0.check_point_count(density.len())?;
            index.0.check_point_count(point_to_basin.len())?;
            let affinities = AffinityGraph::new(job, &index.0, graph, is_squared)?;
            let source = BasinSource::Stored(Basins::from_labels(peaks, point_to_basin)?);
            Ok(Self(
                core::build_basin_graph(
                    job,
                    &index.0,
                    affinities,
                    density,
                    source,
                    sampling.to_core(),
                )?
                .0,
            ))
        })
    }

    fn get_point_to_basin<'py>(&self, py: Python<'py>) -> Vector<'py, u32> {
        self.0.point_to_basin.to_pyarray(py)
    }
}

#[derive(IntoPyObject)]
pub struct TreeArrays<'py> {
    peaks: Vector<'py, u32>,
    basins: BasinGraph,
    is_basin: Vector<'py, bool>,
    children: Matrix<'py, u32>,
    closest_basins: Matrix<'py, u32>,
    sizes: Vector<'py, u32>,
    weights: Vector<'py, f64>,
    merges: Vector<'py, u32>,
    gaps: Vector<'py, f64>,
    merge_features: Matrix<'py, f64>,
    top_tests: Vector<'py, u32>,
    node_features: Matrix<'py, f64>,
}

impl<'py> TreeArrays<'py> {
    pub fn new(py: Python<'py>, basins: core::BasinGraph, tree: MergeTree) -> Self {
        Self {
            peaks: basins.peaks.to_pyarray(py),
            basins: BasinGraph(basins),
            is_basin: tree.is_basin.into_pyarray(py),
            children: Array2::from(tree.children).into_pyarray(py),
            closest_basins: Array2::from(tree.closest_basins).into_pyarray(py),
            sizes: tree.sizes.into_pyarray(py),
            weights: tree.weights.into_pyarray(py),
            merges: tree.tests.merges.into_pyarray(py),
            gaps: tree.tests.gaps.into_pyarray(py),
            merge_features: Array2::from(tree.tests.merge_features).into_pyarray(py),
            top_tests: tree.tests.top_tests.into_pyarray(py),
            node_features: Array2::from(tree.tests.node_features).into_pyarray(py),
        }
    }
}

type DecisionArrays<'py> = (Vector<'py, f64>, Vector<'py, f64>, Vector<'py, u32>);

/// Computes everything that does not depend on the cut: the density, δ and the parents, and the tree.
#[pyfunction]
fn build_hierarchy<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    index: &Index,
    graph: &Graph,
    is_squared: bool,
    max_leaf_size: usize,
    sampling: Sampling,
) -> PyResult<(DecisionArrays<'py>, TreeArrays<'py>)> {
    let graph = index.check_graph(graph)?;
    let cost = index.estimate_full_search_ns() + 50.0 * graph.neighbors.len() as f64;
    let (density, parents, basins, tree) = runtime.run(py, "Hierarchy", cost, |job| {
        let affinities = AffinityGraph::new(job, &index.0, graph, is_squared)?;
        let (density, source) =
            (affinities.compute_density(job)?, BasinSource::MaxLeafSize(max_leaf_size));
        let (basins, nodes) = core::build_basin_graph(
            job,
            &index.0,
            affinities,
            &density,
            source,
            sampling.to_core(),
        )?;
        let parents = find_parents(job, &index.0, &density, None, Some(graph))?;
        let tree = core::build_merge_tree(
            job,
            &index.0,
            (&density, &parents.costs, &parents.points),
            &basins,
            nodes,
        )?;
        Ok((density, parents, basins, tree))
    })?;
    let [density, delta] = [density, parents.costs].map(|values| values.into_pyarray(py));
    Ok(((density, delta, parents.points.into_pyarray(py)), TreeArrays::new(py, basins, tree)))
}

#[pyfunction]
fn compute_log_odds<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    features: PyReadonlyArray2<f64>,
    coefficients: PyReadonlyArray2<f64>,
) -> PyResult<Vector<'py, f64>> {
    let (features, coefficients) = (as_c_view(&features)?, as_c_view(&coefficients)?);
    let kernel = |job: &_| core::compute_log_odds(job, features, coefficients);
    let cost = 0.1 * features.nrows() as f64 * coefficients.len() as f64;
    Ok(runtime.run(py, "Regression", cost, kernel)?.into_pyarray(py))
}

#[pyfunction]
fn compute_context_features<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    top_tests: PyReadonlyArray1<u32>,
    sizes: PyReadonlyArray1<f64>,
    log_odds: PyReadonlyArray1<f64>,
    gaps: PyReadonlyArray1<f64>,
    features: PyReadonlyArray2<f64>,
) -> PyResult<Matrix<'py, f64>> {
    let tree = TestTree {
        top_tests: as_c_slice(&top_tests)?,
        sizes: as_c_slice(&sizes)?,
        log_odds: as_c_slice(&log_odds)?,
        gaps: as_c_slice(&gaps)?,
        features: as_c_view(&features)?,
    };
    let kernel = |job: &_| core::compute_context_features(job, &tree);
    Ok(runtime.run(py, "Context", 200.0 * tree.sizes.len() as f64, kernel)?.into_pyarray(py))
}

/// Runs a pass over the tree `children`, which has one of `values` for each node.
fn run_tree_pass<'py>(
    py: Python<'py>,
    children: PyReadonlyArray2<u32>,
    values: PyReadonlyArray1<f64>,
    pass: fn(&[[u32; 2]], &[f64]) -> Vec<f64>,
) -> PyResult<Vector<'py, f64>> {
    let (children, values) = (as_c_view(&children)?, as_c_slice(&values)?);
    let result = py.detach(|| core::as_tree(children, values.len()).map(|tree| pass(tree, values)));
    Ok(result.map_err(to_python)?.into_pyarray(py))
}

#[pyfunction]
fn compute_subtree_maxima<'py>(
    py: Python<'py>,
    children: PyReadonlyArray2<u32>,
    values: PyReadonlyArray1<f64>,
) -> PyResult<Vector<'py, f64>> {
    run_tree_pass(py, children, values, core::compute_subtree_maxima)
}

#[pyfunction]
fn compute_split_margins<'py>(
    py: Python<'py>,
    children: PyReadonlyArray2<u32>,
    values: PyReadonlyArray1<f64>,
) -> PyResult<Vector<'py, f64>> {
    run_tree_pass(py, children, values, core::compute_split_margins)
}

#[derive(FromPyObject)]
struct CutArrays<'py> {
    basins: Bound<'py, BasinGraph>,
    closest_basins: PyReadonlyArray2<'py, u32>,
    extra_centers: PyReadonlyArray1<'py, u32>,
    min_weight: f64,
    children: Option<PyReadonlyArray2<'py, u32>>,
    sizes: PyReadonlyArray1<'py, u32>,
    weights: PyReadonlyArray1<'py, f64>,
}

impl CutArrays<'_> {
    fn as_cut(&self) -> PyResult<Cut<'_>> {
        let children = self.children.as_ref().map(as_c_view).transpose()?;
        Ok(Cut {
            closest_basins: as_c_view(&self.closest_basins)?,
            extra_centers: as_c_slice(&self.extra_centers)?,
            min_weight: self.min_weight,
            tree: children.zip(Some(as_c_slice(&self.weights)?)),
            sizes: as_c_slice(&self.sizes)?,
        })
    }
}

fn count_clusters(labels: &[u32]) -> usize {
    labels.iter().max().map_or(0, |&max| max as usize + 1)
}

#[pyfunction]
fn plan_votes(cut: CutArrays, labels: PyReadonlyArray1<u32>) -> PyResult<core::VotePlan> {
    let (basins, labels) = (&cut.basins.get().0, as_c_slice(&labels)?);
    check_lengths([labels.len()], basins.point_to_basin.len()).map_err(to_python)?;
    Ok(cut.as_cut()?.plan_votes(basins, labels, count_clusters(labels)))
}

/// Returns the mixture that refines the labels after the votes, if the metric permits one.
#[pyfunction]
fn fit_mixture(
    runtime: &Runtime,
    index: &Index,
    density: PyReadonlyArray1<f64>,
    cut: CutArrays,
    labels: PyReadonlyArray1<u32>,
) -> PyResult<Option<MixtureParts>> {
    let (py, density, labels) = (density.py(), as_c_slice(&density)?, as_c_slice(&labels)?);
    let (basins, cut) = (&cut.basins.get().0, cut.as_cut()?);
    runtime.run(py, "Mixture", 100.0 * labels.len() as f64, |job| {
        for count in [density.len(), labels.len(), basins.point_to_basin.len()] {
            index.0.check_point_count(count)?;
        }
        Ok(cut
            .fit_mixture(job, &index.0, basins, density, labels, count_clusters(labels))?
            .map(GaussianMixture::into_parts))
    })
}

/// Returns the most probable label of each point of any index in the same space as `mixture`.
#[pyfunction]
fn label_by_mixture<'py>(
    runtime: &Runtime,
    index: &Index,
    mixture: MixtureParts,
    labels: PyReadonlyArray1<'py, u32>,
) -> PyResult<Vector<'py, u32>> {
    let (py, labels) = (labels.py(), as_c_slice(&labels)?);
    let assigned = runtime.run(py, "Mixture", 50.0 * labels.len() as f64, |job| {
        index.0.check_point_count(labels.len())?;
        GaussianMixture::from_parts(mixture).assign_labels(job, &index.0, labels)
    })?;
    Ok(assigned.into_pyarray(py))
}

/// Returns the centres and each point's label. Without `graph`, the borders are those of basins.
#[pyfunction]
fn label_by_cut<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    index: &Index,
    graph: Option<&Graph>,
    decision_graph: DecisionGraph,
    cut: CutArrays,
) -> PyResult<(Vector<'py, u32>, Vector<'py, u32>)> {
    let (graph, basins) =
        (graph.map(|graph| index.check_graph(graph)).transpose()?, &cut.basins.get().0);
    let decision_graph = decision_graph.as_slices()?;
    let cut = cut.as_cut()?;
    let cost = 8.0 * (basins.scale.k * basins.point_to_basin.len()) as f64;
    let (centers, labels) = runtime.run(py, "Assignment", cost, |job| {
        let (centers, labels) = core::label_basins(job, &index.0, basins, decision_graph, &cut)?;
        let Some(graph) = graph.filter(|_| centers.len() > 1) else { return Ok((centers, labels)) };
        let affinities = AffinityGraph::from_basins(job, &index.0, graph, basins)?;
        let labels = core::refine_labels(
            job,
            (&index.0, &affinities),
            basins,
            decision_graph.0,
            &cut,
            &centers,
            labels,
        )?;
        Ok((centers, labels))
    })?;
    Ok((centers.into_pyarray(py), labels.into_pyarray(py)))
}

#[pyfunction]
fn label_components<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    edges: PyReadonlyArray2<u32>,
    node_count: u32,
) -> PyResult<Vector<'py, u32>> {
    let edges = as_c_view(&edges)?;
    let kernel = |job: &_| core::label_components(job, edges, node_count as usize);
    Ok(runtime.run(py, "Components", 10.0 * edges.nrows() as f64, kernel)?.into_pyarray(py))
}

#[pyfunction]
fn build_linkage<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    edges: PyReadonlyArray2<u32>,
    heights: PyReadonlyArray1<f64>,
) -> PyResult<Matrix<'py, f64>> {
    let (edges, heights) = (as_c_view(&edges)?, as_c_slice(&heights)?);
    let kernel = |job: &_| core::build_linkage(job, edges, heights);
    Ok(runtime.run(py, "Linkage", 30.0 * edges.nrows() as f64, kernel)?.into_pyarray(py))
}
