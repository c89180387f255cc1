//! Neighbour lists, whose distances are stored or computed on demand.

use std::sync::Arc;

use fearless_simd::{Level, dispatch};

use crate::index::Index;
use crate::neighbors::sink::NeighborSink;
use crate::util::memory::{self, AtomicSlice};
use crate::{CHUNK_SIZE, Job, Result};

/// Each query's `k` nearest points, nearest first, with ties resolved by [`Index::break_tie`].
pub struct KnnGraph<D = Distances> {
    pub query_count: usize,
    pub k: usize,
    pub neighbors: Vec<u32>,
    /// Metric distances, not reduced.
    pub distances: D,
}

pub type NeighborLists = KnnGraph<Vec<f64>>;

pub enum Distances {
    Stored(Vec<f64>),
    /// In a plane, computing a distance costs little more than storing it.
    Planar(Plane),
}

/// The Euclidean distances between points in two dimensions.
#[derive(Clone)]
pub struct Plane {
    /// The kd-tree's scaled coordinates, interleaved so that a point is one load.
    points: Arc<Vec<[f64; 2]>>,
    /// The factor from scaled lengths to distances.
    unit: f64,
}

impl Plane {
    /// Returns `None` for any other metric or dimension.
    pub(super) fn from_index(job: &Job, index: &Index) -> Result<Option<Self>> {
        let tree = index.get_tree().filter(|_| index.dim == 2);
        let Some((tree, unit)) = tree.zip(index.converter.get_euclidean_unit()) else {
            return Ok(None);
        };
        let get_point = |point| [tree.get_coordinate(point, 0), tree.get_coordinate(point, 1)];
        Ok(Some(Self { points: job.tabulate(index.get_point_count(), get_point)?.into(), unit }))
    }
}

/// Rounds as the search does.
#[inline(always)]
fn compute_square(a: [f64; 2], b: [f64; 2]) -> f64 {
    let [x, y] = [a[0] - b[0], a[1] - b[1]];
    x * x + y * y
}

pub trait EdgeDistances: Sync {
    /// Returns the distance from `point` to `other`, which is at index `edge` of all the lists.
    fn get_distance(&self, edge: usize, point: usize, other: u32) -> f64;
}

impl EdgeDistances for Vec<f64> {
    #[inline(always)]
    fn get_distance(&self, edge: usize, _: usize, _: u32) -> f64 {
        self[edge]
    }
}

impl EdgeDistances for Distances {
    #[inline(always)]
    fn get_distance(&self, edge: usize, point: usize, other: u32) -> f64 {
        match self {
            Self::Stored(distances) => distances[edge],
            Self::Planar(Plane { points, unit }) => {
                compute_square(points[point], points[other as usize]).sqrt() * unit
            }
        }
    }
}

impl<D: EdgeDistances> KnnGraph<D> {
    #[inline(always)]
    pub fn get_neighbors(&self, point: usize) -> &[u32] {
        &self.neighbors[point * self.k..][..self.k]
    }

    #[inline(always)]
    pub fn get_distance(&self, point: usize, rank: usize) -> f64 {
        let edge = point * self.k + rank;
        self.distances.get_distance(edge, point, self.neighbors[edge])
    }

    /// Yields each neighbour of `point` with its distance.
    #[inline(always)]
    pub fn iter_edges(&self, point: usize) -> impl Iterator<Item = (u32, f64)> {
        let edges = self.get_neighbors(point).iter().zip(point * self.k..);
        edges.map(move |(&other, edge)| (other, self.distances.get_distance(edge, point, other)))
    }
}

impl NeighborLists {
    /// Builds the lists that `search` passes to its sink, with `distance_count` distances each.
    pub(super) fn collect(
        count: usize,
        [k, distance_count]: [usize; 2],
        search: impl FnOnce(NeighborSink) -> Result<()>,
    ) -> Result<Self> {
        let mut neighbors = memory::allocate_zeroed_matrix(count, k)?;
        let mut distances = memory::allocate_zeroed_matrix(count, distance_count)?;
        let output = (AtomicSlice::new(&mut neighbors), AtomicSlice::new(&mut distances));
        search(&|query, neighbors, distances| {
            output.0.set_range(query * k, neighbors.iter().copied());
            output.1.set_range(query * distance_count, distances[..distance_count].iter().copied());
        })?;
        Ok(Self { query_count: count, k, neighbors, distances })
    }

    #[inline(always)]
    pub fn get_distances(&self, point: usize) -> &[f64] {
        &self.distances[point * self.k..][..self.k]
    }

    /// Returns a graph with the distances of `plane`, or else with the stored ones.
    pub fn into_graph(self, plane: Option<Plane>) -> KnnGraph {
        let Self { query_count, k, neighbors, distances } = self;
        let distances = plane.map_or(Distances::Stored(distances), Distances::Planar);
        KnnGraph { query_count, k, neighbors, distances }
    }
}

impl KnnGraph {
    /// Writes the `k` distances of each of `points`. It is faster than [`Self::iter_edges`].
    pub fn read_distances(&self, points: impl Iterator<Item = usize>, output: &mut [f64]) {
        let rows = output.chunks_exact_mut(self.k.max(1)).zip(points);
        match &self.distances {
            Distances::Stored(distances) => rows.for_each(|(row, point)| {
                row.copy_from_slice(&distances[point * self.k..][..self.k])
            }),
            Distances::Planar(plane) => {
                let (coordinates, unit) = (&plane.points[..], plane.unit);
                for (row, point) in rows {
                    let origin = coordinates[point];
                    for (square, &other) in row.iter_mut().zip(self.get_neighbors(point)) {
                        *square = compute_square(origin, coordinates[other as usize]);
                    }
                }
                dispatch!(Level::new(), _simd => output.iter_mut().for_each(|x| *x = x.sqrt() * unit));
            }
        }
    }

    /// Returns the `k` distances of every point.
    pub fn collect_distances(&self, job: &Job) -> Result<Vec<f64>> {
        let mut distances = memory::allocate_zeroed(self.neighbors.len())?;
        let step = CHUNK_SIZE.div_ceil(self.k.max(1));
        let tasks = distances.chunks_mut(step * self.k.max(1)).zip((0..).step_by(step));
        job.for_each(tasks, |(rows, first)| self.read_distances(first.., rows))?;
        Ok(distances)
    }

    /// Returns the graph of the first `k` columns.
    pub fn truncate(&self, job: &Job, k: usize) -> Result<Self> {
        let (query_count, k) = (self.query_count, k.min(self.k));
        let neighbors = copy_columns(job, &self.neighbors, query_count, k)?;
        let distances = match &self.distances {
            Distances::Stored(values) => {
                Distances::Stored(copy_columns(job, values, query_count, k)?)
            }
            Distances::Planar(plane) => Distances::Planar(plane.clone()),
        };
        Ok(Self { query_count, k, neighbors, distances })
    }
}

/// Returns the first `count` columns of a matrix of `row_count` rows.
fn copy_columns<T: bytemuck::Pod + Send + Sync>(
    job: &Job,
    values: &[T],
    row_count: usize,
    count: usize,
) -> Result<Vec<T>> {
    let (mut columns, width) =
        (memory::allocate_zeroed_matrix(row_count, count)?, values.len() / row_count);
    let output = AtomicSlice::new(&mut columns);
    job.for_each_index(row_count, |row| {
        output.set_range(row * count, values[row * width..][..count].iter().copied())
    })?;
    Ok(columns)
}
