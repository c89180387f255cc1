"""Parallel execution of a function over batches of signals."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from .. import _core
from .._utils.runtime import ThreadPool
from ._collection import Group, SignalCollection

_SAMPLES_PER_BATCH = 2**18
#: A function of rows runs no parallel kernel, so it needs more batches to occupy the threads.
_ROW_VALUES_PER_BATCH = 2**15


class BatchRunner(NamedTuple):
    """Runs whole batches on threads, so that their NumPy steps are as parallel as their kernels."""

    n_threads: int = 1
    verbose: bool = False

    def map_batches(
        self,
        function: Callable[[_core.Runtime, NDArray], NDArray],
        signals: SignalCollection,
        stage: str = "",
        batch_sample_count: int = _SAMPLES_PER_BATCH,
    ) -> NDArray:
        """Return the rows that `function` computes from batches of bounded size, in input order.

        A named `stage` has a progress bar.
        """
        batches = _split_batches(signals, batch_sample_count)
        n_workers = min(self.n_threads, len(batches))
        runtime = _core.Runtime(self.n_threads // n_workers)
        results: Any = None
        with ThreadPool(n_workers) as executor:
            apply: Any = executor.map if n_workers > 1 else map
            outputs = apply(
                lambda batch: (batch.indices, function(runtime, batch.signals)), batches
            )
            if self.verbose and stage:
                outputs = tqdm(outputs, stage, len(batches))
            try:
                for indices, rows in outputs:
                    if results is None:
                        results = np.empty((len(signals), *rows.shape[1:]), rows.dtype)
                    results[indices] = rows
            finally:
                executor.shutdown(cancel_futures=True)
        return results

    def map_rows(self, function: Callable[[NDArray], NDArray], matrix: NDArray) -> NDArray:
        """As `map_batches`, for a `function` of the rows of `matrix`."""
        rows = SignalCollection.from_array(matrix[:, None])
        return self.map_batches(lambda _, x: function(x[:, 0]), rows, "", _ROW_VALUES_PER_BATCH)


def _split_batches(signals: SignalCollection, sample_count: int) -> list[Group]:
    batches = []
    for indices, values in signals.groups:
        size = max(sample_count // values[0].size, 4)
        starts = range(0, len(values), size)
        batches += [Group(indices[i : i + size], values[i : i + size]) for i in starts]
    return batches
