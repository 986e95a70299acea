"""Sorting satellites into shells and planes, by their mean elements at one instant."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fedorbit.orbits.constellation import Floats
from fedorbit.orbits.tracks import Indices


class Orbit(NamedTuple):
    rank: int
    """In the order of catalogue numbers."""
    altitude_km: float
    inclination_deg: float
    node_deg: float
    along_deg: float
    """From the ascending node, in the direction of flight."""


def find_planes(orbits: Sequence[Orbit], depth_km: float, gap_deg: float) -> list[list[Orbit]]:
    """Rings by shell, the fullest shell first, and within a shell by ascending node."""
    _, altitudes_km, inclinations_deg, nodes_deg, _ = np.array(orbits, np.float64).T
    by_inclination = np.argsort(inclinations_deg, kind="stable")
    cuts = np.flatnonzero(np.diff(inclinations_deg[by_inclination]) > gap_deg) + 1
    shells = [
        family[layer]
        for family in np.split(by_inclination, cuts)
        for layer in _layers(altitudes_km[family], depth_km)
    ]
    return [
        along_the_ring([orbits[index] for index in shell[plane]])
        for shell in sorted(shells, key=len, reverse=True)
        for plane in _fan(nodes_deg[shell], float(inclinations_deg[shell].mean()), gap_deg)
    ]


def along_the_ring(plane: Sequence[Orbit]) -> list[Orbit]:
    """In the direction of flight from the lowest number, so that slots do not hang on `start`."""
    first = min(plane)

    def ahead_deg(orbit: Orbit) -> float:
        # Near the equator the nodes of one plane may lie anywhere, and `along_deg` makes up for it.
        shift_deg = (orbit.node_deg - first.node_deg + 180) % 360 - 180
        tilt = math.cos(math.radians(first.inclination_deg))
        return (orbit.along_deg - first.along_deg + shift_deg * tilt) % 360

    return sorted(plane, key=lambda orbit: (ahead_deg(orbit), orbit.rank))


def _layers(altitudes_km: Floats, depth_km: float) -> Iterator[Indices]:
    """The fullest layer, again and again. Gaps would not do: climbing satellites fill them."""
    stretches = [np.argsort(altitudes_km, kind="stable")]
    while stretches:
        stretch = stretches.pop()
        stops = np.searchsorted(altitudes_km[stretch], altitudes_km[stretch] + depth_km, "right")
        low = int(np.argmax(stops - np.arange(len(stretch))))
        yield stretch[low : stops[low]]
        stretches += [rest for rest in (stretch[:low], stretch[stops[low] :]) if len(rest)]


def _fan(nodes_deg: Floats, inclination_deg: float, gap_deg: float) -> list[Indices]:
    """A shell's planes. One that lies across 0° comes first."""
    order = np.argsort(nodes_deg, kind="stable")
    gaps_deg = np.diff(nodes_deg[order], prepend=nodes_deg[order[-1]] - 360)
    # The angle between two orbits, which is less than that between their nodes.
    sines = np.sin(np.radians(gaps_deg.clip(0, 180) / 2)) * math.sin(math.radians(inclination_deg))
    (firsts,) = np.nonzero(2 * np.degrees(np.arcsin(sines)) > gap_deg)
    if len(firsts) == 0:
        return [order]
    before_first, *planes = np.split(order, firsts)
    if len(before_first):
        planes.insert(0, np.concatenate([planes.pop(), before_first]))
    return planes
