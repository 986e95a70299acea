"""Running cells side by side, each in a process of its own, so that one's crash spares the rest."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Mapping
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from fedorbit.cores import usable_cores
from fedorbit.data.prepare import prepare_dataset
from fedorbit.errors import InputError
from fedorbit.scenario.loading import with_sources
from fedorbit.scenario.schema import Scenario

from ..clusters.lifeline import exit_with_parent
from .cells import Job
from .code import refuse_other_code


def run_cells(jobs: Mapping[Path, Job], at_once: int) -> Generator[tuple[Path, str], None, None]:
    """Yields each run's folder as it ends, with its error or else an empty text."""
    # Otherwise the fork server would import a `random.py` or the like from the working folder.
    os.environ["PYTHONSAFEPATH"] = "1"
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload([f"{__package__}.attempt"])
    pending = deque(jobs.items())
    running: dict[Any, tuple[Path, BaseProcess]] = {}
    try:
        while pending or running:
            while pending and len(running) < at_once:
                folder, job = pending.popleft()
                # The last cells may use every core, as the others finish and leave them idle.
                cores = (
                    max(1, usable_cores() // at_once) if len(pending) >= at_once else usable_cores()
                )
                answer, answer_end = forks.Pipe(duplex=False)
                process = forks.Process(target=_run_cell, args=(job, folder, cores, answer_end))
                process.start()
                answer_end.close()
                running[answer] = folder, process
            for ready in wait(list(running)):
                folder, worker = running.pop(ready)
                yield folder, _outcome(ready, worker)
    finally:
        for _, worker in running.values():
            worker.kill()
            worker.join()


def _outcome(answer: Any, worker: BaseProcess) -> str:
    try:
        return str(answer.recv())
    except EOFError:
        worker.join()
        return f"its process ended with status {worker.exitcode}; -9 often means too little memory"
    finally:
        answer.close()
        worker.join()


def _run_cell(job: Job, folder: Path, cores: int, answer: Connection) -> None:
    # Imported here, since it brings torch, which the sweep's own process does not need.
    from .attempt import attempt

    # Ctrl-C reaches every process of the terminal; the sweep stops its workers itself.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    answer.send(attempt(partial(_ready_scenario, job), folder, cores, job.device))
    # After a failure, other satellites' threads may still be training.
    os._exit(0)


def _ready_scenario(job: Job) -> Scenario:
    refuse_other_code(job.scenario, job.sources, job.own_source, job.imports.modules)
    if prepare_dataset(job.scenario.data).digest != job.dataset_digest:
        raise InputError("data: changed since the sweep began; start the sweep again")
    return with_sources(job.scenario, job.sources)
