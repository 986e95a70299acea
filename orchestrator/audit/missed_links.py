"""What the tables show of an orbit's links in a round. No decision is inferred here."""

from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter

from fedorbit.names import BACKHAUL, DOWNLINK, GROUND, ISL, ONBOARD, STATION

from ..records.schema import FaultRow, PassRow
from .contacts import antennas_by_station
from .ledger import Bundle
from .orbit_round import OrbitRound
from .outages import Cause
from .reasons import Reason

_Pass = tuple[float, float, PassRow]


def obstacles(orbit: OrbitRound, *links: str) -> list[Reason]:
    """What took each of the round's passes from it. Empty if one was left whole."""
    passes, reached = _usable_passes(orbit), _reached(orbit)
    found = [next(_against(orbit, each, links, reached), None) for each in passes]
    if not all(found):
        return []
    reasons = list(filter(None, found)) or [_no_pass(orbit)]
    cuts = orbit.outages.closing(orbit.client, GROUND, "", orbit.span_s)
    if cuts and any(row.link == BACKHAUL for row in orbit.run.contacts):
        facts = [*map(orbit.outages.describe, cuts)]
        reasons.append(Reason("link_down", f"Its {BACKHAUL} was down.", facts))
    return reasons


def _passes(orbit: OrbitRound) -> list[_Pass]:
    """Its own satellites', and those of any that links joined it to."""
    nodes = sorted({*orbit.nodes, *_reached(orbit)})
    passes = (each for node in nodes for each in orbit.run.passes[node].in_order)
    return sorted(passes, key=itemgetter(0))


def _usable_passes(orbit: OrbitRound) -> list[_Pass]:
    opens_s, closes_s = orbit.span_s
    latest_s = opens_s if orbit.run.terms.links.access == "sampled" else closes_s
    return [each for each in _passes(orbit) if each[0] <= latest_s and each[1] > opens_s]


def _no_pass(orbit: OrbitRound) -> Reason:
    passes, (opens_s, closes_s) = _passes(orbit), orbit.span_s
    last = max((each for each in passes if each[1] <= opens_s), key=itemgetter(1), default=None)
    coming = next((each for each in passes if each[1] > opens_s), None)
    others = ", nor any that links joined it to," if _reached(orbit) - set(orbit.nodes) else ""
    text = f"None of its satellites{others} passed over a station between {opens_s:.0f} s and"
    text += f" {closes_s:.0f} s."
    if coming and coming[0] < closes_s:
        text = "Access is sampled, and its pass began only after the round had started."
    nearest = {"last": last, "next": coming}
    facts = [
        f"{key} pass: {orbit.quote_pass(*p) if p else 'none in the run'}"
        for key, p in nearest.items()
    ]
    return Reason("no_pass", text, facts)


def _reached(orbit: OrbitRound) -> set[str]:
    """The nodes that links.csv joins to the client, both ways, at some time in the round."""
    hops = {
        (row.src, row.dst)
        for row in orbit.run.contacts
        if row.round == orbit.round and row.link in (ISL, ONBOARD)
    }
    onward = defaultdict(list)
    for src, dst in hops:
        if (dst, src) in hops:
            onward[src].append(dst)
    reached, edge = set(), [orbit.client]
    while edge:
        if (node := edge.pop()) not in reached:
            reached.add(node)
            edge += onward[node]
    return reached


def _against(
    orbit: OrbitRound, each: _Pass, links: tuple[str, ...], reached: set[str]
) -> Iterator[Reason]:
    (start_s, end_s, row), outages = each, orbit.outages
    span_s = max(start_s, orbit.span_s[0]), min(end_s, orbit.span_s[1])
    for link in links:
        ends = (row.satellite, GROUND) if link == DOWNLINK else (GROUND, row.satellite)
        if causes := outages.closing(*ends, row.station, span_s):
            facts = [*map(outages.describe, causes), orbit.quote_pass(*each)]
            yield Reason(*_name(causes[0], row, link), facts)
    if row.satellite not in reached:
        ring = (
            (a, b) for a in orbit.nodes for b, _ in orbit.run.topology.links_from(a) if b != GROUND
        )
        cuts = [cause for hop in ring for cause in outages.closing(*hop, "", span_s)]
        text = f"No open links joined its relay to {row.satellite}, which was in view."
        yield Reason("ring_broken", text, [*map(outages.describe, cuts), orbit.quote_pass(*each)])


