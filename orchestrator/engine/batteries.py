"""Batteries: filled by the Sun, and drained by idling, training and radios as these happen.

Sunlight is constant within each step of a grid of absolute time, so nothing depends on `round_s`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fedorbit.names import GROUND, spacecraft_of
from fedorbit.orbits.constellation import Floats, Spacecraft
from fedorbit.orbits.sunlight import sunlit_shares
from fedorbit.scenario.schema import Scenario

from ..records.schema import PowerRow
from .clock import FAULT, Clock

STEP_S = 30.0
_HOUR_S = 3600
_STEPS_AT_ONCE = 120


@dataclass(slots=True)
class Battery:
    charge_wh: float
    since_s: float
    """The instant of `charge_wh`."""
    sunlit: float = 0.0
    """The share of the present step."""
    radios: int = 0
    is_training: bool = False
    is_resting: bool = False
    token: int = 0
    has_rested: bool = False
    """In this round."""
    sunlit_s: float = 0.0
    """From the start of this round to `since_s`; negative if that lies before it."""


class Batteries:
    def __init__(
        self,
        batteries: dict[str, Battery],
        clock: Clock,
        scenario: Scenario,
        fleet: Sequence[Spacecraft],
    ) -> None:
        """Fills an empty `batteries` as they are at launch."""
        assert scenario.power
        self._batteries, self._clock, self._fleet = batteries, clock, fleet
        self._scenario, self._power = scenario, (power := scenario.power)
        self._floor_wh = power.floor_ratio * power.capacity_wh
        resume_ratio = power.floor_ratio + min(0.1, (1 - power.floor_ratio) / 2)
        self._resume_wh = (power.resume_ratio or resume_ratio) * power.capacity_wh
        self._sunlight: tuple[int, Floats] | None = None
        if not batteries:
            first_wh = power.first_charge_ratio * power.capacity_wh
            batteries.update({craft.node: Battery(first_wh, 0.0) for craft in fleet})
            clock.schedule(0.0, FAULT, "", "sunlight")

    def reading(self, node: str) -> tuple[float, bool]:
        """The share of a full charge that its spacecraft has, and whether that is resting."""
        battery = self._batteries[spacecraft_of(node)]
        return self._charge_wh(battery) / self._power.capacity_wh, battery.is_resting

    def resting(self) -> list[str]:
        return [name for name, battery in self._batteries.items() if battery.is_resting]

    def set_training(self, satellite: str, is_training: bool) -> None:
        self._settle(satellite).is_training = is_training
        self._watch(satellite)

    def switch_radio(self, node: str, change: int) -> None:
        if node != GROUND:
            self._settle(satellite := spacecraft_of(node)).radios += change
            self._watch(satellite)

    def next_step(self) -> None:
        step = int(self._clock.now_s // STEP_S)
        block, column = divmod(step, _STEPS_AT_ONCE)
        if self._sunlight is None or self._sunlight[0] != block:
            times_s: Floats = STEP_S * (block * _STEPS_AT_ONCE + np.arange(_STEPS_AT_ONCE + 1.0))
            self._sunlight = block, sunlit_shares(self._fleet, self._scenario.start, times_s)
        for craft, share in zip(self._fleet, self._sunlight[1][:, column].tolist(), strict=True):
            self._settle(craft.node).sunlit = share
            self._watch(craft.node)
        self._clock.schedule((step + 1) * STEP_S, FAULT, "", "sunlight")

    def cross(self, satellite: str, token: int) -> bool:
        """Begins or ends a rest, unless the event was cancelled; says which."""
        if (battery := self._batteries[satellite]).token != token:
            return False
        self._settle(satellite).is_resting = not battery.is_resting
        battery.has_rested |= battery.is_resting
        self._watch(satellite)
        return True

    def end_round(self, index: int) -> Iterator[PowerRow]:
        """Reads the charges, and leaves them as they are."""
        for name, battery in self._batteries.items():
            lately_s = battery.sunlit * (self._clock.now_s - battery.since_s)
            sunlit = round((battery.sunlit_s + lately_s) / self._scenario.round_s, 9) + 0.0
            yield PowerRow(index, name, self.reading(name)[0], sunlit, int(battery.has_rested))
            battery.sunlit_s, battery.has_rested = -lately_s, battery.is_resting

    def _net_w(self, battery: Battery) -> float:
        power = self._power
        work_w = power.training_w * battery.is_training + power.radio_w * battery.radios
        return power.solar_w * battery.sunlit - power.idle_w - work_w

    def _charge_wh(self, battery: Battery) -> float:
        gain_wh = self._net_w(battery) * (self._clock.now_s - battery.since_s) / _HOUR_S
        return min(max(battery.charge_wh + gain_wh, 0.0), self._power.capacity_wh)

    def _settle(self, satellite: str) -> Battery:
        battery, now_s = self._batteries[satellite], self._clock.now_s
        battery.sunlit_s += battery.sunlit * (now_s - battery.since_s)
        battery.charge_wh, battery.since_s = self._charge_wh(battery), now_s
        return battery

    def _watch(self, satellite: str) -> None:
        """Schedules its crossing of the floor or of the higher charge, if that is in this step."""
        battery, now_s = self._batteries[satellite], self._clock.now_s
        battery.token, net_w = 0, self._net_w(battery)
        if battery.is_resting:
            if self._resume_wh <= self._floor_wh:
                return
            gap_wh, toward_w = self._resume_wh - battery.charge_wh, net_w
        elif self._floor_wh:
            gap_wh, toward_w = battery.charge_wh - self._floor_wh, -net_w
        else:
            return
        if gap_wh < 0 or (toward_w > 0 and gap_wh * _HOUR_S <= toward_w * STEP_S):
            at_s = now_s + (gap_wh * _HOUR_S / toward_w if gap_wh > 0 else 0.0)
            battery.token = self._clock.schedule(at_s, FAULT, satellite, "battery")
