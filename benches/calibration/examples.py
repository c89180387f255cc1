"""The statistics of a problem's merges, with the true answer for each."""

from typing import NamedTuple

import numpy as np

from fastdpc._index.build import build_index
from fastdpc._peaks.build import measure_hierarchy
from fastdpc._peaks.scoring import MergeTests
from fastdpc._utils.runtime import create_runtime

RUNTIME = create_runtime(1)


class Example(NamedTuple):
    #: Its merge features are float32, which halves the memory.
    tests: MergeTests
    #: For each test: whether each child has the majority of a cluster, and the cost of an error.
    is_border: np.ndarray
    costs: np.ndarray
    #: For each node: its maximum squared correlation with a true cluster.
    scores: np.ndarray


def _find_leaf_ranges(children):
    """Return each node's first and last position in an order of the basins that keeps it whole."""
    basin_count, pairs = len(children) + 1, children.tolist()
    counts = [1] * basin_count
    for smaller, larger in pairs:
        counts.append(counts[smaller] + counts[larger])
    starts = [0] * len(counts)
    for merge, (smaller, larger) in reversed(list(enumerate(pairs, basin_count))):
        starts[smaller], starts[larger] = starts[merge], starts[merge] + counts[smaller]
    return np.array(starts), np.add(starts, counts)


def measure_problem(X, sample_weight=None, metric="euclidean"):
    index = build_index(RUNTIME, X, metric, None, sample_weight)
    return measure_hierarchy(RUNTIME, index, X.shape[1] == 1)


def make_example(tree, tests, labels):
    """Compare the result of `measure_problem` with the true `labels`, ignoring noise rows."""
    decision_graph, _, peaks, children, *_ = tree
    starts, stops = _find_leaf_ranges(children)
    basins = decision_graph.assign_labels(RUNTIME, peaks)[decision_graph.index.get_row_to_point()]
    clusters, totals = np.unique(labels[labels >= 0], return_counts=True)
    keys = np.sort((labels * len(peaks) + starts[basins])[labels >= 0])
    lower, upper = (
        np.searchsorted(keys, clusters[:, None] * len(peaks) + bounds[tests.nodes])
        for bounds in (starts, stops)
    )
    counts, totals = upper - lower, totals[:, None]
    sizes, row_count = counts.sum(axis=0), float(totals.sum())
    if len(totals) == 1:
        scores = (sizes / row_count) ** 8
    else:
        variances = totals * (row_count - totals) * sizes * (row_count - sizes)
        scores = ((row_count * counts - sizes * totals).clip(0) ** 2 / variances.clip(1)).max(
            axis=0
        )
    is_border = (2 * counts > totals).any(axis=0)[:-1].reshape(-1, 2).all(axis=1)
    # An error costs the rows that it mislabels, and a fixed amount for the wrong count.
    costs = np.minimum(tests.sizes[:-1:2] / tests.sizes[-1], totals.max() / totals.sum())
    costs += np.where(is_border, 0.1 / len(totals), 0.04 / np.sqrt(len(totals)))
    tests = tests._replace(merge_features=np.float32(tests.merge_features))
    return Example(tests, is_border, costs, scores)


def compute_best_score(example):
    """Return the maximum over the partitions into nodes of their mean true score, by size."""
    tests = example.tests
    values = (example.scores * tests.sizes).tolist()
    for node, test in enumerate(tests.top_tests.tolist()):
        if test < len(tests.merges):
            values[node] = max(values[node], values[2 * test] + values[2 * test + 1])
    return values[-1] / tests.sizes[-1]
