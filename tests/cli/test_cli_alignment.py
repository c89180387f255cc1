"""One state is one cluster, whatever the channel order and the sampling rate of its files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.signal import decimate
from support.recordings import generate_tones, record_tone

from fastdpc.cli.options import TableOptions
from fastdpc.cli.recording_options import RecordingOptions
from fastdpc.cli.recordings import read_recordings
from fastdpc.cli.recordings.resampling import resample_signals

C3, C4 = record_tone(10, 250), record_tone(40, 250, seed=1)
TIMES = np.arange(1024) / 256
TIMESTAMPS = pd.Timestamp("2024-05-01 09:59:58") + pd.to_timedelta(TIMES, "s")


def write_csv(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)


def write_timed_csv(path, samples, rate):
    write_csv(path, time=np.arange(len(samples)) / rate, C3=samples)


def get_clusters_by_file(run_cli, arguments):
    result = run_cli(f"signals -o out.csv {arguments}")
    assert result.exit_code == 0, result.stderr
    return pd.read_csv("out.csv").groupby("file", sort=False)["cluster"].agg(set).tolist()


def read_recording(path, columns=(), exclude=(), **options):
    table_options = TableOptions(columns=columns, exclude=exclude)
    return read_recordings(str(path), table_options, RecordingOptions("channels", **options))[0]


def test_channels_are_matched_by_name(run_cli):
    write_csv("a.csv", C3=C3[:5000], C4=C4[:5000])
    write_csv("b.csv", c4=C4[5000:], c3=C3[5000:])
    arguments = "a.csv b.csv --layout channels --segment 250"
    assert get_clusters_by_file(run_cli, arguments) == [{0}, {0}]
    first, second = get_clusters_by_file(run_cli, f"{arguments} --match-channels position")
    assert first.isdisjoint(second)


@pytest.mark.parametrize(
    ("headers", "message"),
    [
        (["C3,C4", "C3,Cz"], "1.csv has no channel C4, which 0.csv has"),
        (["C3,C4", "C3,C4,Cz"], "0.csv has no channel Cz, which 1.csv has"),
        (["C3,C3,C4", "C3,C4,C3"], "not unique"),
        (["C3,C4", "C4,C3", ""], "2.csv has no channel names"),
    ],
)
def test_unmatched_channels_are_error(run_cli, headers, message):
    for index, header in enumerate(headers):
        matrix = C3[:600].reshape(-1, header.count(",") + 1 if header else 2)[:200]
        np.savetxt(f"{index}.csv", matrix, delimiter=",", header=header, comments="")
    paths = [f"{index}.csv" for index in range(len(headers))]
    assert run_cli("signals --layout channels", *paths).has_error(message)


@pytest.mark.parametrize("high_rate", [256, 500, 1000])
def test_rates_are_resampled_to_lowest(run_cli, high_rate):
    write_timed_csv("a.csv", C3, 250)
    write_timed_csv("b.csv", record_tone(10, high_rate, seed=2), high_rate)
    write_timed_csv("c.csv", record_tone(20, high_rate, seed=3), high_rate)
    first, second, third = get_clusters_by_file(run_cli, "a.csv b.csv c.csv --segment 1s")
    assert first == second == {0, 1} - third
    starts = pd.read_csv("out.csv").query("file == 'b.csv'")["start"]
    assert starts.tolist() == list(range(0, 40 * high_rate, high_rate))


def test_recorder_filter_does_not_split_state(run_cli):
    write_timed_csv("a.csv", decimate(record_tone(10, 500), 2), 250)
    write_timed_csv("b.csv", record_tone(10, 500, seed=2), 500)
    assert get_clusters_by_file(run_cli, "a.csv b.csv --segment 2s") == [{0}, {0}]


@pytest.mark.parametrize("high_rate", [300, 360, 400, 441, 500, 1000])
def test_recorder_aliasing_does_not_split_state(run_cli, high_rate):
    for name, frequency, rate in ("a", 10, 250), ("b", 10, high_rate), ("c", 20, high_rate):
        write_timed_csv(f"{name}.csv", generate_tones([frequency] * 40 * rate, rate, rate), rate)
    first, second, third = get_clusters_by_file(run_cli, "a.csv b.csv c.csv --segment 2s")
    assert first == second == {0, 1} - third


def test_constant_date_column_is_not_time_axis(tmp_path):
    write_csv(tmp_path / "in.csv", date="2024-05-01", offset=TIMES, C3=C3[:1024])
    recording = read_recording(tmp_path / "in.csv")
    assert (recording.rate, recording.channel_names) == (256, ["C3"])


def test_equal_durations_need_no_segment(run_cli):
    write_timed_csv("a.csv", C3[:1001], 250)
    write_timed_csv("b.csv", record_tone(10, 500)[:2001], 500)
    assert "Resampled to 250 Hz" in run_cli("signals a.csv b.csv").stdout


def test_resampling_preserves_tone_and_drift():
    def sample_signal(rate):
        times = np.arange(4 * rate) / rate
        return np.sin(2 * np.pi * 90.3 * times) + 100 * times

    resampled = resample_signals(sample_signal(500), 1000)
    np.testing.assert_allclose(resampled[50:-50], sample_signal(250)[50:-50], atol=0.01)


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("t", TIMES),
        ("", TIMES + 1.7e9),
        ("time", TIMES.round(2)),
        ("Time (ms)", (TIMES * 1000).astype(int)),
        ("timeUs", TIMES * 1e6),
        ("Time [µs]", TIMES * 1e6),
        ("timestamp_ns", (TIMES * 1e9).astype(int) + 1_700_000_000 * 10**9),
        ("minutes", TIMES / 60),
        ("when", TIMESTAMPS),
        ("when", TIMESTAMPS.tz_localize("Europe/Paris")),
        ("clock", TIMESTAMPS.time),
        ("midnight", (TIMESTAMPS + pd.Timedelta(hours=14)).strftime("%d.%m.%Y %H:%M:%S,%f")),
        ("1 PM", (TIMESTAMPS + pd.Timedelta(hours=3)).strftime("%m/%d/%Y %I:%M:%S.%f %p")),
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_time_column_gives_rate(tmp_path, name, times, suffix):
    frame = pd.DataFrame({name: times, "C3": C3[:1024]})
    write_frame = frame.to_csv if suffix == ".csv" else frame.to_parquet
    write_frame(tmp_path / f"in{suffix}", index=False)
    recording = read_recording(tmp_path / f"in{suffix}")
    assert (recording.rate, recording.channel_names) == (256, ["C3"])


@pytest.mark.parametrize("selection", [{}, {"columns": ("C3",)}, {"exclude": ("time_ms",)}])
def test_time_column_is_read_in_any_position_and_selection(tmp_path, selection):
    write_csv(tmp_path / "in.csv", index=range(1024), C3=C3[:1024], time_ms=range(1024))
    recording = read_recording(tmp_path / "in.csv", **selection)
    assert (recording.rate, recording.channel_names) == (1000, ["C3"])


def test_resetting_time_column_is_not_channel(run_cli):
    write_csv("in.csv", t=TIMES % 2, C3=C3[:1024])
    assert run_cli("timeline in.csv").has_error("Time column t decreases in line 514")


def test_temperature_named_t_is_channel(tmp_path):
    write_csv(tmp_path / "in.csv", T=C3, C4=C4)
    recording = read_recording(tmp_path / "in.csv")
    assert (recording.rate, recording.channel_names) == (None, ["T", "C4"])


def test_arrays_give_rate(tmp_path):
    np.save(tmp_path / "a.npy", np.column_stack([TIMES, C3[:1024]]))
    savemat(tmp_path / "b.mat", {"t": TIMES, "x": C3[:1024]})
    savemat(tmp_path / "c.mat", {"Fs": 1, "eeg": {"srate": 256, "data": C3[:1024]}})
    for path in tmp_path.iterdir():
        recording = read_recording(path)
        assert recording.rate == 256
        np.testing.assert_array_equal(recording.samples, [[C3[:1024]]])


def test_header_of_times_gives_rate(run_cli):
    pd.DataFrame(C3[:4096].reshape(4, -1), columns=TIMES).to_csv("in.csv", index=False)
    assert "Sampling rate: 256 Hz" in run_cli("signals in.csv --header").stdout


@pytest.mark.parametrize("header", ["time\n", "t\n", ""])
def test_only_time_column_is_error(run_cli, header):
    Path("in.csv").write_text(header + "\n".join(map(str, TIMES)))
    np.save("in.npy", TIMES)
    savemat("in.mat", {"time": TIMES})
    for path in "in.csv", "in.npy", "in.mat":
        assert run_cli(f"signals {path} --segment 64").has_error(path, "only a time column")
        assert run_cli(f"signals {path} --segment 64 --time-column none").exit_code == 0


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (TIMES + (TIMES >= 2), "gap or a change of sampling rate at line 514"),
        (np.minimum(TIMES, TIMES / 2 + 1), "gap or a change of sampling rate at line 515"),
        (TIMES % 2, "decreases in line 514"),
        (np.where(TIMES == 2, np.nan, TIMES), "in line 514"),
        (TIMESTAMPS.strftime("%Mm %Ss"), "ISO 8601"),
    ],
)
def test_irregular_times_are_error(run_cli, times, message):
    write_csv("in.csv", time=times, C3=C3[:1024])
    assert run_cli("signals in.csv --segment 64").has_error(message, "--time-column none")
    assert "1 channel(s)" in run_cli("signals in.csv --segment 64 --time-column none").stdout


def test_unknown_rate_or_unit_is_error(run_cli):
    write_timed_csv("a.csv", C3, 250)
    write_csv("b.csv", C3=record_tone(10, 500, seed=2))
    write_csv("c.csv", time=4 * np.arange(len(C3)), C3=C3)
    assert run_cli("signals a.csv b.csv --segment 250").has_error("b.csv has no sampling rate")
    assert get_clusters_by_file(run_cli, "a.csv b.csv --segment 250 --rate 500") == [{0}, {0}]
    assert run_cli("signals a.csv c.csv --segment 250").has_error("0.25 Hz", "--time-unit")
    assert "rate: 250 Hz" in run_cli("signals c.csv --segment 1s --time-unit ms").stdout
    assert run_cli("signals b.csv --segment 1s").has_error("--rate")
