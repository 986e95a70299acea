"""Batteries: filled by the Sun, and drained by idling, training and radios."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fedorbit.names import plane_of, role_of, satellite_name
from fedorbit.orbits.constellation import Floats, Spacecraft
from fedorbit.orbits.sunlight import sunlit_shares
from fedorbit.scenario.schema import Scenario
from fedorbit.transport.node_pb2 import Transfer

_HOUR_S = 3600
_LONGEST_STEP_S = 30
# Bounds memory however long a round is.
_STEPS_AT_ONCE = 120


class PowerReading(NamedTuple):
    charge_ratio: float
    """At the round's end."""
    sunlit_ratio: float


class Batteries:
    def __init__(self, scenario: Scenario, fleet: Sequence[Spacecraft]) -> None:
        if scenario.power is None:
            raise ValueError("the scenario has no power section")
        self._scenario, self._power, self._fleet = scenario, scenario.power, fleet
        self._names = [craft.node for craft in fleet]
        first_wh = self._power.first_charge_ratio * self._power.capacity_wh
        self.charge_wh = dict.fromkeys(self._names, first_wh)
        """The whole state: restoring this restores the batteries."""

    def resting(self) -> frozenset[str]:
        floor_wh = self._power.floor_ratio * self._power.capacity_wh
        return frozenset(name for name, charge_wh in self.charge_wh.items() if charge_wh < floor_wh)

    def advance(
        self, round_index: int, transfers: Iterable[Transfer], training_s: Mapping[str, float]
    ) -> dict[str, PowerReading]:
        """Moves to the round's end. The energy of its work is drawn evenly through the round."""
        power, round_s = self._power, self._scenario.round_s
        work_j = power.training_w * self._by_satellite(training_s)
        work_j += power.radio_w * self._by_satellite(_sending_s(transfers))
        load_w = power.idle_w + work_j / round_s

        steps = math.ceil(round_s / _LONGEST_STEP_S)
        times_s = np.linspace(*self._scenario.round_span_s(round_index), steps + 1)
        charge_wh, sunlit_steps = self._by_satellite(self.charge_wh), np.zeros(len(self._names))
        for first in range(0, steps, _STEPS_AT_ONCE):
            some_s = times_s[first : first + _STEPS_AT_ONCE + 1]
            for sunlit in sunlit_shares(self._fleet, self._scenario.start, some_s).T:
                gain_wh = (power.solar_w * sunlit - load_w) * round_s / steps / _HOUR_S
                charge_wh = np.clip(charge_wh + gain_wh, 0, power.capacity_wh)
                sunlit_steps += sunlit
        self.charge_wh = dict(zip(self._names, charge_wh.tolist(), strict=True))
        ratios = (charge_wh / power.capacity_wh).tolist(), (sunlit_steps / steps).tolist()
        return dict(zip(self._names, map(PowerReading, *ratios), strict=True))

    def _by_satellite(self, amounts: Mapping[str, float]) -> Floats:
        return np.array([amounts.get(name, 0.0) for name in self._names], np.float64)


def _sending_s(transfers: Iterable[Transfer]) -> dict[str, float]:
    hops_s: dict[tuple[str, str], list[float]] = {}
    for transfer in transfers:
        for hop in transfer.hops:
            hops_s.setdefault((hop.src, hop.dst), []).append(hop.end_s - hop.start_s)
    lengths_s: dict[str, list[float]] = {}
    for (src, dst), each_s in hops_s.items():
        # A hop between a relay and the satellite that it rides on needs no radio.
        if _carrier(src) != _carrier(dst):
            lengths_s.setdefault(_carrier(src), []).extend(each_s)
    # An exact sum does not depend on the order in which nodes report.
    return {sender: math.fsum(each_s) for sender, each_s in lengths_s.items()}


def _carrier(node: str) -> str:
    return satellite_name(plane_of(node), 0) if role_of(node) == "relay" else node
