"""Each stage of AutoDPC equals the NumPy reference.

The stages after the features take the kernels' features as input, so that rounding errors do not
accumulate and the discrete results can be compared exactly.
"""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference.auto import cut, features, scoring
from reference.auto.coarse import build_coarse_tree
from reference.auto.graph import build_graph, choose_neighbor_count
from reference.auto.mixture import assign_by_mixture
from reference.auto.projection import compute_projection_features
from reference.auto.tree import build_tree, list_merges, list_nodes
from reference.neighbors import compute_distances, compute_tie_ranks
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.special import expit
from support.strategies import generate_blobs, point_sets

from fastdpc import AutoDPC, _core
from fastdpc._peaks.build import measure_hierarchy
from fastdpc._peaks.scoring import load_cut_model
from fastdpc._utils.runtime import create_runtime

#: Log radii are float32, with errors of about 2⁻²⁴ × their magnitude of up to 10. A feature
#: multiplies their differences by up to 2 × 50 dimensions.
FLOAT32_TOLERANCE = 1e-4
#: The projection takes the logarithm of variances as low as 1e-8 of its unit.
PROJECTION_TOLERANCE = 1e-6
PERIOD = 7.0

row_sets = point_sets(min_rows=5, max_rows=160, feature_counts=(2, 3, 5, 13, 37), allow_ties=False)
weight_sigmas = st.sampled_from([0, 0.5, 3])


def fit_both(X, weight_sigma=0, metric="euclidean"):
    """Return the fitted stages and the reference's graph and tree, both in point order."""
    weights = np.random.default_rng(0).lognormal(0, weight_sigma, len(X))
    period, ranks = PERIOD if metric == "periodic" else None, compute_tie_ranks(X)
    model = AutoDPC(metric="euclidean" if period else metric, period=period)
    model.fit(compute_distances(X) if metric == "precomputed" else X, sample_weight=weights)
    if metric == "cosine":
        X = X / np.linalg.norm(X, axis=1, keepdims=True)
    rows = model._index.get_representative_rows()
    D = compute_distances(
        X[rows], None, "manhattan" if metric == "manhattan" else "euclidean", period
    )
    graph = build_graph(D, weights[rows], ranks[rows])
    hierarchy, root = model._hierarchy, build_tree(graph)
    assert_array_equal(hierarchy.peaks, graph.peaks)

    # The kernel finds the merges in another order, so nodes are matched by their lists of basins.
    basin_lists = [(basin,) for basin in range(len(graph.peaks))]
    for smaller, larger in hierarchy.children:
        basin_lists.append(basin_lists[smaller] + basin_lists[larger])
    nodes_by_basins = {tuple(node.basins): node for node in list_nodes(root)}
    assert set(basin_lists) == set(nodes_by_basins)
    nodes = [nodes_by_basins[basins] for basins in basin_lists]
    merges, tests = nodes[len(graph.peaks) :], measure_hierarchy(create_runtime(), model._index)[1]
    return SimpleNamespace(
        X=X[rows],
        period=period,
        hierarchy=hierarchy,
        tests=tests,
        graph=graph,
        root=root,
        nodes=nodes,
        merges=merges,
        tested_merges=[merges[merge] for merge in tests.merges],
        tested_nodes=[nodes[node] for node in tests.nodes],
    )


def check_tree(fit):
    hierarchy, graph = fit.hierarchy, fit.graph
    assert hierarchy.neighbor_count == graph.k
    assert_allclose(hierarchy.decision_graph.density, graph.density, rtol=1e-9)
    assert_array_equal(hierarchy.decision_graph.parent.astype(np.int32), graph.parent)
    assert_array_equal(hierarchy.sizes, [node.size for node in fit.nodes])
    assert_allclose(hierarchy.weights, [node.weight for node in fit.nodes], rtol=1e-12)
    for pair, merge in zip(hierarchy.closest_basins, fit.merges, strict=True):
        assert set(pair) == set(merge.closest_basins)


def check_features(fit):
    graph, root, tests = fit.graph, fit.root, fit.tests
    statistics = features.measure_nodes(graph, root)
    assert set(fit.tested_merges) == set(features.select_tested_merges(root, statistics))
    assert_allclose(tests.gaps, [merge.gap for merge in fit.tested_merges], atol=FLOAT32_TOLERANCE)
    for actual, merge in zip(tests.merge_features, fit.tested_merges, strict=True):
        expected = features.compute_merge_features(graph, root, statistics, merge)
        projection = compute_projection_features(fit.X, graph.weights, merge, fit.period)
        assert_allclose(actual[: len(expected)], expected, atol=FLOAT32_TOLERANCE)
        assert_allclose(actual[len(expected) :], projection, atol=PROJECTION_TOLERANCE)
    expected = [features.compute_node_features(root, statistics, n) for n in fit.tested_nodes]
    assert_allclose(tests.node_features, expected, atol=FLOAT32_TOLERANCE)


