"""The command line. Commands import what they need when called, so that `--help` is quick."""

import os
import signal
import sys
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from fedorbit.errors import InputError, RunError

from . import deploying, planning, reading, runs

app = typer.Typer(
    help="A testbed for federated learning on low-orbit satellite constellations.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
deploy = typer.Typer(
    help="Write files that run a scenario on other machines.", no_args_is_help=True
)
app.add_typer(deploy, name="deploy")

app.command()(runs.run)
app.command()(runs.resume)
app.command()(runs.fault)
app.command()(reading.show)
app.command()(planning.contacts)
app.command()(planning.route)
app.command()(reading.audit)
app.command()(reading.report)
app.command()(reading.predict)
app.command()(reading.export)
app.command()(runs.sweep)
app.command()(deploying.host)
app.command(hidden=True)(deploying.serve)
app.command(hidden=True)(deploying.orchestrate)
app.command(hidden=True)(deploying.orchestrate_pods)
deploy.command()(deploying.compose)
deploy.command()(deploying.kubernetes)
deploy.command()(deploying.credentials)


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
            print(
                "fedorbit: interrupted; what was finished is kept",
                file=sys.stderr,
            )
    with suppress(BrokenPipeError):
        sys.stdout.flush()
    # An orderly exit would wait for training threads after Ctrl-C, and take a second over torch.
    os._exit(status)
