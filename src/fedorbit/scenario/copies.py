"""A scenario made self-contained, for a run's folder."""

from collections.abc import Mapping
from pathlib import Path

from fedorbit.data.limits import MAX_TABLE_BYTES
from fedorbit.network.plan_nodes import plan_content
from fedorbit.orbits.fleet import elements_content
from fedorbit.scenario.schema import Scenario
from fedorbit.scenario.text_files import read_limited


def with_copies(
    scenario: Scenario, plugin_sources: Mapping[str, bytes]
) -> tuple[Scenario, dict[Path, bytes]]:
    """The scenario naming copies of its files, and those copies by their relative paths."""
    copies = {}
    for section, source in plugin_sources.items():
        copy = Path("plugins", section, Path(scenario.section(section).name).name)
        copies[copy] = source
        scenario = scenario.with_keys(section, name=copy.as_posix())
    if scenario.data.locations:
        copy = Path("locations", scenario.data.locations.name)
        copies[copy] = read_limited(scenario.data.locations, MAX_TABLE_BYTES)
        scenario = scenario.with_keys("data", locations=copy)
    if scenario.constellation.elements:
        copy = Path("elements", scenario.constellation.elements.name)
        copies[copy] = elements_content(scenario.constellation)
        scenario = scenario.with_keys("constellation", elements=copy)
    if scenario.links.plan:
        copy = Path("plan", scenario.links.plan.name)
        copies[copy] = plan_content(scenario)
        scenario = scenario.with_keys("links", plan=copy)
    if file := scenario.ground.file:
        # For the record only: the scenario lists its stations in full.
        copies[Path("stations", file.path.name)] = file.content
    return scenario, copies
