//! The stages of a distributed fit. The points of a partition are its own, followed by its ghosts.

use bytemuck::Pod;
use fastdpc_core::density::{self, CountingUnit};
use fastdpc_core::hierarchy::{
    self as core, AffinityGraph, Basins, Contraction, GroupGraph, LeafRule, PointGraph, Samples,
};
use fastdpc_core::index::Rows;
use fastdpc_core::neighbors::KnnGraph;
use fastdpc_core::util::memory::{allocate_zeroed, into_matrix};
use fastdpc_core::{Job, Result, require};
use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::arrays::{FloatMatrix, Matrix, Vector, as_c_slice};
use crate::error::to_python;
use crate::hierarchy::{DecisionGraph, Sampling, TreeArrays};
use crate::index::Index;
use crate::runtime::Runtime;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<LocalGraph>()?;
    module.add_function(wrap_pyfunction!(measure_radii, module)?)?;
    module.add_function(wrap_pyfunction!(find_denser_neighbors, module)?)?;
    module.add_function(wrap_pyfunction!(convert_mean_squares, module)?)?;
    module.add_function(wrap_pyfunction!(join_partitions, module)?)?;
    module.add_function(wrap_pyfunction!(select_samples, module)?)?;
    module.add_function(wrap_pyfunction!(build_tree_of_leaves, module)?)
}

/// The arguments of [`core::Scale::new`].
#[derive(FromPyObject)]
struct Scale(usize, bool, f64, f64, f64);

impl Scale {
    fn to_core(&self) -> core::Scale {
        core::Scale::new(self.0, self.1, self.2, self.3, self.4)
    }
}

/// The densities of points, and the rows whose lexicographic order resolves ties between them.
#[derive(FromPyObject)]
struct DensityOrder<'py>(PyReadonlyArray1<'py, f64>, FloatMatrix<'py>);

impl DensityOrder<'_> {
    fn to_comparator(
        &self,
        count: usize,
    ) -> PyResult<impl Fn(u32, u32) -> std::cmp::Ordering + Sync> {
        let (density, rows): (_, Rows) = (as_c_slice(&self.0)?, self.1.as_rows()?);
        check_lengths([density.len(), rows.get_row_count()], count).map_err(to_python)?;
        Ok(move |a: u32, b: u32| {
            let (a, b) = (a as usize, b as usize);
            density[b].total_cmp(&density[a]).then_with(|| rows.compare_rows(a, b))
        })
    }
}

pub(crate) fn check_lengths<const N: usize>(lengths: [usize; N], count: usize) -> Result<()> {
    require!(lengths == [count; N], "expected arrays of length {count}, got {lengths:?}");
    Ok(())
}

fn check_indices(indices: impl Iterator<Item = u32>, count: usize) -> Result<()> {
    let max = indices.max();
    require!(
        max.is_none_or(|max| (max as usize) < count),
        "index {max:?} is out of range 0..{count}"
    );
    Ok(())
}

/// Returns records as the rows of a matrix of words, which NumPy can index and Dask can transfer.
fn to_words<'py, T: Pod>(py: Python<'py>, records: &[T]) -> Matrix<'py, u32> {
    into_matrix(bytemuck::cast_slice(records).to_vec(), records.len(), size_of::<T>() / 4)
        .into_pyarray(py)
}

/// Concatenates results of [`to_words`].
fn from_words<T: Pod>(matrices: Vec<PyReadonlyArray2<u32>>) -> PyResult<Vec<T>> {
    let count = matrices.iter().map(|matrix| matrix.as_array().nrows()).sum();
    let mut records = allocate_zeroed(count).map_err(to_python)?;
    let mut words: &mut [u32] = bytemuck::cast_slice_mut(&mut records);
    let word_count = matrices.iter().map(|matrix| matrix.as_array().len()).sum();
    check_lengths([word_count], words.len()).map_err(to_python)?;
    for matrix in matrices {
        let part = as_c_slice(&matrix)?;
        words.split_off_mut(..part.len()).expect("the length is checked").copy_from_slice(part);
    }
    Ok(records)
}

