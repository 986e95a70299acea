"""The base of every model, how one is built from a scenario, and its weights as arrays."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fedorbit.errors import InputError, suggest
from fedorbit.plugins import describe_failure, find_plugin, lock_around_plugins
from fedorbit.seeding import random_stream
from fedorbit.training.settings import ModelSettings

BUILT_IN = {"lenet": "fedorbit.training.lenet:LeNet"}


class Model(nn.Module):
    """A classifier of images.

    It is constructed as `Cls(image_shape=(height, width, channels), classes=C, **options)`.
    `forward` takes standardised float32 images of shape (N, channels, height, width) and returns
    logits of shape (N, C).
    """

    feature_layers: ClassVar[tuple[str, ...]]
    """The names of the submodules that form the feature extractor."""
    class_layer: ClassVar[str]
    """The name of the submodule whose weight and bias have one row for each class."""
    map_readers: ClassVar[tuple[tuple[str, str], ...]] = ()
    """Each dense layer that reads flattened (C, H, W) maps, and the convolution that made them."""
    draws_random_numbers: ClassVar[bool] = True
    """False promises that `forward` has no dropout or the like, so threads need not take turns."""
    takes_channels_last: ClassVar[bool] = False
    """True accepts images in channels-last memory, on which `view` fails, and saves a copy."""
    replayable: ClassVar[bool] = False
    """True promises that `forward` does the same on every batch of one size, so that a GPU may
    record it once and replay it. It counts only if `draws_random_numbers` is False."""


def global_generators(with_cuda: bool) -> list[torch.Generator]:
    """Those that a model's dropout draws from."""
    return [torch.default_generator, *(torch.cuda.default_generators[:1] if with_cuda else ())]


@contextmanager
def _seeded_torch(rng: np.random.Generator, with_cuda: bool = False) -> Iterator[None]:
    """Torch's global generators, seeded from `rng`, for this thread alone until the end."""
    seed = int(rng.integers(2**63))
    with lock_around_plugins("torch's generators"), ExitStack() as undo:
        for generator in global_generators(with_cuda):
            undo.callback(generator.set_state, generator.get_state())
            generator.manual_seed(seed)
        yield


def build_model(
    settings: ModelSettings, image_shape: tuple[int, int, int], classes: int, seed: int
) -> Model:
    """The scenario's model, with initial weights that `seed` alone decides."""
    kind = find_plugin("model", settings.name, Model, BUILT_IN)
    signature = inspect.signature(kind)
    try:
        signature.bind(image_shape=image_shape, classes=classes, **settings.options)
    except TypeError as error:
        raise InputError(
            f"model.options: {kind.__name__}({', '.join(signature.parameters)}) {error}; it gets"
            " image_shape, classes and the keys of model.options, which model.options={} clears"
        ) from error
    try:
        with _seeded_torch(random_stream(seed, "initial weights")):
            model = kind(image_shape=image_shape, classes=classes, **settings.options)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(
            f"model.name: {describe_model_failure(error, kind)};"
            " mend the constructor or model.options"
        ) from error
    _check_parameters(model)
    _check_layers(model, classes)
    flattened_maps(model)
    return model


def describe_model_failure(error: BaseException, kind: type[Model]) -> str:
    """An error raised by a model, with the line of the model's file that it came from."""
    return describe_failure(error, getattr(inspect.getmodule(kind), "__file__", kind.__name__))


def logits_of(model: Model, images: Tensor, rng: np.random.Generator) -> Tensor:
    """The forward pass on a loaded batch, with any random draws decided by `rng`."""
    if not model.takes_channels_last:
        images = images.clone(memory_format=torch.contiguous_format)
    with _seeded_torch(rng, images.is_cuda) if model.draws_random_numbers else nullcontext():
        logits: Tensor = model(images)
    return logits


def weights_of(model: Model) -> dict[str, NDArray[Any]]:
    """A copy of the model's parameters and buffers."""
    return {
        name: tensor.cpu().numpy().copy(order="C") for name, tensor in model.state_dict().items()
    }


