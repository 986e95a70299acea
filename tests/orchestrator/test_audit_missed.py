import re

import pytest

from fedorbit.orchestrator.audit.missed import explain
from fedorbit.orchestrator.audit.rules import audit
from fedorbit.orchestrator.engine import running
from support import REPOSITORY, SMALL_FLEET, cli, read_table

# The only pass is sat-0-0's over dresden, from 592.9 s to 1040.6 s: in rounds 1, 2 and 3.
ONE_PASS = SMALL_FLEET | {
    "rounds": 4,
    "ground.min_elevation_deg": 0,
    "data.options": {"samples": 200},
}


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    """It takes longer than the run."""
    monkeypatch.setattr(running, "write_report", lambda folder: None)


def fault(kind, target, **keys):
    return {"faults": [{"kind": kind, "target": target, "round": 2} | keys]}


LOW_BATTERY = {
    "compute.samples_per_s": 1000,
    "power": {"first_charge_ratio": 0.1, "floor_ratio": 0.9},
}
NO_RING = {"links.isl.topology": "none"}
ARRIVALS = {"strategy": {"name": "fedavg", "pacing": "arrivals", "interval_s": 500}}
CASES = {
    "merged": ({}, "trained in round 2 arrived"),
    "relay_dead": (fault("hang", "relay-0"), "hang on relay-0 in round 2"),
    "ground_dead": (fault("crash", "ground"), "crash on ground in round 2"),
    "gateway_dead": (fault("hang", "sat-0-0"), "dark - no contact(?s:.*)hang on sat-0-0"),
    "relay_dead with its host": (fault("crash", "sat-0-0"), "crash on sat-0-0"),
    "satellite_dead": (NO_RING | fault("crash", "sat-0-0"), "crash on sat-0-0"),
    "gateway_resting": (LOW_BATTERY, "sat-0-0 rests from 0.0 s"),
    "station_dead": (fault("crash", "station:dresden"), "crash on station:dresden"),
    "link_down": (fault("link_down", "sat-0-0:ground", one_way=True), "The downlink"),
    "link_down upwards": (fault("link_down", "ground:sat-0-0", one_way=True), "The uplink"),
    "ring_broken": (fault("link_down", "relay-0:sat-0-0"), "link_down on relay-0:sat-0-0"),
    "download_in_flight": (fault("slow", "ground", rate_factor=7e-5), "41,99. bytes over ground>"),
    "download_corrupt": (fault("corrupt", "ground", share=1), "corrupt on ground"),
    "upload_in_flight+upload_in_flight": (
        {"links.downlink_mbps": 0.001},
        "0 of 64,648 bytes(?s:.*)sat-0-0>ground from 595.. s to 1040.6 s",
    ),
    "upload_corrupt": (fault("corrupt", "sat-0-0:ground", share=1, one_way=True), "checksum"),
    "input_not_finite": (fault("poison", "relay-0", mode="nan"), "poison on relay-0"),
    "input_malformed": (fault("poison", "relay-0", mode="wrong_shape"), "wrong shape"),
    "satellites_missing": (fault("straggle", "plane-0", delay_s=1000), "did not come in time"),
    "still_training": (fault("straggle", "relay-0", delay_s=400), "straggle on relay-0"),
    "still_training late": (
        fault("straggle", "relay-0", delay_s=700, round=1),
        "at 300.0 s: delayed - its timer straggles by 700 s",
    ),
    "still_training slowly": (
        {"compute.samples_per_s": 0.3},
        "sat-0-1 at 592.9 s: training_started",
    ),
    "nothing_sent": ({"strategy.name": "isolated"}, "not_uploaded - the strategy sent nothing"),
    "link_down for a moment": (
        {"faults": [{"kind": "link_down", "target": "station:*", "at_s": 599, "duration_s": 2}]},
        "at 600.0 s: dark(?s:.*)from 600.000 s to 601.000 s",
    ),
    "awaiting_merge+awaiting_answer": (
        {"strategy": {"name": "fedavg-sync"}},
        "ground at 892.. s: arrived request",
    ),
    "awaiting_merge": (
        {"strategy": {"name": "fedavg-sync", "interval_s": 500}},
        "sat-0-0>ground from 59.* delivered",
    ),
    "between_updates": (ARRIVALS, "relay-0 at 59.* sent orbit_update"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_cause_is_named_with_its_evidence(run_tiny, case):
    keys, evidence = CASES[case]
    folder = run_tiny(ONE_PASS | keys).folder
    answer = explain(folder, 0, 2)
    assert "+".join(reason.cause for reason in answer.reasons) == case.split()[0], str(answer)
    assert answer.merged == (case == "merged")
    assert re.search(evidence, str(answer)), str(answer)
    assert audit(folder).violations == []


def test_satellites_left_out_of_a_merged_update_are_named(run_tiny):
    answer = explain(run_tiny(ONE_PASS | fault("hang", "sat-0-1")).folder, 0, 2)
    assert answer.merged
    assert "sat-0-1's update did not come in time" in str(answer.notes[0])


def test_the_holder_of_the_only_antenna_is_cited_by_its_line(run_tiny):
    keys = {"constellation.planes": 8, "constellation.per_plane": 4, "links.downlink_mbps": 0.001}
    folder = run_tiny(ONE_PASS | keys | {"ground.antennas": 1}).folder
    answer = explain(folder, 0, 1)
    (note,) = [note for note in answer.notes if note.cause == "antennas_taken"]
    assert re.search("no_antenna orbit_update .* at dresden", str(note))
    (line,) = re.findall(r"transfers.csv:(\d+)", str(note))
    holder = read_table(folder, "transfers")[int(line) - 2]
    assert (holder["station"], holder["src"]) == ("dresden", "sat-6-0")
    assert float(holder["start_s"]) < 592.9 < float(holder["end_s"])


AGENTS = """
from fedorbit.agents import Agent, Method

class Satellite(Agent):
    def on_start(self, node):
        node.send("ground", "model", node.state, expires_s=400)

    def on_undelivered(self, node, message):
        node.set_timer("sulk", 700)

    def on_timer(self, node, name):
        node.log("skipped", reason="too \\x1b[31mlate")

class Ground(Agent):
    def on_message(self, node, message):
        pass

class Impatient(Method):
    satellite, ground = Satellite, Ground
"""


def test_an_agents_bundles_and_own_log_explain_its_rounds(run_tiny, tmp_path):
    (plugin := tmp_path / "impatient.py").write_text(AGENTS)
    folder = run_tiny(ONE_PASS | {"strategy.name": str(plugin)}).folder
    answers = [explain(folder, 0, index) for index in range(3)]
    assert [[reason.cause for reason in answer.reasons] for answer in answers] == [
        ["upload_in_flight", "no_pass"],
        ["upload_dropped"],
        ["nothing_sent"],
    ]
    assert re.search("waiting .* for the downlink from sat-0-0 .* until 592.9 s", str(answers[0]))
    assert "at 400.0 s: expired" in str(answers[1])
    assert r"at 700.0 s: skipped - too \x1b[31mlate (events.csv:" in str(answers[2])


def test_the_command_explains_a_run_of_the_first_format():
    def ask(*options, status=0):
        done = cli("audit", REPOSITORY / "tests/formats/run-v1", *options, status=status)
        return done.stdout + done.stderr

    answer = ask("--orbit=0", "--round=0")
    assert "next pass: sat-0-0 over 'dresden' from 592.9 s to 1040.6 s (contacts.csv:2)" in answer
    assert "Its next update was merged in round 1" in answer
    assert "logged no reasons" in answer
    assert "orbits 0 to 1" in ask("--orbit=2", "--round=0", status=2)
    assert "4 committed rounds" in ask("--orbit=0", "--round=4", status=2)
    assert "give both" in ask("--orbit=0", status=2)
