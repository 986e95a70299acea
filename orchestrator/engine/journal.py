"""The rows of the round under way. Each is written where its decision is made."""

import math
from collections import Counter

from fedorbit.scenario.schema import whole_steps
from fedorbit.transport.node_pb2 import Merge

from ..records.schema import EventRow, MergeRow, RoundRecord
from .clock import Clock


class Journal:
    def __init__(self, clock: Clock, round_s: float) -> None:
        self._clock, self._round_s = clock, round_s
        self.begin_round(0)

    def begin_round(self, index: int) -> None:
        self.record, self.end_s = RoundRecord(index), (index + 1) * self._round_s
        self._merges: Counter[str] = Counter()
        self._loss_total, self._loss_samples = 0.0, 0

    def round_at(self, time_s: float | None) -> int | None:
        """The present instant belongs to the round under way, even at its very end."""
        if time_s is None:
            return None
        return min(self.record.round, whole_steps(max(time_s, 0), self._round_s))

    def log(
        self,
        node: str,
        event: str,
        subject: str = "",
        value: float | None = None,
        reason: str = "",
        bundle: str = "",
        payload: str = "",
    ) -> None:
        when = self.record.round, self._clock.now_s
        row = EventRow(*when, node, event, subject, bundle, payload, value, reason)
        self.record.events.append(row)

    def add_loss(self, total: float, samples: int) -> None:
        """One that is not finite would hide the rest, and shows in `merges.csv` anyway."""
        if math.isfinite(total):
            self._loss_total += total
            self._loss_samples += samples

    @property
    def mean_loss(self) -> float | None:
        return self._loss_total / self._loss_samples if self._loss_samples else None

    def merge(self, node: str, merge: Merge) -> None:
        head = self.record.round, self._clock.now_s, node, self._merges[node]
        self._merges[node] += 1
        for each in merge.inputs:
            trained = self.round_at(each.trained_s if each.HasField("trained_s") else None)
            row = MergeRow(*head, each.source, each.transfer_id, trained, each.outcome)
            self.record.merges.append(row)
