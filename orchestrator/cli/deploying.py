"""Commands that write deployments, and those that run in them."""

from pathlib import Path
from typing import Annotated

import typer

from .options import CREDENTIALS, Assignments, Source, Speed, overrides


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
    from ..deploy.compose import write_compose

    for path in write_compose(source, assignments or [], out, checkout, force):
        print(f"Wrote {path}")


def kubernetes(
    image: Annotated[str, typer.Option(help="deploy/Dockerfile's image, as the cluster names it.")],
    source: Source = "demo",
    assignments: Assignments = None,
    out: Annotated[Path, typer.Option(help="The folder to write into.")] = Path("kubernetes"),
    data: Annotated[
        str | None,
        typer.Option(metavar="CLAIM[/PATH]", help="data.path, on a PersistentVolumeClaim."),
    ] = None,
    speed: Speed = None,
    force: Annotated[bool, typer.Option("--force", help="Replace manifests that differ.")] = False,
) -> None:
    """Write Kubernetes manifests that run a scenario, and credentials for its pods."""
    from ..deploy.kubernetes import write_kubernetes

    folder = write_kubernetes(source, overrides(assignments), out, image, data, speed, force)
    print(f"Wrote {out}; keep credentials.yaml private. The run will be orchestrator-0:{folder}")


def credentials(out: Annotated[Path, typer.Option(help="A new folder.")]) -> None:
    """Write the certificates and the secret for runs across hosts."""
    from ..deploy.credentials import write_credentials

    write_credentials(out)
    print(f"Wrote {out}. Copy it to every host, and keep it from everybody else.")


def host(
    listen: Annotated[str, typer.Argument(metavar="HOST:PORT", help="The address to listen on.")],
    credentials: Annotated[Path, CREDENTIALS],
    data: Annotated[Path | None, typer.Option(help="This machine's data.path.")] = None,
    metrics_port: Annotated[int, typer.Option(min=0, max=65_535, help="0 is any.")] = 0,
) -> None:
    """Serve the nodes that `run --host` on another machine gives to this one."""
    from fedorbit.transport.access import read_access

    from ..api import refuse_windows
    from ..clusters.hosts import split_address
    from ..deploy.serving import serve

    refuse_windows()
    name, port = split_address(listen, "host")
    serve(read_access(credentials), [], data, host=name, port=port, metrics_port=metrics_port)


def serve(name: str, credentials: Path | None = None) -> None:
    """Be the container of a node, or of several."""
    from ..deploy.containers import serve_container

    serve_container(name, credentials)


def orchestrate(
    plane_sizes: list[int], scenario: str = "demo", assignments: Assignments = None
) -> None:
    """Be the orchestrator's container."""
    from ..deploy.containers import orchestrate_containers

    orchestrate_containers(plane_sizes, scenario, assignments or [])


def orchestrate_pods(run_name: str, speed: Speed = None) -> None:
    """Be the orchestrator's pod."""
    from ..deploy import pods

    pods.orchestrate_pods(run_name, speed)
