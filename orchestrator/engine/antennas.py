"""A station's antennas. Each serves one satellite at a time, both ways, and only while it sends."""

from dataclasses import dataclass, field

from fedorbit.names import GROUND, plane_of, relay_name
from fedorbit.network.plan import Contact, link_name_of
from fedorbit.scenario.schema import Scenario


@dataclass
class AntennaUse:
    hops: dict[str, dict[str, float]] = field(default_factory=dict)
    """By station: when the hop on each of its links ends."""
    served_s: dict[str, float] = field(default_factory=dict)
    """By client."""
    refused: dict[str, list[str]] = field(default_factory=dict)
    """The links that wait for an antenna, each with the stations that would do."""


class Antennas:
    """A free one goes to the client that has had the least time on any."""

    def __init__(self, use: AntennaUse, scenario: Scenario) -> None:
        self._use, self._has_relays = use, scenario.has_relays
        self.counts = {station: count for station, count in scenario.antennas.items() if count}

    def is_free_for(self, contact: Contact) -> bool:
        if contact.station not in self.counts:
            return True
        holders, satellite = self._holders(contact.station), _satellite_of(link_name_of(contact))
        if satellite not in holders:
            return len(holders) < self.counts[contact.station]
        # Or hops that overlap, up and down, could keep it for the whole pass.
        return not any(
            contact.station in stations
            and _satellite_of(link) not in holders
            and self._served_s(link) < self._served_s(link_name_of(contact))
            for link, stations in self._use.refused.items()
        )

    def free_at_s(self, contact: Contact) -> float:
        """When the hops now in progress leave an antenna for this contact."""
        holders = self._holders(contact.station)
        is_full = len(holders) >= self.counts.get(contact.station, len(holders) + 1)
        has_one = _satellite_of(link_name_of(contact)) in holders
        return min(holders.values()) if is_full and not has_one else 0.0

    def take(self, contact: Contact, until_s: float) -> None:
        if contact.station in self.counts:
            self._use.hops.setdefault(contact.station, {})[link_name_of(contact)] = until_s

    def give_back(self, contact: Contact, used_s: float) -> None:
        if contact.station in self.counts:
            del self._use.hops[contact.station][link := link_name_of(contact)]
            self._use.served_s[self._client_of(link)] = self._served_s(link) + used_s

    def set_refused(self, link: str, stations: list[str]) -> bool:
        """Says whether the link begins to wait."""
        was_waiting = self._use.refused.pop(link, None)
        if stations:
            self._use.refused[link] = stations
        return bool(stations and not was_waiting)

    def in_turn(self, link: str) -> list[str]:
        """This link and those that were refused, the least served first."""
        return sorted({link, *self._use.refused}, key=lambda each: (self._served_s(each), each))

    def _holders(self, station: str) -> dict[str, float]:
        until_s: dict[str, float] = {}
        for link, end_s in self._use.hops.get(station, {}).items():
            until_s[_satellite_of(link)] = max(end_s, until_s.get(_satellite_of(link), 0.0))
        return until_s

    def _client_of(self, link: str) -> str:
        satellite = _satellite_of(link)
        return relay_name(plane_of(satellite)) if self._has_relays else satellite

    def _served_s(self, link: str) -> float:
        return self._use.served_s.get(self._client_of(link), 0.0)


def _satellite_of(link: str) -> str:
    src, dst, _ = link.split()
    return dst if src == GROUND else src
