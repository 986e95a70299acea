import numpy as np
import pytest

from fedorbit.errors import InputError
from fedorbit.faults.defence import robust_weights
from fedorbit.faults.schedule import FaultSchedule, remarks
from fedorbit.scenario.loading import load_scenario


def struck(faults, rounds=1, **overrides):
    schedule = FaultSchedule(load_scenario("demo", {"faults": faults} | overrides))
    return [[each.target for each in schedule.in_force(300 * index)] for index in range(rounds)]


def spans_s(fault, until_s=3000, **overrides):
    keys = {"faults": [{"kind": "crash", "target": "ground"} | fault]} | overrides
    schedule, now_s, found = FaultSchedule(load_scenario("demo", keys)), 0, []
    while now_s < until_s:
        if schedule.in_force(now_s):
            found.append((now_s, schedule.next_change_s))
        now_s = schedule.next_change_s
    return found


@pytest.mark.parametrize(
    ("kind", "target", "named"),
    [
        ("crash", "SAT-2-1 ", ["sat-2-1"]),
        ("crash", "plane-1", ["relay-1", "sat-1-0", "sat-1-1", "sat-1-2", "sat-1-3"]),
        ("poison", "plane-1", ["sat-1-0", "sat-1-1", "sat-1-2", "sat-1-3"]),
        ("loss", "plane-1", ["plane-1"]),
        ("hang", "sat-[01]-3", ["sat-0-3", "sat-1-3"]),
        ("crash", "station:Hawaii", ["station:hawaii"]),
        ("slow", "hawaii", ["station:hawaii"]),
        ("link_down", "sat-0-2:sat-0-1", ["sat-0-1:sat-0-2"]),
        ("link_down", "sat-0-3:sat-0-0", ["relay-0:sat-0-3"]),
        ("corrupt", "ground:sat-4-[12]", ["ground:sat-4-1", "ground:sat-4-2"]),
    ],
)
def test_targets(kind, target, named):
    assert struck([{"kind": kind, "target": target}]) == [named]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"kind": "crash", "target": "sat-5-0"}, "faults.0.target: 'sat-5-0' is no .* to sat-4-3"),
        ({"kind": "crash", "target": "station:hawai"}, "did you mean hawaii"),
        ({"kind": "crash", "target": "ground:sat-0-1"}, "for a link, use link_down"),
        ({"kind": "poison", "target": "ground"}, "acts on a satellite, a relay or a plane"),
        ({"kind": "bitflip", "target": "hawaii"}, "a station holds no model"),
        ({"kind": "loss", "target": "sat-0-0:sat-0-2"}, "no link that loss acts on joins"),
        ({"kind": "link_down", "target": "ground:relay-0"}, "as in ground:plane-0"),
        ({"kind": "loss", "target": "sat-0-1", "one_way": True}, "one_way needs a link"),
        ({"kind": "loss", "target": "sat-0-1", "share": 1}, "use kind: link_down"),
        ({"kind": "crash", "target": "sat-0-1", "share": 0.5}, "crash has no key 'share'"),
        ({"kind": "crash", "target": "sat-0-1", "ronds": 2}, "did you mean rounds"),
        ({"kind": "hang", "target": "ground", "round": 1, "at_s": 5}, "round and at_s say the"),
        ({"kind": "hang", "target": "ground", "rounds": 1, "duration_s": 5}, "same thing; give"),
        ({"kind": "hang", "target": "ground", "duration_s": 0}, "faults.0.duration_s"),
        ({"kind": "hang", "target": "ground", "at_s": -1}, "faults.0.at_s"),
        ({"kind": "hang", "target": "ground", "at": "noon"}, "faults.0.at"),
        ({"kind": "explode", "target": "sat-0-1"}, "faults.0.kind: should be 'crash'"),
    ],
)
def test_a_fault_that_cannot_be_is_refused(fault, message):
    with pytest.raises(InputError, match=message):
        struck([fault])


