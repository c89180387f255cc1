"""EDF, BDF, audio and archive files give their samples, channels and sampling rates."""

import sys
from pathlib import Path

import edfio
import mne
import numpy as np
import pandas as pd
import pytest
import soundfile
from support.recordings import record_tone

from fastdpc.cli.options import TableOptions
from fastdpc.cli.recording_options import RecordingOptions
from fastdpc.cli.recordings import read_recordings

C3, C4 = record_tone(10, 250), record_tone(40, 250, seed=1)
CASES = np.vstack([C3[:1200].reshape(12, -1), C4[:1200].reshape(12, -1)]).round(4)
TS_HEADER = "# comment\n@problemName tones\n@classLabel true a b\n"


def write_edf(path, annotations=None, **channels):
    """Each channel is (samples, rate, unit)."""
    is_bdf = str(path).endswith(".bdf")
    create_file, create_signal = (
        (edfio.Bdf, edfio.BdfSignal) if is_bdf else (edfio.Edf, edfio.EdfSignal)
    )
    signals = [
        create_signal(samples, rate, label=name, physical_dimension=unit)
        for name, (samples, rate, unit) in channels.items()
    ]
    create_file(signals, annotations=annotations).write(path)


def read_file(path, layout=None, **table_options):
    return read_recordings(str(path), TableOptions(**table_options), RecordingOptions(layout))


def format_case(*channels, label):
    return ":".join([*(",".join(map(str, channel)) for channel in channels), label]) + "\n"


@pytest.mark.parametrize("name", ["in.edf", "in.bdf"])
def test_edf_omits_trigger_and_trend_channels(tmp_path, name):
    other_channels = {"Temp": (C3[:40], 1, "degC"), "Status": (C3, 250, "")}
    annotations = [edfio.EdfAnnotation(1, None, "eyes closed")]
    write_edf(
        tmp_path / name, annotations, C3=(C3, 250, "uV"), C4=(C4, 250, "uV"), **other_channels
    )
    (recording,) = read_file(tmp_path / name)
    assert (recording.rate, recording.channel_names) == (250, ["C3", "C4"])
    assert recording.notes == ["Left out (trigger): Status", "Left out (low sampling rate): Temp"]
    np.testing.assert_allclose(recording.samples, [[C3, C4]], atol=1e-3)
    (selected,) = read_file(tmp_path / name, columns=("Temp,C4",))
    np.testing.assert_allclose(selected.samples[0, 0, ::250], C3[:40], atol=1e-3)
    assert [item.names for item in read_file(tmp_path / name, "columns")] == [["C3"], ["C4"]]


@pytest.mark.parametrize("trigger_name", ["STI 014", "TRIGGER", "Event_1"])
def test_mne_export_omits_stimulus_channel(tmp_path, trigger_name):
    info = mne.create_info(["C3", "Sternum", trigger_name], 250, ["eeg", "eeg", "stim"])
    raw = mne.io.RawArray([C3 / 1e6, C4 / 1e6, C3 > 3], info, verbose=False)
    raw.export(tmp_path / "in.edf", verbose=False)
    (recording,) = read_file(tmp_path / "in.edf")
    assert recording.notes == [f"Left out (trigger): {trigger_name}"]
    np.testing.assert_allclose(recording.samples, [[C3, C4]], atol=1e-3)


def test_bdf_with_edf_suffix_and_nul_padding_is_read(tmp_path):
    write_edf(tmp_path / "in.bdf", C3=(C3, 250, "uV"))
    content = (tmp_path / "in.bdf").read_bytes()
    content = content.replace(b"C3".ljust(16), b"C3".ljust(16, b"\0"))
    (tmp_path / "in.edf").write_bytes(content.replace(b"uV".ljust(8), b"uV".ljust(8, b"\0")))
    (recording,) = read_file(tmp_path / "in.edf")
    assert (recording.channel_names, recording.channel_units) == (["C3"], ["uV"])
    np.testing.assert_allclose(recording.samples, [[C3]], atol=1e-3)


def test_malformed_edf_range_is_error(run_cli):
    edfio.Edf([edfio.EdfSignal(C3, 250, physical_range=(-12.5, 12.5))]).write("in.edf")
    Path("in.edf").write_bytes(Path("in.edf").read_bytes().replace(b"-12.5", b"-12,5"))
    assert run_cli("timeline in.edf").has_error("Cannot read the file as EDF", "-12,5")


def test_edf_order_rate_and_unit_do_not_split_state(run_cli):
    write_edf("a.edf", C3=(C3, 250, "uV"), C4=(C4, 250, "uV"))
    c3, c4 = record_tone(10, 500, seed=2), record_tone(40, 500, seed=3)
    write_edf("b.bdf", C4=(c4 / 1000, 500, "mV"), C3=(c3, 500, "uV"))
    assert "Clusters: 1\n" in run_cli("signals a.edf b.bdf --segment 1s").stdout
    write_edf("c.edf", C3=(C3, 250, "uV"), C4=(C4, 250, "mmHg"))
    assert run_cli("signals a.edf c.edf").has_error("C4 of c.edf is in mmHg")
    write_edf("d.edf", C3=(C3, 250, "uV"), C4=(C4[::2], 125, "uV"))
    assert run_cli("signals a.edf d.edf").has_error("C4 is sampled at 125 Hz in d.edf")


def test_discontinuous_edf_is_error(run_cli):
    write_edf("in.edf", [], C3=(C3, 250, "uV"))
    content = Path("in.edf").read_bytes().replace(b"EDF+C", b"EDF+D")
    Path("in.edf").write_bytes(content)
    assert run_cli("signals in.edf --segment 1s").exit_code == 0
    Path("in.edf").write_bytes(content.replace(b"+39\x14\x14", b"+99\x14\x14"))
    assert run_cli("signals in.edf --segment 1s").has_error("has gaps")


