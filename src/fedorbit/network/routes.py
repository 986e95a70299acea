"""One route over idle links, between nodes or stations of a scenario or of a plan file."""

import math
from collections.abc import Sequence

import numpy as np

from fedorbit.errors import InputError, suggest
from fedorbit.names import GROUND, ISL, LINKS, REAL_LINKS, STATION
from fedorbit.network.conditions import Conditions
from fedorbit.network.imported import file_table
from fedorbit.network.plan import ContactPlan
from fedorbit.network.plan_files import PlanFile
from fedorbit.network.plan_nodes import own_name, stations_in
from fedorbit.network.planning import Planner
from fedorbit.network.router import Router, Step
from fedorbit.scenario.schema import DAY_S, MAX_SPAN_DAYS, Scenario


def route_in_scenario(
    scenario: Scenario, ends: Sequence[str], at_s: float, size_bytes: int
) -> list[Step] | None:
    """A station as an end stands alone, apart from the other stations."""
    if at_s > MAX_SPAN_DAYS * DAY_S:
        raise InputError(f"--at-s: orbits are planned for at most {MAX_SPAN_DAYS} days")
    names = [_node_or_station(scenario, end) for end in ends]
    rounds = math.floor(at_s / scenario.round_s) + 1
    plan = Planner(scenario.model_copy(update={"rounds": rounds})).plan()
    if stations := [name for name in dict.fromkeys(names) if name.startswith(STATION)]:
        if GROUND in names:
            raise InputError(f"{stations[0]} is part of the ground; give a satellite or a station")
        plan = _with_stations_apart(plan, stations)
    return _steps(plan, scenario.links.forecast_s, names, at_s, size_bytes)


def route_in_file(
    file: PlanFile, defaults: Scenario, ends: Sequence[str], at_s: float, size_bytes: int
) -> list[Step] | None:
    """`defaults` has the rates that the file lacks. Its forecast and start count if set."""
    links = defaults.links
    names = [own_name(file, end, key) for end, key in zip(ends, ("SRC", "DST"), strict=True)]
    stations, shift_s = stations_in(file, links), 0.0
    if file.epoch and "start" in defaults.model_fields_set:
        shift_s = (file.epoch - defaults.start).total_seconds()
    table = file_table(file, links, np.array([node in stations for node in file.nodes]), shift_s)
    table["loss"] = np.where(table["link"] == LINKS.index(ISL), links.isl.loss, links.loss)
    plan = ContactPlan(file.nodes, [], table, () if links.through_ground else stations)
    forecast_s = links.forecast_s if "forecast_s" in links.model_fields_set else math.inf
    return _steps(plan, forecast_s, names, at_s, size_bytes)


def _steps(
    plan: ContactPlan, forecast_s: float, ends: Sequence[str], at_s: float, size_bytes: int
) -> list[Step] | None:
    router = Router(plan, Conditions(), forecast_s)
    steps = router.every_step(ends[0], ends[1], at_s, size_bytes, REAL_LINKS, at_s)
    return steps and sorted(steps, key=lambda step: step.start_s)


def _node_or_station(scenario: Scenario, text: str) -> str:
    links = scenario.links
    stations = {name: name for name in scenario.antennas} | (links.plan_ground or {})
    known = {name: STATION + station for name, station in stations.items()}
    known |= {STATION + name: STATION + name for name in scenario.antennas}
    own_names = (name for plane in links.plan_planes or [] for name in plane)
    satellites = (name for name in scenario.nodes if name.startswith("sat"))
    known |= dict(zip(own_names, satellites, strict=False)) | {n: n for n in scenario.nodes}
    alike = {name.lower(): node for name, node in known.items()}
    if found := known.get(text) or alike.get(text.strip().lower()):
        return found
    some = [*scenario.nodes[:12], *list(scenario.antennas)[:12]]
    raise InputError(f"{text!r} is no node or station of this scenario; {suggest(text, some)}")


def _with_stations_apart(plan: ContactPlan, stations: list[str]) -> ContactPlan:
    table, ground = plan.table.copy(), plan.nodes.index(GROUND)
    for number, name in enumerate(stations, len(plan.nodes)):
        is_there = table["station"] == plan.stations.index(name.removeprefix(STATION))
        for end in ("src", "dst"):
            table[end][is_there & (table[end] == ground)] = number
    nodes = [*plan.nodes, *stations]
    return ContactPlan(nodes, plan.stations, table, {*plan.endpoints, *stations})
