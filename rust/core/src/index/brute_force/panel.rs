//! The single-precision matrix product that rejects distant pairs.
//!
//! It gives a rigorous lower bound on each reduced distance, so the result equals that of double
//! precision. Both operands are centred on the queries' ball, which keeps the bound tight.
//!
//! Σ (a − b)² is Σ a² + Σ b² − 2 Σ a·b, and likewise Σ |a − b| is Σ a + Σ b − 2 Σ min(a, b). For the
//! Manhattan distance, a row's *norm* is therefore its sum, and the *product* a sum of minima.

use fearless_simd::{Level, dispatch, prelude::*};

use super::ball::{BLOCK_SIZE, Ball};
use super::exact::BlockNorm;
use crate::Result;
use crate::index::iter_set_bits;
use crate::index::rows::{Rows, Values, to_f64, with_floats};
use crate::util::memory::Aligned;

/// The number of queries that are contiguous in memory: two of the widest vectors.
const STRIP_WIDTH: usize = 32;
/// Points multiplied at once. With two vectors each, the sums fill 12 of AVX2's 16 registers.
const BAND_HEIGHT: usize = 6;

type Column = [f32; STRIP_WIDTH];

/// A block of queries, centred, scaled to unit radius and transposed.
pub(super) struct Panel {
    /// For each strip and axis, the queries' coordinates.
    columns: Aligned<f32>,
    /// The squared norms, minus the rounding error bound. Infinite past the last query.
    norms: [f32; BLOCK_SIZE],
    center: Vec<f64>,
    inverse_radius: f64,
    norm: BlockNorm,
}

/// Two sets of rows, with each row's reduced search radius in the other set.
pub(super) struct Tile<'a> {
    pub norm: BlockNorm,
    pub queries: Rows<'a>,
    pub points: Rows<'a>,
    /// The indices in `points` that are compared.
    pub selected_points: &'a [usize],
    pub query_radii: [f64; BLOCK_SIZE],
    pub point_radii: [f64; BLOCK_SIZE],
}

/// Takes a query, a point, their exact reduced distance and their radii. Returns the new radii.
type PairCallback<'a> = &'a mut dyn FnMut(usize, usize, f64, [f64; 2]) -> [f64; 2];

impl Panel {
    pub fn from_rows(rows: Rows, ball: &Ball) -> Result<Self> {
        let magnitude = ball.center.iter().fold(0.0, |magnitude: f64, x| magnitude.max(x.abs()));
        let inverse_radius =
            1.0 / if ball.radius > 0.0 { ball.radius } else { magnitude.max(1e-150) };
        let strip_count = rows.get_row_count().div_ceil(STRIP_WIDTH);
        let columns = Aligned::allocate_zeroed_matrix(strip_count * rows.dim, STRIP_WIDTH)?;
        let (norms, center) = ([f32::INFINITY; BLOCK_SIZE], ball.center.clone());
        let mut panel = Self { columns, norms, center, inverse_radius, norm: ball.norm };
        let mut normalized = vec![0.0; rows.dim];
        for row in 0..rows.get_row_count() {
            let values = rows.get_row(row);
            panel.norms[row] =
                dispatch!(Level::new(), simd => panel.normalize_row(simd, values, &mut normalized));
            let (strip, lane) = (row / STRIP_WIDTH, row % STRIP_WIDTH);
            let columns = &mut panel.columns.as_chunks_mut::<STRIP_WIDTH>().0[strip * rows.dim..];
            columns.iter_mut().zip(&normalized).for_each(|(column, &x)| column[lane] = x);
        }
        Ok(panel)
    }

    /// Centres and scales `row` like the panel. Returns its squared norm minus the error bound.
    #[inline(always)]
    fn normalize_row<S: Simd>(&self, simd: S, row: Values, normalized: &mut [f32]) -> f32 {
        with_floats!(row, row => {
            for ((normalized, &x), center) in normalized.iter_mut().zip(row).zip(&self.center) {
                *normalized = ((to_f64(x) - center) * self.inverse_radius) as f32;
            }
        });
        // The product and the norms each have an error of at most dim·ε/2 of their terms' magnitudes.
        let relative_error = (normalized.len() + 16) as f32 * f32::EPSILON;
        let mut sums = S::f32s::splat(simd, 0.0);
        let chunks = normalized.chunks_exact(S::f32s::LEN);
        let tail = chunks.remainder().iter();
        if self.norm == BlockNorm::Absolute {
            // The product counts twice, and its terms' magnitudes can add up to those of both rows.
            let factor = -2.0 * relative_error;
            for chunk in chunks {
                let values = S::f32s::from_slice(simd, chunk);
                sums += values.abs().mul_add(factor, values);
            }
            return sums.reduce_sum() + tail.map(|x| x.abs() * factor + x).sum::<f32>();
        }
        for chunk in chunks {
            let values = S::f32s::from_slice(simd, chunk);
            sums = values.mul_add(values, sums);
        }
        (sums.reduce_sum() + tail.map(|x| x * x).sum::<f32>()) * (1.0 - relative_error)
    }

    /// Scales a reduced `radius` like the panel, rounding up past any underflow or overflow.
    #[inline(always)]
    fn normalize_radius(&self, radius: f64) -> f32 {
        match self.norm.scale_reduced(radius, self.inverse_radius) {
            _ if radius < 0.0 => f32::NEG_INFINITY,
            scaled @ ..1e36 => (scaled * (1.0 + 1e-6) + 1e-30) as f32,
            _ => f32::INFINITY,
        }
    }

