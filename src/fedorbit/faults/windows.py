"""What loss, faults and low batteries leave of a round's link windows."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from fedorbit.faults.schedule import ActiveFault
from fedorbit.faults.settings import Fault
from fedorbit.faults.targets import STATION, link_name, plane_name
from fedorbit.names import BACKHAUL, ISL, role_of
from fedorbit.scenario.schema import Scenario
from fedorbit.transport.node_pb2 import Window

# Two faults of nearly total loss must not round to a link with no rate at all.
_MOST_LOSS = 1 - 1e-9


class Conditions:
    """The state of the links in one round."""

    def __init__(
        self,
        scenario: Scenario,
        strikes: Iterable[ActiveFault],
        coming: Iterable[tuple[ActiveFault, float]],
        resting: Collection[str],
    ) -> None:
        self._links = scenario.links
        self._off_the_air = set(resting)
        self._faults: defaultdict[str, list[Fault]] = defaultdict(list)
        self._closes_s: dict[str, float] = {}
        for strike in strikes:
            if _cuts_every_link(strike):
                self._closes_s[strike.target] = -math.inf
            elif strike.fault.kind == "hang":
                self._off_the_air.add(strike.target)
            elif strike.fault.kind in ("loss", "slow", "corrupt"):
                self._faults[strike.target].append(strike.fault)
        # A ring's windows reach past their round, but not into a later outage.
        for strike, first_round in coming:
            if _cuts_every_link(strike):
                known_s = self._closes_s.get(strike.target, math.inf)
                self._closes_s[strike.target] = min(known_s, first_round * scenario.round_s)

    def apply(self, plane: int, windows: Sequence[Window]) -> list[Window]:
        links = self._links
        if not (
            self._closes_s or self._faults or self._off_the_air or links.loss or links.isl.loss
        ):
            return list(windows)
        return [left for window in windows if (left := self._left_of(plane, window))]

    def _left_of(self, plane: int, planned: Window) -> Window | None:
        src, dst = planned.src, planned.dst
        if planned.link != ISL and not self._off_the_air.isdisjoint((src, dst)):
            return None
        names = [src, dst, link_name(src, dst, True), link_name(src, dst, False)]
        names += [plane_name(plane), STATION + planned.station]
        window = Window()
        window.CopyFrom(planned)
        window.end_s = min(window.end_s, *(self._closes_s.get(name, math.inf) for name in names))
        if window.end_s <= window.start_s:
            return None
        # A fault on both ends of a link acts on it once.
        faults = {id(fault): fault for name in names for fault in self._faults.get(name, ())}
        if window.link != BACKHAUL:
            window.loss = self._links.isl.loss if window.link == ISL else self._links.loss
        for fault in faults.values():
            _degrade(window, fault)
        return window


def _cuts_every_link(strike: ActiveFault) -> bool:
    """A hung satellite's ring radios go on forwarding."""
    kind = strike.fault.kind
    is_silent = kind == "hang" and role_of(strike.target) != "satellite"
    return kind in ("crash", "link_down") or is_silent


def _degrade(window: Window, fault: Fault) -> None:
    if fault.kind == "corrupt":
        window.corruption += fault.share * (1 - window.corruption)
    elif window.link == BACKHAUL:
        return  # It takes no time, whatever befalls it.
    elif fault.kind == "loss":
        window.loss = min(_MOST_LOSS, window.loss + fault.share * (1 - window.loss))
    else:
        window.rate_mbps *= fault.rate_factor
        window.light_s += fault.latency_s