def check_scores(fit):
    tests, model, runtime = fit.tests, load_cut_model(), create_runtime()
    log_odds, scores = tests.evaluate(runtime, model)
    expected = scoring.compute_log_odds(tests.merge_features, model.merge_coefficients)
    assert_allclose(log_odds, expected, atol=1e-10)

    inputs = [
        dict(zip(fit.tested_merges, values, strict=True))
        for values in (log_odds, tests.merge_features)
    ]
    context = [scoring.compute_context_features(fit.root, n, *inputs) for n in fit.tested_nodes]
    node_features = tests.compute_node_features(runtime, log_odds)
    expected = np.hstack([context, tests.node_features])
    assert_allclose(node_features, expected, atol=FLOAT32_TOLERANCE)
    expected = expit(scoring.compute_log_odds(node_features, model.node_coefficients))
    assert_allclose(scores, expected, atol=1e-10)


def check_cuts(fit, min_weight, n_clusters):
    hierarchy, model, runtime = fit.hierarchy, load_cut_model(), create_runtime()
    log_odds, scores = fit.tests.evaluate(runtime, model)
    log_odds = dict(zip(fit.tested_merges, log_odds, strict=True))
    scores = dict(zip(fit.tested_nodes, scores, strict=True))
    cut.mark_isolated_groups(
        fit.X, fit.graph, features.measure_nodes(fit.graph, fit.root), log_odds, scores
    )
    values = cut.compute_values(fit.root, np.exp(fit.tests.node_features[-1, 0]), scores, model)
    conductances = np.exp(fit.tests.merge_features[:, [12, 19]]).sum(axis=1)
    bottlenecks = dict(zip(fit.tested_merges, -np.log(conductances), strict=True))
    priorities = cut.compute_priorities(fit.root, log_odds, scores, values, bottlenecks, model)
    assert_allclose(
        hierarchy.priorities, [*map(priorities.get, fit.merges)], atol=FLOAT32_TOLERANCE
    )
    best = cut.select_best_merges(fit.root, log_odds, scores, values, model, min_weight)
    is_best = hierarchy.select_best_merges(min_weight)
    assert_array_equal(is_best, [merge in best for merge in fit.merges])

    def compute_key(merge):
        return merge in best, cut.meets_min_weight(merge, min_weight), priorities[merge]

    # Untested merges of equal size tie, so the keys are compared and not the merges.
    ranking = [fit.merges[merge] for merge in hierarchy.rank_merges(min_weight)[0]]
    expected = sorted(map(compute_key, list_merges(fit.root)), reverse=True)
    assert [*map(compute_key, ranking)] == expected

    allowed = [merge for merge in ranking if cut.meets_min_weight(merge, min_weight)]
    for merges in best, allowed[: n_clusters - 1]:
        count = None if merges is best else len(merges) + 1
        centers, labels = hierarchy.cut(runtime, count, min_weight)
        expected_centers, expected_labels = cut.label_rows(
            fit.X, fit.graph, fit.root, merges, min_weight
        )
        assert_array_equal(centers, expected_centers)
        assert_array_equal(labels, expected_labels)


@given(st.integers(1, 100) | st.integers(1, 10**7), st.booleans())
def test_neighbor_count_matches_reference(point_count, is_one_dimensional):
    expected = choose_neighbor_count(point_count, is_one_dimensional)
    assert _core.choose_neighbor_count(point_count, is_one_dimensional) == expected


@settings(max_examples=2 * settings.default.max_examples)
@given(
    row_sets,
    weight_sigmas,
    st.sampled_from(["euclidean", "manhattan", "cosine", "periodic", "precomputed"]),
)
def test_tree_and_features_match_reference(X, weight_sigma, metric):
    fit = fit_both(X, weight_sigma, metric)
    check_tree(fit)
    check_features(fit)


@given(row_sets, weight_sigmas)
def test_scores_match_reference(X, weight_sigma):
    check_scores(fit_both(X, weight_sigma))


@settings(max_examples=2 * settings.default.max_examples)
@given(row_sets, weight_sigmas, st.sampled_from([0, 3, 12]), st.integers(1, 6))
def test_cuts_match_reference(X, weight_sigma, min_weight, n_clusters):
    check_cuts(fit_both(X, weight_sigma), min_weight, n_clusters)


