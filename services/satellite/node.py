"""A satellite trains on its own shard, and passes its relay's traffic to and from the ground."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fedorbit.errors import RefusedError
from fedorbit.faults.damage import irradiated, misshapen, poisoned
from fedorbit.names import GROUND, ORCHESTRATOR, plane_of, slot_of
from fedorbit.network.transfers import end_s, start_s
from fedorbit.nodes.launch import Launch
from fedorbit.nodes.node import Node, read_state
from fedorbit.state import State, Weights
from fedorbit.strategies.checks import checked_state
from fedorbit.training.inference import use_one_thread
from fedorbit.training.learner import Learner
from fedorbit.transport.api import Parcel, Peers
from fedorbit.transport.node_pb2 import CoreClaim, Empty, Header, TrainOrder, TrainResult, Transfer

_FEW_STEPS = 3


class Satellite(Node):
    """It keeps nothing from one round to the next but its metrics."""

    def __init__(self, name: str, launch: Launch, arrays: Weights, peers: Peers) -> None:
        super().__init__(name, launch, arrays, peers)
        self._launch = launch
        statistics = launch.arrays["channel_mean"], launch.arrays["channel_std"]
        self._shard = launch.dataset.samples(arrays["rows"], *statistics)
        self._learner: Learner | None = None

    def progress(self) -> int:
        return learner.samples_trained if (learner := self._learner) else 0

    def train(self, parcel: Parcel) -> Parcel:
        row = self.inspect(parcel.header.transfer, parcel)
        orbit = read_state(parcel.payload)
        if not orbit.fits(self._launch.first_weights):
            raise RefusedError(f"transfer {row.id} is not of this run's model")
        self.enter(row)
        if row.corrupt:
            return Parcel(Header(was_corrupt=True))
        if self.faults("hang"):
            return Parcel(Header(result=TrainResult(delay_s=math.inf)))

        order = parcel.header.order
        trained, samples = self._fit(orbit, order)
        trained = poisoned(trained, orbit.model, self.faults("poison"))
        when = self.round, order.intra_round
        trained = irradiated(trained, self.faults("bitflip"), self.scenario.seed, self.name, *when)
        result = TrainResult(
            training_s=samples / (self.scenario.compute.samples_per_s or math.inf),
            delay_s=sum(fault.delay_s for fault in self.faults("straggle")),
        )
        return Parcel.sealed(
            Header(result=result), misshapen(trained, self.faults("poison")).encode()
        )

    def upload(self, parcel: Parcel) -> Parcel:
        from_relay, to_ground = parcel.header.transfer, parcel.header.ground_leg
        row = self.inspect(from_relay, parcel)
        self._check_handover(from_relay, to_ground)
        reply = Parcel(Header(was_corrupt=True))
        if not row.corrupt:
            onward = Header(transfer=to_ground, checksum=parcel.header.checksum)
            reply = self.peers(GROUND).upload(Parcel(onward, parcel.payload))
        self.enter(row)
        return reply

    def download(self, parcel: Parcel) -> Parcel:
        from_ground, to_relay = parcel.header.ground_leg, parcel.header.transfer
        self._check_handover(from_ground, to_relay)
        reply = self.peers(GROUND).download(Parcel(Header(transfer=from_ground)))
        if reply.payload and not self.receive(from_ground, reply):
            return Parcel(Header(was_corrupt=True))
        return reply

    def _fit(self, orbit: State, order: TrainOrder) -> tuple[State, int]:
        """The trained state, and the samples that it took."""
        launch, training = self._launch, self.scenario.training
        rate = training.learning_rate * training.learning_rate_decay**self.round * order.rate_scale
        key = (plane_of(self.name), slot_of(self.name), self.round, order.intra_round)
        use_one_thread()
        with self._core(order.claim):
            began_s, classes = time.perf_counter(), len(launch.dataset.class_names)
            learner = self._learner or Learner(
                self.scenario, self._shard, classes, launch.setup.device
            )
            self._learner = learner
            learner.begin(key, order.epochs, rate)
            trained = learner.run(self.strategy.train, orbit)
            wall_s = time.perf_counter() - began_s
            if launch.setup.is_crowded:
                self._learner = None
        self.next_tally.observe("training_duration_seconds", duration_s=wall_s)
        self.record.samples_trained += learner.samples_trained
        return checked_state(trained, self.strategy.train, orbit.model), learner.samples_trained

    @contextmanager
    def _core(self, claim: CoreClaim) -> Iterator[None]:
        # A few steps are over sooner than asking another process would be.
        is_brief = claim.samples_ahead < _FEW_STEPS * self.scenario.training.batch_size
        if is_brief and ORCHESTRATOR in self._launch.setup.addresses:
            yield
            return
        self.peers(ORCHESTRATOR).take_core(claim)
        try:
            yield
        finally:
            self.peers(ORCHESTRATOR).return_core(Empty())

    def _check_handover(self, inward: Transfer, onward: Transfer) -> None:
        self.check_link(inward)
        self.check_link(onward)
        if not inward.dst == self.name == onward.src or start_s(onward) < end_s(inward):
            raise RefusedError(f"{self.name} can pass on only what has reached it")
