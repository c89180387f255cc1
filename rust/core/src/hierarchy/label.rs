//! Centres and labels from a cut of the hierarchy.

use ndarray::ArrayView2;

use super::affinity_graph::AffinityGraph;
use super::basins::BasinGraph;
use super::linkage::as_pairs;
use super::mixture::GaussianMixture;
use super::refine::{VotePlan, constrain_labels, move_subtrees, plan_votes, vote_on_borders};
use super::tree::as_tree;
use crate::assign::{follow_parents, label_centers};
use crate::index::{INVALID_INDEX, Index};
use crate::peaks::find_first_points;
use crate::util::disjoint_sets::DisjointSets;
use crate::{Job, Result, require};

pub struct Cut<'a> {
    /// The pair of basins of each merge that is not cut.
    pub closest_basins: ArrayView2<'a, u32>,
    /// Points that are not peaks, each of which starts a cluster.
    pub extra_centers: &'a [u32],
    /// Refinement leaves no cluster with less weight.
    pub min_weight: f64,
    /// The children of each merge and the weight of each node, if subtrees may change clusters.
    pub tree: Option<(ArrayView2<'a, u32>, &'a [f64])>,
    pub sizes: &'a [u32],
}

impl Cut<'_> {
    fn get_children(&self) -> Result<Option<&[[u32; 2]]>> {
        self.tree.map(|(children, weights)| as_tree(children, weights.len())).transpose()
    }

    /// `labels` is the result of [`label_basins`].
    pub fn plan_votes(
        &self,
        basins: &BasinGraph,
        labels: &[u32],
        cluster_count: usize,
    ) -> VotePlan {
        let has_whole_basins = self.tree.is_some() && self.extra_centers.is_empty();
        plan_votes(basins, if has_whole_basins { self.sizes } else { &[] }, labels, cluster_count)
    }

    /// Returns the mixture that refines `labels`, if the cut and the index permit one.
    pub fn fit_mixture(
        &self,
        job: &Job,
        index: &Index,
        basins: &BasinGraph,
        density: &[f64],
        labels: &[u32],
        cluster_count: usize,
    ) -> Result<Option<GaussianMixture>> {
        let children = self.get_children()?.filter(|_| index.has_vector_coordinates());
        let fit = |children| {
            GaussianMixture::fit(job, index, (basins, children), density, labels, cluster_count)
        };
        children.map(fit).transpose()
    }
}

/// Returns the centres, each cluster's densest peak, in descending γ, and each point's label.
/// A basin stays whole unless it has an extra centre.
pub fn label_basins(
    job: &Job,
    index: &Index,
    basins: &BasinGraph,
    (density, delta, parents): (&[f64], &[f64], &[u32]),
    cut: &Cut,
) -> Result<(Vec<u32>, Vec<u32>)> {
    let peaks = &basins.peaks;
    index.check_decision_graph(density, delta, parents)?;
    index.check_point_count(basins.point_to_basin.len())?;
    index.check_points(cut.extra_centers)?;
    let mut sets = DisjointSets::new(peaks.len());
    for &[a, b] in as_pairs(cut.closest_basins, peaks.len())? {
        job.check_cancelled()?;
        sets.union(a, b);
    }
    // A cluster is numbered by its least basin until the centres are known.
    let mut clusters = Vec::from_iter((0..peaks.len() as u32).map(|basin| sets.find(basin)));
    if let Some((children, (_, weights))) = cut.get_children()?.zip(cut.tree) {
        let counts = [weights.len(), cut.sizes.len()];
        require!(
            counts == [2 * peaks.len() - 1; 2],
            "{counts:?} nodes do not fit {} basins",
            peaks.len()
        );
        move_subtrees(job, basins, children, (cut.sizes, weights), cut.min_weight, &mut clusters)?;
    }
    let compare = |a: u32, b: u32| index.compare_descending(density, a as usize, b as usize);
    let members = peaks.iter().copied().zip(clusters.iter().copied());
    let cluster_peaks = find_first_points(members, peaks.len(), compare);
    let roots = cluster_peaks.iter().filter(|&&peak| peak != INVALID_INDEX);
    let mut centers = Vec::from_iter(roots.chain(cut.extra_centers).copied());
    let get_gamma = |point: u32| density[point as usize] * delta[point as usize];
    job.sort_by(&mut centers, &|&a, &b| {
        get_gamma(b).total_cmp(&get_gamma(a)).then_with(|| index.break_tie(a as usize, b as usize))
    })?;

    let mut labels = label_centers(job, index.get_point_count(), &centers)?;
    for (&peak, &cluster) in peaks.iter().zip(&clusters) {
        labels[peak as usize] = labels[cluster_peaks[cluster as usize] as usize];
    }
    if cut.extra_centers.is_empty() {
        let get_label =
            |point: usize| labels[peaks[basins.point_to_basin[point] as usize] as usize];
        return Ok((centers, job.tabulate(labels.len(), get_label)?));
    }
    let ascent = job.tabulate(labels.len(), |point| {
        let (basin, parent) = (basins.point_to_basin[point], parents[point]);
        let follows_parent = basins.point_to_basin.get(parent as usize) == Some(&basin);
        if follows_parent { parent } else { peaks[basin as usize] }
    })?;
    follow_parents(job, &ascent, &mut labels)?;
    Ok((centers, labels))
}

