"""Agents' timers, and the wait that starts again while peers are at work."""

from dataclasses import dataclass, field

from fedorbit.transport import node_pb2 as wire

from .clock import MERGE, TIMER, Clock, Event
from .journal import Journal
from .trainings import Trainings
from .transfers import Transfers

# A wait of no length looks this often whether its peers are done.
_LEAST_LOOK_S = 1.0


@dataclass(slots=True)
class Timer:
    token: int
    phase: int = TIMER
    wait_s: float = 0.0
    waiting_for: list[str] = field(default_factory=list)
    is_delayed: bool = False


@dataclass
class TimerState:
    timers: dict[str, Timer] = field(default_factory=dict)
    """By node and name."""
    active_s: dict[str, float] = field(default_factory=dict)
    """When each node last received a message, or was due to end a training."""


class Timers:
    def __init__(
        self,
        state: TimerState,
        clock: Clock,
        journal: Journal,
        trainings: Trainings,
        transfers: Transfers,
    ) -> None:
        self._timers, self.active_s = state.timers, state.active_s
        self._clock, self._journal = clock, journal
        self._trainings, self._transfers = trainings, transfers

    def set(self, node: str, order: wire.Timer) -> None:
        phase, wait_s = MERGE if order.before_scoring else TIMER, order.at_s - self._clock.now_s
        token = self._clock.schedule(order.at_s, phase, node, "timer", order.name)
        self._timers[f"{node} {order.name}"] = Timer(token, phase, wait_s, list(order.waiting_for))

    def cancel(self, node: str, name: str) -> None:
        self._timers.pop(f"{node} {name}", None)

    def fires(self, event: Event, delay_s: float) -> bool:
        """False if it was cancelled, or has been put off. A straggling relay has a `delay_s`."""
        node, name, now_s = event.node, event.subject, self._clock.now_s
        timer = self._timers.get(f"{node} {name}")
        if timer is None or timer.token != event.token:
            return False
        due_s = max((self._due_s(node, peer, timer) for peer in timer.waiting_for), default=now_s)
        if due_s <= now_s and delay_s and not timer.is_delayed:
            self._journal.log(node, "delayed", name, delay_s, "its timer straggles")
            due_s, timer.is_delayed = now_s + delay_s, True
        if due_s > now_s:
            self._clock.schedule(due_s, timer.phase, node, "timer", name, timer.token)
            return False
        self.cancel(node, name)
        return True

    def _due_s(self, node: str, peer: str, timer: Timer) -> float:
        now_s, trained_s = self._clock.now_s, self._trainings.due_s(peer)
        if (trained_s or 0.0) > now_s or self._transfers.is_moving(node, peer):
            return now_s + max(timer.wait_s, _LEAST_LOOK_S)
        return max(trained_s or 0.0, self.active_s.get(peer, 0.0)) + timer.wait_s
