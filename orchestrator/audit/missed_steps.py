"""How far an orbit's work had got when a round closed, by what its nodes logged."""

from collections.abc import Iterable, Sequence

from fedorbit.names import BACKHAUL, DOWNLINK, GROUND, UPLINK

from ..records.schema import ENGINE_EVENTS, EventRow, MergeRow
from .ledger import ANSWERS, GROUND_MODEL, ORBIT_UPDATE, REQUEST, Bundle, bundle_name
from .missed_links import has_arrived, in_flight, obstacles
from .orbit_round import OrbitRound
from .reasons import Reason

OUTCOMES = {
    "input_not_finite": "held NaN or infinity",
    "input_malformed": "had the wrong shape",
    "merge_not_finite": "went into a merge that was not finite, and so was undone",
    "late": "came after the merge that it was meant for",
    "no_answer": "did not come in time",
    "unreachable": "could not be fetched",
    "low_battery": "was not trained, for want of charge",
}
_BEGINNINGS, _REFUSALS = ("visible", "dark"), ("not_trained", "not_uploaded")
_HOLD_UPS = ("delayed", "training_paused", "training_lost", "waiting", "no_route")


def outcome_text(row: MergeRow) -> str:
    return OUTCOMES.get(row.outcome, f"was left out as {row.outcome}")


def why_unheard(orbit: OrbitRound) -> list[Reason]:
    if not orbit.run.is_timed(orbit.round):
        return _by_the_ledger(orbit)
    if orbit.run.pacing is None:
        return _upload(orbit) or [_by_an_agents_log(orbit)]
    steps = [row for row in orbit.events if row.node == orbit.client and _is_step(row)]
    past = [row for row in steps if row.round <= orbit.round]
    idle = "unknown", "The log shows no cause."
    if orbit.run.pacing == "arrivals":
        idle = "between_updates", "It had done its work, and was waiting out strategy.interval_s."
    reasons = [*_upload(orbit), *_work(orbit, steps, past)]
    return reasons or [Reason(*idle, [*map(orbit.quote, past[-1:])])]


def _by_the_ledger(orbit: OrbitRound) -> list[Reason]:
    reasons = obstacles(orbit, DOWNLINK, UPLINK)
    for word, payload in (("download", GROUND_MODEL), ("upload", ORBIT_UPDATE)):
        sent = (b for b in orbit.bundles.values() if b.payload == payload and b.rows)
        begun = [bundle for bundle in sent if bundle.rows[0].round <= orbit.round]
        # One with no row from this round on may have given way to a newer one, unlogged.
        for last in begun[-1:]:
            if last.rows[-1].round >= orbit.round and not has_arrived(orbit, last):
                reasons.append(in_flight(orbit, last, word))
    text = "This round was written in format 1 or 2, which logged no reasons; only its tables show."
    return [*reasons, Reason("not_logged", text)]


def _sent(orbit: OrbitRound, bundles: Iterable[Bundle]) -> list[Bundle]:
    return [bundle for bundle in bundles if bundle.sent and bundle.sent.round <= orbit.round]


def _is_dropped(orbit: OrbitRound, bundle: Bundle) -> bool:
    return (drop := bundle.drop) is not None and drop.round <= orbit.round


def _upload(orbit: OrbitRound) -> list[Reason]:
    """The oldest and the newest that are on their way, and what became of the last."""
    uploads = _sent(orbit, (b for b in orbit.bundles.values() if b.dst == GROUND and b.size_bytes))
    moving = [b for b in uploads if not (has_arrived(orbit, b) or _is_dropped(orbit, b))]
    reasons = [in_flight(orbit, bundle, "upload") for bundle in moving[:1] + moving[1:][-1:]]
    taken = {bundle_name(r.transfer_id) for r in orbit.ground_merges if r.round < orbit.round}
    for last in (bundle for bundle in uploads[-1:] if bundle.name not in taken):
        if (drop := last.drop) and drop.round == orbit.round:
            reasons.append(Reason("upload_dropped", "Its upload was dropped.", [orbit.quote(drop)]))
        elif (row := last.delivery) and has_arrived(orbit, last):
            text = "Its upload had arrived, and the ground had not merged it yet."
            reasons.append(Reason("awaiting_merge", text, [orbit.quote_transfer(row)]))
    return reasons + obstacles(orbit, DOWNLINK) if moving else reasons