/// Moves the border points of the result of [`label_basins`] by votes, and then by a mixture model.
pub fn refine_labels(
    job: &Job,
    (index, affinities): (&Index, &AffinityGraph),
    basins: &BasinGraph,
    density: &[f64],
    cut: &Cut,
    centers: &[u32],
    initial_labels: Vec<u32>,
) -> Result<Vec<u32>> {
    let (round_count, factors, min_fraction) =
        cut.plan_votes(basins, &initial_labels, centers.len());
    let vote = |labels: &[u32]| -> Result<_> {
        let voted = vote_on_borders(job, affinities, labels, &factors)?;
        let limits = [cut.min_weight, min_fraction];
        Ok(constrain_labels(affinities, &initial_labels, voted, centers, limits))
    };
    let mut labels = vote(&initial_labels)?;
    for _ in 1..round_count {
        labels = vote(&labels)?;
    }
    drop(initial_labels);
    if let Some(mixture) = cut.fit_mixture(job, index, basins, density, &labels, centers.len())? {
        let assigned = mixture.assign_labels(job, index, &labels)?;
        labels = constrain_labels(affinities, &labels, assigned, centers, [cut.min_weight, 0.0]);
    }
    Ok(labels)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hierarchy::{BasinSource, Basins, Sampling, build_basin_graph};
    use crate::index::{Metric, Rows, Values};
    use crate::neighbors::build_knn_graph;

    /// Labels two groups of three points on a line, whose peaks are points 1 and 4.
    fn label_two_groups(parents: [u32; 6]) -> Result<(Vec<u32>, Vec<u32>)> {
        let job = &Job::default();
        let rows = Rows { values: Values::F64(&[0.0, 1.0, 2.0, 10.0, 11.0, 12.0]), dim: 1 };
        let index = Index::build(job, rows, None, &Metric::Euclidean)?;
        let graph = build_knn_graph(job, &index, 2)?;
        let affinities = AffinityGraph::new(job, &index, &graph, false)?;
        let closest_basins = ndarray::aview2::<u32, 2>(&[]);
        let cut =
            Cut { closest_basins, extra_centers: &[], min_weight: 0.0, tree: None, sizes: &[] };
        let density = [1.0, 2.0, 1.0, 1.0, 3.0, 1.0];
        let source = BasinSource::Stored(Basins::from_labels(vec![1, 4], vec![0, 0, 0, 1, 1, 1])?);
        let sampling = Sampling { stride: std::num::NonZeroUsize::MIN, min_count: 0 };
        let (basins, _) = build_basin_graph(job, &index, affinities, &density, source, sampling)?;
        label_basins(job, &index, &basins, (&density, &[1.0; 6], &parents), &cut)
    }

    #[test]
    fn labels_follow_parents_to_centers_in_descending_gamma() {
        let (centers, labels) = label_two_groups([1, 4, 1, 4, INVALID_INDEX, 4]).unwrap();
        assert_eq!((centers, labels), (vec![4, 1], vec![1, 1, 1, 0, 0, 0]));
    }

    #[test]
    fn unlabelled_points_return_error() {
        let error = Basins::from_labels(vec![0], vec![0, INVALID_INDEX]).err().unwrap();
        assert_eq!(error.to_string(), "basin 4294967295 is out of range 0..1");
    }

    #[test]
    fn parent_out_of_range_returns_error() {
        let message = label_two_groups([1, 4, 1, 4, INVALID_INDEX, 6]).unwrap_err().to_string();
        assert_eq!(message, "point 6 is out of range 0..6");
    }
}
