"""A sweep's results: a row for each cell, and means over seeds."""

import io
import math
import re
import statistics
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rich.cells import cell_len, set_cell_size
from scipy.special import stdtrit

from fedorbit.names import BACKHAUL, DOWNLINK, ISL, UPLINK

from ..records.schema import write_rows
from ..records.seeds import (
    TARGET_COLUMNS,
    TARGET_NOTE,
    accuracy_over_seeds,
    amount,
    pace_note,
    spread,
    target_over_seeds,
)
from .cells import Cell
from .grid import MEASURES, RESULT_COLUMNS, SCOPES, Grid

Lines = list[list[str]]
"""A table's head, then its rows."""
_BySeed = dict[int, dict[str, Any]]

_COSTS: dict[str, Callable[[Mapping[str, Any]], float]] = {
    "samples, M": lambda summary: summary["samples_trained"] / 1e6,
    "radio, MB": lambda summary: (summary["bytes"][UPLINK] + summary["bytes"][DOWNLINK]) / 1e6,
    "backhaul, MB": lambda summary: summary["bytes"][BACKHAUL] / 1e6,
    "ISL, MB": lambda summary: summary["bytes"][ISL] / 1e6,
}
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    **{character: f"${character}$" for character in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "Δ": r"$\Delta$",
    "†": r"$\dagger$",
}
DIFFERENCES_NOTE = (
    "Differences from the baseline, paired by seed. † marks a mean whose 95% interval (Student's t)"
    " excludes zero."
)


def tidy_csv(grid: Grid, cells: Sequence[Cell]) -> str:
    rows = []
    for cell in cells:
        row: dict[str, object] = {"seed": cell.point.scenario.seed, "status": cell.status}
        row["error"] = cell.error
        if cell.folder and (summary := cell.summary):
            row |= summary["accuracy"] | {f"{k}_bytes": n for k, n in summary["bytes"].items()}
            row |= {key: summary[key] for key in MEASURES if key in summary}
            row["merged_updates"] = summary["merged_updates"]
            row["dropped_updates"] = _dropped(summary)
            row |= {f"to_target_{key}": n for key, n in (summary["to_target"] or {}).items()}
            row["folder"] = cell.folder.as_posix()
        rows.append(row | cell.point.labels)
    text = io.StringIO()
    columns = [*grid.axes, *RESULT_COLUMNS]
    write_rows(text, [columns, *([row.get(column) for column in columns] for row in rows)])
    return text.getvalue()


def means(grid: Grid, cells: Sequence[Cell]) -> Lines:
    """Mean ± sample deviation over finished seeds, with any reference figures beside them."""
    referred = [s for s in SCOPES if any(s in figures for _, figures in grid.reference)]
    theirs = [f"{grid.reference_name}: {scope}" for scope in referred]
    # A reference's `personal` can be read as either of our first two, so it follows them.
    costs = dict(_COSTS)
    if any(cell.summary and _dropped(cell.summary) for cell in cells):
        costs["updates dropped, %"] = _dropped_percent
    seeking = Counter(_labels(cell) for cell in cells if cell.point.scenario.evaluation.target)
    lines = [[*grid.axes, "seeds", *SCOPES[:2], *theirs, *SCOPES[2:], *costs]]
    lines[0] += TARGET_COLUMNS if seeking else ()
    for labels, by_seed in _groups(cells).items():
        runs = list(by_seed.values())
        ours = [accuracy_over_seeds(runs, scope) for scope in SCOPES]
        place = dict(zip(grid.axes, labels, strict=True)).items()
        known = next((figures for at, figures in grid.reference if at.items() <= place), {})
        given = [f"{known[scope]:.1f}" if scope in known else "" for scope in referred]
        spent = [
            amount(statistics.fmean(map(cost, runs))) if runs else "" for cost in costs.values()
        ]
        spent += target_over_seeds(runs, seeking[labels]) if seeking else ()
        lines.append([*labels, str(len(runs)), *ours[:2], *given, *ours[2:], *spent])
    return lines


def target_notes(cells: Sequence[Cell]) -> list[str]:
    """What stands under the means, if they have times to a target."""
    seeking = [cell for cell in cells if cell.point.scenario.evaluation.target]
    pace = pace_note([cell.summary for cell in seeking if cell.summary])
    return [note for note in (TARGET_NOTE, pace) if note and seeking]


def differences(grid: Grid, cells: Sequence[Cell]) -> Lines:
    """Each row against the row that has the baseline's labels, and otherwise its own."""
    lines = [[*grid.axes, "seeds", *(f"Δ {scope}" for scope in SCOPES)]]
    groups = _groups(cells)
    for labels, runs in groups.items():
        base = tuple(
            grid.baseline.get(a, label) for a, label in zip(grid.axes, labels, strict=True)
        )
        if base == labels or base not in groups:
            continue
        pairs = [(run, groups[base][seed]) for seed, run in runs.items() if seed in groups[base]]
        changes = [_changes(pairs, scope) for scope in SCOPES]
        marked = [spread(each, "+") + (" †" if _exceeds_noise(each) else "") for each in changes]
        lines.append([*labels, str(len(pairs)), *marked])
    return lines


def _groups(cells: Sequence[Cell]) -> dict[tuple[str, ...], _BySeed]:
    groups: dict[tuple[str, ...], _BySeed] = {}
    for cell in cells:
        runs = groups.setdefault(_labels(cell), {})
        if cell.summary:
            runs[cell.point.scenario.seed] = cell.summary
    return groups


def _labels(cell: Cell) -> tuple[str, ...]:
    return tuple(cell.point.labels.values())


def _changes(pairs: Sequence[tuple[dict[str, Any], dict[str, Any]]], scope: str) -> list[float]:
    """None at all, if any of the models is untrained."""
    percents = [(ours["accuracy"][scope], base["accuracy"][scope]) for ours, base in pairs]
    return [] if any(None in pair for pair in percents) else [a - b for a, b in percents]


def _dropped(summary: Mapping[str, Any]) -> int:
    return sum(summary["dropped_updates"].values())


def _dropped_percent(summary: Mapping[str, Any]) -> float:
    return 100 * _dropped(summary) / max(1, _dropped(summary) + int(summary["merged_updates"]))


def _exceeds_noise(changes: Sequence[float]) -> bool:
    if len(changes) < 2:
        return False
    error = statistics.stdev(changes) / math.sqrt(len(changes))
    return bool(abs(statistics.fmean(changes)) > stdtrit(len(changes) - 1, 0.975) * error)


def as_markdown(lines: Lines) -> str:
    def escaped(text: str) -> str:
        # An underscore within a word is plain already.
        return re.sub(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))

    rows = [[escaped(cell) for cell in line] for line in lines]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(set_cell_size, row, widths))} |\n" for row in rows)


def as_latex(lines: Lines, label_columns: int) -> str:
    table = str.maketrans(_LATEX)
    head, *rows = (
        " & ".join(" ".join(cell.split()).translate(table) for cell in line) + r" \\"
        for line in lines
    )
    alignment = "l" * label_columns + "r" * (len(lines[0]) - label_columns)
    body = [r"\hline", head, r"\hline", *rows, r"\hline"]
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *body, r"\end{tabular}", ""])
