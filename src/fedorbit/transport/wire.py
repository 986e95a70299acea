"""What gRPC clients and servers agree on: methods, framing and channel options."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from google.protobuf.message import Message
from grpc.experimental import ChannelOptions

from fedorbit.errors import RefusedError
from fedorbit.transport import node_pb2
from fedorbit.transport.api import MAX_PAYLOAD_BYTES, Parcel
from fedorbit.transport.node_pb2 import Frame

SERVICE = node_pb2.DESCRIPTOR.services_by_name["Node"]
SECRET_KEY = "fedorbit-secret"
ATTEMPT_KEY = "fedorbit-attempt"
# Streams of this size take half the time and memory of one large message.
CHUNK_BYTES = 2 << 20

_COMMON_OPTIONS = [
    # A setup or a snapshot for a large constellation exceeds the default of 4 MB.
    ("grpc.max_receive_message_length", 64 << 20),
]
SERVER_OPTIONS = [
    *_COMMON_OPTIONS,
    # Otherwise a second run shares a port with the first, silently.
    ("grpc.so_reuseport", 0),
    # Put up with the clients' pings, which go on through a long training call.
    ("grpc.http2.min_ping_interval_without_data_ms", 500),
    ("grpc.http2.max_ping_strikes", 0),
    ("grpc.keepalive_permit_without_calls", 1),
]
CLIENT_OPTIONS = [
    *_COMMON_OPTIONS,
    # Containers start in any order, so try again soon, and look the name up again.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.dns_min_time_between_resolutions_ms", 500),
    # Despite its name, this is how long a connection to a stopped process may take to fail.
    ("grpc.min_reconnect_backoff_ms", 12_000),
    # A new channel must not inherit an old one's failures.
    ("grpc.use_local_subchannel_pool", 1),
    # Models and the secret must never go to a proxy named in the environment.
    ("grpc.enable_http_proxy", 0),
    # Notice a stopped process within 15 s.
    ("grpc.keepalive_time_ms", 5_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    # Read a reply on the calling thread, rather than hand it over from another.
    (ChannelOptions.SingleThreadedUnaryStream, 1),
    # A retry needs a copy of every chunk, and the calls are not safe to repeat.
    ("grpc.enable_retries", 0),
]


@dataclass(frozen=True)
class Method:
    name: str
    """As the contract spells it."""
    attribute: str
    """As `NodeApi` spells it."""
    streams: bool
    request: type[Message]
    reply: type[Message]


METHODS = [
    Method(
        method.name,
        re.sub(r"(?<!^)(?=[A-Z])", "_", method.name).lower(),
        method.client_streaming,
        getattr(node_pb2, method.input_type.name),
        getattr(node_pb2, method.output_type.name),
    )
    for method in SERVICE.methods
]


def to_frames(parcel: Parcel) -> Iterator[Frame]:
    first = Frame(header=parcel.header, chunk=parcel.payload[:CHUNK_BYTES])
    first.header.payload_bytes = len(parcel.payload)
    yield first
    for offset in range(CHUNK_BYTES, len(parcel.payload), CHUNK_BYTES):
        yield Frame(chunk=parcel.payload[offset : offset + CHUNK_BYTES])


def from_frames(frames: Iterator[Frame]) -> Parcel:
    """Memory follows the bytes that really arrive, never the size that a header claims."""
    first = next(frames, Frame())
    if not first.HasField("header"):
        raise RefusedError("a stream starts with a header")
    missing_bytes = first.header.payload_bytes
    if missing_bytes > MAX_PAYLOAD_BYTES:
        raise RefusedError(f"a payload may hold at most {MAX_PAYLOAD_BYTES:,} bytes")
    chunks = []
    for frame in itertools.chain([first], frames):
        chunks.append(frame.chunk)
        missing_bytes -= len(chunks[-1])
        if missing_bytes < 0:
            break
    if missing_bytes:
        raise RefusedError("the stream does not hold the bytes that its header announced")
    return Parcel(first.header, b"".join(chunks))
