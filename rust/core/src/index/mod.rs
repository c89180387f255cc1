//! The neighbour index: one interface over the backend that suits the data.
//!
//! An [`Index`] holds *points*: the unique rows, each weighted by its duplicates, and ordered so
//! that near points have near indices. That order depends only on the rows' values, so all results
//! are independent of row order.
//!
//! Searches use *reduced* distances: the cheapest increasing function of the metric distance. A
//! [`DistanceConverter`] converts between the two.

pub(crate) mod brute_force;
mod centroids;
mod csr;
pub(crate) mod kd_tree;
mod lanes;
mod metric;
mod precomputed;
mod range;
pub(crate) mod rows;
pub(crate) mod scaling;
mod sparse;
mod unique_points;
mod visitor;

use std::cmp::Ordering;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fearless_simd::{f64x8, prelude::*};
use ndarray::Array2;

use brute_force::{BlockIndex, BlockNorm};
pub(crate) use centroids::PointSubset;
pub use csr::CsrMatrix;
use kd_tree::KdTree;
pub use lanes::{LANES, Lanes, iter_set_bits, load_lanes};
pub use metric::{DistanceConverter, Metric};
use precomputed::{DistanceGraph, DistanceMatrix};
pub use rows::{Rows, Values};
use scaling::Scaling;
use sparse::{SparseIndex, check_sparse_rows};
use unique_points::DuplicateRows;
pub use unique_points::{INVALID_INDEX, UniquePoints};
use visitor::Search;
pub use visitor::{Packet, Queries, Visitor};

use crate::util::{error::check_indices, memory};
use crate::{Error, Job, Result, require};

/// Returns whether a kd-tree beats the matrix product. Each extra feature requires more rows.
fn should_use_tree(count: usize, dim: usize) -> bool {
    dim <= 8 || (dim <= 12 && count >= 200_000)
}

/// Row indices have 31 bits.
const MAX_ROWS: usize = i32::MAX as usize;

pub struct Index {
    pub points: UniquePoints,
    pub converter: DistanceConverter,
    pub dim: usize,
    /// Applies to the kNN search of all points by brute force. Every other search is exact.
    pub accuracy: Accuracy,
    backend: Backend,
    has_approximated: AtomicBool,
}

/// Whether the kNN search may use NN-descent.
#[derive(Clone, Copy)]
pub enum Accuracy {
    Exact,
    ExactUnlessSlow { seed: u64 },
    Approximate { seed: u64 },
}

enum Backend {
    Tree(KdTree),
    Blocks(BlockIndex),
    Sparse(SparseIndex),
    Matrix(DistanceMatrix),
    Graph(DistanceGraph),
}

fn check_row_count(count: usize, weights: Option<&[f64]>) -> Result<()> {
    require!((1..=MAX_ROWS).contains(&count), "X must have 1 to {MAX_ROWS} rows, got {count}");
    let weight_count = weights.map_or(count, <[f64]>::len);
    require!(weight_count == count, "expected {count} weights, got {weight_count}");
    Ok(())
}

impl Index {
    fn new(
        points: UniquePoints,
        metric: &Metric,
        scaling: Scaling,
        dim: usize,
        backend: Backend,
    ) -> Self {
        let (converter, has_approximated) = (DistanceConverter::new(metric, scaling), false.into());
        Self { points, converter, dim, backend, accuracy: Accuracy::Exact, has_approximated }
    }

    /// Indexes the rows, whose weights must be positive.
    pub fn build(job: &Job, rows: Rows, weights: Option<&[f64]>, metric: &Metric) -> Result<Self> {
        check_row_count(rows.get_row_count(), weights)?;
        metric.check_dim(rows.dim)?;
        let scaling = Scaling::fit(job, &[rows])?;
        let values = scaling.compress(job, rows.values)?;
        let (rows, scale) = (values.as_rows(rows.dim), scaling.scale);
        let duplicates = DuplicateRows::find(job, rows)?;
        let mut order = duplicates.get_unique_rows(job)?;
        let backend = match BlockNorm::from_metric(metric) {
            Some(norm) if !should_use_tree(order.len(), rows.dim) => {
                Backend::Blocks(BlockIndex::build(job, rows, &mut order, norm, scale)?)
            }
            _ => Backend::Tree(KdTree::build(job, rows, &mut order, metric, scale)?),
        };
        let points = duplicates.into_points(job, order, weights)?;
        Ok(Self::new(points, metric, scaling, rows.dim, backend))
    }

