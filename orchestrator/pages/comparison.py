"""Several runs side by side, with bands over seeds."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from fedorbit.names import ISL

from ..records.reader import read_scenario, read_scenario_keys, read_summary, reading
from ..records.seeds import (
    TARGET_COLUMNS,
    TARGET_NOTE,
    accuracy_over_seeds,
    amount,
    pace_note,
    target_over_seeds,
)
from ..records.totals import ground_bytes
from .chart import HOURS, Axis, Chart, Mark, band, series, shortened
from .facts import counted
from .figures import GROUND_TRAFFIC, thinning
from .groups import Group
from .history import History, Scoring
from .rendering import render_page
from .report import Report

_MOST_PANELS, _MOST_CURVES = 12, 16
_SCOPES = ("personal", "redrawn", "spread", "general", "ground")
_COSTS: dict[str, Callable[[dict[str, Any]], float]] = {
    "samples (M)": lambda summary: summary["samples_trained"] / 1e6,
    "ground (MB)": lambda summary: ground_bytes(summary["bytes"]) / 1e6,
    "ISL (MB)": lambda summary: summary["bytes"][ISL] / 1e6,
}
_FIGURES = (
    ("personal", "Personal {}", "personal", False),
    ("personal-by-bytes", "Personal {} against bytes", "personal", True),
    ("general", "General {}", "general", False),
    ("spread", "Best client minus worst", "spread", False),
)


@dataclass(frozen=True)
class _Curve:
    name: str
    index: int
    """Chooses the colour, which a name keeps in every panel."""
    scorings: list[list[Scoring]]
    """For each seed, at the times that all seeds reached."""
    bin_rounds: int


def comparison_report(name: str, groups: Sequence[Group], unfinished_cells: int = 0) -> Report:
    summaries = [[_summary(folder) for folder in group.folders] for group in groups]
    names = list(dict.fromkeys(group.name for group in groups))
    panels = list(dict.fromkeys(group.panel for group in groups))
    drawn: dict[str, list[Chart]] = {}
    scores = sorted({summary["score"] for own in summaries for summary in own})
    for number, panel in enumerate(panels[:_MOST_PANELS], 1):
        own = [group for group in groups if group.panel == panel][:_MOST_CURVES]
        curves = [_curve(group, names.index(group.name)) for group in own]
        suffix = re.sub(r"[^a-z0-9.]+", "-", f" {number} {panel.lower()}")[:80].rstrip("-")
        drawn[panel] = _charts(curves, suffix if len(panels) > 1 else "", " or ".join(scores))

    every = [summary for own in summaries for summary in own]
    notices = []
    if unfinished_cells:
        notices.append(f"Left out: {counted(unfinished_cells, 'cell')} that did not finish.")
    if stopped := sum(summary["status"] != "finished" for summary in every):
        notices.append(f"Not finished, and shown as far as committed: {counted(stopped, 'run')}.")
    if len(panels) > _MOST_PANELS or len(names) > _MOST_CURVES:
        notices.append(
            f"Figures show at most {_MOST_PANELS} panels of {_MOST_CURVES} curves; the table has"
            " every row."
        )
    if len(scores) > 1:
        notices.append(f"These runs have different scores: {', '.join(scores)}.")
    notices += filter(None, [pace_note(every)])
    columns = ["seeds", *(f"{scope} (%)" for scope in _SCOPES), *_COSTS]
    rows = [(group, _cells(own)) for group, own in zip(groups, summaries, strict=True)]
    if has_target := any(summary["has_target"] for summary in every):
        columns += TARGET_COLUMNS
        for (group, cells), runs in zip(rows, summaries, strict=True):
            seeds = len(runs) + group.unfinished if runs[0]["has_target"] else 0
            cells += target_over_seeds(runs, seeds)
    charts = [chart for own in drawn.values() for chart in own]
    html = render_page(
        "comparison.html",
        charts,
        name=name,
        description=f"{counted(len(every), 'run')} in {counted(len(groups), 'group')}",
        notices=notices,
        columns=columns,
        rows=rows,
        target_note=TARGET_NOTE if has_target else "",
        panels=drawn,
        assumptions=_assumptions(every),
        runs=len(every),
    )
    return Report(html, charts)


def _summary(folder: Path) -> dict[str, Any]:
    with reading(folder):
        summary = read_summary(folder)
        costs = [cost(summary) for cost in _COSTS.values()]
        has_target = bool(read_scenario_keys(folder)["evaluation"].get("target"))
        kept = {key: summary[key] for key in ("status", "accuracy", "assumptions")}
        kept |= {key: summary[key] for key in ("pacing", "to_target") if key in summary}
        return kept | {
            "score": summary.get("score", "accuracy"),
            "costs": costs,
            "has_target": has_target,
        }


def _assumptions(summaries: Sequence[dict[str, Any]]) -> dict[str, int]:
    """How many runs made each. Those that differ only in a decimal number count as one."""
    alike = defaultdict(list)
    for summary in summaries:
        for line in summary["assumptions"]:
            alike[re.sub(r"\d+\.\d+", "…", line)].append(line)
    return {blank if len(set(own)) > 1 else own[0]: len(own) for blank, own in alike.items()}


def _curve(group: Group, index: int) -> _Curve:
    by_seed, summaries = [], [read_summary(folder) for folder in group.folders]
    # Seeds that stop at a target end at different times, and their bins must be the same.
    rounds = min(summary["rounds_done"] for summary in summaries)
    for folder, summary in zip(group.folders, summaries, strict=True):
        with reading(folder):
            history = History(folder, summary, read_scenario(folder), rounds)
            history.advance(rounds)
        by_seed.append(list(history.scorings.values()))
    reached = reduce(set.intersection, ({each.hours for each in own} for own in by_seed))
    shared = [[each for each in own if each.hours in reached] for own in by_seed]
    return _Curve(group.name, index, shared, history.bin_rounds)


def _charts(curves: Sequence[_Curve], suffix: str, score_name: str) -> list[Chart]:
    charts = []
    for key, title, scope, is_by_bytes in _FIGURES:
        bands: list[Mark] = []
        lines: list[Mark] = []
        reach = 0.0
        for curve in curves:
            seeds = curve.scorings
            x = np.mean(
                [[s.ground_mb if is_by_bytes else s.hours for s in own] for own in seeds], 0
            )
            percents = np.array([[each.accuracy[scope] for each in own] for own in seeds])
            mean, reach = percents.mean(axis=0), x.max(initial=reach)
            lines.append(series(curve.index, shortened(curve.name, 48), x, mean))
            if len(seeds) > 1:
                deviation = percents.std(axis=0, ddof=1)
                bands.append(band(x, mean - deviation, mean + deviation, lines[-1].colour))
        note = "Lines are means over seeds, and bands one sample deviation each way." * bool(bands)
        note += thinning(max(curve.bin_rounds for curve in curves), "last scoring")
        x_axis = Axis(GROUND_TRAFFIC if is_by_bytes else HOURS, (0, reach or 1))
        y_title = (
            "Spread (points)" if scope == "spread" else f"{scope.capitalize()} {score_name} (%)"
        )
        y_axis = Axis(y_title, (0, 100))
        charts.append(
            Chart(key + suffix, title.format(score_name), note, x_axis, y_axis, bands + lines)
        )
    return charts


def _cells(summaries: Sequence[dict[str, Any]]) -> list[str]:
    cells = [str(len(summaries)), *(accuracy_over_seeds(summaries, s) or "–" for s in _SCOPES)]
    costs = np.mean([each["costs"] for each in summaries], axis=0)
    return cells + [amount(cost) for cost in costs]
