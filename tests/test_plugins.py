"""Users' own strategies, models and data, as files and as entry points."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file

from fedorbit.errors import InputError, RunError
from fedorbit.orchestrator.api import run
from support import (
    REPOSITORY,
    SMALL_FLEET,
    TINY,
    as_options,
    check_ledger,
    cli,
    read_summary,
    read_table,
)

EXAMPLES = REPOSITORY / "examples"
BELOW = {"ground.stations": [{"name": "below", "lat_deg": 0, "lon_deg": 0}]}
DROPOUT_MODEL = """
from torch import nn
from fedorbit.training.model import Model

class Net(Model):
    feature_layers = ("body",)
    class_layer = "head"

    def __init__(self, image_shape, classes):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(image_shape[2], 4, 3), nn.BatchNorm2d(4), nn.Dropout())
        self.head = nn.Linear(4, classes)

    def forward(self, images):
        print("noise on standard output")
        return self.head(self.body(images).mean((2, 3)))
"""


def ground_model(result):
    return load_file(result.folder / "models" / "ground.safetensors")


def strategy_file(folder, *lines):
    imports = "from fedorbit.strategies.fedavg import *\nimport numpy as np\n"
    (folder / "mine.py").write_text(imports + "class Mine(FedAvg):\n    " + "\n    ".join(lines))
    return {"strategy.name": folder / "mine.py"}


def test_the_example_strategy_adds_momentum_to_fedavg(run_tiny):
    def ground(name, rounds):
        return ground_model(run_tiny({"strategy.name": name, "rounds": rounds}))["fc3.bias"]

    never = {"ground.min_elevation_deg": 89.9, "rounds": 1}
    first = ground_model(run_tiny(never))["fc3.bias"]
    expected = ground("fedavg", 2) + 0.5 * (ground("fedavg", 1) - first)
    assert not np.allclose(expected, ground("fedavg", 2))
    assert ground(EXAMPLES / "fedavgm.py", 2) == pytest.approx(expected, abs=1e-7)


def test_a_run_keeps_its_plug_ins_and_replays_without_the_originals(run_tiny, tmp_path):
    shutil.copy(EXAMPLES / "fedavgm.py", tmp_path)
    (tmp_path / "net.py").write_bytes(DROPOUT_MODEL.replace("\n", "\r\n").encode("utf-8-sig"))
    chosen = {"strategy.name": tmp_path / "fedavgm.py", "model.name": tmp_path / "net.py"}
    first = run_tiny(chosen | {"strategy.ground_momentum": 0.2}, in_process=False)
    for path in chosen.values():
        path.unlink()
    again = run(first.folder / "scenario.yaml", out=tmp_path / "again", in_process=True)
    assert again.summary["model_hash"] == first.summary["model_hash"]


@pytest.mark.slow
def test_resnet_18_crosses_the_wire_with_its_buffers(run_tiny):
    resnet = {"model.name": EXAMPLES / "resnet18.py", "data.options": {"samples": 100}}
    one_plane = {
        "constellation": {"planes": 1, "per_plane": 2},
        "rounds": 1,
        "strategy.name": "fedavg",
    }
    steps = {"strategy.epochs": 1, "training.batch_size": 16}
    result = run_tiny(resnet | one_plane | BELOW | steps, in_process=False)
    (upload,) = [row for row in check_ledger(result.folder) if row["link"] == "downlink"]
    assert 44e6 < int(upload["bytes"]) < 46e6

    shards = {}
    for row in read_table(result.folder, "partition"):
        shards[row["satellite"]] = shards.get(row["satellite"], 0) + int(row["samples"])
    batches = np.average([-(-size // 16) for size in shards.values()], weights=[*shards.values()])
    model = ground_model(result)
    counter = model["stem.0.1.num_batches_tracked"]
    assert (counter.dtype, counter.shape, counter) == (np.int64, (), round(batches))
    assert (model["stem.0.1.running_var"] > 0).all() and model["stem.0.1.running_mean"].any()


@pytest.mark.parametrize("name", ["fedorbit", "fedprox", "ditto", "apfl"])
def test_every_strategy_takes_a_model_with_buffers(run_tiny, tmp_path, name):
    (tmp_path / "net.py").write_text(DROPOUT_MODEL)
    result = run_tiny({"model.name": tmp_path / "net.py", "strategy.name": name})
    seen = result.rounds[-1]["visible"][0]
    model = load_file(result.folder / "models" / f"orbit-{seen}.safetensors")
    assert model["body.1.num_batches_tracked"].dtype == np.int64
    assert model["body.1.num_batches_tracked"] > 0
    assert (model["body.1.running_var"] > 0).all()


@pytest.mark.slow
def test_an_entry_point_names_a_strategy_in_every_process(run_tiny, tmp_path):
    shutil.copy(EXAMPLES / "fedavgm.py", tmp_path)
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text(
        "[fedorbit.strategy]\nmomentum = fedavgm:FedAvgM\n"
    )
    options = as_options(TINY | {"strategy.name": "momentum"})
    cli("run", *options, "--out", tmp_path / "run", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    from_file = run_tiny({"strategy.name": EXAMPLES / "fedavgm.py"})
    assert read_summary(tmp_path / "run")["model_hash"] == from_file.summary["model_hash"]


def test_a_script_with_no_main_guard_runs_processes_once(tmp_path):
    (tmp_path / "script.py").write_text(
        "from fedorbit.orchestrator.api import run\n"
        f"print(run('demo', {TINY | SMALL_FLEET}).summary['rounds_done'])\n"
    )
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True) == "6\n"


def test_float64_from_a_strategy_does_not_double_the_bytes(run_tiny, tmp_path):
    wide = "return State({k: a * np.float64(1) for k, a in orbit.model.items()})"
    result = run_tiny(strategy_file(tmp_path, f"def upload(self, orbit, plan, now): {wide}"))
    plain = run_tiny({"strategy.name": "fedavg"})
    assert result.summary["bytes"] == plain.summary["bytes"]
    assert result.summary["model_hash"] == plain.summary["model_hash"]


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (
            "def merge_ground(self, ground, inbox): return ground.model",
            "Mine.merge_ground returned dict",
        ),
        (
            "def train(self, orbit, learner): learner.fit(orbit.model)",
            "Mine.train returned NoneType",
        ),
        (
            "def adopt(self, orbit, ground): return State({})",
            "Mine.adopt gave a model without 'conv1.bias'",
        ),
        ("def broadcast(self, ground): return State({'x': 1})", "keep that in State.extras"),
        (
            "def upload(self, orbit, plan, now): return State({'fc3.bias': np.ones(3)})",
            r"\(3,\), not \(10,\)",
        ),
        (
            "def train(self, orbit, _): return State(orbit.model, {'v': np.ones(3)})",
            "'v' holds ndarray; extras and learner.memory hold sets",
        ),
        (
            "def train(self, orbit, _): return State(orbit.model, {}, {'v': [1]})",
            "move it to extras",
        ),
        ("def personal_model(self, orbit, ground): return orbit", "gave State as a model"),
        (
            "def plan(self, now): return Plan(2.5)",
            "mine.py, line 4: ValueError: a Plan needs whole",
        ),
    ],
)
def test_a_strategys_slips_are_named(run_tiny, tmp_path, method, message):
    with pytest.raises(RunError, match=message):
        run_tiny(strategy_file(tmp_path, method))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "from fedorbit.strategies.fedavg import *\nclass Mine(FedAvg):\n def merge_groud(): 0",
            "did you mean merge_ground",
        ),
        ("x = (", "mine.py: SyntaxError"),
        ("\nimport no_such_module", "mine.py, line 2: ModuleNotFoundError"),
        ("from fedorbit.strategies.fedavg import FedAvg", "must define one subclass of"),
        (
            "from fedorbit.strategies.base import Strategy\nclass Mine(Strategy): pass",
            "abstract method.*plan",
        ),
    ],
)
def test_a_broken_file_is_refused_before_any_work(run_tiny, tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=message):
        run_tiny({"strategy.name": tmp_path / "mine.py"})
    assert [path.name for path in tmp_path.iterdir()] == ["mine.py"]


def test_a_strategys_own_draws_follow_the_seed(run_tiny, tmp_path):
    noisy = strategy_file(
        tmp_path,
        "def train(self, orbit, learner): return State(",
        "    {k: a + learner.random('x').normal(size=a.shape) for k, a in orbit.model.items()})",
        "def plan(self, now): return Plan(1) if now.round == self.mission.seed else None",
    )
    one, other = (run_tiny(noisy | {"seed": 2}, in_process=flag) for flag in (True, False))
    assert one.summary["model_hash"] == other.summary["model_hash"]
    assert {
        row["round"]
        for row in read_table(one.folder, "transfers")
        if row["payload"] == "orbit_model"
    } == {"2"}


def test_a_model_that_denies_its_dropout_is_refused(run_tiny, tmp_path):
    denial = '"head"\n    draws_random_numbers = False'
    (tmp_path / "net.py").write_text(DROPOUT_MODEL.replace('"head"', denial))
    with pytest.raises(InputError, match="remove its draws_random_numbers"):
        run_tiny({"model.name": tmp_path / "net.py"})