def _name(cause: Cause, row: PassRow, link: str) -> tuple[str, str]:
    satellite, station = row.satellite, repr(row.station)
    if not isinstance(cause, FaultRow):
        return "gateway_resting", f"Its gateway {satellite} was resting to charge its battery."
    if cause.kind == "link_down":
        return "link_down", f"The {link} between {satellite} and {station} was down."
    if cause.target.startswith(STATION):
        return "station_dead", f"{satellite} was over {station}, but that station was dead."
    if cause.target == GROUND:
        return "ground_dead", f"The ground was dead as {satellite} passed over {station}."
    return "gateway_dead", f"Its gateway {satellite} was dead as it passed over {station}."


def shared_antennas(orbit: OrbitRound) -> Iterator[Reason]:
    antennas = antennas_by_station(orbit.run)
    moving = (bundle for bundle in orbit.bundles.values() if not has_arrived(orbit, bundle))
    events = (row for bundle in moving for row in bundle.events if row.round <= orbit.round)
    refusals = [orbit.quote(row) for row in events if row.event == "no_antenna"][-1:]
    if orbit.run.is_timed(orbit.round) and not refusals:
        return
    rows = [r for r in orbit.run.transfers if r.round >= orbit.round and r.station in antennas]
    for start_s, end_s, over in _usable_passes(orbit):
        rivals = [
            orbit.quote_transfer(row)
            for row in rows
            if row.station == over.station and not {row.src, row.dst}.intersection(orbit.nodes)
            if row.start_s < min(end_s, orbit.span_s[1])
            and row.end_s > max(start_s, orbit.span_s[0])
        ]
        if rivals:
            text = (
                f"While {over.satellite} was over {over.station!r}, other orbits used its antennas"
            )
            yield Reason("antennas_taken", f"{text} ({antennas[over.station]}).", refusals + rivals)


def has_arrived(orbit: OrbitRound, bundle: Bundle) -> bool:
    """By the round's close."""
    if row := bundle.delivery:
        return row.round <= orbit.round and row.end_s <= orbit.span_s[1]
    return any(each.event == "arrived" and each.round <= orbit.round for each in bundle.events)


def in_flight(orbit: OrbitRound, bundle: Bundle, word: str) -> Reason:
    """How far an `upload` or a `download` had got when the round closed."""
    opens_s, closes_s = orbit.span_s
    rows = [row for row in bundle.rows if row.start_s < closes_s and row.end_s >= opens_s]
    come = [r for r in bundle.received if r.end_s <= closes_s]
    ends = (row.offset + row.bytes for row in bundle.rows if row.outcome == "delivered")
    size_bytes = bundle.size_bytes or max(ends, default=None)
    progress = f"{sum(row.bytes for row in come):,}" + (f" of {size_bytes:,}" if size_bytes else "")
    progress += " bytes had arrived in hops that ended by the round's close."
    logged = [e for e in [bundle.sent, *bundle.events] if e and e.round <= orbit.round]
    corrupt = [row for row in rows if row.outcome == "corrupt"]
    facts = [*map(orbit.quote, logged[:1] + logged[-1:])]
    facts += map(orbit.quote_transfer, corrupt or rows or come[-1:])
    if corrupt:
        return Reason(
            f"{word}_corrupt", f"Its {word} {bundle.name} failed its checksum; {progress}", facts
        )
    return Reason(
        f"{word}_in_flight", f"Its {word} {bundle.name} was still in flight: {progress}", facts
    )
