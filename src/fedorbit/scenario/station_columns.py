"""What the columns of a station file mean. None that bears on a station's passes is passed over."""

import difflib
import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from fedorbit.errors import InputError
from fedorbit.scenario.coordinates import coordinate_deg
from fedorbit.scenario.text_files import NUMBER, is_number, plain_number

Cells = Sequence[tuple[str, str]]
"""A station's labels and texts, in the file's order."""

# Where a file has two names for its stations, the earlier spelling here wins.
_IDS = ["id", "station_id", "site_id"]
_NAMES = ["name", "station_name", "site_name", "station", "site", "title", *_IDS]
_NAMES += ["names", "gs_name", "ground_station", "ground_station_name"]

_IDLE_WORDS = re.compile(
    r"(?<![a-z0-9])(station|site|gs|ground|location|position|coordinates|gps|geodetic|wgs_?84"
    r"|decimal|in|of|angle|a?msl|asl|above_(mean_)?sea_level)(?![a-z0-9])"
)
_DEGREES = "deg|degs|degrees?"
_METRES_IN = {
    **dict.fromkeys(["", "m", "meters", "metres", "masl"], 1.0),
    **dict.fromkeys(["km", "kilometers", "kilometres"], 1000.0),
    **dict.fromkeys(["ft", "feet"], 0.3048),
}
_LENGTH = "|".join(filter(None, _METRES_IN))
_ELEVATION = "el|elev|elevation"
_LIMIT = "min|minimum|mask|cutoff|horizon"


def _forms_of(key: str, word: str, positive: str, negative: str) -> list[tuple[str, str, str]]:
    both = f"{positive[0]}{negative[0]}|{positive}{negative}"
    return [
        (key, "", f"({word})({_DEGREES}|d|dd|dms|dec)?({positive}|{positive[0]})?"),
        (key, "minutes", f"({word})(m|mins?|minutes?)"),
        (key, "seconds", f"({word})(secs?|seconds?)"),
        (key, "reversed", f"({word})({_DEGREES})?({negative}|{negative[0]})"),
        (key, "radians", f"({word})(rad|radians)"),
        (key, "side", f"({word})(dir|direction|h|hemi?|hemisphere|ref|sign)|({word})?({both})"),
    ]


# A key, which part of it or in what unit, and the labels, without idle words and underscores.
_FORMS = [
    *_forms_of("lat_deg", "lat|latitude", "north", "south"),
    *_forms_of("lon_deg", "lon|long|lng|longitude", "east", "west"),
    ("alt_m", "", f"(alt|altitude|height)(?P<unit>{_LENGTH})?"),
    ("alt_m", "", f"({_ELEVATION})(?P<unit>{_LENGTH})"),
    (
        "min_elevation_deg",
        "",
        f"(({_LIMIT})+({_ELEVATION})({_LIMIT})?|({_ELEVATION})({_LIMIT})+"
        f"|({_LIMIT})?(mask|cutoff|horizon))(angle)?({_DEGREES})?",
    ),
    ("antennas", "", "(n|no|nr|num|number)?(antennas|antennae|dishes)|(antenna|dish)s?count"),
]
_BEARS_ON_PASSES = re.compile(
    r"(^|_)(el|z|alt|hgt|mask|horizon|cutoff|lat|lon|lng|hemi?|antennas|dishes|min_angle|a?msl|asl"
    r")\d*(_|$)|(?<!r)elev|altitude|height|latitude|longitude|hemisphere|sea_level"
    r"|^(h|h_m|deg|degrees|mins?|minutes|secs?|seconds|dir|direction|sign|units?)(_?\d)?$"
)
_OFTEN_MISSPELT = ["lat_deg", "lon_deg", "alt_m", "altitude", "altitude_m", "elevation", "height"]
_OFTEN_MISSPELT += ["mask_deg", "min_elevation", "min_elevation_deg", "min_horizon", "antennas"]
_GROUPED_THOUSANDS = re.compile(r"^(\d\d?)(\s(?=\d{3})|,(?=\d{3}\.)|\.(?=\d{3},))")
# How far two columns may differ by rounding alone.
_ROUNDING = {"lat_deg": 0.01, "lon_deg": 0.01, "alt_m": 1.0}


class _Meaning(NamedTuple):
    key: str
    form: str


@lru_cache(maxsize=1024)
def _meaning(label: str) -> _Meaning | None:
    letters = _IDLE_WORDS.sub("", label[:100]).replace("_", "")
    for key, form, pattern in _FORMS:
        if match := re.fullmatch(pattern, letters):
            return _Meaning(key, match.groupdict().get("unit") or form)
    return None


def has_position(labels: Sequence[str]) -> bool:
    return {"lat_deg", "lon_deg"} <= {meaning.key for meaning in map(_meaning, labels) if meaning}


def name_and_id(cells: Cells) -> tuple[str, str]:
    """Either may be empty."""
    texts = {label: " ".join(text.split()) for label, text in reversed(cells) if text}
    name, identifier = (next(filter(None, map(texts.get, each)), "") for each in (_NAMES, _IDS))
    return name, identifier


