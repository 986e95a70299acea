"""A sweep's cells: what identifies one, and what is known of it."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fedorbit.data.prepare import prepare_dataset
from fedorbit.errors import InputError
from fedorbit.scenario.loading import plugin_files
from fedorbit.scenario.schema import Scenario

from ..results import open_run
from .grid import Point


@dataclass
class Cell:
    point: Point
    key: str = ""
    """Names its run folder; empty if its inputs cannot be read."""
    summary: dict[str, Any] | None = None
    """Of its finished run."""
    error: str = ""

    @property
    def status(self) -> str:
        return "finished" if self.summary else "failed" if self.error else "pending"

    def look_for_result(self, cells_folder: Path) -> None:
        with suppress(InputError):
            summary = open_run(cells_folder / self.key).summary
            if summary["status"] == "finished":
                self.summary = summary


def identify(points: Sequence[Point], say: Callable[[str], None]) -> list[Cell]:
    """Prepares each data set once, since its content is part of a cell's key."""
    digests: dict[str, str | InputError] = {}
    cells = []
    for point in points:
        data = point.scenario.data
        source = data.model_dump_json(exclude={"partition", "alpha"})
        try:
            if source not in digests:
                digests[source] = prepare_dataset(data, say).digest
        except InputError as error:
            digests[source] = error
        digest = digests[source]
        if isinstance(digest, InputError):
            cells.append(Cell(point, error=str(digest)))
        else:
            cells.append(Cell(point, _key(point.scenario, digest)))
    return cells


def _key(scenario: Scenario, dataset_digest: str) -> str:
    """Files count by content, so that a sweep can move to another folder."""
    identity = scenario.model_dump(mode="json")
    identity["data"]["path"] = dataset_digest
    for section, path in plugin_files(scenario).items():
        try:
            identity[section]["name"] = hashlib.sha256(path.read_bytes()).hexdigest()
        except OSError as error:
            raise InputError(f"{section}.name: cannot read {path}: {error.strerror}") from error
    text = json.dumps([version("fedorbit"), identity], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
