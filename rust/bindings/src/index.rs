//! The neighbour index and its graph as Python objects.

use fastdpc_core::index::{self as core, Accuracy, CsrMatrix, Metric, Rows, Values};
use fastdpc_core::neighbors::{KnnGraph, build_knn_graph};
use fastdpc_core::{Job, peaks};
use numpy::{IntoPyArray, PyReadonlyArray1, prelude::*};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{FloatMatrix, Matrix, Vector, as_c_slice, as_c_view, collect_vector};
use crate::error::to_python;
use crate::runtime::Runtime;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Index>()?;
    module.add_class::<Graph>()
}

impl FloatMatrix<'_> {
    pub fn as_rows(&self) -> PyResult<Rows<'_>> {
        match self {
            Self::F64(array) => Rows::from_view(as_c_view(array)?, Values::F64),
            Self::F32(array) => Rows::from_view(as_c_view(array)?, Values::F32),
        }
        .map_err(to_python)
    }
}

/// The `indptr`, `indices` and `data` of a CSR matrix.
#[derive(FromPyObject)]
pub struct CsrArrays<'py>(
    PyReadonlyArray1<'py, i64>,
    PyReadonlyArray1<'py, u32>,
    PyReadonlyArray1<'py, f64>,
);

impl CsrArrays<'_> {
    pub fn as_matrix(&self) -> PyResult<CsrMatrix<'_>> {
        let Self(starts, columns, values) = self;
        Ok(CsrMatrix {
            starts: as_c_slice(starts)?,
            columns: as_c_slice(columns)?,
            values: as_c_slice(values)?,
        })
    }
}

pub fn parse_metric(name: &str, periods: Option<Vec<f64>>) -> PyResult<Metric> {
    match (name, periods) {
        ("euclidean", Some(periods)) => Ok(Metric::Periodic(periods)),
        ("euclidean", None) => Ok(Metric::Euclidean),
        ("manhattan", None) => Ok(Metric::Manhattan),
        ("cosine", None) => Ok(Metric::Cosine),
        ("haversine", None) => Ok(Metric::Arc),
        other => Err(PyValueError::new_err(format!("unsupported metric and periods: {other:?}"))),
    }
}

/// An index of the unique rows, or points, of a matrix. Array arguments have one value per point.
#[pyclass(frozen, module = "fastdpc._core")]
pub struct Index(pub core::Index);

impl Index {
    /// Estimates the nanoseconds that a search from every point takes.
    pub fn estimate_full_search_ns(&self) -> f64 {
        self.estimate_search_ns(self.0.get_point_count())
    }

    pub fn estimate_search_ns(&self, query_count: usize) -> f64 {
        let per_query = self.0.get_point_count() as f64 * self.0.dim.max(2) as f64 / 8.0;
        query_count as f64 * (100.0 + per_query)
    }

    /// Estimates the nanoseconds that a constant-time operation on every row takes.
    pub fn estimate_row_pass_ns(&self) -> f64 {
        10.0 * self.0.points.get_row_to_point().len() as f64
    }

    /// Returns the neighbour lists of `graph`, or an error if its point count is not this index's.
    pub fn check_graph<'a>(&self, graph: &'a Graph) -> PyResult<&'a KnnGraph> {
        self.0.check_point_count(graph.0.query_count).map_err(to_python)?;
        Ok(&graph.0)
    }
}

#[pymethods]
impl Index {
    /// `approximate` is `None` to approximate only where exact search would be slow.
    #[new]
    #[expect(clippy::too_many_arguments)]
    fn new(
        py: Python<'_>,
        runtime: &Runtime,
        coordinates: FloatMatrix,
        weights: Option<PyReadonlyArray1<f64>>,
        metric: &str,
        periods: Option<Vec<f64>>,
        approximate: Option<bool>,
        seed: u64,
    ) -> PyResult<Self> {
        let accuracy = match approximate {
            Some(false) => Accuracy::Exact,
            Some(true) => Accuracy::Approximate { seed },
            None => Accuracy::ExactUnlessSlow { seed },
        };
        let (rows, metric) = (coordinates.as_rows()?, parse_metric(metric, periods)?);
        let weights = weights.as_ref().map(as_c_slice).transpose()?;
        let cost = (rows.get_row_count() * (150 + 10 * rows.dim)) as f64;
        let build = |job: &_| core::Index::build(job, rows, weights, &metric);
        let mut index = runtime.run(py, "Indexing", cost, build)?;
        index.accuracy = accuracy;
        Ok(Self(index))
    }

    #[staticmethod]
    fn from_matrix(
        py: Python<'_>,
        runtime: &Runtime,
        distances: FloatMatrix,
        weights: Option<PyReadonlyArray1<f64>>,
    ) -> PyResult<Self> {
        let (rows, weights) = (distances.as_rows()?, weights.as_ref().map(as_c_slice).transpose()?);
        let build = |job: &_| core::Index::from_matrix(job, rows, weights);
        runtime.run(py, "Indexing", 3.0 * (rows.get_row_count() * rows.dim) as f64, build).map(Self)
    }

    #[staticmethod]
    fn from_sparse_rows(
        py: Python<'_>,
        runtime: &Runtime,
        rows: CsrArrays,
        n_features: usize,
        weights: Option<PyReadonlyArray1<f64>>,
        metric: &str,
    ) -> PyResult<Self> {
        let (rows, metric) = (rows.as_matrix()?, parse_metric(metric, None)?);
        let weights = weights.as_ref().map(as_c_slice).transpose()?;
        let build =
            |job: &_| core::Index::from_sparse_rows(job, rows, n_features, weights, &metric);
        runtime
            .run(py, "Indexing", 50.0 * (rows.columns.len() + n_features) as f64, build)
            .map(Self)
    }

