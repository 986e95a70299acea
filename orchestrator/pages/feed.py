"""What the live view shows, kept current within a small share of one core."""

import json
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..records.reader import read_summary, reading
from . import figures
from .chart import COLOURS, Chart
from .for_browser import as_plotly
from .rendering import render, render_page
from .run_view import RunView

# Of one core.
_FRUGAL_SHARE, _PACED_SHARE = 0.005, 0.2
_FRUGAL_WAIT_S, _LONGEST_WAIT_S = 1.5, 30
_MOST_PLACES, _MOST_FRAMES = 20_000, 60


class Feed:
    """Every open page shares one."""

    def __init__(self, folder: Path, paced: bool) -> None:
        self._folder, self._paced = folder, paced
        self._share = _PACED_SHARE if paced else _FRUGAL_SHARE
        self._lock = threading.Lock()
        self._replay: dict[str, Any] | None = None
        self._update = ""
        with reading(folder):
            self._view = RunView(folder, is_live=True)
            self._advance(self._view.summary)

    def page(self) -> str:
        with self._lock, reading(self._folder):
            self._advance(read_summary(self._folder))
            charts = [world.chart()] if (world := self._view.world) else []
            charts += self._charts()
            data = {"replay": self._replay, "paced": self._paced}
            return render_page("live.html", charts, data, **self._view.facts())

    def update(self) -> tuple[str, float]:
        """One line of JSON, the same object while nothing changes; and how long to wait after."""
        with self._lock, reading(self._folder):
            began_s = time.thread_time()
            self._advance(read_summary(self._folder))
            if self._update:
                return self._update, 0
            facts = self._view.facts()
            update = {
                "status": self._view.summary["status"],
                "replay": self._replay,
                "charts": [as_plotly(chart) for chart in self._charts()],
                "parts": {part: render(f"{part}.html", **facts) for part in ("headline", "faults")},
            }
            self._update = json.dumps(update, separators=(",", ":"))
            spent_s = time.thread_time() - began_s
            # The page, too, pays for each update, even one that it does not draw.
            least_s = 0 if self._paced else _FRUGAL_WAIT_S
            return self._update, min(max(spent_s / self._share, least_s), _LONGEST_WAIT_S)

    def _advance(self, summary: dict[str, Any]) -> None:
        view, done = self._view, summary["rounds_done"]
        is_new_round = done > view.history.rounds_done or not self._replay
        if summary != view.summary:
            self._update = ""
        view.advance(summary)
        if is_new_round:
            frames = _MOST_FRAMES if self._paced and done else 1
            self._replay = view.replay(max(done - 1, 0), frames, _MOST_PLACES)

    def _charts(self) -> list[Chart]:
        history = self._view.history
        orbits = figures.accuracy_by_client(history)
        # Where each orbit has a line, the map beside it has their legend.
        if (
            self._view.world
            and history.scenario.has_relays
            and len(history.clients) <= len(COLOURS)
        ):
            orbits = replace(orbits, has_legend=False)
        return [orbits, figures.traffic(history), self._view.timeline()]
