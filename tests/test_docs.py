import importlib.util
import re
import textwrap

from typer.main import get_command

from fedorbit.orchestrator.api import resume
from fedorbit.orchestrator.cli import app
from fedorbit.orchestrator.sweep.grid import load_grid
from support import REPOSITORY, SMALL_FLEET, check_ledger

PAGES = [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]


def test_the_scenario_reference_is_current():
    spec = importlib.util.spec_from_file_location("writer", REPOSITORY / "docs/write_reference.py")
    writer = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(writer)
    assert writer.PAGE.read_text(encoding="utf-8") == writer.page()
    assert "| None |" not in writer.page()


def test_links_between_pages_lead_somewhere():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert len(links) > 10
    assert [link for link in links if not (link[0].parent / link[1]).exists()] == []


def blocks(page, language):
    text = (REPOSITORY / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_manuals_strategies_and_model_run(run_tiny, tmp_path):
    median, own_loop, *_ = blocks("extending.md", "python")
    (model,) = blocks("models.md", "python")
    files = {
        "median.py": median,
        "sign.py": median + "\n" + textwrap.indent(own_loop, "    "),
        "net.py": model,
    }
    for name, source in files.items():
        (tmp_path / name).write_text(source)
    cases = [
        {"strategy.name": "fedavg"},
        {"strategy.name": tmp_path / "median.py"},
        {"strategy.name": tmp_path / "median.py", "strategy.min_samples": 15},
        {"strategy.name": tmp_path / "sign.py"},
        {"model": {"name": tmp_path / "net.py", "options": {"width": 3}}},
    ]
    assert len({run_tiny(case).summary["model_hash"] for case in cases}) == len(cases)


def test_the_manuals_agents_give_one_hash_however_they_are_run(run_tiny, tmp_path):
    (tmp_path / "mix.py").write_text(*blocks("agents.md", "python"))
    keys = SMALL_FLEET | {"strategy.name": tmp_path / "mix.py", "rounds": 12}
    whole = run_tiny(keys)
    others = [
        run_tiny(keys, in_process=False),
        run_tiny(keys | {"rounds": 1, "round_s": 3600}),
        resume(run_tiny(keys | {"rounds": 5}).folder, {"rounds": 12}, in_process=True),
    ]
    assert {each.summary["model_hash"] for each in others} == {whole.summary["model_hash"]}
    assert {row["payload"] for row in check_ledger(whole.folder)} == {"model", "update"}
    assert whole.summary["merged_updates"] > 0


def test_the_ring_example_averages_with_neighbours_alone(run_tiny):
    result = run_tiny({"strategy.name": REPOSITORY / "examples/ring_average.py", "rounds": 3})
    transfers = check_ledger(result.folder)
    assert {(row["link"], row["path"].count(">")) for row in transfers} == {("isl", 1)}
    with_data = {row["src"] for row in transfers}
    assert len(transfers) == 3 * 2 * len(with_data)
    assert result.summary["merged_updates"] == 2 * 2 * len(with_data)


def test_the_manuals_sweep_loads(tmp_path):
    (tmp_path / "sweep.yaml").write_text(blocks("sweeps.md", "yaml")[0])
    assert len(load_grid(str(tmp_path / "sweep.yaml"), {}).points) == 2 * 3 * 3


def test_ci_runs_every_command_on_the_lowest_versions():
    def commands(name, command):
        below = getattr(command, "commands", {})
        shown = [(f"{name} {key}", each) for key, each in below.items() if not each.hidden]
        return [found for each in shown for found in commands(*each)] or [name]

    script, names = (REPOSITORY / ".ci/lowest").read_text(), commands("fedorbit", get_command(app))
    assert "fedorbit deploy compose" in names
    assert [name for name in names if f"\n{name} " not in script] == []


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(
        r"^.*pytest -n 2$", (REPOSITORY / "README.md").read_text("utf-8"), re.MULTILINE
    )
    assert command in (REPOSITORY / ".ci/run").read_text()
