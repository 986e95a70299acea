"""An orbit's round: download, adopt, train and merge over the ring, upload."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from fedorbit.agents.merges import Absence, Arrival, merge
from fedorbit.faults.damage import irradiated, misshapen, poisoned
from fedorbit.faults.defence import robust_state
from fedorbit.names import BACKHAUL, GROUND, UPLINK, plane_of, satellite_name, slot_of
from fedorbit.network.compression import pack
from fedorbit.nodes.launch import Launch
from fedorbit.nodes.node import Node, Notes, Parts, read_state
from fedorbit.state import State, Weights
from fedorbit.strategies.base import Moment, Plan, Trained
from fedorbit.strategies.checks import checked_state
from fedorbit.transport.api import SCORED_PART, Peers
from fedorbit.transport.node_pb2 import CoreClaim, Empty, Grant, TrainOrder

from .downloads import Download, Downloads
from .intra_round import IntraRound
from .ring import Ring
from .uploads import Uploads

_WORKING_PART = "working"


class OrbitRelay(Node):
    def __init__(self, name: str, launch: Launch, arrays: Weights, peers: Peers) -> None:
        super().__init__(name, launch, arrays, peers)
        self._plane = plane_of(name)
        self._class_counts = arrays["satellite_class_counts"]
        slots_with_data = np.flatnonzero(self._class_counts.any(axis=1)).tolist()
        self._trainers = [satellite_name(self._plane, slot) for slot in slots_with_data]
        self._resting: set[str] = set()
        self._has_backhaul = self.scenario.links.backhaul and self.strategy.uses_backhaul
        self._ring = Ring(self._plane, len(self._class_counts))
        self._uploads, self._downloads = Uploads(self, self._ring), Downloads(self, self._ring)
        weights, start = launch.first_weights, self.strategy.start_orbit
        self._orbit = checked_state(start(weights), start, weights).as_stored()
        self._before_work = self._orbit
        self._cursor_s = 0.0
        self._last_visible_round = -1
        self._owes_adoption = False

    def save(self) -> tuple[Notes, Parts]:
        _, close_s = self.scenario.round_span_s(self.round)
        (uploads, outgoing), (downloads, incoming) = self._uploads.save(), self._downloads.save()
        notes = {
            "round": self.round,
            "cursor_s": self._cursor_s,
            "last_visible_round": self._last_visible_round,
            "owes_adoption": self._owes_adoption,
            "ring": self._ring.save(from_s=close_s),
            "uploads": uploads,
            "downloads": downloads,
        }
        states: Parts = {SCORED_PART: self._orbit}
        # Training that ends in a later round must not be scored in this one.
        if self.scenario.compute.samples_per_s and self._cursor_s > close_s:
            states = {SCORED_PART: self._before_work, _WORKING_PART: self._orbit}
        else:
            self._before_work = self._orbit
        return notes, states | outgoing | incoming

    def load(self, notes: Notes, parts: Mapping[str, bytes]) -> None:
        self._orbit = self._before_work = State.decode(parts[SCORED_PART])
        if _WORKING_PART in parts:
            self._orbit = State.decode(parts[_WORKING_PART])
        self.round, self._cursor_s = notes["round"], notes["cursor_s"]
        self._last_visible_round = notes["last_visible_round"]
        self._owes_adoption = notes["owes_adoption"]
        self._ring.load(notes["ring"])
        self._uploads.load(notes["uploads"], parts)
        self._downloads.load(notes["downloads"], parts)

    def open_round(self, grant: Grant) -> Empty:
        self._resting = set(grant.resting)
        return super().open_round(grant)

    def run_round(self, request: Empty) -> Empty:
        start_s, close_s = self.scenario.round_span_s(self.round)
        self._ring.begin_round(self.links, start_s)
        delay_s = sum(fault.delay_s for fault in self.faults("straggle"))
        self._cursor_s = max(self._cursor_s, start_s + delay_s)
        flips = self.faults("bitflip")
        self._keep(irradiated(self._orbit, flips, self.scenario.seed, self.name, self.round))
        self._uploads.send(self._has_backhaul)
        # An orbit whose last work runs through the whole of this round starts nothing new.
        if self._cursor_s < close_s:
            self.record.visible = self._make_contact(close_s)
            dark_rounds = self.round - self._last_visible_round - 1
            self._work(Moment(self._plane, self.round, self.record.visible, dark_rounds))
            self._uploads.send(self._has_backhaul)
        if self.record.visible:
            self._last_visible_round = self.round
        return Empty()

    def synchronise(self, request: Empty) -> Empty:
        _, close_s = self.scenario.round_span_s(self.round)
        self._owes_adoption = self._has_backhaul
        if self._cursor_s <= close_s:
            self._adopt_over_backhaul(close_s)
        return Empty()

    def _keep(self, state: State) -> None:
        if state is not self._orbit and state.is_finite():
            self._orbit = state.as_stored()

    def _make_contact(self, close_s: float) -> bool:
        uplinks = self.links.of_link(UPLINK)
        if self._has_backhaul:
            # Only an orbit that was still at work as the last round closed has yet to adopt.
            self._adopt_over_backhaul(self._cursor_s)
            return bool(uplinks)
        download = self._downloads.fetch(uplinks, self._cursor_s, by_s=close_s)
        self._adopt(download)
        return download is not None

    def _adopt_over_backhaul(self, at_s: float) -> None:
        if self._owes_adoption:
            backhaul = self.links.between(GROUND, self.name, BACKHAUL)
            self._adopt(self._downloads.fetch(backhaul, from_s=at_s, by_s=at_s))
            self._owes_adoption = False

    def _adopt(self, download: Download | None) -> None:
        if download is not None and download.parts:
            with np.errstate(all="ignore"):
                adopted = self.strategy.adopt(self._orbit, read_state(b"".join(download.parts)))
            self._keep(checked_state(adopted, self.strategy.adopt, self._orbit.model))
            self._cursor_s = max(self._cursor_s, download.arrived_s)

    def _work(self, now: Moment) -> None:
        self._before_work = self._orbit
        if (plan := self.strategy.plan(now)) is None:
            return
        before_last, last = self._orbit, list[Arrival]()
        for index in range(plan.intra_rounds):
            before = self._orbit
            if merged := self._train_and_merge(plan, now, index):
                before_last, last = before, merged
        if not last:
            return
        with np.errstate(all="ignore"):
            self._keep(self._finished(self._orbit, plan, now))
            if not (now.visible or self._has_backhaul):
                return
            to_send = self._orbit
            # An upload may be weights or a change, so the lie goes in where all are weights.
            if poisons := self.faults("poison"):
                start = self._before_work.model
                lies = [each._replace(state=poisoned(each.state, start, poisons)) for each in last]
                to_send = self._finished(self._merge_orbit(before_last, lies), plan, now)
            self._queue_upload(to_send, plan, now)

    def _finished(self, orbit: State, plan: Plan, now: Moment) -> State:
        finish = self.strategy.finish
        return checked_state(finish(orbit, plan, now), finish, orbit.model)

    def _queue_upload(self, orbit: State, plan: Plan, now: Moment) -> None:
        if (update := self.strategy.upload(orbit, plan, now)) is not None:
            update = checked_state(update, self.strategy.upload, orbit.model, may_be_partial=True)
            update = misshapen(update, self.faults("poison"))
            self._uploads.add(pack(update, self.scenario.links.compression), self._cursor_s)

    def _train_and_merge(self, plan: Plan, now: Moment, index: int) -> list[Arrival]:
        briefed = self.strategy.brief(self._orbit, plan, now)
        briefed = checked_state(briefed, self.strategy.brief, self._orbit.model)
        awake = (satellite for satellite in self._trainers if satellite not in self._resting)
        exchange = IntraRound(self, self._ring, index, self._cursor_s)
        answers = exchange.run(briefed, {name: self._order(name, plan, index) for name in awake})
        inputs = [answers.get(name) or Absence(name, "low_battery") for name in self._trainers]
        self._cursor_s = exchange.end_s
        rule = partial(self._merge_orbit, self._orbit)
        state, merged = merge(self.record, self._orbit, inputs, self._cursor_s, rule)
        if merged:
            self._orbit = state.as_stored()
        return merged

    def _order(self, satellite: str, plan: Plan, intra_round: int) -> TrainOrder:
        shards = self._class_counts.sum(axis=1)
        # Each later intra-orbit round lasts as long as the largest shard takes.
        ahead = shards[slot_of(satellite)] + (plan.intra_rounds - 1 - intra_round) * shards.max()
        return TrainOrder(
            intra_round=intra_round,
            epochs=plan.epochs,
            rate_scale=plan.rate_scale,
            claim=CoreClaim(samples_ahead=plan.epochs * int(ahead)),
        )

    def _merge_orbit(self, orbit: State, arrivals: list[Arrival]) -> State:
        states, defence = [arrival.state for arrival in arrivals], self.scenario.defence
        if defence.orbit != "none":
            states = [robust_state(states, defence.orbit, defence.trim)] * len(states)
        counts = (self._class_counts[slot_of(arrival.source)] for arrival in arrivals)
        merged = self.strategy.merge_orbit(orbit, list(map(Trained, states, counts)))
        return checked_state(merged, self.strategy.merge_orbit, orbit.model)
