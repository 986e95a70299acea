"""How long trainings take in simulated time. The nodes do the work itself, in the background."""

import math
from dataclasses import dataclass

from fedorbit.scenario.schema import Scenario

from .batteries import Batteries
from .clock import ARRIVAL, Clock
from .journal import Journal


@dataclass(slots=True)
class Training:
    samples: int
    """Those planned or, once they are known to be more, those counted."""
    delay_s: float
    since_s: float
    """When it last began or ceased to run."""
    done_s: float = 0.0
    """The time that it had run by then."""
    paused_by: str = ""
    token: int = 0


class Trainings:
    def __init__(
        self,
        under_way: dict[str, Training],
        clock: Clock,
        journal: Journal,
        batteries: Batteries | None,
        scenario: Scenario,
    ) -> None:
        self.under_way, self._clock, self._journal = under_way, clock, journal
        self._batteries, self._scenario = batteries, scenario

    def start(self, node: str, samples: int, delay_s: float, paused_by: str) -> None:
        self._journal.log(node, "training_started", value=samples)
        self.under_way[node] = Training(samples, 0.0, self._clock.now_s)
        self._run(node)
        self.delay(node, delay_s)
        self.pause(node, paused_by)

    def end(self, node: str, event: str, samples: int | None = None, reason: str = "") -> None:
        if self.under_way.pop(node, None):
            self._journal.log(node, event, value=samples, reason=reason)
            self._draw_power(node, False)

    def delay(self, node: str, delay_s: float) -> None:
        if delay_s and (training := self.under_way.get(node)):
            self._journal.log(node, "delayed", value=delay_s, reason="its training straggles")
            training.delay_s += delay_s
            self._run(node)

    def pause(self, node: str, cause: str) -> None:
        """With no cause, it goes on."""
        training, now_s = self.under_way.get(node), self._clock.now_s
        if training is None or training.paused_by == cause:
            return
        training.done_s += 0 if training.paused_by else now_s - training.since_s
        training.since_s, training.paused_by = now_s, cause
        self._journal.log(node, "training_paused" if cause else "training_resumed", reason=cause)
        self._run(node)

    def samples_done(self, node: str) -> float:
        """As many as there has been time for, now that the training is due to end."""
        compute, training = self._scenario.compute, self.under_way[node]
        if compute.samples_per_s is None:
            return math.inf
        return max(training.samples, compute.least_training_s * compute.samples_per_s)

    def lengthen(self, node: str, samples: int) -> None:
        self.under_way[node].samples = samples
        self._run(node)

    def due_s(self, node: str) -> float | None:
        """When a training is, or was, due to end but for a straggle. None unless it will end."""
        training, power = self.under_way.get(node), self._scenario.power
        if training is None:
            return None
        left_s = self._scenario.compute.training_s(training.samples) - training.done_s
        if not training.paused_by:
            return training.since_s + left_s
        # A low battery is worth waiting for, if it charges at all.
        paused_s = self._clock.now_s - training.since_s
        can_charge = power is not None and power.solar_w > power.idle_w
        is_hopeful = can_charge and paused_s < self._scenario.links.forecast_s
        return math.inf if training.paused_by == "low_battery" and is_hopeful else None

    def _run(self, node: str) -> None:
        training = self.under_way[node]
        self._draw_power(node, not training.paused_by)
        training.token = 0
        if not training.paused_by:
            work_s = self._scenario.compute.training_s(training.samples) + training.delay_s
            end_s = max(self._clock.now_s, training.since_s + (work_s - training.done_s))
            training.token = self._clock.schedule(end_s, ARRIVAL, node, "trained")

    def _draw_power(self, node: str, is_training: bool) -> None:
        if self._batteries:
            self._batteries.set_training(node, is_training)
