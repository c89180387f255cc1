//! Builds the tree of basins, and measures each merge that may be a border between clusters.

use super::DensityOrder;
use super::affinity_graph::AffinityGraph;
use super::basins::{BasinGraph, Basins};
use super::border::Border;
use super::coarse::merge_coarse_units;
use super::features::{
    DataSummary, MERGE_FEATURE_COUNT, NODE_FEATURE_COUNT, Node, compute_merge_features,
};
use super::groups::PointGraph;
use super::leaves::LeafRule;
use super::merges::{Vertex, merge_groups};
use super::projection::compute_projection_features;
use super::samples::{Sampling, compute_sample_key};
use super::tree::{LeafOrder, number_in_post_order};
use crate::index::{INVALID_INDEX, Index, PointSubset};
use crate::peaks::find_first_points;
use crate::util::{disjoint_sets::DisjointSets, memory};
use crate::{Job, Result};

const MERGES_PER_TASK: usize = 128;

pub struct MergeTree {
    /// For each basin, whether it is one basin and not a leaf of several.
    pub is_basin: Vec<bool>,
    /// For each merge in bottom-up order, the smaller and the larger node.
    pub children: Vec<[u32; 2]>,
    /// For each merge, the basins at the ends of its shortest edge. These form a spanning tree.
    pub closest_basins: Vec<[u32; 2]>,
    /// For each node, its number of points and their weight.
    pub sizes: Vec<u32>,
    pub weights: Vec<f64>,
    pub tests: Tests,
}

/// The tested merges. See [`super::TestTree`] for the numbering of their nodes.
#[derive(Default)]
pub struct Tests {
    pub merges: Vec<u32>,
    pub gaps: Vec<f64>,
    pub merge_features: Vec<[f64; MERGE_FEATURE_COUNT]>,
    pub top_tests: Vec<u32>,
    pub node_features: Vec<[f64; NODE_FEATURE_COUNT]>,
}

/// Where the basins of [`build_basin_graph`] come from.
pub enum BasinSource {
    /// They are found, and contracted to leaves if this is positive.
    MaxLeafSize(usize),
    Stored(Basins),
}

/// Contracts the points of `index`. Also returns the nodes.
pub fn build_basin_graph(
    job: &Job,
    index: &Index,
    affinities: AffinityGraph,
    density: &[f64],
    source: BasinSource,
    sampling: Sampling,
) -> Result<(BasinGraph, Vec<Node>)> {
    let compare = &|a: u32, b: u32| index.compare_descending(density, a as usize, b as usize);
    let (graph, scale) = (affinities.graph, affinities.scale);
    let log_radii = affinities.compute_log_radii(job, density)?;
    let points = PointGraph { affinities: &affinities, density, log_radii: &log_radii };
    let find_basins = || Basins::find(job, &affinities, compare, 0);
    let contraction = match source {
        BasinSource::Stored(basins) => basins.contract(job, &points)?,
        BasinSource::MaxLeafSize(0) => find_basins()?.contract(job, &points)?,
        BasinSource::MaxLeafSize(size) => LeafRule::new(size, density.len(), &scale)
            .contract_points(job, &points, find_basins()?, compare, &[])?,
    };
    drop(log_radii);
    let get_key = |point| compute_sample_key(graph, point);
    let (mut basins, nodes) = BasinGraph::new(job, contraction, scale, compare, sampling, get_key)?;
    basins.radii = Some(affinities.radius);
    Ok((basins, nodes))
}

