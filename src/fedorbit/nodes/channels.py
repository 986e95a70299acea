"""Under a `ChangeCodec`: which references two nodes both hold, and what their updates left out.

A message is coded against the last of its kind that its destination has acknowledged, so whatever
was left out or dropped is still part of the next change, and no residual is kept. An *update* is
coded against the last message received of the kind that it answers. Its sender starts from another
model next time, so what it leaves out goes into a residual.

Each envelope says what its sender holds and may yet name. That stays true however late it arrives.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from fedorbit.errors import RefusedError
from fedorbit.network.codecs.changes import Changes, Packed, carried_over, finite_or_zero
from fedorbit.nodes.blobs import Blob
from fedorbit.state import Array, State, Weights
from fedorbit.transport.node_pb2 import Envelope

MOST_UNACKNOWLEDGED = 4
"""Of each kind. Further messages are sent, but neither end keeps them as references."""


class Reference(NamedTuple):
    kind: str
    decoded: Blob
    given: Blob | None = None
    """At its sender: the state before coding. An update of it is applied to this."""


class UnderWay(NamedTuple):
    kind: str
    reference: str | None
    residual_gain: Blob | None


class Draft(NamedTuple):
    """A coded message. Nothing is changed until it is sent."""

    kind: str
    state: State
    is_update: bool
    reference: str | None
    packed: Packed


@dataclass
class Channel:
    """All that a node keeps for one other. Messages go by the names of their bundles."""

    sent: dict[str, Reference] = field(default_factory=dict)
    received: dict[str, Reference] = field(default_factory=dict)
    under_way: dict[str, UnderWay] = field(default_factory=dict)
    acknowledged: dict[str, str] = field(default_factory=dict)
    """By kind, as are the rest."""
    residuals: dict[str, Blob] = field(default_factory=dict)
    codec_memory: dict[str, dict[str, Blob]] = field(default_factory=dict)

    def draft(
        self,
        changes: Changes,
        kind: str,
        state: State,
        is_exact: bool,
        update_of: str | None,
        started_from: State | None,
    ) -> Draft:
        name = self._last_received().get(update_of) if update_of else self.acknowledged.get(kind)
        reference = _arrays(
            self._reference(self.received if update_of else self.sent, name).decoded
        )
        residual = _arrays(self.residuals.get(kind) if update_of else None)
        if started_from is not None:
            # A tensor that went on from the sender's own values still holds what was left out.
            residual = {
                key: residual[key]
                for key, start in started_from.arrays()
                if key in residual
                and np.array_equal(start, changes.base(reference, key, start.shape))
            }
        memory = {key: blob.state.model for key, blob in self.codec_memory.get(kind, {}).items()}
        packed = changes.pack(state, reference, residual, memory, is_exact)
        return Draft(kind, state, bool(update_of), name, packed)

    def send(
        self, changes: Changes, bundle: str, draft: Draft | None, store: Collection[str]
    ) -> str:
        """Returns what the envelope says. A signal has no draft. `store` has what is under way."""
        self.under_way = {name: each for name, each in self.under_way.items() if name in store}
        coding: dict[str, Any] = {}
        if draft:
            kind, packed, gain = draft.kind, draft.packed, None
            if not draft.is_update:
                self._keep_sent(changes, bundle, draft)
            elif changes.codec.settings.feedback:
                gain = self._keep_residual(draft)
            memory = {key: _blob(State(each)) for key, each in packed.memory.items() if each}
            before = self.codec_memory.get(kind, {}).items()
            self.codec_memory[kind] = {k: b for k, b in before if k not in packed.memory} | memory
            self.under_way[bundle] = UnderWay(kind, draft.reference, gain)
            coding = {"reference": draft.reference, "is_update": draft.is_update}
        named = sorted({each.reference for each in self.under_way.values() if each.reference})
        coding |= {"acknowledged": self._last_received(), "named": named, "kept": list(self.sent)}
        return json.dumps(coding)

    def receive(self, changes: Changes, envelope: Envelope, packed: State | None) -> State:
        bundle, coding, arrays = envelope.bundle, json.loads(envelope.coding_json), {}
        if packed is not None and coding["is_update"]:
            given = self._reference(self.sent, coding["reference"]).given
            arrays = changes.unpack(packed, _arrays(given))
        elif packed is not None:
            before = _arrays(self._reference(self.received, coding["reference"]).decoded)
            arrays = changes.unpack(packed, before)
            if bundle in coding["kept"]:
                decoded = State.of_arrays(changes.next_reference(before, arrays, arrays))
                self.received[bundle] = Reference(envelope.kind, _blob(decoded))
        self._hear(bundle, coding["acknowledged"], coding["named"], coding["kept"])
        return State.of_arrays(arrays)

    def take_back(self, bundle: str) -> None:
        """It was dropped, so from now on it is as if it had never been sent."""
        self.sent.pop(bundle, None)
        if (dropped := self.under_way.pop(bundle, None)) and dropped.residual_gain:
            residual = _arrays(self.residuals[dropped.kind])
            residual |= _less(residual, _arrays(dropped.residual_gain))
            self.residuals[dropped.kind] = _blob(State.of_arrays(residual))

    @classmethod
    def load(cls, saved: Mapping[str, Any], blobs: Mapping[int, Blob]) -> Self:
        sent, received = (
            {
                name: Reference(kind, blobs[decoded], blobs.get(given))
                for name, (kind, decoded, given) in saved[side].items()
            }
            for side in ("sent", "received")
        )
        under_way = {
            name: UnderWay(kind, reference, blobs.get(gain))
            for name, (kind, reference, gain) in saved["under_way"].items()
        }
        residuals = {kind: blobs[each] for kind, each in saved["residuals"].items()}
        memory = {
            kind: {key: blobs[each] for key, each in by_key.items()}
            for kind, by_key in saved["codec_memory"].items()
        }
        return cls(sent, received, under_way, saved["acknowledged"], residuals, memory)

    def _keep_sent(self, changes: Changes, bundle: str, draft: Draft) -> None:
        waiting = [name for name, each in self.sent.items() if each.kind == draft.kind]
        if sum(_count(name) > _count(draft.reference) for name in waiting) < MOST_UNACKNOWLEDGED:
            before, decoded = self._reference(self.sent, draft.reference), draft.packed.decoded
            pairs = (before.decoded, decoded), (before.given, dict(draft.state.arrays()))
            kept = (changes.next_reference(_arrays(old), decoded, new) for old, new in pairs)
            self.sent[bundle] = Reference(draft.kind, *(_blob(State.of_arrays(k)) for k in kept))

    def _keep_residual(self, draft: Draft) -> Blob:
        """Returns what the residual gains by this message."""
        before, left_out = _arrays(self.residuals.get(draft.kind)), draft.packed.left_out
        residual = carried_over(before, draft.packed.decoded) | left_out
        self.residuals[draft.kind] = _blob(State.of_arrays(residual))
        return _blob(State.of_arrays(left_out | _less(left_out, before)))

    def _hear(
        self, bundle: str, acknowledged: Mapping[str, str], named: list[str], kept: list[str]
    ) -> None:
        for kind, name in acknowledged.items():
            self.acknowledged[kind] = max(name, self.acknowledged.get(kind, name), key=_count)
        needed = {*named, *(each.reference for each in self.under_way.values())}
        self.sent = {
            name: each
            for name, each in self.sent.items()
            if name in needed or _count(name) >= _count(acknowledged.get(each.kind))
        }
        self.received = {
            name: each
            for name, each in self.received.items()
            if name in kept or _count(name) > _count(bundle)
        }

    def _last_received(self) -> dict[str, str]:
        return {self.received[name].kind: name for name in sorted(self.received, key=_count)}

    @staticmethod
    def _reference(held: Mapping[str, Reference], name: str | None) -> Reference:
        if name and name not in held:
            raise RefusedError(f"a message is coded against bundle {name}, which is not held")
        return held[name] if name else Reference("", Blob(State({})))


def _count(bundle: str | None) -> int:
    """Its place among its source's bundles."""
    return int(bundle.rpartition("-b")[2]) if bundle else -1


def _arrays(blob: Blob | None) -> dict[str, Array]:
    return dict(blob.state.arrays()) if blob else {}


def _blob(state: State) -> Blob:
    return Blob(state.as_stored())


def _less(arrays: Weights, other: Weights) -> dict[str, Array]:
    """The differences, of those that both have."""
    shared = (
        key for key, each in arrays.items() if key in other and other[key].shape == each.shape
    )
    with np.errstate(all="ignore"):
        return {key: finite_or_zero(arrays[key] - other[key]) for key in shared}
