"""Which nodes share a process."""

from collections.abc import Sequence

from fedorbit.names import GROUND, node_names, plane_of

MOST_SATELLITES_APART = 100
"""Above this, a process each would cost more memory than a small machine has."""
_PLANES_A_PROCESS = 16

Placement = dict[str, list[str]]
"""The nodes of each process, by the process's name."""


def place(plane_sizes: Sequence[int], hosts: int, processes: int | None = None) -> Placement:
    """A process for each node or, for a large fleet, `hosts` processes beside the ground's.

    `processes` asks for that many beside the ground's, whatever the size.
    """
    nodes = node_names(plane_sizes)
    if processes is None and sum(plane_sizes) <= MOST_SATELLITES_APART:
        return {name: [name] for name in nodes}
    in_orbit = [name for name in nodes if name != GROUND]
    count = min(processes or hosts, len(in_orbit))
    # Whole planes spare their traffic the network, but only many of them share the work evenly.
    is_by_plane = len(plane_sizes) >= _PLANES_A_PROCESS * count
    placement: Placement = {f"host-{index}": [] for index in range(count)}
    for turn, name in enumerate(in_orbit):
        placement[f"host-{(plane_of(name) if is_by_plane else turn) % count}"].append(name)
    return {GROUND: [GROUND]} | placement
