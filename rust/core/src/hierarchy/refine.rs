//! Moves the borders between clusters into the valleys: first whole subtrees, then single points.

use super::affinity_graph::AffinityGraph;
use super::basins::BasinGraph;
use super::tree::LeafOrder;
use crate::index::INVALID_INDEX;
use crate::{Job, Result};

/// A subtree may move if its cluster is at least this many times as large.
const MIN_SIZE_RATIO: f64 = 8.0;
const LEVEL_FACTOR: u32 = 4;
const MAX_SWEEPS: usize = 4;
/// Above this dimension, many points have neighbours in another cluster, and more in a large one.
const MAX_PLAIN_VOTE_DIMENSION: f64 = 3.0;
/// There, votes are divided by this power of the cluster's size, and are repeated.
const VOTE_SIZE_EXPONENT: f64 = 0.4;
const VOTE_ROUND_COUNT: usize = 3;
/// Repeated votes could otherwise reduce a small cluster to its centre.
const MIN_RETAINED_FRACTION: f64 = 0.5;

/// Returns the power of a cluster's size by which its links are divided, so that a large cluster
/// does not absorb a small one. In many dimensions, chance links are proportional to the size.
fn get_size_exponent(inverse_dimension: f64) -> f64 {
    (1.0 - 5.0 * inverse_dimension).max(0.3)
}

/// Adds `amount` to the entry of `label` in `totals`.
#[inline(always)]
fn add_to_label(totals: &mut Vec<(u32, f64)>, label: u32, amount: f64) {
    match totals.iter_mut().find(|entry| entry.0 == label) {
        Some(entry) => entry.1 += amount,
        None => totals.push((label, amount)),
    }
}

/// Returns the first label of maximum total.
fn find_best_label(totals: impl Iterator<Item = (u32, f64)>) -> u32 {
    totals.fold((INVALID_INDEX, -1.0), |max, entry| if entry.1 > max.1 { entry } else { max }).0
}

/// Moves subtrees to the cluster to which they are most strongly linked, the largest level first.
/// Links are weighted by the density, so a border of minimum weight follows a valley.
pub(super) fn move_subtrees(
    job: &Job,
    basins: &BasinGraph,
    children: &[[u32; 2]],
    (sizes, weights): (&[u32], &[f64]),
    min_weight: f64,
    clusters: &mut [u32],
) -> Result<()> {
    let count = clusters.len();
    let mut cluster_totals = vec![[0.0; 2]; count];
    for (basin, &cluster) in clusters.iter().enumerate() {
        cluster_totals[cluster as usize][0] += f64::from(sizes[basin]);
        cluster_totals[cluster as usize][1] += weights[basin];
    }
    // The basins that may have a link to another cluster.
    let mut is_border = job.tabulate(count, |basin| {
        basins.iter_links_to(basin, |other| clusters[other] != clusters[basin]).next().is_some()
    })?;
    if !is_border.contains(&true) {
        return Ok(());
    }
    let order = LeafOrder::new(children);
    let size_exponent = get_size_exponent(basins.scale.inverse_dimension);
    let (initial_clusters, initial_totals) = (clusters.to_vec(), cluster_totals.clone());
    let max_size =
        cluster_totals.iter().fold(0.0, |max: f64, totals| max.max(totals[0])) / MIN_SIZE_RATIO;
    let levels = (1..=(max_size as u32).max(1).ilog(LEVEL_FACTOR))
        .rev()
        .map(|power| LEVEL_FACTOR.pow(power));
    let (mut subtrees, mut totals) = (vec![2 * count as u32 - 2], Vec::new());
    for level in levels {
        subtrees = split_subtrees(children, sizes, level, subtrees);
        // The basins whose subtree must be examined, because it is new or a neighbour has moved.
        let mut is_pending = is_border.clone();
        for subtree in (0..MAX_SWEEPS).flat_map(|_| &subtrees).copied() {
            job.check_cancelled()?;
            let (members, range) = (order.get_basins(subtree), order.get_range(subtree));
            if !members.iter().any(|&basin| is_pending[basin as usize]) {
                continue;
            }
            members.iter().for_each(|&basin| is_pending[basin as usize] = false);
            let own = clusters[members[0] as usize];
            let moved = [f64::from(sizes[subtree as usize]), weights[subtree as usize]];
            let [own_size, own_weight] = cluster_totals[own as usize];
            if MIN_SIZE_RATIO * moved[0] > own_size
                || (min_weight > 0.0 && own_weight - moved[1] < min_weight)
                || members.iter().any(|&basin| clusters[basin as usize] != own)
            {
                continue;
            }
            let iter_outer_links = |basin: u32| {
                basins.iter_links_to(basin as usize, |other| {
                    !range.contains(&order.get_position(other))
                })
            };
            totals.clear();
            totals.push((own, 0.0));
            for &basin in members {
                for (other, link) in iter_outer_links(basin) {
                    let density =
                        basins.smoothed_density[basin as usize] * basins.smoothed_density[other];
                    add_to_label(&mut totals, clusters[other], link.flow * density);
                }
            }
            let normalize = |&(cluster, total): &(u32, f64)| {
                (cluster, total / cluster_totals[cluster as usize][0].powf(size_exponent))
            };
            let best = find_best_label(totals.iter().map(normalize));
            if best == own || best == INVALID_INDEX {
                continue;
            }
            for (index, amount) in moved.into_iter().enumerate() {
                cluster_totals[own as usize][index] -= amount;
                cluster_totals[best as usize][index] += amount;
            }
            for &basin in members {
                clusters[basin as usize] = best;
                for (other, _) in iter_outer_links(basin) {
                    (is_border[basin as usize], is_border[other], is_pending[other]) =
                        (true, true, true);
                }
            }
        }
    }
    // A cluster that lost most of its points was not refined but absorbed, and gets them back.
    for (cluster, initial) in clusters.iter_mut().zip(initial_clusters) {
        if 2.0 * cluster_totals[initial as usize][0] < initial_totals[initial as usize][0] {
            *cluster = initial;
        }
    }
    Ok(())
}