@pytest.mark.parametrize(
    ("name", "subtype"),
    [("in.wav", "PCM_U8"), ("in.WAV", "PCM_24"), ("in.wav", "FLOAT"), ("in.flac", "PCM_16")],
)
def test_audio_scale_is_independent_of_sample_format(tmp_path, name, subtype):
    soundfile.write(tmp_path / name, np.column_stack([C3, C4]) / 8, 8000, subtype)
    (recording,) = read_file(tmp_path / name)
    assert recording.rate == 8000
    np.testing.assert_allclose(recording.samples * 8, [[C3, C4]], atol=0.07)
    np.testing.assert_allclose(
        read_file(tmp_path / name, columns=("2",))[0].samples[0] * 8, [C4], atol=0.07
    )


def test_ts_classes_are_copied_to_output(run_cli):
    cases = [format_case(x, -x, label="ab"[index // 12]) for index, x in enumerate(CASES)]
    Path("in.ts").write_text(TS_HEADER + "@univariate false\n@data\n" + "".join(cases))
    np.testing.assert_array_equal(read_file("in.ts")[5].samples, [[CASES[5], -CASES[5]]])
    assert run_cli("signals in.ts -k 2 -o out.csv").exit_code == 0
    result = pd.read_csv("out.csv")
    assert result.groupby(["class", "cluster"]).size().tolist() == [12, 12]


@pytest.mark.parametrize(("encoding", "option"), [("utf-8-sig", None), ("cp1252", "cp1252")])
def test_ts_saved_on_windows_is_read(tmp_path, encoding, option):
    text = "@classLabel true é b\r\n@data\r\n1,2,3:é\r\n\r\n4,5,6:b\r\n\r\n"
    (tmp_path / "in.ts").write_bytes(text.encode(encoding))
    cases = read_file(tmp_path / "in.ts", encoding=option)
    assert [case.samples.ravel().tolist() for case in cases] == [[1, 2, 3], [4, 5, 6]]
    assert [case.classes for case in cases] == [["é"], ["b"]]


@pytest.mark.parametrize("name", ["Tones_TRAIN.txt", "Tones_TEST.tsv.gz"])
def test_ucr_text_and_compressed_files_have_class_column(tmp_path, name):
    delimiter = "\t" if ".tsv" in name else "  "
    np.savetxt(tmp_path / name, np.c_[np.arange(24) % 2, CASES], "%.7e", delimiter)
    np.testing.assert_allclose([case.samples[0, 0] for case in read_file(tmp_path / name)], CASES)


def test_archive_lengths_exclude_padding(tmp_path):
    cases = format_case([1, 2, 3], label="a") + format_case([4, "?"], label="b")
    (tmp_path / "in.ts").write_text(TS_HEADER + "@equalLength false\n@data\n" + cases)
    (tmp_path / "in_TRAIN.tsv").write_text("1\t1\t2\t3\n2\t4\tNaN\tNaN\n")
    for path in tmp_path.iterdir():
        assert [item.samples.ravel().tolist() for item in read_file(path)] == [[1, 2, 3], [4]]


@pytest.mark.parametrize("arguments", ["Tones_TEST.tsv", "tones.tsv --layout ucr"])
def test_ucr_class_column_is_not_sample(run_cli, arguments):
    classes = 1000 * (np.arange(24) % 11)
    frame = pd.DataFrame(CASES, index=classes)
    frame.to_csv(arguments.split()[0], sep="\t", header=False)
    assert "of 100 samples" in run_cli(f"signals {arguments} -k 2 -o out.tsv").stdout
    result = np.loadtxt("out.tsv")
    np.testing.assert_array_equal(result[:, :-1], np.column_stack([classes, CASES]))
    assert (result[:, -1] == result[0, -1]).tolist() == [True] * 12 + [False] * 12


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.edf", "text", "Cannot read the file as EDF"),
        ("in.bdf", "", "Cannot read the file as BDF"),
        ("in.wav", "text", "Cannot read the file as WAV"),
        ("in.ts", "1,2,3:a\n", "no cases"),
        ("in.ts", TS_HEADER + "@data\n1,?,3:a\n", "case 1 has a missing"),
        ("in.ts", TS_HEADER + "@timeStamps true\n@data\n(0,-1.5),(1,2.5):a\n", "@timeStamps"),
        ("in_TEST.tsv", "1\t2\t3\n1\t2\tx\n", "Column 3 has 'x'"),
    ],
)
def test_invalid_file_error_names_cause(run_cli, name, content, message):
    Path(name).write_text(content)
    assert run_cli(f"signals {name}").has_error(name, message)


@pytest.mark.parametrize(
    ("name", "module", "package"),
    [
        ("in.edf", "edfio", "edfio"),
        ("in.wav", "soundfile", "soundfile"),
        ("in.ts", "aeon.datasets", "aeon"),
    ],
)
def test_missing_extra_error_has_install_command(run_cli, monkeypatch, name, module, package):
    monkeypatch.setitem(sys.modules, module, None)
    Path(name).touch()
    assert run_cli(f"signals {name}").has_error(sys.executable, f"-m pip install {package}")


def test_ts_cases_of_unequal_lengths_are_clustered(run_cli):
    cases = [format_case(x[: 100 - i % 7], label="ab"[i // 12]) for i, x in enumerate(CASES)]
    Path("in.ts").write_text(TS_HEADER + "@equalLength false\n@data\n" + "".join(cases))
    assert "of 94 to 100 samples" in run_cli("signals in.ts -k 2 -o out.csv").stdout
    assert pd.read_csv("out.csv").groupby(["class", "cluster"]).size().tolist() == [12, 12]
