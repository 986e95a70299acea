"""Nodes that stay away. Real hosts are cut off in test_hosts.py; here a script says who answers."""

from contextlib import closing

import pytest

from fedorbit.errors import NodeLostError, RunError
from fedorbit.orchestrator.api import resume, run
from fedorbit.orchestrator.clusters.cluster import InProcessCluster
from fedorbit.orchestrator.engine.observer import Observer
from fedorbit.orchestrator.engine.running import run_scenario
from fedorbit.scenario.loading import load_scenario
from support import ALWAYS_IN_VIEW, SMALL_FLEET, TINY, assert_same_run, read_summary, read_table

SMALL = TINY | SMALL_FLEET | ALWAYS_IN_VIEW | {"rounds": 8, "evaluation.every": 1}
SMALL |= {"strategy.name": "fedavg", "recovery.grace_s": 1}


class Patchy(InProcessCluster, Observer):
    def __init__(self, away, stop_in=None):
        super().__init__()
        self.away, self.stop_in, self.round = away, stop_in, 0

    def committed(self, record):
        self.round = record.round + 1

    def start_processes(self, names, patience_s):
        return {name: "cut off" for name in names if self.round in self.away.get(name, ())}

    def abandon_attempt(self):
        self.briefed.clear()
        self.attempt += "+"
        self.close()
        self.launch(self._experiment)

    def crash(self, names):
        return super().crash([name for name in names if name in self.briefed])

    def process(self, name):
        if self.start_processes([name], 0):
            raise NodeLostError(name)
        if self.round == self.stop_in:
            raise RunError("stopped")
        return super().process(name)


def run_with(cluster, out):
    with closing(cluster):
        return run_scenario(load_scenario("demo", SMALL), cluster, lambda: out, cluster)


@pytest.mark.parametrize("stop_in", [None, 4])
def test_overlapping_absences_replay_and_resume(tmp_path, stop_in):
    out, cluster = tmp_path / "run", Patchy({"sat-0-1": range(1, 5), "relay-1": [2, 3]}, stop_in)
    if stop_in:
        with pytest.raises(RunError, match="stopped"):
            run_with(cluster, out)
        resume(out, in_process=True)
    else:
        run_with(cluster, out)
    gone = [(int(row["round"]), row["target"][:3]) for row in read_table(out, "faults")]
    assert gone == [(1, "sat"), (2, "sat"), (2, "rel"), (3, "sat"), (3, "rel"), (4, "sat")]
    assert read_summary(out)["absent_nodes"] == ["relay-1", "sat-0-1"]
    assert_same_run(out, run(out / "scenario.yaml", out=tmp_path / "again", in_process=True).folder)


def test_a_run_that_reaches_nobody_stops_rather_than_plays_empty_rounds(run_tiny, tmp_path):
    nodes = ["ground", "relay-0", "relay-1", "sat-0-0", "sat-0-1", "sat-1-0", "sat-1-1"]
    with pytest.raises(RunError, match="no node answers"):
        run_with(Patchy(dict.fromkeys(nodes, range(3, 99))), tmp_path / "run")
    assert_same_run(resume(tmp_path / "run", in_process=True).folder, run_tiny(SMALL).folder)
