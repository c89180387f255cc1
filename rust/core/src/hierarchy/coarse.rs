//! Rebuilds the top of the tree at a bandwidth that grows with the data.
//!
//! Average linkage sees the density only at the scale of k points, where a shallow valley is lost in
//! noise. The mean density of a large subtree is precise, so the subtrees of up to 1/`UNIT_COUNT` of
//! the points are merged again with every point weighted by a power of that density.

use super::DensityOrder;
use super::basins::BasinGraph;
use super::leaves::number_sets;
use super::merges::{Edge, Vertex, merge_groups};
use super::sums::NodeSums;
use crate::peaks::find_first_points;
use crate::util::{buckets::Buckets, disjoint_sets::DisjointSets};
use crate::{Job, Result};

const UNIT_COUNT: f64 = 512.0;
const MAX_POWER: f64 = 4.0;

/// The density at the scale of the units.
#[derive(Default)]
pub(super) struct CoarseDensity {
    /// For each basin, the mean smoothed log radius of its unit, or 0 if there are no units.
    pub log_radii: Vec<f64>,
    /// The maximum size of a unit, or 0.
    pub unit_size: f64,
}

/// Replaces the merges of `pairs` that exceed the unit size.
pub(super) fn merge_coarse_units(
    job: &Job,
    basins: &BasinGraph,
    sums: &[NodeSums],
    compare: DensityOrder,
    pairs: &mut Vec<[u32; 2]>,
) -> Result<CoarseDensity> {
    let mut sizes = Vec::from_iter(sums.iter().map(|sums| sums.size));
    let max_size = sizes.iter().sum::<f64>() / UNIT_COUNT;
    // The noise of a unit's log density is about 1/√size, and the power keeps its effect constant.
    let power = (max_size.sqrt() / 3.0 - 1.0).min(MAX_POWER);
    if power <= 0.0 {
        return Ok(CoarseDensity { log_radii: vec![0.0; sums.len()], unit_size: 0.0 });
    }
    let mut sets = DisjointSets::new(sums.len());
    // Each pair holds the roots of two groups. A merge that is too large makes all above it so.
    pairs.retain(|&[a, b]| {
        let (a, b) = (a as usize, b as usize);
        let size = sizes[a] + sizes[b];
        sizes[a.min(b)] = size;
        size <= max_size && sets.union(a as u32, b as u32)
    });
    let (units, roots) = number_sets(sets, sums.len());
    let members = Buckets::from_labels(job, roots.len(), &units)?;
    let unit_sums = job.map(0..roots.len(), |unit| {
        let member_sums = members.get_items(unit).iter().map(|&basin| sums[basin as usize]);
        member_sums.reduce(|total, sums| total.merge(&sums, 0.0)).expect("a unit has a root")
    })?;
    let exponent = -power * basins.scale.inverse_dimension.recip().min(2.0);
    let factors = Vec::from_iter(
        unit_sums
            .iter()
            .map(|sums| (exponent * sums.get_mean_smoothed()).clamp(-200.0, 200.0).exp()),
    );
    let peaks = find_first_points(
        basins.peaks.iter().copied().zip(units.iter().copied()),
        roots.len(),
        compare,
    );
    let vertices = unit_sums
        .iter()
        .zip(peaks)
        .zip(&factors)
        .map(|((sums, peak), factor)| Vertex {
            volume: sums.volume * factor,
            peak,
            is_frozen: false,
        })
        .collect();
    let (unit_pairs, _) = merge_groups(job, vertices, compare, |unit, edges| {
        let links = members.get_items(unit).iter().flat_map(|&basin| {
            basins.iter_links_to(basin as usize, |other| units[other] as usize != unit)
        });
        let weigh = |other: usize, flow: f64| flow * (factors[unit] * factors[other]);
        let links = links.map(|(other, link)| Edge {
            other: units[other],
            gap: 0.0,
            flow: weigh(units[other] as usize, link.flow),
        });
        links.for_each(|edge| edges.push(edge))
    })?;
    pairs.extend(unit_pairs.into_iter().map(|pair| pair.map(|unit| roots[unit as usize])));
    let log_radii =
        job.tabulate(sums.len(), |basin| unit_sums[units[basin] as usize].get_mean_smoothed())?;
    Ok(CoarseDensity { log_radii, unit_size: max_size })
}
