"""What a catalogue holds at one instant: usable satellites, their planes, and who is left out."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

import numpy as np
from sgp4.conveniences import jday_datetime

from fedorbit.errors import InputError
from fedorbit.orbits.catalogue import Catalogue
from fedorbit.orbits.constellation import MEAN_EARTH_RADIUS_KM, is_in_orbit
from fedorbit.orbits.elements import ElementSet, LeftOut
from fedorbit.orbits.planes import Orbit, along_the_ring, find_planes
from fedorbit.scenario.constellation import Selection

MAX_OBJECTS = 100_000
_LARGEST_DEFAULT_MINIMUM = 6
# Long after a decay SGP4 may give a likely position again, so the way there is checked too.
_WAY_TO_START = np.linspace(0, 1, 16)

Lost = tuple[int | None, LeftOut]
"""With its rank in the catalogue."""


@dataclass(frozen=True)
class Survey:
    planes: list[list[ElementSet]]
    strays: list[tuple[ElementSet, str]]
    """Usable but in no plane, each with the reason."""
    unusable: list[LeftOut]


def newest_epoch(catalogue: Catalogue, selection: Selection) -> datetime:
    """Of the chosen satellites, to the millisecond, as the times of passes are."""
    chosen = _chosen(catalogue, selection)
    epochs = [each.epoch for rank in chosen for each in catalogue.sets[rank]]
    if not epochs:
        raise _none_usable(catalogue, _damaged(catalogue, chosen))
    newest = max(epochs) + timedelta(microseconds=500)
    return newest.replace(microsecond=newest.microsecond // 1000 * 1000)


def survey(catalogue: Catalogue, selection: Selection, start: datetime) -> Survey:
    """The length of the run has no say, so a run stays a prefix of any longer one."""
    keys = json.dumps({key: getattr(selection, key) for key in Selection.model_fields})
    return _survey(catalogue, keys, start)


@lru_cache(maxsize=8)
def _survey(catalogue: Catalogue, selection_json: str, start: datetime) -> Survey:
    selection = Selection.model_validate_json(selection_json)
    chosen = _chosen(catalogue, selection)
    unusable = _damaged(catalogue, chosen)
    sets, orbits = {}, {}
    for rank in sorted(chosen):
        if epochs := catalogue.sets[rank]:
            # Of two sets for one epoch, the later in the file is the correction.
            nearest = min(reversed(epochs), key=lambda each: (abs(each.epoch - start), each.epoch))
            try:
                orbits[rank] = _carried(rank, nearest, start, selection.max_age_days)
                sets[rank] = nearest
            except ValueError as error:
                unusable.append((rank, LeftOut(nearest.who, str(error))))
    if not orbits:
        raise _none_usable(catalogue, unusable)
    _refuse_if_asked_for(catalogue, selection, [x for x in unusable if x[0] not in orbits])

    if selection.plane_members:
        planes = _given_planes(catalogue, selection.plane_members, orbits)
        placed = {orbit.rank for plane in planes for orbit in plane}
        reasons = dict.fromkeys(orbits.keys() - placed, "not in constellation.plane_members")
    else:
        planes, reasons = _found_planes(list(orbits.values()), selection)
    return Survey(
        [[sets[orbit.rank] for orbit in plane] for plane in planes],
        [(sets[rank], reasons[rank]) for rank in sorted(reasons)],
        [each for _, each in unusable],
    )


def _chosen(catalogue: Catalogue, selection: Selection) -> set[int]:
    chosen = set(range(len(catalogue.sets)))
    if selection.select:
        chosen = catalogue.look_up_all(selection.select, "select")
    chosen -= catalogue.look_up_all(selection.exclude or [], "exclude")
    if len(chosen) > MAX_OBJECTS:
        raise InputError(f"constellation.select: choose at most {MAX_OBJECTS:,} objects")
    return chosen


def _damaged(catalogue: Catalogue, chosen: set[int]) -> list[Lost]:
    return [(rank, each) for rank, each in catalogue.damaged if rank is None or rank in chosen]


def _none_usable(catalogue: Catalogue, unusable: Sequence[Lost]) -> InputError:
    if not unusable:
        return InputError("constellation.exclude leaves no satellite; exclude fewer")
    more = f" (and {len(unusable) - 1:,} more)" if len(unusable) > 1 else ""
    return InputError(f"{catalogue.origin} has no usable satellite: {unusable[0][1]}{more}")


def _refuse_if_asked_for(catalogue: Catalogue, selection: Selection, lost: Sequence[Lost]) -> None:
    """A satellite that the scenario names one by one is not dropped with a mere note."""
    members = [entry for plane in selection.plane_members or [] for entry in plane]
    for key, entries in (("select", selection.select or []), ("plane_members", members)):
        matches = (catalogue.look_up(e, key) for e in entries if not {"*", "?"} & set(e))
        named = {min(ranks) for ranks in matches if len(ranks) == 1}
        for rank, each in lost:
            if rank in named:
                raise InputError(f"constellation.{key}: in {catalogue.origin}, {each}")


def _carried(rank: int, elements: ElementSet, start: datetime, max_age_days: float) -> Orbit:
    age_days = (start - elements.epoch) / timedelta(days=1)
    if abs(age_days) > max_age_days:
        raise ValueError(
            f"its nearest epoch, {elements.epoch:%Y-%m-%d}, is {abs(age_days):.1f} days from start;"
            " --set start=null takes the newest epoch, or raise constellation.max_age_days"
        )
    satrec = elements.satrec()
    day_jd, fraction = jday_datetime(start)
    fractions = fraction - age_days * (1 - _WAY_TO_START)
    errors, places_km, _ = satrec.sgp4_array(np.full(len(fractions), day_jd), fractions)
    if not is_in_orbit([satrec], errors[None], places_km[None]).all():
        raise ValueError("by SGP4 it has decayed, or left its orbit, between its epoch and start")
    # Propagation leaves the mean elements of its last instant in the record.
    satrec.sgp4(day_jd, fraction)
    altitude_km = satrec.am * satrec.radiusearthkm - MEAN_EARTH_RADIUS_KM
    node_deg, along_deg = (math.degrees(x) % 360 for x in (satrec.Om, satrec.om + satrec.mm))
    return Orbit(rank, altitude_km, math.degrees(satrec.im), node_deg, along_deg)


def _found_planes(
    orbits: Sequence[Orbit], selection: Selection
) -> tuple[list[list[Orbit]], dict[int, str]]:
    planes = find_planes(orbits, selection.shell_depth_km, selection.plane_gap_deg)
    largest = max(map(len, planes))
    fewest = selection.min_per_plane or min(math.ceil(largest / 2), _LARGEST_DEFAULT_MINIMUM)
    if fewest > largest:
        raise InputError(f"constellation.min_per_plane: the largest plane has {largest}; lower it")
    reasons = {
        orbit.rank: f"at {orbit.altitude_km:.0f} km in a plane of {len(plane)},"
        f" under constellation.min_per_plane ({fewest})"
        for plane in planes
        if len(plane) < fewest
        for orbit in plane
    }
    return [plane for plane in planes if len(plane) >= fewest], reasons


def _given_planes(
    catalogue: Catalogue, members: Sequence[Sequence[str]], orbits: Mapping[int, Orbit]
) -> list[list[Orbit]]:
    planes: list[list[Orbit]] = []
    placed: set[int] = set()
    for entries in members:
        planes.append([])
        for entry in entries:
            ranks = catalogue.look_up(entry, "plane_members") & orbits.keys()
            if not ranks:
                raise InputError(
                    f"constellation.plane_members: {entry!r} is unusable or unselected"
                )
            if twice := ranks & placed:
                who = catalogue.sets[min(twice)][0].who
                raise InputError(f"constellation.plane_members: {who} is there twice; keep one")
            placed |= ranks
            planes[-1] += along_the_ring([orbits[rank] for rank in ranks])
    return planes
