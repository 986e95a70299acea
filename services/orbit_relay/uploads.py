"""An orbit's uploads: one in flight, going on from window to window."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial

from fedorbit.names import BACKHAUL, DOWNLINK, GROUND
from fedorbit.nodes.node import Node, Notes, Parts
from fedorbit.transport.api import Parcel
from fedorbit.transport.node_pb2 import Window

from .legs import MOST_TRIES, Consignment, Passage, largest_passage, radio_hop
from .ring import Ring


@dataclass
class _Upload:
    consignment: Consignment
    payload: bytes
    ready_s: float


class Uploads:
    def __init__(self, relay: Node, ring: Ring) -> None:
        self._relay, self._ring = relay, ring
        self._queue: list[_Upload] = []
        self._radio_free_s = 0.0

    def save(self) -> tuple[Notes, Parts]:
        queue = [(asdict(each.consignment), each.ready_s) for each in self._queue]
        parts: Parts = {each.consignment.id: each.payload for each in self._queue}
        return {"queue": queue, "radio_free_s": self._radio_free_s}, parts

    def load(self, notes: Notes, parts: Mapping[str, bytes]) -> None:
        self._radio_free_s = notes["radio_free_s"]
        self._queue = [
            _Upload(Consignment(**about), parts[about["id"]], ready_s)
            for about, ready_s in notes["queue"]
        ]

    def add(self, payload: bytes, ready_s: float) -> None:
        """Takes the place of any upload that has not started."""
        relay = self._relay
        name = f"{relay.name}-r{relay.round}-up"
        upload = _Upload(
            Consignment(name, "orbit_update", relay.round, len(payload)), payload, ready_s
        )
        self._queue = [*(each for each in self._queue if each.consignment.offset), upload]

    def send(self, with_backhaul: bool) -> None:
        """Sends what this round's windows allow. A backhaul takes what no window takes whole."""
        links = self._relay.links
        windows = links.of_link(DOWNLINK)
        if with_backhaul:
            windows += links.between(self._relay.name, GROUND, BACKHAUL)
        for window in windows:
            while self._queue:
                upload = self._queue[0]
                passage_for = partial(self._passage, upload, window)
                choose = passage_for if with_backhaul else partial(largest_passage, passage_for)
                for _ in range(MOST_TRIES):
                    passage = choose(upload.consignment.remaining_bytes)
                    if passage is None or self._send_part(upload, passage):
                        break
                if upload.consignment.remaining_bytes:
                    break
                self._queue.pop(0)

    def _passage(self, upload: _Upload, window: Window, size_bytes: int) -> Passage | None:
        relay = self._relay
        ready_s = max(upload.ready_s, relay.scenario.round_span_s(relay.round)[0])
        ring_hops = []
        if window.src != relay.name:
            # The plan is known, so a part waits at the gateway for its window if it can.
            route = partial(self._ring.route, relay.name, window.src, size_bytes)
            ring_hops = route(ready_s) or route(max(ready_s, window.start_s)) or []
            if not ring_hops:
                return None
            ready_s = ring_hops[-1].end_s
        hop = radio_hop(window, size_bytes, max(ready_s, self._radio_free_s))
        return None if hop is None else Passage(size_bytes, window, hop, ring_hops)

    def _send_part(self, upload: _Upload, passage: Passage) -> bool:
        """Says whether the part arrived intact."""
        consignment = upload.consignment
        consignment.sending = next(self._ring.sendings)
        header = passage.header(consignment, self._relay.round)
        part = upload.payload[consignment.offset : consignment.offset + passage.size_bytes]
        reply = self._relay.peers(header.transfer.dst).upload(Parcel.sealed(header, part))
        self._ring.book(passage.ring_hops)
        self._radio_free_s = passage.radio_hop.end_s
        if reply.header.was_corrupt:
            upload.ready_s = passage.radio_hop.end_s
        else:
            consignment.offset += passage.size_bytes
        return not reply.header.was_corrupt