def _by_an_agents_log(orbit: OrbitRound) -> Reason:
    own = (e for e in orbit.events if e.round == orbit.round and e.event not in ENGINE_EVENTS)
    trainings = [e for e in orbit.events if e.round <= orbit.round and "training_" in e.event]
    text = "Its agents had no state on its way to the ground."
    return Reason("nothing_sent", text, [*map(orbit.quote, dict.fromkeys([*trainings[-1:], *own]))])


def _work(orbit: OrbitRound, steps: Sequence[EventRow], past: Sequence[EventRow]) -> list[Reason]:
    """Under a `Strategy`, a client asks for the ground's model, begins, and uploads or declines."""
    if orbit.run.pacing == "rounds":
        # A client that waits in vain calls the round dark only once it is over.
        begun = next((r for r in steps if r.event in _BEGINNINGS and r.value == orbit.round), None)
        has_backhaul = any(row.link == BACKHAUL for row in orbit.run.contacts)
        if begun and begun.event == "dark" and not has_backhaul:
            dark = Reason(
                "dark", "It had no exchange with the ground, so it had no update to send."
            )
            first, *rest = _download(orbit) or obstacles(orbit, DOWNLINK, UPLINK) or [dark]
            return [first._replace(evidence=[orbit.quote(begun), *first.evidence]), *rest]
        if begun is None or begun.round > orbit.round:
            return _download(orbit) or [_still_training(orbit, past)]
    if past and past[-1].event in _BEGINNINGS:
        return [_still_training(orbit, past)]
    refusals = (row for row in past[-1:] if row.round == orbit.round and row.event in _REFUSALS)
    return [*(_refusal(orbit, row) for row in refusals), *_download(orbit)]


def _is_step(row: EventRow) -> bool:
    return row.event in (*_BEGINNINGS, *_REFUSALS) or (row.event, row.payload) == (
        "sent",
        ORBIT_UPDATE,
    )


def _download(orbit: OrbitRound) -> list[Reason]:
    """If its last request for the ground's model was still open."""
    exchange = _sent(orbit, (b for b in orbit.bundles.values() if b.payload in (REQUEST, *ANSWERS)))
    if not exchange:
        return []
    last = exchange[-1]
    is_answer, is_there = last.src == GROUND, has_arrived(orbit, last)
    if is_answer and is_there:
        return []
    against = [] if is_there else obstacles(orbit, UPLINK if is_answer else DOWNLINK)
    has_moved = any(row.round == orbit.round for row in last.rows)
    if last.size_bytes and (has_moved or not _is_dropped(orbit, last)):
        return [in_flight(orbit, last, "download"), *against]
    text = "Its request for the model had not reached the ground."
    if is_answer:
        text = "The ground's answer to its request for the model had not come."
    elif is_there:
        text = "The ground had its request for the model, and had not answered yet."
    facts = [orbit.quote(e) for e in [last.sent, *last.events] if e and e.round <= orbit.round]
    return [*against, Reason("awaiting_answer", text, facts)]


def _still_training(orbit: OrbitRound, steps: Sequence[EventRow]) -> Reason:
    since_s = steps[-1].time_s if steps else 0.0
    lately = [row for row in orbit.events if row.round <= orbit.round and row.time_s >= since_s]
    hold_ups = [row for row in lately if row.event in _HOLD_UPS and row.payload != ORBIT_UPDATE]
    latest = {row.node: row for row in lately if row.event.startswith("training_")}
    running = [
        row for row in latest.values() if row.event in ("training_started", "training_resumed")
    ]
    facts = [*map(orbit.quote, [*steps[-1:], *hold_ups, *running])]
    return Reason("still_training", "Its work was not done when the round closed.", facts)


def _refusal(orbit: OrbitRound, row: EventRow) -> Reason:
    if row.event == "not_trained":
        return Reason("nothing_trained", "It trained nothing.", [orbit.quote(row)])
    inputs = [merge for merge in orbit.own_merges if merge.time_s == row.time_s]
    if any(merge.outcome == "merged" for merge in inputs):
        return Reason("nothing_sent", "It trained, and sent nothing.", [orbit.quote(row)])
    missing = absentees(orbit, inputs, "No satellite's update could be merged in orbit.")
    return missing._replace(evidence=[orbit.quote(row), *missing.evidence])


def absentees(orbit: OrbitRound, inputs: Sequence[MergeRow], text: str) -> Reason:
    rows = {(row.source, row.outcome): row for row in inputs if row.outcome != "merged"}.values()
    facts = [f"{r.source}'s update {outcome_text(r)} ({orbit.run.place(r)})" for r in rows]
    return Reason("satellites_missing", text, facts)