/// The parts of the nodes and of the links of a graph without external targets.
#[derive(FromPyObject)]
struct GroupArrays<'py>(Bound<'py, PyList>, Bound<'py, PyList>);

impl GroupArrays<'_> {
    /// Empties the list of links, which are most of a client's memory.
    fn take_graph(&self) -> PyResult<GroupGraph> {
        let nodes = from_words(self.0.extract()?)?;
        let links = self.1.extract()?;
        self.1.call_method0("clear")?;
        let graph = GroupGraph { nodes, links: from_words(links)? };
        let ends = graph.links.iter().map(|link| link.source.max(link.target));
        check_indices(ends, graph.nodes.len()).map_err(to_python)?;
        Ok(graph)
    }
}

#[derive(IntoPyObject)]
struct ContractionArrays<'py> {
    nodes: Matrix<'py, u32>,
    /// The first two columns are the source and the target.
    links: Matrix<'py, u32>,
    sizes: Vector<'py, u32>,
    peaks: Vector<'py, u32>,
    labels: Vector<'py, u32>,
}

impl<'py> ContractionArrays<'py> {
    fn new(py: Python<'py>, Contraction { graph, peaks, labels }: Contraction) -> Self {
        Self {
            nodes: to_words(py, &graph.nodes),
            links: to_words(py, &graph.links),
            sizes: graph.get_sizes().into_pyarray(py),
            peaks: peaks.into_pyarray(py),
            labels: labels.into_pyarray(py),
        }
    }
}

/// Returns each point's mean edge length, and the sum of the distance ratios.
#[pyfunction]
fn measure_radii<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    distances: PyReadonlyArray2<f64>,
    is_squared: bool,
) -> PyResult<(Vector<'py, f64>, f64)> {
    let (count, distances) = (distances.as_array().nrows(), as_c_slice(&distances)?);
    let (radii, ratio_sum) = runtime.run(py, "Radii", 3.0 * distances.len() as f64, |job| {
        let k = distances.len() / count.max(1);
        core::measure_radii(job, [count, k], is_squared, |points, output| {
            output.copy_from_slice(&distances[points.start * k..points.end * k])
        })
    })?;
    Ok((radii.into_pyarray(py), ratio_sum))
}

/// Returns the distance to each own point's first denser neighbour, and the id of that neighbour.
/// The id is −1 if there is none, or if an equally dense neighbour precedes it.
#[pyfunction]
fn find_denser_neighbors<'py>(
    runtime: &Runtime,
    distances: PyReadonlyArray2<'py, f64>,
    neighbors: PyReadonlyArray2<u32>,
    density: PyReadonlyArray1<f64>,
    ids: PyReadonlyArray1<i64>,
) -> PyResult<(Vector<'py, f64>, Vector<'py, i64>)> {
    let (py, (count, k)) = (distances.py(), distances.as_array().dim());
    let (distances, neighbors) = (as_c_slice(&distances)?, as_c_slice(&neighbors)?);
    let (density, ids) = (as_c_slice(&density)?, as_c_slice(&ids)?);
    let (delta, parents) = runtime.run(py, "Parents", 30.0 * count as f64, |job| {
        check_lengths([neighbors.len()], distances.len())?;
        check_lengths([ids.len(), density.len().max(count)], density.len())?;
        check_indices(neighbors.iter().copied(), density.len())?;
        let find_edge = |point: usize| {
            let get_density = |edge: usize| density[neighbors[edge] as usize];
            let edge =
                (point * k..(point + 1) * k).find(|&edge| get_density(edge) >= density[point]);
            edge.filter(|&edge| get_density(edge) > density[point])
        };
        let edges = job.tabulate(count, |point| find_edge(point).unwrap_or(usize::MAX))?;
        let delta = job.tabulate(count, |i| distances.get(edges[i]).copied().unwrap_or(0.0))?;
        let parents = job.tabulate(count, |i| {
            neighbors.get(edges[i]).map_or(-1, |&other| ids[other as usize])
        })?;
        Ok((delta, parents))
    })?;
    Ok((delta.into_pyarray(py), parents.into_pyarray(py)))
}

