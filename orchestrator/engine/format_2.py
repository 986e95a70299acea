"""The nodes of a checkpoint of format 2, as this engine's nodes and network would hold them."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from fedorbit.agents.two_tier import GROUND_MODEL, ORBIT_UPDATE, REQUEST
from fedorbit.agents.two_tier.client import BEGIN_TIMER, DOWNLOADED, RELEASE_TIMER
from fedorbit.agents.two_tier.ground import ROUND_END_TIMER
from fedorbit.names import BACKHAUL, GROUND, LINKS, REAL_LINKS, plane_of, relay_name
from fedorbit.network.codecs.registry import build_codec
from fedorbit.network.conditions import Conditions
from fedorbit.network.router import Router
from fedorbit.network.settings import GROUND_CODEC
from fedorbit.nodes.blobs import Blob
from fedorbit.nodes.memory import MAIN_STATE, Memory
from fedorbit.transport.api import checksum

from ..records.schema import EventRow
from .batteries import Battery
from .bundles import Bundle
from .checkpoint import Checkpoint, Draft, NodeCheckpoint, damaged
from .clock import FAULT, MERGE, OPENING, START, TIMER
from .experiment import Experiment
from .simulator import WORLD, World
from .timers import Timer


class OldPart(BaseModel):
    file: str
    checksum: int


class OldNode(BaseModel):
    notes: str
    parts: dict[str, OldPart]


def read_part(checkpoint: Checkpoint, part: OldPart) -> bytes:
    path = checkpoint.folder / Path(part.file).name
    with suppress(FileNotFoundError):
        if checksum(content := path.read_bytes()) == part.checksum:
            return content
    raise damaged(path)


def convert_nodes(
    experiment: Experiment,
    checkpoint: Checkpoint,
    nodes: Mapping[str, OldNode],
    charge_wh: Mapping[str, float],
    rounds_done: int,
    draft: Draft,
) -> tuple[dict[str, Any], list[EventRow]]:
    """Puts the nodes into `draft`. Returns the world, and an event for each bundle in flight."""
    if not rounds_done:
        return {}, []
    conversion = _Conversion(experiment, checkpoint, nodes, rounds_done)
    world, now_s = conversion.world, conversion.world.clock.now_s
    for name in (GROUND, *experiment.mission.clients):
        if name not in nodes:
            world.clock.schedule(now_s, START, name, "start")
        elif name == GROUND:
            conversion.convert_ground()
        else:
            conversion.convert_relay(name)
    if charge_wh:
        world.batteries = {name: Battery(charge, now_s) for name, charge in charge_wh.items()}
        world.clock.schedule(now_s, FAULT, "", "sunlight")
    for name, memory in conversion.memories.items():
        saved, blobs = memory.save()
        draft.nodes[name] = NodeCheckpoint(
            notes=saved.notes, blobs=list(blobs), scored=saved.scored
        )
        draft.store((key, blob.content) for key, blob in blobs.items())
    return WORLD.dump_python(world, mode="json"), conversion.events


class _Conversion:
    def __init__(
        self,
        experiment: Experiment,
        checkpoint: Checkpoint,
        nodes: Mapping[str, OldNode],
        rounds_done: int,
    ) -> None:
        self._experiment, self._checkpoint, self._nodes = experiment, checkpoint, nodes
        self._round, self._round_s = rounds_done, experiment.scenario.round_s
        self._now_s = rounds_done * self._round_s
        self._notes = {name: json.loads(node.notes) for name, node in nodes.items()}
        self.world = World()
        self.world.clock.now_s = self._now_s
        self.memories: dict[str, Memory] = {}
        self.events: list[EventRow] = []

    def convert_ground(self) -> None:
        old, memory = self._notes[GROUND], self._memory_of(GROUND)
        notes: dict[str, Any] = {}
        if old["merged_round"] is not None:
            notes["merged_s"] = old["merged_round"] * self._round_s
        for plane, trained_round in old["latest"]:
            memory.states[f"last {relay_name(plane)}"] = self._part(GROUND, f"latest-{plane}")
            notes[relay_name(plane)] = {"round": trained_round}
        for plane in old["undefended"]:
            undefended = self._part(GROUND, f"undefended-{plane}")
            memory.states[f"undefended {relay_name(plane)}"] = undefended
        memory.notes = {key: json.dumps(value) for key, value in notes.items()}
        if self._experiment.has_backhaul:
            self._set_timer(GROUND, ROUND_END_TIMER, (self._round + 1) * self._round_s, MERGE)

    def convert_relay(self, name: str) -> None:
        old, memory = self._notes[name], self._memory_of(name)
        notes = {"round": self._round - 1, "last_visible": old["last_visible_round"], "begun_s": 0}
        # What the ring was booked for is in the ledger already, so nothing new overlaps it.
        ring_free_s = max([self._now_s, *(end_s for *_, end_s in old["ring"])])
        free_s = max(self._now_s, old["cursor_s"])
        is_working = free_s > self._now_s
        if is_working:
            notes["work"] = {"turn": None}
        if "working" in self._nodes[name].parts:
            memory.states["working"] = self._part(name, "working")
        for about, ready_s in old["uploads"]["queue"]:
            if ready_s > self._now_s:
                memory.states["upload"] = self._unpacked(self._part(name, about["id"]))
                notes["work"] = {"turn": None, "round": about["trained_round"]}
            else:
                self._convert_upload(name, about, ring_free_s)
        if (download := old["downloads"]["current"]) and download[2]:
            notes |= self._convert_download(name, download[0], download[2], ring_free_s)
            free_s = max(free_s, download[1])
        if old["owes_adoption"]:
            request = dict.fromkeys(("digest", "uploads", "uploaded_for"))
            bundle = self._bundle(f"{name}-r{self._round}-ask", name, GROUND, REQUEST, request)
            bundle.links = [BACKHAUL]
            self._launch(bundle, 0, free_s)
        memory.notes = {key: json.dumps(value) for key, value in notes.items()}
        self._set_timer(name, RELEASE_TIMER if is_working else BEGIN_TIMER, free_s, TIMER)

    def _convert_upload(self, name: str, about: Mapping[str, Any], from_s: float) -> None:
        plane, payload = plane_of(name), self._part(name, about["id"])
        count = dict(self._notes[GROUND]["incoming"])[plane] if about["offset"] else 0
        arrived = [self._part(GROUND, f"incoming-{plane}-{index}") for index in range(count)]
        notes = {"round": about["trained_round"], "upload": 0, "version": 0}
        bundle = self._bundle(about["id"], name, GROUND, ORBIT_UPDATE, notes)
        self._fill(bundle, about, payload, arrived)
        self._launch(bundle, about["offset"], from_s)

    def _convert_download(
        self, name: str, about: Mapping[str, Any], count: int, from_s: float
    ) -> dict[str, Any]:
        """Returns what the relay's notes gain."""
        arrived = [self._part(name, f"download-{index}") for index in range(count)]
        if not (left_bytes := about["total_bytes"] - about["offset"]):
            whole = Blob(b"".join(part.content for part in arrived))
            self.memories[name].states[DOWNLOADED] = self._unpacked(whole)
            return {"has_answer": True, "digest": f"{whole.checksum:016x}"}
        payload = self._part(GROUND, f"outgoing-{plane_of(name)}")
        notes = {"version": 0, "had": None, "digest": f"{payload.checksum:016x}"}
        bundle = self._bundle(about["id"], GROUND, name, GROUND_MODEL, notes)
        self._fill(bundle, about, payload, arrived)
        self._launch(bundle, about["offset"], from_s)
        forecast_s = self._experiment.scenario.links.forecast_s
        router = Router(self._experiment.plan, Conditions(), forecast_s)
        due_s = router.arrival_s(GROUND, name, from_s, left_bytes)
        return {"is_asking": True, "due_s": due_s or from_s + forecast_s}

    def _bundle(self, name: str, src: str, dst: str, kind: str, notes: Mapping[str, Any]) -> Bundle:
        links = list(LINKS if self._experiment.has_backhaul else REAL_LINKS)
        return Bundle(name, src, dst, kind, json.dumps(notes), 0, 0, 0, self._now_s, None, links)

    def _fill(
        self, bundle: Bundle, about: Mapping[str, Any], payload: Blob, arrived: list[Blob]
    ) -> None:
        bundle.size_bytes = bundle.payload_bytes = len(payload.content)
        bundle.checksum, bundle.trained_s = payload.checksum, about["trained_round"] * self._round_s
        bundle.holders, bundle.has_begun = [bundle.src, bundle.dst], bool(arrived)
        self._memory_of(bundle.src).store[bundle.name] = {0: payload}
        for part in arrived:
            fragments = self._memory_of(bundle.dst).store.setdefault(bundle.name, {})
            fragments[bundle.arrived_bytes] = part
            bundle.arrived_bytes += len(part.content)

    def _launch(self, bundle: Bundle, offset: int, at_s: float) -> None:
        network, clock = self.world.network, self.world.clock
        network.bundles[bundle.name] = bundle
        fragment = network.add_fragment(bundle, offset, bundle.size_bytes - offset, bundle.src)
        fragment.token = clock.schedule(at_s, OPENING, bundle.src, "route", str(fragment.number))
        about = bundle.dst, bundle.name, bundle.kind, bundle.size_bytes, "in flight under format 2"
        self.events.append(EventRow(self._round, self._now_s, bundle.src, "sent", *about))

    def _set_timer(self, node: str, name: str, at_s: float, phase: int) -> None:
        token = self.world.clock.schedule(at_s, phase, node, "timer", name)
        self.world.timers.timers[f"{node} {name}"] = Timer(token, phase)

    def _memory_of(self, name: str) -> Memory:
        if name not in self.memories:
            self.memories[name] = Memory({MAIN_STATE: self._part(name, "state")})
        return self.memories[name]

    def _unpacked(self, payload: Blob) -> Blob:
        codec = build_codec(GROUND_CODEC, self._experiment.scenario.links.compression)
        return Blob(payload.unpacked(codec))

    def _part(self, node: str, name: str) -> Blob:
        return Blob(read_part(self._checkpoint, self._nodes[node].parts[name]))