    /// Calls `on_pair` for a superset of the pairs within the search radius of either row.
    #[inline(never)]
    pub fn scan_tile<S: Simd>(&self, simd: S, tile: Tile, on_pair: PairCallback) {
        match self.norm {
            BlockNorm::Squared => simd.vectorize(
                #[inline(always)]
                || self.scan_tile_inline::<S, false>(simd, tile, on_pair),
            ),
            BlockNorm::Absolute => simd.vectorize(
                #[inline(always)]
                || self.scan_tile_inline::<S, true>(simd, tile, on_pair),
            ),
        }
    }

    #[inline(always)]
    fn scan_tile_inline<S: Simd, const IS_ABSOLUTE: bool>(
        &self,
        simd: S,
        mut tile: Tile,
        on_pair: PairCallback,
    ) {
        let (dim, width) = (tile.points.dim, S::f32s::LEN);
        let query_count = tile.queries.get_row_count();
        let mut query_limits = [0.0; BLOCK_SIZE];
        for (limit, &radius) in query_limits.iter_mut().zip(&tile.query_radii) {
            *limit = self.normalize_radius(radius);
        }
        let mut band = vec![0.0; BAND_HEIGHT * dim];
        for points in tile.selected_points.chunks(BAND_HEIGHT) {
            let mut norms = [f32::INFINITY; BAND_HEIGHT];
            let mut point_limits = [f32::NEG_INFINITY; BAND_HEIGHT];
            for (row, (normalized, &point)) in band.chunks_exact_mut(dim).zip(points).enumerate() {
                norms[row] = self.normalize_row(simd, tile.points.get_row(point), normalized);
                point_limits[row] = self.normalize_radius(tile.point_radii[point]);
            }
            for left in (0..query_count).step_by(2 * width) {
                let columns = &self.columns.as_chunks().0[left / STRIP_WIDTH * dim..][..dim];
                let products =
                    multiply_band::<S, IS_ABSOLUTE>(simd, columns, left % STRIP_WIDTH, &band);
                let mut bounds = [[0.0; STRIP_WIDTH]; BAND_HEIGHT];
                let mut candidate_masks = [0; BAND_HEIGHT];
                for half in 0..2 {
                    let span = left + half * width..left + (half + 1) * width;
                    let query_norms = S::f32s::from_slice(simd, &self.norms[span.clone()]);
                    let limits = S::f32s::from_slice(simd, &query_limits[span]);
                    for row in 0..BAND_HEIGHT {
                        let bound = products[row][half].mul_add(-2.0, query_norms + norms[row]);
                        // A NaN from overflow compares false, so the pair stays a candidate.
                        let is_rejected = bound.simd_gt(limits.max(point_limits[row]));
                        candidate_masks[row] |= (!is_rejected).to_bitmask() << (half * width);
                        bound.store_slice(&mut bounds[row][half * width..][..width]);
                    }
                }
                if candidate_masks.iter().fold(0, |any, bits| any | bits) == 0 {
                    continue;
                }
                for (row, &point) in points.iter().enumerate() {
                    for lane in iter_set_bits(candidate_masks[row]) {
                        let query = left + lane;
                        // The radii may have shrunk since the comparison above.
                        if query >= query_count
                            || bounds[row][lane] > query_limits[query].max(point_limits[row])
                        {
                            continue;
                        }
                        let (a, b) = (tile.queries.get_row(query), tile.points.get_row(point));
                        let exact = self.norm.compute_distance_simd(simd, a, b);
                        let radii = [tile.query_radii[query], tile.point_radii[point]];
                        let radii = on_pair(query, point, exact, radii);
                        [tile.query_radii[query], tile.point_radii[point]] = radii;
                        query_limits[query] = self.normalize_radius(radii[0]);
                        point_limits[row] = self.normalize_radius(radii[1]);
                    }
                }
            }
        }
    }
}

/// Returns the products of a band of points with two vectors of queries.
#[inline(always)]
fn multiply_band<S: Simd, const IS_ABSOLUTE: bool>(
    simd: S,
    columns: &[Column],
    offset: usize,
    band: &[f32],
) -> [[S::f32s; 2]; BAND_HEIGHT] {
    let (dim, width) = (columns.len(), S::f32s::LEN);
    let offset = offset.min(STRIP_WIDTH - 2 * width);
    let rows: [&[f32]; BAND_HEIGHT] = std::array::from_fn(|row| &band[row * dim..][..dim]);
    let mut sums = [[S::f32s::splat(simd, 0.0); 2]; BAND_HEIGHT];
    for axis in 0..dim {
        let low = S::f32s::from_slice(simd, &columns[axis][offset..][..width]);
        let high = S::f32s::from_slice(simd, &columns[axis][offset + width..][..width]);
        for row in 0..BAND_HEIGHT {
            let x = S::f32s::splat(simd, rows[row][axis]);
            sums[row] = if IS_ABSOLUTE {
                [low.min(x) + sums[row][0], high.min(x) + sums[row][1]]
            } else {
                [low.mul_add(x, sums[row][0]), high.mul_add(x, sums[row][1])]
            };
        }
    }
    sums
}
