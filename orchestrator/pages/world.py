"""The map: coastlines, stations with their footprints, and the satellites at one instant."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.resources import files

import numpy as np
from numpy.typing import ArrayLike

from fedorbit.orbits.constellation import (
    EARTH_TURN_RAD_S,
    MEAN_EARTH_RADIUS_KM,
    Floats,
    Spacecraft,
    positions_km,
)
from fedorbit.orbits.fleet import build_fleet
from fedorbit.scenario.ground import Station
from fedorbit.scenario.schema import Scenario

from .chart import (
    BLACK,
    COLOURS,
    Area,
    Axis,
    Chart,
    Label,
    Line,
    Mark,
    Points,
    shortened,
    style,
)

# A label's size on the map, at the narrowest that the map is drawn.
_LETTER_DEG, _LINE_DEG = 3.4, 7
_FEW_STATIONS = 8
_MOST_IN_SIGHT = 3000
_LINK_NOTES = {
    "ring": "Coloured lines: inter-satellite links. ",
    "grid": "Coloured lines: links within a plane. Grey lines: links between planes. ",
    "in_sight": "Coloured lines: links to the next in a plane. Grey lines: other links in sight. ",
    "none": "",
}


class World:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.fleet = build_fleet(scenario)
        self.stations = list(scenario.ground.stations)
        self.station_lon_deg = [_wrapped(station.lon_deg) for station in self.stations]
        self.station_lat_deg = [station.lat_deg for station in self.stations]
        self._planes = len(scenario.constellation.plane_sizes)
        self._topology = topology = scenario.links.isl.topology
        self._has_rings = topology in ("ring", "grid")
        count = len(self.fleet)
        crossing = {"grid": count, "in_sight": min(count * (count - 1) // 2, _MOST_IN_SIGHT)}
        self.most_cross_links = crossing.get(topology, 0)
        """Of those that are no hop of a ring, how many a frame shows."""
        self.groups = [
            [at for at, craft in enumerate(self.fleet) if craft.plane % len(COLOURS) == group]
            for group in range(min(self._planes, len(COLOURS)))
        ]
        """The satellites of each colour."""
        # A satellite in low orbit sees about a thirtieth of the Earth.
        self.frame_size = math.ceil(count * (1 + len(self.stations) / 30)) + self.most_cross_links
        """About how many places and links a frame holds."""

    def places_deg(self, times_s: Floats) -> tuple[Floats, Floats]:
        """Longitude and geocentric latitude, each as (satellites, times); NaN after re-entry."""
        return _as_degrees(positions_km(self.fleet, self.scenario.start, times_s))

    def chart(self) -> Chart:
        """At the start. The page's script moves the marks that have a key."""
        start_km = positions_km(self.fleet, self.scenario.start, np.zeros(1))[:, :, 0]
        lon_deg, lat_deg = _as_degrees(start_km)
        radius_km = float(np.nanmedian(np.linalg.norm(start_km, axis=0)))
        coast = json.loads((files(__package__) / "assets/coastlines.json").read_bytes())
        footprints = [ring for each in self.stations for ring in self._footprint(each, radius_km)]
        has_few_stations = len(self.stations) <= _FEW_STATIONS
        shade = 0.12 if has_few_stations else 0.05
        marks: list[Mark] = [
            Area(*_pieces(coast["land"]), "#E3E6E3", outline="#B4BCC2"),
            Area(*_pieces(coast["lakes"]), "#F5F9FC", outline="#B4BCC2"),
            Area(*_pieces(footprints), "#52606D", opacity=shade, outline="#8E99A4"),
        ]
        is_crowded, has_legend = len(self.fleet) > 300, self._planes <= len(COLOURS)
        marks.append(Line([], [], "#7B8794", key="crossing", width=0.3 if is_crowded else 0.8))
        for group in range(len(self.groups)):
            width = 0.35 if is_crowded else 0.9
            marks.append(Line([], [], style(group)[0], key=f"ring-{group}", width=width))
        width = 2.4 if has_few_stations and not is_crowded else 1.2
        marks.append(Line([], [], BLACK, key="links", width=width))
        for group, members in enumerate(self.groups):
            colour, symbol = style(group)
            points = Points(lon_deg[members], lat_deg[members], colour, key=f"satellites-{group}")
            name = f"orbit {group}" if has_legend else ""
            hints = [_called(self.fleet[at]) for at in members]
            size = 4.5 if is_crowded else 9
            marks.append(replace(points, name=name, symbol=symbol, size=size, hints=hints))
        names = [station.name for station in self.stations]
        stations = Points(self.station_lon_deg, self.station_lat_deg, BLACK, "station", "stations")
        marks.append(replace(stations, symbol="hexagram", size=10, hints=names))
        marks.append(Points([], [], BLACK, key="down", symbol="crossed", size=17))
        note = _LINK_NOTES[self._topology]
        if self.most_cross_links == _MOST_IN_SIGHT:
            note += f"At most {_MOST_IN_SIGHT:,} are drawn. "
        note += (
            "Black lines: ground links. ⊗: down. Footprints are for"
            f" {radius_km - MEAN_EARTH_RADIUS_KM:,.0f} km of altitude."
        )
        if not has_legend:
            note += f" Colours repeat every {len(COLOURS)} orbits."
        x, y = Axis("Longitude (°)", (-180, 180), step=60), Axis("Latitude (°)", (-90, 90), step=30)
        return Chart(
            "map", "Map", note, x, y, marks, labels=[*self._labels(radius_km)], is_map=True
        )

    def still_chart(self) -> Chart:
        """For print, where no script draws the links: each plane's circle stands in for them."""
        chart, circles = self.chart(), {}
        for group, members in enumerate(self.groups if self._has_rings else ()):
            leaders = [self.fleet[at] for at in members if self.fleet[at].slot == 0]
            times_s = np.linspace(0, 60 * math.tau / leaders[0].elements.no_kozai, 181)
            lon_deg, lat_deg = _as_degrees(positions_km(leaders, self.scenario.start, times_s))
            lon_deg = np.unwrap(lon_deg + np.degrees(EARTH_TURN_RAD_S * times_s), period=360)
            paths = np.stack([lon_deg, lat_deg], axis=-1)
            circles[f"ring-{group}"] = _pieces(copy for path in paths for copy in _repeated(path))
        marks = [
            replace(mark, x=circles[mark.key][0], y=circles[mark.key][1])
            if mark.key in circles
            else mark
            for mark in chart.marks
        ]
        return replace(chart, marks=marks)

    def _footprint(self, station: Station, radius_km: float) -> Iterator[Floats]:
        reach = self._reach_rad(station, radius_km)
        # Just off a pole, where bearings mean something.
        lat = math.radians(np.clip(station.lat_deg, -89.99, 89.99))
        bearings = np.linspace(0, math.tau, 49 if len(self.stations) < 100 else 17)
        north = math.sin(reach) * np.cos(bearings)
        x = math.cos(lat) * math.cos(reach) - math.sin(lat) * north
        z = math.sin(lat) * math.cos(reach) + math.cos(lat) * north
        east_deg, lat_deg = _as_degrees(np.stack([x, math.sin(reach) * np.sin(bearings), z]))
        lon_deg = _wrapped(station.lon_deg) + np.unwrap(east_deg, period=360)
        ring = np.column_stack([lon_deg, lat_deg])
        if abs(lon_deg[-1] - lon_deg[0]) < 180:
            yield from _repeated(ring)
            return
        # It holds a pole: one edge runs across the map, and the others lie outside it.
        lap = np.array([lon_deg[-1] - lon_deg[0], 0])
        edge = np.concatenate([ring - lap, ring, ring + lap])
        beyond_deg = math.copysign(91, lat)
        yield np.array([*edge, (edge[-1, 0], beyond_deg), (edge[0, 0], beyond_deg)])

    def _reach_rad(self, station: Station, radius_km: float) -> float:
        """From a station to the edge of its footprint, seen from the Earth's centre."""
        mask_rad = math.radians(self.scenario.ground.mask_deg(station))
        return math.acos(MEAN_EARTH_RADIUS_KM / radius_km * math.cos(mask_rad)) - mask_rad

    def _labels(self, radius_km: float) -> Iterator[Label]:
        """By each station where there is room; the others are named under the pointer."""
        places = list(zip(self.station_lon_deg, self.station_lat_deg, strict=True))
        taken = [(lon - 1.5, lon + 1.5, lat) for lon, lat in places]
        for station, (lon, lat) in zip(self.stations, places, strict=True):
            text = shortened(station.name)
            width = _LETTER_DEG * len(text)
            below = lat - math.degrees(self._reach_rad(station, radius_km)) - 4
            options = [
                (Label(lon, below, text, "center"), lon - width / 2),
                (Label(lon + 3, lat, text, "left"), lon + 3),
                (Label(lon - 3, lat, text, "right"), lon - 3 - width),
            ]
            # Below its footprint a name hides no link, but among many it would seem another's.
            for label, left in options[len(places) > _FEW_STATIONS or lat - below > 30 :]:
                right = left + width
                is_inside = left > -180 and right < 180 and abs(label.y) < 86
                if is_inside and all(
                    abs(y - label.y) > _LINE_DEG or b < left or a > right for a, b, y in taken
                ):
                    taken.append((left, right, label.y))
                    yield label
                    break


def _as_degrees(places: Floats) -> tuple[Floats, Floats]:
    x, y, z = places
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def _called(craft: Spacecraft) -> str:
    return craft.node if craft.name == craft.node else f"{craft.node}: {craft.name}"


def _wrapped(lon_deg: float) -> float:
    return (lon_deg + 180) % 360 - 180


def _repeated(path: Floats) -> Iterator[Floats]:
    """A path that leaves the map on one side comes back on the other."""
    for shift_deg in (-360, 0, 360):
        if path[:, 0].min() + shift_deg < 180 and path[:, 0].max() + shift_deg > -180:
            yield path + np.array([shift_deg, 0])


def _pieces(paths: Iterable[ArrayLike]) -> tuple[Floats, Floats]:
    gap: Sequence[Sequence[float]] = [(np.nan, np.nan)]
    x, y = np.concatenate([part for path in paths for part in (path, gap)]).round(2).T
    return x, y
