"""`fedorbit contacts`: the contact plan and its statistics.

A plan may have millions of rows, so they are made a block of columns at a time.
"""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from rich.cells import cell_len

from fedorbit.network.exported import exported_plan
from fedorbit.network.imported import ImportedPlan
from fedorbit.network.passes import Passes, longest_gap, reentries
from fedorbit.network.plan_files import write_plan
from fedorbit.orbits.constellation import NO_PLANE
from fedorbit.orbits.fleet import left_out
from fedorbit.scenario.schema import Scenario

from .schema import COLUMNS, csv_text

_ROWS_AT_ONCE = 50_000
_COLUMNS = COLUMNS["contacts"]

Cells = tuple[str, str, str, str, float | str, str]


def contact_rows(plan: Passes) -> Iterator[Cells]:
    for block in _blocks(plan, _texts(plan)):
        yield from block


def contact_statistics(plan: Passes) -> dict[str, Any]:
    in_view = plan.in_view()
    placed = plan.planes_of_passes != NO_PLANE
    planes, lengths_s = plan.planes_of_passes[placed], plan.table["end_s"] - plan.table["start_s"]
    counts = np.bincount(planes, minlength=in_view.shape[1])
    contact_s = np.bincount(planes, lengths_s[placed], minlength=in_view.shape[1])
    orbits = [
        {
            "plane": plane,
            "satellites": size,
            "passes": int(counts[plane]),
            "contact_s": round(float(contact_s[plane]), 3),
            "share_percent": round(100 * float(in_view[:, plane].mean()), 2),
            "longest_gap_rounds": longest_gap(in_view[:, plane]),
        }
        for plane, size in enumerate(plan.scenario.constellation.plane_sizes)
    ]
    any_in_view = np.asarray(in_view.any(axis=1))
    return {
        "rounds": plan.scenario.rounds,
        "round_s": plan.scenario.round_s,
        "access": plan.scenario.links.access,
        "no_orbit_percent": round(100 - 100 * float(any_in_view.mean()), 2),
        "longest_no_orbit_rounds": longest_gap(any_in_view),
        "orbits": orbits,
    }


def print_contacts(plan: Passes, output_format: str) -> None:
    {"csv": _print_csv, "json": _print_json, "table": _print_table}[output_format](plan)
    print_remarks(plan)


def print_plan(scenario: Scenario, output_format: Any) -> None:
    remarks = write_plan(exported_plan(scenario), output_format, sys.stdout)
    _print_aside([*_remarks_on_inputs(scenario), *remarks])


def print_remarks(plan: Passes) -> None:
    lost = reentries(plan.scenario, plan.fleet, plan.lost_s)
    _print_aside([*_remarks_on_inputs(plan.scenario), *lost])


def _remarks_on_inputs(scenario: Scenario) -> list[str]:
    if scenario.links.plan:
        return ImportedPlan(scenario).remarks()
    return [f"Left out of runs: {each}" for each in left_out(scenario)]


def _print_aside(lines: Sequence[str]) -> None:
    sys.stdout.flush()
    for line in lines:
        print(line, file=sys.stderr)


def _blocks(
    plan: Passes, texts: Sequence[Sequence[str]], blank: str = ""
) -> Iterator[Iterator[Cells]]:
    """`texts` are those of `_texts`, spelt once as the format needs them."""
    nodes, stations, names = (np.array(column, object) for column in texts)
    start = np.datetime64(plan.scenario.start.replace(tzinfo=None), "us")
    for first in range(0, len(plan.table), _ROWS_AT_ONCE):
        rows = plan.table[first : first + _ROWS_AT_ONCE]
        starts, ends = (
            np.datetime_as_string(
                start + (rows[edge] * 1e6).round().astype("timedelta64[us]"),
                "us" if plan.scenario.start.microsecond % 1000 else "ms",
                "UTC",
            ).tolist()
            for edge in ("start_s", "end_s")
        )
        peaks_deg = rows["max_elevation_deg"].round(2).tolist()
        if plan.scenario.links.plan:
            peaks_deg = [blank] * len(rows)
        crafts, sites = rows["craft"], stations[rows["station"]]
        yield zip(nodes[crafts], sites, starts, ends, peaks_deg, names[crafts], strict=True)


def _texts(plan: Passes) -> list[list[str]]:
    """Whatever the satellite, station and name columns may hold."""
    return [
        [craft.node for craft in plan.fleet],
        list(plan.scenario.antennas),
        [craft.name for craft in plan.fleet],
    ]


def _print_csv(plan: Passes) -> None:
    def as_cell(text: str) -> str:
        return csv_text([[text]]).decode()[:-1]

    print(",".join(_COLUMNS))
    for block in _blocks(plan, [list(map(as_cell, texts)) for texts in _texts(plan)]):
        sys.stdout.write("".join(map("%s,%s,%s,%s,%s,%s\n".__mod__, block)))


def _print_json(plan: Passes) -> None:
    head = {
        "statistics": contact_statistics(plan),
        "satellites": [{"satellite": craft.node, "name": craft.name} for craft in plan.fleet],
        "left_out": [x.who._asdict() | {"cause": x.cause} for x in left_out(plan.scenario)],
    }
    row = (
        '{"satellite": %s, "station": %s, "start": "%s", "end": "%s", "max_elevation_deg": %s,'
        ' "name": %s}'
    )
    sys.stdout.write(json.dumps(head).removesuffix("}") + ', "contacts": [')
    quoted = [list(map(json.dumps, texts)) for texts in _texts(plan)]
    for index, block in enumerate(_blocks(plan, quoted, "null")):
        sys.stdout.write(", " * bool(index) + ", ".join(map(row.__mod__, block)))
    print("]}")


def _print_table(plan: Passes) -> None:
    # Laid out here, since rich's table takes a millisecond a row.
    nodes, stations, names = _texts(plan)
    # A Walker pattern's satellites have no other name.
    named = names != nodes
    nodes, stations = _padded(["satellite", *nodes]), _padded(["station", *stations])
    time_width = 27 if plan.scenario.start.microsecond % 1000 else 24
    row = "%s  %s  %s  %s  " + ("%-17s  %s\n" if named else "%s%.0s\n")
    times = "start".ljust(time_width), "end".ljust(time_width)
    sys.stdout.write(row % (nodes[0], stations[0], *times, *_COLUMNS[-2:]))
    for block in _blocks(plan, [nodes[1:], stations[1:], names]):
        sys.stdout.write("".join(map(row.__mod__, block)))
    print_statistics(plan)


def print_table(rows: Sequence[Mapping[str, object]]) -> None:
    columns = [_padded([key, *(str(row[key]) for row in rows)]) for key in rows[0]]
    print(*("  ".join(cells).rstrip() for cells in zip(*columns, strict=True)), sep="\n")


def print_statistics(plan: Passes) -> None:
    statistics = contact_statistics(plan)
    print()
    print_table(statistics["orbits"])
    print(
        "\nOf {rounds} rounds of {round_s:g} s ({access} access), {no_orbit_percent:g}% have no"
        " orbit in view, at most {longest_no_orbit_rounds} in a row.".format(**statistics)
    )
    print("contact_s adds up an orbit's passes; share_percent is of rounds that have any.")


def _padded(cells: Sequence[str]) -> list[str]:
    width = max(map(cell_len, cells))
    return [cell + " " * (width - cell_len(cell)) for cell in cells]