    #[staticmethod]
    fn from_graph(
        py: Python<'_>,
        runtime: &Runtime,
        graph: CsrArrays,
        weights: Option<PyReadonlyArray1<f64>>,
    ) -> PyResult<Self> {
        let (graph, weights) = (graph.as_matrix()?, weights.as_ref().map(as_c_slice).transpose()?);
        let build = |job: &_| core::Index::from_graph(job, graph, weights);
        runtime.run(py, "Indexing", 50.0 * graph.columns.len() as f64, build).map(Self)
    }

    #[getter]
    fn has_approximated(&self) -> bool {
        self.0.has_approximated()
    }

    #[getter]
    fn n_points(&self) -> usize {
        self.0.get_point_count()
    }

    /// Returns each point's total weight, or `None` if all are 1.
    fn get_weights<'py>(&self, py: Python<'py>) -> PyResult<Option<Vector<'py, f64>>> {
        let weights = self.0.points.get_weights();
        weights.map(|weights| collect_vector(py, weights.iter().copied())).transpose()
    }

    /// Returns the maximum over the features of max − min.
    fn compute_max_range(
        &self,
        py: Python<'_>,
        runtime: &Runtime,
        excludes_outliers: bool,
    ) -> PyResult<f64> {
        let cost = self.estimate_row_pass_ns() * self.0.dim as f64 / 8.0;
        runtime.run(py, "Extent", cost, |job| self.0.compute_max_range(job, excludes_outliers))
    }

    fn get_row_to_point<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py, u32>> {
        collect_vector(py, self.0.points.get_row_to_point().iter().copied())
    }

    /// Returns the first row of each of `points`.
    fn get_representative_rows<'py>(
        &self,
        points: PyReadonlyArray1<'py, u32>,
    ) -> PyResult<Vector<'py, i64>> {
        let (py, points) = (points.py(), as_c_slice(&points)?);
        self.0.check_points(points).map_err(to_python)?;
        let first_row = |&point: &u32| i64::from(self.0.points.get_rows(point as usize)[0]);
        collect_vector(py, points.iter().map(first_row))
    }

    fn get_coordinates<'py>(
        &self,
        points: PyReadonlyArray1<'py, u32>,
    ) -> PyResult<Matrix<'py, f64>> {
        let coordinates = self.0.get_coordinates(as_c_slice(&points)?).map_err(to_python)?;
        Ok(coordinates.into_pyarray(points.py()))
    }

    /// Returns each row's label, which is that of its point, or −1.
    fn expand_labels<'py>(
        &self,
        runtime: &Runtime,
        labels: PyReadonlyArray1<'py, u32>,
    ) -> PyResult<Vector<'py, i64>> {
        let (py, labels) = (labels.py(), as_c_slice(&labels)?);
        let kernel = |job: &_| peaks::expand_labels(job, &self.0, labels);
        Ok(runtime.run(py, "Labels", self.estimate_row_pass_ns(), kernel)?.into_pyarray(py))
    }

    /// Returns each row's density, δ and parent row.
    fn expand_decision_graph<'py>(
        &self,
        runtime: &Runtime,
        density: PyReadonlyArray1<'py, f64>,
        delta: PyReadonlyArray1<'py, f64>,
        parents: PyReadonlyArray1<'py, u32>,
    ) -> PyResult<(Vector<'py, f64>, Vector<'py, f64>, Vector<'py, i64>)> {
        let (py, parents) = (parents.py(), as_c_slice(&parents)?);
        let (density, delta) = (as_c_slice(&density)?, as_c_slice(&delta)?);
        let kernel = |job: &_| peaks::expand_decision_graph(job, &self.0, density, delta, parents);
        let rows = runtime.run(py, "Decision graph", self.estimate_row_pass_ns(), kernel)?;
        Ok((rows.0.into_pyarray(py), rows.1.into_pyarray(py), rows.2.into_pyarray(py)))
    }
}

/// The k nearest neighbours of each point, excluding itself.
#[pyclass(frozen, module = "fastdpc._core")]
pub struct Graph(KnnGraph);

#[pymethods]
impl Graph {
    #[new]
    fn new(py: Python<'_>, runtime: &Runtime, index: &Index, k: usize) -> PyResult<Self> {
        let cost =
            index.estimate_full_search_ns() + 30.0 * index.0.get_point_count() as f64 * k as f64;
        runtime.run(py, "Neighbours", cost, |job| build_knn_graph(job, &index.0, k)).map(Self)
    }

    #[getter]
    fn k(&self) -> usize {
        self.0.k
    }

    /// Returns the graph of the first `k` columns.
    fn truncate(&self, py: Python<'_>, runtime: &Runtime, k: usize) -> PyResult<Self> {
        let cost = 4.0 * self.0.neighbors.len() as f64;
        runtime.run(py, "Neighbours", cost, |job| self.0.truncate(job, k)).map(Self)
    }

    /// Returns copies of the distances and the neighbours.
    fn to_arrays<'py>(&self, py: Python<'py>) -> PyResult<(Matrix<'py, f64>, Matrix<'py, u32>)> {
        let shape = [self.0.query_count, self.0.k];
        let distances =
            py.detach(|| self.0.collect_distances(&Job::default())).map_err(to_python)?;
        let distances = distances.into_pyarray(py).reshape(shape)?;
        Ok((distances, collect_vector(py, self.0.neighbors.iter().copied())?.reshape(shape)?))
    }
}
