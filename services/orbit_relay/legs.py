"""Building the transfers that carry a payload, part by part and leg by leg."""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fedorbit.names import ISL
from fedorbit.network.table import duration_s
from fedorbit.transport.node_pb2 import Header, Hop, Transfer, Window

MOST_TRIES = 4
"""A part that is corrupt this often is given up, on the ring, or left for the next window."""


@dataclass
class Consignment:
    """One payload on its way."""

    id: str
    kind: str
    trained_round: int | None
    total_bytes: int
    offset: int = 0
    sending: int = 0

    @property
    def remaining_bytes(self) -> int:
        return self.total_bytes - self.offset

    def leg(
        self, round_index: int, link: str, hops: Sequence[Hop], size_bytes: int, station: str = ""
    ) -> Transfer:
        """The transfer that takes the next `size_bytes` over `hops`."""
        return Transfer(
            id=f"{self.id}-{link}",
            round=round_index,
            src=hops[0].src,
            dst=hops[-1].dst,
            link=link,
            hops=hops,
            station=station,
            bytes=size_bytes,
            offset=self.offset,
            total_bytes=self.total_bytes,
            payload=self.kind,
            trained_round=self.trained_round,
            sending=self.sending,
        )


@dataclass(frozen=True)
class Passage:
    """How a part gets between a relay and the ground: over a window, and by way of the ring."""

    size_bytes: int
    window: Window
    radio_hop: Hop
    ring_hops: Sequence[Hop]
    """Empty on the backhaul, which reaches the relay itself."""

    def header(self, consignment: Consignment, round_index: int) -> Header:
        """The relay's own leg, with the gateway's if there is a gateway."""
        window, size = self.window, self.size_bytes
        radio = consignment.leg(round_index, window.link, [self.radio_hop], size, window.station)
        if not self.ring_hops:
            return Header(transfer=radio)
        over_ring = consignment.leg(round_index, ISL, self.ring_hops, size)
        return Header(transfer=over_ring, ground_leg=radio)


def radio_hop(window: Window, size_bytes: int, ready_s: float) -> Hop | None:
    """The earliest hop within a window, if the bytes fit."""
    start_s = max(window.start_s, ready_s)
    end_s = start_s + duration_s(window, size_bytes)
    if end_s > window.end_s:
        return None
    return Hop(src=window.src, dst=window.dst, start_s=start_s, end_s=end_s)


def largest_passage(passage: Callable[[int], Passage | None], most_bytes: int) -> Passage | None:
    """The passage for as many of `most_bytes` as fit, if even one does."""
    if whole := passage(most_bytes):
        return whole
    size = bisect.bisect(range(1, most_bytes), False, key=lambda size: passage(size) is None)
    return passage(size) if size else None
