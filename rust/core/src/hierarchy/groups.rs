//! The neighbour graph, contracted to one node for each group of points.

use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::affinity_graph::{AffinityGraph, LogRadii};
use super::edges::EdgeBuffer;
use super::features::Node;
use super::merges::Edge;
use super::sums::{LinkSums, NodeSums};
use crate::util::{buckets::Buckets, job::split_range, memory};
use crate::{Job, Result};

const GROUPS_PER_TASK: usize = 256;
/// The edges of this many groups are computed at once, and fit in the cache.
const GROUPS_PER_BATCH: usize = 16;

/// The edges from the points of one group to those of another.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Link {
    pub source: u32,
    pub target: u32,
    pub(super) sums: LinkSums,
}

/// A neighbour graph with the values of its points.
pub struct PointGraph<'a> {
    pub affinities: &'a AffinityGraph<'a>,
    pub density: &'a [f64],
    pub log_radii: &'a [LogRadii],
}

/// The groups of consecutive indices, and the links that start at them.
pub struct GroupGraph {
    /// The sums of a node exclude its links.
    pub nodes: Vec<Node>,
    /// A target beyond `nodes` is *external*: it belongs to another block or partition.
    pub links: Vec<Link>,
}

/// Sums the edges or links of one group at a time by their target.
pub(super) struct LinkAccumulator {
    /// For each target that may repeat, its index in `totals`, or 0.
    slots: Vec<u32>,
    /// The targets and their sums. Entry 0 is unused, and the sums beyond `len` are empty.
    totals: Vec<(u32, LinkSums)>,
    len: usize,
}

impl LinkAccumulator {
    pub fn new(target_count: usize) -> Self {
        Self { slots: vec![0; target_count], totals: Vec::new(), len: 1 }
    }

    /// Adds each of `links`, which are pairs of a target and its sums.
    #[inline(never)]
    fn extend(&mut self, links: impl ExactSizeIterator<Item = (u32, LinkSums)>) {
        if self.totals.len() < self.len + links.len() {
            self.totals.resize(2 * (self.len + links.len()), (0, LinkSums::EMPTY));
        }
        let (slots, totals, mut len) = (&mut self.slots[..], &mut self.totals[..], self.len);
        for (target, sums) in links {
            let mut index = len;
            if let Some(slot) = slots.get_mut(target as usize) {
                index = select_unpredictable(*slot == 0, len, *slot as usize);
                *slot = index as u32;
            }
            len += usize::from(index == len);
            totals[index].0 = target;
            totals[index].1.add(&sums);
        }
        self.len = len;
    }

    /// Appends the totals of `source` to `links`, except its inner edges, which go to `node`.
    fn flush(&mut self, source: u32, node: &mut NodeSums, links: &mut Vec<Link>) {
        for total in self.totals.iter_mut().take(self.len).skip(1) {
            let (target, sums) = std::mem::replace(total, (0, LinkSums::EMPTY));
            if let Some(slot) = self.slots.get_mut(target as usize) {
                *slot = 0;
            }
            if target == source {
                node.add_inner_edge(sums.affinity, sums.flow);
            } else {
                links.push(Link { source, target, sums });
            }
        }
        self.len = 1;
    }
}

impl PointGraph<'_> {
    /// Returns the graph of the groups `point_to_group`, which count from 0 to `group_count`.
    pub(super) fn contract(
        &self,
        job: &Job,
        point_to_group: &[u32],
        group_count: usize,
    ) -> Result<GroupGraph> {
        let members = Buckets::from_labels(job, group_count, point_to_group)?;
        let blocks = job.map_with(
            split_range(group_count, GROUPS_PER_TASK),
            || LinkAccumulator::new(group_count),
            |totals, groups| self.contract_block(point_to_group, &members, groups, totals),
        )?;
        GroupGraph::concatenate(job, blocks)
    }

    /// Returns the nodes of `groups`, and their links, whose ends are values of `point_to_group`.
    pub(super) fn contract_block(
        &self,
        point_to_group: &[u32],
        members: &Buckets<u32>,
        groups: Range<usize>,
        totals: &mut LinkAccumulator,
    ) -> GroupGraph {
        let Self { affinities, density, log_radii } = *self;
        let mut nodes = Vec::with_capacity(groups.len());
        let mut links = Vec::with_capacity(8 * groups.len());
        let (mut buffer, k) = (EdgeBuffer::default(), affinities.graph.k);
        for batch in split_range(groups.len(), GROUPS_PER_BATCH) {
            let batch = groups.start + batch.start..groups.start + batch.end;
            let mut edges = buffer.compute(affinities, members.get_range_items(batch.clone()));
            for group in batch {
                let mut node = NodeSums::zeroed();
                for point in members.get_items(group).iter().map(|&point| point as usize) {
                    let (own_density, own_radii) = (density[point], log_radii[point]);
                    node.add_point(affinities, point, own_density, &own_radii);
                    let neighbors = affinities.graph.get_neighbors(point).iter();
                    let terms = neighbors.zip(edges.0).zip(edges.1).enumerate();
                    totals.extend(terms.map(move |(rank, ((&other, &affinity), &log_length))| {
                        let flow = affinity * own_density * density[other as usize];
                        let ends = [&own_radii, &log_radii[other as usize]];
                        let sums = LinkSums::from_edge(affinity, flow, log_length, rank, ends);
                        (point_to_group[other as usize], sums)
                    }));
                    edges = (&edges.0[k..], &edges.1[k..]);
                }
                totals.flush(group as u32, &mut node, &mut links);
                nodes.push(Node::from_basin(node));
            }
        }
        GroupGraph { nodes, links }
    }
}

