"""The one object through which a handler reads its node, and acts."""

import json
import math
import re
from collections.abc import Callable, Collection, Mapping, MutableMapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fedorbit.agents.checks import checked_state, storable
from fedorbit.agents.forecast import Forecast, kinds_of
from fedorbit.agents.message import Message
from fedorbit.agents.method import handles
from fedorbit.agents.slots import as_json, note_slots, state_slots
from fedorbit.errors import RunError
from fedorbit.faults.damage import misshapen
from fedorbit.faults.settings import Fault
from fedorbit.names import GROUND, REAL_LINKS, plane_of, role_of, slot_of
from fedorbit.network.codecs import Codec
from fedorbit.network.codecs.changes import Changes
from fedorbit.network.codecs.payloads import pack
from fedorbit.nodes.blobs import Blob
from fedorbit.nodes.channels import Channel, Draft
from fedorbit.nodes.memory import MAIN_STATE, Held, Job, Memory
from fedorbit.seeding import random_stream
from fedorbit.state import State, read_only
from fedorbit.transport import node_pb2 as wire
from fedorbit.transport.api import MAX_PAYLOAD_BYTES, checksum

if TYPE_CHECKING:
    from fedorbit.nodes.launch import Launch

MAX_NOTES_BYTES = 1024
_WORD = re.compile(r"[a-z][a-z0-9_]{0,39}")


class Battery(NamedTuple):
    charge_ratio: float
    is_resting: bool


class Preview(NamedTuple):
    size_bytes: int
    digest: str
    """The same for two states if a receiver of the one has no need of the other."""


