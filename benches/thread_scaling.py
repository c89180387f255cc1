"""Speed-up of each fit, and of AutoDPC's stages, from one thread to all cores."""

import collections
import time
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import fastdpc
from fastdpc._utils import runtime

from .data import make_mixture, make_tones
from .measure import measure_min_time, print_table

THREAD_COUNTS = 1, runtime.resolve_thread_count(None)


def measure_fit(estimator_name, X):
    durations, labels = [], []
    for n_jobs in THREAD_COUNTS:
        model = getattr(fastdpc, estimator_name)(n_jobs=n_jobs)
        with threadpool_limits(n_jobs):
            seconds, fit_labels = measure_min_time(lambda model=model: model.fit_predict(X))
        durations.append(seconds)
        labels.append(fit_labels)
    assert np.array_equal(*labels)
    return f"{estimator_name}, {len(X):,} × {X.shape[1]:,}", *durations, durations[0] / durations[1]


def measure_stages(X, n_jobs):
    """Return the seconds of each kernel of AutoDPC, including the Python code that precedes it."""
    durations, last_end = collections.Counter(), time.perf_counter()

    def record_progress(stage, fraction):
        nonlocal last_end
        if fraction == 1:
            durations[stage] += time.perf_counter() - last_end
            last_end = time.perf_counter()

    with mock.patch.object(runtime, "_ProgressBars", return_value=record_progress):
        fastdpc.AutoDPC(n_jobs=n_jobs, verbose=True).fit(X)
    return durations


def make_cases():
    points = make_mixture(4_000_000, 2)[0]
    cases = [(name, points) for name in ("AutoDPC", "SKMDPC", "PeakWaveCluster")]
    return [*cases, ("SignalDPC", make_tones(5000, 4096))]


def main():
    cases = make_cases()
    columns = *(f"{count} thread(s), s" for count in THREAD_COUNTS), "Speed-up"
    print_table(("Fit", *columns), (measure_fit(*case) for case in cases))
    serial, parallel = (measure_stages(cases[0][1], n_jobs) for n_jobs in THREAD_COUNTS)
    rows = ((name, serial[name], parallel[name], serial[name] / parallel[name]) for name in serial)
    print_table(("AutoDPC stage", *columns), rows)


if __name__ == "__main__":
    main()
