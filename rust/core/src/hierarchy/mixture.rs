//! Places the borders between clusters that are Gaussian by a mixture model.
//!
//! The neighbour graph locates a border from the points near it, and a parametric model from all
//! points. The model is used only between clusters whose density it explains.

use std::collections::BTreeMap;

use super::basins::BasinGraph;
use super::gaussian::{Gaussian, GaussianParts, Moments};
use super::tree::LeafOrder;
use crate::index::Index;
use crate::util::{buckets::Buckets, job::split_range, memory};
use crate::{CHUNK_SIZE, Job, Result};

/// A cluster with fewer samples has too few to test the model.
const MIN_CLUSTER_SIZE: usize = 60;
/// About this many points of a cluster are sampled.
const SAMPLE_SIZE: usize = 2000;
/// A point may move to this many other clusters, which share at least `MIN_AFFINITY` with its own.
const MAX_ADJACENT_COUNT: usize = 6;
const MIN_AFFINITY: f64 = 0.05;
/// A component must be responsible for this fraction of its cluster. Spirals are densest in the
/// centre, as a Gaussian is, but their components cannot tell them apart.
const MIN_OWN_FRACTION: f64 = 2.0 / 3.0;
/// Other components must be responsible for this many samples. With less overlap the graph's border
/// is as good, and it is also that of precomputed distances.
const MIN_SHARED_COUNT: f64 = 8.0;
const MAX_ITERATIONS: usize = 16;
/// EM stops when no mean moves by this many standard deviations.
const TOLERANCE: f64 = 0.01;
/// A responsibility below exp(−this) is neglected.
const MAX_LOG_RATIO: f64 = 10.0;
/// The variance of a log density that is estimated from the neighbours, with a margin.
const MAX_RESIDUAL_VARIANCE: f64 = 0.15;

/// Returns the factor by which the model may raise the affinity across a cluster's border. The
/// graph's own border follows chance gaps, which are deeper in fewer dimensions.
fn get_max_border_ratio(dim: usize) -> f64 {
    1.2 + 1.5 / (dim as f64 - 1.0).powf(1.5)
}

/// Some points of one cluster.
struct Sample {
    points: Vec<u32>,
    /// The number of points that each stands for.
    multiplicity: f64,
}

pub struct GaussianMixture {
    components: Vec<Option<Gaussian>>,
    /// For each cluster with a component: itself, then the adjacent clusters with one.
    candidates: Vec<Vec<u32>>,
    /// The factor on the coordinates in the index of the fit.
    scale: f64,
}

/// The fields of a [`GaussianMixture`] as plain values, for the transfer to another process.
pub type MixtureParts = (Vec<Option<GaussianParts>>, Vec<Vec<u32>>, f64);

impl GaussianMixture {
    /// Fits a component to each of `cluster_count` clusters that touches another and is Gaussian.
    /// The points of a basin are sampled together, as members of the cluster of its peak.
    pub fn fit(
        job: &Job,
        index: &Index,
        (basins, children): (&BasinGraph, &[[u32; 2]]),
        density: &[f64],
        labels: &[u32],
        cluster_count: usize,
    ) -> Result<Self> {
        let (samples, candidates) = sample_clusters(job, basins, children, labels, cluster_count)?;
        let components = job.map(0..cluster_count, |cluster| {
            (candidates[cluster].len() > 1).then(|| estimate_gaussian(index, &samples[cluster]))
        })?;
        let mut this = Self { components, candidates, scale: index.converter.scale };
        this.retain_components(|_| true);
        for iteration in 1..=MAX_ITERATIONS {
            let (moments, misfits): (Vec<_>, Vec<_>) = job
                .map(samples.iter().enumerate(), |(cluster, sample)| {
                    this.compute_expectations(index, density, sample, cluster)
                })?
                .into_iter()
                .unzip();
            let max_shift = this.update_components(&moments, index.dim);
            let is_last = max_shift < TOLERANCE || iteration == MAX_ITERATIONS;
            // A plain misfit is removed early, which saves the time of its iterations.
            let max_misfit = if is_last { 1.0 } else { 2.0 };
            this.retain_components(|cluster| {
                let total: f64 = moments[cluster].iter().map(|moments| moments.weight).sum();
                let shared_count: f64 = moments[cluster][1..].iter().map(|m| m.count).sum();
                misfits[cluster] < max_misfit
                    && shared_count >= MIN_SHARED_COUNT
                    && moments[cluster][0].weight > MIN_OWN_FRACTION * total
            });
            if is_last {
                break;
            }
        }
        let has_mode = Vec::from_iter((0..cluster_count).map(|cluster| this.has_own_mode(cluster)));
        this.retain_components(|cluster| has_mode[cluster]);
        if this.candidates.iter().any(|candidates| candidates.len() > 1) {
            let [old, new] = this.measure_borders(job, index, basins, labels)?;
            let max_ratio = get_max_border_ratio(index.dim);
            this.retain_components(|cluster| new[cluster] / max_ratio <= old[cluster]);
        }
        Ok(this)
    }

