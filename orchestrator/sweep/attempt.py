"""Running one cell in this process, wherever that is."""

import shutil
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


def attempt(ready_scenario: Callable[[], Scenario], folder: Path, cores: int, device: str) -> str:
    """Returns the cell's error, or else an empty text."""
    try:
        scenario = ready_scenario()
        if not (folder.exists() and _resume(scenario, folder, cores, device)):
            with closing(InProcessCluster(cores)) as cluster:
                run_scenario(scenario, cluster, lambda: folder, Observer(), device)
    except (InputError, RunError) as error:
        return str(error)
    except Exception as error:
        return describe_error(error)
    return ""


def _resume(scenario: Scenario, folder: Path, cores: int, device: str) -> bool:
    """Finishes an earlier attempt, or else clears it away."""
    try:
        with closing(InProcessCluster(cores)) as cluster:
            resume_folder(folder, {"rounds": scenario.rounds}, cluster, Observer(), device)
    except InputError:
        if is_being_written(folder):
            raise
        shutil.rmtree(folder)
        return False
    return True
