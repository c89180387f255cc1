"""Time the command against a pandas script, and time the plots, on 1,000,000 rows."""

import csv
import subprocess
import sys
import tempfile
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import fastdpc

from .data import make_mixture
from .measure import measure_min_time, print_table

_BASELINE_SCRIPT = (
    "import sys, pandas, fastdpc; fastdpc.AutoDPC().fit(pandas.read_csv(sys.argv[1]))"
)


def run_python(*args):
    subprocess.run([sys.executable, *map(str, args)], check=True, stdout=subprocess.DEVNULL)


def time_commands(X, labels, directory):
    source, output = directory / "points.csv", directory / "clustered.csv"
    quoted, frame = directory / "quoted.csv", pd.DataFrame(X, columns=["x", "y"])
    frame.to_csv(source, index=False)
    frame.to_csv(quoted, index=False, quoting=csv.QUOTE_ALL)
    command = ["-m", "fastdpc", "cluster", source]
    workbook, added_columns = directory / "sample.xlsx", "noise,outlier-score,layers"
    frame[:100_000].to_excel(workbook, index=False)
    jobs = {
        "Import, pandas.read_csv and fit": ["-c", _BASELINE_SCRIPT, source],
        "fastdpc cluster": command,
        "fastdpc cluster, every field quoted": [*command[:-1], quoted],
        "fastdpc cluster -o": [*command, "-o", output],
        "fastdpc cluster -o --plot": [*command, "-o", output, "--plot", directory / "clusters.png"],
        "fastdpc cluster -o, as xlsx": [*command, "-o", directory / "clustered.xlsx"],
        "fastdpc cluster -o --add-columns, all three": [
            *command,
            "-o",
            output,
            "--add-columns",
            added_columns,
        ],
        "fastdpc cluster --report": [*command, "--report", directory / "report.html"],
        "fastdpc cluster --max-radius 3": [*command, "--max-radius", 3],
        "fastdpc cluster --save-model": [*command, "--save-model", directory / "model"],
        "fastdpc predict": ["-m", "fastdpc", "predict", directory / "model", source],
        "fastdpc cluster -o, xlsx to xlsx, 100,000 rows": [
            *command[:-1],
            workbook,
            "-o",
            directory / "clustered.xlsx",
        ],
        "fastdpc cluster --help": ["-m", "fastdpc", "cluster", "--help"],
    }
    seconds = {name: measure_min_time(partial(run_python, *args))[0] for name, args in jobs.items()}
    np.testing.assert_array_equal(pd.read_csv(output)["cluster"], labels)
    baseline = next(iter(seconds.values()))
    return [(name, time, time / baseline) for name, time in seconds.items()]


def render_plot(function, *args):
    figure = Figure()
    function(*args, ax=figure.subplots())
    figure.savefig(BytesIO(), format="png")


def main():
    X, _ = make_mixture(1_000_000, 2, seed=7)
    model = fastdpc.AutoDPC().fit(X)
    with tempfile.TemporaryDirectory() as directory:
        rows = time_commands(X, model.labels_, Path(directory))
    print_table(["1,000,000 × 2 CSV, in a new process", "Seconds", "Ratio"], rows)

    plots = {
        "clusters": (model, X),
        "decision_graph": (model,),
        "gamma": (model,),
        "hierarchy": (model,),
        "wavelet_grid": (fastdpc.WaveCluster().fit(X),),
    }
    print_table(
        ["1,000,000 rows, drawn and saved as PNG", "Seconds"],
        (
            (
                name,
                measure_min_time(
                    partial(render_plot, getattr(fastdpc.plot, name), *args), repeats=1
                )[0],
            )
            for name, args in plots.items()
        ),
    )


if __name__ == "__main__":
    main()
