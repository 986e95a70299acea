"""Running fedorbit through its command line, as users do, and reading the times back."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import psutil

FEDORBIT = str(Path(sys.executable).with_name("fedorbit"))
UNSCORED = {"evaluation": {"every": 1_000_000, "last_rounds": 1}}


@dataclass(frozen=True)
class Timed:
    rounds: list[dict[str, Any]]
    """The lines of rounds.jsonl."""
    first_round_at_s: float
    """From starting the command to the start of round 0."""
    round_periods_s: list[float]
    """From each commit to the next, so that writing the folder and the metrics count too."""
    memory_bytes: int
    """PSS of all its processes, as the last round begins."""


def options(overrides: Mapping[str, object]) -> list[str]:
    return [f"--set={key}={json.dumps(value)}" for key, value in overrides.items()]


def command_s(*arguments: str) -> float:
    """The best of three."""
    times_s = []
    for _ in range(3):
        began_s = time.perf_counter()
        subprocess.run([FEDORBIT, *arguments], check=True, stdout=subprocess.DEVNULL)
        times_s.append(time.perf_counter() - began_s)
    return min(times_s)


def timed_run(preset: str, overrides: Mapping[str, Any], flags: Sequence[str] = ()) -> Timed:
    """`overrides` must set `rounds`."""
    with tempfile.TemporaryDirectory() as folder:
        command = [FEDORBIT, "run", preset, *options(overrides), *flags, "--out", folder]
        log = Path(folder, "rounds.jsonl")
        began_s = time.perf_counter()
        marks_s: list[float] = []
        memory_bytes = 0
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                time.sleep(0.005)
                done = log.read_bytes().count(b"\n") if log.exists() else 0
                marks_s += [time.perf_counter()] * (done - len(marks_s))
                if not memory_bytes and done >= max(1, overrides["rounds"] - 1):
                    memory_bytes = _memory_bytes(process.pid)
        if process.returncode:
            sys.exit(f"failed: {command}")
        rounds = [json.loads(line) for line in log.read_text().splitlines()]
    first_round_at_s = marks_s[0] - rounds[0]["wall_s"] - began_s
    periods_s = [later - earlier for earlier, later in pairwise(marks_s)]
    return Timed(rounds, first_round_at_s, [rounds[0]["wall_s"], *periods_s], memory_bytes)


def _memory_bytes(pid: int) -> int:
    total = 0
    for process in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total
