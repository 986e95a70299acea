"""A process that waits to be given nodes, under a parent that starts it again whenever it dies."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from fedorbit.errors import InputError, RunError
from fedorbit.names import node_names
from fedorbit.nodes.host import node_class
from fedorbit.transport.access import Access
from fedorbit.transport.server import HostServer

from ..clusters.process_supervisor import ChildEndedError, ProcessSupervisor, wait_until_killed

_CHILD = "nodes"


def serve(access: Access, nodes: Sequence[str], data_path: Path | None, **where: Any) -> None:
    """Until interrupted. The code of `nodes` is loaded first, which makes each restart quick.

    No names stand for nodes of every role.
    """
    for name in nodes or node_names([1]):
        node_class(name)
    children: ProcessSupervisor[str, InputError | None] = ProcessSupervisor("fork")
    with closing(children), suppress(KeyboardInterrupt):
        while True:
            children.start(_CHILD, partial(_listen, access, data_path, where))
            with suppress(ChildEndedError):
                if refusal := children.wait_for_reply(_CHILD):
                    raise refusal
            if (status := children.wait_for_end(_CHILD)) >= 0:
                raise RunError(f"the nodes' process ended with status {status}")
            print(f"The nodes' process died of signal {-status}", flush=True)


def _listen(
    access: Access,
    data_path: Path | None,
    where: dict[str, Any],
    reply: Callable[[InputError | None], None],
) -> None:
    try:
        server = HostServer(access, data_path, **where)
    except InputError as refusal:
        reply(refusal)
        return
    if access.certificates:
        print(f"Listening on {server.address}; metrics at {server.metrics.url}", flush=True)
    reply(None)
    wait_until_killed()
