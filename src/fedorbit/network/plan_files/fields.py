"""Numbers and dates as text. Each is wholly read, or a `ValueError` says why not."""

import math
import re
from collections.abc import Iterable
from datetime import datetime, timedelta

from fedorbit.scenario.text_files import is_number, plain_number

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_CLOCK = r"(?:(?:T|-|\s+)(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?:Z|UTCG?|GMT|([-+]\d\d:?\d\d))?)?"
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)" + _CLOCK, re.IGNORECASE)
_MONTH_BY_NAME = re.compile(r"(\d\d?)[-\s]+([a-z]{3})[-\s]+(\d{4})" + _CLOCK, re.IGNORECASE)
_DAY_OF_YEAR = re.compile(r"(\d{4})-()(\d{3})" + _CLOCK, re.IGNORECASE)
_MAY_GROUP_THOUSANDS = re.compile(r"([-+]?[1-9]\d{0,2})([.,])(\d{3})")


def number(text: str, what: str, decimal_mark: str = ".") -> float:
    """Either mark will do, but `1,500` and `1.500` need the one that the file is known to use."""
    if decimal_mark != "." or "," in text:
        found = _MAY_GROUP_THOUSANDS.fullmatch(text)
        if found and found[2] != decimal_mark:
            choices = found.expand(r"\1\2\g<3>0 or \1\3")
            raise ValueError(f"the {what} {text!r} is ambiguous; write {choices}")
    try:
        value = float(text)
    except ValueError:
        value = float(plain_number(text)) if is_number(text) else math.nan
    if not math.isfinite(value):
        raise ValueError(f"the {what} is {text[:40]!r}, which is no number")
    return value


def decimal_mark_in(cells: Iterable[str], delimiter: str) -> str:
    """Empty if it cannot be told. Semicolons often go with decimal commas, but not always."""
    plain = "".join(x for x in cells if is_number(x) and not _MAY_GROUP_THOUSANDS.fullmatch(x))
    marks = [mark for mark in ".," if mark in plain]
    return marks[0] if len(marks) == 1 else "" if marks or delimiter == ";" else "."


def looks_like_date(text: str) -> bool:
    return ":" in text or text.count("-") > 1 or "/" in text


def unix_time_s(text: str, what: str) -> float:
    """UTC, unless the text gives an offset."""
    try:
        days = 0
        if found := _YEAR_FIRST.fullmatch(text):
            year, month, day, hour, rest, offset = found.groups("")
        elif found := _MONTH_BY_NAME.fullmatch(text):
            day, month, year, hour, rest, offset = found.groups("")
            month = str(_MONTHS.index(month.lower()) + 1)
        elif found := _DAY_OF_YEAR.fullmatch(text):
            year, _, day, hour, rest, offset = found.groups("")
            month, day, days = "1", "1", int(day) - 1
        else:
            raise ValueError
        iso = f"{year}-{month.zfill(2)}-{day.zfill(2)}T{hour.zfill(2)}{rest}{offset or 'Z'}"
        moment = datetime.fromisoformat(iso)
        if days and (moment := moment + timedelta(days)).year != int(year):
            raise ValueError
        return moment.timestamp()
    except (ValueError, OverflowError):
        raise ValueError(
            f"the {what} is {text[:40]!r}; write it like 2026-01-31T12:00:00Z or"
            " 31 Jan 2026 12:00:00"
        ) from None
