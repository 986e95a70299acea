"""Running a model on samples, and readying a process to do so."""

import os
import warnings
from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from fedorbit.data.samples import Samples
from fedorbit.errors import InputError
from fedorbit.kernels.memory import keep_freed_memory
from fedorbit.plugins import describe_error
from fedorbit.seeding import random_stream
from fedorbit.training.aids import Aids
from fedorbit.training.batches import Shard
from fedorbit.training.descent import Descent
from fedorbit.training.device import device_context
from fedorbit.training.loss import Loss
from fedorbit.training.model import global_generators, load_weights, outputs_of, promise, weights_of
from fedorbit.training.settings import TrainingSettings
from fedorbit.training.tasks import Task

_BATCH_SIZES = {"cpu": 64, "cuda": 512}
# Larger tiles go in smaller batches.
_FULL_BATCH_UP_TO_PX = 128 * 128
_OUTPUTS_AT_ONCE = 4_000_000
_WARM_UP_SAMPLES = 2


def batch_size(height_px: int, width_px: int, device: str = "cpu") -> int:
    most = _BATCH_SIZES[device]
    return max(1, min(most, most * _FULL_BATCH_UP_TO_PX // (height_px * width_px)))


def predict(model: nn.Module, samples: Samples | Shard) -> NDArray[np.float32]:
    """The outputs for every sample. The model lies where the samples do."""
    shard = samples if isinstance(samples, Shard) else Shard(samples)
    return np.concatenate([outputs for _, outputs in predict_in_parts(model, shard)])


def predict_in_parts(model: nn.Module, shard: Shard) -> Iterator[tuple[slice, NDArray[np.float32]]]:
    """Places among the samples, with their outputs: few parts, and each of a bounded size."""
    keep_freed_memory()
    size = batch_size(*shard.samples.images.shape[1:3], shard.device)  # type: ignore[call-arg]
    draws, rng = torch.arange(len(shard), device=shard.device)[None], random_stream(0, "inference")
    was_training, parts, first, stop = model.training, list[torch.Tensor](), 0, 0
    model.eval()
    try:
        for images, _ in shard.batches(draws, size, with_targets=False):
            with torch.no_grad():
                parts.append(outputs_of(model, images, rng))
            stop += len(images)
            if stop == len(shard) or len(parts) * parts[0].numel() > _OUTPUTS_AT_ONCE:
                yield slice(first, stop), torch.cat(parts).float().cpu().numpy()
                parts, first = [], stop
    finally:
        model.train(was_training)


def warm_up(
    model: nn.Module, samples: Samples, settings: TrainingSettings, task: Task, device: str = "cpu"
) -> None:
    """Load every kernel that the model needs, and find out now if it cannot be trained.

    The model ends as it began. On the CPU, after `use_one_thread`, this starts no thread, so the
    process may fork afterwards.
    """
    few, (_, height_px, width_px, channels) = _a_few(samples), samples.images.shape
    run = device_context(device)
    generators = global_generators(device == "cuda")
    before, random_states = weights_of(model), [each.get_state() for each in generators]
    # A `Descent` moves the parameters to its own vector, and the model may already have one.
    homes = [(parameter, parameter.data) for parameter in model.parameters()]
    try:
        run(lambda: _try_out(model.to(device), Shard(few, device), settings, task))
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(
            f"model.name: {describe_error(error)}; its forward must take images of shape"
            f" (N, {channels}, {height_px}, {width_px}) on {device}, and be differentiable. A"
            " constructor gets the number of bands as in_channels, or else through model.options"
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


def _a_few(samples: Samples) -> Samples:
    """Blank ones stand in where there are too few."""

    def first_of(whole: NDArray[np.generic]) -> NDArray[np.generic]:
        few = np.zeros((_WARM_UP_SAMPLES, *whole.shape[1:]), whole.dtype)
        few[: len(samples)] = whole[samples.rows[:_WARM_UP_SAMPLES]]
        return few

    picks, targets = np.arange(_WARM_UP_SAMPLES), samples.targets
    statistics = samples.channel_mean, samples.channel_std
    images, targets = first_of(samples.images), None if targets is None else first_of(targets)
    return Samples(images, picks, np.zeros_like(picks), *statistics, targets)


def _try_out(model: nn.Module, few: Shard, settings: TrainingSettings, task: Task) -> None:
    draws = torch.arange(len(few), device=few.device)[None]
    batch, was_training = next(few.batches(draws, len(few))), model.training
    for is_training in (False, True):
        with torch.no_grad():
            outputs = outputs_of(model.train(is_training), batch[0], random_stream(0, "inference"))
        _check_outputs(model, outputs, (len(few), *task.output_shape(*batch[0].shape[2:])), task)
    if promise(model, "replayable") and few.device == "cuda":
        _refuse_waiting(model, batch[0])
    descent = Descent(model, settings, Loss(task, Aids()))
    descent.step(descent.gradient(batch))
    # The copy waits for the device, before its memory is given back.
    descent.weights()
    model.train(was_training)


def _refuse_waiting(model: nn.Module, images: torch.Tensor) -> None:
    """Recording would fail on such a model, and leave torch's generator unusable."""
    mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):
        torch.cuda.set_sync_debug_mode("error")
    try:
        outputs_of(model.train(), images, random_stream(0, "inference"))
    except RuntimeError as error:
        if "synchronizing" not in str(error):
            raise
        raise InputError(
            f"model.name: {describe_error(error)}; a forward that waits for"
            " the GPU, as .item() does, cannot be replayed: remove its replayable = True"
        ) from error
    finally:
        torch.cuda.set_sync_debug_mode(mode)


def use_one_thread() -> None:
    """Make torch compute on the calling thread alone, so that its sums run in one order."""
    torch.set_num_threads(1)
    # Numba imports SciPy's OpenBLAS with the first kernel, which would start a pool of threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _check_outputs(
    model: nn.Module, outputs: object, expected: tuple[int, ...], task: Task
) -> None:
    found = tuple(outputs.shape) if isinstance(outputs, torch.Tensor) else type(outputs).__name__
    if found != expected:
        hint = ""
        if isinstance(found, tuple) and len(found) != len(expected):
            hint = "; unet segments, and lenet does the other tasks"
        elif isinstance(found, tuple) and found[1:2] != expected[1:2]:
            hint = (
                ", with an output for each class, even of two; its constructor gets their number"
                " as classes or num_classes"
            )
        raise InputError(
            f"model.name: {type(model).__name__}.forward returned {found} for {expected[0]} images;"
            f" {type(task).__name__} needs outputs of shape {expected}{hint}"
        )
