"""STK's access reports, as CSV or as text in fixed columns. Access goes both ways."""

import functools
import itertools
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from fedorbit.scenario.text_files import CsvTable, lines_of, plain_key

from .columns import Columns, is_header
from .plan_file import PlanBuilder, PlanFile
from .tables import LINE_WITH_A_DIGIT

_STATIONS = ("Facility", "Place", "Target")
_PLATFORMS = "|".join(
    [*_STATIONS, "Satellite", "Aircraft", "Ship", "GroundVehicle", "LaunchVehicle", "Missile"]
)
_PAYLOADS = "Sensor|Receiver|Transmitter|Antenna|Radar"
# As `Satellite-A-Sensor-B`, `*/Satellite/A/Sensor/B` or `From Satellite A`.
_OBJECT = re.compile(
    rf"(?:(?:From|To) )?(?:(?:\S*/)?(?P<kind>{_PLATFORMS})[-/ ])?(?P<name>.+?)"
    rf"(?:(?:[-/ ](?:{_PAYLOADS})[-/ ](?P<payload>[^/ ]+?))+)?"
)
_PAYLOAD = re.compile(rf"(?:(?:From|To) )?(?:{_PAYLOADS})[-/ ](.+)")
_TO = re.compile(r"-To-| [Tt]o ")
_SECTION_TITLE = re.compile(r"\S+(?:-To-| [Tt]o )\S+")
_NO_CONTACT = re.compile(
    r"-+$|(min|max|mean|total|minimum|maximum)\b.*(duration|dur\b)|(global |section )?statistics",
    re.IGNORECASE,
)
_TIME = re.compile(r"\d:\d\d:\d\d(?:\.\d+)?|\d\.\d")
_HOW_TO_NAME = (
    "add the columns From Object and To Object, or put a line such as"
    " Satellite-Sat1-To-Facility-Svalbard above each table, or name a file with one table so"
)


class _Object(NamedTuple):
    """A sensor or a radio stands for what carries it."""

    name: str
    is_station: bool


def is_text_report(text: str) -> bool:
    return re.search(r"Start Time \([^)\n]*\) {2,}Stop Time", text) is not None


def read(table: CsvTable, text: str, origin: str) -> PlanFile:
    builder = PlanBuilder(origin)
    builder.check_size_at_once(text, LINE_WITH_A_DIGIT, ways=2)
    report = _Report(builder)
    report.take_file_name(PurePath(origin).stem)
    for line, cells in _rows(table, text):
        try:
            report.take(line, cells)
        except ValueError as flaw:
            raise builder.error(line, flaw) from None
    return builder.finish()


def _rows(table: CsvTable, text: str) -> Iterator[tuple[int, list[str]]]:
    if table.columns:
        return itertools.chain(table.heading, (row[:2] for row in table.rows()))
    lines = enumerate(map(str.strip, lines_of(text)), 1)
    return ((line, re.split(r"\s{2,}", row)) for line, row in lines if row)


class _Report:
    def __init__(self, builder: PlanBuilder) -> None:
        self._builder = builder
        self._columns: Columns | None = None
        self._known: dict[str, set[_Object]] = {}
        """By the short names that sections' titles use."""
        self._pair: list[int] = []
        self._file_pair = ""
        self._follows_header = False
        self._first_row: list[str] = []
        self._node = functools.cache(self._find_node)

    def take_file_name(self, stem: str) -> None:
        if found := re.search(rf"(?:{_PLATFORMS})-.+-To-(?:{_PLATFORMS})-.+", stem):
            self._file_pair = re.sub(r"(.+)[-_ ]Access.*", r"\1", found[0])
            self._learn(self._file_pair)

    def take(self, line: int, cells: list[str]) -> None:
        if any(_NO_CONTACT.match(cell) for cell in cells[:1]):
            return
        whole = ", ".join(filter(None, cells))
        if ("Start" in whole or "start" in whole.lower()) and is_header([*map(plain_key, cells)]):
            self._columns, self._follows_header = Columns(cells, self._builder), True
        elif _SECTION_TITLE.fullmatch(whole) and "," not in whole:
            self._begin_section(whole)
        elif "-To-" in whole and "Report" in whole and ":" in whole:
            self._known.clear()
            self._begin_section(whole.partition(":")[0])
        elif self._columns and (any(cells[1:]) or len(_TIME.findall(whole)) > 1):
            self._take_access(line, self._columns, self._columns.fit(cells))

    def _learn(self, title: str) -> None:
        self._node.cache_clear()
        for text in re.split(r"-To-|,\s*", title):
            if (found := _OBJECT.fullmatch(text)) and found["kind"]:
                platform = _Object(found["name"], found["kind"] in _STATIONS)
                self._known.setdefault(found["payload"] or found["name"], set()).add(platform)

    def _begin_section(self, title: str) -> None:
        self._learn(title)
        self._file_pair, self._first_row = "", []
        self._pair = [] if "," in title else self._nodes_in(title)

    def _nodes_in(self, title: str) -> list[int]:
        if len(names := _TO.split(title)) != 2:
            raise ValueError(f"{title[:200]!r} is not one pair of objects; report each hop apart")
        return [self._node(name, "") for name in names]

    def _find_node(self, text: str, parent: str) -> int:
        payload = _PAYLOAD.fullmatch(text)
        if payload and parent and not parent.endswith("No Parent"):
            return self._find_node(parent, "")
        if not (found := _OBJECT.fullmatch(payload[1] if payload else text)):
            raise ValueError("an object has no name")
        if found["kind"]:
            return self._builder.node(found["name"], found["kind"] in _STATIONS)
        if parent and not parent.endswith("No Parent"):
            return self._find_node(parent, "")
        objects = self._known.get(found["name"], {_Object(found["name"], False)})
        if len(objects) > 1:
            raise ValueError(f"{len(objects)} objects are named {text!r}; {_HOW_TO_NAME}")
        return self._builder.node(*next(iter(objects)))

    def _take_access(self, line: int, columns: Columns, cells: list[str]) -> None:
        terms = columns.terms(cells)
        if "from_object" in columns.places and "to_object" in columns.places:
            src, dst = (
                self._node(
                    columns.cell(cells, f"{end}_object"), columns.cell(cells, f"{end}_parent")
                )
                for end in ("from", "to")
            )
        elif "strand" in columns.places:
            src, dst = self._nodes_in(columns.cell(cells, "strand"))
        else:
            src, dst = self._pair_of_section(columns, cells)
        self._builder.add(line, src, dst, terms, both_ways=True)

    def _pair_of_section(self, columns: Columns, cells: list[str]) -> list[int]:
        """A table that starts anew under the same title is of other objects."""
        is_numbered = "access" in columns.places
        if columns.cell(cells, "access") == "1" if is_numbered else self._follows_header:
            if self._first_row not in ([], cells):
                raise ValueError(f"another table begins here, of unnamed objects; {_HOW_TO_NAME}")
            self._first_row = cells
        self._follows_header = False
        if not self._pair and not self._file_pair:
            raise ValueError(f"nothing says which nodes this table joins; {_HOW_TO_NAME}")
        self._pair = self._pair or self._nodes_in(self._file_pair)
        return self._pair
