"""This fedorbit beside another installed one, in turns. Needs an idle machine.

python benchmarks/releases.py ../old/.venv/bin/fedorbit --eurosat EuroSAT_RGB.zip
"""

import argparse
import statistics
from pathlib import Path
from typing import Any

from commands import NO_TRAINING
from product import FEDORBIT, UNSCORED, timed_run
from run import EUROSAT_SHAPED, print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", help="the path of the other fedorbit command")
    parser.add_argument("--eurosat", type=Path, help="the zip; default: generated tiles")
    parser.add_argument("--turns", type=int, default=2)
    given = parser.parse_args()
    data: dict[str, Any] = EUROSAT_SHAPED
    if given.eurosat:
        data = {"data.path": str(given.eurosat.resolve())}
    cases: dict[str, tuple[str, dict[str, Any]]] = {
        "A round with no training": ("eurosat", data | NO_TRAINING | UNSCORED | {"rounds": 60}),
        "A round of `eurosat`": ("eurosat", data | UNSCORED | {"rounds": 12}),
        "A round of `starlink`": ("starlink", {"rounds": 3}),
    }

    def row(name: str) -> list[str]:
        turns = [
            [
                statistics.fmean(timed_run(*cases[name], program=program).round_periods_s)
                for program in (given.other, FEDORBIT)
            ]
            for _ in range(given.turns)
        ]
        other_s, ours_s = map(min, zip(*turns, strict=True))
        return [name, f"{other_s:.3f}", f"{ours_s:.3f}", f"{other_s / ours_s:.2f}×"]

    print_table(["The better turn's mean", "Other, s", "This, s", "Speed"], map(row, cases))


if __name__ == "__main__":
    main()
