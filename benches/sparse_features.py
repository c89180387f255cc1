"""Exact neighbour search and AutoDPC on sparse TF-IDF-like rows, against scikit-learn."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

from fastdpc import AutoDPC, neighbors

from .measure import measure_min_time, measure_peak_megabytes, print_table

N_ROWS, N_NEIGHBORS = 100_000, 15
#: scikit-learn's time is proportional to the query count, so it is measured on one row in 20.
QUERY_STEP = 20


def make_documents(n_rows, zipf_exponent, n_terms=50_000, row_length=100, n_topics=20):
    """Return TF-IDF rows of `row_length` distinct terms, and their topics.

    A third of the draws come from the topic's 500 terms, and the others from Zipf's law.
    """
    rng, shape = np.random.default_rng(0), (n_rows, 2 * row_length)
    topics = rng.integers(n_topics, size=n_rows)
    frequencies = np.arange(1.0, n_terms + 1) ** -zipf_exponent
    terms = rng.choice(n_terms, shape, p=frequencies / frequencies.sum())
    topic_terms = terms[:, ::3]
    topic_terms[:] = n_terms - 1 - 500 * topics[:, None] - rng.integers(500, size=topic_terms.shape)
    columns = np.array([list(dict.fromkeys(row.tolist()))[:row_length] for row in terms], np.int32)
    starts = np.arange(n_rows + 1, dtype=np.int32) * row_length
    counts = rng.geometric(0.7, columns.size).astype(float)
    X = sparse.csr_array((counts, columns.ravel(), starts), shape=(n_rows, n_terms))
    return TfidfTransformer().fit_transform(X), topics


def compare_search(zipf_exponent, metric):
    X = make_documents(N_ROWS, zipf_exponent)[0]
    search = NearestNeighbors(n_neighbors=N_NEIGHBORS + 1, metric=metric, n_jobs=-1).fit(X)
    sample_seconds, (expected, _) = measure_min_time(lambda: search.kneighbors(X[::QUERY_STEP]), 1)
    seconds, (distances, _) = measure_min_time(
        lambda: neighbors.knn(X, N_NEIGHBORS, metric=metric), 1
    )
    np.testing.assert_allclose(distances[::QUERY_STEP], expected[:, 1:], rtol=1e-6)
    peer_seconds = QUERY_STEP * sample_seconds
    return zipf_exponent, metric, peer_seconds, seconds, peer_seconds / seconds


def measure_fit_memory():
    setup = f"from benches.sparse_features import *; X, y = make_documents({N_ROWS}, 0)"
    statement = "fastdpc.AutoDPC(metric='cosine').fit(X)"
    return "AutoDPC", round(measure_peak_megabytes(setup, statement))


def score_topics(zipf_exponent, n_rows=10_000):
    X, topics = make_documents(n_rows, zipf_exponent)
    model = AutoDPC(metric="cosine").fit(X)
    models = model, model.recut(topics.max() + 1)
    scores = (adjusted_rand_score(topics, cut.labels_) for cut in models)
    return zipf_exponent, model.n_clusters_, *scores


def main():
    header = "Zipf exponent", "Metric", "NearestNeighbors, s", "knn, s", "Speed-up"
    inputs = (0, "cosine"), (0, "euclidean"), (1, "cosine")
    print_table(header, (compare_search(*arguments) for arguments in inputs))
    print_table(("Fit", "Peak MB"), [measure_fit_memory()])
    header = "Zipf exponent", "Clusters of 20 topics", "ARI", "ARI with n_clusters set"
    print_table(header, map(score_topics, (0, 1)))


if __name__ == "__main__":
    main()
