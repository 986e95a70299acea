"""Ground stations from a CSV, JSON or GeoJSON file."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from fedorbit.errors import InputError
from fedorbit.scenario.ground import MAX_STATIONS, Station, StationFile
from fedorbit.scenario.station_columns import Cells, has_position, name_and_id, station_keys
from fedorbit.scenario.text_files import CsvTable, as_text, is_number, parse_json, plain_key
from fedorbit.settings import check_settings

MAX_FILE_BYTES = 10_000_000
_DEEPEST_NESTING = 4

Entry = tuple[str, Cells]
"""A place in the file, and what it says of a station."""


def read_stations(file: StationFile) -> list[dict[str, Any]]:
    """Checked stations, as they would be written in a scenario."""
    origin = str(file.path)
    text = as_text(file.content, origin)
    read = _from_json if text.lstrip().startswith(("{", "[")) else _from_csv
    places: dict[tuple[Station, str], str] = {}
    for place, cells in read(text, origin):
        name, identifier = name_and_id(cells)
        name = name or f"station-{len(places)}"
        try:
            if name.lower() in ("total", "totals", "sum", "average"):
                raise InputError("this looks like a summary row; remove it, or rename the station")
            station = check_settings(Station, {"name": name, **station_keys(cells)})
            if (first := places.setdefault((station, identifier), place)) != place:
                raise InputError(f"this repeats {first}; remove it, or give each its own name")
        except InputError as error:
            raise InputError(f"{origin}, {place} ({name:.60}): {error}") from None
        if len(places) > MAX_STATIONS:
            raise InputError(f"{origin} is over the limit of {MAX_STATIONS:,} stations")
    if not places:
        raise InputError(f"{origin} holds no stations")
    names = _unique_names([(station.name, identifier) for station, identifier in places])
    return [
        station.model_dump() | {"name": name}
        for (station, _), name in zip(places, names, strict=True)
    ]


def _unique_names(names_and_ids: list[tuple[str, str]]) -> Iterator[str]:
    """Stations of one name are told apart by their ids, or else counted from 1."""
    uses = Counter(name for name, _ in names_and_ids)
    lacking_ids = {name for (name, id_), n in Counter(names_and_ids).items() if n > 1 or not id_}
    so_far: Counter[str] = Counter()
    for name, identifier in names_and_ids:
        so_far[name] += 1
        mark = so_far[name] if name in lacking_ids else identifier
        yield f"{name} ({mark})" if uses[name] > 1 else name


def _from_csv(text: str, origin: str) -> Iterator[Entry]:
    table = CsvTable(text, origin, has_position)
    if not table.columns:
        raise InputError(
            f"{origin} has no header with a latitude and a longitude; add a first line that names"
            f" the columns in their order, such as {_likely_header(text)}. Nothing may come"
            " before JSON"
        )
    for line, cells, flaw in table.rows():
        if re.match(r"#(?!\d)", cells[0]):
            flaw = "may be a comment or a station; remove the line, or its #"
        if flaw:
            raise InputError(f"{origin}, line {line}: {flaw}")
        yield f"line {line}", list(zip(table.columns, cells, strict=False))


def _likely_header(text: str) -> str:
    """Only a suggestion: numbers alone cannot tell a latitude from a longitude, or a mask."""
    row = text.strip().rpartition("\n")[2]
    delimiter = next((each for each in ";\t|" if each in row), ",")
    cells = row.split(delimiter)
    has_id = len(cells) > 3 and is_number(cells[0]) and not is_number(cells[1])
    columns = ["id"] * has_id + ["name"] * (has_id or not is_number(cells[0]))
    header = [*columns, "lat_deg", "lon_deg", "alt_m", "min_elevation_deg"]
    return delimiter.join(header[: max(len(cells), len(columns) + 2)])


def _from_json(text: str, origin: str) -> Iterator[Entry]:
    for number, entry in enumerate(_unwrapped(parse_json(text, origin), origin), 1):
        if isinstance(entry, dict) and "geometry" in entry:
            yield f"feature {number}", _feature_cells(entry, f"{origin}, feature {number}")
        elif _is_station(entry):
            yield f"entry {number}", _cells(entry)
        else:
            raise InputError(
                f"{origin}, entry {number}: should be a GeoJSON feature, or have a latitude and a"
                ' longitude, as in {"name": "Dresden", "lat": 51.05, "lon": 13.74}'
            )


def _unwrapped(tree: Any, origin: str) -> list[Any]:
    """The stations, be they a list, a list under some key, a mapping by name, or only one."""
    if isinstance(tree, list):
        return tree
    if "geometry" in tree or _is_station(tree):
        return [tree]
    if all(map(_is_station, tree.values())):
        return [
            each if name_and_id(_cells(each))[0] else each | {"name": name}
            for name, each in tree.items()
        ]
    lists = {
        label: value
        for label, value in tree.items()
        if label == "features" or (isinstance(value, list) and any(map(_is_station, value)))
    }
    if not lists:
        return [tree]
    try:
        if beside := station_keys(_cells({x: tree[x] for x in tree if x not in lists})):
            raise InputError(f"move {min(beside)} into each station")
    except InputError as error:
        raise InputError(f"{origin}, beside the stations: {error}") from None
    return [x for value in lists.values() for x in (value if isinstance(value, list) else [value])]


def _is_station(entry: Any) -> bool:
    return has_position([label for label, _ in _cells(entry)])


def _feature_cells(feature: dict[str, Any], place: str) -> Cells:
    match feature["geometry"]:
        case {"type": str(kind), "coordinates": [lon, lat, *rest]} if kind.lower() == "point":
            # GIS programs write a third coordinate of 0 where they know no height.
            point = {"lon": lon, "lat": lat, "alt_m": rest[0] or None if rest else None}
            return [*_cells({"coordinates": point}), *_cells(feature.get("properties"))]
    raise InputError(
        f"{place}: should be a GeoJSON feature whose geometry is a Point, with coordinates"
        " [longitude, latitude]"
    )


def _cells(entry: Any, prefix: str = "", depth: int = 0) -> Cells:
    """Nested keys are joined, so that `location: {lat: 1}` is the column `location_lat`."""
    cells: list[tuple[str, str]] = []
    for label, value in entry.items() if isinstance(entry, dict) else ():
        key = plain_key(f"{prefix} {label}")
        if isinstance(value, dict) and depth < _DEEPEST_NESTING:
            cells += _cells(value, key, depth + 1)
        elif isinstance(value, str):
            cells.append((key, value.strip()))
        else:
            cells.append((key, "" if value in (None, []) else json.dumps(value)))
    return cells
