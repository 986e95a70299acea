"""Bundles over plans that are written out. Links carry 1 kB/s unless they say otherwise."""

import pytest
from engine.scripts import A, B, C, G, contact, fault, ledger, logged, send
from engine.simulation import PLUGINS, POLE, extend

THREE_PASSES = [contact(A, G, start_s, start_s + 100) for start_s in (100, 400, 700)]


def test_a_bundle_waits_where_it_rests_and_crosses_a_rounds_end(scripted):
    run = scripted([contact(A, B, 20, 60, delay_s=1), contact(B, G, 240, 300)], send(A, G, 5, 30))
    assert ledger(run) == [(f"{A}>{B}", 20, 51, 30), (f"{B}>{G}", 240, 270, 30)]
    assert [row.round for row in run.rows("transfers")] == [0, 1]
    assert [(r.node, r.value) for r in run.rows("events", event="waiting")] == [(A, 20), (B, 240)]
    assert logged(run, "got") == [("data", 270)]
    assert run.rounds[0]["queued_bytes"] == {B: 30_000}
    assert run.rounds[0]["oldest_bundle_age_s"] == {B: 245}
    assert run.rounds[1]["queued_bytes"] == {}


def test_fragments_of_a_declared_size_cross_three_passes(scripted):
    run = scripted(THREE_PASSES, send(A, G, 0, 250))
    rows = run.rows("transfers")
    assert [(r.start_s, r.end_s, r.offset, r.bytes, r.outcome) for r in rows] == [
        (100, 200, 0, 100_000, "partial"),
        (400, 500, 100_000, 100_000, "partial"),
        (700, 750, 200_000, 50_000, "delivered"),
    ]
    assert logged(run, "got") == [("data", 750)]
    assert run.summary["bytes"]["downlink"] == 250_000


def test_the_rest_of_a_bundle_takes_another_way(scripted):
    run = scripted([contact(A, G, 0, 60), contact(A, B), contact(B, G, 200)], send(A, G, 0, 100))
    assert [row[1:] for row in ledger(run)] == [(0, 60, 60), (60, 100, 40), (200, 240, 40)]
    assert logged(run, "got") == [("data", 240)]


def test_a_link_sends_in_turn_and_its_two_ways_are_apart(scripted):
    sends = send(A, B, 0, 30, "first"), send(A, B, 1, 20, "second"), send(A, B, 2, 1, "third")
    run = scripted([contact(A, B), contact(B, A)], *sends, send(B, A, 0, 10, "back"))
    assert logged(run, "got") == [("back", 10), ("first", 30), ("second", 50), ("third", 51)]


def test_a_bundle_goes_round_a_queue_that_is_longer_than_the_detour(scripted):
    sends = [send(A, B, index, 10, f"n{index}") for index in range(3)]
    run = scripted([contact(A, B), contact(A, C), contact(C, B)], *sends)
    assert ledger(run) == [
        (f"{A}>{B}", 0, 10, 10),
        (f"{A}>{B}", 10, 20, 10),
        (f"{A}>{C}>{B}", 2, 22, 10),
    ]


def test_a_queue_that_outlasts_its_contact_is_routed_again(scripted):
    plan = [contact(A, G, 0, 50), contact(A, B, 100), contact(B, G)]
    run = scripted(plan, send(A, G, 0, 50, "first"), send(A, G, 1, 10, "second"))
    assert logged(run, "got") == [("first", 50), ("second", 120)]


def test_a_signal_passes_the_queue_and_leaves_no_row(scripted):
    plan = [contact(A, B, delay_s=2), contact(B, G, 300, delay_s=1)]
    sends = send(A, B, 0, 100), send(A, B, 5, kind="near"), send(A, G, 5, kind="far")
    run = scripted(plan, *sends)
    assert logged(run, "got") == [("near", 7), ("data", 102), ("far", 301)]
    assert ledger(run) == [(f"{A}>{B}", 0, 102, 100)]


def test_a_newer_bundle_replaces_an_unsent_one_of_its_kind(scripted):
    sends = send(A, G, 0, 10), send(A, G, 1, 5, "other"), send(A, G, 2, 20, replaces=True)
    run = scripted(THREE_PASSES, *sends)
    assert logged(run, "replaced") == [(G, 2)]
    assert logged(run, "got") == [("other", 105), ("data", 125)]
    assert not logged(run, "undelivered")


