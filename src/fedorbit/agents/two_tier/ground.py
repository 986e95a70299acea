"""The ground answers requests for its model, and merges uploads."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fedorbit.agents import Agent, Message, Node
from fedorbit.agents.checks import checked_state
from fedorbit.agents.two_tier import DELAYED, GROUND_MODEL, REQUEST, UNCHANGED
from fedorbit.agents.two_tier.work import is_within_period, period_end_s
from fedorbit.faults.defence import robust_weights
from fedorbit.names import BACKHAUL, LINKS, REAL_LINKS
from fedorbit.state import State
from fedorbit.strategies.base import Inbox, Strategy, Update

ROUND_END_TIMER, DEADLINE_TIMER, ANSWER_TIMER = "round end", "deadline", "answer "


class Ground(Agent):
    """Its notes: `version` counts its merges, and `merged_s` dates the last. `reported` lists those
    who have answered a synchronous model, and `is_overdue` says that its deadline has passed.

    Under each client's name: its unanswered `request`, the `uploads` heard from it, the `round` of
    its last merged one, and the `digest` of the model that the backhaul last took to it.
    """

    method: Strategy

    def on_start(self, node: Node) -> None:
        self._set_deadline(node)
        if self._pushes_every_round(node):
            node.set_timer(ROUND_END_TIMER, period_end_s(node), before_scoring=True)

    def on_message(self, node: Node, message: Message) -> None:
        client = node.notes.setdefault(message.src, {})
        if message.kind != REQUEST:
            client["uploads"] = max(client.get("uploads", 0), message.notes["upload"])
            self._on_upload(node, message)
        else:
            client["request"] = dict(message.notes)
            is_upload_coming = client.get("uploads", 0) < (message.notes["uploads"] or 0)
            # A signal outruns an upload, and the answer should hold that upload's merge.
            if is_upload_coming and node.scenario.pacing == "arrivals":
                node.set_timer(ANSWER_TIMER + message.src, node.time_s, waiting_for=[message.src])
                return
        if message.kind == REQUEST or node.scenario.pacing == "arrivals":
            self._answer(node, message.src)

    def on_undelivered(self, node: Node, message: Message) -> None:
        """An answer that cannot leave within the period would be stale, so it is made again."""
        client = node.notes[message.dst]
        if self._pushes_every_round(node):
            client["digest"] = message.notes["had"]
        elif message.kind != DELAYED:
            client["request"] = {"digest": message.notes["had"], "uploaded_for": None}
            node.set_timer(ANSWER_TIMER + message.dst, period_end_s(node))

    def on_timer(self, node: Node, name: str) -> None:
        if name.startswith(ANSWER_TIMER):
            self._answer(node, name.removeprefix(ANSWER_TIMER))
        elif name == DEADLINE_TIMER:
            node.notes["is_overdue"] = True
            node.log("deadline", reason="the ground stops waiting for the remaining clients")
            self._merge_when_due(node)
        else:
            self._merge(node)
            if self._pushes_every_round(node):
                self._push(node)

    def _has_backhaul(self, node: Node) -> bool:
        return node.scenario.links.backhaul and self.method.uses_backhaul

    def _pushes_every_round(self, node: Node) -> bool:
        return self._has_backhaul(node) and node.scenario.pacing == "rounds"

    def _set_deadline(self, node: Node) -> None:
        if self.method.is_synchronous and (deadline_s := self.method.deadline_s()):
            node.set_timer(DEADLINE_TIMER, node.time_s + deadline_s, before_scoring=True)

    def _on_upload(self, node: Node, message: Message) -> None:
        if self.method.is_synchronous:
            if message.notes["version"] < node.notes.get("version", 0):
                node.discard(message, "late")
                return
            node.notes["reported"] = sorted({*node.notes.get("reported", ()), message.src})
        node.hold(message)
        self._merge_when_due(node)

    def _merge_when_due(self, node: Node) -> None:
        if node.scenario.pacing == "arrivals":
            self._merge(node)
        else:
            node.set_timer(ROUND_END_TIMER, period_end_s(node), before_scoring=True)

    def _merge(self, node: Node) -> None:
        notes, missing = node.notes, {}
        if self.method.is_synchronous:
            reported = set(notes.get("reported", ()))
            clients = zip(self.mission.clients, self.mission.samples, strict=True)
            missing = {name: "no_answer" for name, size in clients if size and name not in reported}
            if not reported or (missing and not notes.get("is_overdue")):
                return
        elif not node.held:
            return
        updates: list[Update] = []

        def rule(uploads: list[Message]) -> State:
            updates.extend(self._defended(node, uploads))
            inbox = Inbox(node.period, updates, _LastUploads(node, self.mission.clients))
            merge_ground, ground = self.method.merge_ground, node.state
            return checked_state(merge_ground(ground, inbox), merge_ground, ground.model)

        if node.merge(rule, may_be_partial=True, missing=missing):
            for update in updates:
                name = self.mission.clients[update.plane]
                node.states[f"last {name}"] = update.state
                notes[name]["round"] = update.trained_round
            is_by_rounds = node.scenario.pacing == "rounds"
            notes["merged_s"] = (
                node.period * node.scenario.period_s if is_by_rounds else node.time_s
            )
        notes["version"] = notes.get("version", 0) + 1
        if self.method.is_synchronous:
            notes.update(reported=[], is_overdue=False)
            self._set_deadline(node)
            for name in self.mission.clients:
                self._answer(node, name)

    def _defended(self, node: Node, uploads: list[Message]) -> list[Update]:
        index_of, defence = self.mission.client_index, node.scenario.defence
        uploads = sorted(uploads, key=lambda upload: (upload.arrived_s, index_of(upload.src)))
        updates = [Update(index_of(each.src), each.state, each.notes["round"]) for each in uploads]
        if defence.ground == "none":
            return updates
        node.states.update({f"undefended {each.src}": each.state for each in uploads})
        names = (f"undefended {name}" for name in self.mission.clients)
        models = [node.states[name].model for name in names if name in node.states]
        robust = robust_weights(models, defence.ground, defence.trim)
        return [
            replace(each, state=replace(each.state, model={n: robust[n] for n in each.state.model}))
            for each in updates
        ]

    def _answer(self, node: Node, name: str) -> None:
        client = node.notes.get(name, {})
        if (request := client.get("request")) is None:
            return
        if self.method.is_synchronous and request["uploaded_for"] == node.notes.get("version", 0):
            return
        del client["request"]
        node.cancel_timer(ANSWER_TIMER + name)
        links = LINKS if self._has_backhaul(node) else REAL_LINKS
        offer = _Offer(node, name, self._broadcast(node))
        is_new = offer.send(request["digest"], links, period_end_s(node) - node.time_s)
        if is_new and node.scenario.pacing == "rounds":
            due_s = node.forecast.arrival_s(node.name, name, offer.size_bytes)
            if not is_within_period(node, due_s):
                notes = {"due_s": due_s or node.forecast.horizon_s}
                node.send(name, DELAYED, notes=notes, replaces=True)

    def _push(self, node: Node) -> None:
        state = self._broadcast(node)
        for name in self.mission.clients if state else ():
            client, offer = node.notes.setdefault(name, {}), _Offer(node, name, state)
            offer.send(client.get("digest"), (BACKHAUL,), max_wait_s=0)
            client["digest"] = offer.digest
        # After an outage, this fires late, and the round's own end is still to come.
        rounds = node.period + 1 + (node.time_s >= period_end_s(node))
        node.set_timer(ROUND_END_TIMER, rounds * node.scenario.period_s, before_scoring=True)

    def _broadcast(self, node: Node) -> State | None:
        """Before the first merge there is none: clients have the first weights."""
        if "merged_s" not in node.notes:
            return None
        ground, broadcast = node.state, self.method.broadcast
        return checked_state(broadcast(ground), broadcast, ground.model, True)


class _Offer:
    """What a client can download."""

    def __init__(self, node: Node, client: str, state: State | None) -> None:
        self._node, self._client, self._state = node, client, state
        preview = node.preview(client, GROUND_MODEL, state) if state else None
        self.size_bytes = preview.size_bytes if preview else 0
        self.digest = preview.digest if preview else None

    def send(self, had: str | None, links: tuple[str, ...], max_wait_s: float) -> bool:
        """Says whether the client lacked it."""
        node, is_new = self._node, self.digest != had
        notes: dict[str, Any] = {"version": node.notes.get("version", 0), "had": had}
        node.send(
            self._client,
            GROUND_MODEL if is_new else UNCHANGED,
            self._state if is_new else None,
            notes | {"digest": self.digest},
            links=links,
            max_wait_s=max_wait_s,
            trained_s=node.notes.get("merged_s"),
        )
        return is_new


class _LastUploads(Mapping[int, Update]):
    """Each client's last merged upload, read only if the strategy asks for it."""

    def __init__(self, node: Node, clients: Sequence[str]) -> None:
        self._node, self._clients = node, clients

    def __getitem__(self, index: int) -> Update:
        if index not in range(len(self._clients)):
            raise KeyError(index)
        name = self._clients[index]
        return Update(index, self._node.states[f"last {name}"], self._node.notes[name]["round"])

    def __iter__(self) -> Iterator[int]:
        return (i for i, name in enumerate(self._clients) if f"last {name}" in self._node.states)

    def __len__(self) -> int:
        return sum(1 for _ in self)
