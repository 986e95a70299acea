"""Seeded random faults over every method. FEDORBIT_TEST_SCHEDULES sets how many are tried."""

import math
import os
import random
import shutil

import numpy as np
import pytest
from engine.schedules import AGENTS, METHODS, random_scenario
from engine.simulation import extend, simulate
from safetensors.numpy import load_file

from fedorbit.faults.schedule import span_s
from fedorbit.scenario.loading import load_scenario
from support import assert_same_run, check_ledger

SCHEDULES = int(os.environ.get("FEDORBIT_TEST_SCHEDULES", 240))
ROUNDS = 7
# Two orbits, for a battery that fills only in the next sunlight and a pass that follows it.
MOST_ROUNDS_TO_RECOVER = 40

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def seeds(count, quick):
    return [pytest.param(n, marks=[pytest.mark.slow] * (n >= quick)) for n in range(count)]


def scenario_keys(seed):
    method = METHODS[seed % len(METHODS)]
    return random_scenario(random.Random(seed), method, 300 * ROUNDS) | {"rounds": ROUNDS}


@pytest.mark.parametrize("seed", seeds(SCHEDULES, quick=len(METHODS)))
def test_any_faults_end_in_finite_models_and_a_clean_audit(tmp_path, seed):
    run = simulate(tmp_path / "run", scenario_keys(seed))
    assert run.summary["rounds_done"] == ROUNDS
    check_ledger(run.folder)
    models = [load_file(path) for path in (run.folder / "models").iterdir()]
    assert all(np.isfinite(array).all() for model in models for array in model.values())
    shutil.rmtree(run.folder)


@pytest.mark.parametrize("seed", seeds(SCHEDULES // 20, quick=2))
def test_a_run_is_a_prefix_of_a_longer_one_and_extends_to_it(tmp_path, seed):
    """Stopping anywhere shows that a checkpoint holds all that is carried between rounds."""
    keys = scenario_keys(seed)
    whole = simulate(tmp_path / "whole", keys)
    simulate(tmp_path / "halves", keys | {"rounds": random.Random(seed).randrange(1, ROUNDS)})
    halves = extend(tmp_path / "halves", ROUNDS)
    assert halves.summary["model_hash"] == whole.summary["model_hash"]
    for table in whole.folder.glob("*.csv"):
        assert table.read_text() == (halves.folder / table.name).read_text(), table.name


@pytest.mark.parametrize("seed", seeds(max(2, SCHEDULES // 500), quick=0))
def test_both_transports_agree(tmp_path, seed):
    keys = scenario_keys(METHODS.index(AGENTS) + seed)
    apart = simulate(tmp_path / "apart", keys, in_process=False, processes=3)
    assert apart.summary["accidents"] == []
    assert_same_run(simulate(tmp_path / "together", keys).folder, apart.folder)


@pytest.mark.parametrize("seed", seeds(SCHEDULES // 20, quick=1))
def test_once_the_faults_end_every_client_hears_from_the_ground_and_trains(tmp_path, seed):
    keys = scenario_keys(seed)
    for fault in keys["faults"]:
        fault["rate"] = None
        if fault.get("duration_s", 0) is None:
            fault["duration_s"] = 1000
    run = simulate(tmp_path / "run", keys)
    scenario = load_scenario(run.folder / "scenario.yaml")
    calm_s = max(span_s(fault, scenario)[1] for fault in scenario.faults)
    for more in (8, MOST_ROUNDS_TO_RECOVER):
        if stuck_clients(run, scenario, calm_s):
            run = extend(run.folder, max(ROUNDS, math.ceil(calm_s / scenario.round_s)) + more)
    assert not stuck_clients(run, scenario, calm_s)
    check_ledger(run.folder)


def stuck_clients(run, scenario, calm_s):
    def is_back(client):
        merges = run.rows("merges", node=client)
        heard_s = run.times_s("visible", node=client)
        if scenario.strategy.name.endswith(AGENTS.rpartition("/")[2]):
            heard_s = [row.time_s for row in run.rows("merges", node="ground", source=client)]
            worked_s = run.times_s("training_ended", node=client)
        else:
            worked_s = [row.time_s for row in merges if not row.outcome.startswith("no_")]
        return min(max(heard_s, default=-1), max(worked_s, default=-1)) >= calm_s

    return [client for client in scenario.clients if not is_back(client)]
