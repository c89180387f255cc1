//! Union-find.

/// Disjoint sets of the integers in `0..count`.
pub struct DisjointSets {
    /// Each element less its parent. A root is its own parent, so zeroed memory is a valid state.
    offsets: Vec<u32>,
}

impl DisjointSets {
    pub fn new(count: usize) -> Self {
        Self { offsets: vec![0; count] }
    }

    /// Returns the root of the set of `element`, which is its minimum element.
    #[inline]
    pub fn find(&mut self, mut element: u32) -> u32 {
        // A root and its children take the same branch, which keeps it predictable.
        loop {
            let parent = element - self.offsets[element as usize];
            let parent_offset = self.offsets[parent as usize];
            if parent_offset == 0 {
                return parent;
            }
            self.offsets[element as usize] += parent_offset;
            element = parent - parent_offset;
        }
    }

    /// Unites the sets of `a` and `b`, and returns whether they were distinct.
    #[inline]
    pub fn union(&mut self, a: u32, b: u32) -> bool {
        let (a, b) = (self.find(a), self.find(b));
        self.offsets[a.max(b) as usize] = a.abs_diff(b);
        a != b
    }

    /// Makes each of `elements` a singleton again. They must comprise whole sets.
    pub fn reset_elements(&mut self, elements: impl IntoIterator<Item = u32>) {
        elements.into_iter().for_each(|element| self.offsets[element as usize] = 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_roots(sets: &mut DisjointSets) -> Vec<u32> {
        (0..sets.offsets.len() as u32).map(|element| sets.find(element)).collect()
    }

    #[test]
    fn union_reports_distinct_sets_and_keeps_minimum_as_root() {
        let mut sets = DisjointSets::new(6);
        let results = [(4, 5), (5, 2), (2, 4), (3, 0), (1, 1)].map(|(a, b)| sets.union(a, b));
        assert_eq!(results, [true, true, false, true, false]);
        assert_eq!(find_roots(&mut sets), [0, 1, 2, 0, 2, 2]);
    }

    #[test]
    fn find_returns_root_of_long_chain() {
        let mut sets = DisjointSets::new(100);
        (1..100).rev().for_each(|element| assert!(sets.union(element, element - 1)));
        assert_eq!(sets.find(99), 0);
        assert_eq!(find_roots(&mut sets), [0; 100]);
    }

    #[test]
    fn reset_elements_keeps_other_sets() {
        let mut sets = DisjointSets::new(4);
        assert!(sets.union(0, 2) && sets.union(1, 3));
        sets.reset_elements([0, 2]);
        assert_eq!(find_roots(&mut sets), [0, 1, 2, 1]);
    }
}
