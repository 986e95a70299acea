"""The simulator: it takes events from the clock, calls the nodes, and carries out what they ask."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from fedorbit.agents.method import handles
from fedorbit.errors import RunError
from fedorbit.faults.schedule import ActiveFault, FaultSchedule, step_s
from fedorbit.names import BACKHAUL, GROUND, role_of
from fedorbit.network.conditions import Conditions
from fedorbit.network.router import Router
from fedorbit.scenario.schema import whole_steps
from fedorbit.transport import node_pb2 as wire

from ..records.schema import ENGINE_EVENTS, RoundRecord
from .antennas import Antennas, AntennaUse
from .batteries import Batteries, Battery
from .bundles import Network
from .calls import NodeCalls
from .clock import ARRIVAL, FAULT, START, Clock, Event
from .experiment import Experiment
from .faults import FaultsInForce
from .journal import Journal
from .links import Links
from .open_links import OpenLinks
from .openings import Openings
from .timers import Timers, TimerState
from .trainings import Training, Trainings
from .transfers import Transfers

LOW_BATTERY = -1
"""Stands for a fault's number in the change that begins or ends a rest."""
# In one instant: all of a node's, which may be one from each satellite, and one timer's.
_MOST_CALLS, _MOST_FIRINGS = 100_000, 100
# These wait for a node that is down.
_DEFERRED = ("start", "restart", "deliver", "undelivered", "timer")


@dataclass
class World:
    """All that the simulator carries from one instant to the next."""

    clock: Clock = field(default_factory=Clock)
    network: Network = field(default_factory=Network)
    antennas: AntennaUse = field(default_factory=AntennaUse)
    trainings: dict[str, Training] = field(default_factory=dict)
    timers: TimerState = field(default_factory=TimerState)
    batteries: dict[str, Battery] = field(default_factory=dict)
    faults: list[ActiveFault] = field(default_factory=list)
    crashed: list[str] = field(default_factory=list)
    deferred: dict[str, list[Event]] = field(default_factory=dict)
    bitflip_tokens: dict[str, int] = field(default_factory=dict)


WORLD = TypeAdapter(World)


