"""What runs inside a deployment's containers: the nodes, and Compose's orchestrator."""

import hashlib
import json
import os
import secrets
import shlex
import signal
import stat
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fedorbit.errors import InputError
from fedorbit.names import ORCHESTRATOR
from fedorbit.scenario.loading import (
    load_scenario,
    parse_overrides,
    plugin_sources,
    scenario_imports,
)
from fedorbit.scenario.schema import Scenario
from fedorbit.transport.access import Access, read_access

from ..api import checked_speed
from ..cli.display import TerminalDisplay
from ..clusters.grpc_cluster import GrpcCluster
from ..records.files import replace_file
from ..records.writer import new_folder
from ..sweep.code import own_source_digest
from .deployment import (
    DATA_MOUNT,
    GRPC_PORT,
    IMAGE_USER_ID,
    LIVE_VIEW_PORT,
    METRICS_PORT,
    RUNS_MOUNT,
    SECRET_FILE,
    UNFINISHED_RUN_FILE,
    containers,
    metrics_address,
)
from .serving import serve

if TYPE_CHECKING:
    from ..engine.experiment import Experiment

_WHERE: dict[str, Any] = {"host": "0.0.0.0", "port": GRPC_PORT, "metrics_port": METRICS_PORT}
_RUNS, _SECRET, _UNFINISHED_RUN = map(Path, (RUNS_MOUNT, SECRET_FILE, UNFINISHED_RUN_FILE))


def serve_container(name: str, credentials: Path | None = None) -> None:
    """Without `credentials`, the secret is in a volume that the orchestrator shares."""
    # So is the cache then, and the orchestrator runs as another user of our group.
    os.umask(0o002)
    access = read_access(credentials) if credentials else Access(_read_secret)
    serve(access, [] if name.startswith("host") else [name], None, **_WHERE)


def _read_secret() -> str:
    try:
        return _SECRET.read_text()
    except FileNotFoundError:
        return ""


def _share_new_secret() -> Access:
    secret = secrets.token_hex(32)
    _SECRET.unlink(missing_ok=True)
    _SECRET.touch(mode=0o640)
    _SECRET.write_text(secret)
    return Access(lambda: secret)


class ContainerCluster(GrpcCluster):
    # Twenty containers that each import torch take a while on a small machine.
    start_timeout_s = 600

    def __init__(self, access: Access, one_machine: bool) -> None:
        super().__init__(access, **_WHERE)
        self._is_one_machine = one_machine
        self.directory[ORCHESTRATOR] = _entry(ORCHESTRATOR)

    def launch(self, experiment: "Experiment") -> None:
        self.connect(experiment, containers(experiment.plane_sizes), self._is_one_machine)
        for name in self.placement:
            self.locate(name, _entry(name))


def _entry(name: str) -> dict[str, Any]:
    url = f"http://{metrics_address(name)}/metrics"
    return {"pid": None, "address": f"{name}:{GRPC_PORT}", "metrics_url": url}


def orchestrate_containers(
    plane_sizes: Sequence[int], source: str, assignments: Sequence[str]
) -> None:
    """Runs the deployment's scenario, or the environment's, then serves metrics until stopped."""
    _become_owner_of(_RUNS)
    source = os.environ["FEDORBIT_SCENARIO"] or source
    overrides = parse_overrides([*assignments, *_split(os.environ["FEDORBIT_SET"])])
    if os.environ["FEDORBIT_DATA"]:
        overrides["data.path"] = str(DATA_MOUNT)
    scenario, speed = load_scenario(source, overrides), _speed(os.environ["FEDORBIT_SPEED"])
    if scenario.constellation.plane_sizes != list(plane_sizes):
        raise InputError(
            f"constellation: {source} has other satellites than this compose.yaml;"
            f" write one for it with `fedorbit deploy compose {source} --out DIR`"
        )
    from ..engine.running import resume_folder, run_scenario

    request = _request_digest(scenario)

    def choose_folder() -> Path:
        folder = new_folder(_RUNS, Path(source).stem)
        replace_file(_UNFINISHED_RUN, json.dumps({"request": request, "folder": str(folder)}))
        return folder

    view = {"host": "0.0.0.0", "port": LIVE_VIEW_PORT, "paced": bool(speed)}
    url = f"http://127.0.0.1:{os.environ['FEDORBIT_VIEW_PORT']}/"
    cluster = ContainerCluster(_share_new_secret(), one_machine=True)
    with closing(cluster), closing(TerminalDisplay(view, url)) as display:
        if folder := _unfinished_run(request, display.say):
            result = resume_folder(folder, {}, cluster, display, speed=speed)
        else:
            result = run_scenario(scenario, cluster, choose_folder, display, speed=speed)
        _UNFINISHED_RUN.unlink()
        display.show_summary(result)
        display.say(
            f"On the host, that is runs/{result.folder.name}. Metrics stay up until Ctrl-C."
        )
        wait_for_stop()


def _request_digest(scenario: Scenario) -> str:
    """Of all that decides a run's result."""
    sources = plugin_sources(scenario)
    code = own_source_digest(), sources, sorted(scenario_imports(scenario, sources).modules.items())
    return hashlib.sha256(repr((scenario, os.environ["FEDORBIT_DATA"], code)).encode()).hexdigest()


def _unfinished_run(request: str, say: Callable[[str], None]) -> Path | None:
    """The folder in which this deployment was doing the same thing when it was stopped."""
    if not _UNFINISHED_RUN.exists():
        return None
    stopped = json.loads(_UNFINISHED_RUN.read_bytes())
    if not ((folder := Path(stopped["folder"])) / "scenario.yaml").is_file():
        return None
    if stopped["request"] != request:
        say(
            "Starting anew, since the scenario, the data or the code changed; on the host,"
            f" `fedorbit resume runs/{folder.name}` finishes the run that was stopped"
        )
        return None
    say(f"Going on with {folder.name}; `docker compose down` first would start anew")
    return folder


def _speed(text: str) -> float | None:
    try:
        return checked_speed(float(text)) if text else None
    except ValueError:
        raise InputError(f"FEDORBIT_SPEED: give a number, not {text!r}") from None


def _split(assignments: str) -> list[str]:
    try:
        return shlex.split(assignments)
    except ValueError as error:
        raise InputError(f"FEDORBIT_SET: {error}; quote each KEY=VALUE as a shell would") from error


def _become_owner_of(folder: Path) -> None:
    """Gives up root, for the user who owns a host folder: the results will then be theirs.

    Where that is root too, as under rootless Docker, the image's user writes as the folder's group.
    """
    os.umask(0o002)
    if os.getuid() != 0:
        return
    owner = folder.stat()
    if owner.st_uid == 0:
        folder.chmod(owner.st_mode | stat.S_IRWXG)
    os.setgroups([IMAGE_USER_ID])
    os.setgid(owner.st_gid)
    os.setuid(owner.st_uid or IMAGE_USER_ID)


def wait_for_stop() -> None:
    with suppress(KeyboardInterrupt):
        signal.pause()
