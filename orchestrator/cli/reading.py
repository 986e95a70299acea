"""Commands that read a scenario or a run, and train nothing."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from fedorbit.errors import InputError

from .options import Assignments, Folder, Force, Source, load


def show(source: Source = "demo", assignments: Assignments = None) -> None:
    """Print a scenario in full, as a file to start from."""
    from fedorbit.scenario.loading import format_scenario

    print(format_scenario(load(source, assignments)), end="")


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


def predict(
    folder: Annotated[Path, typer.Argument(metavar="RUN", help="A finished run's folder.")],
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Files, or folders.")],
    model: Annotated[str, typer.Option(metavar="NAME", help="ground, or orbit-N.")] = "ground",
    prior: Annotated[bool, typer.Option("--prior", help="Add that orbit's class prior.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For masks. [default: predictions]")
    ] = None,
    force: Force = False,
) -> None:
    """Apply a run's model to images: print their classes as CSV, or write their masks."""
    from ..prediction.files import predict_files
    from ..prediction.trained_model import open_model

    predict_files(open_model(folder, model, prior), images, out, force, sys.stdout)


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
