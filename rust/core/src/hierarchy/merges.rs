//! Average linkage over the basins, by nearest-neighbour chains in parallel blocks.
//!
//! The strength of a link is its flow over the product of the two groups' volumes. A union is never
//! linked more strongly than both its parts, so two groups that are each other's strongest link can
//! merge whatever happens elsewhere. Each round does so within blocks of consecutive basins, and
//! the next round has larger blocks. The tree equals that of merging the strongest link first.
//!
//! Among links of equal strength, that to the group with the less dense peak is stronger. A union
//! has the denser peak of its parts, so this order keeps the property above.

use std::hint::select_unpredictable;

use bytemuck::Zeroable;

use super::DensityOrder;
use super::affinity_graph::round_sum;
use crate::util::{disjoint_sets::DisjointSets, float::min_ordered};
use crate::{Job, Result};

const BLOCK_GROWTH: usize = 4;

/// What the strength of a link depends on, besides its flow.
#[derive(Clone, Copy, Default, Zeroable)]
pub(super) struct Vertex {
    pub volume: f64,
    /// The densest point.
    pub peak: u32,
    /// Whether the group may not merge. A group whose strongest link leads to it is then frozen too.
    pub is_frozen: bool,
}

/// A link to any basin of another group.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub other: u32,
    /// The minimum log length.
    pub gap: f32,
    pub flow: f64,
}

/// A set of basins, stored at the least of them.
#[derive(Default)]
struct Group {
    vertex: Vertex,
    /// An adjacent group may occur more than once. It is `None` until the group is first examined.
    links: Option<Vec<Edge>>,
    /// Whether its chain of strongest links leaves the current block.
    is_blocked: bool,
}

/// Returns the merges in bottom-up order as pairs of the groups' least members, and the connected
/// components. `get_links` appends the flows from a group to others.
pub(super) fn merge_groups(
    job: &Job,
    vertices: Vec<Vertex>,
    compare: DensityOrder,
    get_links: impl Fn(usize, &mut Vec<Edge>) + Sync,
) -> Result<(Vec<[u32; 2]>, DisjointSets)> {
    let states = &mut vec![(); vertices.len()];
    // The blocks affect the rounding of sums, so they must not depend on the thread count.
    let block_size = vertices.len().div_ceil(BLOCK_GROWTH).clamp(256, 2048);
    merge_where(job, (vertices, states), compare, block_size, get_links, |_, _| Some(()))
}

/// As [`merge_groups`], with a state for each group. `try_merge` receives the states of a group and
/// of one with a denser peak. It returns that of their union, or `None` to freeze both.
pub(super) fn merge_where<State: Send>(
    job: &Job,
    (mut vertices, states): (Vec<Vertex>, &mut [State]),
    compare: DensityOrder,
    first_block_size: usize,
    get_links: impl Fn(usize, &mut Vec<Edge>) + Sync,
    try_merge: impl Fn([&State; 2], &Edge) -> Option<State> + Sync,
) -> Result<(Vec<[u32; 2]>, DisjointSets)> {
    let count = vertices.len();
    let mut groups =
        Vec::from_iter(vertices.iter().map(|&vertex| Group { vertex, ..Group::default() }));
    let (mut merges, mut components) = (Vec::with_capacity(count), DisjointSets::new(count));
    let mut roots = job.tabulate(count, |basin| basin as u32)?;
    let mut block_size = first_block_size;
    loop {
        let tasks = groups
            .chunks_mut(block_size)
            .zip(states.chunks_mut(block_size))
            .zip((0..).step_by(block_size));
        let results = job.map_with(
            tasks,
            || vec![0; count],
            |link_indices, ((groups, states), start)| {
                let sets = DisjointSets::new(groups.len());
                Block {
                    groups,
                    start,
                    sets,
                    roots: &roots,
                    vertices: &vertices,
                    compare,
                    link_indices,
                    get_links: &get_links,
                    spare_lists: Vec::new(),
                }
                .merge_all(job, states, &try_merge)
            },
        )?;
        for pair in results.into_iter().flatten() {
            components.union(pair[0], pair[1]);
            merges.push(pair);
        }
        if block_size >= count {
            return Ok((merges, components));
        }
        roots.iter_mut().for_each(|root| *root = components.find(*root));
        vertices = job.tabulate(count, |basin| groups[basin].vertex)?;
        block_size *= BLOCK_GROWTH;
    }
}

