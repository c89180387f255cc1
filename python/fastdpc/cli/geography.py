"""Latitude, longitude and distances on the Earth, for `--metric haversine`."""

import re

import click
import numpy as np
from numpy.typing import NDArray

from .._table.model import KILOMETRES_PER_RADIAN
from .columns.features import Features
from .readers.table import Table

_KILOMETRES_PER_UNIT = {"km": 1, "m": 1e-3}
_LATITUDE_NAME = re.compile(r"(.*[\W_])?lat(itude)?([\W_].*)?", re.I)
_LONGITUDE_NAME = re.compile(r"(.*[\W_])?(lng|lon|long|longitude)([\W_].*)?", re.I)


def parse_distance(option: str, value: object) -> float:
    """Convert a distance such as "5km" or "500 m" to radians."""
    match = re.fullmatch(r"(\d*\.?\d+(?:e[-+]?\d+)?) ?(km|m)", str(value).strip().lower())
    if not match:
        raise click.UsageError(
            f"With the haversine metric, {option} takes kilometres or metres, such as 5km or "
            f"500m, but got {value!r}."
        )
    return float(match[1]) * _KILOMETRES_PER_UNIT[match[2]] / KILOMETRES_PER_RADIAN


def find_coordinate_columns(table: Table) -> list[int]:
    """Return the latitude and longitude columns if exactly one has each name, or else none."""
    latitudes, longitudes = (
        [column for column, name in enumerate(table.header or ()) if pattern.fullmatch(name)]
        for pattern in (_LATITUDE_NAME, _LONGITUDE_NAME)
    )
    return latitudes + longitudes if len(latitudes) == len(longitudes) == 1 else []


def order_latitude_first(features: Features) -> None:
    names = features.names
    if len(names) != 2 or features.categories:
        raise ValueError(
            f"haversine requires 2 numeric columns, latitude and longitude, got {names[:12]}. "
            "Select them with --columns."
        )
    if re.search(r"lon|lng|^x$", names[0], re.I) and re.search(r"lat|^y$", names[1], re.I):
        features.values = dict(reversed(features.values.items()))


def check_not_radians(coordinates: NDArray) -> None:
    """Raise if all rows are valid in radians. In degrees, that region is in the Gulf of Guinea."""
    if not (abs(coordinates) > np.array([np.pi / 2, 2 * np.pi]) + 1e-3).any():
        raise ValueError(
            "Every latitude is within ±1.57 and every longitude within ±6.28, so they may be in "
            "radians. Convert them to degrees, or fit with --angle-unit radians or degrees."
        )
