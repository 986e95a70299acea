"""What the orchestrator carries from round to round, and its own metrics."""

from collections import Counter
from typing import TYPE_CHECKING, Any, Self, get_args

from pydantic import BaseModel

from fedorbit.faults.settings import Kind
from fedorbit.metrics import Tally
from fedorbit.names import LINKS, plane_of
from fedorbit.network.counting import count_hops
from fedorbit.network.transfers import path
from fedorbit.scenario.schema import Scenario

if TYPE_CHECKING:
    from ..engine.outcome import RoundOutcome


class Accident(BaseModel):
    round: int
    node: str
    """The process that was restarted, or `orchestrator` for a resume."""


class Totals(BaseModel):
    rounds_done: int = 0
    samples_trained: int = 0
    wall_s: float = 0.0
    visible_rounds: dict[int, int] = {}
    link_bytes: dict[str, int] = dict.fromkeys(LINKS, 0)
    faults: dict[str, int] = {}
    accidents: list[Accident] = []
    last_accuracies: list[dict[str, float] | None] = []
    recall: Any = None
    charge_wh: dict[str, float] = {}
    metrics: dict[str, float] = {}

    @classmethod
    def at_launch(cls) -> Self:
        tally = Tally()
        tally.set("round", to=-1)
        tally.set("sim_time_seconds", to=0)
        # Series that begin at zero let `increase` see the first fault.
        for kind in get_args(Kind):
            tally.set("faults_total", kind, to=0)
        return cls(metrics=tally.values)

    def after(self, outcome: "RoundOutcome", scenario: Scenario, nodes: list[str]) -> "Totals":
        scores, link_bytes = outcome.scores, dict(self.link_bytes)
        for transfer in outcome.transfers:
            link_bytes[transfer.link] += transfer.bytes
        accuracies = [*self.last_accuracies, scores.accuracy if scores else None]
        changes = {
            "rounds_done": self.rounds_done + 1,
            "samples_trained": self.samples_trained + outcome.samples_trained,
            "visible_rounds": Counter(self.visible_rounds) + Counter(outcome.visible),
            "link_bytes": link_bytes,
            "faults": Counter(self.faults) + Counter(s.fault.kind for s in outcome.strikes),
            "last_accuracies": accuracies[-scenario.evaluation.last_rounds :],
            "recall": scores.recall if scores else self.recall,
            "charge_wh": outcome.charge_wh,
            "metrics": _metrics_after(Tally(self.metrics), outcome, scenario, nodes).values,
        }
        return self.model_copy(update=changes)


def _metrics_after(
    tally: Tally, outcome: "RoundOutcome", scenario: Scenario, nodes: list[str]
) -> Tally:
    tally.set("round", to=outcome.round)
    tally.set("sim_time_seconds", to=scenario.round_span_s(outcome.round)[1])
    for transfer in outcome.transfers:
        count_hops(tally, path(transfer), transfer.link, transfer.bytes)
    for strike in outcome.strikes:
        tally.add("faults_total", strike.fault.kind)
    down = {strike.target for strike in outcome.strikes if strike.fault.kind in ("crash", "hang")}
    for node in nodes:
        tally.set("node_up", node, to=int(node not in down))
    for satellite, training_s in outcome.training_s.items():
        tally.add("compute_seconds_total", plane_of(satellite), amount=training_s)
    for satellite, reading in outcome.power.items():
        tally.set("battery_ratio", satellite, to=reading.charge_ratio)
        tally.set("sunlit_ratio", satellite, to=reading.sunlit_ratio)
    if scores := outcome.scores:
        for scope, percent in scores.accuracy.items():
            tally.set("accuracy_ratio", "all", scope, to=percent / 100)
        for plane in scores.personal:
            tally.set("accuracy_ratio", plane, "personal", to=scores.personal[plane] / 100)
            tally.set("accuracy_ratio", plane, "general", to=scores.general[plane] / 100)
    return tally
