"""Running cells side by side, each in a process of its own, so that one's crash spares the rest."""

import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path

from fedorbit.cores import usable_cores
from fedorbit.errors import InputError
from fedorbit.scenario.loading import with_sources
from fedorbit.scenario.schema import Scenario

from ..clusters.process_supervisor import ChildEndedError, ProcessSupervisor
from .cells import Job
from .code import refuse_other_code


def run_cells(jobs: Mapping[Path, Job], at_once: int) -> Generator[tuple[Path, str], None, None]:
    """Yields each run's folder as it ends, with its error or else an empty text."""
    # Otherwise the fork server would import a `random.py` or the like from the working folder.
    os.environ["PYTHONSAFEPATH"] = "1"
    multiprocessing.set_forkserver_preload([f"{__package__}.attempt"])
    pending, cores = deque(jobs.items()), usable_cores()
    workers: ProcessSupervisor[Path, str] = ProcessSupervisor("forkserver")
    with closing(workers):
        while pending or workers:
            while pending and len(workers) < at_once:
                folder, job = pending.popleft()
                # The last cells may use every core, as the others finish and leave them idle.
                own_cores = max(1, cores // at_once) if len(pending) >= at_once else cores
                workers.start(folder, partial(_run_cell, job, folder, own_cores))
            folder = workers.wait_for_any()
            try:
                error = workers.wait_for_reply(folder)
            except ChildEndedError as end:
                error = f"{end}; -9 often means too little memory"
            # After a failure, other satellites' threads may still be training.
            workers.kill([folder])
            yield folder, error


def _run_cell(job: Job, folder: Path, cores: int, reply: Callable[[str], None]) -> None:
    # Imported here, since it brings torch, which the sweep's own process does not need.
    from .attempt import attempt

    reply(attempt(partial(_ready_scenario, job), folder, cores, job.device))


def _ready_scenario(job: Job) -> Scenario:
    refuse_other_code(job.scenario, job.sources, job.own_source, job.imports.modules)
    if not job.data.is_met_by(job.scenario):
        raise InputError("data: changed since the sweep began; start the sweep again")
    return with_sources(job.scenario, job.sources)
