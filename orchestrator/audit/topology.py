"""The links that a run's scenario can have, and the contacts of its plan file."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

from fedorbit.errors import InputError
from fedorbit.names import (
    BACKHAUL,
    DOWNLINK,
    GROUND,
    ISL,
    ONBOARD,
    UPLINK,
    plane_of,
    satellite_name,
)

from .spans import Spans

if TYPE_CHECKING:
    from .folder import Run

PlannedContacts = dict[tuple[str, str, str], Spans[float]]
"""By the satellites or ground at each end, and the station: each with its rate, or NaN."""


class Topology:
    def __init__(self, run: "Run") -> None:
        self._run, links = run, run.terms.links
        # A relay holds the links of slot 0 to other satellites, and reaches that one on board.
        self._holders = {
            satellite: run.client_of(satellite) if satellite == satellites[0] else satellite
            for satellites in run.planes.values()
            for satellite in satellites
        }
        is_in_sight = links.isl.topology == "in_sight" and not links.plan
        self._all_joined = set(self._holders.values()) if is_in_sight else set()
        self._links: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        for satellite in self._holders:
            self._links[GROUND].add((satellite, UPLINK))
            self._links[satellite].add((GROUND, DOWNLINK))
        for one, other, link in self._two_way_links():
            self._links[one].add((other, link))
            self._links[other].add((one, link))

    def joins(self, src: str, dst: str, link: str) -> bool:
        is_any_pair = link == ISL and src != dst and {src, dst} <= self._all_joined
        return is_any_pair or (dst, link) in self._links[src]

    def links_from(self, node: str) -> list[tuple[str, str]]:
        """The far end and the kind of each."""
        others = self._all_joined - {node} if node in self._all_joined else ()
        return sorted([*self._links[node], *((other, ISL) for other in others)])

    @cached_property
    def planned(self) -> PlannedContacts | None:
        """None without a plan file."""
        run, links = self._run, self._run.terms.links
        if links.plan is None:
            return None
        # The one piece that is shared with the engine: like the YAML reader, it only parses.
        from fedorbit.network.plan_files import MAX_FILE_BYTES, read_plan
        from fedorbit.scenario.text_files import read_limited

        if not (path := (run.folder / links.plan).resolve()).is_relative_to(run.folder.resolve()):
            raise InputError(f"{run.folder / 'scenario.yaml'}: links.plan is not in the folder")
        file = read_plan(read_limited(path, MAX_FILE_BYTES), str(path))
        shift_s = (file.epoch - run.terms.start).total_seconds() if file.epoch else 0
        ends = {node: (GROUND, station) for node, station in (links.plan_ground or {}).items()}
        for plane, members in enumerate(links.plan_planes or []):
            ends |= {node: (satellite_name(plane, slot), "") for slot, node in enumerate(members)}
        contacts = defaultdict(list)
        for src, dst, start_s, end_s, rate_mbps, _ in file.table.tolist():
            if (one := ends.get(file.nodes[src])) and (other := ends.get(file.nodes[dst])):
                key = one[0], other[0], one[1] or other[1]
                contacts[key].append((start_s + shift_s, end_s + shift_s, rate_mbps))
        return {key: Spans(each) for key, each in contacts.items()}

    @cached_property
    def has_rings(self) -> bool:
        """A plan file with links between satellites has only those."""
        isl = self._run.terms.links.isl
        if self.planned is None:
            return isl.topology in ("ring", "grid")
        return (isl.topology, isl.model) == ("ring", "assumed") and not self._planned_pairs()

    def _planned_pairs(self) -> list[tuple[str, str]]:
        return [(src, dst) for src, dst, _ in self.planned or () if GROUND not in (src, dst)]

    def _two_way_links(self) -> Iterator[tuple[str, str, str]]:
        run, links, holders = self._run, self._run.terms.links, self._holders
        yield from ((GROUND, client, BACKHAUL) for client in run.clients if links.backhaul)
        yield from ((holder, host, ONBOARD) for host, holder in holders.items() if holder != host)
        pairs = self._planned_pairs() if links.isl.topology != "none" else []
        for satellites in run.planes.values() if self.has_rings else ():
            pairs += pairwise([*satellites, satellites[0]]) if len(satellites) > 1 else []
        yield from ((holders[one], holders[other], ISL) for one, other in pairs)
        if links.isl.topology == "grid" and not links.plan:
            # Orbits decide the pairs; `check_terminals` checks that these form a grid.
            named: set[tuple[str, ...]] = {
                (row.src, row.dst) for row in run.contacts if row.link == ISL
            }
            named |= {tuple(f.target.replace(">", ":").split(":", 1)) for f in run.faults}
            stops = set(holders.values())
            for ends in named:
                if len(ends) == 2 and set(ends) <= stops and len(set(map(plane_of, ends))) == 2:
                    yield ends[0], ends[1], ISL
