"""One satellite's mean elements at one epoch, whatever format they came in."""

import math
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sgp4.api import WGS72, Satrec

_SGP4_DAY_ZERO = datetime(1949, 12, 31, tzinfo=UTC)
# Alpha-5 skips I and O, which look like digits.
_ALPHA5_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ"


class Identity(NamedTuple):
    name: str
    """Empty if the file gives none."""
    number: int | None
    """None only in a damaged entry."""
    place: str
    """Where it is in its file, such as `line 4`."""

    def __str__(self) -> str:
        known = [str(part) for part in (self.name, self.number) if part not in ("", None)]
        return f"{known[0]} ({', '.join([*known[1:], self.place])})" if known else self.place


class LeftOut(NamedTuple):
    who: Identity
    cause: str

    def __str__(self) -> str:
        return f"{self.who}: {self.cause}"


class ElementSet(NamedTuple):
    who: Identity
    epoch: datetime
    turns_per_day: float
    eccentricity: float
    inclination_deg: float
    node_deg: float
    perigee_deg: float
    anomaly_deg: float
    drag: float
    """B*. SGP4 makes no use of the derivatives of the mean motion."""

    @property
    def orbit(self) -> tuple[object, ...]:
        """All but whose it is."""
        return self[1:]

    def checked(self) -> "ElementSet":
        for what, value, low, high in (
            ("mean motion", self.turns_per_day, 0.01, 20),
            ("eccentricity", self.eccentricity, 0, 0.9999999),
            ("inclination", self.inclination_deg, 0, 180),
            ("ascending node", self.node_deg, -360, 360),
            ("argument of perigee", self.perigee_deg, -360, 360),
            ("mean anomaly", self.anomaly_deg, -360, 360),
            ("drag term", self.drag, -1000, 1000),
            ("epoch's year", self.epoch.year, 1957, 2200),
        ):
            if not low <= value <= high:
                raise ValueError(f"its {what} is {value:g}, outside {low} to {high}")
        return self

    def satrec(self) -> Satrec:
        satrec = Satrec()
        # The number is left at 0: SGP4 does not use it, and refuses one past 339,999.
        satrec.sgp4init(
            *(WGS72, "i", 0, (self.epoch - _SGP4_DAY_ZERO) / timedelta(days=1)),
            *(self.drag, 0.0, 0.0, self.eccentricity),
            *map(math.radians, (self.perigee_deg, self.inclination_deg, self.anomaly_deg)),
            self.turns_per_day * math.tau / 1440,
            math.radians(self.node_deg),
        )
        return satrec


def catalogue_number(text: str) -> int | None:
    """The number that digits or an Alpha-5 code such as `A0001` stand for."""
    text = text.strip().upper()
    if text.isdecimal() and len(text) <= 18:
        return int(text)
    if len(text) == 5 and text[0] in _ALPHA5_LETTERS and text[1:].isdecimal():
        return (10 + _ALPHA5_LETTERS.index(text[0])) * 10_000 + int(text[1:])
    return None
