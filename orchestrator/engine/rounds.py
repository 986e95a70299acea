"""The clock: one round, from granting its links to gathering what the nodes did and now hold."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from fedorbit.faults.schedule import ActiveFault
from fedorbit.faults.windows import Conditions
from fedorbit.names import GROUND, ISL, plane_of, relay_name, role_of
from fedorbit.network.transfers import start_s
from fedorbit.orchestrator.engine.batteries import Batteries
from fedorbit.state import State, Weights
from fedorbit.strategies.checks import checked_state, checked_weights
from fedorbit.transport.api import SCORED_PART, Parcel
from fedorbit.transport.node_pb2 import Empty, Grant, Header, Record, Window

from ..clusters.cluster import Cluster
from .checkpoint import Checkpoint, Commit, NodeCheckpoint, StoredPart
from .experiment import Experiment
from .outcome import RoundOutcome
from .scoring import Models, Scorer


class Clock:
    def __init__(self, experiment: Experiment, cluster: Cluster, checkpoint: Checkpoint) -> None:
        self._experiment, self._cluster, self._checkpoint = experiment, cluster, checkpoint
        self._scenario = scenario = experiment.scenario
        self._relays = [relay_name(plane) for plane in range(len(experiment.plane_sizes))]
        self._scorer = Scorer(experiment)
        fleet = experiment.grants.contacts.fleet
        self._batteries = Batteries(scenario, fleet) if scenario.power else None
        self._lap_began_s = time.monotonic()

    def play(
        self,
        commit: Commit,
        strikes: list[ActiveFault],
        coming: Iterable[tuple[ActiveFault, float]],
    ) -> tuple[RoundOutcome, dict[str, NodeCheckpoint]]:
        """The round after `commit`. It changes nothing that a second try would start from."""
        round_index, batteries = commit.totals.rounds_done, self._batteries
        if batteries and commit.totals.charge_wh:
            batteries.charge_wh = dict(commit.totals.charge_wh)
        resting = batteries.resting() if batteries else frozenset()
        conditions = Conditions(self._scenario, strikes, coming, resting)
        planned = self._experiment.grants.windows(round_index)
        by_plane = [conditions.apply(plane, windows) for plane, windows in enumerate(planned)]

        records = self._run_nodes(round_index, by_plane, strikes, resting)
        nodes = commit.nodes | self._save(round_index, records, commit.nodes)
        scores = self._scorer(self.models(nodes)) if self._is_scored(round_index) else None

        transfers = [transfer for record in records.values() for transfer in record.received]
        merges = [(name, merged) for name, record in records.items() for merged in record.merged]
        rate = self._scenario.compute.samples_per_s
        samples = {name: r.samples_trained for name, r in records.items() if r.samples_trained}
        training_s = {name: count / rate for name, count in samples.items()} if rate else {}
        power = batteries.advance(round_index, transfers, training_s) if batteries else {}
        outcome = RoundOutcome(
            round=round_index,
            windows=[window for windows in by_plane for window in windows],
            transfers=sorted(transfers, key=lambda t: (start_s(t), t.id, t.offset, t.sending)),
            merges=sorted(merges, key=lambda row: (row[0] == GROUND, row[1].time_s)),
            strikes=strikes,
            visible=[plane_of(name) for name, record in records.items() if record.visible],
            samples_trained=sum(samples.values()),
            training_s=training_s,
            resting=resting,
            power=power,
            charge_wh=dict(batteries.charge_wh) if batteries else {},
            scores=scores,
            wall_s=self._lap_s(),
        )
        return outcome, nodes

    def models(self, nodes: Mapping[str, NodeCheckpoint]) -> Models:
        """For scoring and export only. A dead node's is the one that it will return with."""
        strategy, first = self._experiment.strategy, self._experiment.first_weights

        def read(name: str) -> State:
            if name in nodes:
                return State.decode(self._checkpoint.read(nodes[name].parts[SCORED_PART]))
            if name == GROUND:
                return State(first)
            return checked_state(strategy.start_orbit(first), strategy.start_orbit, first)

        ground = read(GROUND)

        def read_personal(name: str) -> Weights:
            weights = strategy.personal_model(read(name), ground)
            return checked_weights(weights, strategy.personal_model, ground.model)

        orbits = self._cluster.each(self._relays, read_personal, is_watched=False)
        scored = checked_weights(strategy.ground_model(ground), strategy.ground_model, ground.model)
        return Models(orbits, scored)

    def _run_nodes(
        self,
        round_index: int,
        by_plane: Sequence[Sequence[Window]],
        strikes: Sequence[ActiveFault],
        resting: frozenset[str],
    ) -> dict[str, Record]:
        node, each = self._cluster.node, self._cluster.each
        alive = [name for name in self._experiment.nodes if name in self._cluster.briefed]
        at_work = set(alive) - {s.target for s in strikes if s.fault.kind == "hang"}
        relays = [name for name in self._relays if name in at_work]
        faults, low = defaultdict(list), defaultdict(list)
        for strike in strikes:
            faults[strike.target].append(strike.fault.model_dump_json())
        for satellite in resting:
            low[relay_name(plane_of(satellite))].append(satellite)

        def grant(name: str) -> Grant:
            windows, own = _windows_of(name, by_plane), faults.get(name)
            return Grant(round=round_index, windows=windows, faults_json=own, resting=low.get(name))

        each(alive, lambda name: node(name).open_round(grant(name)))
        orbits_at_once = self._experiment.orbits_at_once
        each(relays, lambda name: node(name).run_round(Empty()), at_once=orbits_at_once)
        each(sorted(at_work & {GROUND}), lambda name: node(name).run_round(Empty()))
        if self._scenario.links.backhaul:
            each(relays, lambda name: node(name).synchronise(Empty()))
        records = each(alive, lambda name: node(name).close_round(Empty()))
        return dict(zip(alive, records, strict=True))

    def _save(
        self, round_index: int, records: Mapping[str, Record], before: Mapping[str, NodeCheckpoint]
    ) -> dict[str, NodeCheckpoint]:
        def store(node_and_part: tuple[str, str]) -> StoredPart:
            name, part = node_and_part
            content = self._cluster.node(name).read_part(Parcel(Header(part=part))).payload
            return self._checkpoint.store(name, part, round_index, content)

        changed = [
            (n, part)
            for n, record in records.items()
            for part in record.parts
            if record.parts[part]
        ]
        stored = dict(zip(changed, self._cluster.each(changed, store), strict=True))
        return {
            name: NodeCheckpoint(
                notes=record.notes,
                parts={p: stored.get((name, p)) or before[name].parts[p] for p in record.parts},
            )
            for name, record in records.items()
        }

    def _lap_s(self) -> float:
        """Laps follow on from each other, so writing and committing a round are counted too."""
        began_s, self._lap_began_s = self._lap_began_s, time.monotonic()
        return self._lap_began_s - began_s

    def _is_scored(self, round_index: int) -> bool:
        done, evaluation = round_index + 1, self._scenario.evaluation
        return done % evaluation.every == 0 or done > self._scenario.rounds - evaluation.last_rounds


def _windows_of(name: str, by_plane: Sequence[Sequence[Window]]) -> Sequence[Window]:
    """A relay schedules all of its plane's links; a satellite checks the ring and its own."""
    if name == GROUND:
        return [window for windows in by_plane for window in windows if window.link != ISL]
    windows = by_plane[plane_of(name)]
    if role_of(name) == "relay":
        return windows
    return [each for each in windows if each.link == ISL or name in (each.src, each.dst)]
