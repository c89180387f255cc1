//! Evaluation of an ensemble of regressions with two hidden layers of rectified linear units.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use ndarray::ArrayView2;

use crate::util::memory;
use crate::{Job, Result, require};

/// The units of one layer fit in the registers of AVX2.
const UNIT_COUNT: usize = 48;
const ROWS_PER_TASK: usize = 64;

type Units = [f64; UNIT_COUNT];

/// Returns for each row of `features` the sum of the members' outputs. For each hidden layer, a
/// member has one row of weights per input and one of intercepts. Its output weights follow.
pub fn compute_log_odds(
    job: &Job,
    features: ArrayView2<f64>,
    coefficients: ArrayView2<f64>,
) -> Result<Vec<f64>> {
    let (row_count, width) = features.dim();
    let (shape, member_size) = (coefficients.dim(), width + UNIT_COUNT + 3);
    require!(
        width > 0 && shape.0 % member_size == 0 && shape.1 == UNIT_COUNT,
        "expected members of shape ({member_size}, {UNIT_COUNT}), got coefficients of shape {shape:?}"
    );
    let coefficients: &[Units] = memory::as_c_slice(coefficients)?.as_chunks().0;
    let mut log_odds = memory::allocate_zeroed(row_count)?;
    let tasks = memory::as_c_slice(features)?
        .chunks(ROWS_PER_TASK * width)
        .zip(log_odds.chunks_mut(ROWS_PER_TASK));
    job.for_each(tasks, |(rows, results)| {
        dispatch!(Level::new(), simd => for member in coefficients.chunks(member_size) {
            for (row, result) in rows.chunks(width).zip(&mut *results) {
                *result += evaluate_member(simd, row, member);
            }
        });
    })?;
    Ok(log_odds)
}

#[inline(always)]
fn evaluate_member<S: Simd>(simd: S, row: &[f64], member: &[Units]) -> f64 {
    let (first_layer, rest) = member.split_at(row.len() + 1);
    let units = apply_layer(simd, &apply_layer(simd, row, first_layer), rest);
    units.iter().zip(&rest[UNIT_COUNT + 1]).map(|(unit, weight)| unit * weight).sum()
}

#[inline(always)]
fn apply_layer<S: Simd>(simd: S, inputs: &[f64], layer: &[Units]) -> Units {
    let load =
        |weights: &Units, block: usize| f64x8::load_array_ref(simd, &weights.as_chunks().0[block]);
    let mut sums: [_; UNIT_COUNT / 8] =
        std::array::from_fn(|block| load(&layer[inputs.len()], block));
    for (weights, &input) in layer.iter().zip(inputs) {
        for (block, sum) in sums.iter_mut().enumerate() {
            *sum = load(weights, block).mul_add(input, *sum);
        }
    }
    let mut units = [0.0; UNIT_COUNT];
    for (units, sum) in units.as_chunks_mut().0.iter_mut().zip(sums) {
        *units = sum.max(0.0).to_array();
    }
    units
}
