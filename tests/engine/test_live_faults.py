"""Faults that are sent into a running run."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from engine.scripts import A, B, contact, ledger, send, train
from engine.simulation import Run, without_overheads

from fedorbit.errors import InputError
from fedorbit.orchestrator.api import run
from fedorbit.orchestrator.engine.live_faults import inject
from fedorbit.orchestrator.engine.observer import Observer
from fedorbit.orchestrator.records.writer import INBOX
from support import assert_same_run, wait_for

PLAN = [contact(A, B)]
SCRIPT = send(A, B, 200, 400), train(B, 100)
KEYS = {"compute.least_training_s": 300}


class Injector(Observer):
    """Holds the run after its first round, until the request lies in its folder."""

    def __init__(self, pool, *fault):
        self.pool, self.fault = pool, fault

    def launched(self, scenario, folder, processes):
        self.folder = folder

    def committed(self, record):
        if record.round == 0:
            self.answer = self.pool.submit(inject, self.folder, *self.fault, print)
            wait_for(lambda: self.answer.done() or any((self.folder / INBOX).glob("*.json")))


def rerun(folder, out, **options):
    with without_overheads():
        return Run(run(folder / "scenario.yaml", out=out, in_process=True, **options))


@pytest.mark.parametrize(
    ("keys", "back_s"), [({}, 500), ({"duration_s": 45}, 295), ({"rate": 1, "rounds": 1}, None)]
)
def test_a_live_fault_strikes_work_under_way_and_replays(scripted, tmp_path, keys, back_s):
    calm = scripted(PLAN, *SCRIPT, **KEYS)
    with ThreadPoolExecutor() as pool:
        injector = Injector(pool, "crash", B, keys)
        struck = rerun(calm.folder, tmp_path / "struck", observer=injector)
    assert injector.answer.result().round == 1
    rest = [(back_s, back_s + 350, 350)] if back_s else []
    assert [row[1:] for row in ledger(struck)] == [(200, 250, 50), *rest]
    assert struck.times_s("training_lost") == [250]
    assert {row.origin for row in struck.rows("faults")} == {"live"}
    assert_same_run(struck.folder, rerun(struck.folder, tmp_path / "again").folder)


@pytest.mark.parametrize(
    ("target", "keys", "message"),
    [
        (B, {"at_s": 5}, "a live fault starts at the next round"),
        ("sat-9-9", {}, "is no node, plane or station"),
        (B, {}, "nothing is running in"),
    ],
)
def test_a_live_fault_that_cannot_act_is_refused(scripted, target, keys, message):
    with pytest.raises(InputError, match=message):
        inject(scripted(PLAN).folder, "crash", target, keys, print)
