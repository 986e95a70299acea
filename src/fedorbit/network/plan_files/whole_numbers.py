"""ION and HDTN know only whole numbers: for nodes, seconds and rates."""

import re

import numpy as np

from fedorbit.errors import InputError

from .plan_file import PlanBuilder, PlanFile, is_label
from .spans import Table, overlaps_earlier, pairs_of, sorted_by_pair, without_overlaps

_NODE_NUMBER = re.compile(r"([0-9]{1,20})(\.0+)?")
_ADJOINING_WITHIN_S = 1e-6
# Three years, for a contact with no end.
_ENDLESS_S = 100_000_000


class NumberedNodes(dict[str, int]):
    """Each node's index, by the text of its number."""

    def __init__(self, builder: PlanBuilder) -> None:
        self._builder = builder

    def __missing__(self, number: str) -> int:
        if not (found := _NODE_NUMBER.fullmatch(number)):
            raise ValueError(f"{number[:40]!r} is not a node's number")
        self[number] = self._builder.node(str(int(found[1])))
        return self[number]

    def name(self, number: str, name: str) -> None:
        """Takes a name that `numbered` gave."""
        if is_label(name) and self._builder.labels.setdefault(self[number], name) != name:
            raise ValueError(f"node {number} has two names")


def numbered(plan: PlanFile) -> tuple[list[int], dict[int, str]]:
    """Each node's number, and the names that the numbers stand for."""
    has_numbers = all(re.fullmatch(r"[1-9][0-9]{0,19}", node) for node in plan.nodes)
    numbers = [int(node) if has_numbers else at + 1 for at, node in enumerate(plan.nodes)]
    names = zip(numbers, (plan.labels.get(node, node) for node in plan.nodes), strict=True)
    return numbers, {number: name for number, name in names if name != str(number)}


def rounded(given: Table, units_per_mbps: int, unit: str) -> tuple[Table, list[str]]:
    """No second has a link, or a rate, that it did not have throughout."""
    if not np.isfinite(given["rate_mbps"]).all():
        raise InputError("ION and HDTN need a rate for every contact, and this plan lacks some")
    overlaps = int(overlaps_earlier(sorted_by_pair(given)).sum())
    exact = given.copy()
    exact["end_s"][np.isinf(exact["end_s"])] = _ENDLESS_S
    exact = exact[exact["end_s"] > exact["start_s"]]
    exact = without_overlaps(exact, -exact["rate_mbps"])
    table = _in_whole_seconds(exact)
    moved = (table["start_s"] != exact["start_s"]) | (table["end_s"] != exact["end_s"])
    units = np.rint(exact["rate_mbps"] * units_per_mbps)
    units -= units / units_per_mbps > exact["rate_mbps"]
    table["rate_mbps"], table["delay_s"] = units / units_per_mbps, np.rint(exact["delay_s"])
    slowed, shifted = (table[column] != exact[column] for column in ("rate_mbps", "delay_s"))
    table = table[table["end_s"] > table["start_s"]]
    table = without_overlaps(table, table["rate_mbps"])
    table = table[table["rate_mbps"] > 0]
    counts = {
        f"had no end, and end at {_ENDLESS_S:,} s": np.isinf(given["end_s"]).sum(),
        "overlapped another of their pair, where the faster was kept": overlaps,
        "had their times rounded to whole seconds": moved.sum(),
        f"had their rate rounded down to whole {unit}": slowed.sum(),
        "had their delay rounded to the nearest second": shifted.sum(),
        "were left out, as rounding left nothing of them": len(exact) - len(table),
    }
    return table, [f"{n:,} of {len(given):,} contacts {fate}" for fate, n in counts.items() if n]


def _in_whole_seconds(exact: Table) -> Table:
    """A run of adjoining contacts shrinks. Within it, each takes every second that it touches."""
    starts_s, ends_s = exact["start_s"], exact["end_s"]
    begins_run = np.ones(len(exact), bool)
    begins_run[1:] = np.diff(pairs_of(exact)) != 0
    begins_run[1:] |= starts_s[1:] - ends_s[:-1] > _ADJOINING_WITHIN_S
    runs = np.cumsum(begins_run) - 1
    run_starts_s = np.ceil(starts_s[begins_run]).clip(min=0)
    run_ends_s = np.floor(ends_s[np.roll(begins_run, -1)])
    table = exact.copy()
    table["start_s"] = np.maximum(np.floor(starts_s), run_starts_s[runs])
    table["end_s"] = np.minimum(np.ceil(ends_s), run_ends_s[runs])
    return table
