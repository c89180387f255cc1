"""`fastdpc predict` applies the columns, preprocessing and clusters of a saved model."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score
from support.tables import CSV_ROWS, CSV_TEXT, POINTS, add_column, make_customers

import fastdpc
from fastdpc.model_file import load_model, save_model

CUSTOMERS, _ = make_customers(400)


@pytest.fixture
def fit_labels(run_cli):
    def fit_labels(table, options=""):
        Path("in.csv").write_text(table if isinstance(table, str) else table.to_csv(index=False))
        result = run_cli(f"cluster in.csv -o fit.csv --save-model model {options}")
        assert result.exit_code == 0, result.stderr
        return pd.read_csv("fit.csv").iloc[:, -1].to_numpy()

    return fit_labels


@pytest.fixture
def predict_labels(run_cli):
    def predict_labels(frame, options=""):
        frame.to_csv("new.csv", index=False)
        result = run_cli(f"predict model new.csv -o out.csv {options}")
        assert result.exit_code == 0, result.stderr
        return pd.read_csv("out.csv")["cluster"].to_numpy()

    return predict_labels


@pytest.mark.parametrize(
    "options",
    [
        "-k 20",
        "-m dpc -k 9 --scale robust --missing median",
        "-m snndpc --scale minmax --missing skip -c spend,region,income",
        "-m wavecluster -c income,spend",
        "-c region,member",
        "-c region",
    ],
)
def test_training_rows_get_fitted_labels(fit_labels, predict_labels, options):
    expected = fit_labels(CUSTOMERS, options)
    reordered = CUSTOMERS.iloc[::-3, ::-1].assign(extra=1.5).rename(columns=str.upper)
    assert_array_equal(predict_labels(reordered), expected[::-3])
    assert_array_equal(predict_labels(CUSTOMERS[:1]), expected[:1])


def test_new_rows_get_their_segments(fit_labels, predict_labels):
    fit_labels(CUSTOMERS.dropna())
    frame, segments = make_customers(400, seed=1)
    assert adjusted_rand_score(segments, predict_labels(frame)) > 0.9


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv, lambda p: pa.table(pd.read_csv(p))])
def test_python_model_matches_command(fit_labels, read):
    expected = fit_labels(CUSTOMERS, "-k 20")
    assert_array_equal(load_model("model").predict(read("in.csv")), expected)


def test_column_errors_name_the_columns(run_cli, fit_labels):
    fit_labels(CUSTOMERS)
    renamed = CUSTOMERS.drop(columns="region").rename(columns={"spend": "spent"})
    with pytest.raises(ValueError, match="'spend', 'region'"):
        load_model("model").predict(renamed)
    for frame, message in [
        (renamed, "['spend', 'region']. If they were renamed, the other columns are ['spent']"),
        (pd.concat([CUSTOMERS, CUSTOMERS["visits"]], axis=1), "name(s) ['visits']"),
        (CUSTOMERS.assign(spend="high"), "spend has 'high' in line 2"),
        (CUSTOMERS.assign(spend="5%"), "['spend'] have a % sign"),
    ]:
        frame.to_csv("new.csv", index=False)
        assert run_cli("predict model new.csv").has_error("new.csv", message)


@pytest.mark.filterwarnings("always")
def test_unknown_category_warns(run_cli, fit_labels):
    fit_labels(CUSTOMERS)
    CUSTOMERS.replace({"North": "Centre", "South": " SOUTH"}).to_csv("new.csv", index=False)
    result = run_cli("predict model new.csv")
    assert result.has_error("warning", "region", "['Centre']", exit_code=0)


def test_unnamed_columns_require_same_count(run_cli, fit_labels):
    fit_labels("\n".join(CSV_ROWS))
    assert run_cli("predict model in.csv -o -").stdout == Path("fit.csv").read_text()
    Path("new.csv").write_text(add_column(None, POINTS[:, 0], prepend=True))
    assert run_cli("predict model new.csv").has_error("2 unnamed columns", "has 3")


def test_max_distance_labels_far_rows_as_noise(fit_labels, predict_labels):
    label = fit_labels(CSV_TEXT)[0]
    frame = pd.DataFrame([POINTS[0], [99, 99]], columns=["x", "y"])
    assert predict_labels(frame, "--max-distance 5").tolist() == [label, -1]


def test_estimator_saved_from_python_predicts(predict_labels):
    frame = pd.DataFrame(POINTS, columns=["x", "y"])
    for X, table in (frame, frame[["y", "x"]]), (POINTS, frame):
        save_model(model := fastdpc.AutoDPC().fit(X), "model")
        assert_array_equal(predict_labels(table), model.labels_)


def test_invalid_paths_are_rejected(run_cli, fit_labels):
    fit_labels(CSV_TEXT)
    assert run_cli("predict in.csv model").has_error("in.csv", "as a fastdpc model")
    assert run_cli("predict model in.csv -o model").has_error("is the input", exit_code=2)
    assert run_cli("cluster in.csv --save-model in.csv").has_error("is the input", exit_code=2)
    assert run_cli("cluster in.csv --save-model a -o ./a").has_error("different", exit_code=2)


@pytest.mark.parametrize(("options", "labeled_count"), [("", 2), ("--missing median", 4)])
def test_mostly_empty_rows_get_no_label(fit_labels, predict_labels, options, labeled_count):
    fit_labels(CUSTOMERS, options)
    # Row i lacks the first i + 1 of the 5 features.
    frame = CUSTOMERS.dropna()[:5].mask(np.tri(5, dtype=bool)).assign(name="a")
    expected = np.arange(5) >= labeled_count
    assert_array_equal(np.isnan(predict_labels(frame)), expected)
    assert_array_equal(load_model("model").predict(frame) == -1, expected)


def test_python_model_rejects_unnamed_columns(fit_labels):
    fit_labels(CSV_TEXT)
    with pytest.raises(TypeError, match=r"columns \['x', 'y'\], not ndarray"):
        load_model("model").predict(POINTS)
