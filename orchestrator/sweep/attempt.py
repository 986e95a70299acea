"""Running one cell in this process, wherever that is."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from fedorbit.errors import InputError, RunError
from fedorbit.plugins import describe_error
from fedorbit.scenario.schema import Scenario

from ..clusters.cluster import InProcessCluster
from ..engine.observer import Observer
from ..engine.running import resume_folder, run_scenario
from ..records.writer import is_being_written
from .cell_folders import free_folder, runs_of_cell


def attempt(ready_scenario: Callable[[], Scenario], folder: Path, cores: int, device: str) -> str:
    """Returns the cell's error, or else an empty text. `folder` is the first that it may have."""
    try:
        scenario = ready_scenario()
        earlier = reversed(runs_of_cell(folder, scenario))
        if not any(_resume(each, cores, device) for each in earlier):
            with closing(InProcessCluster(cores)) as cluster:
                run_scenario(scenario, cluster, lambda: free_folder(folder), Observer(), device)
    except (InputError, RunError) as error:
        return str(error)
    except Exception as error:
        return describe_error(error)
    return ""


def _resume(folder: Path, cores: int, device: str) -> bool:
    """Finishes an earlier attempt, if it can go on."""
    try:
        with closing(InProcessCluster(cores)) as cluster:
            resume_folder(folder, {}, cluster, Observer(), device)
    except InputError:
        if is_being_written(folder):
            raise
        return False
    return True
