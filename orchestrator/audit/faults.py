"""Rules on the faults that fired and on rests: each takes its effect, and nothing else does."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from fedorbit.names import BACKHAUL, DOWNLINK, ISL, UPLINK

from ..records.schema import ENGINE_EVENTS, FaultRow, LinkRow, TransferRow
from .contacts import most_rate_mbps
from .findings import Findings
from .folder import Run
from .ledger import SATELLITE_UPDATE, Bundle, hops
from .outages import DOWN, Cause, Outages
from .spans import ROUNDING_S

# The engine's events that only a node that is up can cause; a method's events are all its own.
_DEEDS = ("sent", "training_started", "training_ended", "training_stopped")


def check_outages(
    run: Run, outages: Outages, bundles: Mapping[str, Bundle], found: Findings
) -> None:
    rows = len(run.contacts) + len(run.transfers) + len(run.merges) + len(run.events)
    found.checked.update(dead_node=rows, link_down=rows, resting=rows)
    if outages.are_none:
        return

    def blame(row: object, deed: str, causes: Iterable[Cause]) -> None:
        for cause in dict.fromkeys(causes):
            rule = "resting"
            if isinstance(cause, FaultRow):
                rule = "link_down" if cause.kind == "link_down" else "dead_node"
            found.blame(rule, run.place(row), f"{deed}, but: {outages.describe(cause)}")

    for contact in run.contacts:
        span_s = run.exposure_s(contact.round, contact.start_s, contact.end_s)
        if causes := outages.closing(contact.src, contact.dst, contact.station, span_s):
            blame(contact, f"{contact.src}>{contact.dst} is open", causes)
    for row in run.transfers:
        if causes := list(_obstacles(run, outages, row)):
            blame(row, f"{row.transfer_id} crosses {row.path}", causes)
    for merge in run.merges:
        span_s = run.exposure_s(merge.round, merge.time_s, merge.time_s)
        blame(merge, f"{merge.node} merges", outages.on(merge.node, span_s, *DOWN))
    for event in run.events:
        if event.event in ENGINE_EVENTS and event.event not in _DEEDS:
            continue
        if (bundle := bundles.get(event.bundle)) and bundle.is_carried_over:
            continue
        span_s = run.exposure_s(event.round, event.time_s, event.time_s)
        causes = [*outages.on(event.node, span_s, *DOWN)]
        if event.event == "training_ended" or (run.pacing and event.payload == SATELLITE_UPDATE):
            causes += outages.rests(event.node, span_s)
        blame(event, f"{event.node} has the event {event.event}", causes)


def _obstacles(run: Run, outages: Outages, row: TransferRow) -> Iterator[Cause]:
    for hop, start_s, end_s in hops(row):
        yield from outages.closing(*hop, row.station, run.exposure_s(row.round, start_s, end_s))
    if run.is_timed(row.round):
        return
    # In formats 1 and 2 a relay moved all of its plane's bytes, and booked them ahead.
    span_s = run.span_s(row.round)
    for end in (row.src, row.dst):
        yield from outages.on(run.client_of(end), span_s, *DOWN)
    if row.payload == SATELLITE_UPDATE:
        yield from [*outages.on(row.src, span_s, "hang"), *outages.rests(row.src, span_s)]
    for hop, start_s, end_s in hops(row) if row.end_s > span_s[1] else ():
        for cause in outages.closing(*hop, "", (max(start_s, span_s[1]), end_s)):
            is_foretold = isinstance(cause, FaultRow) and cause.origin == "scenario"
            if is_foretold and end_s > span_s[1] and not run.is_timed(cause.round):
                yield cause


def check_rests(run: Run, found: Findings) -> None:
    """power.csv marks the rounds that the rests of events.csv touch."""
    changes = defaultdict(list)
    for event in run.events:
        if event.event in ("resting", "recharged"):
            changes[event.round, event.node].append(event.event)
    resting: set[str] = set()
    for row in run.power:
        if not run.is_timed(row.round):
            continue
        lately = changes.get((row.round, row.satellite))
        if bool(lately or row.satellite in resting) != row.resting:
            message = f"resting is {row.resting}, but events.csv says otherwise of {row.satellite}"
            found.blame("resting", run.place(row), message)
        if lately:
            (resting.add if lately[-1] == "resting" else resting.discard)(row.satellite)


def check_impairments(run: Run, outages: Outages, found: Findings) -> None:
    links = run.terms.links
    losses = {ISL: links.isl.loss, UPLINK: links.loss, DOWNLINK: links.loss}
    found.checked["impairment"] += len(run.contacts)
    for row in run.contacts:
        span_s, kinds = run.exposure_s(row.round, row.start_s, row.end_s), set()
        for _, fault in outages.on_hop(row.src, row.dst, row.station, span_s):
            kinds.add(fault.kind)
            if not _shows(outages, row, fault, most_rate_mbps(run, row) or 0):
                message = f"{row.src}>{row.dst} does not show {outages.describe(fault)}"
                found.blame("impairment", run.place(row), message)
        # A fault on a contact of no more than rounding cannot be told from one beside it.
        if row.end_s - row.start_s < 2 * ROUNDING_S:
            continue
        if row.loss > losses.get(row.link, 0) + 1e-9 and "loss" not in kinds:
            message = f"its loss of {row.loss:g} is neither the scenario's nor a fault's"
            found.blame("impairment", run.place(row), message)
        if row.corruption and "corrupt" not in kinds:
            found.blame("impairment", run.place(row), "no fault gives it its corruption")


def _shows(outages: Outages, contact: LinkRow, fault: FaultRow, nominal_mbps: float) -> bool:
    if fault.kind == "corrupt":
        return contact.corruption >= outages.number(fault, "share") - 1e-9
    if fault.kind == "loss" and contact.link != BACKHAUL:
        return contact.loss >= outages.number(fault, "share") - 2e-9
    if fault.kind == "slow" and contact.link != BACKHAUL:
        most_mbps = nominal_mbps * outages.number(fault, "rate_factor") * (1 + 1e-9)
        least_s = outages.number(fault, "latency_s") - ROUNDING_S
        return contact.rate_mbps <= most_mbps and contact.light_s >= least_s
    return True
