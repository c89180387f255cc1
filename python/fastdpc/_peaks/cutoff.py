"""The cutoff distance, and the densities that depend on it."""

from .. import _core
from .._index import NeighborIndex
from .._utils.arrays import Floats

CUTOFF_KERNELS = {
    "gaussian": _core.compute_gaussian_density,
    "cutoff": _core.compute_cutoff_density,
}
_DEFAULT_FRACTION = 0.02
#: On large data the default fraction is lowered, so that a point has about this many neighbours.
_MAX_DEFAULT_NEIGHBORS = 50
#: The Gaussian density has the terms within about this multiple of the cutoff.
_GAUSSIAN_RADIUS_FACTOR = 4.3


def compute_density(
    runtime: _core.Runtime, index: NeighborIndex, kind: str, cutoff: float
) -> Floats:
    """Return the density of each point. `kind` is a key of `CUTOFF_KERNELS`."""
    return CUTOFF_KERNELS[kind](runtime, index.core, cutoff)


def compute_point_quantile(runtime: _core.Runtime, index: NeighborIndex, fraction: float) -> float:
    """Return a quantile of the distances between points, or 1 if there is only one point."""
    return _core.compute_distance_quantile(runtime, index.core, fraction, False) or 1.0


def find_cutoff(
    runtime: _core.Runtime, index: NeighborIndex, percent: float | None, point_count: int = 0
) -> float:
    """Return a percentile of the distances between rows, or between points if that is 0.

    The default, for ``percent=None``, is always taken between points. If `index` holds a sample,
    `point_count` is the number of all points.
    """
    if percent is None:
        fraction = min(_DEFAULT_FRACTION, _MAX_DEFAULT_NEIGHBORS / (point_count or index.n_points))
        return compute_point_quantile(runtime, index, fraction)
    row_quantile = _core.compute_distance_quantile(runtime, index.core, percent / 100, True)
    return row_quantile or compute_point_quantile(runtime, index, percent / 100)


def is_gaussian_subquadratic(
    runtime: _core.Runtime, index: NeighborIndex, cutoff: float, point_count: int
) -> bool:
    """Return whether the Gaussian density is small, or sums far fewer than n² terms.

    At the default cutoff a row has about 900 terms in two dimensions, 4,000 in three, and nearly
    n in eight. `index` holds `point_count` points, or a sample of them.
    """
    max_terms = min(max(5e8 / point_count, 2000), 5000)
    if point_count <= max_terms:
        return True
    if index.metric.is_squared:
        # The search of a narrower kernel prunes little more, so the Euclidean radius decides.
        cutoff *= _GAUSSIAN_RADIUS_FACTOR
    term_count = _core.estimate_gaussian_terms(runtime, index.core, cutoff)
    return term_count * (point_count / index.n_points) <= max_terms
