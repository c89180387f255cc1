//! The range of the coordinates.

use super::{Index, LANES};
use crate::util::{job::split_range, median::compute_median};
use crate::{CHUNK_SIZE, Job, Result};

const EMPTY_BOUNDS: [f64; 2] = [f64::INFINITY, f64::NEG_INFINITY];
const SAMPLE_SIZE: usize = 101;
/// An outlier's deviation from the median exceeds that of 90% of the points by this factor.
const OUTLIER_FACTOR: f64 = 1e9;

impl Index {
    /// Returns the maximum over the axes of max − min, optionally without outlying coordinates.
    pub fn compute_max_range(&self, job: &Job, excludes_outliers: bool) -> Result<f64> {
        let (medians, deviation) = self.estimate_medians_and_deviation();
        let has_limit = excludes_outliers && deviation > 0.0;
        let limit = if has_limit { OUTLIER_FACTOR * deviation } else { f64::INFINITY };
        let chunks = split_range(self.get_point_count(), CHUNK_SIZE);
        let tasks = split_range(self.dim, LANES)
            .flat_map(|axes| chunks.clone().map(move |points| (axes.clone(), points)));
        let bounds = job.map(tasks, |(axes, points)| {
            let mut bounds = [EMPTY_BOUNDS; LANES];
            for point in points {
                for ([low, high], axis) in bounds.iter_mut().zip(axes.clone()) {
                    let x = self.get_scaled_coordinate(point, axis);
                    if (x - medians[axis]).abs() <= limit {
                        (*low, *high) = (low.min(x), high.max(x));
                    }
                }
            }
            bounds
        })?;
        let widths = bounds.chunks(chunks.len()).flat_map(|parts| {
            (0..LANES).map(move |lane| {
                let merge =
                    |[low, high]: [f64; 2], part: [f64; 2]| [low.min(part[0]), high.max(part[1])];
                let [low, high] = parts.iter().map(|part| part[lane]).fold(EMPTY_BOUNDS, merge);
                high - low
            })
        });
        Ok(self.converter.scaling.unscale_length(widths.fold(0.0, f64::max)))
    }

    /// Returns each axis's median, and the 90th percentile of a point's largest deviation from it.
    fn estimate_medians_and_deviation(&self) -> (Vec<f64>, f64) {
        let sample = self.sample_points(SAMPLE_SIZE);
        let coordinate = |point: u32, axis| self.get_scaled_coordinate(point as usize, axis);
        let median = |axis| compute_median(sample.iter().map(|&point| coordinate(point, axis)));
        let medians: Vec<f64> = (0..self.dim).filter_map(median).collect();
        let max_deviation = |&point: &u32| {
            let deviation =
                |(axis, median): (usize, &f64)| (coordinate(point, axis) - median).abs();
            medians.iter().enumerate().map(deviation).fold(0.0, f64::max)
        };
        let mut deviations: Vec<f64> = sample.iter().map(max_deviation).collect();
        deviations.sort_unstable_by(f64::total_cmp);
        (medians, deviations[(sample.len() - 1) * 9 / 10])
    }
}
