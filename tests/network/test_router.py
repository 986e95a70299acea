"""Routes worked out by hand, and by trying every chain of contacts. Links carry 1 kB/s."""

import math
import random

import pytest
from engine.scripts import KB, A, B, C, D, G, contact

from fedorbit.faults.settings import Fault
from fedorbit.network.conditions import Conditions
from fedorbit.network.plan import Contact, ContactPlan
from fedorbit.network.router import Router
from fedorbit.transport.node_pb2 import Change

RING = [f"sat-0-{slot}" for slot in range(6)]


def router(*contacts, forecast_s=10_000, faults=()):
    conditions = Conditions()
    for number, fault in enumerate(faults):
        text = Fault(**fault).model_dump_json()
        conditions.apply(Change(target=fault["target"], number=number, fault_json=text))
    return Router(ContactPlan.of(contacts), conditions, forecast_s)


def hops(route):
    return [(step.contact.dst, step.start_s, step.end_s, step.size_bytes / KB) for step in route]


def ring_without(*broken):
    pairs = [(RING[k], RING[(k + 1) % 6]) for k in range(6) if k not in broken]
    return router(*(contact(*ends, delay_s=0.25) for p in pairs for ends in (p, p[::-1])))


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
def test_a_bundle_takes_the_shorter_open_way_round_a_ring(broken, slot, way):
    route = ring_without(*broken).route(RING[0], RING[slot], 10, KB)
    assert [step.contact.dst for step in route] == [RING[stop] for stop in way]
    assert route[-1].end_s == 10 + 1.25 * len(way)


def test_there_is_no_way_across_two_breaks_or_against_a_contacts_direction():
    assert ring_without(1, 4).route(RING[3], RING[0], 10, KB) is None
    assert router(contact(A, B)).route(B, A, 0, KB) is None


def test_the_earliest_arrival_wins_though_it_leaves_later_and_has_more_hops():
    plan = router(contact(A, G, kb_per_s=0.125), contact(A, B, 20, 40), contact(B, G, 50, 70))
    assert hops(plan.route(A, G, 0, 10 * KB)) == [(B, 20, 30, 10), (G, 50, 60, 10)]
    assert hops(plan.route(A, G, 0, 5 * KB)) == [(G, 0, 40, 5)]


def test_a_contact_that_closes_before_the_bundle_comes_is_of_no_use():
    plan = router(contact(A, B, 20, 40), contact(B, G, 0, 30), contact(B, G, 90, 200))
    assert hops(plan.route(A, G, 0, 10 * KB))[-1] == (G, 90, 100, 10)


def test_loss_and_light_time_lengthen_a_hop():
    plan = router(contact(A, B, delay_s=2, loss=0.75))
    assert hops(plan.route(A, B, 5, 10 * KB)) == [(B, 5, 47, 10)]
    assert hops(plan.route(A, B, 5, 0)) == [(B, 5, 7, 0)]


@pytest.mark.parametrize(("busy_until_s", "way", "end_s"), [(9, [B], 19), (11, [C, B], 20)])
def test_a_long_queue_is_passed_by(busy_until_s, way, end_s):
    plan = router(contact(A, B), contact(A, C), contact(C, B))
    route = plan.route(
        A, B, 0, 10 * KB, free_at=lambda x: busy_until_s * (x.name == f"{A} {B} isl")
    )
    assert ([step.contact.dst for step in route], route[-1].end_s) == (way, end_s)


def test_the_ground_forwards_nothing():
    plan = router(contact(A, G), contact(G, B), contact(A, B, 500))
    assert hops(plan.route(A, B, 0, KB)) == [(B, 500, 501, 1)]
    assert router(contact(A, G), contact(G, B)).route(A, B, 0, KB) is None
    assert hops(plan.route(G, B, 0, KB)) == [(B, 0, 1, 1)]


def test_the_backhaul_is_taken_only_by_those_who_name_it():
    plan = router(contact(A, G, 100), Contact(A, G, "backhaul", 0, 1e5, math.inf, 0))
    assert plan.arrival_s(A, G, 0, KB) == 101
    assert plan.arrival_s(A, G, 7, KB, links=["downlink", "backhaul"]) == 7
    assert plan.arrival_s(A, G, 0, KB, links=["isl"]) is None


def test_nothing_is_known_beyond_the_forecast():
    plan = router(contact(A, G, 1000, 2000), forecast_s=600)
    assert plan.route(A, G, 399, 10 * KB) is None
    assert hops(plan.route(A, G, 404, 10 * KB)) == [(G, 1000, 1004, 4)]
    assert plan.arrival_s(A, G, 404, 10 * KB) is None
    assert plan.arrival_s(A, G, 410, 10 * KB) == 1010


def test_a_bundle_is_cut_where_that_gains_time():
    passes = [contact(A, G, start_s, start_s + 10) for start_s in (0, 100, 200)]
    assert hops(router(*passes).route(A, G, 0, 25 * KB)) == [(G, 0, 10, 10)]
    assert router(*passes).arrival_s(A, G, 0, 25 * KB) == 205
    assert router(*passes).arrival_s(A, G, 0, 31 * KB) is None


