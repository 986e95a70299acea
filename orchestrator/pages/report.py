"""A run's `report.html`."""

import base64
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image

from ..records.files import replace_file
from ..records.mask_picture import IGNORED_COLOUR, MODEL_KEY, class_colours
from ..records.reader import read_scenario_text, reading
from ..records.schema import PICTURE, ShardRow
from ..records.tables import Table
from . import facts, figures
from .chart import Chart
from .rendering import render_page
from .run_view import RunView

REPORT = "report.html"
_MOST_PLACES, _MOST_FRAMES, _FINEST_STEP_S = 100_000, 3000, 30


@dataclass(frozen=True)
class Report:
    html: str
    figures: list[Chart] = field(repr=False)
    """As they go on paper."""


def write_report(folder: Path) -> Path:
    """Of the rounds that are committed, whether or not the run is over."""
    replace_file(folder / REPORT, run_report(folder).html)
    return folder / REPORT


def run_report(folder: Path) -> Report:
    with reading(folder):
        view = RunView(folder, is_live=False)
        view.advance(view.summary)
        history = view.history
        charts = [view.timeline()]
        if history.scorings:
            charts += [figures.accuracy_by_time(history), figures.accuracy_by_bytes(history)]
            charts.append(figures.accuracy_by_client(history))
        charts += filter(None, [figures.loss(history)])
        if history.rounds_done:
            charts += [figures.traffic(history), figures.staleness(history)]
            charts += filter(None, [figures.batteries(history)])
        charts += reversed(figures.class_figures(folder, view.summary, history))
        replay = view.replay(0, _frame_count(view), _MOST_PLACES)
        context: dict[str, Any] = view.facts() | {
            "picture": _picture(view),
            "scenario_text": read_scenario_text(folder),
            "messages": facts.listed(history.message_bytes, facts.size),
            "untested": [*map(history.client_name, view.summary["orbits_without_test_data"])],
        }
        maps = [view.world.chart()] if view.world else []
        html = render_page("report.html", [*maps, *charts], {"replay": replay}, **context)
        return Report(html, [view.world.still_chart(), *charts] if view.world else charts)


def _picture(view: RunView) -> dict[str, Any] | None:
    if not (path := view.folder / PICTURE).is_file():
        return None
    with Image.open(path, formats=["PNG"]) as picture:
        model = picture.info.get(MODEL_KEY, "")
    names = list(
        dict.fromkeys(row.class_ for row in Table(view.folder, ShardRow, view.summary).rows())
    )
    key = [*zip(names, class_colours(len(names)), strict=True), ("ignored", IGNORED_COLOUR)]
    return {"base64": base64.b64encode(path.read_bytes()).decode(), "model": model, "key": key}


def _frame_count(view: RunView) -> int:
    span_s = view.history.rounds_done * view.scenario.round_s
    finest = max(math.ceil(span_s / _FINEST_STEP_S), view.history.rounds_done)
    return min(finest, _MOST_FRAMES)
