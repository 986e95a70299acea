"""Writing a run folder: one writer at a time, and nothing that was committed is ever lost."""

import itertools
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from fedorbit.errors import InputError
from fedorbit.names import GROUND, satellite_name
from fedorbit.scenario.copies import naming_copies, with_copies
from fedorbit.scenario.loading import format_scenario

from ..monitoring.scrape import scrape_files
from .contacts import contact_rows
from .files import replace_file, write_durably
from .ownership import LOCK_FILE, RUN_MARKER
from .schema import COLUMNS, GROWING_TABLES, PICTURE, ROUNDS_FILE, ShardRow, csv_text

if TYPE_CHECKING:
    from ..engine.experiment import Experiment

RUNS = Path("runs")
INBOX = "inbox"
# `fedorbit fault` holds the lock for an instant, to learn whether anybody else does.
_LOCK_TIMEOUT_S = 0.5


def new_folder(parent: Path, label: str) -> Path:
    """A folder named by the label and the time in UTC, which no other run has taken."""
    stem = f"{label}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
    parent.mkdir(parents=True, exist_ok=True)
    for name in itertools.chain([stem], (f"{stem}-{count}" for count in itertools.count(2))):
        try:
            (parent / name).mkdir()
        except FileExistsError:
            continue
        break
    return parent / name


def is_being_written(path: Path) -> bool:
    if not (path / LOCK_FILE).exists():
        return False
    try:
        with FileLock(path / LOCK_FILE, blocking=False):
            return False
    except Timeout:
        return True


class RunFolder:
    def __init__(self, path: Path) -> None:
        """Takes the lock, which the system frees however this process ends.

        The caller must have shown that the folder is a run's, or free.
        """
        self.path = path
        self._models: list[str] = []
        self._lock = FileLock(path / LOCK_FILE, timeout=_LOCK_TIMEOUT_S)
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"another run is writing to {path}; wait for it, or stop it") from None

    def write_inputs(self, experiment: "Experiment") -> None:
        """What is known before launch. Once the scenario is there, the folder resumes."""
        (self.path / RUN_MARKER).touch()
        self._models = [GROUND, *(f"orbit-{n}" for n in range(len(experiment.mission.clients)))]
        _, copies = with_copies(experiment.scenario, experiment.plugin_sources)
        self.write_files(copies, is_durable=True)
        self.write_scenario(experiment)
        plan = {
            "contacts.csv": _table("contacts", contact_rows(experiment.passes)),
            "partition.csv": _table("partition", _partition_rows(experiment)),
        }
        self.write_files(plan, is_durable=True)
        (self.path / INBOX).mkdir(exist_ok=True)

    def write_scenario(self, experiment: "Experiment") -> None:
        scenario = naming_copies(experiment.scenario, experiment.plugin_sources)
        replace_file(self.path / "scenario.yaml", format_scenario(scenario), is_durable=True)

    def begin_tables(self) -> dict[str, int]:
        """Returns the length of each file that grows with the rounds."""
        files = {f"{table}.csv": _table(table, []) for table in GROWING_TABLES}
        self.write_files(files | {ROUNDS_FILE: b""}, is_durable=True)
        return {name: len(content) for name, content in files.items()} | {ROUNDS_FILE: 0}

    def append(self, name: str, content: bytes) -> None:
        write_durably(self.path / name, content, "ab")

    def refuse_shortened(self, file_bytes: Mapping[str, int]) -> None:
        for name, size in file_bytes.items():
            if not (path := self.path / name).is_file() or path.stat().st_size < size:
                raise InputError(f"{path} has lost rows that were committed; put it back")

    def cut_back(self, file_bytes: Mapping[str, int]) -> None:
        """Drops the rows of a round that was not committed."""
        for name, size in file_bytes.items():
            os.truncate(self.path / name, size)

    def drop_results(self) -> None:
        """Those of a run that is being extended; the checkpoint can give them again."""
        models = (f"models/{model}.safetensors" for model in self._models)
        for name in [*models, PICTURE, "report.html"]:
            (self.path / name).unlink(missing_ok=True)

    def write_files(self, files: Mapping[Any, str | bytes], is_durable: bool = False) -> None:
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            replace_file(self.path / name, content, is_durable)

    def write_json(self, name: str, content: Mapping[str, object]) -> None:
        replace_file(self.path / name, json.dumps(content, indent=2) + "\n")

    def write_directory(self, directory: Mapping[str, Mapping[str, Any]]) -> None:
        urls = {name: entry["metrics_url"] for name, entry in directory.items()}
        targets = {name: urlsplit(url).netloc for name, url in urls.items() if url}
        self.write_files({f"prometheus/{n}": text for n, text in scrape_files(targets).items()})
        self.write_json("nodes.json", directory)

    def clear_away(self) -> None:
        """Removes what has meaning only while the run goes on."""
        (self.path / "nodes.json").unlink(missing_ok=True)
        with suppress(OSError):
            (self.path / INBOX).rmdir()

    def close(self) -> None:
        self._lock.release()


def _table(name: str, rows: Iterable[Iterable[object]]) -> bytes:
    return csv_text(itertools.chain([COLUMNS[name]], rows))


def _partition_rows(experiment: "Experiment") -> Iterator[ShardRow]:
    for plane, by_slot in enumerate(experiment.partition.class_counts):
        for slot, counts in enumerate(by_slot.tolist()):
            for name, count in zip(experiment.dataset.class_names, counts, strict=True):
                yield ShardRow(satellite_name(plane, slot), name, count)
