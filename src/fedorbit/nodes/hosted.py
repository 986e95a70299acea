"""What every node does: keep its memory, and call its agent's handlers."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from fedorbit.agents import Contact, Message, Node
from fedorbit.agents.checks import checked_state, checked_weights
from fedorbit.agents.registry import build_method
from fedorbit.agents.statelessness import Unchanged
from fedorbit.errors import RefusedError
from fedorbit.faults.damage import irradiated
from fedorbit.names import role_of
from fedorbit.network.codecs.changes import Changes
from fedorbit.nodes import store
from fedorbit.nodes.blobs import Blob
from fedorbit.nodes.channels import Channel
from fedorbit.nodes.launch import Launch
from fedorbit.nodes.memory import MAIN_STATE, Memory
from fedorbit.state import State, Weights, encode_arrays
from fedorbit.strategies.merging import blended
from fedorbit.transport.node_pb2 import Actions, Envelope, Event

if TYPE_CHECKING:
    from fedorbit.nodes.trainers import Trainers


class HostedNode:
    def __init__(self, name: str, launch: Launch, arrays: Weights, trainers: "Trainers") -> None:
        """`arrays` are this node's own, from before launch."""
        self.name, self.launch = name, launch
        first = launch.first_state
        with launch.watchdog.guard():
            method = build_method(launch.scenario.strategy, launch.mission)
            self.agent = agent = launch.agents[role_of(name)](method)
            self._unchanged = Unchanged(method, agent, *launch.codecs.values())
            weights = first.state.model
            state = checked_state(agent.first_state(dict(weights)), agent.first_state, weights)
        self._unchanged.check()
        # A strategy keeps its means among its own states.
        self._mean_share = 0.0 if launch.scenario.pacing else method.aids.running_mean
        self.memory = Memory({MAIN_STATE: first if first.state.is_copy_of(state) else Blob(state)})

    def restore(self, memory: Memory) -> None:
        self.memory = memory

    def close(self) -> None:
        """The node is gone, with any work in hand."""

    def handle(self, event: Event) -> Actions:
        agent = self.agent
        match event.WhichOneof("what"):
            case None:
                return Actions()
            case "start":
                return self._call(event, agent.on_start)
            case "restart":
                self.memory.job = None
                return self._call(event, agent.on_restart)
            case "timer":
                return self._call(event, lambda node: agent.on_timer(node, event.timer))
            case "contact":
                terms = {name: getattr(event.contact, name) for name in Contact._fields[1:]}
                contact = Contact(self.name, **terms)
                return self._call(event, lambda node: agent.on_contact(node, contact))
            case "delivery":
                return self._call(event, lambda node: agent.on_message(node, self._read(event)))
            case "undelivered":
                message = _message(event.undelivered)
                return self._call(event, lambda node: agent.on_undelivered(node, message))
            case "bitflip":
                return self._call(event, self._flip_bits)
        raise RefusedError(f"{self.name} is not training")

    def _call(self, event: Event, handler: Callable[[Node], None]) -> Actions:
        memory = self.memory
        before = memory.states[memory.scored]
        with self.launch.watchdog.guard():
            handler(node := Node(self.launch, memory, event))
            actions = node._finish()
        self._unchanged.check()
        if self._mean_share and (after := memory.states[memory.scored]) is not before:
            self._move_mean(before.state, after.state, handler, event.time_s)
        return Actions(actions=actions)

    def _move_mean(
        self, before: State, after: State, handler: Callable[..., object], now_s: float
    ) -> None:
        memory, launch = self.memory, self.launch
        mean = memory.running_mean.state.model if memory.running_mean else {}
        # By value, since whether equal arrays are shared depends on the transport and on restarts.
        if encode_arrays(before.model) != encode_arrays(after.model):
            gap_s = (self.agent.settings.running_mean_gap + 1) * launch.scenario.period_s
            model = checked_weights(after.model, handler, launch.first_state.state.model)
            mean = blended(
                {} if now_s - memory.mean_moved_s > gap_s else mean, model, self._mean_share
            )
            memory.mean_moved_s = now_s
        if mean:
            memory.running_mean = Blob(replace(after, model=mean).as_stored())

    def _read(self, event: Event) -> Message:
        delivery, payload = event.delivery, None
        envelope = delivery.envelope
        if envelope.dst != self.name:
            raise RefusedError(f"bundle {envelope.bundle} is for {envelope.dst}")
        if envelope.payload_bytes:
            fragments = self.memory.store.get(envelope.bundle, {})
            payload = store.joined(envelope, fragments, self.launch)
        codec = self.launch.codec_between(envelope.src, self.name)
        if isinstance(codec, Changes):
            channel = self.memory.channels.setdefault(envelope.src, Channel())
            state = channel.receive(codec, envelope, payload.state if payload else None)
        else:
            state = payload.unpacked(codec).copy() if payload else State({})
        message = replace(_message(envelope), state=state, arrived_s=delivery.arrived_s)
        return replace(message, transfer_id=delivery.transfer_id)

    def _flip_bits(self, node: Node) -> None:
        """In a model that is held, not trained. Flips that leave it not finite are dropped."""
        turn = self.memory.count("bitflips")
        hit = irradiated(node.state, node.faults("bitflip"), node.scenario.seed, self.name, turn)
        if hit.is_finite():
            node.state = hit


def _message(envelope: Envelope) -> Message:
    return Message(
        envelope.kind,
        envelope.src,
        envelope.dst,
        notes=json.loads(envelope.notes_json),
        size_bytes=envelope.size_bytes,
        sent_s=envelope.sent_s,
        trained_s=envelope.trained_s if envelope.HasField("trained_s") else None,
    )
