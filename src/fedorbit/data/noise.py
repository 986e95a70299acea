"""Smooth random fields, of which generated tiles are made."""

import numpy as np
from numpy.typing import NDArray

Grid = NDArray[np.float32]


def smooth_noise(count: int, size_px: int, knots: int, draws: np.random.Generator) -> Grid:
    """Normal noise on a grid of `knots` squared, interpolated to each pixel."""
    places = np.linspace(0, knots - 1, size_px)
    below = np.minimum(places.astype(int), knots - 2)
    weight = (places - below).astype(np.float32)[:, None]
    noise = draws.standard_normal((count, knots, knots), np.float32)
    for _ in range(2):
        noise = (noise[:, below] * (1 - weight) + noise[:, below + 1] * weight).swapaxes(1, 2)
    return np.ascontiguousarray(noise)
