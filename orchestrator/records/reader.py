"""Reading a run folder."""

import csv
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fedorbit.errors import InputError, suggest
from fedorbit.scenario.yaml_text import read_yaml_mapping

from .schema import COLUMNS, FORMAT_VERSION, GROWING_TABLES, TABLES
from .tables import Table

if TYPE_CHECKING:
    from fedorbit.scenario.schema import Scenario

SCENARIO_FILE = "scenario.yaml"


@dataclass(frozen=True)
class RunResult:
    folder: Path
    summary: dict[str, Any]
    """What `summary.json` holds."""
    rounds: list[dict[str, Any]]
    """The lines of `rounds.jsonl`."""

    @property
    def accuracy(self) -> dict[str, Any]:
        """personal, spread, general, ground and redrawn, in percent. ground may be None."""
        return dict(self.summary["accuracy"])

    def table(self, name: str) -> list[dict[str, Any]]:
        """Committed rows, as `pandas.DataFrame` takes them: `rounds`, `scores`, or a CSV's stem."""
        if name == "rounds":
            plain = (
                {k: v for k, v in line.items() if not isinstance(v, dict)} for line in self.rounds
            )
            return [
                row | line.get("accuracy", {}) for row, line in zip(plain, self.rounds, strict=True)
            ]
        if name == "scores":
            return [
                {"round": line["round"], "client": int(client), "personal": percent}
                | {"general": line["orbits"]["general"][client]}
                for line in self.rounds
                for client, percent in line.get("orbits", {}).get("personal", {}).items()
            ]
        if name not in TABLES:
            raise InputError(
                f"there is no table {name!r}; {suggest(name, ['rounds', 'scores', *TABLES])}"
            )
        with reading(self.folder):
            done = len(self.rounds) if name in GROWING_TABLES else None
            rows = Table(self.folder, TABLES[name], self.summary).rows(done)
            return [dict(zip(COLUMNS[name], row, strict=True)) for row in rows]


def open_run(folder: str | Path) -> RunResult:
    folder = Path(folder)
    summary = read_summary(folder)
    with reading(folder):
        lines = (folder / "rounds.jsonl").read_bytes().splitlines()[: summary["rounds_done"]]
        return RunResult(folder, summary, [json.loads(line) for line in lines])


def read_summary(folder: Path) -> dict[str, Any]:
    with reading(folder):
        summary: dict[str, Any] = json.loads((folder / "summary.json").read_bytes())
        if summary["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a newer fedorbit; upgrade to open it")
    return summary


def read_scenario(folder: Path) -> "Scenario":
    """Imports none of the run's plug-ins: the folder may be someone else's."""
    # Here, since it takes longer to import than a summary takes to read.
    from fedorbit.scenario.loading import load_without_plugins

    return load_without_plugins(folder / SCENARIO_FILE)


def read_scenario_keys(folder: Path) -> dict[str, Any]:
    """As they were written, with no defaults filled in and no other file read."""
    return read_yaml_mapping(folder / SCENARIO_FILE)


def read_scenario_text(folder: Path) -> str:
    return (folder / SCENARIO_FILE).read_text(encoding="utf-8-sig")


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Turns whatever a damaged or missing file raises into a message that names the folder."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, csv.Error) as error:
        cause = f"no {error}" if isinstance(error, KeyError) else str(error)
        raise _not_a_run(folder, cause) from error


def _not_a_run(folder: Path, cause: str) -> InputError:
    if not folder.exists():
        cause = "there is no such folder"
    elif not (folder / "summary.json").exists():
        inside = [path.parent for path in folder.glob("*/summary.json")]
        cause = "it has no summary.json"
        if inside:
            cause = f"give one of those in it, such as {max(inside, key=os.path.getmtime)}"
    return InputError(f"{folder} is not a whole run folder: {cause}")
