"""The arithmetic of a `ChangeCodec`: a state as its change from a reference, and back.

Tensors go by their keys in `State.arrays`. One that a reference lacks changes from the first weight
of its name, or else from zero.
"""

from dataclasses import dataclass, field

import numpy as np

from fedorbit.network.codecs.base import Codec
from fedorbit.network.codecs.payloads import (
    code_tensor,
    decode_tensor,
    is_codable,
    join_parts,
    split_parts,
)
from fedorbit.state import Array, State, Weights, read_only

_FROM_ZERO = "_from_zero"
"""An empty part. It marks a tensor that is nearer to zero than to its reference, as a change is."""


@dataclass
class Packed:
    payload: bytes = b""
    decoded: dict[str, Array] = field(default_factory=dict)
    """Every tensor, as it comes out against the sender's reference."""
    left_out: dict[str, Array] = field(default_factory=dict)
    memory: dict[str, Weights] = field(default_factory=dict)


@dataclass(frozen=True)
class Changes:
    codec: Codec
    first_weights: Weights
    seed: int

    def pack(
        self,
        state: State,
        reference: Weights,
        residual: Weights,
        memory: dict[str, Weights],
        is_exact: bool,
    ) -> Packed:
        packed, parts = Packed(decoded=dict(state.arrays())), {}
        for key, array in state.arrays():
            if is_exact or not self._is_sound(key, array):
                continue
            base = self.base(reference, key, array.shape)
            with np.errstate(all="ignore"):
                change = array - base
                # In float64, where the sums of finite tensors are finite.
                from_zero = abs(array).sum(dtype=float) < abs(change).sum(dtype=float)
                change = array if from_zero else change
                if key in residual and residual[key].shape == array.shape:
                    change = change + residual[key]
                if not np.isfinite(change).all():
                    continue
                coded = code_tensor(self.codec, key, change, self.seed, memory.get(key, {}))
                packed.decoded[key] = coded.decoded if from_zero else base + coded.decoded
                packed.left_out[key] = finite_or_zero(change - coded.decoded)
            marks = {_FROM_ZERO: np.empty(0, np.uint8)} if from_zero else {}
            parts[key], packed.memory[key] = {**coded.parts, **marks}, coded.memory
        packed.payload = join_parts(state, parts)
        return packed

    def unpack(self, packed: State, reference: Weights) -> dict[str, Array]:
        arrays, coded = split_parts(packed)
        for key, parts in coded.items():
            from_zero = parts.pop(_FROM_ZERO, None) is not None
            change = arrays[key] = decode_tensor(self.codec, parts)
            if not from_zero:
                with np.errstate(all="ignore"):
                    arrays[key] = read_only(self.base(reference, key, change.shape) + change)
        return arrays

    def base(self, reference: Weights, key: str, shape: tuple[int, ...]) -> Array:
        known = reference.get(key), self.first_weights.get(key.split("/", 1 + _is_extra(key))[-1])
        fitting = (each for each in known if each is not None and each.shape == shape)
        return np.asarray(next(fitting, np.zeros(shape, np.float32)), np.float32)

    def next_reference(self, before: Weights, decoded: Weights, values: Weights) -> Weights:
        """Takes `values` where `decoded` is sound. Extras that are no longer sent are let go."""
        sound = {key: values[key] for key, each in decoded.items() if self._is_sound(key, each)}
        return carried_over(before, decoded) | sound

    def _is_sound(self, key: str, array: Array) -> bool:
        """A broken tensor goes exactly, so that it arrives as broken and leaves no trace."""
        first = self.first_weights.get(key.removeprefix("model/"), array)
        return is_codable(array) and first.shape == array.shape and bool(np.isfinite(array).all())


def carried_over(before: Weights, sent: Weights) -> dict[str, Array]:
    return {key: array for key, array in before.items() if key in sent or not _is_extra(key)}


def finite_or_zero(array: Array) -> Array:
    return array if np.isfinite(array).all() else np.zeros_like(array)


def _is_extra(key: str) -> bool:
    return key.startswith("extras/")