/// One task of a round: the groups from `start` on, with all others as they were before the round.
struct Block<'a> {
    groups: &'a mut [Group],
    start: u32,
    sets: DisjointSets,
    roots: &'a [u32],
    vertices: &'a [Vertex],
    compare: DensityOrder<'a>,
    /// The index at which each group was last written to a list of links.
    link_indices: &'a mut [u32],
    get_links: &'a dyn Fn(usize, &mut Vec<Edge>),
    /// The emptied lists of merged groups. Reusing them saves allocations and cache misses.
    spare_lists: Vec<Vec<Edge>>,
}

impl Block<'_> {
    /// Returns the merges that are possible within the block. Stops early if `job` is cancelled.
    fn merge_all<State>(
        mut self,
        job: &Job,
        states: &mut [State],
        try_merge: impl Fn([&State; 2], &Edge) -> Option<State>,
    ) -> Vec<[u32; 2]> {
        self.groups.iter_mut().for_each(|group| group.is_blocked = group.vertex.is_frozen);
        let (mut chain, mut merges) = (Vec::new(), Vec::new());
        let mut is_on_chain = vec![false; self.groups.len()];
        let mut first = 0;
        while first < self.groups.len() && job.check_cancelled().is_ok() {
            let Some(&group) = chain.last() else {
                let Group { links, is_blocked, .. } = &self.groups[first];
                if links.as_ref().is_some_and(Vec::is_empty) || *is_blocked {
                    first += 1
                } else {
                    chain.push(first)
                }
                continue;
            };
            is_on_chain[group] = true;
            let Some(edge) = self.find_strongest_link(group) else {
                is_on_chain[group] = false;
                chain.pop();
                continue;
            };
            let other = edge.other.wrapping_sub(self.start) as usize;
            let is_frozen = if is_on_chain.get(other) == Some(&true) {
                // Except through rounding, a link back into the chain leads to the predecessor.
                let pair = [group, chain[chain.len() - 2]];
                if self.merge_pair(pair, states, |states| try_merge(states, &edge)) {
                    chain.drain(chain.len() - 2..).for_each(|member| is_on_chain[member] = false);
                    merges.push(pair.map(|member| self.start + member as u32));
                    continue;
                }
                true
            } else if self.groups.get(other).is_some_and(|other| !other.is_blocked) {
                chain.push(other);
                continue;
            } else {
                self.get_vertex(edge.other).is_frozen
            };
            for member in chain.drain(..) {
                let group = &mut self.groups[member];
                (group.is_blocked, group.vertex.is_frozen, is_on_chain[member]) =
                    (true, is_frozen, false);
            }
        }
        merges
    }

    /// Merges two groups unless `try_merge` returns `None`, and returns whether it has.
    fn merge_pair<State>(
        &mut self,
        [a, b]: [usize; 2],
        states: &mut [State],
        try_merge: impl Fn([&State; 2]) -> Option<State>,
    ) -> bool {
        let is_denser =
            (self.compare)(self.groups[a].vertex.peak, self.groups[b].vertex.peak).is_lt();
        let [sparser, denser] = if is_denser { [b, a] } else { [a, b] };
        let Some(state) = try_merge([&states[sparser], &states[denser]]) else { return false };
        states[a.min(b)] = state;
        self.sets.union(a as u32, b as u32);
        let peak = self.groups[denser].vertex.peak;
        let emptied = Group { links: Some(Vec::new()), ..Group::default() };
        let removed = std::mem::replace(&mut self.groups[a.max(b)], emptied);
        let kept = &mut self.groups[a.min(b)];
        (kept.vertex.volume, kept.vertex.peak) = (kept.vertex.volume + removed.vertex.volume, peak);
        let mut links = removed.links.expect("both groups were examined");
        kept.links.get_or_insert_default().append(&mut links);
        self.spare_lists.push(links);
        true
    }

    #[inline(always)]
    fn get_vertex(&self, root: u32) -> &Vertex {
        let group = self.groups.get(root.wrapping_sub(self.start) as usize);
        group.map_or(&self.vertices[root as usize], |group| &group.vertex)
    }

    /// Combines the links of `group` to one for each other group. Returns the strongest.
    fn find_strongest_link(&mut self, group: usize) -> Option<Edge> {
        let (start, block_size) = (self.start, self.groups.len() as u32);
        let mut links = self.groups[group].links.take().unwrap_or_else(|| {
            let mut links = self.spare_lists.pop().unwrap_or_default();
            (self.get_links)(start as usize + group, &mut links);
            links
        });
        let mut kept = 0;
        for index in 0..links.len() {
            let edge = links[index];
            let mut other = self.roots[edge.other as usize];
            if other.wrapping_sub(start) < block_size {
                other = start + self.sets.find(other - start);
            }
            // Whether `other` is new is unpredictable, so both cases add to a link.
            links[kept] = Edge { other, gap: f32::INFINITY, flow: 0.0 };
            let link_index = &mut self.link_indices[other as usize];
            let last = kept.min(*link_index as usize);
            let position = select_unpredictable(links[last].other == other, last, kept);
            let link = &mut links[position];
            (link.gap, link.flow) = (min_ordered(link.gap, edge.gap), link.flow + edge.flow);
            *link_index = position as u32;
            kept += usize::from((position == kept) & (other != start + group as u32));
        }
        links.truncate(kept);
        let volume = self.groups[group].vertex.volume;
        // Positive numbers have the order of their bits.
        let (mut strongest, mut max_strength) = (0, -1);
        for (index, edge) in links.iter().enumerate() {
            let other = self.get_vertex(edge.other);
            let strength = round_sum(edge.flow / (volume * other.volume)).to_bits() as i64;
            let mut is_stronger = strength > max_strength;
            if strength == max_strength {
                let peak = self.get_vertex(links[strongest].other).peak;
                is_stronger = (self.compare)(other.peak, peak).is_gt();
            }
            strongest = select_unpredictable(is_stronger, index, strongest);
            max_strength = max_strength.max(strength);
        }
        let strongest = links.get(strongest).copied();
        self.groups[group].links = Some(links);
        strongest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the sorted basins of each merge of a 40 × 40 torus. `noise` is the amplitude of its
    /// irregular flows and volumes.
    fn merge_torus(first_block_size: usize, noise: f64, max_size: u32) -> Vec<Vec<u32>> {
        let compute_flow =
            |a: u32, b: u32| 1.5 + noise * f64::from(a.min(b) * 7 + a.max(b) * 3).sin();
        let get_links = |basin: usize, links: &mut Vec<Edge>| {
            let others = [1, 40, 1560, 1599].map(|step| (basin as u32 + step) % 1600);
            links.extend(others.map(|other| Edge {
                other,
                gap: 0.0,
                flow: compute_flow(basin as u32, other),
            }))
        };
        let vertices = (0..1600)
            .map(|peak| Vertex {
                volume: 2.1 + noise * f64::from(peak).cos(),
                peak,
                is_frozen: false,
            })
            .collect();
        let compare = |a: u32, b: u32| (a * 7 % 1601).cmp(&(b * 7 % 1601));
        let try_merge = |[a, b]: [&u32; 2], _: &Edge| Some(a + b).filter(|&size| size <= max_size);
        let groups = (vertices, &mut [1; 1600][..]);
        let (merges, _) =
            merge_where(&Job::default(), groups, &compare, first_block_size, get_links, try_merge)
                .unwrap();
        let mut members = Vec::from_iter((0..1600).map(|basin| vec![basin]));
        let mut nodes = Vec::from_iter(merges.into_iter().map(|[a, b]| {
            let removed = std::mem::take(&mut members[a.max(b) as usize]);
            let kept = &mut members[a.min(b) as usize];
            kept.extend(removed);
            kept.sort_unstable();
            kept.clone()
        }));
        nodes.sort();
        nodes
    }

    #[test]
    fn blocks_give_same_tree_as_single_chain() {
        for noise in [0.0, 1.0] {
            let expected = merge_torus(1600, noise, 1600);
            assert_eq!(expected.len(), 1599);
            assert_eq!(merge_torus(7, noise, 1600), expected);
            assert_eq!(merge_torus(300, noise, 1600), expected);
        }
    }

    #[test]
    fn frozen_groups_are_nodes_of_full_tree_for_any_blocks() {
        let (expected, full_tree) = (merge_torus(1600, 1.0, 20), merge_torus(1600, 1.0, 1600));
        assert_eq!(merge_torus(7, 1.0, 20), expected);
        assert!(
            expected.len() > 1000
                && expected.iter().all(|node| node.len() <= 20 && full_tree.contains(node))
        );
    }
}