/// Merges the basins into a tree, and tests its merges. `index` needs only their sampled points and
/// peaks, and a parent may be any point of the true parent's basin.
pub fn build_merge_tree(
    job: &Job,
    index: &Index,
    (density, delta, parents): (&[f64], &[f64], &[u32]),
    basins: &BasinGraph,
    nodes: Vec<Node>,
) -> Result<MergeTree> {
    let compare = &|a: u32, b: u32| index.compare_descending(density, a as usize, b as usize);
    let sums = job.tabulate(nodes.len(), |basin| nodes[basin].sums)?;
    let vertices = job.tabulate(sums.len(), |i| Vertex {
        volume: sums[i].volume,
        peak: basins.peaks[i],
        is_frozen: false,
    })?;
    let (mut pairs, components) =
        merge_groups(job, vertices, compare, |basin, edges| basins.append_edges(basin, edges))?;
    let coarse = merge_coarse_units(job, basins, &sums, compare, &mut pairs)?;
    let bridges = connect_components(basins, compare, (delta, parents), components);
    pairs.extend(bridges.iter().map(|bridge| bridge.closest_basins));
    let (children, numbers) =
        sort_in_post_order(&build_tree(job, &pairs, &nodes, &basins.peaks, compare)?);
    let sizes = sum_subtrees(&children, sums.iter().map(|sums| sums.size as u32));
    let weights = sum_subtrees(&children, sums.iter().map(|sums| sums.weight));

    let size = f64::from(sizes[sizes.len() - 1]);
    let mean_log_radius =
        sums.iter().map(|sums| sums.size * sums.get_mean_log_radius()).sum::<f64>() / size;
    let data = DataSummary { mean_log_radius, coarse, ..DataSummary::new(size, &basins.scale) };
    drop(sums);
    let order = LeafOrder::new(&children);
    let mut borders: Vec<Border> = memory::allocate_zeroed(children.len())?;
    // The last merges include the largest, so they start first.
    let tasks = borders.chunks_mut(MERGES_PER_TASK).zip(children.chunks(MERGES_PER_TASK)).rev();
    job.for_each(tasks, |(borders, children)| {
        for (border, &pair) in borders.iter_mut().zip(children) {
            *border =
                Border::measure(basins, &order, pair, data.get_margin(), &data.coarse.log_radii);
        }
    })?;
    for (&number, &bridge) in numbers.iter().rev().zip(bridges.iter().rev()) {
        borders[number as usize] = bridge;
    }
    let is_basin = nodes.iter().map(Node::is_basin).collect();
    let tests = run_tests(job, index, basins, (&children, &order), nodes, &borders, &data)?;
    let closest_basins = borders.iter().map(|border| border.closest_basins).collect();
    Ok(MergeTree { is_basin, children, closest_basins, sizes, weights, tests })
}

/// Returns a border from each component's densest peak to its parent, shortest first.
fn connect_components(
    basins: &BasinGraph,
    compare: DensityOrder,
    (delta, parents): (&[f64], &[u32]),
    mut components: DisjointSets,
) -> Vec<Border> {
    let members = (0..).zip(&basins.peaks).map(|(basin, &peak)| (peak, components.find(basin)));
    let mut roots = find_first_points(members, basins.peaks.len(), compare);
    roots.retain(|&root| root != INVALID_INDEX);
    roots.sort_by(|&a, &b| compare(a, b));
    let global_peak = roots.remove(0);
    roots.sort_by(|&a, &b| delta[a as usize].total_cmp(&delta[b as usize]));
    let connect_to_parent = |root: u32| {
        // In a disconnected precomputed graph, each component has a peak without a parent.
        let parent = parents[root as usize];
        let ends = [root, if parent == INVALID_INDEX { global_peak } else { parent }];
        let length = basins.scale.to_scaled_length(delta[root as usize]);
        Border::from_gap(ends.map(|point| basins.point_to_basin[point as usize]), length.ln())
    };
    roots.into_iter().map(connect_to_parent).collect()
}

/// Merges the groups of each pair of basins, and returns the children.
/// Of two children of equal size, that with the less dense peak counts as the smaller.
fn build_tree(
    job: &Job,
    pairs: &[[u32; 2]],
    basins: &[Node],
    peaks: &[u32],
    compare: DensityOrder,
) -> Result<Vec<[u32; 2]>> {
    let mut sizes = Vec::from_iter(basins.iter().map(|node| node.sums.size as u32));
    let (mut groups, mut nodes) =
        (DisjointSets::new(basins.len()), Vec::from_iter(0..basins.len() as u32));
    let mut peaks = peaks.to_vec();
    let mut children = memory::allocate_zeroed(pairs.len())?;
    for (pair, children) in pairs.iter().zip(&mut children) {
        job.check_cancelled()?;
        let roots = pair.map(|basin| groups.find(basin));
        let [mut a, mut b] = roots.map(|root| nodes[root as usize]);
        let density_order = compare(peaks[b as usize], peaks[a as usize]);
        peaks.push(peaks[if density_order.is_lt() { b } else { a } as usize]);
        if sizes[a as usize].cmp(&sizes[b as usize]).then(density_order).is_gt() {
            (a, b) = (b, a);
        }
        *children = [a, b];
        groups.union(roots[0], roots[1]);
        nodes[roots[0].min(roots[1]) as usize] = sizes.len() as u32;
        sizes.push(sizes[a as usize] + sizes[b as usize]);
    }
    Ok(children)
}

