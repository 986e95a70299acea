"""The calls of `proto/node.proto` as Python methods, the same under either transport."""

from collections.abc import Callable
from dataclasses import dataclass, field

import xxhash

from fedorbit.errors import RefusedError
from fedorbit.transport.node_pb2 import (
    Actions,
    CoreClaim,
    Empty,
    Event,
    Header,
    Transfer,
    Victim,
    Vitals,
)

MAX_PAYLOAD_BYTES = 2 << 30
_OTHER_ROLE = "this call is for another kind of process"


@dataclass(frozen=True)
class Parcel:
    """What a stream of frames carries."""

    header: Header = field(default_factory=Header)
    payload: bytes = b""


def checksum(payload: bytes) -> int:
    return xxhash.xxh3_64_intdigest(payload)


class NodeApi:
    """A process as its callers see it. Each kind overrides the calls that are meant for it."""

    def configure(self, parcel: Parcel) -> Parcel:
        raise RefusedError(_OTHER_ROLE)

    def pulse(self, request: Empty) -> Vitals:
        raise RefusedError(_OTHER_ROLE)

    def crash(self, victim: Victim) -> Empty:
        raise RefusedError(_OTHER_ROLE)

    def handle(self, event: Event) -> Actions:
        raise RefusedError(_OTHER_ROLE)

    def prefetch(self, transfer: Transfer) -> Empty:
        raise RefusedError(_OTHER_ROLE)

    def save(self, parcel: Parcel) -> Parcel:
        raise RefusedError(_OTHER_ROLE)

    def restore(self, parcel: Parcel) -> Parcel:
        raise RefusedError(_OTHER_ROLE)

    def fetch(self, parcel: Parcel) -> Parcel:
        raise RefusedError(_OTHER_ROLE)

    def take_core(self, claim: CoreClaim) -> Empty:
        raise RefusedError(_OTHER_ROLE)

    def return_core(self, claim: CoreClaim) -> Empty:
        raise RefusedError(_OTHER_ROLE)


Peers = Callable[[str], NodeApi]
"""Finds the process of a node, by the node's name."""
