"""Link metrics. A node counts only what comes toward it, so each link and byte is counted once."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from fedorbit.metrics import Tally
from fedorbit.network.transfers import end_s, outcome, start_s
from fedorbit.transport.node_pb2 import Transfer, Window


def count_windows(tally: Tally, inbound: Iterable[Window], round_end_s: float) -> None:
    """`inbound` is in order of start."""
    tally.zero("link_up")
    counted_until_s: dict[tuple[str, str, str], float] = {}
    for window in inbound:
        # Two stations that see one satellite at once open the same link.
        link = window.src, window.dst, window.link
        from_s = max(window.start_s, counted_until_s.get(link, 0))
        counted_until_s[link] = max(from_s, min(window.end_s, round_end_s))
        tally.add("link_open_seconds_total", *link, amount=counted_until_s[link] - from_s)
        tally.set("link_up", *link, to=1)


def count_hops(tally: Tally, path: Sequence[str], link: str, size_bytes: int) -> None:
    """The orchestrator's count, since no one node sees all that a hop forwards."""
    for src, dst in pairwise(path):
        tally.add("hop_bytes_total", src, dst, link, amount=size_bytes)


def count_transfers(tally: Tally, received: Iterable[Transfer]) -> None:
    for row in received:
        tally.add("link_bytes_total", row.src, row.dst, row.link, amount=row.bytes)
        tally.add("transfers_total", row.link, outcome(row))
        tally.observe("transfer_duration_seconds", row.link, duration_s=end_s(row) - start_s(row))