#[pyfunction]
fn convert_mean_squares<'py>(
    runtime: &Runtime,
    means: PyReadonlyArray1<'py, f64>,
    median: f64,
) -> PyResult<Vector<'py, f64>> {
    let (py, means) = (means.py(), as_c_slice(&means)?);
    let kernel = |job: &_| density::convert_mean_squares(job, means, median);
    Ok(runtime.run(py, "Density", 10.0 * means.len() as f64, kernel)?.into_pyarray(py))
}

/// The neighbour graph of a partition. A ghost without a list of neighbours is its own neighbour.
#[pyclass(frozen, module = "fastdpc._core")]
struct LocalGraph {
    graph: KnnGraph,
    radii: Vec<f64>,
    weights: Option<Vec<f64>>,
    scale: core::Scale,
}

/// Returns the first `k` columns of `matrix`, with capacity for `count` rows.
fn copy_columns<T: Pod + numpy::Element>(
    matrix: &PyReadonlyArray2<T>,
    [count, k]: [usize; 2],
) -> PyResult<Vec<T>> {
    let mut values = allocate_zeroed(count * k).map_err(to_python)?;
    values.clear();
    match matrix.as_array().ncols() {
        width if width <= k => values.extend_from_slice(as_c_slice(matrix)?),
        width => as_c_slice(matrix)?.chunks(width).for_each(|row| values.extend(&row[..k])),
    }
    Ok(values)
}

impl LocalGraph {
    /// Runs `kernel`, which takes about `edge_ns` nanoseconds for each edge.
    fn run<T: Send>(
        &self,
        (py, runtime): (Python<'_>, &Runtime),
        edge_ns: f64,
        kernel: impl FnOnce(&Job, &AffinityGraph) -> Result<T> + Send,
    ) -> PyResult<T> {
        runtime.run(py, "Partition", edge_ns * self.graph.neighbors.len() as f64, |job| {
            let weights = self.weights.as_deref();
            kernel(
                job,
                &AffinityGraph::from_radii(
                    job,
                    &self.graph,
                    self.radii.clone(),
                    weights,
                    self.scale,
                )?,
            )
        })
    }
}

#[pymethods]
impl LocalGraph {
    /// `distances` and `neighbors` cover the own points, and `scale.k` of their columns count.
    #[new]
    fn new(
        distances: PyReadonlyArray2<f64>,
        neighbors: PyReadonlyArray2<u32>,
        radii: PyReadonlyArray1<f64>,
        weights: Option<PyReadonlyArray1<f64>>,
        scale: Scale,
    ) -> PyResult<Self> {
        let (radii, scale) = (radii.to_vec()?, scale.to_core());
        let (count, k) = (radii.len(), scale.k);
        let mut distances = copy_columns(&distances, [count, k])?;
        let mut neighbors = copy_columns(&neighbors, [count, k])?;
        distances.resize(distances.len().max(count * k), 1.0);
        for ghost in neighbors.len() / k.max(1)..count {
            neighbors.extend(std::iter::repeat_n(ghost as u32, k));
        }
        let weights = weights.map(|weights| weights.to_vec()).transpose()?;
        check_lengths(
            [distances.len(), neighbors.len(), k * weights.as_ref().map_or(count, Vec::len)],
            k * count,
        )
        .and(check_indices(neighbors.iter().copied(), count))
        .map_err(to_python)?;
        Ok(Self {
            graph: KnnGraph { query_count: count, k, neighbors, distances }.into_graph(None),
            radii,
            weights,
            scale,
        })
    }

