"""Neighbourhood radii on a logarithmic scale, from which noise and membership are estimated."""

from dataclasses import dataclass

import numpy as np

from .. import _core
from .._index import NeighborIndex, PointIndices
from .._index.precomputed import GraphIndex
from .._utils.arrays import Floats, Integers, Mask

_MIN_LENGTH, _MAX_LENGTH = 1e-300, 1e300
#: The exponential of a value below this is finite.
MAX_LOG_LENGTH = 700.0


@dataclass(frozen=True)
class Neighborhoods:
    """The neighbour graph with the log radius of each point. It requires at least two points."""

    #: Shape (n_points, k).
    lengths: Floats
    neighbors: PointIndices
    #: The log of the mean edge length, less `weight_terms`.
    log_radii: Floats
    #: The log of the factor by which the radius would shrink if weights were distinct rows.
    weight_terms: Floats
    #: The mean length of the first k − 1 edges over that of the last.
    length_ratios: Floats
    #: The intrinsic dimension d: the log density is −d × `log_radii` plus a constant.
    dimension: float

    @classmethod
    def measure(cls, runtime: _core.Runtime, index: NeighborIndex, k: int) -> "Neighborhoods":
        distances, neighbors = index.get_graph(runtime, k).to_arrays()
        lengths = _to_lengths(distances, index)
        if isinstance(index, GraphIndex):
            _extrapolate_lengths(lengths, index.compute_max_range(runtime))
        radii, ratios = _summarize_lengths(lengths)
        dimension = float(np.clip(_to_dimension(ratios), 1, 50))
        weight_terms = _smooth_log_weights(index.get_weights(), neighbors) / dimension
        log_radii = np.log(radii) - weight_terms
        return cls(lengths, neighbors, log_radii, weight_terms, ratios, dimension)

    def estimate_dimension(self, is_included: Mask) -> float:
        return _to_dimension(self.length_ratios[is_included])

    def estimate_saturation(self) -> float:
        """Return the log ratio of the distance between unrelated points to the median radius.

        In many dimensions `length_ratios` rises linearly with the radius, and reaches 1 at that
        distance. The result is inf if it does not rise. Points beyond e medians are ignored.
        """
        offsets = self.log_radii - np.quantile(self.log_radii, 0.5, method="lower")
        is_fitted = (offsets >= 0) & (offsets < 1)
        radii, ratios = np.exp(offsets[is_fitted]), self.length_ratios[is_fitted]
        covariance = np.mean((radii - radii.mean()) * ratios)
        if covariance <= 0:
            return np.inf
        return float(np.log(max(radii.mean() + (1 - ratios.mean()) * radii.var() / covariance, 1)))

    def compute_relative_weights(self) -> Floats:
        """Return the weights that count as density, over their median."""
        log_weights = self.dimension * (self.weight_terms - np.median(self.weight_terms))
        return np.exp(log_weights.clip(max=MAX_LOG_LENGTH / 2))

    def estimate_resolution(self) -> float:
        """Return the sampling error of `log_radii`, and at least that of a Poisson process."""
        residuals = np.sort(self.log_radii - self.log_radii[self.neighbors].mean(axis=1))
        # The shortest quarter of a normal sample spans 0.64 σ. A second mode barely changes it.
        count = max(len(residuals) // 4, 1)
        deviation = (residuals[count:] - residuals[:-count]).min() / 0.64
        return max(float(deviation), 0.25 / self.dimension)


def compute_group_quantiles(values: Floats, labels: Integers, *levels: float) -> list[Floats]:
    """Return, for each of `levels`, the quantile of `values` within each label."""
    sizes, order, count = np.bincount(labels), np.argsort(values), len(values)
    # Sorting integer keys is several times faster than np.lexsort.
    ordered = values[order[np.sort(labels[order] * np.int64(count) + np.arange(count)) % count]]
    return [ordered[sizes.cumsum() - sizes + (level * (sizes - 1)).astype(int)] for level in levels]


def _summarize_lengths(lengths: Floats) -> tuple[Floats, Floats]:
    """Return each point's mean length, and `Neighborhoods.length_ratios`."""
    k = lengths.shape[1]
    radii = np.einsum("ij->i", lengths) / k  # several times faster than mean on short rows
    if k == 1:
        return radii, np.full(len(radii), 0.5)
    return radii, (k * (radii / lengths[:, -1]) - 1) / (k - 1)


def _extrapolate_lengths(lengths: Floats, max_stored_length: float) -> None:
    """Replace the path lengths in the short lists of a radius graph by those of an even density.

    Paths are about twice as long as stored edges in many dimensions, which would form a mode.
    """
    is_path = lengths > max_stored_length
    if not is_path[:, -1].all():
        dimension = max(_to_dimension(_summarize_lengths(lengths[~is_path[:, -1]])[1]), 1)
        rows, ranks = np.nonzero(is_path)
        volumes = (ranks + 1) / ((~is_path).sum(axis=1)[rows] + 0.5)
        lengths[is_path] = max_stored_length * volumes ** (1 / dimension)


def _to_dimension(length_ratios: Floats) -> float:
    """In d dimensions, the inner neighbours are on average at d/(d + 1) of the last distance."""
    ratio = float(length_ratios.mean())
    return ratio / max(1 - ratio, 0.01)


def _to_lengths(distances: Floats, index: NeighborIndex) -> Floats:
    """Convert `distances` in place to positive, finite lengths."""
    if index.metric.is_squared:
        np.sqrt(distances, out=distances)
    return distances.clip(_MIN_LENGTH, _MAX_LENGTH, out=distances)


def _smooth_log_weights(weights: Floats | None, neighbors: PointIndices) -> Floats:
    """Return the centred log weights, shrunk towards a regression on those of the neighbours.

    It is near 0 for weights that are independent of position, which say nothing about density.
    """
    if weights is None or weights.min() == weights.max():
        return np.zeros(len(neighbors))
    log_weights = np.log(weights) - np.log(weights).mean()
    means = log_weights[neighbors].mean(axis=1)
    slope = (log_weights * means).sum() / max((means * means).sum(), _MIN_LENGTH)
    predicted = np.clip(slope, 0, 1) * means
    # Where weights depend on position, as the counts of rounded rows do, the residual does too.
    explained_fraction = (predicted**2).sum() / max((log_weights**2).sum(), _MIN_LENGTH)
    return predicted + explained_fraction * (log_weights - predicted)
