"""Accidents, which must change nothing. FEDORBIT_TEST_KILLS sets how many of each are tried."""

import os
import random
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest
from safetensors.numpy import load_file

from fedorbit.orchestrator.api import resume, run
from fedorbit.orchestrator.engine.observer import Observer
from support import (
    ALWAYS_IN_VIEW,
    PLUGINS,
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

KILLS = int(os.environ.get("FEDORBIT_TEST_KILLS", 6))
KILLS_A_RUN = 2
# Trainings and transfers that span rounds, faults and flat batteries: there is much to lose.
BUSY = (TINY | SMALL_FLEET | ALWAYS_IN_VIEW) | {
    "rounds": 30,
    "data.alpha": 100,
    "links.uplink_mbps": 0.003,
    "links.downlink_mbps": 0.003,
    "compute.samples_per_s": 1.5,
    "power": {"capacity_wh": 3, "first_charge_ratio": 0.5, "idle_w": 1, "radio_w": 1},
    "faults": [
        {"kind": "corrupt", "target": "plane-0", "share": 0.1, "rounds": None},
        {"kind": "crash", "target": "sat-*", "at_s": 70, "duration_s": 200, "rate": 0.05},
        {"kind": "crash", "target": "ground", "at_s": 1450, "duration_s": 170},
        {"kind": "link_down", "target": "plane-1", "at_s": 10, "duration_s": 100, "rate": 0.1},
    ],
}
METHODS = {
    "rounds": {"strategy.name": "fedorbit"},
    "arrivals": {"strategy.name": "fedbuff"},
    "agents": {"strategy.name": str(PLUGINS / "chatter.py")},
    "satellites": {"strategy.name": "fedavg-sync", "strategy.clients": "satellites"},
}
# At this share a model still takes minutes on the ground links.
TOP_K = {"name": "top_k", "share": 0.3}
CODECS = [
    {"links.compression": TOP_K, "links.isl.compression": TOP_K},
    {"links.compression": TOP_K, "links.isl.compression": "int8"},
    {"links.compression": "float16", "links.isl.compression": TOP_K},
    {},
]
# Links between planes, which close far from the equator.
MESH = {"constellation": {"planes": 2, "per_plane": 3, "altitude_km": 1500, "inclination_deg": 10}}
MESH |= {"constellation.phasing": 0, "links.isl.max_latitude_deg": 7}
GRID, IN_SIGHT = (MESH | {"links.isl.topology": name} for name in ("grid", "in_sight"))
TOPOLOGIES = [GRID, {}, IN_SIGHT, IN_SIGHT | {"links.through_ground": True}, {}]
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


def kill_a_node(orchestrator, out, role, draw):
    """Waits for one that is running, since a fault may have it down."""

    def running():
        family = {each.pid: each for each in psutil.Process(orchestrator.pid).children(True)}
        pids = [entry["pid"] for name, entry in read_nodes(out).items() if name.startswith(role)]
        return [family[pid] for pid in pids if pid in family and is_alive(family[pid])]

    while True:
        with suppress(psutil.NoSuchProcess):
            return draw.choice(wait_for(running)).kill()


def play_a_round(orchestrator, out):
    done = rounds_done(out)
    wait_for(lambda: orchestrator.poll() is not None or rounds_done(out) > done)
    assert orchestrator.poll() is None, orchestrator.stderr.read()


def assert_much_was_in_flight(folder):
    events, began = read_table(folder, "events"), {}
    spans = set()
    for row in events:
        if row["event"] == "training_started":
            began[row["node"]] = row["round"]
        elif row["event"] == "training_ended":
            spans.add(began[row["node"]] != row["round"])
    assert True in spans
    assert any(float(row["start_s"]) < 300 * int(row["round"]) for row in check_ledger(folder))
    assert "resting" in {row["event"] for row in events}
    assert "crash" in {row["kind"] for row in read_table(folder, "faults")}
    assert any(row["node"] == "ground" for row in read_table(folder, "merges"))


@pytest.mark.parametrize(
    "method",
    [
        "arrivals",
        "agents",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("rounds", "satellites")),
    ],
)
def test_both_transports_and_a_resume_between_them_leave_one_run(run_tiny, method):
    keys = BUSY | METHODS[method] | {"evaluation.every": 1}
    whole, parted = run_tiny(keys | {"rounds": 16}), run_tiny(keys | {"rounds": 5})
    assert_much_was_in_flight(whole.folder)
    resume(parted.folder, {"rounds": 16})
    assert_same_run(whole.folder, parted.folder)


