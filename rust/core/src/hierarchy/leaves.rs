//! Contracts the basins of large data to *leaves*, which bounds the cost of all later stages.
//!
//! The leaves remain when average linkage has made every merge that is small, that needs no test,
//! and whose children were made in this way. They are nodes of the exact tree, and do not depend on
//! the order of the merges. So a block or a partition can merge its interior groups by itself, while
//! the groups on its border are frozen until a later stage has all their links.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::DensityOrder;
use super::affinity_graph::Scale;
use super::basins::Basins;
use super::border::Border;
use super::features::{DataSummary, Node};
use super::groups::{Adjacency, GroupGraph, LinkAccumulator, PointGraph};
use super::merges::{Edge, Vertex, merge_where};
use crate::peaks::find_first_points;
use crate::util::{buckets::Buckets, disjoint_sets::DisjointSets, job::split_range, memory};
use crate::{Job, Result};

/// A larger block has a smaller share of frozen basins, but needs more cache and memory.
const BASINS_PER_BLOCK: usize = 8192;

/// Which merges belong to a leaf.
pub struct LeafRule {
    max_size: f64,
    data: DataSummary,
}

/// Groups with their densest points, and the group of each element that was contracted.
pub struct Contraction {
    pub graph: GroupGraph,
    pub peaks: Vec<u32>,
    pub labels: Vec<u32>,
}

impl LeafRule {
    /// `point_count` and `scale` describe all partitions.
    pub fn new(max_size: usize, point_count: usize, scale: &Scale) -> Self {
        Self { max_size: max_size as f64, data: DataSummary::new(point_count as f64, scale) }
    }

    /// Returns the union of a node and one with a denser peak, if the rule permits it.
    fn try_merge(&self, [a, b]: [&Node; 2], edge: &Edge) -> Option<Node> {
        let [smaller, larger] = if a.sums.size > b.sums.size { [b, a] } else { [a, b] };
        if a.sums.size + b.sums.size > self.max_size || smaller.needs_test(&self.data) {
            return None;
        }
        let border = Border { flow: edge.flow, ..Border::from_gap([0; 2], edge.gap.into()) };
        let [smaller, larger] = [smaller, larger].map(|n| n.with_own_core(0.0, &self.data));
        Some(smaller.merge(&larger, &border, &self.data))
    }

    /// Makes the permitted merges among the groups that are not frozen.
    fn merge_groups(
        &self,
        job: &Job,
        graph: GroupGraph,
        peaks: &[u32],
        compare: DensityOrder,
        is_frozen: impl Fn(usize) -> bool + Sync,
    ) -> Result<Contraction> {
        let adjacency = Adjacency::new(job, &graph)?;
        let mut nodes = adjacency.complete_nodes(job, &graph)?;
        let vertices = job.tabulate(nodes.len(), |group| Vertex {
            volume: nodes[group].sums.volume,
            peak: peaks[group],
            is_frozen: is_frozen(group),
        })?;
        let get_edges = |group, edges: &mut _| adjacency.append_edges(&graph.links, group, edges);
        let try_merge = |nodes: [&Node; 2], edge: &Edge| self.try_merge(nodes, edge);
        let (_, sets) = merge_where(
            job,
            (vertices, &mut nodes),
            compare,
            BASINS_PER_BLOCK,
            get_edges,
            try_merge,
        )?;
        drop(adjacency);
        let (labels, roots) = number_sets(sets, nodes.len());
        let graph =
            graph.contract(job, &labels, roots.len(), |label, _| nodes[roots[label] as usize])?;
        Ok(Contraction::new(graph, peaks, labels, compare))
    }

    /// Contracts the points of `basins`, except for those that depend on a ghost point or on a point
    /// that `is_exported`. The label of ghost i, and its external target, is the group count plus i.
    pub fn contract_points(
        &self,
        job: &Job,
        points: &PointGraph,
        basins: Basins,
        compare: DensityOrder,
        is_exported: &[bool],
    ) -> Result<Contraction> {
        let Basins { peaks, point_to_basin: mut labels, ghost_count } = basins;
        let (count, own_count) = (peaks.len(), labels.len() - ghost_count);
        let [on_block_border, on_partition_border] =
            find_border_basins(job, points, &labels, (count, own_count), is_exported)?;
        let members = Buckets::from_labels(job, count, &labels[..own_count])?;
        let create_totals = || LinkAccumulator::new(count + ghost_count);
        let blocks =
            job.map_with(split_range(count, BASINS_PER_BLOCK), create_totals, |totals, block| {
                let mut graph = points.contract_block(&labels, &members, block.clone(), totals);
                // Targets before the block wrap around, so they are external too.
                for link in &mut graph.links {
                    link.source -= block.start as u32;
                    link.target = link.target.wrapping_sub(block.start as u32);
                }
                let is_frozen = |basin: usize| on_block_border[block.start + basin].load(Relaxed);
                self.merge_groups(job, graph, &peaks[block.clone()], compare, is_frozen)
            })?;
        drop(members);
        let blocks = join_blocks(job, blocks.into_iter().collect::<Result<_>>()?)?;

        let is_frozen = job.tabulate(blocks.peaks.len(), |group| {
            on_partition_border[labels[blocks.peaks[group] as usize] as usize].load(Relaxed)
        })?;
        let Contraction { mut graph, peaks, labels: groups } =
            self.merge_groups(job, blocks.graph, &blocks.peaks, compare, |i| is_frozen[i])?;
        let renumber_ghost = |basin: u32| basin - (count - peaks.len()) as u32;
        if ghost_count > 0 {
            let external = graph.links.iter_mut().filter(|link| link.target as usize >= count);
            external.for_each(|link| link.target = renumber_ghost(link.target));
        }
        job.for_each(labels.chunks_mut(crate::CHUNK_SIZE), |labels| {
            for label in labels {
                let group = blocks.labels.get(*label as usize);
                *label = group.map_or_else(|| renumber_ghost(*label), |&i| groups[i as usize]);
            }
        })?;
        Ok(Contraction { graph, peaks, labels })
    }

