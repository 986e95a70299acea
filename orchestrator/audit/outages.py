"""What faults and low batteries put out of use, and when."""

import math
from collections import defaultdict
from collections.abc import Iterator

from fedorbit.errors import InputError
from fedorbit.names import GROUND, STATION, plane_of, relay_name, role_of, slot_of

from ..records.schema import EventRow, FaultRow, PowerRow
from .folder import Run
from .spans import Spans

DOWN = ("crash", "hang")
Rest = EventRow | PowerRow
Cause = FaultRow | Rest


def word(fault: FaultRow, key: str) -> str | None:
    """The value of one of the detail's `key=value` words."""
    pairs = (each.partition("=") for each in fault.detail.split())
    return next((value for name, _, value in pairs if name == key), None)


class Outages:
    def __init__(self, run: Run) -> None:
        self._run = run
        faults = defaultdict(list)
        for fault in run.faults:
            for place in [*self.places(fault.target), *self._relay_taken(fault)]:
                faults[place].append((*self.span_s(fault), fault))
        self._faults = {place: Spans(each) for place, each in faults.items()}
        rests = defaultdict(list)
        for satellite, start_s, end_s, row in self._each_rest():
            rests[satellite].append((start_s, end_s, row))
        self._rests = {satellite: Spans(each) for satellite, each in rests.items()}
        self.are_none = not (faults or rests)

    def span_s(self, fault: FaultRow) -> tuple[float, float]:
        return fault.span_s(self._run.terms.round_s)

    def places(self, target: str) -> list[str]:
        """The single nodes, stations and one-way hops behind a target of faults.csv."""
        one, joint, other = target.partition(":")
        if joint and not target.startswith(STATION):
            return [f"{one}>{other}", f"{other}>{one}"]
        return self._run.groups.get(target, [target])

    def on(self, place: str, span_s: tuple[float, float], *kinds: str) -> list[FaultRow]:
        if (faults := self._faults.get(place)) is None:
            return []
        return [fault for fault in faults.overlapping(*span_s) if fault.kind in kinds]

    def rests(self, node: str, span_s: tuple[float, float]) -> list[Rest]:
        return rests.overlapping(*span_s) if (rests := self._rests.get(node)) else []

    def on_hop(
        self, src: str, dst: str, station: str, span_s: tuple[float, float]
    ) -> Iterator[tuple[str, FaultRow]]:
        for place in (src, dst, f"{src}>{dst}", STATION + station):
            if faults := self._faults.get(place):
                yield from ((place, fault) for fault in faults.overlapping(*span_s))

    def closing(self, src: str, dst: str, station: str, span_s: tuple[float, float]) -> list[Cause]:
        """Why a hop cannot be open. A satellite that hangs or rests still forwards in its ring."""
        is_ground_link = GROUND in (src, dst)
        causes: list[Cause] = [
            fault
            for place, fault in self.on_hop(src, dst, station, span_s)
            if fault.kind in ("crash", "link_down")
            or (fault.kind == "hang" and (is_ground_link or role_of(place) != "satellite"))
        ]
        if is_ground_link:
            causes += self.rests(src, span_s) + self.rests(dst, span_s)
        return causes

    def describe(self, cause: Cause) -> str:
        place = self._run.place(cause)
        if isinstance(cause, PowerRow):
            return f"{cause.satellite} rests in round {cause.round} ({place})"
        if isinstance(cause, EventRow):
            return f"{cause.node} rests from {cause.time_s:.1f} s ({place})"
        when = f"in round {cause.round}"
        if (span_s := self.span_s(cause)) != self._run.span_s(cause.round):
            when += f", from {span_s[0]:.3f} s to {span_s[1]:.3f} s"
        facts = "; ".join(filter(None, [cause.detail, str(place)]))
        # Escaped, since a station's name may hold a terminal's control codes.
        return repr(f"{cause.kind} on {cause.target} {when} ({facts})")[1:-1]

    def number(self, fault: FaultRow, key: str) -> float:
        """One of the figures in a fault's detail."""
        try:
            return float(word(fault, key) or "")
        except ValueError:
            place = self._run.place(fault)
            raise InputError(f"{place}: its detail gives no number for {key}") from None

    def _relay_taken(self, fault: FaultRow) -> list[str]:
        """A crash of a relay's host takes the relay with it; in format 2 it did not."""
        run, target = self._run, fault.target
        if fault.kind != "crash" or not (run.has_relays and run.is_timed(fault.round)):
            return []
        is_host = target in run.groups and role_of(target) == "satellite" and slot_of(target) == 0
        return [relay_name(plane_of(target))] if is_host else []

    def _each_rest(self) -> Iterator[tuple[str, float, float, Rest]]:
        for row in self._run.power:
            if row.resting and not self._run.is_timed(row.round):
                yield row.satellite, *self._run.span_s(row.round), row
        begun: dict[str, EventRow] = {}
        for event in self._run.events:
            if event.event == "resting":
                begun.setdefault(event.node, event)
            elif event.event == "recharged" and (first := begun.pop(event.node, None)):
                yield event.node, first.time_s, event.time_s, first
        yield from ((node, first.time_s, math.inf, first) for node, first in begun.items())
