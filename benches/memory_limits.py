"""Outcome of each call under ascending address-space limits, which must never end the process.

`python -m benches.memory_limits [SUBSTRING [SCALE]]` runs the cases whose name contains SUBSTRING,
on SCALE times as many rows. Linux only.
"""

import multiprocessing
import resource
import sys
import warnings

import psutil

import fastdpc
from fastdpc import neighbors, signal

from .data import make_gaussian
from .measure import print_table

COMPLETED, MEMORY_ERROR = 0, 10
TIMEOUT_SECONDS = 60


def use_fitted_model(X):
    model = fastdpc.AutoDPC().fit(X)
    return model.predict(X), model.recut(3), model.halo_, model.parent_, model.to_linkage()


#: Each case is (function of X, row count, feature count).
CASES = {
    "AutoDPC": (fastdpc.AutoDPC().fit, 500_000, 2),
    "AutoDPC, 8 features": (fastdpc.AutoDPC().fit, 30_000, 8),
    "AutoDPC, approximate": (fastdpc.AutoDPC(approximate=True).fit, 20_000, 128),
    "AutoDPC, fitted model": (use_fitted_model, 100_000, 2),
    "DPC": (fastdpc.DPC().fit, 150_000, 2),
    "SNNDPC": (fastdpc.SNNDPC().fit, 150_000, 2),
    "SKMDPC": (fastdpc.SKMDPC().fit, 150_000, 2),
    "IDPC": (fastdpc.IDPC().fit, 150_000, 2),
    "WOADPC": (fastdpc.WOADPC().fit, 3000, 2),
    "WaveCluster": (fastdpc.WaveCluster(n_bins=300).fit, 200_000, 3),
    "PeakWaveCluster": (fastdpc.PeakWaveCluster().fit, 4_000_000, 2),
    "SignalDPC": (fastdpc.SignalDPC().fit, 2000, 2048),
    "SignalDPC, 8 threads": (fastdpc.SignalDPC(n_jobs=8).fit, 2000, 2048),
    "OTQWTIDPC": (fastdpc.OTQWTIDPC(2).fit, 30, 512),
    "TQWTFeatures": (signal.TQWTFeatures().fit_transform, 2000, 1024),
    "tqwt, one long signal": (lambda X: signal.tqwt(X[:, 0], 1, 3, 4), 1_000_018, 1),
    "knn": (lambda X: neighbors.knn(X, 15), 500_000, 2),
}


def exit_with_outcome(function, X, headroom_bytes):
    limit = psutil.Process().memory_info().vms + headroom_bytes
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    try:
        function(X)
    except MemoryError:
        sys.exit(MEMORY_ERROR)


def run_with_limit(function, X, headroom_bytes):
    """Return the exit code of a child that may map `headroom_bytes` more, or None on a timeout."""
    context = multiprocessing.get_context("fork")
    process = context.Process(target=exit_with_outcome, args=(function, X, headroom_bytes))
    process.start()
    process.join(TIMEOUT_SECONDS)
    exit_code = process.exitcode
    process.kill()
    return exit_code


def sweep_limits(function, X, step_megabytes=7, growth=1.05):
    """Return the exit code for each headroom in MB, up to the first at which the call completes."""
    exit_codes, megabytes = {}, 0
    while COMPLETED not in exit_codes.values():
        exit_codes[megabytes] = run_with_limit(function, X, megabytes * 10**6)
        megabytes = max(megabytes + step_megabytes, int(megabytes * growth))
    return exit_codes


def main():
    warnings.simplefilter("ignore", UserWarning)
    name_filter = sys.argv[1] if sys.argv[1:] else ""
    scale = float(sys.argv[2]) if sys.argv[2:] else 1
    failed_names = []

    def measure_case(name):
        function, n_rows, n_features = CASES[name]
        exit_codes = sweep_limits(function, make_gaussian(int(scale * n_rows), n_features))
        failures = {
            megabytes: code
            for megabytes, code in exit_codes.items()
            if code not in (COMPLETED, MEMORY_ERROR)
        }
        if failures:
            failed_names.append(name)
        return name, len(exit_codes), max(exit_codes), failures or "none"

    header = "Call", "Limits tried", "Completes with, MB", "Other exit codes, by MB"
    print_table(header, (measure_case(name) for name in CASES if name_filter in name))
    assert not failed_names, failed_names


if __name__ == "__main__":
    main()
