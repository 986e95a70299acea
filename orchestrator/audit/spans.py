"""Spans of time, searched by overlap."""

import bisect
from collections.abc import Iterable, Iterator
from itertools import accumulate
from operator import itemgetter
from typing import Generic, TypeVar

ROUNDING_S = 1e-7
Item = TypeVar("Item")


class Spans(Generic[Item]):
    def __init__(self, spans: Iterable[tuple[float, float, Item]] = ()) -> None:
        self.in_order = sorted(spans, key=itemgetter(0))
        self._starts_s = [start_s for start_s, _, _ in self.in_order]
        self._reaches_s = list(accumulate((end_s for _, end_s, _ in self.in_order), max))

    def between(self, from_s: float, until_s: float) -> Iterator[tuple[float, float, Item]]:
        """Those that end after `from_s` and start before `until_s`, the latest start first.

        With the two the other way round, these are the spans that hold all between them.
        """
        index = bisect.bisect_left(self._starts_s, until_s) - 1
        while index >= 0 and self._reaches_s[index] > from_s:
            if self.in_order[index][1] > from_s:
                yield self.in_order[index]
            index -= 1

    def overlapping(self, start_s: float, end_s: float) -> list[Item]:
        """By more than rounding, so that to touch an edge is no overlap."""
        return [item for _, _, item in self.between(start_s + ROUNDING_S, end_s - ROUNDING_S)]

    def holding(self, start_s: float, end_s: float, slack_s: float = ROUNDING_S) -> list[Item]:
        return [item for _, _, item in self.between(end_s - slack_s, start_s + slack_s)]
