"""Refusing a method that keeps state on itself or in its file, which no checkpoint would hold."""

import inspect
import random
import sys
from collections import deque
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from types import ModuleType

import numpy as np
import xxhash

from fedorbit.agents.two_tier.running_mean import RunningMean
from fedorbit.errors import RunError
from fedorbit.plugins import MODULE_PREFIX

_GIVEN = ("settings", "mission", "aids", "method")
_DEEPEST = 8


class Unchanged:
    """Watches the attributes of some objects, of their classes, and of those classes' files."""

    def __init__(self, *objects: object) -> None:
        objects = (*objects, *(each.inner for each in objects if isinstance(each, RunningMean)))
        classes = {kind: None for each in objects for kind in type(each).__mro__[:-1]}
        # Only a plug-in's: the built-in ones are tested, and this is done after every handler.
        own = [kind for kind in classes if not kind.__module__.startswith(("fedorbit.", "abc"))]
        files = {sys.modules[x.__module__] for x in own if x.__module__.startswith(MODULE_PREFIX)}
        self._owners = [*(each for each in objects if type(each) in own), *own, *files]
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
    change, cache = f"{kind.__name__} changed self.{name}", "cached_property"
    if isinstance(owner, ModuleType):
        change, cache = f"{Path(str(owner.__file__)).name} changed the global {name}", "cache"
    return RunError(
        f"{change}, which a restart or `resume` would lose. Keep it in a State: among the extras or"
        " numbers that a strategy's hook returns, in learner.memory on a satellite, or in an"
        " agent's node.state and node.notes; a codec has context.memory. For a value that never"
        f" changes, use functools.{cache}"
    )


def _is_cached(owner: object, name: str) -> bool:
    return isinstance(getattr(type(owner), name, None), cached_property)


def _fingerprints(owner: object) -> dict[str, object]:
    is_file, found = isinstance(owner, ModuleType), dict[str, object]()
    has_code = is_file or isinstance(owner, type)
    for name, value in list(vars(owner).items()):
        is_code = has_code and (callable(value) or hasattr(value, "__get__"))
        if name in _GIVEN:
            found[name] = id(value)
        elif not (is_code or name.startswith(("__", "_abc"))):
            found[name] = _fingerprint(value, _DEEPEST, not (is_file or _is_cached(owner, name)))
    return found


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
