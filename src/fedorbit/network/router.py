"""Contact graph routing: the earliest arrival over the forecast and the present queues.

A hop carries one bundle at a time, and its last bit must arrive before its contact ends.
"""

import heapq
import math
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from fedorbit.names import REAL_LINKS
from fedorbit.network.conditions import Conditions
from fedorbit.network.plan import Contact, ContactPlan, Link, link_name_of


class Step(NamedTuple):
    """One hop of a route."""

    contact: Contact
    start_s: float
    end_s: float
    size_bytes: int
    """Fewer than were routed, if the contact ends first."""


Route = list[Step]
FreeAt = Callable[[Link], float]
"""When a link will have sent all that is queued for it."""


class Router:
    def __init__(self, plan: ContactPlan, conditions: Conditions, forecast_s: float) -> None:
        self.plan, self.conditions, self.forecast_s = plan, conditions, forecast_s

    def contacts(self, link: Link, from_s: float, until_s: float) -> Iterator[Contact]:
        """Those that are open at some time in the span, on the terms that faults leave them.

        Each ends with the forecast at the latest, since the plan's own end depends on `rounds`.
        """
        horizon_s = from_s + self.forecast_s
        for planned in link.ending_after(from_s):
            if planned.start_s > until_s:
                return
            if planned.end_s > from_s and (contact := self.conditions.terms(planned)):
                yield contact if contact.end_s <= horizon_s else contact._replace(end_s=horizon_s)

    def has_changed(self, contact: Contact) -> bool:
        """Whether faults have changed the terms of a contact that was looked up earlier."""
        now = self.contacts(self.plan.link(link_name_of(contact)), contact.start_s, contact.start_s)
        return all(each._replace(end_s=contact.end_s) != contact for each in now)

    def route(
        self,
        src: str,
        dst: str,
        now_s: float,
        size_bytes: int,
        links: Collection[str] = REAL_LINKS,
        free_at: FreeAt | None = None,
        ready_s: float | None = None,
    ) -> Route | None:
        """The way for a bundle or, where that gains time, for a first fragment of it."""

        def search(node: str, from_s: float, size: int, may_cut: bool) -> Route | None:
            return self._search(node, dst, from_s, until_s, size, links, free_at, may_cut)

        until_s, ready_s = now_s + self.forecast_s, now_s if ready_s is None else ready_s
        first = search(src, ready_s, size_bytes, may_cut=True)
        if first is None or (cut := _first_cut(first, size_bytes)) is None:
            return first
        whole = search(src, ready_s, size_bytes, may_cut=False)
        if whole is None:
            return first
        # The rest may need further cuts, as through the modes of one pass.
        part: Route | None = first
        while part and cut and part[-1].end_s < whole[-1].end_s:
            size_bytes -= cut.size_bytes
            rest = search(cut.contact.src, cut.end_s, size_bytes, may_cut=False)
            if rest and rest[-1].end_s < whole[-1].end_s:
                return first
            part = search(cut.contact.src, cut.end_s, size_bytes, may_cut=True)
            cut = _first_cut(part or [], size_bytes)
        return whole

    def arrival_s(
        self,
        src: str,
        dst: str,
        now_s: float,
        size_bytes: int,
        links: Collection[str] = REAL_LINKS,
        ready_s: float | None = None,
    ) -> float | None:
        """When the last byte would arrive over idle links."""
        ready_s = now_s if ready_s is None else ready_s
        steps = self.every_step(src, dst, now_s, size_bytes, links, ready_s)
        return None if steps is None else max([ready_s, *(step.end_s for step in steps)])

    def every_step(
        self,
        src: str,
        dst: str,
        now_s: float,
        size_bytes: int,
        links: Collection[str],
        ready_s: float,
    ) -> list[Step] | None:
        """The hops that bring a bundle over idle links, in fragments if need be."""
        fragments, busy_s, steps = [(src, ready_s, size_bytes)], dict[str, float](), []
        while fragments:
            node, from_s, size = fragments.pop()
            if node == dst:
                continue
            route = self.route(
                node, dst, now_s, size, links, lambda link: busy_s.get(link.name, 0.0), from_s
            )
            if route is None:
                return None
            for step in route:
                steps.append(step)
                busy_s[link_name_of(step.contact)] = step.end_s
                if step.size_bytes < size:
                    fragments.append((step.contact.src, step.end_s, size - step.size_bytes))
                    break
            fragments.append((step.contact.dst, step.end_s, step.size_bytes))
        return steps

    def step(
        self, link: Link, ready_s: float, until_s: float, size_bytes: int, may_cut: bool
    ) -> Step | None:
        """The hop over one link that ends first, of those that start by `until_s`."""
        best, best_end_s, terms = None, math.inf, self.conditions.terms
        for planned in link.ending_after(ready_s):
            if planned.start_s > until_s or planned.start_s >= best_end_s:
                break
            if planned.end_s <= ready_s or (contact := terms(planned)) is None:
                continue
            start_s, close_s = max(ready_s, contact.start_s), min(contact.end_s, until_s)
            end_s, carried = start_s + contact.duration_s(size_bytes), size_bytes
            if end_s > close_s:
                end_s, carried = close_s, contact.bytes_within(close_s - start_s, size_bytes)
                if not (may_cut and carried):
                    continue
            if end_s < best_end_s:
                best, best_end_s = Step(contact, start_s, end_s, carried), end_s
        return best

    def _search(
        self,
        src: str,
        dst: str,
        ready_s: float,
        until_s: float,
        size_bytes: int,
        links: Collection[str],
        free_at: FreeAt | None,
        may_cut: bool,
    ) -> Route | None:
        """Dijkstra's, by arrival time; ties go to fewer hops, and then to the node's name."""
        frontier: list[tuple[float, int, str]] = [(ready_s, 0, src)]
        reached_by: dict[str, Step] = {}
        settled: set[str] = set()
        while frontier:
            at_s, hops, node = heapq.heappop(frontier)
            if node == dst:
                route = [reached_by[dst]]
                while route[-1].contact.src != src:
                    route.append(reached_by[route[-1].contact.src])
                return route[::-1]
            if node in settled:
                continue
            settled.add(node)
            for link in self.plan.links_toward(node, dst):
                if link.dst in settled or link.kind not in links:
                    continue
                from_s = max(at_s, free_at(link)) if free_at else at_s
                step = self.step(link, from_s, until_s, size_bytes, may_cut)
                if step and (link.dst not in reached_by or step.end_s < reached_by[link.dst].end_s):
                    reached_by[link.dst] = step
                    heapq.heappush(frontier, (step.end_s, hops + 1, link.dst))
        return None


def _first_cut(route: Route, size_bytes: int) -> Step | None:
    return next((step for step in route if step.size_bytes < size_bytes), None)
