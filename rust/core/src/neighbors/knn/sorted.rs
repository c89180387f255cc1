//! The kNN search for small k: sorted k-best lists, updated with min and max only.
//!
//! A key is a distance whose lowest bits are replaced by the point index, so that one comparison
//! orders both. Queries for which the lost bits could matter are reported as ties.

use fearless_simd::{f64x8, prelude::*, u64x8};

use crate::index::{Index, LANES, Lanes, Packet, Visitor, load_lanes};
use crate::neighbors::sink::NeighborSink;

/// The cost of the sorted lists grows as k², and above this k the buffered search is faster.
pub(super) const MAX_SORTED_K: usize = 128;

pub(super) struct SortedKnnVisitor {
    packet: Packet,
    queries: [u64; LANES],
    /// The k + 1 smallest keys of each lane, ascending. The last only detects a tie at rank k.
    slots: Vec<Slot>,
    radii: Lanes,
    index_mask: u64,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Slot(Lanes);

impl SortedKnnVisitor {
    pub fn new(index: &Index, packet: Packet, k: usize) -> Self {
        Self {
            packet,
            queries: packet.queries.map(u64::from),
            slots: vec![Slot([f64::MAX; LANES]); k + 1],
            radii: [f64::MAX; LANES],
            index_mask: index.get_point_count().next_power_of_two() as u64 - 1,
        }
    }

    /// Returns the keys for `point`, and whether it is a candidate in any lane.
    #[inline(always)]
    fn make_keys<S: Simd>(&self, simd: S, point: usize, reduced: f64x8<S>) -> (f64x8<S>, bool) {
        let point = u64x8::splat(simd, point as u64);
        let candidate_mask = reduced.simd_le(load_lanes(simd, &self.radii))
            & point.simd_ne(u64x8::load_array_ref(simd, &self.queries));
        // Subnormal keys would be slow, or flushed to zero.
        let bits: u64x8<S> = reduced.max(f64::MIN_POSITIVE).bitcast();
        let keys = ((bits & !self.index_mask) | point).bitcast();
        (candidate_mask.select(keys, f64x8::splat(simd, f64::MAX)), candidate_mask.any_true())
    }

    /// Inserts `keys` in one pass, in which each slot passes the larger key on to the next.
    #[inline(always)]
    fn insert_keys<S: Simd, const N: usize>(&mut self, simd: S, mut keys: [f64x8<S>; N]) {
        let mut previous = [f64x8::splat(simd, 0.0); N];
        for slot in &mut self.slots {
            let mut stored = load_lanes(simd, &slot.0);
            for (key, previous) in keys.iter_mut().zip(&mut previous) {
                (stored, *previous) = (stored.min(key.max(*previous)), stored);
            }
            slot.0 = stored.to_array();
        }
        let last: u64x8<S> = load_lanes(simd, &self.slots[self.slots.len() - 2].0).bitcast();
        self.radii = (last | self.index_mask).bitcast::<f64x8<S>>().to_array();
    }

    /// Returns whether two keys of any lane differ only in their point indices.
    #[inline(always)]
    fn has_near_ties<S: Simd>(&self, simd: S) -> bool {
        let mut tie_mask = 0;
        for pair in self.slots.windows(2) {
            let lower: u64x8<S> = load_lanes(simd, &pair[0].0).bitcast();
            let limit: f64x8<S> = (lower | self.index_mask).bitcast();
            tie_mask |= load_lanes(simd, &pair[1].0).simd_le(limit).to_bitmask();
        }
        tie_mask != 0
    }

    /// Passes each list to `sink`, or calls `on_tie` with its search radius.
    #[inline(always)]
    pub fn finish<S: Simd>(
        self,
        simd: S,
        index: &Index,
        needs_distances: bool,
        sink: NeighborSink,
        on_tie: &dyn Fn(usize, f64),
    ) {
        let k = self.slots.len() - 1;
        if !needs_distances && !self.has_near_ties(simd) {
            let mut points = [0; MAX_SORTED_K];
            for (lane, query) in self.packet.iter() {
                for (point, slot) in points.iter_mut().zip(&self.slots[..k]) {
                    *point = (slot.0[lane].to_bits() & self.index_mask) as u32;
                }
                sink(query, &points[..k], &[]);
            }
            return;
        }
        // Each has k entries for each lane.
        let (mut points, mut values) = (vec![0; LANES * k], vec![0.0; 2 * LANES * k]);
        let (reduced, distances) = values.split_at_mut(LANES * k);
        let max_point = index.get_point_count() as u64 - 1;
        let mut unsorted_mask = 0;
        let mut previous = f64x8::splat(simd, -1.0);
        for (rank, slot) in self.slots[..k].iter().enumerate() {
            // An unused lane may hold no valid index.
            let neighbors =
                slot.0.map(|key| (key.to_bits() & self.index_mask).min(max_point) as u32);
            let exact = index.compute_pair_distances(simd, &self.packet.queries, &neighbors);
            let converted = index.converter.to_distances(exact);
            unsorted_mask |= exact.simd_le(previous).to_bitmask();
            previous = exact;
            for lane in 0..LANES {
                points[lane * k + rank] = neighbors[lane];
                reduced[lane * k + rank] = exact[lane];
                distances[lane * k + rank] = converted[lane];
            }
        }
        for (lane, query) in self.packet.iter() {
            if self.slots[k].0[lane] <= self.radii[lane] {
                on_tie(query, self.radii[lane]);
                continue;
            }
            let (points, distances) =
                (&mut points[lane * k..][..k], &mut distances[lane * k..][..k]);
            if unsorted_mask >> lane & 1 == 1 {
                sort_neighbors(index, points, &mut reduced[lane * k..][..k], distances);
            }
            sink(query, points, distances);
        }
    }
}

/// Sorts by insertion, because only neighbours at nearly equal distances are out of order.
fn sort_neighbors(index: &Index, points: &mut [u32], reduced: &mut [f64], distances: &mut [f64]) {
    for end in 1..points.len() {
        for i in (1..=end).rev() {
            let tie_order = || index.break_tie(points[i - 1] as usize, points[i] as usize);
            if reduced[i - 1].total_cmp(&reduced[i]).then_with(tie_order).is_lt() {
                break;
            }
            points.swap(i - 1, i);
            reduced.swap(i - 1, i);
            distances.swap(i - 1, i);
        }
    }
}

impl Visitor for SortedKnnVisitor {
    #[inline(always)]
    fn get_search_radius<S: Simd>(&self, simd: S, _: usize) -> f64x8<S> {
        load_lanes(simd, &self.radii)
    }

    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, point: usize, reduced: f64x8<S>) {
        let (keys, _) = self.make_keys(simd, point, reduced);
        self.insert_keys(simd, [keys]);
    }

    #[inline(always)]
    fn visit_run<S: Simd>(&mut self, simd: S, first: usize, reduced: &[f64x8<S>]) {
        // Compacting the candidates first avoids an unpredictable branch for each point.
        let mut pending = [f64x8::splat(simd, f64::MAX); LANES + 1];
        let mut count = 0;
        for (point, &reduced) in (first..).zip(reduced) {
            let (keys, is_candidate) = self.make_keys(simd, point, reduced);
            pending[count] = keys;
            count += usize::from(is_candidate);
        }
        for pair in pending[..count.next_multiple_of(2)].as_chunks::<2>().0 {
            self.insert_keys(simd, *pair);
        }
    }
}
