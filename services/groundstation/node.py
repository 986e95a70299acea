"""The ground serves its model, gathers uploads, and merges them at the close of each round."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from fedorbit.agents.merges import Arrival, merge
from fedorbit.errors import RefusedError
from fedorbit.faults.damage import irradiated
from fedorbit.faults.defence import robust_weights
from fedorbit.names import plane_of, relay_name
from fedorbit.network.compression import pack
from fedorbit.network.transfers import end_s, is_last_part
from fedorbit.nodes.launch import Launch
from fedorbit.nodes.node import Node, Notes, Parts, read_state
from fedorbit.state import State, Weights
from fedorbit.strategies.base import Inbox, Update
from fedorbit.strategies.checks import checked_state
from fedorbit.transport.api import SCORED_PART, Parcel, Peers
from fedorbit.transport.node_pb2 import Empty, Header, Record, Transfer


@dataclass(frozen=True)
class Offer:
    """The ground's model, as it goes on the air."""

    payload: bytes = b""
    merged_round: int = 0


class GroundStation(Node):
    """Relays call side by side, but each touches only its own plane's entries."""

    def __init__(self, name: str, launch: Launch, arrays: Weights, peers: Peers) -> None:
        super().__init__(name, launch, arrays, peers)
        self._state = State(launch.first_weights)
        # Empty until the first merge: orbits have the first weights already.
        self._offer = Offer()
        self._outgoing: dict[int, Offer] = {}
        self._incoming: dict[int, list[bytes]] = {}
        self._arrivals: list[Arrival] = []
        self._latest: dict[int, Update] = {}
        self._undefended: dict[int, State] = {}

    def save(self) -> tuple[Notes, Parts]:
        notes = {
            "merged_round": self._offer.merged_round if self._offer.payload else None,
            "outgoing": [(plane, offer.merged_round) for plane, offer in self._outgoing.items()],
            "incoming": [(plane, len(parts)) for plane, parts in self._incoming.items()],
            "latest": [(plane, update.trained_round) for plane, update in self._latest.items()],
            "undefended": list(self._undefended),
        }
        parts: Parts = {SCORED_PART: self._state}
        parts |= {f"outgoing-{plane}": offer.payload for plane, offer in self._outgoing.items()}
        parts |= {f"latest-{plane}": update.state for plane, update in self._latest.items()}
        parts |= {f"undefended-{plane}": state for plane, state in self._undefended.items()}
        for plane, so_far in self._incoming.items():
            parts |= {f"incoming-{plane}-{index}": part for index, part in enumerate(so_far)}
        return notes, parts

    def load(self, notes: Notes, parts: Mapping[str, bytes]) -> None:
        self._state = State.decode(parts[SCORED_PART])
        if notes["merged_round"] is not None:
            self._make_offer(notes["merged_round"])
        for plane, merged_round in notes["outgoing"]:
            self._outgoing[plane] = Offer(parts[f"outgoing-{plane}"], merged_round)
        for plane, count in notes["incoming"]:
            self._incoming[plane] = [parts[f"incoming-{plane}-{index}"] for index in range(count)]
        for plane, trained in notes["latest"]:
            self._latest[plane] = Update(plane, State.decode(parts[f"latest-{plane}"]), trained)
        for plane in notes["undefended"]:
            self._undefended[plane] = State.decode(parts[f"undefended-{plane}"])

    def download(self, parcel: Parcel) -> Parcel:
        part = parcel.header.transfer
        self.check_link(part)
        plane = self._plane_at(part.dst, own_end=part.src)
        offer = self._outgoing.get(plane, Offer()) if part.offset else self._offer
        if part.offset + part.bytes > len(offer.payload):
            raise RefusedError(f"transfer {part.id} reaches past the end of the model")
        if part.bytes == len(offer.payload):
            self._outgoing.pop(plane, None)
        elif part.bytes:
            self._outgoing[plane] = offer
        about = Transfer(total_bytes=len(offer.payload), trained_round=offer.merged_round)
        piece = offer.payload[part.offset : part.offset + part.bytes]
        return Parcel.sealed(Header(transfer=about), piece)

    def upload(self, parcel: Parcel) -> Parcel:
        row = self.inspect(parcel.header.transfer, parcel)
        plane = self._plane_at(row.src, own_end=row.dst)
        parts = self._incoming.get(plane, []) if row.offset else []
        if row.offset != sum(map(len, parts)):
            raise RefusedError(f"transfer {row.id} does not go on where its last part ended")
        if not row.corrupt and is_last_part(row):
            state = read_state(b"".join([*parts, parcel.payload]))
            fits = state.fits(self._state.model)
            self._arrivals.append(Arrival(relay_name(plane), row, state, fits))
            self._incoming.pop(plane, None)
        elif not row.corrupt:
            self._incoming[plane] = [*parts, parcel.payload]
        self.enter(row)
        return Parcel(Header(was_corrupt=row.corrupt))

    def run_round(self, request: Empty) -> Empty:
        arrivals = sorted(self._arrivals, key=lambda a: (end_s(a.transfer), plane_of(a.source)))
        self._arrivals = []
        _, close_s = self.scenario.round_span_s(self.round)
        updates: list[Update] = []

        def rule(sound: list[Arrival]) -> State:
            updates.extend(self._defended(sound))
            merged = self.strategy.merge_ground(
                self._state, Inbox(self.round, updates, self._latest)
            )
            return checked_state(merged, self.strategy.merge_ground, self._state.model)

        state, merged = merge(self.record, self._state, arrivals, close_s, rule)
        if merged:
            self._latest |= {update.plane: update for update in updates}
        hit = irradiated(state, self.faults("bitflip"), self.scenario.seed, self.name, self.round)
        if merged or hit is not state:
            self._state = (hit if hit.is_finite() else state).as_stored()
            if merged or self._offer.payload:
                self._make_offer(self.round if merged else self._offer.merged_round)
        return Empty()

    def close_round(self, request: Empty) -> Record:
        for plane in range(len(self.strategy.mission.class_counts)):
            trained_round = self._latest[plane].trained_round if plane in self._latest else -1
            self.next_tally.set("staleness_rounds", plane, to=self.round - trained_round)
        return super().close_round(request)

    def _make_offer(self, merged_round: int) -> None:
        broadcast = self.strategy.broadcast
        sent = checked_state(broadcast(self._state), broadcast, self._state.model, True)
        self._offer = Offer(pack(sent, self.scenario.links.compression), merged_round)

    def _defended(self, arrivals: list[Arrival]) -> list[Update]:
        updates = [Update(plane_of(a.source), a.state, a.transfer.trained_round) for a in arrivals]
        defence = self.scenario.defence
        if defence.ground == "none":
            return updates
        self._undefended |= {update.plane: update.state for update in updates}
        models = [self._undefended[plane].model for plane in sorted(self._undefended)]
        robust = robust_weights(models, defence.ground, defence.trim)
        return [
            replace(
                update,
                state=replace(update.state, model={n: robust[n] for n in update.state.model}),
            )
            for update in updates
        ]

    def _plane_at(self, far_end: str, own_end: str) -> int:
        if own_end != self.name:
            raise RefusedError(f"the transfer belongs to {own_end}")
        return plane_of(far_end)
