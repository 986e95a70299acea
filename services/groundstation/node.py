"""The ground serves its model, gathers uploads, and merges them at the close of each round."""

from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Gauge

from fedorbit.errors import RefusedError
from fedorbit.links.transfers import end_s, is_last_part
from fedorbit.names import plane_of, relay_name
from fedorbit.node import Arrival, Node
from fedorbit.state import State, decode_arrays
from fedorbit.strategies.base import Inbox, Update
from fedorbit.strategies.checks import checked_state
from fedorbit.transport.api import Parcel, Peers
from fedorbit.transport.node_pb2 import Empty, Header, Transfer


@dataclass(frozen=True)
class Offer:
    """The ground's model, as it goes on the air."""

    payload: bytes = b""
    merged_round: int = 0


class GroundStation(Node):
    """Relays call side by side, but each touches only its own plane's entries."""

    def __init__(self, briefing: Parcel, peers: Peers, registry: CollectorRegistry) -> None:
        super().__init__(briefing, peers, registry)
        self._state = State(decode_arrays(briefing.payload))
        # Empty until the first merge: orbits have the first weights already.
        self._offer = Offer()
        self._outgoing: dict[int, Offer] = {}
        self._incoming: dict[int, list[bytes]] = {}
        self._arrivals: list[Arrival] = []
        self._latest: dict[int, Update] = {}
        self._staleness = Gauge(
            "fedorbit_staleness_rounds",
            "Rounds since the orbit's last merged upload was trained, or else since launch.",
            ("orbit",),
            registry=registry,
        )

    def download(self, parcel: Parcel) -> Parcel:
        part = parcel.header.transfer
        self.check_link(part)
        plane = self._plane_at(part.dst, own_end=part.src)
        if part.offset == 0:
            self._outgoing[plane] = self._offer
        offer = self._outgoing.get(plane, Offer())
        if part.offset + part.bytes > len(offer.payload):
            raise RefusedError(f"transfer {part.id} reaches past the end of the model")
        about = Transfer(total_bytes=len(offer.payload), trained_round=offer.merged_round)
        return Parcel(Header(transfer=about), offer.payload[part.offset : part.offset + part.bytes])

    def upload(self, parcel: Parcel) -> Parcel:
        part = parcel.header.transfer
        self.check_arrival(part, parcel.payload)
        plane = self._plane_at(part.src, own_end=part.dst)
        parts = self._incoming.get(plane, []) if part.offset else []
        if part.offset != sum(map(len, parts)):
            raise RefusedError(f"transfer {part.id} does not go on where its last part ended")
        self.enter(part)
        self._incoming[plane] = [*parts, parcel.payload]
        if is_last_part(part):
            state = State.decode(b"".join(self._incoming.pop(plane)))
            self._arrivals.append(Arrival(relay_name(plane), part, state))
        return Parcel()

    def run_round(self, request: Empty) -> Empty:
        arrivals = sorted(self._arrivals, key=lambda a: (end_s(a.transfer), plane_of(a.source)))
        self._arrivals = []
        _, close_s = self.scenario.round_span_s(self.round)
        self._state, merged = self.merge(self._state, arrivals, close_s, self._merge_ground)
        if merged:
            self._latest |= {update.plane: update for update in map(_as_update, merged)}
            sent = self.strategy.broadcast(self._state)
            sent = checked_state(
                sent, self.strategy.broadcast, self._state.model, may_be_partial=True
            )
            self._offer = Offer(sent.encode(), self.round)
        return Empty()

    def commit(self, request: Empty) -> Empty:
        for plane in range(len(self.strategy.mission.class_counts)):
            trained_round = self._latest[plane].trained_round if plane in self._latest else -1
            self._staleness.labels(plane).set(self.round - trained_round)
        return super().commit(request)

    def read_state(self, parcel: Parcel) -> Parcel:
        return Parcel(payload=self._state.encode())

    def _merge_ground(self, arrivals: list[Arrival]) -> State:
        inbox = Inbox(self.round, [_as_update(arrival) for arrival in arrivals], self._latest)
        merged = self.strategy.merge_ground(self._state, inbox)
        return checked_state(merged, self.strategy.merge_ground, self._state.model)

    def _plane_at(self, far_end: str, own_end: str) -> int:
        if own_end != self.name:
            raise RefusedError(f"the transfer belongs to {own_end}")
        return plane_of(far_end)


def _as_update(arrival: Arrival) -> Update:
    return Update(plane_of(arrival.source), arrival.state, arrival.transfer.trained_round)
