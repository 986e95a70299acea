"""Commands that read a scenario or a run, and train nothing."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fedorbit.errors import InputError

from .options import Assignments, Folder, Force, Source, overrides

if TYPE_CHECKING:
    from fedorbit.scenario.schema import Scenario


class ContactsFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def show(source: Source = "demo", assignments: Assignments = None) -> None:
    """Print a scenario in full, as a file to start from."""
    from fedorbit.scenario.loading import format_scenario

    print(format_scenario(_load(source, assignments)), end="")


def contacts(
    source: Source = "demo",
    assignments: Assignments = None,
    output_format: Annotated[ContactsFormat, typer.Option("--format")] = ContactsFormat.table,
    plot: Annotated[
        Path | None, typer.Option(help="Also draw the timeline, in an .html, .pdf or .png file.")
    ] = None,
    force: Force = False,
) -> None:
    """Print the passes over ground stations, and how often each orbit is in view."""
    from fedorbit.network.passes import Passes

    from ..records.contacts import print_contacts

    plan = Passes(_load(source, assignments), with_strays=True)
    if plot:
        from ..pages.commands import plot_contacts

        plot_contacts(plan, plot, force)
    print_contacts(plan, output_format)


def audit(
    folder: Folder,
    orbit: Annotated[
        str | None,
        typer.Option(help="With --round: why this client's update was missed. A number or a node."),
    ] = None,
    round_index: Annotated[int | None, typer.Option("--round", help="With --orbit.")] = None,
) -> None:
    """Check a run's transfers, merges and totals from its files, or explain a missed update."""
    from ..audit.missed import explain
    from ..audit.rules import audit

    if orbit is not None and round_index is not None:
        print(explain(folder, orbit, round_index))
    elif orbit is not None or round_index is not None:
        raise InputError("--orbit and --round go together; give both, or neither")
    else:
        print(found := audit(folder))
        raise typer.Exit(1 if found.violations else 0)


def report(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="A run, several runs, or a sweep.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(help="The page. [default: DIR/report.html, or for several, comparison.html]"),
    ] = None,
    figures: Annotated[
        Path | None, typer.Option(help="A folder for each figure as PDF and PNG.")
    ] = None,
    force: Force = False,
) -> None:
    """Draw a run, or compare several, in one page that opens offline."""
    from ..pages.commands import write_reports

    for path in write_reports(folders, out, figures, force):
        print(f"Wrote {path}")


def export(
    folder: Folder,
    out: Annotated[
        Path | None, typer.Option(help="The file to write. [default: DIR/history.om]")
    ] = None,
    force: Force = False,
) -> None:
    """Write a run's metrics on its simulated time axis, as OpenMetrics for promtool."""
    from ..monitoring.export import export_history

    print(export_history(folder, out, force))


def _load(source: str, assignments: list[str] | None) -> "Scenario":
    from fedorbit.scenario.loading import load_scenario

    return load_scenario(source, overrides(assignments))
