"""What the summary adds up from round to round."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from fedorbit.names import BACKHAUL, DOWNLINK, GROUND, LINKS, ONBOARD, UPLINK
from fedorbit.scenario.schema import Scenario

from .schema import RoundRecord

Accuracy = dict[str, float | None]


def ground_bytes(link_bytes: Mapping[str, int]) -> int:
    """To and from the ground."""
    return sum(link_bytes[link] for link in (UPLINK, DOWNLINK, BACKHAUL))


def ground_outcomes(record: RoundRecord) -> Counter[str]:
    return Counter(row.outcome for row in record.merges if row.node == GROUND)


class Accident(BaseModel):
    round: int
    node: str
    """The process that was restarted, or `orchestrator` for a resume."""


class ToTarget(BaseModel):
    time_s: float
    bytes: int
    """Over all links but the hop on board."""
    samples_trained: int


class Totals(BaseModel):
    rounds_done: int = 0
    samples_trained: int = 0
    wall_s: float = 0.0
    visible_rounds: dict[int, int] = {}
    link_bytes: dict[str, int] = dict.fromkeys(LINKS, 0)
    updates: dict[str, int] = {}
    """Rows of `merges.csv`, by outcome."""
    ground_updates: dict[str, int] = {}
    """The ground's among them."""
    faults: dict[str, int] = {}
    accidents: list[Accident] = []
    last_accuracies: list[Accuracy | None] = []
    to_target: ToTarget | None = None
    recall: Any = None
    scores_ground_as_clients: bool = False
    migrated_at_round: int | None = None
    """The first round that format 3 wrote, in a folder that format 2 began."""
    metrics: dict[str, float] = {}

    def after(self, record: RoundRecord, scenario: Scenario) -> "Totals":
        line, link_bytes, evaluation = record.line, dict(self.link_bytes), scenario.evaluation
        for transfer in record.transfers:
            link_bytes[transfer.link] += transfer.bytes
        samples, accuracy = self.samples_trained + line["samples_trained"], line.get("accuracy")
        changes = {
            "rounds_done": self.rounds_done + 1,
            "samples_trained": samples,
            "visible_rounds": Counter(self.visible_rounds) + Counter(line["visible"]),
            "link_bytes": link_bytes,
            "updates": Counter(self.updates) + Counter(row.outcome for row in record.merges),
            "ground_updates": Counter(self.ground_updates) + ground_outcomes(record),
            "faults": Counter(self.faults) + Counter(row.kind for row in record.faults),
            "last_accuracies": [*self.last_accuracies, accuracy][-evaluation.last_rounds :],
        }
        scores, target = accuracy or {}, evaluation.target
        is_met = all((scores.get(scope) or 0) >= least for scope, least in target.items())
        if target and is_met and not self.to_target:
            sent = sum(size for link, size in link_bytes.items() if link != ONBOARD)
            changes["to_target"] = ToTarget(
                time_s=line["time_s"], bytes=sent, samples_trained=samples
            )
            # A mean with the rounds before would lie below the target that the models meet.
            if evaluation.stop_at_target:
                changes["last_accuracies"] = [accuracy]
        return self.model_copy(update=changes)

    def is_complete(self, scenario: Scenario) -> bool:
        has_stopped = scenario.evaluation.stop_at_target and self.to_target is not None
        return has_stopped or self.rounds_done >= scenario.rounds
