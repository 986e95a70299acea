"""The last committed round on disk. Replacing one file commits a round, for all nodes at once.

States and payloads are *blobs*, named by their checksums and stored once. A *pack* is the file of
those that one process handed over at one time.
"""

import itertools
import json
import re
import threading
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from fedorbit.errors import InputError
from fedorbit.transport.api import checksum

from ..records.files import replace_file, write_durably
from ..records.schema import FORMAT_VERSION
from ..records.totals import Totals

COMMIT_FILE = "commit.json"
# Any other file in the folder is the user's.
_PACK_FILE = re.compile(r"round-\d+-\d+\.pack")


class Place(NamedTuple):
    pack: str
    offset: int
    size_bytes: int


class NodeCheckpoint(BaseModel):
    """Opaque to the orchestrator, which returns it to the same node and to no other."""

    notes: str
    blobs: list[int]
    scored: int


class Commit(BaseModel):
    format_version: int = FORMAT_VERSION
    inputs: dict[str, Any]
    """What the rounds so far rest on."""
    totals: Totals
    file_bytes: dict[str, int]
    """The committed length of each file that grows with the rounds."""
    world: dict[str, Any] = {}
    """The simulator's; empty before the first round."""
    nodes: dict[str, NodeCheckpoint] = {}
    blobs: dict[int, Place] = {}
    pack_bytes: dict[str, int] = {}


class Checkpoint:
    def __init__(self, run_folder: Path) -> None:
        self.folder = run_folder / "checkpoint"
        self.pack_numbers = itertools.count()
        """Never used twice, since an attempt that was given up may still be writing its pack."""

    def last_json(self) -> dict[str, Any] | None:
        """The last commit, in whichever format wrote it."""
        try:
            found = json.loads((self.folder / COMMIT_FILE).read_bytes())
            found["inputs"]["--device"]
        except FileNotFoundError:
            return None
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise damaged(self.folder / COMMIT_FILE) from error
        if found.get("format_version", 2) > FORMAT_VERSION:
            raise InputError(f"{self.folder.parent} was written by a newer fedorbit; upgrade")
        return dict(found)

    def last_commit(self) -> Commit | None:
        try:
            return Commit.model_validate(found) if (found := self.last_json()) else None
        except ValidationError as error:
            raise damaged(self.folder / COMMIT_FILE) from error

    def refuse_damage(self, commit: Commit) -> None:
        for key, place in commit.blobs.items():
            self.read(key, place)

    def read(self, key: int, place: Place) -> bytes:
        path = self.folder / Path(place.pack).name
        with suppress(FileNotFoundError), path.open("rb") as pack:
            pack.seek(place.offset)
            if checksum(content := pack.read(place.size_bytes)) == key:
                return content
        raise damaged(path)

    def commit(self, commit: Commit) -> None:
        self.folder.mkdir(exist_ok=True)
        replace_file(self.folder / COMMIT_FILE, commit.model_dump_json(), is_durable=True)

    def keep_only(self, commit: Commit) -> None:
        for path in self.folder.iterdir():
            if path.name not in commit.pack_bytes and _PACK_FILE.fullmatch(path.name):
                path.unlink(missing_ok=True)


@dataclass(frozen=True)
class StoredBlob:
    checkpoint: Checkpoint
    key: int
    place: Place

    @property
    def content(self) -> bytes:
        return self.checkpoint.read(self.key, self.place)


class Draft:
    """The nodes' part of the next commit. Its packs take names that the last commit has not."""

    def __init__(self, checkpoint: Checkpoint, last: Commit) -> None:
        self._checkpoint, self.nodes = checkpoint, dict(last.nodes)
        self._blobs, self._pack_bytes = dict(last.blobs), dict(last.pack_bytes)
        self._committed_packs, self._round = set(last.pack_bytes), last.totals.rounds_done
        self._lock = threading.Lock()

    def blob(self, key: int) -> StoredBlob:
        return StoredBlob(self._checkpoint, key, self._blobs[key])

    def store(self, blobs: Iterable[tuple[int, bytes]]) -> None:
        with self._lock:
            if not (new := {key: content for key, content in blobs if key not in self._blobs}):
                return
            names = (f"round-{self._round}-{n}.pack" for n in self._checkpoint.pack_numbers)
            pack, offset = next(name for name in names if name not in self._committed_packs), 0
            for key, content in new.items():
                self._blobs[key] = Place(pack, offset, len(content))
                offset += len(content)
            self._pack_bytes[pack] = offset
        write_durably(self._checkpoint.folder / pack, b"".join(new.values()))

    def fields(self) -> dict[str, Any]:
        """For the commit. Packs that are mostly out of date are copied, so that they can go."""
        needed = {key for node in self.nodes.values() for key in node.blobs}
        self._blobs = {key: place for key, place in self._blobs.items() if key in needed}
        live_bytes: Counter[str] = Counter()
        for place in self._blobs.values():
            live_bytes[place.pack] += place.size_bytes
        for pack in [
            name for name, size in live_bytes.items() if 2 * size < self._pack_bytes[name]
        ]:
            keys = [key for key, place in self._blobs.items() if place.pack == pack]
            self.store([(key, self._checkpoint.read(key, self._blobs.pop(key))) for key in keys])
        packs = {place.pack for place in self._blobs.values()}
        self._pack_bytes = {name: self._pack_bytes[name] for name in sorted(packs)}
        return {
            "nodes": dict(self.nodes),
            "blobs": dict(self._blobs),
            "pack_bytes": self._pack_bytes,
        }


def damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is missing or damaged, so the run cannot go on from there; `fedorbit run` on the"
        " folder's scenario.yaml does it again"
    )
