//! Brute-force search in many dimensions: compact blocks of points, compared one tile at a time.
//!
//! A single-precision matrix product rejects most pairs, and the rest are computed exactly. Each
//! block is a region with a bounding ball, so that distant tiles are skipped.

mod ball;
mod dense;
mod exact;
mod panel;
mod partition;

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};

use super::lanes::{LANES, load_lanes};
use super::rows::{OwnedRows, Rows};
use super::visitor::{Packet, Queries, Search, Visitor, visit_lane};
use crate::{Job, Result};
use ball::{BLOCK_SIZE, Ball};
pub(crate) use exact::{BlockNorm, compute_squared_distance};
use panel::{Panel, Tile};

pub(crate) struct BlockIndex {
    /// The scaled points.
    table: OwnedRows,
    pub norm: BlockNorm,
    scale: f64,
    blocks: Vec<Block>,
}

struct Block {
    span: Range<usize>,
    ball: Ball,
}

/// The visitors of a block of queries.
struct QueryGroup<V> {
    visitors: Vec<V>,
    count: usize,
}

impl<V: Visitor> QueryGroup<V> {
    fn new(count: usize, query: impl Fn(usize) -> u32, start: impl Fn(Packet) -> V) -> Self {
        let packet = |first| Packet::new(count - first, |lane| query(first + lane));
        Self { visitors: (0..count).step_by(LANES).map(packet).map(start).collect(), count }
    }

    /// Returns each query's search radius in `region`, and their maximum.
    #[inline(always)]
    fn get_search_radii<S: Simd>(&self, simd: S, region: usize) -> ([f64; BLOCK_SIZE], f64) {
        let mut radii = [-1.0; BLOCK_SIZE];
        let mut max_radii = [-1.0; LANES];
        for (visitor, slots) in self.visitors.iter().zip(radii.chunks_exact_mut(LANES)) {
            visitor.get_search_radius(simd, region).store_slice(slots);
        }
        radii[self.count..].fill(-1.0);
        for packet in radii.as_chunks().0 {
            max_radii = load_lanes(simd, &max_radii).max(load_lanes(simd, packet)).to_array();
        }
        (radii, load_lanes(simd, &max_radii).reduce_max())
    }

    /// Passes a point of `region` to `query`, and returns that query's new radius.
    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, query: usize, region: usize, hit: (usize, f64)) -> f64 {
        let visitor = &mut self.visitors[query / LANES];
        visit_lane(simd, visitor, query % LANES, hit.0, hit.1);
        visitor.get_search_radius(simd, region)[query % LANES]
    }
}

/// Queries, packed for the matrix product.
struct PackedQueries<'a, V> {
    rows: Rows<'a>,
    ball: &'a Ball,
    panel: &'a Panel,
    group: &'a mut QueryGroup<V>,
}

impl BlockIndex {
    /// Builds the blocks over the rows in `row_order`, and permutes that into point order.
    pub fn build(
        job: &Job,
        rows: Rows,
        row_order: &mut [u32],
        norm: BlockNorm,
        scale: f64,
    ) -> Result<Self> {
        let spans = partition::partition_rows(job, rows, scale, row_order)?;
        let table = OwnedRows::gather(job, rows, row_order, scale)?;
        let to_ball =
            |span: &Range<usize>| Ball::from_rows(table.as_rows().slice(span.clone()), norm);
        let blocks = job.map(spans, |span| Block { ball: to_ball(&span), span })?;
        Ok(Self { table, norm, scale, blocks })
    }

