"""STK's access reports, as CSV or as text in fixed columns. Access goes both ways."""

import functools
import itertools
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from fedorbit.scenario.text_files import CsvTable, lines_of, plain_key

from .columns import Columns, is_header, names_nodes
from .plan_file import PlanBuilder, PlanFile
from .tables import LINE_WITH_A_DIGIT, uncommented_rows

_STATIONS = ("Facility", "Place", "Target")
_PLATFORMS = "|".join(
    [*_STATIONS, "Satellite", "Aircraft", "Ship", "GroundVehicle", "LaunchVehicle", "Missile"]
)
# As `Satellite-A-Sensor-B`, `*/Satellite/A/Sensor/B` or `From Satellite A`.
_PLATFORM = re.compile(rf"(?:.*/)?({_PLATFORMS})[-/ ](.+)")
_BEFORE_PAYLOAD = re.compile(r"(?:^|[-/ ])(?:Sensor|Receiver|Transmitter|Antenna|Radar)[-/ ]")
_TO = re.compile(r"-To-| [Tt]o ")
_STATISTIC = re.compile(r"-+|(min|max|mean|total)\w* dur.*|(\w+ )?statistics", re.IGNORECASE)
_TIME = re.compile(r"\d:\d\d:\d\d(?:\.\d+)?|\d\.\d")
_HOW_TO_NAME = (
    "add the columns From Object and To Object, or put a line such as"
    " Satellite-Sat1-To-Facility-Svalbard above each table, or name a file of one table so"
)


class _Object(NamedTuple):
    kind: str
    """Empty if the text does not say."""
    name: str
    payload: str
    """A sensor or a radio on it."""


def is_text_report(text: str) -> bool:
    return re.search(r"Start Time \(.{1,20}\)\s{2,}Stop Time", text[:1_000_000]) is not None


def read(table: CsvTable | None, text: str, origin: str) -> PlanFile:
    """With no table, the text is in fixed columns."""
    builder = PlanBuilder(origin)
    builder.check_size_at_once(text, LINE_WITH_A_DIGIT, ways=2)
    report = _Report(builder, PurePath(origin).stem)
    rows: Iterator[tuple[int, list[str]]]
    if table:
        rows = itertools.chain(table.heading, uncommented_rows(table, builder))
    else:
        lines = enumerate(map(str.strip, lines_of(text)), 1)
        rows = ((line, re.split(r"\s{2,}", row)) for line, row in lines if row)
    for line, cells in rows:
        try:
            report.take(line, cells)
        except ValueError as flaw:
            raise builder.error(line, flaw) from None
    return builder.finish()


def _object_in(text: str) -> _Object:
    text = re.sub(r"^(From|To) ", "", text)
    carrier, *payloads = _BEFORE_PAYLOAD.split(text)
    payload = payloads[-1] if payloads else ""
    if found := _PLATFORM.fullmatch(carrier):
        return _Object(found[1], found[2], payload)
    return _Object("", text if carrier else payload, "")


class _Report:
    """Titles, headers, rows and statistics, in any number."""

    def __init__(self, builder: PlanBuilder, file_stem: str) -> None:
        self._builder = builder
        self._node = functools.cache(self._find_node)
        self._columns: Columns | None = None
        self._known: dict[str, set[tuple[str, bool]]] = {}
        """Nodes, by the short names that the titles of sections use."""
        self._title = ""
        self._first_row: list[str] = []
        self._follows_header = False
        if found := re.search(rf"(?:{_PLATFORMS})-.+-To-(?:{_PLATFORMS})-.+", file_stem):
            self._take_title(re.sub(r"(.+)[-_ ]Access.*", r"\1", found[0]))

    def take(self, line: int, cells: list[str]) -> None:
        whole = ",".join(filter(None, cells))
        if _STATISTIC.fullmatch(cells[0]):
            return
        if "start" in whole.lower() and is_header([*map(plain_key, cells)]):
            self._take_header(cells)
        elif "-To-" in whole and "Report" in whole.partition(":")[2]:
            self._known.clear()
            self._take_title(whole.partition(":")[0])
        elif "," not in whole and _TO.search(whole) and " " not in _TO.sub("", whole):
            self._take_title(whole)
        elif self._columns and ("," in whole or len(_TIME.findall(whole)) > 1):
            self._take_access(line, self._columns, cells)

    def _take_header(self, labels: list[str]) -> None:
        self._columns, self._follows_header = Columns(labels, self._builder), True
        object_columns = self._columns.places.keys() & {"from_object", "to_object"}
        if len(object_columns) == 1 or names_nodes([*map(plain_key, labels)]):
            raise ValueError("a report names its objects in both From Object and To Object")

    def _take_title(self, title: str) -> None:
        self._title, self._first_row = title, []
        self._node.cache_clear()
        for kind, name, payload in map(_object_in, re.split(r"-To-| [Tt]o |, ?", title)):
            if kind:
                self._known.setdefault(payload or name, set()).add((name, kind in _STATIONS))

    def _take_access(self, line: int, columns: Columns, cells: list[str]) -> None:
        columns.check_width(cells)
        terms, cell = columns.terms(cells), functools.partial(columns.cell, cells)
        if "from_object" in columns.places:
            src = self._node(cell("from_object"), cell("from_parent"))
            dst = self._node(cell("to_object"), cell("to_parent"))
        elif "strand" in columns.places:
            src, dst = self._pair_in(cell("strand"))
        else:
            if cell("access") == "1" if "access" in columns.places else self._follows_header:
                if self._first_row not in ([], cells):
                    raise ValueError(f"a table of other objects begins here; {_HOW_TO_NAME}")
                self._first_row = cells
            if not self._title or "," in self._title:
                raise ValueError(f"nothing says which nodes this table joins; {_HOW_TO_NAME}")
            src, dst = self._pair_in(self._title)
        self._follows_header = False
        self._builder.add(line, src, dst, terms, both_ways=True)

    def _pair_in(self, title: str) -> tuple[int, int]:
        if len(names := _TO.split(title)) != 2:
            raise ValueError(f"{title[:200]!r} is not one pair of objects; report each hop apart")
        return self._node(names[0], ""), self._node(names[1], "")

    def _find_node(self, text: str, parent: str) -> int:
        """A sensor or a radio stands for what carries it."""
        kind, name, _ = _object_in(text)
        if kind:
            return self._builder.node(name, kind in _STATIONS)
        if parent and not parent.endswith("No Parent"):
            return self._find_node(parent, "")
        if not name:
            raise ValueError("an object has no name")
        nodes = self._known.get(name, {(name, False)})
        if len(nodes) > 1:
            raise ValueError(f"{len(nodes)} objects are named {name!r}; {_HOW_TO_NAME}")
        return self._builder.node(*min(nodes))
