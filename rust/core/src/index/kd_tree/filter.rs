//! A single-precision test that rejects most points of a small subtree, called a *cell*.
//!
//! In several dimensions a search reaches many more points than it needs, and exact distances to
//! all of them would dominate its time.

use fearless_simd::{f32x8, f64x8, prelude::*};

use super::{KdTree, Node, Norm};
use crate::index::{LANES, Lanes, iter_set_bits};
use crate::util::memory::{self, Aligned};
use crate::{Job, Result};

/// A cell is a largest subtree of at most this many leaves. Its points fit a 64-bit mask.
pub(super) const MAX_CELL_LEAVES: usize = 8;
const MIN_DIM: usize = 4;
/// Bounds the rounding error of a difference, relative to the cell's width or to the period.
const ROUNDING_ERROR: f64 = 4e-7;
/// Bounds the scale of a cell, so that a difference that underflows in `f64` is not rejected.
const MIN_CELL_WIDTH: f64 = 1e-140;
const CELLS_PER_TASK: usize = 128;

pub(super) struct CellFilter {
    /// For each cell, axis and leaf, the offsets of the points from the cell's lower corner.
    offsets: Aligned<f32>,
    /// At each cell's first leaf, the factor that scales its offsets to at most 1.
    scales: Vec<f64>,
    /// The maximum finite period, or 0.
    max_period: f64,
}

fn collect_cells(node: Node, cells: &mut Vec<Node>) {
    if node.get_leaf_count() <= MAX_CELL_LEAVES {
        return cells.push(node);
    }
    node.get_children().into_iter().for_each(|child| collect_cells(child, cells));
}

impl CellFilter {
    /// Returns `None` if `tree` has too few dimensions for the filter to save time.
    pub fn build(job: &Job, tree: &KdTree) -> Result<Option<Self>> {
        if tree.dim < MIN_DIM {
            return Ok(None);
        }
        let (leaf_count, mut cells) = (tree.get_root().get_leaf_count(), Vec::new());
        collect_cells(tree.get_root(), &mut cells);
        // A search reads `MAX_CELL_LEAVES` leaves even of a smaller cell.
        let mut offsets =
            Aligned::allocate_zeroed_matrix(leaf_count * tree.dim + MAX_CELL_LEAVES, LANES)?;
        let mut scales = memory::allocate_zeroed(leaf_count)?;
        let (mut free_offsets, mut free_scales) = (offsets.as_chunks_mut().0, &mut scales[..]);
        let tasks = cells.chunks(CELLS_PER_TASK).map(|cells| {
            let count = cells.iter().map(|cell| cell.get_leaf_count()).sum::<usize>();
            let offsets = free_offsets.split_off_mut(..count * tree.dim);
            (cells, offsets.zip(free_scales.split_off_mut(..count)).expect("cells are disjoint"))
        });
        job.for_each(tasks, |(cells, (offsets, scales))| {
            for &cell in cells {
                let first_leaf = (cell.start - cells[0].start) as usize;
                scales[first_leaf] =
                    write_offsets(tree, cell, &mut offsets[first_leaf * tree.dim..]);
            }
        })?;
        let periods = if let Norm::Periodic(periods) = &tree.norm { &periods[..] } else { &[] };
        let max_period =
            periods.iter().copied().filter(|period| period.is_finite()).fold(0.0, f64::max);
        Ok(Some(Self { offsets, scales, max_period }))
    }

    /// Returns a bit mask of the points of `cell` that may be within `radii` of the queries in
    /// `lane_mask`. Bits past the cell's last point are arbitrary.
    #[inline(always)]
    pub fn find_candidates<S: Simd>(
        &self,
        simd: S,
        tree: &KdTree,
        cell: Node,
        queries: &[Lanes],
        radii: f64x8<S>,
        lane_mask: u64,
    ) -> u64 {
        let (scale, dim) = (self.scales[cell.start as usize], tree.dim as f64);
        let error = ROUNDING_ERROR * (self.max_period * scale).max(1.0);
        // The squared margin follows from (a + b)² ≤ a² (1 + 1/1000) + b² (1 + 1000).
        let norm = &tree.norm;
        let limits = match norm {
            Norm::Absolute => radii * scale + dim * error,
            _ => radii * scale * scale + 1000.0 * dim * error * error,
        };
        let limits = (limits * (1.002 + dim * ROUNDING_ERROR)).to_array();
        let offsets = &self.offsets.as_chunks().0[cell.start as usize * tree.dim..];
        let mut candidate_mask = 0;
        for lane in iter_set_bits(lane_mask) {
            let mut sums = [f32x8::splat(simd, 0.0); MAX_CELL_LEAVES];
            for (axis, (query, [low, _])) in queries.iter().zip(tree.get_bounds(cell)).enumerate() {
                let query = ((query[lane] - low) * scale) as f32;
                let leaves = &offsets[axis * cell.get_leaf_count()..][..MAX_CELL_LEAVES];
                for (sum, leaf) in sums.iter_mut().zip(leaves) {
                    let gap = f32x8::load_array_ref(simd, leaf) - query;
                    *sum = match norm {
                        Norm::Squared => gap.mul_add(gap, *sum),
                        Norm::Absolute => *sum + gap.abs(),
                        Norm::Periodic(periods) => {
                            let gap = gap.abs().min(-gap.abs() + (periods[axis] * scale) as f32);
                            gap.mul_add(gap, *sum)
                        }
                    };
                }
            }
            for (leaf, sum) in sums.into_iter().enumerate() {
                // A sum overflows only if its limit does or is exceeded, and a NaN is not rejected.
                candidate_mask |=
                    (!sum.simd_gt(limits[lane] as f32)).to_bitmask() << (leaf * LANES);
            }
        }
        candidate_mask
    }
}

/// Writes the scaled offsets of the points of `cell`, and returns the scale.
fn write_offsets(tree: &KdTree, cell: Node, offsets: &mut [[f32; LANES]]) -> f64 {
    let bounds = tree.get_bounds(cell);
    let scale = 1.0 / bounds.iter().map(|[low, high]| high - low).fold(MIN_CELL_WIDTH, f64::max);
    for (axis, (outputs, [low, _])) in
        offsets.chunks_mut(cell.get_leaf_count()).zip(bounds).enumerate()
    {
        for (output, leaf) in outputs.iter_mut().zip(cell.start as usize..) {
            *output = tree.get_leaf(leaf)[axis].map(|x| ((x - low) * scale) as f32);
        }
    }
    scale
}
