"""Our own CSV: contacts that go one way, or passes of a satellite over a station."""

import contextlib
import csv
import functools
import itertools
import json
import math
from collections.abc import Iterator
from typing import TextIO

import numpy as np

from fedorbit.errors import InputError
from fedorbit.scenario.text_files import CsvTable

from .columns import Columns
from .plan_file import PLAN_COLUMNS, PlanBuilder, PlanFile, is_label, rows_of

LINE_WITH_A_DIGIT = r"[0-9][^\r\n]*"
_SAMPLED_ROWS = 1000
# The years 2000 to 2100.
_SPREADSHEET_DAYS = 36_526, 73_051


def read(table: CsvTable, text: str, origin: str) -> PlanFile:
    builder = PlanBuilder(origin)

    @functools.cache
    def node(cell: str, is_station: bool = False) -> int:
        if not (name := _name_in(cell, may_be_json=not are_passes)):
            raise ValueError("a node has no name")
        index = builder.node(name, is_station)
        if is_label(name):
            builder.labels.setdefault(index, name)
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
        rows = uncommented_rows(table, builder)
        sample = list(itertools.islice(rows, _SAMPLED_ROWS))
        columns.learn_decimal_mark((cells for _, cells in sample), table.delimiter)
        for line, cells in itertools.chain(sample, rows):
            if cells == header:
                continue
            columns.check_width(cells)
            if not cells[second] and sum(map(bool, cells)) == 1 and _is_labelled(cells[first]):
                node(cells[first])
            else:
                src, dst = node(cells[first]), node(cells[second], are_passes)
                builder.add(line, src, dst, columns.terms(cells), both_ways=are_passes)
    except ValueError as flaw:
        raise builder.error(line, flaw) from None
    plan = builder.finish()
    first_s = plan.table["start_s"].min()
    if not columns.has_time_unit and _SPREADSHEET_DAYS[0] <= first_s < _SPREADSHEET_DAYS[1]:
        raise InputError(
            f"{origin} starts at {first_s:g}, which may be a spreadsheet's count of days; write the"
            " dates out, or for seconds name the columns start_s and end_s"
        )
    return plan


def uncommented_rows(table: CsvTable, builder: PlanBuilder) -> Iterator[tuple[int, list[str]]]:
    for line, cells, _ in table.rows():
        if cells[0].startswith("#"):
            builder.remark("rows that start with # are taken for comments")
        else:
            yield line, cells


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
    """As a JSON string, if a reader would change the name or a spreadsheet would run it."""
    is_plain = name.isprintable() and name == name.strip() and name[0] not in "=+-@#'\""
    return name if is_plain else json.dumps(name)


def _name_in(cell: str, may_be_json: bool) -> str:
    if may_be_json and cell.startswith('"'):
        with contextlib.suppress(ValueError):
            return str(json.loads(cell))
    # Passes are printed with a quote before what a spreadsheet would run.
    is_guarded = cell.startswith(("'=", "'+", "'-", "'@", "'\t"))
    return cell[is_guarded:].replace("\N{NO-BREAK SPACE}", " ")


def _is_labelled(cell: str) -> bool:
    return is_label(_name_in(cell, may_be_json=True))
