"""The posterior probability of each cluster, estimated from the neighbour graph.

Between two Gaussians of deviation σ whose centres are 2aσ apart, the log odds at distance s from
the border are 2as/σ. The graph gives σ from a cluster's size and radii, a from the density at the
border, and s from the lengths of paths.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, gammaln, ndtri

from .. import _core
from .._index import NeighborIndex, PointIndices
from .._utils.arrays import Floats, Integers
from .neighborhoods import Neighborhoods

#: Log odds above this count as certainty.
_MAX_LOG_ODDS = 7.0
#: The range of a.
_HALF_SEPARATION_RANGE = (1.3, 4.0)
#: The minimum lead of a point's own cluster over any other.
_MIN_MARGIN = 1e-6
#: Dimensions, and the exponents on the probabilities at them. In many dimensions the neighbours
#: are so far away that their mean is flatter than the posterior.
_SHARPENING_EXPONENTS = (8, 24), (1, 1.3)


class Membership(NamedTuple):
    """The probabilities of the points. Those far from any border are certain, and not stored."""

    labels: PointIndices
    #: The ascending points near a border, and their probabilities, each row highest at its label.
    uncertain_points: Integers
    probabilities: sparse.csr_array

    def get_rows(self, points: PointIndices) -> Floats:
        """Return the probabilities of shape (len(points), n_clusters)."""
        rows = np.zeros((len(points), self.probabilities.shape[1]))
        rows[np.arange(len(points)), self.labels[points]] = 1
        queries = np.flatnonzero(np.isin(points, self.uncertain_points, kind="table"))
        entries = self.probabilities[
            np.searchsorted(self.uncertain_points, points[queries])
        ].tocoo()
        rows[queries[entries.row], entries.col] = entries.data
        return rows


def compute_membership(
    runtime: _core.Runtime, index: NeighborIndex, k: int, labels: PointIndices
) -> Membership:
    own_labels, cluster_count = labels.astype(np.intp), int(labels.max()) + 1
    if k == 0 or cluster_count == 1:
        return Membership(labels, own_labels[:0], sparse.csr_array((0, cluster_count)))
    neighborhoods = Neighborhoods.measure(runtime, index, k)
    log_odds, rivals = _compute_border_log_odds(neighborhoods, own_labels)
    is_near = np.isfinite(log_odds)
    own_probabilities = np.ones(len(labels))
    own_probabilities[is_near] = expit(log_odds[is_near])
    pairs = _create_sparse_rows(
        np.column_stack([own_probabilities, 1 - own_probabilities]),
        np.column_stack([own_labels, rivals]),
        cluster_count,
    )
    # The mean over the neighbours reduces the sampling error, and adds any third cluster.
    is_near[np.flatnonzero(is_near.take(neighborhoods.neighbors)) // k] = True
    points = np.flatnonzero(is_near)
    neighbors = np.column_stack([points, neighborhoods.neighbors[points]])
    probabilities = _create_sparse_rows(np.ones(neighbors.shape), neighbors, len(labels)) @ pairs
    rows = np.repeat(np.arange(len(points)), np.diff(probabilities.indptr))
    values, is_own = probabilities.data, probabilities.indices == labels[points][rows]
    np.minimum(values, (1 - _MIN_MARGIN) * values[is_own][rows], out=values, where=~is_own)
    values **= np.interp(neighborhoods.dimension, *_SHARPENING_EXPONENTS)
    values /= np.bincount(rows, values)[rows]
    return Membership(labels, points, probabilities)


def _create_sparse_rows(
    values: Floats, columns: Integers | PointIndices, column_count: int
) -> sparse.csr_array:
    starts = np.arange(len(values) + 1) * values.shape[1]
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), (len(values), column_count))


def _compute_border_log_odds(
    neighborhoods: Neighborhoods, labels: Integers
) -> tuple[Floats, Integers]:
    """Return each point's log odds against the cluster across the nearest border, and that one."""
    neighbors, dimension = neighborhoods.neighbors, neighborhoods.dimension
    k, sizes = neighbors.shape[1], np.bincount(labels)
    compact_labels = labels.astype(np.min_scalar_type(len(sizes)))
    is_foreign = compact_labels.take(neighbors) != compact_labels[:, None]
    frontier = np.unique(np.flatnonzero(is_foreign) // k)
    log_odds, rivals, slopes = np.full(len(labels), np.inf), labels.copy(), np.zeros(len(labels))
    rivals[frontier] = labels[neighbors[frontier, is_foreign[frontier].argmax(axis=1)]]

    log_radii, own = neighborhoods.log_radii, labels[frontier]
    mean_log_radii = np.bincount(labels, log_radii) / sizes
    borders = np.unique(own * len(sizes) + rivals[frontier], return_inverse=True)[1]
    depths = np.bincount(borders, log_radii[frontier] - mean_log_radii[own]) / np.bincount(borders)
    # The border has 2 exp(−a²/2) times the peak density, and a typical point exp(−1/2) times.
    half_separations = np.sqrt((np.log(4) + 1 + 2 * dimension * depths).clip(0))
    half_separations = half_separations.clip(*_HALF_SEPARATION_RANGE)
    # The ball to the k-th neighbour holds k points at a Gaussian's geometric mean density.
    log_ball_volume = dimension / 2 * np.log(np.pi) - gammaln(dimension / 2 + 1)
    log_sigmas = mean_log_radii + (np.log(sizes / k) + log_ball_volume) / dimension
    sigmas = np.exp(log_sigmas) * (1 + 1 / dimension) / np.sqrt(2 * np.pi * np.exp(1))
    slopes[frontier] = 2 * half_separations[borders] / sigmas[own]

    # The fraction of neighbours across the border gives the distance in deviations of one step.
    foreign_fractions = (is_foreign[frontier].sum(axis=1) / (k + 1)).clip(max=0.5)
    steps = neighborhoods.lengths[frontier].mean(axis=1) / np.sqrt(dimension)
    log_odds[frontier] = -ndtri(foreign_fractions) * steps * slopes[frontier]
    projection = min(1, np.sqrt(2 / dimension))
    while len(frontier := frontier[log_odds[frontier] < _MAX_LOG_ODDS]):
        rows, columns = np.nonzero(np.isinf(log_odds[neighbors[frontier]]) & ~is_foreign[frontier])
        sources = frontier[rows]
        targets, lengths = neighbors[sources, columns], neighborhoods.lengths[sources, columns]
        candidates = log_odds[sources] + projection * lengths * slopes[sources]
        order = np.argsort(candidates, kind="stable")
        frontier, first = np.unique(targets[order], return_index=True)
        best = order[first]
        log_odds[frontier] = candidates[best]
        rivals[frontier], slopes[frontier] = rivals[sources[best]], slopes[sources[best]]
    return log_odds, rivals
