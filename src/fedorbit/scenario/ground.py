"""The scenario's `ground` section."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import ConfigDict, Field, PrivateAttr, field_validator

from fedorbit.settings import Settings

MAX_STATIONS = 1000


class Station(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str = Field(min_length=1, max_length=200)
    """A name of its own."""
    lat_deg: float = Field(ge=-90, le=90)
    """Geodetic latitude (WGS 84), north positive."""
    lon_deg: float = Field(ge=-180, le=360)
    """Longitude, east positive."""
    alt_m: float = Field(0, ge=-500, le=50_000)
    """Height above the ellipsoid."""
    min_elevation_deg: float | None = Field(None, ge=0, lt=90)
    """Its own mask; null takes `ground.min_elevation_deg`."""
    antennas: int | None = Field(None, ge=1)
    """How many satellites it serves at once; null takes `ground.antennas`."""


@dataclass(frozen=True)
class StationFile:
    path: Path
    content: bytes


class GroundSettings(Settings):
    min_elevation_deg: float = Field(10, ge=0, lt=90)
    """A station with no mask of its own sees a satellite at or above this elevation."""
    antennas: int | None = Field(None, ge=1)
    """Antennas at each station that does not give its own number; null is unlimited."""
    stations: list[Station] = Field(
        default=[Station(name="gs", lat_deg=51, lon_deg=13, alt_m=0)],
        min_length=1,
        max_length=MAX_STATIONS,
    )
    """Antenna sites, all behind the one ground node: a list, or a CSV, JSON or GeoJSON file."""

    _file: StationFile | None = PrivateAttr(None)

    @field_validator("stations")
    @classmethod
    def _names_differ(cls, stations: list[Station]) -> list[Station]:
        name, count = Counter(station.name for station in stations).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} stations are named {name!r}; give each its own name")
        return stations

    def __eq__(self, other: object) -> bool:
        """The same stations are the same ground, whether or not they came from a file."""
        return isinstance(other, GroundSettings) and dict(self) == dict(other)

    @property
    def file(self) -> StationFile | None:
        """Where the stations were read from."""
        return self._file

    def with_file(self, file: StationFile) -> Self:
        copy = self.model_copy()
        copy._file = file
        return copy

    def mask_deg(self, station: Station) -> float:
        own_deg = station.min_elevation_deg
        return self.min_elevation_deg if own_deg is None else own_deg
