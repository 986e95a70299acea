import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from fedorbit.orchestrator.engine.experiment import Experiment
from fedorbit.scenario.loading import load_scenario
from fedorbit.training.learner import Learner
from fedorbit.training.model import weights_of
from support import TINY, plain_lenet


def test_a_run_follows_equation_2_as_plain_torch_does(run_tiny):
    """One satellite and whole-shard batches, so that the order of samples cannot matter."""
    overrides = {
        "rounds": 3,
        # Among many samples, some pool or ReLU would tie to within rounding, and may go either way.
        "data.options": {"samples": 50},
        "constellation": {"planes": 1, "per_plane": 1},
        "strategy": {"name": "isolated", "epochs": 3},
        "training": {
            "batch_size": 1000,
            "learning_rate": 0.3,
            "learning_rate_decay": 0.5,
            "momentum": 0.8,
            "weight_decay": 0.02,
            "clip_norm": 0.05,
        },
    }
    experiment = Experiment(load_scenario("demo", TINY | overrides), print)
    net, ((images, labels),) = plain_lenet(experiment)
    for rate in (0.3, 0.15, 0.075):
        optimiser = torch.optim.SGD(net.parameters(), rate, momentum=0.8, weight_decay=0.02)
        for _ in range(3):
            optimiser.zero_grad()
            nn.functional.cross_entropy(net(images), labels).backward()
            nn.utils.clip_grad_norm_(net.parameters(), 0.05)
            optimiser.step()
    ours = load_file(run_tiny(overrides).folder / "models" / "orbit-0.safetensors")
    torch.testing.assert_close(ours, dict(net.float().state_dict()), rtol=1e-4, atol=1e-5)


@pytest.fixture
def learner():
    experiment = Experiment(load_scenario("demo", TINY | {"training.batch_size": 32}), print)
    return Learner(
        experiment.scenario, experiment.method.aids, experiment.test_samples, experiment.task
    ), experiment


def test_each_epoch_shuffles_every_sample_and_keeps_the_short_batch(learner):
    learner, experiment = learner
    learner.begin((0, 0, 0, 0), epochs=2, learning_rate=0.1)
    labels = [batch[1].tolist() for batch in learner.batches()]
    assert [len(each) for each in labels] == [32, 32, 16] * 2
    first, second = np.concatenate(labels).reshape(2, -1).tolist()
    assert first != second
    assert sorted(first) == sorted(second) == sorted(experiment.test_samples.labels)


def test_the_key_alone_decides_the_result(learner):
    learner, experiment = learner
    results = []
    for key in [(0, 0, 0, 0), (0, 0, 0, 1), (0, 0, 0, 0)]:
        learner.begin(key, epochs=2, learning_rate=0.1)
        results.append(learner.fit(weights_of(experiment.build_model()))["fc3.bias"].tolist())
        assert learner.samples_trained == 160
    assert results[0] == results[2] != results[1]
