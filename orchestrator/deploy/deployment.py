"""What every kind of deployment shares: the nodes as containers, their ports and their paths."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from fedorbit.errors import InputError
from fedorbit.names import ORCHESTRATOR

from ..clusters.placement import Placement, place
from ..monitoring.scrape import scrape_files

GRPC_PORT = 50051
METRICS_PORT = 8000
LIVE_VIEW_PORT = 8080
# A deployment cannot know the cores that it will have.
_HOSTS = 8
# The image has this user, and gives it the folders under /var/lib/fedorbit.
IMAGE_USER_ID = 10001
# Paths inside containers, which have forward slashes wherever the deployment is written.
CACHE_MOUNT = PurePosixPath("/var/lib/fedorbit/cache")
SECRET_FILE = PurePosixPath("/var/lib/fedorbit/secret/secret")
UNFINISHED_RUN_FILE = PurePosixPath("/var/lib/fedorbit/unfinished/run.json")
CREDENTIALS_MOUNT = PurePosixPath("/etc/fedorbit/credentials")
INPUTS_ARCHIVE = PurePosixPath("/inputs/inputs.zip")
RUNS_MOUNT = PurePosixPath("/runs")
DATA_MOUNT = PurePosixPath("/data")

# The series with long-term support. Podman assumes no registry.
PROMETHEUS_IMAGE = "docker.io/prom/prometheus:v3.13.5"
PROMETHEUS_USER_ID = 65534
PROMETHEUS_CONFIGURATION = "/etc/fedorbit"
# A tmpfs takes the mode of the folder that it covers, and Podman cannot give it an owner.
PROMETHEUS_STORAGE = "/tmp"
PROMETHEUS_ARGUMENTS = [
    f"--config.file={PROMETHEUS_CONFIGURATION}/prometheus.yml",
    f"--storage.tsdb.path={PROMETHEUS_STORAGE}",
    "--log.level=warn",
]


def containers(plane_sizes: Sequence[int]) -> Placement:
    """All but the orchestrator's. Each is reached by its name."""
    return place(plane_sizes, _HOSTS)


def metrics_address(name: str) -> str:
    return f"{name}:{METRICS_PORT}"


def scrape_configuration(plane_sizes: Sequence[int]) -> dict[str, str]:
    names = [ORCHESTRATOR, *containers(plane_sizes)]
    return scrape_files({name: metrics_address(name) for name in names})


def write_files(files: Mapping[Path, str], force: bool) -> None:
    """Writes none of them if one that differs is in the way."""
    with writing_out():
        for path, text in files.items():
            is_same = path.exists() and path.read_bytes() == text.encode()
            if os.path.lexists(path) and not (force or is_same):
                raise InputError(f"{path} exists; choose another --out, or replace it with --force")
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())


@contextmanager
def writing_out() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"--out: cannot write {error.filename}: {error.strerror}") from error
