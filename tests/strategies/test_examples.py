"""The examples that keep state on satellites and read the forecast, and a newcomer's slips."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from fedorbit.errors import InputError, RunError
from fedorbit.orchestrator.api import resume
from fedorbit.orchestrator.audit.missed import explain
from fedorbit.orchestrator.engine.experiment import Experiment
from fedorbit.scenario.loading import load_scenario
from support import (
    ALWAYS_IN_VIEW,
    REPOSITORY,
    SMALL_FLEET,
    TINY,
    as_options,
    assert_same_run,
    check_ledger,
    cli,
    plain_lenet,
    read_table,
)

SCAFFOLD, SCHEDULER = (str(REPOSITORY / f"examples/{n}.py") for n in ("scaffold", "scheduler"))


def test_scaffold_follows_a_plain_loop(run_tiny):
    """Whole-shard batches, so that the order of samples cannot matter."""
    plain = {"batch_size": 1000, "learning_rate": 0.1, "learning_rate_decay": 1, "momentum": 0}
    keys = ALWAYS_IN_VIEW | {
        "rounds": 3,
        "constellation.planes": 1,
        "constellation.per_plane": 2,
        "data.options": {"samples": 50},
        "training": plain | {"weight_decay": 0, "clip_norm": None},
        "strategy": {"name": SCAFFOLD, "epochs": 2},
    }
    by_planes = load_scenario("demo", TINY | keys | {"strategy": {"name": "fedavg"}})
    net, shards = plain_lenet(Experiment(by_planes, print))
    to_vector, parameters = torch.nn.utils.parameters_to_vector, list(net.parameters())
    shares = np.array([len(labels) for _, labels in shards]) / 40
    x = to_vector(parameters).detach()
    c, controls = 0 * x, [0 * x, 0 * x]
    for _ in range(3):
        ys = []
        for index, (images, labels) in enumerate(shards):
            y = x
            for _ in range(2):
                torch.nn.utils.vector_to_parameters(y, parameters)
                loss = torch.nn.functional.cross_entropy(net(images), labels)
                gradient = torch.cat([g.flatten() for g in torch.autograd.grad(loss, parameters)])
                y = y - 0.1 * (gradient - controls[index] + c)
            controls[index] = controls[index] - c + (x - y) / (2 * 0.1)
            ys.append(y)
        x, c = (sum(map(torch.mul, each, shares)) for each in (ys, controls))
    torch.nn.utils.vector_to_parameters(x, parameters)
    result = run_tiny(keys)
    ours = load_file(result.folder / "models/ground.safetensors")
    torch.testing.assert_close(ours, dict(net.float().state_dict()), rtol=1e-4, atol=1e-5)
    assert (result.summary["merged_on_ground"], result.summary["merged_updates"]) == (6, 12)


def test_the_scheduler_merges_on_its_deadlines_and_names_who_was_missing(run_tiny):
    crash = {"kind": "crash", "target": "sat-1-1", "at_s": 0.5, "duration_s": 100}
    keys = {"strategy": {"name": SCHEDULER, "deadline_s": 400}, "faults": [crash], "rounds": 3}
    result = run_tiny(SMALL_FLEET | ALWAYS_IN_VIEW | keys)
    merges = read_table(result.folder, "merges")
    assert [float(row["time_s"]) for row in merges] == [400] * 4 + [800] * 4
    assert [(r["source"], r["outcome"]) for r in merges if r["outcome"] != "merged"] == [
        ("sat-1-1", "no_answer")
    ]
    explanation = explain(result.folder, "sat-1-1", 0)
    assert (explanation.orbit, explanation.merged) == (3, False)
    assert "sat-1-1 at 0.5 s: training_lost - crash" in str(explanation)


def test_an_agents_update_of_the_wrong_shape_is_dropped_and_its_own_model_is_whole(run_tiny):
    poison = {"kind": "poison", "target": "sat-1-1", "mode": "wrong_shape"}
    keys = {"strategy": {"name": SCHEDULER, "deadline_s": 300}, "faults": [poison], "rounds": 1}
    summary = run_tiny(SMALL_FLEET | ALWAYS_IN_VIEW | keys).summary
    assert (summary["merged_updates"], summary["dropped_updates"]) == (3, {"input_malformed": 1})


@pytest.mark.parametrize("name", [SCAFFOLD, SCHEDULER])
def test_each_gives_one_run_across_transports_and_a_resume(run_tiny, name):
    keys = SMALL_FLEET | ALWAYS_IN_VIEW | {"strategy.name": name, "compute.samples_per_s": 1}
    whole = run_tiny(keys | {"evaluation.every": 1})
    shorter = run_tiny(keys | {"evaluation.every": 1, "rounds": 4}, in_process=False)
    assert_same_run(whole.folder, resume(shorter.folder, {"rounds": 6}, in_process=True).folder)
    assert check_ledger(whole.folder) and whole.summary["merged_on_ground"] > 0


@pytest.mark.parametrize(
    ("right", "slip", "message"),
    [
        ('"deadline", due_s', '"deadline", 900', "timer 'deadline' fires again .* an instant"),
        ('{s: "no_answer" for s in', "{s for s in node.notes or", "gives each node a reason"),
    ],
)
def test_a_slip_in_an_agent_is_named(run_tiny, tmp_path, right, slip, message):
    source = (REPOSITORY / "examples/scheduler.py").read_text()
    assert right in source
    (tmp_path / "slip.py").write_text(source.replace(right, slip))
    with pytest.raises(RunError, match=message):
        run_tiny(SMALL_FLEET | {"strategy.name": tmp_path / "slip.py"})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"strategy.name": SCHEDULER, "defence.ground": "median"}, "^defence: .*Scheduler's"),
        ({"evaluation.target": {"ground": 0.8}}, "in percent, so write {ground: 80}"),
        ({"evaluation.target": {"accuracy": 80}}, "^evaluation.target.accuracy: should be"),
    ],
)
def test_keys_that_would_mislead_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        load_scenario("demo", keys)


def test_the_closing_lines_say_that_nothing_was_trained(tmp_path):
    hasty = {"strategy": {"name": SCHEDULER, "deadline_s": 20}, "evaluation.target.general": 90}
    options = as_options(TINY | SMALL_FLEET | hasty | {"rounds": 1})
    shown = cli("run", *options, "--in-process", "--out", tmp_path / "run").stdout
    for words in ("Nothing was trained", "Did not reach general 90%; the best", "by satellite"):
        assert words in shown