    /// Returns whether the density falls from the mean of `cluster` towards each adjacent mean. It
    /// rises if `n_clusters` has split one Gaussian, in which a model finds no better border.
    fn has_own_mode(&self, cluster: usize) -> bool {
        let mut components = self.iter_components(cluster);
        let Some(own) = components.next() else { return false };
        components.all(|other| {
            let step = own.mean.iter().zip(&other.mean).map(|(a, b)| 0.75 * a + 0.25 * b);
            let log_peak = own.compute_log_density(&own.mean);
            let [at_mean, at_step] = [&own.mean, &Vec::from_iter(step)].map(|row| {
                let terms = [own, other].map(|c| (c.compute_log_density(row) - log_peak).exp());
                terms[0] + terms[1]
            });
            at_step < at_mean
        })
    }

    /// Returns the affinity of each cluster's links to others, with `labels` and with the model's.
    /// Each basin takes the label of its point of median density.
    fn measure_borders(
        &self,
        job: &Job,
        index: &Index,
        basins: &BasinGraph,
        labels: &[u32],
    ) -> Result<[Vec<f64>; 2]> {
        let create_row = || vec![0.0; index.dim];
        let chunks =
            job.map_with(split_range(basins.peaks.len(), 256), create_row, |row, range| {
                Vec::from_iter(range.map(|basin| {
                    let points = basins.samples.get_points(basin);
                    let point = points[points.len() / 2] as usize;
                    [labels[point], self.assign_label(index, point, labels[point], row)]
                }))
            })?;
        let basin_labels = chunks.concat();
        Ok([0, 1].map(|side| {
            let mut totals = vec![0.0; self.components.len()];
            for (basin, pair) in basin_labels.iter().enumerate() {
                let is_foreign = |other: usize| basin_labels[other][side] != pair[side];
                let links = basins.iter_links_to(basin, is_foreign);
                totals[pair[side] as usize] += links.map(|(_, link)| link.affinity).sum::<f64>();
            }
            totals
        }))
    }

    /// Removes the other components, also from the candidates.
    fn retain_components(&mut self, is_retained: impl Fn(usize) -> bool) {
        for (cluster, component) in self.components.iter_mut().enumerate() {
            component.take_if(|_| !is_retained(cluster));
        }
        for (candidates, own) in self.candidates.iter_mut().zip(&self.components) {
            candidates.retain(|&other| own.is_some() && self.components[other as usize].is_some());
        }
    }

    /// Estimates the components from the `moments` of each cluster's candidates. Returns the
    /// greatest shift of a mean, in standard deviations.
    fn update_components(&mut self, moments: &[Vec<Moments>], dim: usize) -> f64 {
        let mut totals = BTreeMap::new();
        for (&cluster, moments) in self.candidates.iter().flatten().zip(moments.iter().flatten()) {
            totals.entry(cluster).or_insert_with(|| Moments::new(dim)).add(moments);
        }
        let components = self.components.iter_mut().flatten().zip(totals.values());
        components.fold(0.0, |max_shift, (component, moments)| {
            let updated = Gaussian::from_moments(moments, &component.mean);
            let shift = component.compute_squared_distance(&updated.mean).sqrt();
            *component = updated;
            shift.max(max_shift)
        })
    }

