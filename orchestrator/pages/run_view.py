"""One run as the report and the live view both see it."""

from pathlib import Path
from typing import Any

from fedorbit.names import plane_of

from ..records.reader import read_summary
from . import facts
from .chart import Chart
from .folder import GrowingTable, read_passes, read_scenario
from .history import History
from .replay import Replay
from .timeline import contact_chart, with_events
from .world import World


class RunView:
    def __init__(self, folder: Path, is_live: bool) -> None:
        """A live view's time axis covers the planned rounds, and a report's those that ran."""
        self.folder, self._is_live = folder, is_live
        self.summary = read_summary(folder)
        self.scenario = scenario = read_scenario(folder)
        rounds = scenario.rounds if is_live else self.summary["rounds_done"] or scenario.rounds
        self.history = History(folder, scenario, rounds)
        self.world = World(scenario)
        passes = read_passes(folder, scenario.start)
        spans = ((plane_of(satellite), rise_s, fall_s) for satellite, _, rise_s, fall_s in passes)
        self._contacts = contact_chart(spans, self.history.planes, rounds * scenario.round_s)
        self._links = GrowingTable(folder, "links")
        self._faults = GrowingTable(folder, "faults", is_optional=True)

    def advance(self, summary: dict[str, Any]) -> None:
        self.summary = summary
        self.history.advance(summary["rounds_done"])

    def replay(self, first_round: int, frames: int) -> Replay:
        """From a round that no earlier replay covered to the last that is committed."""
        done, round_s = self.history.rounds_done, self.scenario.round_s
        replay = Replay(self.world, first_round * round_s, done * round_s, frames)
        replay.add_links(self._links.rows_before(done))
        replay.add_faults(self._faults.rows_before(done))
        return replay

    def timeline(self) -> Chart:
        return with_events(self._contacts, self.history, self._is_live)

    def facts(self) -> dict[str, Any]:
        return {
            "name": self.folder.resolve().name,
            "description": facts.describe(self.scenario),
            "summary": self.summary,
            "headline": facts.headline(self.history, self.summary),
            "faults": facts.fault_table(self.history, self._is_live),
            "is_live": self._is_live,
        }
