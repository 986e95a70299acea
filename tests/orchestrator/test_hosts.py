"""Runs across hosts: credentials, and three network namespaces that share no folder."""

import shutil
import socket
import time
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import yaml
from namespaces import Namespace
from orbits.element_files import as_tle, ring

from fedorbit.errors import InputError, NodeLostError
from fedorbit.orchestrator.api import run
from fedorbit.orchestrator.deploy import credentials
from fedorbit.transport.access import Access, Certificates, read_access
from fedorbit.transport.client import Connection
from fedorbit.transport.server import HostServer
from support import (
    ALWAYS_IN_VIEW,
    FEDORBIT,
    REPOSITORY,
    SMALL_FLEET,
    TINY,
    as_options,
    assert_same_run,
    check_ledger,
    cli,
    read_summary,
    rounds_done,
    started,
    wait_for,
)

FLEET = TINY | SMALL_FLEET | ALWAYS_IN_VIEW
HOSTS = ["10.9.0.2", "10.9.0.3", "10.9.0.4"]
# Plane 1 is split, so that its ring crosses the network too.
NODES = ["ground", "plane-0,sat-1-0", "relay-1,sat-1-1"]
PLACED = [f"--host={host}:50051={nodes}" for host, nodes in zip(HOSTS, NODES, strict=True)]


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Two folders of credentials, from two authorities."""
    folder = tmp_path_factory.mktemp("keys")
    for name in ("ours", "theirs"):
        credentials.write_credentials(folder / name)
    return folder / "ours", folder / "theirs"


def test_credentials_are_private_and_never_replaced(tmp_path):
    cli("deploy", "credentials", "--out", out := tmp_path / "keys")
    before = {path: path.read_bytes() for path in out.iterdir()}
    assert not any(path.stat().st_mode & 0o077 for path in [out, *before])
    assert "exists" in cli("deploy", "credentials", "--out", out, status=2).stderr
    assert before == {path: path.read_bytes() for path in out.iterdir()}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("ca.crt", None, "from another authority"),
        ("tls.key", None, "is not the key of"),
        ("tls.crt", b"-----BEGIN", "not a plain PEM file"),
        ("secret", b"\n", "32 or more"),
    ],
)
def test_a_mixed_or_damaged_folder_is_named(keys, tmp_path, name, content, cause):
    folder = shutil.copytree(keys[0], tmp_path / "keys")
    (folder / name).write_bytes(content or (keys[1] / name).read_bytes())
    with pytest.raises(InputError, match=cause):
        read_access(folder)


def test_an_expired_certificate_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "VALID_DAYS", -0.5)
    credentials.write_credentials(tmp_path / "old")
    with pytest.raises(InputError, match=r"tls\.crt holds from"):
        read_access(tmp_path / "old")


@pytest.mark.parametrize(
    ("hosts", "mend"),
    [
        (["127.0.0.1"], "write HOST:PORT"),
        (["127.0.0.1:1=ground,plane-0"], "no host has relay-1"),
        (["127.0.0.1:1=sat-1-*", "127.0.0.1:2=plane-1"], "sat-1-0 is given to"),
    ],
)
def test_a_placement_with_a_gap_or_an_overlap_is_refused(keys, tmp_path, hosts, mend):
    with pytest.raises(InputError, match=mend):
        run("demo", FLEET, out=tmp_path / "run", hosts=hosts, credentials=keys[0])
    assert not (tmp_path / "run").exists()


@pytest.fixture
def server(keys):
    yield (server := HostServer(read_access(keys[0])))
    server.stop()


def test_a_host_on_a_taken_port_says_so_once(keys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        said = cli("host", address, "--credentials", keys[0], status=2).stderr
    assert "fedorbit: cannot listen on 127.0.0.1" in said and said.count("fedorbit:") == 1


def test_a_host_takes_only_certificates_of_its_authority(server, keys, tmp_path):
    def pulse(certificates):
        access = Access(read_access(keys[0]).read_secret, certificates)
        with closing(Connection(server.address, access, "")) as connection:
            return connection.vitals("host", timeout_s=30)

    copy = shutil.copytree(keys[0], tmp_path / "through-windows")
    for path in copy.iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    ours, theirs = (read_access(folder).certificates for folder in (copy, keys[1]))
    assert pulse(ours).instance
    # Each has the secret, and the first two trust the host, so only the host can be refusing.
    foreign = Certificates(ours.authority, theirs.own, theirs.key)
    for certificates in (foreign, Certificates(ours.authority, None, None), None):
        with pytest.raises(NodeLostError):
            pulse(certificates)


@pytest.mark.slow
def test_a_host_of_another_authority_is_refused_without_a_wait(server, keys, tmp_path):
    options = as_options(FLEET | {"recovery.grace_s": 100_000})
    where = ["--host", server.address, "--credentials", keys[1], "--out", tmp_path / "run"]
    message = cli("run", *options, *where, status=1).stderr
    print(message)
    assert server.address in message and "the same --credentials folder" in message
    assert server.serving == ("", None)


class Host:
    """`fedorbit host`, wired to the switch, with an empty disk of its own in place of `folder`."""

    def __init__(self, stack, switch, index, folder, files):
        space, address = Namespace(stack, switch), HOSTS[index]
        switch.shell(
            f"ip link add port{index} up master bridge0 type veth peer eth0 netns {space.pid}"
        )
        space.shell(f"ip link set eth0 up; ip address add {address}/24 dev eth0")
        space.shell('mount -t tmpfs none "$1"', folder)
        self.disk = Path(f"/proc/{space.pid}/root") / folder.relative_to("/")
        for name, source in files.items():
            (shutil.copytree if source.is_dir() else shutil.copy)(source, self.disk / name)
        command = ["env", f"FEDORBIT_CACHE={folder}", FEDORBIT, "host", f"{address}:50051"]
        command += ["--credentials", folder / "keys", "--data", folder / "own.npz"]
        self.log = folder / f"host-{index}.log"
        self.process = space.start(command, self.log)


def write_tiles(path, seed):
    draw = np.random.default_rng(seed)
    images = draw.integers(0, 256, (300, 16, 16, 3), dtype=np.uint8)
    np.savez(path, images=images, labels=draw.integers(0, 3, 300))
    return path


@pytest.fixture(scope="module")
def network(tmp_path_factory, keys, private_cache):
    """Three hosts, and a fourth namespace with their switch, where the orchestrator runs."""
    folder = tmp_path_factory.mktemp("network")
    with ExitStack() as stack:
        switch = Namespace(stack)
        switch.shell("ip link add bridge0 up type bridge; ip address add 10.9.0.1/24 dev bridge0")
        # Hosts get copies of compiled kernels, which would otherwise take most of the time.
        run("demo", FLEET | {"rounds": 1}, out=folder / "warm", in_process=True)
        tiles = write_tiles(folder / "tiles.npz", seed=0)
        files = {"keys": keys[0], "own.npz": tiles, "kernels": private_cache / "kernels"}
        hosts = [Host(stack, switch, index, folder, files) for index in range(len(HOSTS))]
        wait_for(lambda: all("Listening" in host.log.read_text() for host in hosts))
        options = [*PLACED, "--credentials", keys[0]]
        yield SimpleNamespace(folder=folder, switch=switch, hosts=hosts, options=options)


@pytest.mark.slow
def test_files_travel_and_each_host_reads_its_own_data(network):
    folder = network.folder
    for example in ("fedavgm.py", "npz_data.py", "resnet18.py"):
        shutil.copy(REPOSITORY / "examples" / example, folder)
    (folder / "birds.tle").write_text(as_tle(ring(1, 3) + ring(11, 3, node=90)))
    (folder / "sites.csv").write_text("name,lat_deg,lon_deg\npole,89,0\n")
    scenario = {
        "rounds": 3,
        "constellation": {"elements": "birds.tle"},
        "ground": {"stations": "sites.csv"},
        "links": {"isl": {"model": "assumed"}, "backhaul": True},
        "data": {"name": "npz_data.py", "path": "tiles.npz"},
        "model": {"name": "resnet18.py", "options": {"width": 2}},
        "strategy": {"name": "fedavgm.py"},
    }
    (file := folder / "mine.yaml").write_text(yaml.safe_dump(scenario))
    bare = [*(f"--host={host}:50051" for host in HOSTS), *network.options[-2:]]
    command = ["run", file, *bare, "--out", folder / "spread"]
    odd_one = network.hosts[1].disk / "own.npz"
    write_tiles(odd_one, seed=1)
    message = cli(*command, prefix=network.switch.prefix, status=1).stderr
    print(message)
    assert f"{HOSTS[1]}:50051: data: the images here differ" in message

    write_tiles(odd_one, seed=0)
    cli("resume", folder / "spread", *bare, prefix=network.switch.prefix)
    assert_same_run(run(file, out=folder / "local", in_process=True).folder, folder / "spread")
    assert not any((host.disk / "fedavgm.py").exists() for host in network.hosts)


def play(rounds, out, orchestrator):
    goal = rounds_done(out) + rounds
    wait_for(lambda: orchestrator.poll() is not None or rounds_done(out) >= goal)
    assert orchestrator.poll() is None, orchestrator.stderr.read()


@pytest.mark.slow
def test_a_host_that_is_cut_off_or_killed_changes_nothing(network):
    out = network.folder / "cut"
    keys = FLEET | {"rounds": 20}
    command = ["run", *as_options(keys), *network.options, "--speed", 2000, "--out", out]
    with started(*command, prefix=network.switch.prefix) as orchestrator:
        play(3, out, orchestrator)
        network.switch.shell("ip link set port2 nomaster")
        # Longer than a silent connection takes to be given up.
        time.sleep(2)
        done = rounds_done(out)
        time.sleep(16)
        assert rounds_done(out) == done < 20
        network.switch.shell("ip link set port2 master bridge0")
        mended_s = time.monotonic()
        play(1, out, orchestrator)
        print(f"The run went on {time.monotonic() - mended_s:.1f} s after the cut ended")
        (child,) = psutil.Process(network.hosts[1].process.pid).children()
        child.kill()
        assert orchestrator.wait(120) == 0, orchestrator.stderr.read()
    summary = read_summary(out)
    assert [each["node"] for each in summary["accidents"]] == [f"{HOSTS[1]}:50051"]
    assert summary["absent_nodes"] == []
    assert_same_run(run("demo", keys, out=out.with_name("uncut"), in_process=True).folder, out)


@pytest.mark.slow
def test_a_host_that_stays_away_is_written_in_and_rejoins(network):
    out = network.folder / "away"
    keys = FLEET | {"rounds": 40, "recovery.grace_s": 2}
    command = ["run", *as_options(keys), *network.options, "--speed", 1000, "--out", out]
    with started(*command, prefix=network.switch.prefix) as orchestrator:
        play(3, out, orchestrator)
        network.switch.shell("ip link set port2 nomaster")
        play(4, out, orchestrator)
        network.switch.shell("ip link set port2 master bridge0")
        assert orchestrator.wait(120) == 0, orchestrator.stderr.read()
    assert read_summary(out)["absent_nodes"] == ["relay-1", "sat-1-1"]
    faults = yaml.safe_load((out / "scenario.yaml").read_text())["faults"]
    print(faults)
    assert len(faults) == 2 and all(fault["round"] + fault["rounds"] < 40 for fault in faults)
    assert check_ledger(out)
    replay = run(out / "scenario.yaml", out=out.with_name("replay"), in_process=True)
    assert_same_run(replay.folder, out)
