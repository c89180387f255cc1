"""Task graphs over lists of delayed values, and the exchange of messages between their items."""

import functools
import operator
import pickle
import uuid
from collections.abc import Callable, Iterable
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef

from .._utils.arrays import Floats, as_aligned_array

#: One delayed value for each partition, or for each chunk of the input.
Parts = list[Any]
#: An outbox maps targets to messages, and an inbox maps sources to them, in ascending order.
Mailbox = dict[int, Any]
#: Delivers outboxes that have one answer to each received message, and returns the inboxes.
Reply = Callable[[Parts], Parts]

#: With more messages from each partition, their tasks cost more than a shuffle.
_MAX_MEAN_MESSAGE_COUNT = 16
#: `compute_median` samples this many values of each part.
_MEDIAN_SAMPLE_SIZE = 1024


def map_parts(function: Callable[..., Any], *arguments: Iterable[Any], **constants: Any) -> Parts:
    """Return the delayed ``function(*items, **constants)`` for the items of `arguments`.

    An item is a delayed value, a list of them, or data. Unlike a call of `dask.delayed`, this does
    not copy the graphs of the items, which is slow and releases the results that they persist.
    """
    name, dependencies = f"{function.__name__.strip('_')}-{uuid.uuid4().hex}", []

    def to_argument(item: Any) -> Any:
        if isinstance(item, Delayed):
            dependencies.append(item)
            return TaskRef(item.key)
        return List(*map(to_argument, item)) if isinstance(item, list) else DataNode(None, item)

    call = to_argument(functools.partial(function, **constants))
    layer: dict[Any, Any] = {
        (name, number): Task((name, number), _call_aligned, call, *map(to_argument, items))
        for number, items in enumerate(zip(*arguments, strict=True))
    }
    graph = HighLevelGraph.from_collections(name, layer, dependencies=dependencies)
    return [Delayed(key, graph, layer=name) for key in layer]


def select_field(parts: Parts, field: int) -> Parts:
    return map_parts(operator.getitem, parts, [field] * len(parts))


def _call_aligned(call: functools.partial[Any], *arguments: Any) -> Any:
    return call.func(*_align(arguments), **_align(call.keywords))


def _align(value: Any) -> Any:
    """Apply `as_aligned_array` to the arrays in nested tuples and dictionaries."""
    if isinstance(value, np.ndarray):
        return as_aligned_array(value)
    if isinstance(value, dict):
        return {key: _align(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_align, value))
    return value


def compute(parts: Parts) -> list[Any]:
    return list(_align(dask.compute(*parts, optimize_graph=False)))


def persist(parts: Parts) -> Parts:
    return list(dask.persist(*parts, optimize_graph=False))


def persist_fields(parts: Parts, field_count: int) -> list[Parts]:
    """Persist each field of the tuples `parts` separately, so that it spills separately."""
    fields = persist([item for field in range(field_count) for item in select_field(parts, field)])
    return [fields[start : start + len(parts)] for start in range(0, len(fields), len(parts))]


def exchange(outboxes: Parts) -> tuple[Parts, Reply]:
    """Deliver persisted `outboxes` between partitions, with one dependency for each message.

    Many messages go through `shuffle` instead.
    """
    targets = compute(map_parts(list, outboxes))
    if sum(map(len, targets)) > _MAX_MEAN_MESSAGE_COUNT * len(targets):
        return shuffle(outboxes, len(targets))
    sources: list[list[int]] = [[] for _ in targets]
    for source, own_targets in enumerate(targets):
        for target in own_targets:
            sources[target].append(source)
    return _deliver(sources, outboxes), functools.partial(_deliver, list(map(sorted, targets)))


def _deliver(sources: list[list[int]], outboxes: Parts) -> Parts:
    pairs = [(outboxes[source], target) for target, own in enumerate(sources) for source in own]
    messages = iter(map_parts(operator.getitem, *zip(*pairs, strict=True)))
    return map_parts(_create_inbox, sources, [[next(messages) for _ in own] for own in sources])


def _create_inbox(sources: list[int], messages: list[Any]) -> Mailbox:
    return dict(zip(sources, messages, strict=True))


def shuffle(outboxes: Parts, target_count: int) -> tuple[Parts, Reply]:
    """As `exchange`, but lazily and by Dask's shuffle, which suits messages between all pairs."""
    return _shuffle(target_count, outboxes), functools.partial(_shuffle, len(outboxes))


def _shuffle(target_count: int, outboxes: Parts) -> Parts:
    frames = map_parts(_pack_messages, range(len(outboxes)), outboxes)
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_delayed(frames, meta=_pack_messages(0, {}))
        frame = frame.set_index("target", divisions=list(range(target_count + 1)))
        inboxes = map_parts(_unpack_messages, frame.to_delayed())
    # The frame's graph is a copy without futures, so the original has to keep persisted results.
    graph = HighLevelGraph.merge(frames[0].dask, inboxes[0].dask)
    return [Delayed(inbox.key, graph, layer=inbox.key[0]) for inbox in inboxes]


def _pack_messages(source: int, outbox: Mailbox) -> pd.DataFrame:
    messages = [pickle.dumps((source, message), protocol=5) for message in outbox.values()]
    targets = np.array(list(outbox), np.int64)
    return pd.DataFrame({"target": targets, "message": pd.Series(messages, dtype=object)})


def _unpack_messages(frame: pd.DataFrame) -> Mailbox:
    return dict(sorted(map(pickle.loads, frame["message"]), key=lambda item: item[0]))


def concatenate_fields(records: Iterable[Any]) -> tuple[Any, ...]:
    """Concatenate tuples of arrays, field by field."""
    return tuple(map(np.concatenate, zip(*records, strict=True)))


def compute_median(parts: Parts, is_upper: bool = True) -> float:
    """Return the upper or lower median of the positive values of persisted arrays, or 1.

    A regular sample of each sorted part brackets the median, and the bracket is then gathered.
    """
    samples = compute(map_parts(_sample_sorted, parts))
    values, counts = concatenate_fields(samples)
    if len(values) == 0:
        return 1.0
    order = np.argsort(values)
    # A sampled value stands for those up to it, so each part makes a rank uncertain by one step.
    min_ranks, margin = counts[order].cumsum(), sum(step.max(initial=0) for _, step in samples)
    rank = (min_ranks[-1] - (not is_upper)) // 2
    low, high = np.searchsorted(min_ranks, [rank - margin, rank], side="right")
    bounds = values[order[low - 1]] if low else 0.0, values[order[high]]
    values, counts = concatenate_fields(compute(map_parts(_count_values, parts, bounds=bounds)))
    order = np.argsort(values)
    return float(values[order[np.searchsorted(counts[order].cumsum(), rank, side="right")]])


def _sample_sorted(values: Floats) -> tuple[Floats, Any]:
    values = np.sort(values[values > 0])
    ends = np.unique(np.linspace(0, len(values), _MEDIAN_SAMPLE_SIZE + 1).astype(int))
    return values[ends[1:] - 1], np.diff(ends)


def _count_values(values: Floats, bounds: tuple[float, float]) -> tuple[Floats, Any]:
    """Count each positive value up to the upper bound, with those below the lower raised to it."""
    values = values[(values > 0) & (values <= bounds[1])]
    inner_values, counts = np.unique(values[values > bounds[0]], return_counts=True)
    return np.append(inner_values, bounds[0]), np.append(counts, len(values) - counts.sum())
