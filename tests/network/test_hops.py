import math

import pytest

from fedorbit.errors import RefusedError
from fedorbit.faults.settings import Fault
from fedorbit.network.conditions import Conditions
from fedorbit.network.hops import check_hops
from fedorbit.network.plan import Contact, ContactPlan
from fedorbit.transport.node_pb2 import Change, Hop, Transfer

NODES = {"a": "sat-0-0", "b": "sat-0-1", "c": "sat-0-2", "g": "ground"}
# 8 Mbit/s moves the million bytes of each transfer in 1 s.
PLAN = ContactPlan.of(
    [Contact(NODES[a], NODES[b], "isl", 10, 20, 8, 0.5) for a, b in ["ab", "bc", "ag", "gc"]]
)


def transfer(*hops, dst="c", link="isl", station=""):
    hops = [
        Hop(src=NODES[a], dst=NODES[b], link=link, station=station, start_s=start, end_s=end)
        for (a, b), start, end in hops
    ]
    return Transfer(src=NODES["a"], dst=NODES[dst], size_bytes=1_000_000, hops=hops)


REFUSED = {
    "early": transfer(("ab", 9.9, 11.4), ("bc", 12, 13.5)),
    "late": transfer(("ab", 10, 11.5), ("bc", 18.6, 20.1)),
    "fast": transfer(("ab", 10, 11.4), ("bc", 12, 13.5)),
    "reversed": transfer(("ab", 12, 13.5), ("bc", 10, 11.5)),
    "direct": transfer(("ac", 10, 11.5)),
    "gap": transfer(("bc", 10, 11.5)),
    "short": transfer(("ab", 10, 11.5)),
    "link": transfer(("ab", 10, 11.5), ("bc", 12, 13.5), link="uplink"),
    "station": transfer(("ab", 10, 11.5), ("bc", 12, 13.5), station="north"),
    "through the ground": transfer(("ag", 10, 11.5), ("gc", 12, 13.5)),
    "nan": transfer(("ab", math.nan, 11.5), ("bc", 12, 13.5)),
    "none": transfer(dst="a"),
}


@pytest.mark.parametrize("flaw", REFUSED)
def test_only_a_transfer_that_keeps_to_every_contact_passes(flaw):
    check_hops(transfer(("ab", 10, 11.5), ("bc", 18.5, 20)), PLAN)
    with pytest.raises(RefusedError):
        check_hops(REFUSED[flaw], PLAN)


def test_a_hop_that_overlaps_an_outage_is_refused():
    outages, crash = Conditions(), Fault(kind="crash", target=NODES["b"]).model_dump_json()
    outages.apply(Change(time_s=12, target=NODES["b"], fault_json=crash))
    outages.apply(Change(time_s=15, target=NODES["b"], is_over=True))
    check_hops(transfer(("ab", 10.5, 12), ("bc", 15, 16.5)), PLAN, outages)
    with pytest.raises(RefusedError, match="no open isl from sat-0-1 to sat-0-2"):
        check_hops(transfer(("ab", 10.5, 12), ("bc", 14.9, 16.5)), PLAN, outages)
