"""When ground stations see satellites."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fedorbit.orbits.constellation import Floats, Spacecraft
from fedorbit.orbits.spans import Samples, peaks, positive_spans
from fedorbit.orbits.tracks import Indices, Tracks, groups_of
from fedorbit.scenario.ground import GroundSettings, Station

WGS84_RADIUS_KM = 6378.137
WGS84_ECCENTRICITY_SQUARED = 6.69437999014e-3
# Satellites and stations are taken in groups, which bounds memory however many there are.
_STATIONS_AT_ONCE = 12


class Pass(NamedTuple):
    start_s: float
    end_s: float
    craft: int
    """Index into the fleet."""
    station: int
    """Index into the stations."""
    max_elevation_deg: float


PassTable = NDArray[np.void]
"""Passes as the rows of an array, since a large catalogue has millions."""
PASS_COLUMNS = np.dtype(list(Pass.__annotations__.items()))


class Sites:
    """Stations in Earth-fixed axes."""

    def __init__(self, stations: Sequence[Station]) -> None:
        lat, lon = np.radians([(each.lat_deg, each.lon_deg) for each in stations]).T
        self.zeniths = np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
        normal_km = WGS84_RADIUS_KM / np.sqrt(1 - WGS84_ECCENTRICITY_SQUARED * np.sin(lat) ** 2)
        heights_km = np.array([each.alt_m / 1000 for each in stations])
        self.places_km = (normal_km + heights_km) * self.zeniths
        self.places_km[2] -= WGS84_ECCENTRICITY_SQUARED * normal_km * np.sin(lat)

    def height_and_range_km(self, sites: Indices, positions_km: Floats) -> tuple[Floats, Floats]:
        """Height above the horizon's plane, and distance, of (3, n) positions from n sites or 1."""
        x, y, z = positions_km - self.places_km.take(sites, axis=1)
        up_x, up_y, up_z = self.zeniths.take(sites, axis=1)
        return x * up_x + y * up_y + z * up_z, np.sqrt(x * x + y * y + z * z)


def find_passes(
    fleet: Sequence[Spacecraft], ground: GroundSettings, start: datetime, span_s: float
) -> tuple[PassTable, Floats]:
    """Every pass in order of start, and when each satellite re-enters (mostly never).

    A pass in progress at either end of the span is cut there.
    """
    tables, lost_s = [], []
    for first, group in groups_of(fleet, span_s):
        tracks = Tracks(group, start, span_s)
        lost_s.append(tracks.lost_s)
        for first_station in range(0, len(ground.stations), _STATIONS_AT_ONCE):
            stations = ground.stations[first_station : first_station + _STATIONS_AT_ONCE]
            masks_deg = np.array([ground.mask_deg(each) for each in stations])
            table = _passes_over(Sites(stations), masks_deg, tracks, span_s)
            table["craft"] += first
            table["station"] += first_station
            tables.append(table)
    passes = np.concatenate(tables)
    # The end has no say, since the span may have cut it.
    order = np.lexsort([passes[key] for key in ("station", "craft", "start_s")])
    return passes[order], np.concatenate(lost_s)


def _passes_over(sites: Sites, masks_deg: Floats, tracks: Tracks, span_s: float) -> PassTable:
    mask_sines = np.sin(np.radians(masks_deg))
    site_of, craft_of = np.indices((len(masks_deg), len(tracks.lost_s))).reshape(2, -1)

    def above_mask_km(at_sites: Indices, positions_km: Floats) -> Floats:
        # Unlike elevation, this stays rounded at the top of an overhead pass.
        height_km, range_km = sites.height_and_range_km(at_sites, positions_km)
        return height_km - range_km * mask_sines[at_sites]

    def elevation_sine(pairs: Indices, at_s: Floats) -> Floats:
        places_km = tracks.at_km(craft_of[pairs], at_s)
        height_km, range_km = sites.height_and_range_km(site_of[pairs], places_km)
        return height_km / range_km

    grid_km = tracks.grid_km.reshape(3, -1)
    points, margins_km = [], []
    for site, (zenith, place_km) in enumerate(zip(sites.zeniths.T, sites.places_km.T, strict=True)):
        # Most of the time a satellite is further below the horizon than it flies in two steps.
        lowest_km = zenith @ place_km - 2 * tracks.longest_step_km
        near = np.flatnonzero(np.einsum("x,xp->p", zenith, grid_km) > lowest_km)
        points.append(near + site * grid_km.shape[1])
        margins_km.append(above_mask_km(np.array([site]), grid_km.take(near, axis=1)))
    pairs, starts_s, ends_s = positive_spans(
        lambda pairs, at_s: above_mask_km(site_of[pairs], tracks.at_km(craft_of[pairs], at_s)),
        Samples(np.concatenate(points), np.concatenate(margins_km)),
        tracks.times_s,
        span_s,
    ).until(tracks.lost_s[craft_of])

    table = np.zeros(len(pairs), PASS_COLUMNS)
    table["start_s"], table["end_s"] = starts_s, ends_s
    table["craft"], table["station"] = craft_of[pairs], site_of[pairs]
    _, sines = peaks(elevation_sine, pairs, starts_s, ends_s)
    table["max_elevation_deg"] = np.degrees(np.arcsin(np.minimum(sines, 1)))
    return table
