"""Coordinate-wise median and trimmed mean (Yin et al., 2018), ahead of any strategy's merge."""

import math
from collections.abc import Sequence

import numpy as np

from fedorbit.state import Array, State, Weights, read_only
from fedorbit.strategies.merging import weighted_mean


def robust_weights(sets: Sequence[Weights], rule: str, trim: float) -> dict[str, Array]:
    """Each array's statistic, over those of `sets` that have it."""
    names = sorted({name for each in sets for name in each})
    return {n: _middle([each[n] for each in sets if n in each], rule, trim) for n in names}


def robust_state(states: Sequence[State], rule: str, trim: float) -> State:
    return State.of_arrays(robust_weights([dict(each.arrays()) for each in states], rule, trim))


def _middle(arrays: Sequence[Array], rule: str, trim: float) -> Array:
    most = (len(arrays) - 1) // 2
    # Rounded first, since 0.1 × 30 lies just above 3 in floating point.
    cut = most if rule == "median" else min(most, math.ceil(round(trim * len(arrays), 9)))
    kept = np.sort(np.stack(arrays), axis=0)[cut : len(arrays) - cut]
    return read_only(weighted_mean([np.asarray(each) for each in kept], [1.0] * len(kept)))
