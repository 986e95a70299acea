"""Positions at any instant, from one SGP4 pass over a fixed grid."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from fedorbit.orbits.constellation import Floats, Spacecraft, positions_km

Indices = NDArray[np.intp]

# A cubic through points a minute apart is within a few metres of a low orbit.
STEP_S = 60.0
_PADDING_STEPS = 3
# SGP4 is most of a plan's cost. On a nearly circular orbit it is asked at every fifth point only,
# and a polynomial through twelve of those gives the points between.
_STRIDE, _KNOTS = 5, 12
_NEARLY_CIRCULAR = 0.02
_GRID_POINTS_AT_ONCE = 200_000


def grid_s(span_s: float) -> Floats:
    """Times around [0, span_s]. A longer span extends the grid, so it finds the same windows."""
    last_step = math.ceil(span_s / STEP_S) + _PADDING_STEPS
    return np.arange(-_PADDING_STEPS, last_step + 1, dtype=np.float64) * STEP_S


def groups_of(
    fleet: Sequence[Spacecraft], span_s: float
) -> Iterator[tuple[int, Sequence[Spacecraft]]]:
    """Each with its first index, and so small that its tracks take little memory."""
    size = max(1, _GRID_POINTS_AT_ONCE // len(grid_s(span_s)))
    return ((first, fleet[first : first + size]) for first in range(0, len(fleet), size))


def _grid_km(fleet: Sequence[Spacecraft], start: datetime, times_s: Floats) -> Floats:
    knots = np.arange(_KNOTS) - (_KNOTS // 2 - 1)
    between = np.arange(_STRIDE) / _STRIDE
    lagrange_weights = [
        math.prod((between - other) / (knot - other) for other in knots if other != knot)
        for knot in knots
    ]
    strides = np.arange(knots[0], math.ceil(len(times_s) / _STRIDE) + knots[-1])
    knots_km = positions_km(fleet, start, times_s[0] + strides * _STRIDE * STEP_S)
    filled_km = sliding_window_view(knots_km, _KNOTS, axis=2).copy() @ np.array(lagrange_weights)
    grid_km: Floats = filled_km.reshape(3, len(fleet), -1)[:, :, : len(times_s)].copy()
    grid_km[:, [craft.elements.ecco > _NEARLY_CIRCULAR for craft in fleet]] = np.nan
    # What is left are eccentric orbits, and the last half hour before a re-entry.
    is_left = np.isnan(grid_km[2])
    for craft in np.flatnonzero(is_left.any(axis=1)).tolist():
        left = is_left[craft]
        grid_km[:, craft, left] = positions_km([fleet[craft]], start, times_s[left])[:, 0]
    return grid_km


class Tracks:
    def __init__(self, fleet: Sequence[Spacecraft], start: datetime, span_s: float) -> None:
        self.times_s = grid_s(span_s)
        self.grid_km = _grid_km(fleet, start, self.times_s)
        self.lost_s = np.full(len(fleet), np.inf)
        """When each re-enters. From then on it stands still here, and callers cut its spans."""
        is_gone = np.isnan(self.grid_km[2])
        for craft in np.flatnonzero(is_gone.any(axis=1)):
            first = int(is_gone[craft].argmax())
            self.grid_km[:, craft, first:] = self.grid_km[:, craft, first - 1, None] if first else 0
            # The cubics reach two points ahead.
            self.lost_s[craft] = max(self.times_s[first] - 2 * STEP_S, 0)

    @cached_property
    def longest_step_km(self) -> float:
        """Somewhat more than any of these satellites flies from one point to the next."""
        steps_km = np.diff(self.grid_km)
        return 1.05 * math.sqrt(np.einsum("xst,xst->st", steps_km, steps_km).max())

    def at_km(self, crafts: Indices, times_s: Floats) -> Floats:
        """The position of each of `crafts` at its own time, as (3, n)."""
        steps = (times_s - self.times_s[0]) / STEP_S
        before = np.clip(steps.astype(np.intp), 1, len(self.times_s) - 3)
        u = steps - before
        lagrange_weights = (
            -u * (u - 1) * (u - 2) / 6,
            (u + 1) * (u - 1) * (u - 2) / 2,
            -(u + 1) * u * (u - 2) / 2,
            (u + 1) * u * (u - 1) / 6,
        )
        points = self.grid_km.reshape(3, -1)
        first = crafts * len(self.times_s) + before - 1
        position = np.zeros((3, len(times_s)))
        for offset, weight in enumerate(lagrange_weights):
            position += weight * points.take(first + offset, axis=1)
        return position
