"""Dask input, on a local cluster of worker processes."""

import os
import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from support.dask_setup import make_uncomputable_array, start_local_client

from fastdpc import DPC, IDPC, SKMDPC, SNNDPC, WOADPC, AutoDPC, PeakWaveCluster, WaveCluster
from fastdpc._utils.dask import map_dask_chunks
from fastdpc.signal import TQWTFeatures

X = make_blobs(150_000, centers=[[0, 0], [10, 0], [5, 9]], random_state=0)[0]
X = np.vstack([X[np.argsort(X[:, 0])], [1e9, 0]])
CHUNKS = ((1, 0, 999, *[1000] * 9, 90_000, 50_001), (1, 1))
DENSITY_PEAKS_CLASSES = [AutoDPC, DPC, SNNDPC, SKMDPC, IDPC, WOADPC]


@pytest.fixture(scope="module")
def client():
    with start_local_client(n_workers=2, threads_per_worker=1) as client:
        yield client


def assert_same_model(model, expected):
    assert_array_equal(model.bounds_, expected.bounds_)
    assert_array_equal(model.cell_values_, expected.cell_values_)
    assert isinstance(model.labels_, da.Array)
    assert_array_equal(model.labels_.compute(), expected.labels_)


@pytest.mark.parametrize(
    ("estimator_class", "parameters"),
    [(PeakWaveCluster, {}), (WaveCluster, {"n_bins": 64, "bounds": (-5, 15)})],
)
def test_chunked_fit_equals_in_memory_fit(client, estimator_class, parameters):
    expected = estimator_class(**parameters).fit(X)
    assert expected.n_clusters_ == 3
    assert_same_model(estimator_class(**parameters).fit(da.from_array(X, CHUNKS)), expected)


def test_placeholders_are_detected_across_chunks(client):
    rows = X[::25].copy()
    rows[:2000:2, 1] = 1e20
    expected = PeakWaveCluster().fit(rows)
    assert expected.n_clusters_ == 3
    assert_same_model(PeakWaveCluster().fit(da.from_array(rows, (2500, 2))), expected)


def test_weights_accept_different_chunking(client):
    weights = np.random.default_rng(0).lognormal(size=len(X))
    weights[:3000] = 0
    model = PeakWaveCluster().fit(da.from_array(X, CHUNKS), None, da.from_array(weights, 70_000))
    assert_same_model(model, PeakWaveCluster().fit(X, sample_weight=weights))


def test_fit_accepts_frames_and_unknown_chunk_lengths(client):
    frame = pd.DataFrame(X[::10], columns=["x", "y"])
    model = PeakWaveCluster().fit(dd.from_pandas(frame, npartitions=3))
    assert_same_model(model, PeakWaveCluster().fit(frame))
    assert list(model.feature_names_in_) == ["x", "y"]
    rows = da.from_array(X[::10], (4000, 2))
    filtered = PeakWaveCluster().fit(rows[rows[:, 0] > 2])
    assert_same_model(filtered, PeakWaveCluster().fit(X[::10][X[::10, 0] > 2]))


@pytest.mark.parametrize("fatal_read", [2, 4])
def test_worker_failure_does_not_change_result(client, tmp_path, fatal_read):
    read_log = tmp_path / "reads"

    def read_block(block, block_id=None):
        if block_id[0] == 3:
            with read_log.open("a") as log:
                log.write(".")
            if len(read_log.read_text()) == fatal_read:
                os._exit(1)
        return block

    client.wait_for_workers(2)
    initial_pids = set(client.run(os.getpid).values())
    rows = da.from_array(X[::5], (5000, 2)).map_blocks(read_block, meta=X[:0])
    assert_same_model(PeakWaveCluster().fit(rows), PeakWaveCluster().fit(X[::5]))
    client.wait_for_workers(2)
    assert set(client.run(os.getpid).values()) != initial_pids


def test_nan_error_reports_chunk_index(client):
    rows = X[:100].copy()
    rows[57, 1] = np.nan
    with pytest.raises(ValueError, match=r"chunk 2: X contains NaN at row 7, column 1"):
        PeakWaveCluster().fit(da.from_array(rows, (25, 2)))


def test_predict_is_lazy_and_validates_eagerly():
    model = PeakWaveCluster().fit(X[::50])
    assert model.predict(make_uncomputable_array((95, 2))).chunks == ((10,) * 9 + (5,),)
    with pytest.raises(ValueError, match="3 features"):
        model.predict(make_uncomputable_array((95, 3)))
    with pytest.raises(NotFittedError):
        PeakWaveCluster().predict(make_uncomputable_array((95, 2)))


def test_refit_does_not_change_lazy_result():
    model = PeakWaveCluster().fit(X[::50])
    lazy, expected = model.predict(da.from_array(X, CHUNKS)), model.predict(X)
    model.fit(-X[::50])
    assert_array_equal(lazy.compute(scheduler="threads"), expected)


def test_transform_preserves_output_shape_and_dtype(client):
    class Powers(TransformerMixin, BaseEstimator):
        @map_dask_chunks
        def transform(self, X, degree=1):
            return np.hstack([X**power for power in range(degree + 1)]).astype(np.float32)

    lazy = Powers().transform(da.from_array(X, CHUNKS), degree=2)
    assert (lazy.shape, lazy.dtype) == ((len(X), 6), np.float32)
    assert_array_equal(lazy.compute(), Powers().transform(X, degree=2))


@pytest.mark.parametrize("shape", [(12, 128), (12, 2, 128)])
def test_signal_features_map_over_chunks(client, shape):
    signals = np.random.default_rng(0).normal(size=shape)
    model, chunked = TQWTFeatures().fit(signals), da.from_array(signals, (5, *shape[1:-1], 64))
    assert_array_equal(model.transform(chunked).compute(), model.transform(signals))
    with pytest.raises(TypeError, match="does not gather"):
        TQWTFeatures().fit(chunked)


@pytest.mark.parametrize("estimator_class", DENSITY_PEAKS_CLASSES)
def test_density_peaks_lazy_predict_equals_in_memory(client, estimator_class):
    model, rows = estimator_class(n_clusters=3).fit(X[:-1:500]), X[::25]
    assert model.predict(make_uncomputable_array((95, 2))).chunks == ((10,) * 9 + (5,),)
    expected = model.predict(rows, max_distance=0.5)
    assert set(expected) == {-1, 0, 1, 2}
    lazy = model.predict(da.from_array(rows, ((1, 0, 4000, 2000), (1, 1))), max_distance=0.5)
    assert lazy.dtype == expected.dtype
    assert_array_equal(lazy.compute(), expected)


@pytest.mark.parametrize("estimator_class", [SNNDPC, SKMDPC, IDPC, WOADPC])
def test_density_peaks_fit_rejects_dask_input(estimator_class):
    advice = rf"{estimator_class.__name__} needs all rows.*X.compute\(\).*PeakWaveCluster"
    for call in estimator_class().fit, estimator_class().fit_predict:
        with pytest.raises(TypeError, match=advice):
            call(make_uncomputable_array((95, 2)))


def test_dask_is_not_imported_for_other_input():
    code = "import sys, fastdpc; fastdpc.WaveCluster().fit([[0], [1]]); exit('dask' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
