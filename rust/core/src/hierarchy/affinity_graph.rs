//! The kNN graph with scaled edge lengths, Gaussian affinities and a density.

use std::ops::Range;
use std::sync::Arc;

use super::basins::BasinGraph;
use crate::index::Index;
use crate::neighbors::KnnGraph;
use crate::util::{float::min_ordered, job::split_range, select::select_rank};
use crate::{CHUNK_SIZE, Job, Result};

/// Lengths are clamped to this factor around the median radius, so that their products are finite.
const LENGTH_RANGE: f64 = 1e60;
/// Log radii are capped, so that one extreme value does not dominate the means of its cluster.
const MAX_LOG_RADIUS: f64 = 12.0;
/// Affinities are at least exp(−MAX_EXPONENT), so that a distant outlier stays connected.
const MAX_EXPONENT: f64 = 30.0;
/// A point is distant from a neighbour beyond this multiple of that neighbour's radius.
const ISOLATION_RADII: f64 = 3.0;
/// The distances of a task fit in the cache.
const POINTS_PER_TASK: usize = 512;

/// Returns the default k: about log n, which keeps a cluster connected and fits in a small one.
/// Beyond 16, neighbours cost time and change little. In large data 10 give a border enough edges,
/// except in one dimension, where a border is a single point and chance gaps grow with n.
pub fn choose_neighbor_count(point_count: usize, is_one_dimensional: bool) -> usize {
    let max_k = if is_one_dimensional {
        (point_count / 12_500).clamp(16, 24)
    } else {
        (2_000_000 / point_count.max(1)).clamp(10, 16)
    };
    ((1.5 * (point_count as f64).log2()).round() as usize).min(max_k).min(point_count / 4).max(3)
}

/// Returns 1/d for the dimension d in which the expected distance ratio is `mean_distance_ratio`.
pub(super) fn estimate_inverse_dimension(mean_distance_ratio: f64) -> f64 {
    (1.0 / mean_distance_ratio - 1.0).clamp(0.02, 2.0)
}

/// The logarithms of a point's radius, corrected as if its weight were that many distinct rows.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct LogRadii {
    pub own: f32,
    /// Over the point and its neighbours.
    pub smoothed: f32,
    /// The correction that was subtracted from `own`.
    pub weight_term: f32,
}

/// Rounds to 32 significant bits, so that the order of a summation rarely affects the result.
#[inline(always)]
pub(super) fn round_sum(value: f64) -> f64 {
    f64::from_bits((value.to_bits() + (1 << 20)) & !((1 << 21) - 1))
}

/// The statistics of all points to which the values of each point refer.
#[derive(Clone, Copy)]
pub struct Scale {
    pub k: usize,
    /// Whether the distances are proportional to squared lengths, as cosine distances are.
    is_squared: bool,
    inverse_unit: f64,
    /// 1/d for the mean dimension d of all neighbourhoods.
    pub inverse_dimension: f64,
    mean_weight: f64,
}

impl Scale {
    pub fn new(
        k: usize,
        is_squared: bool,
        median_radius: f64,
        mean_distance_ratio: f64,
        mean_weight: f64,
    ) -> Self {
        Self {
            k,
            is_squared,
            inverse_unit: 1.0 / median_radius,
            inverse_dimension: round_sum(estimate_inverse_dimension(mean_distance_ratio)),
            mean_weight: round_sum(mean_weight),
        }
    }

    #[inline(always)]
    fn scale_length(&self, length: f64) -> f64 {
        (length * self.inverse_unit).clamp(1.0 / LENGTH_RANGE, LENGTH_RANGE)
    }

    #[inline(always)]
    pub(super) fn to_scaled_length(self, distance: f64) -> f64 {
        self.scale_length(to_length(distance, self.is_squared))
    }
}

#[inline(always)]
fn to_length(distance: f64, is_squared: bool) -> f64 {
    if is_squared { distance.sqrt() } else { distance }
}

/// Returns −log(affinity) of an edge of `length` between two points with `radius_product`.
#[inline(always)]
pub(super) fn compute_exponent(length: f64, radius_product: f64) -> f64 {
    min_ordered(length * length / radius_product, MAX_EXPONENT)
}

