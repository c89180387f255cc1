//! The points that represent each leaf where a stage needs coordinates.

use std::num::NonZeroUsize;
use std::ops::Range;

use super::DensityOrder;
use crate::neighbors::KnnGraph;
use crate::util::{buckets::Buckets, job::split_range};
use crate::{Job, Result};

/// Returns a pseudo-random number in [0, 1) that depends only on the shape of a neighbourhood, and
/// so not on the unit, the origin or the numbering of the points.
#[inline(always)]
pub fn compute_sample_key(graph: &KnnGraph, point: usize) -> f64 {
    if graph.k < 2 {
        return 0.0;
    }
    let (first, last) = (graph.get_distance(point, 0), graph.get_distance(point, graph.k - 1));
    ((first / last).min(1.0) * 1e3 * std::f64::consts::PI).fract()
}

/// One in `stride` points of a leaf is sampled, but at least `min_count`, so that a small cluster
/// keeps enough of them.
#[derive(Clone, Copy)]
pub struct Sampling {
    pub stride: NonZeroUsize,
    pub min_count: usize,
}

/// Some points of each leaf, in descending order of density.
pub struct Samples {
    pub points: Vec<u32>,
    /// For each leaf and for the end: the offset in `points`, and the number of points that the
    /// preceding samples stand for.
    starts: Vec<[usize; 2]>,
    /// Whether the stride exceeds 1.
    pub(super) is_thinned: bool,
}

impl Samples {
    /// Selects the points of least key in each leaf, which has `sizes` points in all partitions.
    pub fn select(
        job: &Job,
        point_to_leaf: &[u32],
        (sizes, Sampling { stride, min_count }): (&[u32], Sampling),
        get_key: impl Fn(usize) -> f64 + Sync,
        compare: DensityOrder,
    ) -> Result<Self> {
        let members = Buckets::from_labels(job, sizes.len(), point_to_leaf)?;
        let get_count = |leaf: usize| {
            members
                .get_items(leaf)
                .len()
                .min((sizes[leaf] as usize).div_ceil(stride.get()).max(min_count))
        };
        let chunks = job.map_with(split_range(sizes.len(), 256), Vec::new, |keyed, leaves| {
            let mut points = Vec::new();
            for leaf in leaves {
                let (members, start) = (members.get_items(leaf), points.len());
                let count = get_count(leaf);
                if count == members.len() {
                    points.extend(members);
                } else {
                    keyed.clear();
                    keyed.extend(members.iter().map(|&point| (get_key(point as usize), point)));
                    let (least, ..) = keyed.select_nth_unstable_by(count, |a, b| {
                        a.0.total_cmp(&b.0).then_with(|| compare(a.1, b.1))
                    });
                    points.extend(least.iter().map(|entry| entry.1));
                }
                points[start..].sort_unstable_by(|&a, &b| compare(a, b));
            }
            points
        })?;
        let is_thinned = stride.get() > 1;
        let counts = (0..sizes.len()).map(|leaf| {
            [get_count(leaf), if is_thinned { sizes[leaf] as usize } else { get_count(leaf) }]
        });
        Ok(Self::new(chunks.concat(), counts, is_thinned))
    }

    fn new(points: Vec<u32>, counts: impl Iterator<Item = [usize; 2]>, is_thinned: bool) -> Self {
        let mut starts = vec![[0; 2]];
        counts.for_each(|counts| {
            starts.push([0, 1].map(|i| starts[starts.len() - 1][i] + counts[i]))
        });
        Self { points, starts, is_thinned }
    }

    /// Returns the samples with the leaves in `order`.
    pub(super) fn reorder(&self, order: &[u32]) -> Self {
        let leaves = order.iter().map(|&leaf| leaf as usize);
        let mut points = Vec::with_capacity(self.points.len());
        leaves.clone().for_each(|leaf| points.extend(self.get_points(leaf)));
        let counts = leaves
            .map(|leaf| [self.get_points(leaf).len(), self.count_represented(leaf..leaf + 1)]);
        Self::new(points, counts, self.is_thinned)
    }

    #[inline(always)]
    pub(super) fn get_points(&self, leaf: usize) -> &[u32] {
        self.get_range(leaf..leaf + 1)
    }

    #[inline(always)]
    pub(super) fn get_range(&self, leaves: Range<usize>) -> &[u32] {
        &self.points[self.get_positions(leaves)]
    }

    /// Returns the range of `points` that has the samples of `leaves`.
    #[inline(always)]
    pub(super) fn get_positions(&self, leaves: Range<usize>) -> Range<usize> {
        self.starts[leaves.start][0]..self.starts[leaves.end][0]
    }

    /// Returns the number of points that the samples of `leaves` stand for.
    #[inline(always)]
    pub(super) fn count_represented(&self, leaves: Range<usize>) -> usize {
        self.starts[leaves.end][1] - self.starts[leaves.start][1]
    }
}
