"""Every example command in the manual succeeds."""

import glob
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.tables import CSV_TEXT, POINTS, make_customers

MANUAL = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("command_line", re.findall(r"^fastdpc (.+)", MANUAL, re.MULTILINE))
def test_manual_example_succeeds(run_cli, command_line):
    Path("points.csv").write_text(CSV_TEXT)
    for name in "customers.csv", "new_customers.csv":
        make_customers(200)[0].to_csv(name, index=False)
    np.savetxt("towns.csv", POINTS / 10 + 40, delimiter=",", header="lat,lon", comments="")
    if command_line.startswith("predict"):
        run_cli("cluster customers.csv --save-model segments.fastdpc")
    Path("trips").mkdir()
    pd.DataFrame(POINTS, columns=["x", "y"]).to_parquet("trips/0.parquet")
    Path("recordings").mkdir()
    for name, samples in enumerate(np.random.default_rng(0).normal(size=(6, 256))):
        np.savetxt(f"recordings/{name}.txt", samples)
    result = run_cli(
        "", *(arg for pattern in command_line.split() for arg in glob.glob(pattern) or [pattern])
    )
    assert (result.exit_code, result.stderr) == (0, "")
