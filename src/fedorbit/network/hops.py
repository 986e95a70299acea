"""The check that bytes came over open links, which both ends of a transfer make."""

import math

from fedorbit.errors import RefusedError
from fedorbit.network.conditions import Conditions
from fedorbit.network.plan import ContactPlan
from fedorbit.transport.node_pb2 import Hop, Transfer

# Allows for rounding in sums of seconds; far less than a byte at any radio's rate.
_ROUNDING_S = 1e-8


def check_hops(transfer: Transfer, plan: ContactPlan, outages: Conditions | None = None) -> None:
    """Refuses unless the hops follow each other, each within a contact and at its rate."""
    place, time_s = transfer.src, -math.inf
    for hop in transfer.hops:
        is_past_an_endpoint = hop.src in plan.endpoints and hop.src != transfer.src
        if hop.src != place or not hop.start_s >= time_s or is_past_an_endpoint:
            raise RefusedError(f"the hops of bundle {transfer.bundle} do not follow each other")
        if not _is_open(hop, transfer.size_bytes, plan, outages):
            raise RefusedError(
                f"no open {hop.link} from {hop.src} to {hop.dst} carries {transfer.size_bytes}"
                f" bytes between {hop.start_s:.3f} s and {hop.end_s:.3f} s"
            )
        place, time_s = hop.dst, hop.end_s
    if not transfer.hops or place != transfer.dst:
        raise RefusedError(f"the hops of bundle {transfer.bundle} do not reach {transfer.dst}")


def _is_open(hop: Hop, size_bytes: int, plan: ContactPlan, outages: Conditions | None) -> bool:
    start_s, end_s = hop.start_s, hop.end_s
    links = plan.links_from(hop.src) if hop.src in plan else {}
    link = links.get(f"{hop.src} {hop.dst} {hop.link}")
    for contact in link.ending_after(start_s) if link else ():
        if contact.start_s > start_s:
            break
        if (
            contact.station == hop.station
            and start_s + contact.duration_s(size_bytes) <= end_s + _ROUNDING_S
            and end_s <= contact.end_s
        ):
            return not (outages and outages.was_down(contact, start_s, end_s))
    return False
