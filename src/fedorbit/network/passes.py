"""A run's passes over stations, and the rounds in which they open a link."""

import math
from collections.abc import Sequence
from datetime import timedelta
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fedorbit.network.imported import ImportedPlan
from fedorbit.orbits.constellation import NO_PLANE, Floats, Spacecraft
from fedorbit.orbits.fleet import build_fleet
from fedorbit.orbits.passes import Pass, find_passes
from fedorbit.scenario.schema import DAY_S, MAX_SPAN_DAYS, Scenario

TAU_MAX_ROUNDS = 400


class Passes:
    def __init__(self, scenario: Scenario, with_strays: bool = False) -> None:
        """`with_strays` adds a catalogue's usable objects that are in no plane."""
        self.scenario = scenario
        span_s = scenario.rounds * scenario.round_s
        if scenario.links.plan:
            imported = ImportedPlan(scenario)
            self.fleet, self.table = imported.fleet, imported.passes(span_s)
            self.lost_s = np.full(len(self.fleet), np.inf)
        else:
            self.fleet = fleet = build_fleet(scenario, with_strays)
            self.table, self.lost_s = find_passes(fleet, scenario.ground, scenario.start, span_s)
        self.planes_of_passes = np.array([craft.plane for craft in self.fleet])[self.table["craft"]]
        edges_s = scenario.round_s * np.arange(scenario.rounds + 1)
        # A pass opens a link in the rounds [first, stop).
        if scenario.links.access == "sampled":
            self._first_rounds = np.searchsorted(edges_s, self.table["start_s"], side="left")
        else:
            self._first_rounds = np.searchsorted(edges_s, self.table["start_s"], side="right") - 1
        self._stop_rounds = np.searchsorted(edges_s, self.table["end_s"], side="left")

    @cached_property
    def passes(self) -> list[Pass]:
        return list(map(Pass._make, self.table.tolist()))

    def in_view(self, by_satellite: bool = False) -> NDArray[np.bool_]:
        """Whether a station sees some satellite of a plane, as (rounds, planes), or each one."""
        columns = self.table["craft"] if by_satellite else self.planes_of_passes
        count = len(self.fleet if by_satellite else self.scenario.constellation.plane_sizes)
        changes = np.zeros((self.scenario.rounds + 1, count), np.int32)
        placed = self.planes_of_passes != NO_PLANE
        for rounds, change in ((self._first_rounds, 1), (self._stop_rounds, -1)):
            np.add.at(changes, (rounds[placed], columns[placed]), change)
        return changes.cumsum(axis=0, dtype=np.int32)[:-1] > 0


def reentries(scenario: Scenario, fleet: Sequence[Spacecraft], lost_s: Floats) -> list[str]:
    """Those within the run."""
    return [
        f"{craft.name} re-enters at about"
        f" {scenario.start + timedelta(seconds=at_s):%Y-%m-%dT%H:%MZ} by SGP4, and has"
        " no links from then on."
        for craft, at_s in zip(fleet, lost_s.tolist(), strict=True)
        if at_s < scenario.rounds * scenario.round_s
    ]


def longest_gap(in_view: NDArray[np.bool_]) -> int:
    """The longest run of False in one column of rounds."""
    return int(np.diff(np.flatnonzero(np.concatenate([[True], in_view, [True]]))).max()) - 1


def tau_max_span_s(scenario: Scenario) -> float:
    """400 rounds however long the run is, or as many as a plan file covers."""
    last_s = ImportedPlan(scenario).end_s if scenario.links.plan else math.inf
    return min(TAU_MAX_ROUNDS * scenario.period_s, MAX_SPAN_DAYS * DAY_S, last_s)


def tau_max(scenario: Scenario) -> int:
    """The longest gap of any one orbit in that span."""
    rounds = max(1, round(tau_max_span_s(scenario) / scenario.period_s))
    passes = Passes(scenario.model_copy(update={"rounds": rounds, "round_s": scenario.period_s}))
    in_view = passes.in_view(by_satellite=scenario.links.isl.topology == "none")
    return max(1, *(longest_gap(plane) for plane in in_view.T))
