"""Contacts of one pair of nodes that overlap in time."""

import heapq
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.void]


def pairs_of(table: Table) -> NDArray[np.int64]:
    return np.asarray(table["src"].astype(np.int64) * 2**26 + table["dst"])


def keys_of(table: Table, edge: str) -> NDArray[np.complex128]:
    """Complex numbers sort by their real part and then the other: here by pair, then by time."""
    keys = pairs_of(table).astype(np.complex128)
    keys.imag = table[edge]
    return keys


def sorted_by_pair(table: Table) -> Table:
    return table[np.argsort(keys_of(table, "start_s"), kind="stable")]


def overlaps_earlier(table: Table) -> NDArray[np.bool_]:
    """Which rows of a table sorted by pair start before an earlier one of their pair has ended."""
    overlaps = np.zeros(len(table), bool)
    latest_ends = np.maximum.accumulate(keys_of(table, "end_s"))
    overlaps[1:] = keys_of(table, "start_s")[1:] < latest_ends[:-1]
    return overlaps


def without_overlaps(table: Table, ranks: NDArray[np.float64]) -> Table:
    """Sorted by pair. Where rows overlap, the one of lowest rank holds and the others are cut."""
    order = np.argsort(keys_of(table, "start_s"), kind="stable")
    table, ranks = table[order], ranks[order]
    overlaps = overlaps_earlier(table)
    is_alone = ~(overlaps | np.roll(overlaps, -1))
    bounds = np.append(np.flatnonzero(~overlaps), len(table))
    is_group = np.diff(bounds) > 1
    pieces = (
        piece
        for first, last in zip(bounds[:-1][is_group], bounds[1:][is_group], strict=True)
        for piece in _pieces(table[first:last].tolist(), ranks[first:last].tolist())
    )
    return sorted_by_pair(np.concatenate([table[is_alone], np.fromiter(pieces, table.dtype)]))


def _pieces(rows: list[tuple[float, ...]], ranks: list[float]) -> Iterator[tuple[float, ...]]:
    """`rows` are in order of start, and leave no gap."""
    edges_s = sorted({edge_s for row in rows for edge_s in row[2:4]})
    begun: list[tuple[float, int]] = []
    waiting, holder, since_s = 0, 0, edges_s[0]
    for edge_s in edges_s[:-1]:
        while waiting < len(rows) and rows[waiting][2] <= edge_s:
            heapq.heappush(begun, (ranks[waiting], waiting))
            waiting += 1
        while rows[begun[0][1]][3] <= edge_s:
            heapq.heappop(begun)
        if begun[0][1] != holder and edge_s > since_s:
            yield (*rows[holder][:2], since_s, edge_s, *rows[holder][4:])
            since_s = edge_s
        holder = begun[0][1]
    yield (*rows[holder][:2], since_s, edges_s[-1], *rows[holder][4:])
