"""The spans of time in which a smooth margin is positive, for many pairs at once.

Each answer is guessed in a few steps and checked; where the check fails, it is bisected.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fedorbit.orbits.constellation import Floats
from fedorbit.orbits.tracks import Indices

Curves = Callable[[Indices, Floats], Floats]
"""The value of each of some pairs' curves, at its own time."""

# Fixed counts keep an edge independent of the other edges that are refined beside it.
_HALVINGS = 18
_SECANT_STEPS = 5
_PARABOLA_STEPS_S = (2.0, 0.2)
_SLOPE_STEP_S = 0.01


class Samples(NamedTuple):
    """A margin on the grid. Points over two steps from any positive instant may be missing."""

    points: Indices
    """Pair × the grid's length + step, ascending."""
    margins: Floats


class Spans(NamedTuple):
    pairs: Indices
    starts_s: Floats
    ends_s: Floats

    def until(self, last_s: Floats) -> "Spans":
        """Cut at each pair's own last instant."""
        ends_s = np.minimum(self.ends_s, last_s[self.pairs])
        kept = ends_s > self.starts_s
        return Spans(self.pairs[kept], self.starts_s[kept], ends_s[kept])


def positive_spans(margin: Curves, samples: Samples, times_s: Floats, span_s: float) -> Spans:
    """Where `margin` is positive within [0, span_s], to the millisecond, by pair and start."""
    points, values = samples
    pairs, edges_s = crossings(margin, samples, times_s)
    open_pairs, open_steps = np.divmod(points[values > 0], len(times_s))
    first, last = open_pairs[open_steps == 0], open_pairs[open_steps == len(times_s) - 1]
    pairs = np.concatenate([first, pairs, last])
    edges_s = np.concatenate([np.full(len(first), -np.inf), edges_s, np.full(len(last), np.inf)])
    order = np.lexsort((edges_s, pairs))
    # In time order, a pair's edges alternate between opening and closing.
    starts_s, ends_s = np.clip(edges_s[order].round(3), 0, span_s).reshape(-1, 2).T
    kept = ends_s > starts_s
    return Spans(pairs[order][::2][kept], starts_s[kept], ends_s[kept])


def crossings(margin: Curves, samples: Samples, times_s: Floats) -> tuple[Indices, Floats]:
    """The pair and the instant of each change of sign among the samples, in no order."""
    points, values = samples
    is_open = values > 0
    (flips,) = np.nonzero(is_open[1:] != is_open[:-1])
    flips = flips[_in_a_row(points, flips, 1, len(times_s))]
    pairs, steps = np.divmod(points[flips], len(times_s))
    edges_s = _crossings_s(margin, pairs, times_s[steps], times_s[steps + 1], values[flips])
    hidden_pairs, hidden_edges_s = _crossings_between_points(margin, samples, times_s)
    return np.concatenate([pairs, hidden_pairs]), np.concatenate([edges_s, hidden_edges_s])


def peaks(height: Curves, pairs: Indices, low_s: Floats, high_s: Floats) -> tuple[Floats, Floats]:
    """When a curve with one peak in each interval is greatest, perhaps at an end, and its value."""
    if not len(pairs):
        return low_s, low_s
    at_s = (low_s + high_s) / 2
    for step_s in _PARABOLA_STEPS_S:
        before, middle, after = (height(pairs, at_s + side * step_s) for side in (-1, 0, 1))
        bend = np.maximum(2 * middle - before - after, 1e-100)
        at_s = np.clip(at_s + step_s * (after - before) / (2 * bend), low_s, high_s)
    before, top, after = (height(pairs, at_s + side * _SLOPE_STEP_S) for side in (-1, 0, 1))
    missed = ((before > top) & (at_s > low_s)) | ((after > top) & (at_s < high_s))
    if missed.any():
        rest = pairs[missed]
        at_s[missed] = _bisect(
            lambda t_s: height(rest, t_s + _SLOPE_STEP_S) > height(rest, t_s - _SLOPE_STEP_S),
            low_s[missed],
            high_s[missed],
        )
        top[missed] = height(rest, at_s[missed])
    return at_s, top


def _in_a_row(points: Indices, firsts: Indices, count: int, length: int) -> NDArray[np.bool_]:
    """Whether the `count` samples after each of `firsts` are the same pair's next steps."""
    follow: NDArray[np.bool_] = points[firsts + count] == points[firsts] + count
    return follow & (points[firsts] % length < length - count)


def _crossings_s(
    margin: Curves, pairs: Indices, low_s: Floats, high_s: Floats, at_low: Floats
) -> Floats:
    """What bisection would give for a margin that changes sign once in each interval."""
    if not len(pairs):
        return low_s
    last_s, last, guess_s = low_s, at_low, high_s
    for _ in range(_SECANT_STEPS):
        value = margin(pairs, guess_s)
        step_s = value * (guess_s - last_s) / np.where(value == last, np.inf, value - last)
        last_s, last, guess_s = guess_s, value, np.clip(guess_s - step_s, low_s, high_s)
    cell_s = np.maximum(high_s - low_s, 1e-9) / 2**_HALVINGS
    before_s = low_s + (guess_s - low_s) // cell_s * cell_s
    edges_s: Floats = before_s + cell_s / 2
    was_open = at_low > 0
    missed = (margin(pairs, before_s) > 0) != was_open
    missed |= (margin(pairs, before_s + cell_s) > 0) == was_open
    if missed.any():
        edges_s[missed] = _bisect(
            lambda at_s: (margin(pairs[missed], at_s) > 0) == was_open[missed],
            low_s[missed],
            high_s[missed],
        )
    return edges_s


def _crossings_between_points(
    margin: Curves, samples: Samples, times_s: Floats
) -> tuple[Indices, Floats]:
    """Grazing passes and brief gaps: the margin crosses zero and returns between grid points."""
    points, values = samples
    rises = values[1:] > values[:-1]
    (turns,) = np.nonzero(rises[1:] != rises[:-1])
    before, middle, after = (values[turns + offset] for offset in range(3))
    # A rounded turn overshoots its best grid point by less than the steeper step beside it.
    reach = 2 * np.maximum(abs(middle - before), abs(middle - after))
    near = ((middle > 0) != (middle > before)) & (abs(middle) <= reach)
    turns = turns[near & _in_a_row(points, turns, 2, len(times_s))]
    pairs, steps = np.divmod(points[turns], len(times_s))
    before_s, after_s = times_s[steps], times_s[steps + 2]
    upward = np.where(values[turns + 1] > 0, -1.0, 1.0)
    turn_s, top = peaks(
        lambda rows, at_s: upward[rows] * margin(pairs[rows], at_s),
        np.arange(len(turns)),
        before_s,
        after_s,
    )
    crosses = np.tile((upward * top > 0) == (upward > 0), 2)
    both_sides = (
        [pairs, pairs],
        [before_s, turn_s],
        [turn_s, after_s],
        [values[turns], upward * top],
    )
    brackets = [np.concatenate(column)[crosses] for column in both_sides]
    return brackets[0], _crossings_s(margin, *brackets)


def _bisect(
    is_early: Callable[[Floats], NDArray[np.bool_]], low_s: Floats, high_s: Floats
) -> Floats:
    for _ in range(_HALVINGS):
        middle_s = (low_s + high_s) / 2
        early = is_early(middle_s)
        low_s, high_s = np.where(early, middle_s, low_s), np.where(early, high_s, middle_s)
    return (low_s + high_s) / 2
