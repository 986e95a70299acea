"""From a commit to the run's end: each round is played until it commits, whatever dies."""

import errno
import itertools
import json
import time
from collections.abc import Callable
from contextlib import suppress

from fedorbit.errors import InputError, NodeLostError, RunError, StallError
from fedorbit.metrics import Tally

from ..clusters.cluster import Cluster
from ..records.schema import FLAWED, GROWING_TABLES, ROUNDS_FILE, csv_text
from ..records.summary import Summary
from ..records.writer import RunFolder
from .checkpoint import Checkpoint, Commit
from .experiment import Experiment
from .exports import model_hash, result_files
from .inputs import inputs_of
from .observer import Observer
from .rounds import RoundPlayer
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
        self._player = RoundPlayer(experiment, cluster, self._checkpoint, self._supervisor)

    def run(self, speed: float | None) -> None:
        """`speed` is the most simulated seconds that may pass in one on the wall clock."""
        try:
            self._publish()
            self._tidy()
            self._launch()
            self._play_rounds(speed)
        except BaseException as error:
            self._player.stop()
            raise self._stopped_by(error) from error.__cause__
        finally:
            with suppress(OSError):
                self._folder.clear_away()

    def _launch(self) -> None:
        cluster = self._cluster
        cluster.launch(self._experiment)
        self._until_done(lambda: self._supervisor.launch(self._commit.totals.rounds_done))
        self._until_done(lambda: self._player.build_nodes(self._commit))
        self._summary.startup_s = round(time.monotonic() - cluster.began_s, 3)
        processes = len({entry["address"] for entry in cluster.directory.values()})
        self._observer.launched(self._experiment.scenario, self._folder.path, processes)

    def _play_rounds(self, speed: float | None) -> None:
        scenario = self._experiment.scenario
        while not self._commit.totals.is_complete(scenario):
            due_s = time.monotonic() + (scenario.round_s / speed if speed else 0)
            self._until_done(self._play_round)
            time.sleep(max(0, due_s - time.monotonic()))
        with suppress(NodeLostError):
            self._supervisor.call_roll()
        self._refuse_run_of_dropped_updates()
        experiment, models = self._experiment, self._player.models(self._commit)
        files = experiment.watchdog.run(lambda: result_files(experiment, models))
        self._folder.write_files(files, is_durable=True)
        self._summary.status, self._summary.model_hash = "finished", model_hash(experiment, models)
        self._publish()

    def _refuse_run_of_dropped_updates(self) -> None:
        totals = self._commit.totals
        for where, updates in {"": totals.updates, " on the ground": totals.ground_updates}.items():
            causes = ", ".join(f"{updates[each]} {each}" for each in FLAWED if each in updates)
            if causes and "merged" not in updates and not self._experiment.has_damaging_faults:
                raise RunError(
                    f"every update was dropped{where} as not finite or malformed ({causes}); lower"
                    " training.learning_rate, or check what the method returns"
                )

    def _until_done(self, step: Callable[[], object]) -> None:
        """A loss that no restart explains is the network's, and has the grace period to pass."""
        first_loss_s, unexplained, accidents = None, 0, self._supervisor.accidents
        has_stalled = False
        for losses in itertools.count(1):
            known = len(accidents)
            try:
                step()
                break
            except NodeLostError as loss:
                if has_stalled and isinstance(loss, StallError):
                    raise RunError(str(loss)) from loss
                has_stalled |= isinstance(loss, StallError)
                first_loss_s = first_loss_s or time.monotonic()
                unexplained = unexplained + 1 if len(accidents) == known else 0
                # A death is sometimes noticed an attempt or two before its restart.
                is_network = unexplained > 3
                waited_s = time.monotonic() - first_loss_s
                has_time = is_network and waited_s < self._experiment.scenario.recovery.grace_s
                if losses >= MOST_LOSSES_IN_A_ROW and not has_time:
                    cause = "check the network" if is_network else "perhaps for lack of memory"
                    raise RunError(f"{loss}; that is {losses} losses in a row, {cause}") from loss
                self._player.abandon_attempt()
                time.sleep(_PAUSE_S if is_network else 0)

    def _play_round(self) -> None:
        before = self._commit
        record, totals, fields = self._player.play(before)
        added = {f"{table}.csv": csv_text(getattr(record, table)) for table in GROWING_TABLES}
        added[ROUNDS_FILE] = json.dumps(record.line).encode() + b"\n"
        for name, content in added.items():
            if content:
                self._folder.append(name, content)
        totals.wall_s = self._wall_s()
        totals.accidents = self._earlier.accidents + self._supervisor.accidents
        commit = Commit(
            inputs=inputs_of(self._experiment, totals.rounds_done),
            totals=totals,
            file_bytes={name: before.file_bytes[name] + len(added[name]) for name in added},
            **fields,
        )
        self._checkpoint.commit(commit)
        self._commit = commit
        self._checkpoint.keep_only(commit)
        self._publish()
        self._observer.committed(record)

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
        self._checkpoint.keep_only(self._commit)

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
        elif isinstance(error, RunError) and done < self._experiment.scenario.rounds:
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
