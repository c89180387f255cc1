"""Threads, signals and processes."""

import _thread
import multiprocessing
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fastdpc import DPC
from fastdpc._utils.blas import limit_blas_threads
from fastdpc._utils.runtime import resolve_thread_count


def count_clusters_in_blobs():
    X = np.random.default_rng(0).normal(size=(30_000, 2))
    X[::2] += 20
    return DPC(n_jobs=2).fit(X).n_clusters_


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_fit_works_after_fork():
    assert count_clusters_in_blobs() == 2
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_clusters_in_blobs).get(timeout=120) == 2


@pytest.mark.parametrize("n_features", [2, 20])
def test_keyboard_interrupt_cancels_fit(n_features):
    X = np.random.default_rng(0).normal(size=(10**6 // n_features * 2, n_features))
    model = DPC(1, cutoff=100)
    # The timer's thread can run only if the fit has released the GIL.
    timer = threading.Timer(1, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X)
    assert not hasattr(model, "labels_")


def test_default_thread_count_respects_omp_num_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (resolve_thread_count(None), resolve_thread_count(-1), resolve_thread_count(2)) == (
        1,
        1,
        2,
    )


def test_zero_n_jobs_raises():
    with pytest.raises(ValueError, match="n_jobs must not be 0"):
        resolve_thread_count(0)


def test_overlapping_blas_limits_restore_thread_count():
    def get_thread_counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    if not get_thread_counts():
        pytest.skip("threadpoolctl does not support this BLAS")
    with threadpool_limits(2):
        first, second = limit_blas_threads(), limit_blas_threads()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert get_thread_counts() == {1}
        assert get_thread_counts() == {2}
