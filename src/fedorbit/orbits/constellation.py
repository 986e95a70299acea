"""Satellites as SGP4 element sets, and their positions over the turning Earth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray
from sgp4.api import WGS72, Satrec, SatrecArray
from sgp4.conveniences import jday_datetime
from sgp4.propagation import gstime

from fedorbit.errors import InputError
from fedorbit.names import satellite_name
from fedorbit.scenario.schema import DAY_S, ConstellationSettings

Floats = NDArray[np.float64]

MEAN_EARTH_RADIUS_KM = 6371.0
EARTH_MU_KM3_S2 = 398_600.0
EARTH_TURN_RAD_S = 7.2921158553e-5
SGP4_EPOCH_JD = 2433281.5


@dataclass(frozen=True)
class Spacecraft:
    plane: int
    slot: int
    elements: Satrec

    @property
    def node(self) -> str:
        return satellite_name(self.plane, self.slot)


def walker_delta(pattern: ConstellationSettings, start: datetime) -> list[Spacecraft]:
    """Circular, drag-free orbits in node order. Plane 0 rises over Greenwich at `start`."""
    start_jd = sum(jday_datetime(start))
    radius_km = MEAN_EARTH_RADIUS_KM + pattern.altitude_km
    mean_motion_rad_min = 60 * math.sqrt(EARTH_MU_KM3_S2 / radius_km**3)
    total = pattern.planes * pattern.per_plane
    fleet = []
    for index in range(total):
        plane, slot = divmod(index, pattern.per_plane)
        node_rad = gstime(start_jd) + math.tau * plane / pattern.planes
        anomaly_rad = math.tau * (slot / pattern.per_plane + pattern.phasing * plane / total)
        elements = Satrec()
        elements.sgp4init(
            *(WGS72, "i", index + 1, start_jd - SGP4_EPOCH_JD),
            *(0.0, 0.0, 0.0, 0.0, 0.0),  # three drag terms, eccentricity, argument of perigee
            math.radians(pattern.inclination_deg),
            anomaly_rad % math.tau,
            mean_motion_rad_min,
            node_rad % math.tau,
        )
        fleet.append(Spacecraft(plane, slot, elements))
    return fleet


def positions_km(fleet: Sequence[Spacecraft], start: datetime, times_s: Floats) -> Floats:
    """Earth-fixed positions as (3, spacecraft, times). UT1 is taken to be UTC."""
    day_jd, fraction = jday_datetime(start)
    errors, inertial, _ = SatrecArray([craft.elements for craft in fleet]).sgp4(
        np.full(len(times_s), day_jd), fraction + times_s / DAY_S
    )
    if errors.any():
        lost = fleet[int(errors.any(axis=1).argmax())]
        raise InputError(f"constellation: SGP4 cannot follow {lost.node}; raise altitude_km")
    angle_rad = gstime(day_jd + fraction) + EARTH_TURN_RAD_S * times_s
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    x, y, z = np.moveaxis(inertial, -1, 0)
    return np.stack([cos * x + sin * y, cos * y - sin * x, z])
