"""Our own CSV: contacts that go one way, or passes of a satellite over a station."""

import csv
import functools
import json
import math
from typing import TextIO

import numpy as np

from fedorbit.scenario.text_files import CsvTable

from .columns import Columns
from .plan_file import PLAN_COLUMNS, STATION, PlanBuilder, PlanFile, is_label, rows_of

LINE_WITH_A_DIGIT = r"[0-9][^\r\n]*"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def read(table: CsvTable, text: str, origin: str) -> PlanFile:
    builder = PlanBuilder(origin)

    @functools.cache
    def node(cell: str, is_station: bool) -> int:
        if not cell:
            raise ValueError("a node has no name")
        name = _name_in(cell, may_be_json=not are_passes)
        if is_station:
            return builder.node(name.removeprefix(STATION) or name, is_station=True)
        index = builder.node(name)
        if is_label(name):
            builder.labels[index] = name
        return index

    line, header = table.heading[-1]
    try:
        columns = Columns(header, builder)
        roles = [x for x in ("src", "dst", "satellite", "station") if x in columns.places]
        are_passes = roles == ["satellite", "station"]
        if roles != ["src", "dst"] and not are_passes:
            raise ValueError("name the nodes in src and dst, or else in satellite and station")
        builder.check_size_at_once(text, LINE_WITH_A_DIGIT, 1 + are_passes)
        first, second = (columns.places[role] for role in roles)
        for line, cells, _ in table.rows():
            if cells == header:
                continue
            cells = columns.fit(cells)
            if not cells[second] and sum(map(bool, cells)) == 1 and _is_labelled(cells[first]):
                node(cells[first], False)
                continue
            # A satellite in no plane has only the name of its elements.
            src = node(cells[first] or columns.cell(cells, "name") * are_passes, False)
            builder.add(
                line, src, node(cells[second], are_passes), columns.terms(cells), are_passes
            )
    except ValueError as flaw:
        raise builder.error(line, flaw) from None
    return builder.finish()


def write(plan: PlanFile, out: TextIO) -> list[str]:
    cells = [_cell_of(plan.labels.get(node, node)) for node in plan.nodes]
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(PLAN_COLUMNS.names or ())
    writer.writerows(
        (cells[src], cells[dst], start_s, end_s, "" if math.isnan(rate) else rate, delay_s)
        for src, dst, start_s, end_s, rate, delay_s in rows_of(plan.table)
    )
    in_contact = np.union1d(plan.table["src"], plan.table["dst"])
    for index in np.setdiff1d(np.arange(len(plan.nodes)), in_contact):
        if plan.nodes[index] in plan.labels:
            writer.writerow([cells[index], *[""] * 5])
    return []


def _cell_of(name: str) -> str:
    """As a JSON string, if a reader would trim the name or a spreadsheet would run it."""
    is_plain = name.isprintable() and name == name.strip()
    return (
        name if is_plain and not name.startswith((*_FORMULA_STARTS, *"'\"")) else json.dumps(name)
    )


def _name_in(cell: str, may_be_json: bool) -> str:
    if may_be_json and cell[0] == cell[-1] == '"':
        try:
            return str(json.loads(cell))
        except ValueError:
            return cell
    # Passes are printed with a quote before what a spreadsheet would run.
    return cell[1:] if cell[0] == "'" and cell.startswith(_FORMULA_STARTS, 1) else cell


def _is_labelled(cell: str) -> bool:
    return bool(cell) and is_label(_name_in(cell, may_be_json=True))
