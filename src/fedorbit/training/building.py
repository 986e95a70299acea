"""From a scenario's `model` section to a torch module."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from types import CodeType, ModuleType
from typing import Any

import torch
from torch import nn

from fedorbit.errors import InputError, suggest
from fedorbit.plugins import describe_error, find_installed, import_file, names_file
from fedorbit.seeding import random_stream
from fedorbit.state import Weights
from fedorbit.training.model import Layout, Model, seeded_torch, share_frozen
from fedorbit.training.settings import ModelSettings

BUILT_IN = {"lenet": "fedorbit.training.lenet:LeNet", "unet": "fedorbit.training.unet:UNet"}
Maker = Callable[..., Any]
_NAMES_FOR = {
    "classes": ("classes", "num_classes", "n_classes", "n_class", "out_channels", "num_outputs"),
    "channels": (
        *("channels", "in_channels", "in_chans", "num_channels", "n_channels"),
        *("bands", "n_bands", "num_bands"),
    ),
    "side": ("image_size", "img_size"),
    "image_shape": ("image_shape",),
}
_GIVEN = {name: meaning for meaning, names in _NAMES_FOR.items() for name in names}
_ANY_KEYS, _ANY_VALUES = inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL


def build_model(
    settings: ModelSettings,
    image_shape: tuple[int, int, int],
    classes: int,
    seed: int,
    frozen: Weights | None = None,
) -> nn.Module:
    """With initial weights that `seed` alone decides, but for `frozen`."""
    make = _find_maker(settings)
    arguments = _arguments(make, image_shape, classes, settings.options)
    try:
        with seeded_torch(random_stream(seed, "initial weights")):
            model = make(**arguments)
            if isinstance(model, nn.Module) and any(map(nn.parameter.is_lazy, model.parameters())):
                model.eval()(torch.zeros(2, image_shape[2], *image_shape[:2]))
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(
            f"model.name: {describe_error(error)}; mend the constructor or model.options"
        ) from error
    if not isinstance(model, nn.Module):
        raise InputError(
            f"model.name: {make.__name__} returned {type(model).__name__}, not a torch.nn.Module;"
            " name what makes the model in model.entry"
        )
    _check_tensors(model)
    vars(model)["_fedorbit_layout"] = Layout.of(model, settings.send_frozen)
    share_frozen(model, frozen or {})
    return model.train()


def _find_maker(settings: ModelSettings) -> Maker:
    if not names_file(settings.name):
        if settings.entry:
            raise InputError("model.entry: it names a part of a Python file; set it to null")
        installed: Maker = find_installed("model", settings.name, BUILT_IN)
        return installed
    file = import_file("model", settings.name)
    own = {
        n: each for n, each in vars(file).items() if getattr(each, "__module__", 0) == file.__name__
    }
    if settings.entry:
        if not callable(named := getattr(file, settings.entry, None)):
            raise InputError(
                f"model.entry: the file has no {settings.entry!r}; {suggest(settings.entry, own)}"
            )
        return named  # type: ignore[no-any-return]
    found = _outermost_makers(file, own, settings.options)
    if len(found) != 1:
        cure = "define a subclass of torch.nn.Module, or a function that returns one"
        if names := " or ".join(each.__name__ for each in found):
            cure = f"set model.entry to {names}"
        raise InputError(f"model.name: {settings.name} has {len(found)} models; {cure}")
    return found[0]


def _outermost_makers(
    file: ModuleType, own: Mapping[str, Any], options: Mapping[str, Any]
) -> list[Maker]:
    """The classes and functions that no other builds on. A subclass of `Model` comes first."""
    kinds = {
        each for each in own.values() if isinstance(each, type) and issubclass(each, nn.Module)
    }
    if declared := {kind for kind in kinds if issubclass(kind, Model)}:
        makers: set[Maker] = set(declared)
    else:
        functions = (each for each in own.values() if inspect.isfunction(each))
        makers = {*kinds, *(each for each in functions if _could_make_a_model(each, options))}
    parts = {base for kind in kinds for base in kind.__mro__[1:]}
    for maker in () if declared else makers:
        used = (vars(file).get(name) for name in _names_in(maker))
        parts |= {each for each in used if callable(each) and each is not maker}
    return sorted(makers - parts, key=lambda maker: maker.__name__)


def _could_make_a_model(function: Maker, options: Mapping[str, Any]) -> bool:
    """By its signature, and by its name if it takes nothing, as a `main` or a `test` does."""
    parameters = inspect.signature(function).parameters.values()
    known = _GIVEN.keys() | options.keys()
    needed = {
        p.name
        for p in parameters
        if p.default is p.empty and p.kind not in (_ANY_KEYS, _ANY_VALUES)
    }
    is_named_so = any(
        word in function.__name__.lower() for word in ("model", "net", "build", "make")
    )
    is_public = not function.__name__.startswith("_")
    return (
        is_public and needed <= known and (is_named_so or any(p.name in _GIVEN for p in parameters))
    )


def _names_in(maker: Maker) -> Iterator[str]:
    """The global names that a function, or a class's methods, use."""
    functions = vars(maker).values() if isinstance(maker, type) else [maker]
    pending = [each.__code__ for each in functions if inspect.isfunction(each)]
    while pending:
        yield from (code := pending.pop()).co_names
        pending += [each for each in code.co_consts if isinstance(each, CodeType)]


def _arguments(
    make: Maker, image_shape: tuple[int, int, int], classes: int, options: Mapping[str, Any]
) -> dict[str, Any]:
    """The data's facts go to the parameters that have their usual names."""
    signature = inspect.signature(make)
    facts = {"classes": classes, "channels": image_shape[2], "image_shape": image_shape}
    facts["side"] = image_shape[0] if image_shape[0] == image_shape[1] else image_shape[:2]
    names = [name for name in signature.parameters if name in _GIVEN]
    if isinstance(make, type) and issubclass(make, Model):
        # These two are its contract, and any other parameter is one of its options.
        takes_any = any(each.kind == _ANY_KEYS for each in signature.parameters.values())
        pair = ["image_shape", "classes"]
        names = pair if takes_any or set(pair) <= set(names) else names
    arguments = {name: facts[_GIVEN[name]] for name in names} | dict(options)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise InputError(
            f"model.options: {make.__name__}({', '.join(signature.parameters)}) {error}; it gets"
            " classes, channels and image_shape under those or their usual names, and the keys of"
            " model.options: give any other there, or clear them with model.options={}"
        ) from error
    return arguments


def _check_tensors(model: nn.Module) -> None:
    kind = type(model).__name__
    for name, parameter in model.named_parameters():
        if nn.parameter.is_lazy(parameter):
            raise InputError(f"model.name: {kind}'s {name} is lazy; give the layer its input size")
        if parameter.dtype != torch.float32:
            raise InputError(f"model.name: {kind}'s {name} is {parameter.dtype}; use float32")
    for name, buffer in model.named_buffers():
        if buffer.dtype == torch.bfloat16 or buffer.is_complex() or buffer.is_sparse:
            raise InputError(
                f"model.name: {kind}'s buffer {name} should be dense float32 or integers"
            )
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise InputError(f"model.name: {kind} has nothing to train; leave a layer unfrozen")
