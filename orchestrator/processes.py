"""A cluster of local processes, one for each node, listening on loopback."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from fedorbit.errors import RunError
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
# gRPC would log every connection that closes at the end of a run.
_QUIET = {"GRPC_VERBOSITY": "ERROR"}


class ProcessCluster(GrpcCluster):
    def __init__(self) -> None:
        """Starts the nursery at once, so that it imports torch while the data are prepared."""
        self._nursery = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.nursery"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_QUIET | os.environ | _ONE_THREAD | _NO_GPU,
            # Ctrl-C reaches the orchestrator alone, which then stops the nodes in order.
            process_group=0,
        )
        super().__init__()

    def launch(self, experiment: "Experiment") -> None:
        assert self._nursery.stdin and self._nursery.stdout
        order = {
            "nodes": experiment.nodes,
            "secret": self.secret,
            "scenario": experiment.scenario.model_dump_json(),
            "dataset": experiment.dataset.digest,
        }
        with suppress(BrokenPipeError):
            self._nursery.stdin.write(json.dumps(order).encode() + b"\n")
            self._nursery.stdin.flush()
        if not (reply := self._nursery.stdout.readline()):
            raise RunError("the node processes did not start; the cause is printed above")
        self.directory = json.loads(reply) | {ORCHESTRATOR: self.server.directory_entry()}
        self.connect(experiment, _START_TIMEOUT_S)

    def close(self) -> None:
        super().close()
        try:
            # The nursery stops every node when its input ends, as it also does if we are killed.
            self._nursery.communicate(timeout=_STOP_TIMEOUT_S if self.directory else 0)
        except subprocess.TimeoutExpired:
            self._nursery.kill()
            self._nursery.communicate()
