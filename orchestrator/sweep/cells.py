"""A sweep's cells: what identifies one, and what is known of it."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fedorbit.errors import InputError
from fedorbit.plugin_imports import Imports
from fedorbit.scenario.loading import plugin_names, plugin_sources, scenario_imports
from fedorbit.scenario.schema import Scenario
from fedorbit.training.pretrained import weights_digest

from ..records.reader import open_run
from .cell_folders import runs_of_cell
from .code import own_source_digest
from .data_identity import DataIdentity
from .grid import Point


@dataclass(frozen=True)
class Job:
    """A run, with its inputs as they were when the sweep began."""

    scenario: Scenario
    data: DataIdentity
    sources: dict[str, bytes]
    imports: Imports
    own_source: str
    """The digest of fedorbit's."""
    device: str

    @property
    def weights_digest(self) -> str | None:
        weights = self.scenario.model.weights
        return weights and weights_digest(weights)

    @cached_property
    def folder(self) -> Path:
        """Below the sweep's. Files count by content, so that a sweep's inputs may move."""
        scenario = self.scenario
        for section, source in self.sources.items():
            scenario = scenario.with_keys(section, name=hashlib.sha256(source).hexdigest())
        identity = scenario.model_dump(mode="json")
        # The digest of the elements or the plan stays, beside the keys that select from them.
        identity["constellation"].pop("elements", None)
        identity["links"].pop("plan")
        identity["data"] |= {"path": self.data.digest, "locations": self.data.groups}
        identity["model"]["weights"] = self.weights_digest
        code = [version("fedorbit"), self.own_source, asdict(self.imports)]
        text = json.dumps([code, self.device, identity], sort_keys=True)
        return Path("cells", hashlib.sha256(text.encode()).hexdigest()[:16])


@dataclass
class Cell:
    point: Point
    job: Job | None = None
    """None if its data cannot be read."""
    summary: dict[str, Any] | None = None
    """Of its finished run."""
    folder: Path | None = None
    """Of that run, below the sweep's."""
    error: str = ""

    @property
    def status(self) -> str:
        return "finished" if self.summary else "failed" if self.error else "pending"

    def look_for_result(self, out: Path) -> None:
        """`out` is the sweep's folder."""
        scenario = self.point.scenario
        for folder in runs_of_cell(out / self.job.folder, scenario) if self.job else ():
            with suppress(InputError):
                summary = open_run(folder).summary
                has_stopped = scenario.evaluation.stop_at_target and summary["to_target"]
                is_whole = has_stopped or summary["rounds_done"] == scenario.rounds
                if summary["status"] == "finished" and is_whole:
                    self.summary, self.folder = summary, folder.relative_to(out)
                    return


def identify(
    points: Sequence[Point], say: Callable[[str], None], device: str = "cpu"
) -> list[Cell]:
    """Prepares each data set once, since its content is part of a cell's key."""
    identities: dict[tuple[str, bool], DataIdentity | InputError] = {}
    code: dict[tuple[str, ...], tuple[dict[str, bytes], Imports]] = {}
    own_source = own_source_digest()
    cells = []
    for point in points:
        data = point.scenario.data
        source = data.model_dump_json(exclude={"partition", "alpha"}), data.partition == "column"
        try:
            if source not in identities:
                identities[source] = DataIdentity.of(point.scenario, say)
        except InputError as error:
            identities[source] = error
        identity = identities[source]
        if isinstance(identity, InputError):
            cells.append(Cell(point, error=str(identity)))
        else:
            names = tuple(plugin_names(point.scenario).values())
            if names not in code:
                sources = plugin_sources(point.scenario)
                code[names] = sources, scenario_imports(point.scenario, sources)
            job = Job(point.scenario, identity, *code[names], own_source, device)
            cells.append(Cell(point, job))
    return cells
