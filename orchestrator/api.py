"""Running scenarios from Python, in a script or a notebook."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fedorbit.errors import InputError
from fedorbit.scenario.loading import load_scenario

from .clusters.cluster import Cluster, InProcessCluster
from .clusters.hosts import HostsCluster
from .clusters.processes import ProcessCluster
from .engine.checkpoint import Checkpoint
from .engine.observer import Observer
from .records.ownership import require_resumable, require_room_for_run
from .records.reader import RunResult, open_run
from .records.writer import RUNS, new_folder

if TYPE_CHECKING:
    from .prediction.trained_model import TrainedModel

__all__ = ["Observer", "RunResult", "load_model", "open_run", "resume", "run"]


def run(
    scenario: str | Path = "demo",
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | Path | None = None,
    in_process: bool = False,
    device: str = "cpu",
    processes: int | None = None,
    hosts: Sequence[str] = (),
    credentials: str | Path | None = None,
    speed: float | None = None,
    observer: Observer | None = None,
) -> RunResult:
    """Runs a preset or a YAML file to its end, as `fedorbit run` does with the same options.

    `overrides` maps dotted keys to values. `out` must not hold anything yet; the default is a new
    folder under `./runs`. Raises `InputError` before any work, or `RunError` later.
    """
    refuse_windows()
    loaded = load_scenario(scenario, overrides)
    checked_speed(speed)
    if out is not None:
        require_room_for_run(Path(out))
    if device == "cuda" and not in_process:
        raise InputError("--device cuda trains all satellites in one process; add --in-process")

    def choose_folder() -> Path:
        return new_folder(RUNS, Path(scenario).stem) if out is None else Path(out)

    with _cluster(in_process, processes, hosts, credentials) as cluster:
        from .engine.running import run_scenario

        return run_scenario(loaded, cluster, choose_folder, observer or Observer(), device, speed)


def resume(
    folder: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    in_process: bool = False,
    processes: int | None = None,
    hosts: Sequence[str] = (),
    credentials: str | Path | None = None,
    speed: float | None = None,
    observer: Observer | None = None,
) -> RunResult:
    """Goes on from a run's last commit, as `fedorbit resume` does, on the device that it began on.

    `{"rounds": 40}` as `overrides` extends it. Raises `InputError` if its inputs have changed.
    """
    refuse_windows()
    path = Path(folder)
    checked_speed(speed)
    require_resumable(path)
    commit = Checkpoint(path).last_json()
    device = commit["inputs"]["--device"] if commit else "cpu"
    with _cluster(in_process or device != "cpu", processes, hosts, credentials) as cluster:
        from .engine.running import resume_folder

        return resume_folder(path, overrides or {}, cluster, observer or Observer(), device, speed)


def load_model(
    run: str | Path, name: str = "ground", *, with_prior: bool = False
) -> "TrainedModel":
    """A model of a finished run, as a torch module that takes pixels. It runs the run's plug-ins.

    `with_prior` adds a client's class prior, as `personal` is scored under the logit shift.
    """
    from .prediction.trained_model import open_model

    return open_model(Path(run), name, with_prior)


def refuse_windows() -> None:
    """Nodes are forked processes, and commits rely on POSIX file semantics."""
    if sys.platform == "win32":
        raise InputError(
            "nodes cannot run on Windows itself; run this command in WSL 2 (`wsl --install`), or"
            " run the scenario in containers with `docker compose up`"
        )


def checked_speed(speed: float | None) -> float | None:
    if speed is not None and not speed >= 1:
        raise InputError(f"--speed: give simulated seconds a second, 1 or more, not {speed}")
    return speed


@contextmanager
def _cluster(
    in_process: bool, processes: int | None, hosts: Sequence[str], credentials: str | Path | None
) -> Iterator[Cluster]:
    if in_process + (processes is not None) + bool(hosts) > 1:
        raise InputError("--in-process, --processes and --host exclude each other; give one")
    if bool(hosts) != (credentials is not None):
        raise InputError("--host and --credentials go together; give both, or neither")
    if processes is not None and processes < 1:
        raise InputError(f"--processes: give 1 or more, not {processes}")
    cluster: Cluster
    if credentials is not None:
        cluster = HostsCluster(hosts, Path(credentials))
    else:
        cluster = InProcessCluster() if in_process else ProcessCluster(processes)
    with closing(cluster):
        # Imported only now, so that torch loads here while the node processes load theirs.
        import torch

        callers_threads = torch.get_num_threads()
        try:
            yield cluster
        finally:
            torch.set_num_threads(callers_threads)