    /// Returns the leaves of the groups of all partitions. `ascents` has for each group another part
    /// of the same basin, or the group itself. `compare` and the resulting peaks refer to groups.
    pub fn join_partitions(
        &self,
        job: &Job,
        graph: GroupGraph,
        ascents: &[u32],
        compare: DensityOrder,
    ) -> Result<Contraction> {
        let peaks = &Vec::from_iter(0..ascents.len() as u32);
        let mut sets = DisjointSets::new(peaks.len());
        (0..).zip(ascents).for_each(|(group, &other)| _ = sets.union(group, other));
        let (labels, roots) = number_sets(sets, peaks.len());
        let joined = graph.contract(job, &labels, roots.len(), |_, first| *first)?;
        let joined = Contraction::new(joined, peaks, labels, compare);
        let leaves = self.merge_groups(job, joined.graph, &joined.peaks, compare, |_| false)?;
        let labels = joined.labels.iter().map(|&group| leaves.labels[group as usize]).collect();
        Ok(Contraction { labels, ..leaves })
    }
}

impl Contraction {
    /// Finds the densest of `old_peaks` for each of `labels`.
    fn new(graph: GroupGraph, old_peaks: &[u32], labels: Vec<u32>, compare: DensityOrder) -> Self {
        let members = old_peaks.iter().copied().zip(labels.iter().copied());
        Self { peaks: find_first_points(members, graph.nodes.len(), compare), graph, labels }
    }
}

/// Returns the number of each element's set, and the root of each set.
pub(super) fn number_sets(mut sets: DisjointSets, count: usize) -> (Vec<u32>, Vec<u32>) {
    let (mut labels, mut roots) = (vec![0; count], Vec::new());
    for element in 0..count {
        let root = sets.find(element as u32) as usize;
        labels[element] = if root == element { roots.len() as u32 } else { labels[root] };
        roots.extend((root == element).then_some(element as u32));
    }
    (labels, roots)
}

/// Returns the masks of the basins with an edge that crosses the border of their block, and that of
/// the partition.
fn find_border_basins(
    job: &Job,
    points: &PointGraph,
    point_to_basin: &[u32],
    (basin_count, own_count): (usize, usize),
    is_exported: &[bool],
) -> Result<[Vec<AtomicBool>; 2]> {
    let on_block_border: Vec<AtomicBool> = memory::allocate_zeroed(basin_count)?;
    let on_partition_border: Vec<AtomicBool> = memory::allocate_zeroed(basin_count)?;
    job.for_each_index(own_count, |point| {
        let basin = point_to_basin[point] as usize;
        let mut is_on_border = is_exported.get(point) == Some(&true);
        for &other in points.affinities.graph.get_neighbors(point) {
            let other = point_to_basin[other as usize] as usize;
            if other >= basin_count {
                is_on_border = true;
            } else if other / BASINS_PER_BLOCK != basin / BASINS_PER_BLOCK {
                on_block_border[basin].store(true, Relaxed);
                on_block_border[other].store(true, Relaxed);
            }
        }
        if is_on_border {
            on_block_border[basin].store(true, Relaxed);
            on_partition_border[basin].store(true, Relaxed);
        }
    })?;
    Ok([on_block_border, on_partition_border])
}

/// Numbers the groups of all blocks consecutively, and resolves the links between blocks.
fn join_blocks(job: &Job, mut blocks: Vec<Contraction>) -> Result<Contraction> {
    let (mut peaks, mut labels, mut offsets) = (Vec::new(), Vec::new(), Vec::new());
    for block in &blocks {
        let offset = peaks.len() as u32;
        labels.extend(block.labels.iter().map(|label| label + offset));
        peaks.extend(&block.peaks);
        offsets.push(offset);
    }
    job.for_each(blocks.iter_mut().zip(offsets).enumerate(), |(index, (block, offset))| {
        for link in &mut block.graph.links {
            link.source += offset;
            link.target = if (link.target as usize) < block.peaks.len() {
                link.target + offset
            } else {
                let basin = link.target.wrapping_add((index * BASINS_PER_BLOCK) as u32);
                *labels.get(basin as usize).unwrap_or(&basin)
            };
        }
    })?;
    let graph = GroupGraph::concatenate(job, blocks.into_iter().map(|b| b.graph).collect())?;
    Ok(Contraction { graph, peaks, labels })
}
