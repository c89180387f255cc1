//! Completes the neighbour lists of points in small components of a precomputed graph.
//!
//! Such points are treated as outliers of one dense neighbourhood, that of the *anchor*.
//! Arbitrary neighbours could instead link two clusters, or make a cluster of the isolated points.

use super::{NeighborLists, buffered::search_buffered};
use crate::index::{Index, Queries};
use crate::{Job, Result};

/// Replaces the padding of `search_buffered` by distinct other points at finite distances.
pub(super) fn complete_lists(job: &Job, index: &Index, graph: &mut NeighborLists) -> Result<()> {
    let k = graph.k;
    let Some(backend) = index.get_distance_graph() else { return Ok(()) };
    if !graph.distances.contains(&f64::INFINITY) {
        return Ok(());
    }
    let substitutes = find_substitutes(job, index, backend.find_anchor(), k)?;
    let max_stored = index.converter.to_distance(backend.find_max_length());
    // The lower bound that a radius graph gives. A larger one would make tiny components clusters.
    let anchor_distance = if max_stored > 0.0 { max_stored } else { 1.0 };
    let mut component = Vec::new();
    for (points, distances) in graph.neighbors.chunks_mut(k).zip(graph.distances.chunks_mut(k)) {
        job.check_cancelled()?;
        let known_count = distances.partition_point(|distance| distance.is_finite());
        // The first padding entry is the query itself.
        let Some(members) = points.get(..=known_count) else { continue };
        members.clone_into(&mut component);
        component.sort_unstable();
        let offset = distances[..known_count].iter().copied().fold(anchor_distance, f64::max);
        let others = substitutes.iter().filter(|edge| component.binary_search(&edge.0).is_err());
        for (rank, &(point, distance)) in (known_count..k).zip(others) {
            (points[rank], distances[rank]) = (point, (offset + distance).min(f64::MAX));
        }
    }
    Ok(())
}

/// Returns more than `k` distinct points with ascending distances from `anchor`.
fn find_substitutes(job: &Job, index: &Index, anchor: u32, k: usize) -> Result<Vec<(u32, f64)>> {
    let list = NeighborLists::collect(1, [k; 2], |sink| {
        let queries = Queries::Points(&[anchor]);
        search_buffered(job, index, queries, k, |_| f64::MAX, &|_, i, d| sink(0, i, d))
    })?;
    let mut edges = vec![(anchor, 0.0)];
    edges.extend(list.iter_edges(0).filter(|edge| edge.1.is_finite()));
    // The anchor's own component may be too small.
    let max_distance = edges[edges.len() - 1].1;
    let is_new = |&point: &u32| point != anchor && !list.neighbors.contains(&point);
    edges.extend((0..=k as u32).filter(is_new).map(|point| (point, max_distance)));
    Ok(edges)
}
