//! A sparse graph of distances, in which a missing distance is the length of the shortest path.
//!
//! That length is raised above the query's stored distances, because the query's neighbour list
//! would otherwise have included the point.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fearless_simd::{Level, dispatch};

use crate::index::unique_points::DuplicateRows;
use crate::index::visitor::visit_lane;
use crate::index::{CsrMatrix, LANES, Search, UniquePoints, Visitor};
use crate::util::{buckets::Buckets, disjoint_sets::DisjointSets, memory};
use crate::{Job, Result};

pub(crate) struct DistanceGraph {
    /// The edges in both directions with scaled lengths. Each point's first `degrees` are valid,
    /// and ascend in length.
    edges: Buckets<(u32, f64)>,
    degrees: Vec<usize>,
    /// For each point, the next float above the maximum distance stored in its rows, or infinity
    /// if it has an edge to every point of its component.
    min_path_lengths: Vec<f64>,
}

/// The buffers of Dijkstra's algorithm, reused between queries.
struct DijkstraState {
    /// The shortest path length so far: infinite if unreached, and negative once final.
    lengths: Vec<f64>,
    touched: Vec<u32>,
    /// The bits of a path length, the path's end, and the edges that follow its last one.
    heap: BinaryHeap<Reverse<(u64, u32, EdgeCursor)>>,
}

/// The edges of a finished point that have not been relaxed. Relaxing one at a time keeps a hub
/// from costing each query time in proportion to its degree.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct EdgeCursor {
    source: u32,
    next_edge: u32,
    /// The bits of the path length to `source`.
    path_length: u64,
}

impl EdgeCursor {
    fn new(source: u32, path_length: f64) -> Self {
        Self { source, next_edge: 0, path_length: path_length.to_bits() }
    }
}

impl DistanceGraph {
    pub fn build(
        job: &Job,
        graph: CsrMatrix,
        weights: Option<&[f64]>,
        scale: f64,
    ) -> Result<(Self, UniquePoints)> {
        let row_count = graph.get_row_count();
        graph.check_format(row_count)?;
        let mut duplicate_sets = DisjointSets::new(row_count);
        for row in 0..row_count {
            for (column, _) in graph.iter_entries(row).filter(|entry| entry.1 == 0.0) {
                duplicate_sets.union(row as u32, column);
            }
        }
        let duplicates = DuplicateRows::from_sets(duplicate_sets, row_count);
        let order = duplicates.get_unique_rows(job)?;
        let points = duplicates.into_points(job, order, weights)?;
        let get_point = |row: u32| points.get_row_to_point()[row as usize];
        let iter_edges = |row: usize| {
            let from = get_point(row as u32);
            let scale_edge = move |(column, distance)| (from, get_point(column), distance * scale);
            graph.iter_entries(row).map(scale_edge).filter(|(from, to, _)| from != to)
        };
        let mut min_path_lengths: Vec<f64> = memory::allocate_zeroed(points.get_point_count())?;
        for (from, _, length) in (0..row_count).flat_map(iter_edges) {
            job.check_cancelled()?;
            let min_length = &mut min_path_lengths[from as usize];
            *min_length = min_length.max(length.next_up());
        }
        let both_ways = |(from, to, length)| [(from, (to, length)), (to, (from, length))];
        let entries = |row| iter_edges(row).flat_map(both_ways);
        let mut edges = Buckets::collect(job, points.get_point_count(), row_count, entries)?;
        let degree =
            |point| job.check_cancelled().map(|()| deduplicate_edges(edges.get_items_mut(point)));
        let degrees = (0..points.get_point_count()).map(degree).collect::<Result<_>>()?;
        let mut graph = Self { edges, degrees, min_path_lengths };
        graph.disable_redundant_path_searches(job)?;
        Ok((graph, points))
    }

    /// A path search from a point that is adjacent to its whole component would find nothing.
    fn disable_redundant_path_searches(&mut self, job: &Job) -> Result<()> {
        let count = self.degrees.len();
        let mut components = DisjointSets::new(count);
        for point in 0..count {
            job.check_cancelled()?;
            for &(other, _) in self.get_edges(point) {
                components.union(point as u32, other);
            }
        }
        let mut sizes: Vec<usize> = memory::allocate_zeroed(count)?;
        (0..count as u32).for_each(|point| sizes[components.find(point) as usize] += 1);
        for (point, min_length) in self.min_path_lengths.iter_mut().enumerate() {
            if self.degrees[point] + 1 == sizes[components.find(point as u32) as usize] {
                *min_length = f64::INFINITY;
            }
        }
        Ok(())
    }