    /// Returns the mean squared distances of DPC's kNN density, after multiplying them by `factor`.
    fn compute_mean_squares<'py>(
        &self,
        py: Python<'py>,
        runtime: &Runtime,
        factor: f64,
        count_duplicates: bool,
    ) -> PyResult<Vector<'py, f64>> {
        let unit = if count_duplicates { CountingUnit::Rows } else { CountingUnit::Points };
        let (graph, weights) = (&self.graph, self.weights.as_deref());
        let means = self.run((py, runtime), 3.0, |job, _| {
            density::compute_mean_squares(job, graph, weights, factor, graph.k, unit)
        })?;
        Ok(means.into_pyarray(py))
    }

    /// Returns AutoDPC's density, the log radii and the sample keys. The last two are wrong for ghosts.
    fn measure_points<'py>(
        &self,
        py: Python<'py>,
        runtime: &Runtime,
    ) -> PyResult<(Vector<'py, f64>, Matrix<'py, u32>, Vector<'py, f64>)> {
        let (density, log_radii, keys) = self.run((py, runtime), 5.0, |job, affinities| {
            let density = affinities.compute_density(job)?;
            let log_radii = affinities.compute_log_radii(job, &density)?;
            let keys = job.tabulate(density.len(), |i| core::compute_sample_key(&self.graph, i))?;
            Ok((density, log_radii, keys))
        })?;
        Ok((density.into_pyarray(py), to_words(py, &log_radii), keys.into_pyarray(py)))
    }

    /// Contracts the own points, of which other partitions refer to those that `is_exported`. Also
    /// returns for each group the label of the ghost to which its peak ascends, or else its own.
    #[expect(clippy::too_many_arguments)]
    fn contract<'py>(
        &self,
        py: Python<'py>,
        runtime: &Runtime,
        order: DensityOrder,
        log_radii: PyReadonlyArray2<u32>,
        is_exported: PyReadonlyArray1<bool>,
        max_leaf_size: usize,
        point_count: usize,
    ) -> PyResult<(ContractionArrays<'py>, Vector<'py, u32>)> {
        let (count, density) = (self.radii.len(), as_c_slice(&order.0)?);
        let (compare, log_radii) = (&order.to_comparator(count)?, from_words(vec![log_radii])?);
        let is_exported = as_c_slice(&is_exported)?;
        let (contraction, ascents) = self.run((py, runtime), 50.0, |job, affinities| {
            check_lengths([log_radii.len(), is_exported.len().max(count)], count)?;
            let points = PointGraph { affinities, density, log_radii: &log_radii };
            let basins = Basins::find(job, affinities, compare, count - is_exported.len())?;
            let rule = LeafRule::new(max_leaf_size, point_count, &self.scale);
            let contraction = rule.contract_points(job, &points, basins, compare, is_exported)?;
            let get_label = |&peak: &u32| {
                contraction.labels
                    [core::find_ascent(affinities, compare, peak).unwrap_or(peak) as usize]
            };
            let ascents = Vec::from_iter(contraction.peaks.iter().map(get_label));
            Ok((contraction, ascents))
        })?;
        Ok((ContractionArrays::new(py, contraction), ascents.into_pyarray(py)))
    }

    /// Returns the label that the neighbours of each point vote for.
    fn vote<'py>(
        &self,
        runtime: &Runtime,
        labels: PyReadonlyArray1<'py, u32>,
        factors: Vec<f64>,
    ) -> PyResult<Vector<'py, u32>> {
        let (py, labels) = (labels.py(), as_c_slice(&labels)?);
        let voted = self.run((py, runtime), 3.0, |job, affinities| {
            check_lengths([labels.len()], self.radii.len())?;
            core::vote_on_borders(job, affinities, labels, &factors)
        })?;
        Ok(voted.into_pyarray(py))
    }
}

