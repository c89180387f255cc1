//! Squared Euclidean distances from points to the centroids of two groups of points.

use std::f64::consts::TAU;

use fearless_simd::{Level, dispatch};

use super::rows::{to_f64, with_floats};
use super::{Backend, Index, Metric};
use crate::util::float::sum_terms;
use crate::{Job, Result};

/// For each point of each group, its squared distances to the two centroids, in an arbitrary unit.
type CentroidDistances = [Vec<[f64; 2]>; 2];

/// Replaces `values` by their shortest differences from their circular mean.
fn unroll_around_circular_mean(values: &mut [f64], period: f64) {
    let terms = values.iter().map(|value| (value / period * TAU).sin_cos());
    let (sine, cosine) = terms.fold((0.0, 0.0), |sums, terms| (sums.0 + terms.0, sums.1 + terms.1));
    let mean = sine.atan2(cosine) / TAU * period;
    for value in values {
        *value -= mean + period * ((*value - mean) / period).round();
    }
}

/// Some points of an index. Those of a kd-tree are copied, so that nearby positions share cache lines.
pub(crate) struct PointSubset<'a> {
    index: &'a Index,
    points: &'a [u32],
    /// For each axis of a kd-tree, the coordinate at each position.
    columns: Vec<Vec<f64>>,
}

impl<'a> PointSubset<'a> {
    pub fn new(job: &Job, index: &'a Index, points: &'a [u32]) -> Result<Self> {
        let columns = index.get_tree().into_iter().flat_map(|tree| {
            (0..index.dim).map(|axis| {
                job.tabulate(points.len(), |i| tree.get_coordinate(points[i] as usize, axis))
            })
        });
        Ok(Self { index, points, columns: columns.collect::<Result<_>>()? })
    }

    #[inline(always)]
    pub fn get_weight(&self, position: u32) -> f64 {
        self.index
            .points
            .get_weights()
            .map_or(1.0, |weights| weights[self.points[position as usize] as usize])
    }

    /// `groups` are positions in the subset. Returns `None` for a distance graph, which lacks the
    /// distances between most pairs.
    pub fn compute_centroid_distances(&self, groups: [&[u32]; 2]) -> Option<CentroidDistances> {
        let Index { backend, converter, dim, .. } = self.index;
        let get_points =
            || groups.map(|group| Vec::from_iter(group.iter().map(|&i| self.points[i as usize])));
        match backend {
            Backend::Tree(_) => {
                let mut distances = groups.map(|group| vec![[0.0; 2]; group.len()]);
                let mut offsets = Vec::with_capacity(groups[0].len() + groups[1].len());
                for (axis, column) in self.columns.iter().enumerate() {
                    let period = match &converter.metric {
                        Metric::Periodic(periods) => Some(periods[axis] * converter.scale)
                            .filter(|period| period.is_finite()),
                        _ => None,
                    };
                    let get_value = |position: &u32| column[*position as usize];
                    let origin = get_value(&groups[0][0]);
                    offsets.clear();
                    for group in groups {
                        offsets.extend(group.iter().map(|position| get_value(position) - origin));
                    }
                    if let Some(period) = period {
                        unroll_around_circular_mean(&mut offsets, period);
                    }
                    let offsets = <[_; 2]>::from(offsets.split_at(groups[0].len()));
                    let means = offsets.map(|group| sum_terms(group, |&x| x) / group.len() as f64);
                    for (offsets, distances) in offsets.into_iter().zip(&mut distances) {
                        for (offset, pair) in offsets.iter().zip(distances) {
                            *pair = [0, 1].map(|side| pair[side] + (offset - means[side]).powi(2));
                        }
                    }
                }
                Some(distances)
            }
            Backend::Blocks(blocks) => {
                let groups = get_points();
                let get_row = |point: u32| blocks.as_rows().get_row(point as usize);
                let centroids = groups.each_ref().map(|group| {
                    let mut sums = vec![0.0; *dim];
                    dispatch!(Level::new(), _simd => for (i, &point) in group.iter().enumerate() {
                        group.get(i + 2).inspect(|&&next| blocks.as_rows().prefetch(next as usize));
                        with_floats!(get_row(point), row => {
                            sums.iter_mut().zip(row).for_each(|(sum, &x)| *sum += to_f64(x));
                        });
                    });
                    sums.iter_mut().for_each(|sum| *sum /= group.len() as f64);
                    sums
                });
                let measure = |&point: &u32| {
                    centroids.each_ref().map(|centroid| {
                        super::brute_force::compute_squared_distance(
                            get_row(point),
                            super::Values::F64(centroid),
                        )
                    })
                };
                Some(groups.map(|group| group.iter().map(measure).collect()))
            }
            Backend::Sparse(sparse) => {
                Some(sparse.compute_centroid_distances(get_points().each_ref().map(Vec::as_slice)))
            }
            Backend::Matrix(matrix) => {
                let points = get_points();
                let groups = points.each_ref();
                // The mean squared distance to a group exceeds that to its centroid by its variance.
                let measure = |&point: &u32| {
                    groups.map(|group| {
                        let squares = group
                            .iter()
                            .map(|&other| matrix.get(point as usize, other as usize).powi(2));
                        squares.sum::<f64>() / group.len() as f64
                    })
                };
                let mut distances: CentroidDistances =
                    groups.map(|group| group.iter().map(measure).collect());
                for side in 0..2 {
                    let variance = distances[side].iter().map(|pair| pair[side]).sum::<f64>()
                        / (2 * groups[side].len()) as f64;
                    distances.iter_mut().flatten().for_each(|pair| pair[side] -= variance);
                }
                Some(distances)
            }
            Backend::Graph(_) => None,
        }
    }
}
