"""Helpers for tests that run the product."""

import csv
import json
import shutil
import subprocess
import sys
import time
from collections import OrderedDict, defaultdict
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import psutil
import pytest
import torch
import yaml
from torch import nn

REPOSITORY = Path(__file__).parent.parent
FEDORBIT = str(Path(sys.executable).with_name("fedorbit"))
# The demo's geometry on so little data that a round takes milliseconds.
TINY = {"rounds": 6, "data.image_size": 16, "data.options": {"samples": 400}}
SMALL_FLEET = {"constellation.planes": 2, "constellation.per_plane": 2}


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
    """Checks a run's transfers against its contacts and windows, using none of the product."""
    scenario = yaml.safe_load((Path(folder) / "scenario.yaml").read_text())
    transfers = [row for row in read_table(folder, "transfers") if row["outcome"] != "no_route"]
    windows = defaultdict(list)
    for row in read_table(folder, "links"):
        windows[row["round"], row["src"], row["dst"], row["link"]].append(row)
    passes = defaultdict(list)
    for row in read_table(folder, "contacts"):
        since = [datetime.fromisoformat(row[edge]) for edge in ("start", "end")]
        origin = datetime.fromisoformat(scenario["start"])
        passes[row["satellite"], row["station"]].append(
            [(instant - origin).total_seconds() for instant in since]
        )

    busy, offsets, totals = defaultdict(list), defaultdict(int), defaultdict(int)
    for row in transfers:
        size = int(row["bytes"])
        totals[row["link"]] += size
        assert int(row["offset"]) == offsets[row["transfer_id"]], row
        offsets[row["transfer_id"]] += size
        stops = row["path"].split(">")
        assert (stops[0], stops[-1]) == (row["src"], row["dst"])
        times = [[float(t) for t in hop.split("/")] for hop in row["hop_times_s"].split()]
        assert all(one[1] <= other[0] for one, other in pairwise(times)), row
        for (src, dst), (start_s, end_s) in zip(pairwise(stops), times, strict=True):
            (window,) = [
                each
                for each in windows[row["round"], src, dst, row["link"]]
                if each["station"] == row["station"]
                if float(each["start_s"]) <= start_s <= end_s <= float(each["end_s"])
            ]
            needed_s = 8 * size / (float(window["rate_mbps"]) * 1e6) + float(window["light_s"])
            assert end_s - start_s == pytest.approx(needed_s, abs=1e-6), row
            busy[src, dst, row["link"]].append((start_s, end_s))
        if row["link"] in ("uplink", "downlink"):
            start_s, end_s = times[0]
            if scenario["links"]["access"] == "sampled":
                start_s = end_s = int(row["round"]) * scenario["round_s"]
            satellite = row["dst"] if row["link"] == "uplink" else row["src"]
            spans = passes[satellite, row["station"]]
            assert any(rise - 1e-6 <= start_s and end_s <= fall + 1e-6 for rise, fall in spans), row
    for spans in busy.values():
        assert all(one[1] <= other[0] for one, other in pairwise(sorted(spans)))
    assert {link: size for link, size in read_summary(folder)["bytes"].items() if size} == totals

    arrived_s = {
        r["transfer_id"]: float(r["end_s"]) for r in transfers if r["outcome"] == "delivered"
    }
    merges = read_table(folder, "merges")
    assert len({row["transfer_id"] for row in merges}) == len(merges)
    assert all(arrived_s[row["transfer_id"]] <= float(row["time_s"]) for row in merges)
    return transfers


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
