"""The hierarchy of an AutoDPC that was stored in format version 0, which keeps its own cut rule."""

import numpy as np

from .. import _core
from .._utils.arrays import Mask
from .._utils.pickle_migration import State
from .hierarchy import PeakHierarchy

#: The range of separations that the rule tells apart, and the scale above which it takes logs.
_MIN_SEPARATION, _MAX_SEPARATION, _LINEAR_RANGE = -3.75, 10.0, 1.5


def migrate_hierarchy(merges: State, neighbor_count: int, peak_rows: object) -> State:
    """Convert the `_joins` of version 0 to the stored form of a `LegacyHierarchy`."""
    children, separation, sizes = merges["sides"], merges["separation"], merges["sites"]
    return {
        "is_legacy": True,
        "neighbor_count": neighbor_count,
        "peak_rows": peak_rows,
        "children": children,
        "closest_basins": merges["contacts"],
        "sizes": sizes,
        "weights": merges["weights"],
        "evidence": separation,
        "priorities": np.log1p(np.logaddexp(0, separation)) * sizes[children].min(axis=1) ** 0.15,
        "scores": np.full(len(sizes), np.nan),
        "values": np.full(len(sizes), -np.inf),
    }


class LegacyHierarchy(PeakHierarchy):
    """A hierarchy whose `evidence` is a separation, and whose most persistent nodes are chosen."""

    _moves_subtrees = False

    def to_state(self) -> State:
        return {**super().to_state(), "is_legacy": True}

    def select_best_merges(self, min_cluster_size: float | None) -> Mask:
        if min_cluster_size is None:
            is_eligible = 2 * self.get_child_minimum(self.sizes) >= self.neighbor_count
        else:
            is_eligible = self.find_allowed_merges(min_cluster_size)
        separation = np.where(is_eligible, self.evidence, -np.inf)
        levels = np.pad(separation, (len(self.peaks), 0), constant_values=-np.inf)
        levels = np.arcsinh(levels.clip(_MIN_SEPARATION, _MAX_SEPARATION) / _LINEAR_RANGE)
        parent_levels = np.full(len(levels), np.arcsinh(-_MIN_SEPARATION / _LINEAR_RANGE))
        parent_levels[self.children] = levels[len(self.peaks) :, None]
        persistence = parent_levels - _core.compute_subtree_maxima(self.children, levels)
        is_split = _core.compute_split_margins(self.children, self.sizes * persistence) > 0
        noise_level = np.clip(1.5 * np.log(self.sizes[-1] / 5000), 0, 5) + _MIN_SEPARATION
        return is_split & (separation > noise_level)
