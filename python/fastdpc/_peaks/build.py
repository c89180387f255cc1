"""Builds AutoDPC's hierarchy: measures its merges, scores them, and orders them for the cut."""

from typing import Any

import numpy as np

from .. import _core
from .._index import NeighborIndex, PointIndices
from .._utils.arrays import Floats
from .decision_graph import DecisionGraph
from .hierarchy import PeakHierarchy
from .isolated import find_heavy_basins, find_remote_groups, find_unconnected_nodes
from .resolution import choose_resolution
from .scoring import CutModel, MergeTests, load_cut_model

#: The log odds of a merge that is not tested, and their lower bound for one that is.
_MIN_LOG_ODDS = -20.0
#: Log odds, gaps and bottlenecks above these do not raise a merge's priority further.
_MAX_LOG_ODDS, _MAX_GAP, _MAX_BOTTLENECK = 6.0, 6.0, 5.0
#: A greater loss of value, in mean cluster sizes, does not lower a merge's priority further.
_MAX_LOSS = 1.5
#: Below this automatic count, the loss has proportionally less weight.
_FULL_LOSS_COUNT = 20
#: With a greater margin on the root's score, even distant groups of few points would not be split.
_MAX_ROOT_MARGIN = 0.7
#: The minimum score of an isolated group.
_ISOLATED_SCORE = 0.5

#: The fields of `PeakHierarchy` that precede `evidence`.
Tree = tuple[DecisionGraph, int, PointIndices, PointIndices, PointIndices, PointIndices, Floats]


def choose_neighbor_count(index: NeighborIndex, is_one_dimensional: bool) -> int:
    k = _core.choose_neighbor_count(index.n_points, is_one_dimensional)
    return min(k, index.n_points - 1, index.get_max_neighbor_count())


def build_hierarchy(
    runtime: _core.Runtime, index: NeighborIndex, is_one_dimensional: bool = False
) -> PeakHierarchy:
    """Compute the neighbour graph, the decision graph, the basins and the scored merges."""
    tree, tests = measure_hierarchy(runtime, index, is_one_dimensional)
    return score_hierarchy(runtime, tree, tests, load_cut_model())


def measure_hierarchy(
    runtime: _core.Runtime, index: NeighborIndex, is_one_dimensional: bool = False
) -> tuple[Tree, MergeTests]:
    """Return the unscored tree, and the statistics of its merges."""
    k = choose_neighbor_count(index, is_one_dimensional)
    graph = index.get_graph(runtime, k)
    values, arrays = _core.build_hierarchy(
        runtime, index.core, graph.core, graph.is_squared, *choose_resolution(index.n_points)
    )
    return unpack_tree(DecisionGraph(index, *values), k, arrays)


def unpack_tree(
    decision_graph: DecisionGraph, k: int, arrays: dict[str, Any]
) -> tuple[Tree, MergeTests]:
    """Convert the `arrays` of `_core.build_hierarchy`, and cache their basins in the index."""
    index, peaks = decision_graph.index, arrays["peaks"]
    index.get_or_compute(("basins", k), lambda: arrays["basins"])
    children, sizes = arrays["children"], arrays["sizes"]
    nodes = np.append(children[arrays["merges"]], np.uint32(len(sizes) - 1))
    arrays |= {"nodes": nodes, "sizes": sizes[nodes].astype(float)}
    is_heavy = np.zeros(len(sizes), bool)
    if (weights := index.get_weights()) is not None:
        is_heavy[: len(peaks)] = arrays["is_basin"] & (
            weights[peaks] >= k * index.get_median_weight()
        )
    arrays["is_heavy_basin"] = is_heavy[nodes]
    tree = peaks, children, arrays["closest_basins"], sizes, arrays["weights"]
    return (decision_graph, k, *tree), MergeTests(*(arrays[name] for name in MergeTests._fields))


def score_hierarchy(
    runtime: _core.Runtime, tree: Tree, tests: MergeTests, model: CutModel
) -> PeakHierarchy:
    """Score the result of `measure_hierarchy` with `model`."""
    decision_graph, k, peaks, children, _, sizes, _ = tree
    test_log_odds, test_scores = tests.evaluate(runtime, model)
    index = decision_graph.index
    is_outlier, is_disconnected = find_unconnected_nodes(tests, index, peaks, children, k)
    test_scores[is_outlier | is_disconnected] = 0
    test_log_odds[is_outlier[:-1:2] | is_outlier[1::2]] = _MIN_LOG_ODDS
    is_remote, is_certain = find_remote_groups(runtime, tests, test_log_odds, k)
    is_certain = is_certain | find_heavy_basins(tests)
    test_log_odds[is_certain] = np.inf
    test_scores[:-1:2] = np.maximum(test_scores[:-1:2], _ISOLATED_SCORE * (is_remote | is_certain))

    log_odds = np.full(len(children), _MIN_LOG_ODDS)
    scores, values = np.full(len(sizes), np.nan), np.full(len(sizes), -np.inf)
    log_odds[tests.merges], scores[tests.nodes] = test_log_odds, test_scores
    values[tests.nodes] = test_scores * tests.sizes
    margin = model.root_margin / np.sqrt(tests.sizes[-1] * tests.get_dimension())
    values[-1] += min(margin, _MAX_ROOT_MARGIN) * tests.sizes[-1]
    # The priorities depend on the best partition, which does not depend on them.
    priorities = np.empty(len(children))
    hierarchy = PeakHierarchy(*tree, log_odds - model.min_log_odds, priorities, scores, values)
    priorities[:] = _compute_priorities(hierarchy, tests, test_log_odds, model)
    return hierarchy


def _compute_priorities(
    hierarchy: PeakHierarchy, tests: MergeTests, log_odds: Floats, model: CutModel
) -> Floats:
    is_best = hierarchy.select_best_merges(None)
    count = 1 + np.count_nonzero(is_best)
    losses = (hierarchy.margins[tests.merges] * (-count / tests.sizes[-1])).clip(0, _MAX_LOSS)
    # Among few clusters, a greater count more often means a merged pair than a small group.
    loss_weight = model.loss_weight * min(count / _FULL_LOSS_COUNT, 1)
    priorities: Floats = np.log1p(hierarchy.sizes[hierarchy.children[:, 0]])
    priorities *= np.where(is_best, model.best_size_weight, model.size_weight)
    priorities[tests.merges] += (
        (log_odds.clip(_MIN_LOG_ODDS, _MAX_LOG_ODDS) - _MIN_LOG_ODDS)
        + model.gap_weight * np.logaddexp(0, np.minimum(tests.gaps, _MAX_GAP))
        + model.bottleneck_weight * tests.compute_bottlenecks().clip(0, _MAX_BOTTLENECK)
        + loss_weight * (_MAX_LOSS - losses)
    )
    return priorities