def station_keys(cells: Cells) -> dict[str, Any]:
    """All but the name, as they would be written in a scenario."""
    given: dict[str, list[tuple[str, str, str]]] = {}
    before = None
    for label, text in cells:
        meaning = _meaning(label)
        if meaning == ("lat_deg", "reversed") and before == ("lat_deg", "minutes"):
            meaning = _Meaning("lat_deg", "seconds")
        elif meaning is None and re.fullmatch("long?_?s", label):
            meaning = _Meaning("lon_deg", "seconds")
        if text and meaning:
            given.setdefault(meaning.key, []).append((label, meaning.form, text))
        elif text and label not in _NAMES:
            _refuse_if_it_matters(label, text, before.key if before else "")
        before = meaning
    _refuse_grouped_digits(given)
    return {key: _value(key, columns) for key, columns in given.items()}


def _refuse_grouped_digits(given: dict[str, list[tuple[str, str, str]]]) -> None:
    """`1,032` may be a thousand metres or one, and so may `1.032` beside decimal commas."""
    position = [*given.get("lat_deg", ()), *given.get("lon_deg", ())]
    marks = ",." if any("," in text for _, _, text in position) else ","
    for _, unit, text in given.get("alt_m", ()):
        if _METRES_IN[unit] <= 1 and re.match(rf"[1-9]\d?[{marks}]\d{{3}}(?![\d.,])", text):
            raise InputError(f"alt_m: {text:.60} is ambiguous; write it with digits alone")


def _refuse_if_it_matters(label: str, text: str, key_before: str) -> None:
    lower = text.lower()
    if label in ("enabled", "active", "use") and lower in ("false", "no", "n", "0", "off"):
        raise InputError(f"{label} is {text}, but every station is used; remove it or the column")
    if lower in ("true", "false"):
        return
    side = {"lat_deg": ("s", "south"), "lon_deg": ("w", "west")}.get(key_before)
    if side and (not label or (lower in side and "band" not in label)):
        stem = key_before.removesuffix("_deg")
        raise InputError(
            f"the column after {key_before} holds {text!r:.60}; call it {stem}_min, {stem}_sec or"
            f" {stem}_dir if it is part of the coordinate, or else move it"
        )
    if _BEARS_ON_PASSES.search(label):
        raise InputError(
            f"{label} is unclear; call it alt_m if it is a height in metres, min_elevation_deg if"
            " it is a mask, antennas if it counts them, lat_min, lat_sec or lat_dir (or lon_) if it"
            " is part of a coordinate, or else remove it"
        )
    if is_number(text) and (near := _near_miss(label)):
        raise InputError(f"{label} is unknown; did you mean {near}?")


@lru_cache(maxsize=1024)
def _near_miss(label: str) -> str:
    return "".join(difflib.get_close_matches(label, _OFTEN_MISSPELT, n=1, cutoff=0.85))


def _value(key: str, columns: list[tuple[str, str, str]]) -> float:
    """Columns that give the same key have to agree."""
    parts: dict[str, str] = {}
    for label, form, text in columns:
        if form in ("minutes", "seconds", "side") and parts.setdefault(form, text) != text:
            raise InputError(f"{label} and another column both give the {form} of {key}; keep one")
    values = [
        (x, _number(key, form, text, parts)) for x, form, text in columns if form not in parts
    ]
    if not values:
        raise InputError(f"{key}: is missing; add it")
    (first_label, first), *others = values
    for label, value in others:
        gap = abs(value - first)
        if (min(gap, abs(gap - 360)) if key == "lon_deg" else gap) > _ROUNDING.get(key, 0):
            raise InputError(f"{first_label} and {label} both give {key}, and differ; keep one")
    return first


def _number(key: str, form: str, text: str, parts: dict[str, str]) -> float:
    if key in ("lat_deg", "lon_deg") and form != "radians":
        degrees = coordinate_deg(key, text, **parts)
        if form != "reversed":
            return degrees
        if "side" in parts or re.search(r"(?i)^[nsew]|[nsewht]$", text):
            return degrees
        if degrees < 0:
            raise InputError(
                f"{key}: {text:.60} is negative in a column that counts south or west; call the"
                f" column {key}, with north and east positive"
            )
        return -degrees
    units = {"alt_m": _LENGTH, "min_elevation_deg": f"[°º]|{_DEGREES}"}.get(key, "")
    ungrouped = _GROUPED_THOUSANDS.sub(r"\1", text)
    match = re.fullmatch(rf"({NUMBER})\s*({units})?", plain_number(ungrouped).lower())
    if not match or parts:
        raise InputError(f"{key}: should be one number, not {text!r:.60}")
    if key != "alt_m":
        return math.degrees(float(match[1])) if form == "radians" else float(match[1])
    metres = _METRES_IN[match[2] or form]
    if form and metres != _METRES_IN[form]:
        raise InputError(f"alt_m: {text!r:.60} is in a column of {form}; use one unit")
    return float(match[1]) * metres
