"""A sweep's cells with the simulated hours that each took to reach a `general` accuracy.

fedorbit sweep strategies --out runs/strategies && python benchmarks/strategies.py runs/strategies
"""

import csv
import json
import sys
from pathlib import Path

from fedorbit.scenario.yaml_text import read_yaml_mapping

GOAL_PERCENT = 70
SCOPES = ("personal", "general", "ground")


def hours_to_goal(folder: Path) -> str:
    """At the end of the first scored round that reaches it."""
    round_s = read_yaml_mapping(folder / "scenario.yaml")["round_s"]
    for line in map(json.loads, (folder / "rounds.jsonl").read_bytes().splitlines()):
        if line.get("accuracy", {}).get("general", 0) >= GOAL_PERCENT:
            return f"{(line['round'] + 1) * round_s / 3600:.1f}"
    return "never"


def main(sweep: Path) -> None:
    heads = ["Cell", *SCOPES, f"Hours to {GOAL_PERCENT}%", "Ground MB", "Ring GB", "Samples, M"]
    print("|", " | ".join(heads), "|\n" + "|---" * len(heads) + "|")
    with (sweep / "results.csv").open(newline="", encoding="utf-8") as file:
        cells = [cell for cell in csv.DictReader(file) if cell["status"] == "finished"]
    for cell in cells:
        columns = [
            ", ".join(list(cell.values())[: list(cell).index("status")]),
            *(f"{float(cell[scope]):.1f}" if cell[scope] else "untrained" for scope in SCOPES),
            hours_to_goal(sweep / cell["folder"]),
            f"{(int(cell['uplink_bytes']) + int(cell['downlink_bytes'])) / 1e6:.0f}",
            f"{int(cell['isl_bytes']) / 1e9:.1f}",
            f"{int(cell['samples_trained']) / 1e6:.1f}",
        ]
        print("|", " | ".join(columns), "|")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
