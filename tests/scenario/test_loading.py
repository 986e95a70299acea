import re
from datetime import UTC, datetime

import pytest

from fedorbit.errors import InputError
from fedorbit.scenario.loading import PRESETS, format_scenario, load_scenario, parse_overrides

CLEAN = "seed: 7\nground:\n  stations:\n    - {name: Tromsø, lat_deg: 69, lon_deg: 19}\n"


@pytest.fixture
def load_text(tmp_path):
    def load_text(content, *assignments):
        path = tmp_path / "scenario.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_scenario(path, parse_overrides(assignments))

    return load_text


@pytest.mark.parametrize("preset", sorted(PRESETS))
def test_a_shown_scenario_loads_as_itself(preset, load_text):
    scenario = load_scenario(preset)
    assert load_text(format_scenario(scenario)) == scenario


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("\n# mine\n---\n" + CLEAN + "\n\n").encode(),
        CLEAN.replace("69", "069").replace("7", "007").encode(),
        CLEAN.replace("69", "6.9e1").replace("7", "'7'").encode(),
    ],
)
def test_files_as_editors_save_them(saved, load_text):
    assert load_text(saved) == load_text(CLEAN)


@pytest.mark.parametrize("name", ["NO", "1e3", "007", "null", "1:30", "=1+1", "2026-01-01"])
def test_a_station_keeps_its_name_through_show(name, load_text):
    scenario = load_scenario("eurosat", {"ground.stations.0.name": name})
    assert load_text(format_scenario(scenario)).ground.stations[0].name == name


@pytest.mark.parametrize(
    "text",
    ["2026-03-04T10:00:00Z", "2026-03-04 10:00", "2026-03-04T12:00+02:00", "2026-03-04t10:00z"],
)
def test_spellings_of_the_start(text, load_text):
    assert load_text(f"start: {text}").start == datetime(2026, 3, 4, 10, tzinfo=UTC)


BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("round: 3", "unknown key 'round'; did you mean rounds?"),
        ("strategy.name: fedavg", "nest it, as strategy: {name: ...}"),
        ("grid: {}", "run it with `fedorbit sweep`"),
        ("Seed: 3", "did you mean seed?"),
        ("links: {isl: {rate: 3}}", "links.isl: unknown key 'rate'; did you mean rate_mbps?"),
        ("rounds: 0", "rounds: should be greater than or equal to 1 (given: 0)"),
        ("rounds: 2.5", "rounds: should be a valid integer"),
        ("rounds: true", "rounds: should be a number"),
        ("round_s: 5:00", "round_s: should be a valid number"),
        ("round_s: nan", "round_s: should be a finite number"),
        ("rounds: 900000", "at most 366 days"),
        ("start: 2026", "start: 2026 is not a time like"),
        ("start: 01/02/2026", "is not a time like 2026-01-01T00:00:00Z"),
        ("links: {access: always}", "links.access: should be 'windows' or 'sampled'"),
        ("strategy: fedavg", "strategy: should hold keys"),
        ("strategy: {name: fedav}", "did you mean fedavg?"),
        ("strategy: {base_epochs: 11}", "strategy: base_epochs is above max_epochs (10)"),
        ("# nothing\n", "is empty"),
        ("seed:\xa03\nrounds: 2", "non-breaking spaces"),
        ("strategy: {name: fedavg, rho: 1}", "strategy: unknown key 'rho'"),
        ("strategy: {rho: 2}", "strategy.rho: should be less than or equal to 1"),
        ("strategy: {name: gone.py}", "gone.py: No such file"),
        ("ground: {stations: [{name: a, lat_deg: 1}]}", "ground.stations.0.lon_deg: is missing"),
        ("ground: {stations: [&a {name: a, lat_deg: 1, lon_deg: 1}, *a]}", "2 stations are named"),
        ("constellation: {planes: 900, per_plane: 900}", "at most 20,000"),
        ("seed: 1\nrounds: 2\nseed: 2", "line 3: seed is given twice"),
        ("seed: 1\n\trounds: 2", "line 2: not valid YAML"),
        ("- seed", "should hold lines of `key: value`"),
        ("seed: !!python/name:os.getpid ''", "not valid YAML"),
        (CLEAN.encode("cp1252"), "save as UTF-8"),
        (BOMB, "over 100,000 values"),
        ("a: &a [*a]", "nests deeper than 20"),
        ("a: " + "[" * 3000, "nests deeper than 20"),
        ("#" * 1_000_001, "over the limit of 1,000,000 bytes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_names_its_cause(content, message, load_text):
    with pytest.raises(InputError, match=re.escape(message)):
        load_text(content)


def test_overrides_are_yaml_and_reach_into_lists(load_text):
    scenario = load_text(
        "{}", "training.weight_decay=1e-3", "ground.stations.0.lat_deg=-5", "seed=1", "seed=2"
    )
    assert (scenario.training.weight_decay, scenario.seed) == (0.001, 2)
    assert (scenario.ground.stations[0].lat_deg, scenario.ground.stations[0].lon_deg) == (-5, 13)


@pytest.mark.parametrize(
    "assignment", ["rounds", "=3", "seed.x=1", "ground.stations.4.name=a", "a=["]
)
def test_bad_overrides_are_refused(assignment, load_text):
    with pytest.raises(InputError):
        load_text("seed: 1", assignment)


def test_switching_strategy_keeps_chosen_keys_and_drops_the_old_defaults(load_text):
    shown = format_scenario(load_scenario("paper-eurosat", {"strategy.name": "fedavg"}))
    assert load_text(shown, "strategy.name=isolated").strategy.epochs == 2
    chosen = shown.replace("epochs: 5", "epochs: 3")
    assert load_text(chosen, "strategy.name=isolated").strategy.epochs == 3
    assert load_scenario("paper-eurosat", {"strategy.name": "fedorbit"}).strategy.tau_max == 191


def test_paths_count_from_the_file_or_from_the_working_folder(load_text, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert load_text("data: {path: a.zip}").data.path == tmp_path / "a.zip"
    assert load_text("{}", "data.path=a.zip").data.path == tmp_path / "elsewhere" / "a.zip"


def test_names_and_choices_may_be_in_any_case():
    loud = {"data.name": "EuroSAT", "links.access": "SAMPLED", "strategy.name": "FedAvg"}
    assert load_scenario("Demo", loud) == load_scenario(
        "demo", {k: v.lower() for k, v in loud.items()}
    )


def test_a_tilde_that_names_no_user_is_part_of_the_name():
    assert load_scenario("eurosat", {"data.path": "~tiles.zip"}).data.path.name == "~tiles.zip"
