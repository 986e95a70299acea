"""Folders of each released format. One of 0.2.0 is stopped with work and transfers under way."""

import shutil

import pytest

from fedorbit.orchestrator.api import open_run, resume
from fedorbit.orchestrator.engine.checkpoint import Checkpoint
from fedorbit.scenario.loading import load_scenario
from support import REPOSITORY, assert_same_run, check_ledger, cli, read_table

STOPPED = REPOSITORY / "tests/formats/run-v2-in-flight"
ROUNDS = {"rounds": 14}


def stopped_copy(folder):
    return shutil.copytree(STOPPED, folder)


@pytest.fixture(scope="module")
def resumed(tmp_path_factory):
    return resume(stopped_copy(tmp_path_factory.mktemp("old") / "run"), ROUNDS, in_process=True)


def test_its_rows_stay_and_its_scenario_keeps_the_old_behaviour(resumed):
    for name in ("transfers.csv", "links.csv", "merges.csv", "rounds.jsonl"):
        assert (resumed.folder / name).read_bytes().startswith((STOPPED / name).read_bytes())
    assert (resumed.summary["format_version"], resumed.summary["migrated_at_round"]) == (3, 6)
    scenario = load_scenario(resumed.folder / "scenario.yaml")
    assert (scenario.pacing, scenario.compute.least_training_s) == ("rounds", 0)
    assert scenario.evaluation.convention == "paper"


@pytest.mark.parametrize(
    ("transfer_id", "arrived_bytes", "size_bytes"),
    [
        ("relay-0-r3-up-downlink", 95, 2844),
        ("relay-1-r4-up-downlink", 350, 2844),
        ("relay-1-r5-down-uplink", 562, 2684),
    ],
)
def test_transfers_go_on_where_they_were(resumed, transfer_id, arrived_bytes, size_bytes):
    rows = [row for row in check_ledger(resumed.folder) if row["transfer_id"] == transfer_id]
    assert min(int(row["offset"]) for row in rows if int(row["round"]) >= 6) == arrived_bytes
    assert sum(int(row["bytes"]) for row in rows) == size_bytes
    assert rows[-1]["outcome"] == "delivered"


def test_uploads_in_flight_are_merged_and_work_done_ahead_ends_at_its_time(resumed):
    merges = read_table(resumed.folder, "merges")
    merged = {(r["source"], r["trained_round"]) for r in merges if r["node"] == "ground"}
    assert merged >= {("relay-0", "3"), ("relay-1", "4")}
    sent = [r for r in read_table(resumed.folder, "events") if r["event"] == "sent"]
    uploads_s = [
        float(r["time_s"]) for r in sent if (r["node"], r["payload"]) == ("relay-0", "orbit_update")
    ]
    assert uploads_s[:2] == pytest.approx([1800, 1868.0018552])


@pytest.mark.slow
def test_processes_and_a_second_resume_give_the_same(resumed, tmp_path):
    folder = stopped_copy(tmp_path / "run")
    cli("resume", folder, "--set=rounds=7")
    assert_same_run(resumed.folder, resume(folder, ROUNDS, in_process=True).folder)


def test_a_migration_that_is_cut_off_is_done_again(resumed, tmp_path, monkeypatch):
    def cut_off(checkpoint, commit):
        raise KeyboardInterrupt

    folder = stopped_copy(tmp_path / "run")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "commit", cut_off)
        resume(folder, ROUNDS, in_process=True)
    assert len(open_run(folder).rounds) == 6
    assert_same_run(resumed.folder, resume(folder, ROUNDS, in_process=True).folder)


@pytest.mark.parametrize("name", sorted(path.name for path in STOPPED.parent.iterdir()))
def test_every_released_format_opens_reports_audits_and_exports(name, tmp_path):
    folder = shutil.copytree(STOPPED.parent / name, tmp_path / name)
    result = open_run(folder)
    assert len(result.rounds) == result.summary["rounds_done"] > 0
    assert check_ledger(folder)
    cli("report", folder)
    assert f"{result.accuracy['personal']:.1f}" in (folder / "report.html").read_text()
    cli("export", folder, "--out", tmp_path / "history.om")
    assert "fedorbit_link_bytes_total" in (tmp_path / "history.om").read_text()


def test_a_folder_of_format_3_goes_on_with_a_crash_and_transfers_under_way(tmp_path):
    folder = shutil.copytree(STOPPED.parent / "run-v3", tmp_path / "run")
    before = check_ledger(folder)
    assert len(resume(folder, ROUNDS, in_process=True).rounds) == 14
    after = check_ledger(folder)
    assert after[: len(before)] == before
    assert {r["transfer_id"] for r in before} & {r["transfer_id"] for r in after[len(before) :]}
