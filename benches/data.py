"""Loaders and generators of the benchmark inputs."""

from pathlib import Path

import numpy as np

DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"


def load_dataset(name):
    """Return `(X, y)` from `DATA_DIRECTORY/name.npz`. `y` is None for an unlabelled data set."""
    with np.load(DATA_DIRECTORY / f"{name}.npz") as arrays:
        return arrays["X"], arrays.get("y")


def load_collection(directory_name):
    """Return a dict of `(X, y)` by name for the data sets in `DATA_DIRECTORY/directory_name`."""
    paths = sorted((DATA_DIRECTORY / directory_name).glob("*.npz"))
    return {path.stem: load_dataset(f"{directory_name}/{path.stem}") for path in paths}


def make_mixture(n_rows, n_features, seed=0, dtype=np.float64):
    """Return `(X, y)` of 20 Gaussians: centres uniform in [0, 100], σ log-uniform in [0.5, 3]."""
    rng = np.random.default_rng(seed)
    centers = rng.uniform(0, 100, (20, n_features)).astype(dtype)
    sigmas = np.exp(rng.uniform(np.log(0.5), np.log(3), 20)).astype(dtype)
    labels = rng.integers(20, size=n_rows)
    X = rng.standard_normal((n_rows, n_features), dtype=dtype)
    for start in range(0, n_rows, 10_000):  # Chunks limit the peak memory to the size of X.
        chunk = slice(start, start + 10_000)
        X[chunk] = X[chunk] * sigmas[labels[chunk], None] + centers[labels[chunk]]
    return X, labels


def make_gaussian(n_rows, n_features, seed=0, dtype=np.float64):
    return np.random.default_rng(seed).standard_normal((n_rows, n_features), dtype=dtype)


def make_uniform(n_rows, n_features, seed=0):
    return np.random.default_rng(seed).uniform(size=(n_rows, n_features))


def make_heavy_tailed(n_rows, n_features, seed=0):
    return np.random.default_rng(seed).standard_t(2, size=(n_rows, n_features))


def make_embeddings(n_rows, n_features=384, seed=0):
    """Return unit float32 vectors that resemble sentence embeddings.

    300 overlapping topics lie on a curved 24-dimensional manifold, with added noise whose
    spectrum decays.
    """
    rng = np.random.default_rng(seed)
    topic_centers = rng.standard_normal((300, 24), dtype=np.float32)
    latent = topic_centers[rng.integers(300, size=n_rows)] * 0.7
    latent += rng.standard_normal((n_rows, 24), dtype=np.float32)
    X = np.tanh(latent @ rng.standard_normal((24, n_features), dtype=np.float32) / 5)
    noise_scales = np.arange(1, n_features + 1, dtype=np.float32) ** -0.5
    X += rng.standard_normal((n_rows, n_features), dtype=np.float32) * noise_scales
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def make_tones(n_signals, n_samples):
    """Return noisy tones of three frequencies, at random phases."""
    rng = np.random.default_rng(0)
    angles = np.resize([0.2, 0.5, 1.1], (n_signals, 1)) * np.arange(n_samples)
    return rng.normal(np.sin(angles + rng.uniform(0, 2 * np.pi, (n_signals, 1))))
