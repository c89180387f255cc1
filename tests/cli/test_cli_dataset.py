"""`fastdpc cluster` on a directory or glob of Parquet files."""

from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support.dask_setup import start_local_client
from support.strategies import generate_three_blobs

from fastdpc import AutoDPC

X = generate_three_blobs()[0]
FRAME = pd.DataFrame({"id": np.arange(450), "x": X[:, 0], "y": X[:, 1], "w": np.arange(450) % 4})


@pytest.fixture(autouse=True)
def _write_dataset(run_cli):
    Path("points/day=2").mkdir(parents=True)
    FRAME[:100].to_parquet("points/a.parquet", index=False)
    FRAME[:0].to_parquet("points/b.parquet", index=False)
    FRAME[100:].to_parquet("points/day=2/c.parquet", index=False, row_group_size=100)
    Path("points/_SUCCESS").touch()


def read_output():
    paths = sorted(Path("out").rglob("*.parquet"))
    return [path.as_posix() for path in paths], pd.concat(
        map(pd.read_parquet, paths), ignore_index=True
    )


def test_directory_is_written_as_labelled_pieces(run_cli, monkeypatch):
    monkeypatch.setattr("fastdpc.cli.parquet_dataset._MAX_PIECE_VALUES", 800)
    result = run_cli("cluster points -o out --weights w")
    assert "Rows: 450\nColumns used: x, y\n" in result.stdout
    names, frame = read_output()
    assert names == ["out/a.parquet", "out/day=2/c-00000.parquet", "out/day=2/c-00001.parquet"]
    assert frame.drop(columns="cluster").equals(FRAME)
    assert_array_equal(frame["cluster"], AutoDPC().fit(X, sample_weight=FRAME["w"]).labels_)


def test_glob_on_scheduler_shows_progress(run_cli, monkeypatch):
    monkeypatch.setattr("fastdpc.cli.methods.sys", Mock(**{"stderr.isatty.return_value": True}))
    with start_local_client(n_workers=1, processes=False, protocol="tcp://") as client:
        result = run_cli(
            f"cluster points/*.parquet -o out -c x,y --scheduler {client.scheduler.address}"
        )
        assert "write_piece" in client.cluster.scheduler.task_prefixes
    assert "Labels: 100%" in result.stderr
    assert "Writing: 100%" in result.stderr
    assert_array_equal(read_output()[1]["cluster"], AutoDPC().fit_predict(X[:100]))


def test_missing_value_error_names_file_and_row(run_cli):
    FRAME.assign(y=FRAME["y"].mask(FRAME["id"] == 6)).to_parquet("points/b.parquet", index=False)
    assert run_cli("cluster points -o out -c x,y").has_error(
        "b.parquet: Column y has None in row 7"
    )
    assert sorted(Path().iterdir()) == [Path("points")]


@pytest.mark.parametrize(
    ("arguments", "message", "exit_code"),
    [
        ("points --plot a.png", "--plot requires a single file", 2),
        ("points -o points/out", "new directory outside the input", 2),
        ("points -o out --label-column x", "A column is named x", 1),
        ("other/*", "has no .parquet file", 1),
        ("points -c x,y --method snndpc", "SNNDPC needs all rows", 1),
    ],
)
def test_unsupported_dataset_job_is_an_error(run_cli, arguments, message, exit_code):
    assert run_cli(f"cluster {arguments}").has_error(message, exit_code=exit_code)
