//! The grid kernels. Keys are `int64` in Python, which is NumPy's index type.

use bytemuck::{allocation::cast_vec, cast_slice};
use fastdpc_core::Job;
use fastdpc_core::grid::{
    self, Band, BinToCellMap, Bins, Candidate, PeakThresholds, TrialSettings,
};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1};
use pyo3::prelude::*;

use crate::arrays::{FloatMatrix, Matrix, Vector, as_c_slice, as_c_view};
use crate::error::to_python;
use crate::runtime::Runtime;

type Keys<'py> = PyReadonlyArray1<'py, i64>;
type Values<'py> = PyReadonlyArray1<'py, f64>;

/// Evaluates `$body` with the [`FloatMatrix`] `$rows` rebound to a view of its element type.
macro_rules! with_view {
    ($rows:ident => $body:expr) => {
        match &$rows {
            FloatMatrix::F64(array) => as_c_view(array).and_then(|$rows| $body),
            FloatMatrix::F32(array) => as_c_view(array).and_then(|$rows| $body),
        }
    };
}

fn as_unsigned<'a>(keys: &'a Keys) -> PyResult<&'a [u64]> {
    as_c_slice(keys).map(cast_slice)
}

/// The attributes of `fastdpc._grid.bins.Bins`.
#[derive(FromPyObject)]
struct BinsArgument<'py> {
    lower: Values<'py>,
    upper: Values<'py>,
    lengths: Values<'py>,
}

impl BinsArgument<'_> {
    fn to_bins(&self) -> PyResult<Bins> {
        Bins::new(as_c_slice(&self.lower)?, as_c_slice(&self.upper)?, as_c_slice(&self.lengths)?)
            .map_err(to_python)
    }
}

/// The attributes of `fastdpc._grid.band.Band` that define a [`BinToCellMap`].
#[derive(FromPyObject)]
struct BandArgument<'py> {
    bins: BinsArgument<'py>,
    shape: Vec<u64>,
    cell_offsets: Keys<'py>,
    keys: Keys<'py>,
}

impl BandArgument<'_> {
    fn to_map(&self) -> PyResult<BinToCellMap<'_>> {
        let (offsets, keys) = (as_unsigned(&self.cell_offsets)?, as_unsigned(&self.keys)?);
        BinToCellMap::new(self.bins.to_bins()?, &self.shape, offsets, keys).map_err(to_python)
    }
}

#[pyfunction]
fn compute_bounds<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    rows: FloatMatrix,
    weights: Option<Values>,
    fences: Option<PyReadonlyArray2<f64>>,
) -> PyResult<(Matrix<'py, f64>, bool)> {
    let weights = weights.as_ref().map(as_c_slice).transpose()?;
    let fences = fences.as_ref().map(as_c_view).transpose()?;
    let (bounds, is_finite) = with_view!(rows => runtime.run(py, "range", rows.len() as f64, |job| {
        grid::compute_bounds(job, rows, weights, fences)
    }))?;
    Ok((bounds.into_pyarray(py), is_finite))
}

#[pyfunction]
fn count_rows<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    bins: BinsArgument,
    rows: FloatMatrix,
    weights: Option<Values>,
) -> PyResult<(Vector<'py, i64>, Matrix<'py, f64>)> {
    let n_bins: f64 = as_c_slice(&bins.lengths)?.iter().product();
    let (bins, weights) = (bins.to_bins()?, weights.as_ref().map(as_c_slice).transpose()?);
    let (keys, sums) = with_view!(rows => {
        let count = |job: &_| grid::count_rows(job, &bins, rows, weights);
        let nanoseconds = 4.0 * rows.len() as f64 + 50.0 * n_bins.min(rows.nrows() as f64);
        runtime.run(py, "counting", nanoseconds, count)
    })?;
    Ok((cast_vec(keys).into_pyarray(py), sums.into_pyarray(py)))
}

