"""Whole runs through the command line, as real processes."""

import json
import os
import signal
import sys
from collections import Counter
from itertools import pairwise
from urllib.request import urlopen

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from fedorbit.orchestrator.api import run
from fedorbit.orchestrator.engine.observer import Observer
from support import (
    ALWAYS_IN_VIEW,
    SMALL_FLEET,
    TINY,
    as_options,
    assert_same_run,
    check_ledger,
    cli,
    is_alive,
    read_summary,
    read_table,
    started,
    wait_for,
)


@pytest.mark.parametrize(
    "overrides",
    [{}, {"links.backhaul": True}, {"strategy.name": "fedavg", "links.downlink_mbps": 0.002}],
    ids=["contacts", "backhaul", "slow-fedavg"],
)
def test_both_transports_leave_the_same_run(run_tiny, overrides):
    over_grpc = run_tiny(overrides, in_process=False)
    assert check_ledger(over_grpc.folder)
    assert_same_run(over_grpc.folder, run_tiny(overrides).folder)


@pytest.mark.skipif(sys.platform != "linux", reason="needs taskset")
@pytest.mark.slow
def test_a_runs_scenario_replays_on_one_core(run_tiny, tmp_path):
    first = run_tiny({"seed": 3})
    core = str(min(os.sched_getaffinity(0)))
    scenario = first.folder / "scenario.yaml"
    cli("run", scenario, "--out", tmp_path / "again", prefix=["taskset", "-c", core])
    assert_same_run(first.folder, tmp_path / "again")
    assert first.summary["model_hash"] != run_tiny().summary["model_hash"]


def test_a_run_is_a_prefix_of_a_longer_one(run_tiny):
    short, long = (run_tiny({"rounds": n, "evaluation.every": 1}) for n in (5, 11))
    for name in ("transfers.csv", "links.csv", "merges.csv", "events.csv"):
        assert (long.folder / name).read_text().startswith((short.folder / name).read_text())
    assert [r["accuracy"] for r in short.rounds] == [r["accuracy"] for r in long.rounds[:5]]


@pytest.mark.slow
def test_two_runs_at_once_do_not_disturb_each_other(run_tiny, tmp_path):
    options = as_options(TINY | SMALL_FLEET | ALWAYS_IN_VIEW | {"rounds": 2})
    with (
        started("run", *options, cwd=tmp_path) as one,
        started("run", *options, cwd=tmp_path) as other,
    ):
        assert (one.wait(120), other.wait(120)) == (0, 0)
    alone = run_tiny(SMALL_FLEET | ALWAYS_IN_VIEW | {"rounds": 2}).folder
    first, second = (tmp_path / "runs").iterdir()
    assert_same_run(alone, first)
    assert_same_run(alone, second)


@pytest.mark.parametrize(
    ("how", "status", "ending"),
    [
        (signal.SIGINT, 130, "interrupted"),
        (signal.SIGTERM, 130, "interrupted"),
        (signal.SIGKILL, -9, "running"),
    ],
)
def test_no_process_is_left_behind(tmp_path, how, status, ending):
    out = tmp_path / "run"
    endless = as_options(TINY | SMALL_FLEET | {"rounds": 2000})
    with started("run", *endless, "--out", out) as orchestrator:
        wait_for(lambda: (out / "nodes.json").exists() and read_summary(out)["rounds_done"])
        nodes = json.loads((out / "nodes.json").read_text())
        family = psutil.Process(orchestrator.pid).children(recursive=True)
        assert len({entry["pid"] for entry in nodes.values()}) == len(nodes) == 8
        os.kill(nodes["orchestrator"]["pid"], how)
        assert orchestrator.wait(60) == status
        wait_for(lambda: not any(map(is_alive, family)), timeout_s=20)
        complaint = orchestrator.stderr.read()
    assert read_summary(out)["status"] == ending
    assert "Traceback" not in complaint


