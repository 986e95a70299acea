"""Whether the element sets under one catalogue number are one satellite's history, or several."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

from fedorbit.orbits.elements import ElementSet

# Never given to a catalogued object, so generators and launch providers use them freely.
_PLACEHOLDERS = range(70_000, 100_000)
# Far more than two fits of one orbit differ by.
_FIT_ERROR_KM = 50
_DRIFT_KM_PER_DAY = 500


def split_by_satellite(sets: Sequence[ElementSet]) -> list[list[ElementSet]]:
    """The sets of one number, each satellite's in the file's order."""
    if len(sets) == 1:
        return [list(sets)]
    by_name: defaultdict[str, list[ElementSet]] = defaultdict(list)
    for each in sets:
        by_name[each.who.name.upper()].append(each)
    groups = [list(sets)] if len(by_name) == 1 or _was_renamed(sets) else by_name.values()
    return [satellite for group in groups for satellite in _split_by_place(group)]


def _was_renamed(sets: Sequence[ElementSet]) -> bool:
    if _has_placeholder(sets[0]):
        return False
    if len({each.epoch for each in sets}) == 1:
        return len({each.orbit for each in sets}) == 1
    return not any(
        _are_apart(one, other)
        for one, other in pairwise(sorted(sets, key=lambda each: each.epoch))
        if one.who.name.upper() != other.who.name.upper()
    )


def _split_by_place(sets: list[ElementSet]) -> list[list[ElementSet]]:
    """A true history has manoeuvres and bad fits too, so most of its steps must be jumps."""
    distinct = list({each.orbit: each for each in sets}.values())
    jumps = sum(
        (one.epoch == other.epoch or _has_placeholder(one)) and _are_apart(one, other)
        for one, other in pairwise(sorted(distinct, key=lambda each: each.epoch))
    )
    return [[each] for each in distinct] if 2 * jumps >= len(distinct) else [sets]


def _has_placeholder(elements: ElementSet) -> bool:
    return not elements.who.number or elements.who.number in _PLACEHOLDERS


def _are_apart(earlier: ElementSet, later: ElementSet) -> bool:
    gap_days = (later.epoch - earlier.epoch) / timedelta(days=1)
    expected_km = earlier.satrec().sgp4_tsince(1440 * gap_days)[1]
    found_km = later.satrec().sgp4_tsince(0)[1]
    return math.dist(expected_km, found_km) > _FIT_ERROR_KM + _DRIFT_KM_PER_DAY * gap_days
