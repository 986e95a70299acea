"""When faults are in force. No draw depends on the length of the run, or on other faults."""

import heapq
import math
from collections.abc import Iterator
from typing import NamedTuple

from fedorbit.errors import InputError
from fedorbit.faults.settings import MAX_FAULTS, Fault
from fedorbit.faults.targets import MAX_TARGETS, Group, Targets
from fedorbit.scenario.schema import Scenario
from fedorbit.seeding import random_stream


class ActiveFault(NamedTuple):
    number: int
    """Its place among the scenario's faults."""
    target: str


def step_s(fault: Fault, scenario: Scenario) -> float:
    """What one of its rounds lasts. Only a fault that is given in rounds follows `round_s`."""
    is_in_rounds = fault.start_key == "round" or fault.length_key == "rounds"
    return scenario.round_s if is_in_rounds and fault.rate is None else scenario.period_s


def span_s(fault: Fault, scenario: Scenario, later: int = 0) -> tuple[float, float]:
    """From its start to its end, if it starts `later` of its rounds after the first that it may."""
    each_s, rounds = step_s(fault, scenario), fault.rounds or math.inf
    first_s = (fault.at - scenario.start).total_seconds() if fault.at else fault.at_s
    # Products, so that its edges are exactly those of rounds.
    start_s = (fault.round + later) * each_s if first_s is None else first_s + later * each_s
    if fault.length_key == "duration_s":
        return start_s, start_s + (fault.duration_s or math.inf)
    if first_s is None:
        return start_s, (fault.round + later + rounds) * each_s
    return start_s, first_s + (later + rounds) * each_s


def remarks(scenario: Scenario) -> Iterator[str]:
    """On faults that cannot act in this run."""
    end_s = scenario.rounds * scenario.round_s
    for number, fault in enumerate(scenario.faults):
        start_s, stop_s = span_s(fault, scenario)
        named = f"faults.{number} ({fault.kind} on {fault.target})"
        if start_s >= end_s:
            yield (
                f"{named} starts at {start_s:,.0f} s, past the run's end at {end_s:,.0f} s, so it"
                " never acts; start it earlier, or raise rounds."
            )
        elif stop_s <= 0 and fault.rate is None:
            yield f"{named} ends before the scenario's start, so it never acts."


class _Timeline:
    """The spans of one fault on one group of targets."""

    def __init__(self, number: int, group: Group, scenario: Scenario) -> None:
        self.active = [ActiveFault(number, target) for target in group]
        self._spans_s = self._draw_spans_s(scenario.faults[number], group, scenario)
        self._next_s, self._stop_s = next(self._spans_s), -math.inf

    def advance(self, time_s: float) -> tuple[bool, float]:
        """Whether it is in force, and the next instant at which that may change."""
        while self._next_s[0] <= time_s and self._stop_s < math.inf:
            self._stop_s, self._next_s = self._next_s[1], next(self._spans_s)
        is_in_force = time_s < self._stop_s
        return is_in_force, self._stop_s if is_in_force else self._next_s[0]

    @staticmethod
    def _draw_spans_s(
        fault: Fault, group: Group, scenario: Scenario
    ) -> Iterator[tuple[float, float]]:
        if fault.rate is None:
            yield span_s(fault, scenario)
        elif fault.rate:
            # The gaps between independent chances in each round are geometric.
            purpose = f"fault {fault.kind} {group[0]} {fault.terms} {fault.rate}"
            draws, later = random_stream(scenario.seed, purpose, fault.round), -1
            while True:
                later += int(draws.geometric(fault.rate))
                yield span_s(fault, scenario, later)
        yield math.inf, math.inf


class FaultSchedule:
    """Ask it about instants in order. Raises InputError for a target that does not exist."""

    def __init__(self, scenario: Scenario) -> None:
        if len(scenario.faults) > MAX_FAULTS:
            raise InputError(f"faults: a scenario may hold at most {MAX_FAULTS:,}")
        self.faults, targets = scenario.faults, Targets(scenario)
        self._timelines: list[_Timeline] = []
        for number, fault in enumerate(scenario.faults):
            try:
                self._timelines += [_Timeline(number, each, scenario) for each in targets.of(fault)]
            except InputError as error:
                raise InputError(f"faults.{number}.target: {error}") from None
            if len(self._timelines) > MAX_TARGETS:
                raise InputError(f"faults: together they may name at most {MAX_TARGETS:,} targets")
        self._changes = [(-math.inf, index) for index in range(len(self._timelines))]
        self._in_force: set[int] = set()

    def in_force(self, time_s: float) -> list[ActiveFault]:
        while self._changes and self._changes[0][0] <= time_s:
            index = self._changes[0][1]
            is_in_force, next_s = self._timelines[index].advance(time_s)
            heapq.heapreplace(self._changes, (next_s, index))
            (self._in_force.add if is_in_force else self._in_force.discard)(index)
        return [each for index in sorted(self._in_force) for each in self._timelines[index].active]

    @property
    def next_change_s(self) -> float:
        """After the instant last asked about."""
        return self._changes[0][0] if self._changes else math.inf