class Scraper(Observer):
    """Reads every endpoint after the last commit."""

    def launched(self, scenario, folder, processes):
        self.nodes = json.loads((folder / "nodes.json").read_text())

    def committed(self, record):
        self.samples = []
        urls = {entry["metrics_url"] for entry in self.nodes.values()}
        for url in urls if record.round == TINY["rounds"] - 1 else ():
            with urlopen(url) as page:
                families = text_string_to_metric_families(page.read().decode())
                self.samples += [sample for family in families for sample in family.samples]

    def series(self, name, *labels):
        found = [s for s in self.samples if s.name == f"fedorbit_{name}"]
        totals = Counter()
        for sample in found:
            totals[tuple(sample.labels[label] for label in labels)] += sample.value
        return totals


def test_the_metrics_of_27_processes_agree_with_the_ledger(tmp_path):
    scraper = Scraper()
    result = run("demo", TINY, out=tmp_path / "run", observer=scraper)
    assert len({entry["pid"] for entry in scraper.nodes.values()}) == 27
    assert not (result.folder / "nodes.json").exists()

    sizes, hops, rows, open_s, up = (Counter() for _ in range(5))
    for row in read_table(result.folder, "transfers"):
        sizes[row["src"], row["dst"], row["link"]] += int(row["bytes"])
        rows[row["link"], row["outcome"]] += 1
        for hop in pairwise(row["path"].split(">")):
            hops[*hop, row["link"]] += int(row["bytes"])
    for row in read_table(result.folder, "links"):
        link, round_end_s = (row["src"], row["dst"], row["link"]), 300 * (int(row["round"]) + 1)
        open_s[link] += min(float(row["end_s"]), round_end_s) - float(row["start_s"])
        up[link] = int(row["round"] == "5")
    ends = ("src", "dst", "link")
    assert scraper.series("link_bytes_total", *ends) == sizes
    assert scraper.series("hop_bytes_total", *ends) == hops != sizes
    assert scraper.series("transfers_total", "link", "outcome") == rows
    assert scraper.series("link_open_seconds_total", *ends) == pytest.approx(open_s)
    assert scraper.series("link_up", *ends) == up
    assert set(up.values()) == {0, 1}
    assert scraper.series("transfer_duration_seconds_count")[()] == rows.total()
    assert scraper.series("training_duration_seconds_count")[()] > 6 * 15
    assert (scraper.series("round")[()], scraper.series("sim_time_seconds")[()]) == (5, 1800)
    accuracy = scraper.series("accuracy_ratio", "orbit", "scope")
    assert accuracy["all", "personal"] == result.rounds[-1]["accuracy"]["personal"] / 100
    assert accuracy["2", "general"] == result.rounds[-1]["orbits"]["general"]["2"] / 100
    heard = {p: line["round"] for line in result.rounds for p in line["visible"]}
    assert scraper.series("staleness_rounds", "orbit") == {
        (str(plane),): 5 - heard.get(plane, -1) for plane in range(5)
    }


@pytest.mark.parametrize("processes", [1, 3])
@pytest.mark.slow
def test_nodes_that_share_processes_leave_the_same_run(run_tiny, tmp_path, processes):
    faults = [{"kind": "crash", "target": "sat-4-1", "round": 2, "rounds": 2}]
    scraper = Scraper()
    overrides = TINY | {"faults": faults}
    result = run("demo", overrides, out=tmp_path / "run", processes=processes, observer=scraper)
    assert len({entry["pid"] for entry in scraper.nodes.values()}) == processes + 2
    # The crash took none of its neighbours with it.
    assert result.summary["accidents"] == []
    assert_same_run(result.folder, run_tiny({"faults": faults}).folder)
    assert scraper.series("link_bytes_total")[()] == sum(result.summary["bytes"].values())


def test_speed_paces_the_rounds(tmp_path):
    overrides = TINY | SMALL_FLEET | {"rounds": 3}
    result = run("demo", overrides, out=tmp_path / "run", in_process=True, speed=1000)
    assert result.summary["wall_s"] - result.summary["startup_s"] >= 3 * 300 / 1000
