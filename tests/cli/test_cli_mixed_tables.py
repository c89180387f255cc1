"""Tables of amounts, counts, flags, categories and empty cells are clustered without options."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import minmax_scale, robust_scale, scale
from support.tables import POINTS, TRUE_LABELS, add_column, make_customers

from fastdpc._table.encoder import TableEncoder


@pytest.fixture
def cluster_frame(run_cli):
    def cluster_frame(frame, options="", suffix="csv"):
        write = {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[suffix]
        write(f"in.{suffix}", index=False)
        result = run_cli(f"cluster in.{suffix} -o out.csv {options}")
        assert result.exit_code == 0, result.stderr
        return pd.read_csv("out.csv")["cluster"].to_numpy(), result.stdout

    return cluster_frame


@pytest.mark.parametrize(
    ("row_count", "suffix"), [(300, "xlsx"), (2000, "parquet"), (10_000, "csv")]
)
def test_discrete_columns_do_not_split_segments(cluster_frame, row_count, suffix):
    frame, segments = make_customers(row_count)
    labels, _ = cluster_frame(frame, suffix=suffix)
    assert labels.max() == 3
    assert adjusted_rand_score(labels, segments) > 0.9


def test_gap_in_count_column_separates_clusters(cluster_frame):
    rng, segments = np.random.default_rng(0), np.arange(1000) % 2
    frame = pd.DataFrame({"age": rng.normal(40, 9, 1000), "orders": rng.poisson(2 + 25 * segments)})
    assert adjusted_rand_score(cluster_frame(frame)[0], segments) > 0.95


def test_categories_contribute_to_labels(cluster_frame):
    rng, segments = np.random.default_rng(0), np.arange(1000) % 2
    answers = {f"q{i}": np.where(segments == (rng.random(1000) < 0.97), "y", "n") for i in range(8)}
    frame = pd.DataFrame({"cost": rng.normal(500, 50, 1000), "age": rng.normal(40, 2, 1000)})
    assert adjusted_rand_score(cluster_frame(frame.assign(**answers))[0], segments) > 0.9


def test_labels_are_independent_of_order_and_duplicates_agree(cluster_frame):
    frame, _ = make_customers(1200)
    frame = pd.concat([frame, frame[:100]])
    labels, _ = cluster_frame(frame, "-k 20")
    assert_array_equal(labels[:100], labels[-100:])
    assert_array_equal(cluster_frame(frame.iloc[::-1, ::-1], "-k 20")[0], labels[::-1])


def test_summary_states_steps_of_each_column(cluster_frame):
    frame, segments = make_customers(400)
    frame = frame.dropna(subset=frame.columns[1:]).assign(name=lambda f: "n" + f.index.astype(str))
    frame["label"] = np.take(list("abcd"), segments[frame.index])
    _, summary = cluster_frame(frame)
    assert summary.splitlines()[1:10] == [
        "Columns used: income, spend, visits, member, region",
        "Left out (text): name",
        "Left out (class label): label",
        "Scale: mixed",
        f"  income: standardised; {frame['income'].isna().sum()} missing, imputed from the "
        "nearest row",
        "  spend: standardised",
        "  visits: dithered by ±0.5; standardised",
        "  member: 2 values, encoded as 0 and 1; dithered, low weight",
        "  region: 4 categories, one-hot encoded; dithered, low weight",
    ]


def test_skewed_amounts_get_log_scale(cluster_frame):
    frame = pd.DataFrame({"amount": np.exp(POINTS[:, 0] / 2 + POINTS[:, 1]), "y": POINTS[:, 1]})
    labels, summary = cluster_frame(frame)
    assert "amount: log scale; standardised" in summary
    assert adjusted_rand_score(labels, TRUE_LABELS) == 1


def test_integer_amounts_in_first_column_are_not_identifiers(cluster_frame):
    frame, _ = make_customers(400)
    for table in frame.rename(columns={"income": "Umsatz"}), frame.drop_duplicates("income"):
        assert f"Columns used: {table.columns[0]}, spend" in cluster_frame(table)[1]


def test_coordinates_keep_their_units(run_cli):
    Path("in.csv").write_text(add_column("colour", ["red", "blue"] * 60))
    summary = run_cli("cluster in.csv").stdout
    assert "Left out (text): colour" in summary
    assert "Scale" not in summary


@pytest.mark.parametrize("cells", [[""] * 31, ["low"]])
def test_many_empty_cells_or_a_word_require_option(run_cli, cells):
    Path("in.csv").write_text(add_column("z", [*POINTS[len(cells) :, 0], *cells]))
    assert run_cli("cluster in.csv").has_error("Column z", "--missing")
    assert run_cli("cluster in.csv --missing nearest").exit_code == 0


@pytest.mark.parametrize(
    ("name", "reference"), [("standard", scale), ("minmax", minmax_scale), ("robust", robust_scale)]
)
def test_scaling_matches_scikit_learn(name, reference):
    X = np.column_stack([POINTS, TRUE_LABELS > 0, np.full(120, 7)])
    points = TableEncoder(name, "stop", list("abcd")).fit_transform(X)
    assert_allclose(points, reference(X), atol=1e-12)


def test_summary_keeps_spelling_of_categories(cluster_frame):
    frame, segments = make_customers(400)
    plans = np.take(["PRO", "Basic", "Family Plus", "Trial"], segments)
    assert "plan = PRO: " in cluster_frame(frame.assign(plan=plans))[1]
