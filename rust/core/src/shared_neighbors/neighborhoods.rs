//! Lists of exactly K rows around each point, and the overlaps between neighbouring lists.

use ndarray::{Array2, ArrayView2};

use crate::index::Index;
use crate::neighbors::{KnnGraph, NeighborLists};
use crate::util::{buckets::Buckets, error::check_indices, memory};
use crate::{CHUNK_SIZE, Job, Result, require};

/// The K nearest rows of each point. A point with duplicate rows may occur several times in a list.
pub struct Neighborhoods {
    /// The point of each member, and its distance.
    pub graph: NeighborLists,
    /// Each member's first slot plus its duplicate number. `None` if that equals its point.
    slots: Option<Vec<u32>>,
    pub(super) slot_count: usize,
    /// Each point's weight per entry that it fills. `None` if all points have weight 1.
    entry_weights: Option<Vec<f64>>,
    /// The unit of length for sums of distances.
    pub(super) unit: f64,
    /// The minimum positive distance between points, in `unit`.
    pub(super) resolution: f64,
}

/// The intersection of a point's list with the list of one of its members.
#[derive(Clone, Copy, Default)]
pub struct Overlap {
    /// S: the number of shared rows.
    pub count: u32,
    /// T: the sum of their distances to both points.
    pub distance_sum: f64,
    /// Whether they share the first member, which is the point itself where lists include it.
    pub shares_first: bool,
}

/// For each point, the pairs (source point, rank) at which it occurs in a list.
pub(crate) type ReverseLists = Buckets<[u32; 2]>;

impl Neighborhoods {
    /// Builds lists of `size` entries, or of all if there are fewer, from the columns of `graph`.
    ///
    /// With `count_duplicates`, a point fills one entry for each unit of its weight, and else one.
    pub fn new(
        job: &Job,
        index: &Index,
        graph: &KnnGraph,
        size: usize,
        include_self: bool,
        count_duplicates: bool,
        unit: f64,
    ) -> Result<Self> {
        let count = index.get_point_count();
        let weights = index.points.get_weights();
        let count_entries = |point: usize| match weights {
            Some(weights) if count_duplicates => weights[point].round().max(1.0),
            _ => 1.0,
        };
        // No list can hold more entries of one point than this.
        let count_slots = |point: usize| (count_entries(point) as usize).min(size + 1);
        let slot_count = if weights.is_some() { (0..count).map(count_slots).sum() } else { count };
        require!(u32::try_from(slot_count).is_ok(), "{slot_count} list entries exceed 2³² − 1");
        // A single row always lists itself, so that no list is empty.
        let size = size.min(slot_count - usize::from(!include_self)).max(1);
        let self_count = usize::from(!include_self && slot_count > 1);
        let min_k = (size + self_count - 1).min(count - 1);
        require!(graph.k >= min_k, "expected a graph of {min_k} neighbours, got {}", graph.k);
        let mut points = memory::allocate_zeroed_matrix(count, size)?;
        let mut distances = memory::allocate_zeroed_matrix(count, size)?;
        let step = CHUNK_SIZE.div_ceil(size);
        let chunks = points.chunks_mut(step * size).zip(distances.chunks_mut(step * size));
        let min_distance = job.map(chunks.enumerate(), |(chunk, (points, distances))| {
            let mut min_distance = f64::INFINITY;
            let lists = points.chunks_mut(size).zip(distances.chunks_mut(size));
            for ((points, distances), point) in lists.zip(chunk * step..) {
                let mut entries = points.iter_mut().zip(distances);
                let mut append = |point: u32, distance: f64, skipped: usize| {
                    let row_count = count_slots(point as usize) - skipped;
                    entries.by_ref().take(row_count).for_each(|e| (*e.0, *e.1) = (point, distance));
                };
                append(point as u32, 0.0, self_count);
                graph.iter_edges(point).for_each(|(other, distance)| append(other, distance, 0));
                let nearest = graph.iter_edges(point).find(|edge| edge.1 > 0.0);
                min_distance =
                    min_distance.min(nearest.map_or(f64::INFINITY, |edge| edge.1) / unit);
            }
            min_distance
        })?;
        let resolution = min_distance.into_iter().filter(|min| min.is_finite()).reduce(f64::min);
        let mut slots = None;
        if slot_count > count {
            let mut first_slots: Vec<u32> = memory::allocate_zeroed(count)?;
            (1..count)
                .for_each(|i| first_slots[i] = first_slots[i - 1] + count_slots(i - 1) as u32);
            let slots = slots.insert(memory::allocate_zeroed(points.len())?);
            let chunks = slots.chunks_mut(step * size).zip(points.chunks(step * size));
            job.for_each(chunks, |(slots, points): (&mut [u32], _)| {
                for (i, &point) in points.iter().enumerate() {
                    let is_duplicate = i % size > 0 && point == points[i - 1];
                    slots[i] =
                        if is_duplicate { slots[i - 1] + 1 } else { first_slots[point as usize] };
                }
            })?;
        }
        let graph = NeighborLists { query_count: count, k: size, neighbors: points, distances };
        let entry_weights = weights
            .map(|weights| job.tabulate(count, |point| weights[point] / count_entries(point)))
            .transpose()?;
        let resolution = resolution.unwrap_or(1.0);
        Ok(Self { graph, slots, slot_count, entry_weights, unit, resolution })
    }

