//! The assignment of SNN-DPC and SKM-DPC: a breadth-first search, then a vote of the neighbours.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::neighborhoods::Neighborhoods;
use super::votes::VoteBuckets;
use crate::assign::label_centers;
use crate::index::{INVALID_INDEX, Index};
use crate::neighbors::find_spanning_edges;
use crate::util::{disjoint_sets::DisjointSets, memory};
use crate::{Job, Result};

const PREFETCH_DISTANCE: usize = 8;

/// Returns the labels. The first stage follows members whose shared count is at least
/// `min_fraction` of K. Points with no known distance to a labelled point keep [`INVALID_INDEX`].
pub fn assign_in_two_stages(
    job: &Job,
    index: &Index,
    lists: &Neighborhoods,
    shared_counts: &[u32],
    min_fraction: f64,
    centers: &[u32],
) -> Result<Vec<u32>> {
    let mut labels = label_centers(job, index.get_point_count(), centers)?;
    let (mut queue, mut head, k) = (centers.to_vec(), 0, lists.graph.k);
    let min_shared = min_fraction * k as f64;
    while let Some(point) = queue.get(head).map(|&point| point as usize) {
        job.check_cancelled()?;
        if let Some(&next) = queue.get(head + PREFETCH_DISTANCE) {
            memory::prefetch_all(lists.get_members(next as usize));
            memory::prefetch_all(&shared_counts[next as usize * k..][..k]);
        }
        for (&member, &count) in lists.get_members(point).iter().zip(&shared_counts[point * k..]) {
            if labels[member as usize] == INVALID_INDEX && f64::from(count) >= min_shared {
                labels[member as usize] = labels[point];
                queue.push(member);
            }
        }
        head += 1;
    }
    let mut votes = VoteBuckets::new(job, lists, &labels)?;
    votes.run_rounds(job, &mut labels, queue, |_| ())?;
    if labels.contains(&INVALID_INDEX) {
        label_unreached(job, index, &mut votes, &mut labels)?;
    }
    Ok(labels)
}

/// Repeatedly labels the unlabelled point nearest to a labelled one, and resumes voting.
///
/// That pair is always an edge of the minimum spanning tree, so one tree serves all steps. Mutual
/// neighbours are always labelled in the same step, so the tree only has to connect their groups.
fn label_unreached(
    job: &Job,
    index: &Index,
    votes: &mut VoteBuckets,
    labels: &mut [u32],
) -> Result<()> {
    let edges = find_spanning_edges(job, index, build_groups(job, votes.lists, labels)?)?;
    let mut ends: Vec<(u32, usize)> =
        edges.iter().zip(0..).flat_map(|(edge, rank)| edge.map(|point| (point, rank))).collect();
    ends.sort_unstable();
    let mut is_end = vec![false; labels.len()];
    ends.iter().for_each(|end| is_end[end.0 as usize] = true);
    let labelled_ends = ends.iter().filter(|end| labels[end.0 as usize] != INVALID_INDEX);
    let mut frontier: BinaryHeap<_> = labelled_ends.map(|end| Reverse(end.1)).collect();
    while let Some(Reverse(rank)) = frontier.pop() {
        let [a, b] = edges[rank];
        let (from, to) = if labels[a as usize] == INVALID_INDEX { (b, a) } else { (a, b) };
        if labels[to as usize] != INVALID_INDEX {
            continue;
        }
        labels[to as usize] = labels[from as usize];
        votes.run_rounds(job, labels, vec![to], |point| {
            if is_end[point as usize] {
                let rest = ends[ends.partition_point(|end| end.0 < point)..].iter();
                frontier.extend(rest.take_while(|end| end.0 == point).map(|end| Reverse(end.1)));
            }
        })?;
    }
    Ok(())
}

/// Returns one set of all labelled points, and sets of the others united with mutual neighbours.
fn build_groups(job: &Job, lists: &Neighborhoods, labels: &[u32]) -> Result<DisjointSets> {
    let mut groups = DisjointSets::new(labels.len());
    let first_labelled = labels.iter().position(|&x| x != INVALID_INDEX).unwrap_or(0) as u32;
    for (point, &label) in (0..).zip(labels) {
        job.check_cancelled()?;
        if label != INVALID_INDEX {
            groups.union(first_labelled, point);
            continue;
        }
        for &member in lists.get_members(point as usize).iter().filter(|&&member| member < point) {
            if groups.find(member) != groups.find(point)
                && lists.get_members(member as usize).contains(&point)
            {
                groups.union(member, point);
            }
        }
    }
    Ok(groups)
}
