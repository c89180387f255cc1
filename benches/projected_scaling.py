"""Speed-up on 16 threads, projected from the task times of a fit on one thread.

It needs a build that writes those times to standard error. The line tables name the loops.

    export CARGO_PROFILE_RELEASE_DEBUG=line-tables-only CARGO_PROFILE_RELEASE_STRIP=none
    maturin develop --release --features fastdpc-core/work-span
"""

import collections
import contextlib
import os
import sys
import tempfile
import time
from typing import NamedTuple
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import fastdpc
from fastdpc.signal._batches import BatchRunner

from .measure import print_table
from .thread_scaling import make_cases

THREAD_COUNT = 16
LISTED_LOOP_COUNT = 5


class Loop(NamedTuple):
    """A parallel loop. `start`, `end` and `resume`, which follows the output, are CPU times."""

    start: float
    end: float
    resume: float
    #: The projected seconds on all threads.
    span: float
    caller: str


@contextlib.contextmanager
def record_kernel_loops():
    """Yield a list that receives the loops of the kernels on exit."""
    loops, saved_stderr = [], os.dup(2)
    with tempfile.TemporaryFile("w+") as file:
        os.dup2(file.fileno(), 2)
        try:
            yield loops
        finally:
            os.dup2(saved_stderr, 2)
            os.close(saved_stderr)
        file.seek(0)
        for fields in map(str.split, file):
            caller = "".join(fields[4:]).rpartition("rust/")[2]
            loops.append(Loop(*map(float, fields[:4]), caller))


@contextlib.contextmanager
def record_signal_batches():
    """Yield a list that receives, for each `map_batches` call, the start and end of each batch."""
    calls, map_batches = [], BatchRunner.map_batches

    def map_timed_batches(runner, function, *args):
        def run_batch(runtime, batch):
            start, rows = time.process_time(), function(runtime, batch)
            intervals.append((start, time.process_time()))
            return rows

        calls.append(intervals := [])
        return map_batches(runner, run_batch, *args)

    with mock.patch.object(BatchRunner, "map_batches", map_timed_batches):
        yield calls


def sum_output_seconds(loops, start, end):
    return sum(loop.resume - loop.end for loop in loops if start <= loop.start < end)


def compute_makespan(durations):
    thread_ends = np.zeros(THREAD_COUNT)
    for duration in durations:
        thread_ends[thread_ends.argmin()] += duration
    return thread_ends.max()


def project_fit(estimator_name, X):
    """Return the seconds on one thread, and the work and span of each caller of parallel loops."""
    with threadpool_limits(1), record_kernel_loops() as loops, record_signal_batches() as calls:
        model = getattr(fastdpc, estimator_name)(n_jobs=1)
        start = time.process_time()
        model.fit(X)
        end = time.process_time()
    if not loops:
        print(f"Skipped. {__doc__}")
        sys.exit()
    costs = collections.defaultdict(lambda: np.zeros(2))
    for intervals in calls:
        durations = [b - a - sum_output_seconds(loops, a, b) for a, b in intervals]
        costs["signal batches"] += sum(durations), compute_makespan(durations)
    for loop in loops:
        if not any(batches[0][0] <= loop.start < batches[-1][1] for batches in calls):
            costs[loop.caller] += loop.end - loop.start, loop.span
    return end - start - sum_output_seconds(loops, start, end), costs


def main():
    fit_rows, loop_rows = [], []
    for name, X in make_cases():
        project_fit(name, X[: len(X) // 16])  # Imports modules, and loads the debug symbols.
        seconds, costs = project_fit(name, X)
        work, span = sum(costs.values())
        serial, description = seconds - work, f"{name}, {len(X):,} × {X.shape[1]:,}"
        fit_rows.append(
            (description, seconds, f"{serial / seconds:.1%}", seconds / (serial + span))
        )
        by_span = sorted(costs.items(), key=lambda item: -item[1][1])
        loop_rows += [(name, caller, *cost) for caller, cost in by_span[:LISTED_LOOP_COUNT]]
    print_table(("Fit", "One thread, s", "Serial fraction", "Projected speed-up"), fit_rows)
    print_table(("Fit", "Loop", "One thread, s", f"{THREAD_COUNT} threads, s"), loop_rows)


if __name__ == "__main__":
    main()
