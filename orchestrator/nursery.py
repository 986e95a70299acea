"""The process that local nodes are forked from, so that they share one copy of torch.

It reads one order from the orchestrator, answers with the nodes' addresses, and stops them when
its input ends. It is a program of its own, since multiprocessing's fork server would import the
user's script again. It must create no gRPC object: those do not survive a fork.
"""

import gc
import json
import multiprocessing
import os
import sys
from multiprocessing.connection import Connection

import numpy as np

from fedorbit.data.dataset import open_dataset
from fedorbit.node import Node, node_class
from fedorbit.scenario.schema import Scenario
from fedorbit.training.inference import use_one_thread, warm_up
from fedorbit.training.model import build_model
from fedorbit.transport.server import NodeServer

from .lifeline import exit_with_parent


def main() -> None:
    # What plug-ins print must not end up in the answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    if not (line := sys.stdin.readline()):
        return
    order = json.loads(line)
    _load_kernels(Scenario.model_validate_json(order["scenario"]), order["dataset"])
    classes = {name: node_class(name) for name in order["nodes"]}
    # Collecting would write to every object, and so copy the pages that the nodes share.
    gc.freeze()

    forks = multiprocessing.get_context("fork")
    reports = {}
    try:
        for name, kind in classes.items():
            reports[name], report = forks.Pipe(duplex=False)
            forks.Process(target=_serve, args=(kind, order["secret"], report), name=name).start()
            report.close()
        print(
            json.dumps({name: end.recv() for name, end in reports.items()}),
            file=answers,
            flush=True,
        )
        sys.stdin.read()
    finally:
        children = multiprocessing.active_children()
        for child in children:
            child.kill()
        for child in children:
            child.join()


def _load_kernels(scenario: Scenario, dataset_digest: str) -> None:
    use_one_thread()
    dataset = open_dataset(dataset_digest)
    model = build_model(
        scenario.model, dataset.image_shape, len(dataset.class_names), scenario.seed
    )
    ones = np.ones(dataset.image_shape[-1], np.float32)
    warm_up(model, dataset.samples(np.arange(0), ones, ones), scenario.training)


def _serve(kind: type[Node], secret: str, report: Connection) -> None:
    server = NodeServer(kind, lambda: secret)
    report.send(server.directory_entry())
    exit_with_parent()


if __name__ == "__main__":
    main()
    # Unloading torch takes longer than stopping all the nodes.
    os._exit(0)
