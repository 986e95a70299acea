"""The cores and memory that this process may use: the machine's, or less under a limit.

A container or a systemd unit sets its limits on a control group (cgroup), of version 1 or 2. Slurm
does so only where it is configured to, but always states a job's share in the environment.
"""

import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

import psutil

_OWN_PROCESS = Path("/proc/self")
_SLURM_MEMORY_UNIT_BYTES = 2**20


def usable_cores() -> int:
    """A quota of a core and a half counts as two."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1, *_slurm_cores()]
    for group in _control_groups("cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            match _limits_in(group / name for name in files):
                case [quota_us, period_us]:
                    limits.append(math.ceil(quota_us / period_us))
    return min(limits)


def usable_memory_bytes() -> int:
    limits = [psutil.virtual_memory().total]
    limits += [mib * _SLURM_MEMORY_UNIT_BYTES for mib in _slurm_memory_mib()]
    for group in _control_groups("memory"):
        limits += _limits_in([group / "memory.max", group / "memory.limit_in_bytes"])
    return min(limits)


def _slurm_cores() -> list[int]:
    return _limits_in_environment("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")


def _slurm_memory_mib() -> list[int]:
    """A job asks for memory by the node or by the core."""
    return _limits_in_environment("SLURM_MEM_PER_NODE") + [
        mib * cores
        for mib in _limits_in_environment("SLURM_MEM_PER_CPU")
        for cores in _limits_in_environment("SLURM_CPUS_ON_NODE")
    ]


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's groups and of their ancestors, whose limits bind it too."""
    for membership in _read(_OWN_PROCESS / "cgroup").splitlines():
        _, controllers, path = membership.split(":", 2)
        # Version 2 has one hierarchy, and names no controllers here.
        if controllers and controller not in controllers.split(","):
            continue
        group = PurePosixPath(path)
        for top, mount_point in _mounts(controller if controllers else None):
            if group.is_relative_to(top) and ".." not in group.parts:
                below = group.relative_to(top)
                yield from (mount_point / each for each in (below, *below.parents))


def _mounts(controller: str | None) -> Iterator[tuple[str, Path]]:
    """Each mount of a version 1 controller, or else of version 2: its top group and its folder."""
    for line in _read(_OWN_PROCESS / "mountinfo").splitlines():
        _, _, _, top, mount_point, *_, kind, _, options = line.split(" ")
        if (kind == "cgroup" and controller in options.split(",")) or (
            kind == "cgroup2" and controller is None
        ):
            yield top, Path(mount_point)


def _limits_in(files: Iterable[Path]) -> list[int]:
    return _limits(word for path in files for word in _read(path).split())


def _limits_in_environment(*names: str) -> list[int]:
    return _limits(os.environ.get(name, "") for name in names)


def _limits(words: Iterable[str]) -> list[int]:
    """`max`, -1 and 0 all stand for no limit."""
    return [int(word) for word in words if word.isdecimal() and int(word) > 0]


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
