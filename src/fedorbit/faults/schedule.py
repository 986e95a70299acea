"""When faults are in force. No draw depends on the length of the run, or on other faults."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from fedorbit.errors import InputError
from fedorbit.faults.settings import MAX_FAULTS, Fault
from fedorbit.faults.targets import Group, Targets
from fedorbit.scenario.schema import Scenario
from fedorbit.seeding import random_stream

MAX_TARGETS = 200_000


class ActiveFault(NamedTuple):
    fault: Fault
    target: str


class _Thread:
    """The starts of one fault on one group of targets."""

    def __init__(self, fault: Fault, group: Group, seed: int) -> None:
        self.fault, self.group = fault, group
        self._starts = self._draw_starts(seed)
        self.next_round = next(self._starts)
        self._stop_round = 0.0

    def is_in_force(self, round_index: int) -> bool:
        while self.next_round <= round_index:
            self._stop_round = self.next_round + (self.fault.rounds or math.inf)
            self.next_round = next(self._starts)
        return round_index < self._stop_round

    def _draw_starts(self, seed: int) -> Iterator[float]:
        fault = self.fault
        if fault.rate is None:
            yield from (fault.round, math.inf)
            return
        # The gaps between independent chances in each round are geometric.
        purpose = f"fault {fault.kind} {self.group[0]} {fault.terms} {fault.rate}"
        draws = random_stream(seed, purpose, fault.round)
        start = fault.round - 1
        while True:
            start += int(draws.geometric(fault.rate))
            yield start


class FaultSchedule:
    """Ask it about rounds in order. Raises InputError for a target that does not exist."""

    def __init__(self, scenario: Scenario) -> None:
        if len(scenario.faults) > MAX_FAULTS:
            raise InputError(f"faults: a scenario may hold at most {MAX_FAULTS:,}")
        targets = Targets.in_scenario(scenario)
        self._threads: list[_Thread] = []
        for index, fault in enumerate(scenario.faults):
            try:
                self._threads += [_Thread(fault, g, scenario.seed) for g in targets.of(fault)]
            except InputError as error:
                raise InputError(f"faults.{index}.target: {error}") from None
            if len(self._threads) > MAX_TARGETS:
                raise InputError(f"faults: together they may name at most {MAX_TARGETS:,} targets")

    def strikes(self, round_index: int) -> list[ActiveFault]:
        in_force = (thread for thread in self._threads if thread.is_in_force(round_index))
        return [ActiveFault(thread.fault, target) for thread in in_force for target in thread.group]

    def coming(self) -> Iterator[tuple[ActiveFault, float]]:
        """Each fault's next start after the round last asked about, if it was planned."""
        for thread in self._threads:
            # Live faults and absences could not be foreseen, so a replay must not foresee them.
            if thread.fault.origin == "scenario" and thread.next_round < math.inf:
                for target in thread.group:
                    yield ActiveFault(thread.fault, target), thread.next_round
