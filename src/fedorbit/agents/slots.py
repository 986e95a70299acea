"""A node's lasting states and notes, as a handler sees them."""

import json
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any, Generic, TypeVar

import numpy as np

from fedorbit.agents.checks import storable
from fedorbit.errors import RunError
from fedorbit.nodes.blobs import Blob
from fedorbit.state import State

Value = TypeVar("Value")
Stored = TypeVar("Stored")


class Slots(MutableMapping[str, Value], Generic[Value, Stored]):
    """Hands out copies, which may be changed in place, and stores them as the handler ends.

    What is stored is what a checkpoint holds, so a restored node cannot differ from a running one.
    """

    def __init__(
        self,
        stored: dict[str, Stored],
        read: Callable[[Stored], Value],
        write: Callable[[str, Value, Stored | None], Stored],
    ) -> None:
        self._stored, self._read, self._write = stored, read, write
        self._in_use: dict[str, Value] = {}

    def __getitem__(self, name: str) -> Value:
        if name not in self._in_use:
            self._in_use[name] = self._read(self._stored[name])
        return self._in_use[name]

    def __setitem__(self, name: str, value: Value) -> None:
        if not isinstance(name, str):
            raise RunError(f"name a node's states and notes by text, not by {name!r}")
        self._stored[name] = self._write(name, value, self._stored.get(name))
        self._in_use[name] = value

    def __delitem__(self, name: str) -> None:
        del self._stored[name]
        self._in_use.pop(name, None)

    def __contains__(self, name: object) -> bool:
        return name in self._stored

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)

    def store_changes(self) -> None:
        for name, value in self._in_use.items():
            self._stored[name] = self._write(name, value, self._stored[name])


def state_slots(stored: dict[str, Blob]) -> Slots[State, Blob]:
    def write(name: str, state: State, before: Blob | None) -> Blob:
        if before and isinstance(state, State) and before.state.is_copy_of(state):
            return before
        return Blob(storable(state, f"node.states[{name!r}]"))

    return Slots(stored, lambda blob: blob.state.copy(), write)


def note_slots(stored: dict[str, str]) -> Slots[Any, str]:
    return Slots(stored, json.loads, lambda name, note, _: as_json(note, f"node.notes[{name!r}]"))


def as_json(value: object, source: str) -> str:
    def plain(part: object) -> object:
        if isinstance(part, np.generic):
            return part.item()
        raise RunError(
            f"{source} holds {type(part).__name__}; notes are numbers, text, lists and"
            " dictionaries, and arrays belong in a State"
        )

    _refuse_other_keys(value, source)
    return json.dumps(value, default=plain)


def _refuse_other_keys(value: object, source: str) -> None:
    """JSON would turn them into text, and the next handler would not find them."""
    if isinstance(value, dict):
        if others := [key for key in value if not isinstance(key, str)]:
            raise RunError(f"{source} has the key {others[0]!r}; key a note's dictionary by text")
        value = list(value.values())
    for part in value if isinstance(value, list | tuple) else ():
        _refuse_other_keys(part, source)
