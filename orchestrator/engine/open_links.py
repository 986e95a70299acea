"""`links.csv`: what was open within each round, and on what terms."""

import numpy as np

from fedorbit.network.plan import Contact
from fedorbit.network.router import Router

from ..records.schema import LinkRow
from .clock import Clock
from .journal import Journal


class OpenLinks:
    def __init__(self, router: Router, clock: Clock, journal: Journal) -> None:
        self._plan, self._conditions = router.plan, router.conditions
        self._clock, self._journal = clock, journal
        table = self._plan.table[self._plan.table["end_s"] > clock.now_s]
        self._coming = table[np.argsort(table["start_s"], kind="stable")]
        self._starts_s, self._taken = self._coming["start_s"].copy(), 0
        self._planned: list[Contact] = []
        self._terms: list[tuple[Contact | None, float]] = []
        """Of each planned contact, with the instant from which they have held."""

    def begin_round(self, end_s: float) -> None:
        now_s, stop = self._clock.now_s, int(np.searchsorted(self._starts_s, end_s))
        self._planned = [contact for contact in self._planned if contact.end_s > now_s]
        self._planned += self._plan.contacts_of(self._coming[self._taken : stop])
        self._terms = [(self._conditions.terms(contact), now_s) for contact in self._planned]
        self._taken = stop

    def follow_conditions(self) -> None:
        for index, (planned, held) in enumerate(zip(self._planned, self._terms, strict=True)):
            if (terms := self._conditions.terms(planned)) != held[0]:
                self._record(*held)
                self._terms[index] = terms, self._clock.now_s

    def end_round(self) -> None:
        for held in self._terms:
            self._record(*held)

    def _record(self, contact: Contact | None, from_s: float) -> None:
        if contact is None:
            return
        start_s, end_s = max(contact.start_s, from_s), min(contact.end_s, self._clock.now_s)
        if start_s < end_s:
            record = self._journal.record
            row = record.round, *contact[:3], start_s, end_s, *contact[5:]
            record.links.append(LinkRow._make(row))
