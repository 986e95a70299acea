"""The fields of an Orbit Mean-Elements Message."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from fedorbit.orbits.elements import ElementSet, Identity, LeftOut, catalogue_number
from fedorbit.scenario.text_files import plain_number

_DEGREES = ("deg", "degree", "degrees")
NUMBERS = {
    "mean_motion": ("rev/day", "revs/day", "rev/d"),
    "eccentricity": ("n/a",),
    "inclination": _DEGREES,
    "ra_of_asc_node": _DEGREES,
    "arg_of_pericenter": _DEGREES,
    "mean_anomaly": _DEGREES,
    "bstar": ("1/er", "1/earth radii"),
}
"""In the order of ElementSet's fields, each with the spellings of its unit."""
_NAMES = ("object_name", "name", "satellite_name", "sat_name", "satname", "satellite")
_NAME_LINES = ("tle_line0", "tle_line_0", "tle0", "line0")
_WHAT_SGP4_NEEDS = {
    "mean_element_theory": ("SGP4", "SGP/SGP4"),
    "ref_frame": ("TEME",),
    "time_system": ("UTC",),
    "center_name": ("EARTH",),
}
_DAY_OF_YEAR = re.compile(r"(\d{4})-(?!000)([0-2]\d\d|3[0-5]\d|36[0-6])(T.*)")


def _text(fields: Mapping[str, Any], key: str) -> str:
    value = fields.get(key)
    return " ".join(str(value).split())[:200] if isinstance(value, str | int | float) else ""


def name_in(fields: Mapping[str, Any]) -> str:
    for key in (*_NAMES, *_NAME_LINES):
        if key in fields and (name := _text(fields, key)):
            return name.removeprefix("0 ") if key in _NAME_LINES else name
    return ""


def identity(fields: Mapping[str, Any], place: str) -> Identity:
    number = catalogue_number(_text(fields, "norad_cat_id").removesuffix(".0"))
    return Identity(name_in(fields), number, place)


def is_whole(fields: Mapping[str, Any]) -> bool:
    return all(_text(fields, key) for key in ("epoch", "norad_cat_id", *NUMBERS))


def element_set(fields: Mapping[str, Any], place: str) -> ElementSet | LeftOut:
    who = identity(fields, place)
    try:
        texts = {key: _text(fields, key) for key in ("epoch", *NUMBERS)}
        if missing := [key for key, text in texts.items() if not text]:
            raise ValueError(f"it has no {missing[0].upper()}, and no lines of a TLE")
        if who.number is None:
            given = _text(fields, "norad_cat_id")
            raise ValueError(f"its NORAD_CAT_ID is {given or 'missing'}; give one whole number")
        for key, allowed in _WHAT_SGP4_NEEDS.items():
            if (given := _text(fields, key)) and given.upper() not in allowed:
                raise ValueError(f"its {key.upper()} is {given}, not {allowed[0]}")
        if _text(fields, "ephemeris_type").removesuffix(".0") == "4":
            raise ValueError("its elements are for SGP4-XP, not SGP4")
        epoch = _epoch(texts.pop("epoch"))
        # Space-Track's older records keep the fraction of a second apart.
        if (fraction := _text(fields, "epoch_microseconds")) and not epoch.microsecond:
            if not re.fullmatch(r"\d{1,6}", fraction):
                raise ValueError(f"its EPOCH_MICROSECONDS is {fraction!r}, not 0 to 999999")
            epoch = epoch.replace(microsecond=int(fraction))
        return ElementSet(who, epoch, *map(_number, texts, texts.values())).checked()
    except ValueError as error:
        return LeftOut(who, str(error))


def _number(key: str, text: str) -> float:
    digits, _, unit = text.partition("[")
    if (unit := unit.strip("] ")) and unit.lower().replace("[", "") not in NUMBERS[key]:
        raise ValueError(f"its {key.upper()} is {text!r}; give it in [{NUMBERS[key][0]}]")
    try:
        return float(plain_number(digits))
    except ValueError:
        raise ValueError(f"its {key.upper()} is {text!r}, which is no number") from None


def _epoch(text: str) -> datetime:
    try:
        iso, days = text.upper().removesuffix("UTC").strip(), 0
        if ordinal := _DAY_OF_YEAR.fullmatch(iso):
            iso, days = f"{ordinal[1]}-01-01{ordinal[3]}", int(ordinal[2]) - 1
        # A spreadsheet may drop the seconds, and a satellite covers 450 km in a minute.
        if not re.search(r"[T ]\d\d:?\d\d:?\d\d", iso):
            raise ValueError
        epoch = datetime.fromisoformat(iso) + timedelta(days=days)
        return epoch.astimezone(UTC) if epoch.tzinfo else epoch.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"its EPOCH is {text!r}, not a time like 2026-04-27T10:38:42") from None
