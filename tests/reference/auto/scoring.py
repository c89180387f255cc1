"""The context features of a node, and the regressions."""

from types import SimpleNamespace

import numpy as np
from scipy.special import expit

from .tree import list_merges

#: The merge features that are passed on to the nodes above and below a merge.
CONTEXT_COLUMNS = [3, 1, 6, 7, 12, 29, 31, 33]


def compute_log_odds(features, coefficients):
    """Sum the members, which have two hidden layers of rectified linear units."""
    log_odds, width, unit_count = 0, features.shape[1], coefficients.shape[1]
    for member in coefficients.reshape(-1, width + unit_count + 3, unit_count):
        units = features
        for layer in np.split(member[:-1], [width + 1]):
            units = np.maximum(units @ layer[:-1] + layer[-1], 0)
        log_odds += units @ member[-1]
    return log_odds


def summarize_inner_tests(node, log_odds, merge_features):
    tests = [merge for merge in list_merges(node) if merge in log_odds]
    values = np.array([log_odds[test] for test in tests])
    sizes = np.array([test.children[0].size for test in tests])

    def compute_mean(terms, default):
        return np.average(terms, 0, expit(values) * np.sqrt(sizes)) if tests else default

    return SimpleNamespace(
        top=tests[-1] if tests else None,
        max_log_odds=values.max(initial=-10),
        max_balanced=(np.minimum(values, 6) + 2 * np.log(sizes / node.size)).max(initial=-15),
        border_count=expit(values).sum(),
        mean_log_odds=compute_mean(values, -10),
        mean_gap=compute_mean([test.gap for test in tests], None),
        mean_features=compute_mean(
            [merge_features[test][CONTEXT_COLUMNS] for test in tests],
            np.zeros(len(CONTEXT_COLUMNS)),
        ),
    )


def compute_purity(node, log_odds):
    """Return the expected fraction of pairs of rows that no true border separates."""
    if not node.children:
        return 1
    if node not in log_odds:
        return compute_purity(node.children[1], log_odds)
    fractions = np.array([child.size / node.size for child in node.children])
    masses = fractions * [compute_purity(child, log_odds) for child in node.children]
    return masses @ fractions + 2 * expit(-log_odds[node]) * masses.prod()


def list_relevant_ancestors(root, node, log_odds):
    """Return, root first, the tests above `node` that are likely borders or not too unbalanced."""
    ancestors, merge = [], root
    while merge is not node:
        own, sibling = sorted(merge.children, key=lambda child: node.basins[0] not in child.basins)
        if merge in log_odds and (log_odds[merge] > 0 or 4 * sibling.size >= own.size):
            ancestors.append(merge)
        merge = own
    return ancestors


def compute_context_features(root, node, log_odds, merge_features):
    """Return the evidence inside and around `node`. Both dicts have the tested merges as keys."""
    log_odds = {test: np.clip(value, -10, 10) for test, value in log_odds.items()}
    inner = summarize_inner_tests(node, log_odds, merge_features)
    parent = next((test for test in log_odds if node in test.children), None)
    ancestors = list_relevant_ancestors(root, node, log_odds)
    nearest = ancestors[-1] if ancestors else None

    def compare_gap(test):
        return np.arcsinh(2 * (test.gap - inner.mean_gap)) if test and inner.top else 0

    return [
        np.log(min(node.size, 50_000)),
        np.log(node.size / root.size),
        log_odds.get(inner.top, -10),
        np.log(inner.top.children[0].size / node.size) if inner.top else -3,
        inner.max_log_odds,
        inner.max_balanced,
        np.log(0.05 + inner.border_count),
        np.log(compute_purity(node, log_odds)),
        inner.mean_log_odds,
        not ancestors,
        log_odds.get(parent, 0),
        log_odds.get(nearest, 0),
        max(map(log_odds.get, ancestors), default=0),
        min(map(log_odds.get, ancestors), default=0),
        compare_gap(nearest),
        compare_gap(inner.top),
        np.log(node.size / parent.size) if parent else 0,
        summarize_inner_tests(root, log_odds, merge_features).mean_log_odds,
        np.log(compute_purity(root, log_odds) * root.size / node.size),
        *inner.mean_features,
        *(merge_features[nearest][CONTEXT_COLUMNS] if nearest else np.zeros(len(CONTEXT_COLUMNS))),
    ]
