"""A model file reproduces every result, and loading one executes no code."""

import json
import pickle
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from cli.model_fixtures import write_fixtures
from numpy.testing import assert_array_equal
from pickles.test_stored_models import FIXTURES as PICKLES
from pickles.test_stored_models import assert_stored_results
from scipy import sparse
from support.tables import POINTS

import fastdpc
from fastdpc.model_file import FORMAT_VERSION, load_metadata, load_model, save_model


def serialize_model(model, **options):
    save_model(model, file := BytesIO(), **options)
    return file


def replace_members(file, members):
    with ZipFile(file) as source, ZipFile(result := BytesIO(), "w") as target:
        for name in source.namelist():
            target.writestr(name, members.get(name, source.read(name)))
    return result


def replace_document_keys(file, **values):
    document = json.loads(ZipFile(file).read("model.json"))
    return replace_members(file, {"model.json": json.dumps(document | values)})


@pytest.fixture(scope="module")
def model_file():
    return serialize_model(fastdpc.AutoDPC().fit(POINTS), metadata={"segment": 100})


@pytest.mark.parametrize(
    "path",
    [path for path in PICKLES if path.stem not in ("bands", "segment_flags", "dask_task")],
    ids=lambda path: path.stem,
)
def test_every_estimator_round_trips(path):
    assert_stored_results(load_model(serialize_model(pickle.loads(path.read_bytes()))), path)


@pytest.mark.parametrize(
    "representation",
    ["spectrum", "convolutions", "differences", "waveform", "correlations", "means"],
)
def test_signal_representation_round_trips(representation):
    signals, queries = np.random.default_rng(0).normal(size=(2, 20, 3, 64))
    model = fastdpc.SignalDPC(2, representation=representation).fit(signals)
    assert_array_equal(load_model(serialize_model(model)).embed(queries), model.embed(queries))


def test_sparse_model_round_trips():
    rows = sparse.csr_array(np.pad(POINTS, ((0, 0), (0, 2000))))
    model = fastdpc.AutoDPC(3).fit(rows)
    assert_array_equal(load_model(serialize_model(model)).predict(rows), model.labels_)


def assert_fixtures_load(run_cli, directory):
    paths = sorted(directory.glob("*.npz"))
    assert paths
    for path in paths:
        assert_stored_results(load_model(path.with_suffix(".fastdpc")), path)
    inputs = (str(directory / f"customers.{suffix}") for suffix in ("fastdpc", "csv"))
    assert run_cli("predict --max-distance 0.7 -o out.csv", *inputs).exit_code == 0
    result = pd.read_csv("out.csv")
    assert_array_equal(result["cluster"], result["expected"])
    assert result["expected"].min() == -1 < result["expected"].max()


def test_new_fixtures_load(run_cli, tmp_path):
    write_fixtures(tmp_path / "fixtures")
    assert_fixtures_load(run_cli, tmp_path / "fixtures")


@pytest.mark.parametrize("directory", sorted(Path(__file__).parent.glob("model_files/v*")), ids=str)
def test_committed_fixtures_load(run_cli, directory):
    assert_fixtures_load(run_cli, directory)


def test_metadata_and_feature_names_round_trip(model_file):
    assert load_metadata(model_file) == {"segment": 100}
    frame = pd.DataFrame(POINTS, columns=["x", "y"])
    model = load_model(serialize_model(fastdpc.DPC(np.int64(3)).fit(frame)))
    assert model.get_params() == fastdpc.DPC(3).get_params()
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame.rename(columns={"y": "z"}))


def test_function_parameter_raises_before_file_is_created(tmp_path):
    with pytest.raises(TypeError, match=r"model\.objective, of type function"):
        save_model(fastdpc.WOADPC(lambda X, labels: 0), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_newer_format_error_names_both_versions(model_file):
    with pytest.raises(ValueError, match=f"version {FORMAT_VERSION + 1}.*up to {FORMAT_VERSION}"):
        load_model(replace_document_keys(model_file, format_version=FORMAT_VERSION + 1))


@pytest.mark.parametrize("name", ["pathlib.Path", "load_model"])
def test_unlisted_class_is_rejected(model_file, name):
    with pytest.raises(ValueError, match="not allowed"):
        load_model(replace_document_keys(model_file, model={"instance": [name, {"dict": {}}]}))


def test_pickled_array_is_rejected(model_file):
    np.save(array_file := BytesIO(), np.array([None]))
    with pytest.raises(ValueError, match="allow_pickle"):
        load_model(replace_members(model_file, {"0.npy": array_file.getvalue()}))


def test_damaged_file_is_rejected(model_file):
    data = model_file.getvalue()
    index = data.index(POINTS[5].tobytes())
    altered = data[:index] + bytes(8) + data[index + 8 :]
    for content in b"", data[:-50], altered, pickle.dumps(fastdpc.DPC()):
        with pytest.raises(ValueError, match="as a fastdpc model"):
            load_model(BytesIO(content))
