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

from fedorbit.names import satellite_name
from fedorbit.scenario.constellation import Shell
from fedorbit.scenario.schema import DAY_S

Floats = NDArray[np.float64]

MEAN_EARTH_RADIUS_KM = 6371.0
EARTH_MU_KM3_S2 = 398_600.0
EARTH_TURN_RAD_S = 7.2921158553e-5
SGP4_EPOCH_JD = 2433281.5
NO_PLANE = -1
_REENTRY_RADIUS_KM = MEAN_EARTH_RADIUS_KM + 80
# Past its decay, SGP4 may report no error and a position 10^10 km away.
_FURTHEST_APOGEES = 1.5


@dataclass(frozen=True)
class Spacecraft:
    plane: int
    slot: int
    """With NO_PLANE, the catalogue number."""
    elements: Satrec
    """None where a plan file stands in for the orbits."""
    catalogue_name: str = ""
    repeat: int = 0
    """With NO_PLANE, how many objects before it have the same number."""

    @property
    def node(self) -> str:
        if self.plane == NO_PLANE:
            return f"object-{self.slot}" + (f"-{self.repeat + 1}" if self.repeat else "")
        return satellite_name(self.plane, self.slot)

    @property
    def name(self) -> str:
        return self.catalogue_name or self.node


def walker(shells: Sequence[Shell], start: datetime) -> list[Spacecraft]:
    """Circular, drag-free orbits in node order. A shell's first rises at Greenwich at `start`."""
    start_jd = sum(jday_datetime(start))
    fleet: list[Spacecraft] = []
    for shell in shells:
        first_plane = fleet[-1].plane + 1 if fleet else 0
        radius_km = MEAN_EARTH_RADIUS_KM + shell.altitude_km
        mean_motion_rad_min = 60 * math.sqrt(EARTH_MU_KM3_S2 / radius_km**3)
        spread_rad = math.pi if shell.pattern == "star" else math.tau
        total = shell.planes * shell.per_plane
        for index in range(total):
            plane, slot = divmod(index, shell.per_plane)
            node_rad = gstime(start_jd) + spread_rad * plane / shell.planes
            anomaly_rad = math.tau * (slot / shell.per_plane + shell.phasing * plane / total)
            elements = Satrec()
            elements.sgp4init(
                *(WGS72, "i", len(fleet) + 1, start_jd - SGP4_EPOCH_JD),
                *(0.0, 0.0, 0.0, 0.0, 0.0),  # three drag terms, eccentricity, argument of perigee
                math.radians(shell.inclination_deg),
                anomaly_rad % math.tau,
                mean_motion_rad_min,
                node_rad % math.tau,
            )
            fleet.append(Spacecraft(first_plane + plane, slot, elements))
    return fleet


def positions_km(fleet: Sequence[Spacecraft], start: datetime, times_s: Floats) -> Floats:
    """Earth-fixed positions as (3, spacecraft, times); NaN where one is no longer in orbit."""
    day_jd, fraction = jday_datetime(start)
    satrecs = [craft.elements for craft in fleet]
    errors, inertial_km, _ = SatrecArray(satrecs).sgp4(
        np.full(len(times_s), day_jd), fraction + times_s / DAY_S
    )
    inertial_km[~is_in_orbit(satrecs, errors, inertial_km)] = np.nan
    return earth_fixed(np.moveaxis(inertial_km, -1, 0), start, times_s)


def each_at_km(
    fleet: Sequence[Spacecraft], start: datetime, crafts: NDArray[np.intp], times_s: Floats
) -> Floats:
    """Where each of `crafts` is at its own time, as (3, n). It must still be in orbit then."""
    day_jd, fraction = jday_datetime(start)
    inertial_km, order = np.empty((len(crafts), 3)), np.argsort(crafts, kind="stable")
    for rows in filter(len, np.split(order, np.flatnonzero(np.diff(crafts[order])) + 1)):
        days = np.full(len(rows), day_jd), fraction + times_s[rows] / DAY_S
        inertial_km[rows] = fleet[crafts[rows[0]]].elements.sgp4_array(*days)[1]
    return earth_fixed(inertial_km.T, start, times_s)


def is_in_orbit(
    satrecs: Sequence[Satrec], errors: NDArray[np.uint8], inertial_km: Floats
) -> NDArray[np.bool_]:
    """Which of SGP4's results, given as (satellites, times) and (satellites, times, 3), hold."""
    apogees_km = np.array([[(each.alta + 1) * each.radiusearthkm] for each in satrecs])
    squares_km2 = np.einsum("stx,stx->st", inertial_km, inertial_km)
    within = squares_km2 < (_FURTHEST_APOGEES * apogees_km) ** 2
    holds: NDArray[np.bool_] = (errors == 0) & (squares_km2 > _REENTRY_RADIUS_KM**2) & within
    return holds


def earth_fixed(inertial: Floats, start: datetime, times_s: Floats) -> Floats:
    """Vectors given as (3, ..., times), in axes that turn with the Earth. UT1 is taken as UTC."""
    angle_rad = gstime(sum(jday_datetime(start))) + EARTH_TURN_RAD_S * times_s
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    x, y, z = inertial
    return np.stack([cos * x + sin * y, cos * y - sin * x, z])
