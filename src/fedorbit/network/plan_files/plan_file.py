"""A plan as a file holds it, and the checks that every format's contacts go through."""

import itertools
import math
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedorbit.errors import InputError
from fedorbit.names import GROUND, STATION

from .spans import Table, overlaps_earlier, sorted_by_pair

MAX_FILE_BYTES = 256 * 2**20
MAX_CONTACTS = 2_000_000
PLAN_COLUMNS = np.dtype(
    [(name, np.int32) for name in ("src", "dst")]
    + [(name, np.float64) for name in ("start_s", "end_s", "rate_mbps", "delay_s")]
)
UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_LABEL = re.compile(r"sat(-(0|[1-9][0-9]{0,5})){2}|station:.+|ground", re.DOTALL)
_MAX_REMARKS = 20
_ROWS_AT_ONCE = 20_000
# No plan waits 31 years for its first contact.
_LEAST_UNIX_TIME_S = 1e9


@dataclass(frozen=True)
class PlanFile:
    nodes: list[str]
    """The file's own names, in natural order."""
    table: NDArray[np.void]
    """`PLAN_COLUMNS`. A row goes one way. Its rate is NaN, and its delay 0, if none is given."""
    epoch: datetime | None
    """The instant that `start_s` counts from; None if the file's times are relative."""
    labels: dict[str, str]
    """What the file says that a node is: `sat-P-S`, `station:NAME` or `ground`."""
    remarks: list[str]
    """Lines for the user, such as the contacts that were left out."""


def is_label(text: str) -> bool:
    return _LABEL.fullmatch(text) is not None


def rows_of(table: Table) -> Iterator[Any]:
    """As tuples, without holding them all at once."""
    for first in range(0, len(table), _ROWS_AT_ONCE):
        yield from table[first : first + _ROWS_AT_ONCE].tolist()


def table_of(numbers: "array[float]") -> Table:
    """Six numbers make a row."""
    rows = np.frombuffer(numbers, [(name, np.float64) for name in PLAN_COLUMNS.names or ()])
    return rows.astype(PLAN_COLUMNS)


