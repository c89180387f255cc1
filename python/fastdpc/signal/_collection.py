"""Signals of equal or unequal lengths, stored as one array per length."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._utils.arrays import Integers
from .._utils.validation import check_finite
from ._input import as_real_array


class Group(NamedTuple):
    """Signals of one length, of shape (signals, channels, samples), and their sorted indices."""

    indices: Integers
    signals: NDArray


class SignalCollection:
    """`groups` are in ascending order of length."""

    def __init__(self, groups: list[Group]) -> None:
        self.groups = groups
        self.n_channels = groups[0].signals.shape[1]
        self.lengths = np.empty(sum(len(group.indices) for group in groups), dtype=np.int64)
        for indices, signals in groups:
            self.lengths[indices] = signals.shape[2]

    @classmethod
    def from_array(cls, signals: NDArray) -> "SignalCollection":
        return cls([Group(np.arange(len(signals)), signals)])

    @classmethod
    def from_sequence(cls, sequence: Sequence[ArrayLike]) -> "SignalCollection":
        """Validate signals of shape (samples,) or (channels, samples), and group them by length."""
        arrays = [np.atleast_2d(as_real_array(x, f"Signal {i}")) for i, x in enumerate(sequence)]
        if not arrays:
            raise ValueError("X has no signals.")
        indices_by_length: dict[int, list[int]] = {}
        for index, array in enumerate(arrays):
            if array.ndim > 2 or len(array) != len(arrays[0]) or not array.size:
                raise ValueError(
                    f"Signal {index} has shape {array.shape} and signal 0 has {arrays[0].shape}, "
                    "but all must be (channels, samples) with one channel count."
                )
            check_finite(array, ("channel", "sample"), f"Signal {index}")
            indices_by_length.setdefault(array.shape[1], []).append(index)
        return cls(
            [
                Group(np.array(indices), np.array([arrays[i] for i in indices], dtype=np.float64))
                for _, indices in sorted(indices_by_length.items())
            ]
        )

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def shape(self) -> tuple[int, int, int | None]:
        """The signal count, the channel count, and the length, which is None if it varies."""
        return len(self), self.n_channels, int(self.lengths[0]) if len(self.groups) == 1 else None

    def get_length_quantile(self, fraction: float) -> int:
        return int(np.quantile(self.lengths, fraction, method="lower"))

    def get_signals(self, indices: Integers) -> list[NDArray]:
        """Return views of the signals at `indices`."""
        signals: dict[int, NDArray] = {}
        for group in self.groups:
            for position in np.flatnonzero(np.isin(group.indices, indices)):
                signals[group.indices[position]] = group.signals[position]
        return [signals[index] for index in indices]

    def select_signals(self, indices: Integers) -> "SignalCollection":
        """Return a copy of the signals at `indices`, in that order."""
        groups = []
        for group in self.groups:
            if len(positions := np.flatnonzero(self.lengths[indices] == group.signals.shape[2])):
                rows = np.searchsorted(group.indices, indices[positions])
                groups.append(Group(positions, group.signals[rows]))
        return SignalCollection(groups)

    def select_channel(self, channel: int) -> "SignalCollection":
        return SignalCollection([Group(i, x[:, channel : channel + 1]) for i, x in self.groups])

    def transform_groups(self, function: Callable[[NDArray], NDArray]) -> "SignalCollection":
        return SignalCollection([Group(i, function(signals)) for i, signals in self.groups])
