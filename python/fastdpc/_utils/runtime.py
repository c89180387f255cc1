"""The runtime that every kernel takes, created from ``n_jobs`` and ``verbose``."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import joblib
from tqdm import tqdm

from .. import _core
from .memory import check_memory
from .validation import check_integer

#: A new thread that cannot allocate its first objects makes `Thread.start` hang.
_THREAD_START_BYTES = 2**25


def create_runtime(n_jobs: int | None = None, verbose: bool = False) -> _core.Runtime:
    return _core.Runtime(resolve_thread_count(n_jobs), _ProgressBars() if verbose else None)


def resolve_thread_count(n_jobs: int | None) -> int:
    """Return the thread count: None and -1 mean all usable cores, -2 all but one, and so on."""
    n_jobs = -1 if n_jobs is None else check_integer("n_jobs", n_jobs, minimum=None)
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0; use None for every core.")
    core_count = _get_usable_core_count(os.getpid())
    if n_jobs > 0:
        return min(n_jobs, 4 * core_count)
    # joblib and Dask divide the cores among their workers through this variable.
    thread_limit = os.environ.get("OMP_NUM_THREADS", "")
    if thread_limit.isdecimal() and int(thread_limit) > 0:
        core_count = min(core_count, int(thread_limit))
    return max(core_count + 1 + n_jobs, 1)


@functools.cache
def _get_usable_core_count(process_id: int) -> int:
    """Cached for each process: reading the container's CPU limits takes as long as a small fit."""
    return joblib.cpu_count()


class ThreadPool(ThreadPoolExecutor):
    """An executor that raises MemoryError if a thread cannot start, as the kernels do."""

    def __init__(self, thread_count: int) -> None:
        if thread_count > 1:
            check_memory("A thread pool", _THREAD_START_BYTES)
        super().__init__(thread_count)

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        try:
            return super().submit(function, *args, **kwargs)
        except RuntimeError as error:
            raise MemoryError("The process has reached its memory or thread limit.") from error


class _ProgressBars:
    """A progress callback that shows one bar for each stage on standard error."""

    def __init__(self) -> None:
        self._bar: tqdm | None = None

    def __call__(self, stage: str, fraction: float) -> None:
        if self._bar is None:
            self._bar = tqdm(desc=stage, total=100, bar_format="{l_bar}{bar}| {elapsed}")
        self._bar.update(max(int(100 * fraction) - self._bar.n, 0))
        if fraction >= 1:
            self._bar.close()
            self._bar = None
