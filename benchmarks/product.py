"""Running fedorbit through its command line, as users do, and reading the times back."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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
    memory_bytes: int
    """PSS of all its processes, as the last round begins; 0 if that round was too short."""

    @property
    def round_periods_s(self) -> list[float]:
        return [line["wall_s"] for line in self.rounds]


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


def timed_run(
    preset: str, overrides: Mapping[str, Any], flags: Sequence[str] = (), program: str = FEDORBIT
) -> Timed:
    """`overrides` must set `rounds`."""
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "run", preset, *options(overrides), *flags, "--out", folder]
        log = Path(folder, "rounds.jsonl")
        began_s = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _wait_for_rounds(process, log, 1, pause_s=0.01)
            first_done_s = time.perf_counter() - began_s
            # Seldom, and memory only in the last round, so that watching does not slow the run.
            _wait_for_rounds(process, log, overrides["rounds"] - 1, pause_s=0.1)
            memory_bytes = pss_bytes(process.pid)
        if process.returncode:
            sys.exit(f"failed: {command}")
        rounds = [json.loads(line) for line in log.read_text().splitlines()]
    return Timed(rounds, first_done_s - rounds[0]["wall_s"], memory_bytes)


def _wait_for_rounds(
    process: subprocess.Popen[bytes], log: Path, rounds: int, pause_s: float
) -> None:
    while process.poll() is None and not (log.exists() and log.read_text().count("\n") >= rounds):
        time.sleep(pause_s)


def pss_bytes(pid: int) -> int:
    try:
        family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
        return sum(process.memory_full_info().pss for process in family)
    except psutil.NoSuchProcess:
        return 0
