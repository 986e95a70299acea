"""From a scenario's `data` section to a data set in the cache, decoding it only if need be."""

import hashlib
import inspect
import json
import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from fedorbit.cache import cache_folder
from fedorbit.data import limits
from fedorbit.data.batches import Piece, checked_pieces
from fedorbit.data.dataset import Dataset, open_dataset
from fedorbit.data.files import change_stamp
from fedorbit.data.origin import adopt_origin, has_origin, store_origin
from fedorbit.data.settings import DataSettings
from fedorbit.data.source import Contents, DataSource
from fedorbit.data.staging import staging_folder
from fedorbit.data.store import is_whole, store_dataset
from fedorbit.data.tables import TABLE_NAMES
from fedorbit.errors import InputError
from fedorbit.plugin_imports import plugin_imports
from fedorbit.plugins import describe_failure, find_plugin, names_file
from fedorbit.scenario.text_files import read_limited
from fedorbit.watchdog import Watchdog

BUILT_IN = {
    "synthetic": "fedorbit.data.synthetic:Synthetic",
    "eurosat": "fedorbit.data.published:EuroSat",
    "resisc45": "fedorbit.data.published:Resisc45",
    "so2sat": "fedorbit.data.so2sat:So2Sat",
    "folder": "fedorbit.data.folder:Folder",
}
_PINNED: dict[str, tuple[str, str]] = {}


def pin_dataset(settings: DataSettings, digest: str, origin: bytes) -> None:
    """In this process `settings` stand for that data set, if the cache has it.

    `origin` is the content of its `origin_file`, since this cache's may be of another source.
    """
    if is_whole(digest):
        with staging_folder(f"origin-{digest}", lambda _: None) as staging:
            (draft := staging / "origin.jsonl").write_bytes(origin)
            _PINNED[settings.model_dump_json()] = digest, adopt_origin(draft)


def prepare_dataset(
    settings: DataSettings, say: Callable[[str], None] = lambda _: None, stall_s: float = math.inf
) -> Dataset:
    """The data set that `settings` names, downloaded and decoded unless the cache has it.

    `say` is given lines of progress, and notes such as which files were left out. A plug-in that
    gives neither a line nor a batch for `stall_s` is an error.
    """
    if pinned := _PINNED.get(settings.model_dump_json()):
        return open_dataset(*pinned)
    progress = _Progress(say)
    work = partial(_find_and_prepare, settings, progress)
    if settings.name in BUILT_IN:
        return work()
    return Watchdog(stall_s).before_launch("data.name", work, lambda: progress.steps)


@dataclass
class _Progress:
    show: Callable[[str], None]
    steps: int = 0

    def say(self, line: str) -> None:
        self.steps += 1
        self.show(line)

    def counted(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        for piece in pieces:
            self.steps += 1
            yield piece


def _find_and_prepare(settings: DataSettings, progress: _Progress) -> Dataset:
    kind = find_plugin("data", settings.name, DataSource, BUILT_IN)  # type: ignore[type-abstract]
    try:
        return _prepare(kind(settings, progress.say), progress)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        if settings.name not in BUILT_IN:
            failure = " ".join(describe_failure(error, inspect.getfile(kind)).split())
            raise InputError(f"data.name: {failure}") from error
        if isinstance(error, OSError):
            raise InputError(f"data: {error}; check data.path, and FEDORBIT_CACHE") from error
        raise


def _prepare(source: DataSource, progress: _Progress) -> Dataset:
    key = _input_key(source)
    record = cache_folder("sources") / f"{key}.json"
    if (found := _look_up(record)) is None:
        with staging_folder(key, source.say) as staging:
            found = _look_up(record) or _decode(source, record, staging, progress)
    digest, origin, notes = found
    for note in notes:
        source.say(note)
    return open_dataset(digest, origin)


def _input_key(source: DataSource) -> str:
    """A hash of all that decides the decoded content: settings, files, and the code that reads."""
    kind, settings = type(source), source.settings
    chosen = [kind.__module__, kind.__qualname__, settings.image_size, settings.options]
    chosen.append(settings.targets)
    key = hashlib.sha256(json.dumps([*chosen, str(settings.path)], sort_keys=True).encode())
    for code in [Path(inspect.getfile(kind)), *sorted(Path(__file__).parent.glob("*.py"))]:
        key.update(code.read_bytes())
    if settings.name not in BUILT_IN:
        text = (
            {"data": Path(inspect.getfile(kind)).read_bytes()} if names_file(settings.name) else {}
        )
        imports = plugin_imports({"data": settings.name}, text)
        key.update(json.dumps(asdict(imports), sort_keys=True).encode())
    for path in source.files():
        key.update(os.fsencode(change_stamp(Path(path))))
    return key.hexdigest()[:32]


def _look_up(record: Path) -> tuple[str, str, list[str]] | None:
    try:
        found = json.loads(record.read_bytes())
        digest, origin = found["digest"], found["origin"]
        return (digest, origin, found["notes"]) if is_whole(digest) and has_origin(origin) else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def _decode(
    source: DataSource, record: Path, staging: Path, progress: _Progress
) -> tuple[str, str, list[str]]:
    contents = source.read()
    if not isinstance(contents, Contents):
        raise InputError(
            f"data.name: read() of {source.settings.name} returned a {type(contents).__name__};"
            " return Contents(class_names, batches)"
        )
    limits.check_counts(contents.samples or 0, len(contents.class_names), source.settings.targets)
    amount = "the" if contents.samples is None else f"{contents.samples:,}"
    source.say(f"{'Generating' if source.generated else 'Decoding'} {amount} images")
    pieces = progress.counted(checked_pieces(contents, source.settings))
    digest, names = store_dataset(pieces, contents, source, staging)
    tables = contents.tables or _tables_beside(source.settings.path)
    # Latin-1 carries any bytes, so that a table is judged only if a partition comes to use it.
    texts = {name: content.decode("latin-1") for name, content in tables.items()}
    origin = store_origin(
        {"reading": dict(contents.reading), "tables": texts, "names": names}, staging
    )
    notes = list(contents.notes)
    found = {"digest": digest, "origin": origin, "notes": notes}
    (staging / record.name).write_text(json.dumps(found))
    (staging / record.name).replace(record)
    return digest, origin, notes


def _tables_beside(folder: Path | None) -> dict[str, bytes]:
    paths = [folder / name for name in TABLE_NAMES] if folder else []
    return {p.name: read_limited(p, limits.MAX_TABLE_BYTES) for p in paths if p.is_file()}