    /// Indexes sparse rows of `dim` features, whose columns must strictly ascend.
    pub fn from_sparse_rows(
        job: &Job,
        rows: CsrMatrix,
        dim: usize,
        weights: Option<&[f64]>,
        metric: &Metric,
    ) -> Result<Self> {
        check_row_count(rows.get_row_count(), weights)?;
        check_sparse_rows(rows, dim)?;
        let is_cosine = *metric == Metric::Cosine;
        require!(is_cosine || *metric == Metric::Euclidean, "{metric:?} requires dense rows");
        let scaling = Scaling::fit(job, &[Rows { values: Values::F64(rows.values), dim: 1 }])?;
        let rows = CsrMatrix { values: &scaling.compress_slice(job, rows.values)?, ..rows };
        let (sparse, points) =
            SparseIndex::build(job, rows, dim, weights, scaling.scale, is_cosine)?;
        Ok(Self::new(points, metric, scaling, dim, Backend::Sparse(sparse)))
    }

    /// Indexes a square matrix of non-negative distances. A point's coordinates are its distances.
    pub fn from_matrix(job: &Job, distances: Rows, weights: Option<&[f64]>) -> Result<Self> {
        check_row_count(distances.get_row_count(), weights)?;
        let scaling = Scaling::fit(job, &[Rows { dim: 1, ..distances }])?;
        let values = scaling.compress(job, distances.values)?;
        let (matrix, points) =
            DistanceMatrix::build(job, values.as_rows(distances.dim), weights, scaling.scale)?;
        let dim = points.get_point_count();
        Ok(Self::new(points, &Metric::Manhattan, scaling, dim, Backend::Matrix(matrix)))
    }

    /// Indexes a sparse graph of non-negative distances. Its points have no coordinates.
    pub fn from_graph(job: &Job, graph: CsrMatrix, weights: Option<&[f64]>) -> Result<Self> {
        check_row_count(graph.get_row_count(), weights)?;
        let scaling = Scaling::fit(job, &[Rows { values: Values::F64(graph.values), dim: 1 }])?;
        let graph = CsrMatrix { values: &scaling.compress_slice(job, graph.values)?, ..graph };
        let (graph, points) = DistanceGraph::build(job, graph, weights, scaling.scale)?;
        Ok(Self::new(points, &Metric::Manhattan, scaling, 0, Backend::Graph(graph)))
    }

    /// Returns whether any search so far was approximate.
    pub fn has_approximated(&self) -> bool {
        self.has_approximated.load(Relaxed)
    }

    pub(crate) fn record_approximation(&self) {
        self.has_approximated.store(true, Relaxed);
    }

    pub(crate) fn get_distance_graph(&self) -> Option<&DistanceGraph> {
        if let Backend::Graph(graph) = &self.backend { Some(graph) } else { None }
    }

    pub(crate) fn get_tree(&self) -> Option<&KdTree> {
        if let Backend::Tree(tree) = &self.backend { Some(tree) } else { None }
    }

    pub(crate) fn get_blocks(&self) -> Option<&BlockIndex> {
        if let Backend::Blocks(blocks) = &self.backend { Some(blocks) } else { None }
    }

    pub fn get_point_count(&self) -> usize {
        self.points.get_point_count()
    }

    /// Returns up to `count` points at regular intervals of the point order, which cover the data.
    pub(crate) fn sample_points(&self, count: usize) -> Vec<u32> {
        let total = self.get_point_count() as u64;
        let count = total.min(count as u64);
        (0..count).map(|i| ((2 * i + 1) * total / (2 * count)) as u32).collect()
    }

    /// Returns the unscaled coordinates of `points`, with shape `(points.len(), dim)`.
    pub fn get_coordinates(&self, points: &[u32]) -> Result<Array2<f64>> {
        self.check_points(points)?;
        let zeros = memory::allocate_zeroed_matrix(points.len(), self.dim)?;
        let mut matrix = memory::into_matrix(zeros, points.len(), self.dim);
        for ((row, axis), x) in matrix.indexed_iter_mut() {
            let scaled = self.get_scaled_coordinate(points[row] as usize, axis);
            *x = self.converter.scaling.unscale_value(scaled);
        }
        Ok(matrix)
    }

