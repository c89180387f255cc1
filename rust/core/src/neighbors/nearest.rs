//! The nearest point, among all points or among the denser ones.

use fearless_simd::{f64x8, prelude::*};

use crate::index::{
    INVALID_INDEX, Index, LANES, Lanes, Packet, Queries, Visitor, iter_set_bits, load_lanes,
};
use crate::util::memory::{self, AtomicSlice};
use crate::{Job, Result, require};

/// Which points are candidates, and their cost.
#[derive(Clone, Copy, Default)]
pub struct NearestCriteria<'a> {
    /// Only points that precede the query in [`Index::compare_descending`] order are candidates.
    pub density: Option<&'a [f64]>,
    /// Whether to exclude points of the same density as the query.
    pub is_strict: bool,
    /// If given, the cost is the distance times the sum of the two points' positive spreads.
    pub spread: Option<&'a [f64]>,
}

/// For each query, the best point and its cost, or [`INVALID_INDEX`] and infinity.
pub struct NearestPoints {
    pub points: Vec<u32>,
    pub costs: Vec<f64>,
}

impl NearestPoints {
    /// Allocates the results for query indices below `count`.
    pub fn allocate(count: usize) -> Result<Self> {
        Ok(Self { points: memory::allocate_zeroed(count)?, costs: memory::allocate_zeroed(count)? })
    }
}

/// Writes each query's result to `output` at the query's index. Ties go by [`Index::break_tie`].
pub fn find_nearest(
    job: &Job,
    index: &Index,
    queries: Queries,
    criteria: NearestCriteria,
    output: &mut NearestPoints,
) -> Result<()> {
    for values in [criteria.density, criteria.spread].into_iter().flatten() {
        require!(!queries.is_external(), "external rows have no density or spread");
        index.check_point_count(values.len())?;
    }
    let aggregate = |values: Option<&[f64]>, combine: fn(f64, f64) -> f64| match values {
        Some(values) => index.aggregate_regions(job, |point| values[point], combine),
        None => Ok(Vec::new()),
    };
    let max_density = aggregate(criteria.density, f64::max)?;
    let min_spread = aggregate(criteria.spread, f64::min)?;
    let search = NearestSearch { index, criteria, max_density, min_spread };
    let (points, costs) =
        (AtomicSlice::new(&mut output.points), AtomicSlice::new(&mut output.costs));
    let finish = |visitor: NearestVisitor| {
        for (lane, query) in visitor.packet.iter() {
            let (point, best_cost) = (visitor.best_point[lane] as u32, visitor.best_cost[lane]);
            let cost = match criteria.spread {
                _ if point == INVALID_INDEX => f64::INFINITY,
                Some(_) => best_cost,
                None => index.converter.to_distance(best_cost),
            };
            points.set(query, point);
            costs.set(query, cost);
        }
    };
    index.search(job, queries, |packet| NearestVisitor::new(&search, packet), finish)
}

struct NearestSearch<'a> {
    index: &'a Index,
    criteria: NearestCriteria<'a>,
    /// Aggregates for each region.
    max_density: Vec<f64>,
    min_spread: Vec<f64>,
}

struct NearestVisitor<'a> {
    search: &'a NearestSearch<'a>,
    packet: Packet,
    queries: Lanes,
    density: Lanes,
    tie_key: Lanes,
    spread: Lanes,
    /// The minimum cost so far: a reduced distance, unless there are spreads.
    best_cost: Lanes,
    best_point: Lanes,
}

impl<'a> NearestVisitor<'a> {
    fn new(search: &'a NearestSearch<'a>, packet: Packet) -> Self {
        let gather = |array: Option<&[f64]>| packet.gather(|i| array.map_or(0.0, |array| array[i]));
        let tie_key = |i| search.criteria.density.map_or(0.0, |_| search.index.get_tie_key(i));
        Self {
            search,
            packet,
            queries: packet.gather(|point| point as f64),
            density: gather(search.criteria.density),
            tie_key: packet.gather(tie_key),
            spread: gather(search.criteria.spread),
            best_cost: [f64::MAX; LANES],
            best_point: [f64::from(INVALID_INDEX); LANES],
        }
    }

    /// Compares `point` with the best so far in each lane of `candidate_mask`, breaking all ties.
    #[cold]
    fn resolve_ties(&mut self, point: usize, costs: Lanes, candidate_mask: u64) {
        let NearestSearch { index, criteria, .. } = self.search;
        for lane in iter_set_bits(candidate_mask) {
            let (query, best_point) = (self.packet.get_query(lane), self.best_point[lane] as u32);
            let is_eligible = criteria.density.is_none_or(|rho| index.is_denser(rho, point, query));
            let is_better = costs[lane] < self.best_cost[lane]
                || best_point == INVALID_INDEX
                || index.break_tie(point, best_point as usize).is_lt();
            if is_eligible && is_better {
                (self.best_cost[lane], self.best_point[lane]) = (costs[lane], point as f64);
            }
        }
    }
}

impl Visitor for NearestVisitor<'_> {
    #[inline(always)]
    fn get_search_radius<S: Simd>(&self, simd: S, region: usize) -> f64x8<S> {
        let mut radius = load_lanes(simd, &self.best_cost);
        if let Some(&min_spread) = self.search.min_spread.get(region) {
            let distance = radius / (load_lanes(simd, &self.spread) + min_spread);
            radius = self.search.index.converter.to_search_radii(distance).min(f64::MAX);
        }
        let Some(&max_density) = self.search.max_density.get(region) else { return radius };
        let has_denser = load_lanes(simd, &self.density).simd_le(max_density);
        has_denser.select(radius, f64x8::splat(simd, -1.0))
    }

    #[inline(always)]
    fn may_accept<S: Simd>(&self, simd: S, point: usize) -> bool {
        let Some(density) = self.search.criteria.density else { return true };
        load_lanes(simd, &self.density).simd_le(density[point]).any_true()
    }

    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, point: usize, reduced: f64x8<S>) {
        let NearestSearch { index, criteria, .. } = self.search;
        let costs = match criteria.spread {
            Some(spread) => {
                index.converter.to_distances(reduced)
                    * (load_lanes(simd, &self.spread) + spread[point])
            }
            None => reduced,
        };
        let best_cost = load_lanes(simd, &self.best_cost);
        let mut is_candidate = costs.simd_le(best_cost);
        let mut is_tied = costs.simd_eq(best_cost);
        if let Some(density) = criteria.density {
            let (own_density, own_key) =
                (load_lanes(simd, &self.density), load_lanes(simd, &self.tie_key));
            let (is_equal, key) = (own_density.simd_eq(density[point]), index.get_tie_key(point));
            is_candidate &= own_density.simd_lt(density[point]) | (is_equal & own_key.simd_ge(key));
            is_candidate &= load_lanes(simd, &self.queries).simd_ne(point as f64);
            if criteria.is_strict {
                is_candidate &= !is_equal;
            }
            is_tied |= is_equal & own_key.simd_eq(key);
        }
        if (is_candidate & is_tied).any_true() {
            return self.resolve_ties(point, costs.to_array(), is_candidate.to_bitmask());
        }
        self.best_cost = is_candidate.select(costs, best_cost).to_array();
        let best_point = load_lanes(simd, &self.best_point);
        self.best_point =
            is_candidate.select(f64x8::splat(simd, point as f64), best_point).to_array();
    }
}
