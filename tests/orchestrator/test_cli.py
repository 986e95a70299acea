import csv
import json
import os
import subprocess
import sys
from importlib.metadata import version

import pytest
import yaml

from fedorbit.errors import InputError
from fedorbit.orchestrator.api import open_run
from support import TINY, as_options, cli, read_table


def test_a_run_reports_progress_and_its_assumptions(tmp_path):
    overrides = TINY | {"links.backhaul": True, "ground.stations.2.name": "=1+1"}
    shown = cli("run", "--in-process", *as_options(overrides), "--out", tmp_path / "[red]x").stdout
    for expected in [
        "round 5  6/6   0.50 h  in view [4]",
        "left",
        "Backhaul",
        "assumed",
        "generated",
        "[red]x",
    ]:
        assert expected in shown
    result = open_run(tmp_path / "[red]x")
    assert result.summary["model_hash"] in shown
    assert result.summary["samples_trained"] == sum(r["samples_trained"] for r in result.rounds)
    assert yaml.safe_load((result.folder / "scenario.yaml").read_text())["strategy"]["tau_max"] > 1
    for table in ("contacts", "links", "transfers"):
        stations = {row["station"] for row in read_table(result.folder, table)}
        assert "'=1+1" in stations and "=1+1" not in stations
    printed = cli("contacts", result.folder / "scenario.yaml", "--format", "csv").stdout
    assert printed == (result.folder / "contacts.csv").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["paper-eurosatt"], "did you mean paper-eurosat?"),
        (["--set", "round=3"], "did you mean rounds?"),
        (["--set", "stations=sites.csv"], "did you mean ground.stations?"),
        (["--set", "strategy=fedavg"], "did you mean strategy.name?"),
        (["eurosat", "--set", "data.path=missing.zip"], "missing.zip"),
        (["--set", "links.isl.model=line_of_sight"], "per_plane to 9 or more"),
        (["--set", "model.name=lenat"], "did you mean lenet?"),
        (
            [
                "--set=constellation={planes: 100, per_plane: 200}",
                "--processes=20000",
                "--set=data.image_size=16",
                "--set=data.options.samples=100",
                "--set=rounds=1",
                "--set=strategy.name=fedavg",
            ],
            "20,000 satellites need about",
        ),
        (["--set", "model.name=gone.py"], "gone.py: No such file"),
        (["--out", "mine.txt"], "mine.txt exists"),
        (["--out", "."], "is not an empty folder"),
        (["--out", "mine.txt/run"], "choose another folder with --out"),
    ],
)
def test_bad_input_exits_2_with_one_line_and_touches_nothing(tmp_path, arguments, message):
    (tmp_path / "mine.txt").write_text("mine")
    (line,) = cli("run", *arguments, status=2, cwd=tmp_path).stderr.splitlines()
    assert message in line
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_contacts_needs_no_data_and_its_formats_agree(tmp_path):
    command = ["contacts", "paper-so2sat", "--set", "rounds=400"]
    rows = list(csv.DictReader(cli(*command, "--format", "csv").stdout.splitlines()))
    found = json.loads(cli(*command, "--format", "json").stdout)
    assert list(rows[0]) == ["satellite", "station", "start", "end", "max_elevation_deg", "name"]
    assert [row["start"] for row in rows] == [contact["start"] for contact in found["contacts"]]
    statistics = found["statistics"]
    assert sum(orbit["passes"] for orbit in statistics["orbits"]) == len(rows)
    assert [o["share_percent"] for o in statistics["orbits"]] == [15.25, 11.25, 8.75, 4.75, 13.5]
    assert "46.75% have no orbit in view, at most 4 in a row" in cli(*command).stdout


def test_contacts_with_no_pass_at_all():
    assert (
        "100% have no orbit"
        in cli("contacts", "eurosat", "--set=ground.stations.0.lat_deg=90").stdout
    )


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("orchestrator.cli", {"numpy", "pydantic", "grpc"}),
        ("orchestrator.records.contacts", {"torch", "grpc"}),
        ("services.orbit_relay.node", {"torch", "grpc", "fedorbit.orchestrator"}),
        ("services.groundstation.node", {"torch", "grpc", "fedorbit.orchestrator"}),
        ("orchestrator.deploy.containers", {"torch", "fedorbit.services"}),
    ],
)
def test_light_parts_stay_light(module, absent):
    code = f"import sys, fedorbit.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not absent & set(loaded)


def test_a_folder_of_a_later_format_is_refused(tmp_path):
    (tmp_path / "summary.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="newer fedorbit"):
        open_run(tmp_path)


def test_show_prints_utf_8_in_any_locale():
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    shown = cli("show", "--set=ground.stations.0.name=Tromsø", env=ascii_only, encoding="utf-8")
    assert "name: Tromsø" in shown.stdout


def test_version():
    assert cli("--version").stdout == f"fedorbit {version('fedorbit')}\n"
