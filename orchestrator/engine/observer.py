"""Hearing how a run goes."""

from pathlib import Path

from fedorbit.scenario.schema import Scenario

from ..records.schema import RoundRecord


class Observer:
    """This one keeps quiet."""

    def say(self, line: str) -> None:
        """A note from preparing the data, or on a fault or an accident."""

    def launched(self, scenario: Scenario, folder: Path, processes: int) -> None:
        """`processes` is 0 for a run in one process."""

    def committed(self, record: RoundRecord) -> None:
        """A round is on disk."""
