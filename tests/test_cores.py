"""Limits on cores and memory, read from files and variables laid out as on real systems."""

import os
from types import SimpleNamespace

import psutil
import pytest

from fedorbit import cores

GIB = 2**30
NO_V1_LIMIT = "9223372036854771712"
V2 = "30 24 0:26 / {root} rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
V1 = (
    "31 24 0:27 {top} {root}/cpu,cpuacct rw master:9 - cgroup cgroup rw,cpu,cpuacct\n"
    "32 24 0:28 {top} {root}/cpuset rw - cgroup cgroup rw,cpuset\n"
    "33 24 0:29 {top} {root}/memory rw - cgroup cgroup rw,memory\n"
    "34 24 0:30 / {root}/unified rw - cgroup2 cgroup2 rw\n"
)


@pytest.fixture
def limits(tmp_path, monkeypatch):
    """Cores and GiB that are usable on a host with 64 and 256."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=256 * GIB))
    monkeypatch.setattr(cores, "_OWN_PROCESS", tmp_path)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)

    def limits(groups=None, mounts="", files=(), top="/"):
        if groups:
            (tmp_path / "cgroup").write_text(groups)
            (tmp_path / "mountinfo").write_text(mounts.format(root=tmp_path / "sys", top=top))
        for name in files:
            (path := tmp_path / "sys" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{files[name]}\n")
        return cores.usable_cores(), cores.usable_memory_bytes() / GIB

    return limits


def test_a_system_without_control_groups_or_affinity(limits, monkeypatch):
    assert limits() == (64, 256)
    monkeypatch.delattr(os, "sched_getaffinity")
    monkeypatch.setattr(os, "cpu_count", lambda: 10)
    assert limits() == (10, 256)


@pytest.mark.parametrize(
    ("quota", "memory", "expected"),
    [
        ("200000 100000", 4 * GIB, (2, 4)),
        ("150000 100000", "max", (2, 256)),
        ("10000 100000", "max", (1, 256)),
        ("max 100000", 512 * GIB, (64, 256)),
        ("9900000 100000", GIB, (64, 1)),
    ],
)
def test_a_container_under_version_2(limits, quota, memory, expected):
    assert limits("0::/\n", V2, {"cpu.max": quota, "memory.max": memory}) == expected


def test_the_lowest_limit_of_any_ancestor_binds(limits):
    files = {
        "slurm/job_7/cpu.max": "300000 100000",
        "slurm/job_7/memory.max": 8 * GIB,
        "slurm/job_7/step_0/cpu.max": "max 100000",
        "slurm/job_7/step_0/memory.max": 9 * GIB,
        "slurm/job_8/cpu.max": "100000 100000",
    }
    assert limits("0::/slurm/job_7/step_0\n", V2, files) == (3, 8)


@pytest.mark.parametrize(("top", "folder"), [("/docker/ab", ""), ("/", "docker/ab/")])
@pytest.mark.parametrize(
    ("quota", "memory", "expected"), [(100000, 6 * GIB, (2, 6)), (-1, NO_V1_LIMIT, (64, 256))]
)
def test_version_1_inside_a_container_and_outside(limits, top, folder, quota, memory, expected):
    groups = "4:memory:/docker/ab\n3:cpuset:/\n2:cpu,cpuacct:/docker/ab\n0::/\n"
    files = {
        f"cpu,cpuacct/{folder}cpu.cfs_quota_us": quota,
        f"cpu,cpuacct/{folder}cpu.cfs_period_us": 50000,
        f"memory/{folder}memory.limit_in_bytes": memory,
    }
    assert limits(groups, V1, files, top) == expected


def test_a_group_outside_the_mounted_ones_takes_none_of_their_limits(limits):
    assert limits("0::/../other\n", V2, {"cpu.max": "100000 100000"}) == (64, 256)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"CPUS_ON_NODE": "8", "MEM_PER_NODE": "4096"}, (8, 4)),
        ({"CPUS_ON_NODE": "8", "CPUS_PER_TASK": "4", "MEM_PER_CPU": "2048"}, (4, 16)),
        ({"CPUS_ON_NODE": "", "MEM_PER_NODE": "0"}, (64, 256)),
    ],
)
def test_a_slurm_job(limits, monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert limits() == expected
