"""HDTN's contact plans: JSON, with rates in bits a second."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

from fedorbit.errors import InputError
from fedorbit.scenario.text_files import keeping_repeats, parse_json

from .fields import number
from .plan_file import PlanBuilder, PlanFile, rows_of
from .whole_numbers import NumberedNodes, numbered, rounded

_NAMES_KEY = "fedorbitNodes"
_NEEDED = ("source", "dest", "startTime", "endTime")
_USUAL = {*_NEEDED, "contact", "rateBitsPerSec", "owlt"}
_BITS_PER_MEGABIT = 1_000_000
_UP_TO_A_CLOSING_BRACE = re.compile(r'(?:[^"}]++|"(?:[^"\\]++|\\.)*+")*+\}')
_TAKEN = object()


def recognises(text: str) -> bool:
    return bool(re.match(r"\s*(\[\s*)?\{", text) or re.search(r'"contacts"\s*:\s*\[', text[:1000]))


def read(text: str, origin: str) -> PlanFile:
    builder = PlanBuilder(origin)
    builder.check_size_at_once(text, '"source"')
    nodes, lines, taken = NumberedNodes(builder), _lines_of_objects(text), 0

    def take_contact(pairs: Sequence[tuple[str, Any]]) -> object:
        """As the parser closes each object, so that they are never all in memory."""
        nonlocal taken
        line, fields = next(lines), keeping_repeats(pairs)
        if "contacts" in fields or fields.keys().isdisjoint(_NEEDED):
            return fields
        try:
            terms = _terms(fields, builder)
            builder.add(line, nodes[str(fields["source"])], nodes[str(fields["dest"])], terms)
        except ValueError as flaw:
            raise builder.error(line, flaw) from None
        taken += 1
        return _TAKEN

    plan = parse_json(text, origin, take_contact)
    contacts = plan.get("contacts") if isinstance(plan, dict) else None
    if not isinstance(contacts, list) or not contacts.count(_TAKEN) == len(contacts) == taken:
        raise InputError(
            f'{origin} is not a plan of HDTN\'s, whose contacts are all in one list, "contacts",'
            f" each with {', '.join(_NEEDED)}"
        )
    try:
        for node_number, name in plan.get(_NAMES_KEY, {}).items():
            nodes.name(node_number, name)
    except (ValueError, TypeError, AttributeError):
        raise InputError(f"{origin}: {_NAMES_KEY} must give a name for each number") from None
    return builder.finish()


def _lines_of_objects(text: str) -> Iterator[int]:
    """In the order in which they close. It is where an object opens, if it holds no other."""
    line, counted = 1, 0
    for found in _UP_TO_A_CLOSING_BRACE.finditer(text):
        opening = max(text.rfind("{", *found.span()), counted)
        line, counted = line + text.count("\n", counted, opening), opening
        yield line


def _terms(fields: dict[str, Any], builder: PlanBuilder) -> tuple[float, float, float, float]:
    if fields.keys() != _USUAL:
        _check_keys(fields, builder)
    if "rateBitsPerSec" in fields:
        rate_mbps = _value(fields, "rateBitsPerSec") / _BITS_PER_MEGABIT
    elif "rate" in fields:
        rate_mbps = _value(fields, "rate")
        builder.remark('the older key "rate" is read as Mbit/s, as HDTN reads it')
    else:
        rate_mbps = math.nan
    delay_s = _value(fields, "owlt") if "owlt" in fields else 0.0
    return _value(fields, "startTime"), _value(fields, "endTime"), rate_mbps, delay_s


def _check_keys(fields: dict[str, Any], builder: PlanBuilder) -> None:
    if missing := [key for key in _NEEDED if key not in fields]:
        raise ValueError(f"this contact has no {missing[0]}")
    for key in sorted(fields.keys() - _USUAL - {"rate"}):
        if re.search(r"rate|bps|owlt|delay", key, re.IGNORECASE):
            raise ValueError(f"HDTN has no key {key[:60]!r}; give rateBitsPerSec and owlt")
        builder.remark(f"the key {key[:60]!r} is not read")


def _value(fields: dict[str, Any], key: str) -> float:
    """HDTN takes a number in quotes too."""
    value = fields[key]
    return value if type(value) is int and abs(value) < 2**64 else number(str(value), key)


def write(plan: PlanFile, out: TextIO) -> list[str]:
    table, remarks = rounded(plan.table, _BITS_PER_MEGABIT, "bits a second")
    numbers, names = numbered(plan)
    out.write(f'{{"{_NAMES_KEY}": {json.dumps(names, indent=2)},\n"contacts": [')
    out.writelines(
        f'{"," if index else ""}\n  {{"contact": {index}, "source": {numbers[src]},'
        f' "dest": {numbers[dst]}, "startTime": {int(start_s)}, "endTime": {int(end_s)},'
        f' "rateBitsPerSec": {round(rate_mbps * _BITS_PER_MEGABIT)}, "owlt": {int(delay_s)}}}'
        for index, (src, dst, start_s, end_s, rate_mbps, delay_s) in enumerate(rows_of(table))
    )
    out.write("\n]}\n")
    return remarks
