"""From a preset or file, and overrides, to a checked scenario with every key filled in."""

import copy
import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from fedorbit.agents.registry import settings_class, with_method_settings
from fedorbit.errors import InputError, suggest
from fedorbit.faults.schedule import FaultSchedule
from fedorbit.network.codecs.registry import with_codec_settings
from fedorbit.network.plan_nodes import with_plan_read
from fedorbit.network.settings import CODEC_SECTIONS
from fedorbit.orbits.fleet import with_elements_read
from fedorbit.plugin_imports import Imports, plugin_imports
from fedorbit.plugins import names_file, read_source, register_source
from fedorbit.scenario import station_files
from fedorbit.scenario.constellation import FOUND, KEYS_OF
from fedorbit.scenario.ground import StationFile
from fedorbit.scenario.operations import RecoverySettings
from fedorbit.scenario.schema import Scenario, StrategyChoice
from fedorbit.scenario.text_files import read_limited
from fedorbit.scenario.yaml_text import format_yaml, parse_yaml, read_yaml_mapping
from fedorbit.settings import check_settings
from fedorbit.training.pretrained import names_weights_file
from fedorbit.training.tasks.registry import with_task_settings
from fedorbit.watchdog import Watchdog

PRESETS = {path.stem: path for path in (Path(__file__).parent / "presets").glob("*.yaml")}
PLUGIN_SECTIONS = ("data", "task", "model", "strategy", *CODEC_SECTIONS)
_RADIO_SECTIONS = "links.uplink_radio", "links.downlink_radio", "links.isl.radio"
_NAMED_SECTIONS = "task", *CODEC_SECTIONS, *_RADIO_SECTIONS
_PATH_KEYS = (
    ("data", "path"),
    ("data", "locations"),
    ("constellation", "elements"),
    ("ground", "stations"),
    ("links", "plan"),
)


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts, as `--set` takes them, with each value read as YAML."""
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {assignment}: write KEY=VALUE, as in --set rounds=20")
        # A repeated key moves to the end, so that the last word wins over keys within it too.
        overrides.pop(key.strip(), None)
        overrides[key.strip()] = parse_yaml(text, f"--set {key}")
    return overrides


def load_scenario(
    source: str | Path = "demo", overrides: Mapping[str, Any] | None = None
) -> Scenario:
    """The scenario that a preset's name or a YAML file describes, after dotted-key overrides.

    Paths in a file count from that file's folder, and paths in overrides from the working one.
    """
    return load_layers(find_file(source, PRESETS), [(overrides or {}, Path.cwd())])


def load_layers(file: Path, layers: Iterable[tuple[Mapping[str, Any], Path]]) -> Scenario:
    """A file's scenario under several sets of overrides, each with the folder of its paths."""
    scenario = _load_keys(file, layers)
    watchdog = Watchdog(scenario.recovery.stall_s)
    scenario = watchdog.before_launch("strategy.name", partial(with_method_settings, scenario))
    scenario = watchdog.before_launch("task.name", partial(with_task_settings, scenario))
    for section in CODEC_SECTIONS:
        filled = partial(with_codec_settings, scenario, section)
        scenario = watchdog.before_launch(f"{section}.name", filled)
    if scenario.faults:
        FaultSchedule(scenario)
    return scenario


def load_without_plugins(file: Path) -> Scenario:
    """A run's scenario with its strategy's keys unchecked, so that none of its code is run."""
    return _load_keys(file, [])


def load_keys_for_plan(path: Path, overrides: Mapping[str, Any]) -> Scenario:
    """The default scenario under overrides, naming a plan file that need not suit a run."""
    tree: dict[str, Any] = {}
    for key, value in {**overrides, "links.plan": str(path)}.items():
        _assign(tree, key, copy.deepcopy(value))
    return check_settings(Scenario, tree)


