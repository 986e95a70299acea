"""ION gives delays apart from contacts, as ranges. Here they are rows with a `delay_s`."""

import itertools
from collections.abc import Iterator

import numpy as np

from .plan_file import PlanBuilder, rows_of
from .spans import Table, keys_of, without_overlaps


def with_delays(contacts: Table, ranges: Table, builder: PlanBuilder) -> Table:
    """A contact is cut wherever its range changes."""
    implied = ranges.copy()
    implied["src"], implied["dst"] = ranges["dst"], ranges["src"]
    ranges = np.concatenate([ranges, implied])
    ranges = without_overlaps(ranges, np.arange(len(ranges), dtype=np.float64))
    # The delay as steps over pair and time, with -1 where no range holds.
    steps = np.append(-1, np.column_stack([keys_of(ranges, "start_s"), keys_of(ranges, "end_s")]))
    delays_s = np.append(-1, np.column_stack([ranges["delay_s"], np.full(len(ranges), -1)]))
    lasts = np.append(steps[1:] != steps[:-1], True)
    steps, delays_s = steps[lasts], delays_s[lasts]
    changes = np.append(True, delays_s[1:] != delays_s[:-1])
    steps, delays_s = steps[changes], delays_s[changes]

    firsts = np.searchsorted(steps, keys_of(contacts, "start_s"), "right") - 1
    counts = np.searchsorted(steps, keys_of(contacts, "end_s")) - firsts
    builder.check_size(int(counts.sum()))
    table = np.repeat(contacts, counts)
    places = np.arange(len(table)) - np.repeat(np.cumsum(counts) - counts, counts)
    at_steps, cuts = np.repeat(firsts, counts) + places, np.flatnonzero(places)
    table["start_s"][cuts] = table["end_s"][cuts - 1] = steps[at_steps[cuts]].imag
    table["delay_s"] = delays_s[at_steps].clip(min=0)
    if unranged := int((delays_s[at_steps] < 0).sum()):
        builder.remark(f"contacts, or parts of them, with no range and so no delay: {unranged:,}")
    return table


def ranges_of(contacts: Table) -> Iterator[tuple[int, int, float, float, float]]:
    """The two nodes, start, end and delay. The lower node is first, unless the way back differs.

    Both ways share their spans, so that a range either replaces an implied one or misses it.
    """
    src, dst = contacts["src"], contacts["dst"]
    order = np.lexsort([contacts["start_s"], np.maximum(src, dst), np.minimum(src, dst)])
    for (low, high), rows in itertools.groupby(rows_of(contacts[order]), lambda x: sorted(x[:2])):
        steps: dict[float, tuple[float, float]] = {}
        delays_s, ends_s = (-1.0, -1.0), [0.0, 0.0]
        for sender, _, start_s, end_s, _, delay_s in rows:
            way = int(sender == high)
            if delay_s != delays_s[way]:
                other_s = delays_s[1 - way] if ends_s[1 - way] > start_s else delay_s
                delays_s = steps[start_s] = (other_s, delay_s) if way else (delay_s, other_s)
            ends_s[way] = end_s
        for start_s, end_s in itertools.pairwise([*steps, max(ends_s)]):
            there_s, back_s = steps[start_s]
            yield low, high, start_s, end_s, there_s
            if back_s != there_s:
                yield high, low, start_s, end_s, back_s
