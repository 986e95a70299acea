"""Whole runs on a CUDA device, against the same runs on the CPU and against themselves."""

import pytest
import torch
from safetensors.torch import load_file

from fedorbit.agents.registry import BUILT_IN
from fedorbit.errors import InputError
from fedorbit.orchestrator.api import resume, run
from support import REPOSITORY, TINY

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

# Batches so small that an epoch has whole graphs and a remainder.
SETTING = TINY | {"rounds": 4, "data.options": {"samples": 1000}, "training.batch_size": 4}
LENET = "import fedorbit.training.lenet as base\n\nclass Net(base.LeNet):\n    {}\n"
WAITING = "def forward(self, images): return super().forward(images / images.max().item())"
DROPOUT = """replayable = False
    draws_random_numbers = True
    def forward(self, images):
        import torch
        return super().forward(torch.nn.functional.dropout(images, 0.5, self.training))"""


@pytest.fixture
def run_on(tmp_path):
    folders = (tmp_path / f"run-{index}" for index in range(100))

    def run_on(device, overrides):
        return run("demo", SETTING | overrides, out=next(folders), in_process=True, device=device)

    return run_on


@pytest.fixture
def lenet_with(tmp_path):
    def write(body):
        path = tmp_path / f"net{len(body)}.py"
        path.write_text(LENET.format(body))
        return {"model.name": str(path)}

    return write


def digest(result):
    return result.summary["model_hash"]


def orbits(result):
    files = sorted((result.folder / "models").glob("orbit-*"))
    return torch.cat([tensor.flatten() for file in files for tensor in load_file(file).values()])


@pytest.mark.parametrize(
    "strategy", [*({"name": name} for name in BUILT_IN), {"name": "fedcontact", "augment": True}]
)
def test_a_run_repeats_exactly_and_follows_the_cpus(run_on, monkeypatch, strategy):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    # A low rate, since a tie that rounding breaks the other way would otherwise grow.
    setting = {"strategy": strategy, "training.learning_rate": 3e-4}
    cpu, first, second = (run_on(device, setting) for device in ("cpu", "cuda", "cuda"))
    assert digest(first) == digest(second)
    assert first.summary["samples_trained"] == cpu.summary["samples_trained"]
    assert first.accuracy == pytest.approx(cpu.accuracy, abs=3)
    untrained = orbits(run_on("cpu", {"rounds": 1, "strategy": {"name": "isolated", "epochs": 0}}))
    assert (orbits(first) - orbits(cpu)).norm() < 0.02 * (orbits(cpu) - untrained).norm()


@pytest.mark.parametrize("name", ["fedcontact", "apfl"])
def test_replaying_changes_no_bit(run_on, lenet_with, name):
    eager = run_on("cuda", {"strategy.name": name} | lenet_with("replayable = False"))
    assert digest(run_on("cuda", {"strategy.name": name})) == digest(eager)


def test_a_resumed_run_ends_as_an_unbroken_one(run_on):
    setting = {"strategy.name": "fedcontact"}
    shorter = run_on("cuda", setting | {"rounds": 2})
    assert digest(resume(shorter.folder, {"rounds": 4})) == digest(run_on("cuda", setting))


def test_more_satellites_than_streams_repeat_exactly(run_on):
    fleet = {"constellation.per_plane": 16, "rounds": 2}
    assert digest(run_on("cuda", fleet)) == digest(run_on("cuda", fleet))


def test_the_seed_decides_dropout(run_on, lenet_with):
    setting = {"rounds": 1, "strategy.name": "isolated"}
    first, second = (run_on("cuda", setting | lenet_with(DROPOUT)) for _ in range(2))
    assert digest(first) == digest(second) != digest(run_on("cuda", setting))


def test_a_model_of_torchs_own_layers_is_replayed_exactly(run_on, tmp_path):
    source = (REPOSITORY / "examples/resnet18.py").read_text()
    assert "replayable = True" in source
    (tmp_path / "eager.py").write_text(source.replace("replayable = True", "replayable = False"))
    setting = {
        "rounds": 2,
        "constellation": {"planes": 2, "per_plane": 2},
        "strategy.name": "isolated",
        "training.batch_size": 32,
    }
    files = REPOSITORY / "examples/resnet18.py", tmp_path / "eager.py"
    replayed, eager = (run_on("cuda", setting | {"model.name": str(file)}) for file in files)
    assert digest(replayed) == digest(eager)


def test_a_model_that_waits_for_the_gpu_must_not_claim_to_be_replayable(run_on, lenet_with):
    with pytest.raises(InputError, match="remove its replayable = True"):
        run_on("cuda", lenet_with(WAITING))
    honest = lenet_with(f"replayable = False\n    {WAITING}")
    assert run_on("cuda", honest | {"rounds": 1}).summary["samples_trained"] > 0
