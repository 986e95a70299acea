"""What the columns of a table of contacts mean. None that bears on a contact is passed over."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from fedorbit.scenario.text_files import is_number, plain_key, plain_number

from .fields import decimal_mark_in, looks_like_date, number, unix_time_s
from .plan_file import PlanBuilder

# Each unit as a fraction, so that a division rounds once.
_SECONDS = {
    **dict.fromkeys(["s", "sec", "secs", "seconds", "epsec"], (1.0, 1.0)),
    **dict.fromkeys(["ms", "msec"], (1.0, 1e3)),
    **dict.fromkeys(["min", "mins", "minutes", "epmin"], (60.0, 1.0)),
    **dict.fromkeys(["h", "hr", "hours", "ephr"], (3600.0, 1.0)),
    **dict.fromkeys(["day", "days", "epday"], (86400.0, 1.0)),
}
_MBPS = {
    prefix + suffix: scale
    for prefix, scale in {"": (1.0, 1e6), "k": (1.0, 1e3), "m": (1.0, 1.0), "g": (1e3, 1.0)}.items()
    for suffix in ("bps", "bits", "bitss", "bitpers", "bitspers", "bitspersec")
} | dict.fromkeys(["bytess", "bytespers", "bytespersec"], (1.0, 125e3))
_DATES = ["utc", "utcg", "gmt", "iso", "isoymd", "isoyd"]
_TIMES = _SECONDS | dict.fromkeys(["", *_DATES], (1.0, 1.0))
_AMOUNTS = ["start", "end", "duration", "rate", "delay"]
_NO_UNIT = {"": (1.0, 1.0)}

# A role, its words without underscores, and the units that may follow them.
_FORMS = [
    ("src", "(src|source|from|sender|tx)(node)?(id|name)?", _NO_UNIT),
    ("dst", "(dst|dest|destination|to|receiver|rx)(node)?(id|name)?", _NO_UNIT),
    ("satellite", "(satellite|sat|spacecraft)(id|name)?", _NO_UNIT),
    ("station", "(station|groundstation|gs|site)(id|name)?", _NO_UNIT),
    ("start", "(start|begin|aos)(time)?", _TIMES),
    ("end", "(end|stop|los)(time)?", _TIMES),
    ("duration", "duration", _SECONDS | _NO_UNIT),
    ("rate", "(data|bit)?rate|bandwidth|", _MBPS),
    ("delay", "delay|latency", _SECONDS),
    ("delay", "owlt", _SECONDS | _NO_UNIT),
    *((key, key.replace("_", ""), _NO_UNIT) for key in ("from_object", "from_parent", "access")),
    *((key, key.replace("_", ""), _NO_UNIT) for key in ("to_object", "to_parent")),
    ("strand", "strand(name)?", _NO_UNIT),
]
_IDLE = re.compile(
    r"(from|to)_(pass|(start|stop)_(lat|lon|alt)).*|max_elevation_deg|name|notes?|comments?"
)
_BEARS_ON_CONTACTS = re.compile(
    r"(^|_)(start|end|stop|duration|date|day|(data|bit)?rate|[kmg]?bps|bandwidth|capacity|speed"
    r"|throughput|delay|latency|owlt|rtt|loss|direction|(bi)?directional|ways?|duplex|(time)?zone"
    r"|tz|offset|units?|enabled|disabled|active|confidence)(_|$)"
)
# Durations are often printed to the second, or as minutes with three decimals.
_DURATION_WITHIN_S = 2.0


@lru_cache(maxsize=1024)
def _meaning(key: str) -> tuple[str, str, tuple[float, float]] | None:
    """The role, the unit, and its size."""
    compact = key.replace("_", "")
    for role, words, units in _FORMS:
        if found := re.fullmatch(f"(?:{words})(?P<unit>{'|'.join(units)})", compact):
            return role, found["unit"], units[found["unit"]]
    return None


def _roles(keys: Sequence[str]) -> set[str]:
    return {meaning[0] for meaning in map(_meaning, keys) if meaning}


def is_header(keys: Sequence[str]) -> bool:
    """Even with units that are not known, so that the message can name them."""
    words = {key.partition("_")[0] for key in keys} | _roles(keys)
    return "start" in words and not words.isdisjoint({"end", "stop", "duration"})


def names_nodes(keys: Sequence[str]) -> bool:
    return not _roles(keys).isdisjoint({"src", "dst", "satellite", "station"})


class Columns:
    """A header. It and its methods raise `ValueError`."""

    def __init__(self, labels: Sequence[str], builder: PlanBuilder) -> None:
        self._builder, self._labels = builder, labels
        self._decimal_mark = "."
        self.places: dict[str, int] = {}
        self._units: dict[str, tuple[str, tuple[float, float]]] = {}
        for place, label in enumerate(labels):
            key = plain_key(label)
            # Keys have lost their case, and with it the difference between bytes and bits.
            meaning = None if "Bps" in label else _meaning(key)
            if meaning and self.places.setdefault(meaning[0], place) != place:
                other = labels[self.places[meaning[0]]]
                raise ValueError(f"{other!r} and {label!r} both give the {meaning[0]}; keep one")
            if meaning:
                self._units[meaning[0]] = meaning[1:]
            elif not _IDLE.fullmatch(key):
                self._pass_over(label, key)
        if "start" not in self.places or self.places.keys().isdisjoint({"end", "duration"}):
            raise ValueError("name the times' columns start and end, or start_s and end_s")
        self._least_cells = max(self.places.values()) + 1

    def _pass_over(self, label: str, key: str) -> None:
        if _BEARS_ON_CONTACTS.search(key):
            raise ValueError(
                f"cannot use the column {label[:60]!r}; remove it, or give start and end in UTC,"
                " start_s, end_s, rate_mbps or delay_s"
            )
        self._builder.remark(f"the column {label[:60]!r} is not read")

    @property
    def has_time_unit(self) -> bool:
        return bool(self._units["start"][0])

    def learn_decimal_mark(self, rows: Iterable[list[str]], delimiter: str) -> None:
        places = [self.places[role] for role in _AMOUNTS if role in self.places]
        cells = (cell for row in rows for place, cell in enumerate(row) if place in places)
        self._decimal_mark = decimal_mark_in(cells, delimiter)

    def check_width(self, cells: list[str]) -> None:
        """A row may lack only cells that are not read, or a file cut short would pass."""
        width = len(self._labels)
        if len(cells) < self._least_cells or any(cells[width:]):
            raise ValueError(f"has {len(cells)} cells under {width} columns")

    def cell(self, cells: list[str], role: str) -> str:
        return cells[self.places[role]] if role in self.places else ""

    def terms(self, cells: list[str]) -> tuple[float, float, float, float]:
        """The start, end, rate and delay."""
        start_s = self._time_s(cells, "start")
        if "end" not in self.places:
            end_s = start_s + self._amount(self.cell(cells, "duration"), "duration")
        elif cells[self.places["end"]] == "inf":
            end_s = math.inf
        else:
            end_s = self._time_s(cells, "end")
            if duration := self.cell(cells, "duration"):
                self._check_duration(duration, end_s - start_s)
        rate, delay = self.cell(cells, "rate"), self.cell(cells, "delay")
        rate_mbps = self._amount(rate, "rate") if rate else math.nan
        return start_s, end_s, rate_mbps, self._amount(delay, "delay") if delay else 0.0

    def _time_s(self, cells: list[str], role: str) -> float:
        text, unit = cells[self.places[role]], self._units[role][0]
        is_date = unit in _DATES or (not unit and looks_like_date(text))
        time_s = unix_time_s(text, role) if is_date else self._amount(text, role)
        self._builder.note_time(is_date)
        return time_s

    def _amount(self, text: str, role: str) -> float:
        times, over = self._units[role][1]
        return number(text, role, self._decimal_mark) * times / over

    def _check_duration(self, text: str, span_s: float) -> None:
        """It shows times that have lost their seconds, as they do in a spreadsheet."""
        times, over = self._units["duration"][1]
        duration_s = float(plain_number(text)) * times / over if is_number(text) else span_s
        if span_s > 0 and abs(duration_s - span_s) > max(_DURATION_WITHIN_S, times / 1000):
            raise ValueError(
                f"the duration is {text}, but the start and end are {span_s:g} s apart; give the"
                " times in full, or remove the duration's column"
            )