    #[inline(always)]
    fn iter_components(&self, cluster: usize) -> impl Iterator<Item = &Gaussian> {
        self.candidates[cluster].iter().flat_map(|&other| &self.components[other as usize])
    }

    /// Returns the moments that `sample` contributes to each candidate of `cluster`, and its misfit.
    fn compute_expectations(
        &self,
        index: &Index,
        density: &[f64],
        sample: &Sample,
        cluster: usize,
    ) -> (Vec<Moments>, f64) {
        let components = Vec::from_iter(self.iter_components(cluster));
        if components.is_empty() {
            return (Vec::new(), f64::NAN);
        }
        let mut moments = vec![Moments::new(index.dim); components.len()];
        let (mut row, mut values) = (vec![0.0; index.dim], vec![0.0; components.len()]);
        let mut log_densities = Vec::with_capacity(sample.points.len());
        for point in sample.points.iter().map(|&point| point as usize) {
            index.read_scaled_row(point, &mut row);
            for (value, component) in values.iter_mut().zip(&components) {
                *value = component.compute_log_density(&row);
            }
            let max = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            for value in &mut values {
                *value = if max - *value < MAX_LOG_RATIO { (*value - max).exp() } else { 0.0 };
            }
            let total: f64 = values.iter().sum();
            let weight = index.points.get_weight(point) * sample.multiplicity;
            for ((moments, component), &value) in moments.iter_mut().zip(&components).zip(&values) {
                if value > 0.0 {
                    moments.add_row(&row, &component.mean, value / total, weight);
                }
            }
            log_densities.push([max + total.ln(), density[point].ln()]);
        }
        (moments, compute_misfit(&log_densities, index.dim as f64))
    }

    pub fn into_parts(self) -> MixtureParts {
        let components = self.components.into_iter().map(|c| c.map(Gaussian::into_parts));
        (components.collect(), self.candidates, self.scale)
    }

    pub fn from_parts((components, candidates, scale): MixtureParts) -> Self {
        let components = components.into_iter().map(|c| c.map(Gaussian::from_parts)).collect();
        Self { components, candidates, scale }
    }

    /// Returns for each point of `index` the most probable of the candidates of its label.
    pub fn assign_labels(&self, job: &Job, index: &Index, labels: &[u32]) -> Result<Vec<u32>> {
        let mut assigned = memory::allocate_zeroed(labels.len())?;
        let tasks = split_range(labels.len(), CHUNK_SIZE).zip(assigned.chunks_mut(CHUNK_SIZE));
        job.for_each(tasks, |(points, assigned)| {
            let mut row = vec![0.0; index.dim];
            for (point, label) in points.zip(assigned) {
                *label = self.assign_label(index, point, labels[point], &mut row);
            }
        })?;
        Ok(assigned)
    }

    /// `row` is scratch space for the coordinates.
    #[inline(always)]
    fn assign_label(&self, index: &Index, point: usize, label: u32, row: &mut [f64]) -> u32 {
        let candidates = &self.candidates[label as usize];
        if candidates.len() < 2 {
            return label;
        }
        index.read_scaled_row(point, row);
        row.iter_mut().for_each(|x| *x *= self.scale / index.converter.scale);
        let values = self.iter_components(label as usize).map(|c| c.compute_log_density(row));
        let entries = candidates.iter().copied().zip(values);
        entries.fold((label, f64::NEG_INFINITY), |max, new| if new.1 > max.1 { new } else { max }).0
    }
}

