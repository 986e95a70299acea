"""Cutting spans of contact wherever the range crosses one of some levels."""

from collections.abc import Iterator

import numpy as np

from fedorbit.orbits.constellation import Floats
from fedorbit.orbits.spans import Curves, Samples, Spans, crossings
from fedorbit.orbits.tracks import STEP_S, Indices

_POINTS_AT_ONCE = 1_000_000


def cut_at_ranges(
    spans: Spans, range_km: Curves, levels_km: Floats, times_s: Floats
) -> Iterator[Spans]:
    """The pieces, to the millisecond, a batch at a time. `levels_km` ascend."""
    first_steps = ((spans.starts_s - times_s[0]) // STEP_S).astype(np.intp) - 1
    counts = ((spans.ends_s - times_s[0]) // STEP_S).astype(np.intp) + 3 - first_steps
    rows, offsets = _ranks(counts)
    ranges_km = range_km(spans.pairs[rows], times_s[first_steps[rows] + offsets])
    firsts = counts.cumsum() - counts
    # Between two points, a range goes less far past them than its greatest step.
    slack_km = np.maximum.reduceat(abs(np.diff(ranges_km, prepend=0)) * (offsets > 0), firsts)
    lowest = np.searchsorted(levels_km, np.minimum.reduceat(ranges_km, firsts) - slack_km)
    crossed = np.searchsorted(levels_km, np.maximum.reduceat(ranges_km, firsts) + slack_km) - lowest

    def pieces_of(batch: Indices) -> Spans:
        # A curve for each span and each level that it may cross.
        owners, ranks = _ranks(crossed[batch])
        owners = batch[owners]
        squares_km2 = levels_km[lowest[owners] + ranks] ** 2
        curves, steps = _ranks(counts[owners])
        # In squares, which stay rounded at the closest approach.
        margins_km2 = squares_km2[curves] - ranges_km[firsts[owners][curves] + steps] ** 2
        found, edges_s = crossings(
            lambda each, at_s: squares_km2[each] - range_km(spans.pairs[owners[each]], at_s) ** 2,
            Samples(curves * len(times_s) + first_steps[owners][curves] + steps, margins_km2),
            times_s,
        )
        cut = owners[found]
        edges_s = np.clip(edges_s.round(3), spans.starts_s[cut], spans.ends_s[cut])
        cut = np.concatenate([batch, cut, batch])
        edges_s = np.concatenate([spans.starts_s[batch], edges_s, spans.ends_s[batch]])
        order = np.lexsort((edges_s, cut))
        cut, edges_s = cut[order], edges_s[order]
        kept = (cut[1:] == cut[:-1]) & (edges_s[1:] > edges_s[:-1])
        return Spans(spans.pairs[cut[1:][kept]], edges_s[:-1][kept], edges_s[1:][kept])

    batches = (counts * crossed).cumsum() // _POINTS_AT_ONCE
    yield from map(
        pieces_of, np.split(np.arange(len(counts)), np.flatnonzero(np.diff(batches)) + 1)
    )


def _ranks(counts: Indices) -> tuple[Indices, Indices]:
    """For counts of 2 and 3: the owners 0 0 1 1 1, and the ranks 0 1 0 1 2."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
