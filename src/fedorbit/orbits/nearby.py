"""Which satellites come near enough to see each other, found without comparing every pair."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from fedorbit.orbits.constellation import MEAN_EARTH_RADIUS_KM
from fedorbit.orbits.sightlines import CLEARANCE_KM, Pairs
from fedorbit.orbits.tracks import Indices, Tracks

_POINTS_AT_ONCE = 300_000


class Nearby:
    """A k-d tree at each step of the grid finds the pairs that could be in sight around it."""

    def __init__(self, tracks: Tracks, max_range_km: float | None) -> None:
        self._tracks = tracks
        highest_km2 = np.einsum("xst,xst->st", tracks.grid_km, tracks.grid_km).max()
        grazing_km = 2 * math.sqrt(max(highest_km2 - (MEAN_EARTH_RADIUS_KM + CLEARANCE_KM) ** 2, 0))
        # Any instant is within half a step of the grid, in which each of the two flies half a step.
        self._radius_km = min(grazing_km, max_range_km or math.inf) + tracks.longest_step_km

    def likely_points(self) -> int:
        """About how many pairs × steps the search would find, without listing any."""
        tree = KDTree(self._tracks.grid_km[:, :, 0].T)
        near = (int(tree.count_neighbors(tree, self._radius_km)) - tree.n) // 2
        return int(near * len(self._tracks.times_s))

    def batches(self) -> Iterator[tuple[Pairs, Indices]]:
        """Some pairs, and the points of the grid at which `Pairs.sightlines` must look at them."""
        tracks, (_, count, length) = self._tracks, self._tracks.grid_km.shape
        near = np.concatenate([self._points_at(step) for step in range(length)])
        near.sort()
        cuts = np.searchsorted(near, near[_POINTS_AT_ONCE::_POINTS_AT_ONCE] // length * length)
        for batch in filter(len, np.split(near, cuts)):
            numbers, steps = np.divmod(_widened(batch, length), length)
            is_first = np.diff(numbers, prepend=-1) > 0
            ones, others = np.divmod(numbers[is_first], count)
            yield Pairs(tracks, ones, tracks, others), (is_first.cumsum() - 1) * length + steps

    def _points_at(self, step: int) -> Indices:
        _, count, length = self._tracks.grid_km.shape
        tree = KDTree(self._tracks.grid_km[:, :, step].T)
        ones, others = tree.query_pairs(self._radius_km, output_type="ndarray").T
        points: Indices = (ones * count + others) * length + step
        return points


def _widened(points: Indices, length: int) -> Indices:
    """With the two steps before and after each run of a pair's points."""
    is_inside = np.zeros(len(points), bool)
    is_inside[1:-1] = points[2:] - points[:-2] == 2
    edges = points[~is_inside]
    steps = edges % length
    beside = [(edges + by)[(steps + by >= 0) & (steps + by < length)] for by in (-2, -1, 1, 2)]
    every = np.sort(np.concatenate([points, *beside]), kind="stable")
    return every[np.diff(every, prepend=-1) > 0]
