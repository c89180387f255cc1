//! Metrics, and the conversion between reduced distances and metric distances.

use fearless_simd::{f64x8, prelude::*};

use super::scaling::Scaling;
use crate::{Result, require};

/// The distance function on coordinates.
#[derive(Clone, Debug, PartialEq)]
pub enum Metric {
    Euclidean,
    Manhattan,
    /// One minus the cosine, between rows of unit length.
    Cosine,
    /// The angle between rows of unit length.
    Arc,
    /// Euclidean in a box with this period on each axis, infinite where it does not wrap.
    /// Coordinates lie within one period.
    Periodic(Vec<f64>),
}

impl Metric {
    pub(crate) fn check_dim(&self, dim: usize) -> Result<()> {
        if let Self::Periodic(periods) = self {
            let count = periods.len();
            require!(count == dim, "expected one period for each of {dim} features, got {count}");
        }
        Ok(())
    }
}

/// Converts reduced distances, which are sums over scaled coordinates, to metric distances.
pub struct DistanceConverter {
    pub(super) metric: Metric,
    /// The power of two by which coordinates are multiplied, so that their squares are in range.
    pub scale: f64,
    unit: f64,
    pub(crate) scaling: Scaling,
}

impl DistanceConverter {
    pub(crate) fn new(metric: &Metric, scaling: Scaling) -> Self {
        Self { metric: metric.clone(), scale: scaling.scale, unit: 1.0 / scaling.scale, scaling }
    }

    #[inline(always)]
    pub fn to_distance(&self, reduced: f64) -> f64 {
        match self.metric {
            Metric::Manhattan => self.scaling.unscale_length(reduced),
            Metric::Euclidean | Metric::Periodic(_) => self.scaling.unscale_length(reduced.sqrt()),
            Metric::Cosine => reduced * self.unit * self.unit * 0.5,
            Metric::Arc if reduced == f64::INFINITY => reduced,
            Metric::Arc => 2.0 * (reduced.sqrt() * self.unit * 0.5).min(1.0).asin(),
        }
    }

    #[inline(always)]
    pub fn to_distances<S: Simd>(&self, reduced: f64x8<S>) -> f64x8<S> {
        match self.metric {
            Metric::Euclidean | Metric::Periodic(_) if !self.scaling.has_extremes() => {
                reduced.sqrt() * self.unit
            }
            Metric::Manhattan if !self.scaling.has_extremes() => reduced * self.unit,
            Metric::Cosine => reduced * self.unit * self.unit * 0.5,
            _ => f64x8::load_array(reduced.simd, reduced.to_array().map(|r| self.to_distance(r))),
        }
    }

    /// Returns the factor from the root of a sum of squared differences to the distance, if any.
    pub(crate) fn get_euclidean_unit(&self) -> Option<f64> {
        (self.metric == Metric::Euclidean && !self.scaling.has_extremes()).then_some(self.unit)
    }

    /// Returns the factor from reduced distance to (distance / length)², if they are proportional.
    pub fn get_squared_ratio_factor(&self, length: f64) -> Option<f64> {
        let is_euclidean = matches!(self.metric, Metric::Euclidean | Metric::Periodic(_));
        let factor = (length * self.scale).powi(-2);
        (is_euclidean && factor.is_normal()).then_some(factor)
    }

    /// Returns an upper bound on the reduced distance of any point within `distance`.
    #[inline(always)]
    pub fn to_search_radii<S: Simd>(&self, distance: f64x8<S>) -> f64x8<S> {
        let scaled = distance * (self.scale * (1.0 + 1e-12));
        match self.metric {
            Metric::Manhattan => scaled,
            Metric::Euclidean | Metric::Periodic(_) | Metric::Arc => scaled * scaled,
            Metric::Cosine => scaled * (2.0 * self.scale),
        }
    }

    /// Returns the maximum reduced distance that converts to less than the positive `distance`.
    pub fn to_reduced_below(&self, distance: f64) -> f64 {
        // Bisects on the bit patterns, which have the same order as non-negative floats.
        let (mut low, mut high) = (0, f64::INFINITY.to_bits());
        while high - low > 1 {
            let middle = low + (high - low) / 2;
            let is_below = self.to_distance(f64::from_bits(middle)) < distance;
            (low, high) = if is_below { (middle, high) } else { (low, middle) };
        }
        f64::from_bits(low)
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    /// Yields a converter at scale 4, a reduced distance, and the corresponding metric distance.
    fn iter_cases() -> impl Iterator<Item = (DistanceConverter, f64, f64)> {
        let cases = [
            (Metric::Manhattan, 12.0, 3.0),
            (Metric::Euclidean, 144.0, 3.0),
            (Metric::Periodic(vec![10.0]), 144.0, 3.0),
            // Orthogonal unit vectors have a squared distance of 2.
            (Metric::Cosine, 32.0, 1.0),
            (Metric::Arc, 32.0, std::f64::consts::FRAC_PI_2),
        ];
        cases
            .into_iter()
            .map(|case| (DistanceConverter::new(&case.0, Scaling::from_scale(4.0)), case.1, case.2))
    }

    #[test]
    fn to_distance_converts_each_metric() {
        for (converter, reduced, expected) in iter_cases() {
            let actual = converter.to_distance(reduced);
            assert!((actual - expected).abs() < 1e-15, "{:?} gave {actual}", converter.metric);
            assert_eq!(converter.to_distance(f64::INFINITY), f64::INFINITY);
            dispatch!(Level::new(), simd => {
                assert_eq!(converter.to_distances(f64x8::splat(simd, reduced))[0], actual);
            });
        }
    }

    #[test]
    fn to_reduced_below_returns_maximum_float_below_distance() {
        for (converter, _, distance) in iter_cases() {
            let reduced = converter.to_reduced_below(distance);
            assert!(converter.to_distance(reduced) < distance);
            assert!(converter.to_distance(reduced.next_up()) >= distance);
        }
    }

    #[test]
    fn to_search_radii_bounds_reduced_distance() {
        for (converter, reduced, distance) in iter_cases() {
            let radius = dispatch!(Level::new(), simd => {
                converter.to_search_radii(f64x8::splat(simd, distance))[0]
            });
            assert!((reduced..1.25 * reduced).contains(&radius), "{radius} for {reduced}");
        }
    }
}
