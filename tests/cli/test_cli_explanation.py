"""The cluster table, layers, added columns and report of `fastdpc cluster`."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.reports import make_nested_blobs, parse_report_data

from fastdpc import AutoDPC

POINTS = make_nested_blobs()
FRAME = pd.DataFrame(POINTS, columns=["x", "y"])
ADD_COLUMNS = "--scale none --add-columns noise,outlier-score,layers"


@pytest.fixture(scope="module")
def model():
    model = AutoDPC().fit(POINTS)
    assert len(model.layers_) > 1
    return model


@pytest.fixture(scope="module")
def expected_frame(model):
    return FRAME.assign(
        cluster=model.labels_,
        cluster_noise=model.halo_.astype(int),
        cluster_outlier_score=model.outlier_scores_.round(4),
        **{f"cluster_layer_{index}": layer.labels for index, layer in enumerate(model.layers_)},
    )


def test_summary_describes_clusters_and_layers(run_cli, model):
    FRAME.to_csv("in.csv", index=False)
    lines = [line.split() for line in run_cli("cluster in.csv --scale none").stdout.splitlines()]
    for cluster, score in enumerate(model.cluster_scores_):
        size = (model.labels_ == cluster).sum()
        assert [f"{cluster}", f"{size}", f"{size / 900:.1%}", f"{score:.2f}"] in [
            w[:4] for w in lines
        ]
    for index, layer in enumerate(model.layers_):
        marker = ["selected"] * (layer.n_clusters == model.n_clusters_)
        assert [f"{index}", f"{layer.n_clusters}", f"{layer.score:.2f}", *marker] in lines


def test_summary_uses_input_units(run_cli):
    incomes = np.where(POINTS[:, 0] > 30, 90_000, 20_000) + 100 * POINTS[:, 1]
    FRAME.assign(x=incomes).to_csv("in.csv", index=False)
    summary = run_cli("cluster in.csv --scale standard -k 2").stdout
    assert f"high x: {np.median(incomes[POINTS[:, 0] > 30]):.0f} (all" in summary


def test_layer_sets_labels_report_and_saved_model(run_cli, model):
    FRAME.to_csv("in.csv", index=False)
    index = next(
        i for i, layer in enumerate(model.layers_) if layer.n_clusters != model.n_clusters_
    )
    run_cli(f"cluster in.csv --scale none --layer {index} -o a.csv --save-model m --report r.html")
    run_cli("predict m in.csv -o b.csv")
    for name in "a.csv", "b.csv":
        assert pd.read_csv(name)["cluster"].tolist() == model.layers_[index].labels.tolist()
    assert parse_report_data(Path("r.html").read_bytes())["selectedLayer"] == index


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("csv", "csv"),
        ("csv", "xlsx"),
        ("csv", "parquet"),
        ("xlsx", "xlsx"),
        ("parquet", "parquet"),
        ("parquet", "csv"),
    ],
)
def test_added_columns_are_written(run_cli, expected_frame, source, target):
    getattr(FRAME, f"to_{source.replace('xlsx', 'excel')}")(f"in.{source}", index=False)
    assert run_cli(f"cluster in.{source} {ADD_COLUMNS} -o out.{target}").exit_code == 0
    read_workbook = partial(pd.read_excel, engine="calamine")
    read = read_workbook if target == "xlsx" else getattr(pd, f"read_{target}")
    actual = read(f"out.{target}")
    pd.testing.assert_frame_equal(actual, expected_frame)


@pytest.mark.parametrize("sep", [";", ","])
def test_added_columns_use_decimal_comma(run_cli, expected_frame, sep):
    FRAME.to_csv("in.csv", index=False, sep=sep, decimal=",")
    run_cli(f"cluster in.csv {ADD_COLUMNS} --decimal , -o out.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv", sep=sep, decimal=","), expected_frame)


def test_skipped_row_has_empty_columns_and_is_not_in_report(run_cli):
    frame = FRAME.assign(name=[f"item {index}" for index in range(900)])
    frame.loc[1, "x"] = np.nan
    frame.to_csv("in.csv", index=False)
    run_cli(f"cluster in.csv {ADD_COLUMNS} --missing skip -o out.csv --report out.html")
    added = pd.read_csv("out.csv").filter(like="cluster")
    assert added.isna().sum(axis=1)[:3].tolist() == [0, added.shape[1], 0]
    data = parse_report_data(Path("out.html").read_bytes())
    assert data["rowNumbers"][:2] == [2, 4]
    assert data["columns"][0]["cells"][:2] == ["item 0", "item 2"]


def test_label_noise_flag_labels_outlier(run_cli):
    FRAME.mask(FRAME.index.to_series() == 0, 30, axis=0).to_csv("in.csv", index=False)
    summary = run_cli("cluster --label-noise in.csv --scale none -o a.csv --save-model m").stdout
    run_cli("predict m in.csv -o b.csv")
    labels = pd.read_csv("a.csv")["cluster"]
    assert labels[0] == -1
    assert f"noise, -1 {(labels == -1).sum():>11}" in summary
    assert pd.read_csv("b.csv")["cluster"].equals(labels)


def test_distance_list_has_report(run_cli):
    pairs = [(i, j) for j in range(40) for i in range(j)]
    rows = [(i + 1, j + 1, np.linalg.norm(POINTS[i] - POINTS[j])) for i, j in pairs]
    np.savetxt("in.dat", rows, "%d %d %.4f")
    run_cli("cluster in.dat -k 2 -o out.csv --add-columns noise --report out.html")
    data = parse_report_data(Path("out.html").read_bytes())
    labels = data["layers"][data["selectedLayer"]]["labels"]
    assert labels == pd.read_csv("out.csv")["cluster"].tolist()


@pytest.mark.parametrize(
    ("options", "message", "exit_code"),
    [
        ("--layer 7", "--layer 7 is out of range", 1),
        ("--layer 0 --max-radius 5", "--layer and --max-radius", 2),
        ("--max-radius 5km", "requires --metric haversine", 2),
        ("--layer 0 -m dpc", "DPC does not support --layer", 2),
        ("-o o.csv --add-columns outlier-score -m dpc", "--add-columns outlier-score", 2),
        ("-o o.csv --add-columns size", "'size' is not one of", 2),
        ("-o o.csv --add-columns noise", "'cluster_noise' already exists", 1),
        ("--add-columns noise", "requires --output", 2),
        ("--report in.csv", "must end in .html", 2),
    ],
)
def test_invalid_option_is_named(run_cli, options, message, exit_code):
    FRAME.assign(cluster_noise="").to_csv("in.csv", index=False)
    assert run_cli(f"cluster in.csv {options}").has_error(message, exit_code=exit_code)
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("label_column", ["cluster", "Run 1"])
def test_added_columns_are_not_features_of_a_later_fit(run_cli, model, suffix, label_column):
    FRAME.to_csv("in.csv", index=False)
    run_cli(f"cluster in.csv {ADD_COLUMNS} -o a.{suffix} --label-column", label_column)
    result = run_cli(f"cluster a.{suffix} --scale none -o b.csv --label-column second")
    assert "Columns used: x, y\n" in result.stdout
    assert f"Left out (earlier result): {label_column}, {label_column}_noise" in result.stdout
    assert pd.read_csv("b.csv")["second"].tolist() == model.labels_.tolist()


@pytest.mark.parametrize(("fan_offset", "noise_scale"), [(0, 0.5), (0.5, 1)])
def test_measurements_named_like_added_columns_are_features(run_cli, fan_offset, noise_scale):
    rows = np.arange(len(FRAME))
    frame = FRAME.assign(fan=rows % 3 + fan_offset, fan_noise=rows % 2 * noise_scale)
    frame.to_csv("in.csv", index=False)
    assert "Columns used: x, y, fan, fan_noise\n" in run_cli("cluster in.csv").stdout


@pytest.mark.parametrize(
    ("name", "options"),
    [("Cluster2", ""), ("customer_segment", ""), ("tier", "--label-column tier")],
)
def test_label_column_is_not_feature_of_a_later_fit(run_cli, name, options):
    FRAME.to_csv("in.csv", index=False)
    run_cli(f"cluster in.csv -o a.csv --label-column {name}")
    assert "Columns used: x, y\n" in run_cli(f"cluster a.csv {options}").stdout


def test_summary_lists_no_layers_with_max_radius(run_cli):
    FRAME.to_csv("in.csv", index=False)
    assert "--layer" in run_cli("cluster in.csv --scale none").stdout
    result = run_cli("cluster in.csv --scale none --max-radius 3")
    assert result.exit_code == 0
    assert "--layer" not in result.stdout
