"""Calling nodes over gRPC."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from fedorbit.errors import RefusedError, RunError
from fedorbit.transport.api import NodeApi
from fedorbit.transport.wire import (
    CLIENT_OPTIONS,
    METHODS,
    SECRET_KEY,
    SERVICE,
    Method,
    from_frames,
    to_frames,
)


class RemoteNode(NodeApi):
    """A node in another process. Its calls are bound from the contract."""

    def __init__(self, name: str, address: str, secret: str) -> None:
        self._name, self._address = name, address
        self._metadata = ((SECRET_KEY, secret),)
        self._channel = grpc.insecure_channel(address, CLIENT_OPTIONS)
        for method in METHODS:
            setattr(self, method.attribute, self._bind(method))

    def wait_until_healthy(self, timeout_s: float) -> None:
        health = health_pb2_grpc.HealthStub(self._channel)
        try:
            health.Check(health_pb2.HealthCheckRequest(), timeout=timeout_s, wait_for_ready=True)
        except grpc.RpcError as error:
            raise RunError(
                f"{self._name} did not answer at {self._address} within {timeout_s:.0f} s"
            ) from error

    def close(self) -> None:
        self._channel.close()

    def _bind(self, method: Method) -> Callable[[Any], Any]:
        kind = self._channel.stream_stream if method.streams else self._channel.unary_unary
        stub: Any = kind(
            f"/{SERVICE.full_name}/{method.name}",
            method.request.SerializeToString,
            method.reply.FromString,
        )

        def call(request: Any) -> Any:
            try:
                if method.streams:
                    return from_frames(stub(to_frames(request), metadata=self._metadata))
                return stub(request, metadata=self._metadata)
            except grpc.RpcError as error:
                raise self._translate(error) from None

        return call

    def _translate(self, error: grpc.RpcError) -> Exception:
        match error.code():
            case grpc.StatusCode.FAILED_PRECONDITION | grpc.StatusCode.UNAUTHENTICATED:
                return RefusedError(f"{self._name} refused: {error.details()}")
            case grpc.StatusCode.ABORTED:
                return RunError(error.details())
        return RunError(f"{self._name} at {self._address} is gone: {error.details()}")


class RemotePeers:
    """Nodes by name, each connected when it is first asked for."""

    def __init__(self, addresses: Mapping[str, str], secret: str) -> None:
        self._addresses, self._secret = addresses, secret
        self._nodes: dict[str, RemoteNode] = {}
        self._lock = threading.Lock()

    def __call__(self, name: str) -> RemoteNode:
        with self._lock:
            if name not in self._nodes:
                self._nodes[name] = RemoteNode(name, self._addresses[name], self._secret)
            return self._nodes[name]

    def close(self) -> None:
        """Also cancels the calls in progress."""
        with self._lock:
            for node in self._nodes.values():
                node.close()
