"""Leave-one-set-out validation of SignalDPC's constants on the `series` data sets.

Each set is scored with the combination of constants that has the best mean on the other sets.
"""

import itertools
from unittest.mock import patch

import numpy as np
from sklearn.metrics import adjusted_rand_score

from fastdpc import SignalDPC
from fastdpc.signal import _embedding, _signal_dpc, _weights

from .data import load_collection
from .measure import print_table

WHITENINGS = (0, 0.2)
WEIGHT_GRID = {"_BALANCED_SNR": (4, 6), "_WAVEFORM_WEIGHT": (0, 0.5)}
COUNT_EXPONENTS = (0, 0.15, 0.3)


def score_cuts(X, y):
    """Return the ARI by default and with the class count, for each of `COUNT_EXPONENTS`."""
    clusterer = SignalDPC().fit(X).clusterer_.recut()
    count_score = adjusted_rand_score(y, clusterer.recut(len(set(y))).labels_)
    scores = []
    for exponent in COUNT_EXPONENTS:
        with patch.object(_signal_dpc, "_COUNT_EXPONENT", exponent):
            count, _ = _signal_dpc._select_cluster_count(clusterer)
        scores.append([adjusted_rand_score(y, clusterer.recut(count).labels_), count_score])
    return scores


def score_grid(datasets):
    """Return the scores, of shape (combinations, data sets, 2)."""
    scores = []
    for whitening, *values in itertools.product(WHITENINGS, *WEIGHT_GRID.values()):
        with (
            patch.dict(_embedding._WHITENING, convolutions=whitening),
            patch.multiple(_weights, **dict(zip(WEIGHT_GRID, values, strict=True))),
        ):
            scores.extend(np.swapaxes([score_cuts(X, y[0]) for X, y in datasets], 0, 1))
    return np.array(scores)


def main():
    scores = score_grid(load_collection("series").values())
    best_combinations = (scores.sum(axis=1, keepdims=True) - scores).argmax(axis=0, keepdims=True)
    held_out = np.take_along_axis(scores, best_combinations, axis=0)[0].mean(axis=0)
    means = scores.mean(axis=1)
    rows = [("Left out", *held_out), ("Worst", *means.min(axis=0)), ("Best", *means.max(axis=0))]
    print_table([f"Of {len(scores)} combinations", "Mean ARI, default", "With the count"], rows)


if __name__ == "__main__":
    main()
