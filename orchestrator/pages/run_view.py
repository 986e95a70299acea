"""One run as the report and the live view both see it."""

from pathlib import Path
from typing import Any

from ..records.reader import read_scenario, read_summary
from ..records.schema import FaultRow, LinkRow, PassRow
from ..records.tables import Table
from . import facts
from .chart import Chart
from .history import History
from .replay import Replay
from .timeline import contact_chart, with_events
from .world import World


class RunView:
    def __init__(self, folder: Path, is_live: bool) -> None:
        """A live view's time axis covers the planned rounds, and a report's those that ran."""
        self.folder, self._is_live = folder, is_live
        self.summary = summary = read_summary(folder)
        self.scenario = scenario = read_scenario(folder)
        rounds = scenario.rounds if is_live else summary["rounds_done"] or scenario.rounds
        self.history = History(folder, summary, scenario, rounds)
        self.world = None if scenario.links.plan else World(scenario)
        """A plan file has no positions, and so no map."""
        rows = self.history.rows
        passes = Table(folder, PassRow, summary).rows()
        spans = ((rows.of_node[each.satellite], *each.span_s(scenario.start)) for each in passes)
        self._contacts = contact_chart(spans, rows.noun, rows.names, rounds * scenario.round_s)
        self._links = Table(folder, LinkRow, summary)
        self._faults = Table(folder, FaultRow, summary)

    def advance(self, summary: dict[str, Any]) -> None:
        self.summary = summary
        self.history.advance(summary["rounds_done"])

    def replay(self, first_round: int, most_frames: int, most_places: int) -> dict[str, Any] | None:
        """From a round that no earlier replay covered to the last that is committed."""
        if self.world is None:
            return None
        done, round_s = self.history.rounds_done, self.scenario.round_s
        frames = min(most_frames, most_places // self.world.frame_size)
        replay = Replay(self.world, first_round * round_s, done * round_s, frames)
        replay.add_links(self._links.rows(done))
        replay.add_faults(self._faults.rows(done))
        return replay.as_json()

    def timeline(self) -> Chart:
        return with_events(self._contacts, self.history, self._is_live)

    def facts(self) -> dict[str, Any]:
        return {
            "name": self.folder.resolve().name,
            "description": facts.describe(self.history),
            "summary": self.summary,
            "headline": facts.headline(self.history, self.summary),
            "faults": facts.fault_table(self.history, self._is_live),
            "is_live": self._is_live,
        }
