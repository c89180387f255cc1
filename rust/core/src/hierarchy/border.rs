//! The edges between the two children of a merge.

use bytemuck::Zeroable;

use super::basins::BasinGraph;
use super::tree::LeafOrder;

/// The saddle is sought in consecutive parts of the border with these numbers of edges.
const WINDOW_SIZES: [f64; 5] = [16.0, 64.0, 256.0, 1024.0, 4096.0];

#[derive(Clone, Copy, Zeroable)]
pub(super) struct Border {
    /// The basins at the ends of the shortest edge, and its log length.
    pub closest_basins: [u32; 2],
    pub gap: f64,
    pub flow: f64,
    pub edge_count: f64,
    pub near_edge_count: f64,
    /// Means over the edges.
    pub log_length: f64,
    pub smoothed: f64,
    /// An upper confidence bound on the smoothed log radius in the densest part of the border.
    pub saddle: f64,
    /// The minimum over the links of at least half an edge of their ends' mean coarse log radius.
    pub coarse_saddle: f64,
}

impl Border {
    /// Returns the border of two components, which are `gap` apart in log length.
    pub fn from_gap(closest_basins: [u32; 2], gap: f64) -> Self {
        Self {
            closest_basins,
            gap,
            flow: 0.0,
            edge_count: 0.0,
            near_edge_count: 0.0,
            log_length: gap,
            smoothed: gap,
            saddle: gap,
            coarse_saddle: f64::INFINITY,
        }
    }

    /// Sums the links of the smaller child, which is the first, that end in the larger.
    /// `margin` is the confidence margin of one edge.
    pub fn measure(
        basins: &BasinGraph,
        order: &LeafOrder,
        [smaller, larger]: [u32; 2],
        margin: f64,
        coarse_log_radii: &[f64],
    ) -> Self {
        let mut this = Self {
            gap: f64::INFINITY,
            saddle: f64::INFINITY,
            coarse_saddle: f64::INFINITY,
            ..Self::zeroed()
        };
        let larger_range = order.get_range(larger);
        // For each size, `edge_count` and `smoothed` at the start of the current window.
        let mut window_starts = [[0.0; 2]; WINDOW_SIZES.len()];
        for &basin in order.get_basins(smaller) {
            for (other, link) in basins.iter_links_to(basin as usize, |other| {
                larger_range.contains(&order.get_position(other))
            }) {
                let (gap, ends) = (f64::from(link.min_log_length), [basin, other as u32]);
                let to_positions =
                    |ends: [u32; 2]| ends.map(|end| order.get_position(end as usize));
                if gap < this.gap
                    || (gap == this.gap && to_positions(ends) < to_positions(this.closest_basins))
                {
                    (this.gap, this.closest_basins) = (gap, ends);
                }
                if link.edge_count > 0.5 {
                    let mean = (coarse_log_radii[basin as usize] + coarse_log_radii[other]) / 2.0;
                    this.coarse_saddle = this.coarse_saddle.min(mean);
                }
                this.flow += link.flow;
                this.edge_count += f64::from(link.edge_count);
                this.near_edge_count += f64::from(link.near_edge_count);
                this.log_length += f64::from(link.log_length);
                this.smoothed += link.smoothed;
            }
            for (start, size) in window_starts.iter_mut().zip(WINDOW_SIZES) {
                let count = this.edge_count - start[0];
                // The half keeps rounding from deciding, as most counts are integers.
                if count > size - 0.5 {
                    this.saddle =
                        this.saddle.min((this.smoothed - start[1]) / count + margin / count.sqrt());
                    *start = [this.edge_count, this.smoothed];
                }
            }
        }
        this.log_length /= this.edge_count;
        // Without one full edge, the gap stands in for the radius at the border.
        let count = this.edge_count.max(1.0);
        this.smoothed = (this.smoothed + (count - this.edge_count) * this.gap) / count;
        this.saddle = this.saddle.min(this.smoothed + margin / count.sqrt());
        this
    }
}
