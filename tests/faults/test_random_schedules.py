"""Seeded random faults over every method. FEDORBIT_TEST_SCHEDULES sets how many are tried."""

import math
import os
import random

import numpy as np
import pytest
from engine.schedules import AGENTS, METHODS, random_scenario
from engine.simulation import extend, simulate
from safetensors.numpy import load_file

from fedorbit.faults.schedule import span_s
from fedorbit.scenario.loading import load_scenario
from support import assert_same_run, check_ledger

SCHEDULES = int(os.environ.get("FEDORBIT_TEST_SCHEDULES", 60))
ROUNDS = 7
# Two orbits, for a battery that fills only in the next sunlight and a pass that follows it.
MOST_ROUNDS_TO_RECOVER = 40
# Neither shares a factor with the number of methods, so each method has its turn.
EXTENDED_EVERY, AS_PROCESSES_EVERY = 5, 49


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "seed",
    [pytest.param(n, marks=[pytest.mark.slow] * (n >= len(METHODS))) for n in range(SCHEDULES)],
)
def test_any_faults_end_in_finite_models_a_clean_audit_and_one_hash(tmp_path, seed):
    draw = random.Random(seed)
    keys = random_scenario(draw, METHODS[seed % len(METHODS)], 300 * ROUNDS) | {"rounds": ROUNDS}
    whole = simulate(tmp_path / "whole", keys)
    assert whole.summary["rounds_done"] == ROUNDS
    if seed % EXTENDED_EVERY == 0:
        # Stopping anywhere shows that a checkpoint holds all that is carried between rounds.
        simulate(tmp_path / "halves", keys | {"rounds": draw.randrange(1, ROUNDS)})
        halves = extend(tmp_path / "halves", ROUNDS)
        assert halves.summary["model_hash"] == whole.summary["model_hash"]
        for table in whole.folder.glob("*.csv"):
            assert table.read_text() == (halves.folder / table.name).read_text(), table.name
    if seed % AS_PROCESSES_EVERY == AS_PROCESSES_EVERY - 1:
        apart = simulate(tmp_path / "apart", keys, in_process=False, processes=3)
        assert apart.summary["accidents"] == []
        assert_same_run(whole.folder, apart.folder)
    whole = run_until_every_client_is_back(whole)
    check_ledger(whole.folder)
    models = [load_file(path) for path in (whole.folder / "models").iterdir()]
    assert all(np.isfinite(array).all() for model in models for array in model.values())


def run_until_every_client_is_back(run):
    """If the faults end, each client must hear from the ground after that, and train."""
    scenario = load_scenario(run.folder / "scenario.yaml")
    calm_s = max(math.inf if each.rate else span_s(each, scenario)[1] for each in scenario.faults)
    if calm_s == math.inf:
        return run
    calm_rounds = math.ceil(calm_s / scenario.round_s)
    for more in (8, MOST_ROUNDS_TO_RECOVER):
        if stuck_clients(run, scenario, calm_s):
            run = extend(run.folder, max(ROUNDS, calm_rounds) + more)
    assert not stuck_clients(run, scenario, calm_s)
    return run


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
