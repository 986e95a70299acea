"""Beginning a run in a new folder, or taking one up again."""

from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from fedorbit.errors import InputError, RunError
from fedorbit.names import ORCHESTRATOR
from fedorbit.scenario.loading import load_scenario
from fedorbit.scenario.schema import Scenario
from fedorbit.training.inference import use_one_thread

from ..clusters.cluster import Cluster
from ..monitoring.counting import tally_at_launch
from ..pages.report import REPORT, write_report
from ..records.migration import OLD_BEHAVIOUR, OldCommit, migrate, old_commit
from ..records.ownership import require_resumable, require_room_for_run
from ..records.reader import RunResult, open_run
from ..records.totals import Accident, Totals
from ..records.writer import RunFolder
from .checkpoint import Checkpoint, Commit
from .experiment import Experiment
from .inputs import inputs_of, refuse_changes
from .observer import Observer
from .session import Session


def run_scenario(
    scenario: Scenario,
    cluster: Cluster,
    choose_folder: Callable[[], Path],
    observer: Observer,
    device: str = "cpu",
    speed: float | None = None,
) -> RunResult:
    """`choose_folder` is called only once the input has proved good."""
    experiment = _prepare(scenario, cluster, observer, device)
    try:
        require_room_for_run(path := choose_folder())
        path.mkdir(parents=True, exist_ok=True)
        folder = RunFolder(path)
    except OSError as error:
        raise InputError(
            f"cannot create {error.filename}: {error.strerror}; choose another folder with --out"
        ) from error
    with closing(folder):
        # Again, under the lock: another run may have begun and ended here in the meantime.
        require_room_for_run(path)
        Session(experiment, cluster, folder, _begin(folder, experiment), observer).run(speed)
        return _with_report(path)


def resume_folder(
    path: Path,
    overrides: Mapping[str, Any],
    cluster: Cluster,
    observer: Observer,
    device: str = "cpu",
    speed: float | None = None,
) -> RunResult:
    require_resumable(path)
    try:
        folder = RunFolder(path)
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from error
    with closing(folder):
        old = old_commit(checkpoint := Checkpoint(path))
        commit = old.as_commit() if old else checkpoint.last_commit()
        if not commit and (path / "summary.json").exists():
            raise InputError(
                f"{path} has no checkpoint, so it cannot go on; `fedorbit run"
                f" {path / 'scenario.yaml'}` does the run again"
            )
        scenario = load_scenario(
            path / "scenario.yaml", {**(OLD_BEHAVIOUR if old else {}), **overrides}
        )
        experiment = _prepare(scenario, cluster, observer, device)
        if commit:
            done = commit.totals.rounds_done
            refuse_changes(commit.inputs, inputs_of(experiment, done))
            checkpoint.refuse_damage(commit)
            folder.refuse_shortened(commit.file_bytes)
            _refuse_fewer_rounds(scenario, commit)
            if not _is_finished(path):
                commit.totals.accidents.append(Accident(round=done, node=ORCHESTRATOR))
            elif commit.totals.is_complete(scenario):
                hint = f"; --set rounds={2 * done} would extend it"
                has_stopped = scenario.evaluation.stop_at_target and commit.totals.to_target
                observer.say(f"{path} is finished{', at its target' if has_stopped else hint}")
                return _with_report(path)
            observer.say(f"Going on from round {done}, with {done} of {scenario.rounds} done")
        commit = _begin(folder, experiment, commit, old)
        Session(experiment, cluster, folder, commit, observer).run(speed)
        return _with_report(path)


def _is_finished(path: Path) -> bool:
    try:
        return bool(open_run(path).summary["status"] == "finished")
    except InputError:
        # A loss of power may empty the summary; the checkpoint has all that it held.
        return False


def _with_report(path: Path) -> RunResult:
    try:
        if not (path / REPORT).exists():
            write_report(path)
    except (OSError, InputError) as error:
        raise RunError(
            f"the run in {path} is finished, but has no report: {error}; mend that, and run"
            f" `fedorbit report {path}`"
        ) from error
    return open_run(path)


def _refuse_fewer_rounds(scenario: Scenario, commit: Commit) -> None:
    """The last round must be one that is scored."""
    totals = commit.totals
    least = totals.rounds_done + (not totals.rounds_done or not totals.last_accuracies[-1])
    if scenario.rounds < least:
        raise InputError(f"rounds: {totals.rounds_done} are done; ask for {least} or more")


def _prepare(scenario: Scenario, cluster: Cluster, observer: Observer, device: str) -> Experiment:
    use_one_thread()
    # First without the model, since planning a large fleet's contacts takes a while.
    cluster.check_fits(scenario)
    experiment = Experiment(scenario, observer.say, device)
    # A process has fewer copies of the frozen tensors than of the rest.
    cluster.check_fits(scenario, experiment.model_bytes + experiment.frozen_bytes // 2)
    return experiment


def _begin(
    folder: RunFolder,
    experiment: Experiment,
    commit: Commit | None = None,
    old: OldCommit | None = None,
) -> Commit:
    """Writes the inputs and, unless there is one, the commit of a run with no rounds."""
    try:
        folder.write_inputs(experiment)
        if commit is None:
            inputs, sizes = inputs_of(experiment, 0), folder.begin_tables()
            commit = Commit(
                inputs=inputs, totals=Totals(metrics=tally_at_launch().values), file_bytes=sizes
            )
            Checkpoint(folder.path).commit(commit)
        elif old:
            commit = migrate(folder, experiment, old, commit.totals)
    except OSError as error:
        raise RunError(f"cannot write to {folder.path}: {error.strerror}") from error
    return commit