/// Returns, in leaf order, the maximal subtrees of `nodes` that are a basin or within `max_size`.
fn split_subtrees(
    children: &[[u32; 2]],
    sizes: &[u32],
    max_size: u32,
    mut nodes: Vec<u32>,
) -> Vec<u32> {
    let mut subtrees = Vec::new();
    nodes.reverse();
    while let Some(node) = nodes.pop() {
        match (node as usize).checked_sub(children.len() + 1) {
            Some(merge) if sizes[node as usize] > max_size => {
                nodes.extend(children[merge].iter().rev())
            }
            _ => subtrees.push(node),
        }
    }
    subtrees
}

/// The number of rounds of [`vote_on_borders`], the factor on the votes for each label, and the
/// fraction of its weight that a cluster must retain.
pub type VotePlan = (usize, Vec<f64>, f64);

/// `basin_sizes` is empty for one round of plain votes in any dimension.
pub(super) fn plan_votes(
    basins: &BasinGraph,
    basin_sizes: &[u32],
    labels: &[u32],
    cluster_count: usize,
) -> VotePlan {
    if basin_sizes.is_empty() || MAX_PLAIN_VOTE_DIMENSION * basins.scale.inverse_dimension >= 1.0 {
        return (1, vec![1.0; cluster_count], 0.0);
    }
    let mut sizes = vec![0.0; cluster_count];
    for (&peak, &size) in basins.peaks.iter().zip(basin_sizes) {
        sizes[labels[peak as usize] as usize] += f64::from(size);
    }
    let factors = sizes.iter().map(|size| size.powf(-VOTE_SIZE_EXPONENT)).collect();
    (VOTE_ROUND_COUNT, factors, MIN_RETAINED_FRACTION)
}

/// Returns for each point the label of maximum factor × total weight × affinity of its neighbours.
pub fn vote_on_borders(
    job: &Job,
    affinities: &AffinityGraph,
    labels: &[u32],
    factors: &[f64],
) -> Result<Vec<u32>> {
    job.tabulate(labels.len(), |point| {
        let own_label = labels[point];
        let mut neighbors = affinities.graph.get_neighbors(point).iter();
        if neighbors.all(|&other| labels[other as usize] == own_label) {
            return own_label;
        }
        let mut votes = vec![(own_label, 0.0)];
        for (other, length) in affinities.iter_edges(point) {
            let affinity = affinities.compute_affinity(point, other, length);
            add_to_label(&mut votes, labels[other], affinities.get_weight(other) * affinity);
        }
        find_best_label(
            votes.iter().map(|&(label, total)| (label, total * factors[label as usize])),
        )
    })
}

/// Returns `proposed`, except that the centres keep their `labels`, and so do all points of a
/// cluster that would retain less than `min_weight`, or less than `min_fraction` of its weight.
pub(super) fn constrain_labels(
    affinities: &AffinityGraph,
    labels: &[u32],
    mut proposed: Vec<u32>,
    centers: &[u32],
    [min_weight, min_fraction]: [f64; 2],
) -> Vec<u32> {
    centers.iter().for_each(|&center| proposed[center as usize] = labels[center as usize]);
    if min_weight > 0.0 || min_fraction > 0.0 {
        let mut weights = vec![[0.0; 2]; centers.len()];
        for (point, (&label, &new_label)) in labels.iter().zip(&proposed).enumerate() {
            weights[label as usize][usize::from(label == new_label)] +=
                affinities.get_weight(point);
        }
        for (proposed, &label) in proposed.iter_mut().zip(labels) {
            let [lost, retained] = weights[label as usize];
            if retained < min_weight.max(min_fraction * (lost + retained)) {
                *proposed = label;
            }
        }
    }
    proposed
}
