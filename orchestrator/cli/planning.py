"""Commands on the contact plan. They need no data set."""

import json
import math
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fedorbit.errors import InputError

from .options import Assignments, Force, Source, load, overrides

if TYPE_CHECKING:
    from fedorbit.network.router import Step


class ContactsFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    ion = "ion"
    hdtn = "hdtn"
    plan = "plan"


class RouteFormat(StrEnum):
    table = "table"
    json = "json"


def contacts(
    source: Source = "demo",
    assignments: Assignments = None,
    output_format: Annotated[
        ContactsFormat,
        typer.Option("--format", help="ion, hdtn and plan (CSV) hold every link, for links.plan."),
    ] = ContactsFormat.table,
    summary: Annotated[
        bool,
        typer.Option("--summary", help="No passes, but each satellite's wait for the ground."),
    ] = False,
    plot: Annotated[
        Path | None, typer.Option(help="Also draw the timeline, in an .html, .pdf or .png file.")
    ] = None,
    force: Force = False,
) -> None:
    """Print the passes over ground stations, a summary of them, or the whole contact plan."""
    from fedorbit.network.passes import Passes

    from ..records.contacts import print_contacts, print_plan
    from ..records.waits import print_summary

    is_plan = output_format in ("ion", "hdtn", "plan")
    if summary and is_plan:
        raise InputError("--summary goes with --format table, csv or json")
    scenario = load(source, assignments)
    if plot:
        from ..pages.commands import plot_contacts

        plot_contacts(Passes(scenario, with_strays=True), plot, force)
    if is_plan:
        print_plan(scenario, output_format)
    elif summary:
        print_summary(scenario, output_format)
    else:
        print_contacts(Passes(scenario, with_strays=True), output_format)


def route(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SCENARIO_OR_PLAN", help="A preset, a .yaml scenario, or a contact plan file."
        ),
    ],
    src: Annotated[
        str, typer.Argument(metavar="SRC", help="A node, such as sat-0-1, or a station.")
    ],
    dst: Annotated[str, typer.Argument(metavar="DST", help="Another, such as ground.")],
    at_s: Annotated[float, typer.Option(min=0, help="When the bytes are ready, in seconds.")] = 0,
    size_bytes: Annotated[
        int, typer.Option("--bytes", min=0, max=2**53, help="0 gives the light time alone.")
    ] = 0,
    output_format: Annotated[RouteFormat, typer.Option("--format")] = RouteFormat.table,
    assignments: Assignments = None,
) -> None:
    """Show when bytes would arrive, and by which hops, with no other traffic and no fault."""
    from fedorbit.network import plan_files, routes
    from fedorbit.scenario.loading import PRESETS, load_keys_for_plan
    from fedorbit.scenario.text_files import read_limited

    if not math.isfinite(at_s):
        raise InputError("--at-s: give a finite number of seconds")
    path = Path(source)
    if source.lower() in PRESETS or path.suffix.lower() in (".yaml", ".yml") or not path.is_file():
        steps = routes.route_in_scenario(load(source, assignments), (src, dst), at_s, size_bytes)
    else:
        file = plan_files.read_plan(read_limited(path, plan_files.MAX_FILE_BYTES), source)
        defaults = load_keys_for_plan(path, overrides(assignments))
        steps = routes.route_in_file(file, defaults, (src, dst), at_s, size_bytes)
        for remark in file.remarks:
            print(remark, file=sys.stderr)
    hops = list(map(_hop, steps or []))
    arrival_s = None if steps is None else max([at_s, *(hop["end_s"] for hop in hops)])
    if output_format == "json":
        print(json.dumps({"arrival_s": arrival_s, "hops": hops}))
    elif arrival_s is None:
        print(f"No route from {src} to {dst} lies within the plan or forecast, from {at_s:g} s on.")
    else:
        _print_hops(hops)
        print(f"Arrives at {arrival_s:,.6f} s, after {arrival_s - at_s:,.6f} s.")


def _hop(step: "Step") -> dict[str, Any]:
    contact = step.contact
    return {
        **{"src": contact.src, "dst": contact.dst, "start_s": step.start_s, "end_s": step.end_s},
        **{"bytes": step.size_bytes, "rate_mbps": contact.rate_mbps, "station": contact.station},
    }


def _print_hops(hops: list[dict[str, Any]]) -> None:
    from ..records.contacts import print_table

    forms = {"start_s": ".6f", "end_s": ".6f", "bytes": ",", "rate_mbps": "g"}
    if hops:
        print_table(
            [{k: format(cell, forms.get(k, "")) for k, cell in hop.items()} for hop in hops]
        )
