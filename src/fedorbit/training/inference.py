"""Running a model on samples, and readying a process to do so."""

import os
import warnings

import numpy as np
import torch
from numpy.typing import NDArray

from fedorbit.data.samples import Samples
from fedorbit.errors import InputError
from fedorbit.kernels.memory import keep_freed_memory
from fedorbit.seeding import random_stream
from fedorbit.training.batches import Shard
from fedorbit.training.descent import Descent
from fedorbit.training.device import device_context
from fedorbit.training.model import (
    Model,
    class_count,
    describe_model_failure,
    global_generators,
    load_weights,
    logits_of,
    weights_of,
)
from fedorbit.training.settings import TrainingSettings

_BATCH_SIZES = {"cpu": 64, "cuda": 512}
_WARM_UP_SAMPLES = 2


def predict(model: Model, samples: Samples | Shard) -> NDArray[np.float32]:
    """The logits of every sample, as (samples, classes). The model lies where the samples do."""
    keep_freed_memory()
    shard = samples if isinstance(samples, Shard) else Shard(samples)
    classes = class_count(model)
    logits = torch.empty(len(shard), classes, dtype=torch.float32, device=shard.device)
    draws, size = torch.arange(len(shard), device=shard.device)[None], _BATCH_SIZES[shard.device]
    rng = random_stream(0, "inference")
    was_training = model.training
    model.eval()
    try:
        batches = shard.batches(draws, size)
        for first, (images, _) in zip(range(0, len(shard), size), batches, strict=False):
            with torch.no_grad():
                batch_logits = logits_of(model, images, rng)
                _check_logits(model, batch_logits, (len(images), classes))
                logits[first : first + size] = batch_logits
    finally:
        model.train(was_training)
    return logits.cpu().numpy()


def warm_up(
    model: Model, samples: Samples, settings: TrainingSettings, device: str = "cpu"
) -> None:
    """Load every kernel that the model needs, and find out now if it cannot be trained.

    The model ends as it began. On the CPU, after `use_one_thread`, this starts no thread, so the
    process may fork afterwards.
    """
    # Blank images stand in where there are too few samples.
    shape = (_WARM_UP_SAMPLES, *samples.images.shape[1:])
    images = np.zeros(shape, samples.images.dtype)
    images[: len(samples)] = samples.images[samples.rows[:_WARM_UP_SAMPLES]]
    picks = np.arange(_WARM_UP_SAMPLES)
    few = Samples(images, picks, np.zeros_like(picks), samples.channel_mean, samples.channel_std)
    run = device_context(device)
    generators = global_generators(device == "cuda")
    before, random_states = weights_of(model), [each.get_state() for each in generators]
    # A `Descent` moves the parameters to its own vector, and the model may already have one.
    homes = [(parameter, parameter.data) for parameter in model.parameters()]
    try:
        run(lambda: _try_out(model.to(device), Shard(few, device), settings))
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(
            f"model.name: {describe_model_failure(error, type(model))}; its forward must take"
            f" images of shape (N, {shape[3]}, {shape[1]}, {shape[2]}) on {device} and be"
            " differentiable"
        ) from error
    finally:
        model.cpu()
        for parameter, home in homes:
            parameter.data = home
        load_weights(model, before)
    # A model that admits to its draws takes them from a seeded generator, which is put back.
    if not all(map(torch.equal, random_states, (each.get_state() for each in generators))):
        raise InputError(
            f"model.name: {type(model).__name__} draws random numbers, so runs would not repeat;"
            " remove its draws_random_numbers = False"
        )


def _try_out(model: Model, few: Shard, settings: TrainingSettings) -> None:
    predict(model, few)
    draws = torch.arange(len(few), device=few.device)[None]
    batch = next(few.batches(draws, len(few)))
    if model.replayable and few.device == "cuda":
        _refuse_waiting(model, batch[0])
    descent = Descent(model, settings)
    descent.step(descent.gradient(batch))
    # The copy waits for the device, before its memory is given back.
    descent.weights()


def _refuse_waiting(model: Model, images: torch.Tensor) -> None:
    """Recording would fail on such a model, and leave torch's generator unusable."""
    mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):
        torch.cuda.set_sync_debug_mode("error")
    try:
        logits_of(model.train(), images, random_stream(0, "inference"))
    except RuntimeError as error:
        if "synchronizing" not in str(error):
            raise
        raise InputError(
            f"model.name: {describe_model_failure(error, type(model))}; a forward that waits for"
            " the GPU, as .item() does, cannot be replayed: remove its replayable = True"
        ) from error
    finally:
        torch.cuda.set_sync_debug_mode(mode)


def use_one_thread() -> None:
    """Make torch compute on the calling thread alone, so that its sums run in one order."""
    torch.set_num_threads(1)
    # Numba imports SciPy's OpenBLAS with the first kernel, which would start a pool of threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _check_logits(model: Model, logits: object, expected: tuple[int, int]) -> None:
    found = tuple(logits.shape) if isinstance(logits, torch.Tensor) else type(logits).__name__
    if found != expected:
        raise InputError(
            f"model.name: {type(model).__name__}.forward returned {found} for {expected[0]} images;"
            f" return logits of shape {expected}"
        )
