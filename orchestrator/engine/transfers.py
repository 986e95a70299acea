"""Bundles on their way: routed where they rest, cut where a link closes, and entered in the ledger.

Nothing is booked ahead, so a fault cancels nothing. A payload really moves only when it comes to
rest: at its destination, or where it waits for a contact.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from fedorbit.names import GROUND
from fedorbit.network.plan import link_name_of
from fedorbit.network.router import Route, Router
from fedorbit.seeding import random_stream
from fedorbit.transport.node_pb2 import Send, Transfer

from ..records.schema import Outcome, TransferRow
from .bundles import Bundle, Fragment, Hop, Network
from .calls import NodeCalls
from .clock import ARRIVAL, OPENING, Clock, Event
from .journal import Journal
from .links import Links

MOST_TRIES = 4
"""A fragment that is corrupt this often in a row is set aside for `CORRUPT_PAUSE_S`."""
CORRUPT_PAUSE_S = 300.0
# With no route, a bundle looks again when a fault ends, and as the forecast moves on.
_LOOKS_IN_A_FORECAST = 24


class Transfers:
    def __init__(
        self,
        network: Network,
        clock: Clock,
        router: Router,
        links: Links,
        journal: Journal,
        calls: NodeCalls,
        seed: int,
    ) -> None:
        self._network, self._clock, self._router, self._links = network, clock, router, links
        self._journal, self._calls, self._seed = journal, calls, seed
        self.bundles = network.bundles
        self._between: defaultdict[tuple[str, str], list[Bundle]] = defaultdict(list)
        for bundle in self.bundles.values():
            self._between[bundle.src, bundle.dst].append(bundle)
        self.last_parts: dict[str, Transfer] = {}
        """Of bundles that have just arrived: fetched in the call that delivers them."""

    def send(self, order: Send) -> None:
        bundle, now_s = Bundle.of(order), self._clock.now_s
        self._log(bundle, bundle.src, "sent", bundle.size_bytes)
        for older in list(self._between[bundle.src, bundle.dst]) if order.replaces else ():
            if older.kind == bundle.kind and self._is_unsent(older):
                self._drop(older, "replaced", f"{bundle.name} takes its place")
        self.bundles[bundle.name] = bundle
        self._between[bundle.src, bundle.dst].append(bundle)
        if order.HasField("expires_s"):
            self._clock.schedule(max(now_s, order.expires_s), OPENING, "", "expire", bundle.name)
        self._route(self._network.add_fragment(bundle, 0, bundle.size_bytes, bundle.src))

    def handle(self, event: Event) -> None:
        if event.kind == "wake":
            self._route_all(self._links.wake(event.subject))
        elif event.kind == "expire":
            if (bundle := self.bundles.get(event.subject)) and not bundle.outcome:
                self._drop(bundle, "expired", "its time ran out")
        elif (fragment := self._network.fragments.get(int(event.subject))) is None:
            return
        elif fragment.token == event.token and fragment.sending:
            self._end_hop(fragment, fragment.sending.size_bytes)
        elif fragment.token == event.token:
            self._route(fragment)

    def finish(self, bundle: Bundle) -> None:
        """Its destination has read it, or its source has heard that it was dropped."""
        del self.bundles[bundle.name]
        self._between[bundle.src, bundle.dst].remove(bundle)
        for node in bundle.holders:
            is_told = node == bundle.src and bundle.outcome != "arrived"
            self._calls.release(node, bundle.name, dropped_for=bundle.dst if is_told else "")

    def is_moving(self, one: str, other: str) -> bool:
        """Whether a bundle between the two is being sent, or waits only for its turn."""
        bundles = (*self._between.get((one, other), ()), *self._between.get((other, one), ()))
        fragments = self._network.fragments
        return any(not fragments[n].is_waiting for each in bundles for n in each.fragments)

    def backlog(self) -> tuple[dict[str, int], dict[str, float]]:
        """By node: the bytes that have yet to leave it, and the age of the oldest of them."""
        queued_bytes: Counter[str] = Counter()
        ages_s: dict[str, float] = {}
        for fragment in self._network.fragments.values():
            if fragment.size_bytes:
                queued_bytes[fragment.at] += fragment.size_bytes
                age_s = self._clock.now_s - self.bundles[fragment.bundle].sent_s
                ages_s[fragment.at] = max(age_s, ages_s.get(fragment.at, 0.0))
        return dict(sorted(queued_bytes.items())), dict(sorted(ages_s.items()))

    def follow_conditions(self, crashing: Collection[str], vanished: Collection[str]) -> None:
        """Cuts the hops whose terms have changed, and routes all that waits again.

        Nodes that are `crashing` first hand over and take in what has crossed their links. Those
        that have `vanished` cannot, so what they were passing on goes again.
        """
        fragments = list(self._network.fragments.values())
        idle = [each for each in fragments if not each.sending]
        for fragment in idle:
            self._links.withdraw(fragment)
            self._go_back_from(fragment, vanished)
        for fragment in [each for each in fragments if each.sending]:
            # An earlier cut may have dropped its bundle.
            if sending := fragment.sending:
                contact, elapsed_s = sending.contact, self._clock.now_s - sending.start_s
                if any(node in vanished for node in (fragment.holder, *contact[:2])):
                    self._end_hop(fragment, None, vanished)
                elif self._router.has_changed(contact):
                    self._end_hop(
                        fragment, contact.bytes_within(elapsed_s, sending.size_bytes) or None
                    )
        self._route_all(idle)
        for fragment in list(self._network.fragments.values()) if crashing else ():
            if any(node in crashing for hop in fragment.hops for node in hop[:2]):
                self._rest(fragment)
        for name in list(self.last_parts) if crashing else ():
            self._calls.fetch(self.last_parts.pop(name))

    def _route_all(self, fragments: Iterable[Fragment]) -> None:
        for fragment in fragments:
            if fragment.number in self._network.fragments:
                self._route(fragment)

    def _route(self, fragment: Fragment) -> None:
        bundle, now_s = self.bundles[fragment.bundle], self._clock.now_s
        route = self._find_route(fragment, fragment.at)
        # Its source keeps a copy, so a node that is cut off strands nothing but its own.
        is_stranded = route is None and fragment.at != bundle.src
        if is_stranded and (route := self._find_route(fragment, bundle.src)):
            self._send_again(fragment, bundle.src, f"{fragment.at} has no route for it")
        if route is None:
            self._note_no_route(fragment)
            pause_s = self._router.forecast_s / _LOOKS_IN_A_FORECAST
            if not self._gives_up(bundle, None, "it has no route"):
                self._set_aside(fragment, now_s + pause_s)
            return
        wait_s = max(step.contact.start_s for step in route) - now_s
        if self._gives_up(bundle, wait_s, f"a contact on its route opens in {wait_s:.0f} s"):
            return
        first, *rest = (link_name_of(step.contact) for step in route)
        fragment.route, contact = rest, route[0].contact
        if contact.start_s <= now_s and self._links.open_contacts(first, fragment.size_bytes):
            self._enqueue(fragment, first)
            return
        if not fragment.is_waiting:
            reason = f"for the {contact.link} from {contact.src} to {contact.dst}"
            self._log(bundle, fragment.at, "waiting", contact.start_s, reason)
        if fragment.size_bytes:
            self._rest(fragment)
            fragment.is_waiting = True
            self._enqueue(fragment, first)
        else:
            self._set_aside(fragment, contact.start_s if contact.start_s > now_s else contact.end_s)

    def _find_route(self, fragment: Fragment, src: str) -> Route | None:
        bundle, size_bytes = self.bundles[fragment.bundle], fragment.size_bytes
        query = src, bundle.dst, self._clock.now_s, size_bytes, bundle.links
        if size_bytes and (route := self._router.route(*query, self._links.free_at_s)):
            return route
        # Queues that outlast the forecast do not make a link useless.
        return self._router.route(*query)

    def _enqueue(self, fragment: Fragment, link: str) -> None:
        # A row of the ledger covers one kind of link.
        if fragment.hops and not link.endswith(fragment.hops[-1].link):
            self._record(fragment)
        self._links.enqueue(fragment, link)

    def _set_aside(self, fragment: Fragment, until_s: float) -> None:
        self._rest(fragment)
        fragment.is_waiting, number = True, str(fragment.number)
        fragment.token = self._clock.schedule(until_s, OPENING, fragment.at, "route", number)

    def _end_hop(
        self, fragment: Fragment, arrived_bytes: int | None, vanished: Collection[str] = ()
    ) -> None:
        """`arrived_bytes` is None if the hop was cut before anything had arrived."""
        bundle, link = self.bundles[fragment.bundle], fragment.link
        contact, start_s, _, _ = self._links.end_hop(fragment)
        behind, left_over = self._links.resume(link, contact.station), []
        if arrived_bytes is None:
            self._go_back_from(fragment, vanished)
            self._route_all([fragment, *behind])
            return
        if arrived_bytes < fragment.size_bytes:
            left_over = [self._split(fragment, arrived_bytes)]
        now_s = self._clock.now_s
        fragment.hops.append(Hop(*contact[:3], contact.station, start_s, now_s, contact.loss))
        if (
            contact.corruption
            and fragment.size_bytes
            and self._is_damaged(bundle, contact.corruption)
        ):
            self._repeat_leg(fragment)
        else:
            fragment.at = contact.dst
            bundle.has_begun |= contact.dst == bundle.dst or contact.src == GROUND
            self._forward(fragment)
        self._route_all([*left_over, *behind])

    def _split(self, fragment: Fragment, first_bytes: int) -> Fragment:
        """Returns the part after `first_bytes`."""
        self._record(fragment)
        offset, size_bytes = fragment.offset + first_bytes, fragment.size_bytes - first_bytes
        bundle = self.bundles[fragment.bundle]
        rest = self._network.add_fragment(bundle, offset, size_bytes, fragment.at)
        rest.hops, rest.recorded = list(fragment.hops), fragment.recorded
        fragment.size_bytes = first_bytes
        return rest

    def _forward(self, fragment: Fragment) -> None:
        bundle = self.bundles[fragment.bundle]
        if fragment.at == bundle.dst:
            self._arrive(fragment)
        elif fragment.route and self._links.open_contacts(fragment.route[0], fragment.size_bytes):
            self._enqueue(fragment, fragment.route.pop(0))
        else:
            self._route(fragment)

    def _arrive(self, fragment: Fragment) -> None:
        bundle = self.bundles[fragment.bundle]
        bundle.arrived_bytes += fragment.size_bytes
        self._network.remove_fragment(fragment)
        if bundle.arrived_bytes < bundle.size_bytes:
            self._record(fragment, "partial")
            self._rest(fragment)
            return
        self._record(fragment, "delivered")
        bundle.outcome, bundle.arrived_s = "arrived", self._clock.now_s
        bundle.last_link = fragment.hops[-1].link
        if bundle.size_bytes:
            self.last_parts[bundle.name] = fragment.transfer(bundle)
            bundle.holders.append(bundle.dst)
        else:
            self._log(bundle, bundle.dst, "arrived")
        self._clock.schedule(self._clock.now_s, ARRIVAL, bundle.dst, "deliver", bundle.name)

    def _is_damaged(self, bundle: Bundle, chance: float) -> bool:
        bundle.damage_draws += 1
        draws = random_stream(self._seed, f"corrupt {bundle.name}", bundle.damage_draws)
        return bool(draws.random() < chance)

    def _repeat_leg(self, fragment: Fragment) -> None:
        """A damaged fragment goes again from where its row of the ledger began."""
        bundle, kept = self.bundles[fragment.bundle], fragment.recorded
        self._record(fragment, "corrupt")
        fragment.at = fragment.hops[kept].src
        del fragment.hops[kept:]
        fragment.recorded, fragment.corrupt_tries = kept, fragment.corrupt_tries + 1
        reason = f"it was corrupt {MOST_TRIES} times"
        if fragment.corrupt_tries % MOST_TRIES:
            self._route(fragment)
        elif not self._gives_up(bundle, CORRUPT_PAUSE_S, reason):
            until_s = self._clock.now_s + CORRUPT_PAUSE_S
            self._log(bundle, fragment.at, "waiting", until_s, f"since {reason}")
            self._set_aside(fragment, until_s)

    def _rest(self, fragment: Fragment) -> None:
        """Moves its bytes to where it is."""
        self._record(fragment)
        if fragment.hops and fragment.size_bytes:
            bundle = self.bundles[fragment.bundle]
            self._calls.fetch(fragment.transfer(bundle))
            if fragment.at not in bundle.holders:
                bundle.holders.append(fragment.at)
        fragment.hops, fragment.recorded = [], 0

    def _go_back_from(self, fragment: Fragment, vanished: Collection[str]) -> None:
        if fragment.hops and (fragment.holder in vanished or fragment.at in vanished):
            self._send_again(fragment, fragment.holder, "a node on its way has stayed away")

    def _send_again(self, fragment: Fragment, src: str, reason: str) -> None:
        self._record(fragment)
        self._log(self.bundles[fragment.bundle], src, "sent_again", fragment.size_bytes, reason)
        fragment.at, fragment.hops, fragment.recorded = src, [], 0

    def _is_unsent(self, bundle: Bundle) -> bool:
        if bundle.outcome:
            return bundle.outcome == "unread"
        sendings = (self._network.fragments[number].sending for number in bundle.fragments)
        contacts = (sending.contact for sending in sendings if sending)
        is_beginning = any(each.dst == bundle.dst or each.src == GROUND for each in contacts)
        return not (bundle.has_begun or is_beginning)

    def _gives_up(self, bundle: Bundle, wait_s: float | None, reason: str) -> bool:
        """Drops an unsent bundle that may not wait so long; None is for ever."""
        most_s = bundle.max_wait_s
        if most_s is None or (wait_s is not None and wait_s <= most_s):
            return False
        if is_unsent := self._is_unsent(bundle):
            self._drop(bundle, "given_up", reason)
        return is_unsent

    def _drop(self, bundle: Bundle, outcome: str, reason: str) -> None:
        self._log(bundle, bundle.src, outcome, reason=reason)
        bundle.outcome, freed = outcome, []
        for fragment in [self._network.fragments[number] for number in bundle.fragments]:
            self._record(fragment)
            if fragment.sending:
                freed.append((fragment.link, self._stop_hop(fragment)))
            else:
                self._links.withdraw(fragment)
            self._network.remove_fragment(fragment)
        if outcome == "replaced":
            self.finish(bundle)
        else:
            self._clock.schedule(self._clock.now_s, ARRIVAL, bundle.src, "undelivered", bundle.name)
        for link, station in freed:
            self._route_all(self._links.resume(link, station))

    def _stop_hop(self, fragment: Fragment) -> str:
        """What it has carried so far still counts as traffic. Returns its station."""
        (contact, start_s, _, size_bytes), now_s = self._links.end_hop(fragment), self._clock.now_s
        fragment.size_bytes = contact.bytes_within(now_s - start_s, size_bytes)
        fragment.hops.append(Hop(*contact[:3], contact.station, start_s, now_s, contact.loss))
        self._record(fragment, "partial")
        return contact.station

    def _note_no_route(self, fragment: Fragment) -> None:
        bundle, now_s = self.bundles[fragment.bundle], self._clock.now_s
        if bundle.had_no_route:
            return
        bundle.had_no_route = True
        self._log(bundle, fragment.at, "no_route", reason="none lies within the forecast")
        if bundle.size_bytes:
            ends = fragment.at, bundle.dst
            link = "uplink" if ends[0] == GROUND else "downlink" if ends[1] == GROUND else "isl"
            link = link if link in bundle.links else bundle.links[0]
            self._add_row(fragment, [Hop(*ends, link, "", now_s, now_s, 0.0)], "no_route")

    def _record(self, fragment: Fragment, outcome: Outcome | None = None) -> None:
        """Enters the hops that are not yet in the ledger as one row."""
        leg, fragment.recorded = fragment.hops[fragment.recorded :], len(fragment.hops)
        if leg and fragment.size_bytes:
            stop = fragment.offset + fragment.size_bytes
            is_last = stop == self.bundles[fragment.bundle].size_bytes
            self._add_row(fragment, leg, outcome or ("delivered" if is_last else "partial"))

    def _add_row(self, fragment: Fragment, leg: list[Hop], outcome: Outcome) -> None:
        bundle, journal, first, last = self.bundles[fragment.bundle], self._journal, leg[0], leg[-1]
        size_bytes = 0 if outcome == "no_route" else fragment.size_bytes
        row = TransferRow(
            *(journal.record.round, first.start_s, last.end_s, first.src, last.dst, first.link),
            *(size_bytes, outcome, f"{bundle.name}-{first.link}", fragment.offset),
            path=">".join([first.src, *(hop.dst for hop in leg)]) if size_bytes else "",
            payload=bundle.kind,
            trained_round=journal.round_at(bundle.trained_s),
            station=first.station,
            hop_times_s=" ".join(f"{hop.start_s!r}/{hop.end_s!r}" for hop in leg),
            resent_bytes=round(sum(size_bytes * hop.loss / (1 - hop.loss) for hop in leg)),
        )
        journal.record.transfers.append(row)

    def _log(
        self, bundle: Bundle, node: str, event: str, value: float | None = None, reason: str = ""
    ) -> None:
        self._journal.log(node, event, bundle.dst, value, reason, bundle.name, bundle.kind)
