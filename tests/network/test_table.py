import math

import pytest

from fedorbit.errors import RefusedError
from fedorbit.network.table import LinkTable
from fedorbit.transport.node_pb2 import Hop, Transfer, Window

# 8 Mbit/s moves the million bytes of each transfer in 1 s.
TABLE = LinkTable(
    Window(src=src, dst=dst, link="isl", start_s=10, end_s=20, rate_mbps=8, light_s=0.5)
    for src, dst in ["ab", "bc"]
)


def transfer(*hops, link="isl", dst="c"):
    hops = [Hop(src=ends[0], dst=ends[1], start_s=start, end_s=end) for ends, start, end in hops]
    return Transfer(src="a", dst=dst, link=link, bytes=1_000_000, hops=hops)


@pytest.mark.parametrize(
    "refused",
    [
        transfer(("ab", 9.9, 11.4), ("bc", 12, 13.5)),
        transfer(("ab", 10, 11.5), ("bc", 18.6, 20.1)),
        transfer(("ab", 10, 11.4), ("bc", 12, 13.5)),
        transfer(("ab", 12, 13.5), ("bc", 10, 11.5)),
        transfer(("ac", 10, 11.5)),
        transfer(("bc", 10, 11.5)),
        transfer(("ab", 10, 11.5)),
        transfer(("ab", 10, 11.5), ("bc", 12, 13.5), link="uplink"),
        transfer(("ab", math.nan, 11.5), ("bc", 12, 13.5)),
        transfer(dst="a"),
    ],
    ids=["early", "late", "fast", "reversed", "direct", "gap", "short", "link", "nan", "none"],
)
def test_only_a_transfer_that_keeps_to_every_window_passes(refused):
    TABLE.check(transfer(("ab", 10, 11.5), ("bc", 18.5, 20)))
    with pytest.raises(RefusedError):
        TABLE.check(refused)
