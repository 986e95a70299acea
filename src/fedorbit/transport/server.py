"""Serving the contract over gRPC, with a health check and a metrics endpoint."""

import hmac
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from prometheus_client import CollectorRegistry

from fedorbit.errors import RefusedError, RunError
from fedorbit.metrics import MetricsEndpoint
from fedorbit.node import Node
from fedorbit.plugins import describe_error
from fedorbit.transport.api import NodeApi, Parcel
from fedorbit.transport.client import RemotePeers
from fedorbit.transport.node_pb2 import Frame
from fedorbit.transport.wire import (
    METHODS,
    SECRET_KEY,
    SERVER_OPTIONS,
    SERVICE,
    Method,
    from_frames,
    to_frames,
)

# Threads are made only as calls overlap. Every satellite may be waiting for a core at once.
_MOST_CALLS_AT_ONCE = 20_000


class Server:
    """Passes calls that carry the secret to `api`. A port of 0 lets the system choose."""

    def __init__(
        self,
        api: NodeApi,
        read_secret: Callable[[], str],
        host: str = "127.0.0.1",
        port: int = 0,
        metrics_port: int = 0,
    ) -> None:
        self._api, self._read_secret = api, read_secret
        self._server = grpc.server(ThreadPoolExecutor(_MOST_CALLS_AT_ONCE), options=SERVER_OPTIONS)
        handlers = {method.name: self._handler(method) for method in METHODS}
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)]
        )
        health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), self._server)
        self.address = f"{host}:{self._server.add_insecure_port(f'{host}:{port}')}"
        self.metrics = MetricsEndpoint(host, metrics_port)
        self._server.start()

    def directory_entry(self) -> dict[str, str | int | None]:
        """What `nodes.json` says of this process."""
        return {"pid": os.getpid(), "address": self.address, "metrics_url": self.metrics.url}

    def stop(self) -> None:
        self._server.stop(grace=None).wait()
        self.metrics.close()

    def _call(self, method: Method, request: Any) -> Any:
        return getattr(self._api, method.attribute)(request)

    def _handler(self, method: Method) -> "grpc.RpcMethodHandler[Any, Any]":
        def unary(request: Any, context: grpc.ServicerContext) -> Any:
            with self._guarded(context):
                return self._call(method, request)

        def stream(frames: Iterator[Frame], context: grpc.ServicerContext) -> Iterator[Frame]:
            with self._guarded(context):
                return to_frames(self._call(method, from_frames(frames)))

        codecs = method.request.FromString, method.reply.SerializeToString
        if method.streams:
            return grpc.stream_stream_rpc_method_handler(stream, *codecs)
        return grpc.unary_unary_rpc_method_handler(unary, *codecs)

    @contextmanager
    def _guarded(self, context: grpc.ServicerContext) -> Iterator[None]:
        given = str(dict(context.invocation_metadata()).get(SECRET_KEY, ""))
        if not given or not hmac.compare_digest(given.encode(), self._read_secret().encode()):
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "the call lacks this run's secret")
        try:
            yield
        except RefusedError as refusal:
            if isinstance(self._api, Node):
                self._api.link_metrics.refusals.inc()
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(refusal))
        except RunError as error:
            context.abort(grpc.StatusCode.ABORTED, str(error))
        except Exception as error:
            context.abort(grpc.StatusCode.ABORTED, describe_error(error))


class NodeServer(Server):
    """Listens from the start; `Configure` builds the node, and builds it afresh for a new run."""

    def __init__(
        self, node_class: type[Node], read_secret: Callable[[], str], **where: Any
    ) -> None:
        self._node_class = node_class
        self._peers = RemotePeers({}, "")
        super().__init__(NodeApi(), read_secret, **where)

    def _call(self, method: Method, request: Any) -> Any:
        if method.attribute == "configure":
            return self._configure(request)
        if not isinstance(self._api, Node):
            raise RefusedError("no run is configured; this node may have been restarted")
        return super()._call(method, request)

    def _configure(self, parcel: Parcel) -> Parcel:
        self._peers.close()
        self._peers = RemotePeers(dict(parcel.header.setup.addresses), self._read_secret())
        registry = CollectorRegistry()
        self._api = self._node_class(parcel, self._peers, registry)
        self.metrics.registry = registry
        return Parcel()
