"""Accidents, which must change nothing. FEDORBIT_TEST_KILLS sets how many of each are tried."""

import os
import random
import signal
import time

import psutil
import pytest

from fedorbit.orchestrator.api import run
from support import (
    ALWAYS_IN_VIEW,
    SMALL_FLEET,
    TINY,
    as_options,
    assert_same_run,
    check_ledger,
    cli,
    is_alive,
    read_nodes,
    read_summary,
    read_table,
    rounds_done,
    scrape,
    started,
    wait_for,
)

KILLS = int(os.environ.get("FEDORBIT_TEST_KILLS", 2))
# Ground transfers that span rounds and a corrupting link, so that there is much to lose.
BUSY = (TINY | SMALL_FLEET | ALWAYS_IN_VIEW) | {
    "rounds": 30,
    "links.uplink_mbps": 0.001,
    "links.downlink_mbps": 0.001,
    "faults": [{"kind": "corrupt", "target": "plane-0", "share": 0.1, "rounds": None}],
}
# Slow enough that a run is still going when its accident comes.
PACED = ["--speed", 3000]
MEDDLER = """
import ctypes, os, time
from pathlib import Path
from fedorbit.strategies.fedavg import FedAvg

class Meddler(FedAvg):
    def train(self, orbit, learner):
        try:
            Path(os.environ["ONCE"]).touch(exist_ok=False)
        except FileExistsError:
            pass
        else:
            {act}
        return super().train(orbit, learner)
"""


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return run("demo", BUSY, out=tmp_path_factory.mktemp("calm") / "run", in_process=True).folder


def at_a_random_instant(out, draw):
    after = draw.randrange(1, 15)
    wait_for(lambda: rounds_done(out) >= after)
    time.sleep(draw.uniform(0, 0.1))


def some_kills(first):
    return [pytest.param(n, marks=[pytest.mark.slow] * (n >= first)) for n in range(KILLS)]


@pytest.mark.parametrize("seed", some_kills(first=1))
def test_killed_nodes_change_nothing(undisturbed, tmp_path, seed):
    out, draw = tmp_path / "run", random.Random(seed)
    victims = [draw.choice(["sat-0-0", "sat-0-1", "sat-1-1"]), f"relay-{seed % 2}", "ground"]
    draw.shuffle(victims)
    with started("run", *as_options(BUSY), *PACED, "--out", out) as orchestrator:
        for victim in victims:
            at_a_random_instant(out, draw)
            pid, killed_s = read_nodes(out)[victim]["pid"], time.monotonic()
            os.kill(pid, signal.SIGKILL)
            wait_for(lambda victim=victim, pid=pid: read_nodes(out)[victim]["pid"] != pid)
            done = rounds_done(out)
            wait_for(lambda done=done: rounds_done(out) > done)
            print(f"{victim}: a new round was committed after {time.monotonic() - killed_s:.2f} s")
        assert orchestrator.wait(120) == 0
        assert orchestrator.stderr.read() == ""
    assert [each["node"] for each in read_summary(out)["accidents"]] == victims
    assert_same_run(undisturbed, out)


@pytest.mark.parametrize("seed", some_kills(first=1))
def test_a_killed_orchestrator_resumes(undisturbed, tmp_path, seed):
    out, draw = tmp_path / "run", random.Random(seed)
    # Unpaced every other time, so that the kill also lands while a round is being written.
    pace = PACED if seed % 2 else []
    with started("run", *as_options(BUSY), *pace, "--out", out):
        at_a_random_instant(out, draw)
    assert read_summary(out)["status"] == "running"
    check_ledger(out)
    cli("resume", out)
    assert_same_run(undisturbed, out)


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["sat-1-0", "fork server"])
def test_a_stopped_node_or_a_lost_fork_server_changes_nothing(undisturbed, tmp_path, victim):
    out = tmp_path / "run"
    with started("run", *as_options(BUSY), *PACED, "--out", out) as orchestrator:
        at_a_random_instant(out, random.Random(0))
        node = psutil.Process(read_nodes(out)["sat-1-0"]["pid"])
        node.parent().kill() if victim == "fork server" else node.suspend()
        stopped_s, done = time.monotonic(), rounds_done(out)
        wait_for(lambda: rounds_done(out) > done + 1)
        print(f"{victim}: the run went on after {time.monotonic() - stopped_s:.1f} s")
        assert orchestrator.wait(120) == 0
    assert not is_alive(node)
    assert_same_run(undisturbed, out)


