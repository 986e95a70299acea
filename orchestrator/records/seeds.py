"""Summaries of runs that differ only in their seed, as the text of a table's cells."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Summaries = Sequence[Mapping[str, Any]]

TARGET_COLUMNS = ("reached target", "to target, min", "to target, MB", "to target, M samples")
TARGET_NOTE = (
    "Simulated time, bytes and samples to the target are given only where every seed reached it."
)
_TARGET_UNITS = {"time_s": 60, "bytes": 1e6, "samples_trained": 1e6}


def amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(values: Sequence[float], sign: str = "") -> str:
    """Mean ± sample deviation, to a tenth."""
    return _mean_and_deviation(values, f"{{:{sign}z.1f}}".format, "{:.1f}".format)


def accuracy_over_seeds(summaries: Summaries, scope: str) -> str:
    percents = [each["accuracy"][scope] for each in summaries if each["accuracy"]]
    if untrained := percents.count(None):
        return "untrained" if untrained == len(percents) else f"untrained in {untrained}"
    return spread(percents)


def target_over_seeds(summaries: Summaries, seeds: int) -> list[str]:
    """Under `TARGET_COLUMNS`. `seeds` counts all that sought the target, even those that failed."""
    reached = [each["to_target"] for each in summaries if each.get("to_target")]
    # A mean over the seeds that got there would flatter a method that often does not.
    counted = reached if len(reached) == seeds else []
    return [
        f"{len(reached)} of {seeds}" if seeds else "",
        *(
            _mean_and_deviation([each[key] / unit for each in counted], amount, amount)
            for key, unit in _TARGET_UNITS.items()
        ),
    ]


def pace_note(summaries: Summaries) -> str:
    """Formats 1 and 2 name no pacing, since they had only rounds."""
    if not (paced := sum(each.get("pacing", "rounds") == "rounds" for each in summaries)):
        return ""
    return f"Rounds set the pace in {paced} of {len(summaries)} runs, so times depend on round_s."


def _mean_and_deviation(
    values: Sequence[float], mean: Callable[[float], str], deviation: Callable[[float], str]
) -> str:
    text = mean(statistics.fmean(values)) if values else ""
    return f"{text} ± {deviation(statistics.stdev(values))}" if len(values) > 1 else text
