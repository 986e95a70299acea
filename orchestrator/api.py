"""Running scenarios from Python, in a script or a notebook."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from fedorbit.scenario.loading import load_scenario

from .cluster import InProcessCluster
from .observer import Observer
from .processes import ProcessCluster
from .results import RunResult, open_run
from .run_folder import RUNS, new_folder, refuse_taken

__all__ = ["RunResult", "open_run", "run"]


def run(
    scenario: str | Path = "demo",
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | Path | None = None,
    in_process: bool = False,
    observer: Observer | None = None,
) -> RunResult:
    """Runs a preset or a YAML file to its end, as `fedorbit run` does.

    `overrides` maps dotted keys to values. `out` must not hold anything yet; the default is a new
    folder under `./runs`. Raises `InputError` before any work, or `RunError` later.
    """
    loaded = load_scenario(scenario, overrides)
    if out is not None:
        refuse_taken(Path(out))

    def choose_folder() -> Path:
        return new_folder(RUNS, Path(scenario).stem) if out is None else Path(out)

    with closing(InProcessCluster() if in_process else ProcessCluster()) as cluster:
        # Imported only now, so that torch loads here while the node processes load theirs.
        import torch

        from .running import run_scenario

        callers_threads = torch.get_num_threads()
        try:
            return run_scenario(loaded, cluster, choose_folder, observer or Observer())
        finally:
            torch.set_num_threads(callers_threads)
