"""The test for a second mode in the histogram of the log radii, beyond the clusters' own tails.

The log radii of one cluster have a log-concave density, whatever its shape and tail, so they have
one mode under any exponential tilt. A background adds a mode, or a shoulder that a tilt turns into
one. For a two-dimensional Gaussian in a uniform background, the antimode is where the two have
equal density, which is the Bayes boundary.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .._utils.arrays import Floats, Integers, Mask

_MAX_BIN_COUNT = 200
#: The widths of the compared windows, in bins.
_WINDOW_WIDTHS = (2, 3, 5, 8, 12, 20)
#: The minimum z-scores of a group's core and of the pooled background, over the valley between.
_MIN_CORE_SCORE, _MIN_BACKGROUND_SCORE = 2.5, 4.0
#: A mode's count is compared with this multiple of the valley's count.
_VALLEY_FACTOR = 1.15


class Antimode(NamedTuple):
    log_radius: float
    #: Shape (n_groups,): whether each group has a mode below `log_radius`.
    has_core: Mask


class RadiusHistogram(NamedTuple):
    #: Shape (n_groups, n_bins).
    counts: Floats
    #: Shape (n_bins,): the log radius at the centre of each bin.
    centers: Floats

    @classmethod
    def build(
        cls, log_radii: Floats, weights: Floats, groups: Integers, resolution: float
    ) -> "RadiusHistogram":
        """`groups` numbers the points' groups from 0, and `resolution` is the sampling error."""
        low, high = np.quantile(log_radii, [0.002, 0.995])
        low = max(low, np.median(log_radii) - 12)
        step, padding = max(resolution / 2, (high - low) / _MAX_BIN_COUNT), max(_WINDOW_WIDTHS)
        bin_count = int((high - low) / step) + 2 * padding
        bins = np.floor((log_radii - low) / step + padding).clip(0, bin_count).astype(int)
        shape = groups.max() + 1, bin_count + 1
        counts = np.bincount(groups * shape[1] + bins, weights, np.prod(shape)).reshape(shape)
        # The last bin has the points beyond the range, which must not form a mode.
        return cls(counts[:, :-1], low + (np.arange(bin_count) + 0.5 - padding) * step)

    def merge_groups(self) -> "RadiusHistogram":
        return self._replace(counts=self.counts.sum(axis=0, keepdims=True))

    def find_antimode(self, tilt: float, min_log_radius: float) -> Antimode | None:
        """Return the most significant antimode among the bins above `min_log_radius`, or None.

        The count of bin i is multiplied by exp(`tilt` × i).
        """
        counts = self.counts * (self.centers > min_log_radius)
        cumulative = np.hstack([np.zeros((len(counts), 1)), counts.cumsum(axis=1)])
        # The square root of a Poisson count has a standard error of 1/2.
        root_tilts, margin = np.exp(tilt / 2 * np.arange(counts.shape[1])), _MIN_CORE_SCORE / 8**0.5
        best_score, best = _MIN_BACKGROUND_SCORE, None
        for width in _WINDOW_WIDTHS:
            windows = cumulative[:, width:] - cumulative[:, :-width]
            valleys, factors = windows[:, width:], root_tilts[: windows.shape[1]]
            cores = np.maximum.accumulate((_stabilize(windows) - margin) * factors, axis=1)
            limits = (_stabilize(_VALLEY_FACTOR * valleys) + margin) * factors[width:]
            has_core = cores[:, :-width] > limits
            # Row i has the pooled counts of the groups with a core below valley window rows[i].
            if not len(rows := np.flatnonzero(has_core.any(axis=0))):
                continue
            pooled = has_core[:, rows].T.astype(float) @ valleys
            ratios = factors[width + rows, None] / factors[width:]
            expected = _stabilize(_VALLEY_FACTOR * pooled[np.arange(len(rows)), rows, None])
            scores = 2 * (_stabilize(pooled) - ratios * expected) / np.sqrt(1 + ratios**2)
            scores *= np.arange(valleys.shape[1]) >= rows[:, None] + width
            row, mode = divmod(int(scores.argmax()), scores.shape[1])
            if scores[row, mode] > best_score:
                valley = rows[row]
                best_score, best = scores[row, mode], (width, valley, mode, has_core[:, valley])
        if best is None:
            return None
        width, valley, mode, has_core = best
        smoothed = gaussian_filter1d(counts[has_core].sum(axis=0), max(1.5, width / 4))
        bins = np.arange(valley + width, mode + width + width // 2)
        antimode = bins[(smoothed * root_tilts**2)[bins].argmin()]
        return Antimode(float(self.centers[antimode]), has_core)


def _stabilize(counts: Floats) -> Floats:
    """Return half the Anscombe transform of Poisson counts."""
    return np.sqrt(counts + 0.375)
