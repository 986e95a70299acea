"""A scenario's contacts as a plan file holds them: each station is a node of its own."""

import math

import numpy as np

from fedorbit.names import STATION
from fedorbit.network.passes import tau_max_span_s
from fedorbit.network.plan_files import PLAN_COLUMNS, PlanFile
from fedorbit.network.planning import Planner
from fedorbit.scenario.schema import Scenario


def exported_plan(scenario: Scenario) -> PlanFile:
    """All that a run reads: its own span, its forecast, and the span that gives `tau_max`."""
    if scenario.needs_tau_max:
        rounds = max(scenario.rounds, math.ceil(tau_max_span_s(scenario) / scenario.round_s))
        scenario = scenario.model_copy(update={"rounds": rounds})
    planner = Planner(scenario)
    satellites, contacts = planner.nodes[1:], planner.table
    table = np.zeros(len(contacts), PLAN_COLUMNS)
    for column in ("start_s", "end_s", "rate_mbps", "delay_s"):
        table[column] = contacts[column]
    for end in ("src", "dst"):
        at_station = len(satellites) + contacts["station"]
        table[end] = np.where(contacts[end] == 0, at_station, contacts[end] - 1)
    nodes = [*satellites, *(STATION + name for name in scenario.antennas)]
    in_order = table[np.lexsort([table[column] for column in ("dst", "src", "start_s")])]
    return PlanFile(nodes, in_order, scenario.start, {name: name for name in nodes}, [])
