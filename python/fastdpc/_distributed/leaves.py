"""The contraction of partitioned points to the leaves of the hierarchy.

Each partition contracts its interior. The client joins the groups that remain, and keeps only the
graph of the leaves.
"""

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._index import PointIndices
from .._utils.arrays import Floats
from .graph import PartitionedGraph
from .lookup import PointIds, to_ids
from .tasks import Mailbox, Parts, compute, concatenate_fields, map_parts, persist, persist_fields


class Leaves(NamedTuple):
    #: The records of `_core.join_partitions`.
    nodes: PointIndices
    links: PointIndices
    sizes: PointIndices
    peak_ids: PointIds
    point_to_leaf: Parts


class _Groups(NamedTuple):
    """The groups of one partition. A reference to a group beyond them is to a ghost's group."""

    nodes: PointIndices
    links: PointIndices
    #: For each group: another part of the same basin or else itself, and the values of its peak.
    ascents: PointIndices
    peak_ids: PointIds
    density: Floats
    tie_keys: Floats
    #: The ascending ids of the points that other partitions refer to, and their groups.
    exported_ids: PointIds
    exported_groups: PointIndices
    ghosts: PointIds


def contract_points(
    runtime: _core.Runtime,
    graph: PartitionedGraph,
    density: Parts,
    log_radii: Parts,
    max_leaf_size: int,
) -> Leaves:
    """Contract the points, given the results of `_core.LocalGraph.measure_points` for them."""
    points = graph.points
    rule = max_leaf_size, points.n_points
    values = graph.append_ghosts(density, points.tie_keys, log_radii)
    arguments = points.numbers, values, graph.ghost_lookup.requests, graph.ghosts
    results = graph.map_graphs(_contract_partition, *arguments, rule=rule)
    point_to_group, results = persist_fields(results, 2)
    partitions: list[_Groups] = compute(results)
    del results

    offsets = np.cumsum([0, *(len(groups.nodes) for groups in partitions)]).tolist()
    exported_ids, exported_groups = concatenate_fields(
        (groups.exported_ids, groups.exported_groups + offset)
        for groups, offset in zip(partitions, offsets, strict=False)
    )
    for number, groups in enumerate(partitions):
        own_groups = np.arange(*offsets[number : number + 2], dtype=np.uint32)
        ghost_groups = exported_groups[np.searchsorted(exported_ids, groups.ghosts)]
        numbers, links = np.append(own_groups, ghost_groups), groups.links.copy()
        links[:, :2] = numbers[links[:, :2]]
        partitions[number] = groups._replace(links=links, ascents=numbers[groups.ascents])
    ascents, peak_ids, *order = concatenate_fields(groups[2:6] for groups in partitions)
    records = [groups.nodes for groups in partitions], [groups.links for groups in partitions]
    del partitions, groups, links
    leaves = _core.join_partitions(runtime, records, tuple(order), ascents, graph.scale, *rule)
    group_to_leaf = np.split(leaves["labels"], offsets[1:-1])
    return Leaves(
        nodes=leaves["nodes"],
        links=leaves["links"],
        sizes=leaves["sizes"],
        peak_ids=peak_ids[leaves["peaks"]],
        point_to_leaf=persist(map_parts(np.take, group_to_leaf, point_to_group)),
    )


def _contract_partition(
    runtime: _core.Runtime,
    graph: _core.LocalGraph,
    number: int,
    values: tuple[Any, ...],
    requests: Mailbox,
    ghosts: PointIds,
    rule: tuple[int, int],
) -> tuple[PointIndices, _Groups]:
    density, tie_keys, log_radii = values
    is_exported = np.zeros(len(density) - len(ghosts), bool)
    is_exported[np.concatenate(list(requests.values()))] = True
    groups, ascents = graph.contract(runtime, (density, tie_keys), log_radii, is_exported, *rule)
    labels, peaks = groups["labels"][: len(is_exported)], groups["peaks"]
    peak_values = to_ids(number, peaks), density[peaks], tie_keys[peaks]
    exports = to_ids(number, np.flatnonzero(is_exported)), labels[is_exported]
    return labels, _Groups(
        groups["nodes"], groups["links"], ascents, *peak_values, *exports, ghosts
    )
