//! The density of DPC-KNN: exp(−m/u), where m is the mean squared distance to the k neighbours.

use super::quantile::CountingUnit;
use crate::index::Index;
use crate::neighbors::KnnGraph;
use crate::util::median::compute_median;
use crate::{Job, Result};

/// Returns the density from `k` neighbours, where u is the median of the positive m.
///
/// With [`CountingUnit::Rows`], duplicates count towards `k`. With [`CountingUnit::Points`] they do
/// not, and m is divided by the neighbourhood's mean weight.
pub fn compute_knn_density(
    job: &Job,
    index: &Index,
    graph: &KnnGraph,
    k: usize,
    unit: CountingUnit,
) -> Result<Vec<f64>> {
    let weights = index.points.get_weights();
    let means = compute_mean_squares(job, graph, weights, index.converter.scale, k, unit)?;
    let median = compute_median(means.iter().copied().filter(|&mean| mean > 0.0)).unwrap_or(1.0);
    convert_mean_squares(job, &means, median)
}

/// Returns m for each point, with the distances multiplied by `scale`.
pub fn compute_mean_squares(
    job: &Job,
    graph: &KnnGraph,
    weights: Option<&[f64]>,
    scale: f64,
    k: usize,
    unit: CountingUnit,
) -> Result<Vec<f64>> {
    let get_weight = |point: usize| weights.map_or(1.0, |weights| weights[point]);
    let mean_square = |point: usize| {
        let squares = graph.iter_edges(point).map(|(_, distance)| (distance * scale).powi(2));
        let weights = graph.get_neighbors(point).iter().map(|&i| get_weight(i as usize));
        let (mut sum, mut count) = (0.0, 0.0);
        match unit {
            CountingUnit::Rows => {
                count = (get_weight(point) - 1.0).clamp(0.0, k as f64);
                for (square, weight) in squares.zip(weights) {
                    let included = weight.min(k as f64 - count);
                    (sum, count) = (sum + included * square, count + included);
                }
            }
            CountingUnit::Points => {
                let mean_weight = (weights.sum::<f64>() + get_weight(point)) / (graph.k + 1) as f64;
                sum += squares.sum::<f64>();
                count += graph.k as f64 * mean_weight;
            }
        }
        if count > 0.0 { (sum / count).min(f64::MAX) } else { 0.0 }
    };
    job.tabulate(graph.query_count, mean_square)
}

pub fn convert_mean_squares(job: &Job, means: &[f64], median: f64) -> Result<Vec<f64>> {
    job.tabulate(means.len(), |point| (-means[point] / median).exp())
}
