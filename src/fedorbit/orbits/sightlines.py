"""When two satellites see each other over the Earth."""

import math
from typing import NamedTuple

import numpy as np

from fedorbit.orbits.constellation import MEAN_EARTH_RADIUS_KM, Floats
from fedorbit.orbits.spans import Samples, Spans, positive_spans
from fedorbit.orbits.tracks import Indices, Tracks

# Below this the air bends and absorbs the beam.
CLEARANCE_KM = 80.0


def _dot(one: Floats, other: Floats) -> Floats:
    product: Floats = np.einsum("x...,x...->...", one, other)
    return product


def lowest_altitude_km(one_km: Floats, other_km: Floats) -> Floats:
    """The least height of the straight line between two positions, each given as (3, ...)."""
    chord_km = other_km - one_km
    toward_km2, chord_km2 = _dot(one_km, chord_km), _dot(chord_km, chord_km)
    along = np.clip(-toward_km2 / np.maximum(chord_km2, 1e-9), 0, 1)
    nearest_km2 = _dot(one_km, one_km) + along * (2 * toward_km2 + along * chord_km2)
    altitude_km: Floats = np.sqrt(np.maximum(nearest_km2, 0)) - MEAN_EARTH_RADIUS_KM
    return altitude_km


class Sight(NamedTuple):
    """What a link between two satellites needs. With nothing, it is always open."""

    needs_clear_line: bool = True
    max_range_km: float | None = None
    max_latitude_deg: float | None = None

    def margin_km(self, one_km: Floats, other_km: Floats) -> Floats:
        """Positive where the link is open."""
        margins_km = []
        if self.needs_clear_line:
            margins_km.append(lowest_altitude_km(one_km, other_km) - CLEARANCE_KM)
        if self.max_range_km is not None:
            margins_km.append(self.max_range_km - np.linalg.norm(other_km - one_km, axis=0))
        if self.max_latitude_deg is not None:
            sine = math.sin(math.radians(self.max_latitude_deg))
            margins_km += [sine * np.sqrt(_dot(x, x)) - abs(x[2]) for x in (one_km, other_km)]
        least_km: Floats = np.minimum.reduce(margins_km) if len(margins_km) > 1 else margins_km[0]
        return least_km


class Pairs(NamedTuple):
    """Pair `k` joins `ones[k]` of one group of satellites to `others[k]` of another."""

    one_group: Tracks
    ones: Indices
    other_group: Tracks
    others: Indices

    def places_km(self, pairs: Indices, at_s: Floats) -> tuple[Floats, Floats]:
        one_km = self.one_group.at_km(self.ones[pairs], at_s)
        return one_km, self.other_group.at_km(self.others[pairs], at_s)

    def range_km(self, pairs: Indices, at_s: Floats) -> Floats:
        apart_km = np.subtract(*self.places_km(pairs, at_s))
        return np.sqrt(_dot(apart_km, apart_km))

    def sightlines(self, sight: Sight, span_s: float, points: Indices | None = None) -> Spans:
        """`points` are as in `Samples`; by default, the whole grid."""
        count, times_s = len(self.ones), self.one_group.times_s
        spans = Spans(np.arange(count), np.zeros(count), np.full(count, span_s))
        if any(limit not in (None, False) for limit in sight):
            margins_km = sight.margin_km(*self._on_grid_km(points)).ravel()
            spans = positive_spans(
                lambda pairs, at_s: sight.margin_km(*self.places_km(pairs, at_s)),
                Samples(np.arange(len(margins_km)) if points is None else points, margins_km),
                times_s,
                span_s,
            )
        lost_s = self.one_group.lost_s[self.ones], self.other_group.lost_s[self.others]
        return spans.until(np.minimum(*lost_s))

    def _on_grid_km(self, points: Indices | None) -> list[Floats]:
        ends = (self.one_group, self.ones), (self.other_group, self.others)
        if points is None:
            return [group.grid_km.take(crafts, axis=1) for group, crafts in ends]
        pairs, steps = np.divmod(points, length := len(self.one_group.times_s))
        return [
            group.grid_km.reshape(3, -1).take(crafts[pairs] * length + steps, axis=1)
            for group, crafts in ends
        ]
