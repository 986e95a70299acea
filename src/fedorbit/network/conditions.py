"""What the faults in force, and low batteries, leave of a planned contact."""

import math
from collections import defaultdict
from typing import NamedTuple

from fedorbit.faults.settings import Fault
from fedorbit.faults.targets import link_name, plane_name
from fedorbit.names import BACKHAUL, GROUND, STATION, plane_of, role_of
from fedorbit.network.plan import Contact
from fedorbit.transport.node_pb2 import Change

# Two faults of nearly total loss must not round to a link with no rate at all.
_MOST_LOSS = 1 - 1e-9


class _Effect(NamedTuple):
    rate_factor: float = 1.0
    latency_s: float = 0.0
    loss: float = 0.0
    corruption: float = 0.0


class Conditions:
    """The orchestrator and every process apply the same changes, each when it has happened."""

    def __init__(self) -> None:
        self._in_force: defaultdict[str, dict[int, Fault | None]] = defaultdict(dict)
        """By target and the fault's number; None is a low battery."""
        self._last_outages_s: dict[str, tuple[float, float]] = {}
        self._effects: dict[tuple[str, str, str, str], _Effect | None] = {}

    def apply(self, change: Change) -> None:
        target, was_down = change.target, self._is_down(change.target)
        if not change.is_over:
            fault = Fault.model_validate_json(change.fault_json) if change.fault_json else None
            self._in_force[target][change.number] = fault
        else:
            del self._in_force[target][change.number]
            if not self._in_force[target]:
                del self._in_force[target]
        if self._is_down(target) and not was_down:
            self._last_outages_s[target] = change.time_s, math.inf
        elif was_down and not self._is_down(target):
            self._last_outages_s[target] = self._last_outages_s[target][0], change.time_s
        self._effects.clear()

    def faults_on(self, target: str, kind: str) -> list[Fault]:
        faults = sorted(self._in_force.get(target, {}).items())
        return [fault for _, fault in faults if fault and fault.kind == kind]

    def terms(self, planned: Contact) -> Contact | None:
        """The contact as it is now, or None if it is down. A fault in force looks endless."""
        if not self._in_force:
            return planned
        key = planned.src, planned.dst, planned.link, planned.station
        if key not in self._effects:
            self._effects[key] = self._effect_on(planned)
        if (effect := self._effects[key]) is None:
            return None
        if effect == _NO_EFFECT:
            return planned
        return planned._replace(
            rate_mbps=planned.rate_mbps * effect.rate_factor,
            delay_s=planned.delay_s + effect.latency_s,
            loss=min(_MOST_LOSS, planned.loss + effect.loss * (1 - planned.loss)),
            corruption=effect.corruption,
        )

    def was_down(self, contact: Contact, start_s: float, end_s: float) -> bool:
        """Whether the last outage of anything that the contact needs overlaps this span."""
        if not self._last_outages_s:
            return False
        outages_s = filter(None, map(self._last_outages_s.get, _targets_of(contact)))
        return any(from_s < end_s and start_s < until_s for from_s, until_s in outages_s)

    def _is_down(self, target: str) -> bool:
        """A hung satellite's ring radios go on forwarding."""
        kinds = {fault.kind for fault in self._in_force.get(target, {}).values() if fault}
        is_silent = "hang" in kinds and role_of(target) != "satellite"
        return is_silent or not kinds.isdisjoint(("crash", "link_down"))

    def _effect_on(self, contact: Contact) -> _Effect | None:
        targets = _targets_of(contact)
        if any(map(self._is_down, targets)):
            return None
        # A fault on both ends of a link acts on it once.
        faults = {n: f for target in targets for n, f in self._in_force.get(target, {}).items()}
        rate_factor, latency_s, loss, corruption = _NO_EFFECT
        for _, fault in sorted(faults.items()):
            if fault is None or fault.kind == "hang":
                if GROUND in contact[:2]:
                    return None
            elif fault.kind == "corrupt":
                corruption += fault.share * (1 - corruption)
            elif fault.kind == "loss" and contact.link != BACKHAUL:
                loss += fault.share * (1 - loss)
            elif fault.kind == "slow" and contact.link != BACKHAUL:
                rate_factor, latency_s = (
                    rate_factor * fault.rate_factor,
                    latency_s + fault.latency_s,
                )
        return _Effect(rate_factor, latency_s, loss, corruption)


_NO_EFFECT = _Effect()


def _targets_of(contact: Contact) -> list[str]:
    """Every name under which a fault can reach this contact."""
    src, dst = ends = contact[:2]
    planes = (plane_name(plane_of(end)) for end in ends if end != GROUND)
    links = link_name(src, dst, one_way=True), link_name(src, dst, one_way=False)
    return [*ends, *links, *planes, STATION + contact.station]
