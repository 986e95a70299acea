"""A codec of one bit a weight: the change's signs, and its mean size (Karimireddy et al., 2019).

fedorbit run --set links.compression=examples/sign.py
"""

import numpy as np

from fedorbit.network.codecs import ChangeCodec, Context
from fedorbit.state import Array, Weights


class Sign(ChangeCodec):
    def encode(self, array: Array, context: Context) -> Weights:
        return {
            "signs": np.packbits(array > 0),
            "scale": np.array(np.abs(array).mean(dtype=np.float64), np.float32),
            "shape": np.array(array.shape, np.uint32),
        }

    def decode(self, parts: Weights) -> Array:
        signs = np.unpackbits(parts["signs"], count=int(parts["shape"].prod()))
        return np.where(signs, parts["scale"], -parts["scale"]).reshape(parts["shape"])
