"""Reading a scenario's plan file: which of its nodes are stations, and which satellites."""

import functools
import hashlib
import re
from collections import Counter
from pathlib import Path

from fedorbit.errors import InputError, some_of, suggest
from fedorbit.names import GROUND, STATION, satellite_name
from fedorbit.network import plan_files
from fedorbit.network.plan_files import PlanFile
from fedorbit.network.settings import LinkSettings
from fedorbit.scenario.constellation import MAX_SATELLITES, ConstellationSettings, Found
from fedorbit.scenario.ground import MAX_STATIONS
from fedorbit.scenario.schema import Scenario
from fedorbit.scenario.text_files import read_limited

_SATELLITE = re.compile(r"sat-([0-9]{1,9})-([0-9]{1,9})")
parsed_plan = functools.lru_cache(2)(plan_files.read_plan)


def with_plan_read(scenario: Scenario, path: Path) -> Scenario:
    """The scenario with its plan's content, stations and planes, and a `start` if it gave none."""
    content = read_limited(path, plan_files.MAX_FILE_BYTES)
    file, links = parsed_plan(content, str(path)), scenario.links
    if scenario.power:
        raise InputError(
            "power: a plan file has no orbits to find eclipses from; set power to null"
        )
    if not (stations := stations_in(file, links)):
        raise InputError(
            f"links.plan_ground: say which nodes of {path.name} are ground stations, as in"
            f" [{file.nodes[-1]}]; it has {some_of(file.nodes)}"
        )
    planes = _planes_in(file, links, stations)
    found = Found(hashlib.sha256(content).hexdigest(), list(map(len, planes)), content)
    changes = {"constellation": ConstellationSettings().with_found(found), "start": scenario.start}
    if file.epoch and "start" not in scenario.model_fields_set:
        changes["start"] = file.epoch
    return scenario.with_keys("links", plan_ground=stations, plan_planes=planes).model_copy(
        update=changes
    )


def plan_content(scenario: Scenario) -> bytes:
    path = Path(str(scenario.links.plan))
    return scenario.constellation.found.read("links.plan", path, plan_files.MAX_FILE_BYTES)


def stations_in(file: PlanFile, links: LinkSettings) -> dict[str, str]:
    """The name of each of the file's nodes that is a station."""
    named = {
        node: label.removeprefix(STATION)
        for node in file.nodes
        if (label := file.labels.get(node, "")) == GROUND or label.startswith(STATION)
    }
    if links.plan_ground is not None:
        own = {own_name(file, n, "links.plan_ground"): s for n, s in links.plan_ground.items()}
        named = {node: name or named.get(node, node) for node, name in own.items()}
    if len(named) > MAX_STATIONS:
        raise InputError(f"links.plan_ground: a run takes at most {MAX_STATIONS:,} stations")
    return named


def own_name(file: PlanFile, text: str, key: str) -> str:
    """The node that goes by this name, or has this label, in any letter case."""
    if text in file.nodes:
        return text
    wanted = text.strip().lower().removeprefix(STATION)
    for node in file.nodes:
        if wanted in (
            name.lower().removeprefix(STATION) for name in (node, file.labels.get(node, node))
        ):
            return node
    raise InputError(f"{key}: the plan has no node {text!r}; {suggest(text, file.nodes[:30])}")


def _planes_in(file: PlanFile, links: LinkSettings, stations: dict[str, str]) -> list[list[str]]:
    others = [node for node in file.nodes if node not in stations]
    if not others:
        raise InputError("links.plan_ground: it names every node, which leaves no satellite")
    if links.plan_planes is None:
        planes = _labelled_planes(file, others) or [[node] for node in others]
    else:
        known = set(file.nodes)
        planes = [
            [
                name
                if name in known
                or (name == satellite_name(plane, slot) and name not in file.labels.values())
                else own_name(file, name, "links.plan_planes")
                for slot, name in enumerate(members)
            ]
            for plane, members in enumerate(links.plan_planes)
        ]
    name, count = Counter([*stations, *(n for plane in planes for n in plane)]).most_common(1)[0]
    if count > 1:
        raise InputError(f"links.plan_planes: {name!r} is there twice, or is a station; keep one")
    if sum(map(len, planes)) > MAX_SATELLITES:
        raise InputError(f"links.plan: a run takes at most {MAX_SATELLITES:,} satellites")
    return planes


def _labelled_planes(file: PlanFile, nodes: list[str]) -> list[list[str]]:
    """If each node says that it is sat-P-S. A place that the file skips is a satellite too."""
    matches = [_SATELLITE.fullmatch(file.labels.get(node, "")) for node in nodes]
    places = {(int(m[1]), int(m[2])): n for m, n in zip(matches, nodes, strict=True) if m}
    sizes = {plane: slot + 1 for plane, slot in sorted(places)}
    if len(places) < len(nodes) or max(max(sizes), sum(sizes.values())) > MAX_SATELLITES:
        return []
    return [
        [
            places.get((plane, slot), satellite_name(plane, slot))
            for slot in range(sizes.get(plane, 1))
        ]
        for plane in range(max(sizes) + 1)
    ]