def test_a_bundle_that_has_begun_to_arrive_is_not_replaced(scripted):
    newer = [send(A, G, at_s, 10, replaces=True) for at_s in (150, 300)]
    run = scripted(THREE_PASSES, send(A, G, 0, 150), *newer)
    assert logged(run, "replaced", bundle=f"{A}-b1") == [(G, 300)]
    assert logged(run, "got") == [("data", 450), ("data", 460)]


def test_a_bundle_that_is_replaced_in_mid_hop_frees_its_link(scripted):
    sends = send(A, G, 0, 100), send(A, G, 30, 10, replaces=True)
    run = scripted([contact(A, B), contact(B, G, 200)], *sends)
    assert [row[1:] for row in ledger(run)] == [(0, 30, 30), (30, 40, 10), (200, 210, 10)]


def test_a_bundle_expires_waiting_or_in_mid_hop_but_not_once_it_has_arrived(scripted):
    run = scripted(
        THREE_PASSES,
        send(A, G, 0, 10, "waiting", expires_s=90),
        send(A, G, 1, 50, "moving", expires_s=120),
        send(A, G, 2, 10, "just", expires_s=130),
    )
    assert logged(run, "undelivered", node=A) == [("waiting", 90), ("moving", 120)]
    assert logged(run, "got") == [("just", 130)]
    assert [row[1:] for row in ledger(run)] == [(100, 120, 20), (120, 130, 10)]


def test_max_wait_s_bounds_the_wait_for_a_contact_and_not_for_a_turn(scripted):
    run = scripted(
        THREE_PASSES,
        send(A, G, 40, 10, "impatient", max_wait_s=59),
        send(A, G, 40, 50, "patient", max_wait_s=60),
        send(A, G, 110, 10, "queued", max_wait_s=0),
        send(A, B, 120, 10, "unlinked", max_wait_s=1e6),
    )
    assert logged(run, "undelivered") == [("impatient", 40), ("unlinked", 120)]
    assert logged(run, "got") == [("patient", 150), ("queued", 160)]


def test_a_bundle_with_no_route_goes_once_the_forecast_shows_one(scripted):
    run = scripted([contact(A, G, 800, 900)], send(A, G, 0, 10), **{"links.forecast_s": 120})
    assert logged(run, "no_route") == [(G, 0)]
    assert [(r.outcome, r.bytes) for r in run.rows("transfers")] == [
        ("no_route", 0),
        ("delivered", 10_000),
    ]
    assert logged(run, "got") == [("data", 810)]


def test_a_send_keeps_to_the_kinds_of_link_that_it_names(scripted):
    sends = send(A, G, 0, 10, "direct", links=["downlink"]), send(A, G, 0, 10, "any")
    run = scripted([*THREE_PASSES, contact(A, B), contact(B, G)], *sends)
    assert logged(run, "got") == [("any", 20), ("direct", 110)]


def test_a_lossy_link_counts_what_it_sends_again(scripted):
    (row,) = scripted([contact(A, B, loss=0.75)], send(A, B, 0, 10)).rows("transfers")
    assert (row.end_s, row.bytes, row.resent_bytes) == (40, 10_000, 30_000)


def test_agents_hear_of_each_opening_at_its_instant(scripted):
    run = scripted([*THREE_PASSES, contact(B, C, 250, 260)])
    assert logged(run, "contact") == [(G, 100), (C, 250), (G, 400), (G, 700)]


def test_an_extended_run_hears_of_a_contact_that_lay_beyond_its_first_plan(cheap):
    # Some satellites have no pass within the first run, or its forecast.
    keys = POLE | {"strategy": {"name": str(PLUGINS / "scripted.py")}, "links.forecast_s": 60}
    keys |= {"links.isl.topology": "none"}
    whole, extended = cheap(keys | {"rounds": 22}), extend(cheap(keys | {"rounds": 1}).folder, 22)
    assert len({row.node for row in whole.rows("events", event="contact")}) == 5
    assert extended.rows("events") == whole.rows("events")


def test_a_hop_that_outlasts_the_first_plan_is_the_same_in_an_extended_run(cheap):
    strategy = {"name": str(PLUGINS / "scripted.py"), "script": [send(A, B, 0, 3000)]}
    keys = POLE | {"strategy": strategy, "links.isl.rate_mbps": 0.008, "links.forecast_s": 900}
    keys |= {"faults": [fault("crash", C, 400, 10)]}
    whole, extended = cheap(keys | {"rounds": 11}), extend(cheap(keys | {"rounds": 1}).folder, 11)
    assert [row[2] for row in ledger(whole)] == pytest.approx([900, 1800, 2700, 3000], abs=0.2)
    assert extended.rows("transfers") == whole.rows("transfers")
