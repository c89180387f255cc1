"""The assignment and the halo of classic density peaks, shared by DPC and WOADPC."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .. import _core
from .._index import INVALID_INDEX, PointIndices
from .._utils.arrays import Floats, Integers, Mask
from .centers import CenterRule
from .decision_graph import DecisionGraph
from .published import PublishedClusterer

#: A parent is across a gap if δ exceeds the distance to the last neighbour by this factor.
_MIN_GAP_RATIO = 1.25


class ClassicClusterer(PublishedClusterer):
    """A decision-graph clusterer with a halo."""

    cutoff_: float | None
    #: Read only if `cutoff_` is None.
    n_neighbors_: int | None

    @cached_property
    def halo_(self) -> Mask:
        """Whether each row is less dense than its cluster's border. Computed on first access."""
        check_is_fitted(self)
        runtime, index, density = self._create_runtime(), self._index, self._decision_graph.density
        # Noise, which a disconnected sparse graph produces, counts as one more cluster.
        labels = np.minimum(self._point_labels, np.uint32(self.n_clusters_))
        if self.cutoff_ is not None:
            is_halo = index.find_halo(runtime, labels, density, self.cutoff_)
        else:
            assert self.n_neighbors_ is not None
            graph = self._get_graph(runtime, self.n_neighbors_)
            is_halo = graph.find_halo(runtime, labels, density)
        return is_halo[index.get_row_to_point()]

    def _compute_partition(
        self, runtime: _core.Runtime, decision_graph: DecisionGraph, rule: CenterRule
    ) -> tuple[PointIndices, PointIndices]:
        centers = rule.select_centers(runtime, decision_graph)
        if rule.redirects_long_edges:
            # A point without a parent gets the last label, which no cluster has.
            cut_labels = np.append(self._cut_hierarchy(runtime, rule.n_clusters)[1], INVALID_INDEX)
            graph = self._get_graph(runtime, self._choose_hierarchy_neighbor_count())
            parent = decision_graph.parent.copy()
            points = find_long_edges(decision_graph.delta, graph.to_arrays()[0])
            get_labels = partial(cut_labels.take, mode="clip")
            points, new_parents = redirect_long_edges(points, parent[points], centers, get_labels)
            parent[points] = new_parents
            decision_graph = replace(decision_graph, parent=parent)
        return centers, decision_graph.assign_labels(runtime, centers)


def find_long_edges(delta: Floats, neighbor_distances: Floats) -> Integers:
    """Return the points whose parent is across a gap, as between two rings."""
    radii = neighbor_distances[:, -1:].max(axis=1, initial=0)
    return np.flatnonzero(delta > _MIN_GAP_RATIO * radii)


def redirect_long_edges(
    points: Integers, parents: Integers, centers: Integers, get_labels: Callable[[Any], Any]
) -> tuple[Integers, Integers]:
    """Return those `points` whose parent is in another cluster, and their own clusters' centres.

    `points` are from `find_long_edges`, and `get_labels` returns labels in the hierarchy's cut.
    """
    is_child = ~np.isin(points, centers)
    points, parents = points[is_child], parents[is_child]
    labels = get_labels(np.concatenate([points, parents, centers]))
    labels, parent_labels, center_labels = np.split(labels, [len(points), 2 * len(points)])
    is_redirected = labels != parent_labels
    return points[is_redirected], centers[np.argsort(center_labels)][labels[is_redirected]]
