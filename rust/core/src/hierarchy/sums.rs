//! The sums over points and edges from which every statistic of a merge follows.

use bytemuck::{Pod, Zeroable};

use super::affinity_graph::{AffinityGraph, LogRadii, estimate_inverse_dimension};
use crate::util::float::min_ordered;

/// An edge of lower affinity, which is over three radii long, counts as a fraction of an edge.
/// Otherwise the edges from a distant outlier into a cluster would appear as a valley there.
const FULL_EDGE_AFFINITY: f64 = 1e-4;
/// An edge is near if it leads to one of this many nearest neighbours.
const NEAR_RANK_COUNT: usize = 3;

/// Sums over the edges between two sets of points.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct LinkSums {
    pub flow: f64,
    pub affinity: f64,
    pub edge_count: f32,
    pub min_log_length: f32,
    /// These three are weighted as `edge_count` is.
    pub near_edge_count: f32,
    pub log_length: f32,
    pub smoothed: f64,
}

impl LinkSums {
    /// The sums over no edges.
    pub const EMPTY: Self = Self { min_log_length: f32::INFINITY, ..bytemuck::zeroed() };

    #[inline(always)]
    pub fn from_edge(
        affinity: f64,
        flow: f64,
        log_length: f32,
        rank: usize,
        [a, b]: [&LogRadii; 2],
    ) -> Self {
        let edge_count = min_ordered(affinity * FULL_EDGE_AFFINITY.recip(), 1.0) as f32;
        // Weights shorten an edge by the same factor as the radii of its endpoints.
        let log_length = log_length - (a.weight_term + b.weight_term) / 2.0;
        Self {
            flow,
            affinity,
            edge_count,
            near_edge_count: if rank < NEAR_RANK_COUNT { edge_count } else { 0.0 },
            log_length: edge_count * log_length,
            smoothed: f64::from(edge_count * (a.smoothed + b.smoothed) / 2.0),
            min_log_length: log_length,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, other: &Self) {
        self.flow += other.flow;
        self.affinity += other.affinity;
        self.edge_count += other.edge_count;
        self.near_edge_count += other.near_edge_count;
        self.log_length += other.log_length;
        self.smoothed += other.smoothed;
        self.min_log_length = min_ordered(self.min_log_length, other.min_log_length);
    }
}

/// Sums over the points of a node of the hierarchy, and over their edges.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct NodeSums {
    /// The number of points, in which an isolated heavy point counts k times.
    pub(super) size: f64,
    pub(super) weight: f64,
    /// The affinity of the edges, counted at each endpoint in the node.
    pub(super) volume: f64,
    pub(super) inner_flow: f64,
    pub(super) outer_flow: f64,
    distance_ratio: f64,
    log_radius: f64,
    /// The sums of the values and of their squares.
    smoothed: [f64; 2],
    weight_term: [f64; 2],
}

fn compute_deviation([sum, squares]: [f64; 2], count: f64) -> f64 {
    (squares / count - (sum / count).powi(2)).max(0.0).sqrt()
}

impl NodeSums {
    /// Adds a point. An isolated heavy point stands for k points with edges between all pairs.
    #[inline(always)]
    pub(super) fn add_point(
        &mut self,
        affinities: &AffinityGraph,
        point: usize,
        density: f64,
        radii: &LogRadii,
    ) {
        let count =
            if affinities.is_isolated_heavy_point(point) { affinities.graph.k as f64 } else { 1.0 };
        self.size += count;
        self.weight += affinities.get_weight(point);
        self.distance_ratio += count * affinities.compute_distance_ratio(point);
        self.log_radius += count * f64::from(radii.own);
        for (sums, value) in
            [(&mut self.smoothed, radii.smoothed), (&mut self.weight_term, radii.weight_term)]
        {
            sums[0] += count * f64::from(value);
            sums[1] += count * f64::from(value).powi(2);
        }
        let edge_count = count * (count - 1.0);
        self.add_inner_edge(edge_count, edge_count * density * density);
    }

    #[inline(always)]
    pub(super) fn add_inner_edge(&mut self, affinity: f64, flow: f64) {
        self.volume += 2.0 * affinity;
        self.inner_flow += flow;
    }

    /// Returns the sums of the union with `other`, given the flow between the two.
    pub(super) fn merge(&self, other: &Self, flow: f64) -> Self {
        let add = |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]];
        Self {
            size: self.size + other.size,
            weight: self.weight + other.weight,
            volume: self.volume + other.volume,
            inner_flow: self.inner_flow + other.inner_flow + flow,
            outer_flow: (self.outer_flow + other.outer_flow - 2.0 * flow).max(0.0),
            distance_ratio: self.distance_ratio + other.distance_ratio,
            log_radius: self.log_radius + other.log_radius,
            smoothed: add(self.smoothed, other.smoothed),
            weight_term: add(self.weight_term, other.weight_term),
        }
    }

    pub(super) fn estimate_dimension(&self) -> f64 {
        1.0 / estimate_inverse_dimension(self.distance_ratio / self.size)
    }

    pub(super) fn get_mean_log_radius(&self) -> f64 {
        self.log_radius / self.size
    }

    pub(super) fn get_mean_smoothed(&self) -> f64 {
        self.smoothed[0] / self.size
    }

    pub(super) fn compute_smoothed_deviation(&self) -> f64 {
        compute_deviation(self.smoothed, self.size)
    }

    pub(super) fn compute_weight_deviation(&self) -> f64 {
        compute_deviation(self.weight_term, self.size)
    }

    /// Returns `flow` as a fraction of itself plus twice the inner flow, with a floor of 10⁻⁵.
    pub(super) fn compute_conductance(&self, flow: f64) -> f64 {
        flow / (2.0 * self.inner_flow + flow + f64::MIN_POSITIVE) + 1e-5
    }
}