class Node:
    """Valid for one call of a handler. What it is asked to do happens as the handler returns."""

    def __init__(self, launch: "Launch", memory: Memory, event: wire.Event) -> None:
        self._launch, self._memory = launch, memory
        self.name, self.time_s = event.node, event.time_s
        self.period = event.period
        """The round under `pacing: rounds`; otherwise the whole steps of 300 s since launch."""
        self.scenario = launch.scenario
        """The run's settings, without its faults."""
        self.forecast = Forecast(launch.router, event.time_s)
        self.battery: Battery | None = None
        """With `power`, that of the satellite that the node is or rides on."""
        if event.HasField("charge_ratio"):
            self.battery = Battery(event.charge_ratio, event.is_resting)
        self._states, self._notes = state_slots(memory.states), note_slots(memory.notes)
        self._actions: list[wire.Action] = []
        self._last_packed: tuple[State, tuple[Codec | None, bool], Blob] | None = None

    @property
    def state(self) -> State:
        """The lasting State whose model is scored, unless `score` names another."""
        return self._states[MAIN_STATE]

    @state.setter
    def state(self, state: State) -> None:
        self._states[MAIN_STATE] = state

    @property
    def states(self) -> MutableMapping[str, State]:
        """Lasting States by name; `state` is the one named "state"."""
        return self._states

    @property
    def notes(self) -> MutableMapping[str, Any]:
        """Lasting numbers, text, lists and dictionaries by name."""
        return self._notes

    @property
    def class_counts(self) -> NDArray[np.int64]:
        """Training samples of each class: a satellite's own, a relay's plane's, or all."""
        mission = self._launch.mission
        if self.name == GROUND:
            return read_only(mission.class_counts.sum(axis=0))
        if self.name in mission.satellites:
            return mission.satellites[self.name]
        return np.asarray(mission.class_counts[plane_of(self.name)])

    @property
    def samples(self) -> int:
        return int(self.class_counts.sum())

    @property
    def neighbours(self) -> list[str]:
        """The nodes to which a link is open now."""
        contacts = self.forecast.contacts(self.name, until_s=self.time_s)
        return sorted({contact.dst for contact in contacts})

    @property
    def is_training(self) -> bool:
        return self._memory.job is not None

    def faults(self, kind: str) -> list[Fault]:
        """Those in force on this node, without their times."""
        return self._launch.router.conditions.faults_on(self.name, kind)

    def random(self, purpose: str) -> np.random.Generator:
        """A new generator at each call, keyed by the seed, the purpose, the node and a count."""
        count = self._memory.count(f"random {purpose}")
        return random_stream(self.scenario.seed, f"{purpose} on {self.name}", count)

    def score(self, name: str) -> None:
        """From now on, the model of `states[name]` is scored and exported as this node's."""
        self._memory.scored = name

    def send(
        self,
        dst: str,
        kind: str,
        state: State | None = None,
        notes: Mapping[str, Any] | None = None,
        *,
        links: Collection[str] = REAL_LINKS,
        replaces: bool = False,
        expires_s: float | None = None,
        max_wait_s: float | None = None,
        size_bytes: int | None = None,
        trained_s: float | None = None,
        exact: bool = False,
        update_of: str | None = None,
        started_from: State | None = None,
    ) -> None:
        """Hands a message to the router. With no `state` it is a signal, which takes no bytes."""
        self._check_destination(dst)
        notes_json = as_json(dict(notes or {}), "a message's notes")
        if len(notes_json) > MAX_NOTES_BYTES:
            raise RunError(f"a message's notes may take {MAX_NOTES_BYTES} bytes; send a State")
        envelope = wire.Envelope(
            bundle=f"{self.name}-b{self._memory.count('bundles')}",
            src=self.name,
            dst=dst,
            kind=_word(kind, "a message's kind"),
            notes_json=notes_json,
            sent_s=self.time_s,
            trained_s=_finite(trained_s, "trained_s"),
        )
        draft = None
        if state is not None:
            payload, draft = self._packed(dst, kind, state, exact, update_of, started_from)
            self._memory.store[envelope.bundle] = {0: payload}
            envelope.size_bytes = envelope.payload_bytes = len(payload.content)
            envelope.checksum = payload.checksum
        if size_bytes is not None:
            if state is None or not 1 <= size_bytes < 2**53:
                raise RunError("size_bytes is the size of a message's state on a link: 1 or more")
            envelope.size_bytes = int(size_bytes)
        send = wire.Send(
            envelope=envelope,
            links=kinds_of(links),
            replaces=replaces,
            expires_s=_finite(expires_s, "expires_s"),
            max_wait_s=_finite(max_wait_s, "max_wait_s"),
        )
        if isinstance(codec := self._launch.codec_between(self.name, dst), Changes):
            channel, store = self._memory.channels.setdefault(dst, Channel()), self._memory.store
            send.envelope.coding_json = channel.send(codec, envelope.bundle, draft, store)
        self._actions.append(wire.Action(send=send))

    def preview(
        self,
        dst: str,
        kind: str,
        state: State,
        *,
        exact: bool = False,
        update_of: str | None = None,
        started_from: State | None = None,
    ) -> Preview:
        """What `send` would make of a state now, under the link's codec. It changes nothing."""
        self._check_destination(dst)
        payload, draft = self._packed(dst, kind, state, exact, update_of, started_from)
        digest = checksum(draft.state.encode()) if draft else payload.checksum
        return Preview(len(payload.content), f"{digest:016x}")

    def learning_rate(self, period: int | None = None) -> float:
        """The scenario's rate after the decay of so many periods; by default, of those so far."""
        scenario, periods = self.scenario, self.period if period is None else period
        return scenario.training.rate_after(periods, scenario.period_s)

    def train(
        self,
        state: State,
        epochs: int,
        *,
        learning_rate: float | None = None,
        key: Sequence[int] | None = None,
    ) -> None:
        """Starts the agent's `train` on `state`. `key` decides its draws; by default, a count."""
        if role_of(self.name) != "satellite":
            raise RunError(f"{self.name} holds no data, and cannot train; only satellites do")
        if self.is_training:
            raise RunError(
                f"{self.name} is training already; see node.is_training and node.stop_training()"
            )
        if not (isinstance(epochs, int | np.integer) and epochs >= 0):
            raise RunError(f"a training needs a whole number of epochs, not {epochs!r}")
        turn = [self._memory.count("trainings")] if key is None else list(map(int, key))
        self._memory.job = Job(
            Blob(storable(state, "the state to train")),
            int(epochs),
            self.learning_rate() if learning_rate is None else float(learning_rate),
            (plane_of(self.name), slot_of(self.name), *turn),
            self.time_s,
        )
        self._actions.append(wire.Action(train=int(epochs) * self.samples))

    def stop_training(self) -> None:
        """Gives up the training under way, if there is one."""
        if self.is_training:
            self._memory.job = None
            self._actions.append(wire.Action(stop_training=wire.Empty()))

    def set_timer(
        self,
        name: str,
        at_s: float,
        *,
        before_scoring: bool = False,
        waiting_for: Collection[str] = (),
    ) -> None:
        """Takes the place of any timer of that name. An instant in the past means now.

        With `waiting_for`, the wait starts again after each training on one of those nodes, and
        each transfer between them and this one.
        """
        if not handles(self._launch.agents[role_of(self.name)], "on_timer"):
            raise RunError(f"{self.name} set a timer, but its agent has no on_timer")
        awaited = [waiting_for] if isinstance(waiting_for, str) else list(waiting_for)
        for node in awaited:
            self._launch.router.plan.check_node(node)
        timer = wire.Timer(name=name, before_scoring=before_scoring, waiting_for=awaited)
        timer.at_s = max(self.time_s, _finite(at_s, "a timer's at_s") or 0.0)
        self._actions.append(wire.Action(timer=timer))

    def cancel_timer(self, name: str) -> None:
        self._actions.append(wire.Action(cancel_timer=name))

    def log(
        self, event: str, value: float | None = None, *, subject: str = "", reason: str = ""
    ) -> None:
        """Adds a row to `events.csv`."""
        name, number = _word(event, "an event's name"), None if value is None else float(value)
        entry = wire.Log(event=name, subject=subject, value=number, reason=reason)
        self._actions.append(wire.Action(log=entry))

    def hold(self, message: Message) -> None:
        """Keeps an update for the next `merge`."""
        self._launch.router.plan.check_node(message.src)
        header = {name: value for name, value in vars(message).items() if name != "state"}
        state = Blob(storable(message.state, "the state to hold"))
        self._memory.held.append(Held(as_json(header, "a message"), state))

    @property
    def held(self) -> list[Message]:
        """The updates kept since the last merge, in that order."""
        held = self._memory.held
        return [Message(**json.loads(header), state=blob.state.copy()) for header, blob in held]

    def merge(
        self,
        rule: Callable[[list[Message]], State],
        *,
        may_be_partial: bool = False,
        missing: Mapping[str, str] | None = None,
    ) -> list[Message]:
        """Sets `state` to `rule` of the sound updates among `held`, and returns them.

        An update is sound if it is finite and has the shapes of `state.model`. If none is, or the
        result is not finite, the state stays and none is returned. Each update becomes a row of
        `merges.csv`, as does each node in `missing`, with its reason.
        """
        if not isinstance(missing or {}, Mapping):
            raise RunError("merge's missing gives each node a reason, as {'sat-0-1': 'no_answer'}")
        updates, like = self.held, self.state.model
        self._memory.held = []
        flaws = [_flaw(update.state, like, may_be_partial) for update in updates]
        sound = [update for update, flaw in zip(updates, flaws, strict=True) if not flaw]
        outcome = "merged"
        if sound:
            with np.errstate(all="ignore"):
                merged = checked_state(rule(list(sound)), rule, like)
            if merged.is_finite():
                self.state = merged
            else:
                sound, outcome = [], "merge_not_finite"
        inputs = [_input(each, flaw or outcome) for each, flaw in zip(updates, flaws, strict=True)]
        for source, reason in (missing or {}).items():
            self._launch.router.plan.check_node(source)
            inputs.append(wire.MergeInput(source=source, outcome=_word(reason, "a reason")))
        self._actions.append(wire.Action(merge=wire.Merge(inputs=inputs)))
        return sound

    def discard(self, message: Message, reason: str) -> None:
        """Records in `merges.csv` that an update is left out of every merge."""
        self._launch.router.plan.check_node(message.src)
        inputs = [_input(message, _word(reason, "a reason"))]
        self._actions.append(wire.Action(merge=wire.Merge(inputs=inputs)))

    def _finish(self) -> list[wire.Action]:
        self._states.store_changes()
        self._notes.store_changes()
        for name in (MAIN_STATE, self._memory.scored):
            if name not in self._states:
                raise RunError(f"{self.name} needs its state {name!r}, which is not in node.states")
        return self._actions

    def _check_destination(self, dst: str) -> None:
        self._launch.router.plan.check_node(dst)
        if dst == self.name:
            raise RunError(f"{dst} sent a message to itself; use a timer")
        if not handles(self._launch.agents[role_of(dst)], "on_message"):
            raise RunError(f"{self.name} sent a message to {dst}, whose agent has no on_message")

    def _packed(
        self,
        dst: str,
        kind: str,
        state: State,
        exact: bool,
        update_of: str | None,
        started_from: State | None,
    ) -> tuple[Blob, Draft | None]:
        poisons = () if self.scenario.pacing else self.faults("poison")
        state = misshapen(storable(state, "the state to send"), poisons)
        if update_of is not None:
            _word(update_of, "update_of, a kind of message,")
        if started_from is not None and not (update_of and isinstance(started_from, State)):
            raise RunError(
                "started_from is the State that an update began from; give update_of too"
            )
        if isinstance(codec := self._launch.codec_between(self.name, dst), Changes):
            channel = self._memory.channels.get(dst) or Channel()
            draft = channel.draft(codec, kind, state, exact, update_of, started_from)
            return self._payload(draft.packed.payload), draft
        # A state that goes to many is encoded once.
        last = self._last_packed
        if not (last and last[1] == (codec, exact) and last[0].is_copy_of(state)):
            payload = self._payload(pack(codec, state, self.scenario.seed, exact))
            last = self._last_packed = state, (codec, exact), payload
        return last[2], None

    def _payload(self, content: bytes) -> Blob:
        if len(content) > MAX_PAYLOAD_BYTES:
            raise RunError(f"a state to send may take at most {MAX_PAYLOAD_BYTES:,} bytes")
        return self._launch.blobs.of(content)


def _flaw(update: State, like: Mapping[str, Any], may_be_partial: bool) -> str:
    if not (update.fits(like) and (may_be_partial or len(update.model) == len(like))):
        return "input_malformed"
    return "" if update.is_finite() else "input_not_finite"


def _input(message: Message, outcome: str) -> wire.MergeInput:
    return wire.MergeInput(
        source=message.src,
        transfer_id=message.transfer_id,
        trained_s=message.trained_s,
        outcome=outcome,
    )


def _word(text: str, what: str) -> str:
    if not (isinstance(text, str) and _WORD.fullmatch(text)):
        raise RunError(f"{what} is a word of up to 40 small letters, digits and _, not {text!r}")
    return text


def _finite(seconds: float | None, what: str) -> float | None:
    if seconds is not None and not math.isfinite(seconds):
        raise RunError(f"{what} should be a finite number of seconds, not {seconds}")
    return None if seconds is None else float(seconds)
