"""The contacts of a plan file, in place of those from orbits."""

import numpy as np
from numpy.typing import NDArray

from fedorbit.errors import InputError, some_of
from fedorbit.names import DOWNLINK, ISL, LINKS, UPLINK
from fedorbit.network.plan import NO_STATION, ContactTable, both_ways, contact_table
from fedorbit.network.plan_files import PlanFile
from fedorbit.network.plan_nodes import parsed_plan, plan_content
from fedorbit.network.rings import ring_hops
from fedorbit.network.settings import LinkSettings
from fedorbit.orbits.constellation import Spacecraft
from fedorbit.orbits.passes import PASS_COLUMNS, PassTable
from fedorbit.scenario.schema import Scenario


def file_table(
    file: PlanFile, links: LinkSettings, is_station: NDArray[np.bool_], shift_s: float
) -> ContactTable:
    """The file's rows under its own numbers, each with its kind of link and a rate."""
    rows = file.table
    table = contact_table(rows["src"], rows["dst"], ISL, delay_s=rows["delay_s"])
    table["start_s"], table["end_s"] = rows["start_s"] + shift_s, rows["end_s"] + shift_s
    table["link"][is_station[rows["src"]]] = LINKS.index(UPLINK)
    table["link"][is_station[rows["dst"]]] = LINKS.index(DOWNLINK)
    table["rate_mbps"] = rows["rate_mbps"]
    for link, key, radio, rate_mbps in (
        (ISL, "isl.radio", links.isl.radio, links.isl.rate_mbps),
        (UPLINK, "uplink_radio", links.uplink_radio, links.uplink_mbps),
        (DOWNLINK, "downlink_radio", links.downlink_radio, links.downlink_mbps),
    ):
        lacks_rate = np.isnan(rows["rate_mbps"]) & (table["link"] == LINKS.index(link))
        if radio and lacks_rate.any():
            raise InputError(f"links.{key}: a plan file has no orbits to take ranges from; drop it")
        table["rate_mbps"][lacks_rate] = rate_mbps
    return table


class ImportedPlan:
    """Node 0 is the ground, and the satellites follow in the fleet's order."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, links = scenario, scenario.links
        self._file = file = parsed_plan(plan_content(scenario), str(links.plan))
        self.fleet = [
            Spacecraft(plane, slot, None, name)
            for plane, members in enumerate(links.plan_planes or [])
            for slot, name in enumerate(members)
        ]
        stations = {name: index for index, name in enumerate(scenario.antennas)}
        station_of = {node: stations[name] for node, name in (links.plan_ground or {}).items()}
        number_of = {craft.name: index for index, craft in enumerate(self.fleet, 1)}
        self._unused = [n for n in file.nodes if n not in number_of and n not in station_of]
        sites = np.array([station_of.get(node, NO_STATION) for node in file.nodes])
        numbers = np.array([0 if n in station_of else number_of.get(n, -1) for n in file.nodes])
        shift_s = (file.epoch - scenario.start).total_seconds() if file.epoch else 0.0
        table = file_table(file, links, sites != NO_STATION, shift_s)
        table["station"] = np.maximum(sites[table["src"]], sites[table["dst"]])
        table["src"], table["dst"] = numbers[table["src"]], numbers[table["dst"]]
        # Stations are all behind the one ground node, so a link between two of them adds nothing.
        is_used = (np.minimum(table["src"], table["dst"]) >= 0) & (table["src"] != table["dst"])
        if links.isl.topology == "none":
            is_used &= table["station"] != NO_STATION
        self._table = table[is_used]
        self.end_s = float(self._table["end_s"].max(initial=0))
        self.assumes_rings = (
            (links.isl.topology, links.isl.model) == ("ring", "assumed")
            and bool((self._table["station"] != NO_STATION).all())
            and max(scenario.constellation.plane_sizes) > 1
        )
        """Those need no orbits, so a plan of passes alone can have them."""

    def table(self, span_s: float) -> ContactTable:
        tables, first = [self._table], 1
        for size in self._scenario.constellation.plane_sizes if self.assumes_rings else ():
            slots, nexts = ring_hops(size)
            terms = {"end_s": span_s, "rate_mbps": self._scenario.links.isl.rate_mbps}
            tables += both_ways(first + slots, first + nexts, ISL, **terms)
            first += size
        table = np.concatenate(tables)
        for edge in ("start_s", "end_s"):
            table[edge] = table[edge].clip(0, span_s)
        return table[table["end_s"] > table["start_s"]]

    def passes(self, span_s: float) -> PassTable:
        """The times in which a station and a satellite have a contact, either way."""
        table = self.table(span_s)
        table = table[table["station"] != NO_STATION]
        columns = (
            table["src"] + table["dst"] - 1,
            table["station"],
            table["start_s"],
            table["end_s"],
        )
        passes: list[list[float]] = []
        for craft, station, start_s, end_s in sorted(
            zip(*(c.tolist() for c in columns), strict=True)
        ):
            if passes and passes[-1][2:4] == [craft, station] and start_s <= passes[-1][1]:
                passes[-1][1] = max(end_s, passes[-1][1])
            else:
                passes.append([start_s, end_s, craft, station, np.nan])
        passes.sort(key=lambda each: (each[0], *each[2:4]))
        return np.array(list(map(tuple, passes)), PASS_COLUMNS)

    def pairs(self) -> list[tuple[int, int]]:
        """The satellites, by their places in the fleet, that a contact joins at any time."""
        table = self.table(1) if self.assumes_rings else self._table
        table = table[table["station"] == NO_STATION]
        return sorted({(src - 1, dst - 1) for src, dst in table[["src", "dst"]].tolist()})

    def remarks(self) -> list[str]:
        scenario, remarks = self._scenario, list(self._file.remarks)
        run_s, known = scenario.rounds * scenario.round_s, set(self._file.nodes)
        if self._unused:
            remarks.append(
                f"Left out, since links.plan_planes lacks them: {some_of(self._unused)}."
            )
        if silent := [craft.name for craft in self.fleet if craft.name not in known]:
            remarks.append(f"Not in the plan file, but given data: {some_of(silent)}.")
        if not len(self.passes(run_s)):
            remarks.append(
                f"The plan has no contact with the ground in the {run_s:,.0f} s from"
                f" {scenario.start:%Y-%m-%dT%H:%M:%SZ}; check start and rounds."
            )
        elif self.end_s < run_s:
            remarks.append(f"The plan ends at {self.end_s:,.0f} s, and the run at {run_s:,.0f} s.")
        return remarks
