"""The contact timeline: when each client sees a station, what it sent, and what went wrong."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from fedorbit.names import DOWNLINK, UPLINK

from .chart import (
    BLACK,
    BLUE,
    HOUR_S,
    HOURS,
    ORANGE,
    RED,
    Area,
    Axis,
    Chart,
    Heat,
    Line,
    Mark,
    Points,
    rows_axis,
    rows_height_px,
)
from .history import FAILED, History

Span = tuple[int, float, float]
"""A row of the timeline, a start and an end."""

_MOST_BARS, _SHARE_BINS = 2500, 200
_IN_VIEW = "#9CC9E8"
_TRANSFERS = {
    UPLINK: ("uplink", BLUE, "up", -0.17),
    DOWNLINK: ("downlink", BLACK, "down", 0.17),
    FAILED: ("failed transfer", RED, "cross", 0),
}


def contact_chart(passes: Iterable[Span], noun: str, names: Sequence[str], span_s: float) -> Chart:
    """`passes` give a row and two times in seconds. `noun` says what the rows are."""
    span_h = span_s / HOUR_S
    in_hours = ((row, rise / HOUR_S, fall / HOUR_S) for row, rise, fall in passes)
    spans = _joined((row, rise, min(fall, span_h)) for row, rise, fall in in_hours if rise < span_h)
    seen = "some satellite of the orbit" if noun == "orbit" else "the satellite"
    chart = Chart(
        "contacts",
        "Contacts",
        f"A bar shows that {seen} is in view of a station.",
        Axis(HOURS, (0, span_h)),
        rows_axis(noun.capitalize(), names),
        is_wide=True,
        height_px=rows_height_px(len(names) + 1),
    )
    if len(spans) <= _MOST_BARS:
        return replace(chart, marks=[_bars(spans, 0.36, _IN_VIEW, "in view", 1)])
    note = (
        f"{len(spans):,} contacts are too many to draw, so shades give the time in view within"
        f" each {span_h / _SHARE_BINS:.3g} h."
    )
    return replace(chart, note=note, heat=_shares(spans, len(names), span_h))


def with_events(chart: Chart, history: History, is_live: bool) -> Chart:
    marks: list[Mark] = list(chart.marks)
    names = list(history.rows.names)
    if spans := [(row, *span) for row, own in sorted(history.faulty_h.items()) for span in own]:
        marks.append(_bars(spans, 0.48, ORANGE, "fault in force", 0.35))
    is_crowded = len(names) > 24 or len(history.transfers) > 150 * len(names)
    for kind, (name, colour, symbol, shift) in _TRANSFERS.items():
        found = [(h, row + shift) for (k, row, _), h in history.transfers.items() if k == kind]
        if found:
            hours, rows = zip(*found, strict=True)
            marks.append(Points(hours, rows, colour, name, symbol=symbol, size=8 - 4 * is_crowded))
    if history.rows.ground in history.faulty_h:
        names.append("ground")
    if is_live:
        now = [history.hours] * 2
        marks.append(Line(now, [-0.5, len(names) - 0.5], BLACK, "now", width=1.2, dashed=True))
    resolution_s = history.resolution_h * HOUR_S
    note = f"{chart.note} Transfers or faults within {resolution_s:,.0f} s may be drawn as one."
    return replace(chart, marks=marks, note=note, y=rows_axis(chart.y.title, names))


def _joined(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for row, start, end in sorted(spans):
        if joined and joined[-1][0] == row and start <= joined[-1][2]:
            joined[-1] = row, joined[-1][1], max(end, joined[-1][2])
        else:
            joined.append((row, start, end))
    return joined


def _bars(spans: Sequence[Span], reach: float, colour: str, name: str, opacity: float) -> Area:
    rows, starts, ends = np.reshape(spans, (-1, 3)).T
    gaps = np.full(len(rows), np.nan)
    x = np.column_stack([starts, ends, ends, starts, starts, gaps])
    y = rows[:, None] + reach * np.array([-1, -1, 1, 1, -1, np.nan])
    return Area(x.ravel(), y.ravel(), colour, name, opacity=opacity, outline=colour)


def _shares(spans: Sequence[Span], rows: int, span_h: float) -> Heat:
    edges_h = np.linspace(0, span_h, _SHARE_BINS + 1)
    table = np.array(spans)
    shares = np.zeros((rows, _SHARE_BINS))
    for own in np.split(table, np.flatnonzero(np.diff(table[:, 0])) + 1):
        # Hours in view so far, at each start and end.
        lengths_h = own[:, 2] - own[:, 1]
        totals_h = np.column_stack([lengths_h.cumsum() - lengths_h, lengths_h.cumsum()])
        so_far_h = np.interp(edges_h, own[:, 1:].ravel(), totals_h.ravel())
        shares[int(own[0, 0])] = 100 * np.diff(so_far_h) / np.diff(edges_h)
    return Heat(edges_h, shares, "In view (%)", 100, ("#FFFFFF", _IN_VIEW))
