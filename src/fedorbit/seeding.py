"""Random draws keyed by what they are for, so that no draw depends on the order of others."""

import zlib

import numpy as np


def random_stream(seed: int, purpose: str, *indices: int) -> np.random.Generator:
    """The generator for one purpose, and for the node and round given as `indices`."""
    key = (zlib.crc32(purpose.encode()), *indices)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
