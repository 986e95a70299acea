"""The last committed round on disk. Replacing one file commits a round, for all nodes at once."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from fedorbit.errors import InputError
from fedorbit.transport.api import checksum

from ..records.files import replace_file, write_durably
from ..records.totals import Totals

_COMMIT_FILE = "commit.json"
# As `store` names them. Any other file in the folder is the user's.
_PART_FILE = re.compile(r"(ground|relay-\d+|sat-\d+-\d+)\.(state|working|.+-\d.*)\.\d+")


class StoredPart(BaseModel):
    file: str
    checksum: int


class NodeCheckpoint(BaseModel):
    """Opaque to the orchestrator, which returns it to the same node and to no other."""

    notes: str
    parts: dict[str, StoredPart]


class Commit(BaseModel):
    inputs: dict[str, Any]
    """What the rounds so far rest on."""
    totals: Totals
    file_bytes: dict[str, int]
    """The committed length of each file that grows with the rounds."""
    nodes: dict[str, NodeCheckpoint] = {}


class Checkpoint:
    def __init__(self, run_folder: Path) -> None:
        self._folder = run_folder / "checkpoint"

    def last_commit(self) -> Commit | None:
        try:
            return Commit.model_validate_json((self._folder / _COMMIT_FILE).read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValidationError) as error:
            raise _damaged(self._folder / _COMMIT_FILE) from error

    def refuse_damage(self, commit: Commit) -> None:
        for node in commit.nodes.values():
            for part in node.parts.values():
                self.read(part)

    def store(self, node: str, name: str, round_index: int, content: bytes) -> StoredPart:
        """Under a name that no earlier round used, so the last commit stays whole."""
        part = StoredPart(file=f"{node}.{name}.{round_index}", checksum=checksum(content))
        write_durably(self._folder / part.file, content)
        return part

    def read(self, part: StoredPart) -> bytes:
        path = self._folder / Path(part.file).name
        with suppress(FileNotFoundError):
            if checksum(content := path.read_bytes()) == part.checksum:
                return content
        raise _damaged(path)

    def commit(self, commit: Commit) -> None:
        self._folder.mkdir(exist_ok=True)
        replace_file(self._folder / _COMMIT_FILE, commit.model_dump_json(), is_durable=True)

    def keep_only(self, nodes: Mapping[str, NodeCheckpoint]) -> None:
        wanted = {part.file for node in nodes.values() for part in node.parts.values()}
        for path in self._folder.iterdir():
            if path.name not in wanted and _PART_FILE.fullmatch(path.name):
                path.unlink(missing_ok=True)


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is missing or damaged, so the run cannot go on from there; `fedorbit run` on the"
        " folder's scenario.yaml does it again"
    )
