//! The nearest denser point, or parent, and the distance δ to it.

use crate::index::{INVALID_INDEX, Index, Queries};
use crate::neighbors::{
    EdgeDistances, KnnGraph, NearestCriteria, NearestPoints, find_nearest, get_approximation_seed,
};
use crate::{CHUNK_SIZE, Job, Result};

/// Returns each point's parent and δ. The densest point has [`INVALID_INDEX`] and the maximum of
/// the other δ. In a disconnected graph, each component's densest point has the sum of the other δ.
///
/// With spreads s, the parent j of i minimises δ = d·(sᵢ + sⱼ). With `graph`, only the local peaks
/// need a search; with spreads that is inexact, so it is used only if the graph may be approximate.
pub fn find_parents(
    job: &Job,
    index: &Index,
    density: &[f64],
    spread: Option<&[f64]>,
    graph: Option<&KnnGraph<impl EdgeDistances>>,
) -> Result<NearestPoints> {
    index.check_point_count(density.len())?;
    let mut parents = NearestPoints::allocate(index.get_point_count())?;
    let criteria = NearestCriteria { density: Some(density), spread, is_strict: false };
    let is_approximate =
        graph.is_some_and(|graph| get_approximation_seed(index, graph.k).is_some());
    match graph.filter(|_| spread.is_none() || is_approximate) {
        Some(graph) => {
            let mut peaks =
                find_parents_in_graph(job, index, density, spread, graph, &mut parents)?;
            if is_approximate {
                // Distance prunes little here, but peaks of similar density have few denser points.
                job.sort_by(&mut peaks, &|&a, &b| {
                    index.compare_descending(density, b as usize, a as usize)
                })?;
            }
            find_nearest(job, index, Queries::Points(&peaks), criteria, &mut parents)?;
        }
        None => find_nearest(job, index, Queries::AllPoints, criteria, &mut parents)?,
    }
    set_root_deltas(job, &mut parents)?;
    Ok(parents)
}

/// Sets the parents of the points that have a denser neighbour in `graph`, and returns the others.
fn find_parents_in_graph(
    job: &Job,
    index: &Index,
    density: &[f64],
    spread: Option<&[f64]>,
    graph: &KnnGraph<impl EdgeDistances>,
    parents: &mut NearestPoints,
) -> Result<Vec<u32>> {
    let chunks = parents.points.chunks_mut(CHUNK_SIZE).zip(parents.costs.chunks_mut(CHUNK_SIZE));
    let peaks = job.map(chunks.enumerate(), |(chunk, (parents, deltas))| {
        let mut peaks = Vec::new();
        for ((parent, delta), point) in parents.iter_mut().zip(deltas).zip(chunk * CHUNK_SIZE..) {
            let neighbors = graph.get_neighbors(point).iter().enumerate();
            let mut denser = neighbors
                .filter(|&(_, &other)| index.is_denser(density, other as usize, point))
                .map(|(rank, &other)| (other, graph.get_distance(point, rank)));
            let best = match spread {
                None => denser.next(),
                Some(spread) => denser
                    .map(|(other, d)| (other, d * (spread[point] + spread[other as usize])))
                    .min_by(|a, b| a.1.total_cmp(&b.1)),
            };
            match best {
                Some(best) => (*parent, *delta) = best,
                None => peaks.push(point as u32),
            }
        }
        peaks
    })?;
    Ok(peaks.concat())
}

fn set_root_deltas(job: &Job, parents: &mut NearestPoints) -> Result<()> {
    let chunks = parents.points.chunks(CHUNK_SIZE).zip(parents.costs.chunks(CHUNK_SIZE));
    let results = job.map(chunks.enumerate(), |(chunk, (parents, deltas))| {
        let (mut roots, mut max_delta) = (Vec::new(), 0.0);
        for ((&parent, &delta), point) in parents.iter().zip(deltas).zip(chunk * CHUNK_SIZE..) {
            if parent == INVALID_INDEX {
                roots.push(point);
            } else if delta > max_delta {
                max_delta = delta;
            }
        }
        (roots, max_delta)
    })?;
    let max_delta = results.iter().fold(0.0, |max_delta: f64, chunk| max_delta.max(chunk.1));
    let roots: Vec<usize> = results.into_iter().flat_map(|chunk| chunk.0).collect();
    let sum_deltas = || parents.costs.iter().filter(|delta| delta.is_finite()).sum::<f64>();
    let delta = if roots.len() == 1 { max_delta } else { sum_deltas().max(f64::MIN_POSITIVE) };
    roots.into_iter().for_each(|root| parents.costs[root] = delta);
    Ok(())
}
