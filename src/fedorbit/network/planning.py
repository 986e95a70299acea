"""A scenario's contact plan: what its orbits or its plan file give, and what the run adds."""

import math

import numpy as np

from fedorbit.errors import InputError, some_of
from fedorbit.names import (
    BACKHAUL,
    GROUND,
    ISL,
    LINKS,
    ONBOARD,
    node_names,
    plane_of,
    relay_name,
    role_of,
    slot_of,
)
from fedorbit.network.geometry import Geometry
from fedorbit.network.imported import ImportedPlan
from fedorbit.network.passes import reentries
from fedorbit.network.plan import NO_STATION, ContactPlan, ContactTable, both_ways, components
from fedorbit.network.rings import refuse_dead_rings
from fedorbit.orbits.fleet import build_fleet, left_out
from fedorbit.scenario.schema import Scenario

_NOTES_OF_A_KIND = 20


class Planner:
    """The plan reaches a whole forecast past the run's end, so no route depends on `rounds`."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._links = scenario, scenario.links
        self.nodes = node_names(scenario.constellation.plane_sizes, has_relays=False)
        """The ground and the satellites, as `table` numbers them."""
        self._span_s = scenario.rounds * scenario.round_s + self._links.forecast_s
        if self._links.plan:
            imported = ImportedPlan(scenario)
            self.fleet, table = imported.fleet, imported.table(self._span_s)
            self._lost_s = np.full(len(self.fleet), np.inf)
        else:
            self.fleet = build_fleet(scenario)
            geometry = Geometry(scenario, self.fleet, self._span_s)
            table, self._lost_s, self._span_s = geometry.table(), geometry.lost_s, geometry.span_s
        is_pass = table["station"] != NO_STATION
        table["loss"] = np.where(is_pass, self._links.loss, self._links.isl.loss)
        for edge in ("start_s", "end_s") if self._links.access == "sampled" else ():
            table[edge][is_pass] = np.ceil(table[edge][is_pass] / scenario.round_s)
            table[edge][is_pass] *= scenario.round_s
        self.table = table[table["end_s"] > table["start_s"]]
        """The contacts of real radios: no relay, and no backhaul."""

    def plan(self, with_backhaul: bool = False) -> ContactPlan:
        scenario, table = self._scenario, self.table.copy()
        indices = {name: index for index, name in enumerate(scenario.nodes)}
        tables, own = [table], np.array([indices[name] for name in self.nodes])
        in_orbit = own.copy()
        if scenario.has_relays:
            # A relay holds the links of slot 0 to other satellites, and reaches that one on board.
            hosts = np.array([at for at, name in enumerate(self.nodes) if at and not slot_of(name)])
            in_orbit[hosts] = [indices[relay_name(plane)] for plane in range(len(hosts))]
            end_s = np.minimum(self._lost_s[hosts - 1], self._span_s)
            terms = {"end_s": end_s, "rate_mbps": self._links.isl.rate_mbps}
            tables += both_ways(in_orbit[hosts], own[hosts], ONBOARD, **terms)
        is_isl = table["link"] == LINKS.index(ISL)
        for end in ("src", "dst"):
            table[end] = np.where(is_isl, in_orbit[table[end]], own[table[end]])
        if with_backhaul:
            clients = [indices[name] for name in scenario.clients]
            always = {"end_s": self._span_s, "rate_mbps": math.inf}
            tables += both_ways(clients, indices[GROUND], BACKHAUL, **always)
        whole: ContactTable = np.concatenate(tables)
        return run_plan(scenario, whole[whole["end_s"] > whole["start_s"]])

    def check(self) -> list[str]:
        """Refuses a plan that no run could use. Returns who is left out, lost or cut off."""
        scenario, cut_off = self._scenario, self._cut_off()
        if self._links.isl.topology == "ring" and not self._links.plan:
            refuse_dead_rings(scenario, self.fleet, self.table, self._span_s)
        elif cut_off and len(cut_off) == sum(n > 1 for n in scenario.constellation.plane_sizes):
            raise self._unreachable(cut_off)
        gaps = [
            f"Plane {plane}: {some_of(names)} can never reach its relay, and will sit out."
            for plane, names in cut_off.items()
        ]
        absent = [f"Left out: {each}" for each in left_out(scenario)]
        notes = ImportedPlan(scenario).remarks() if self._links.plan else []
        for lines in (absent, reentries(scenario, self.fleet, self._lost_s), gaps):
            notes += lines[:_NOTES_OF_A_KIND]
            if more := lines[_NOTES_OF_A_KIND:]:
                where = "" if lines is gaps else "; `fedorbit contacts` lists them all"
                notes.append(f"... and {len(more):,} more{where}.")
        return notes

    def _cut_off(self) -> dict[int, list[str]]:
        """By plane: the members that no chain of contacts joins to their relay, both ways."""
        table, cut_off = self.table, dict[int, list[str]]()
        if not self._links.through_ground:
            table = table[table["station"] == NO_STATION]
        groups = components(table, len(self.nodes), "strong")
        for index, name in enumerate(self.nodes if self._scenario.has_relays else ()):
            if role_of(name) == "satellite" and groups[index] != groups[index - slot_of(name)]:
                cut_off.setdefault(plane_of(name), []).append(name)
        return cut_off

    def _unreachable(self, cut_off: dict[int, list[str]]) -> InputError:
        links, ways = self._links, ["set strategy.clients to satellites"]
        if not links.through_ground:
            ways.append("let models pass through the ground, with links.through_ground: true")
        if links.plan:
            ways.append("give the planes that the plan does join, in links.plan_planes")
        else:
            ways += ["raise links.isl.max_range_km"] if links.isl.max_range_km else []
            ways.append("assume rings, with links.isl: {topology: ring, model: assumed}")
        names = [name for members in cut_off.values() for name in members]
        return InputError(
            f"links: in every plane, some satellites can never reach their relay"
            f" ({some_of(names)}); {'; or '.join(ways)}"
        )


def run_plan(scenario: Scenario, table: ContactTable) -> ContactPlan:
    """`table` numbers the scenario's nodes and stations."""
    endpoints = () if scenario.links.through_ground else (GROUND,)
    return ContactPlan(scenario.nodes, list(scenario.antennas), table, endpoints)
