"""What runs inside the containers of a Compose deployment."""

import os
import shlex
import signal
import stat
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from fedorbit.errors import InputError
from fedorbit.names import ORCHESTRATOR
from fedorbit.node import node_class
from fedorbit.scenario.loading import load_scenario, parse_overrides
from fedorbit.transport.server import NodeServer

from .cluster import GrpcCluster
from .deployment import (
    DATA_MOUNT,
    GRPC_PORT,
    IMAGE_USER_ID,
    METRICS_PORT,
    RUNS_MOUNT,
    SECRET_FILE,
    metrics_address,
)
from .display import TerminalDisplay
from .run_folder import new_folder

if TYPE_CHECKING:
    from .experiment import Experiment

_WHERE = {"host": "0.0.0.0", "port": GRPC_PORT, "metrics_port": METRICS_PORT}
# Twenty containers that each import torch take a while on a small machine.
_START_TIMEOUT_S = 600


def serve_node(name: str) -> None:
    # The cache is shared with the orchestrator, which runs as another user of our group.
    os.umask(0o002)
    NodeServer(node_class(name), _read_secret, **_WHERE)
    _wait_for_stop()


def _read_secret() -> str:
    try:
        return SECRET_FILE.read_text()
    except FileNotFoundError:
        return ""


class ContainerCluster(GrpcCluster):
    def launch(self, experiment: "Experiment") -> None:
        SECRET_FILE.unlink(missing_ok=True)
        SECRET_FILE.touch(mode=0o640)
        SECRET_FILE.write_text(self.secret)
        for name in [*experiment.nodes, ORCHESTRATOR]:
            self.directory[name] = {
                "pid": None,
                "address": f"{name}:{GRPC_PORT}",
                "metrics_url": f"http://{metrics_address(name)}/metrics",
            }
        self.connect(experiment, _START_TIMEOUT_S)


def orchestrate_containers(
    plane_sizes: Sequence[int], source: str, assignments: Sequence[str]
) -> None:
    """Runs the deployment's scenario, or the environment's, then serves metrics until stopped."""
    _become_owner_of(RUNS_MOUNT)
    source = os.environ["FEDORBIT_SCENARIO"] or source
    overrides = parse_overrides([*assignments, *_split(os.environ["FEDORBIT_SET"])])
    if os.environ["FEDORBIT_DATA"]:
        overrides["data.path"] = str(DATA_MOUNT)
    scenario = load_scenario(source, overrides)
    if scenario.constellation.plane_sizes != list(plane_sizes):
        raise InputError(
            f"constellation: {source} has other satellites than this compose.yaml;"
            f" write one for it with `fedorbit deploy compose {source} --out DIR`"
        )
    from .running import run_scenario

    with closing(ContainerCluster(**_WHERE)) as cluster:
        with closing(TerminalDisplay()) as display:
            folder = partial(new_folder, RUNS_MOUNT, Path(source).stem)
            result = run_scenario(scenario, cluster, folder, display)
        display.show_summary(result)
        display.say(
            f"On the host, that is runs/{result.folder.name}. Metrics stay up until Ctrl-C."
        )
        _wait_for_stop()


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


def _wait_for_stop() -> None:
    with suppress(KeyboardInterrupt):
        signal.pause()
