"""Wiener filters, which attenuate the directions of a feature space that are mostly noise."""

import numpy as np
import scipy.linalg
from sklearn.utils.extmath import randomized_svd

from ..neighbors import knn
from ._clusterer import Projection
from ._input import Array

#: A low-rank correction: from points to principal components, and from those to an addend.
NeighborFilter = tuple[Projection, Projection]

#: With fewer distinct points, too many neighbours are in different clusters.
_MIN_POINTS = 64
_N_NEIGHBORS = 3
#: A neighbour at more than this multiple of the nearest one's distance can be in another cluster.
_MAX_DISTANCE_RATIO = 1.5
_N_COMPONENTS = 64
_MIN_SQUARED_GAIN = 0.05


def fit_wiener_filter(
    features: Array, noise_covariance: Array, min_gain: float, exponent: float = 1
) -> Array:
    """Return the matrix that scales each direction of the centred `features` by its fraction of
    non-noise variance, which is at least `min_gain`, to the power `exponent`."""
    n_rows, n_columns = features.shape
    # Shrinkage makes the covariance invertible for few or strictly periodic signals.
    shrinkage = 0.1 * np.trace(noise_covariance) / n_columns + 1e-12
    noise_covariance = noise_covariance + shrinkage * np.eye(n_columns)
    ratios, axes = scipy.linalg.eigh(features.T @ features / n_rows, noise_covariance)
    gains = np.maximum(1 - 1 / np.maximum(ratios, 1), min_gain) ** exponent
    return (axes * gains) @ axes.T @ noise_covariance


def fit_neighbor_filter(points: Array, whitening: float, n_threads: int) -> NeighborFilter | None:
    """Return a filter that favours the directions in which neighbours agree, or None if `points`
    has too few distinct rows.

    Differences between neighbours estimate the variation within clusters. At a `whitening` of 0
    it is noise, for a Wiener filter. At 1 it is a few modes of shift and warp, which are whitened.
    """
    points = np.unique(points, axis=0)
    if len(points) < _MIN_POINTS:
        return None
    origin = np.median(points, axis=0)
    points = clip_outliers(points - origin)
    points -= points.mean(axis=0)
    n_components = min(_N_COMPONENTS, *points.shape)
    axes = randomized_svd(points, n_components, n_iter=1, random_state=0)[2].T
    points = points @ axes
    distances, neighbors = knn(points, _N_NEIGHBORS, n_jobs=n_threads)
    is_near = distances <= _MAX_DISTANCE_RATIO * distances[:, :1]
    differences = (points[neighbors] - points[:, None])[is_near]
    variances, rotation = np.linalg.eigh(differences.T @ differences / (2 * len(differences)))
    # Whitening leaves the variances below their variance-weighted mean almost unchanged.
    unit = np.vdot(variances, variances) / (variances.sum() + 1e-12) + 1e-12
    gains = (1 + variances / unit) ** (-whitening / 2)
    axes, points, exponent = axes @ rotation, points @ rotation * gains, (1 - whitening) / 2
    wiener = fit_wiener_filter(points, np.diag(variances * gains**2), _MIN_SQUARED_GAIN, exponent)
    # Noise has a gain of 1, like the directions that are orthogonal to all of `axes`.
    correction = gains[:, None] * wiener / _MIN_SQUARED_GAIN**exponent - np.eye(n_components)
    return Projection(origin, axes), Projection(np.zeros(n_components), correction @ axes.T)


def apply_neighbor_filter(neighbor_filter: NeighborFilter, points: Array) -> Array:
    get_components, get_correction = neighbor_filter
    return points + get_correction(get_components(points))


def clip_outliers(points: Array) -> Array:
    """Scale the centred `points` whose norm exceeds twice the 90th percentile down to that norm."""
    norms = np.linalg.norm(points, axis=1, keepdims=True)
    return points * np.minimum(2 * np.quantile(norms, 0.9) / np.maximum(norms, 1e-100), 1)
