//! The components of a forest, and the dendrogram of a spanning tree.

use ndarray::{Array2, ArrayView2};

use crate::util::{disjoint_sets::DisjointSets, error::check_indices, memory};
use crate::{Job, Result, require};

/// Returns the rows of `matrix`, which must be pairs of indices below `count`.
pub fn as_pairs(matrix: ArrayView2<'_, u32>, count: usize) -> Result<&[[u32; 2]]> {
    require!(matrix.ncols() == 2, "expected 2 columns, got {}", matrix.ncols());
    let indices = memory::as_c_slice(matrix)?;
    check_indices("node", indices, count).map(|()| indices.as_chunks().0)
}

/// Returns the connected component of each of `count` nodes, numbered in order of their first node.
pub fn label_components(job: &Job, edges: ArrayView2<u32>, count: usize) -> Result<Vec<u32>> {
    let mut sets = DisjointSets::new(count);
    for &[a, b] in as_pairs(edges, count)? {
        job.check_cancelled()?;
        sets.union(a, b);
    }
    let (mut labels, mut label_count) = (memory::allocate_zeroed(count)?, 0);
    for node in 0..count {
        let root = sets.find(node as u32) as usize;
        labels[node] = if root == node { label_count } else { labels[root] };
        label_count += u32::from(root == node);
    }
    Ok(labels)
}

/// Returns SciPy's linkage matrix for the `edges` of a spanning tree, merged in the order given.
pub fn build_linkage(job: &Job, edges: ArrayView2<u32>, heights: &[f64]) -> Result<Array2<f64>> {
    let count = edges.nrows() + 1;
    let edges = as_pairs(edges, count)?;
    let mut sets = DisjointSets::new(count);
    // For each root, its node and its number of leaves.
    let mut roots = job.tabulate(count, |leaf| [leaf as f64, 1.0])?;
    let mut rows: Vec<[f64; 4]> = memory::allocate_zeroed(edges.len())?;
    for (((row, edge), &height), node) in rows.iter_mut().zip(edges).zip(heights).zip(count..) {
        job.check_cancelled()?;
        let [a, b] = edge.map(|end| sets.find(end));
        let ([node_a, leaves_a], [node_b, leaves_b]) = (roots[a as usize], roots[b as usize]);
        *row = [node_a.min(node_b), node_a.max(node_b), height, leaves_a + leaves_b];
        sets.union(a, b);
        roots[a.min(b) as usize] = [node as f64, leaves_a + leaves_b];
    }
    Ok(rows.into())
}