/// Returns one histogram for each of the `factors`.
#[pyfunction]
fn merge_bins<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    shape: Vec<u64>,
    keys: Keys,
    sums: PyReadonlyArray2<f64>,
    factors: Vec<u64>,
) -> PyResult<Vec<(Vector<'py, i64>, Matrix<'py, f64>)>> {
    let (keys, sums) = (as_unsigned(&keys)?, as_c_view(&sums)?);
    let nanoseconds = 60.0 * (keys.len() * factors.len()) as f64;
    let histograms: Vec<_> = runtime.run(py, "merging", nanoseconds, |job| {
        let merge = |factor| grid::merge_bins(job, &shape, keys, sums, factor);
        job.map(factors, merge)?.into_iter().collect()
    })?;
    let to_arrays =
        |(keys, sums): grid::Counts| (cast_vec(keys).into_pyarray(py), sums.into_pyarray(py));
    Ok(histograms.into_iter().map(to_arrays).collect())
}

#[pyfunction]
fn apply_low_pass<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    shape: Vec<u64>,
    keys: Keys,
    values: Values,
    filter: Vec<f64>,
    max_cells: f64,
) -> PyResult<(Vec<u64>, Vector<'py, i64>, Vector<'py, f64>)> {
    let (keys, values) = (as_unsigned(&keys)?, as_c_slice(&values)?);
    let nanoseconds = 30.0 * max_cells.max(keys.len() as f64);
    let transform = |job: &Job| {
        let keys = job.tabulate(keys.len(), |cell| keys[cell])?;
        let values = job.tabulate(values.len(), |cell| values[cell])?;
        grid::apply_low_pass(job, Band { shape, keys, values }, &filter)
    };
    let band = runtime.run(py, "transform", nanoseconds, transform)?;
    Ok((band.shape, cast_vec(band.keys).into_pyarray(py), band.values.into_pyarray(py)))
}

#[pyfunction]
fn sum_cell_weights<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    band: BandArgument,
    bin_keys: Keys,
    weights: Values,
) -> PyResult<Vector<'py, f64>> {
    let (map, keys, weights) = (band.to_map()?, as_unsigned(&bin_keys)?, as_c_slice(&weights)?);
    let sum = |job: &_| map.sum_weights(job, keys, weights);
    Ok(runtime.run(py, "cell weights", 20.0 * keys.len() as f64, sum)?.into_pyarray(py))
}

#[pyfunction]
fn label_rows_by_cell(
    py: Python<'_>,
    runtime: &Runtime,
    band: BandArgument,
    cell_labels: PyReadonlyArray1<i32>,
    rows: FloatMatrix,
    mut labels: PyReadwriteArray1<i64>,
) -> PyResult<()> {
    let map = band.to_map()?;
    let (cell_labels, labels) = (as_c_slice(&cell_labels)?, labels.as_slice_mut()?);
    with_view!(rows => runtime.run(py, "labelling", 3.0 * rows.len() as f64, |job| {
        map.label_rows(job, cell_labels, rows, labels)
    }))
}

/// The lengths, keys and weights of a [`Candidate`], and the fields of its [`PeakThresholds`].
type CandidateArgument<'py> = (Values<'py>, Keys<'py>, Values<'py>, Vec<(f64, f64, f64)>);
/// The fields of a [`grid::Trial`].
type TrialOutput<'py> = (Vector<'py, i32>, i32, f64);

