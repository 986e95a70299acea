"""Strategies whose work outlasts its round, on one polar plane over a polar station."""

import pytest
from engine.scripts import fault
from engine.simulation import PLUGINS, POLE

from support import check_ledger

FEDAVG = POLE | {"strategy": {"name": "fedavg", "epochs": 1}, "rounds": 8}
# Every training lasts 1,400 s, from the first second on.
LONG = FEDAVG | {"compute.least_training_s": 1400}
SATELLITES = [f"sat-0-{slot}" for slot in range(4)]


@pytest.fixture
def audited(cheap):
    def audited(keys):
        check_ledger((run := cheap(keys)).folder)
        return run

    return audited


def outcomes(run, node="relay-0"):
    return {row.source: row.outcome for row in run.rows("merges", node=node)}


def test_updates_arrive_over_a_link_that_has_come_back(audited):
    run = audited(LONG | {"faults": [{"kind": "link_down", "target": "plane-0", "round": 1}]})
    assert outcomes(run) == dict.fromkeys(SATELLITES, "merged")
    assert run.rows("merges", node="relay-0")[0].time_s == pytest.approx(1400, abs=0.5)
    assert not run.rows("transfers", outcome="no_route")


def test_faults_that_begin_in_a_later_round_act_on_earlier_work(audited):
    later = {"round": 1, "rounds": None}
    faults = [
        later | {"kind": "hang", "target": "sat-0-2"},
        later | {"kind": "slow", "target": "plane-0", "rate_factor": 1e-6},
        later | {"kind": "poison", "target": "sat-0-1", "mode": "nan"},
    ]
    run = audited(LONG | {"faults": faults})
    updates = run.rows("transfers", payload="satellite_update")
    assert {row.src for row in updates} == {"sat-0-0", "sat-0-1", "sat-0-3"}
    for row in updates:
        assert row.end_s - row.start_s == pytest.approx(8 * row.bytes / 100, abs=0.05)
    assert outcomes(run) == {
        **dict.fromkeys(SATELLITES, "merged"),
        **{"sat-0-1": "input_not_finite", "sat-0-2": "no_answer"},
    }


def test_a_crash_of_its_host_takes_the_relay_and_the_others_updates_wait(audited):
    run = audited(LONG | {"faults": [fault("crash", "sat-0-0", 1000, 555)]})
    assert not [r for r in run.rows("links", dst="relay-0") if r.start_s < 1555 and r.end_s > 1000]
    assert run.times_s("training_lost") == [1000]
    updates = run.rows("transfers", payload="satellite_update", outcome="delivered")
    assert min(row.start_s for row in updates) == 1555
    assert outcomes(run) == dict.fromkeys(SATELLITES, "merged") | {"sat-0-0": "no_answer"}


def test_a_relay_that_fails_alone_loses_no_training(audited):
    run = audited(LONG | {"faults": [fault("crash", "relay-0", 1000, 555)]})
    assert run.times_s("training_ended", node="sat-0-0") == [pytest.approx(1400, abs=0.5)]
    assert outcomes(run) == dict.fromkeys(SATELLITES, "merged")
    assert run.rows("merges", node="relay-0")[0].time_s == pytest.approx(1555, abs=0.5)


def test_a_dead_plane_keeps_no_antenna_from_the_living_one(audited):
    star = {"pattern": "star", "planes": 2, "per_plane": 4, "inclination_deg": 90, "phasing": 0}
    keys = FEDAVG | {"constellation": star, "links.downlink_mbps": 1e-4}
    keys |= {"faults": [{"kind": "crash", "target": "plane-0", "rounds": None}]}
    one, many = (audited(keys | {"ground.antennas": count}) for count in (1, None))
    assert one.rows("transfers") == many.rows("transfers")
    assert len(one.rows("merges", node="ground", source="relay-1")) > 1


def test_an_unchanged_model_is_sent_up_once(audited):
    run = audited(POLE | {"strategy": {"name": str(PLUGINS / "once.py")}, "rounds": 12})
    assert sum(bool(line["visible"]) for line in run.rounds) > 3
    assert len(run.rows("transfers", link="uplink")) == 1


def test_without_rings_each_satellite_is_a_client_and_no_bytes_cross_between_them(audited):
    run = audited(FEDAVG | {"links.isl.topology": "none", "rounds": 20})
    for table in ("transfers", "links"):
        assert {row.link for row in run.rows(table)} == {"uplink", "downlink"}
    assert run.summary["bytes"]["isl"] == run.summary["bytes"]["onboard"] == 0
    assert outcomes(run, "ground") == dict.fromkeys(SATELLITES, "merged")


def test_a_satellite_may_end_and_merge_two_trainings_at_one_instant(audited):
    strategy = {"name": "fedorbit", "clients": "satellites"}
    run = audited(POLE | {"strategy": strategy, "rounds": 5, "compute.least_training_s": 0})
    merges = [(row.node, row.time_s) for row in run.rows("merges") if row.node != "ground"]
    assert len(merges) > len(set(merges))
