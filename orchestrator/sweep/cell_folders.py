"""Where a cell's runs are: `<key>`, then `<key>-2` and so on, since none is ever removed."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from fedorbit.errors import InputError
from fedorbit.scenario.schema import Scenario

from ..records.ownership import is_run
from ..records.reader import read_scenario_keys


def runs_of_cell(first: Path, scenario: Scenario) -> list[Path]:
    """Its runs, finished or not, but for those that the user has made into something else."""
    taken = itertools.takewhile(Path.exists, _folders(first))
    return [folder for folder in taken if is_run(folder) and _is_unaltered(folder, scenario)]


def free_folder(first: Path) -> Path:
    return next(folder for folder in _folders(first) if not folder.exists())


def _folders(first: Path) -> Iterator[Path]:
    yield first
    yield from (first.with_name(f"{first.name}-{count}") for count in itertools.count(2))


def _is_unaltered(folder: Path, scenario: Scenario) -> bool:
    """`resume` can change the rounds, and `fault` can add a fault; nothing else can change."""
    try:
        keys = read_scenario_keys(folder)
    except InputError:
        return False
    faults = keys.get("faults") or ()
    return keys.get("rounds") == scenario.rounds and len(faults) == len(scenario.faults)
