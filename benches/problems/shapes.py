"""Families of non-convex clusters in 2 and 3 dimensions. Each returns rows and labels."""

import numpy as np
from scipy.ndimage import gaussian_filter, label
from scipy.spatial import KDTree
from sklearn import datasets

from .sampling import (
    draw_centers,
    draw_component,
    draw_count,
    draw_log_uniform,
    draw_rotation,
    draw_sizes,
    stack_clusters,
)


def _draw_positions(rng, size):
    """Return positions along a curve in [0, 1]: uniform, evenly spaced, unimodal or tapering."""
    kind = rng.choice(4, p=[0.62, 0.13, 0.13, 0.12])
    if kind == 1:
        return np.linspace(0, 1, size)
    return rng.beta(*[(1, 1), None, (2.5, 2.5), (1, 1.6)][kind], size)


def _draw_noise(rng, size, dimension):
    return draw_component(rng, rng.choice(["gaussian", "gaussian", "ball"]), size, dimension)


def _draw_shape(rng, size, dimension):
    """Return one connected shape of about unit area."""
    kind = rng.choice(["blob", "box", "curve", "ring", "polyline"], p=[0.2, 0.2, 0.25, 0.2, 0.15])
    if kind in ("blob", "box"):
        component = "box" if kind == "box" else rng.choice(["gaussian", "ball"])
        axes = draw_log_uniform(rng, 0.12, 0.6, dimension)
        return axes * draw_component(rng, component, size, dimension)
    length = np.sqrt(draw_log_uniform(rng, 4, min(20 + size, 1000)))
    positions, steps = _draw_positions(rng, size), np.linspace(0, 1, 400)
    if kind == "ring":
        angles = 2 * np.pi * steps
    elif kind == "polyline":
        corners = np.searchsorted(rng.random(rng.integers(4)).cumsum() / 2, steps)
        angles = rng.uniform(-2.2, 2.2, 4).cumsum()[corners]
    else:
        angles = rng.uniform(-4, 4) * steps + rng.uniform(0, 1.3) * np.sin(
            rng.uniform(0, 15) * steps
        )
    path = np.cumsum([np.cos(angles), np.sin(angles)], axis=1) * length / len(steps)
    X = _draw_noise(rng, size, dimension) * 0.3 / length
    X[:, :2] += np.column_stack([np.interp(positions, steps, axis) for axis in path])
    if dimension == 3 and rng.random() < 0.4:
        X[:, 2] += rng.uniform(0, length / 3, size)
    return X - X.mean(axis=0)


