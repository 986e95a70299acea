"""Elements as CSV, JSON, XML or KVN: records that hold an OMM's fields, or the lines of a TLE."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from fedorbit.errors import InputError
from fedorbit.orbits import omm
from fedorbit.orbits.elements import ElementSet, LeftOut
from fedorbit.orbits.tle import count_element_lines, read_tles
from fedorbit.scenario.text_files import CsvTable, keeping_repeats, parse_json, plain_key

Fields = dict[str, Any]
Record = tuple[str, Fields] | LeftOut
"""A place in the file with its fields, unless its shape is wrong."""

_DEEPEST_WRAPPING = 6
_LABEL_OF_LINES = re.compile(r"(tle_?|line_?)+[12]|tles?")
_LABEL_OF_NO_SATELLITE = re.compile(r"(^|_)(tles?|lines?|elements|data)(_|$)")


def read_records(
    records: Iterable[Record], verify_checksums: bool
) -> Iterator[ElementSet | LeftOut]:
    """An OMM's fields come first, since they have more digits than the lines beside them."""
    for record in records:
        if isinstance(record, LeftOut):
            yield record
            continue
        place, fields = record
        entry = omm.element_set(fields, place)
        if isinstance(entry, ElementSet) or omm.is_whole(fields) or not _lines_in(fields):
            yield entry
            continue
        sets = list(read_tles("\n".join(_lines_in(fields)), verify_checksums))
        name, number = entry.who[:2] if len(sets) == 1 else ("", None)
        for each in sets:
            who = entry.who._replace(name=name or each.who.name, number=number or each.who.number)
            yield each._replace(who=who)


def _lines_in(fields: Fields) -> list[str]:
    texts = [x for x in fields.values() if isinstance(x, str) and count_element_lines(x)]
    return sorted(texts, key=str.lstrip) if len(texts) == 2 else texts


def from_json(text: str, origin: str) -> Iterator[Record]:
    tree = parse_json(text, origin)
    entries = tree if isinstance(tree, list) else [tree]
    for number, fields in enumerate(_unwrapped(entries) or map(_keyed, entries), 1):
        yield f"entry {number}", fields


def _unwrapped(node: Any, name: str = "", depth: int = 0) -> list[Fields]:
    """The records in a node, however its publisher wrapped them. `name` is from further out."""
    if isinstance(node, list) and all(isinstance(each, str) for each in node):
        node = "\n".join(node)
    if isinstance(node, str):
        return [{"name": name, "tle": node}] if count_element_lines(node) else []
    if depth > _DEEPEST_WRAPPING:
        return []
    if isinstance(node, list):
        found = [_unwrapped(each, "", depth + 1) for each in node]
        if not any(found):
            return []
        # An entry with no elements stays, so that it is listed as left out.
        return [x for each, held in zip(node, found, strict=True) for x in held or [_keyed(each)]]
    fields = _keyed(node)
    if "mean_motion" in fields or 1 in map(count_element_lines, _lines_in(fields)):
        return [fields if not name or omm.name_in(fields) else fields | {"name": name}]
    name = omm.name_in(fields) or name
    return [
        record
        for label, value in (node.items() if fields else ())
        for record in _unwrapped(
            value, name if _LABEL_OF_NO_SATELLITE.search(_key(label)) else name or label, depth + 1
        )
    ]


def _keyed(node: Any) -> Fields:
    if not isinstance(node, dict):
        return {}
    return keeping_repeats([(_key(label), value) for label, value in node.items()])


def from_csv(text: str, origin: str) -> Iterator[Record]:
    def is_header(row: list[str]) -> bool:
        is_omm = "mean_motion" in row and len(row) > 1
        return is_omm or any(map(_LABEL_OF_LINES.fullmatch, row))

    table = CsvTable(text, origin, is_header)
    if not table.columns:
        raise InputError(
            f"{origin} has no header that names its columns; begin a table with name,line1,line2"
            " or with an OMM's keywords. Nothing may come before JSON or XML"
        )
    for line, cells, flaw in table.rows():
        place, fields = f"line {line}", table.by_column(cells)
        if len(cells) < len(table.columns) and table.columns[len(cells) - 1] in omm.NUMBERS:
            flaw = "the line is cut short"
        yield LeftOut(omm.identity(fields, place), flaw) if flaw else (place, fields)


def from_xml(text: str, origin: str) -> Iterator[Record]:
    if "<!ENTITY" in text:
        raise InputError(f"{origin} declares XML entities, which an OMM has no use for")
    # ElementTree's own parser refuses the undeclared `xsi:` prefix that published files have.
    parser, builder = expat.ParserCreate(), TreeBuilder()
    parser.StartElementHandler = lambda tag, keys: builder.start(_key(tag.rpartition(":")[2]), keys)
    parser.EndElementHandler, parser.CharacterDataHandler = builder.end, builder.data
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        raise InputError(f"{origin}: not valid XML: {error}") from None
    root = builder.close()
    segments = list(root.iter("segment"))
    for number, segment in enumerate(segments, 1):
        if segment.find(".//segment") is not None:
            raise InputError(f"{origin}: segment {number} holds another, so this is no OMM")
        if len(segment):
            yield f"segment {number}", _xml_fields(segment, segment.iter())
    if not segments:
        every = [(each.tag, _xml_fields(each, each)) for each in root.iter()]
        tags = {tag for tag, fields in every if "mean_motion" in fields or _lines_in(fields)}
        for number, fields in enumerate((fields for tag, fields in every if tag in tags), 1):
            yield f"entry {number}", fields


def _xml_fields(parent: Element, children: Iterable[Element]) -> Fields:
    pairs = [(_key(label), value) for label, value in parent.attrib.items()]
    for each in children:
        unit = f" [{each.get('units')}]" if each.get("units") and each.tag in omm.NUMBERS else ""
        pairs.append((_key(each.get("parameter", each.tag)), (each.text or "") + unit))
    return keeping_repeats(pairs)


def from_kvn(text: str, origin: str) -> Iterator[Record]:
    messages: list[tuple[int, list[tuple[str, str]]]] = []
    for line_number, line in enumerate(text.splitlines(), 1):
        label, _, value = line.partition("=")
        if (key := _key(label)) == "ccsds_omm_vers" or (key in omm.NUMBERS and not messages):
            messages.append((line_number, []))
        if messages:
            messages[-1][1].append((key, value))
    return ((f"line {line_number}", keeping_repeats(pairs)) for line_number, pairs in messages)


@lru_cache(maxsize=256)
def _key(label: str) -> str:
    return plain_key(label)
