//! Passes over a binary tree whose nodes are the basins, then the merges in bottom-up order.

use std::ops::Range;

use ndarray::ArrayView2;

use super::linkage::as_pairs;
use crate::{Result, require};

/// Returns the rows of `children`, after checking that they form a tree with `node_count` nodes.
pub fn as_tree(children: ArrayView2<'_, u32>, node_count: usize) -> Result<&[[u32; 2]]> {
    let expected = 2 * children.nrows() + 1;
    require!(node_count == expected, "expected values for {expected} nodes, got {node_count}");
    let children = as_pairs(children, node_count)?;
    let mut has_parent = vec![false; node_count];
    for (pair, node) in children.iter().zip(children.len() + 1..) {
        for child in pair.map(|child| child as usize) {
            require!(
                child < node && !has_parent[child],
                "node {child} is no valid child of node {node}"
            );
            has_parent[child] = true;
        }
    }
    Ok(children)
}

/// An order of the basins in which every node is a range.
pub(super) struct LeafOrder {
    /// The basin at each position.
    pub basins: Vec<u32>,
    /// For each node, its first position and its number of basins.
    spans: Vec<[u32; 2]>,
}

impl LeafOrder {
    pub fn new(children: &[[u32; 2]]) -> Self {
        let count = children.len() + 1;
        let mut spans = vec![[0, 1]; 2 * count - 1];
        for (&[a, b], node) in children.iter().zip(count..) {
            spans[node][1] = spans[a as usize][1] + spans[b as usize][1];
        }
        for (merge, &[a, b]) in children.iter().enumerate().rev() {
            let start = spans[count + merge][0];
            (spans[a as usize][0], spans[b as usize][0]) = (start, start + spans[a as usize][1]);
        }
        let mut basins = vec![0; count];
        (0..count).for_each(|basin| basins[spans[basin][0] as usize] = basin as u32);
        Self { basins, spans }
    }

    #[inline(always)]
    pub fn get_position(&self, node: usize) -> usize {
        self.spans[node][0] as usize
    }

    #[inline(always)]
    pub fn get_range(&self, node: u32) -> Range<usize> {
        let [start, count] = self.spans[node as usize];
        start as usize..(start + count) as usize
    }

    #[inline(always)]
    pub fn get_basins(&self, node: u32) -> &[u32] {
        &self.basins[self.get_range(node)]
    }
}

/// Returns the index of each merge in post-order, which does not depend on the order of `children`.
pub(super) fn number_in_post_order(children: &[[u32; 2]]) -> Vec<u32> {
    let (order, count) = (LeafOrder::new(children), children.len() + 1);
    let mut numbers = vec![children.len().saturating_sub(1) as u32; children.len()];
    for (merge, &[a, b]) in children.iter().enumerate().rev() {
        for (child, offset) in [(a, order.get_range(b).len()), (b, 1)] {
            if let Some(child) = (child as usize).checked_sub(count) {
                numbers[child] = numbers[merge] - offset as u32;
            }
        }
    }
    numbers
}

/// Returns for each node the maximum of `values` over its subtree.
pub fn compute_subtree_maxima(children: &[[u32; 2]], values: &[f64]) -> Vec<f64> {
    let mut maxima = values.to_vec();
    for (&[a, b], node) in children.iter().zip(children.len() + 1..) {
        maxima[node] = maxima[node].max(maxima[a as usize]).max(maxima[b as usize]);
    }
    maxima
}

/// Finds the nodes that partition the basins with the maximum sum of `values`, and returns the mask
/// of the merges above them.
pub fn select_best_partition(children: &[[u32; 2]], values: &[f64]) -> Vec<bool> {
    let count = children.len() + 1;
    let (mut best, mut is_split) = (values.to_vec(), vec![false; values.len()]);
    for (&[a, b], node) in children.iter().zip(count..) {
        let split_value = best[a as usize] + best[b as usize];
        is_split[node] = split_value > best[node];
        best[node] = best[node].max(split_value);
    }
    for (merge, &[a, b]) in children.iter().enumerate().rev() {
        if !is_split[count + merge] {
            (is_split[a as usize], is_split[b as usize]) = (false, false);
        }
    }
    is_split.split_off(count)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHILDREN: [[u32; 2]; 3] = [[2, 0], [1, 3], [5, 4]];

    #[test]
    fn best_partition_splits_only_below_split_nodes() {
        let select = |root| select_best_partition(&CHILDREN, &[2.0, 1.0, 2.0, 1.0, 3.0, 3.0, root]);
        assert_eq!(select(6.0), [true, false, true]);
        assert_eq!(select(7.0), [false; 3]);
    }

    #[test]
    fn leaf_order_makes_nodes_contiguous() {
        let order = LeafOrder::new(&CHILDREN);
        assert_eq!((order.get_basins(6), order.get_basins(4)), (&[1, 3, 2, 0][..], &[2, 0][..]));
    }

    #[test]
    fn post_order_puts_smaller_child_first() {
        assert_eq!(number_in_post_order(&CHILDREN), [1, 0, 2]);
    }

    #[test]
    fn repeated_child_returns_error() {
        let error = as_tree(ndarray::aview2(&[[0, 1], [1, 3]]), 5).unwrap_err();
        assert_eq!(error.to_string(), "node 1 is no valid child of node 4");
    }
}
