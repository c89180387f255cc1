"""AutoDPC from the full distance matrix of distinct rows, as docs/autodpc.md states it.

The stages are `graph`, `tree`, `features` (with `projection`), `scoring` and `cut`
(with `mixture`). All sums are float64.
"""
