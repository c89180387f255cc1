"""Non-Euclidean metrics and periodic features."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import dpc as reference
from reference.neighbors import compute_distances, compute_tie_ranks, knn
from scipy.spatial.distance import cdist
from sklearn.base import clone
from support.datasets import load
from support.strategies import assert_same_partition, generate_blobs, point_sets

from fastdpc import DPC, IDPC, SKMDPC, SNNDPC, WOADPC, neighbors

ESTIMATORS = [DPC(), DPC(density="knn"), SNNDPC(), SKMDPC(), IDPC(), WOADPC(n_whales=4, max_iter=2)]


@pytest.fixture(params=ESTIMATORS, ids=repr)
def model(request):
    return clone(request.param)


allow_unwrapped_values = pytest.mark.filterwarnings("ignore:Feature .* spans")


@st.composite
def metric_cases(draw):
    """Draw rows without ties, the metric options, and the distance matrix."""
    kind = draw(st.sampled_from(["manhattan", "cosine", "haversine", "periodic", "precomputed"]))
    feature_counts = {"haversine": (2,), "cosine": (3, 5, 37)}.get(kind, (1, 2, 5, 20))
    X = draw(point_sets(min_rows=2, max_rows=300, feature_counts=feature_counts, allow_ties=False))
    if kind == "haversine":
        X = np.column_stack([np.arcsin(np.sin(X[:, 0])), X[:, 1] % (2 * np.pi)])
    if kind == "precomputed":
        return compute_distances(X), {"metric": kind}, compute_distances(X)
    period = np.resize([2.5, np.inf, 7], X.shape[1])
    options = {"period": period} if kind == "periodic" else {"metric": kind}
    return X, options, compute_distances(X, **options)


@pytest.mark.parametrize("options", [{}, {"metric": "manhattan"}, {"period": 2.0**34}])
@pytest.mark.parametrize("n_features", [4, 7])
def test_knn_is_exact_beyond_single_precision(options, n_features):
    """The rows are integers of 2 to 32 bits, on both sides of the periodic boundary."""
    rng = np.random.default_rng(0)
    limits = 2 ** rng.choice([1, 4, 22, 31], (700, 1))
    X = rng.integers(-limits, limits, (700, n_features)) % 2.0**34
    X = np.unique(X, axis=0)
    expected_rows = knn(compute_distances(X, **options), 9, compute_tie_ranks(X))[1]
    assert_array_equal(neighbors.knn(X, 9, **options)[1], expected_rows)


@allow_unwrapped_values
@given(metric_cases(), st.integers(1, 20))
def test_kernels_match_reference_in_every_metric(case, k):
    X, options, D = case
    ranks, k = compute_tie_ranks(X), min(k, len(X) - 1)
    tolerances = {"rtol": 1e-7, "atol": 1e-11}
    if options.get("metric") != "precomputed":
        assert_allclose(neighbors.pairwise_distances(X, **options), D, **tolerances)
    assert_allclose(neighbors.knn(X, k, **options)[0], knn(D, k, ranks)[0], **tolerances)
    cutoff = reference.cutoff_quantile(D, 10)
    assert neighbors.cutoff_quantile(X, 10, **options) == pytest.approx(cutoff, rel=1e-7)
    cutoff *= 1.0001
    assert_array_equal(
        neighbors.cutoff_density(X, cutoff, **options), reference.cutoff_density(D, cutoff)
    )
    assert_allclose(
        neighbors.gaussian_density(X, cutoff, **options),
        reference.gaussian_density(D, cutoff),
        **tolerances,
    )
    density = np.random.default_rng(0).random(len(X))
    delta, parent = neighbors.nearest_denser(X, density, **options)
    assert_array_equal(parent, reference.nearest_denser(D, density, ranks)[1])
    assert_allclose(delta, reference.nearest_denser(D, density, ranks)[0], **tolerances)


@allow_unwrapped_values
@given(metric_cases())
def test_snn_delta_and_predict_use_metric(case):
    X, options, D = case
    model = SNNDPC(2, n_neighbors=4, **options).fit(X)
    sums = knn(D, min(3, len(X) - 1), compute_tie_ranks(X))[0].sum(axis=1)
    costs = D * (sums[:, None] + sums)
    ties = np.flatnonzero(np.unique(model.density_, return_counts=True)[1] > 1)
    is_untied = ~np.isin(model.density_, np.unique(model.density_)[ties]) & (model.parent_ >= 0)
    expected = reference.nearest_denser(costs, model.density_, compute_tie_ranks(X))[0]
    assert_allclose(model.delta_[is_untied], expected[is_untied], rtol=1e-6, atol=1e-11)
    assert_array_equal(model.predict(X), model.labels_)


def test_blob_across_periodic_boundary_is_one_cluster(model):
    X, y = generate_blobs(400, [[0, 0], [50, 0]])
    model.set_params(n_clusters=2, period=[100, None]).fit(
        np.column_stack([X[:, 0] % 100, X[:, 1]])
    )
    assert_same_partition(model.labels_, y)
    assert_array_equal(model.predict(X + np.array([300, 0])), model.labels_)


def add_jitter(X):
    return X + np.random.default_rng(0).normal(scale=1e-7, size=X.shape)


KNN_ESTIMATORS = [DPC(4, density="knn", n_neighbors=30), SNNDPC(4), SKMDPC(4), IDPC(4)]


@pytest.mark.parametrize("estimator", [DPC(4, cutoff=0.1), *KNN_ESTIMATORS], ids=repr)
def test_periodic_labels_are_invariant_to_rotation(estimator):
    X = add_jitter(load("field/ala2_unbiased")[0].astype(float))
    model = clone(estimator).set_params(period=2 * np.pi)
    assert_same_partition(
        model.fit_predict(X), model.fit_predict((X + np.array([2, 4])) % (2 * np.pi))
    )


@pytest.mark.parametrize("estimator", [DPC(20, cutoff=0.002), SNNDPC(20)], ids=repr)
def test_haversine_labels_are_invariant_to_longitude_shift(estimator):
    X = add_jitter(np.radians(load("field/geonames_cities500")[0].astype(float)))
    shifted = np.column_stack([X[:, 0], (X[:, 1] + 6.1) % (2 * np.pi) - np.pi])
    model = clone(estimator).set_params(metric="haversine")
    assert_same_partition(model.fit_predict(X), model.fit_predict(shifted))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[48.9, 2.4], [0, 0]], {"metric": "haversine"}, "radians"),
        ([[0, 120], [0, 0]], {"metric": "haversine"}, "radians"),
        ([[0, 0, 0]], {"metric": "haversine"}, "2 features"),
        ([[1, 1], [0, 0]], {"metric": "cosine"}, "Row 1 is all zeros"),
        ([[1, 1]], {"metric": "chebyshev"}, "metric must be one of"),
        ([[1, 1]], {"period": [1, 2, 3]}, r"have shape \(2,\), not \(3,\)"),
        ([[1, 1]], {"period": -1}, "must be positive"),
        ([[1, 1]], {"period": 1, "metric": "cosine"}, "requires metric='euclidean'"),
        ([[1, 1]], {"approximate": "yes"}, "approximate must be"),
    ],
)
def test_invalid_input_error_names_cause(X, options, message):
    with pytest.raises(ValueError, match=message):
        SNNDPC(1, **options).fit(X)


def test_degrees_with_period_in_radians_raise_value_error(model):
    degrees = np.random.default_rng(0).uniform(-180, 180, (50, 2))
    with pytest.raises(ValueError, match=r"Feature 1 .* degrees, .* period=360"):
        model.set_params(period=[None, 2 * np.pi]).fit(degrees)


@pytest.mark.parametrize(
    ("high", "period", "message"), [(1000, 24, "spans 41.7 periods"), (6, 360, "are radians")]
)
def test_unlikely_period_warns(high, period, message):
    with pytest.warns(UserWarning, match=message):
        neighbors.knn([[0], [1], [high]], 1, period=period)


@pytest.mark.parametrize(
    "call",
    [
        lambda X: DPC(cutoff=50, metric="haversine").fit(X),
        lambda X: neighbors.cutoff_density(X, 50, metric="haversine"),
        lambda X: neighbors.halo(X, [0, 1], [1, 2], 50, metric="haversine"),
    ],
)
def test_haversine_cutoff_above_pi_raises_value_error(call):
    with pytest.raises(ValueError, match=r"cutoff=50 exceeds π.*6371"):
        call([[0, 0], [1, 1]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_manhattan_brute_force_is_exact_across_blocks(dtype):
    centers = np.random.default_rng(0).normal(1000, 5, (4, 35))
    X = generate_blobs(1500, centers)[0].astype(dtype)
    D = cdist(X, X, "cityblock")
    assert_allclose(neighbors.knn(X, 9, metric="manhattan")[0], np.sort(D)[:, 1:10], rtol=1e-12)
    assert_allclose(
        neighbors.gaussian_density(X, 30, metric="manhattan"), reference.gaussian_density(D, 30)
    )
