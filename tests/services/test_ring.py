import pytest

from fedorbit.network.table import LinkTable
from fedorbit.services.orbit_relay.ring import Ring
from fedorbit.transport.node_pb2 import Window

STOPS = ["relay-0", *(f"sat-0-{slot}" for slot in range(1, 6))]
ONE_SECOND = 1_000_000


def ring_without(*broken):
    hops = [(STOPS[k], STOPS[(k + 1) % 6]) for k in range(6) if k not in broken]
    terms = {"link": "isl", "start_s": 0, "end_s": 100, "rate_mbps": 8, "light_s": 0.25}
    windows = [Window(src=a, dst=b, **terms) for hop in hops for a, b in (hop, hop[::-1])]
    ring = Ring(plane=0, size=6)
    ring.begin_round(LinkTable(windows), 0)
    return ring


@pytest.mark.parametrize(
    ("broken", "slot", "way"),
    [
        ((), 2, [1, 2]),
        ((), 4, [5, 4]),
        ((), 3, [1, 2, 3]),
        ((1,), 2, [5, 4, 3, 2]),
        ((0,), 1, [5, 4, 3, 2, 1]),
    ],
)
def test_a_transfer_takes_the_shorter_open_way(broken, slot, way):
    hops = ring_without(*broken).route("relay-0", f"sat-0-{slot}", ONE_SECOND, 10)
    assert [hop.dst for hop in hops] == [f"sat-0-{stop}" for stop in way]
    assert hops[-1].end_s == 10 + 1.25 * len(way)


def test_there_is_no_way_across_two_breaks_or_past_a_windows_end():
    assert ring_without(1, 4).route("sat-0-3", "relay-0", ONE_SECOND, 10) is None
    assert ring_without().route("relay-0", "sat-0-1", ONE_SECOND, 99) is None


def test_transfers_queue_on_a_hop_and_use_its_gaps():
    ring = ring_without()
    starts_s = []
    for ready_s in (10, 10, 9, 0):
        hops = ring.route("relay-0", "sat-0-1", ONE_SECOND, ready_s)
        ring.book(hops)
        starts_s.append(hops[0].start_s)
    assert starts_s == [10, 11.25, 12.5, 0]
    assert ring.route("sat-0-1", "relay-0", ONE_SECOND, 10)[0].start_s == 10
