"""A scenario made self-contained, for a run's folder."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from fedorbit.data.limits import MAX_TABLE_BYTES
from fedorbit.network.plan_nodes import plan_content
from fedorbit.orbits.fleet import elements_content
from fedorbit.scenario.schema import Scenario
from fedorbit.scenario.text_files import read_limited


def naming_copies(scenario: Scenario, plugin_sections: Iterable[str]) -> Scenario:
    """The scenario with the relative paths of its files' copies. Reads none of them."""
    for section in plugin_sections:
        copy = Path("plugins", section, Path(scenario.section(section).name).name)
        scenario = scenario.with_keys(section, name=copy.as_posix())
    for section, key in (("data", "locations"), ("constellation", "elements"), ("links", "plan")):
        if path := getattr(getattr(scenario, section), key):
            scenario = scenario.with_keys(section, **{key: Path(key, path.name)})
    return scenario


def with_copies(
    scenario: Scenario, plugin_sources: Mapping[str, bytes]
) -> tuple[Scenario, dict[Path, bytes]]:
    """The scenario naming copies of its files, and those copies by their relative paths."""
    named = naming_copies(scenario, plugin_sources)
    copies = {Path(named.section(name).name): source for name, source in plugin_sources.items()}
    if scenario.data.locations and named.data.locations:
        copies[named.data.locations] = read_limited(scenario.data.locations, MAX_TABLE_BYTES)
    if named.constellation.elements:
        copies[named.constellation.elements] = elements_content(scenario.constellation)
    if named.links.plan:
        copies[named.links.plan] = plan_content(scenario)
    if file := scenario.ground.file:
        # For the record only: the scenario lists its stations in full.
        copies[Path("stations", file.path.name)] = file.content
    return named, copies
