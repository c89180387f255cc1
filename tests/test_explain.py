"""The cluster table, and the data of the report. tests/browser tests the rendered page."""

from io import BytesIO

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.reports import parse_report_data

from fastdpc import DPC, SNNDPC, AutoDPC, SignalDPC, WaveCluster
from fastdpc.explain import describe_clusters, write_report

POINTS, TRUTH = make_blobs([200, 150, 100], centers=[[0, 0], [15, 0], [15, 40]], random_state=0)
FRAME = pd.DataFrame(
    {
        "income": 1000 * POINTS[:, 0],
        "age": np.where(np.arange(450) % 10, POINTS[:, 1], np.nan),
        "region": np.where(TRUTH == 1, "north", np.resize(["east", "west", None], 450)),
        "member": (TRUTH == 0).astype(int),
        "name": [f"person {i}" for i in range(450)],
        "unrelated": np.random.default_rng(0).normal(size=450),
    }
)


@pytest.fixture(scope="module")
def model():
    return AutoDPC(3).fit(POINTS)


def read_report_data(model, X, **options):
    file = BytesIO()
    write_report(model, X, file, **options)
    return parse_report_data(file.getvalue())


def test_table_matches_direct_computation(model):
    for row in describe_clusters(model, FRAME, max_features=6):
        is_inside = model.labels_ == row.cluster
        center = model.center_indices_[row.cluster]
        assert (row.size, row.share) == (is_inside.sum(), is_inside.mean())
        assert row.center["name"] == f"person {center}"
        assert row.stability == model.cluster_scores_[row.cluster]
        assert row.representative_rows[0] == center
        others = np.setdiff1d(np.flatnonzero(is_inside), center)
        densities = model.density_[row.representative_rows[1:]]
        assert densities.tolist() == sorted(model.density_[others])[:-3:-1]
        assert TRUTH[model.center_indices_[row.nearest_cluster]] == [1, 0, 1][TRUTH[center]]
        assert {feature.name for feature in row.features} == {"income", "age", "region", "member"}
        for feature in row.features:
            values = FRAME[feature.name].dropna()
            summarize = np.median if feature.category is None else np.mean
            values = values if feature.category is None else 1 * (values == feature.category)
            inside, outside = (values[mask[values.index]] for mask in (is_inside, ~is_inside))
            expected = np.sign(np.subtract.outer(inside.to_numpy(), outside.to_numpy())).mean()
            assert feature[2:] == pytest.approx((summarize(inside), summarize(values), expected))


def test_table_prints_original_units(model):
    table = describe_clusters(model, FRAME, features=["region", "member"])
    assert "region = north: 100% (all 43%)" in str(table)
    assert "member = 1: 100% (all 44%)" in str(table)
    assert repr(table) == str(table)
    assert pd.DataFrame(table.to_dict())["size"].sum() == 450
    years = describe_clusters(model, {"year": 2020.5 + TRUTH})
    assert "high year: 2022.5 (all 2021.5)" in str(years)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, lambda frame: dict(frame.items())])
def test_table_is_equal_for_all_frame_types(model, convert):
    assert str(describe_clusters(model, convert(FRAME))) == str(describe_clusters(model, FRAME))


def test_weights_equal_repeated_rows():
    weights = np.resize([1, 3, 2], 450)
    repeated = np.repeat(POINTS, weights, axis=0)
    model = DPC(3, cutoff=1).fit(POINTS, sample_weight=weights)
    actual = describe_clusters(model, POINTS, sample_weight=weights)
    expected = describe_clusters(DPC(3, cutoff=1).fit(repeated), repeated)
    for row, expected_row in zip(actual, expected, strict=True):
        assert row.share == pytest.approx(expected_row.share)
        assert len(np.unique(repeated[expected_row.representative_rows], axis=0)) == 3
        np.testing.assert_allclose(*([f[2:] for f in r.features] for r in (row, expected_row)))


def test_sampled_effect_size_is_close_for_unequal_clusters():
    X, truth = make_blobs([60_000, 3000, 500], centers=[[0], [30], [60]], random_state=0)
    shifted = np.random.default_rng(0).normal(size=len(X)) + np.array([0, 1, -3])[truth]
    model = AutoDPC(3).fit(X)
    row = describe_clusters(model, {"shifted": shifted})[model.labels_[truth == 1][0]]
    expected = np.sign(shifted[truth == 1, None] - shifted[truth != 1][:3000]).mean()
    assert row.features[0].effect_size == pytest.approx(expected, abs=0.03)


def test_nearest_cluster_uses_period():
    X, truth = make_blobs(300, centers=[[10], [100], [340]], random_state=0)
    model = DPC(3, period=360).fit(X)
    first, _, last = (model.labels_[truth == index][0] for index in range(3))
    assert describe_clusters(model)[first].nearest_cluster == last


@pytest.mark.parametrize(
    ("estimator", "X"),
    [
        (SNNDPC(3), POINTS),
        (WaveCluster(), POINTS),
        (make_pipeline(StandardScaler(), WaveCluster()), POINTS),
        (make_pipeline(StandardScaler(), AutoDPC(3)), POINTS[:, :1]),
        (DPC(3, metric="precomputed"), cdist(POINTS[::5], POINTS[::5])),
        (SignalDPC(2), np.random.default_rng(0).normal(size=(20, 64))),
        (AutoDPC(3), sparse.csr_array(np.pad(POINTS, ((0, 0), (0, 2000))))),
        (AutoDPC(label_noise=True), np.vstack([POINTS, [[90, 90]]])),
        (AutoDPC(max_radius=2.5), POINTS),
        (AutoDPC(), np.ones((30, 3))),
        (AutoDPC(), np.ones((1, 3))),
    ],
)
def test_every_model_type_is_explained(estimator, X):
    labels = estimator.fit_predict(X)
    table = describe_clusters(estimator, X)
    assert [row.size for row in table] == np.bincount(labels[labels >= 0]).tolist()
    assert all((labels[row.representative_rows] == row.cluster).all() for row in table)
    data = read_report_data(estimator, X)
    assert data["layers"][data["selectedLayer"]]["labels"] == labels.tolist()


def test_invalid_arguments_are_named(model):
    with pytest.raises(ValueError, match="X has 449 rows, but the fit had 450"):
        describe_clusters(model, FRAME[1:])
    with pytest.raises(ValueError, match=r"features lists \['height'\]"):
        describe_clusters(model, FRAME, features=["height"])
    with pytest.raises(ValueError, match="layer=9 is out of range"):
        read_report_data(model, FRAME, layer=9)


def test_layout_separates_clusters_that_principal_components_overlay():
    X, truth = make_blobs(400, centers=12 * np.eye(20), random_state=0)
    data = read_report_data(DPC(20).fit(X), X)
    coordinates = np.transpose(data["coordinates"])
    classifier = KNeighborsClassifier(1).fit(coordinates[::2], truth[::2])
    assert data["layoutMethod"].startswith("t-SNE")
    assert classifier.score(coordinates[1::2], truth[1::2]) > 0.98


def test_report_size_is_bounded_for_many_clusters_and_long_text(tmp_path):
    X = np.random.default_rng(0).random((30_000, 2))
    columns = {"x": X[:, 0], "y": X[:, 1]} | {
        f"{i}": pa.repeat("<語" * 40, len(X)) for i in range(12)
    }
    write_report(AutoDPC(400).fit(X), columns, path := tmp_path / "out.html", features=["x", "y"])
    data = parse_report_data(path.read_bytes())
    assert path.stat().st_size < 10_000_000
    assert len(data["layers"][data["selectedLayer"]]["clusters"]) == 300
