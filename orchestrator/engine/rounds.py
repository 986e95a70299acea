"""Playing a round: the simulator runs to its end, nodes are saved, and models are scored."""

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from fedorbit.errors import RunError
from fedorbit.metrics import Tally

from ..clusters.cluster import Cluster
from ..monitoring.counting import RoundCounter
from ..records.schema import RoundRecord
from ..records.totals import Totals
from .calls import NodeCalls
from .checkpoint import Checkpoint, Commit, Draft
from .experiment import Experiment
from .scoring import Models, Scorer, read_models
from .simulator import Simulator
from .supervisor import Supervisor

Result = TypeVar("Result")


class RoundPlayer:
    """The work is done on another thread, while this one watches for hangs and lost processes."""

    def __init__(
        self,
        experiment: Experiment,
        cluster: Cluster,
        checkpoint: Checkpoint,
        supervisor: Supervisor,
    ) -> None:
        self._experiment, self._cluster = experiment, cluster
        self._checkpoint, self._supervisor = checkpoint, supervisor
        self._scorer, self._counter = Scorer(experiment), RoundCounter(experiment.scenario)
        self._attempt: tuple[str, Simulator, NodeCalls] | None = None
        self._playing = threading.Lock()
        self._lap_began_s = time.monotonic()

    def build_nodes(self, commit: Commit) -> tuple[Simulator, NodeCalls]:
        """As they were at `commit`, unless this attempt has them already."""
        if self._attempt is None or self._attempt[0] != self._cluster.attempt:
            self._supervisor.start_attempt(commit.world.get("crashed", []))
            calls = NodeCalls(self._cluster, Draft(self._checkpoint, commit))
            simulator = Simulator(self._experiment, commit.world, calls, self._supervisor.revive)
            self._attempt = self._cluster.attempt, simulator, calls
            self._watched(lambda: simulator.build_nodes(self._supervisor.away_since))
        return self._attempt[1:]

    def play(self, commit: Commit) -> tuple[RoundRecord, Totals, dict[str, Any]]:
        """The round after `commit`, with the next commit's totals and its other fields."""
        index = commit.totals.rounds_done
        self._supervisor.prepare_round(index)
        simulator, calls = self.build_nodes(commit)
        calls.draft = Draft(self._checkpoint, commit)

        def work() -> tuple[RoundRecord, Totals, dict[str, Any]]:
            record = simulator.play_round(index)
            calls.save()
            fields = calls.draft.fields() | {"world": simulator.save()}
            return record, self._add_up(record, commit.totals, calls.draft), fields

        return self._watched(work)

    def models(self, commit: Commit) -> Models:
        draft = Draft(self._checkpoint, commit)
        return self._experiment.watchdog.run(lambda: read_models(self._experiment, draft))

    def stop(self) -> None:
        """Whatever is still playing stops at its next call to a node."""
        if self._attempt:
            self._attempt[2].close()

    def abandon_attempt(self) -> None:
        self.stop()
        self._cluster.abandon_attempt()
        self._watched(lambda: None)

    def _watched(self, work: Callable[[], Result]) -> Result:
        def alone() -> Result:
            with self._playing:
                return work()

        return self._experiment.watchdog.run(alone, self._cluster.watch)

    def _add_up(self, record: RoundRecord, before: Totals, draft: Draft) -> Totals:
        scenario, changes = self._experiment.scenario, dict[str, Any]()
        if self._is_scored(before):
            models = read_models(self._experiment, draft)
            self._refuse_silent_divergence(models)
            scores = self._scorer(models)
            record.line["accuracy"] = scores.accuracy
            record.line["orbits"] = {"personal": scores.personal, "general": scores.general}
            changes = {"recall": scores.recall, "scores_ground_as_clients": models.are_the_grounds}
        # Laps follow on from each other, so writing and committing a round are counted too.
        began_s, self._lap_began_s = self._lap_began_s, time.monotonic()
        record.line["wall_s"] = round(self._lap_began_s - began_s, 4)
        self._counter.add(tally := Tally(before.metrics), record)
        return before.after(record, scenario).model_copy(update=changes | {"metrics": tally.values})

    def _is_scored(self, before: Totals) -> bool:
        scenario, done = self._experiment.scenario, before.rounds_done + 1
        evaluation = scenario.evaluation
        is_seeking_target = bool(evaluation.target) and before.to_target is None
        is_last = done > scenario.rounds - evaluation.last_rounds
        return is_seeking_target or is_last or done % evaluation.every == 0

    def _refuse_silent_divergence(self, models: Models) -> None:
        if not self._experiment.has_damaging_faults and (name := models.first_not_finite()):
            raise RunError(
                f"the model {name} is not finite, and no fault can have caused that; lower"
                " training.learning_rate, or let node.merge leave such updates out"
            )