class PlanBuilder:
    """Gathers a file's contacts. A `ValueError` from here is a flaw of the line in hand."""

    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.labels: dict[int, str] = {}
        self._indices: dict[tuple[str, bool], int] = {}
        self._numbers = array("d")
        self._has_dates: bool | None = None
        self._remarks: dict[str, None] = {}
        self._left_out: list[str] = []
        self._left_out_count = 0

    def error(self, line: int, flaw: object) -> InputError:
        return InputError(f"{self.origin}, line {line}: {flaw}")

    def remark(self, text: str) -> None:
        if len(self._remarks) < _MAX_REMARKS:
            self._remarks[f"{self.origin}: {text}"] = None

    def check_size(self, contacts: int) -> None:
        if contacts > MAX_CONTACTS:
            raise InputError(
                f"{self.origin} is over the limit of {MAX_CONTACTS:,} contacts for a plan, with"
                " each direction counted; export a shorter span, or fewer nodes"
            )

    def check_size_at_once(self, text: str, pattern: str, ways: int = 1) -> None:
        """Counts `pattern`, which marks a contact, before anything is parsed."""
        marks = itertools.islice(re.finditer(pattern, text), MAX_CONTACTS + 1)
        self.check_size(ways * sum(1 for _ in marks))

    def node(self, name: str, is_station: bool = False) -> int:
        """A station and a satellite of one name are two nodes."""
        index = self._indices.setdefault((name, is_station), len(self._indices))
        if is_station:
            self.labels[index] = STATION + name
        return index

    def note_time(self, is_date: bool) -> None:
        if self._has_dates is None:
            self._has_dates = is_date
        elif self._has_dates != is_date:
            raise ValueError("dates and relative times are mixed; give all times in one way")

    def add(
        self,
        line: int,
        src: int,
        dst: int,
        terms: tuple[float, float, float, float],
        both_ways: bool = False,
    ) -> None:
        """`terms` are the start, end, rate and delay. Dates are given as Unix times."""
        start_s, end_s, rate_mbps, delay_s = terms
        if rate_mbps < 0 or delay_s < 0:
            raise ValueError(f"the {'rate' if rate_mbps < 0 else 'delay'} is negative")
        if end_s <= start_s:
            self.leave_out(line, src, dst, "it does not end after it starts")
        elif rate_mbps == 0:
            self.leave_out(line, src, dst, "its rate is 0")
        elif src == dst:
            self.leave_out(line, src, dst, "it joins a node to itself")
        else:
            self._numbers.fromlist([src, dst, *terms])
            if both_ways:
                self._numbers.fromlist([dst, src, *terms])

    def leave_out(self, line: int, src: int, dst: int, cause: str) -> None:
        self._left_out_count += 1
        if len(self._left_out) < _MAX_REMARKS:
            names = self._names()
            pair = " to ".join(x if x.isprintable() else repr(x) for x in (names[src], names[dst]))
            self._left_out.append(f"{self.origin}, line {line}: left out {pair}, as {cause}")

    def take_table(self) -> Table:
        table, self._numbers = table_of(self._numbers), array("d")
        return table

    def finish(self, table: Table | None = None) -> PlanFile:
        """`table` stands for the contacts added, if a reader has taken them to work on."""
        table = self.take_table() if table is None else table
        self.check_size(len(table))
        if not len(table):
            causes = "".join(f"; {remark}" for remark in self._left_out[:3])
            raise InputError(f"{self.origin} has no contact that can be used{causes}")
        names = self._names()
        order = sorted(range(len(names)), key=lambda index: _natural_key(names[index]))
        ranks = np.argsort(order)
        table["src"], table["dst"] = ranks[table["src"]], ranks[table["dst"]]
        epoch = self._count_from_first_date(table)
        table = self._without_repeats(table)
        labels = {names[index]: self.labels[index] for index in order if index in self.labels}
        for label, count in Counter(labels.values()).items():
            if count > 1 and label != GROUND:
                raise InputError(f"{self.origin} says of {count} nodes that they are {label!r}")
        if unnamed := self._left_out_count - len(self._left_out):
            self._left_out.append(f"{self.origin}: left out {unnamed:,} more contacts")
        remarks = [*self._left_out, *self._remarks]
        return PlanFile([names[index] for index in order], table, epoch, labels, remarks)

    def _names(self) -> list[str]:
        return [
            STATION + name if is_station and (name, False) in self._indices else name
            for name, is_station in self._indices
        ]

    def _count_from_first_date(self, table: Table) -> datetime | None:
        first_s = float(table["start_s"].min())
        if not self._has_dates and first_s < _LEAST_UNIX_TIME_S:
            return None
        try:
            epoch = UNIX_EPOCH + timedelta(seconds=first_s)
        except OverflowError:
            raise InputError(f"{self.origin} starts at {first_s:g}; give seconds") from None
        if not self._has_dates:
            self.remark(f"its times are taken as Unix times, from {epoch:%Y-%m-%d %H:%M:%S} UTC")
        for edge in ("start_s", "end_s"):
            # A Unix time is good to a microsecond, and the rest is noise.
            table[edge] = (table[edge] - first_s).round(6)
        return epoch

    def _without_repeats(self, table: Table) -> Table:
        """In the file's order."""
        if not overlaps_earlier(sorted_by_pair(table)).any():
            return table
        _, firsts = np.unique(table.view(f"V{table.itemsize}"), return_index=True)
        if repeats := len(table) - len(firsts):
            self.remark(f"contacts that repeat another, and are read once: {repeats:,}")
        table = table[np.sort(firsts)]
        if overlaps := int(overlaps_earlier(sorted_by_pair(table)).sum()):
            self.remark(
                f"contacts that overlap another of the same pair: {overlaps:,}; a bundle takes one"
                " of them, and their rates do not add up"
            )
        return table


def _natural_key(name: str) -> tuple[list[tuple[float, str]], str]:
    parts = re.findall(r"([0-9]+)|([^0-9]+)", name)
    return [(float(digits or math.inf), word.casefold()) for digits, word in parts], name
