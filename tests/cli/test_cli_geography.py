"""With haversine, coordinates are in degrees, and distances in kilometres or metres."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import haversine_distances
from support.tables import POINTS

from fastdpc.model_file import load_model

#: Three towns of about 1 km, at 0.2 degrees (over 14 km) from each other.
TOWNS = pd.DataFrame(POINTS / 100 + [50, 8], columns=["lat", "lon"])
COMMAND = "cluster in.csv --metric haversine"


@pytest.fixture(autouse=True)
def _write_input(tmp_path):
    TOWNS.to_csv(tmp_path / "in.csv", index=False)


@pytest.mark.parametrize(("min_delta", "count"), [("10km", 3), ("10000m", 3), ("19km", 2)])
def test_distance_options_take_units(run_cli, min_delta, count):
    summary = run_cli(f"{COMMAND} -m dpc --cutoff 1500m --min-delta {min_delta}").stdout
    assert "Cutoff: 1.5 km" in summary
    assert f"Clusters: {count}\n" in summary


@pytest.mark.parametrize("option", ["--cutoff", "--min-delta"])
@pytest.mark.parametrize("value", ["5", "5mi", "-5km"])
def test_distance_without_unit_is_rejected(run_cli, option, value):
    assert run_cli(f"{COMMAND} -m dpc {option}={value}").has_error(option, "5km", exit_code=2)


@pytest.mark.parametrize(("text", "kilometres"), [("1.5km", 1.5), ("800m", 0.8)])
def test_max_radius_takes_units(run_cli, text, kilometres):
    run_cli(f"{COMMAND} --max-radius {text} --save-model m")
    model, points = load_model("m").estimator, np.radians(TOWNS.to_numpy())
    distances = haversine_distances(points, points[model.center_indices_]) * 6371.0088
    radius = distances[np.arange(len(points)), model.labels_].max()
    assert kilometres / 2 < radius <= kilometres
    assert run_cli(f"{COMMAND} --max-radius 5").has_error("--max-radius", "5km", exit_code=2)


def test_coordinates_in_radians_require_option(run_cli):
    expected = run_cli(f"{COMMAND} --save-model model").stdout
    np.radians(TOWNS).to_csv("in.csv", index=False)
    assert run_cli(COMMAND).has_error("--angle-unit")
    assert run_cli("predict model in.csv").has_error("radians")
    summary = run_cli(f"{COMMAND} --angle-unit radians").stdout
    medians = re.compile(r"(high|low) (lat|lon): .*")  # these are in the input's unit
    assert medians.sub("", summary) == medians.sub("", expected)


def test_missing_coordinate_is_not_imputed(run_cli):
    Path("in.csv").write_text(TOWNS.to_csv(index=False) + "50.1,\n")
    assert run_cli(f"{COMMAND} -o -").stdout.endswith("\n50.1,,\n")


def test_max_distance_is_in_kilometres(run_cli):
    run_cli(f"{COMMAND} --save-model model")
    latitude, longitude = TOWNS.loc[TOWNS["lat"].idxmax()]
    new = pd.DataFrame({"lon": [longitude], "lat": [latitude + 1]})  # 111.2 km from the nearest
    new.to_csv("new.csv", index=False)
    for kilometres, is_noise in (111, True), (112, False):
        output = run_cli(f"predict model new.csv -o - --max-distance {kilometres}km").stdout
        assert output.endswith(",-1\n") == is_noise
        assert (load_model("model").predict(new, kilometres) == -1) == is_noise


def test_help_and_plot_state_units(run_cli):
    text = " ".join(run_cli("cluster --method dpc --help").stdout.split())
    assert "in radians" not in text
    assert "as in 5km" in text
    run_cli(f"{COMMAND} --plot out.svg")
    assert "δ (km)" in Path("out.svg").read_text(encoding="utf-8")


def test_coordinates_are_selected_by_name(run_cli):
    towns = TOWNS.set_axis(["Latitude (°N)", "gps_lng"], axis=1).iloc[:, ::-1]
    towns.assign(population=np.arange(120) ** 2, plat=1.5).to_csv("in.csv", index=False)
    summary = run_cli(COMMAND).stdout
    assert "Columns used: Latitude (°N), gps_lng\n" in summary
    assert "Left out (not a coordinate): population, plat\n" in summary
    assert "Clusters: 3\n" in summary