    /// Returns whether the points are dense vectors in a space that is not periodic.
    pub(crate) fn has_vector_coordinates(&self) -> bool {
        matches!(self.backend, Backend::Tree(_) | Backend::Blocks(_))
            && !matches!(self.converter.metric, Metric::Periodic(_))
    }

    #[inline(always)]
    pub(crate) fn read_scaled_row(&self, point: usize, row: &mut [f64]) {
        row.iter_mut().zip(0..).for_each(|(x, axis)| *x = self.get_scaled_coordinate(point, axis));
    }

    #[inline(always)]
    fn get_scaled_coordinate(&self, point: usize, axis: usize) -> f64 {
        match &self.backend {
            Backend::Tree(tree) => tree.get_coordinate(point, axis),
            Backend::Blocks(blocks) => blocks.as_rows().get(point, axis),
            Backend::Sparse(sparse) => sparse.get_coordinate(point, axis),
            Backend::Matrix(matrix) => matrix.get(point, axis),
            Backend::Graph(_) => 0.0,
        }
    }

    /// Orders two undirected edges by the [`Index::break_tie`] order of their endpoints.
    pub fn break_edge_tie(&self, a: [u32; 2], b: [u32; 2]) -> Ordering {
        let order = |a: u32, b: u32| self.break_tie(a as usize, b as usize);
        let sorted = |[a, b]: [u32; 2]| if order(a, b).is_le() { [a, b] } else { [b, a] };
        let (a, b) = (sorted(a), sorted(b));
        order(a[0], b[0]).then_with(|| order(a[1], b[1]))
    }

    /// Orders two points lexicographically by coordinates, or by index if there are none.
    pub fn break_tie(&self, a: usize, b: usize) -> Ordering {
        let order = match &self.backend {
            Backend::Tree(tree) => tree.compare_points(a, b),
            Backend::Blocks(blocks) => blocks.as_rows().compare_rows(a, b),
            // Sparse points are already in lexicographic order.
            Backend::Sparse(_) | Backend::Matrix(_) | Backend::Graph(_) => Ordering::Equal,
        };
        order.then(a.cmp(&b))
    }

    /// Returns a comparator of (distance, point): ascending distance, then [`Index::break_tie`].
    #[inline]
    pub(crate) fn get_neighbor_order(&self) -> impl Fn(&(f64, u32), &(f64, u32)) -> Ordering {
        |a, b| a.0.total_cmp(&b.0).then_with(|| self.break_tie(a.1 as usize, b.1 as usize))
    }

    /// Returns a key whose order agrees with [`Index::break_tie`] for any two unequal keys.
    #[inline(always)]
    pub fn get_tie_key(&self, point: usize) -> f64 {
        match &self.backend {
            Backend::Tree(_) | Backend::Blocks(_) => self.get_scaled_coordinate(point, 0),
            Backend::Sparse(_) | Backend::Matrix(_) | Backend::Graph(_) => point as f64,
        }
    }

    /// Orders points by descending `values`, then by [`Index::break_tie`].
    #[inline]
    pub fn compare_descending(&self, values: &[f64], a: usize, b: usize) -> Ordering {
        let order = values[b].partial_cmp(&values[a]).unwrap_or(Ordering::Equal);
        order.then_with(|| self.break_tie(a, b))
    }

    /// Returns whether point `a` precedes point `b` in descending order of `density`.
    #[inline]
    pub fn is_denser(&self, density: &[f64], a: usize, b: usize) -> bool {
        self.compare_descending(density, a, b).is_lt()
    }

    /// Returns the reduced distance from each lane's point in `from` to its point in `to`.
    #[inline(always)]
    pub(crate) fn compute_pair_distances<S: Simd>(
        &self,
        simd: S,
        from: &[u32; LANES],
        to: &[u32; LANES],
    ) -> f64x8<S> {
        match &self.backend {
            Backend::Tree(tree) => tree.compute_pair_distances(simd, from, to),
            Backend::Blocks(blocks) => f64x8::from_fn(simd, |lane| {
                let row = |point: u32| blocks.as_rows().get_row(point as usize);
                blocks.norm.compute_distance(row(from[lane]), row(to[lane]))
            }),
            Backend::Sparse(sparse) => f64x8::from_fn(simd, |lane| {
                sparse.compute_pair_distance(from[lane] as usize, to[lane] as usize)
            }),
            Backend::Matrix(matrix) => {
                f64x8::from_fn(simd, |lane| matrix.get(from[lane] as usize, to[lane] as usize))
            }
            Backend::Graph(_) => f64x8::splat(simd, f64::INFINITY),
        }
    }