/// Returns each point's mean edge length, and the sum of the points' distance ratios.
/// `read_distances` writes the `k` distances of each of a range of points.
pub fn measure_radii(
    job: &Job,
    [count, k]: [usize; 2],
    is_squared: bool,
    read_distances: impl Fn(Range<usize>, &mut [f64]) + Sync,
) -> Result<(Vec<f64>, f64)> {
    let (mut radii, inverse_k) = (job.tabulate(count, |_| 0.0)?, 1.0 / k as f64);
    let tasks = split_range(count, POINTS_PER_TASK).zip(radii.chunks_mut(POINTS_PER_TASK));
    let ratio_sums = job.map_with(tasks, Vec::new, |lengths, (points, radii)| {
        lengths.resize(points.len() * k, 0.0);
        read_distances(points, lengths);
        lengths.iter_mut().for_each(|length| *length = to_length(*length, is_squared));
        let measure = |(index, radius): (usize, &mut f64)| {
            let lengths = &lengths[index * k..][..k];
            *radius = lengths.iter().map(|length| length * inverse_k).sum();
            compute_distance_ratio(k, *radius, || lengths[k - 1])
        };
        radii.iter_mut().enumerate().map(measure).sum::<f64>()
    })?;
    Ok((radii, ratio_sums.iter().sum()))
}

fn measure_graph(job: &Job, graph: &KnnGraph, is_squared: bool) -> Result<(Vec<f64>, f64)> {
    let shape = [graph.query_count, graph.k];
    measure_radii(job, shape, is_squared, |points, output| graph.read_distances(points, output))
}

/// Returns the upper median of the positive `radii`, or 1 if there is none.
fn compute_median_radius(job: &Job, radii: &[f64]) -> Result<f64> {
    let count_zeros = |radii: &[f64]| radii.iter().filter(|&&radius| radius == 0.0).count();
    let zero_count: usize = job.map(radii.chunks(CHUNK_SIZE), count_zeros)?.iter().sum();
    let (mut radii, rank) =
        (job.tabulate(radii.len(), |i| radii[i])?, (radii.len() + zero_count) / 2);
    if rank == radii.len() {
        return Ok(1.0);
    }
    select_rank(job, &mut radii, rank, &f64::total_cmp)?;
    Ok(radii[rank].clamp(f64::MIN_POSITIVE, f64::MAX))
}

/// Returns the mean length of the first k − 1 edges over that of the k-th: d/(d + 1) in d dimensions.
#[inline(always)]
fn compute_distance_ratio(k: usize, radius: f64, get_last_length: impl Fn() -> f64) -> f64 {
    if k < 2 {
        return 0.5;
    }
    (k as f64 * (radius / get_last_length()).min(1.0) - 1.0).max(0.0) / (k as f64 - 1.0)
}

/// A neighbour graph with lengths in units of the median radius.
pub struct AffinityGraph<'a> {
    pub(super) graph: &'a KnnGraph,
    weights: Option<&'a [f64]>,
    pub scale: Scale,
    /// Each point's mean edge length.
    pub(super) radius: Arc<Vec<f64>>,
}

impl<'a> AffinityGraph<'a> {
    /// Measures the scale of the points of `index`.
    pub fn new(job: &Job, index: &'a Index, graph: &'a KnnGraph, is_squared: bool) -> Result<Self> {
        let (radii, ratio_sum) = measure_graph(job, graph, is_squared)?;
        let weights = index.points.get_weights();
        let count = radii.len() as f64;
        let median = compute_median_radius(job, &radii)?;
        let mean_weight = weights.map_or(1.0, |weights| weights.iter().sum::<f64>() / count);
        let scale = Scale::new(graph.k, is_squared, median, ratio_sum / count, mean_weight);
        Self::from_radii(job, graph, radii, weights, scale)
    }

