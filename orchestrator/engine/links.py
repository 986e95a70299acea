"""Each link's queue, and the hop that it is sending."""

import math
from collections.abc import Callable
from dataclasses import replace

from fedorbit.names import ONBOARD
from fedorbit.network.plan import Contact, Link
from fedorbit.network.router import Router

from .antennas import Antennas
from .bundles import Fragment, Hop, Network, Queue, Sending
from .calls import NodeCalls
from .clock import ARRIVAL, OPENING, Clock
from .journal import Journal


class Links:
    """A signal passes the queue, and needs no antenna."""

    def __init__(
        self,
        network: Network,
        clock: Clock,
        router: Router,
        antennas: Antennas,
        journal: Journal,
        calls: NodeCalls,
        switch_radio: Callable[[str, int], None],
    ) -> None:
        self._network, self._clock, self._router, self._journal = network, clock, router, journal
        self._queues, self._antennas, self._switch_radio = network.queues, antennas, switch_radio
        self._calls = calls

    def open_contacts(self, name: str, size_bytes: int) -> list[Contact]:
        """Those over which at least a byte, or a signal, can still arrive."""
        now_s, router = self._clock.now_s, self._router
        contacts = router.contacts(router.plan.link(name), now_s, now_s)
        return [c for c in contacts if c.duration_s(min(size_bytes, 1)) <= c.end_s - now_s]

    def free_at_s(self, link: Link) -> float:
        """When a link will have sent all that is queued for it."""
        now_s, router = self._clock.now_s, self._router
        free_s = now_s
        if self._antennas.counts and (contacts := list(router.contacts(link, now_s, now_s))):
            free_s = max(now_s, min(min(self._antennas.free_at_s(c), c.end_s) for c in contacts))
        if (queue := self._queues.get(link.name)) is None:
            return free_s
        free_s, left_bytes = max(free_s, queue.busy_until_s or 0.0), queue.waiting_bytes
        while left_bytes:
            step = router.step(link, free_s, now_s + router.forecast_s, left_bytes, may_cut=True)
            if step is None:
                return math.inf
            free_s, left_bytes = step.end_s, left_bytes - step.size_bytes
            free_s += 0 if left_bytes else (len(queue.waiting) - 1) * step.contact.delay_s
        return free_s

    def enqueue(self, fragment: Fragment, name: str) -> None:
        fragment.link = name
        if not fragment.size_bytes:
            self._start(fragment, min(self.open_contacts(name, 0), key=lambda c: c.delay_s))
            return
        queue = self._queues.get(name) or self._queues.setdefault(name, Queue())
        queue.waiting.append(fragment.number)
        queue.waiting_bytes += fragment.size_bytes
        self.serve(name)

    def withdraw(self, fragment: Fragment) -> None:
        """Takes a fragment that is not being sent out of its queue, or back from its time aside."""
        if fragment.link:
            queue = self._queues[fragment.link]
            queue.waiting.remove(fragment.number)
            queue.waiting_bytes -= fragment.size_bytes
            self._drop_if_idle(fragment.link)
        fragment.link, fragment.token = "", 0

    def end_hop(self, fragment: Fragment) -> Sending:
        """Frees its link, which starts nothing before `resume`."""
        sending, name = fragment.sending, fragment.link
        assert sending
        fragment.sending, fragment.link, fragment.token = None, "", 0
        if fragment.size_bytes:
            self._queues[name].busy_until_s = None
            self._drop_if_idle(name)
            self._antennas.give_back(sending.contact, self._clock.now_s - sending.start_s)
            if sending.contact.link != ONBOARD:
                self._switch_radio(sending.contact.src, -1)
        return sending

    def resume(self, name: str, station: str = "") -> list[Fragment]:
        """Starts what can start. Returns the link's queue, to be routed again, if it has closed."""
        queue, closed_out = self._queues.get(name), []
        if queue and queue.busy_until_s is None and not self.open_contacts(name, 1):
            closed_out = [self._network.fragments[number] for number in queue.waiting]
            for fragment in closed_out:
                self.withdraw(fragment)
        for each in self._antennas.in_turn(name) if station in self._antennas.counts else [name]:
            self.serve(each)
        return closed_out

    def wake(self, name: str) -> list[Fragment]:
        """At the instant that a queue was waiting for; as `resume`."""
        queue = self._queues.get(name)
        if queue is None or queue.wake_s != self._clock.now_s:
            return []
        queue.wake_s = None
        for number in queue.waiting:
            self._network.fragments[number].is_waiting = False
        return self.resume(name)

    def serve(self, name: str) -> None:
        queue, now_s = self._queues.get(name), self._clock.now_s
        if queue is None or queue.busy_until_s is not None:
            return
        fragment = self._network.fragments[queue.waiting[0]]
        contacts = self.open_contacts(name, 1)
        usable = list(filter(self._antennas.is_free_for, contacts))
        stations = [] if usable else [each.station for each in contacts]
        if self._antennas.set_refused(name, stations):
            bundle, reason = self._network.bundles[fragment.bundle], ", ".join(stations)
            about = f"others have their turn at {reason}", bundle.name, bundle.kind
            self._journal.log(fragment.at, "no_antenna", bundle.dst, None, *about)
        if usable:
            del queue.waiting[0]
            queue.waiting_bytes -= fragment.size_bytes
            queue.wake_s = None
            # Of several stations: one that no fault has slowed, and then the longest pass.
            contact = max(usable, key=lambda c: (c.bytes_per_s, -round(c.delay_s), c.end_s))
            queue.busy_until_s = self._start(fragment, contact)
            self._antennas.take(contact, queue.busy_until_s)
            if contact.link != ONBOARD:
                self._switch_radio(contact.src, 1)
            return
        # The next instant at which a contact opens, or one that has no antenna closes.
        link, until_s = self._router.plan.link(name), now_s + self._router.forecast_s
        coming = (
            c.start_s for c in self._router.contacts(link, now_s, until_s) if c.start_s > now_s
        )
        wake_s = min([next(coming, until_s), *(each.end_s for each in contacts)])
        if queue.wake_s != wake_s:
            queue.wake_s = wake_s
            self._clock.schedule(wake_s, OPENING, link.src, "wake", name)

    def _start(self, fragment: Fragment, contact: Contact) -> float:
        now_s, size_bytes = self._clock.now_s, fragment.size_bytes
        carried = max(min(size_bytes, 1), contact.bytes_within(contact.end_s - now_s, size_bytes))
        end_s = min(now_s + contact.duration_s(carried), contact.end_s)
        fragment.sending, fragment.is_waiting = Sending(contact, now_s, end_s, carried), False
        fragment.token = self._clock.schedule(
            end_s, ARRIVAL, contact.dst, "hop", str(fragment.number)
        )
        self._prefetch(fragment, Hop(*contact[:3], contact.station, now_s, end_s, 0.0), carried)
        return end_s

    def _prefetch(self, fragment: Fragment, hop: Hop, size_bytes: int) -> None:
        """If this hop should deliver a whole bundle within the round.

        A process of many nodes mostly has the bytes already, and is too busy to gain by it.
        """
        bundle = self._network.bundles[fragment.bundle]
        is_whole = 0 < size_bytes == bundle.size_bytes and hop.end_s <= self._journal.end_s
        if is_whole and hop.dst == bundle.dst and self._calls.has_own_process(hop.dst):
            arrived = replace(fragment, at=hop.dst, hops=[*fragment.hops, hop])
            self._calls.prefetch(arrived.transfer(bundle))

    def _drop_if_idle(self, name: str) -> None:
        queue = self._queues[name]
        if not queue.waiting and queue.busy_until_s is None:
            del self._queues[name]
            self._antennas.set_refused(name, [])
