"""Whatever the scenario, a run that nobody has edited passes the audit, and can be explained."""

import os
import random
import shutil

import pytest

from fedorbit.agents.registry import BUILT_IN
from fedorbit.orchestrator.api import resume, run
from fedorbit.orchestrator.audit.folder import Run
from fedorbit.orchestrator.audit.missed import explain_in
from fedorbit.orchestrator.audit.rules import audit
from fedorbit.orchestrator.engine import running
from support import REPOSITORY, TINY, read_table

# One for each method, and one in which a satellite with a backhaul is visible through its ring.
QUICK = {*range(12), 139}
SEEDS = sorted(QUICK.union(range(int(os.environ.get("FEDORBIT_TEST_AUDITS", "60")))))
# Declared sizes span passes; bundles are replaced, expire or are given up; some are never merged.
CHATTER = """
from fedorbit.agents import Agent, Method

class Satellite(Agent):
    def on_start(self, node):
        node.train(node.state, 1)

    def on_trained(self, node, state):
        draw = node.random("send")
        nodes = [name for name in ("ground", *self.mission.satellites) if name != node.name]
        for dst in ("ground", nodes[draw.integers(len(nodes))]):
            limit = [{}, {"expires_s": node.time_s + 200}, {"max_wait_s": 100}][draw.integers(3)]
            size_bytes, replaces = int(10 ** draw.uniform(0, 9)), draw.random() < 0.5
            node.send(dst, "model", state, size_bytes=size_bytes, replaces=replaces, **limit)
        node.set_timer("again", node.time_s + 130)

    def on_timer(self, node, name):
        self.on_restart(node)

    def on_restart(self, node):
        if not node.is_training:
            node.train(node.state, 1)

    def on_message(self, node, message):
        if message.kind == "model" and message.size_bytes % 3:
            node.hold(message)
            node.merge(lambda updates: updates[0].state)

class Ground(Satellite):
    def on_start(self, node):
        pass

    def on_restart(self, node):
        pass

    def on_message(self, node, message):
        super().on_message(node, message)
        node.send(message.src, "thanks")
        node.send(message.src, "model", node.state, size_bytes=10**7, replaces=True)

class Chatter(Method):
    satellite, ground = Satellite, Ground
"""


def random_fault(draw, satellites, relays, span_s):
    satellite, plane = draw.choice(satellites), f"plane-{draw.randrange(2)}"
    workers = [satellite, satellites[0], plane, *relays]
    ends = [*workers, "ground", "station:*", "station:e1"]
    links = [*ends, f"ground:{satellite}", f"{plane}:ground", f"{satellite}:*"]
    kind, targets, keys = draw.choice(
        [
            ("crash", ends, {}),
            ("crash", workers, {}),
            ("hang", ends, {}),
            ("link_down", links, {}),
            ("straggle", workers, {"delay_s": draw.uniform(1, 400)}),
            ("poison", workers, {"mode": draw.choice(["nan", "wrong_shape", "scale"])}),
            ("bitflip", [*workers, "ground"], {}),
            ("loss", links, {"share": draw.uniform(0, 0.9)}),
            ("corrupt", links, {"share": draw.choice([0.3, 1])}),
            (
                "slow",
                links,
                {"rate_factor": 10 ** -draw.uniform(0, 4), "latency_s": draw.choice([0, 9])},
            ),
        ]
    )
    target = draw.choice(targets)
    if ":" in target and not target.startswith("station"):
        keys["one_way"] = draw.random() < 0.4
    when = [
        {"at_s": draw.uniform(0, span_s), "duration_s": 10 ** draw.uniform(-1, 3)},
        {"at_s": 300 * draw.randrange(4) + draw.uniform(0, 3), "duration_s": draw.uniform(1, 600)},
        {"round": draw.randrange(4), "rounds": draw.choice([1, 2, None])},
        {"rate": 0.3},
    ]
    return {"kind": kind, "target": target} | keys | draw.choice(when)