@pytest.mark.parametrize("next_pass", [[], [contact(A, G, 500)]])
def test_a_bundle_stays_whole_where_its_rest_would_come_later_or_never(next_pass):
    plan = router(contact(A, G, 0, 24), contact(A, B, 0, 5, 5), contact(B, G, 100), *next_pass)
    assert hops(plan.route(A, G, 0, 20 * KB)) == [(G, 0, 20, 20)]
    assert hops(plan.route(A, G, 0, 25 * KB)) == [(B, 0, 5, 25), (G, 100, 125, 25)]


def test_an_arrival_counts_each_fragment_at_its_own_size_and_in_its_turn():
    halves = contact(A, B, 0, 10), contact(A, B, 12, 22)
    assert router(*halves, contact(B, G, kb_per_s=0.125)).arrival_s(A, G, 0, 20 * KB) == 10 + 160
    passes = [contact(B, G, start_s, start_s + 8) for start_s in (100, 200, 300)]
    assert router(*halves, *passes).arrival_s(A, G, 0, 20 * KB) == 304
    assert router(*halves, *passes[:2]).arrival_s(A, G, 0, 20 * KB) is None


def test_of_two_stations_the_one_that_ends_the_hop_first_is_taken():
    plan = router(contact(A, G, 0, 500, 0.125), contact(A, G, 30, 60, station="south"))
    assert [plan.route(A, G, 0, kb * KB)[0].contact.station for kb in (4, 5)] == ["north", "south"]


@pytest.mark.parametrize(
    ("fault", "arrival_s"),
    [
        ({"kind": "crash", "target": B}, 510),
        ({"kind": "hang", "target": B}, 30),
        ({"kind": "hang", "target": C}, 510),
        ({"kind": "crash", "target": "station:north"}, 510),
        ({"kind": "link_down", "target": f"{B}>{A}"}, 30),
        ({"kind": "link_down", "target": f"{A}>{B}"}, 510),
        ({"kind": "link_down", "target": "plane-0"}, None),
        ({"kind": "slow", "target": B, "rate_factor": 0.5, "latency_s": 3}, 56),
        ({"kind": "loss", "target": "plane-0", "share": 0.75}, 120),
    ],
    ids=str,
)
def test_a_fault_in_force_looks_endless(fault, arrival_s):
    way = contact(A, B), contact(B, C), contact(C, G), contact(A, G, 500, station="south")
    assert router(*way, faults=[fault]).arrival_s(A, G, 0, 10 * KB) == arrival_s


def earliest_by_brute_force(contacts, node, dst, at_s, size_bytes, free_s, seen=()):
    if node == dst:
        return at_s
    arrivals_s = [math.inf]
    for each in contacts if node != G or not seen else ():
        start_s = max(at_s, each.start_s, free_s[each.src, each.dst])
        end_s = start_s + each.delay_s + 8 * size_bytes / (1e6 * each.rate_mbps)
        if each.src == node and each.dst not in seen and end_s <= each.end_s:
            rest = each.dst, dst, end_s, size_bytes, free_s, (*seen, node)
            arrivals_s.append(earliest_by_brute_force(contacts, *rest))
    return min(arrivals_s)


def test_routes_are_as_early_as_any_chain_of_contacts_on_random_plans():
    nodes, kinds = [A, B, C, D, "sat-1-0", G], []
    for seed in range(1500):
        draw, contacts = random.Random(seed), []
        for _ in range(draw.randint(8, 30)):
            start_s, terms = draw.uniform(0, 300), (draw.choice([0.25, 1, 4]), draw.uniform(0, 3))
            span_s, station = (start_s, start_s + draw.uniform(1, 200)), f"s{len(contacts)}"
            contacts.append(contact(*draw.sample(nodes, 2), *span_s, *terms, station))
        plan, size_bytes = router(*contacts), draw.choice([0, KB, 20 * KB])
        src, dst = draw.sample(plan.plan.nodes, 2)
        free_s = {(a, b): draw.choice([0, draw.uniform(0, 200)]) for a in nodes for b in nodes}
        now_s = draw.uniform(0, 100)
        whole_s = earliest_by_brute_force(contacts, src, dst, now_s, size_bytes, free_s)
        free_at = lambda link, free_s=free_s: free_s[link.src, link.dst]  # noqa: E731
        route = plan.route(src, dst, now_s, size_bytes, free_at=free_at)
        if route is None:
            assert whole_s == math.inf, seed
            kinds.append("none")
            continue
        place, at_s = src, now_s
        for step in route:
            assert step.contact in contacts and step.contact.src == place, seed
            assert max(at_s, step.contact.start_s, free_s[step.contact[:2]]) <= step.start_s, seed
            assert step.end_s <= step.contact.end_s, seed
            place, at_s = step.contact.dst, step.end_s
        is_whole = all(step.size_bytes == size_bytes for step in route)
        assert place == dst and at_s <= whole_s + 1e-9, seed
        assert not is_whole or at_s == pytest.approx(whole_s, abs=1e-9), seed
        # Fragments wait for each other, and so may be later than the whole; but none is stranded.
        assert whole_s == math.inf or plan.arrival_s(src, dst, now_s, size_bytes), seed
        kinds.append("whole" if is_whole else "cut")
    assert min(map(kinds.count, ("none", "whole", "cut"))) > 50
