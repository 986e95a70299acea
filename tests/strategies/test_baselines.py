"""FedProx, Ditto and APFL through the real nodes, against loops written in plain torch."""

import copy

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn.functional import cross_entropy

from fedorbit.orchestrator.engine.experiment import Experiment
from fedorbit.scenario.loading import load_scenario
from support import TINY, plain_lenet

SAMPLED = {"links.access": "sampled", "rounds": 12}
# One plane of two, always in view. Whole-shard batches make the order of samples irrelevant, and
# few samples keep pools and ReLUs from tying to within rounding.
ALWAYS_IN_VIEW = {
    "rounds": 3,
    "constellation": {"planes": 1, "per_plane": 2, "altitude_km": 35793, "inclination_deg": 0},
    "ground.stations": [{"name": "below", "lat_deg": 0, "lon_deg": 0}],
    "data.options": {"samples": 50},
    "training": {"batch_size": 1000, "learning_rate": 0.2, "clip_norm": 0.2},
    "strategy.epochs": 4,
}


def exported(result, name):
    return load_file(result.folder / "models" / f"{name}.safetensors")


def test_fedprox_without_its_pull_is_fedavg(run_tiny):
    fedavg = run_tiny(SAMPLED | {"strategy.name": "fedavg"})
    slack, pulled = (
        run_tiny(SAMPLED | {"strategy.name": "fedprox", "strategy.mu": mu}) for mu in (0, 0.01)
    )
    assert (
        slack.summary["model_hash"] == fedavg.summary["model_hash"] != pulled.summary["model_hash"]
    )


@pytest.mark.parametrize("name", ["ditto", "apfl"])
def test_the_ground_model_is_fedavgs_and_the_own_one_stays_in_orbit(run_tiny, name):
    fedavg, ours = (run_tiny(SAMPLED | {"strategy.name": each}) for each in ("fedavg", name))
    torch.testing.assert_close(exported(ours, "ground"), exported(fedavg, "ground"), rtol=0, atol=0)
    assert ours.summary["model_hash"] != fedavg.summary["model_hash"]
    assert ours.summary["samples_trained"] == 2 * fedavg.summary["samples_trained"] > 0
    assert ours.summary["bytes"]["downlink"] == fedavg.summary["bytes"]["downlink"]


@pytest.mark.parametrize("name", ["fedprox", "ditto", "apfl"])
@pytest.mark.slow
def test_both_transports_agree(run_tiny, name):
    one, other = (run_tiny({"strategy.name": name}, in_process=flag) for flag in (True, False))
    assert one.summary["model_hash"] == other.summary["model_hash"]


def sgd(parameters, rate):
    return torch.optim.SGD(parameters, rate, momentum=0.9, weight_decay=5e-4)


def step(optimiser, net, loss):
    optimiser.zero_grad()
    loss.backward(inputs=list(net.parameters()), retain_graph=True)
    nn.utils.clip_grad_norm_(net.parameters(), 0.2)
    optimiser.step()


def distance(net, anchor):
    return sum(
        ((a - b.detach()) ** 2).sum()
        for a, b in zip(net.parameters(), anchor.parameters(), strict=True)
    )


def mixed(v, w, alpha):
    theirs = dict(w.named_parameters())
    return {
        name: alpha * own + (1 - alpha) * theirs[name].detach()
        for name, own in v.named_parameters()
    }


def train_satellite(name, w, v, alpha, images, labels, rate):
    downloaded, w, v = w, copy.deepcopy(w), copy.deepcopy(v)
    alpha = torch.tensor(alpha, dtype=torch.float64, requires_grad=True)
    for_w, for_v = sgd(w.parameters(), rate), sgd(v.parameters(), rate)
    for _ in range(4):
        if name == "apfl":
            logits = torch.func.functional_call(v, mixed(v, w, alpha), images)
            loss = cross_entropy(logits, labels)
            (slope,) = torch.autograd.grad(loss, alpha, retain_graph=True)
            step(for_v, v, loss)
            alpha = (alpha - rate * slope).clamp(0, 1).detach().requires_grad_()
        if name == "ditto":
            step(for_v, v, cross_entropy(v(images), labels) + 0.7 / 2 * distance(v, downloaded))
        pull = 0.7 / 2 * distance(w, downloaded) if name == "fedprox" else 0
        step(for_w, w, cross_entropy(w(images), labels) + pull)
    return w, v, alpha.item()


def average(nets, shares):
    mean = copy.deepcopy(nets[0])
    states = [net.state_dict() for net in nets]
    mean.load_state_dict(
        {k: sum(s[k] * p for s, p in zip(states, shares, strict=True)) for k in states[0]}
    )
    return mean


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("fedprox", {"strategy.mu": 0.7}),
        ("ditto", {"strategy.pull": 0.7}),
        ("apfl", {"strategy.first_alpha": 0.6}),
    ],
)
def test_against_a_plain_torch_loop(run_tiny, name, keys):
    overrides = ALWAYS_IN_VIEW | {"strategy.name": name} | keys
    experiment = Experiment(load_scenario("demo", TINY | overrides), print)
    w, shards = plain_lenet(experiment)
    v, alpha = copy.deepcopy(w), 0.6
    sizes = np.array([len(labels) for _, labels in shards])
    assert sizes.all()
    shares = sizes / sizes.sum()
    for index in range(3):
        results = [
            train_satellite(name, w, v, alpha, *shard, 0.2 * 0.998**index) for shard in shards
        ]
        ws, vs, alphas = zip(*results, strict=True)
        w, v, alpha = average(ws, shares), average(vs, shares), float(shares @ alphas)
    personal = {"fedprox": w.state_dict(), "ditto": v.state_dict(), "apfl": mixed(v, w, alpha)}[
        name
    ]
    assert (abs(alpha - 0.6) > 0.005) == (name == "apfl")

    result = run_tiny(overrides)
    for ours, theirs in (("ground", w.state_dict()), ("orbit-0", personal)):
        torch.testing.assert_close(
            exported(result, ours), dict(theirs), rtol=1e-4, atol=1e-5, check_dtype=False
        )
