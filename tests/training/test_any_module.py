"""Plain torch modules, pretrained weights, and tensors that are frozen, shared or constant."""

import numpy as np
import pytest
import safetensors.torch
import torch
from safetensors.numpy import load_file

from fedorbit.errors import InputError
from fedorbit.orchestrator.api import Observer, load_model, resume, run
from fedorbit.training.building import build_model
from fedorbit.training.roles import find_roles
from fedorbit.training.settings import ModelSettings
from support import ALWAYS_IN_VIEW, REPOSITORY, SMALL_FLEET, TINY, check_ledger

BASE = TINY | SMALL_FLEET | ALWAYS_IN_VIEW | {"rounds": 2, "data.options": {"samples": 200}}
BASE |= {"strategy.base_epochs": 1}
NET = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, in_channels, num_classes):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(in_channels, 8, 3), nn.BatchNorm2d(8), nn.ReLU())
        self.head = nn.Linear(8, num_classes)
        # more

    def forward(self, x):
        f = self.body(x).mean((2, 3))
        return self.head(f)
"""
FLAT = """
from torch import nn
from torch.nn.functional import max_pool2d

class Block(nn.Conv2d):
    def forward(self, x):
        return max_pool2d(super().forward(x).relu(), 2)

def helper(width):
    return nn.LazyLinear(width)

def small_net(num_classes, channels):
    head = nn.Linear(10, num_classes)
    return nn.Sequential(Block(channels, 5, 3), nn.Flatten(), helper(10), head)

def main():
    raise SystemExit(small_net(2, 3))