impl GroupGraph {
    pub fn get_sizes(&self) -> Vec<u32> {
        self.nodes.iter().map(|node| node.sums.size as u32).collect()
    }

    /// Appends the nodes and the links of `blocks`, without renumbering the links' ends.
    pub(super) fn concatenate(job: &Job, blocks: Vec<Self>) -> Result<Self> {
        let mut nodes = memory::allocate_zeroed(blocks.iter().map(|b| b.nodes.len()).sum())?;
        let mut links = memory::allocate_zeroed(blocks.iter().map(|b| b.links.len()).sum())?;
        let (mut next_nodes, mut next_links) = (&mut nodes[..], &mut links[..]);
        let tasks = blocks.into_iter().map(|block| {
            let nodes = next_nodes.split_off_mut(..block.nodes.len());
            (nodes.zip(next_links.split_off_mut(..block.links.len())), block)
        });
        job.for_each(tasks, |(output, block)| {
            let (nodes, links) = output.expect("the lengths were summed");
            nodes.copy_from_slice(&block.nodes);
            links.copy_from_slice(&block.links);
        })?;
        Ok(Self { nodes, links })
    }

    /// Unites the groups of equal `labels`, which count from 0 to `label_count`. `get_extrema`
    /// returns for a label and its first node the node whose extrema the union takes.
    pub(super) fn contract(
        self,
        job: &Job,
        labels: &[u32],
        label_count: usize,
        get_extrema: impl Fn(usize, &Node) -> Node + Sync,
    ) -> Result<Self> {
        let members = Buckets::from_labels(job, label_count, labels)?;
        let sources = job.tabulate(self.links.len(), |i| labels[self.links[i].source as usize])?;
        let outgoing = Buckets::from_labels(job, label_count, &sources)?;
        drop(sources);
        let contract_block = |totals: &mut LinkAccumulator, block: Range<usize>| {
            let (mut nodes, mut links) = (Vec::with_capacity(block.len()), Vec::new());
            for label in block {
                let parts = members.get_items(label).iter().map(|&i| &self.nodes[i as usize].sums);
                let mut sums = parts.fold(NodeSums::zeroed(), |total, part| total.merge(part, 0.0));
                totals.extend(outgoing.get_items(label).iter().map(|&index| {
                    let Link { target, sums, .. } = self.links[index as usize];
                    (*labels.get(target as usize).unwrap_or(&target), sums)
                }));
                totals.flush(label as u32, &mut sums, &mut links);
                nodes.push(
                    get_extrema(label, &self.nodes[members.get_items(label)[0] as usize])
                        .with_sums(sums),
                );
            }
            Self { nodes, links }
        };
        let blocks = split_range(label_count, GROUPS_PER_TASK);
        let blocks = job.map_with(blocks, || LinkAccumulator::new(label_count), contract_block)?;
        drop(self);
        Self::concatenate(job, blocks)
    }
}

/// The links of a [`GroupGraph`], indexed by both ends.
pub(super) struct Adjacency {
    /// For each group, the other group and the index of each of its links.
    entries: Buckets<[u32; 2]>,
}

impl Adjacency {
    pub fn new(job: &Job, graph: &GroupGraph) -> Result<Self> {
        let count = graph.nodes.len();
        let ends =
            job.tabulate(graph.links.len(), |i| [graph.links[i].source, graph.links[i].target])?;
        let entries = Buckets::collect(job, count, ends.len(), |index| {
            let [source, target] = ends[index];
            let entries = [(source, [target, index as u32]), (target, [source, index as u32])];
            entries.into_iter().take(if (target as usize) < count { 2 } else { 1 })
        })?;
        Ok(Self { entries })
    }

    /// Yields the other group and the sums of each of `links` between `group` and a group that
    /// `is_selected`.
    #[inline(always)]
    pub fn iter_links<'a>(
        &'a self,
        links: &'a [Link],
        group: usize,
        is_selected: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = (usize, &'a LinkSums)> {
        let entries = self.entries.get_items(group).iter();
        let selected = entries.filter(move |entry| is_selected(entry[0] as usize));
        selected.map(|&[other, index]| (other as usize, &links[index as usize].sums))
    }

    pub fn append_edges(&self, links: &[Link], group: usize, edges: &mut Vec<Edge>) {
        let to_edge = |&[other, index]: &[u32; 2]| {
            let LinkSums { flow, min_log_length: gap, .. } = links[index as usize].sums;
            Edge { other, gap, flow }
        };
        edges.extend(self.entries.get_items(group).iter().map(to_edge));
    }

    /// Returns the nodes of `graph` with sums that include their links.
    pub fn complete_nodes(&self, job: &Job, graph: &GroupGraph) -> Result<Vec<Node>> {
        job.tabulate(graph.nodes.len(), |group| {
            let mut node = graph.nodes[group];
            for (_, link) in self.iter_links(&graph.links, group, |_| true) {
                node.sums.volume += link.affinity;
                node.sums.outer_flow += link.flow;
            }
            node
        })
    }
}