/// Returns the renumbered `children`, and the new index of each merge.
fn sort_in_post_order(children: &[[u32; 2]]) -> (Vec<[u32; 2]>, Vec<u32>) {
    let (numbers, count) = (number_in_post_order(children), children.len() as u32 + 1);
    let renumber =
        |node: u32| node.checked_sub(count).map_or(node, |i| count + numbers[i as usize]);
    let mut sorted = vec![[0; 2]; children.len()];
    children.iter().zip(&numbers).for_each(|(pair, &i)| sorted[i as usize] = pair.map(renumber));
    (sorted, numbers)
}

/// Returns for each node the sum of the `values` of its basins.
fn sum_subtrees<T: Copy + std::ops::Add<Output = T>>(
    children: &[[u32; 2]],
    values: impl Iterator<Item = T>,
) -> Vec<T> {
    let mut sums = Vec::from_iter(values);
    children.iter().for_each(|&[a, b]| sums.push(sums[a as usize] + sums[b as usize]));
    sums
}

/// Selects the merges to test, and computes their features.
fn run_tests(
    job: &Job,
    index: &Index,
    basins: &BasinGraph,
    (children, order): (&[[u32; 2]], &LeafOrder),
    basin_nodes: Vec<Node>,
    borders: &[Border],
    data: &DataSummary,
) -> Result<Tests> {
    // A node is stored at its first position, with the topmost test in it.
    let mut nodes = job.tabulate(basin_nodes.len(), |position| {
        let basin = order.basins[position] as usize;
        (basin_nodes[basin].with_own_core(data.coarse.log_radii[basin], data), INVALID_INDEX)
    })?;
    drop(basin_nodes);
    let (mut tests, mut tested_nodes) = (Tests::default(), Vec::new());
    for (merge, (pair, border)) in (0..).zip(children.iter().zip(borders)) {
        job.check_cancelled()?;
        let positions = pair.map(|node| order.get_position(node as usize));
        let [(smaller, smaller_top), (larger, mut top)] = positions.map(|position| nodes[position]);
        if smaller_top != INVALID_INDEX || smaller.needs_test(data) {
            tests.top_tests.extend([smaller_top, top]);
            top = tests.merges.len() as u32;
            tests.merges.push(merge);
            tests.gaps.push(border.gap);
            tested_nodes.extend([smaller, larger]);
        }
        nodes[positions[0]] = (smaller.merge(&larger, border, data), top);
    }
    tests.top_tests.push(nodes[0].1);
    tested_nodes.push(nodes[0].0);
    drop(nodes);

    let points = basins.samples.reorder(&order.basins);
    let subset = PointSubset::new(job, index, &points.points)?;
    tests.merge_features = memory::allocate_zeroed(tests.merges.len())?;
    // The cost of a test grows with its smaller child, so the largest start first.
    let mut tasks = Vec::from_iter(tests.merge_features.iter_mut().enumerate());
    tasks
        .sort_by_cached_key(|&(test, _)| (tested_nodes[2 * test].sums.size as u32).leading_zeros());
    job.for_each(tasks, |(test, row)| {
        let merge = tests.merges[test] as usize;
        let members = children[merge].map(|node| points.get_positions(order.get_range(node)));
        let sizes = children[merge].map(|node| points.count_represented(order.get_range(node)));
        let projection = compute_projection_features(&subset, members, sizes);
        let nodes = [&tested_nodes[2 * test], &tested_nodes[2 * test + 1]];
        *row = compute_merge_features(nodes, &borders[merge], data, projection);
    })?;
    tests.node_features =
        job.tabulate(tested_nodes.len(), |node| tested_nodes[node].compute_features(data))?;
    Ok(tests)
}
