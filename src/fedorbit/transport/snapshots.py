"""Checkpoints on the wire: blobs go a batch at a time, so that memory stays bounded."""

from collections import deque
from collections.abc import Iterator
from typing import Protocol

from fedorbit.transport.api import Parcel
from fedorbit.transport.node_pb2 import Header, Snapshot

_BATCH_BYTES = 32 << 20


class HasContent(Protocol):
    @property
    def content(self) -> bytes: ...


def next_parcel(snapshot: Snapshot, unsent: deque[tuple[int, HasContent]]) -> Parcel:
    """Takes a batch from the front of `unsent`, which holds blobs with their checksums."""
    contents: list[bytes] = []
    size_bytes = 0
    while unsent and size_bytes < _BATCH_BYTES:
        content = unsent[0][1].content
        if contents and len(content) > _BATCH_BYTES:
            break
        snapshot.blobs.add(checksum=unsent.popleft()[0], size_bytes=len(content))
        contents.append(content)
        size_bytes += len(content)
    snapshot.has_more = bool(unsent)
    return Parcel(Header(snapshot=snapshot), b"".join(contents))


def blobs_in(parcel: Parcel) -> Iterator[tuple[int, bytes]]:
    offset = 0
    for blob in parcel.header.snapshot.blobs:
        yield blob.checksum, parcel.payload[offset : offset + blob.size_bytes]
        offset += blob.size_bytes
