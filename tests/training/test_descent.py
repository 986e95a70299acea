from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pytest
import torch
from numba.core import event
from torch.nn.functional import cross_entropy
from training.simple import descent_of, warm_up

from fedorbit.training.batches import load_batch
from fedorbit.training.inference import use_one_thread
from fedorbit.training.model import weights_of
from fedorbit.training.settings import TrainingSettings

BATCHES = np.split(np.arange(150), [64, 114, 131, 140])
RATE = 0.05


def train(descent, weights, samples, seed=0, batches=BATCHES, **pull):
    descent.restart(weights, RATE, np.random.default_rng(seed))
    for picks in batches:
        descent.step(descent.gradient(load_batch(samples, picks)), **pull)
    return descent.weights()


def train_with_torch(network, samples, settings, anchors, pull):
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    keys = {"lr": RATE, "weight_decay": settings.weight_decay}
    if settings.optimizer == "sgd":
        optimiser = torch.optim.SGD(parameters, momentum=settings.momentum, **keys)
    else:
        kind = torch.optim.Adam if settings.optimizer == "adam" else torch.optim.AdamW
        optimiser = kind(parameters, betas=(settings.momentum, settings.beta2), **keys)
    for picks in BATCHES:
        images, labels = load_batch(samples, picks)
        optimiser.zero_grad()
        pairs = zip(parameters, anchors, strict=True)
        distance = sum((parameter - anchor).square().sum() for parameter, anchor in pairs)
        (cross_entropy(network(images.contiguous()), labels) + pull / 2 * distance).backward()
        if settings.clip_norm is not None:
            torch.nn.utils.clip_grad_norm_(parameters, settings.clip_norm)
        optimiser.step()
    frozen = {name for name, each in network.named_parameters() if not each.requires_grad}
    return [tensor for name, tensor in network.state_dict().items() if name not in frozen]


@pytest.mark.parametrize("name", ["lenet", "users"])
@pytest.mark.parametrize(
    ("settings", "pull"),
    [
        (TrainingSettings(), 0.0),
        (TrainingSettings(clip_norm=0.05, weight_decay=0.01), 0.1),
        (TrainingSettings(clip_norm=None, momentum=0), 0.1),
    ],
)
def test_steps_agree_with_torch(make_model, plain_lenet, samples, name, settings, pull):
    options = {} if name == "lenet" else {"dropout": 0}
    model, other = make_model(name, **options), make_model(name, seed=1, **options)
    network = plain_lenet(model) if name == "lenet" else deepcopy(model)
    anchors = [parameter.detach() for parameter in other.parameters() if parameter.requires_grad]
    expected = train_with_torch(network, samples, settings, anchors, pull)
    descent = descent_of(model, settings)
    anchor = descent.flatten(weights_of(other))
    found = train(descent, weights_of(model), samples, anchor=anchor, pull=pull)
    for array, tensor in zip(found.values(), expected, strict=True):
        np.testing.assert_allclose(array, tensor.numpy(), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("optimizer", ["adam", "adamw"])
def test_adams_steps_agree_with_torch_and_start_afresh(make_model, plain_lenet, samples, optimizer):
    keys = {"momentum": 0.8, "beta2": 0.9, "weight_decay": 0.1, "clip_norm": 0.5}
    settings, model = TrainingSettings(optimizer=optimizer, **keys), make_model("lenet")
    other, first = make_model("lenet", seed=1), weights_of(model)
    anchors = [parameter.detach() for parameter in other.parameters()]
    expected = train_with_torch(plain_lenet(model), samples, settings, anchors, pull=0.1)
    descent = descent_of(model, settings)
    for _ in range(2):
        found = train(descent, first, samples, anchor=descent.flatten(weights_of(other)), pull=0.1)
        for array, tensor in zip(found.values(), expected, strict=True):
            np.testing.assert_allclose(array, tensor.numpy(), atol=2e-3 * RATE)


def test_no_pull_is_the_same_as_no_anchor(make_model, samples):
    descent = descent_of(make_model("lenet"), TrainingSettings())
    start, anchor = descent.weights(), torch.full_like(descent.vector, np.nan)
    pulled = train(descent, start, samples, anchor=anchor, pull=0.0)
    np.testing.assert_equal(pulled, train(descent, start, samples))


def test_a_gradient_elsewhere_leaves_the_vector_alone(make_model, samples):
    here, there = (descent_of(make_model("lenet", seed), TrainingSettings()) for seed in (0, 1))
    batch, start = load_batch(samples, BATCHES[0]), here.weights()
    own = here.gradient(batch).clone()
    assert torch.equal(here.gradient(batch, at=there.vector), there.gradient(batch))
    assert torch.equal(here.gradient(batch), own)
    np.testing.assert_equal(here.weights(), start)


@pytest.mark.parametrize("name", ["lenet", "users"])
def test_threads_give_the_same_bits(make_model, samples, name):
    descents = [descent_of(make_model(name), TrainingSettings()) for _ in range(4)]
    start = descents[0].weights()

    def run(descent):
        return train(descent, start, samples, batches=BATCHES * 4)

    alone = run(descents[0])
    with ThreadPoolExecutor(4, initializer=use_one_thread) as pool:
        np.testing.assert_equal(list(pool.map(run, descents)), [alone] * 4)


def test_the_generator_decides_dropout(make_model, samples):
    descent = descent_of(make_model("users"), TrainingSettings())
    start = descent.weights()
    first, second = (train(descent, start, samples, seed)["head.weight"] for seed in (0, 1))
    assert (first != second).any()


def test_batch_norm_takes_a_batch_of_one(make_model, samples):
    descent = descent_of(make_model("users"), TrainingSettings())
    weights = train(descent, descent.weights(), samples, batches=[np.array([0]), BATCHES[0]])
    assert all(np.isfinite(array).all() for array in weights.values())
    # The second norm sees 1 × 1 maps, so it has no statistics of a lone sample to count.
    assert [weights[f"features.{at}.num_batches_tracked"] for at in (1, 5)] == [2, 1]


def test_nothing_is_compiled_or_loaded_after_warming_up(make_model, samples):
    model, settings = make_model("lenet"), TrainingSettings()
    warm_up(model, samples, settings)
    descent = descent_of(model, settings)
    batches = [np.arange(count) for count in (1, 2, 15, 16, 17, 64, 100)]
    with event.install_recorder("numba:compiler_lock") as recorder:
        train(descent, descent.weights(), samples, 0, batches, anchor=descent.vector * 2, pull=0.1)
    assert not recorder.buffer


def test_a_nan_pixel_reaches_the_weights(make_model, samples):
    descent = descent_of(make_model("lenet"), TrainingSettings(clip_norm=None))
    images, labels = load_batch(samples, BATCHES[0])
    images[3, 0, 8, 8] = np.nan
    descent.step(descent.gradient((images, labels)))
    assert all(np.isnan(array).any() for array in descent.weights().values())
