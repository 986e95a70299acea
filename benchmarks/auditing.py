"""CPU time and memory of `fedorbit audit` as a run grows: python benchmarks/auditing.py FOLDER

The runs are made in FOLDER on tiny data, unless it has them already.
"""

import os
import subprocess
import sys
from pathlib import Path

FEDORBIT = str(Path(sys.executable).with_name("fedorbit"))
TINY = ["data.image_size=16", "evaluation={every: 1000, last_rounds: 1}"]
RUNS = {
    "20x200": ["demo", "rounds=200", "data.options={samples: 200}"],
    "20x800": ["demo", "rounds=800", "data.options={samples: 200}"],
    "1584x4": ["starlink", "rounds=4", "data.options={samples: 8000}"],
}


def cost(*arguments: str) -> str:
    process = subprocess.Popen([FEDORBIT, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"fedorbit {' '.join(arguments)} failed")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


def main(parent: Path) -> None:
    print("| Satellites × rounds | Transfers | Audit | One explanation |\n|---|---|---|---|")
    for name, (preset, *keys) in RUNS.items():
        folder = str(parent / name)
        if not Path(folder).exists():
            options = [f"--set={key}" for key in TINY + keys]
            cost("run", preset, *options, "--in-process", "--out", folder)
        rows = Path(folder, "transfers.csv").read_bytes().count(b"\n") - 1
        asked = cost("audit", folder, "--orbit=2", "--round=3")
        print(f"| {name.replace('x', ' × ')} | {rows:,} | {cost('audit', folder)} | {asked} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
