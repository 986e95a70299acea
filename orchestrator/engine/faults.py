"""The faults in force, what they do to nodes, and their rows of `faults.csv`."""

from collections import defaultdict
from collections.abc import Iterator

from fedorbit.faults.schedule import ActiveFault
from fedorbit.faults.settings import Fault
from fedorbit.names import plane_of, relay_name, role_of, slot_of
from fedorbit.scenario.schema import Scenario
from fedorbit.transport.node_pb2 import Change

from ..records.schema import FaultRow
from .clock import Clock
from .journal import Journal


class FaultsInForce:
    def __init__(
        self, active: list[ActiveFault], clock: Clock, journal: Journal, scenario: Scenario
    ) -> None:
        self._active, self._clock, self._journal = active, clock, journal
        self.scenario, self._has_relays = scenario, scenario.has_relays
        self._nodes = set(scenario.nodes)
        self._unrecorded_s = dict.fromkeys(active, clock.now_s)
        self._acting = self._with_relays(active)
        self._on: dict[tuple[str, str], list[Fault]] = {}
        self._index()

    def on(self, node: str, kind: str) -> list[Fault]:
        return self._on.get((node, kind), [])

    def is_down(self, node: str) -> bool:
        return (node, "crash") in self._on or (node, "hang") in self._on

    def nodes_with(self, kind: str) -> set[str]:
        return {target for target, each in self._on if each == kind and target in self._nodes}

    def as_changes(self) -> list[Change]:
        """All that is in force, for a process that knows of nothing yet."""
        return [self._change(each, is_over=False) for each in self._acting]

    def move_to(self, active: list[ActiveFault]) -> list[Change]:
        """Those that end come first."""
        if active == self._active:
            return []
        staying = set(active)
        self._journal.record.faults += self._rows([x for x in self._active if x not in staying])
        self._unrecorded_s = {x: self._unrecorded_s.get(x, self._clock.now_s) for x in active}
        self._active[:] = active
        before, self._acting = self._acting, self._with_relays(active)
        self._index()
        ended = [self._change(each, is_over=True) for each in before if each not in self._acting]
        return ended + [self._change(x, is_over=False) for x in self._acting if x not in before]

    def end_round(self) -> None:
        self._journal.record.faults += self._rows(self._active)
        self._unrecorded_s = dict.fromkeys(self._active, self._clock.now_s)

    def _with_relays(self, active: list[ActiveFault]) -> dict[ActiveFault, None]:
        """A crash of a relay's host takes the relay with it."""
        acting = dict.fromkeys(active)
        for number, target in active if self._has_relays else ():
            is_crash = self.scenario.faults[number].kind == "crash"
            if is_crash and role_of(target) == "satellite" and slot_of(target) == 0:
                acting[ActiveFault(number, relay_name(plane_of(target)))] = None
        return acting

    def _index(self) -> None:
        on: defaultdict[tuple[str, str], list[Fault]] = defaultdict(list)
        for number, target in self._acting:
            on[target, self.scenario.faults[number].kind].append(self.scenario.faults[number])
        self._on = dict(on)

    def _change(self, active: ActiveFault, is_over: bool) -> Change:
        number, target = active
        text = self.scenario.faults[number].without_times().model_dump_json()
        now_s = self._clock.now_s
        return Change(time_s=now_s, target=target, number=number, fault_json=text, is_over=is_over)

    def _rows(self, faults: list[ActiveFault]) -> Iterator[FaultRow]:
        index, now_s = self._journal.record.round, self._clock.now_s
        for active in faults:
            fault, from_s = self.scenario.faults[active.number], self._unrecorded_s[active]
            if from_s < now_s:
                about = fault.kind, active.target, fault.origin, fault.terms
                yield FaultRow(index, *about, from_s, now_s)
