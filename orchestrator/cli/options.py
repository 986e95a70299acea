"""Arguments and options that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from fedorbit.scenario.schema import Scenario

Source = Annotated[
    str,
    typer.Argument(
        metavar="SCENARIO",
        help="A YAML file, or a preset: demo, eurosat, ring, crosslink, clouds, iridium, starlink,"
        " paper-eurosat, paper-so2sat or paper-resisc45.",
    ),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Set a scenario key; VALUE is YAML."),
]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")]
InProcess = Annotated[
    bool, typer.Option("--in-process", help="Run every node in this process, without gRPC.")
]
Speed = Annotated[
    float | None,
    typer.Option(metavar="X", help="Pace it for watching: X simulated seconds to a real one."),
]
Processes = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        help="Share N processes among the nodes in orbit. [default: one each; above 100"
        " satellites, one for each core]",
    ),
]
Hosts = Annotated[
    list[str] | None,
    typer.Option(
        "--host",
        metavar="HOST:PORT[=NODES]",
        help="A `fedorbit host` to run nodes on, such as 10.0.0.2:50051=ground,plane-0.",
    ),
]
CREDENTIALS = typer.Option(metavar="DIR", help="What `fedorbit deploy credentials` wrote.")
Force = Annotated[bool, typer.Option("--force", help="Replace files that exist.")]


def overrides(assignments: list[str] | None) -> dict[str, Any]:
    from fedorbit.scenario.loading import parse_overrides

    return parse_overrides(assignments or [])


def load(source: str, assignments: list[str] | None) -> "Scenario":
    from fedorbit.scenario.loading import load_scenario

    return load_scenario(source, overrides(assignments))
