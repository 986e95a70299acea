"""Hearing how a run goes."""

from pathlib import Path
from typing import TYPE_CHECKING

from fedorbit.scenario.schema import Scenario

if TYPE_CHECKING:
    from .outcome import RoundOutcome


class Observer:
    """This one keeps quiet."""

    def say(self, line: str) -> None:
        """A note from preparing the data, or on a fault or an accident."""

    def launched(self, scenario: Scenario, folder: Path, processes: int) -> None:
        """`processes` is 0 for a run in one process."""

    def committed(self, outcome: "RoundOutcome") -> None:
        """A round is on disk."""