def _compute_spacing(X):
    """Return the median distance to the fifth neighbour."""
    return np.median(KDTree(X).query(X[:: len(X) // 200 + 1], 6)[0][:, -1])


def make_shapes(rng, row_count):
    """Blobs, boxes, curves, rings and sheets, with narrow gaps between them."""
    dimension, count = (
        rng.choice([2, 3], p=[0.8, 0.2]),
        draw_count(rng, 2, min(row_count // 50, 12)),
    )
    density_spread, gap_factor = rng.choice([0, 0.25, 0.6]), draw_log_uniform(rng, 1.5, 8)
    sizes, clusters = draw_sizes(rng, count, row_count, 30), []
    for size in sizes:
        scale = (size / sizes.mean()) ** (1 / dimension) * rng.lognormal(0, density_spread)
        shape = scale * _draw_shape(rng, size, dimension) @ draw_rotation(rng, dimension)
        if clusters:
            others = np.concatenate(clusters)
            tree, probes = KDTree(others), shape[:: size // 300 + 1]
            spacing = np.sqrt(_compute_spacing(shape) * _compute_spacing(others))
            gap = gap_factor * max(spacing, rng.uniform(0, 0.04))
            offset, direction = others.mean(axis=0), draw_rotation(rng, dimension)[0]
            while (
                np.quantile(
                    tree.query(probes + offset, distance_upper_bound=gap)[0], 0.01, method="lower"
                )
                < gap
            ):
                offset = offset + direction * max(gap / 2, 0.04)
            shape += offset
        clusters.append(shape)
    return stack_clusters(clusters)


def make_single_shape(rng, row_count):
    """One ring, curve, strip or sheet."""
    kind = rng.choice(["strip", "ring", "any"], p=[0.2, 0.2, 0.6])
    if kind == "strip":
        X = rng.random((row_count, 2)) * [draw_log_uniform(rng, 2, 100), 1]
    elif kind == "ring":
        angles = rng.uniform(0, 2 * np.pi, row_count)
        X = np.column_stack([np.cos(angles), np.sin(angles)])
        X += rng.normal(0, draw_log_uniform(rng, 0.005, 0.2), X.shape)
    else:
        X = _draw_shape(rng, row_count, rng.choice([2, 2, 2, 3]))
    return X, np.zeros(row_count, int)


def make_parallel_curves(rng, row_count):
    """Concentric rings or shells, spiral arms, waves or interlocked arcs, one unit apart."""
    kind = rng.choice(["rings", "shells", "spirals", "waves", "arcs"], p=[0.3, 0.1, 0.2, 0.2, 0.2])
    count = rng.choice([2, 3, 4, 5], p=[0.5, 0.3, 0.15, 0.05])
    size, inner_radius = max(row_count // count, 100), rng.choice([0, 0.6, 1, 2, 4])
    length = rng.uniform(2, min(size / 15, 20))
    noise = draw_log_uniform(rng, 0.02, 0.22) if rng.random() < 0.5 else rng.uniform(0.1, 0.22)
    amplitude, frequency, clusters = rng.uniform(0, 0.6), rng.uniform(0.3, 1.5), []
    for index in range(count):
        positions = _draw_positions(rng, size)
        if kind in ("rings", "shells"):
            directions = rng.normal(size=(size, 2 if kind == "rings" else 3))
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
            X = directions * (index + min(inner_radius, size / 150))
        elif kind == "spirals":
            angles = 1.5 + positions * length / count
            turned = (
                np.exp(1j * (angles + 2 * np.pi * index / count)) * angles * count / (2 * np.pi)
            )
            X = np.column_stack([turned.real, turned.imag])
        elif kind == "waves":
            along = positions * length
            X = np.column_stack([along, 1.2 * index + amplitude * np.sin(frequency * along)])
        else:
            height = (-1) ** index * (np.sin(np.pi * positions) - 0.25)
            X = 2 * np.column_stack([np.cos(np.pi * positions) + 1.25 * index, height])
        clusters.append(X + noise * rng.normal(size=X.shape))
    return stack_clusters(clusters)


def make_sparse_curves(rng, row_count):
    """Spiral arms or nested arcs with few rows, evenly spaced, and a gap of a few steps."""
    count, size = draw_count(rng, 1, 4), int(np.clip(row_count // 3, 40, 500))
    step, clusters = 1 / draw_log_uniform(rng, 2.5, 12), []
    positions = np.linspace(0, 1, size) ** draw_log_uniform(rng, 0.6, 1.8)
    noise, is_spiral = step * draw_log_uniform(rng, 0.02, 0.6), rng.random() < 0.6
    pitch = count / (2 * np.pi)
    for index in range(count):
        if is_spiral:
            angles = np.sqrt(4 + 2 * positions * size * step / pitch)
            turned = pitch * angles * np.exp(1j * (angles + index / pitch))
        else:
            turned = (size * step / 4 + index) * np.exp(4j * positions)
        clusters.append(
            np.column_stack([turned.real, turned.imag]) + rng.normal(0, noise, (size, 2))
        )
    return stack_clusters(clusters)


def make_touching_regions(rng, row_count):
    """Uniform ellipses that touch, or are connected by narrow necks."""
    count = draw_count(rng, 2, min(row_count // 50, 9))
    radii = rng.lognormal(0, 0.35, count)
    centers = draw_centers(rng, radii * rng.uniform(0.93, 1.05), 2, 1.3)
    fractions = radii**2 * rng.lognormal(0, rng.choice([0, 0.5]), count)
    sizes, clusters = np.maximum(row_count * fractions / fractions.sum(), 25).astype(int), []
    for size, radius, center in zip(sizes, radii, centers, strict=True):
        sample = draw_component(rng, "ball", size, 2) * radius / 2 * [1, rng.uniform(0.7, 1.1)]
        sample += rng.normal(0, rng.uniform(0, 0.1) * radius, sample.shape)
        clusters.append(center + sample @ draw_rotation(rng, 2))
    X, labels = stack_clusters(clusters)
    nearest = KDTree(centers).query(centers, 2)[1][:, 1]
    rows = np.flatnonzero(rng.random(len(X)) < rng.uniform(0, 0.05))
    own, other = labels[rows], nearest[labels[rows]]
    fractions = rng.uniform(0.8, 1.05, len(rows)) * radii[own] / (radii[own] + radii[other])
    X[rows] = centers[own] + fractions[:, None] * (centers[other] - centers[own])
    X[rows] += rng.normal(0, 0.05, (len(rows), 2))
    return X, labels


def make_regions(rng, row_count):
    """Uniform rows in the connected regions of a thresholded random field."""
    row_count = max(row_count, 400)
    smoothing = np.clip(rng.uniform(500, 1500) / np.sqrt(row_count), 12, 40)
    field = gaussian_filter(rng.normal(size=(256, 256)), smoothing)
    field = np.abs(field - np.median(field)) if rng.random() < 0.5 else field
    regions = label(field > np.quantile(field, rng.uniform(0.35, 0.6)))[0]
    cells = np.argwhere(regions)
    cells = cells[rng.integers(len(cells), size=row_count)]
    labels = regions[tuple(cells.T)]
    return cells + rng.random(cells.shape), np.where(np.bincount(labels)[labels] < 10, -1, labels)


def make_scans(rng, row_count):
    """Separated objects, each sampled along parallel lines or planes."""
    count, dimension = draw_count(rng, 1, 6), rng.choice([2, 3])
    sizes, noise = (
        draw_sizes(rng, count, min(6 * row_count, 50_000), 200),
        draw_log_uniform(rng, 1e-3, 0.1),
    )
    heights = draw_count(rng, 7, 40) * rng.uniform(1, rng.choice([1, 1.6]), count)
    centers, clusters = draw_centers(rng, heights * rng.uniform(1.2, 2.5), dimension, 1.5), []
    is_solid = rng.random() < 0.3
    if dimension == 3 and not is_solid and rng.random() < 0.5:
        # The objects are sheets above each other.
        centers = np.outer(draw_log_uniform(rng, 5, 50) * np.arange(count), [0, 0, 1])
    for size, height, center in zip(sizes, heights, centers, strict=True):
        X = rng.uniform(-0.5, 0.5, (size, dimension)) * height * rng.uniform(0.5, 1.8)
        X[:, 0] = rng.integers(height, size=size) - height // 2
        X[:, 2:] *= is_solid
        clusters.append(center + X + noise * rng.normal(size=X.shape))
    return stack_clusters(clusters)


def make_rolled_sheets(rng, row_count):
    """One to three Swiss rolls or S-curves, side by side."""
    make_sheet = rng.choice([datasets.make_swiss_roll, datasets.make_s_curve])
    clusters = []
    for index, size in enumerate(draw_sizes(rng, draw_count(rng, 1, 3), 2 * row_count, 300)):
        X = make_sheet(size, noise=rng.choice([0, 0.05]), random_state=rng.integers(2**31))[0]
        clusters.append(X + np.array([0, 1.4 * index * np.ptp(X[:, 1]), 0]))
    return stack_clusters(clusters)


def make_small_arcs(rng, row_count):
    """Two interlocked arcs of 40 to 150 rows each, which are evenly spaced along them."""
    size, span = draw_count(rng, 40, 150), rng.uniform(0.8, 1.1) * np.pi
    angles = np.pi / 2 + span * np.linspace(-0.5, 0.5, size)
    arc = np.column_stack([np.cos(angles), np.sin(angles)])
    X, labels = stack_clusters([arc, [rng.uniform(0.8, 1.2), rng.uniform(0.2, 0.55)] - arc])
    return X + rng.normal(0, rng.uniform(0.02, 0.09), X.shape), labels
