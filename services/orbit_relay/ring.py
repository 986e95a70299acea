"""Routes and times transfers round one plane's ring. A hop carries one transfer at a time."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Sequence

from fedorbit.names import ISL, relay_name, satellite_name, slot_of
from fedorbit.network.table import LinkTable, duration_s
from fedorbit.transport.node_pb2 import Hop

Booking = tuple[str, str, float, float]


class Ring:
    def __init__(self, plane: int, size: int) -> None:
        self._relay = relay_name(plane)
        self._satellites = [satellite_name(plane, slot) for slot in range(size)]
        self._links = LinkTable()
        self._busy_s: defaultdict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
        self.sendings = itertools.count()

    def begin_round(self, links: LinkTable, start_s: float) -> None:
        self._links, self.sendings = links, itertools.count()
        for spans in self._busy_s.values():
            spans[:] = [span for span in spans if span[1] > start_s]

    def save(self, from_s: float) -> list[Booking]:
        return [
            (*hop, *span)
            for hop, spans in self._busy_s.items()
            for span in spans
            if span[1] > from_s
        ]

    def load(self, bookings: Sequence[Booking]) -> None:
        for src, dst, start_s, end_s in bookings:
            self._busy_s[src, dst].append((start_s, end_s))

    def route(self, src: str, dst: str, size_bytes: int, ready_s: float) -> list[Hop] | None:
        """The hops between the relay and a satellite by the shorter open way, if there is one."""
        outward = src == self._relay
        for way in self._ways_to(dst if outward else src):
            if hops := self._time(way if outward else way[::-1], size_bytes, ready_s):
                return hops
        return None

    def book(self, hops: Sequence[Hop]) -> None:
        for hop in hops:
            bisect.insort(self._busy_s[hop.src, hop.dst], (hop.start_s, hop.end_s))

    def _ways_to(self, satellite: str) -> list[list[str]]:
        slot = slot_of(satellite)
        if slot == 0:
            return [[self._relay, satellite]]
        ahead, behind = self._satellites[1 : slot + 1], self._satellites[: slot - 1 : -1]
        return sorted([[self._relay, *ahead], [self._relay, *behind]], key=len)

    def _time(self, way: Sequence[str], size_bytes: int, ready_s: float) -> list[Hop] | None:
        hops = []
        for src, dst in itertools.pairwise(way):
            windows = self._links.between(src, dst, ISL)
            window = next((w for w in windows if w.start_s <= ready_s < w.end_s), None)
            if window is None:
                return None
            length_s = duration_s(window, size_bytes)
            for busy_from_s, busy_until_s in self._busy_s[src, dst]:
                if ready_s + length_s <= busy_from_s:
                    break
                ready_s = max(ready_s, busy_until_s)
            if ready_s + length_s > window.end_s:
                return None
            hops.append(Hop(src=src, dst=dst, start_s=ready_s, end_s=ready_s + length_s))
            ready_s += length_s
        return hops
