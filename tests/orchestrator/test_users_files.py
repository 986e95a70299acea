"""No command replaces or removes a file of the user's, whatever its name."""

import json
import shutil

import pytest

from fedorbit.data.prepare import prepare_dataset
from fedorbit.data.settings import DataSettings
from fedorbit.errors import InputError
from fedorbit.orchestrator.api import resume, run
from fedorbit.orchestrator.cli import app
from fedorbit.orchestrator.records.ownership import is_run, is_sweep
from fedorbit.orchestrator.records.writer import RunFolder
from support import REPOSITORY, SMALL_FLEET, TINY, assert_same_run

SHORT = TINY | SMALL_FLEET | {"rounds": 2}
LOOK_ALIKES = [
    *("rounds.jsonl", "transfers.csv", "contacts.csv", "partition.csv", "nodes.json"),
    *("models/ground.safetensors", "models/mine.safetensors", "checkpoint/epoch-3.pt"),
    *("checkpoint/ground.state.0", "inbox/mail.json", "plugins/strategy/mine.py"),
    *("cells/0123456789abcdef/summary.json", "results.csv", "table.md", "table.tex"),
    *("report.html", "comparison.html", "history.om", "map.pdf", "plan.html"),
    *("compose.yaml", "deploy/prometheus/rules.yml", "fedorbit.yaml", "credentials.yaml"),
    *("secret", ".gitignore", ".lock", ".report.html.draft", ".scenario.yaml.draft"),
]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def add_files(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"my own {name}")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return run("demo", SHORT, out=tmp_path_factory.mktemp("run"), in_process=True).folder


@pytest.fixture(params=["with a summary", "without a summary"])
def mine(request, tmp_path, monkeypatch):
    add_files(folder := tmp_path / "mine", LOOK_ALIKES)
    (folder / "scenario.yaml").write_text("rounds: 1\ndata: {image_size: 16}\n")
    (folder / "sweep.yaml").write_text(json.dumps({"set": SHORT}))
    (folder / "sweep.json").write_text('{"format_version": 2}\n')
    if request.param == "with a summary":
        summary = {"format_version": 2, "status": "finished", "rounds_done": 1}
        (folder / "summary.json").write_text(json.dumps(summary))
        (folder / "checkpoint/commit.json").write_text('{"inputs": {}}')
    monkeypatch.chdir(folder)
    monkeypatch.setattr("fedorbit.orchestrator.engine.live_faults._START_S", 0)
    return folder


@pytest.mark.parametrize(
    "command",
    [
        "run scenario.yaml --out . --in-process",
        "run scenario.yaml --out models",
        "resume . --in-process",
        "resume . --set rounds=2",
        "fault . crash relay-0",
        "sweep sweep.yaml --out .",
        "sweep sweep.yaml --out cells",
        "sweep sweep.yaml --out . --scheduler none://",
        "report .",
        "report . --force",
        "report RUN --out report.html",
        "report RUN --out new.html --figures .",
        "report RUN OLD",
        "export .",
        "export . --force",
        "export RUN --out history.om",
        "contacts scenario.yaml --plot plan.html",
        "deploy compose --out . --checkout CLONE",
        "deploy kubernetes --out . --image fedorbit:1",
        "deploy credentials --out .",
    ],
)
def test_a_folder_of_the_users_is_left_as_it_was(mine, finished, command):
    paths = {"RUN": finished, "OLD": REPOSITORY / "tests/formats/run-v1", "CLONE": REPOSITORY}
    before = contents(mine)
    with pytest.raises(InputError):
        app([str(paths.get(word, word)) for word in command.split()], standalone_mode=False)
    assert contents(mine) == before


def test_resume_says_how_to_run_a_hand_written_scenario(mine):
    with pytest.raises(InputError, match=r"not a run's folder.*`fedorbit run .*scenario.yaml`"):
        resume(mine)


def test_a_folder_with_only_the_users_lock_is_not_empty(tmp_path):
    add_files(tmp_path, [".lock"])
    with pytest.raises(InputError, match="not an empty folder"):
        run(out=tmp_path)


def test_a_link_that_leads_nowhere_is_not_replaced(finished, tmp_path):
    (link := tmp_path / "page.html").symlink_to("unmounted/page.html")
    with pytest.raises(InputError, match="not a plain file"):
        app(["report", str(finished), "--out", str(link)], standalone_mode=False)
    assert link.is_symlink()


def test_the_users_files_in_a_runs_folder_survive_a_resume(finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "run")
    names = ["notes.md", "inbox/mail.json", "prometheus/mine.yml", "plugins/strategy/draft.py"]
    names += [f"models/{name}.safetensors" for name in ("tuned", "orbit-0-best", "orbit-2")]
    names += [f"checkpoint/{name}" for name in ("epoch.3", "old/commit.json", "commit.json.bak")]
    names += ["checkpoint/ground.backup.1", "checkpoint/mine.pack"]
    add_files(folder, names)
    assert len(resume(folder, {"rounds": 3}, in_process=True).rounds) == 3
    assert [(folder / name).read_text() for name in names] == [f"my own {n}" for n in names]


@pytest.mark.parametrize("step", ["write_scenario", "begin_tables"])
def test_a_run_killed_before_its_first_commit_has_a_cure(finished, tmp_path, monkeypatch, step):
    def killed(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunFolder, step, killed)
        run("demo", SHORT, out=tmp_path, in_process=True)
    if step == "write_scenario":
        with pytest.raises(InputError, match="start it again with `fedorbit run`"):
            resume(tmp_path, in_process=True)
        run("demo", SHORT, out=tmp_path, in_process=True)
    else:
        resume(tmp_path, in_process=True)
    assert_same_run(finished, tmp_path)


@pytest.mark.parametrize("name", ["run-v1", "run-v2"])
def test_folders_of_earlier_formats_are_recognised(tmp_path, name):
    (tmp_path / "sweep.json").write_text('{"format_version": 2}\n')
    assert not is_sweep(tmp_path)
    cell = shutil.copytree(REPOSITORY / "tests/formats" / name, tmp_path / "cells/0123456789abcdef")
    assert is_run(cell) and is_sweep(tmp_path)


def test_a_cache_in_the_users_folder_leaves_their_files(tmp_path, monkeypatch):
    names = [f"{purpose}/mine/notes.txt" for purpose in ("staging", "datasets", "sources", "locks")]
    add_files(tmp_path, [*names, "staging/notes.txt", "locks/mine.lock"])
    before = contents(tmp_path)
    monkeypatch.setenv("FEDORBIT_CACHE", str(tmp_path))
    prepare_dataset(DataSettings(image_size=8, options={"samples": 40}))
    assert before.items() <= contents(tmp_path).items()