/// Returns each cluster's sample, and its candidates by descending affinity.
fn sample_clusters(
    job: &Job,
    basins: &BasinGraph,
    children: &[[u32; 2]],
    labels: &[u32],
    cluster_count: usize,
) -> Result<(Vec<Sample>, Vec<Vec<u32>>)> {
    let get_cluster = |basin: usize| labels[basins.peaks[basin] as usize];
    let order = LeafOrder::new(children).basins;
    let cluster_basins = Buckets::collect(job, cluster_count, order.len(), |position| {
        [(get_cluster(order[position] as usize), order[position] as usize)]
    })?;
    let sizes = job.map(0..cluster_count, |cluster| {
        cluster_basins
            .get_items(cluster)
            .iter()
            .map(|&basin| basins.samples.get_points(basin).len())
            .sum::<usize>()
    })?;
    let results = job.map(0..cluster_count, |cluster| {
        let stride = sizes[cluster].div_ceil(SAMPLE_SIZE).max(1);
        let is_large = |cluster: usize| sizes[cluster] >= MIN_CLUSTER_SIZE;
        let members = if is_large(cluster) { cluster_basins.get_items(cluster) } else { &[] };
        // A leaf is too large to be sampled as a whole.
        let (basin_stride, point_stride) =
            if basins.samples.is_thinned { (1, stride) } else { (stride, 1) };
        let sampled = members.iter().step_by(basin_stride);
        let points = sampled.flat_map(|&basin| basins.samples.get_points(basin));
        let points = points.step_by(point_stride).copied().collect();
        let mut affinities = BTreeMap::new();
        let is_foreign = |basin: usize| get_cluster(basin) as usize != cluster;
        for (other, link) in members.iter().flat_map(|&own| basins.iter_links_to(own, is_foreign)) {
            *affinities.entry(get_cluster(other)).or_insert(0.0) += link.affinity;
        }
        let mut adjacent = Vec::from_iter(affinities);
        adjacent.retain(|&(other, affinity)| affinity >= MIN_AFFINITY && is_large(other as usize));
        adjacent.sort_by(|a, b| b.1.total_cmp(&a.1));
        let others = adjacent.iter().take(MAX_ADJACENT_COUNT).map(|entry| entry.0);
        let represented: usize =
            members.iter().map(|&basin| basins.samples.count_represented(basin..basin + 1)).sum();
        let multiplicity = stride as f64 * (represented as f64 / sizes[cluster] as f64);
        (Sample { points, multiplicity }, std::iter::once(cluster as u32).chain(others).collect())
    })?;
    Ok(results.into_iter().unzip())
}

fn estimate_gaussian(index: &Index, sample: &Sample) -> Gaussian {
    let (mut origin, mut row) = (vec![0.0; index.dim], vec![0.0; index.dim]);
    index.read_scaled_row(sample.points[0] as usize, &mut origin);
    let mut moments = Moments::new(index.dim);
    for point in sample.points.iter().map(|&point| point as usize) {
        index.read_scaled_row(point, &mut row);
        moments.add_row(&row, &origin, 1.0, index.points.get_weight(point) * sample.multiplicity);
    }
    Gaussian::from_moments(&moments, &origin)
}

/// Compares pairs of the model's log density and the log inverse radius. Below 1, they agree.
fn compute_misfit(pairs: &[[f64; 2]], dim: f64) -> f64 {
    let means = [0, 1].map(|i| pairs.iter().map(|pair| pair[i]).sum::<f64>() / pairs.len() as f64);
    let [covariance, variance_a, variance_b] = [[0, 1], [0, 0], [1, 1]].map(|[i, j]| {
        pairs.iter().map(|pair| (pair[i] - means[i]) * (pair[j] - means[j])).sum::<f64>()
    });
    let correlation = covariance / (variance_a * variance_b).sqrt();
    // Sampling noise alone lowers the correlation by about 0.1 in two dimensions, and 0.04 in many.
    let relative_misfit = (1.0 - correlation) / (0.35 / dim.max(2.0)).max(0.055);
    // Between close clusters the density varies too little for any correlation.
    let residual_squares = variance_a - 2.0 * dim * covariance + dim * dim * variance_b;
    relative_misfit.min(residual_squares / pairs.len() as f64 / MAX_RESIDUAL_VARIANCE)
}
