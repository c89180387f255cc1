"""The resolution of the hierarchy, which bounds its cost on large data."""

from typing import NamedTuple

#: Up to this many points, every basin is a node and every point is a sample.
MAX_FULL_RESOLUTION_POINTS = 200_000
#: Above it, a leaf has at most this fraction of the points.
MAX_LEAF_FRACTION = 2.0**-13
#: A leaf has this many samples at least. With fewer, the projection misses small clusters.
MIN_SAMPLE_COUNT = 24


class Sampling(NamedTuple):
    """The projection and the mixture model use one in `stride` points of a leaf, or `min_count`."""

    stride: int
    min_count: int


class Resolution(NamedTuple):
    #: The maximum number of points in a leaf of several basins, or 0.
    max_leaf_size: int
    sampling: Sampling


def choose_resolution(point_count: int) -> Resolution:
    stride = -(-point_count // MAX_FULL_RESOLUTION_POINTS)
    max_leaf_size = int(point_count * MAX_LEAF_FRACTION) if stride > 1 else 0
    return Resolution(max_leaf_size, Sampling(stride, MIN_SAMPLE_COUNT))
