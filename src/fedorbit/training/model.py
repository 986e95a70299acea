"""Running any torch module as a model, and its tensors as arrays."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fedorbit.plugins import lock_around_plugins


class Model(nn.Module):
    """A base that a model need not have: any module may set these attributes, or none."""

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


def promise(model: nn.Module, name: str) -> bool:
    """One of the flags of `Model`."""
    return bool(getattr(model, name, getattr(Model, name)))


@dataclass(frozen=True)
class Layout:
    """What becomes of each tensor in a module's `state_dict`. Other extra state is left alone."""

    sent: tuple[str, ...]
    """Those that a State holds, and links carry."""
    frozen: tuple[str, ...]
    """Those that every node has from before launch: frozen parameters, and masks of infinities."""
    first_names: Mapping[str, str]
    """For a tensor that has several names: each later one, with the first."""

    @classmethod
    def of(cls, model: nn.Module, send_frozen: bool) -> Self:
        sent, frozen = list[str](), list[str]()
        first_names, seen = dict[str, str](), dict[int, str]()
        for name, tensor in model.state_dict(keep_vars=True).items():
            if not isinstance(tensor, Tensor) or name.endswith("_extra_state"):
                continue
            if seen.setdefault(id(tensor), name) != name:
                first_names[name] = seen[id(tensor)]
            elif isinstance(tensor, nn.Parameter):
                (sent if tensor.requires_grad or send_frozen else frozen).append(name)
            else:
                (sent if tensor.isfinite().all() else frozen).append(name)
        return cls(tuple(sent), tuple(frozen), first_names)


def layout_of(model: nn.Module) -> Layout:
    """As `build_model` found it."""
    layout: Layout = vars(model)["_fedorbit_layout"]
    return layout


def global_generators(with_cuda: bool) -> list[torch.Generator]:
    """Those that a model's dropout draws from."""
    return [torch.default_generator, *(torch.cuda.default_generators[:1] if with_cuda else ())]


@contextmanager
def seeded_torch(rng: np.random.Generator, with_cuda: bool = False) -> Iterator[None]:
    """Torch's global generators, seeded from `rng`, for this thread alone until the end."""
    seed = int(rng.integers(2**63))
    with lock_around_plugins("torch's generators"), ExitStack() as undo:
        for generator in global_generators(with_cuda):
            undo.callback(generator.set_state, generator.get_state())
            generator.manual_seed(seed)
        yield


def own_draws(
    model: nn.Module, images: Tensor, rng: np.random.Generator
) -> AbstractContextManager[None]:
    """Within it, `rng` decides whatever the model draws."""
    draws = promise(model, "draws_random_numbers")
    return seeded_torch(rng, images.is_cuda) if draws else nullcontext()


def as_input(model: nn.Module, images: Tensor) -> Tensor:
    if promise(model, "takes_channels_last"):
        return images
    return images.clone(memory_format=torch.contiguous_format)


def main_output(returned: Any) -> Any:
    """The first of several, or that which torchvision and transformers call the main one."""
    if isinstance(returned, Mapping):
        return returned.get("out", returned.get("logits", returned))
    return returned[0] if isinstance(returned, tuple | list) and returned else returned


def outputs_of(model: nn.Module, images: Tensor, rng: np.random.Generator) -> Tensor:
    """The forward pass on a loaded batch, with any random draws decided by `rng`."""
    with own_draws(model, images, rng):
        outputs: Tensor = main_output(model(as_input(model, images)))
    return outputs


def sent_tensors(model: nn.Module) -> dict[str, Tensor]:
    state = model.state_dict()
    return {name: state[name] for name in layout_of(model).sent}


def weights_of(model: nn.Module) -> dict[str, NDArray[Any]]:
    """A copy of the parameters and buffers that are sent."""
    return {name: each.cpu().numpy().copy(order="C") for name, each in sent_tensors(model).items()}


def load_weights(model: nn.Module, weights: Mapping[str, NDArray[Any]]) -> None:
    """Copy `weights` into the model's own memory."""
    for name, tensor in sent_tensors(model).items():
        load_tensor(name, weights[name], tensor)


def frozen_of(model: nn.Module) -> dict[str, NDArray[Any]]:
    """In the model's own memory."""
    state = model.state_dict()
    return {name: state[name].numpy() for name in layout_of(model).frozen}


def share_frozen(model: nn.Module, frozen: Mapping[str, NDArray[Any]]) -> None:
    """Points the model at these arrays, which all replicas in a process then share."""
    state = model.state_dict(keep_vars=True)
    for name, array in frozen.items():
        check_shape(name, array, tuple(state[name].shape))
        state[name].data = torch.from_numpy(array)


def load_tensor(name: str, array: NDArray[Any], tensor: Tensor) -> None:
    check_shape(name, array, tuple(tensor.shape))
    if tensor.is_cuda:
        tensor.copy_(torch.tensor(np.asarray(array, order="C")), non_blocking=True)
    else:
        np.copyto(tensor.numpy(), array)


def check_shape(name: str, array: NDArray[Any], shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, not {shape}")
