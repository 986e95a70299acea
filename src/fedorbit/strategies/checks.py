"""Checks on what a strategy returns, so that a slip is named where it happens."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from fedorbit.errors import RunError
from fedorbit.state import Array, State, Weights


def checked_state(
    result: object, method: Callable[..., object], like: Weights, may_be_partial: bool = False
) -> State:
    """The State that `method` returned, its model checked against `like`."""
    if not isinstance(result, State):
        raise RunError(f"{method.__qualname__} returned {type(result).__name__}; return a State")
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
        raise RunError(f"{source} gave a model without {min(missing)!r}")
    retyped: dict[str, Array] = {}
    for name, array in result.items():
        shape, dtype = like[name].shape, like[name].dtype
        if np.shape(array) != shape:
            raise RunError(f"{source} gave {name} the shape {np.shape(array)}, not {shape}")
        if not (isinstance(array, np.ndarray) and array.dtype == dtype):
            retyped[name] = np.asarray(array if dtype.kind == "f" else np.rint(array), dtype)
    return {**result, **retyped} if retyped else result
