//! The interface between a search and the backend that executes it.

use fearless_simd::{f64x8, mask64x8, prelude::*};

use super::csr::CsrMatrix;
use super::lanes::{LANES, Lanes};
use super::rows::Rows;

/// The queries of a search. A [`Packet`] holds their point or row indices.
#[derive(Clone, Copy)]
pub enum Queries<'a> {
    AllPoints,
    /// Fastest in ascending order.
    Points(&'a [u32]),
    /// External rows, which are not in the index.
    Rows(Rows<'a>),
    /// External rows for an index of sparse rows.
    SparseRows(CsrMatrix<'a>),
}

impl Queries<'_> {
    pub fn get_count(&self, point_count: usize) -> usize {
        match self {
            Self::AllPoints => point_count,
            Self::Points(points) => points.len(),
            Self::Rows(rows) => rows.get_row_count(),
            Self::SparseRows(rows) => rows.get_row_count(),
        }
    }

    pub fn is_external(&self) -> bool {
        matches!(self, Self::Rows(_) | Self::SparseRows(_))
    }

    /// Returns the packet that starts at query `first` of `count`.
    pub(crate) fn get_packet(&self, first: usize, count: usize) -> Packet {
        Packet::new(count - first, |lane| match self {
            Self::Points(points) => points[first + lane],
            _ => (first + lane) as u32,
        })
    }
}

/// The arguments of a search. Its closures are type-erased to compile a backend once per visitor.
pub(crate) struct Search<'a, V> {
    pub queries: Queries<'a>,
    pub count: usize,
    pub start: &'a (dyn Fn(Packet) -> V + Sync),
    pub finish: &'a (dyn Fn(V) + Sync),
}

/// Up to [`LANES`] queries that are close together. Unused lanes repeat the last query.
#[derive(Clone, Copy)]
pub struct Packet {
    pub queries: [u32; LANES],
    len: usize,
}

impl Packet {
    pub(crate) fn new(len: usize, query: impl Fn(usize) -> u32) -> Self {
        let len = len.min(LANES);
        Self { queries: std::array::from_fn(|lane| query(lane.min(len - 1))), len }
    }

    #[inline(always)]
    pub fn get_query(&self, lane: usize) -> usize {
        self.queries[lane] as usize
    }

    /// Returns a bit mask of the lanes in use.
    #[inline(always)]
    pub fn get_active_mask(&self) -> u64 {
        (1 << self.len) - 1
    }

    /// Yields each lane in use with its query.
    pub fn iter(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.len).map(|lane| (lane, self.get_query(lane)))
    }

    #[inline(always)]
    pub fn gather(&self, value: impl Fn(usize) -> f64) -> Lanes {
        self.queries.map(|query| value(query as usize))
    }
}

/// The state of a search for one packet.
///
/// The index calls `visit` once for every point within a lane's search radius, including the query
/// itself, and possibly for others. The call order is independent of the thread count.
pub trait Visitor: Send {
    /// Whether `visit_region` may replace the visits to a region entirely within the radius.
    const VISITS_REGIONS: bool = false;

    /// Whether the visitor sums over a wide neighbourhood and tolerates any rounding of distances.
    const IS_KERNEL_SUM: bool = false;

    /// Returns each lane's maximum reduced distance of interest in `region`, or a negative number
    /// to skip it. The radius must never increase.
    fn get_search_radius<S: Simd>(&self, simd: S, region: usize) -> f64x8<S>;

    /// Returns false if no lane has a use for `point` at any distance. A backend may then skip it.
    #[inline(always)]
    fn may_accept<S: Simd>(&self, _simd: S, _point: usize) -> bool {
        true
    }

    /// Visits `point` at the `reduced` distances, which are infinite in lanes to be ignored.
    fn visit<S: Simd>(&mut self, simd: S, point: usize, reduced: f64x8<S>);

    /// Visits up to [`LANES`] consecutive points.
    #[inline(always)]
    fn visit_run<S: Simd>(&mut self, simd: S, first: usize, reduced: &[f64x8<S>]) {
        for (point, &reduced) in (first..).zip(reduced) {
            self.visit(simd, point, reduced);
        }
    }

    fn visit_region<S: Simd>(&mut self, _simd: S, _region: usize, _mask: mask64x8<S>) {}
}

/// Passes `point` to a single lane of `visitor`.
#[inline(always)]
pub(crate) fn visit_lane<S: Simd>(
    simd: S,
    visitor: &mut impl Visitor,
    lane: usize,
    point: usize,
    reduced: f64,
) {
    let mask = mask64x8::from_bitmask(simd, 1 << lane);
    let reduced = mask.select(f64x8::splat(simd, reduced), f64x8::splat(simd, f64::INFINITY));
    visitor.visit(simd, point, reduced);
}
