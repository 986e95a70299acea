"""The command line. Commands import what they need when called, so that `--help` is quick."""

import os
import signal
import sys
from contextlib import closing, suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from fedorbit.errors import InputError, RunError

if TYPE_CHECKING:
    from fedorbit.scenario.schema import Scenario

app = typer.Typer(
    help="A testbed for federated learning on low-orbit satellite constellations.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
deploy = typer.Typer(help="Write files that run a scenario in containers.", no_args_is_help=True)
app.add_typer(deploy, name="deploy")

Source = Annotated[
    str,
    typer.Argument(
        metavar="SCENARIO",
        help="A YAML file, or a preset: demo, eurosat, ring, paper-eurosat, paper-so2sat or"
        " paper-resisc45.",
    ),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Set a scenario key; VALUE is YAML."),
]


class ContactsFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"fedorbit {version('fedorbit')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    source: Source = "demo",
    assignments: Assignments = None,
    out: Annotated[
        Path | None, typer.Option(help="A new folder for the results. [default: under ./runs]")
    ] = None,
    in_process: Annotated[
        bool, typer.Option("--in-process", help="Run every node in this process, without gRPC.")
    ] = False,
) -> None:
    """Run a scenario, with a process for each satellite, each relay and the ground."""
    from . import api
    from .display import TerminalDisplay

    with closing(TerminalDisplay()) as display:
        overrides = _overrides(assignments)
        result = api.run(source, overrides, out=out, in_process=in_process, observer=display)
    display.show_summary(result)


@app.command()
def show(source: Source = "demo", assignments: Assignments = None) -> None:
    """Print a scenario in full, as a file to start from."""
    from fedorbit.scenario.loading import format_scenario

    print(format_scenario(_load(source, assignments)), end="")


@app.command()
def contacts(
    source: Source = "demo",
    assignments: Assignments = None,
    output_format: Annotated[ContactsFormat, typer.Option("--format")] = ContactsFormat.table,
) -> None:
    """Print the passes over ground stations, and how often each orbit is in view."""
    from fedorbit.links.contacts import ContactPlan

    from .contacts import print_contacts

    print_contacts(ContactPlan(_load(source, assignments)), output_format)


@app.command()
def sweep(
    source: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="A sweep's YAML file, or a preset: table2-eurosat, table2-so2sat, table2-resisc45"
            " or ablation.",
        ),
    ],
    out: Annotated[Path, typer.Option(help="A new folder, or that of a sweep to go on with.")],
    assignments: Assignments = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Cells to run at once. [default: one a core]")
    ] = None,
) -> None:
    """Run a grid of scenarios and seeds, and tabulate the results."""
    from .sweep.running import run_sweep

    run_sweep(source, _overrides(assignments), out, jobs)


@deploy.command()
def compose(
    source: Source = "demo",
    assignments: Assignments = None,
    out: Annotated[Path, typer.Option(help="The folder to write into.")] = Path(),
    checkout: Annotated[
        Path, typer.Option(help="The fedorbit checkout that the image is built from.")
    ] = Path(),
    force: Annotated[bool, typer.Option("--force", help="Replace files that differ.")] = False,
) -> None:
    """Write compose.yaml and Prometheus's configuration for a scenario's constellation."""
    from .compose import write_compose

    for path in write_compose(source, assignments or [], out, checkout, force):
        print(f"Wrote {path}")


@app.command(hidden=True)
def serve(node: str) -> None:
    """Be one node's container."""
    from .containers import serve_node

    serve_node(node)


@app.command(hidden=True)
def orchestrate(
    plane_sizes: list[int], scenario: str = "demo", assignments: Assignments = None
) -> None:
    """Be the orchestrator's container."""
    from .containers import orchestrate_containers

    orchestrate_containers(plane_sizes, scenario, assignments or [])


def _overrides(assignments: list[str] | None) -> dict[str, Any]:
    from fedorbit.scenario.loading import parse_overrides

    return parse_overrides(assignments or [])


def _load(source: str, assignments: list[str] | None) -> "Scenario":
    from fedorbit.scenario.loading import load_scenario

    return load_scenario(source, _overrides(assignments))


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Scenario files and tables are UTF-8, whatever the locale.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    status = 0
    try:
        app()
    except (InputError, RunError) as error:
        print(f"fedorbit: {error}", file=sys.stderr)
        status = 2 if isinstance(error, InputError) else 1
    except SystemExit as stop:
        status = int(stop.code or 0)
        if status == 128 + signal.SIGINT:
            print("fedorbit: interrupted; what was finished is kept", file=sys.stderr)
    with suppress(BrokenPipeError):
        sys.stdout.flush()
    # An orderly exit would wait for training threads after Ctrl-C, and take a second over torch.
    os._exit(status)
