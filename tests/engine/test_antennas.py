"""Stations with few antennas, over plans that are written out. Links carry 1 kB/s."""

from engine.scripts import A, B, C, G, contact, fault, logged, send

ONE = {"ground.antennas": 1}
IN_VIEW = [contact(*ends) for node in (A, B, C) for ends in ((node, G), (G, node))]


def test_as_many_satellites_send_at_once_as_there_are_antennas(scripted):
    sends = send(A, G, 0, 30, "a"), send(B, G, 0, 50, "b"), send(C, G, 0, 10, "c")
    runs = [scripted(IN_VIEW, *sends, **{"ground.antennas": count}) for count in (1, 2, None)]
    assert [dict(logged(run, "got")) for run in runs] == [
        {"a": 30, "b": 80, "c": 90},
        {"a": 30, "b": 50, "c": 40},
        {"a": 30, "b": 50, "c": 10},
    ]


def test_a_free_antenna_goes_to_the_least_served(scripted):
    sends = [send(A, G, 0, 30, "a")] * 3 + [send(B, G, 1, 12, "b")] * 4
    assert logged(scripted(IN_VIEW, *sends, **ONE), "got") == [
        *[("a", 30), ("b", 42), ("b", 54), ("b", 66)],
        *[("a", 96), ("b", 108), ("a", 138)],
    ]


def test_one_antenna_serves_both_ways_and_signals_need_none(scripted):
    sends = send(A, G, 0, 30, "down"), send(G, A, 5, 10, "up"), send(B, G, 7, kind="signal")
    assert logged(scripted(IN_VIEW, *sends, **ONE), "got") == [
        ("signal", 7),
        ("up", 15),
        ("down", 30),
    ]


def test_hops_that_overlap_up_and_down_do_not_keep_the_antenna(scripted):
    sends = [send(A, G, 0, 20, "down")] * 9 + [send(G, A, 10, 20, "up")] * 9
    run = scripted(IN_VIEW, *sends, send(B, G, 12, 5, "b"), **ONE)
    assert logged(run, "got", subject="b") == [("b", 35)]
    assert len(logged(run, "got")) == 19


def test_a_satellite_whose_pass_ends_while_it_waits_takes_the_next(scripted):
    plan = [contact(A, G), contact(B, G, 10, 50), contact(B, G, 300, 350)]
    run = scripted(plan, send(A, G, 0, 100, "a"), send(B, G, 0, 10, "b"), **ONE)
    assert logged(run, "got") == [("a", 100), ("b", 310)]


def test_a_second_station_takes_whom_the_first_cannot(scripted):
    plan = [contact(A, G), contact(B, G), contact(B, G, 20, 90, station="south")]
    run = scripted(plan, send(A, G, 0, 100, "a"), send(B, G, 1, 10, "b"), **ONE)
    assert [(r.station, r.end_s) for r in run.rows("transfers")] == [("south", 30), ("north", 100)]


def test_a_crash_frees_the_antenna_at_once(scripted):
    sends = send(A, G, 0, 100, "a"), send(B, G, 1, 10, "b")
    run = scripted(IN_VIEW, *sends, faults=[fault("crash", A, 25, 200)], **ONE)
    assert logged(run, "got") == [("b", 35), ("a", 300)]
