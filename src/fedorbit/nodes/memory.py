"""All that a node keeps between events, and so all that its checkpoint holds."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from fedorbit.nodes.blobs import Blob
from fedorbit.nodes.channels import Channel
from fedorbit.transport.node_pb2 import SavedNode

MAIN_STATE = "state"


class Held(NamedTuple):
    header_json: str
    state: Blob


class Job(NamedTuple):
    """A training's frozen inputs. A restore runs it again."""

    state: Blob
    epochs: int
    learning_rate: float
    key: tuple[int, ...]
    started_s: float


@dataclass
class Memory:
    states: dict[str, Blob]
    notes: dict[str, str] = field(default_factory=dict)
    """As JSON."""
    held: list[Held] = field(default_factory=list)
    store: dict[str, dict[int, Blob]] = field(default_factory=dict)
    """Each bundle's fragments, by their first byte."""
    job: Job | None = None
    learner_memory: Blob | None = None
    scored: str = MAIN_STATE
    running_mean: Blob | None = None
    """The scored state, with the mean in place of its model."""
    mean_moved_s: float = 0.0
    counts: dict[str, int] = field(default_factory=dict)
    channels: dict[str, Channel] = field(default_factory=dict)
    """By the other node, where a codec sends changes."""

    def count(self, what: str) -> int:
        """0 the first time, and one more at each call."""
        self.counts[what] = self.counts.get(what, 0) + 1
        return self.counts[what] - 1

    def save(self) -> tuple[SavedNode, dict[int, Blob]]:
        blobs: dict[int, Blob] = {}

        def as_plain(part: Blob | Channel) -> int | dict[str, Any]:
            if isinstance(part, Channel):
                return vars(part)
            blobs[part.checksum] = part
            return part.checksum

        notes = json.dumps(vars(self), default=as_plain)
        scored = self.running_mean or self.states[self.scored]
        return SavedNode(notes=notes, blobs=blobs, scored=scored.checksum), blobs

    @classmethod
    def load(cls, notes: str, blobs: Mapping[int, Blob]) -> Self:
        memory = cls(**json.loads(notes))
        saved = dict(vars(memory))
        memory.states = {name: blobs[each] for name, each in saved["states"].items()}
        memory.held = [Held(header, blobs[each]) for header, each in saved["held"]]
        memory.store = {
            bundle: {int(first): blobs[each] for first, each in fragments.items()}
            for bundle, fragments in saved["store"].items()
        }
        if saved["job"]:
            state, epochs, learning_rate, key, started_s = saved["job"]
            memory.job = Job(blobs[state], epochs, learning_rate, tuple(key), started_s)
        memory.learner_memory = blobs.get(saved["learner_memory"])
        memory.running_mean = blobs.get(saved["running_mean"])
        memory.channels = {n: Channel.load(each, blobs) for n, each in saved["channels"].items()}
        return memory
