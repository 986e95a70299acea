"""Refusing a method that keeps state on itself, which no checkpoint would hold."""

import inspect
import random
from collections import deque
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import xxhash

from fedorbit.agents.two_tier.running_mean import RunningMean
from fedorbit.errors import RunError

_GIVEN = ("settings", "mission", "aids", "method")
_DEEPEST = 8


class Unchanged:
    """Watches the attributes of some objects, and of their classes."""

    def __init__(self, *objects: object) -> None:
        objects = (*objects, *(each.inner for each in objects if isinstance(each, RunningMean)))
        classes = {kind: None for each in objects for kind in type(each).__mro__[:-1]}
        # Only a plug-in's: the built-in ones are tested, and this is done after every handler.
        own = [kind for kind in classes if not kind.__module__.startswith(("fedorbit.", "abc"))]
        self._owners = [*(each for each in objects if type(each) in own), *own]
        self._first = [_fingerprints(owner) for owner in self._owners]

    def check(self) -> None:
        for owner, first in zip(self._owners, self._first, strict=True):
            now = _fingerprints(owner)
            for name in now.keys() | first.keys():
                if _is_cached(owner, name) and name in now:
                    first.setdefault(name, now[name])
                if now.get(name) != first.get(name):
                    raise _refusal(owner, name)


def _refusal(owner: object, name: str) -> RunError:
    kind = owner if isinstance(owner, type) else type(owner)
    return RunError(
        f"{kind.__name__} changed self.{name}, which a restart or `resume` would lose. Keep it in a"
        " State: among the extras or numbers that a strategy's hook returns, in learner.memory on"
        " a satellite, or in an agent's node.state and node.notes. For a value that never changes,"
        " use functools.cached_property"
    )


def _is_cached(owner: object, name: str) -> bool:
    return isinstance(getattr(type(owner), name, None), cached_property)


def _fingerprints(owner: object) -> dict[str, object]:
    return {
        name: _fingerprint(value, _DEEPEST, follows_objects=not _is_cached(owner, name))
        for name, value in list(vars(owner).items())
        if name not in _GIVEN and not name.startswith(("__", "_abc"))
        if not (isinstance(owner, type) and (callable(value) or hasattr(value, "__get__")))
    }


def _fingerprint(value: object, depth: int, follows_objects: bool) -> object:
    """Something that differs once `value` has changed. A cached model may serve as scratch."""
    if value is None or isinstance(value, str | bytes | int | float | np.generic):
        return repr(value)
    if isinstance(value, np.ndarray):
        return value.shape, xxhash.xxh3_64_intdigest(value.tobytes())
    if isinstance(value, np.random.Generator):
        return repr(value.bit_generator.state)
    if isinstance(value, random.Random):
        return hash(value.getstate())
    if isinstance(value, set | frozenset):
        return frozenset(value)
    if isinstance(value, Mapping):
        parts = [part for item in value.items() for part in item]
    elif isinstance(value, list | tuple | deque):
        parts = list(value)
    elif follows_objects and not (inspect.isroutine(value) or inspect.ismodule(value)):
        # A torch tensor counts its own changes.
        parts = [id(value), getattr(value, "_version", None)]
        is_plain = not isinstance(value, type) and type(value).__module__ != "logging"
        parts += getattr(value, "__dict__", {}).values() if is_plain else ()
    else:
        return id(value)
    return [_fingerprint(part, depth - 1, follows_objects) for part in parts] if depth else None
