import shutil
import subprocess
from collections import Counter

import pytest

from fedorbit.data.prepare import prepare_dataset
from fedorbit.errors import InputError
from fedorbit.faults.settings import OWN_KEYS
from fedorbit.orchestrator.api import open_run, resume, run
from fedorbit.orchestrator.engine.observer import Observer
from fedorbit.scenario.loading import load_scenario
from support import (
    ALWAYS_IN_VIEW,
    FEDORBIT,
    REPOSITORY,
    SMALL_FLEET,
    TINY,
    as_options,
    assert_same_run,
    check_ledger,
    read_nodes,
    read_summary,
    read_table,
    scrape,
)

SMALL = TINY | SMALL_FLEET | ALWAYS_IN_VIEW | {"evaluation.last_rounds": 2, "rounds": 4}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    shutil.copy(REPOSITORY / "examples/fedavgm.py", folder)
    # Every kind with its defaults, which must read back from scenario.yaml as they were.
    faults = [{"kind": kind, "target": "sat-0-1"} for kind in OWN_KEYS]
    own = {"strategy.name": folder / "fedavgm.py", "faults": faults}
    return run("demo", SMALL | own, out=folder / "run", in_process=True).folder


@pytest.fixture
def finished(original, tmp_path):
    return shutil.copytree(original, tmp_path / "moved")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class BytesSeen(Observer):
    def launched(self, scenario, folder, processes):
        self.urls = [entry["metrics_url"] for entry in read_nodes(folder).values()]

    def committed(self, record):
        self.by_link = scrape(self.urls, "link_bytes_total", "src", "dst", "link")


def test_six_rounds_extended_to_twelve_are_the_twelve_round_run(run_tiny):
    short, long = (run_tiny(SMALL | {"rounds": rounds}) for rounds in (6, 12))
    extended = resume(short.folder, {"rounds": 12}, processes=2, observer=(seen := BytesSeen()))
    for key in (
        "model_hash",
        "accuracy",
        "bytes",
        "samples_trained",
        "visible_rounds",
        "accidents",
    ):
        assert extended.summary[key] == long.summary[key]
    assert read_table(short.folder, "transfers") == read_table(long.folder, "transfers")
    ledger = Counter()
    for row in check_ledger(short.folder):
        ledger[row["src"], row["dst"], row["link"]] += int(row["bytes"])
    assert seen.by_link == ledger


def test_the_checkpoint_does_not_grow_with_the_rounds(run_tiny):
    folder = run_tiny(SMALL | {"strategy.name": "fedavg", "rounds": 20}).folder
    model_bytes = (folder / "models/ground.safetensors").stat().st_size
    packs = [path.stat().st_size for path in folder.glob("checkpoint/*.pack")]
    # The first weights, the ground's, and each plane's own, download and upload; at most twice.
    assert 3 * model_bytes < sum(packs) < 2 * 8 * 1.01 * model_bytes


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"seed": 1}, "seed is 1, not 0 as when the run began"),
        ({"links.isl.rate_mbps": 5}, "links.isl.rate_mbps is 5.0, not 100.0"),
        ({"data.options": {"samples": 401}}, "data.path has other content"),
        ({"ground.stations.0.lat_deg": 1}, "ground.stations has other content"),
        ({"faults": []}, "faults has other content"),
        ({"rounds": 3}, "4 are done; ask for 4 or more"),
    ],
)
def test_changed_inputs_are_refused_and_nothing_is_touched(finished, overrides, message):
    before = contents(finished)
    with pytest.raises(InputError, match=message):
        resume(finished, {"rounds": 8} | overrides, in_process=True)
    assert contents(finished) == before


@pytest.mark.parametrize(
    ("pattern", "spoil", "message"),
    [
        ("plugins/strategy/*.py", lambda text: text + b"# edited\n", "strategy.name has other"),
        ("checkpoint/*.pack", lambda text: bytes(len(text)), "missing or damaged"),
        ("checkpoint/commit.json", lambda text: text[:100], "missing or damaged"),
        ("transfers.csv", lambda text: text[:200], "has lost rows"),
    ],
)
def test_changed_files_are_refused(finished, pattern, spoil, message):
    path = next(finished.glob(pattern))
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        resume(finished, {"rounds": 8}, in_process=True)


def test_resuming_a_finished_run_does_nothing(finished):
    before = contents(finished)
    assert resume(finished, in_process=True).summary["status"] == "finished"
    assert contents(finished) == before


@pytest.mark.parametrize("lost", ["summary.json", "report.html"])
def test_resuming_mends_what_a_crash_at_the_very_end_left_out(original, finished, lost):
    (finished / lost).write_text("") if lost == "summary.json" else (finished / lost).unlink()
    assert_same_run(original, resume(finished, in_process=True).folder)
    assert (finished / "report.html").stat().st_size


def test_a_run_killed_before_its_first_commit_starts_again(original, finished):
    for path in finished.iterdir():
        if path.name not in (".fedorbit-run", "scenario.yaml", "plugins"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert_same_run(original, resume(finished, in_process=True).folder)


def test_a_folder_of_format_1_opens_and_replays_but_has_no_checkpoint(tmp_path):
    old = shutil.copytree(REPOSITORY / "tests/formats/run-v1", tmp_path / "old")
    assert [line["round"] for line in open_run(old).rounds] == [0, 1, 2, 3]
    with pytest.raises(InputError, match="has no checkpoint"):
        resume(old, {"rounds": 8}, in_process=True)
    again = run(old / "scenario.yaml", out=tmp_path / "again", in_process=True).folder
    assert check_ledger(old) and check_ledger(again)
    for key in ("visible_rounds", "samples_trained"):
        assert read_summary(again)[key] == read_summary(old)[key]


def test_a_folder_of_format_2_is_extended(tmp_path):
    old = shutil.copytree(REPOSITORY / "tests/formats/run-v2", tmp_path / "old")
    committed = check_ledger(old)
    data = load_scenario(old / "scenario.yaml").data
    if prepare_dataset(data).digest != read_summary(old)["dataset_digest"]:
        pytest.skip("this processor generates other tiles than the one that wrote the folder")
    assert len(resume(old, {"rounds": 8}, in_process=True).rounds) == 8
    assert check_ledger(old)[: len(committed)] == committed
    # An upload was in flight, and goes on where it was.
    assert any(int(r["offset"]) for r in check_ledger(old) if r["round"] == "3")


@pytest.mark.slow
def test_a_full_disk_stops_the_run_with_a_folder_that_resumes(run_tiny, tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("needs a mount namespace, for a small file system")
    overrides = SMALL | {"rounds": 200, "strategy.name": "fedavg", "strategy.epochs": 1}
    script = 'mount -t tmpfs -o size=1m none disk && "$@" --out disk/run; status=$?'
    script += "; cp -r disk/run saved; exit $status"
    (tmp_path / "disk").mkdir()
    command = [*private, "sh", "-c", script, "sh", FEDORBIT, "run", *as_options(overrides)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "the disk under disk/run is full" in done.stderr and "Traceback" not in done.stderr
    summary = read_summary(tmp_path / "saved")
    assert summary["status"] == "failed" and 0 < summary["rounds_done"] < 200
    assert_same_run(resume(tmp_path / "saved", in_process=True).folder, run_tiny(overrides).folder)