/// Contracts the groups of all partitions to leaves. `order` and `ascents` have one entry for each
/// group, and the resulting peaks are group indices.
#[pyfunction]
#[expect(clippy::too_many_arguments)]
fn join_partitions<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    groups: GroupArrays,
    order: DensityOrder,
    ascents: PyReadonlyArray1<u32>,
    scale: Scale,
    max_leaf_size: usize,
    point_count: usize,
) -> PyResult<ContractionArrays<'py>> {
    let (graph, ascents) = (groups.take_graph()?, as_c_slice(&ascents)?);
    let compare = &order.to_comparator(graph.nodes.len())?;
    let rule = LeafRule::new(max_leaf_size, point_count, &scale.to_core());
    let leaves = runtime.run(py, "Leaves", 200.0 * graph.links.len() as f64, |job| {
        check_lengths([ascents.len()], graph.nodes.len())?;
        check_indices(ascents.iter().copied(), ascents.len())?;
        rule.join_partitions(job, graph, ascents, compare)
    })?;
    Ok(ContractionArrays::new(py, leaves))
}

/// Returns the points of a partition that may be samples of their leaves, which have `sizes`.
#[pyfunction]
fn select_samples<'py>(
    runtime: &Runtime,
    order: DensityOrder,
    point_to_leaf: PyReadonlyArray1<'py, u32>,
    keys: PyReadonlyArray1<f64>,
    sizes: PyReadonlyArray1<u32>,
    sampling: Sampling,
) -> PyResult<Vector<'py, u32>> {
    let (py, leaves) = (point_to_leaf.py(), as_c_slice(&point_to_leaf)?);
    let (keys, sizes) = (as_c_slice(&keys)?, as_c_slice(&sizes)?);
    let compare = &order.to_comparator(keys.len())?;
    let samples = runtime.run(py, "Samples", 20.0 * keys.len() as f64, |job| {
        check_lengths([leaves.len()], keys.len())?;
        check_indices(leaves.iter().copied(), sizes.len())?;
        Samples::select(job, leaves, (sizes, sampling.to_core()), |point| keys[point], compare)
    })?;
    Ok(samples.points.into_pyarray(py))
}

/// As `build_hierarchy`, from the leaves of `join_partitions` and an index of their peaks and
/// possible samples.
#[pyfunction]
#[expect(clippy::too_many_arguments)]
fn build_tree_of_leaves<'py>(
    runtime: &Runtime,
    index: &Index,
    decision_graph: DecisionGraph,
    leaves: GroupArrays,
    peaks: PyReadonlyArray1<'py, u32>,
    point_to_leaf: PyReadonlyArray1<u32>,
    keys: PyReadonlyArray1<f64>,
    sampling: Sampling,
    scale: Scale,
) -> PyResult<TreeArrays<'py>> {
    let (py, graph, keys) = (peaks.py(), leaves.take_graph()?, as_c_slice(&keys)?);
    let decision_graph @ (density, delta, parents) = decision_graph.as_slices()?;
    let basins =
        Basins::from_labels(peaks.to_vec()?, point_to_leaf.to_vec()?).map_err(to_python)?;
    let (basins, tree) = runtime.run(py, "Hierarchy", 500.0 * graph.links.len() as f64, |job| {
        index.0.check_decision_graph(density, delta, parents)?;
        let leaves = basins.with_graph(graph);
        check_lengths([leaves.labels.len(), keys.len()], density.len())?;
        check_lengths([leaves.peaks.len()], leaves.graph.nodes.len())?;
        let compare = &|a: u32, b: u32| index.0.compare_descending(density, a as usize, b as usize);
        let (basins, nodes) = core::BasinGraph::new(
            job,
            leaves,
            scale.to_core(),
            compare,
            sampling.to_core(),
            |i| keys[i],
        )?;
        core::build_merge_tree(job, &index.0, decision_graph, &basins, nodes)
            .map(|tree| (basins, tree))
    })?;
    Ok(TreeArrays::new(py, basins, tree))
}
