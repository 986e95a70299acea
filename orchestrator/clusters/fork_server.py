"""The process that local nodes are forked from, so that they share one copy of torch.

It starts and kills processes as the orchestrator's lines on its input ask, and stops them all when
that input ends. It is a program of its own, since multiprocessing's fork server would import the
user's script again. It must create no gRPC object: those do not survive a fork.
"""

import gc
import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from fedorbit.data.dataset import open_dataset
from fedorbit.errors import InputError
from fedorbit.names import node_names
from fedorbit.nodes.host import node_class
from fedorbit.scenario.loading import with_sources
from fedorbit.scenario.schema import Scenario
from fedorbit.training.building import build_model
from fedorbit.training.inference import use_one_thread, warm_up
from fedorbit.training.tasks.registry import build_task
from fedorbit.transport.access import Access
from fedorbit.transport.server import HostServer

from .process_supervisor import ChildEndedError, ProcessSupervisor, wait_until_killed

Entry = dict[str, Any]


class ForkServer:
    def __init__(self, secret: str) -> None:
        self._access = Access(lambda: secret)
        self.children: ProcessSupervisor[str, Entry] = ProcessSupervisor("fork")
        self._entries: dict[str, Entry] = {}

    def start(self, names: Iterable[str]) -> dict[str, Entry]:
        """Forks those that are not running, and says where they listen."""
        absent = [name for name in names if not self.children.is_running(name)]
        for name in absent:
            self.children.start(name, partial(_serve, self._access, self._entries.get(name)))
        for name in absent:
            try:
                self._entries[name] = self.children.wait_for_reply(name)
            except ChildEndedError as end:
                # Killed as it started. Any other end would only repeat itself.
                if end.status >= 0:
                    raise
                self.start([name])
        return {name: self._entries[name] for name in absent}


def main() -> None:
    # What plug-ins print must not end up in the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    if not (line := sys.stdin.readline()):
        return
    secret, scenario_json, plugins, dataset_digest = json.loads(line)
    sources = {section: bytes.fromhex(text) for section, text in plugins.items()}
    _load_code(Scenario.model_validate_json(scenario_json), sources, dataset_digest)
    # Collecting would write to every object, and so copy the pages that the nodes share.
    gc.freeze()
    server = ForkServer(secret)
    with closing(server.children):
        while line := sys.stdin.readline():
            request = json.loads(line)
            server.children.kill(request.get("kill", []))
            with suppress(BrokenPipeError):
                print(json.dumps(server.start(request.get("start", []))), file=replies, flush=True)


def _load_code(scenario: Scenario, sources: Mapping[str, bytes], dataset_digest: str) -> None:
    use_one_thread()
    for name in node_names([1]):
        node_class(name)
    scenario, dataset = with_sources(scenario, sources), open_dataset(dataset_digest)
    classes = len(dataset.class_names)
    model = build_model(scenario.model, dataset.image_shape, classes, scenario.seed)
    ones = np.ones(dataset.image_shape[-1], np.float32)
    task = build_task(scenario.task, dataset.class_names)
    warm_up(model, dataset.samples(np.arange(0), ones, ones), scenario.training, task)


def _serve(access: Access, earlier: Entry | None, reply: Callable[[Entry], None]) -> None:
    """On the ports that it had before, if they are still free, so that scraping goes on."""
    server = None
    with suppress(InputError):
        if earlier:
            port = urlsplit(f"//{earlier['address']}").port
            metrics_port = urlsplit(earlier["metrics_url"]).port
            server = HostServer(access, port=port, metrics_port=metrics_port)
    reply((server := server or HostServer(access)).directory_entry())
    wait_until_killed()


if __name__ == "__main__":
    main()
    # Unloading torch takes longer than stopping all the nodes.
    os._exit(0)
