"""Cheap runs for the simulator's tests, and their tables as typed rows."""

from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from fedorbit.orchestrator.api import resume, run
from support import read_table

PLUGINS = Path(__file__).with_name("plugins")
CHEAP = {
    "model.name": str(PLUGINS / "small_model.py"),
    "data.image_size": 4,
    "data.alpha": 100,
    "data.options": {"samples": 100, "classes": 3},
    "evaluation": {"every": 10_000, "last_rounds": 1},
    "links.forecast_s": 12_000,
}
# One polar plane over a polar station, which sees a satellite about every 24 minutes.
POLE = {
    "constellation": {"planes": 1, "per_plane": 4, "inclination_deg": 90},
    "ground.stations": [{"name": "pole", "lat_deg": 89, "lon_deg": 0}],
}
_TEXT = ("subject", "station", "detail", "hop_times_s", "reason")


class Run:
    def __init__(self, result):
        self.folder, self.summary, self.rounds = result.folder, result.summary, result.rounds
        self._tables = {}

    def rows(self, table, **cells):
        if table not in self._tables:
            self._tables[table] = [
                {key: _typed(key, text) for key, text in row.items()}
                for row in read_table(self.folder, table)
            ]
        found = (row for row in self._tables[table] if cells.items() <= row.items())
        return [SimpleNamespace(**row) for row in found]

    def times_s(self, event, **cells):
        return [row.time_s for row in self.rows("events", event=event, **cells)]

    @cached_property
    def samples(self):
        """By satellite."""
        counts = {}
        for row in self.rows("partition"):
            counts[row.satellite] = counts.get(row.satellite, 0) + row.samples
        return counts


def _typed(key, text):
    try:
        return text if key in _TEXT else float(text)
    except ValueError:
        return text


@contextmanager
def without_overheads():
    """The report, the list of torch's requirements and waits for the disk outweigh such a run."""
    with (
        patch("fedorbit.orchestrator.engine.running.write_report"),
        patch("fedorbit.plugin_imports._add_library"),
        patch("os.fsync", lambda file: None),
    ):
        yield


def simulate(folder, keys, **options):
    with without_overheads():
        return Run(run("demo", CHEAP | keys, out=folder, **{"in_process": True} | options))


def extend(folder, rounds):
    with without_overheads():
        return Run(resume(folder, {"rounds": rounds}, in_process=True))
