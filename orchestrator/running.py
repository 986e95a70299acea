"""A whole run: prepare, launch, play the rounds, and leave a folder."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from fedorbit.errors import InputError, RunError
from fedorbit.scenario.schema import Scenario
from fedorbit.training.inference import use_one_thread

from .cluster import Cluster
from .experiment import Experiment
from .observer import Observer
from .results import RunResult, open_run
from .rounds import Clock, RoundOutcome
from .run_folder import RunFolder
from .summary import Summary
from .tables import link_row, merge_row, transfer_row


def run_scenario(
    scenario: Scenario, cluster: Cluster, choose_folder: Callable[[], Path], observer: Observer
) -> RunResult:
    """`choose_folder` is called only once the input has proved good."""
    use_one_thread()
    experiment = Experiment(scenario, observer.say)
    cluster.check_fits(experiment)
    summary = Summary(experiment, cluster.began_s)
    try:
        folder = RunFolder(choose_folder(), experiment)
    except OSError as error:
        raise InputError(
            f"cannot create {error.filename}: {error.strerror}; choose another folder with --out"
        ) from error
    try:
        with closing(folder), summary.kept_in(folder):
            cluster.launch(experiment)
            if cluster.directory:
                folder.write_json("nodes.json", cluster.directory)
            summary.startup_s = summary.elapsed_s()
            observer.launched(experiment.scenario, folder.path, len(cluster.directory))
            clock = Clock(experiment, cluster)
            for round_index in range(scenario.rounds):
                try:
                    outcome = clock.play(round_index)
                except RunError as error:
                    raise RunError(f"{error} (in round {round_index})") from error
                _record(folder, summary, outcome)
                clock.commit(outcome)
                observer.committed(outcome)
            models = clock.read_models()
            folder.write_models(models.files())
            summary.model_hash = models.digest()
    except OSError as error:
        raise RunError(f"the run in {folder.path} stopped: {error}") from error
    return open_run(folder.path)


def _record(folder: RunFolder, summary: Summary, outcome: RoundOutcome) -> None:
    index = outcome.round
    folder.tables["links"].write(link_row(index, window) for window in outcome.windows)
    folder.tables["transfers"].write(map(transfer_row, outcome.transfers))
    folder.tables["merges"].write(merge_row(index, *merge) for merge in outcome.merges)
    # After the tables, because this line is what says that the round happened.
    folder.add_round(outcome.as_json())
    summary.add(outcome)
    summary.write(folder)
