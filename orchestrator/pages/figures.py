"""A run's figures of scores, loss, traffic, staleness, batteries and classes."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fedorbit.names import DOWNLINK, GROUND, ISL, LINKS, ONBOARD, plane_of
from fedorbit.scenario.schema import Scope

from ..records.schema import ShardRow
from ..records.tables import Table
from .chart import (
    BLUE,
    COLOURS,
    HOURS,
    Axis,
    Chart,
    Heat,
    Line,
    Mark,
    band,
    rows_axis,
    rows_height_px,
    series,
    style,
    titled,
)
from .history import History

GROUND_TRAFFIC = "Traffic to and from the ground (MB)"
SCOPES: dict[Scope, str] = {
    "personal": "each {}'s model on its own test data",
    "general": "the same models on all test data",
    "ground": "the ground's model on all test data",
}
_LINK_NAMES = {ISL: "ISL", ONBOARD: "on board"}
# More columns than this would be narrower than two pixels.
_MOST_COLUMNS, _MOST_PARTITION_CELLS = 500, 100_000


def accuracy_by_time(history: History) -> Chart:
    hours = [scoring.hours for scoring in history.scorings.values()]
    note = "; ".join(f"{scope}: {meaning}" for scope, meaning in SCOPES.items())
    note = f"{note.format(history.client_noun).capitalize()}."
    note += thinning(history.bin_rounds, "last scoring")
    if history.pacing == "rounds":
        note += " Rounds set the pace, so these times depend on round_s."
    marks = _by_scope(history, hours, history.span_h)
    return Chart(
        "accuracy", titled(history.score_name), note, _time(history), _score_axis(history), marks
    )


def accuracy_by_bytes(history: History) -> Chart:
    sent_mb = [scoring.ground_mb for scoring in history.scorings.values()]
    note = "The same scorings, against the sum of uplink, downlink and backhaul until then."
    x = Axis(GROUND_TRAFFIC, (0, history.ground_mb or 1))
    marks = _by_scope(history, sent_mb, history.ground_mb or 1)
    return Chart(
        "accuracy-by-bytes",
        f"{titled(history.score_name)} against bytes",
        note,
        x,
        _score_axis(history),
        marks,
    )


def accuracy_by_client(history: History) -> Chart:
    scorings, noun = list(history.scorings.values()), history.client_noun
    hours = [scoring.hours for scoring in scorings]
    clients = list(scorings[0].personal) if scorings else []
    percents = np.array([[each.personal[client] for each in scorings] for client in clients])
    note = f"Each {noun}'s model on its own test data."
    note += thinning(history.bin_rounds, "last scoring")
    marks: list[Mark]
    if len(history.clients) <= len(COLOURS):
        by_client = zip(map(int, clients), percents, strict=True)
        marks = [series(at, history.client_name(at), hours, own) for at, own in by_client]
    elif clients:
        worst, low, median, high, best = np.percentile(percents, [0, 25, 50, 75, 100], axis=0)
        marks = [
            series(0, f"median of {len(clients)}", hours, median),
            band(hours, worst, best, COLOURS[4], "worst to best"),
            band(hours, low, high, BLUE, "middle half"),
        ]
    else:
        marks = []
    return Chart(
        "orbits",
        f"{titled(history.score_name)} of each {noun}",
        note,
        _time(history),
        _score_axis(history),
        marks,
    )


def loss(history: History) -> Chart | None:
    if not history.losses:
        return None
    hours, losses = np.transpose(list(history.losses.values()))
    note = "The mean over the samples of the trainings that ended in a round."
    note += thinning(history.bin_rounds, "last")
    y = Axis("Loss", (min(0, losses.min()), 1.05 * max(losses.max(), 1e-9)))
    line = series(0, "loss", hours, losses)
    return Chart("loss", "Training loss", note, _time(history), y, [line], has_legend=False)


def traffic(history: History) -> Chart:
    hours = np.array([each.hours for each in history.bins.values()])
    marks = []
    for index, link in enumerate(LINKS):
        sent_mb = np.array([each.total_bytes[link] / 1e6 for each in history.bins.values()])
        if sent_mb.any():
            name = _LINK_NAMES.get(link, link)
            line = series(index, name, hours[sent_mb > 0], sent_mb[sent_mb > 0])
            # It often lies on the uplink's line.
            marks.append(replace(line, dashed=link == DOWNLINK))
    note = "Bytes that have arrived so far, by kind of link, on a logarithmic scale."
    y = Axis("Traffic (MB)")
    if marks:
        # Whole decades, so that the axis always has two ticks.
        decades = np.log10(np.concatenate([mark.y for mark in marks]))
        y = replace(
            y, log=True, range=(10 ** np.floor(decades.min()), 10 ** np.floor(decades.max() + 1))
        )
    return Chart("traffic", "Traffic", note, _time(history), y, marks)


def staleness(history: History) -> Chart:
    bins, rows = history.bins.values(), history.rows
    rounds = np.array([each.worst_staleness for each in bins], np.float64).T
    edges_h = [0, *(each.hours for each in bins)]
    heat = Heat(edges_h, rounds, "Staleness (rounds)", max(1, rounds.max()))
    note = (
        f"Rounds since the {history.client_noun}'s last upload that the ground merged was trained,"
        " or else since launch."
    )
    if rows.noun != history.client_noun:
        note += " Each orbit shows its stalest satellite."
    note += thinning(history.bin_rounds, "worst")
    y = rows_axis(rows.noun.capitalize(), rows.names)
    chart = Chart("staleness", "Staleness", note, _time(history), y, heat=heat, is_wide=True)
    return replace(chart, height_px=rows_height_px(len(rows.names)))


def batteries(history: History) -> Chart | None:
    known = [(b.hours, *b.charge_percent) for b in history.bins.values() if b.charge_percent]
    if not known:
        return None
    hours, lowest, mean = np.transpose(known)
    marks = [series(0, "mean", hours, mean), series(1, "lowest", hours, lowest)]
    note = "Charge of the satellites at the end of a round."
    return Chart(
        "batteries", "Batteries", note, _time(history), Axis("Charge (%)", (0, 100)), marks
    )


def class_figures(folder: Path, summary: dict[str, Any], history: History) -> list[Chart]:
    samples: defaultdict[str, list[int]] = defaultdict(list)
    classes: list[str] = []
    for row in Table(folder, ShardRow, summary).rows():
        samples[row.satellite].append(row.samples)
        if len(samples) == 1:
            classes.append(row.class_)
    charts = [_partition(samples, classes)]
    if recall := summary.get("recall"):
        models = sorted(recall, key=lambda name: (name != GROUND, len(name), name))
        percents = np.array([recall[model] for model in models], np.float64).T
        if not history.scenario.has_relays:
            names = {f"orbit-{at}": client for at, client in enumerate(history.clients)}
            models = [names.get(model, model) for model in models]
        note = "The share of each class in the test data that a model found at the last scoring."
        heat = Heat(np.arange(len(models) + 1) - 0.5, percents, "Recall (%)", 100)
        charts.append(_by_class("recall", "Recall by class", note, "Model", models, classes, heat))
    return charts


def _partition(samples: dict[str, list[int]], classes: list[str]) -> Chart:
    counts, owners, owner = np.array(list(samples.values()), np.float64), list(samples), "Satellite"
    note = "Training samples that each satellite holds."
    if len(owners) > _MOST_COLUMNS or counts.size > _MOST_PARTITION_CELLS:
        planes, firsts = np.unique([plane_of(name) for name in owners], return_index=True)
        counts, owners, owner = np.add.reduceat(counts, firsts), [*map(str, planes)], "Orbit"
        note = "Training samples, summed over each orbit: the satellites are too many to draw."
    heat = Heat(np.arange(len(owners) + 1) - 0.5, counts.T, "Samples", max(1, counts.max()))
    return _by_class("partition", f"Classes by {owner.lower()}", note, owner, owners, classes, heat)


def _by_class(
    key: str, title: str, note: str, x_title: str, columns: list[str], rows: list[str], heat: Heat
) -> Chart:
    x = Axis(
        x_title, (-0.5, len(columns) - 0.5), columns, most_ticks=21 if len(columns) <= 21 else 15
    )
    y = Axis("Class", (len(rows) - 0.5, -0.5), rows, most_ticks=50)
    height_px = min(760, 120 + 22 * len(rows))
    return Chart(key, title, note, x, y, heat=heat, is_wide=len(columns) > 10, height_px=height_px)


def _by_scope(history: History, x: list[float], reach: float) -> list[Mark]:
    """The ground's line begins once its model has been trained."""
    marks: list[Mark] = []
    for index, scope in enumerate(SCOPES):
        percents = np.array([each.accuracy[scope] for each in history.scorings.values()], float)
        if (is_known := ~np.isnan(percents)).any():
            marks.append(series(index, scope, np.array(x)[is_known], percents[is_known]))
        if least := history.scenario.evaluation.target.get(scope):
            level = Line([0, reach], [least] * 2, style(index)[0], f"{scope} target")
            marks.append(replace(level, width=1, dashed=True))
    return marks


def _score_axis(history: History) -> Axis:
    return Axis(f"{titled(history.score_name)} (%)", (0, 100))


def _time(history: History) -> Axis:
    return Axis(HOURS, (0, history.span_h))


def thinning(rounds: int, what: str) -> str:
    return f" The {what} in each {rounds} rounds is drawn." if rounds > 1 else ""
