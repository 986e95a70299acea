"""The contact plan: when each link is open, and on what terms. Faults have no part in it."""

import bisect
import itertools
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fedorbit.errors import RunError, suggest
from fedorbit.names import GROUND, LINKS

MAX_CONTACTS = 8_000_000
NO_STATION = -1
CONTACT_COLUMNS = np.dtype(
    [(name, np.int32) for name in ("src", "dst", "link", "station")]
    + [(name, np.float64) for name in ("start_s", "end_s", "rate_mbps", "delay_s", "loss")]
)
"""Nodes, kinds of link and stations are given by their indices."""
ContactTable = NDArray[np.void]


class Contact(NamedTuple):
    """A span of time in which `src` can send to `dst`."""

    src: str
    dst: str
    link: str
    start_s: float
    end_s: float
    rate_mbps: float
    delay_s: float
    station: str = ""
    loss: float = 0.0
    """The share of packets that are lost, and sent again."""
    corruption: float = 0.0
    """The chance that a hop damages what it carries."""

    @property
    def bytes_per_s(self) -> float:
        """What gets through: only lost packets are sent again, as under selective repeat."""
        return self.rate_mbps * 125_000 * (1 - self.loss)

    def duration_s(self, size_bytes: int) -> float:
        """From the first bit sent to the last bit received."""
        return size_bytes / self.bytes_per_s + self.delay_s

    def bytes_within(self, span_s: float, size_bytes: int) -> int:
        """How many of `size_bytes` arrive within `span_s` of the first bit's leaving."""
        if self.duration_s(size_bytes) <= span_s:
            return size_bytes
        return int((span_s - self.delay_s) * self.bytes_per_s) if span_s > self.delay_s else 0


def contact_table(src: ArrayLike, dst: ArrayLike, link: str, **terms: Any) -> ContactTable:
    table = np.zeros(np.broadcast(src, dst).size, CONTACT_COLUMNS)
    columns = {"src": src, "dst": dst, "link": LINKS.index(link), "station": NO_STATION} | terms
    for name, column in columns.items():
        table[name] = column
    return table


def both_ways(one: ArrayLike, other: ArrayLike, link: str, **terms: Any) -> list[ContactTable]:
    return [contact_table(one, other, link, **terms), contact_table(other, one, link, **terms)]


def components(table: ContactTable, count: int, joined: Literal["weak", "strong"]) -> list[int]:
    """A label for each of `count` nodes, shared by those that the contacts join at some time."""
    edges = np.ones(len(table), bool), (table["src"], table["dst"])
    labels: list[int] = connected_components(coo_array(edges, (count, count)), True, joined)[
        1
    ].tolist()
    return labels


def link_name_of(contact: Contact) -> str:
    return f"{contact.src} {contact.dst} {contact.link}"


class Link:
    """The contacts of one kind from one node to another. Those of two stations may overlap."""

    def __init__(self, plan: "ContactPlan", rows: ContactTable) -> None:
        self._plan, self._rows = plan, rows
        src, dst, kind = rows[0].tolist()[:3]
        self.src, self.dst, self.kind = plan.nodes[src], plan.nodes[dst], LINKS[kind]
        self.name = f"{self.src} {self.dst} {self.kind}"

    @cached_property
    def _contacts(self) -> list[Contact]:
        return self._plan.contacts_of(self._rows)

    @cached_property
    def _latest_ends_s(self) -> list[float]:
        return list(itertools.accumulate(self._rows["end_s"].tolist(), max))

    def ending_after(self, time_s: float) -> Iterable[Contact]:
        """In order of start. A few that have ended may be among them, beneath a longer one."""
        contacts = self._contacts
        if len(contacts) == 1:
            return contacts
        first = bisect.bisect_right(self._latest_ends_s, time_s)
        return map(contacts.__getitem__, range(first, len(contacts)))


class ContactPlan:
    """A table of contacts. Each node's become objects only when they are asked for."""

    def __init__(
        self,
        nodes: Sequence[str],
        stations: Sequence[str],
        table: ContactTable,
        endpoints: Collection[str] = (GROUND,),
    ) -> None:
        self.nodes, self.stations = nodes, stations
        self.endpoints = frozenset(endpoints)
        """The nodes that forward nothing."""
        keys = [table[column] for column in ("station", "start_s", "link", "dst", "src")]
        self.table = table[np.lexsort(keys)]
        self._first_rows = np.searchsorted(self.table["src"], np.arange(len(nodes) + 1)).tolist()
        self._indices = {name: index for index, name in enumerate(nodes)}
        self._links: dict[str, dict[str, Link]] = {}
        self._links_toward: dict[tuple[str, int], list[Link]] = {}

    @classmethod
    def of(cls, contacts: Sequence[Contact]) -> Self:
        nodes = sorted({name for contact in contacts for name in contact[:2]})
        stations = sorted({contact.station for contact in contacts} - {""})
        at_node, at_station = ({x: i for i, x in enumerate(names)} for names in (nodes, stations))
        rows = [
            (
                *(at_node[c.src], at_node[c.dst], LINKS.index(c.link)),
                *(at_station.get(c.station, NO_STATION), c.start_s, c.end_s),
                *(c.rate_mbps, c.delay_s, c.loss),
            )
            for c in contacts
        ]
        return cls(nodes, stations, np.array(rows, CONTACT_COLUMNS))

    def __contains__(self, node: object) -> bool:
        return node in self._indices

    def check_node(self, name: str) -> None:
        if name not in self:
            raise RunError(f"this run has no node {name!r}; {suggest(str(name), self.nodes[:30])}")

    def contacts_of(self, rows: ContactTable) -> list[Contact]:
        nodes, stations = self.nodes, [*self.stations, ""]
        return [
            Contact(
                nodes[src], nodes[dst], LINKS[kind], start, end, rate, delay, stations[at], loss
            )
            for src, dst, kind, at, start, end, rate, delay, loss in rows.tolist()
        ]

    def rows_from(self, node: str) -> ContactTable:
        index = self._indices[node]
        return self.table[self._first_rows[index] : self._first_rows[index + 1]]

    def links_from(self, node: str) -> dict[str, Link]:
        if node not in self._links:
            rows = self.rows_from(node)
            cuts = np.flatnonzero(np.diff(rows["dst"]) | np.diff(rows["link"])) + 1
            links = (Link(self, part) for part in np.split(rows, cuts) if len(part))
            self._links[node] = {link.name: link for link in links}
        return self._links[node]

    def link(self, name: str) -> Link:
        return self.links_from(name.partition(" ")[0])[name]

    def links_toward(self, node: str, destination: str) -> list[Link]:
        """Those from `node` that may lie on a route."""
        group, endpoints = self._groups[destination], self.endpoints
        if (node, group) not in self._links_toward:
            self._links_toward[node, group] = [
                link
                for link in self.links_from(node).values()
                if self._groups[link.dst] == group
                or (destination in endpoints and link.dst not in endpoints)
            ]
        return self._links_toward[node, group]

    @cached_property
    def _groups(self) -> dict[str, int]:
        """Nodes in one group are joined, at some time, without an endpoint."""
        forwards, table = np.array([name not in self.endpoints for name in self.nodes]), self.table
        between = table[forwards[table["src"]] & forwards[table["dst"]]]
        return dict(zip(self.nodes, components(between, len(self.nodes), "weak"), strict=True))
