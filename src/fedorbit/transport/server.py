"""Serving a host's nodes over gRPC, with a health check and a metrics endpoint."""

import hmac
import os
import secrets
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2_grpc

from fedorbit.errors import InputError, NodeLostError, RefusedError, RunError
from fedorbit.metrics import MetricsEndpoint, Tally
from fedorbit.nodes.host import Host
from fedorbit.plugins import describe_error
from fedorbit.transport.access import Access
from fedorbit.transport.api import NodeApi, Parcel
from fedorbit.transport.client import RemotePeers
from fedorbit.transport.node_pb2 import Empty, Frame, Victim, Vitals
from fedorbit.transport.wire import (
    ATTEMPT_KEY,
    METHODS,
    SECRET_KEY,
    SERVER_OPTIONS,
    SERVICE,
    Method,
    from_frames,
    to_frames,
)

VERSION = version("fedorbit")
# Threads are made only as calls overlap. Every satellite may be waiting for a core at once.
_MOST_CALLS_AT_ONCE = 20_000


class Server:
    """Passes calls that carry the secret to what it serves. Port 0 is any free one."""

    def __init__(
        self, access: Access, host: str = "127.0.0.1", port: int = 0, metrics_port: int = 0
    ) -> None:
        self._access = access
        self.serving: tuple[str, NodeApi | None] = "", None
        """An attempt, and what takes its calls."""
        self.refusals = Tally()
        self._server = grpc.server(ThreadPoolExecutor(_MOST_CALLS_AT_ONCE), options=SERVER_OPTIONS)
        handlers = {method.name: self._handler(method) for method in METHODS}
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)]
        )
        health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), self._server)
        try:
            self.metrics = MetricsEndpoint(host, metrics_port)
            self.address = f"{host}:{access.listen(self._server, f'{host}:{port}')}"
        except (OSError, RuntimeError) as error:
            raise InputError(f"cannot listen on {host}: {error}") from error
        self._server.start()

    def directory_entry(self) -> dict[str, Any]:
        """What `nodes.json` says of this process."""
        return {"pid": os.getpid(), "address": self.address, "metrics_url": self.metrics.url}

    def stop(self) -> None:
        self._server.stop(grace=None).wait()
        self.metrics.close()

    def _callee(self, method: Method, attempt: str) -> object:
        current, callee = self.serving
        if callee is None or attempt != current:
            raise NodeLostError(
                f"the process at {self.address} was restarted, or serves another run"
            )
        return callee

    def _handler(self, method: Method) -> "grpc.RpcMethodHandler[Any, Any]":
        def unary(request: Any, context: grpc.ServicerContext) -> Any:
            with self._guarded(method, context) as call:
                return call(request)

        def stream(frames: Iterator[Frame], context: grpc.ServicerContext) -> Iterator[Frame]:
            with self._guarded(method, context) as call:
                return to_frames(call(from_frames(frames)))

        codecs = method.request.FromString, method.reply.SerializeToString
        if method.streams:
            return grpc.stream_stream_rpc_method_handler(stream, *codecs)
        return grpc.unary_unary_rpc_method_handler(unary, *codecs)

    @contextmanager
    def _guarded(self, method: Method, context: grpc.ServicerContext) -> Iterator[Any]:
        metadata = {key: str(value) for key, value in context.invocation_metadata()}
        given = metadata.get(SECRET_KEY, "").encode()
        if not given or not hmac.compare_digest(given, self._access.read_secret().encode()):
            self.refusals.add("refusals_total")
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "the call lacks this run's secret")
        try:
            yield getattr(self._callee(method, metadata.get(ATTEMPT_KEY, "")), method.attribute)
        except RefusedError as refusal:
            self.refusals.add("refusals_total")
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(refusal))
        except NodeLostError as loss:
            context.abort(grpc.StatusCode.NOT_FOUND, str(loss))
        except (InputError, RunError) as error:
            context.abort(grpc.StatusCode.ABORTED, str(error))
        except Exception as error:
            context.abort(grpc.StatusCode.ABORTED, describe_error(error))


class HostServer(Server):
    """Listens from the start. `Configure` builds its nodes, afresh for each attempt and run."""

    def __init__(self, access: Access, data_path: Path | None = None, **where: Any) -> None:
        """`data_path` stands in for the scenario's on this machine."""
        self._data_path = data_path
        self._instance = secrets.token_hex(8)
        self._peers = RemotePeers({}, access, "")
        self._host = Host(self._peers)
        self._configuring = threading.Lock()
        super().__init__(access, **where)
        self.refusals.add("refusals_total", amount=0)
        self.metrics.tallies = lambda: [self.refusals, *self._host.tallies()]

    def configure(self, parcel: Parcel) -> Parcel:
        setup = parcel.header.setup
        with self._configuring:
            if setup.attempt != self.serving[0]:
                self._peers.close()
                self._host.close()
                self._peers = RemotePeers(dict(setup.addresses), self._access, setup.attempt)
                self._host = Host(self._peers, self._data_path)
                self.serving = setup.attempt, self._host
            return self._host.configure(parcel)

    def pulse(self, request: Empty) -> Vitals:
        return Vitals(
            instance=self._instance,
            stall=self._host.stall(),
            metrics_port=self.metrics.port,
            version=VERSION,
        )

    def crash(self, victim: Victim) -> Empty:
        if not victim.node:
            os.kill(os.getpid(), signal.SIGKILL)
        return self._host.crash(victim)

    def _callee(self, method: Method, attempt: str) -> object:
        if method.attribute in ("configure", "pulse", "crash"):
            return self
        return super()._callee(method, attempt)
