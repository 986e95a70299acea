"""Helpers for tests that run the product."""

import csv
import json
import shutil
import subprocess
import sys
import time
from collections import Counter, OrderedDict
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

import psutil
import torch
from prometheus_client.parser import text_string_to_metric_families
from torch import nn

from fedorbit.orchestrator.audit.rules import audit
from fedorbit.orchestrator.records.reader import open_run

REPOSITORY = Path(__file__).parent.parent
PLUGINS = REPOSITORY / "tests/plugins"
FEDORBIT = str(Path(sys.executable).with_name("fedorbit"))
# The demo's geometry on so little data that a round takes milliseconds.
TINY = {"rounds": 6, "data.image_size": 16, "data.options": {"samples": 400}}
SMALL_FLEET = {"constellation.planes": 2, "constellation.per_plane": 2}
# Equatorial orbits over a belt of stations, so that every plane is always in view.
ALWAYS_IN_VIEW = {
    "constellation.inclination_deg": 0,
    "ground.min_elevation_deg": 0,
    "ground.stations": [{"name": f"e{n}", "lat_deg": 0, "lon_deg": 36 * n} for n in range(10)],
}


def as_options(overrides):
    return [f"--set={key}={json.dumps(value)}" for key, value in overrides.items()]


def cli(*arguments, status=0, prefix=(), **options):
    command = [*prefix, FEDORBIT, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def read_table(folder, name):
    with (Path(folder) / f"{name}.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_summary(folder):
    return json.loads((Path(folder) / "summary.json").read_text())


def wait_for(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def check_ledger(folder):
    """Audits a run, and returns the transfers that moved bytes."""
    assert (found := audit(Path(folder))).violations == [], str(found)
    return [row for row in read_table(folder, "transfers") if row["outcome"] != "no_route"]


def assert_same_run(one, other):
    """The same hash, tables, models and round log, but for the wall clock."""
    assert read_summary(one)["model_hash"] == read_summary(other)["model_hash"]
    for path in [*one.glob("*.csv"), *one.glob("models/*")]:
        assert path.read_bytes() == (other / path.relative_to(one)).read_bytes(), path.name
    logs = [[line | {"wall_s": 0} for line in open_run(each).rounds] for each in (one, other)]
    assert logs[0] == logs[1]


@contextmanager
def started(*arguments, prefix=(), **options):
    """A command in the background, killed at the end if it is still running."""
    command = [*prefix, FEDORBIT, *map(str, arguments)]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def rounds_done(folder):
    try:
        return read_summary(folder)["rounds_done"]
    except FileNotFoundError:
        return 0


def read_nodes(folder):
    return json.loads((Path(folder) / "nodes.json").read_text())


def scrape(urls, name, *labels):
    """The sums of one metric over some endpoints, by the values of `labels`."""
    totals = Counter()
    for url in set(urls):
        with urlopen(url) as page:
            for family in text_string_to_metric_families(page.read().decode()):
                for sample in (s for s in family.samples if s.name == f"fedorbit_{name}"):
                    totals[tuple(sample.labels[label] for label in labels)] += sample.value
    return totals


def copy_project(destination):
    """What a fresh clone would hold, with the working tree's changes."""
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "-z"]
    for name in subprocess.check_output(listing, cwd=REPOSITORY, text=True).split("\0"):
        if (REPOSITORY / name).is_file():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, destination / name)
    return destination


def plain_lenet(experiment):
    """An experiment's first model from torch's own layers, and plane 0's shards, all in float64."""
    layers = OrderedDict()
    for name, layer in experiment.build_model().named_children():
        if name == "fc1":
            layers["flatten"] = nn.Flatten()
        layers[name] = layer
        if name != "fc3":
            layers[f"relu_{name}"] = nn.ReLU()
        if name.startswith("conv"):
            layers[f"pool_{name}"] = nn.MaxPool2d(2)
    dataset, shards = experiment.dataset, experiment.partition.train_rows[0]
    images = torch.tensor(dataset.images.tolist(), dtype=torch.float64).permute(0, 3, 1, 2)
    training = images[[row for rows in shards for row in rows]]
    axes = {"dim": (0, 2, 3), "keepdim": True}
    images = (images - training.mean(**axes)) / training.std(**axes, correction=0)
    pairs = [(images[rows], torch.tensor(dataset.labels[rows])) for rows in shards]
    return nn.Sequential(layers).double(), pairs


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
