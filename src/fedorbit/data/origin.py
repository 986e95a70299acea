"""What a source says of its samples beside their content, and so outside a data set's digest.

Two sources can decode to one data set, so each has a file of its own, named by its content, with a
line of JSON for each part. A part is parsed only when it is asked for.
"""

import hashlib
import json
from itertools import islice
from pathlib import Path
from typing import Any, Literal, get_args

from fedorbit.cache import cache_folder
from fedorbit.errors import InputError

Part = Literal["reading", "tables", "names"]


def store_origin(parts: dict[Part, Any], staging: Path) -> str:
    draft = staging / "origin.jsonl"
    draft.write_text("".join(f"{json.dumps(parts[part])}\n" for part in get_args(Part)))
    origin = _digest_of(draft)
    draft.replace(_file(origin))
    return origin


def has_origin(origin: str) -> bool:
    return _file(origin).is_file() and _digest_of(_file(origin)) == origin


def read_origin(origin: str, part: Part) -> Any:
    try:
        with _file(origin).open() as lines:
            return json.loads(next(islice(lines, get_args(Part).index(part), None), ""))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{_file(origin)} is missing or damaged; run again to rebuild it"
        ) from error


def _file(origin: str) -> Path:
    return cache_folder("origins") / f"{origin}.jsonl"


def _digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
