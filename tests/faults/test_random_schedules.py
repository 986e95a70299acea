"""Seeded random faults over every strategy. FEDORBIT_TEST_SCHEDULES sets how many are tried."""

import os
import random

import numpy as np
import pytest
from safetensors.numpy import load_file

from fedorbit.agents.registry import BUILT_IN
from fedorbit.orchestrator.api import resume, run
from support import ALWAYS_IN_VIEW, TINY, check_ledger

SCHEDULES = int(os.environ.get("FEDORBIT_TEST_SCHEDULES", 60))
RESUMED = 200
ROUNDS = 7
NODES = ["sat-0-0", "sat-0-1", "sat-1-2", "sat-*", "relay-0", "relay-*", "plane-1"]
LINKS = ["sat-0-1:sat-0-2", "relay-1:sat-1-0", "ground:sat-0-*", "plane-0:ground", "sat-*:sat-*"]


def random_fault(draw):
    on_links = draw.choice([*NODES, *LINKS, "ground", "station:e[0-4]"])
    link = {"target": on_links, "one_way": on_links in LINKS and draw.random() < 0.5}
    anywhere = {"target": draw.choice([*NODES, "ground", "station:*"])}
    node = {"target": draw.choice(NODES)}
    fault = draw.choice(
        [
            {"kind": "crash", **anywhere},
            {"kind": "hang", **anywhere},
            {"kind": "straggle", "delay_s": draw.choice([1, 100, 700]), **node},
            {"kind": "link_down", **link},
            {"kind": "loss", "share": draw.choice([0.1, 0.9, 0.99999]), **link},
            {
                "kind": "slow",
                "rate_factor": draw.choice([0.5, 1e-4, 1e-7]),
                "latency_s": draw.choice([0, 5, 400]),
                **link,
            },
            {"kind": "corrupt", "share": draw.choice([0.1, 0.6, 1]), **link},
            {
                "kind": "bitflip",
                "bits": draw.choice([1, 40, 5000]),
                "target": draw.choice([*NODES, "ground"]),
            },
            {
                "kind": "poison",
                "mode": draw.choice(["nan", "scale", "sign_flip", "wrong_shape"]),
                "factor": draw.choice([1, 1e3, 1e38]),
                **node,
            },
        ]
    )
    when = {"round": draw.randrange(ROUNDS), "rounds": draw.choice([1, 1, 2, 4, None])}
    return fault | when | {"rate": draw.choice([None, None, 0.3])}


def random_scenario(seed):
    draw, strategies = random.Random(seed), sorted(BUILT_IN)
    defences = ["none", "none", "median", "trimmed_mean"]
    return (
        TINY
        | ALWAYS_IN_VIEW
        | {
            "seed": seed,
            "rounds": ROUNDS,
            "constellation.planes": draw.choice([2, 3]),
            "constellation.per_plane": draw.choice([3, 4]),
            "ground.min_elevation_deg": draw.choice([0, 40]),
            "data.options": {"samples": 100},
            "strategy.name": strategies[seed % len(strategies)],
            "links.backhaul": draw.random() < 0.25,
            "links.access": draw.choice(["windows", "windows", "sampled"]),
            "links.uplink_mbps": draw.choice([16, 16, 0.002]),
            "links.downlink_mbps": draw.choice([16, 16, 0.002]),
            "links.compression": draw.choice(["none", "none", "float16", "int8"]),
            "defence": {"orbit": draw.choice(defences), "ground": draw.choice(defences)},
            "evaluation.last_rounds": 1,
            "faults": [random_fault(draw) for _ in range(draw.randint(1, 8))],
        }
        | draw.choice([{}, {}, {"compute.samples_per_s": 0.2}, DRAINED])
    )


DRAINED = {"compute.samples_per_s": 0.3, "power": {"capacity_wh": 1}}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "seed",
    [pytest.param(n, marks=[pytest.mark.slow] * (n >= len(BUILT_IN))) for n in range(SCHEDULES)],
)
def test_any_faults_end_in_finite_models_a_clean_audit_and_one_hash(tmp_path, seed):
    overrides = random_scenario(seed)
    whole = run("demo", overrides, out=tmp_path / "whole", in_process=True)
    assert whole.summary["rounds_done"] == ROUNDS
    check_ledger(whole.folder)
    models = [load_file(path) for path in (whole.folder / "models").iterdir()]
    assert all(np.isfinite(array).all() for model in models for array in model.values())
    if seed >= RESUMED:
        return

    # Stopping anywhere shows that a checkpoint holds all that nodes carry between rounds.
    halves = tmp_path / "halves"
    run(
        "demo",
        overrides | {"rounds": random.Random(seed).randrange(1, ROUNDS)},
        out=halves,
        in_process=True,
    )
    extended = resume(halves, {"rounds": ROUNDS}, in_process=True)
    assert extended.summary["model_hash"] == whole.summary["model_hash"]
    for table in whole.folder.glob("*.csv"):
        assert table.read_text() == (halves / table.name).read_text(), table.name