def _load_keys(file: Path, layers: Iterable[tuple[Mapping[str, Any], Path]]) -> Scenario:
    tree = read_yaml_mapping(file)
    if "grid" in tree:
        raise InputError(f"{file} has a grid; run it with `fedorbit sweep`")
    _anchor_paths(tree, file.parent)
    overridden: set[str] = set()
    station_file = None
    for overrides, folder in layers:
        if "strategy.name" in overrides:
            name = _anchored_name(str(overrides["strategy.name"]), folder)
            watchdog = Watchdog(_stall_s(tree, overrides))
            watchdog.before_launch(
                "strategy.name", partial(_switch_strategy, tree, name, overridden)
            )
        changes_links = "links.isl.topology" in overrides or "links.plan" in overrides
        if changes_links and "strategy.clients" not in overridden:
            _drop_default_clients(tree)
        for key, value in overrides.items():
            if key.startswith("ground.stations."):
                _anchor_paths(tree, folder)
                station_file = _read_station_file(tree) or station_file
            elif key in ("ground", "ground.stations"):
                station_file = None
            elif key in ("constellation.elements", "constellation.shells"):
                _switch_constellation(tree, key.removeprefix("constellation."), value, overrides)
            _assign(tree, key, copy.deepcopy(value))
        _anchor_paths(tree, folder)
        overridden.update(overrides)
    station_file = _read_station_file(tree) or station_file
    if tree.get("start", "") is None:
        del tree["start"]
    if isinstance(tree.get("constellation"), dict):
        tree["constellation"].pop(FOUND, None)
    scenario = check_settings(Scenario, tree)
    if station_file:
        scenario = scenario.model_copy(update={"ground": scenario.ground.with_file(station_file)})
    if scenario.links.plan:
        scenario = with_plan_read(scenario, scenario.links.plan)
    elif scenario.constellation.elements:
        scenario = with_elements_read(scenario, scenario.constellation.elements)
    return scenario


def format_scenario(scenario: Scenario) -> str:
    tree = scenario.model_dump(mode="json")
    tree["constellation"].pop(FOUND, None)
    del tree["data"]["targets"]
    return format_yaml(tree)


def input_files(scenario: Scenario) -> dict[str, Path]:
    """The plug-in, location, element, plan and station files that the scenario names, by key."""
    files = {f"{section}.name": path for section, path in plugin_files(scenario).items()}
    if scenario.data.locations:
        files["data.locations"] = scenario.data.locations
    if scenario.constellation.elements:
        files["constellation.elements"] = scenario.constellation.elements
    if scenario.links.plan:
        files["links.plan"] = scenario.links.plan
    if (weights := scenario.model.weights) and names_weights_file(weights):
        files["model.weights"] = Path(weights)
    if scenario.ground.file:
        files["ground.stations"] = scenario.ground.file.path
    return files


def plugin_names(scenario: Scenario) -> dict[str, str]:
    return {section: scenario.section(section).name for section in PLUGIN_SECTIONS}


def plugin_files(scenario: Scenario) -> dict[str, Path]:
    """The user's Python files that the scenario names, by section."""
    names = plugin_names(scenario)
    return {section: Path(name) for section, name in names.items() if names_file(name)}


def plugin_sources(scenario: Scenario) -> dict[str, bytes]:
    """The text of those files, as it is now."""
    return {section: read_source(section, path) for section, path in plugin_files(scenario).items()}


def scenario_imports(scenario: Scenario, sources: Mapping[str, bytes]) -> Imports:
    """What its plug-ins import, given the text of those that are files."""
    return plugin_imports(plugin_names(scenario), sources)


def with_sources(scenario: Scenario, sources: Mapping[str, bytes]) -> Scenario:
    """The scenario with its plug-ins, but for data, taken from `sources` rather than files."""
    for section in sources.keys() - {"data"}:
        name = register_source(scenario.section(section).name, sources[section])
        scenario = scenario.with_keys(section, name=name)
    return scenario


def find_file(source: str | Path, presets: Mapping[str, Path], folder: Path = Path()) -> Path:
    """The file behind a preset's name, or else the one at `source`, counted from `folder`."""
    if isinstance(source, str) and source.lower() in presets:
        return presets[source.lower()]
    path = _under(folder, source)
    if path.is_dir():
        raise InputError(
            f"{path} is a folder; give a file, such as a run's {path / 'scenario.yaml'}"
        )
    if not path.exists():
        beside = [each.name for each in path.parent.glob("*.y*ml") if each.stem == path.stem]
        hint = suggest(path.name, beside or presets)
        raise InputError(f"{path} is neither a file nor a preset; {hint}")
    return path


