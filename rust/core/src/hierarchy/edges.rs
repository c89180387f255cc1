//! The affinities and log lengths of many edges at once, in SIMD.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2};
use std::f64::consts::LOG2_E;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::affinity_graph::{AffinityGraph, compute_exponent};
use crate::util::simd_exp::exp2_neg;

#[derive(Default)]
pub(super) struct EdgeBuffer {
    distances: Vec<f64>,
    /// The products of the ends' radii, until the affinities replace them.
    affinities: Vec<f64>,
    log_lengths: Vec<f32>,
}

impl EdgeBuffer {
    /// Returns the affinity and the log length of each edge of each of `points`.
    pub fn compute(&mut self, affinities: &AffinityGraph, points: &[u32]) -> (&[f64], &[f32]) {
        let AffinityGraph { graph, radius, scale, .. } = affinities;
        let (k, len) = (graph.k.max(1), (points.len() * graph.k).next_multiple_of(8));
        self.distances.resize(len, 1.0);
        self.affinities.resize(len, 1.0);
        self.log_lengths.resize(len, 0.0);
        let distances = &mut self.distances[..points.len() * graph.k];
        graph.read_distances(points.iter().map(|&point| point as usize), distances);
        for (&point, products) in points.iter().zip(self.affinities.chunks_exact_mut(k)) {
            let own_radius = radius[point as usize];
            for (product, &other) in products.iter_mut().zip(graph.get_neighbors(point as usize)) {
                *product = own_radius * radius[other as usize];
            }
        }
        let scale = *scale;
        dispatch!(Level::new(), simd => {
            let outputs = self.affinities.iter_mut().zip(&mut self.log_lengths);
            for (&distance, (value, log_length)) in self.distances.iter().zip(outputs) {
                let length = scale.to_scaled_length(distance);
                (*value, *log_length) = (compute_exponent(length, *value), compute_log(length));
            }
            for values in self.affinities.as_chunks_mut::<8>().0 {
                *values = exp2_neg(f64x8::load_array_ref(simd, values) * LOG2_E).to_array();
            }
        });
        (&self.affinities, &self.log_lengths)
    }
}

/// Returns ln(value) for a positive normal `value`, to single precision and without a call.
#[inline(always)]
fn compute_log(value: f64) -> f32 {
    // value = mantissa · 2^exponent, with the mantissa in [√½, √2).
    let exponent = (value.to_bits() as i64 - f64::from(FRAC_1_SQRT_2).to_bits() as i64) >> 52;
    let mantissa = f64::from_bits((value.to_bits() as i64 - (exponent << 52)) as u64) as f32;
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let series = 2.0 + square * (2.0 / 3.0 + square * (2.0 / 5.0 + square * (2.0 / 7.0)));
    exponent as i32 as f32 * LN_2 + ratio * series
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logarithm_has_single_precision() {
        for value in (-3000..3000).map(|step| 1.047_f64.powi(step)) {
            let error = f64::from(compute_log(value)) - value.ln();
            assert!(error.abs() < 2e-7 * value.ln().abs().max(1.0), "error {error} at {value}");
        }
    }
}
