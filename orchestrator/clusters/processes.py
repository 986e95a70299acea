"""A cluster of local processes, listening on loopback."""

import json
import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from typing import TYPE_CHECKING, Any

from fedorbit.cores import usable_cores
from fedorbit.errors import NodeLostError, RunError
from fedorbit.scenario.schema import Scenario
from fedorbit.transport.access import Access
from fedorbit.transport.node_pb2 import Vitals

from .grpc_cluster import GrpcCluster
from .placement import place

if TYPE_CHECKING:
    from ..engine.experiment import Experiment

_STOP_TIMEOUT_S = 2
_ANSWER_TIMEOUT_S = 20
# The first request waits for torch and the kernels to load, and for the model to be built.
_LOAD_TIMEOUT_S = 120
# Measured: what a process adds to the pages that it shares with the fork server, and a hosted node.
_PROCESS_BYTES, _NODE_BYTES, _TORCH_BYTES = 70_000_000, 150_000, 700_000_000
# Each process computes on one thread, so the libraries' idle pools would only take memory.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
# With a GPU in sight, autograd starts device threads, and then refuses to run after a fork.
_NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
# gRPC would log every connection that closes at the end of a run.
_QUIET = {"GRPC_VERBOSITY": "ERROR"}


class ProcessCluster(GrpcCluster):
    def __init__(self, processes: int | None = None) -> None:
        """Starts the fork server at once, so that it imports torch while the data are prepared."""
        self._processes = processes
        self._fork_server = _start_fork_server()
        self._is_fork_server_ready = False
        secret = secrets.token_hex(32)
        super().__init__(Access(lambda: secret))

    def overhead_bytes(self, scenario: Scenario) -> int:
        processes = len(place(scenario.constellation.plane_sizes, usable_cores(), self._processes))
        return _TORCH_BYTES + processes * _PROCESS_BYTES + len(scenario.nodes) * _NODE_BYTES

    def launch(self, experiment: "Experiment") -> None:
        placement = place(experiment.plane_sizes, usable_cores(), self._processes)
        self.connect(experiment, placement, one_machine=True)

    def close(self) -> None:
        super().close()
        try:
            # It stops every node when its input ends, as it also does if we are killed.
            self._fork_server.communicate(
                timeout=_STOP_TIMEOUT_S if self._is_fork_server_ready else 0
            )
        except (subprocess.TimeoutExpired, BrokenPipeError):
            self._fork_server.kill()
            self._fork_server.wait()

    def _call_roll(self, processes: Sequence[str], patience_s: float) -> Sequence[Vitals]:
        """A local process is never absent: what does not answer is replaced."""
        for process, entry in self._request(start=processes).items():
            self.locate(process, entry)

        def ask(process: str) -> Vitals:
            try:
                return self._vitals(process, _ANSWER_TIMEOUT_S)
            except NodeLostError:
                silent.append(process)
                raise

        silent: list[str] = []
        try:
            return self.each(processes, ask)
        except NodeLostError:
            self._request(kill=silent[:1])
            raise

    def _kill(self, process: str) -> None:
        self._request(kill=[process])

    def _request(self, **request: Sequence[str]) -> dict[str, dict[str, Any]]:
        if self._is_fork_server_ready and self._fork_server.poll() is not None:
            self._fork_server, self._is_fork_server_ready = _start_fork_server(), False
        lines: list[object] = [request]
        if not self._is_fork_server_ready:
            experiment = self._experiment
            scenario, digest = experiment.scenario.model_dump_json(), experiment.dataset.digest
            plugins = {section: text.hex() for section, text in experiment.plugin_sources.items()}
            lines.insert(0, [self.access.read_secret(), scenario, plugins, digest])
        assert self._fork_server.stdin and self._fork_server.stdout
        with suppress(BrokenPipeError):
            self._fork_server.stdin.writelines(json.dumps(line).encode() + b"\n" for line in lines)
            self._fork_server.stdin.flush()
        load_s = _LOAD_TIMEOUT_S + self._experiment.scenario.recovery.stall_s
        timeout_s = _ANSWER_TIMEOUT_S if self._is_fork_server_ready else load_s
        answers = wait([self._fork_server.stdout.fileno()], timeout_s)
        if not (reply := answers and self._fork_server.stdout.readline()):
            if self._is_fork_server_ready:
                # Its whole group, since a stopped node would not notice its parent's end.
                with suppress(ProcessLookupError):
                    os.killpg(self._fork_server.pid, signal.SIGKILL)
                self._fork_server.wait()
                raise NodeLostError("the process that starts the nodes is gone")
            cause = f"the model was not built in {load_s:g} s; mend it, or raise recovery.stall_s"
            cause = "the cause is printed above" if answers else cause
            raise RunError(f"the node processes did not start; {cause}")
        self._is_fork_server_ready = True
        entries: dict[str, dict[str, Any]] = json.loads(reply)
        return entries


def _start_fork_server() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.fork_server"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=_QUIET | os.environ | _ONE_THREAD | _NO_GPU,
        # Ctrl-C reaches the orchestrator alone, which then stops the nodes in order.
        process_group=0,
    )
