"""The one clock: a heap of events, ordered by time, phase, node and sequence number."""

import heapq
from dataclasses import dataclass, field
from typing import NamedTuple

# The order of things at one instant. A round ends between MERGE and FAULT.
ARRIVAL, MERGE, FAULT, START, OPENING, TIMER = range(6)


class Event(NamedTuple):
    time_s: float
    phase: int
    node: str
    sequence: int
    kind: str
    subject: str
    token: int
    """Whoever scheduled it keeps this, and takes an event with any other for a cancelled one."""


@dataclass
class Clock:
    now_s: float = 0.0
    heap: list[Event] = field(default_factory=list)
    sequence: int = 0

    def schedule(
        self, time_s: float, phase: int, node: str, kind: str, subject: str = "", token: int = 0
    ) -> int:
        """Returns the event's token, which is new unless one is given."""
        self.sequence += 1
        token = token or self.sequence
        heapq.heappush(self.heap, Event(time_s, phase, node, self.sequence, kind, subject, token))
        return token

    def next_before(self, end_s: float) -> Event | None:
        """Moves to the next event of a round that ends at `end_s`, or else to that end."""
        if self.heap and self.heap[0][:2] < (end_s, FAULT):
            event = heapq.heappop(self.heap)
            self.now_s = event.time_s
            return event
        self.now_s = end_s
        return None
