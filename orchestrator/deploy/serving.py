"""A process that waits to be given nodes, under a parent that starts it again whenever it dies."""

import multiprocessing
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fedorbit.errors import InputError, RunError
from fedorbit.names import node_names
from fedorbit.nodes.host import node_class
from fedorbit.transport.access import Access
from fedorbit.transport.server import HostServer

from ..clusters.lifeline import exit_with_parent

_BAD_INPUT = 2


def serve(access: Access, nodes: Sequence[str], data_path: Path | None, **where: Any) -> None:
    """Until interrupted. The code of `nodes` is loaded first, which makes each restart quick.

    No names stand for nodes of every role.
    """
    for name in nodes or node_names([1]):
        node_class(name)
    forks = multiprocessing.get_context("fork")
    with suppress(KeyboardInterrupt):
        while True:
            child = forks.Process(target=_listen, args=(access, data_path, where))
            child.start()
            try:
                child.join()
            finally:
                child.kill()
            if (child.exitcode or 0) >= 0:
                raise (InputError if child.exitcode == _BAD_INPUT else RunError)("not serving")
            print(f"The nodes' process died of signal {-(child.exitcode or 0)}", flush=True)


def _listen(access: Access, data_path: Path | None, where: dict[str, Any]) -> None:
    # Ctrl-C is the parent's to act on; SIGTERM to this process alone is a death like any other.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        server = HostServer(access, data_path, **where)
    except InputError as error:
        print(f"fedorbit: {error}", file=sys.stderr)
        sys.exit(_BAD_INPUT)
    if access.certificates:
        print(f"Listening on {server.address}; metrics at {server.metrics.url}", flush=True)
    exit_with_parent()
