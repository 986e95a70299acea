"""A cell's process on a Dask worker: `python -m` this, with the folder of the job's files."""

import json
import os
import signal
import sys
import threading
from collections.abc import Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from fedorbit.data.prepare import pin_dataset
from fedorbit.errors import InputError
from fedorbit.scenario.ground import StationFile
from fedorbit.scenario.loading import load_scenario, plugin_sources
from fedorbit.scenario.schema import Scenario

from .attempt import attempt
from .code import refuse_other_code
from .data_identity import DataIdentity


def _ready_scenario(folder: Path, job: Mapping[str, Any]) -> Scenario:
    if job["version"] != version("fedorbit"):
        raise InputError(
            f"the sweep needs fedorbit {job['version']}, not {version('fedorbit')}; install it"
        )
    scenario = load_scenario(folder / "scenario.yaml")
    refuse_other_code(scenario, plugin_sources(scenario), job["own_source"], job["modules"])
    # The scenario lists its stations in full, but a run's folder also keeps their file.
    for path in folder.glob("stations/*"):
        ground = scenario.ground.with_file(StationFile(path, path.read_bytes()))
        scenario = scenario.model_copy(update={"ground": ground})
    # The worker's copy of the data may have come from another path.
    data = DataIdentity(**job["data"])
    pin_dataset(scenario.data, data.digest, (folder / "origin.jsonl").read_bytes())
    if not data.is_met_by(scenario):
        raise InputError("data: the worker's differ from the sweep's; give it the same files")
    return scenario


def _exit_with_worker() -> NoReturn:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main(folder: Path) -> NoReturn:
    # A signal for the worker's whole group is the worker's to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_worker, daemon=True).start()
    job = json.loads((folder / "job.json").read_bytes())
    error = attempt(partial(_ready_scenario, folder, job), folder / "run", 1, job["device"])
    (folder / "error.txt").write_text(error, encoding="utf-8")
    # After a failure, other satellites' threads may still be training.
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
