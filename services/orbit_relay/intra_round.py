"""One intra-orbit round: a state goes round the ring to each satellite, and updates come back."""

from collections.abc import Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from fedorbit.agents.merges import Absence, Arrival
from fedorbit.names import ISL
from fedorbit.network.transfers import end_s
from fedorbit.nodes.node import Node, read_state
from fedorbit.state import State
from fedorbit.transport.api import Parcel, checksum
from fedorbit.transport.node_pb2 import Header, Hop, TrainOrder, Transfer

from .legs import MOST_TRIES, Consignment
from .ring import Ring

# One pool for the relays of a process: it makes a thread only when none is idle.
_CALLS = ThreadPoolExecutor(max_workers=20_000)


class IntraRound:
    """Hops are booked in slot order, whoever answers first, so the result never varies."""

    def __init__(self, relay: Node, ring: Ring, index: int, start_s: float) -> None:
        self._relay, self._ring, self._index = relay, ring, index
        self._start_s = start_s
        self.end_s = start_s
        """When the relay has every update that it will get."""

    def run(self, state: State, orders: Mapping[str, TrainOrder]) -> dict[str, Arrival | Absence]:
        answers = self._send(state.encode(), orders)
        return {
            satellite: self._collect(satellite, state, *answers[satellite])
            if satellite in answers
            else Absence(satellite, "unreachable")
            for satellite in orders
        }

    def _send(
        self, payload: bytes, orders: Mapping[str, TrainOrder]
    ) -> dict[str, tuple[float, Parcel]]:
        """For each satellite that got the state intact: when, and its answer."""
        relay, seal, answers = self._relay, checksum(payload), {}
        ready_s = dict.fromkeys(orders, self._start_s)
        for _ in range(MOST_TRIES):
            calls = {}
            for satellite, at_s in ready_s.items():
                model = Consignment(self._id(satellite, "model"), "orbit_model", None, len(payload))
                if sent := self._book(model, relay.name, satellite, at_s):
                    header = Header(transfer=sent, order=orders[satellite], checksum=seal)
                    call = _CALLS.submit(relay.peers(satellite).train, Parcel(header, payload))
                    calls[call] = sent
            # The others may be waiting for a core that a dead satellite holds.
            for call in wait(calls, return_when=FIRST_EXCEPTION).done:
                call.result()
            ready_s = {}
            for call, sent in calls.items():
                self.end_s = max(self.end_s, end_s(sent))
                if call.result().header.was_corrupt:
                    ready_s[sent.dst] = end_s(sent)
                else:
                    answers[sent.dst] = end_s(sent), call.result()
        return answers

    def _collect(
        self, satellite: str, sent: State, began_s: float, answer: Parcel
    ) -> Arrival | Absence:
        relay, result = self._relay, answer.header.result
        due_s, wait_s = began_s + result.training_s, relay.scenario.compute.wait_s
        ready_s = due_s + min(result.delay_s, wait_s)
        self.end_s = max(self.end_s, ready_s)
        if result.delay_s > wait_s:
            return Absence(satellite, "no_answer")
        name, size = self._id(satellite, "update"), len(answer.payload)
        update = Consignment(name, "satellite_update", relay.round, size)
        for _ in range(MOST_TRIES):
            if (back := self._book(update, satellite, relay.name, ready_s)) is None:
                break
            ready_s = end_s(back)
            self.end_s = max(self.end_s, ready_s)
            if relay.receive(back, answer):
                state = read_state(answer.payload)
                is_whole = state.model.keys() == sent.model.keys()
                return Arrival(satellite, back, state, is_whole and state.fits(sent.model))
        return Absence(satellite, "unreachable")

    def _id(self, satellite: str, what: str) -> str:
        return f"{satellite}-r{self._relay.round}.{self._index}-{what}"

    def _book(self, whole: Consignment, src: str, dst: str, ready_s: float) -> Transfer | None:
        """A transfer over the ring; if the ring is broken both ways, a row that says so."""
        whole.sending = next(self._ring.sendings)
        if hops := self._ring.route(src, dst, whole.total_bytes, ready_s):
            self._ring.book(hops)
            return whole.leg(self._relay.round, ISL, hops, whole.total_bytes)
        nowhere = Hop(src=src, dst=dst, start_s=ready_s, end_s=ready_s)
        unsent = whole.leg(self._relay.round, ISL, [nowhere], 0)
        unsent.no_route = True
        self._relay.enter(unsent)
        return None
