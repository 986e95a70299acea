"""A node's store of bundles: giving fragments out, taking them in, and joining them."""

from fedorbit.errors import RefusedError
from fedorbit.network.hops import check_hops
from fedorbit.nodes.blobs import Blob
from fedorbit.nodes.launch import Launch
from fedorbit.transport.api import Parcel, Peers, checksum
from fedorbit.transport.node_pb2 import Envelope, Header, Transfer

Fragments = dict[int, Blob]
"""By their first byte."""


def give(transfer: Transfer, fragments: Fragments, launch: Launch) -> Parcel:
    # Against the plan alone: this process may not have heard yet that an outage is over.
    check_hops(transfer, launch.router.plan)
    payload = _read(fragments, transfer.first_byte, transfer.stop_byte)
    if payload is None:
        raise RefusedError(f"{transfer.src} does not hold those bytes of bundle {transfer.bundle}")
    return Parcel(Header(checksum=checksum(payload)), payload)


def take(transfer: Transfer, fragments: Fragments, launch: Launch, peers: Peers) -> None:
    """Fetches a transfer's bytes from the node that holds them, if they came over open links."""
    check_hops(transfer, launch.router.plan, launch.router.conditions)
    first, stop = transfer.first_byte, transfer.stop_byte
    if first < stop and _read(fragments, first, stop) is None:
        fragments[first] = fetched(transfer, launch, peers)


def fetched(transfer: Transfer, launch: Launch, peers: Peers) -> Blob:
    blob, size = launch.blobs.get(transfer.checksum), transfer.stop_byte - transfer.first_byte
    # A process keeps equal payloads once, so one that is here already need not come again.
    if blob is None or len(blob.content) != size:
        parcel = peers(transfer.src).fetch(Parcel(Header(transfer=transfer)))
        blob = launch.blobs.of(parcel.payload)
        if len(parcel.payload) != size or blob.checksum != parcel.header.checksum:
            raise RefusedError(f"bundle {transfer.bundle} does not match its checksum")
    return blob


def joined(envelope: Envelope, fragments: Fragments, launch: Launch) -> Blob:
    """A bundle's whole payload, as it left its source."""
    if (payload := _read(fragments, 0, envelope.payload_bytes)) is not None:
        is_one_piece = payload is fragments[0].content
        blob = fragments[0] if is_one_piece else launch.blobs.of(payload)
        if blob.checksum == envelope.checksum:
            return blob
    raise RefusedError(f"bundle {envelope.bundle} has not arrived whole and intact")


def _read(fragments: Fragments, first: int, stop: int) -> bytes | None:
    """Fragments may overlap, where one came by again after it had been cut."""
    pieces = []
    for start in sorted(fragments):
        if start <= first < stop and (
            piece := fragments[start].content[first - start : stop - start]
        ):
            pieces.append(piece)
            first += len(piece)
    return b"".join(pieces) if first >= stop else None
