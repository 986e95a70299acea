"""Before each round: the faults in force, and every node as it was at the last commit, or dead."""

from collections.abc import Callable, Sequence
from functools import partial

from fedorbit.errors import InputError, RunError
from fedorbit.faults.schedule import ActiveFault, FaultSchedule
from fedorbit.faults.settings import Fault
from fedorbit.transport.api import Parcel
from fedorbit.transport.node_pb2 import Header

from ..clusters.cluster import Cluster
from ..records.totals import Accident
from ..records.writer import RunFolder
from .checkpoint import Checkpoint, Commit
from .experiment import Experiment
from .live_faults import take_requests


class Supervisor:
    def __init__(
        self,
        experiment: Experiment,
        cluster: Cluster,
        folder: RunFolder,
        say: Callable[[str], None],
    ) -> None:
        self._experiment, self._cluster, self._folder, self._say = experiment, cluster, folder, say
        self._checkpoint = Checkpoint(folder.path)
        self.schedule = FaultSchedule(experiment.scenario)
        self.accidents: list[Accident] = []
        """Those since the run was started or resumed."""
        self._faults_at_start = experiment.scenario.faults
        self._crashed: set[str] = set()
        self._away_since: dict[str, int] = {}

    def assemble(self, commit: Commit) -> None:
        """At launch, a node that is missing is a mistake and not an outage."""
        patience_s = max(self._cluster.start_timeout_s, self._grace_s)
        if absent := self._bring_back(self._experiment.nodes, commit, patience_s):
            raise RunError(next(iter(absent.values())))

    def prepare_round(self, commit: Commit) -> list[ActiveFault]:
        round_index = commit.totals.rounds_done
        take_requests(self._folder.path, round_index, self._add_live)
        self._look_for_the_absent(round_index)
        while True:
            strikes = self.schedule.strikes(round_index)
            crashed = {s.target for s in strikes if s.fault.kind == "crash"}
            crashed &= set(self._experiment.nodes)
            self._cluster.crash(sorted(crashed - self._crashed - self._away_since.keys()))
            self._crashed = crashed
            unwanted = crashed | self._cluster.briefed
            if not (wanted := [name for name in self._experiment.nodes if name not in unwanted]):
                return strikes
            if absent := self._bring_back(wanted, commit, self._grace_s):
                reason = next(iter(absent.values()))
                if not self._cluster.briefed:
                    raise RunError(
                        f"no node answers, so the fault may lie here: {reason}; mend that, and go"
                        " on with `fedorbit resume`"
                    )
                self._say(f"{reason}; going on without {_listed([*absent])}")
                self._away_since |= dict.fromkeys(absent, round_index)
                self._write_absences(round_index)

    def dismiss(self, commit: Commit) -> None:
        """Brings back nodes that are down at the end, so that metrics add up to the ledger."""
        gone = self._cluster.briefed | self._away_since.keys()
        wanted = [name for name in self._experiment.nodes if name not in gone]
        if wanted and self._cluster.directory:
            self._bring_back(wanted, commit, self._grace_s)

    @property
    def _grace_s(self) -> float:
        return self._experiment.scenario.recovery.grace_s

    def _start_processes(self, names: Sequence[str], patience_s: float) -> dict[str, str]:
        before = dict(self._cluster.directory)
        try:
            return self._cluster.start_processes(names, patience_s)
        finally:
            if self._cluster.directory != before:
                self._folder.write_directory(self._cluster.directory)

    def _bring_back(
        self, names: Sequence[str], commit: Commit, patience_s: float
    ) -> dict[str, str]:
        """Returns those that stayed away, with the reason."""
        cluster, round_index = self._cluster, commit.totals.rounds_done
        absent = self._start_processes(names, patience_s)
        for process in cluster.take_restarts():
            self._say(f"{process} was restarted; going on from round {round_index}")
            self.accidents.append(Accident(round=round_index, node=process))

        def restore(name: str) -> None:
            node, saved = cluster.node(name), commit.nodes[name]
            for part, stored in saved.parts.items():
                node.restore(Parcel(Header(part=part), self._checkpoint.read(stored)))
            node.restore(Parcel(Header(notes=saved.notes)))

        present = [name for name in names if name not in absent]
        cluster.brief(present)
        cluster.each([name for name in present if name in commit.nodes], restore)
        return absent

    def _look_for_the_absent(self, round_index: int) -> None:
        if not self._away_since:
            return
        still_away = self._start_processes(list(self._away_since), patience_s=0)
        self._cluster.take_restarts()
        if back := [name for name in self._away_since if name not in still_away]:
            self._say(f"{_listed(back)} came back in round {round_index}")
            self._away_since = {name: self._away_since[name] for name in still_away}
            # The others' connections to them may be broken without knowing it.
            self._cluster.abandon_attempt()
        self._write_absences(round_index)

    def _write_absences(self, round_index: int) -> None:
        """Each covers the rounds so far and no more, so the scenario is true at every commit."""
        crash = partial(Fault, kind="crash", origin="absence")
        current = {
            (name, first): crash(target=name, round=first, rounds=round_index + 1 - first)
            for name, first in self._away_since.items()
        }
        # In place, since the order of faults is that of their rows.
        faults = [
            current.pop((fault.target, fault.round), fault) if fault.origin == "absence" else fault
            for fault in self._experiment.scenario.faults
        ]
        faults += current.values()
        try:
            self._set_faults(faults)
        except InputError as error:
            raise RunError(f"{error}, so no more absences fit; resume once all are back") from error

    def _add_live(self, fault: Fault) -> None:
        # The request outlives a crash that comes just after it was written into the scenario.
        if fault not in self._faults_at_start:
            self._set_faults([*self._experiment.scenario.faults, fault])
            self._say(f"Live fault: {fault.kind} on {fault.target} from round {fault.round}")

    def _set_faults(self, faults: list[Fault]) -> None:
        scenario = self._experiment.scenario.model_copy(update={"faults": faults})
        self.schedule = FaultSchedule(scenario)
        self._experiment.scenario = scenario
        self._folder.write_scenario(self._experiment)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 6 else f"{names[0]} and {len(names) - 1} more"
