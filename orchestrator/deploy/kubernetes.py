"""`fedorbit deploy kubernetes`: a scenario and its files, packed into manifests."""

import hashlib
import io
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from fedorbit.errors import InputError
from fedorbit.scenario.copies import with_copies
from fedorbit.scenario.loading import format_scenario, input_files, load_scenario, plugin_sources
from fedorbit.scenario.schema import Scenario
from fedorbit.scenario.yaml_text import format_yaml

from ..api import checked_speed
from .credentials import new_credentials, write_private
from .deployment import DATA_MOUNT, RUNS_MOUNT, write_files, writing_out
from .manifests import Release, secret

MAX_INPUT_BYTES = 1_000_000
"""A ConfigMap holds at most 1 MiB."""
_HEADER = "# Written by `fedorbit deploy kubernetes`; run that again rather than editing it.\n"
# `kubectl apply` goes by name, so the pods find their secret there already.
_SECRET_FILE = "credentials.yaml"


def write_kubernetes(
    source: str,
    overrides: Mapping[str, Any],
    out: Path,
    image: str,
    data: str | None,
    speed: float | None,
    force: bool,
) -> PurePosixPath:
    """Returns the folder that the run will have in the orchestrator's pod."""
    if not re.fullmatch(r"[\w][\w.:/@-]*", image, re.ASCII):
        raise InputError(f"--image {image}: write a reference, as in example.org/fedorbit:1")
    scenario, data_claim = _with_data(load_scenario(source, overrides), data)
    inputs = _packed(scenario)
    label = re.sub(r"[^a-z0-9]+", "-", Path(source).stem.lower())[:40].strip("-") or "run"
    run_name = f"{label}-{hashlib.sha256(inputs).hexdigest()[:8]}"
    sizes = scenario.constellation.plane_sizes
    objects = Release(sizes, image, run_name, inputs, data_claim, checked_speed(speed)).objects()
    write_files({out / "fedorbit.yaml": _HEADER + "---\n".join(map(format_yaml, objects))}, force)
    # Never replaced: pods that are running would keep the old credentials.
    with writing_out():
        if not (out / ".gitignore").exists():
            (out / ".gitignore").write_text(f"{_SECRET_FILE}\n")
        if not (out / _SECRET_FILE).exists():
            write_private(out / _SECRET_FILE, format_yaml(secret(new_credentials())).encode())
    return RUNS_MOUNT / run_name


def _with_data(scenario: Scenario, data: str | None) -> tuple[Scenario, str | None]:
    """The scenario with its data where the pods will have them, and the claim that holds them."""
    if data is None:
        if scenario.data.path:
            raise InputError(
                f"data.path: pods cannot read {scenario.data.path}; put it on a volume, and name"
                " that with --data CLAIM/PATH"
            )
        return scenario, None
    claim, _, path = data.partition("/")
    if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?", claim) or ".." in path.split("/"):
        raise InputError(
            f"--data {data}: write the name of a PersistentVolumeClaim and a path inside it, as in"
            " tiles/EuroSAT_RGB.zip"
        )
    if scenario.data.name == "synthetic":
        raise InputError("--data: synthetic reads no files; set data.name, or leave --data out")
    return scenario.with_keys("data", path=str(DATA_MOUNT / path.lstrip("/"))), claim


def _packed(scenario: Scenario) -> bytes:
    """A zip file without dates, so that the same inputs give the same run's name."""
    if "model.weights" in input_files(scenario):
        raise InputError("model.weights: pods cannot see this file; give a Hugging Face name")
    scenario, copies = with_copies(scenario, plugin_sources(scenario))
    for section, key in (("data", "locations"), ("constellation", "elements"), ("links", "plan")):
        if path := getattr(getattr(scenario, section), key):
            # On Windows it would be written with a backslash.
            scenario = scenario.with_keys(section, **{key: path.as_posix()})
    copies[Path("scenario.yaml")] = format_scenario(scenario).encode()
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        for path, content in copies.items():
            archive.writestr(ZipInfo(path.as_posix()), content, ZIP_DEFLATED)
    if len(packed := buffer.getvalue()) > MAX_INPUT_BYTES:
        largest = max(copies, key=lambda path: len(copies[path]))
        raise InputError(
            f"the scenario's files pack into {len(packed):,} bytes, and Kubernetes takes"
            f" {MAX_INPUT_BYTES:,}; shorten {largest.name}"
        )
    return packed
