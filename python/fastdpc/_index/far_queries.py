"""Queries so far from the data that rounding makes all points equally near.

Such ties prevent pruning, and give an arbitrary neighbour. Moving the query towards the data avoids
both, and changes distances by no more than a few rounding errors.
"""

import numpy as np

from .. import _core
from .._utils.arrays import Floats

#: A query is far beyond this multiple of the data's range.
_FAR_RATIO = 2.0**44
#: Its Euclidean distance after the move, as a multiple of that range.
_TARGET_RATIO = 2.0**24


def may_have_far_queries(index: _core.Index, queries: Floats) -> bool:
    """A necessary condition that reads two points, and not the whole index."""
    first, last = index.get_coordinates(np.array([0, index.n_points - 1], np.uint32))
    with np.errstate(over="ignore"):
        max_offset = max(queries.max() - first.min(), first.max() - queries.min())
        return bool(max_offset / _FAR_RATIO > abs(last - first).max() > 0)


def move_far_queries(
    index: _core.Index, queries: Floats, data_range: float, is_manhattan: bool
) -> tuple[Floats, Floats]:
    """Return the moved queries, and the distance by which each has moved.

    The move is along a shortest path to all points: a straight line, or one axis after another.
    """
    origin = index.get_coordinates(np.zeros(1, np.uint32))
    moved, shifts = queries.astype(np.float64), np.zeros(len(queries))
    with np.errstate(over="ignore"):
        offsets = np.nan_to_num(moved - origin)
        magnitudes = abs(offsets).max(axis=1)
        is_far = magnitudes / _FAR_RATIO > data_range
        if is_manhattan:
            moved[is_far] = moved[is_far].clip(origin - 2 * data_range, origin + 2 * data_range)
            shifts[is_far] = abs(queries[is_far] - moved[is_far]).sum(axis=1)
        else:
            directions = offsets[is_far] / magnitudes[is_far, None]
            target = _TARGET_RATIO * data_range
            moved[is_far] = origin + target * directions
            shifts[is_far] = (magnitudes[is_far] - target) * np.linalg.norm(directions, axis=1)
    return moved, shifts
