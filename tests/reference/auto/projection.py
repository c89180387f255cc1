"""The features of a merge on the line through the centroids of its children."""

import math

import numpy as np


def sample_rows(rows, smaller_row_count):
    count = max(16 * math.isqrt(len(rows)) + 16, len(rows) // 6)
    count = min(len(rows), count, max(4 * smaller_row_count, 24))
    return rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)]


def project_sample(own, other):
    """Return (‖x − other centroid‖² − f·‖x − own centroid‖²) / 2 for each row x of `own`.

    The factor f = m / (m − 1) for m rows removes the bias that x causes in its own centroid.
    """
    own_squares, other_squares = (((own - X.mean(axis=0)) ** 2).sum(axis=1) for X in (own, other))
    return (other_squares - own_squares * len(own) / max(len(own) - 1, 1)) / 2


def compute_variance(values):
    """Return the unbiased variance, summed over the columns. That of one row is 0."""
    return ((values - values.mean(axis=0)) ** 2).sum() / max(len(values) - 1, 1)


def find_deepest_dip(bins, masses):
    """Return the smoothed mass at the lower mode and at the antimode where their ratio is greatest.

    The means of the children are at bins 0 and 16.
    """
    histogram = np.maximum(1 - np.abs(np.arange(-8, 25)[:, None] - bins), 0) @ masses
    smoothed = 1 + np.convolve(histogram, 1 - np.abs(np.arange(-4, 5)) / 4, "valid")
    dips = [
        (min(smoothed[: i - 1].max(), smoothed[i + 2 :].max()), smoothed[i]) for i in range(6, 19)
    ]
    return max(dips, key=lambda dip: dip[0] / dip[1])


def compute_projection_features(X, weights, merge, period=None):
    row_counts = [len(child.rows) for child in merge.children]
    samples = [sample_rows(child.rows, row_counts[0]) for child in merge.children]
    offsets = X - X[samples[0][0]]
    if period is not None:
        angles = 2 * np.pi / period * X[np.concatenate(samples)]
        offsets = X - np.angle(np.exp(1j * angles).sum(axis=0)) * period / (2 * np.pi)
        offsets -= period * np.round(offsets / period)
    a, b = (offsets[rows] for rows in samples)
    unit = np.sqrt(((a - b.mean(axis=0)) ** 2).sum(axis=1).mean())
    a, b = a / unit, b / unit

    separation = max(((a.mean(axis=0) - b.mean(axis=0)) ** 2).sum(), 1e-8)
    spreads = np.array([compute_variance(a), compute_variance(b)]) + 1e-8 * separation
    positions = -project_sample(a, b), project_sample(b, a)
    variances = np.array([*map(compute_variance, positions)]) + 1e-8 * separation**2
    distance = max(positions[1].mean() - positions[0].mean(), 1e-12)

    # Each sample represents its whole child, and a sampled row of the smaller has mean mass 1.
    masses = [weights[rows] * n / len(rows) for rows, n in zip(samples, row_counts, strict=True)]
    masses = np.concatenate(masses) / masses[0].mean()
    bins = 16 * (np.concatenate(positions) - positions[0].mean()) / distance
    mode, antimode = find_deepest_dip(bins, masses)
    features = [
        1,
        np.log(0.3 + distance / np.sqrt(variances.mean())),
        np.arcsinh(np.log(variances[0] / variances[1]) / 2),
        *np.log(variances / (separation * spreads)) / 2,
        np.arcsinh(np.log(separation / spreads.max()) / 2),
        np.log(mode / antimode),
        np.arcsinh(np.sqrt(mode) - np.sqrt(antimode)),
    ]
    return np.clip(features, -15, 15)
