"""The spacecraft of a scenario, from its Walker shells or its file of elements."""

import hashlib
from collections import Counter
from itertools import groupby
from pathlib import Path

from fedorbit.errors import InputError
from fedorbit.orbits.catalogue import MAX_FILE_BYTES, read_catalogue
from fedorbit.orbits.constellation import NO_PLANE, Spacecraft, walker
from fedorbit.orbits.elements import Identity, LeftOut
from fedorbit.orbits.survey import Survey, newest_epoch, survey
from fedorbit.scenario.constellation import MAX_SATELLITES, ConstellationSettings, Found
from fedorbit.scenario.schema import Scenario
from fedorbit.scenario.text_files import read_limited


def with_elements_read(scenario: Scenario, path: Path) -> Scenario:
    """The scenario holding its file's content and planes, and a `start` if it gave none."""
    settings = scenario.constellation
    content = read_limited(path, MAX_FILE_BYTES)
    catalogue = read_catalogue(content, str(path), settings.verify_checksums)
    start = scenario.start
    if "start" not in scenario.model_fields_set:
        start = newest_epoch(catalogue, settings)
    sizes = [len(plane) for plane in survey(catalogue, settings, start).planes]
    found = Found(hashlib.sha256(content).hexdigest(), sizes, content)
    return scenario.model_copy(update={"start": start, "constellation": settings.with_found(found)})


def elements_content(settings: ConstellationSettings) -> bytes:
    return settings.found.read(
        "constellation.elements", Path(str(settings.elements)), MAX_FILE_BYTES
    )


def build_fleet(scenario: Scenario, with_strays: bool = False) -> list[Spacecraft]:
    """The satellites in node order; then, if asked for, the usable objects that are in no plane."""
    if not scenario.constellation.elements:
        return walker(scenario.constellation.walker_shells, scenario.start)
    found = _survey_of(scenario)
    placed = [
        (plane, slot, elements)
        for plane, ring in enumerate(found.planes)
        for slot, elements in enumerate(ring)
    ]
    if len(placed) > MAX_SATELLITES and not with_strays:
        raise InputError(f"constellation.select: a run takes at most {MAX_SATELLITES:,} satellites")
    strays = [elements for elements, _ in found.strays]
    everyone = [elements.who for elements in [*(each for _, _, each in placed), *strays]]
    name_uses = Counter(who.name for who in everyone)
    name_and_number_uses = Counter(who[:2] for who in everyone)

    def unique_name(who: Identity) -> str:
        if name_and_number_uses[who[:2]] > 1:
            return str(who)
        if not who.name:
            return str(who.number)
        return f"{who.name} ({who.number})" if name_uses[who.name] > 1 else who.name

    fleet = [
        Spacecraft(plane, slot, each.satrec(), unique_name(each.who))
        for plane, slot, each in placed
    ]
    for number, sharers in groupby(strays if with_strays else [], lambda each: each.who.number):
        fleet += [
            Spacecraft(NO_PLANE, number or 0, each.satrec(), unique_name(each.who), repeat)
            for repeat, each in enumerate(sharers)
        ]
    return fleet


def left_out(scenario: Scenario) -> list[LeftOut]:
    """Whatever was selected from the file but takes no part in a run, the unusable first."""
    if not scenario.constellation.elements:
        return []
    found = _survey_of(scenario)
    return found.unusable + [LeftOut(elements.who, reason) for elements, reason in found.strays]


def _survey_of(scenario: Scenario) -> Survey:
    settings = scenario.constellation
    catalogue = read_catalogue(
        elements_content(settings), str(settings.elements), settings.verify_checksums
    )
    return survey(catalogue, settings, scenario.start)
