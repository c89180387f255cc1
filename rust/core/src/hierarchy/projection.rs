//! Tests of a merge on the line through the centroids of its children.

use std::array::from_fn;
use std::ops::Range;

use crate::index::PointSubset;
use crate::util::float::{min_ordered, sum_terms};

pub(super) const PROJECTION_FEATURE_COUNT: usize = 8;
/// The histogram has this many bins between the two means, and `MARGIN_BINS` beyond each.
const BINS_PER_UNIT: usize = 16;
const MARGIN_BINS: usize = 8;
const BIN_COUNT: usize = BINS_PER_UNIT + 2 * MARGIN_BINS + 1;
/// The half-width of the triangular kernel, in bins.
const KERNEL_RADIUS: usize = 4;

/// Returns evenly spaced points of each child: all of a small one, 16·√size of a larger one, and
/// at least a sixth.
fn sample_children(children: [Range<usize>; 2], sizes: [usize; 2]) -> [Vec<u32>; 2] {
    from_fn(|child| {
        let (points, size) = (&children[child], sizes[child]);
        let count =
            points.len().min((16 * size.isqrt() + 16).max(size / 6)).min((4 * sizes[0]).max(24));
        let step = points.len() as f64 / count as f64;
        // The offset keeps rounding from deciding between two points.
        let get_point = |i: u32| points.start as u32 + ((f64::from(i) + 0.5) * step + 1e-7) as u32;
        Vec::from_iter((0..count as u32).map(get_point))
    })
}

/// Returns the features of the projection, or zeros if the index has no geometry to project.
/// `children` are the positions of the smaller and the larger child, which stand for `sizes` points.
pub(super) fn compute_projection_features(
    points: &PointSubset,
    children: [Range<usize>; 2],
    sizes: [usize; 2],
) -> [f64; PROJECTION_FEATURE_COUNT] {
    let samples = sample_children(children, sizes);
    let Some(distances) = points.compute_centroid_distances([&samples[0], &samples[1]]) else {
        return [0.0; PROJECTION_FEATURE_COUNT];
    };
    let counts = samples.each_ref().map(|sample| sample.len() as f64);
    let degrees = counts.map(|count| (count - 1.0).max(1.0));
    let sum_distances =
        |child: usize, centroid: usize| sum_terms(&distances[child], |pair| pair[centroid]);
    // All squared lengths are in units of the smaller child's mean to the larger child's centroid.
    let unit = sum_distances(0, 1).max(f64::MIN_POSITIVE) / counts[0];
    let separation = (1.0 - sum_distances(0, 0) / counts[0] / unit).max(1e-8);
    let spreads: [f64; 2] = from_fn(|child| {
        (sum_distances(child, child) / degrees[child] / unit).max(0.0) + 1e-8 * separation
    });

    // A point is left out of its own centroid, or noise alone would separate in many dimensions.
    let positions: [Vec<f64>; 2] = from_fn(|child| {
        let (own_factor, sign) = (counts[child] / degrees[child], child as f64 - 0.5);
        let project = |pair: &[f64; 2]| sign * (pair[1 - child] - own_factor * pair[child]) / unit;
        distances[child].iter().map(project).collect()
    });
    let means: [f64; 2] = from_fn(|child| sum_terms(&positions[child], |&x| x) / counts[child]);
    let variances: [f64; 2] = from_fn(|child| {
        let squares = sum_terms(&positions[child], |position| (position - means[child]).powi(2));
        squares / degrees[child] + 1e-8 * separation * separation
    });
    let distance = (means[1] - means[0]).max(1e-12);

    // A sampled point of the smaller child has mean mass 1.
    let sum_weights = sum_terms(&samples[0], |&point| points.get_weight(point));
    let (mut histogram, bins_per_length) = ([0.0; BIN_COUNT + 1], BINS_PER_UNIT as f64 / distance);
    for child in 0..2 {
        let factor = sizes[child] as f64 / sizes[0] as f64 * counts[0] / counts[child] * counts[0]
            / sum_weights;
        for (&point, position) in samples[child].iter().zip(&positions[child]) {
            // Points out of range go to the first or the last bin, which no kernel reads.
            let bin = (position - means[0]) * bins_per_length + MARGIN_BINS as f64;
            let bin = min_ordered(if bin > 0.0 { bin } else { 0.0 }, (BIN_COUNT - 1) as f64);
            let (mass, lower) = (factor * points.get_weight(point), bin as u8);
            histogram[usize::from(lower)] += mass * (1.0 - (bin - f64::from(lower)));
            histogram[usize::from(lower) + 1] += mass * (bin - f64::from(lower));
        }
    }
    let [mode, antimode] = find_deepest_dip(&histogram);
    [
        1.0,
        (0.3 + distance / ((variances[0] + variances[1]) / 2.0).sqrt()).ln(),
        (0.5 * (variances[0] / variances[1]).ln()).asinh(),
        0.5 * (variances[0] / (separation * spreads[0])).ln(),
        0.5 * (variances[1] / (separation * spreads[1])).ln(),
        (0.5 * (separation / spreads[0].max(spreads[1])).ln()).asinh(),
        (mode / antimode).ln(),
        (mode.sqrt() - antimode.sqrt()).asinh(),
    ]
}

/// Returns 1 + the smoothed mass at the lower of two modes and at the antimode between them, where
/// their ratio is greatest.
fn find_deepest_dip(histogram: &[f64]) -> [f64; 2] {
    const COUNT: usize = BIN_COUNT - 2 * KERNEL_RADIUS;
    let masses: [f64; COUNT] = from_fn(|bin| {
        let weight =
            |offset: usize| 1.0 - offset.abs_diff(KERNEL_RADIUS) as f64 / KERNEL_RADIUS as f64;
        1.0 + (1..2 * KERNEL_RADIUS)
            .map(|offset| weight(offset) * histogram[bin + offset])
            .sum::<f64>()
    });
    let (mut left_maxima, mut right_maxima) = (masses, masses);
    for bin in 1..COUNT {
        left_maxima[bin] = left_maxima[bin].max(left_maxima[bin - 1]);
        right_maxima[COUNT - 1 - bin] =
            right_maxima[COUNT - 1 - bin].max(right_maxima[COUNT - bin]);
    }
    // The antimode is at least 2 bins inside the means, and at least 2 bins from each mode.
    let first = MARGIN_BINS - KERNEL_RADIUS + 2;
    let dips = (first..COUNT - first)
        .map(|bin| [left_maxima[bin - 2].min(right_maxima[bin + 2]), masses[bin]]);
    dips.fold([0.0, 1.0], |best, dip| if dip[0] / dip[1] > best[0] / best[1] { dip } else { best })
}
