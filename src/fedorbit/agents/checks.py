"""Checks on a method and on what it returns, so that a slip is named where it happens."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from fedorbit.errors import InputError, RunError, suggest
from fedorbit.state import Array, State, Weights


def refuse_misspelt_methods(kind: type, base: type) -> None:
    """Python would take one for a helper, and the run would go on with the inherited rule."""
    known = [name for name in dir(base) if name[0] != "_"]
    inherited = [name for name in known if name not in vars(kind)]
    for name, member in vars(kind).items():
        meant = difflib.get_close_matches(name, inherited, n=1, cutoff=0.85)
        is_unknown_handler = name.startswith("on_") and "on_start" in known
        is_candidate = name[0] != "_" and name not in known
        if is_candidate and (meant or is_unknown_handler) and _could_be_a_hook(member):
            raise InputError(
                f"strategy.name: {kind.__name__} has {name}; {suggest(name, meant or inherited)}"
                " If it is a helper, start its name with an underscore"
            )


def _could_be_a_hook(member: object) -> bool:
    return callable(member) or isinstance(member, bool)


def checked_state(
    result: object, method: Callable[..., object], like: Weights, may_be_partial: bool = False
) -> State:
    """The State that `method` returned, its model checked against `like`."""
    if not isinstance(result, State):
        raise RunError(f"{method.__qualname__} returned {type(result).__name__}; return a State")
    model = checked_weights(result.model, method, like, may_be_partial)
    return storable(replace(result, model=model), method.__qualname__)


def storable(state: object, source: str) -> State:
    """A State as it is stored and sent, whatever the shapes of its arrays."""
    if not isinstance(state, State):
        raise RunError(f"{source} is {type(state).__name__}; give a State, as in State(weights)")
    if not isinstance(state.model, Mapping):
        raise RunError(f"{source}: give State.model as arrays by name")
    for name, extra in state.extras.items():
        if not isinstance(extra, Mapping):
            raise RunError(
                f"{source}: {name!r} holds {type(extra).__name__}; extras and learner.memory hold"
                f" sets of arrays, as in {{{name!r}: {{'name': array}}}}"
            )
    if any("/" in str(name) for name in state.extras):
        raise RunError(f"{source}: the name of a set in State.extras may hold no /")
    if any(np.ndim(number) for number in state.numbers.values()):
        raise RunError(f"{source}: State.numbers holds an array; move it to extras")
    stored = state.as_stored()
    for name, array in stored.arrays():
        if array.dtype.kind not in "biuf":
            raise RunError(f"{source}: {name} holds {array.dtype}; a State holds real numbers")
    return stored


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