/// `max_cells` is an upper bound on the total number of cells of the transformed `candidates`.
#[pyfunction]
#[allow(clippy::too_many_arguments)]
fn run_grid_trials<'py>(
    py: Python<'py>,
    runtime: &Runtime,
    candidates: Vec<CandidateArgument>,
    filter: Vec<f64>,
    cell_offsets: Keys,
    sample: PyReadonlyArray2<f64>,
    max_cells: f64,
    max_cost: f64,
) -> PyResult<Vec<(f64, Vec<TrialOutput<'py>>)>> {
    let to_thresholds =
        |&(theta, min_prominence, min_weight)| PeakThresholds { theta, min_prominence, min_weight };
    let candidates = (candidates.iter())
        .map(|(lengths, keys, weights, thresholds)| {
            Ok(Candidate {
                lengths: as_c_slice(lengths)?,
                keys: as_unsigned(keys)?,
                weights: as_c_slice(weights)?,
                thresholds: thresholds.iter().map(to_thresholds).collect(),
            })
        })
        .collect::<PyResult<Vec<_>>>()?;
    let (cell_offsets, sample) = (as_unsigned(&cell_offsets)?, as_c_view(&sample)?);
    let settings = TrialSettings { filter: &filter, cell_offsets, sample: sample.view(), max_cost };
    let nanoseconds = 100.0 * max_cells * (sample.ncols() as f64).powi(2);
    let run = |job: &_| grid::run_trials(job, &candidates, &settings);
    let results = runtime.run(py, "grid search", nanoseconds, run)?.into_iter();
    let to_output = |trial: grid::Trial| {
        (trial.sample_labels.into_pyarray(py), trial.n_clusters, trial.clustered_weight)
    };
    Ok(results.map(|(cost, trials)| (cost, trials.into_iter().map(to_output).collect())).collect())
}

#[pyfunction]
fn compute_label_entropies(
    first: PyReadonlyArray1<i32>,
    second: PyReadonlyArray1<i32>,
    weights: Values,
) -> PyResult<[f64; 3]> {
    grid::compute_entropies(as_c_slice(&first)?, as_c_slice(&second)?, as_c_slice(&weights)?)
        .map_err(to_python)
}

/// The positive cells of a band. It caches its basins and saddles between labellings.
#[pyclass(frozen, module = "fastdpc._core")]
struct CellGraph(grid::CellGraph);

#[pymethods]
impl CellGraph {
    #[new]
    fn new(
        py: Python<'_>,
        runtime: &Runtime,
        shape: Vec<u64>,
        keys: Keys,
        values: Values,
    ) -> PyResult<Self> {
        let (keys, values) = (as_unsigned(&keys)?, as_c_slice(&values)?);
        let build = |job: &_| grid::CellGraph::new(job, &shape, keys, values);
        runtime.run(py, "indexing", 15.0 * keys.len() as f64, build).map(Self)
    }

    #[getter]
    fn get_cost(&self) -> f64 {
        self.0.cost
    }

    fn label_components<'py>(
        &self,
        py: Python<'py>,
        runtime: &Runtime,
        threshold: f64,
        cell_weights: Values,
        min_weight: f64,
    ) -> PyResult<Vector<'py, i32>> {
        let weights = as_c_slice(&cell_weights)?;
        let label = |job: &_| {
            Ok(grid::drop_small_clusters(
                self.0.label_components(job, threshold)?,
                weights,
                min_weight,
            ))
        };
        Ok(runtime.run(py, "components", 10.0 * self.0.cost, label)?.into_pyarray(py))
    }

    fn label_peaks<'py>(
        &self,
        py: Python<'py>,
        runtime: &Runtime,
        theta: f64,
        min_prominence: f64,
        cell_weights: Values,
        min_weight: f64,
    ) -> PyResult<Vector<'py, i32>> {
        let weights = as_c_slice(&cell_weights)?;
        let label = |job: &_| {
            Ok(grid::drop_small_clusters(
                self.0.label_peaks(job, theta, min_prominence)?,
                weights,
                min_weight,
            ))
        };
        Ok(runtime.run(py, "region growing", 10.0 * self.0.cost, label)?.into_pyarray(py))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(compute_bounds, module)?)?;
    module.add_function(wrap_pyfunction!(count_rows, module)?)?;
    module.add_function(wrap_pyfunction!(merge_bins, module)?)?;
    module.add_function(wrap_pyfunction!(apply_low_pass, module)?)?;
    module.add_function(wrap_pyfunction!(sum_cell_weights, module)?)?;
    module.add_function(wrap_pyfunction!(label_rows_by_cell, module)?)?;
    module.add_function(wrap_pyfunction!(run_grid_trials, module)?)?;
    module.add_function(wrap_pyfunction!(compute_label_entropies, module)?)?;
    module.add_class::<CellGraph>()
}
