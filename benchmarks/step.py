"""The time of one SGD step of LeNet on one core: fedorbit's beside eager torch's."""

import statistics
import time
from collections.abc import Callable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from fedorbit.data.samples import Samples
from fedorbit.training.aids import Aids
from fedorbit.training.batches import load_batch
from fedorbit.training.building import build_model
from fedorbit.training.descent import Descent
from fedorbit.training.inference import use_one_thread
from fedorbit.training.loss import Loss
from fedorbit.training.settings import ModelSettings, TrainingSettings
from fedorbit.training.tasks.built_in import Classification

Step = Callable[[NDArray[np.int64]], None]

SHAPES = [
    ((64, 64, 3), 10, 64),
    ((32, 32, 3), 45, 64),
    ((32, 32, 10), 10, 64),
    ((48, 48, 4), 10, 50),
]
SAMPLES = 1024
TURNS = 6
STEPS_IN_A_TURN = 8


def step_times_ms(
    image_shape: tuple[int, int, int], classes: int, batch_size: int
) -> tuple[float, float]:
    """The median step of fedorbit, and of eager torch in the better of its two memory formats.

    They take turns on the same batches. A step includes gathering and standardising its images.
    """
    use_one_thread()
    rng = np.random.default_rng(0)
    channels = image_shape[2]
    samples = Samples(
        images=rng.integers(0, 256, (SAMPLES, *image_shape), dtype=np.uint8),
        rows=np.arange(SAMPLES),
        labels=rng.integers(0, classes, SAMPLES),
        channel_mean=np.full(channels, 127.5, np.float32),
        channel_std=np.full(channels, 74, np.float32),
    )
    models = [build_model(ModelSettings(), image_shape, classes, seed=0) for _ in range(3)]
    steps = [
        _fedorbit_step(models[0], samples),
        _eager_step(models[1], samples, torch.contiguous_format),
        _eager_step(models[2], samples, torch.channels_last),
    ]
    times_ms: list[list[float]] = [[] for _ in steps]
    for _ in range(TURNS):
        batches = rng.integers(0, SAMPLES, (STEPS_IN_A_TURN, batch_size))
        for step, own_times_ms in zip(steps, times_ms, strict=True):
            for picks in batches:
                start_s = time.perf_counter()
                step(picks)
                own_times_ms.append(1e3 * (time.perf_counter() - start_s))
    ours_ms, *eager_ms = map(statistics.median, times_ms)
    return ours_ms, min(eager_ms)


def _fedorbit_step(model: nn.Module, samples: Samples) -> Step:
    descent = Descent(model, TrainingSettings(), Loss(Classification(None, ()), Aids()))
    return lambda picks: descent.step(descent.gradient(load_batch(samples, picks)))


def _eager_step(lenet: nn.Module, samples: Samples, memory_format: torch.memory_format) -> Step:
    conv1, conv2, fc1, fc2, fc3 = lenet.children()
    relu, pool = nn.ReLU(inplace=True), nn.MaxPool2d(2)
    network = nn.Sequential(
        conv1, relu, pool, conv2, relu, pool, nn.Flatten(), fc1, relu, fc2, relu, fc3
    ).to(memory_format=memory_format)  # type: ignore[call-overload]
    settings = TrainingSettings()
    optimiser = torch.optim.SGD(
        network.parameters(),
        lr=settings.learning_rate,
        momentum=settings.momentum,
        weight_decay=settings.weight_decay,
    )
    stored = torch.from_numpy(samples.images)
    mean = torch.from_numpy(samples.channel_mean).view(-1, 1, 1)
    std = torch.from_numpy(samples.channel_std).view(-1, 1, 1)

    def step(picks: NDArray[np.int64]) -> None:
        images = stored[torch.from_numpy(samples.rows[picks])].permute(0, 3, 1, 2)
        images = images.to(torch.float32, memory_format=memory_format).sub_(mean).div_(std)
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(network(images), torch.from_numpy(samples.labels[picks]))
        torch.autograd.backward(loss)
        if settings.clip_norm is not None:
            nn.utils.clip_grad_norm_(network.parameters(), settings.clip_norm)
        optimiser.step()

    return step


def step_rows() -> Iterator[list[str]]:
    for image_shape, classes, batch_size in SHAPES:
        ours_ms, eager_ms = step_times_ms(image_shape, classes, batch_size)
        sizes = [" × ".join(map(str, image_shape)), str(classes), str(batch_size)]
        yield [*sizes, f"{ours_ms:.2f}", f"{eager_ms:.2f}", f"{eager_ms / ours_ms:.1f}×"]
