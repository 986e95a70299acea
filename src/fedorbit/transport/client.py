"""Calling nodes over gRPC."""

import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import grpc

from fedorbit.errors import NodeLostError, RefusedError, RunError
from fedorbit.transport.access import Access
from fedorbit.transport.api import NodeApi
from fedorbit.transport.node_pb2 import Empty, Victim, Vitals
from fedorbit.transport.wire import (
    ATTEMPT_KEY,
    CHUNK_BYTES,
    CLIENT_OPTIONS,
    METHODS,
    SECRET_KEY,
    SERVICE,
    Method,
    from_frames,
    to_frames,
)

_METHODS = {method.attribute: method for method in METHODS}


class Connection:
    """One channel to a process, for all the nodes in it."""

    def __init__(self, address: str, access: Access, attempt: str) -> None:
        self._address = address
        self._metadata = ((SECRET_KEY, access.read_secret()), (ATTEMPT_KEY, attempt))
        self._channel = channel = access.channel(address, CLIENT_OPTIONS)
        self._stubs = {
            method: _stub(channel.unary_stream if method.streams else channel.unary_unary, method)
            for method in METHODS
        }

    def call(self, node: str, method: Method, request: Any, **options: Any) -> Any:
        options["metadata"] = self._metadata
        try:
            if not method.streams:
                return self._stubs[method](request, **options)
            frames = to_frames(request)
            # It is the same on the wire, but gRPC starts a thread to feed each stream.
            if len(request.payload) <= CHUNK_BYTES:
                return from_frames(self._stubs[method](next(frames), **options))
            return from_frames(_stub(self._channel.stream_stream, method)(frames, **options))
        except grpc.RpcError as error:
            raise self._translate(node, error) from None

    def vitals(self, name: str, timeout_s: float) -> Vitals:
        vitals: Vitals = self.call(name, _METHODS["pulse"], Empty(), timeout=timeout_s)
        return vitals

    def kill(self, name: str, timeout_s: float) -> None:
        """The process dies before it can answer, so this raises NodeLostError."""
        self.call(name, _METHODS["crash"], Victim(), timeout=timeout_s)

    def close(self) -> None:
        self._channel.close()

    def _translate(self, node: str, error: grpc.RpcError) -> Exception:
        match error.code():
            case grpc.StatusCode.FAILED_PRECONDITION | grpc.StatusCode.UNAUTHENTICATED:
                return RefusedError(f"{node} refused: {error.details()}")
            case grpc.StatusCode.ABORTED | grpc.StatusCode.RESOURCE_EXHAUSTED:
                return RunError(error.details())
            case grpc.StatusCode.NOT_FOUND:
                return NodeLostError(error.details())
        who = node if node == self._address else f"{node} at {self._address}"
        return NodeLostError(f"{who} is gone: {error.details()}")


def _stub(kind: Callable[..., Any], method: Method) -> Any:
    path = f"/{SERVICE.full_name}/{method.name}"
    return kind(path, method.request.SerializeToString, method.reply.FromString)


class RemoteNode(NodeApi):
    """The process of a node, elsewhere. Its calls are bound from the contract."""

    def __init__(self, name: str, connection: Connection) -> None:
        for method in METHODS:
            setattr(self, method.attribute, partial(connection.call, name, method))


class RemotePeers:
    """Nodes by name, each connected when it is first asked for."""

    def __init__(self, addresses: Mapping[str, str], access: Access, attempt: str) -> None:
        self._addresses, self._access, self._attempt = addresses, access, attempt
        self._connections: dict[str, Connection] = {}
        self._is_closed = False
        self._lock = threading.Lock()

    def __call__(self, name: str) -> RemoteNode:
        return RemoteNode(name, self.connection(name))

    def connection(self, name: str) -> Connection:
        address = self._addresses[name]
        with self._lock:
            if self._is_closed:
                raise NodeLostError("the attempt was given up")
            if address not in self._connections:
                self._connections[address] = Connection(address, self._access, self._attempt)
            return self._connections[address]

    def forget(self, name: str) -> None:
        """A channel whose name was not found waits up to two minutes before it looks again."""
        with self._lock:
            if connection := self._connections.pop(self._addresses[name], None):
                connection.close()

    def close(self) -> None:
        """Also cancels the calls in progress."""
        with self._lock:
            self._is_closed = True
            for connection in self._connections.values():
                connection.close()
