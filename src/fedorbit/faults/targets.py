"""From a fault's `target` to the nodes, planes, stations or links that it names."""

import fnmatch
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby

from fedorbit.errors import InputError, suggest
from fedorbit.faults.settings import Fault
from fedorbit.names import (
    GROUND,
    STATION,
    plane_of,
    relay_name,
    role_of,
    satellite_name,
    slot_of,
    spacecraft_of,
)
from fedorbit.network.topology import possible_peers
from fedorbit.scenario.schema import Scenario

MAX_TARGETS = 200_000
_LINK_KINDS = ("link_down", "loss", "slow", "corrupt")
_ROLES = {
    "crash": ("satellite", "relay", "ground"),
    "hang": ("satellite", "relay", "ground"),
    "bitflip": ("satellite", "relay", "ground"),
    "straggle": ("satellite", "relay"),
    "poison": ("satellite", "relay"),
}

Group = tuple[str, ...]
"""Targets that a fault strikes together, as it does the nodes of a plane."""


def plane_name(plane: int) -> str:
    return f"plane-{plane}"


def link_name(src: str, dst: str, one_way: bool) -> str:
    return f"{src}>{dst}" if one_way else ":".join(sorted((src, dst)))


class Targets:
    def __init__(self, scenario: Scenario) -> None:
        self._plane_sizes = scenario.constellation.plane_sizes
        self._has_backhaul, self._has_relays = scenario.links.backhaul, scenario.has_relays
        self._scenario, self._stations = scenario, list(scenario.antennas)
        self._members: dict[str, Group] = {name: (name,) for name in scenario.nodes}
        for plane, nodes in groupby(scenario.nodes[1:], plane_of):
            self._members[plane_name(plane)] = tuple(nodes)

    def of(self, fault: Fault) -> list[Group]:
        text = fault.target.strip()
        if text.lower().startswith(STATION):
            groups = self._at_stations(fault, text[len(STATION) :].strip())
        elif text in self._stations and text not in self._members:
            groups = self._at_stations(fault, text)
        elif ":" in text:
            return self._on_links(fault, *text.split(":", 1))
        elif fault.kind in _LINK_KINDS:
            groups = [(name,) for name in self._matching(text)]
        else:
            groups = self._on_nodes(fault, text)
        if fault.one_way:
            raise InputError("one_way needs a link as the target, such as ground:sat-0-1")
        return groups

    def nodes(self, pattern: str) -> list[str]:
        """The nodes that a name, a plane or a pattern stands for."""
        return [node for name in self._matching(pattern) for node in self._members[name]]

    def _matching(self, text: str) -> list[str]:
        pattern = text.strip().lower()
        if pattern in self._members:
            return [pattern]
        # `*` alone would name each node twice, once through its plane.
        names = [n for n in self._members if n.startswith("plane") == pattern.startswith("plane")]
        if found := fnmatch.filter(names, pattern):
            return found
        last = len(self._plane_sizes) - 1
        relays = f", relay-0 to relay-{last}" if self._has_relays else ""
        raise InputError(
            f"{text!r} is no node, plane or station; nodes are ground{relays} and"
            f" sat-0-0 to {satellite_name(last, self._plane_sizes[last] - 1)}, and the others are"
            " written as plane-0 and station:NAME"
        )

    def _on_nodes(self, fault: Fault, pattern: str) -> list[Group]:
        groups = []
        for name in self._matching(pattern):
            # A plane goes silent as a whole, but only its satellites compute.
            is_outage = fault.kind in ("crash", "hang")
            roles = _ROLES[fault.kind] if is_outage or name[0] != "p" else ("satellite",)
            if group := tuple(node for node in self._members[name] if role_of(node) in roles):
                groups.append(group)
        if not groups:
            raise InputError(f"{fault.kind} acts on a satellite, a relay or a plane")
        return groups

    def _at_stations(self, fault: Fault, pattern: str) -> list[Group]:
        if fault.kind not in ("crash", "hang", *_LINK_KINDS):
            raise InputError(f"{fault.kind} acts on a node or a plane; a station holds no model")
        found = [name for name in self._stations if name == pattern] or [
            name for name in self._stations if fnmatch.fnmatchcase(name.lower(), pattern.lower())
        ]
        if not found:
            raise InputError(f"there is no station {pattern!r}; {suggest(pattern, self._stations)}")
        return [(STATION + name,) for name in found]

    def _on_links(self, fault: Fault, one: str, other: str) -> list[Group]:
        if fault.kind not in _LINK_KINDS:
            raise InputError(
                f"{fault.kind} acts on a node; for a link, use {', '.join(_LINK_KINDS)}"
            )
        ends = set(self.nodes(other))
        # Nothing lengthens a transfer over the backhaul.
        takes_backhaul = self._has_backhaul and fault.kind not in ("loss", "slow")
        found = set[str]()
        for source in self.nodes(one):
            found.update(
                link_name(src, dst, fault.one_way)
                for src, dst in self._links_from(source)
                if ends & _known_as(dst, src)
                if takes_backhaul or {role_of(src), role_of(dst)} != {"ground", "relay"}
            )
            if len(found) > MAX_TARGETS:
                raise InputError(
                    f"it names over {MAX_TARGETS:,} links; name nodes or planes instead"
                )
        if not found:
            links, joined = self._scenario.links, "ring neighbours"
            if links.plan or links.isl.topology != "ring":
                joined = "the satellites that `fedorbit contacts --format plan` pairs"
            raise InputError(
                f"no link that {fault.kind} acts on joins {one} and {other}; links join"
                f" {joined}, and the ground with satellites, as in ground:plane-0"
            )
        return [(name,) for name in sorted(found)]

    def _links_from(self, name: str) -> Iterator[tuple[str, str]]:
        """Those whose first end goes by this name."""
        if name == GROUND:
            yield from ((GROUND, node) for node in self._scenario.nodes[1:])
            return
        yield name, GROUND
        satellite = spacecraft_of(name)
        if (holder := self._holder(satellite)) != satellite:
            yield name, holder if name == satellite else satellite
        yield from ((holder, self._holder(p)) for p in self._peers[satellite] if p != satellite)

    def _holder(self, satellite: str) -> str:
        """The node that has a satellite's links to others."""
        has_relay = self._has_relays and not slot_of(satellite)
        return relay_name(plane_of(satellite)) if has_relay else satellite

    @cached_property
    def _peers(self) -> Mapping[str, Sequence[str]]:
        return possible_peers(self._scenario)


def _known_as(end: str, far_end: str) -> set[str]:
    """A relay holds slot 0's place in the ring, so its hops go by that satellite's name too."""
    if role_of(end) != "relay" or far_end == GROUND:
        return {end}
    return {end, satellite_name(plane_of(end), 0)} - {far_end}
