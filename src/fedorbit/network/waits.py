"""How long each satellite's bytes wait until they can be on the ground, if sending is instant."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from fedorbit.network.plan import ContactTable
from fedorbit.orbits.constellation import Floats

_MOST_INSTANTS = 6000
_STEPS_S = (0.001, 1, 2, 5, 10, 30, 60, 300, 1800, 7200)


class Waits(NamedTuple):
    """By satellite, over every instant of the run; infinite where the plan has no way down."""

    mean_s: Floats
    worst_s: Floats
    step_s: float
    """The edges of contacts were moved outward to multiples of this."""


def ground_waits(table: ContactTable, satellites: int, run_s: float) -> Waits:
    """Node 0 of `table` is the ground. It works backward from the last contact."""
    table = table[table["src"] != 0]
    for step_s in _STEPS_S:
        starts_s = np.floor(table["start_s"] / step_s + 1e-6) * step_s
        ends_s = np.ceil(table["end_s"] / step_s - 1e-6) * step_s
        edges_s = np.unique(np.concatenate([[0, run_s], starts_s, ends_s]))
        if len(edges_s) <= _MOST_INSTANTS:
            break
    by_end = np.argsort(ends_s, kind="stable")
    firsts = np.searchsorted(ends_s[by_end], edges_s, side="right")
    arrivals_s = np.full(1 + satellites, np.inf)
    total_s2, worst_s = np.zeros_like(arrivals_s), np.zeros_like(arrivals_s)
    open_rows = by_end[:0]
    for index in range(len(edges_s) - 1, 0, -1):
        from_s, until_s = edges_s[index - 1 : index + 1]
        open_rows = np.concatenate([open_rows, by_end[firsts[index - 1] : firsts[index]]])
        open_rows = open_rows[starts_s[open_rows] <= from_s]
        arrivals_s[0] = from_s
        arrivals_s = _least_in_reach(arrivals_s, table[open_rows])
        if until_s <= run_s:
            # Those that reach the ground now have no wait until the next edge.
            total_s2 += np.maximum(arrivals_s - (from_s + until_s) / 2, 0) * (until_s - from_s)
            worst_s = np.maximum(worst_s, arrivals_s - from_s)
    return Waits(total_s2[1:] / run_s, worst_s[1:], step_s)


def _least_in_reach(values: Floats, contacts: ContactTable) -> Floats:
    """For each node, the least value among those that it can send to, over any number of hops."""
    if not (values[contacts["dst"]] < values[contacts["src"]]).any():
        return values
    # Shortest paths from an extra node, which costs each node's value to enter; hops are free.
    count, order = len(values), np.argsort(contacts["dst"])
    (known,) = np.nonzero(np.isfinite(values))
    firsts = np.searchsorted(contacts["dst"][order], np.arange(count + 1))
    costs = np.concatenate([np.zeros(len(order)), values[known]])
    heads = np.concatenate([contacts["src"][order], known]).astype(np.int32)
    graph = csr_array(
        (costs, heads, np.append(firsts, len(heads)).astype(np.int32)), (count + 1,) * 2
    )
    least: Floats = dijkstra(graph, indices=count)[:count]
    return least
