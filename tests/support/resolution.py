"""Settings under which small data takes the code paths of large data."""

from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def force_leaves(max_full_resolution_points, max_leaf_fraction=0.02, min_sample_count=4):
    with patch.multiple(
        "fastdpc._peaks.resolution",
        MAX_FULL_RESOLUTION_POINTS=max_full_resolution_points,
        MAX_LEAF_FRACTION=max_leaf_fraction,
        MIN_SAMPLE_COUNT=min_sample_count,
    ):
        yield


def force_partitions(max_points):
    return patch("fastdpc._distributed.points.MAX_PARTITION_POINTS", max_points)
