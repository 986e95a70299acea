"""Commands that run scenarios, or act on a run in progress."""

import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .options import (
    CREDENTIALS,
    Assignments,
    Folder,
    Hosts,
    InProcess,
    Processes,
    Source,
    Speed,
    overrides,
)

if TYPE_CHECKING:
    from ..records.reader import RunResult


def run(
    source: Source = "demo",
    assignments: Assignments = None,
    out: Annotated[
        Path | None, typer.Option(help="A new folder for the results. [default: under ./runs]")
    ] = None,
    in_process: InProcess = False,
    device: Annotated[
        str, typer.Option(metavar="cpu|cuda", help="cuda needs --in-process.")
    ] = "cpu",
    speed: Speed = None,
    processes: Processes = None,
    hosts: Hosts = None,
    credentials: Annotated[Path | None, CREDENTIALS] = None,
) -> None:
    """Run a scenario, with a process for each satellite, each relay and the ground."""
    from .. import api

    start = partial(api.run, source, overrides(assignments), out=out, device=device.lower())
    _watch(start, in_process, speed, processes, hosts, credentials)


def resume(
    folder: Folder,
    assignments: Assignments = None,
    in_process: InProcess = False,
    speed: Speed = None,
    processes: Processes = None,
    hosts: Hosts = None,
    credentials: Annotated[Path | None, CREDENTIALS] = None,
) -> None:
    """Go on with a run that was stopped, or extend a finished one with --set rounds=N."""
    from .. import api

    start = partial(api.resume, folder, overrides(assignments))
    _watch(start, in_process, speed, processes, hosts, credentials)


def fault(
    folder: Folder,
    kind: Annotated[
        str,
        typer.Argument(
            help="crash, hang, straggle, link_down, loss, slow, corrupt, bitflip or poison."
        ),
    ],
    target: Annotated[
        str, typer.Argument(help="Such as sat-2-1, plane-2, station:NAME or ground:sat-2-1.")
    ],
    rounds: Annotated[
        int | None, typer.Option(help="How many rounds it lasts; or --set duration_s. [default: 1]")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Set a key of the fault, as share=0.5."),
    ] = None,
) -> None:
    """Inject a fault into a run in progress, from its next round."""
    from ..engine.live_faults import inject

    keys = ({} if rounds is None else {"rounds": rounds}) | overrides(assignments)
    taken = inject(folder, kind, target, keys, partial(print, file=sys.stderr))
    terms = f"{taken.length_key}={getattr(taken, taken.length_key) or 'all'} {taken.terms}".rstrip()
    print(f"{taken.kind} on {target} starts in round {taken.round}, with {terms}")


def sweep(
    source: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="A sweep's YAML file, or a preset: table2-eurosat, table2-so2sat, table2-resisc45,"
            " ablation, strategies, or fedcontact-eurosat, -pathological, -stations or -ring.",
        ),
    ],
    out: Annotated[Path, typer.Option(help="A new folder, or that of a sweep to go on with.")],
    assignments: Assignments = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Cells to run at once. [default: one a core]")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the cells on this Dask cluster.")
    ] = None,
    device: Annotated[str, typer.Option(metavar="cpu|cuda", help="Where cells train.")] = "cpu",
) -> None:
    """Run a grid of scenarios and seeds, and tabulate the results."""
    from ..api import refuse_windows
    from ..sweep.running import run_sweep

    refuse_windows()
    run_sweep(source, overrides(assignments), out, jobs, scheduler, device.lower())


def _watch(
    start: Callable[..., "RunResult"],
    in_process: bool,
    speed: float | None,
    processes: int | None,
    hosts: list[str] | None,
    credentials: Path | None,
) -> None:
    from .display import TerminalDisplay

    where = {"processes": processes, "hosts": hosts or (), "credentials": credentials}
    with closing(TerminalDisplay({"paced": bool(speed)})) as display:
        display.show_summary(start(in_process=in_process, speed=speed, observer=display, **where))
