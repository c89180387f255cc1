//! The k nearest neighbours.

mod buffered;
mod graph;
mod sorted;
mod unconnected;

use std::sync::Mutex;

use fearless_simd::{Level, dispatch};
use ndarray::Array2;

use super::nn_descent;
use super::sink::NeighborSink;
use crate::index::brute_force::BlockNorm;
use crate::index::{Accuracy, Index, Queries};
use crate::util::memory::{self, AtomicSlice, into_matrix};
use crate::{Job, Result, require};
use buffered::search_buffered;
use graph::Plane;
pub use graph::{EdgeDistances, KnnGraph, NeighborLists};
use sorted::{MAX_SORTED_K, SortedKnnVisitor};

/// Brute force counts as slow above this many comparisons per point.
const MAX_EXACT_COMPARISONS: f64 = 20_000.0;

/// Returns each point's `k` nearest other points, or all of them if there are fewer.
pub fn build_knn_graph(job: &Job, index: &Index, k: usize) -> Result<KnnGraph> {
    let k = k.min(index.get_point_count() - 1);
    let plane = Plane::from_index(job, index)?;
    let shape = [k, if plane.is_some() { 0 } else { k }];
    let mut lists = NeighborLists::collect(index.get_point_count(), shape, |sink| {
        search_all_points(job, index, k, plane.is_none(), sink)
    })?;
    unconnected::complete_lists(job, index, &mut lists)?;
    Ok(lists.into_graph(plane))
}

/// Returns the distances and indices of the `k` nearest points of `queries`, excluding themselves.
pub fn find_knn_of_queries(
    job: &Job,
    index: &Index,
    queries: Queries,
    k: usize,
) -> Result<(Array2<f64>, Array2<u32>)> {
    let k = k.min(index.get_point_count() - usize::from(!queries.is_external()));
    if let Queries::Points(points) = queries
        && let Some(pair) = points.windows(2).find(|pair| pair[0] >= pair[1])
    {
        return Err(crate::Error::Invalid(format!("query points must ascend, got {pair:?}")));
    }
    let position = |query: usize| match queries {
        Queries::Points(points) => points.partition_point(|&point| (point as usize) < query),
        _ => query,
    };
    let count = queries.get_count(index.get_point_count());
    let mut graph = NeighborLists::collect(count, [k; 2], |sink| {
        let sink: NeighborSink = &|query, points, values| sink(position(query), points, values);
        search_buffered(job, index, queries, k, |_| f64::MAX, sink)
    })?;
    unconnected::complete_lists(job, index, &mut graph)?;
    Ok((into_matrix(graph.distances, count, k), into_matrix(graph.neighbors, count, k)))
}

/// Returns the distances and indices of each row's `k` nearest other rows, duplicates in row order.
/// Entries beyond a row's component of a precomputed graph have an infinite distance.
pub fn find_knn_of_rows(job: &Job, index: &Index, k: usize) -> Result<(Array2<f64>, Array2<i64>)> {
    let (points, point_count) = (&index.points, index.get_point_count());
    let row_count = points.get_row_to_point().len();
    require!(k < row_count, "k must be less than the number of rows, {row_count}, not {k}");
    let mut distances = memory::allocate_zeroed_matrix(row_count, k)?;
    let mut rows = memory::allocate_zeroed_matrix(row_count, k)?;
    let (distance_output, row_output) =
        (AtomicSlice::new(&mut distances), AtomicSlice::new(&mut rows));
    search_all_points(job, index, k.min(point_count - 1), true, &|point, neighbors, distances| {
        let neighbor_rows = || neighbors.iter().map(|&other| points.get_rows(other as usize));
        for &row in points.get_rows(point) {
            let start = row as usize * k;
            if point_count == row_count {
                distance_output.set_range(start, distances.iter().copied());
                row_output.set_range(start, neighbor_rows().map(|rows| rows[0].into()));
                continue;
            }
            let duplicates =
                points.get_rows(point).iter().filter(|&&r| r != row).map(|&r| (r, 0.0));
            let others = neighbor_rows()
                .zip(distances)
                .flat_map(|(rows, &distance)| rows.iter().map(move |&other| (other, distance)));
            for (slot, (other, distance)) in (start..start + k).zip(duplicates.chain(others)) {
                distance_output.set(slot, distance);
                row_output.set(slot, other.into());
            }
        }
    })?;
    Ok((into_matrix(distances, row_count, k), into_matrix(rows, row_count, k)))
}

/// Returns the seed for NN-descent, or `None` if the `k`-NN search of all points is to be exact.
pub fn get_approximation_seed(index: &Index, k: usize) -> Option<u64> {
    let count = index.get_point_count();
    let blocks = index.get_blocks().filter(|blocks| {
        blocks.norm == BlockNorm::Squared && nn_descent::is_faster_than_exact(count, k)
    })?;
    match index.accuracy {
        Accuracy::Approximate { seed } => Some(seed),
        Accuracy::ExactUnlessSlow { seed } => {
            (blocks.estimate_comparisons_per_point() > MAX_EXACT_COMPARISONS).then_some(seed)
        }
        Accuracy::Exact => None,
    }
}

/// Without `needs_distances`, `sink` may receive an empty list of them.
fn search_all_points(
    job: &Job,
    index: &Index,
    k: usize,
    needs_distances: bool,
    sink: NeighborSink,
) -> Result<()> {
    if k == 0 {
        return job.for_each_index(index.get_point_count(), |point| sink(point, &[], &[]));
    }
    if let (Some(blocks), Some(seed)) = (index.get_blocks(), get_approximation_seed(index, k)) {
        index.record_approximation();
        return nn_descent::search(job, index, blocks.as_rows(), k, seed, sink);
    }
    if k > MAX_SORTED_K || index.get_distance_graph().is_some() {
        return search_buffered(job, index, Queries::AllPoints, k, |_| f64::MAX, sink);
    }
    let level = Level::new();
    let tied = Mutex::new(Vec::new());
    let on_tie = |point, radius| tied.lock().expect("lock poisoned").push((point as u32, radius));
    let start = |packet| SortedKnnVisitor::new(index, packet, k);
    index.search(job, Queries::AllPoints, start, |visitor| {
        dispatch!(level, simd => visitor.finish(simd, index, needs_distances, sink, &on_tie));
    })?;
    let mut tied = tied.into_inner().expect("lock poisoned");
    job.sort_by(&mut tied, &|a, b| a.0.cmp(&b.0))?;
    let (points, radii): (Vec<u32>, Vec<f64>) = tied.into_iter().unzip();
    let radius = |point: usize| radii[points.partition_point(|&other| (other as usize) < point)];
    search_buffered(job, index, Queries::Points(&points), k, radius, sink)
}
