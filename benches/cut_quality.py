"""AutoDPC's cut beside simpler rules on the same hierarchy, on problems outside the calibration."""

from dataclasses import replace

import numpy as np
from sklearn.metrics import adjusted_rand_score

from fastdpc._peaks.build import score_hierarchy
from fastdpc._peaks.scoring import MergeFeature, load_cut_model

from .calibration.examples import RUNTIME, measure_problem
from .measure import print_table
from .problems import CALIBRATION_FAMILIES, HELD_OUT_FAMILIES, make_problem

FIRST_SEED = 1_000_000


def _compute_modularity_values(hierarchy, tests):
    """Return each node's term of the modularity, with sizes in place of volumes."""
    fractions, conductances = tests.sizes / tests.sizes[-1], np.exp(tests.node_features[:, 1])
    values = np.full(len(hierarchy.sizes), -np.inf)
    values[tests.nodes] = fractions * (1 - conductances - fractions)
    return values


def _select_merges(hierarchy, tests):
    """Yield each rule's name, its threshold, and the merges that it cuts."""
    columns = [MergeFeature.SIZE, MergeFeature.SCAN, MergeFeature.DIP_SCORE]
    sizes, valleys, dips = tests.merge_features[:, columns].T
    for threshold in 1, 1.5, 2, 2.5:
        yield "Valley test", threshold, tests.merges[(valleys > threshold) & (sizes > 0)]
    for threshold in 0.8, 1.1, 1.4, 1.7:
        yield "Dip test on the projection", threshold, tests.merges[dips > threshold]
    values = _compute_modularity_values(hierarchy, tests)
    by_modularity = replace(hierarchy, values=values, evidence=hierarchy.priorities)
    yield "Modularity", 0, by_modularity.select_best_merges(None)
    yield "Merge regression alone", 0, hierarchy.evidence + load_cut_model().min_log_odds > 0
    yield "AutoDPC", 0, hierarchy.select_best_merges(None)


def score_rules(problem):
    """Return the adjusted Rand index of each rule and threshold."""
    tree, tests = measure_problem(problem.X, problem.sample_weight)
    hierarchy = score_hierarchy(RUNTIME, tree, tests, load_cut_model())
    is_scored, scores = problem.labels >= 0, {}
    for name, threshold, merges in _select_merges(hierarchy, tests):
        priorities = np.zeros(len(hierarchy.children))
        priorities[merges] = 1
        ranked = replace(hierarchy, priorities=priorities, evidence=-priorities)
        labels = ranked.cut(RUNTIME, 1 + int(priorities.sum()))[1][tree[0].index.get_row_to_point()]
        scores[name, threshold] = adjusted_rand_score(problem.labels[is_scored], labels[is_scored])
    return scores


def main():
    means = {}
    for families, count in (CALIBRATION_FAMILIES, 600), (HELD_OUT_FAMILIES, 200):
        scores = [score_rules(make_problem(FIRST_SEED + seed, families)) for seed in range(count)]
        for rule in scores[0]:
            means.setdefault(rule, []).append(np.mean([score[rule] for score in scores]))
    # A rule's threshold is the best one for the first column.
    best_means = {
        name: values for (name, _), values in sorted(means.items(), key=lambda item: item[1])
    }
    print_table(
        ["Rule", "Calibration families, new seeds", "Held-out families"],
        [[name, *(f"{value:.3f}" for value in values)] for name, values in best_means.items()],
    )


if __name__ == "__main__":
    main()