@pytest.fixture
def meddled(run_tiny, tmp_path, monkeypatch):
    """A run in which the first satellite to train does something first; and its restarts."""
    monkeypatch.setenv("ONCE", str(tmp_path / "once"))

    def meddled(act, **overrides):
        (tmp_path / "meddler.py").write_text(MEDDLER.format(act=act))
        plain = SMALL_FLEET | ALWAYS_IN_VIEW | {"rounds": 2, "strategy.name": "fedavg"}
        own = plain | {"strategy.name": tmp_path / "meddler.py"} | overrides
        result = run_tiny(own, in_process=False)
        assert result.summary["model_hash"] == run_tiny(plain).summary["model_hash"]
        return [each["node"] for each in result.summary["accidents"]]

    return meddled


@pytest.mark.slow
def test_a_slow_node_is_not_taken_for_dead(meddled):
    """It holds Python's lock for longer than a stopped process takes to be found."""
    assert meddled("ctypes.PyDLL(None).sleep(20)") == []


@pytest.mark.slow
def test_a_node_that_hangs_in_python_is_restarted(meddled):
    assert any("sat" in name for name in meddled("time.sleep(1e6)", **{"recovery.stall_s": 4}))


@pytest.mark.slow
def test_a_node_that_always_dies_ends_the_run_with_its_name(tmp_path):
    source = MEDDLER.format(act="os.unlink(os.environ['ONCE']); os.kill(os.getpid(), 9)")
    (tmp_path / "meddler.py").write_text(source)
    options = as_options(BUSY | {"strategy.name": str(tmp_path / "meddler.py")})
    environment = os.environ | {"ONCE": str(tmp_path / "once")}
    done = cli("run", *options, "--out", tmp_path / "run", status=1, env=environment)
    assert "sat-" in done.stderr and "12 losses in a row" in done.stderr


def test_a_live_crash_kills_the_process_and_replays(tmp_path):
    out = tmp_path / "run"
    with started("run", *as_options(BUSY | {"rounds": 2000}), *PACED, "--out", out) as orchestrator:
        # Asked before the run has a folder.
        assert "with rounds=1 bits=1" in cli("fault", out, "bitflip", "sat-0-0").stdout
        wait_for(lambda: rounds_done(out))
        nodes = read_nodes(out)
        victim = psutil.Process(nodes["sat-1-1"]["pid"])
        assert "is no node" in cli("fault", out, "crash", "sat-9-9", status=2).stderr
        assert f"such as {out}" in cli("fault", tmp_path, "crash", "ground", status=2).stderr
        assert "another run is writing" in cli("resume", out, "--in-process", status=2).stderr
        first = int(cli("fault", out, "Crash", "sat-1-1", "--rounds", 3).stdout.split()[6][:-1])
        cli("fault", out, "loss", "plane-0", "--set", "share=0.9")
        last = rounds_done(out) + 3
        wait_for(lambda: rounds_done(out) > last)
        assert not is_alive(victim)
        assert read_nodes(out)["sat-1-1"]["metrics_url"] == nodes["sat-1-1"]["metrics_url"]
        faults = scrape([nodes["orchestrator"]["metrics_url"]], "faults_total", "kind")
        assert (faults["crash",], faults["loss",]) == (3, 1)
        orchestrator.terminate()
        assert orchestrator.wait(60) == 130
    assert "nothing is running" in cli("fault", out, "crash", "sat-1-1", status=2).stderr
    live = [row for row in read_table(out, "faults") if row["origin"] == "live"]
    assert [int(row["round"]) for row in live if row["kind"] == "crash"] == [
        *range(first, first + 3)
    ]
    end = {"rounds": rounds_done(out) + 10}
    cli("resume", out, "--in-process", *as_options(end))
    assert_same_run(out, run(out / "scenario.yaml", out=tmp_path / "again", in_process=True).folder)
    assert check_ledger(out)
