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
    return adopt_origin(draft)


def adopt_origin(draft: Path) -> str:
    """Move a file that is on the cache's disk into place, and return its name there."""
    origin = _digest_of(draft)
    draft.replace(origin_file(origin))
    return origin


def has_origin(origin: str) -> bool:
    return origin_file(origin).is_file() and _digest_of(origin_file(origin)) == origin


def read_origin(origin: str, part: Part) -> Any:
    try:
        with origin_file(origin).open() as lines:
            return json.loads(next(islice(lines, get_args(Part).index(part), None), ""))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{origin_file(origin)} is missing or damaged; run again to rebuild it"
        ) from error


def origin_file(origin: str) -> Path:
    return cache_folder("origins") / f"{origin}.jsonl"


def _digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