def load_weights(model: Model, weights: Mapping[str, NDArray[Any]]) -> None:
    """Copy `weights` into the model's own memory."""
    for name, tensor in model.state_dict().items():
        load_tensor(name, weights[name], tensor)


def load_tensor(name: str, array: NDArray[Any], tensor: Tensor) -> None:
    check_shape(name, array, tuple(tensor.shape))
    if tensor.is_cuda:
        tensor.copy_(torch.tensor(np.asarray(array, order="C")), non_blocking=True)
    else:
        np.copyto(tensor.numpy(), array)


def check_shape(name: str, array: NDArray[Any], shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, not {shape}")


def class_count(model: Model) -> int:
    return len(model.state_dict()[layer_roles(model)[1][0]])


def layer_roles(model: Model) -> tuple[list[str], list[str]]:
    """The keys of the weights that are features, and of those that have a row for each class."""
    keys = list(model.state_dict())
    prefixes = tuple(f"{layer}." for layer in model.feature_layers)
    rows = (f"{model.class_layer}.weight", f"{model.class_layer}.bias")
    return [key for key in keys if key.startswith(prefixes)], [key for key in keys if key in rows]


def flattened_maps(model: Model) -> dict[str, int]:
    """The weight of each of `map_readers`, with the number of maps that it reads."""
    state, found = model.state_dict(), {}
    for pair in model.map_readers:
        match [state.get(f"{layer}.weight") for layer in pair]:
            case [Tensor(ndim=2) as dense, Tensor(ndim=4) as conv] if not dense.shape[1] % len(
                conv
            ):
                found[f"{pair[0]}.weight"] = len(conv)
            case _:
                raise InputError(
                    f"model.name: {type(model).__name__}.map_readers holds {pair!r}; give pairs of"
                    ' a dense layer and the convolution that it reads, such as (("fc1", "conv2"),)'
                )
    return found


def _check_parameters(model: Model) -> None:
    kind = type(model).__name__
    for name, parameter in model.named_parameters():
        if nn.parameter.is_lazy(parameter):
            raise InputError(f"model.name: {kind}'s {name} is lazy; give the layer its input size")
        if parameter.dtype != torch.float32:
            raise InputError(f"model.name: {kind}'s {name} is {parameter.dtype}; use float32")
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise InputError(f"model.name: {kind} has nothing to train; leave a layer unfrozen")


def _check_layers(model: Model, classes: int) -> None:
    kind = type(model).__name__
    features = getattr(model, "feature_layers", None)
    if not (isinstance(features, tuple | list) and all(isinstance(name, str) for name in features)):
        raise InputError(
            f"model.name: {kind} must set feature_layers to a tuple of the names of the submodules"
            ' that extract features, such as ("conv1", "conv2")'
        )
    if not isinstance(getattr(model, "class_layer", None), str):
        raise InputError(
            f"model.name: {kind} must set class_layer to the name of the submodule that has a row"
            ' for each class, such as "head"'
        )
    known = [name for name, _ in model.named_modules(remove_duplicate=False) if name]
    for key, names in (("feature_layers", features), ("class_layer", [model.class_layer])):
        for name in names:
            if name not in known:
                raise InputError(
                    f"model.name: {kind}.{key} names {name!r}, which is no submodule;"
                    f" {suggest(name, known)}"
                )
    feature_keys, row_keys = layer_roles(model)
    state = model.state_dict()
    if not row_keys or any(state[key].shape[:1] != (classes,) for key in row_keys):
        raise InputError(
            f"model.name: {kind}.class_layer names {model.class_layer!r}, which has no weight with"
            f" a row for each of the {classes} classes; name the last layer"
        )
    if set(row_keys) & set(feature_keys):
        raise InputError(
            f"model.name: {kind}.feature_layers includes class_layer {model.class_layer!r};"
            " leave it out"
        )
