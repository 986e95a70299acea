"""Which runs a comparison holds, and which of them differ only in their seed."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fedorbit.errors import InputError

from ..records.reader import read_scenario_keys, read_summary, reading
from ..records.tables import read_sweep_results


@dataclass
class Group:
    panel: str
    """Groups of one panel share their figures."""
    name: str
    folders: list[Path] = field(default_factory=list)
    unfinished: int = 0
    """Further cells of a sweep, which have no result."""


def sweep_groups(folder: Path) -> tuple[list[Group], int]:
    """The last axis gives the curves, and the others the panels. Also counts unfinished cells."""
    groups: dict[tuple[str, ...], Group] = {}
    with reading(folder):
        for row in read_sweep_results(folder):
            axes = list(row)[: list(row).index("seed")]
            labels = tuple(row[axis] for axis in axes)
            *outer, name = [
                f"{axis}={label}" if axis != axes[-1] or not label[:1].isalpha() else label
                for axis, label in zip(axes, labels, strict=True)
            ] or ["all"]
            group = groups.setdefault(labels, Group(", ".join(outer), name))
            if row["status"] != "finished":
                group.unfinished += 1
                continue
            if read_summary(cell := folder / row["folder"])["model_hash"] != row["model_hash"]:
                raise InputError(
                    f"{cell} has been extended since the sweep; run the sweep again, which leaves"
                    " it as it is and gives the cell a folder of its own"
                )
            group.folders.append(cell)
    if not (finished := [group for group in groups.values() if group.folders]):
        raise InputError(f"{folder} has no finished cell; run the sweep again first")
    return finished, sum(group.unfinished for group in groups.values())


def run_groups(folders: Sequence[Path]) -> list[Group]:
    """Groups are named by the keys in which they differ, or where that is long, by a folder."""
    settings: list[dict[str, Any]] = []
    groups: list[Group] = []
    seeds: list[set[int]] = []
    for folder in folders:
        with reading(folder):
            keys = _keys(folder)
        seed = keys.pop("seed")
        # The same seed again is no further sample: it is a repeat.
        fitting = (
            at for at, known in enumerate(settings) if known == keys and seed not in seeds[at]
        )
        at = next(fitting, len(groups))
        if at == len(groups):
            settings.append(keys)
            seeds.append(set())
            groups.append(Group("", ""))
        seeds[at].add(seed)
        groups[at].folders.append(folder)

    shared = [key for key in settings[0] if all(key in each for each in settings)]
    differing = [key for key in shared if any(each[key] != settings[0][key] for each in settings)]
    if "strategy.name" in differing:
        # Each strategy has defaults of its own.
        differing = ["strategy.name", *(k for k in differing if not k.startswith("strategy."))]
    names = [", ".join(_worded(key, each[key]) for key in differing) for each in settings]
    if len(set(names)) < len(names) or max(map(len, names)) > 48:
        names = [group.folders[0].resolve().name for group in groups]
    if len(set(names)) < len(names):
        names = [str(group.folders[0]) for group in groups]
    for group, name, keys in zip(groups, names, settings, strict=True):
        group.name = name or keys["strategy.name"]
    return groups


def _keys(folder: Path) -> dict[str, Any]:
    """The run's copies of its plug-ins, elements and plan count by their content."""
    keys = dict(_flattened(read_scenario_keys(folder)))
    for key in ("strategy.name", "model.name", "data.name", "constellation.elements", "links.plan"):
        if (copy := folder / str(keys.get(key))).is_file():
            keys[key] = f"{copy.name} ({hashlib.sha256(copy.read_bytes()).hexdigest()[:6]})"
    return keys


def _flattened(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _worded(key: str, value: Any) -> str:
    if key == "strategy.name":
        return str(value)
    if isinstance(value, list):
        return f"{key.rpartition('.')[2]}: {len(value) or 'none'}"
    return f"{key}={value}"
