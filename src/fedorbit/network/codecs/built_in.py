"""The codecs that a scenario can name by a word."""

import math

import numpy as np
from pydantic import Field

from fedorbit.network.codecs.base import ChangeCodec, Codec, Context
from fedorbit.state import Array, Weights


class Float16(Codec):
    """What is too large for it arrives as not finite."""

    def encode(self, array: Array, context: Context) -> Weights:
        return {"float16": array.astype(np.float16)}

    def decode(self, parts: Weights) -> Array:
        return parts["float16"]


class Int8(Codec):
    """With a step for each row. A row that is not finite has a step that is not."""

    def encode(self, array: Array, context: Context) -> Weights:
        step = np.abs(array).max(axis=tuple(range(1, array.ndim)), keepdims=True) / 127
        return {"int8": np.rint(np.nan_to_num(array / step)).astype(np.int8), "step": step}

    def decode(self, parts: Weights) -> Array:
        return np.asarray(parts["int8"] * parts["step"])


class TopK(ChangeCodec):
    """The largest entries of each tensor's change (Stich, Cordonnier and Jaggi, 2018)."""

    class Settings(ChangeCodec.Settings):
        share: float = Field(0.05, gt=0, le=1)
        """The share of each tensor's entries that is sent, rounded up."""

    settings: Settings

    def encode(self, array: Array, context: Context) -> Weights:
        # Rounded first, since 0.07 × 100 lies just above 7 in floating point.
        count = max(1, math.ceil(round(self.settings.share * array.size, 9)))
        sizes = np.abs(array).ravel()
        least = np.partition(sizes, -count)[-count]
        # The first of equals, since argpartition's choice among them depends on the CPU.
        above, equal = np.flatnonzero(sizes > least), np.flatnonzero(sizes == least)
        indices = np.concatenate([above, equal[: count - len(above)]])
        return {
            "indices": indices.astype(np.min_scalar_type(array.size - 1)),
            "values": array.ravel()[indices],
            "shape": np.array(array.shape, np.uint32),
        }

    def decode(self, parts: Weights) -> Array:
        array = np.zeros(parts["shape"], np.float32)
        array.put(parts["indices"], parts["values"])
        return array
