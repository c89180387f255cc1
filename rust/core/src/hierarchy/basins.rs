//! Basins, the sets of points that ascend to the same peak, and the graph that they form.

use std::sync::Arc;

use super::DensityOrder;
use super::affinity_graph::{AffinityGraph, Scale};
use super::features::Node;
use super::groups::{Adjacency, GroupGraph, Link, PointGraph};
use super::leaves::Contraction;
use super::merges::Edge;
use super::samples::{Samples, Sampling};
use super::sums::LinkSums;
use crate::assign::{follow_parents, label_centers};
use crate::index::INVALID_INDEX;
use crate::util::{error::check_indices, job::split_range};
use crate::{CHUNK_SIZE, Job, Result, require};

/// A point is a peak unless one of this many nearest neighbours is denser. Such short steps rarely
/// cross a cluster border, even in many dimensions.
const ASCENT_NEIGHBOR_COUNT: usize = 2;

/// Returns the next point on the way from `point` to its peak, or `None` if it is a peak.
#[inline(always)]
pub fn find_ascent(affinities: &AffinityGraph, compare: DensityOrder, point: u32) -> Option<u32> {
    let nearest = affinities.graph.get_neighbors(point as usize).iter().take(ASCENT_NEIGHBOR_COUNT);
    let next = nearest.rev().fold(point, |next, &other| {
        std::hint::select_unpredictable(compare(other, point).is_lt(), other, next)
    });
    (!affinities.is_isolated_heavy_point(point as usize) & (next != point)).then_some(next)
}

/// The basins of one partition. Its last `ghost_count` points belong to other partitions.
pub struct Basins {
    /// In ascending order. A point that ascends to a ghost is the peak of a part of a basin.
    pub(super) peaks: Vec<u32>,
    /// The value of ghost i is the number of peaks plus i.
    pub(super) point_to_basin: Vec<u32>,
    pub(super) ghost_count: usize,
}

impl Basins {
    pub fn find(
        job: &Job,
        affinities: &AffinityGraph,
        compare: DensityOrder,
        ghost_count: usize,
    ) -> Result<Self> {
        let count = affinities.radius.len();
        let own_count = count - ghost_count;
        let ascent = job.tabulate(count, |point| {
            let next = find_ascent(affinities, compare, point as u32);
            next.filter(|&next| point.max(next as usize) < own_count).unwrap_or(INVALID_INDEX)
        })?;
        let chunks = job.map(split_range(count, CHUNK_SIZE), |points| {
            Vec::from_iter(points.filter(|&i| ascent[i] == INVALID_INDEX).map(|i| i as u32))
        })?;
        let mut peaks = chunks.concat();
        let mut point_to_basin = label_centers(job, count, &peaks)?;
        follow_parents(job, &ascent, &mut point_to_basin)?;
        peaks.truncate(peaks.len() - ghost_count);
        Ok(Self { peaks, point_to_basin, ghost_count })
    }

    /// Takes the basins of a stored hierarchy.
    pub fn from_labels(peaks: Vec<u32>, point_to_basin: Vec<u32>) -> Result<Self> {
        check_indices("basin", &point_to_basin, peaks.len())?;
        for (basin, &peak) in (0..).zip(&peaks) {
            require!(
                point_to_basin.get(peak as usize) == Some(&basin),
                "peak {peak} is not in basin {basin}"
            );
        }
        Ok(Self { peaks, point_to_basin, ghost_count: 0 })
    }

    /// Returns the graph with one node for each basin.
    pub fn contract(self, job: &Job, points: &PointGraph) -> Result<Contraction> {
        let graph = points.contract(job, &self.point_to_basin, self.peaks.len())?;
        Ok(self.with_graph(graph))
    }

    pub fn with_graph(self, graph: GroupGraph) -> Contraction {
        Contraction { graph, peaks: self.peaks, labels: self.point_to_basin }
    }
}

/// The neighbour graph, contracted to one node for each basin. In large data a leaf takes the role
/// of a basin.
pub struct BasinGraph {
    pub peaks: Vec<u32>,
    pub scale: Scale,
    pub point_to_basin: Vec<u32>,
    /// For each basin, exp(−mean smoothed log radius): a density with little noise.
    pub(super) smoothed_density: Vec<f64>,
    pub(super) samples: Samples,
    /// Each point's radius, unless the basins come from a distributed fit.
    pub(super) radii: Option<Arc<Vec<f64>>>,
    links: Vec<Link>,
    adjacency: Adjacency,
}

impl BasinGraph {
    /// Also returns the nodes. `sampling` and `get_key` are passed to [`Samples::select`].
    pub fn new(
        job: &Job,
        Contraction { graph, peaks, labels: point_to_basin }: Contraction,
        scale: Scale,
        compare: DensityOrder,
        sampling: Sampling,
        get_key: impl Fn(usize) -> f64 + Sync,
    ) -> Result<(Self, Vec<Node>)> {
        let adjacency = Adjacency::new(job, &graph)?;
        let nodes = adjacency.complete_nodes(job, &graph)?;
        let sizes = graph.get_sizes();
        let samples = Samples::select(job, &point_to_basin, (&sizes, sampling), get_key, compare)?;
        let smoothed_density =
            job.tabulate(nodes.len(), |basin| (-nodes[basin].sums.get_mean_smoothed()).exp())?;
        let GroupGraph { links, .. } = graph;
        Ok((
            Self {
                peaks,
                scale,
                point_to_basin,
                smoothed_density,
                samples,
                radii: None,
                links,
                adjacency,
            },
            nodes,
        ))
    }

    pub(super) fn append_edges(&self, basin: usize, edges: &mut Vec<Edge>) {
        self.adjacency.append_edges(&self.links, basin, edges)
    }

    /// Yields the other basin and the sums of each link between `basin` and one that `is_selected`.
    #[inline(always)]
    pub(super) fn iter_links_to(
        &self,
        basin: usize,
        is_selected: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = (usize, &LinkSums)> {
        self.adjacency.iter_links(&self.links, basin, is_selected)
    }
}
