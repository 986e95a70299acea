"""Telling agents that a link has opened. Only those with an `on_contact` cost anything."""

import math
from collections.abc import Collection
from itertools import takewhile

import numpy as np

from fedorbit.network.plan import Contact, link_name_of
from fedorbit.network.router import Router

from .clock import OPENING, Clock


class Openings:
    def __init__(self, listeners: Collection[str], router: Router, clock: Clock) -> None:
        self._router, self._clock = router, clock
        self._starts_s = {n: np.unique(router.plan.rows_from(n)["start_s"]) for n in listeners}

    def launch(self) -> None:
        for node in self._starts_s:
            self._clock.schedule(self._clock.now_s, OPENING, node, "opening")

    def open_now(self) -> dict[tuple[str, str], Contact]:
        """By link and station, but for those that open at this very instant by their plan."""
        contacts = (contact for node in self._starts_s for contact in self._contacts_of(node))
        return {_key(each): each for each in contacts if not self._opens_now(each)}

    def announce_returns(self, before: Collection[tuple[str, str]], woken: Collection[str]) -> None:
        """A node that has `woken` from a hang hears again of every link that it has."""
        for key, contact in self.open_now().items():
            if key not in before or contact.src in woken:
                self._announce(contact)

    def announce_planned(self, node: str) -> None:
        now_s, starts_s = self._clock.now_s, self._starts_s[node]
        for contact in self._contacts_of(node):
            if self._opens_now(contact):
                self._announce(contact)
        # No further than the forecast: if the run is extended, its plan gains later contacts.
        coming_s = starts_s[np.searchsorted(starts_s, now_s, side="right") :][:1].tolist()
        next_s = min([*coming_s, now_s + self._router.forecast_s])
        self._clock.schedule(next_s, OPENING, node, "opening")

    def find(self, node: str, subject: str) -> Contact | None:
        """The contact that an event announces."""
        return next((c for c in self._contacts_of(node) if " ".join(_key(c)) == subject), None)

    def _opens_now(self, contact: Contact) -> bool:
        """One that only goes on from another, at a new rate or delay, is no opening."""
        now_s, link = self._clock.now_s, self._router.plan.link(link_name_of(contact))
        lately = link.ending_after(math.nextafter(now_s, -math.inf))
        return contact.start_s == now_s and not any(
            (each.end_s, each.station) == (now_s, contact.station)
            for each in takewhile(lambda each: each.start_s < now_s, lately)
        )

    def _announce(self, contact: Contact) -> None:
        subject = " ".join(_key(contact))
        self._clock.schedule(self._clock.now_s, OPENING, contact.src, "contact", subject)

    def _contacts_of(self, node: str) -> list[Contact]:
        now_s, links = self._clock.now_s, self._router.plan.links_from(node).values()
        return [contact for link in links for contact in self._router.contacts(link, now_s, now_s)]


def _key(contact: Contact) -> tuple[str, str]:
    return link_name_of(contact), contact.station
