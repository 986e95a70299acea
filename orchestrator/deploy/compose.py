"""`fedorbit deploy compose`: a Compose file and a scrape configuration for a constellation."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fedorbit.errors import InputError
from fedorbit.names import ORCHESTRATOR
from fedorbit.scenario.loading import PRESETS, find_file, input_files, load_layers, parse_overrides
from fedorbit.scenario.yaml_text import format_yaml

from .deployment import (
    CACHE_MOUNT,
    DATA_MOUNT,
    LIVE_VIEW_PORT,
    PROMETHEUS_ARGUMENTS,
    PROMETHEUS_CONFIGURATION,
    PROMETHEUS_IMAGE,
    PROMETHEUS_STORAGE,
    RUNS_MOUNT,
    SECRET_FILE,
    UNFINISHED_RUN_FILE,
    containers,
    scrape_configuration,
    write_files,
    writing_out,
)

_VIEW_PORT = "${FEDORBIT_VIEW_PORT:-9091}"
_DOCKERFILE = "deploy/Dockerfile"
_SCRAPE_FOLDER = "deploy/prometheus"
_HEADER = "# Written by `fedorbit deploy compose`; run that again rather than editing this file.\n"


def write_compose(
    source: str, assignments: Sequence[str], out: Path, checkout: Path, force: bool
) -> list[Path]:
    file = find_file(source, PRESETS)
    is_preset = file in PRESETS.values()
    # The one folder of the host that the orchestrator can read, and its working folder.
    inputs = (Path() if is_preset else file.parent).resolve()
    scenario = load_layers(file, [(parse_overrides(assignments), inputs)])
    for key, path in input_files(scenario).items():
        if not (path.is_file() and path.is_relative_to(inputs)):
            raise InputError(f"{key}: containers see only files in {inputs}; move it there")
    defaults = [f"--scenario={source if is_preset else file.name}"]
    defaults += [f"--set={assignment}" for assignment in assignments]
    if not (checkout / _DOCKERFILE).is_file():
        raise InputError(
            f"--checkout: {checkout.resolve()} has no {_DOCKERFILE}; give the folder of a clone"
            " of fedorbit, which the image is built from"
        )
    plane_sizes = scenario.constellation.plane_sizes
    compose = _compose_file(plane_sizes, defaults, _from(out, checkout), _from(out, inputs))
    scrape = scrape_configuration(plane_sizes)
    files = {out / "compose.yaml": _HEADER + format_yaml(compose)}
    files |= {out / _SCRAPE_FOLDER / name: _HEADER + text for name, text in scrape.items()}
    write_files(files, force)
    with writing_out():
        # Docker would create a missing folder as root.
        (out / "runs").mkdir(exist_ok=True)
    return list(files)


def _compose_file(
    plane_sizes: Sequence[int],
    defaults: Sequence[str],
    build_context: str,
    inputs: str,
) -> dict[str, Any]:
    # Each deployment tags its own image, so that two checkouts do not run each other's code.
    image = "fedorbit-node:${COMPOSE_PROJECT_NAME}"
    shared_volumes = [f"cache:{CACHE_MOUNT}", f"secret:{SECRET_FILE.parent}"]
    # Process 1 must reap. `serve` starts a node that dies again, so no restart policy is needed.
    node = {"image": image, "pull_policy": "never", "init": True, "volumes": shared_volumes}
    services: dict[str, Any] = {}
    services[ORCHESTRATOR] = node | {
        "command": ["orchestrate", *map(str, plane_sizes), *map(_literal, defaults)],
        "build": {"context": _literal(build_context), "dockerfile": _DOCKERFILE},
        "pull_policy": "build",
        # It starts as root only to become the owner of ./runs.
        "user": "root",
        "working_dir": "/inputs",
        "environment": {
            name: f"${{{name}:-}}"
            for name in ("FEDORBIT_SCENARIO", "FEDORBIT_SET", "FEDORBIT_DATA", "FEDORBIT_SPEED")
        }
        | {"FEDORBIT_VIEW_PORT": _VIEW_PORT},
        "ports": [f"127.0.0.1:{_VIEW_PORT}:{LIVE_VIEW_PORT}"],
        "volumes": [
            *shared_volumes,
            # Anonymous: Compose hands it on when it recreates the container, but not after `down`.
            str(UNFINISHED_RUN_FILE.parent),
            f"./runs:{RUNS_MOUNT}",
            _read_only(_literal(inputs), "/inputs"),
            _read_only("${FEDORBIT_DATA:-./runs}", str(DATA_MOUNT)),
        ],
    }
    services |= {name: node | {"command": ["serve", name]} for name in containers(plane_sizes)}
    services["prometheus"] = {
        "image": PROMETHEUS_IMAGE,
        "command": PROMETHEUS_ARGUMENTS,
        "ports": ["127.0.0.1:${FEDORBIT_PROMETHEUS_PORT:-9090}:9090"],
        "volumes": [_read_only(f"./{_SCRAPE_FOLDER}", PROMETHEUS_CONFIGURATION)],
        # Series left from an earlier run would be summed with this one's.
        "tmpfs": [f"{PROMETHEUS_STORAGE}:mode=1777"],
    }
    return {"services": services, "volumes": {"cache": {}, "secret": {}}}


def _read_only(source: str, target: str) -> dict[str, Any]:
    # A mistyped path is then an error, not a new empty folder.
    mount = {"type": "bind", "source": source, "target": target}
    return mount | {"read_only": True, "bind": {"create_host_path": False}}


def _from(out: Path, path: Path) -> str:
    path, out = path.resolve(), out.resolve()
    # No relative path leads to another of Windows's drives.
    return (Path(os.path.relpath(path, out)) if path.drive == out.drive else path).as_posix()


def _literal(text: str) -> str:
    """Compose would expand `$NAME`."""
    return text.replace("$", "$$")
