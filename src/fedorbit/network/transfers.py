"""Facts about a transfer that the ledger, the metrics and the nodes all need."""

from fedorbit.transport.node_pb2 import Transfer


def start_s(transfer: Transfer) -> float:
    return transfer.hops[0].start_s


def end_s(transfer: Transfer) -> float:
    return transfer.hops[-1].end_s


def path(transfer: Transfer) -> list[str]:
    """The nodes that it passed, with its ends."""
    return [] if transfer.no_route else [transfer.src, *(hop.dst for hop in transfer.hops)]


def is_last_part(transfer: Transfer) -> bool:
    return transfer.offset + transfer.bytes == transfer.total_bytes


def outcome(transfer: Transfer) -> str:
    """`delivered` once the payload is whole, `partial` before that, `corrupt` or `no_route`."""
    if transfer.no_route:
        return "no_route"
    if transfer.corrupt:
        return "corrupt"
    return "delivered" if is_last_part(transfer) else "partial"
