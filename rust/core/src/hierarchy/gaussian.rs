//! A weighted normal density, and the moments from which it is estimated.

use crate::index::{Values, brute_force};

/// With more features, the covariance is a multiple of the identity.
const MAX_FULL_COVARIANCE_DIMENSION: usize = 12;
/// The covariance is shrunk towards a multiple of the identity by at least this fraction.
const MIN_SHRINKAGE: f64 = 0.002;

/// Returns the number of stored entries of the covariance: its lower triangle, or one variance.
fn count_covariance_entries(dim: usize) -> usize {
    if dim <= MAX_FULL_COVARIANCE_DIMENSION { dim * (dim + 1) / 2 } else { 1 }
}

/// Returns the offset of `row` in a lower triangle that is stored by rows.
const fn get_row_offset(row: usize) -> usize {
    row * (row + 1) / 2
}

#[inline(always)]
fn compute_squared_distance(a: &[f64], b: &[f64]) -> f64 {
    brute_force::compute_squared_distance(Values::F64(a), Values::F64(b))
}

/// Sums of the rows' offsets from an origin near their mean, and of the offsets' products.
#[derive(Clone)]
pub(super) struct Moments {
    /// The sum of the responsibilities, without the rows' weights.
    pub count: f64,
    pub weight: f64,
    offsets: Vec<f64>,
    products: Vec<f64>,
}

impl Moments {
    pub fn new(dim: usize) -> Self {
        let products = vec![0.0; count_covariance_entries(dim)];
        Self { count: 0.0, weight: 0.0, offsets: vec![0.0; dim], products }
    }

    #[inline(always)]
    pub fn add_row(&mut self, row: &[f64], origin: &[f64], responsibility: f64, weight: f64) {
        let weight = weight * responsibility;
        self.count += responsibility;
        self.weight += weight;
        for (sum, (x, center)) in self.offsets.iter_mut().zip(row.iter().zip(origin)) {
            *sum += weight * (x - center);
        }
        if let [squares] = &mut self.products[..] {
            return *squares += weight * compute_squared_distance(row, origin);
        }
        for axis in 0..row.len() {
            let factor = weight * (row[axis] - origin[axis]);
            let sums = &mut self.products[get_row_offset(axis)..][..=axis];
            for (sum, (x, center)) in sums.iter_mut().zip(row.iter().zip(origin)) {
                *sum += factor * (x - center);
            }
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.weight += other.weight;
        let sums = self.offsets.iter_mut().chain(&mut self.products);
        sums.zip(other.offsets.iter().chain(&other.products)).for_each(|(sum, term)| *sum += term);
    }
}

/// Degenerate moments give NaN, which no comparison accepts.
#[derive(Clone)]
pub(super) struct Gaussian {
    pub mean: Vec<f64>,
    /// The Cholesky factor of the covariance with its diagonal inverted, or 1/σ.
    factor: Vec<f64>,
    /// The log of weight × density at the mean, up to a constant.
    log_peak: f64,
}

pub type GaussianParts = (Vec<f64>, Vec<f64>, f64);

impl Gaussian {
    pub fn into_parts(self) -> GaussianParts {
        (self.mean, self.factor, self.log_peak)
    }

    pub fn from_parts((mean, factor, log_peak): GaussianParts) -> Self {
        Self { mean, factor, log_peak }
    }

    pub fn from_moments(moments: &Moments, origin: &[f64]) -> Self {
        let Moments { count, weight, .. } = *moments;
        let dim = origin.len();
        let shift = Vec::from_iter(moments.offsets.iter().map(|sum| sum / weight));
        let mean = origin.iter().zip(&shift).map(|(center, shift)| center + shift).collect();
        let mut factor = Vec::from_iter(moments.products.iter().map(|sum| sum / weight));
        let trace = match factor[..] {
            [squares] => squares,
            _ => (0..dim).map(|axis| factor[get_row_offset(axis) + axis]).sum(),
        };
        let variance = (trace - shift.iter().map(|x| x * x).sum::<f64>()) / dim as f64;
        let mut log_peak = weight.ln();
        if let [inverse_deviation] = &mut factor[..] {
            *inverse_deviation = variance.sqrt().recip();
            log_peak += dim as f64 * inverse_deviation.ln();
            return Self { mean, factor, log_peak };
        }
        let prior_count = (dim * dim) as f64;
        let shrinkage = prior_count / (count + prior_count) + MIN_SHRINKAGE;
        for (row, column) in (0..dim).flat_map(|row| (0..=row).map(move |column| (row, column))) {
            let [upper, lower] = [column, row].map(get_row_offset);
            let covariance = factor[lower + column] - shift[row] * shift[column];
            let rest = (1.0 - shrinkage) * covariance
                - (0..column).map(|i| factor[upper + i] * factor[lower + i]).sum::<f64>();
            factor[lower + column] = if row == column {
                (rest + shrinkage * variance).sqrt().recip()
            } else {
                rest * factor[upper + column]
            };
        }
        log_peak += (0..dim).map(|axis| factor[get_row_offset(axis) + axis].ln()).sum::<f64>();
        Self { mean, factor, log_peak }
    }

    /// Returns the squared Mahalanobis distance of `row` from the mean.
    #[inline(always)]
    pub fn compute_squared_distance(&self, row: &[f64]) -> f64 {
        if let [inverse_deviation] = self.factor[..] {
            return compute_squared_distance(row, &self.mean) * inverse_deviation.powi(2);
        }
        let (mut solution, mut total) = ([0.0; MAX_FULL_COVARIANCE_DIMENSION], 0.0);
        for (axis, (x, center)) in row.iter().zip(&self.mean).enumerate() {
            let entries = &self.factor[get_row_offset(axis)..][..=axis];
            let known: f64 = entries.iter().zip(&solution[..axis]).map(|(a, b)| a * b).sum();
            solution[axis] = (x - center - known) * entries[axis];
            total += solution[axis].powi(2);
        }
        total
    }

    /// Returns the log of weight × density at `row`, up to a constant.
    #[inline(always)]
    pub fn compute_log_density(&self, row: &[f64]) -> f64 {
        self.log_peak - 0.5 * self.compute_squared_distance(row)
    }
}
