//! The Gaussian density: the sum of exp(−(d/cutoff)²) over the other rows.

use std::f64::consts::LOG2_E;

use fearless_simd::{f64x8, prelude::*};

use super::sum::sum_over_others;
use crate::index::{DistanceConverter, Index, LANES, Lanes, Packet, Visitor, load_lanes};
use crate::util::simd_exp::exp2_neg;
use crate::{Job, Result};

/// Terms beyond this multiple of the cutoff, √(8 ln 10), are below 10⁻⁸ and are omitted.
pub const GAUSSIAN_RADIUS_FACTOR: f64 = 4.291_932_052_578_694;

pub fn compute_gaussian_density(job: &Job, index: &Index, cutoff: f64) -> Result<Vec<f64>> {
    let (converter, weights) = (&index.converter, index.points.get_weights());
    let search_radius = converter.to_reduced_below(GAUSSIAN_RADIUS_FACTOR * cutoff);
    let exponent_factor = converter.get_squared_ratio_factor(cutoff);
    let kernel = &GaussianKernel { converter, cutoff, exponent_factor, search_radius, weights };
    // The sums start at a power of two that no term exceeds, so their rounding errors are exact.
    let max_weight = weights.map_or(1.0, |weights| weights.iter().copied().fold(0.0, f64::max));
    let offset = max_weight.log2().ceil().exp2();
    let start =
        |packet| GaussianSumVisitor { kernel, packet, sums: [offset; LANES], errors: [0.0; LANES] };
    sum_over_others(job, index, start, |GaussianSumVisitor { packet, sums, errors, .. }| {
        (packet, std::array::from_fn(|lane| sums[lane] - offset + errors[lane]))
    })
}

struct GaussianKernel<'a> {
    converter: &'a DistanceConverter,
    cutoff: f64,
    exponent_factor: Option<f64>,
    search_radius: f64,
    weights: Option<&'a [f64]>,
}

struct GaussianSumVisitor<'a> {
    kernel: &'a GaussianKernel<'a>,
    packet: Packet,
    sums: Lanes,
    /// The rounding errors of `sums`. With them, the result does not depend on the terms' order.
    errors: Lanes,
}

impl Visitor for GaussianSumVisitor<'_> {
    const IS_KERNEL_SUM: bool = true;
    #[inline(always)]
    fn get_search_radius<S: Simd>(&self, simd: S, _: usize) -> f64x8<S> {
        f64x8::splat(simd, self.kernel.search_radius)
    }

    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, point: usize, reduced: f64x8<S>) {
        let kernel = self.kernel;
        let exponent = match kernel.exponent_factor {
            Some(exponent_factor) => reduced * exponent_factor,
            None => {
                let ratio = kernel.converter.to_distances(reduced) / kernel.cutoff;
                ratio * ratio
            }
        };
        let weight = kernel.weights.map_or(1.0, |weights| weights[point]);
        let term = exp2_neg(exponent.min(20.0) * LOG2_E) * weight;
        let term = reduced.simd_le(kernel.search_radius).select(term, f64x8::splat(simd, 0.0));
        let sums = load_lanes(simd, &self.sums);
        let added = sums + term;
        self.errors = (load_lanes(simd, &self.errors) + (term - (added - sums))).to_array();
        self.sums = added.to_array();
    }
}
