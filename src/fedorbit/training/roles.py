"""What each tensor of a model is to a strategy: a feature, a class row or a buffer."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fedorbit.errors import InputError, some_of, suggest
from fedorbit.seeding import random_stream
from fedorbit.training.model import layout_of, outputs_of
from fedorbit.training.settings import ModelSettings


class Roles(NamedTuple):
    """Of the tensors that are sent."""

    features: list[str]
    class_rows: list[str]
    buffers: list[str]
    flattened_maps: dict[str, int]
    remark: str
    """What was inferred, if anything."""


class _Call(NamedTuple):
    layer: str
    input_shape: tuple[int, ...]
    output_shape: tuple[int, ...]


def find_roles(
    model: nn.Module, settings: ModelSettings, image_shape: tuple[int, int, int], classes: int
) -> Roles:
    """By the scenario's word, or else the model's, or else by watching a forward pass."""
    layout, state, calls = layout_of(model), model.state_dict(), _watch(model, image_shape)

    def tensors_in(layers: Sequence[str]) -> list[str]:
        prefixes = tuple(f"{layer}." for layer in layers)
        inside = {layout.first_names.get(n, n) for n in state if n.startswith(prefixes)}
        return [name for name in layout.sent if name in inside]

    def rows_of(layer: str) -> list[str]:
        return [name for name in tensors_in([layer]) if state[name].shape[:1] == (classes,)]

    inferred = []
    if (stated := _stated(model, settings, "class_layer")) is None:
        ends = (
            c.layer for c in calls[::-1] if c.output_shape[1:2] == (classes,) and rows_of(c.layer)
        )
        class_layers = [layer for layer in [next(ends, "")] if layer]
        inferred.append(f"the class layer is {class_layers[0] if class_layers else 'not found'}")
    elif not rows_of((class_layers := stated.layers)[0]):
        raise InputError(
            f"{stated.key} names {class_layers[0]!r}, which has no trained weight with a row for"
            f" each of the {classes} classes; name the last layer"
        )
    rows = [name for layer in class_layers for name in rows_of(layer)]
    if (stated := _stated(model, settings, "feature_layers")) is None:
        features = [name for name in layout.sent if name not in tensors_in(class_layers)]
        tops = list(dict.fromkeys(name.partition(".")[0] for name in features))
        inferred.append(f"the features are the rest ({some_of(tops, 8) or 'nothing'})")
    elif set(rows) & set(features := tensors_in(stated.layers)):
        raise InputError(f"{stated.key} includes class_layer {class_layers[0]!r}; leave it out")
    parameters = {name for name, _ in model.named_parameters(remove_duplicate=False)}
    readers = _stated_readers(model) if hasattr(model, "map_readers") else _readers(model, calls)
    maps = {layout.first_names.get(name, name): count for name, count in readers.items()}
    remark = f"Roles in the model: {', and '.join(inferred)}." if inferred else ""
    return Roles(
        features,
        rows,
        [name for name in layout.sent if name not in parameters],
        {name: count for name, count in maps.items() if name in layout.sent},
        remark and f"{remark} model.class_layer and model.feature_layers set them.",
    )


class _Stated(NamedTuple):
    key: str
    layers: list[str]


def _stated(model: nn.Module, settings: ModelSettings, role: str) -> _Stated | None:
    key, given = f"model.{role}", getattr(settings, role)
    if given is None:
        key, given = f"model.name: {type(model).__name__}.{role}", getattr(model, role, None)
        # A plain module may use that name for a layer of its own.
        if given is None or isinstance(given, nn.Module):
            return None
    layers = [given] if role == "class_layer" else given
    if not (isinstance(layers, tuple | list) and all(isinstance(name, str) for name in layers)):
        example = '"head"' if role == "class_layer" else 'a tuple, as in ("conv1", "conv2")'
        raise InputError(f"{key} should name submodules: set it to {example}")
    known = [name for name, _ in model.named_modules(remove_duplicate=False) if name]
    for name in layers:
        if name not in known:
            raise InputError(f"{key} names {name!r}, which is no submodule; {suggest(name, known)}")
    return _Stated(key, list(layers))


def _watch(model: nn.Module, image_shape: tuple[int, int, int]) -> list[_Call]:
    """The calls of layers that take and give a tensor, as they end."""
    calls: list[_Call] = []
    names = {layer: name for name, layer in model.named_modules() if name}

    def note(layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
        has_own = any(True for _ in layer.parameters(recurse=False))
        # A layer under weight_norm keeps its parameters in a child.
        is_leaf = all(name == "parametrizations" for name, _ in layer.named_children())
        if (
            (has_own or is_leaf)
            and inputs
            and isinstance(inputs[0], Tensor)
            and isinstance(output, Tensor)
        ):
            calls.append(_Call(names[layer], tuple(inputs[0].shape), tuple(output.shape)))

    with ExitStack() as undo, torch.no_grad():
        undo.callback(model.train, model.training)
        for layer in names:
            if not isinstance(layer, torch.jit.ScriptModule):
                undo.enter_context(layer.register_forward_hook(note))
        images = torch.zeros(2, *image_shape).permute(0, 3, 1, 2)
        outputs_of(model.eval(), images, random_stream(0, "inference"))
    return calls


def _readers(model: nn.Module, calls: Sequence[_Call]) -> dict[str, int]:
    """Each dense layer that reads the maps before it, which an unseen function may have pooled."""
    found, maps = {}, 0
    for layer, input_shape, output_shape in calls:
        if isinstance(model.get_submodule(layer), nn.Linear):
            if maps and len(input_shape) == 2 and _is_flattened(input_shape[1], maps):
                found[f"{layer}.weight"] = maps
            maps = 0
        elif len(output_shape) == 4:
            maps = output_shape[1] if output_shape[2] * output_shape[3] > 1 else 0
    return found


def _is_flattened(inputs: int, maps: int) -> bool:
    """Into a square of positions. Two pooled vectors side by side, say, are not."""
    side = math.isqrt(inputs // maps)
    return side > 1 and side * side * maps == inputs


def _stated_readers(model: nn.Module) -> dict[str, int]:
    state, found = model.state_dict(), {}
    for pair in getattr(model, "map_readers", ()):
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
