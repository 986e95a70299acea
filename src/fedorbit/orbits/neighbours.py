"""A grid's links between planes: which planes are neighbours, and which satellites are paired."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from sgp4.conveniences import jday_datetime

from fedorbit.orbits.constellation import Floats, Spacecraft
from fedorbit.orbits.tracks import Indices
from fedorbit.scenario.schema import Scenario

# Of two satellites that are equally near, as half a slot apart, the one ahead is taken.
_TIE_RAD = 1e-6


class CrossLinks(NamedTuple):
    plane: int
    slots: Indices
    other_plane: int
    other_slots: Indices


class _Plane(NamedTuple):
    radius_km: float
    inclination_rad: float
    node_rad: float
    along_rad: Floats
    """Of each satellite, from the ascending node."""


def cross_links(scenario: Scenario, rings: Sequence[Sequence[Spacecraft]]) -> Iterator[CrossLinks]:
    """Chosen at the start, from mean elements, and kept through the run."""
    planes = [_mean_plane(ring, scenario.start) for ring in rings]
    joined = set[frozenset[int]]()
    for index, plane in enumerate(planes):
        other = _next_eastward(index, planes, scenario)
        if other is None or frozenset((index, other)) in joined:
            continue
        joined.add(frozenset((index, other)))
        if scenario.links.isl.pairing == "nearest":
            slots, other_slots = _nearest(plane, planes[other])
        else:
            slots = other_slots = np.arange(min(len(rings[index]), len(rings[other])))
        yield CrossLinks(index, slots, other, other_slots)


def _mean_plane(ring: Sequence[Spacecraft], start: datetime) -> _Plane:
    rows = []
    for craft in ring:
        # Propagation leaves the mean elements of its last instant in the record.
        (mean := craft.elements).sgp4(*jday_datetime(start))
        rows.append((mean.am * mean.radiusearthkm, mean.im, mean.Om, mean.om + mean.mm))
    radii_km, inclinations_rad, nodes_rad, along_rad = np.array(rows).T
    node_rad = float(np.angle(np.exp(1j * nodes_rad).sum()))
    # Near the equator the nodes of one plane may lie anywhere, and `along_rad` makes up for it.
    along_rad += _wrapped(nodes_rad - node_rad) * np.cos(inclinations_rad)
    return _Plane(float(radii_km.mean()), float(inclinations_rad.mean()), node_rad, along_rad)


def _next_eastward(index: int, planes: Sequence[_Plane], scenario: Scenario) -> int | None:
    """The next plane of the same shell, unless a seam lies between them."""
    plane, limits = planes[index], scenario.constellation
    gaps_rad = {
        number: round(other.node_rad - plane.node_rad, 12) % math.tau
        for number, other in enumerate(planes)
        if number != index
        and abs(other.radius_km - plane.radius_km) <= limits.shell_depth_km
        and abs(math.degrees(other.inclination_rad - plane.inclination_rad)) <= limits.plane_gap_deg
    }
    if not gaps_rad:
        return None
    nearest = min(gaps_rad, key=gaps_rad.__getitem__)
    gap_rad, tilt_rad = gaps_rad[nearest], plane.inclination_rad
    # The cosine of the angle between the orbits: below zero, they move in opposite directions.
    alignment = math.cos(tilt_rad) ** 2 + math.sin(tilt_rad) ** 2 * math.cos(gap_rad)
    return nearest if gap_rad <= math.pi + _TIE_RAD and alignment >= -_TIE_RAD else None


def _nearest(plane: _Plane, other: _Plane) -> tuple[Indices, Indices]:
    """Over a whole orbit. A terminal serves one link, so each must be the other's nearest."""
    half_gap_rad = (other.node_rad - plane.node_rad) % math.tau / 2
    # Counted from where the two orbits cross, the other plane's satellites lead by this much more.
    across = math.sin(half_gap_rad) * math.cos(plane.inclination_rad)
    lead_rad = 2 * math.atan2(across, math.cos(half_gap_rad))
    apart_rad = abs(_wrapped(other.along_rad - plane.along_rad[:, None] + lead_rad - _TIE_RAD))
    partners = apart_rad.argmin(axis=1)
    slots = np.flatnonzero(apart_rad.argmin(axis=0)[partners] == np.arange(len(partners)))
    return slots, partners[slots]


def _wrapped(angles_rad: Floats) -> Floats:
    return (angles_rad + math.pi) % math.tau - math.pi
