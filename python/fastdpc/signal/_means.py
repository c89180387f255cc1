"""The means representation: the offset of each channel, which z-normalisation removes."""

from typing import NamedTuple

import numpy as np

from .. import _core
from ._batches import BatchRunner
from ._collection import SignalCollection
from ._input import Array, compute_scales

#: Keeps the squares of the coordinates within the range of float64.
_MAX_COORDINATE = 1e100


class Means(NamedTuple):
    """Maps signals to their channel means, in units of the channel's median standard deviation."""

    origins: Array
    units: Array

    @classmethod
    def fit(cls, runner: BatchRunner, sample: SignalCollection) -> "Means":
        sigmas, origins = (
            np.quantile(runner.map_batches(function, sample), 0.5, axis=0, method="lower")
            for function in (_compute_sigmas, _compute_means)
        )
        # A channel that is mostly flat has no unit, and gets the coordinate 0.
        return cls(origins, np.where(sigmas > 0, sigmas, np.inf))

    def __call__(self, runner: BatchRunner, signals: SignalCollection) -> Array:
        means = runner.map_batches(_compute_means, signals)
        with np.errstate(over="ignore"):
            points = (means / 2 - self.origins / 2) / self.units * 2
        return np.clip(points, -_MAX_COORDINATE, _MAX_COORDINATE)


def _compute_means(runtime: _core.Runtime, batch: Array) -> Array:
    return (batch / batch.shape[2]).sum(axis=2)


def _compute_sigmas(runtime: _core.Runtime, batch: Array) -> Array:
    scales = compute_scales(batch)
    scaled = batch / scales[..., None]
    return (scaled - scaled[..., :1]).std(axis=2) * scales
