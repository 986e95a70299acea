"""Telling fedorbit's folders from a user's, before anything is written into them.

A familiar name such as `scenario.yaml` shows nothing. In a folder that is its own, a command still
replaces or removes only files of the names that it gives.
"""

import json
from pathlib import Path
from typing import Any

from fedorbit.errors import InputError

from .files import replace_file
from .schema import FORMAT_VERSION

LOCK_FILE = ".lock"
RUN_MARKER = ".fedorbit-run"
_SWEEP_MARKER = "sweep.json"
_SWEEP_WRITER = "fedorbit sweep"


def is_run(folder: Path) -> bool:
    """Formats 1 and 2 had no marker, and a copy may leave hidden files behind."""
    if (folder / RUN_MARKER).is_file():
        return True
    summary = _json_object(folder / "summary.json")
    if {"format_version", "rounds_done", "model_hash", "dataset_digest"} <= summary.keys():
        return (folder / "rounds.jsonl").is_file()
    commit = _json_object(folder / "checkpoint" / "commit.json")
    return {"inputs", "totals", "file_bytes"} <= commit.keys()


def is_sweep(folder: Path) -> bool:
    marker = _json_object(folder / _SWEEP_MARKER)
    if marker.keys() == {"format_version"}:
        # As formats 1 and 2 marked it.
        return any(map(is_run, folder.glob("cells/*")))
    return marker.get("written_by") == _SWEEP_WRITER


def mark_as_sweep(folder: Path) -> None:
    marker = {"format_version": FORMAT_VERSION, "written_by": _SWEEP_WRITER}
    replace_file(folder / _SWEEP_MARKER, json.dumps(marker) + "\n")


def refuse_taken(path: Path) -> None:
    """Unless `path` is absent or an empty folder."""
    try:
        is_free = not path.exists() or (path.is_dir() and all(map(_is_lock, path.iterdir())))
    except OSError as error:
        raise InputError(f"--out: cannot read {path}: {error.strerror}; choose another") from error
    if not is_free:
        resume = ", or go on with `fedorbit resume`" if is_run(path) else ""
        raise InputError(f"--out: {path} exists and is not an empty folder; choose another{resume}")


def require_room_for_run(path: Path) -> None:
    """A run that was killed before it wrote its scenario may be begun again in its folder."""
    if not _is_unstarted_run(path):
        refuse_taken(path)


def require_resumable(path: Path) -> None:
    scenario = path / "scenario.yaml"
    if _is_unstarted_run(path):
        raise InputError(
            f"the run in {path} was stopped before it wrote its scenario.yaml; start it again with"
            f" `fedorbit run`, which may have the same --out"
        )
    if not scenario.is_file():
        raise InputError(f"{path} is not a run's folder: it has no scenario.yaml")
    if not is_run(path):
        raise InputError(
            f"{path} is not a run's folder: it has no summary or checkpoint that fedorbit wrote;"
            f" `fedorbit run {scenario}` runs its scenario in a new folder"
        )


def require_run(path: Path) -> None:
    if not is_run(path):
        raise InputError(f"{path} is not a run's folder; give one that `fedorbit run` wrote")


def _is_unstarted_run(path: Path) -> bool:
    later = ("scenario.yaml", "summary.json", "rounds.jsonl", "checkpoint")
    return (path / RUN_MARKER).is_file() and not any((path / name).exists() for name in later)


def _is_lock(path: Path) -> bool:
    """Taking a lock empties its file, so one with content is somebody else's."""
    return path.name == LOCK_FILE and not path.is_symlink() and not path.stat().st_size


def _json_object(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes()) if path.is_file() else None
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
