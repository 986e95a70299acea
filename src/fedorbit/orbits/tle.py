"""Two- and three-line element sets.

Fields are found by their form, not their column: sgp4's own reader takes a line whose spaces were
collapsed for another orbit, with no error.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain, islice
from typing import NamedTuple

from fedorbit.orbits.elements import ElementSet, Identity, LeftOut, catalogue_number

_ELEMENT_LINE = re.compile(r"([12]) ([A-Z]?\d{1,9})[A-Z]? .*?\d\.\d", re.IGNORECASE)
# The drag term and the eccentricity have an implied point, so a digit more or less is a factor of
# ten. They must be whole, and end where a field ends.
_POWER = r"(?:[-+][01]?\d| \d)"
_FIRST = re.compile(
    r"1 \w+ (?:\S.{0,9}? )?(?P<year>\d\d) ?(?P<day>\d{1,3}\.\d{8}) [-+]?\d?\.\d+"
    rf" [-+]?(?:\d{{1,6}}[-+]\d\d?|(?:\d{{5,6}}|0+) \d)(?: |(?=[-+]))"
    rf"(?P<drag>[-+]?(?:\d{{5,6}}|0+(?=[-+]| 0)))(?P<power>{_POWER})"
    r"(?: (?P<theory>\d))?(?: \d+){0,2}"
)
_ANGLE = r"([-+]?\d*\.\d+)"
_SECOND = re.compile(
    rf"2 \w+ {_ANGLE} {_ANGLE} (\d{{7}}|0+) {_ANGLE} {_ANGLE} (\+?\d*\.\d{{8}})[ \d]*"
)
_FORM = {"1": _FIRST, "2": _SECOND}
_PADDED_COLUMNS = {"1": ((45, 50), (51, 52), (54, 59), (60, 61)), "2": ((26, 33),)}
# An epoch or a mean motion, which no name has.
_LONG_FRACTION = re.compile(r"\d[.,]\d{8}")
_LAST_POINT_COLUMN = {"1": 34, "2": 54}
_CHECKSUM_COLUMN = 68
# A digit counts as itself, a minus sign as 1, and anything else as 0.
_CHECKSUM_WORTH = bytes(max(b"0123456789".find(byte), byte == ord("-")) for byte in range(256))


class _Line(NamedTuple):
    line_number: int
    as_written: str
    spaced: str
    """With single, plain spaces."""
    kind: str
    number: int | None

    @property
    def is_in_columns(self) -> bool:
        return self.as_written.rfind(".") == _LAST_POINT_COLUMN[self.kind]


def count_element_lines(text: str) -> int:
    return sum(bool(line.kind) for line in _lines(text)) if _LONG_FRACTION.search(text) else 0


def read_tles(text: str, verify_checksums: bool) -> Iterator[ElementSet | LeftOut]:
    entries = _entries(text, verify_checksums)
    head = list(islice(entries, 3))
    if len(head) > 1 and not any(entry.who.name for entry in head[1:]):
        # Above two-line sets, a line of text is the file's title.
        head[0] = head[0]._replace(who=head[0].who._replace(name=""))
    return chain(head, entries)


def _entries(text: str, verify_checksums: bool) -> Iterator[ElementSet | LeftOut]:
    name, first = "", None
    for line in _lines(text):
        if first and line.kind == "2":
            yield _element_set(name, first, line, verify_checksums)
            name, first = "", None
            continue
        if first:
            yield LeftOut(_identity(name, first), "its second line is missing")
            name, first = "", None
        if line.kind == "1":
            first = line
        elif line.kind == "2":
            yield LeftOut(_identity(name, line), "its first line is missing")
            name = ""
        elif len(line.spaced) > 50 and _LONG_FRACTION.search(line.spaced):
            yield LeftOut(_identity(name, line), "the line's start is damaged")
            name = ""
        else:
            name = line.spaced.removeprefix("0 ")[:200]
    if first:
        yield LeftOut(_identity(name, first), "its second line is missing")


def _lines(text: str) -> Iterator[_Line]:
    for line_number, line in enumerate(text.splitlines(), 1):
        # Joined files may have a byte order mark on any line.
        line = line.replace("\ufeff", "").strip()
        if line and not line.startswith("#"):
            spaced = " ".join(line.split())
            head = _ELEMENT_LINE.match(spaced)
            kind, number = (head[1], catalogue_number(head[2])) if head else ("", None)
            yield _Line(line_number, line, spaced, kind, number)


def _identity(name: str, line: _Line) -> Identity:
    return Identity(name, line.number, f"line {line.line_number}")


def _element_set(
    name: str, first: _Line, second: _Line, verify_checksums: bool
) -> ElementSet | LeftOut:
    who = _identity(name, first)
    one, two = _fields(first), _fields(second)
    if not one or not two or first.number is None:
        damaged = second if one and not two else first
        return LeftOut(_identity(name, damaged), "the line is cut short, or a field is damaged")
    for line in (first, second) if verify_checksums else ():
        if flaw := _checksum_flaw(line):
            return LeftOut(_identity(name, line), flaw)
    if first.number != second.number:
        return LeftOut(who, f"its second line is of another satellite, {second.number}")
    if one["theory"] == "4":
        return LeftOut(who, "its elements are for SGP4-XP, not SGP4")
    if not 0 <= float(one["day"]) < 368:
        return LeftOut(who, f"its epoch is on day {one['day']} of the year")
    year = 1957 + (int(one["year"]) - 57) % 100
    epoch = datetime(year, 1, 1, tzinfo=UTC) + timedelta(days=float(one["day"]) - 1)
    inclination, node, eccentricity, perigee, anomaly, turns = map(float, two.groups())
    drag = float(f"{one['drag']}e{int(one['power']) - 5}")
    try:
        return ElementSet(
            who, epoch, turns, eccentricity / 1e7, inclination, node, perigee, anomaly, drag
        ).checked()
    except ValueError as error:
        return LeftOut(who, str(error))


def _fields(line: _Line) -> re.Match[str] | None:
    form = _FORM[line.kind]
    if (whole := form.fullmatch(line.spaced)) or not line.is_in_columns:
        return whole
    # Only the columns can tell that a field is blank, or has spaces for its leading zeros.
    text = line.as_written
    for start, stop in _PADDED_COLUMNS[line.kind]:
        text = text[:start] + text[start:stop].lstrip().zfill(stop - start) + text[stop:]
    return form.fullmatch(" ".join(text.split()))


def _checksum_flaw(line: _Line) -> str:
    text = line.as_written
    if len(text) <= _CHECKSUM_COLUMN and line.is_in_columns:
        return ""
    due = sum(text[:-1].encode().translate(_CHECKSUM_WORTH)) % 10
    if text[-1] == str(due):
        return ""
    doubt = "" if line.is_in_columns else ", or it has none and has lost its spacing"
    return (
        f"the line's checksum is {text[-1]} but its digits give {due}{doubt}; fetch it again, or"
        " for a generated file set constellation.verify_checksums=false"
    )
