"""A cluster of local processes, one for each node, listening on loopback."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from fedorbit.errors import RunError
from fedorbit.metrics import MetricsEndpoint
from fedorbit.names import ORCHESTRATOR

from .cluster import GrpcCluster

if TYPE_CHECKING:
    from .experiment import Experiment

_START_TIMEOUT_S = 60
_STOP_TIMEOUT_S = 2
# Each process computes on one thread, so the libraries' idle pools would only take memory.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
# With a GPU in sight, autograd starts device threads, and then refuses to run after a fork.
_NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


class ProcessCluster(GrpcCluster):
    def __init__(self) -> None:
        """Starts the nursery at once, so that it imports torch while the data are prepared."""
        super().__init__()
        self._metrics = MetricsEndpoint("127.0.0.1", 0)
        self._metrics.registry = self.registry
        self._nursery = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.nursery"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | _NO_GPU,
            # Ctrl-C reaches the orchestrator alone, which then stops the nodes in order.
            process_group=0,
        )

    def launch(self, experiment: "Experiment") -> None:
        assert self._nursery.stdin and self._nursery.stdout
        secret = secrets.token_hex(32)
        order = {
            "nodes": experiment.nodes,
            "secret": secret,
            "scenario": experiment.scenario.model_dump_json(),
            "dataset": experiment.dataset.digest,
        }
        with suppress(BrokenPipeError):
            self._nursery.stdin.write(json.dumps(order).encode() + b"\n")
            self._nursery.stdin.flush()
        if not (reply := self._nursery.stdout.readline()):
            raise RunError("the node processes did not start; the cause is printed above")
        self.directory = json.loads(reply)
        addresses = {name: str(entry["address"]) for name, entry in self.directory.items()}
        own = {"pid": os.getpid(), "address": None, "metrics_url": self._metrics.url}
        self.directory[ORCHESTRATOR] = own
        self.connect(experiment, addresses, secret, _START_TIMEOUT_S)

    def close(self) -> None:
        super().close()
        try:
            # The nursery stops every node when its input ends, as it also does if we are killed.
            self._nursery.communicate(timeout=_STOP_TIMEOUT_S if self.directory else 0)
        except subprocess.TimeoutExpired:
            self._nursery.kill()
            self._nursery.communicate()
        self._metrics.close()