@pytest.mark.parametrize(("n_features", "weight_sigma"), [(2, 0), (20, 0.5)])
def test_overlapping_blobs_match_reference(n_features, weight_sigma):
    """1,200 rows reach the larger saddle windows, the √size samples and several levels of moves."""
    fit = fit_both(generate_blobs(1200, 3 * np.eye(3, n_features))[0], weight_sigma)
    check_tree(fit)
    check_features(fit)
    check_cuts(fit, min_weight=0, n_clusters=2)
    check_cuts(fit, min_weight=100, n_clusters=6)
    check_cuts(fit, min_weight=0, n_clusters=25)


def check_mixture(X, weights, n_clusters):
    """Return how many labels the mixture changes. With a periodic metric, the fit omits it."""
    model = AutoDPC(n_clusters).fit(X, sample_weight=weights)
    rows, hierarchy = model._index.get_representative_rows(), model._hierarchy
    voted = AutoDPC(n_clusters, period=1e3).fit(X + 500, sample_weight=weights).labels_[rows]
    graph = build_graph(cdist(X[rows], X[rows]), weights[rows], compute_tie_ranks(X)[rows])
    basin_lists = [[basin] for basin in range(len(graph.peaks))]
    for smaller, larger in hierarchy.children:
        basin_lists.append(basin_lists[smaller] + basin_lists[larger])
    assigned = assign_by_mixture(X[rows], graph, basin_lists[-1], voted)
    expected = cut.constrain_labels(graph, voted, assigned, model._center_points, 0)
    assert_array_equal(model.labels_[rows], expected)
    return (expected != voted).sum()


@given(st.integers(0, 10**6), st.sampled_from([2, 3, 6, 13]), st.sampled_from([0, 0.2]))
def test_mixture_matches_reference(seed, n_features, weight_sigma):
    rng = np.random.default_rng(seed)
    X = 3.2 * np.eye(3, n_features)[rng.integers(3, size=400)] + rng.normal(size=(400, n_features))
    check_mixture(X * rng.uniform(0.8, 1.2, n_features), rng.lognormal(0, weight_sigma, 400), 3)


@pytest.mark.parametrize(("n_rows", "n_features"), [(2100, 2), (400, 40)])
def test_mixture_changes_borders_as_reference(n_rows, n_features):
    """A cluster of over 2,000 rows is sampled at a stride, and 40 features are isotropic."""
    X = np.random.default_rng(0).normal(size=(n_rows + 400, n_features))
    X[:400, 0] += 4
    assert check_mixture(X, np.ones(len(X)), 2) > 0


@pytest.mark.parametrize("spread", [1, 1e-9])
def test_remote_group_matches_reference(spread):
    X = np.vstack([generate_blobs(600, [[0, 0]])[0], generate_blobs(20, [[90, 0]], spread)[0]])
    fit = fit_both(X)
    assert np.isinf(fit.hierarchy.evidence).sum() == 1
    check_cuts(fit, min_weight=0, n_clusters=3)


@pytest.mark.parametrize(("n_rows", "n_features"), [(12_000, 3), (30_000, 2)])
def test_coarse_tree_matches_reference(n_rows, n_features):
    model = AutoDPC().fit(generate_blobs(n_rows, 3.2 * np.eye(3, n_features))[0])
    hierarchy, runtime = model._hierarchy, create_runtime()
    lengths, neighbors = model._index.get_graph(runtime, model.n_neighbors_).to_arrays()
    basin = hierarchy.decision_graph.assign_labels(runtime, hierarchy.peaks)
    expected_nodes, compute_valley = build_coarse_tree(lengths, neighbors, basin)
    nodes = [[number] for number in range(len(hierarchy.peaks))]
    for smaller, larger in hierarchy.children:
        nodes.append(nodes[smaller] + nodes[larger])
    assert set(map(frozenset, nodes)) == expected_nodes

    tests = measure_hierarchy(runtime, model._index)[1]
    for merge, actual in zip(tests.merges[-100:], tests.merge_features[-100:], strict=True):
        smaller, larger = hierarchy.children[merge]
        expected = compute_valley(nodes[smaller], nodes[larger], np.exp(actual[3]))
        assert_allclose(actual[27], expected, atol=FLOAT32_TOLERANCE)


@given(row_sets)
def test_subtree_maxima_match_reference(X):
    fit = fit_both(X)
    values = np.random.default_rng(0).normal(size=len(fit.nodes))
    node_values = dict(zip(fit.nodes, values, strict=True))
    expected = [max(map(node_values.get, list_nodes(node))) for node in fit.nodes]
    assert_array_equal(_core.compute_subtree_maxima(fit.hierarchy.children, values), expected)


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), max_size=30))
def test_component_labels_match_scipy(pairs):
    edges, adjacency = np.array(pairs, np.uint32).reshape(-1, 2), np.zeros((20, 20))
    adjacency[tuple(edges.T)] = 1
    expected = connected_components(adjacency, directed=False)[1]
    assert_array_equal(_core.label_components(create_runtime(), edges, 20), expected)
