"""Running a model on samples, and readying a process to do so."""

import os

import numpy as np
import torch
from numpy.typing import NDArray

from fedorbit.data.samples import Samples
from fedorbit.errors import InputError
from fedorbit.kernels.memory import keep_freed_memory
from fedorbit.seeding import random_stream
from fedorbit.training.batches import load_batch
from fedorbit.training.descent import Descent
from fedorbit.training.model import (
    Model,
    describe_model_failure,
    layer_roles,
    load_weights,
    logits_of,
    weights_of,
)
from fedorbit.training.settings import TrainingSettings

_BATCH_SIZE = 64
_WARM_UP_SAMPLES = 2


def predict(model: Model, samples: Samples) -> NDArray[np.float32]:
    """The logits of every sample, as (samples, classes)."""
    keep_freed_memory()
    _, class_rows = layer_roles(model)
    classes = len(model.state_dict()[class_rows[0]])
    logits = np.empty((len(samples), classes), np.float32)
    rng = random_stream(0, "inference")
    was_training = model.training
    model.eval()
    try:
        for start in range(0, len(samples), _BATCH_SIZE):
            picks = np.arange(start, min(start + _BATCH_SIZE, len(samples)))
            with torch.no_grad():
                batch_logits = logits_of(model, load_batch(samples, picks)[0], rng)
            _check_logits(model, batch_logits, (len(picks), classes))
            logits[picks] = batch_logits.numpy()
    finally:
        model.train(was_training)
    return logits


def warm_up(model: Model, samples: Samples, settings: TrainingSettings) -> None:
    """Load every kernel that the model needs, and find out now if it cannot be trained.

    The weights end as they began. After `use_one_thread` this starts no thread, so the process
    may fork afterwards.
    """
    # Blank images stand in where there are too few samples.
    shape = (_WARM_UP_SAMPLES, *samples.images.shape[1:])
    images = np.zeros(shape, samples.images.dtype)
    images[: len(samples)] = samples.images[samples.rows[:_WARM_UP_SAMPLES]]
    picks = np.arange(_WARM_UP_SAMPLES)
    few = Samples(images, picks, np.zeros_like(picks), samples.channel_mean, samples.channel_std)
    before, random_state = weights_of(model), torch.get_rng_state()
    # A `Descent` moves the parameters to its own vector, and the model may already have one.
    homes = [(parameter, parameter.data) for parameter in model.parameters()]
    try:
        predict(model, few)
        descent = Descent(model, settings)
        descent.step(descent.gradient(load_batch(few, picks)))
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"model.name: {describe_model_failure(error, type(model))}; its forward must take"
            f" images of shape (N, {shape[3]}, {shape[1]}, {shape[2]}) and be differentiable"
        ) from error
    finally:
        for parameter, home in homes:
            parameter.data = home
        load_weights(model, before)
    # A model that admits to its draws takes them from a seeded generator, which is put back.
    if not torch.equal(random_state, torch.get_rng_state()):
        raise InputError(
            f"model.name: {type(model).__name__} draws random numbers, so runs would not repeat;"
            " remove its draws_random_numbers = False"
        )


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
