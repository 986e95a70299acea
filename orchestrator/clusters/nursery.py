"""The process that local nodes are forked from, so that they share one copy of torch.

It starts and kills processes as the orchestrator's lines on its input ask, and stops them all when
that input ends. It is a program of its own, since multiprocessing's fork server would import the
user's script again. It must create no gRPC object: those do not survive a fork.
"""

import gc
import json
import multiprocessing
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from fedorbit.data.dataset import open_dataset
from fedorbit.errors import InputError
from fedorbit.names import node_names
from fedorbit.nodes.host import node_class
from fedorbit.scenario.loading import with_sources
from fedorbit.scenario.schema import Scenario
from fedorbit.training.inference import use_one_thread, warm_up
from fedorbit.training.model import build_model
from fedorbit.transport.access import Access
from fedorbit.transport.server import HostServer

from .lifeline import exit_with_parent

Entry = dict[str, Any]


class ForkServer:
    def __init__(self, secret: str) -> None:
        self._access = Access(lambda: secret)
        self._children: dict[str, BaseProcess] = {}
        self._entries: dict[str, Entry] = {}

    def start(self, names: Iterable[str]) -> dict[str, Entry]:
        """Forks those that are not running, and says where they listen."""
        forks, reports = multiprocessing.get_context("fork"), {}
        for name in names:
            if name not in self._children or not _is_running(self._children[name]):
                self.kill([name])
                reports[name], report = forks.Pipe(duplex=False)
                arguments = (self._access, self._entries.get(name), report)
                self._children[name] = forks.Process(target=_serve, args=arguments, name=name)
                self._children[name].start()
                report.close()
        for name, report in reports.items():
            try:
                self._entries[name] = report.recv()
            except EOFError:
                # Killed as it started. Any other end would only repeat itself.
                self._children[name].join()
                if (self._children[name].exitcode or 0) >= 0:
                    raise
                self.start([name])
        return {name: self._entries[name] for name in reports}

    def kill(self, names: Iterable[str] | None = None) -> None:
        chosen = list(self._children if names is None else names)
        children = [self._children.pop(name) for name in chosen if name in self._children]
        for child in children:
            child.kill()
        for child in children:
            child.join()
            child.close()


def main() -> None:
    # What plug-ins print must not end up in the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    if not (line := sys.stdin.readline()):
        return
    secret, scenario_json, plugins, dataset_digest = json.loads(line)
    sources = {section: bytes.fromhex(text) for section, text in plugins.items()}
    _load_code(Scenario.model_validate_json(scenario_json), sources, dataset_digest)
    # Collecting would write to every object, and so copy the pages that the nodes share.
    gc.freeze()
    nursery = ForkServer(secret)
    try:
        while line := sys.stdin.readline():
            order = json.loads(line)
            nursery.kill(order.get("kill", []))
            with suppress(BrokenPipeError):
                print(json.dumps(nursery.start(order.get("start", []))), file=answers, flush=True)
    finally:
        nursery.kill()


def _load_code(scenario: Scenario, sources: Mapping[str, bytes], dataset_digest: str) -> None:
    use_one_thread()
    for name in node_names([1]):
        node_class(name)
    scenario, dataset = with_sources(scenario, sources), open_dataset(dataset_digest)
    classes = len(dataset.class_names)
    model = build_model(scenario.model, dataset.image_shape, classes, scenario.seed)
    ones = np.ones(dataset.image_shape[-1], np.float32)
    warm_up(model, dataset.samples(np.arange(0), ones, ones), scenario.training)


def _is_running(child: BaseProcess) -> bool:
    """Neither dead nor stopped."""
    changes = os.WEXITED | os.WSTOPPED | os.WNOHANG | os.WNOWAIT
    return child.is_alive() and os.waitid(os.P_PID, child.pid or 0, changes) is None


def _serve(access: Access, earlier: Entry | None, report: Connection) -> None:
    """On the ports that it had before, if they are still free, so that scraping goes on."""
    server = None
    with suppress(InputError):
        if earlier:
            port = urlsplit(f"//{earlier['address']}").port
            metrics_port = urlsplit(earlier["metrics_url"]).port
            server = HostServer(access, port=port, metrics_port=metrics_port)
    report.send((server := server or HostServer(access)).directory_entry())
    exit_with_parent()


if __name__ == "__main__":
    main()
    # Unloading torch takes longer than stopping all the nodes.
    os._exit(0)
