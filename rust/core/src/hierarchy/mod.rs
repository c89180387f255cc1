//! AutoDPC: a hierarchy of density peaks, the statistics of its merges, and labels from a cut.
//!
//! Points ascend to peaks and so form basins, which merge in pairs. A regression turns the
//! statistics of a merge into the log odds that it joins two clusters. A second one turns the log
//! odds inside and around a node into its expected agreement with a true cluster.

mod affinity_graph;
mod basins;
mod border;
mod build;
mod coarse;
mod context;
mod edges;
mod features;
mod gaussian;
mod groups;
mod label;
mod leaves;
mod linkage;
mod merges;
mod mixture;
mod projection;
mod refine;
mod regression;
mod samples;
mod sums;
mod tree;

pub use affinity_graph::{AffinityGraph, Scale, choose_neighbor_count, measure_radii};
pub use basins::{BasinGraph, Basins, find_ascent};
pub use build::{BasinSource, MergeTree, build_basin_graph, build_merge_tree};
pub use context::{TestTree, compute_context_features};
pub use groups::{GroupGraph, PointGraph};
pub use label::{Cut, label_basins, refine_labels};
pub use leaves::{Contraction, LeafRule};
pub use linkage::{build_linkage, label_components};
pub use mixture::{GaussianMixture, MixtureParts};
pub use refine::{VotePlan, vote_on_borders};
pub use regression::compute_log_odds;
pub use samples::{Samples, Sampling, compute_sample_key};
pub use tree::{as_tree, compute_split_margins, compute_subtree_maxima};

/// Orders two points or basins by descending density, with ties resolved by coordinates. Every tie
/// in the hierarchy is resolved by it, so that the numbering of the points has no effect.
pub type DensityOrder<'a> = &'a (dyn Fn(u32, u32) -> std::cmp::Ordering + Sync);