def _anchor_paths(tree: dict[str, Any], folder: Path) -> None:
    for section in PLUGIN_SECTIONS:
        keys = _keys_of(tree, section)
        if isinstance(keys, dict) and isinstance(keys.get("name"), str | Path):
            keys["name"] = _anchored_name(str(keys["name"]), folder)
    if isinstance(model := tree.get("model"), dict) and names_weights_file(
        str(model.get("weights"))
    ):
        model["weights"] = _anchored(model["weights"], folder)
    for section, key in _PATH_KEYS:
        keys = tree.get(section)
        if isinstance(keys, dict) and isinstance(keys.get(key), str | Path):
            keys[key] = _anchored(keys[key], folder)


def _keys_of(tree: dict[str, Any], section: str) -> Any:
    """What the tree holds under a dotted key. A name on its own is made a group of keys."""
    outer, _, name = section.rpartition(".")
    if not isinstance(branch := _keys_of(tree, outer) if outer else tree, dict):
        return None
    if section in _NAMED_SECTIONS and isinstance(branch.get(name), str | Path):
        branch[name] = {"name": branch[name]}
    return branch.get(name)


def _read_station_file(tree: dict[str, Any]) -> StationFile | None:
    """If the stations are a path, puts that file's stations in its place."""
    ground = tree.get("ground")
    if not isinstance(ground, dict) or not isinstance(ground.get("stations"), str):
        return None
    path = Path(ground["stations"])
    file = StationFile(path, read_limited(path, station_files.MAX_FILE_BYTES))
    ground["stations"] = station_files.read_stations(file)
    return file


def _anchored_name(name: str, folder: Path) -> str:
    return _anchored(name, folder) if names_file(name) else name.lower()


def _anchored(path: str | Path, folder: Path) -> str:
    return str(_under(folder, path).resolve())


def _under(folder: Path, path: str | Path) -> Path:
    # Path.expanduser raises on a name such as ~tiles.zip.
    return folder / os.path.expanduser(path)  # noqa: PTH111


def _switch_strategy(tree: dict[str, Any], name: str, overridden: set[str]) -> None:
    """Keeps only those keys of the old strategy that were chosen and that the new one knows."""
    old = tree.get("strategy")
    if not isinstance(old, dict):
        return
    old_fields = settings_class(str(old.get("name", StrategyChoice().name))).model_fields
    new_fields = settings_class(name).model_fields
    for key, field in old_fields.items():
        was_set = not overridden.isdisjoint(["strategy", f"strategy.{key}"])
        if key not in new_fields or (old.get(key) == field.default and not was_set):
            old.pop(key, None)


def _drop_default_clients(tree: dict[str, Any]) -> None:
    """A scenario that was written out in full names the clients that its topology gave."""
    if isinstance(keys := tree.get("strategy"), dict) and keys.get("clients") == "planes":
        del keys["clients"]


def _stall_s(tree: Mapping[str, Any], overrides: Mapping[str, Any]) -> float:
    """`recovery.stall_s`, for a plug-in that is imported before the scenario can be checked."""
    keys = overrides.get("recovery", tree.get("recovery") or {})
    if "recovery.stall_s" in overrides:
        keys = {"stall_s": overrides["recovery.stall_s"]}
    return check_settings(RecoverySettings, keys, "recovery").stall_s


def _switch_constellation(
    tree: dict[str, Any], kind: str, value: Any, overrides: Mapping[str, Any]
) -> None:
    """Drops the keys of another kind of constellation, unless they are being set as well."""
    old = tree.get("constellation")
    if isinstance(old, dict) and value is not None:
        foreign = {key for other, keys in KEYS_OF.items() if other != kind for key in keys}
        for key in foreign:
            if f"constellation.{key}" not in overrides:
                old.pop(key, None)


def _assign(tree: dict[str, Any], dotted_key: str, value: Any) -> None:
    parts = dotted_key.split(".")
    _keys_of(tree, ".".join(parts[:-1]))
    branch: Any = tree
    default: Any = Scenario().model_dump(mode="json")
    for depth, part in enumerate(parts):
        key: str | int = part
        if isinstance(branch, list) and part.isdecimal() and int(part) < len(branch):
            key = int(part)
        elif not isinstance(branch, dict):
            raise InputError(f"{dotted_key}: {'.'.join(parts[:depth])} has no entry {part!r}")
        if depth == len(parts) - 1:
            branch[key] = value
            return
        default = default.get(part) if isinstance(default, dict) else None
        if isinstance(branch, dict) and branch.get(key) is None:
            branch[key] = default if isinstance(default, list) else {}
        branch = branch[key]