class Simulator:
    """Plays rounds on from a commit. After an accident, a new one starts from the last commit."""

    def __init__(
        self,
        experiment: Experiment,
        saved: dict[str, Any],
        calls: NodeCalls,
        revive: Callable[[Sequence[str]], None],
    ) -> None:
        """`revive` gets the processes of crashed nodes running again."""
        self._experiment, self._calls, self._revive = experiment, calls, revive
        self._scenario = scenario = experiment.scenario
        self.world = world = WORLD.validate_python(saved)
        self._clock = clock = world.clock
        self._journal = journal = Journal(clock, scenario.round_s)
        self._router = router = Router(experiment.plan, Conditions(), scenario.links.forecast_s)
        self._schedule = FaultSchedule(scenario)
        self._faults = FaultsInForce(world.faults, clock, journal, scenario)
        fleet = experiment.fleet
        batteries = Batteries(world.batteries, clock, scenario, fleet) if scenario.power else None
        switch_radio = batteries.switch_radio if batteries else lambda node, change: None
        antennas = Antennas(world.antennas, scenario)
        links = Links(world.network, clock, router, antennas, journal, calls, switch_radio)
        self._batteries = batteries
        self._transfers = Transfers(
            world.network, clock, router, links, journal, calls, scenario.seed
        )
        self._trainings = Trainings(world.trainings, clock, journal, batteries, scenario)
        self._timers = Timers(world.timers, clock, journal, self._trainings, self._transfers)
        self._open_links = OpenLinks(router, clock, journal)
        listeners = [node for node in scenario.nodes if self._handles(node, "on_contact")]
        self._openings = Openings(listeners, router, clock)
        self._calls_now: tuple[float, Counter[tuple[str, str | None]]] = clock.now_s, Counter()
        self._visible: set[str] = set()
        rests = [self._rest_change(node, True) for node in batteries.resting()] if batteries else []
        self._apply([*self._faults.as_changes(), *rests])
        if not saved:
            for node in scenario.nodes:
                if self._handles(node, "on_start"):
                    clock.schedule(0.0, START, node, "start")
            self._openings.launch()

    def build_nodes(self, absent: Collection[str]) -> None:
        down = {*self.world.crashed, *absent}
        self._calls.build(
            [n for n in self._scenario.nodes if n not in down], self._transfers.bundles
        )

    def play_round(self, index: int) -> RoundRecord:
        """Up to the round's end, which means nothing to the nodes."""
        if (scenario := self._experiment.scenario).faults is not self._schedule.faults:
            self._schedule, self._faults.scenario = FaultSchedule(scenario), scenario
        self._journal.begin_round(index)
        self._open_links.begin_round(self._journal.end_s)
        self._visible = set()
        # Here rather than on the heap, so that a live fault finds no event that was set without it.
        self._follow_faults()
        while event := self._clock.next_before(self._journal.end_s):
            self._dispatch(event)
        return self._end_round()

    def save(self) -> dict[str, Any]:
        saved: dict[str, Any] = WORLD.dump_python(self.world, mode="json")
        return saved

    def _end_round(self) -> RoundRecord:
        self._faults.end_round()
        self._open_links.end_round()
        record, mission = self._journal.record, self._experiment.mission
        if self._batteries:
            record.power += self._batteries.end_round(record.round)
        queued_bytes, ages_s = self._transfers.backlog()
        trained = (row.value or 0 for row in record.events if row.event == "training_ended")
        record.line = {
            "round": record.round,
            "time_s": self._journal.end_s,
            "visible": sorted({mission.client_index(node) for node in self._visible}),
            "samples_trained": int(sum(trained)),
            "loss": self._journal.mean_loss,
            "queued_bytes": queued_bytes,
            "oldest_bundle_age_s": ages_s,
        }
        return record

    def _dispatch(self, event: Event) -> None:
        node, kind = event.node, event.kind
        if kind in ("hop", "route", "wake", "expire"):
            self._transfers.handle(event)
        elif kind in _DEFERRED and self._faults.is_down(node):
            self._defer(event)
        elif kind == "deliver":
            self._deliver(event.subject)
        elif kind == "trained":
            self._end_training(event)
        elif kind == "timer":
            is_relay = role_of(node) == "relay"
            if self._timers.fires(event, self._straggle_s(node) if is_relay else 0.0):
                self._call(node, timer=event.subject)
        elif kind == "undelivered":
            self._transfers.finish(bundle := self._transfers.bundles[event.subject])
            if self._handles(node, "on_undelivered"):
                self._call(node, undelivered=bundle.envelope())
        elif kind in ("start", "restart"):
            self._call(node, **{kind: wire.Empty()})
        elif kind == "opening":
            self._openings.announce_planned(node)
        elif kind == "contact":
            if not self._faults.is_down(node) and (
                found := self._openings.find(node, event.subject)
            ):
                self._call(node, contact=dict(zip(found._fields[1:], found[1:], strict=True)))
        elif kind == "faults":
            self._follow_faults()
        elif kind == "bitflip":
            self._flip_bits(node, event.token)
        elif kind == "sunlight" and self._batteries:
            self._batteries.next_step()
        elif kind == "battery" and self._batteries and self._batteries.cross(node, event.token):
            charge_ratio, is_resting = self._batteries.reading(node)
            self._journal.log(node, "resting" if is_resting else "recharged", value=charge_ratio)
            self._change_conditions(
                [self._rest_change(node, is_resting)], self._openings.open_now()
            )

    def _call(self, node: str, **what: Any) -> wire.Actions:
        now_s, scenario = self._clock.now_s, self._scenario
        self._count_call(node, what.get("timer"))
        is_by_rounds = scenario.pacing == "rounds"
        period = (
            self._journal.record.round if is_by_rounds else whole_steps(now_s, scenario.period_s)
        )
        event = wire.Event(node=node, time_s=now_s, period=period, **what)
        if self._batteries and node != GROUND:
            event.charge_ratio, event.is_resting = self._batteries.reading(node)
        reply = self._calls.handle(event)
        if "trained_samples" in what:
            if reply.samples_trained > event.trained_samples:
                return reply
            self._timers.active_s[node] = self._trainings.due_s(node) or now_s
            self._trainings.end(node, "training_ended", reply.samples_trained)
            self._journal.add_loss(reply.loss_total, reply.loss_samples)
        for action in reply.actions:
            self._carry_out(node, action)
        return reply

    def _carry_out(self, node: str, action: wire.Action) -> None:
        match action.WhichOneof("what"):
            case "send":
                self._transfers.send(action.send)
            case "train":
                self._trainings.start(node, action.train, self._straggle_s(node), self._pause(node))
            case "stop_training":
                self._trainings.end(node, "training_stopped", reason="its agent stopped it")
            case "timer":
                self._timers.set(node, action.timer)
            case "cancel_timer":
                self._timers.cancel(node, action.cancel_timer)
            case "merge":
                self._journal.merge(node, action.merge)
            case "log":
                self._log(node, action.log)

    def _log(self, node: str, entry: wire.Log) -> None:
        if entry.event in ENGINE_EVENTS:
            raise RunError(f"{node} logged {entry.event!r}, which the engine logs; choose another")
        value = entry.value if entry.HasField("value") else None
        self._journal.log(node, entry.event, entry.subject, value, entry.reason)
        if entry.event == "visible" and node != GROUND:
            self._visible.add(node)

    def _count_call(self, node: str, timer: str | None) -> None:
        now_s = self._clock.now_s
        if self._calls_now[0] != now_s:
            self._calls_now = now_s, Counter()
        counts = self._calls_now[1]
        counts[node, timer] += 1
        if timer is not None and counts[node, timer] > _MOST_FIRINGS:
            raise RunError(
                f"time stands still at {now_s:g} s: {node}'s timer {timer!r} fires again and again;"
                " set_timer takes an instant and not a duration, so add node.time_s"
            )
        if counts[node, timer] > _MOST_CALLS:
            raise RunError(
                f"time stands still at {now_s:g} s: {node} has had {_MOST_CALLS:,} events there;"
                " answer by a timer, or set compute.least_training_s above 0"
            )

    def _handles(self, node: str, handler: str) -> bool:
        return handles(self._experiment.agents[role_of(node)], handler)

    def _defer(self, event: Event) -> None:
        waiting, bundles = self.world.deferred.setdefault(event.node, []), self._transfers.bundles
        waiting[:] = [each for each in waiting if each.kind != "deliver" or each.subject in bundles]
        waiting.append(event)
        if event.kind == "deliver" and event.subject in bundles:
            bundles[event.subject].outcome = "unread"
            if last_part := self._transfers.last_parts.pop(event.subject, None):
                self._calls.fetch(last_part)

    def _deliver(self, name: str) -> None:
        # One that lay unread may have been replaced.
        if (bundle := self._transfers.bundles.get(name)) is None:
            return
        bundle.outcome, self._timers.active_s[bundle.dst] = "arrived", self._clock.now_s
        ends = {bundle.src, bundle.dst}
        if self._scenario.pacing is None and GROUND in ends and bundle.last_link != BACKHAUL:
            self._visible |= ends - {GROUND}
        delivery = wire.Delivery(envelope=bundle.envelope(), arrived_s=bundle.arrived_s)
        delivery.transfer_id = f"{name}-{bundle.last_link}" if bundle.size_bytes else ""
        last_part = self._transfers.last_parts.pop(name, None)
        self._call(bundle.dst, delivery=delivery, transfer=last_part)
        self._transfers.finish(bundle)

    def _end_training(self, event: Event) -> None:
        training = self._trainings.under_way.get(node := event.node)
        if training and training.token == event.token:
            samples_done = self._trainings.samples_done(node)
            counted = self._call(node, trained_samples=samples_done).samples_trained
            if counted > samples_done:
                self._trainings.lengthen(node, counted)

    def _straggle_s(self, node: str) -> float:
        return sum(fault.delay_s for fault in self._faults.on(node, "straggle"))

    def _pause(self, satellite: str) -> str:
        """Why its training stands still, if it does."""
        if self._faults.on(satellite, "hang"):
            return "hang"
        return "low_battery" if self._batteries and self._batteries.reading(satellite)[1] else ""

    def _rest_change(self, satellite: str, is_resting: bool) -> wire.Change:
        now_s = self._clock.now_s
        return wire.Change(
            time_s=now_s, target=satellite, number=LOW_BATTERY, is_over=not is_resting
        )

    def _apply(self, changes: Sequence[wire.Change]) -> None:
        for change in changes:
            self._router.conditions.apply(change)
            self._calls.announce(change)

    def _follow_faults(self) -> None:
        now_s, faults = self._clock.now_s, self._faults
        was_down = faults.nodes_with("crash") | faults.nodes_with("hang")
        changes = faults.move_to(self._schedule.in_force(now_s))
        if self._schedule.next_change_s < self._journal.end_s:
            self._clock.schedule(self._schedule.next_change_s, FAULT, "", "faults")
        if not changes:
            return
        crashed, before = faults.nodes_with("crash"), set(self.world.crashed)
        self.world.crashed, crashing = sorted(crashed), sorted(crashed - before)
        if returning := sorted(before - crashed):
            self._revive(returning)
            self._calls.build(returning, self._transfers.bundles)
        for node in crashing:
            self._trainings.end(node, "training_lost", reason="crash")
        woken = {node for node in was_down if not faults.is_down(node)}
        for node in returning:
            # One that has yet to start has nothing to restart, and a restart comes before all else.
            deferred = self.world.deferred.setdefault(node, [])
            if not any(each.kind in ("start", "restart") for each in deferred):
                deferred.insert(0, Event(now_s, START, node, 0, "restart", "", 0))
        for node in sorted(woken):
            for each in self.world.deferred.pop(node, []):
                self._clock.schedule(now_s, ARRIVAL, node, each.kind, each.subject, each.token)
        self._change_conditions(changes, self._openings.open_now(), crashing, woken)
        self._calls.crash(crashing)
        for change in changes:
            self._begin_on_node(change)

    def _begin_on_node(self, change: wire.Change) -> None:
        fault, node = self._faults.scenario.faults[change.number], change.target
        if change.is_over:
            return
        if fault.kind == "straggle":
            self._trainings.delay(node, fault.delay_s)
        elif fault.kind == "bitflip" and role_of(node) != "satellite":
            token = self._clock.schedule(self._clock.now_s, START, node, "bitflip")
            self.world.bitflip_tokens[node] = token

    def _flip_bits(self, node: str, token: int) -> None:
        """In a relay's or the ground's model: once in each of the fault's rounds."""
        if self.world.bitflip_tokens[node] == token and (flips := self._faults.on(node, "bitflip")):
            if not self._faults.is_down(node):
                self._call(node, bitflip=wire.Empty())
            next_s = self._clock.now_s + min(step_s(fault, self._scenario) for fault in flips)
            self._clock.schedule(next_s, START, node, "bitflip", token=token)

    def _change_conditions(
        self,
        changes: Sequence[wire.Change],
        open_before: Collection[tuple[str, str]],
        crashing: Collection[str] = (),
        woken: Collection[str] = (),
    ) -> None:
        self._apply(changes)
        for change in changes:
            if change.target in self._trainings.under_way:
                self._trainings.pause(change.target, self._pause(change.target))
        self._open_links.follow_conditions()
        crashes = ((node, self._faults.on(node, "crash")) for node in crashing)
        away = {node for node, faults in crashes if any(f.origin == "absence" for f in faults)}
        self._transfers.follow_conditions(set(crashing), away)
        self._openings.announce_returns(open_before, woken)
