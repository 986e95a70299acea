"""fedorbit beside plain PyTorch and Flower, on the same shards and the same training."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from product import UNSCORED, timed_run

from fedorbit.cores import usable_cores
from fedorbit.data.partition import partition_dataset
from fedorbit.data.prepare import prepare_dataset
from fedorbit.scenario.loading import load_scenario

HERE = Path(__file__).parent
EPOCHS = 2
TIMED_ROUNDS = 3
EMPTY_ROUNDS = 20
# Without these, glibc returns each step's activations to the system and faults them in again.
TUNED_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}
# Ray listens on every interface and Flower reports its use, so they get a network of their own.
NO_NETWORK = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]
QUIET = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def compare(data: Mapping[str, Any], flower_python: str | None) -> Iterator[list[str]]:
    """Rows of engine, samples a second, and seconds for a round with no training."""
    with tempfile.TemporaryDirectory() as shards:
        samples = _write_shards(data, Path(shards))
        plain = [sys.executable, str(HERE / "plain_torch.py"), shards]
        engines: dict[str, Callable[[int, int], list[float]]] = {
            "fedorbit, 27 processes": partial(_fedorbit, data, []),
            "fedorbit --in-process": partial(_fedorbit, data, ["--in-process"]),
            "plain PyTorch": partial(_peer, plain, {}),
        }
        if flower_python:
            flower = [*NO_NETWORK, flower_python, str(HERE / "flower_peer.py"), shards]
            engines["Flower"] = partial(_peer, flower, {})
            engines["Flower, tuned allocator"] = partial(_peer, flower, TUNED_ALLOCATOR)
        ours_s = 0.0
        for name, rounds_s in engines.items():
            # The first round warms up, and in the last fedorbit scores.
            round_s = statistics.median(rounds_s(EPOCHS, TIMED_ROUNDS + 2)[1:-1])
            empty_s = statistics.median(rounds_s(0, EMPTY_ROUNDS + 2)[1:-1])
            ours_s = ours_s or round_s
            rate = f"{EPOCHS * samples / round_s:,.0f}"
            yield [name, rate, f"{round_s / ours_s:.2f}×", f"{empty_s:.3f}"]


def _write_shards(data: Mapping[str, Any], folder: Path) -> int:
    scenario = load_scenario("eurosat", data)
    dataset = prepare_dataset(scenario.data)
    sizes = scenario.constellation.plane_sizes
    planes = partition_dataset(dataset, scenario.data, sizes, scenario.seed).train_rows
    shards = [rows for plane in planes for rows in plane]
    for index, rows in enumerate(shards):
        np.savez(folder / f"{index}.npz", images=dataset.images[rows], labels=dataset.labels[rows])
    (folder / "shape.json").write_text(json.dumps([*dataset.image_shape, len(dataset.class_names)]))
    return sum(map(len, shards))


def _fedorbit(data: Mapping[str, Any], flags: list[str], epochs: int, rounds: int) -> list[float]:
    work = {"rounds": rounds, "strategy": {"name": "isolated", "epochs": epochs}}
    return timed_run("eurosat", {**data, **work, **UNSCORED}, flags).round_periods_s


def _peer(
    command: list[str], variables: Mapping[str, str], epochs: int, rounds: int
) -> list[float]:
    with tempfile.TemporaryDirectory() as home:
        done = subprocess.run(
            [*command, str(epochs), str(rounds), str(usable_cores())],
            env={**os.environ, **QUIET, **variables, "PYTHONPATH": str(HERE), "FLWR_HOME": home},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        sys.exit(done.stderr)
    return [float(seconds) for seconds in json.loads(done.stdout.splitlines()[-1])]