def random_keys(seed, plugin):
    """Two equatorial planes of three, over stations that each see them now and then."""
    draw, methods = random.Random(seed), [*BUILT_IN, plugin, plugin, "fedorbit"]
    name, round_s = methods[seed % len(methods)], draw.choice([70, 300, 300, 700])
    shape = draw.choice(["planes", "planes", "satellites", "none"])
    strategy = {"name": name}
    if name != plugin:
        strategy["pacing"] = draw.choice(["rounds", "arrivals"])
        strategy["clients"] = "planes" if shape == "planes" else "satellites"
    if name == "fedavg-sync":
        strategy["deadline_s"] = draw.choice([None, 400])
    rounds, stations = max(3, 1800 // round_s), range(draw.choice([2, 6, 6, 14]))
    satellites = [f"sat-{plane}-{slot}" for plane in range(2) for slot in range(3)]
    relays = ["relay-0", "relay-1"] if strategy.get("clients") == "planes" else []
    battery = {"capacity_wh": 1, "first_charge_ratio": 0.45, "training_w": 60}
    return {
        "seed": seed,
        "rounds": rounds,
        "round_s": round_s,
        "data.options": {"samples": 120},
        "evaluation": {"every": 100, "last_rounds": 1},
        "constellation": {"planes": 2, "per_plane": 3, "inclination_deg": 0},
        "ground.stations": [{"name": f"e{n}", "lat_deg": 0, "lon_deg": 25 * n} for n in stations],
        "ground.antennas": draw.choice([None, 1]),
        "strategy": strategy,
        "links.access": draw.choice(["windows", "windows", "windows", "sampled"]),
        "links.backhaul": draw.random() < (0.7 if name == "fedorbit" else 0.2),
        "links.loss": draw.choice([0, 0.2]),
        "links.uplink_mbps": draw.choice([16, 16, 0.002]),
        "links.downlink_mbps": draw.choice([16, 16, 0.001]),
        "links.isl.topology": "none" if shape == "none" else "ring",
        "links.isl.rate_mbps": draw.choice([100, 0.02]),
        "links.isl.loss": draw.choice([0, 0.1]),
        "compute.samples_per_s": draw.choice([1, 3, 20, 1000]),
        "power": draw.choice([None, None, battery]),
        "faults": [
            random_fault(draw, satellites, relays, rounds * round_s)
            for _ in range(draw.randrange(10))
        ],
    }


def assert_passes_and_is_explained(folder):
    assert (found := audit(folder)).violations == [], str(found)
    whole, merges = Run(folder), read_table(folder, "merges")
    merged = {
        (r["source"], int(r["round"]))
        for r in merges
        if (r["node"], r["outcome"]) == ("ground", "merged")
    }
    for orbit, client in enumerate(whole.clients):
        for index in range(len(whole.rounds)):
            answer = explain_in(whole, orbit, index)
            assert answer.merged == ((client, index) in merged)
            assert answer.reasons
            assert "unknown" not in [reason.cause for reason in answer.reasons], str(answer)


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.slow] * (n not in QUICK)) for n in SEEDS]
)
def test_a_random_run_passes(seed, tmp_path, monkeypatch):
    # The report takes longer than the run.
    monkeypatch.setattr(running, "write_report", lambda folder: None)
    (plugin := tmp_path / "chatter.py").write_text(CHATTER)
    keys = TINY | random_keys(seed, str(plugin))
    assert_passes_and_is_explained(run("demo", keys, out=tmp_path / "run", in_process=True).folder)


@pytest.mark.parametrize("name", ["run-v1", "run-v2"])
def test_a_folder_of_an_earlier_format_passes(name):
    assert_passes_and_is_explained(REPOSITORY / "tests/formats" / name)


def test_a_migrated_folder_passes(tmp_path):
    folder = shutil.copytree(REPOSITORY / "tests/formats/run-v2", tmp_path / "run")
    assert resume(folder, {"rounds": 12}, in_process=True).summary["migrated_at_round"] == 3
    assert_passes_and_is_explained(folder)
