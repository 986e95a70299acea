import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import yaml

from fedorbit.errors import InputError
from fedorbit.orchestrator.api import resume
from fedorbit.orchestrator.engine.observer import Observer
from fedorbit.orchestrator.pages.groups import sweep_groups
from fedorbit.orchestrator.sweep.attempt import attempt
from fedorbit.orchestrator.sweep.cells import Cell, identify
from fedorbit.orchestrator.sweep.code import own_source_digest
from fedorbit.orchestrator.sweep.grid import PRESETS, SCOPES, TO_TARGET, load_grid
from fedorbit.orchestrator.sweep.running import run_sweep
from fedorbit.orchestrator.sweep.tables import (
    as_latex,
    as_markdown,
    differences,
    means,
    target_notes,
    tidy_csv,
)
from support import (
    FEDORBIT,
    REPOSITORY,
    SMALL_FLEET,
    TINY,
    cli,
    is_alive,
    read_summary,
    read_table,
    wait_for,
)


@pytest.fixture
def sweep_file(tmp_path):
    def write(**keys):
        path = tmp_path / "sweep.yaml"
        path.write_text(yaml.safe_dump({"set": TINY} | keys, sort_keys=False))
        return str(path)

    return write


def test_cells_are_ordinary_runs_and_finished_ones_are_skipped(sweep_file, tmp_path, run_tiny):
    out = tmp_path / "out"
    file = sweep_file(grid={"strategy.name": ["fedavg", "isolated"]}, seeds=[0, 1])
    assert (
        "2 cells: 0 finished already" in cli("sweep", file, "--out", out, "--set", "seed=1").stdout
    )
    kept = {path: path.stat().st_mtime_ns for path in out.glob("cells/*/summary.json")}
    assert "4 cells: 2 finished already, 2 to run" in cli("sweep", file, "--out", out).stdout
    assert kept == {path: path.stat().st_mtime_ns for path in kept}

    rows = read_table(out, "results")
    assert [(row["strategy.name"], row["seed"]) for row in rows] == [
        (name, seed) for name in ("fedavg", "isolated") for seed in "01"
    ]
    alone = run_tiny({"strategy.name": "fedavg", "seed": 1})
    assert rows[1]["model_hash"] == alone.summary["model_hash"]
    assert int(rows[1]["uplink_bytes"]) == alone.summary["bytes"]["uplink"]
    personal = [float(row["personal"]) for row in rows[:2]]
    figure = f"{statistics.mean(personal):.1f} ± {statistics.stdev(personal):.1f}"
    assert figure in (out / "table.md").read_text().splitlines()[2]
    assert figure.replace("±", r"$\pm$") in (out / "table.tex").read_text()