    #[inline(always)]
    pub fn as_rows(&self) -> Rows<'_> {
        self.table.as_rows()
    }

    /// Estimates the mean number of points in the blocks whose balls intersect a point's own ball.
    pub fn estimate_comparisons_per_point(&self) -> f64 {
        let (mut pair_count, mut point_count) = (0.0, 0.0);
        for Block { span, ball } in self.blocks.iter().step_by(self.blocks.len().div_ceil(64)) {
            let near = self.blocks.iter().filter(|other| ball.compute_gap(&other.ball) == 0.0);
            pair_count += span.len() as f64 * near.map(|b| b.span.len() as f64).sum::<f64>();
            point_count += span.len() as f64;
        }
        pair_count / point_count
    }

    fn get_block_rows(&self, block: &Block) -> Rows<'_> {
        self.as_rows().slice(block.span.clone())
    }

    pub fn aggregate_regions(
        &self,
        job: &Job,
        value: &(impl Fn(usize) -> f64 + Sync),
        combine: &(impl Fn(f64, f64) -> f64 + Sync),
    ) -> Result<Vec<f64>> {
        job.map(&self.blocks, |Block { span, .. }| {
            (span.start + 1..span.end).map(value).fold(value(span.start), combine)
        })
    }

    pub fn search<V: Visitor>(&self, job: &Job, search: Search<V>) -> Result<()> {
        let Search { queries, start, finish, .. } = search;

        let mut order = Vec::new();
        let (rows, scale, groups): (_, _, Vec<&[u32]>) = match queries {
            Queries::AllPoints => return self.search_all_pairs(job, search),
            Queries::SparseRows(_) => unreachable!("`Index::search` checks the format"),
            Queries::Points(points) => {
                let size = points.len().div_ceil(16).clamp(64, BLOCK_SIZE).next_multiple_of(32);
                (self.as_rows(), 1.0, points.chunks(size).collect())
            }
            Queries::Rows(rows) => {
                order.extend(0..rows.get_row_count() as u32);
                let spans = partition::partition_rows(job, rows, self.scale, &mut order)?;
                (rows, self.scale, spans.into_iter().map(|span| &order[span]).collect())
            }
        };
        let searches = job.map(groups, |queries| {
            let table = OwnedRows::gather(job, rows, queries, scale)?;
            let mut group = QueryGroup::new(queries.len(), |index| queries[index], start);
            let (rows, ball) = (table.as_rows(), &Ball::from_rows(table.as_rows(), self.norm));
            let panel = &Panel::from_rows(rows, ball)?;
            let distances = self.blocks.iter().map(|b| ball.compute_center_distance(&b.ball));
            let mut nearest_first: Vec<(f64, usize)> = distances.zip(0..).collect();
            nearest_first.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            for (_, region) in nearest_first {
                job.check_cancelled()?;
                let packed = PackedQueries { rows, ball, panel, group: &mut group };
                self.compare_block(packed, region, None);
            }
            group.visitors.into_iter().for_each(finish);
            Ok(())
        })?;
        searches.into_iter().collect()
    }

    /// Computes each tile once for both its blocks. Round r pairs block i with block i xor r, so
    /// the pairs of a round are disjoint, near blocks come first, and the order is deterministic.
    fn search_all_pairs<V: Visitor>(&self, job: &Job, search: Search<V>) -> Result<()> {
        let pack = |block| Panel::from_rows(self.get_block_rows(block), &block.ball);
        let panels = job.map(&self.blocks, pack)?.into_iter().collect::<Result<Vec<_>>>()?;
        let mut groups = job.map(&self.blocks, |Block { span, .. }| {
            QueryGroup::new(span.len(), |index| (span.start + index) as u32, search.start)
        })?;
        job.reserve_tasks(groups.len() * (groups.len() + 1) / 2);
        for round in 0..groups.len().next_power_of_two() {
            let mut unpaired: Vec<_> = groups.iter_mut().map(Some).collect();
            let block_pairs = (0..unpaired.len()).filter_map(|i| {
                (i <= i ^ round && i ^ round < unpaired.len())
                    .then(|| Some((i, unpaired[i].take()?, unpaired[i ^ round].take())))?
            });
            job.for_each(block_pairs, |(i, group, partner)| {
                let (rows, ball) = (self.get_block_rows(&self.blocks[i]), &self.blocks[i].ball);
                let packed = PackedQueries { rows, ball, panel: &panels[i], group };
                self.compare_block(packed, i ^ round, partner.map(|partner| (partner, i)));
            })?;
        }
        job.for_each(groups, |group| group.visitors.into_iter().for_each(search.finish))
    }

    /// Passes the points of `region` to the queries. If `partner` holds that region's visitors and
    /// the queries' region, also passes the queries to those visitors.
    fn compare_block<V: Visitor>(
        &self,
        packed: PackedQueries<V>,
        region: usize,
        mut partner: Option<(&mut QueryGroup<V>, usize)>,
    ) {
        let block = &self.blocks[region];
        dispatch!(Level::new(), simd => {
            let (query_radii, max_query_radius) = packed.group.get_search_radii(simd, region);
            let (point_radii, max_point_radius) = match &partner {
                Some((group, other)) => group.get_search_radii(simd, *other),
                None => ([-1.0; BLOCK_SIZE], -1.0),
            };
            if packed.ball.compute_gap(&block.ball) > max_query_radius.max(max_point_radius) {
                return;
            }
            let points = self.get_block_rows(block);
            let (mut selected, mut count) = ([0; BLOCK_SIZE], 0);
            for (index, point) in block.span.clone().enumerate() {
                let mut visitors = packed.group.visitors.iter();
                selected[count] = index;
                count += usize::from(partner.is_some() || visitors.any(|v| v.may_accept(simd, point)));
            }
            let (norm, queries, selected_points) = (self.norm, packed.rows, &selected[..count]);
            let tile = Tile { norm, queries, points, selected_points, query_radii, point_radii };
            if V::IS_KERNEL_SUM && dense::is_dense(simd, &tile) {
                let partner = partner
                    .map(|(group, other)| (&mut group.visitors[..], self.blocks[other].span.start));
                let visitors = &mut packed.group.visitors;
                return dense::visit_all_pairs(simd, &tile, visitors, block.span.start, partner);
            }
            packed.panel.scan_tile(simd, tile, &mut |query, point, reduced, mut radii| {
                simd.vectorize(
                    #[inline(always)]
                    || {
                        if reduced <= radii[0] {
                            let point = block.span.start + point;
                            radii[0] = packed.group.visit(simd, query, region, (point, reduced));
                        }
                        if let Some((group, other)) = &mut partner
                            && reduced <= radii[1]
                        {
                            let query = self.blocks[*other].span.start + query;
                            radii[1] = group.visit(simd, point, *other, (query, reduced));
                        }
                        radii
                    },
                )
            });
        });
    }
}
