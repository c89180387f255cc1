"""Readers for the formats that store a sampling rate: EDF, BDF and audio."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..messages import format_list, wrap_parse_errors
from ..options import TableOptions
from ..readers.table import Table
from .base import Recordings, check_finite_samples, import_optional
from .resampling import resample_signals

#: By default, a channel is excluded if the highest rate in its file is over this multiple of its
#: own. Such channels are event markers and trends, such as temperature.
_MAX_CHANNEL_RATE_RATIO = 10
#: The names of channels that contain event codes, as BioSemi, MNE and other exporters write them.
_TRIGGER_NAME = re.compile(r"(status|sti|stim|stimulus|(trig|trigger|event|mark|marker)s?)[\W_\d]*")


def read_edf(path: str, options: TableOptions, layout: str | None) -> list[Recordings]:
    file_format = Path(path).suffix[1:].upper()
    edfio = import_optional("edfio", "edfio", file_format)
    with wrap_parse_errors(file_format), open(path, "rb") as stream:
        # The first byte gives the sample width. Some recorders name their BDF files *.edf.
        read_file = edfio.read_bdf if stream.read(1) == b"\xff" else edfio.read_edf
        file = read_file(path, header_encoding=options.encoding or "latin-1")
        has_gaps = file.reserved[3:5] == "+D" and not file.is_continuous
        channels = file.signals
        names = [channel.label.strip(" \0") for channel in channels]
        rates = [channel.sampling_frequency for channel in channels]
    if has_gaps:
        raise ValueError(
            f"The {file_format}+D recording has gaps. Export each continuous part as a file."
        )
    if not channels or not file.num_data_records:
        raise ValueError("The file has no signal samples.")
    selected = _select_channels(names, options)
    excluded: dict[str, list[int]] = {}
    if not options.columns:
        excluded["trigger"] = [i for i in selected if _TRIGGER_NAME.fullmatch(names[i].lower())]
        selected = [index for index in selected if index not in excluded["trigger"]] or selected
        min_rate = max(rates[index] for index in selected) / _MAX_CHANNEL_RATE_RATIO
        excluded["low sampling rate"] = [index for index in selected if rates[index] < min_rate]
        selected = [index for index in selected if rates[index] >= min_rate]
    rate = max(rates[index] for index in selected)
    with wrap_parse_errors(file_format):
        samples = np.empty((1, len(selected), round(file.duration * rate)))
        for row, index in zip(samples[0], selected, strict=True):
            # edfio returns uncalibrated samples if a range is malformed. Reading it raises.
            _ = channels[index].physical_range, channels[index].digital_range
            row[:] = resample_signals(channels[index].data, len(row))
    notes = [
        f"Left out ({reason}): {format_list(names[index] for index in indices)}"
        for reason, indices in excluded.items()
        if indices and indices != selected
    ]
    recordings = Recordings(samples, [""], notes, rate=rate)
    recordings.channel_names = [names[index] for index in selected]
    recordings.channel_units = [
        channels[index].physical_dimension.strip(" \0") for index in selected
    ]
    recordings.channel_rates = [rates[index] for index in selected]
    return _apply_layout(recordings, recordings.channel_names, layout)


def read_audio(path: str, options: TableOptions, layout: str | None) -> list[Recordings]:
    file_format = Path(path).suffix[1:].upper()
    soundfile = import_optional("soundfile", "soundfile", file_format)
    with wrap_parse_errors(file_format):
        # Every integer sample format is scaled to [-1, 1].
        matrix, rate = soundfile.read(path, always_2d=True)
    if not matrix.size:
        raise ValueError("The file has no signal samples.")
    check_finite_samples(matrix, "The recording")
    numbers = [str(index + 1) for index in range(matrix.shape[1])]
    selected = _select_channels(numbers, options)
    recordings = Recordings(matrix.T[None, selected], [""], rate=float(rate))
    return _apply_layout(recordings, [f"channel {numbers[index]}" for index in selected], layout)


def _select_channels(names: list[str], options: TableOptions) -> list[int]:
    """Apply --columns and --exclude to the channels, as to the columns of a table."""
    table = Table(names, [pa.nulls(1)] * len(names), np.ones(1, dtype=int))
    excluded = table.find_columns(options.exclude)
    requested = table.find_columns(options.columns) or range(len(names))
    if not (selected := [index for index in requested if index not in excluded]):
        raise ValueError(f"--exclude leaves none of the channels {format_list(names)}.")
    return selected


def _apply_layout(recordings: Recordings, names: list[str], layout: str | None) -> list[Recordings]:
    if layout in (None, "channels"):
        return [recordings]
    if layout != "columns":
        raise ValueError(f"--layout {layout} does not apply. Use channels or columns.")
    units, rates = recordings.channel_units, recordings.channel_rates
    return [
        replace(
            recordings,
            samples=recordings.samples[:, index : index + 1],
            names=[name],
            channel_names=None,
            channel_units=units and [units[index]],
            channel_rates=rates and [rates[index]],
        )
        for index, name in enumerate(names)
    ]
