//! The point of highest value in each cluster of a partition.

use std::cmp::Ordering;

use crate::index::{INVALID_INDEX, Index};
use crate::util::{error::check_indices, job::split_range};
use crate::{CHUNK_SIZE, Job, Result};

/// Returns for each group its first point in the order `compare`, or [`INVALID_INDEX`].
/// `members` yields each point with its group, which is below `group_count`.
pub(crate) fn find_first_points(
    members: impl Iterator<Item = (u32, u32)>,
    group_count: usize,
    compare: impl Fn(u32, u32) -> Ordering,
) -> Vec<u32> {
    let mut first_points = vec![INVALID_INDEX; group_count];
    for (point, group) in members {
        let first = &mut first_points[group as usize];
        if *first == INVALID_INDEX || compare(point, *first).is_lt() {
            *first = point;
        }
    }
    first_points
}

/// Returns for each label below `cluster_count` its point of highest value, or [`INVALID_INDEX`].
/// Ties are resolved by [`Index::break_tie`].
pub fn find_cluster_maxima(
    job: &Job,
    index: &Index,
    values: &[f64],
    labels: &[u32],
    cluster_count: usize,
) -> Result<Vec<u32>> {
    index.check_point_count(values.len())?;
    index.check_point_count(labels.len())?;
    check_indices("label", labels, cluster_count)?;
    let compare = |a: u32, b: u32| index.compare_descending(values, a as usize, b as usize);
    let find_maxima = |points: &mut dyn Iterator<Item = u32>| {
        find_first_points(points.map(|i| (i, labels[i as usize])), cluster_count, compare)
    };
    let chunks = split_range(labels.len(), 4 * CHUNK_SIZE.max(cluster_count));
    let chunk_maxima = job.map(chunks, |points| find_maxima(&mut points.map(|i| i as u32)))?;
    Ok(find_maxima(&mut chunk_maxima.into_iter().flatten().filter(|&i| i != INVALID_INDEX)))
}