"""


class Listener(Observer):
    def __init__(self):
        self.lines = []

    def say(self, line):
        self.lines.append(line)


@pytest.fixture
def run_net(tmp_path):
    numbers = iter(range(100))

    def run_net(*edits, keys=None, **options):
        text, number = NET, next(numbers)
        for this, that in edits:
            assert this in text
            text = text.replace(this, that)
        (file := tmp_path / f"net{number}.py").write_text(text)
        keys = BASE | {"model.name": str(file)} | (keys or {})
        return run("demo", keys, out=tmp_path / str(number), **{"in_process": True} | options)

    return run_net


def weights(result):
    return load_file(result.folder / "models/ground.safetensors")


def test_roles_are_inferred_shown_and_can_be_overridden(run_net):
    result = run_net(observer=(heard := Listener()))
    assert "the class layer is head, and the features are the rest (body)" in " ".join(heard.lines)
    assert result.summary["roles"]["class_rows"] == ["head.weight", "head.bias"]
    chosen = run_net(keys={"model.feature_layers": ["body.0"]})
    assert chosen.summary["roles"]["features"] == ["body.0.weight", "body.0.bias"]
    assert chosen.summary["model_hash"] != result.summary["model_hash"]
    with pytest.raises(InputError, match=r"model\.class_layer names 'body', which has no trained"):
        run_net(keys={"model.class_layer": "body"})


def test_a_function_is_found_among_its_parts_and_its_flattened_maps_too(tmp_path):
    (file := tmp_path / "flat.py").write_text(FLAT)
    settings = ModelSettings(name=str(file))
    roles = find_roles(build_model(settings, (16, 16, 4), 10, 0), settings, (16, 16, 4), 10)
    assert (roles.class_rows, roles.flattened_maps) == (["3.weight", "3.bias"], {"2.weight": 5})
    file.write_text(FLAT + NET)
    with pytest.raises(InputError, match=r"has 2 models; set model\.entry to Net or small_net"):
        build_model(settings, (16, 16, 4), 10, 0)
    assert (
        build_model(ModelSettings(name=str(file), entry="Net"), (16, 16, 4), 7, 0).head.out_features
        == 7
    )


def test_a_second_name_extra_state_a_mask_and_an_auxiliary_output_change_nothing(run_net):
    plain = weights(run_net())
    more = [
        "self.net = nn.Sequential(self.body, self.head)",
        "self.register_buffer('mask', torch.tensor([0, -torch.inf]))",
    ]
    extra_state = (
        "    def get_extra_state(self): return {}\n    def set_extra_state(self, s): pass\n"
    )
    result = run_net(
        ("# more", "\n        ".join(more)),
        ("    def forward", extra_state + "    def forward"),
        (
            "return self.head(f)",
            "y = self.head(f + self.mask[0])\n        return (y, f) if self.training else y",
        ),
    )
    check_ledger(result.folder)
    odd = weights(result)
    np.testing.assert_equal({name: odd[name] for name in plain}, plain)
    np.testing.assert_equal(odd["net.1.weight"], odd["head.weight"])
    assert load_model(result.folder).module.mask[1] == -torch.inf


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("wrap", ["nn.utils.weight_norm", "nn.utils.parametrizations.weight_norm"])
def test_a_head_under_weight_norm_has_its_class_rows(run_net, wrap):
    result = run_net(("nn.Linear(8, num_classes)", f"{wrap}(nn.Linear(8, num_classes))"))
    assert len(result.summary["roles"]["class_rows"]) == 3
    assert result.summary["dropped_updates"] == {}


def test_frozen_weights_are_loaded_stored_once_and_never_sent(run_net, tmp_path):
    start = {"body.0.weight": torch.randn(8, 3, 3, 3).half(), "head.bias": torch.zeros(3)}
    safetensors.torch.save_file(
        start | {"tail": torch.zeros(1)}, file := tmp_path / "start.safetensors"
    )
    freeze, keys = ("# more", "self.body[0].requires_grad_(False)"), {"model.weights": str(file)}
    result = run_net(freeze, keys=keys, observer=(heard := Listener()))
    said = " ".join(heard.lines)
    for part in (
        "Loaded 1 of the model's 9",
        "head.bias ((3,), not (10,))",
        "Not in the model: tail",
    ):
        assert part in said
    assert "Frozen, though not loaded: body.0.bias" in said
    assert "body.0.weight" not in weights(result)
    assert torch.equal(
        load_model(result.folder).module.body[0].weight, start["body.0.weight"].float()
    )

    whole = run_net(freeze, keys=keys | {"model.send_frozen": True, "rounds": 3})
    sizes = [
        max(int(row["bytes"]) for row in check_ledger(each.folder)) for each in (result, whole)
    ]
    assert sizes[1] - sizes[0] > 4 * 8 * 28
    moved = {"model.weights": str(file.rename(tmp_path / "moved.safetensors")), "rounds": 3}
    resumed = weights(resume(result.folder, moved))
    np.testing.assert_allclose(resumed["head.weight"], weights(whole)["head.weight"], atol=1e-5)
    safetensors.torch.save_file({"body.0.weight": torch.zeros(8, 3, 3, 3)}, moved["model.weights"])
    with pytest.raises(InputError, match=r"model\.weights has other content"):
        resume(result.folder, {"rounds": 4}, in_process=True)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("start.pt", "is a pickle"),
        ("gone.safetensors", "there is no file"),
        ("resnet18", "or name like timm/"),
        ("other.safetensors", "no tensor of .* fits the model; it has names such as module.x"),
    ],
)
def test_weights_that_cannot_be_used_are_refused(run_net, tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    safetensors.torch.save_file({"module.x": torch.zeros(1)}, "other.safetensors")
    with pytest.raises(InputError, match=message):
        run_net(keys={"model.weights": name})


@pytest.mark.slow
def test_the_adapter_example_loads_its_backbone_and_sends_under_3_percent_of_it(
    tmp_path, real_data
):
    keys = {"data": {"name": "synthetic", "options": {"samples": 100}}, "rounds": 2}
    heard, example = Listener(), REPOSITORY / "examples/adapters.yaml"
    result = run(example, keys, out=tmp_path / "run", in_process=True, observer=heard)
    assert not any(line.startswith(("Frozen, though", "Not in the model")) for line in heard.lines)
    full_bytes = result.summary["roles"]["frozen_bytes"] + result.summary["roles"]["sent_bytes"]
    rows = check_ledger(result.folder)
    assert {row["link"] for row in rows} == {"uplink", "downlink"}
    assert max(int(row["bytes"]) for row in rows) < 0.03 * full_bytes
