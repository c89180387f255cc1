"""Corrections of the cluster count for signals that are time shifts of one another."""

from collections.abc import Callable

import numpy as np
import scipy.signal
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .. import _core
from .._utils.arrays import Integers, Mask
from ._collection import SignalCollection
from ._input import Array, compute_scales
from ._spectrum import MIN_LENGTH

#: A signal is periodic if it differs from a delayed copy by less than this fraction of their power.
_MAX_PERIODIC_RESIDUAL = 0.2
#: Shifts in units of the delay. Multiples of the golden ratio give evenly spread phases.
_SHIFTS = np.arange(1, 25) * (np.sqrt(5) - 1) / 2 % 1
#: A cluster depends on phase if more than this fraction of its centre's shifts get another label.
_MAX_RELABELED_FRACTION = 1 / 3


def select_disjoint_segments(runtime: _core.Runtime, signals: Array) -> Mask:
    """Mark one signal per segment length along each chain of segments that overlap by over half.

    Signals in no such chain are all marked.
    """
    n_signals, n_channels, length = signals.shape
    with np.errstate(over="ignore", invalid="ignore"):
        rows = signals.sum(axis=1) if n_channels > 1 else signals[:, 0]
    successors, shifts = _core.find_successors(runtime, rows, (length - 1) // 2).reshape(-1, 2).T
    is_last = successors < 0
    if is_last.all():
        return is_last
    # Pointer doubling gives each segment's distance, in samples, from the last of its chain.
    ends, distances = np.where(is_last, np.arange(n_signals), successors), shifts
    for _ in range(n_signals.bit_length()):
        ends, distances = ends[ends], distances + distances[ends]
    # Exactly periodic signals form cycles, which have no last segment.
    return is_last | ~is_last[ends] | (distances // length != distances[successors] // length)


def count_phase_invariant_clusters(
    centers: list[Array], predict: Callable[[SignalCollection], Integers]
) -> int:
    """Return the cluster count after merging clusters that differ in a periodic signal's phase.

    `centers` has one signal of shape (channels, samples) per cluster, in the order of the labels.
    """
    sources, targets = [], []
    for label, center in enumerate(centers):
        if delay := _find_repetition_delay(center):
            extended = np.hstack([center, center[:, -delay:]])
            shifts = (_SHIFTS * delay).astype(int)
            copies = np.array([extended[:, shift : shift + center.shape[1]] for shift in shifts])
            labels = predict(SignalCollection.from_array(copies))
            if np.mean(labels != label) > _MAX_RELABELED_FRACTION:
                sources += [label] * len(labels)
                targets += list(labels)
    graph = coo_array((np.ones(len(sources)), (sources, targets)), shape=(len(centers),) * 2)
    return int(connected_components(graph, directed=False)[0])


def _find_repetition_delay(signal: Array) -> int | None:
    """Return the delay, from 1/4 to 3/4 of the length, after which `signal` repeats, if any."""
    if (length := signal.shape[1]) < MIN_LENGTH:
        return None
    values = signal / compute_scales(signal)[:, None]
    values -= values.mean(axis=1, keepdims=True)
    products = scipy.signal.fftconvolve(values, values[:, ::-1], axes=1).sum(axis=0)[length - 1 :]
    energies = np.cumsum(np.square(values).sum(axis=0))
    delays = np.arange(length // 4, 3 * length // 4)
    totals = energies[length - 1 - delays] + energies[-1] - energies[delays - 1]
    residuals = 1 - 2 * products[delays] / np.maximum(totals, 1e-300)
    return int(delays[residuals.argmin()]) if residuals.min() < _MAX_PERIODIC_RESIDUAL else None
