"""An orbit's downloads: one in flight, going on from window to window."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial

from fedorbit.network.transfers import end_s
from fedorbit.nodes.node import Node, Notes, Parts
from fedorbit.transport.api import Parcel
from fedorbit.transport.node_pb2 import Header, Window

from .legs import MOST_TRIES, Consignment, Passage, largest_passage, radio_hop
from .ring import Ring


@dataclass
class Download:
    """The ground's model on its way up; it has no bytes if the ground had nothing to offer."""

    consignment: Consignment
    parts: list[bytes] = field(default_factory=list)
    arrived_s: float = 0.0
    """When the relay had all of `parts`."""


class Downloads:
    def __init__(self, relay: Node, ring: Ring) -> None:
        self._relay, self._ring = relay, ring
        self._current: Download | None = None
        self._radio_free_s = 0.0
        self._last_whole_id = ""

    def save(self) -> tuple[Notes, Parts]:
        notes: Notes = {"radio_free_s": self._radio_free_s, "current": None}
        if (current := self._current) is None:
            return notes, {}
        notes["current"] = asdict(current.consignment), current.arrived_s, len(current.parts)
        return notes, {f"download-{index}": part for index, part in enumerate(current.parts)}

    def load(self, notes: Notes, parts: Mapping[str, bytes]) -> None:
        self._radio_free_s = notes["radio_free_s"]
        if notes["current"]:
            about, arrived_s, count = notes["current"]
            so_far = [parts[f"download-{index}"] for index in range(count)]
            self._current = Download(Consignment(**about), so_far, arrived_s)

    def fetch(self, windows: Sequence[Window], from_s: float, by_s: float) -> Download | None:
        """Goes on over `windows`, and hands the download over if it is whole by `by_s`.

        A new one starts no earlier than `from_s`.
        """
        for window in windows:
            if self._current is None or not self._current.parts:
                self._radio_free_s = max(self._radio_free_s, from_s)
                self._current = self._ask(window)
            if self._current is None:
                continue
            self._fetch_part(self._current, window)
            if not self._current.consignment.remaining_bytes:
                break
        whole = self._current
        if whole is None or whole.consignment.remaining_bytes or whole.arrived_s > by_s:
            return None
        self._current, self._last_whole_id = None, whole.consignment.id
        return whole

    def _ask(self, window: Window) -> Download | None:
        """Learns the size of the ground's offer, by asking for none of it."""
        passage = self._passage(window, 0)
        if passage is None:
            return None
        name = f"{self._relay.name}-r{self._relay.round}-down"
        # An orbit that adopts late over the backhaul does so again at the close of that round.
        if name == self._last_whole_id:
            name = f"{self._relay.name}-r{self._relay.round}.1-down"
        consignment = Consignment(name, "ground_model", trained_round=None, total_bytes=0)
        offer = self._request(passage.header(consignment, self._relay.round)).header.transfer
        consignment.total_bytes, consignment.trained_round = offer.total_bytes, offer.trained_round
        return Download(consignment)

    def _fetch_part(self, download: Download, window: Window) -> None:
        most_bytes = download.consignment.remaining_bytes
        for _ in range(MOST_TRIES if most_bytes else 0):
            passage = largest_passage(partial(self._passage, window), most_bytes)
            if passage is None or self._try_part(download, passage):
                return

    def _try_part(self, download: Download, passage: Passage) -> bool:
        """Says whether the part arrived intact."""
        download.consignment.sending = next(self._ring.sendings)
        header = passage.header(download.consignment, self._relay.round)
        reply = self._request(header)
        self._radio_free_s = passage.radio_hop.end_s
        if reply.header.was_corrupt:
            return False
        self._ring.book(passage.ring_hops)
        if not self._relay.receive(header.transfer, reply):
            self._radio_free_s = end_s(header.transfer)
            return False
        download.parts.append(reply.payload)
        download.consignment.offset += len(reply.payload)
        download.arrived_s = max(download.arrived_s, end_s(header.transfer))
        return True

    def _passage(self, window: Window, size_bytes: int) -> Passage | None:
        hop = radio_hop(window, size_bytes, self._radio_free_s)
        if hop is None:
            return None
        if window.dst == self._relay.name:
            return Passage(size_bytes, window, hop, ring_hops=())
        ring_hops = self._ring.route(window.dst, self._relay.name, size_bytes, hop.end_s)
        return None if ring_hops is None else Passage(size_bytes, window, hop, ring_hops)

    def _request(self, header: Header) -> Parcel:
        return self._relay.peers(header.transfer.src).download(Parcel(header))
