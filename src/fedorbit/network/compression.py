"""Rounding a state for a ground link. Biases and other vectors are small, and stay exact."""

import numpy as np

from fedorbit.state import Array, State, decode_arrays, encode_arrays

_FLOAT16, _INT8, _STEP = "#float16", "#int8", "#step"


def pack(state: State, compression: str) -> bytes:
    packed: dict[str, Array] = {}
    for key, array in state.arrays():
        if compression == "none" or array.dtype != np.float32 or array.ndim < 2 or not array.size:
            packed[key] = array
            continue
        # What is not finite, or is too large for float16, arrives as not finite and is left out.
        with np.errstate(all="ignore"):
            if compression == "float16":
                packed[key + _FLOAT16] = array.astype(np.float16)
                continue
            step = np.abs(array).max(axis=tuple(range(1, array.ndim)), keepdims=True) / 127
            packed[key + _INT8] = np.rint(np.nan_to_num(array / step)).astype(np.int8)
            packed[key + _STEP] = step
    return encode_arrays(packed)


def unpack(payload: bytes) -> State:
    packed, arrays = decode_arrays(payload), {}
    for key, array in packed.items():
        if key.endswith(_FLOAT16):
            arrays[key.removesuffix(_FLOAT16)] = array.astype(np.float32)
        elif key.endswith(_INT8):
            name = key.removesuffix(_INT8)
            with np.errstate(all="ignore"):
                arrays[name] = array * packed[name + _STEP]
        elif not key.endswith(_STEP):
            arrays[key] = array
    return State.of_arrays(arrays)
