import json
import re

import pytest
from orbits.element_files import as_tle, ring, satellite

from fedorbit.errors import InputError
from fedorbit.network.passes import Passes
from fedorbit.orchestrator.api import run
from fedorbit.orchestrator.deploy.compose import write_compose
from fedorbit.orchestrator.sweep.cells import Job
from fedorbit.orchestrator.sweep.data_identity import DataIdentity
from fedorbit.plugin_imports import Imports
from fedorbit.scenario.loading import format_scenario, load_scenario
from fedorbit.scenario.schema import Scenario
from support import REPOSITORY, TINY, as_options, check_ledger, cli, read_table

CSV = "name,lat_deg,lon_deg\nTromsø,69.5,19\nPunta Arenas,-53,-70.75\n"


def test_each_station_has_its_own_mask():
    def passes(mask_deg, stations):
        keys = {"ground": {"min_elevation_deg": mask_deg, "stations": stations}}
        return [each[:4] for each in Passes(load_scenario("demo", keys)).passes]

    site = {"name": "a", "lat_deg": 50, "lon_deg": 0}
    both = passes(30, [site | {"min_elevation_deg": 0}, site | {"name": "b"}])
    low, high = ([each[:3] for each in both if each[3] == index] for index in (0, 1))
    assert len(low) > len(high) > 0
    assert (low, high) == tuple([each[:3] for each in passes(deg, [site])] for deg in (0, 30))


@pytest.fixture
def files(tmp_path):
    birds = [*ring(1, 9), *ring(10, 8, node=90), satellite(99, altitude=600)]
    (tmp_path / "birds.tle").write_text(as_tle(birds).replace("BIRD 99", '=SPARE, "A"'))
    (tmp_path / "sites.csv").write_text(CSV, encoding="utf-8")
    return {
        "constellation.elements": str(tmp_path / "birds.tle"),
        "ground.stations": str(tmp_path / "sites.csv"),
    }


def test_shown_and_sent_scenarios_are_the_same_scenario(files, tmp_path):
    scenario = load_scenario("ring", files)
    (tmp_path / "shown.yaml").write_text(format_scenario(scenario), encoding="utf-8")
    assert load_scenario(tmp_path / "shown.yaml") == scenario
    sent = scenario.model_dump_json()
    passes = Passes(Scenario.model_validate_json(sent)).passes
    (tmp_path / "birds.tle").write_text("gone")
    on_a_node = Scenario.model_validate_json(sent)
    assert (on_a_node, on_a_node.constellation.plane_sizes) == (scenario, [9, 8])
    assert len(sent) < 3000
    assert Passes(scenario).passes == passes
    with pytest.raises(InputError, match="has changed"):
        Passes(on_a_node)


def test_a_runs_folder_replays_from_anywhere_without_the_files(files, run_tiny, tmp_path):
    first = run_tiny(files, "ring")
    check_ledger(first.folder)
    assert {row["name"][:4] for row in read_table(first.folder, "contacts")} == {"BIRD"}
    moved = first.folder.rename(tmp_path / "moved")
    for folder, name in (("elements", "birds.tle"), ("stations", "sites.csv")):
        assert (moved / folder / name).read_bytes() == (tmp_path / name).read_bytes()
        (tmp_path / name).unlink()
    again = run(moved / "scenario.yaml", out=tmp_path / "again", in_process=True)
    assert again.summary["model_hash"] == first.summary["model_hash"]


def test_contacts_covers_and_lists_an_object_in_no_plane(files):
    command = ["contacts", *as_options(files | {"rounds": TINY["rounds"] * 20})]
    as_csv, as_json = cli(*command, "--format=csv"), cli(*command, "--format=json")
    assert re.search(r'\nobject-99,Tromsø,.*Z,[\d.]+,"\'=SPARE, ""A"""\n', as_csv.stdout)
    assert as_csv.stderr.startswith('Left out of runs: =SPARE, "A" (99, line 53): at 59')
    found = json.loads(as_json.stdout)
    assert [each["number"] for each in found["left_out"]] == [99]
    assert len({each["name"] for each in found["contacts"]}) == len(found["satellites"]) == 18


def test_a_sweep_knows_elements_by_their_content(files, tmp_path):
    def cell_of(path):
        scenario = load_scenario("ring", files | {"constellation.elements": path})
        return Job(scenario, DataIdentity("data", "", None), {}, Imports(), "source", "cpu").folder

    birds, moved = tmp_path / "birds.tle", tmp_path / "moved.tle"
    moved.write_bytes(birds.read_bytes())
    first = cell_of(birds)
    birds.write_text(birds.read_text().replace("BIRD 1\n", "BIRD ONE\n"))
    assert cell_of(moved) == first != cell_of(birds)


@pytest.mark.parametrize("key", ["constellation.elements", "ground.stations"])
def test_compose_refuses_a_file_that_containers_cannot_see(key, files, tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/mine.yaml").write_text("rounds: 1")
    with pytest.raises(InputError, match=f"{key}: containers see only files in"):
        write_compose(
            str(tmp_path / "inner/mine.yaml"), [f"{key}={files[key]}"], tmp_path, REPOSITORY, False
        )