def test_failed_cells_do_not_lose_the_rest(sweep_file, tmp_path):
    for name, body in {"raises": "1 / 0", "dies": "os._exit(7)"}.items():
        (tmp_path / f"{name}.py").write_text(
            "import os\nfrom fedorbit.strategies.fedavg import FedAvg\n"
            f"class Mine(FedAvg):\n    def plan(self, now): {body}\n"
        )
    cases = {
        "raises": {"strategy.name": "raises.py"},
        "dies": {"strategy.name": "dies.py"},
        "no data": {"data": {"name": "folder", "path": "gone"}},
        "no ring": {"links.isl.model": "line_of_sight"},
        "sound": None,
    }
    failed = cli("sweep", sweep_file(grid={"case": cases}), "--out", tmp_path / "out", status=1)
    assert "4 of 5 cells failed" in failed.stderr
    rows = read_table(tmp_path / "out", "results")
    assert [row["status"] for row in rows] == ["failed"] * 4 + ["finished"]
    for row, cause in zip(
        rows, ["ZeroDivisionError", "status 7", "gone", "per_plane"], strict=False
    ):
        assert cause in row["error"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_a_stopped_sweep_leaves_no_process_and_goes_on(sweep_file, tmp_path, how):
    out = tmp_path / "out"
    command = ["sweep", sweep_file(grid={"rounds": [1, 5000]}), "--out", out, "--jobs", "1"]
    with subprocess.Popen([FEDORBIT, *map(str, command)]) as sweep:
        wait_for(lambda: len(list(out.glob("cells/*/summary.json"))) == 2)
        assert "another sweep" in cli(*command, status=2).stderr
        family = psutil.Process(sweep.pid).children(recursive=True)
        sweep.send_signal(how)
    wait_for(lambda: not any(map(is_alive, family)), timeout_s=20)
    assert "2 cells: 1 finished already, 1 to run" in cli(*command, "--set=rounds=[1, 2]").stdout


@pytest.mark.slow
def test_an_interrupted_cell_resumes_or_else_starts_afresh(sweep_file, tmp_path):
    out, flag = tmp_path / "out", tmp_path / "die"
    (tmp_path / "mine.py").write_text(
        "import os\nfrom fedorbit.strategies.isolated import Isolated\n"
        "class Mine(Isolated):\n    def plan(self, now):\n"
        f"        if now.round == 3 and os.path.exists({str(flag)!r}): os._exit(9)\n"
        "        return super().plan(now)\n"
    )
    # Twins but for a key that has no effect without a ground link.
    file = sweep_file(set=TINY | {"strategy.name": "mine.py"}, grid={"links.uplink_mbps": [1, 2]})
    flag.touch()
    cli("sweep", file, "--out", out, status=1)
    flag.unlink()
    folders = list(out.glob("cells/*"))
    (folders[1] / "checkpoint/commit.json").write_text("spoilt")
    cli("sweep", file, "--out", out)
    assert (folders[1] / "checkpoint/commit.json").read_text() == "spoilt"
    resumed, afresh = map(read_summary, [folders[0], f"{folders[1]}-2"])
    assert resumed["accidents"] == [{"round": 3, "node": "orchestrator"}]
    assert (afresh["accidents"], afresh["model_hash"]) == ([], resumed["model_hash"])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_an_extended_cell_is_kept_and_the_table_has_the_cells_own_result(sweep_file, tmp_path):
    out, file = tmp_path / "out", sweep_file(set=TINY | SMALL_FLEET | {"rounds": 2})
    cli("sweep", file, "--out", out)
    (own,) = read_table(out, "results")
    extended = resume(out / own["folder"], {"rounds": 4}, in_process=True).folder
    before = contents(extended)
    with pytest.raises(InputError, match="has been extended since the sweep; run the sweep again"):
        sweep_groups(out)
    assert "0 finished already" in cli("sweep", file, "--out", out).stdout
    (again,) = read_table(out, "results")
    assert again == own | {"folder": f"{own['folder']}-2", "wall_s": again["wall_s"]}
    assert contents(extended) == before
    assert "1 finished already" in cli("sweep", file, "--out", out).stdout
    assert sweep_groups(out)[0][0].folders == [out / again["folder"]]


class Interrupting(Observer):
    def committed(self, outcome):
        raise KeyboardInterrupt


@pytest.mark.parametrize("change", ["half extended", "damaged", "given a fault", "the user's"])
def test_a_cells_folder_that_cannot_give_its_result_is_kept(sweep_file, tmp_path, change):
    file = sweep_file(set=TINY | SMALL_FLEET | {"rounds": 2})
    (cell,) = identify(load_grid(file, {}).points, print)
    first = tmp_path / cell.job.folder
    assert attempt(lambda: cell.job.scenario, first, 1, "cpu") == ""
    own_hash = read_summary(first)["model_hash"]
    if change == "half extended":
        with pytest.raises(KeyboardInterrupt):
            resume(first, {"rounds": 9}, in_process=True, observer=Interrupting())
    elif change == "damaged":
        (first / "summary.json").write_text("")
        (first / "checkpoint/commit.json").write_text("spoilt")
    elif change == "given a fault":
        keys = yaml.safe_load((first / "scenario.yaml").read_text())
        keys["faults"] = [{"kind": "crash", "target": "sat-0-0", "round": 1, "origin": "live"}]
        (first / "scenario.yaml").write_text(yaml.safe_dump(keys))
    else:
        shutil.rmtree(first)
        first.mkdir()
        (first / "scenario.yaml").write_text("rounds: 2")
    before = contents(first)
    cell.look_for_result(tmp_path)
    assert cell.status == "pending"
    assert attempt(lambda: cell.job.scenario, first, 1, "cpu") == ""
    cell.look_for_result(tmp_path)
    assert (cell.folder.name, cell.summary["model_hash"]) == (f"{first.name}-2", own_hash)
    assert contents(first) == before


@pytest.mark.slow
def test_a_cell_is_never_filed_under_a_module_that_it_did_not_run(sweep_file, tmp_path):
    (helper := tmp_path / "my_rates.py").write_text("EPOCHS = 1")
    (tmp_path / "mine.py").write_text(
        "from pathlib import Path\nfrom fedorbit.strategies.base import Plan, Strategy\n"
        "class Mine(Strategy):\n    def plan(self, now):\n        import my_rates\n"
        f"        Path({str(helper)!r}).write_text('EPOCHS = 1 + 1')\n"
        "        return Plan(my_rates.EPOCHS)\n"
    )
    file = sweep_file(set=TINY | {"strategy.name": "mine.py", "rounds": 1}, seeds=[0, 1])
    out, environment = tmp_path / "out", os.environ | {"PYTHONPATH": str(tmp_path)}
    cli("sweep", file, "--out", out, "--jobs=1", env=environment, status=1)
    first, second = read_table(out, "results")
    assert first["samples_trained"] == "320"
    assert "the module my_rates is not as the sweep found it" in second["error"]
    assert "0 finished already" in cli("sweep", file, "--out", out, env=environment).stdout
    assert [row["samples_trained"] for row in read_table(out, "results")] == ["640"] * 2


def test_fedorbits_source_counts_by_content_wherever_it_is_installed(tmp_path):
    shutil.copytree(REPOSITORY / "src/fedorbit", tmp_path / "fedorbit")
    for part in ("orchestrator", "services"):
        shutil.copytree(REPOSITORY / part, tmp_path / "fedorbit" / part)
    program = "from fedorbit.orchestrator.sweep.code import *; print(own_source_digest(), end='')"
    command = [sys.executable, "-c", program]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == own_source_digest()
    with (tmp_path / "fedorbit/strategies/fedavg.py").open("a") as file:
        file.write("EDITED = True\n")
    assert subprocess.check_output(command, cwd=tmp_path, text=True) != own_source_digest()


def test_a_key_follows_the_contents_of_files_and_the_version(sweep_file, tmp_path, monkeypatch):
    def key(data="a.npz", strategy="a.py", device="cpu", **more):
        chosen = {"data": {"name": str(REPOSITORY / "examples/npz_data.py"), "path": data}}
        file = sweep_file(set=chosen | {"strategy.name": strategy} | more)
        (cell,) = identify(load_grid(file, {}).points, print, device)
        assert cell.job, cell.error
        return cell.job.folder

    def write_data(name, shade):
        np.savez(
            tmp_path / name, images=np.full((4, 16, 16, 3), shade, np.uint8), labels=[0, 1] * 2
        )

    for name in "ab":
        write_data(f"{name}.npz", 1)
        shutil.copy(REPOSITORY / "examples/fedavgm.py", tmp_path / f"{name}.py")
    keys = [key()]
    assert key("b.npz", "b.py") == key(rounds=60) == keys[0]
    keys += [key(rounds=61), key(device="cuda")]
    write_data("a.npz", 2)
    keys.append(key())
    (tmp_path / "a.py").write_text((tmp_path / "b.py").read_text().replace("last_moves", "past"))
    keys.append(key())
    monkeypatch.setattr("fedorbit.orchestrator.sweep.cells.own_source_digest", lambda: "edited")
    keys.append(key())
    monkeypatch.setattr("fedorbit.orchestrator.sweep.cells.version", lambda _: "99")
    assert len({*keys, key()}) == 7


def finished(point, percent, **keys):
    sizes = {"isl": 4e9, "uplink": 1e6, "downlink": 2e6, "backhaul": 0}
    summary = {"accuracy": dict.fromkeys(SCOPES, percent), "samples_trained": 2.5e6, "bytes": sizes}
    summary |= {"merged_updates": 9, "dropped_updates": {}, "to_target": None, "pacing": "arrivals"}
    return Cell(point, summary=summary | keys)


def test_tables_give_means_references_and_paired_differences(sweep_file):
    file = sweep_file(
        grid={"round_s": [1, 2, 3]},
        seeds=[0, 1, 2],
        baseline={"round_s": 1},
        reference={"name": "them", "figures": [{"round_s": 2, "personal": 55}]},
    )
    grid = load_grid(file, {})
    # With three seeds the interval is 4.303 · deviation / √3, which is 2.48 for a deviation of 1.
    percents = [10, 20, 30, 11.5, 22.5, 33.5, 11.4, 22.4, 33.4]
    cells = list(map(finished, grid.points, percents))
    head, _, row, _ = means(grid, cells)
    assert dict(zip(head, row, strict=True)) == dict.fromkeys(SCOPES, "22.5 ± 11.0") | {
        "round_s": "2",
        "seeds": "3",
        "them: personal": "55.0",
        "samples, M": "2.5",
        "radio, MB": "3",
        "backhaul, MB": "0",
        "ISL, MB": "4,000",
    }
    assert [line[2] for line in differences(grid, cells)[1:]] == ["+2.5 ± 1.0 †", "+2.4 ± 1.0"]
    cells[0].summary = None
    assert differences(grid, cells)[1][1:3] == ["2", "+3.0 ± 0.7"]


def by_column(lines):
    return [dict(zip(lines[0], line, strict=True)) for line in lines[1:]]


def test_no_seed_that_misses_the_target_is_averaged_away(sweep_file):
    seeking = {"evaluation.target": {"general": 70}}
    cases = {"all": seeking, "one misses": seeking, "one fails": seeking, "no target": {}}
    grid = load_grid(sweep_file(grid={"case": cases}, seeds=[0, 1]), {})
    quick = {"time_s": 600, "bytes": 2e6, "samples_trained": 1e6}
    slow = {"time_s": 1800, "bytes": 6e6, "samples_trained": 3e6}
    reached = [quick, slow, quick, None, quick, None, None, None]
    cells = [finished(p, 70, to_target=r) for p, r in zip(grid.points, reached, strict=True)]
    cells[5] = Cell(grid.points[5], error="diverged")
    assert [line[-4:] for line in means(grid, cells)] == [
        ["reached target", "to target, min", "to target, MB", "to target, M samples"],
        ["2 of 2", "20 ± 14.1", "4 ± 2.83", "2 ± 1.41"],
        ["1 of 2", "", "", ""],
        ["1 of 2", "", "", ""],
        ["", "", "", ""],
    ]
    assert not any("pace" in note for note in target_notes(cells))
    cells[0].summary["pacing"] = "rounds"
    assert "Rounds set the pace in 1 of 5 runs" in target_notes(cells)[-1]
    assert target_notes(cells[6:]) == []


def test_tables_show_an_untrained_ground_and_dropped_updates(sweep_file):
    file = sweep_file(grid={"round_s": [1, 2, 3]}, seeds=[0, 1], baseline={"round_s": 1})
    grid = load_grid(file, {})
    cells = [finished(point, 10 + at) for at, point in enumerate(grid.points)]
    for cell in cells[2:5]:
        cell.summary["accuracy"]["ground"] = None
    cells[0].summary |= {"merged_updates": 2, "dropped_updates": {"input_not_finite": 6}}
    rows = by_column(means(grid, cells))
    assert [row["ground"] for row in rows] == ["10.5 ± 0.7", "untrained", "untrained in 1"]
    assert [row["updates dropped, %"] for row in rows] == ["37.5", "0", "0"]
    changes = [(row["Δ general"], row["Δ ground"]) for row in by_column(differences(grid, cells))]
    assert changes == [("+2.0 ± 0.0 †", ""), ("+4.0 ± 0.0 †", "")]


@pytest.mark.slow
def test_a_cell_that_stops_at_its_target_is_finished(sweep_file, tmp_path):
    keys = TINY | SMALL_FLEET | {"rounds": 3, "evaluation.stop_at_target": True}
    file = sweep_file(set=keys, grid={"evaluation.target": [{"general": 2}, {"general": 100}]})
    cli("sweep", file, "--out", out := tmp_path / "out")
    reached, missed = read_table(out, "results")
    summary = read_summary(out / reached["folder"])
    assert (reached["status"], missed["status"], summary["rounds_done"]) == (*["finished"] * 2, 1)
    ledger = read_table(out / reached["folder"], "transfers")
    sent = sum(int(row["bytes"]) for row in ledger if row["link"] != "onboard")
    assert [float(reached[key]) for key in TO_TARGET] == [300, sent, summary["samples_trained"]]
    assert [missed[key] for key in TO_TARGET] == [""] * 3
    assert "Rounds set the pace in 2 of 2 runs" in (out / "table.md").read_text()
    assert "2 finished already, 0 to run" in cli("sweep", file, "--out", out).stdout


@pytest.mark.slow
def test_a_hung_cell_fails_and_the_sweep_goes_on(sweep_file, tmp_path):
    (tmp_path / "hangs.py").write_text(
        "import time\nfrom fedorbit.strategies.isolated import Isolated\n"
        "class Hangs(Isolated):\n    def plan(self, now):\n"
        "        while now.round == 1: time.sleep(1)\n        return super().plan(now)\n"
    )
    cases = {"hangs": {"strategy.name": "hangs.py", "recovery.stall_s": 3}, "sound": None}
    file = sweep_file(set=TINY | SMALL_FLEET | {"rounds": 2}, grid={"case": cases})
    failed = cli("sweep", file, "--out", tmp_path / "out", "--jobs=1", status=1)
    assert "1 of 2 cells failed" in failed.stderr
    hung, sound = read_table(tmp_path / "out", "results")
    assert (hung["status"], sound["status"]) == ("failed", "finished")
    assert all(words in hung["error"] for words in ("hangs.py", "recovery.stall_s", "round 1"))


def test_users_text_stays_text(sweep_file):
    grid = load_grid(sweep_file(grid={"=a": {r"=1|<b>\input{x}_%": None}}), {})
    cells = [Cell(grid.points[0])]
    assert [line[:3] for line in tidy_csv(grid, cells).splitlines()] == ["'=a", "'=1"]
    assert r"=1\|\<b\>\\input{x}\_%" in as_markdown(means(grid, cells))
    assert r"=1$|$$<$b$>$\textbackslash{}input\{x\}\_\%" in as_latex(means(grid, cells), 1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"grids": {}}, "did you mean grid?"),
        ({"grid": {"round": [1]}}, "did you mean rounds?"),
        ({"grid": {"data.alfa": [1]}}, "did you mean alpha? (in the cell 1)"),
        ({"rounds": 3}, "put scenario keys under `set`"),
        ({"baseline": "fedavg"}, "should hold keys"),
        ({"grid": {"rounds": 5}}, "grid.rounds: give a list"),
        ({"grid": {"rounds": []}}, "grid.rounds: give a list"),
        ({"grid": {"strategy": {"name": ["fedavg"]}}}, "grid.strategy: give a list"),
        ({"seeds": [1, 1]}, "listed twice"),
        ({"seeds": [1], "grid": {"seed": [2]}}, "keep one"),
        ({"seeds": [1, 2], "grid": {"case": {"a": {"seed": 3}}}}, "only under `seeds`"),
        ({"grid": {"status": {"a": None}}}, "is a column of the results"),
        ({"grid": {"rounds": [1]}, "baseline": {"rounds": 2}}, "baseline: rounds has no '2'"),
        ({"grid": {"rounds": [*range(200)]}, "seeds": [*range(200)]}, "40,000 cells"),
        ({"scenario": "gone.yaml"}, "neither a file nor a preset"),
    ],
)
def test_a_bad_sweep_names_its_cause(sweep_file, keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_grid(sweep_file(**keys), {})


def test_an_unknown_device_is_refused_before_any_work(sweep_file, tmp_path):
    with pytest.raises(InputError, match="did you mean cuda"):
        run_sweep(sweep_file(), {}, tmp_path / "out", jobs=None, device="cudo")
    assert not (tmp_path / "out").exists()


def test_a_folder_that_is_no_sweeps_is_left_alone(sweep_file, tmp_path):
    assert "not an empty folder" in cli("sweep", sweep_file(), "--out", tmp_path, status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["sweep.yaml"]


@pytest.mark.parametrize("name", sorted(PRESETS))
def test_the_shipped_sweeps_span_different_scenarios(name):
    points = load_grid(name, {}).points
    assert len({point.scenario.model_dump_json() for point in points}) == len(points)
    assert len(points) == {"ablation": 24, "strategies": 21}.get(
        name, 12 if "table2" in name else 6
    )


@pytest.mark.parametrize("name", sorted(PRESETS))
def test_only_the_papers_sweeps_score_as_the_paper_does(name):
    is_the_papers = name.startswith(("table2", "ablation"))
    for scenario in (point.scenario for point in load_grid(name, {}).points):
        assert scenario.evaluation.convention == ("paper" if is_the_papers else "on_board")
        is_by_arrivals = scenario.strategy.name in ("fedasync", "fedbuff", "fedsat", "fedavg-sync")
        assert scenario.pacing == ("arrivals" if is_by_arrivals else "rounds")
        assert scenario.has_relays


def test_the_manuals_sweeps_load(tmp_path):
    counts = []
    for text in re.findall(r"```yaml\n(.*?)```", (REPOSITORY / "docs/sweeps.md").read_text(), re.S):
        (tmp_path / "sweep.yaml").write_text(text)
        counts.append(len(load_grid(str(tmp_path / "sweep.yaml"), {}).points))
    assert counts == [18, 6]


def test_set_narrows_an_axis():
    grid = load_grid("ablation", {"without": ["nothing", "dampening"], "seeds": [7], "rounds": 3})
    assert [
        (p.scenario.strategy.dampening, p.scenario.seed, p.scenario.rounds) for p in grid.points
    ] == [
        (True, 7, 3),
        (False, 7, 3),
    ]


@pytest.mark.slow
def test_a_strategy_edited_during_a_sweep_does_not_reach_its_later_cells(sweep_file, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from pathlib import Path\nfrom fedorbit.strategies.base import Plan, Strategy\n"
        "class Mine(Strategy):\n    def plan(self, now):\n"
        f"        Path({str(tmp_path / 'mine.py')!r}).write_text('spoilt')\n"
        "        return Plan(1)\n"
    )
    file = sweep_file(set=TINY | {"strategy.name": "mine.py"}, seeds=[0, 1])
    cli("sweep", file, "--out", tmp_path / "out", "--jobs", "1")
    assert [row["samples_trained"] for row in read_table(tmp_path / "out", "results")] == [
        "1920"
    ] * 2


def test_a_path_given_for_an_axis_counts_from_the_working_folder(monkeypatch):
    monkeypatch.chdir(REPOSITORY / "examples")
    points = load_grid("table2-eurosat", {"strategy.name": ["fedavgm.py", "fedavg"]}).points
    assert points[0].scenario.strategy.name == str(Path("fedavgm.py").resolve())


def test_a_key_set_for_every_cell_survives_a_change_of_strategy(sweep_file):
    chosen = {"strategy.name": "fedavg", "strategy.epochs": 5}
    file = sweep_file(set=chosen, grid={"strategy.name": ["fedavg", "isolated"]})
    assert [point.scenario.strategy.epochs for point in load_grid(file, {}).points] == [5, 5]


@pytest.mark.slow
def test_files_in_the_working_folder_are_not_taken_for_libraries(sweep_file, tmp_path):
    (tmp_path / "random.py").write_text("raise SystemExit('mine')")
    cli("sweep", sweep_file(), "--out", "out", cwd=tmp_path)
    assert [row["status"] for row in read_table(tmp_path / "out", "results")] == ["finished"]
