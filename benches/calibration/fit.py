"""Fits both regressions of the cut to examples."""

import numpy as np

from fastdpc import _core
from fastdpc._peaks.scoring import MergeFeature

from .examples import RUNTIME
from .regression import fit_ensemble

#: One example in this many is fitted without the projection, as a sparse distance graph is.
GRAPH_ONLY_PERIOD = 8
#: The weight for the merge regression of a problem with real gaps inside its clusters. It is low so
#: that this regression detects gaps, and the node regression decides which of them matter.
ARTIFACT_WEIGHT = 0.02


def _drop_projection(tests):
    features = tests.merge_features.copy()
    features[:, MergeFeature.HAS_PROJECTION :] = 0
    return tests._replace(merge_features=features)


def _compute_node_features(tests, merge_coefficients):
    tests = tests._replace(merge_features=tests.merge_features.astype(float))
    log_odds = _core.compute_log_odds(RUNTIME, tests.merge_features, merge_coefficients)
    return np.float32(tests.compute_node_features(RUNTIME, log_odds))


def fit_regressions(examples, has_artifacts, weights, seed):
    """Return the coefficients for merges and for nodes."""
    all_tests = [
        _drop_projection(example.tests) if number % GRAPH_ONLY_PERIOD == 0 else example.tests
        for number, example in enumerate(examples)
    ]
    merge_weights = np.where(has_artifacts, ARTIFACT_WEIGHT, 1) * weights
    merge_coefficients = fit_ensemble(
        np.concatenate([tests.merge_features for tests in all_tests]),
        np.concatenate([example.is_border for example in examples]),
        np.concatenate(
            [
                example.costs * weight
                for example, weight in zip(examples, merge_weights, strict=True)
            ]
        ),
        seed,
    )
    node_coefficients = fit_ensemble(
        np.concatenate([_compute_node_features(tests, merge_coefficients) for tests in all_tests]),
        np.concatenate([example.scores for example in examples]),
        np.concatenate(
            [
                weight * tests.sizes / tests.sizes[-1]
                for tests, weight in zip(all_tests, weights, strict=True)
            ]
        ),
        seed,
    )
    return merge_coefficients, node_coefficients
