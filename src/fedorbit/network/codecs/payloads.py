"""A codec at work on whole states. Vectors and all that is not float32 stay exact.

A coded tensor's parts are stored as `KEY#PART`.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import xxhash

from fedorbit.errors import RunError
from fedorbit.network.codecs.base import ChangeCodec, Codec, Context
from fedorbit.seeding import random_stream
from fedorbit.state import Array, State, Weights, encode_arrays, read_only

_PART = re.compile(r"[a-z][a-z0-9_]*")


class Coded(NamedTuple):
    parts: Weights
    decoded: Array
    memory: Weights


def is_codable(array: Array) -> bool:
    return bool(array.dtype == np.float32 and array.ndim >= 2 and array.size)


def code_tensor(codec: Codec, key: str, array: Array, seed: int, memory: Weights) -> Coded:
    """The sender decodes too, so that a codec's slip is named here."""

    def random() -> np.random.Generator:
        return random_stream(seed, "codec", xxhash.xxh3_64_intdigest(array.tobytes()))

    name, context = type(codec).__name__, Context(key, random, dict(memory))
    with np.errstate(all="ignore"):
        parts = codec.encode(read_only(array), context)
    if not (parts := _checked(parts, f"what {name}.encode returns")):
        raise RunError(f"{name}.encode returned no array; return one at least")
    if context.memory and not isinstance(codec, ChangeCodec):
        raise RunError(f"{name} wrote to context.memory, which only a ChangeCodec has")
    if (decoded := decode_tensor(codec, parts)).shape != array.shape:
        raise RunError(f"{name}.decode gave {key} the shape {decoded.shape}, not {array.shape}")
    return Coded(parts, decoded, _checked(context.memory, f"{name}'s context.memory"))


def decode_tensor(codec: Codec, parts: Weights) -> Array:
    with np.errstate(all="ignore"):
        decoded = codec.decode(dict(parts))
        if not (isinstance(decoded, np.ndarray) and decoded.dtype.kind in "iuf"):
            raise RunError(
                f"{type(codec).__name__}.decode returned {type(decoded).__name__}; return a numpy"
                " array of numbers"
            )
        return read_only(decoded.astype(np.float32, copy=False))


def join_parts(state: State, parts: Mapping[str, Weights]) -> bytes:
    """The payload of a state, with `parts` in place of some of its tensors."""
    packed: dict[str, Array] = {}
    for key, array in state.arrays():
        if key in parts:
            packed |= {f"{key}#{name}": part for name, part in parts[key].items()}
        else:
            packed[f"{key}#" if "#" in key else key] = array
    return encode_arrays(packed)


def split_parts(packed: State) -> tuple[dict[str, Array], dict[str, dict[str, Array]]]:
    """The tensors that came exactly, and the parts of each other one."""
    exact, parts = {}, defaultdict[str, dict[str, Array]](dict)
    for stored, array in packed.arrays():
        key, _, name = stored.rpartition("#")
        if key and name:
            parts[key][name] = array
        else:
            exact[key or stored] = array
    return exact, parts


def pack(codec: Codec | None, state: State, seed: int, is_exact: bool = False) -> bytes:
    """For a codec that needs no reference."""
    if codec is None:
        return state.encode()
    chosen = {} if is_exact else {key: a for key, a in state.arrays() if is_codable(a)}
    parts = {key: code_tensor(codec, key, a, seed, {}).parts for key, a in chosen.items()}
    return join_parts(state, parts)


def unpack(codec: Codec, packed: State) -> State:
    exact, parts = split_parts(packed)
    return State.of_arrays(exact | {key: decode_tensor(codec, each) for key, each in parts.items()})


def _checked(given: object, source: str) -> Weights:
    if not isinstance(given, Mapping):
        raise RunError(f"{source} is {type(given).__name__}; give arrays by name, as {{'x': x}}")
    arrays = {name: read_only(array) for name, array in given.items()}
    for name, array in arrays.items():
        if not (isinstance(name, str) and _PART.fullmatch(name)):
            raise RunError(f"{source}: {name!r} is no word of small letters, digits and _")
        if array.dtype.kind not in "biuf":
            raise RunError(f"{source}: {name} holds {array.dtype}; give real numbers")
    return arrays
