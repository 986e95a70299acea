"""Keeping the nodes' processes running, and writing live faults and absences into the scenario."""

from collections.abc import Callable, Sequence
from functools import partial

from fedorbit.errors import InputError, NodeLostError, RunError
from fedorbit.faults.schedule import FaultSchedule
from fedorbit.faults.settings import Fault

from ..clusters.cluster import Cluster
from ..records.totals import Accident
from ..records.writer import RunFolder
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
        self.accidents: list[Accident] = []
        """Those since the run was started or resumed."""
        self.away_since: dict[str, int] = {}
        self._faults_at_start = experiment.scenario.faults
        self._round = 0

    def launch(self, round_index: int) -> None:
        """At launch, a node that is missing is a mistake and not an outage."""
        self._round, patience_s = round_index, max(self._cluster.start_timeout_s, self._grace_s)
        if absent := self._start_processes(self._experiment.nodes, patience_s):
            raise RunError(next(iter(absent.values())))

    def prepare_round(self, round_index: int) -> None:
        self._round = round_index
        take_requests(self._folder.path, round_index, self._experiment.scenario, self._add_live)
        self._look_for_the_absent()

    def start_attempt(self, crashed: Sequence[str]) -> None:
        """Gets the process of every node running, but for those that a fault keeps down."""
        down = {*crashed, *self.away_since}
        wanted = [name for name in self._experiment.nodes if name not in down]
        if absent := self._start_processes(wanted, self._grace_s):
            if len(absent) == len(wanted):
                raise RunError(
                    f"no node answers, so the fault may lie here: {next(iter(absent.values()))};"
                    " mend that, and go on with `fedorbit resume`"
                )
            self._go_on_without(absent)

    def revive(self, names: Sequence[str]) -> None:
        """For nodes whose crash ends. If one stays away, the round is played again without it."""
        if absent := self._start_processes(names, self._grace_s):
            self._go_on_without(absent)
            raise NodeLostError(next(iter(absent.values())))

    def call_roll(self) -> None:
        """At the end: a node that had nothing to do may have died unnoticed."""
        self._start_processes(sorted(self._cluster.briefed), patience_s=0)

    @property
    def _grace_s(self) -> float:
        return self._experiment.scenario.recovery.grace_s

    def _start_processes(self, names: Sequence[str], patience_s: float) -> dict[str, str]:
        """Returns those that stayed away, with the reason."""
        before = dict(self._cluster.directory)
        try:
            return self._cluster.start_processes(names, patience_s)
        finally:
            if self._cluster.directory != before:
                self._folder.write_directory(self._cluster.directory)
            for process in self._cluster.take_restarts():
                if self.away_since.keys().isdisjoint(self._cluster.nodes_in(process)):
                    self._say(f"{process} was restarted; going on from round {self._round}")
                    self.accidents.append(Accident(round=self._round, node=process))

    def _go_on_without(self, absent: dict[str, str]) -> None:
        self._say(f"{next(iter(absent.values()))}; going on without {_listed([*absent])}")
        self.away_since |= dict.fromkeys(absent, self._round)
        self._write_absences()

    def _look_for_the_absent(self) -> None:
        # One that went away in this very round stays away for it, so that its fault has a length.
        if not (earlier := [n for n, first in self.away_since.items() if first < self._round]):
            return
        still_away = self._start_processes(earlier, patience_s=0)
        if back := [name for name in earlier if name not in still_away]:
            self._say(f"{_listed(back)} came back in round {self._round}")
            self._write_absences(until_round=self._round)
            self.away_since = {n: first for n, first in self.away_since.items() if n not in back}
            # The others' connections to them may be broken without knowing it.
            self._cluster.abandon_attempt()
        self._write_absences()

    def _write_absences(self, until_round: int | None = None) -> None:
        """Each covers the rounds so far and no more, so the scenario is true at every commit."""
        crash, stop = partial(Fault, kind="crash", origin="absence"), until_round or self._round + 1
        current = {
            (name, first): crash(target=name, round=first, rounds=stop - first)
            for name, first in self.away_since.items()
            if first < stop
        }
        # In place, since a fault's number is its place.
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
            self._say(f"Live fault: {fault.kind} on {fault.target} from round {self._round}")

    def _set_faults(self, faults: list[Fault]) -> None:
        scenario = self._experiment.scenario.model_copy(update={"faults": faults})
        FaultSchedule(scenario)
        self._experiment.check_faults(scenario)
        self._experiment.scenario = scenario
        self._folder.write_scenario(self._experiment)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 6 else f"{names[0]} and {len(names) - 1} more"
