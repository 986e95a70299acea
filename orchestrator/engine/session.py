"""From a commit to the run's end: each round is played until it commits, whatever dies."""

import errno
import itertools
import json
import time
from collections.abc import Callable
from contextlib import suppress

from fedorbit.errors import InputError, NodeLostError, RunError
from fedorbit.metrics import Tally
from fedorbit.transport.node_pb2 import Empty

from ..clusters.cluster import Cluster
from ..records.schema import csv_text, round_rows
from ..records.summary import Summary
from ..records.writer import ROUNDS_FILE, RunFolder
from .checkpoint import Checkpoint, Commit, NodeCheckpoint
from .experiment import Experiment
from .inputs import inputs_of
from .observer import Observer
from .outcome import RoundOutcome
from .rounds import Clock
from .supervisor import Supervisor

# A node that dies this often in one round is being killed by its own work.
MOST_LOSSES_IN_A_ROW = 12
_PAUSE_S = 0.5
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Session:
    def __init__(
        self,
        experiment: Experiment,
        cluster: Cluster,
        folder: RunFolder,
        commit: Commit,
        observer: Observer,
    ) -> None:
        self._experiment, self._cluster, self._folder = experiment, cluster, folder
        self._commit, self._observer, self._earlier = commit, observer, commit.totals
        self._checkpoint = Checkpoint(folder.path)
        self._summary = Summary(experiment)
        self._supervisor = Supervisor(experiment, cluster, folder, observer.say)

    def run(self, speed: float | None) -> None:
        """`speed` is the most simulated seconds that may pass in one on the wall clock."""
        try:
            self._publish()
            self._tidy()
            self._launch()
            self._play_rounds(speed)
        except BaseException as error:
            raise self._stopped_by(error) from error.__cause__
        finally:
            with suppress(OSError):
                self._folder.clear_away()

    def _launch(self) -> None:
        cluster = self._cluster
        cluster.launch(self._experiment)
        self._until_done(lambda: self._supervisor.assemble(self._commit))
        self._summary.startup_s = round(time.monotonic() - cluster.began_s, 3)
        processes = len({entry["address"] for entry in cluster.directory.values()})
        self._observer.launched(self._experiment.scenario, self._folder.path, processes)

    def _play_rounds(self, speed: float | None) -> None:
        scenario = self._experiment.scenario
        clock = Clock(self._experiment, self._cluster, self._checkpoint)

        def play() -> None:
            strikes = self._supervisor.prepare_round(self._commit)
            outcome, nodes = clock.play(self._commit, strikes, self._supervisor.schedule.coming())
            self._write(outcome, nodes)
            self._observer.committed(outcome)

        while self._commit.totals.rounds_done < scenario.rounds:
            due_s = time.monotonic() + (scenario.round_s / speed if speed else 0)
            self._until_done(play)
            time.sleep(max(0, due_s - time.monotonic()))
        self._until_done(lambda: self._supervisor.dismiss(self._commit))
        models = clock.models(self._commit.nodes)
        files = {f"models/{name}": content for name, content in models.files().items()}
        self._folder.write_files(files, is_durable=True)
        self._summary.status, self._summary.model_hash = "finished", models.digest()
        self._publish()

    def _until_done(self, step: Callable[[], None]) -> None:
        """A loss that no restart explains is the network's, and has the grace period to pass."""
        first_loss_s, unexplained, accidents = None, 0, self._supervisor.accidents
        for losses in itertools.count(1):
            known = len(accidents)
            try:
                step()
                break
            except NodeLostError as loss:
                first_loss_s = first_loss_s or time.monotonic()
                unexplained = unexplained + 1 if len(accidents) == known else 0
                # A death is sometimes noticed an attempt or two before its restart.
                is_network = unexplained > 3
                waited_s = time.monotonic() - first_loss_s
                has_time = is_network and waited_s < self._experiment.scenario.recovery.grace_s
                if losses >= MOST_LOSSES_IN_A_ROW and not has_time:
                    cause = "check the network" if is_network else "perhaps for lack of memory"
                    raise RunError(f"{loss}; that is {losses} losses in a row, {cause}") from loss
                self._cluster.abandon_attempt()
                time.sleep(_PAUSE_S if is_network else 0)

    def _write(self, outcome: RoundOutcome, nodes: dict[str, NodeCheckpoint]) -> None:
        experiment, cluster, before = self._experiment, self._cluster, self._commit
        added = {f"{t}.csv": csv_text(t, rows, has_header=False) for t, rows in round_rows(outcome)}
        added[ROUNDS_FILE] = json.dumps(outcome.as_json()).encode() + b"\n"
        for name, content in added.items():
            if content:
                self._folder.append(name, content)
        totals = before.totals.after(outcome, experiment.scenario, experiment.nodes)
        totals.wall_s = self._wall_s()
        totals.accidents = self._earlier.accidents + self._supervisor.accidents
        self._checkpoint.commit(
            commit := Commit(
                inputs=inputs_of(experiment, totals.rounds_done),
                totals=totals,
                file_bytes={name: before.file_bytes[name] + len(added[name]) for name in added},
                nodes=nodes,
            )
        )
        self._commit = commit
        self._checkpoint.keep_only(nodes)
        try:
            cluster.each(sorted(cluster.briefed), lambda name: cluster.node(name).commit(Empty()))
        except NodeLostError:
            # The round stands. Nodes get their metrics back with the rest of their state.
            cluster.abandon_attempt()
        self._publish()

    def _publish(self) -> None:
        accidents = self._earlier.accidents + self._supervisor.accidents
        totals = self._commit.totals.model_copy(update={"accidents": accidents})
        tally = Tally(totals.metrics)
        tally.set("rounds_planned", to=self._experiment.scenario.rounds)
        tally.set("restarts_total", to=len(accidents))
        self._cluster.tally = tally
        self._folder.write_json("summary.json", self._summary.content(totals, self._wall_s()))

    def _tidy(self) -> None:
        self._folder.drop_results()
        self._folder.cut_back(self._commit.file_bytes)
        self._checkpoint.keep_only(self._commit.nodes)

    def _stopped_by(self, error: BaseException) -> BaseException:
        """Leaves the folder at its last commit, and says how to go on."""
        path = self._folder.path
        with suppress(OSError, InputError):
            # From the disk, since Ctrl-C may have come between writing a commit and noting it.
            self._commit = self._checkpoint.last_commit() or self._commit
            self._tidy()
        done = self._commit.totals.rounds_done
        if isinstance(error, OSError):
            is_full = error.errno in _NO_ROOM
            cause = (
                f"the disk under {path} is full" if is_full else f"cannot write to {path}: {error}"
            )
            error = RunError(
                f"{cause}; {done} rounds are safe. {'Make room' if is_full else 'Mend that'}, then"
                f" go on with `fedorbit resume {path}`"
            )
        elif isinstance(error, RunError):
            error = RunError(f"{error} (in round {done})")
        elif isinstance(error, KeyboardInterrupt):
            self._observer.say(f"Stopped after {done} rounds; go on with `fedorbit resume {path}`")
        self._summary.status = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        self._summary.error, self._summary.model_hash = str(error) or None, None
        with suppress(OSError):
            self._publish()
        return error

    def _wall_s(self) -> float:
        return self._earlier.wall_s + time.monotonic() - self._cluster.began_s