REPEATER = """
from fedorbit.agents import Agent, Method
from fedorbit.state import State

class Satellite(Agent):
    def on_message(self, node, message):
        node.state = State({name: ARRAY for name, array in message.state.model.items()})

class Ground(Agent):
    def on_start(self, node):
        for value in (0, 8, 8):
            state = State({name: 0 * array + value for name, array in node.state.model.items()})
            node.send("sat-0-0", "model", state)

class Repeater(Method):
    satellite, ground = Satellite, Ground
"""


@pytest.mark.parametrize("array", ["array", "array.copy()"])
def test_a_running_mean_ignores_whether_equal_arrays_are_shared(run_tiny, tmp_path, array):
    """That depends on the transport, and on restarts."""
    (tmp_path / "repeater.py").write_text(REPEATER.replace("ARRAY", array))
    strategy = {"name": str(tmp_path / "repeater.py"), "running_mean": 0.5}
    result = run_tiny(SMALL_FLEET | ALWAYS_IN_VIEW | {"rounds": 1, "strategy": strategy})
    assert set(load_file(result.folder / "models/orbit-0.safetensors")["fc3.bias"]) == {4}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(KILLS // KILLS_A_RUN))
def test_kills_of_every_kind_of_process_change_nothing(tmp_path, seed):
    out, draw = tmp_path / "run", random.Random(seed)
    keys = BUSY | METHODS[["rounds", "arrivals", "agents"][seed % 3]] | {"seed": seed}
    keys |= CODECS[seed % len(CODECS)] | TOPOLOGIES[seed % len(TOPOLOGIES)]
    # It is cut short below, once the kills are done.
    command = ["run", *as_options(keys | {"rounds": 400}), "--out", out]
    for _ in range(KILLS_A_RUN):
        with started(*command, stdout=subprocess.DEVNULL) as orchestrator:
            play_a_round(orchestrator, out)
            for role in draw.sample(["sat", "relay", "ground"], 3):
                time.sleep(draw.uniform(0, 0.3))
                kill_a_node(orchestrator, out, role, draw)
                # Otherwise the next kill comes during the recovery.
                if draw.random() < 0.7:
                    play_a_round(orchestrator, out)
            play_a_round(orchestrator, out)
            time.sleep(draw.uniform(0, 0.3))
            orchestrator.kill()
            assert (orchestrator.wait(), orchestrator.stderr.read()) == (-signal.SIGKILL, "")
        assert read_summary(out)["status"] == "running"
        check_ledger(out)
        command = ["resume", out]
    end = {"rounds": max(30, rounds_done(out) + 12)}
    print(end, resume(out, end, in_process=True).summary["accidents"])
    assert_same_run(run("demo", keys | end, out=tmp_path / "calm", in_process=True).folder, out)
    assert_much_was_in_flight(out)


def test_a_killed_node_is_restarted_and_named(undisturbed, tmp_path):
    class Killer(Observer):
        def committed(self, record):
            if victim := {3: "relay-1", 8: "ground", 29: "sat-1-1"}.get(record.round):
                process = psutil.Process(read_nodes(out)[victim]["pid"])
                process.kill()
                wait_for(lambda: not is_alive(process))

    result = run("demo", BUSY, out=(out := tmp_path / "run"), observer=Killer())
    named = sorted(each["node"] for each in result.summary["accidents"])
    assert named == ["ground", "relay-1", "sat-1-1"]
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


@pytest.mark.slow
def test_a_live_crash_kills_the_process_and_replays(tmp_path):
    out = tmp_path / "run"
    calm = BUSY | {"rounds": 2000, "faults": [], "strategy.name": "fedavg", "evaluation.every": 50}
    with started("run", *as_options(calm), "--speed", 1000, "--out", out) as orchestrator:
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
