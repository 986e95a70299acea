"""What is under way in the network, as plain data. The simulator holds no payload."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from fedorbit.network.plan import Contact
from fedorbit.transport import node_pb2 as wire


class Hop(NamedTuple):
    src: str
    dst: str
    link: str
    station: str
    start_s: float
    end_s: float
    loss: float


class Sending(NamedTuple):
    """A hop in progress."""

    contact: Contact
    start_s: float
    end_s: float
    size_bytes: int


@dataclass(slots=True)
class Bundle:
    name: str
    src: str
    dst: str
    kind: str
    notes_json: str
    size_bytes: int
    payload_bytes: int
    checksum: int
    sent_s: float
    trained_s: float | None
    links: list[str]
    max_wait_s: float | None = None
    fragments: list[int] = field(default_factory=list)
    holders: list[str] = field(default_factory=list)
    """The nodes that have some of its bytes."""
    arrived_bytes: int = 0
    has_begun: bool = False
    """Whether some of it has reached its destination, or crossed a ground link."""
    had_no_route: bool = False
    damage_draws: int = 0
    outcome: str = ""
    """Empty on its way; then `arrived`, `unread` by a node that is down, or why it was dropped."""
    arrived_s: float = 0.0
    last_link: str = ""
    coding_json: str = ""

    @classmethod
    def of(cls, order: wire.Send) -> Self:
        about = order.envelope
        return cls(
            *(about.bundle, about.src, about.dst, about.kind, about.notes_json),
            *(about.size_bytes, about.payload_bytes, about.checksum, about.sent_s),
            about.trained_s if about.HasField("trained_s") else None,
            list(order.links),
            order.max_wait_s if order.HasField("max_wait_s") else None,
            holders=[about.src] if about.payload_bytes else [],
            coding_json=about.coding_json,
        )

    def envelope(self) -> wire.Envelope:
        return wire.Envelope(
            bundle=self.name,
            src=self.src,
            dst=self.dst,
            kind=self.kind,
            notes_json=self.notes_json,
            size_bytes=self.size_bytes,
            payload_bytes=self.payload_bytes,
            checksum=self.checksum,
            sent_s=self.sent_s,
            trained_s=self.trained_s,
            coding_json=self.coding_json,
        )


@dataclass(slots=True)
class Fragment:
    """A bundle, or a part of one. It is being sent, or queued for a link, or else set aside."""

    number: int
    bundle: str
    offset: int
    size_bytes: int
    at: str
    hops: list[Hop] = field(default_factory=list)
    """Since it last rested. Its bytes still lie at the first one's source."""
    recorded: int = 0
    """How many of `hops` are in the ledger."""
    route: list[str] = field(default_factory=list)
    """The links after the next one."""
    link: str = ""
    sending: Sending | None = None
    token: int = 0
    """Of the event that ends its hop, or its time aside."""
    is_waiting: bool = False
    """For a contact or a route, rather than for its turn."""
    corrupt_tries: int = 0

    @property
    def holder(self) -> str:
        return self.hops[0].src if self.hops else self.at

    def transfer(self, bundle: Bundle) -> wire.Transfer:
        """The move of its bytes to where it is. A declared size maps onto the payload evenly."""
        first, stop = (
            edge * bundle.payload_bytes // bundle.size_bytes
            for edge in (self.offset, self.offset + self.size_bytes)
        )
        return wire.Transfer(
            bundle=bundle.name,
            src=self.holder,
            dst=self.at,
            hops=[dict(zip(Hop._fields[:-1], hop, strict=False)) for hop in self.hops],
            size_bytes=self.size_bytes,
            first_byte=first,
            stop_byte=stop,
            checksum=bundle.checksum,
        )


@dataclass(slots=True)
class Queue:
    """A link's: first in, first out."""

    waiting: list[int] = field(default_factory=list)
    waiting_bytes: int = 0
    busy_until_s: float | None = None
    wake_s: float | None = None


@dataclass
class Network:
    bundles: dict[str, Bundle] = field(default_factory=dict)
    fragments: dict[int, Fragment] = field(default_factory=dict)
    queues: dict[str, Queue] = field(default_factory=dict)
    fragments_made: int = 0

    def add_fragment(self, bundle: Bundle, offset: int, size_bytes: int, at: str) -> Fragment:
        self.fragments_made += 1
        fragment = Fragment(self.fragments_made, bundle.name, offset, size_bytes, at)
        self.fragments[fragment.number] = fragment
        bundle.fragments.append(fragment.number)
        return fragment

    def remove_fragment(self, fragment: Fragment) -> None:
        del self.fragments[fragment.number]
        self.bundles[fragment.bundle].fragments.remove(fragment.number)
