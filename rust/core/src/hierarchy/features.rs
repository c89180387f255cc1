//! The statistics by which a merge and a node are judged. docs/autodpc.md defines each.

use bytemuck::{Pod, Zeroable};

use super::affinity_graph::Scale;
use super::border::Border;
use super::coarse::CoarseDensity;
use super::projection::PROJECTION_FEATURE_COUNT;
use super::sums::NodeSums;

const GRAPH_FEATURE_COUNT: usize = 28;
pub const MERGE_FEATURE_COUNT: usize = GRAPH_FEATURE_COUNT + PROJECTION_FEATURE_COUNT;
pub const NODE_FEATURE_COUNT: usize = 5;
/// Features are clamped to this magnitude.
const MAX_FEATURE: f64 = 15.0;
/// Sizes are clamped to this multiple of k, beyond which the calibration has few examples.
const MAX_RELATIVE_SIZE: f64 = 2000.0;
/// The standard deviation of a point's smoothed log density, which neighbours largely share.
const DENSITY_NOISE: f64 = 1.2;
/// A side is tested if it has this many points.
const MIN_TESTED_SIZE: f64 = 3.0;

/// The quantities of the whole data that the features refer to.
pub(super) struct DataSummary {
    pub size: f64,
    pub mean_log_radius: f64,
    pub inverse_dimension: f64,
    pub k: f64,
    pub coarse: CoarseDensity,
    /// A side of m of n points in d dimensions is tested if its conductance is below (m/n)^(this/d).
    pub screening_exponent: f64,
}

impl DataSummary {
    /// Returns the summary without the mean log radius and the coarse density.
    pub fn new(size: f64, scale: &Scale) -> Self {
        Self {
            size,
            mean_log_radius: 0.0,
            inverse_dimension: scale.inverse_dimension,
            k: scale.k as f64,
            coarse: CoarseDensity::default(),
            // A small cluster must be more isolated to stand out among more points.
            screening_exponent: (0.3 * size.log10() - 0.75).clamp(0.3, 0.6),
        }
    }

    /// Returns the confidence margin of the smoothed log radius of one point or edge.
    pub fn get_margin(&self) -> f64 {
        DENSITY_NOISE * self.inverse_dimension
    }
}

/// A node of the hierarchy, with the extrema over its subtree.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Node {
    pub(super) sums: NodeSums,
    /// An upper confidence bound on the smoothed log radius of the densest subtree.
    core: f64,
    /// The minimum coarse log radius.
    coarse_core: f64,
    /// The maxima over the merges of two sides of at least k/2 points.
    max_gap: f64,
    max_bottleneck: f64,
}

fn compute_bottleneck([a, b]: [&Node; 2], flow: f64) -> f64 {
    -(a.sums.compute_conductance(flow) + b.sums.compute_conductance(flow)).ln()
}

impl Node {
    /// Returns a node without merges inside. Its `core` is missing until [`Node::with_own_core`].
    pub(super) fn from_basin(sums: NodeSums) -> Self {
        Self {
            sums,
            core: f64::INFINITY,
            coarse_core: 0.0,
            max_gap: f64::NEG_INFINITY,
            max_bottleneck: 0.0,
        }
    }

    pub(super) fn is_basin(&self) -> bool {
        self.core == f64::INFINITY
    }

    pub(super) fn with_sums(self, sums: NodeSums) -> Self {
        Self { sums, ..self }
    }

    pub(super) fn with_own_core(self, coarse_core: f64, data: &DataSummary) -> Self {
        let core = self.sums.get_mean_smoothed() + data.get_margin() / self.sums.size.sqrt();
        Self { core: core.min(self.core), coarse_core, ..self }
    }

    /// Returns the parent of `self` and the larger node `other`.
    pub(super) fn merge(&self, other: &Self, border: &Border, data: &DataSummary) -> Self {
        let mut parent = Self::from_basin(self.sums.merge(&other.sums, border.flow))
            .with_own_core(self.coarse_core.min(other.coarse_core), data);
        parent.core = parent.core.min(self.core).min(other.core);
        (parent.max_gap, parent.max_bottleneck) = (other.max_gap, other.max_bottleneck);
        if 2.0 * self.sums.size >= data.k {
            parent.max_gap = border.gap.max(self.max_gap).max(other.max_gap);
            let bottleneck = compute_bottleneck([self, other], border.flow);
            parent.max_bottleneck = bottleneck.max(self.max_bottleneck).max(other.max_bottleneck);
        }
        parent
    }