    /// Returns, for each region, the `value` of its points reduced with `combine`.
    pub fn aggregate_regions(
        &self,
        job: &Job,
        value: impl Fn(usize) -> f64 + Sync,
        combine: impl Fn(f64, f64) -> f64 + Sync,
    ) -> Result<Vec<f64>> {
        match &self.backend {
            Backend::Tree(tree) => tree.aggregate_regions(job, &value, &combine),
            Backend::Blocks(blocks) => blocks.aggregate_regions(job, &value, &combine),
            Backend::Sparse(_) | Backend::Matrix(_) | Backend::Graph(_) => {
                Ok((0..self.get_point_count()).map(value).reduce(combine).into_iter().collect())
            }
        }
    }

    /// Returns for each region the label that all its points have, or −1 if they differ.
    pub(crate) fn find_region_labels(&self, job: &Job, labels: &[u32]) -> Result<Vec<f64>> {
        self.aggregate_regions(job, |i| labels[i].into(), |a, b| if a == b { a } else { -1.0 })
    }

    /// Creates a visitor for each packet of `queries` with `start`, passes it the points within its
    /// search radius, and calls `finish` on it.
    pub fn search<V: Visitor>(
        &self,
        job: &Job,
        queries: Queries,
        start: impl Fn(Packet) -> V + Sync,
        finish: impl Fn(V) + Sync,
    ) -> Result<()> {
        let count = queries.get_count(self.get_point_count());
        let (dense_values, sparse_values);
        let scaling = &self.converter.scaling;
        let queries = match (queries, &self.backend) {
            _ if count == 0 => return Ok(()),
            (Queries::AllPoints, _) => queries,
            (Queries::Points(points), _) => self.check_points(points).map(|()| queries)?,
            (Queries::Rows(rows), Backend::Tree(_) | Backend::Blocks(_)) => {
                require!(rows.dim == self.dim, "expected {} features, got {}", self.dim, rows.dim);
                check_row_count(count, None)?;
                dense_values = scaling.compress(job, rows.values)?;
                Queries::Rows(dense_values.as_rows(rows.dim))
            }
            (Queries::SparseRows(rows), Backend::Sparse(_)) => {
                check_sparse_rows(rows, self.dim)?;
                check_row_count(count, None)?;
                sparse_values = scaling.compress_slice(job, rows.values)?;
                Queries::SparseRows(CsrMatrix { values: &sparse_values, ..rows })
            }
            _ => return Err(Error::Invalid("the queries' format differs from the index's".into())),
        };
        let search = Search { queries, count, start: &start, finish: &finish };
        match &self.backend {
            Backend::Tree(tree) => tree.search(job, search),
            Backend::Blocks(blocks) => blocks.search(job, search),
            Backend::Sparse(sparse) => sparse.search(job, search),
            Backend::Matrix(matrix) => matrix.search(job, search),
            Backend::Graph(graph) => graph.search(job, search),
        }
    }

    pub fn check_points(&self, points: &[u32]) -> Result<()> {
        check_indices("point", points, self.get_point_count())
    }

    /// Checks that `count`, the length of a per-point array, equals the number of points.
    pub fn check_point_count(&self, count: usize) -> Result<()> {
        let expected = self.get_point_count();
        require!(count == expected, "expected values for {expected} points, got {count}");
        Ok(())
    }

    /// Checks the three lengths, and that each of `parents` is a point or [`INVALID_INDEX`].
    pub fn check_decision_graph(&self, rho: &[f64], delta: &[f64], parents: &[u32]) -> Result<()> {
        self.check_point_count(rho.len())?;
        self.check_point_count(delta.len())?;
        self.check_point_count(parents.len())?;
        let max_parent = parents.iter().map(|&x| if x == INVALID_INDEX { 0 } else { x }).max();
        self.check_points(max_parent.as_slice())
    }
}
