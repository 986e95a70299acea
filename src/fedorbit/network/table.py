"""A node's link table: the windows it was granted, and the check on what arrives."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from fedorbit.errors import RefusedError
from fedorbit.transport.node_pb2 import Transfer, Window

# Allows for rounding in sums of seconds; far less than a byte at any radio's rate.
_ROUNDING_S = 1e-8


def bytes_per_s(window: Window) -> float:
    """What gets through: only lost packets are sent again, as under selective repeat."""
    return window.rate_mbps * 1e6 / 8 * (1 - window.loss)


def duration_s(window: Window, size_bytes: int) -> float:
    """From the first bit sent to the last bit received."""
    return size_bytes / bytes_per_s(window) + window.light_s


class LinkTable:
    def __init__(self, windows: Iterable[Window] = ()) -> None:
        self.windows = sorted(windows, key=lambda window: window.start_s)
        self._by_hop: defaultdict[tuple[str, str, str], list[Window]] = defaultdict(list)
        for window in self.windows:
            self._by_hop[window.src, window.dst, window.link].append(window)

    def between(self, src: str, dst: str, link: str) -> Sequence[Window]:
        """The windows of one hop, in order of start."""
        return self._by_hop.get((src, dst, link), ())

    def of_link(self, link: str) -> list[Window]:
        return [window for window in self.windows if window.link == link]

    def check(self, transfer: Transfer) -> list[Window]:
        """Each hop's window. Refuses unless the hops, in turn, lie in one and keep to its rate."""
        place, time_s, used = transfer.src, float("-inf"), []
        for hop in transfer.hops:
            if hop.src != place or not hop.start_s >= time_s:
                raise RefusedError(f"the hops of transfer {transfer.id} do not follow each other")
            fitting = [
                window
                for window in self.between(hop.src, hop.dst, transfer.link)
                if window.start_s <= hop.start_s
                and hop.start_s + duration_s(window, transfer.bytes) <= hop.end_s + _ROUNDING_S
                and hop.end_s <= window.end_s
                and window.station == transfer.station
            ]
            if not fitting:
                raise RefusedError(
                    f"no open {transfer.link} from {hop.src} to {hop.dst} carries"
                    f" {transfer.bytes} bytes between {hop.start_s:.3f} s and {hop.end_s:.3f} s"
                )
            place, time_s = hop.dst, hop.end_s
            used.append(fitting[0])
        if not transfer.hops or place != transfer.dst:
            raise RefusedError(f"the hops of transfer {transfer.id} do not reach {transfer.dst}")
        return used
