"""The base class of the published methods, whose default centres come from AutoDPC's hierarchy."""

import functools
import weakref
from typing import Any

from .. import _core
from .._index import NeighborGraph, PointIndices
from .._utils.arrays import Floats
from .._utils.pickle_migration import State
from .._utils.validation import check_choice
from .base import DecisionGraphClusterer
from .build import build_hierarchy, choose_neighbor_count
from .centers import CenterRule, check_cluster_count
from .decision_graph import DecisionGraph
from .denoised_hierarchy import remove_background
from .hierarchy import PeakHierarchy


class PublishedClusterer(DecisionGraphClusterer):
    """A decision-graph clusterer with a `center_rule`, and one neighbour search for all stages."""

    center_rule: str
    #: The neighbour count of the fit's search. It is stored because the first columns of an
    #: approximate graph depend on it.
    _search_count = 0

    def _has_paper_parameters(self) -> bool:
        """Return whether a parameter of the method's paper is set."""
        raise NotImplementedError

    def _ranks_by_gamma(self) -> bool:
        check_choice("center_rule", self.center_rule, ("auto", "hierarchy", "gamma"))
        if self.center_rule == "auto":
            return self._has_paper_parameters()
        return self.center_rule == "gamma"

    def _create_center_rule(self, **options: Any) -> CenterRule:
        return CenterRule(
            **options,
            ranks_by_gamma=self._ranks_by_gamma(),
            select_by_hierarchy=self._select_by_hierarchy,
        )

    def _set_search_count(self, neighbor_count: int, rule: CenterRule) -> None:
        """Size the search for the method's `neighbor_count`, and for any use of the hierarchy."""
        hierarchy_count = self._choose_hierarchy_neighbor_count() if rule.uses_hierarchy else 0
        self._search_count = max(neighbor_count, hierarchy_count)

    def _get_graph(self, runtime: _core.Runtime, k: int) -> NeighborGraph:
        return self._index.get_graph(runtime, k, self._search_count)

    def _choose_hierarchy_neighbor_count(self) -> int:
        return choose_neighbor_count(self._index, self.n_features_in_ == 1)

    def _cache_hierarchy_graph(self, runtime: _core.Runtime) -> None:
        """Derive the hierarchy's graph from the fit's search, so that it needs none of its own."""
        self._get_graph(runtime, self._choose_hierarchy_neighbor_count())

    def _cut_hierarchy(
        self, runtime: _core.Runtime, n_clusters: Any
    ) -> tuple[PointIndices, PointIndices, Floats]:
        """Return the centres, the point labels and the density of ``AutoDPC(n_clusters)``."""

        def prepare_cut() -> tuple[PeakHierarchy, Any]:
            self._cache_hierarchy_graph(runtime)
            # The index caches the hierarchy, and a reference cycle would delay deallocation.
            index = weakref.proxy(self._index)
            hierarchy = build_hierarchy(runtime, index, self.n_features_in_ == 1)
            hierarchy = remove_background(runtime, hierarchy)
            # All candidates of a cutoff search request the same cut.
            return hierarchy, functools.lru_cache(maxsize=1)(hierarchy.cut)

        check_cluster_count(n_clusters or 1, self._index)
        hierarchy, cut_hierarchy = self._index.get_or_compute("hierarchy", prepare_cut)
        peaks, labels = cut_hierarchy(runtime, n_clusters)
        return peaks, labels, hierarchy.decision_graph.density

    def _select_by_hierarchy(
        self, runtime: _core.Runtime, decision_graph: DecisionGraph, n_clusters: int | None
    ) -> PointIndices:
        """Return the point of highest score in each cluster of ``AutoDPC(n_clusters)``."""
        peaks, labels, hierarchy_density = self._cut_hierarchy(runtime, n_clusters)
        scores = self._score_points(decision_graph.density, hierarchy_density)
        return _core.find_cluster_maxima(runtime, self._index.core, scores, labels, len(peaks))

    def _score_points(self, density: Floats, hierarchy_density: Floats) -> Floats:
        """Return the values whose maximum in each cluster of the hierarchy is the centre."""
        return density

    def _migrate_state(self, state: State, version: int) -> State:
        """Version 0 had no `center_rule`, and ranked by γ."""
        return super()._migrate_state({**state, "center_rule": "gamma"}, version)
