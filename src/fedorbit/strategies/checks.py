"""Checks on a strategy and on what it returns, so that a slip is named where it happens."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from fedorbit.errors import InputError, RunError
from fedorbit.state import Array, State, Weights
from fedorbit.strategies.base import Strategy


def refuse_misspelt_methods(kind: type[Strategy]) -> None:
    """Python would take one for a helper, and the run would go on with the inherited rule."""
    inherited = [name for name in vars(Strategy) if name[0] != "_" and name not in vars(kind)]
    for name, member in vars(kind).items():
        meant = difflib.get_close_matches(name, inherited, n=1, cutoff=0.85)
        if meant and name[0] != "_" and (callable(member) or isinstance(member, bool)):
            raise InputError(
                f"strategy.name: {kind.__name__} has {name}; did you mean {meant[0]}? If it is a"
                " helper, start its name with an underscore"
            )


def checked_state(
    result: object, method: Callable[..., object], like: Weights, may_be_partial: bool = False
) -> State:
    """The State that `method` returned, its model checked against `like`."""
    if not isinstance(result, State):
        raise RunError(f"{method.__qualname__} returned {type(result).__name__}; return a State")
    if not all(isinstance(extra, Mapping) for extra in result.extras.values()):
        raise RunError(f"{method.__qualname__}: write State.extras as {{'set': {{'name': array}}}}")
    if any(np.ndim(number) for number in result.numbers.values()):
        raise RunError(f"{method.__qualname__}: State.numbers holds an array; move it to extras")
    return replace(result, model=checked_weights(result.model, method, like, may_be_partial))


def checked_weights(
    result: object, method: Callable[..., object], like: Weights, may_be_partial: bool = False
) -> Weights:
    """The weights in the types of `like`: a stray float64 would double the bytes on the wire."""
    source = method.__qualname__
    if not isinstance(result, Mapping):
        raise RunError(f"{source} gave {type(result).__name__} as a model; give arrays by name")
    if unknown := result.keys() - like.keys():
        raise RunError(f"{source} gave a model with {min(unknown)!r}; keep that in State.extras")
    if not may_be_partial and (missing := like.keys() - result.keys()):
        raise RunError(
            f"{source} gave a model without {min(missing)!r}; where only part of a model is sent,"
            " this method must fill in the rest"
        )
    retyped: dict[str, Array] = {}
    for name, array in result.items():
        shape, dtype = like[name].shape, like[name].dtype
        if np.shape(array) != shape:
            raise RunError(f"{source} gave {name} the shape {np.shape(array)}, not {shape}")
        if not (isinstance(array, np.ndarray) and array.dtype == dtype):
            retyped[name] = np.asarray(array if dtype.kind == "f" else np.rint(array), dtype)
    return {**result, **retyped} if retyped else result
