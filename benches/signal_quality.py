"""SignalDPC against aeon's clusterers and feature transforms, on the `series` data sets.

The peers are given the class count. Times are CPU seconds on one thread, after JIT compilation.
`python -m benches.signal_quality [--max-samples N] [--timeout SECONDS] [METHOD ...]` selects the
data sets of at most N samples in total, the CPU time limit of each fit, and the methods.
"""

import argparse
import signal
import time

import numpy as np
from aeon.clustering import KASBA, KShape
from aeon.transformations.collection.convolution_based import MiniRocket
from aeon.transformations.collection.feature_based import Catch22
from scipy.stats import zscore
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from threadpoolctl import threadpool_limits

from fastdpc import SignalDPC

from .data import load_collection
from .measure import print_table


def create_feature_kmeans(n_clusters, *transformers):
    return make_pipeline(*transformers, KMeans(n_clusters, n_init=10, random_state=0))


def create_normalized(clusterer):
    return make_pipeline(FunctionTransformer(zscore, kw_args={"axis": -1}), clusterer)


METHODS = {
    "SignalDPC": lambda k: SignalDPC(n_jobs=1),
    "SignalDPC-count": lambda k: SignalDPC(k, n_jobs=1),
    "SignalDPC-spectrum": lambda k: SignalDPC(representation="spectrum", n_jobs=1),
    "SignalDPC-convolutions": lambda k: SignalDPC(representation="convolutions", n_jobs=1),
    "SignalDPC-waveform": lambda k: SignalDPC(representation="waveform", n_jobs=1),
    "MiniRocket": lambda k: create_feature_kmeans(k, MiniRocket(random_state=0), StandardScaler()),
    "MiniRocket-PCA": lambda k: create_feature_kmeans(
        k, MiniRocket(500, random_state=0), StandardScaler(), PCA(16, random_state=0)
    ),
    "catch22": lambda k: create_feature_kmeans(k, Catch22(replace_nans=True), StandardScaler()),
    "k-Shape": lambda k: create_normalized(KShape(k, n_init=1, random_state=0)),
    "KASBA": lambda k: create_normalized(KASBA(k, random_state=0)),
}


def raise_timeout(*_):
    raise TimeoutError


def score_method(name, datasets, timeout):
    """Yield the method's ARI and CPU time on each data set, or NaN after `timeout` CPU seconds."""
    for n_channels in 1, 2:
        METHODS[name](2).fit_predict(np.random.default_rng(0).normal(size=(20, n_channels, 64)))
    signal.signal(signal.SIGPROF, raise_timeout)
    for X, (y, *_) in datasets.values():
        signals = X.reshape(len(X), -1, X.shape[-1]).astype(np.float64)
        signal.setitimer(signal.ITIMER_PROF, timeout)
        start = time.process_time()
        try:
            labels = METHODS[name](len(set(y))).fit_predict(signals)
        except TimeoutError:
            yield np.nan, np.nan
        else:
            signal.setitimer(signal.ITIMER_PROF, 0)
            duration = time.process_time() - start
            yield adjusted_rand_score(y, labels), duration


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(METHODS))
    parser.add_argument("--max-samples", type=float, default=np.inf)
    parser.add_argument("--timeout", type=float, default=60)
    args = parser.parse_args()
    datasets = load_collection("series")
    datasets = {name: data for name, data in datasets.items() if data[0].size <= args.max_samples}
    with threadpool_limits(1):
        results = np.array([list(score_method(n, datasets, args.timeout)) for n in args.methods])
    for title, values in zip(["ARI", "CPU seconds"], results.T, strict=True):
        print_table([title, *args.methods], zip(datasets, *values.T, strict=True))
    rows = []
    for name, result in zip(args.methods, results, strict=True):
        is_complete = ~np.isnan(result[:, 0])
        row = [name, is_complete.sum()]
        for scores, durations in result[is_complete].T, results[0, is_complete].T:
            row += [scores.mean(), durations.sum()]
        rows.append(row)
    header = ["Mean ARI", "CPU seconds", f"{args.methods[0]} on those sets", "CPU seconds"]
    print_table(["Method", "Sets completed", *header], rows)


if __name__ == "__main__":
    main()
