"""A client's work: intra-orbit rounds of training and merging, and then its upload."""

from abc import ABC, abstractmethod
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from fedorbit.agents import Message, Node
from fedorbit.agents.checks import checked_state
from fedorbit.agents.two_tier import (
    GROUND_MODEL,
    LOW_BATTERY,
    ORBIT_MODEL,
    ORBIT_UPDATE,
    SATELLITE_UPDATE,
)
from fedorbit.agents.two_tier.member import Trainer
from fedorbit.faults.damage import misshapen, poisoned
from fedorbit.faults.defence import robust_state
from fedorbit.names import BACKHAUL, GROUND, LINKS, REAL_LINKS
from fedorbit.state import State
from fedorbit.strategies.base import Moment, Plan, Trained
from fedorbit.strategies.merging import position_decayed

WAIT_TIMER = "wait"


class Worker(Trainer, ABC):
    """`notes["work"]` is the work in hand. Its `turn` tells a late update from a fresh one."""

    @abstractmethod
    def _rest(self, node: Node) -> None:
        """Called when the work is over."""

    def on_trained(self, node: Node, state: State) -> None:
        trained_s = node.notes["work"]["trained_s"]
        node.hold(Message(SATELLITE_UPDATE, node.name, node.name, state, trained_s=trained_s))
        self._heard_from(node, node.name)

    def on_undelivered(self, node: Node, message: Message) -> None:
        if self._is_awaited(node, message.dst, message):
            self._heard_from(node, message.dst, missing_for="unreachable")

    def on_restart(self, node: Node) -> None:
        if node.name in node.notes.get("work", {}).get("awaited", ()):
            self._heard_from(node, node.name, missing_for="no_answer")

    def _has_backhaul(self, node: Node) -> bool:
        return node.scenario.links.backhaul and self.method.uses_backhaul

    def _keep(self, node: Node, state: State, hook: str) -> None:
        if state.is_finite():
            node.state = state
        else:
            node.log("state_refused", reason=f"{hook} gave a state that is not finite")

    def _work(self, node: Node, now: Moment, number: int, trained_s: float) -> None:
        """`number` keys the draws of its trainings."""
        plan = self.method.plan(now)
        if plan is None or not plan.intra_rounds or not node.samples:
            reason = "the strategy planned nothing" if node.samples else "it holds no data"
            node.log("not_trained", reason=reason)
            self._rest(node)
            return
        node.notes["work"] = {
            "now": asdict(now),
            "plan": asdict(plan),
            "turn": [number, 0],
            "trained_s": trained_s,
            "has_merged": False,
        }
        node.states["before work"] = node.state
        self._hand_out(node)

    def _hand_out(self, node: Node) -> None:
        work, orbit = node.notes["work"], node.state
        now, plan = _moment_and_plan(work)
        briefed = checked_state(self.method.brief(orbit, plan, now), self.method.brief, orbit.model)
        order = {"round": now.round, "epochs": plan.epochs, "rate_scale": plan.rate_scale}
        order |= {"turn": work["turn"], "trained_s": work["trained_s"]}
        members = [m for m in self.mission.members(node.name) if self.mission.satellites[m].any()]
        work["awaited"], work["missing"] = members, {}
        if members == [node.name]:
            self._start_training(node, briefed, order)
            return
        wait_s = node.scenario.compute.wait_s
        for member in members:
            node.send(member, ORBIT_MODEL, briefed, order, replaces=True, max_wait_s=wait_s)
        node.set_timer(WAIT_TIMER, node.time_s + wait_s, waiting_for=members)

    def _on_member_message(self, node: Node, message: Message) -> None:
        if not self._is_awaited(node, message.src, message):
            if message.kind == SATELLITE_UPDATE:
                node.discard(message, "late")
        elif message.kind == LOW_BATTERY:
            self._heard_from(node, message.src, missing_for=LOW_BATTERY)
        else:
            node.hold(message)
            self._heard_from(node, message.src)

    def _is_awaited(self, node: Node, member: str, message: Message) -> bool:
        work = node.notes.get("work")
        return bool(work and work["turn"] == message.notes["turn"] and member in work["awaited"])

    def _heard_from(self, node: Node, member: str, missing_for: str = "") -> None:
        work = node.notes["work"]
        work["awaited"].remove(member)
        if missing_for:
            work["missing"][member] = missing_for
        if not work["awaited"]:
            node.cancel_timer(WAIT_TIMER)
            self._merge(node)

    def _merge(self, node: Node) -> None:
        """Ends an intra-orbit round, with whichever updates have come."""
        work, orbit = node.notes["work"], node.state
        missing = work["missing"] | dict.fromkeys(work["awaited"], "no_answer")
        if merged := node.merge(lambda sound: self._merged(node, orbit, sound), missing=missing):
            work["has_merged"] = True
            node.states.pop("poisoned", None)
            # An upload may be weights or a change, so the lie goes in where all are weights.
            if node.scenario.has_relays and (poisons := node.faults("poison")):
                start = node.states["before work"].model
                lies = [replace(m, state=poisoned(m.state, start, poisons)) for m in merged]
                with np.errstate(all="ignore"):
                    node.states["poisoned"] = self._merged(node, orbit, lies)
        work["turn"] = [work["turn"][0], work["turn"][1] + 1]
        if work["turn"][1] < work["plan"]["intra_rounds"]:
            self._hand_out(node)
            return
        del node.notes["work"]
        before_work = node.states.pop("before work")
        if work["has_merged"]:
            with np.errstate(all="ignore"):
                self._finish(node, work, before_work)
        else:
            node.log("not_uploaded", reason="no satellite's update could be merged")
        self._rest(node)

    def _merged(self, node: Node, orbit: State, updates: list[Message]) -> State:
        """In slot order, whoever answered first."""
        by_member, defence = {update.src: update.state for update in updates}, node.scenario.defence
        members = [name for name in self.mission.members(node.name) if name in by_member]
        states = [by_member[name] for name in members]
        if defence.orbit != "none":
            states = [robust_state(states, defence.orbit, defence.trim)] * len(states)
        results = list(map(Trained, states, (self.mission.satellites[name] for name in members)))
        merge_orbit = self.method.merge_orbit
        return checked_state(merge_orbit(orbit, results), merge_orbit, orbit.model)

    def _finish(self, node: Node, work: dict[str, Any], before_work: State) -> None:
        (now, plan), strategy, like = _moment_and_plan(work), self.method, node.state.model

        def finished(orbit: State) -> State:
            decay, epochs = strategy.aids.position_decay, plan.epochs * plan.intra_rounds
            orbit = position_decayed(orbit, self.mission.flattened_maps, decay, epochs)
            return checked_state(strategy.finish(orbit, plan, now), strategy.finish, like)

        self._keep(node, finished(node.state), "finish")
        lie = node.states.pop("poisoned", None)
        if not (now.visible or self._has_backhaul(node)):
            return
        update = strategy.upload(finished(lie) if lie else node.state, plan, now)
        if update is None:
            node.log("not_uploaded", reason="the strategy sent nothing")
            return
        update = checked_state(update, strategy.upload, like, may_be_partial=True)
        update = misshapen(update, node.faults("poison") if node.scenario.has_relays else ())
        self._upload(node, update, now.round, work["trained_s"], before_work)

    def _upload(
        self,
        node: Node,
        update: State,
        trained_round: int,
        trained_s: float,
        start: State | None = None,
    ) -> None:
        node.notes["uploads"] = node.notes.get("uploads", 0) + 1
        node.notes["uploaded_for"] = node.notes.get("version", 0)
        notes = {"round": trained_round, "upload": node.notes["uploads"]}
        node.send(
            GROUND,
            ORBIT_UPDATE,
            update,
            notes | {"version": node.notes["uploaded_for"]},
            links=self._links_down(node, update, start),
            replaces=True,
            trained_s=trained_s,
            update_of=GROUND_MODEL,
            started_from=start,
        )

    def _links_down(self, node: Node, update: State, start: State | None) -> tuple[str, ...]:
        """A backhaul takes what the real links cannot bring down within the round."""
        if not self._has_backhaul(node):
            return REAL_LINKS
        if node.scenario.pacing == "arrivals":
            return LINKS
        size_bytes, _ = node.preview(
            GROUND, ORBIT_UPDATE, update, update_of=GROUND_MODEL, started_from=start
        )
        arrival_s = node.forecast.arrival_s(node.name, GROUND, size_bytes)
        return REAL_LINKS if is_within_period(node, arrival_s) else (BACKHAUL,)


def period_end_s(node: Node) -> float:
    return (node.period + 1) * node.scenario.period_s


def is_within_period(node: Node, time_s: float | None) -> bool:
    return time_s is not None and time_s <= period_end_s(node)


def _moment_and_plan(work: dict[str, Any]) -> tuple[Moment, Plan]:
    return Moment(**work["now"]), Plan(**work["plan"])