    /// Returns the point with the most edges. Ties go to the smallest sum of edge lengths.
    pub fn find_anchor(&self) -> u32 {
        let key = |&point: &usize| {
            let length_sum = self.get_edges(point).iter().fold(0.0_f64, |sum, edge| sum + edge.1);
            (Reverse(self.degrees[point]), length_sum.to_bits())
        };
        (0..self.degrees.len()).min_by_key(key).unwrap_or(0) as u32
    }

    pub fn find_max_length(&self) -> f64 {
        let edges = (0..self.degrees.len()).flat_map(|point| self.get_edges(point));
        edges.fold(0.0, |max_length, edge| edge.1.max(max_length))
    }

    fn get_edges(&self, point: usize) -> &[(u32, f64)] {
        &self.edges.get_items(point)[..self.degrees[point]]
    }

    pub fn search<V: Visitor>(&self, job: &Job, search: Search<V>) -> Result<()> {
        let Search { queries, count, start, finish } = search;

        let new_state = || DijkstraState {
            lengths: vec![f64::INFINITY; self.degrees.len()],
            touched: Vec::new(),
            heap: BinaryHeap::new(),
        };
        let level = Level::new();
        job.map_with((0..count).step_by(LANES), new_state, |state, first| {
            let packet = queries.get_packet(first, count);
            let mut visitor = start(packet);
            for (lane, query) in packet.iter() {
                self.run_dijkstra(job, query, state, &mut |point, reduced| {
                    dispatch!(level, simd => {
                        if reduced <= visitor.get_search_radius(simd, 0)[lane] {
                            visit_lane(simd, &mut visitor, lane, point, reduced);
                        }
                        visitor.get_search_radius(simd, 0)[lane]
                    })
                });
            }
            finish(visitor);
        })
        .map(drop)
    }

    /// Passes points to `visit` in order of path length, up to the search radius that it returns.
    fn run_dijkstra(
        &self,
        job: &Job,
        query: usize,
        state: &mut DijkstraState,
        visit: &mut dyn FnMut(usize, f64) -> f64,
    ) {
        let stored = || self.get_edges(query).iter().copied().chain([(query as u32, 0.0)]);
        let mut radius = stored().fold(0.0, |_, (point, length)| visit(point as usize, length));
        let min_length = self.min_path_lengths[query];
        if radius < min_length {
            return;
        }
        stored().for_each(|(point, _)| state.set_length(point, -1.0));
        stored().for_each(|(i, d)| state.relax_next_edge(self, EdgeCursor::new(i, d), radius));
        while let Some(Reverse((bits, point, cursor))) = state.heap.pop() {
            let length = f64::from_bits(bits);
            if length > radius || job.check_cancelled().is_err() {
                break;
            }
            if state.lengths[point as usize] >= 0.0 {
                state.set_length(point, -1.0);
                radius = visit(point as usize, length.max(min_length));
                state.relax_next_edge(self, EdgeCursor::new(point, length), radius);
            }
            state.relax_next_edge(self, cursor, radius);
        }
        state.heap.clear();
        state.touched.drain(..).for_each(|point| state.lengths[point as usize] = f64::INFINITY);
    }
}

/// Moves the shortest edge to each point to the front in ascending length, and returns their count.
fn deduplicate_edges(edges: &mut [(u32, f64)]) -> usize {
    edges.sort_unstable_by_key(|&(point, length)| (point, length.to_bits()));
    let mut kept = 0;
    for index in 0..edges.len() {
        if kept == 0 || edges[kept - 1].0 != edges[index].0 {
            edges[kept] = edges[index];
            kept += 1;
        }
    }
    edges[..kept].sort_unstable_by_key(|&(point, length)| (length.to_bits(), point));
    kept
}

impl DijkstraState {
    fn set_length(&mut self, point: u32, length: f64) {
        if std::mem::replace(&mut self.lengths[point as usize], length) == f64::INFINITY {
            self.touched.push(point);
        }
    }

    /// Advances `cursor` to the first edge that shortens a path within `radius`, and relaxes it.
    fn relax_next_edge(&mut self, graph: &DistanceGraph, mut cursor: EdgeCursor, radius: f64) {
        let edges = graph.get_edges(cursor.source as usize);
        while let Some(&(point, edge_length)) = edges.get(cursor.next_edge as usize) {
            cursor.next_edge += 1;
            let length = f64::from_bits(cursor.path_length) + edge_length;
            if length > radius {
                return;
            }
            if length < self.lengths[point as usize] {
                self.set_length(point, length);
                return self.heap.push(Reverse((length.to_bits(), point, cursor)));
            }
        }
    }
}