    /// Returns the graph in the scale of `basins`, and reuses their radii if they have them.
    pub fn from_basins(
        job: &Job,
        index: &'a Index,
        graph: &'a KnnGraph,
        basins: &BasinGraph,
    ) -> Result<Self> {
        let (weights, scale) = (index.points.get_weights(), basins.scale);
        let Some(radius) = basins.radii.clone() else {
            let (radii, _) = measure_graph(job, graph, scale.is_squared)?;
            return Self::from_radii(job, graph, radii, weights, scale);
        };
        Ok(Self { graph, weights, scale, radius })
    }

    /// Takes the radii of [`measure_radii`], and the weights unless all are 1.
    pub fn from_radii(
        job: &Job,
        graph: &'a KnnGraph,
        mut radius: Vec<f64>,
        weights: Option<&'a [f64]>,
        scale: Scale,
    ) -> Result<Self> {
        job.for_each(radius.chunks_mut(CHUNK_SIZE), |radii| {
            radii.iter_mut().for_each(|radius| *radius = scale.scale_length(*radius))
        })?;
        Ok(Self { graph, weights, scale, radius: radius.into() })
    }

    #[inline(always)]
    pub(super) fn get_weight(&self, point: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[point])
    }

    /// Returns exp(−length² / (r_from · r_to)), where r is the radius.
    #[inline(always)]
    pub(super) fn compute_affinity(&self, from: usize, to: usize, length: f64) -> f64 {
        (-compute_exponent(length, self.radius[from] * self.radius[to])).exp()
    }

    /// Yields each neighbour of `point` with the scaled length of the edge.
    #[inline(always)]
    pub(super) fn iter_edges(&self, point: usize) -> impl Iterator<Item = (usize, f64)> {
        self.graph
            .iter_edges(point)
            .map(|(other, d)| (other as usize, self.scale.to_scaled_length(d)))
    }

    #[inline(always)]
    pub(super) fn compute_distance_ratio(&self, point: usize) -> f64 {
        let k = self.graph.k;
        let get_last_length = || self.scale.to_scaled_length(self.graph.get_distance(point, k - 1));
        compute_distance_ratio(k, self.radius[point], get_last_length)
    }

    /// Returns whether most neighbours of `point` are distant and have at most 1/k of its weight.
    #[inline(always)]
    pub(super) fn is_isolated_heavy_point(&self, point: usize) -> bool {
        self.weights.is_some_and(|weights| {
            let is_light_and_distant = |&(other, length): &(usize, f64)| {
                weights[other] * self.graph.k as f64 <= weights[point]
                    && length > ISOLATION_RADII * self.radius[other]
            };
            2 * self.iter_edges(point).filter(is_light_and_distant).count() > self.graph.k
        })
    }

    /// Returns 1/radius for each point, corrected as if its weight were that many distinct rows.
    pub fn compute_density(&self, job: &Job) -> Result<Vec<f64>> {
        let count = self.radius.len();
        let Some(weights) = self.weights else {
            return job.tabulate(count, |point| 1.0 / self.radius[point]);
        };
        let Scale { inverse_dimension: power, mean_weight, .. } = self.scale;
        job.tabulate(count, |point| {
            let weight_factor = (weights[point] / mean_weight).powf(power);
            weight_factor.max(1.0 / LENGTH_RANGE) / self.radius[point]
        })
    }

    pub fn compute_log_radii(&self, job: &Job, density: &[f64]) -> Result<Vec<LogRadii>> {
        let count = self.radius.len();
        let logs = job.tabulate(count, |point| self.radius[point].ln().min(MAX_LOG_RADIUS))?;
        let Scale { inverse_dimension: power, mean_weight, .. } = self.scale;
        job.tabulate(count, |point| {
            let average = |values: &[f64]| {
                let others =
                    self.graph.get_neighbors(point).iter().map(|&other| values[other as usize]);
                (values[point] + others.sum::<f64>()) / (self.graph.k + 1) as f64
            };
            let [weight_term, smoothed_term] = self.weights.map_or([0.0; 2], |weights| {
                let factor = (average(weights) / mean_weight).max(f64::MIN_POSITIVE);
                [(density[point] * self.radius[point]).ln(), power * factor.ln()]
            });
            LogRadii {
                own: (logs[point] - weight_term) as f32,
                smoothed: (average(&logs) - smoothed_term) as f32,
                weight_term: weight_term as f32,
            }
        })
    }
}