    /// Returns whether this side of a merge is isolated enough to be worth a test. Any m points in d
    /// dimensions have a conductance of about m^(−1/d), and there are n/m such sides to choose from.
    pub(super) fn needs_test(&self, data: &DataSummary) -> bool {
        let sums = &self.sums;
        let max_conductance =
            || (sums.size / data.size).powf(data.screening_exponent / sums.estimate_dimension());
        sums.size >= MIN_TESTED_SIZE
            && sums.compute_conductance(sums.outer_flow) < max_conductance()
    }

    pub(super) fn compute_features(&self, data: &DataSummary) -> [f64; NODE_FEATURE_COUNT] {
        let (sums, dimension) = (&self.sums, self.sums.estimate_dimension());
        [
            dimension.ln(),
            sums.compute_conductance(sums.outer_flow).ln(),
            (0.1 + dimension * sums.compute_smoothed_deviation()).ln(),
            dimension * sums.compute_weight_deviation(),
            (dimension * (sums.get_mean_log_radius() - data.mean_log_radius)).asinh(),
        ]
        .map(|feature| feature.clamp(-MAX_FEATURE, MAX_FEATURE))
    }
}

/// Returns the features of the merge of a smaller and a larger node.
pub(super) fn compute_merge_features(
    nodes: [&Node; 2],
    border: &Border,
    data: &DataSummary,
    projection: [f64; PROJECTION_FEATURE_COUNT],
) -> [f64; MERGE_FEATURE_COUNT] {
    let [a, b] = nodes.map(|node| &node.sums);
    let union = a.merge(b, border.flow);
    let dimension = union.estimate_dimension();
    // A difference of log lengths times the dimension is a log ratio of densities.
    let to_contrast = |difference: f64| (dimension * difference).asinh();
    let [radius_a, radius_b] = [a, b].map(NodeSums::get_mean_log_radius);
    let bottleneck = compute_bottleneck(nodes, border.flow);
    let [features_a, features_b] = nodes.map(|node| {
        let radius = node.sums.get_mean_log_radius();
        [
            node.sums.compute_conductance(border.flow).ln(),
            node.sums.compute_conductance(node.sums.outer_flow).ln(),
            to_contrast(border.log_length - radius),
            to_contrast(2.0 * (border.smoothed - node.sums.get_mean_smoothed())),
            to_contrast(2.0 * (border.saddle - node.core)),
            (3.0 * (border.gap - node.max_gap.max(radius - 1.0))).asinh(),
            (bottleneck - node.max_bottleneck).asinh(),
        ]
    });
    let joint_features = [
        (a.size / data.k).min(MAX_RELATIVE_SIZE).ln(),
        (b.size / a.size).ln(),
        (data.size / union.size).ln(),
        dimension.ln(),
        (a.estimate_dimension() / b.estimate_dimension()).ln(),
        border.edge_count.min(MAX_RELATIVE_SIZE * data.k).ln_1p(),
        to_contrast(2.0 * (border.saddle - nodes[0].core.max(nodes[1].core))),
        (3.0 * (border.gap - radius_a.max(radius_b))).asinh(),
        to_contrast(radius_a - radius_b),
        to_contrast(radius_a - data.mean_log_radius),
        (0.1 + dimension * a.compute_smoothed_deviation()).ln(),
        dimension * union.compute_weight_deviation(),
    ];
    // The depth of the valley in units of the noise of the coarse density.
    let depth = dimension * (border.coarse_saddle - nodes[0].coarse_core.max(nodes[1].coarse_core));
    let coarse_valley =
        (depth.min(2.0) * data.coarse.unit_size.min(MAX_RELATIVE_SIZE / 4.0).sqrt() / 2.0).asinh();
    let mut features = joint_features
        .into_iter()
        .chain(features_a)
        .chain(features_b)
        .chain([border.near_edge_count.min(MAX_RELATIVE_SIZE).ln_1p(), coarse_valley])
        .chain(projection);
    // A NaN, which only a non-metric distance matrix can cause, becomes 0.
    std::array::from_fn(|_| {
        features.next().map_or(0.0, |feature| {
            if feature.is_nan() { 0.0 } else { feature.clamp(-MAX_FEATURE, MAX_FEATURE) }
        })
    })
}
