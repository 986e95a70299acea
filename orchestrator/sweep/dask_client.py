"""Running cells on the workers of a Dask cluster, which share no disk with this machine."""
# mypy: allow-untyped-calls

import io
import itertools
import json
import tempfile
import uuid
import zipfile
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import CancelledError
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from fedorbit.data.origin import origin_file
from fedorbit.errors import InputError, RunError
from fedorbit.scenario.copies import with_copies
from fedorbit.scenario.loading import format_scenario

from .cell_folders import free_folder
from .cells import Job

try:
    import cloudpickle  # type: ignore[import-untyped]
    from distributed import Client, Future, KilledWorker, as_completed

    from . import dask_task
except ModuleNotFoundError as missing:
    raise InputError(
        f"--scheduler needs the package {missing.name}; pip install 'fedorbit[dask]' brings it"
    ) from missing

_CONNECT_TIMEOUT_S = 10
_RETRIES = 2


class DaskCells:
    def __init__(self, address: str, say: Callable[[str], None]) -> None:
        self._address, self._say = address, say
        # The scheduler unpickles tasks too, and so needs no fedorbit this way.
        cloudpickle.register_pickle_by_value(dask_task)
        try:
            self._client = Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"--scheduler: no Dask scheduler answers at {address!r} ({error}); give the address"
                " that it printed as it started, such as tcp://HOST:8786"
            ) from error

    def close(self) -> None:
        """Cancels whatever is still running."""
        self._client.close()

    def run_cells(
        self, jobs: Mapping[Path, Job], at_once: int | None
    ) -> Generator[tuple[Path, str], None, None]:
        """Yields each run's folder once it is here, with its error or else an empty text."""
        if jobs and not self._client.nthreads():
            self._say(f"Waiting for a worker to join {self._address}")
        pending = iter(jobs.items())
        folders = {self._submit(job): folder for folder, job in itertools.islice(pending, at_once)}
        endings = as_completed(folders, loop=self._client.loop)
        for future in endings:
            folder = folders.pop(future)
            yield folder, self._fetch(future, folder)
            for folder, job in itertools.islice(pending, 1):
                folders[following := self._submit(job)] = folder
                endings.add(following)

    def _submit(self, job: Job) -> "Future[tuple[str, bytes]]":
        scenario, copies = with_copies(job.scenario, job.sources)
        about = {
            "version": version("fedorbit"),
            "data": asdict(job.data),
            "own_source": job.own_source,
            "modules": job.imports.modules,
            "device": job.device,
        }
        files = {path.as_posix(): content for path, content in copies.items()} | {
            "scenario.yaml": format_scenario(scenario).encode(),
            "origin.jsonl": origin_file(job.data.origin).read_bytes(),
            "job.json": json.dumps(about).encode(),
        }
        return self._client.submit(
            dask_task.run_on_worker,
            f"{__package__}.dask_cell",
            files,
            key=f"fedorbit-{job.folder.name}-{uuid.uuid4().hex}",
            retries=_RETRIES,
        )

    def _fetch(self, future: "Future[tuple[str, bytes]]", folder: Path) -> str:
        try:
            error, archive = future.result()
        except CancelledError as lost:
            raise RunError(
                f"lost the Dask scheduler at {self._address}; finished cells are kept, and the same"
                " command goes on from them"
            ) from lost
        except KilledWorker:
            return "every worker that took it died, which often means too little memory"
        except OSError as failure:
            return f"{failure}, in each of {_RETRIES + 1} tries"
        finally:
            future.release()
        _unpack(archive, folder)
        return str(error)


def _unpack(archive: bytes, folder: Path) -> None:
    """Whole or not at all, since a folder with a finished summary counts as done."""
    try:
        folder.parent.mkdir(exist_ok=True)
        with (
            tempfile.TemporaryDirectory(prefix=".draft-", dir=folder.parent) as scratch,
            zipfile.ZipFile(io.BytesIO(archive)) as zipped,
        ):
            if zipped.namelist():
                zipped.extractall(draft := Path(scratch, "run"))
                draft.rename(free_folder(folder))
    except OSError as error:
        raise RunError(f"cannot write {folder}: {error.strerror}") from error