    /// Returns the mean weight of the entries in the list of `point`.
    pub(super) fn compute_mean_weight(&self, point: usize) -> f64 {
        self.entry_weights.as_ref().map_or(1.0, |weights| {
            let members = self.get_members(point).iter();
            members.map(|&member| weights[member as usize]).sum::<f64>() / self.graph.k as f64
        })
    }

    pub fn get_point_count(&self) -> usize {
        self.graph.query_count
    }

    /// Returns the points in the list of `point`, nearest first.
    #[inline(always)]
    pub fn get_members(&self, point: usize) -> &[u32] {
        self.graph.get_neighbors(point)
    }

    /// Returns the slots of the members, which distinguish duplicate rows.
    #[inline(always)]
    pub fn get_slots(&self, point: usize) -> &[u32] {
        let slots = self.slots.as_ref().unwrap_or(&self.graph.neighbors);
        &slots[point * self.graph.k..][..self.graph.k]
    }

    /// Returns s, each point's sum of distances to its members, which is never 0.
    pub fn compute_distance_sums(&self, job: &Job) -> Result<Vec<f64>> {
        let sum = |point| self.graph.get_distances(point).iter().sum::<f64>() / self.unit;
        job.tabulate(self.get_point_count(), |point| sum(point).max(self.resolution))
    }

    /// Returns the spreads that convert a distance between two points to d·(sᵢ + sⱼ), in `unit`.
    pub fn compute_spreads(&self, job: &Job) -> Result<Vec<f64>> {
        let mut sums = self.compute_distance_sums(job)?;
        sums.iter_mut().for_each(|sum| *sum /= self.unit);
        Ok(sums)
    }

    /// Returns the shared count S of every list member, and `summarize` of each point's overlaps.
    pub fn compute_overlaps(
        &self,
        job: &Job,
        summarize: &(dyn Fn(usize, &[Overlap]) -> f64 + Sync),
    ) -> Result<(Vec<u32>, Vec<f64>)> {
        let mut counts = memory::allocate_zeroed(self.graph.neighbors.len())?;
        let mut summaries = memory::allocate_zeroed(self.get_point_count())?;
        let step = (16 * CHUNK_SIZE).div_ceil(self.graph.k * self.graph.k);
        let chunks = counts.chunks_mut(step * self.graph.k).zip(summaries.chunks_mut(step));
        let scratch = || vec![0_u32; self.slot_count];
        job.map_with(chunks.enumerate(), scratch, |ranks, (chunk, (counts, summaries))| {
            let mut overlaps = vec![Overlap::default(); self.graph.k];
            // Indexed by 1 + the rank in the point's list. Entry 0, for non-members, is zero.
            let mut terms = vec![[0.0; 2]; self.graph.k + 1];
            let lists = counts.chunks_mut(self.graph.k).zip(summaries);
            for ((counts, result), point) in lists.zip(chunk * step..) {
                let members = self.get_slots(point).iter().zip(self.graph.get_distances(point));
                for ((&slot, &distance), rank) in members.zip(1..) {
                    ranks[slot as usize] = rank;
                    terms[rank as usize] = [distance, 1.0];
                }
                for (overlap, &member) in overlaps.iter_mut().zip(self.get_members(point)) {
                    if job.check_cancelled().is_err() {
                        return;
                    }
                    *overlap = self.compute_overlap(member as usize, ranks, &terms);
                }
                self.get_slots(point).iter().for_each(|&slot| ranks[slot as usize] = 0);
                counts.iter_mut().zip(&overlaps).for_each(|(count, o)| *count = o.count);
                *result = summarize(point, &overlaps);
            }
        })?;
        Ok((counts, summaries))
    }

    #[inline(always)]
    fn compute_overlap(&self, member: usize, ranks: &[u32], terms: &[[f64; 2]]) -> Overlap {
        let mut overlap = Overlap::default();
        let distances = self.graph.get_distances(member);
        for (&slot, &distance) in self.get_slots(member).iter().zip(distances) {
            let rank = ranks[slot as usize];
            let [own_distance, is_shared] = terms[rank as usize];
            overlap.count += u32::from(rank > 0);
            overlap.distance_sum += own_distance + is_shared * distance;
            overlap.shares_first |= rank == 1;
        }
        Overlap { distance_sum: overlap.distance_sum / self.unit, ..overlap }
    }

    pub(crate) fn build_reverse_lists(&self, job: &Job) -> Result<ReverseLists> {
        Buckets::collect(job, self.get_point_count(), self.get_point_count(), |point| {
            let members = self.get_members(point);
            members.iter().zip(0..).map(move |(&member, rank)| (member, [point as u32, rank]))
        })
    }
}

/// Returns the size of the intersection of `lists[i]` and `lists[lists[i, j]]` for each i and j.
pub fn compute_shared_counts(job: &Job, lists: ArrayView2<u32>) -> Result<Array2<u32>> {
    let ((count, k), neighbors) = (lists.dim(), memory::collect_items(lists.iter().copied())?);
    require!(k > 0, "expected at least 1 neighbour per row, got 0");
    check_indices("neighbour", &neighbors, count)?;
    let distances = memory::allocate_zeroed(neighbors.len())?;
    let graph = NeighborLists { query_count: count, k, neighbors, distances };
    let lists = Neighborhoods {
        graph,
        slots: None,
        slot_count: count,
        entry_weights: None,
        unit: 1.0,
        resolution: 1.0,
    };
    Ok(memory::into_matrix(lists.compute_overlaps(job, &|_, _| 0.0)?.0, count, k))
}
