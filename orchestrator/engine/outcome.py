"""What happened in one round."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from fedorbit.faults.schedule import ActiveFault
from fedorbit.orchestrator.engine.batteries import PowerReading
from fedorbit.transport.node_pb2 import MergeInput, Transfer, Window

if TYPE_CHECKING:
    from .scoring import Scores


@dataclass(frozen=True)
class RoundOutcome:
    round: int
    windows: list[Window]
    transfers: list[Transfer]
    merges: list[tuple[str, MergeInput]]
    strikes: list[ActiveFault]
    visible: list[int]
    samples_trained: int
    training_s: dict[str, float]
    """Simulated, by satellite."""
    resting: frozenset[str]
    power: dict[str, PowerReading]
    charge_wh: dict[str, float]
    scores: "Scores | None"
    wall_s: float

    def as_json(self) -> dict[str, object]:
        line = {
            "round": self.round,
            "visible": self.visible,
            "samples_trained": self.samples_trained,
            "wall_s": round(self.wall_s, 4),
        }
        if self.scores:
            line["accuracy"] = self.scores.accuracy
            line["orbits"] = {"personal": self.scores.personal, "general": self.scores.general}
        return line