def test_an_empty_heading_is_no_fault_and_a_lone_mapping_is_one():
    assert struck(None) == [[]]
    assert struck({"kind": "crash", "target": "ground"}) == [["ground"]]


def test_a_fault_lasts_its_rounds_or_to_the_end():
    faults = [
        {"kind": "crash", "target": "ground", "round": 1, "rounds": 2},
        {"kind": "hang", "target": "relay-0", "round": 2, "rounds": None},
    ]
    assert struck(faults, 5) == [[], ["ground"], ["ground", "relay-0"], ["relay-0"], ["relay-0"]]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ({"round": 2, "rounds": 3}, [(200, 500)]),
        ({"round": 2, "duration_s": 45}, [(200, 245)]),
        ({"at_s": 310, "duration_s": 45.5}, [(310, 355.5)]),
        ({"at_s": 310}, [(310, 610)]),
        ({"at_s": 310, "rounds": 2}, [(310, 510)]),
        ({"at_s": 310, "duration_s": None}, [(310, np.inf)]),
        ({"at": "2026-01-01T00:05:10", "duration_s": 45}, [(310, 355)]),
        ({"at": "2026-01-01T02:05:10+02:00", "duration_s": 45}, [(310, 355)]),
        ({"at": "2025-12-31T23:59Z", "duration_s": 90}, [(0, 30)]),
        ({"rate": 0}, []),
        ({"rate": 1, "at_s": 2750, "duration_s": 10}, [(2750, 2760), (2850, 2860), (2950, 2960)]),
    ],
    ids=str,
)
def test_times_in_rounds_seconds_and_utc(times, expected):
    assert spans_s(times, round_s=100) == expected


def test_under_arrivals_a_rate_counts_300_s_whatever_the_round():
    keys = {"strategy": {"name": "fedasync"}}
    short, long = (spans_s({"rate": 0.5}, round_s=round_s, **keys) for round_s in (30, 3600))
    assert short == long and {end_s - start_s for start_s, end_s in short} == {300}


def test_a_fault_outside_the_run_gets_a_remark():
    times = [{"round": 5}, {"round": 6}, {"at_s": 1799}, {"at_s": 1800}, {"at": "2025-06-01"}]
    faults = [{"kind": "hang", "target": "ground"} | each for each in times]
    late, last, early = remarks(load_scenario("demo", {"rounds": 6, "faults": faults}))
    assert late.startswith("faults.1 (hang on ground) starts at 1,800 s, past the run's end")
    assert last.startswith("faults.3 ")
    assert early.startswith("faults.4 (hang on ground) ends before the scenario's start")


def test_a_rate_is_a_seeded_chance_for_each_node_and_round():
    fault = {"kind": "crash", "target": "sat-*", "rate": 0.1, "round": 10}
    drawn = struck([fault], 1010)
    assert not any(drawn[:10])
    # 20,000 chances of 0.1 have a deviation of 42.
    assert sum(map(len, drawn)) == pytest.approx(2000, abs=170)
    assert max(map(len, drawn)) < 12
    assert struck([fault], 1010, seed=1) != drawn
    poisons = [fault | {"kind": "poison", "mode": mode} for mode in ("nan", "scale")]
    assert struck(poisons[:1], 50) != struck(poisons[1:], 50)
    other = {"kind": "hang", "target": "ground", "rate": 0.5}
    assert [[t for t in now if t != "ground"] for now in struck([other, fault], 1010)] == drawn


@pytest.mark.parametrize(
    ("values", "rule", "trim", "expected"),
    [
        ([1, 100, 2], "median", 0.25, 2),
        ([1, 100, 2, 4], "median", 0.25, 3),
        ([-50, 1, 2, 6, 100], "trimmed_mean", 0.2, 3),
        ([-50, 1, 2, 6, 100], "trimmed_mean", 0.21, 2),
        ([1, 3], "trimmed_mean", 0.49, 2),
    ],
)
def test_defences(values, rule, trim, expected):
    sets = [{"w": np.float32([value, -value])} for value in values]
    assert robust_weights(sets, rule, trim)["w"].tolist() == [expected, -expected]
