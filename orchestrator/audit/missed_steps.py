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
    return [*_upload(orbit), *_work(orbit)] or [Reason("unknown", "The log shows no cause.")]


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


def _last_sent(orbit: OrbitRound, bundles: Iterable[Bundle]) -> Bundle | None:
    sent = [bundle for bundle in bundles if bundle.sent and bundle.sent.round <= orbit.round]
    return sent[-1] if sent else None


def _upload(orbit: OrbitRound) -> list[Reason]:
    """Of the last one, unless an earlier round saw the end of it."""
    last = _last_sent(
        orbit, (b for b in orbit.bundles.values() if b.dst == GROUND and b.size_bytes)
    )
    taken = {bundle_name(r.transfer_id) for r in orbit.ground_merges if r.round < orbit.round}
    if last is None or last.name in taken:
        return []
    if (drop := last.drop) and drop.round <= orbit.round:
        dropped = Reason("upload_dropped", "Its upload was dropped.", [orbit.quote(drop)])
        return [dropped] if drop.round == orbit.round else []
    if (row := last.delivery) and has_arrived(orbit, last):
        text = "Its upload had arrived, and the ground had not merged it yet."
        return [Reason("awaiting_merge", text, [orbit.quote_transfer(row)])]
    return [in_flight(orbit, last, "upload"), *obstacles(orbit, DOWNLINK)]


def _by_an_agents_log(orbit: OrbitRound) -> Reason:
    own = (e for e in orbit.events if e.round == orbit.round and e.event not in ENGINE_EVENTS)
    text = "Its agents had no state on its way to the ground."
    return Reason("nothing_sent", text, [*map(orbit.quote, own)])


def _work(orbit: OrbitRound) -> list[Reason]:
    """Under a `Strategy`, a client asks for the ground's model, begins, and uploads or declines."""
    steps = [row for row in orbit.events if row.node == orbit.client and _is_step(row)]
    past = [row for row in steps if row.round <= orbit.round]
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
    reasons = _download(orbit)
    if past and past[-1].round == orbit.round:
        return reasons if past[-1].event == "sent" else [_refusal(orbit, past[-1]), *reasons]
    text = "It had done its work, and was waiting out strategy.interval_s."
    return reasons or [Reason("between_updates", text, [*map(orbit.quote, past[-1:])])]


def _is_step(row: EventRow) -> bool:
    return row.event in (*_BEGINNINGS, *_REFUSALS) or (row.event, row.payload) == (
        "sent",
        ORBIT_UPDATE,
    )


def _download(orbit: OrbitRound) -> list[Reason]:
    """If its last request for the ground's model was still open."""
    bundles = list(orbit.bundles.values())
    request = _last_sent(orbit, (bundle for bundle in bundles if bundle.payload == REQUEST))
    later = bundles[bundles.index(request) :] if request else bundles
    answer = _last_sent(orbit, (bundle for bundle in later if bundle.payload in ANSWERS))
    if (last := answer or request) is None or (answer and has_arrived(orbit, answer)):
        return []
    if last.size_bytes and not (last.drop and last.drop.round <= orbit.round):
        return [in_flight(orbit, last, "download"), *obstacles(orbit, UPLINK)]
    facts = [orbit.quote(e) for e in [last.sent, *last.events] if e and e.round <= orbit.round]
    if last is request and has_arrived(orbit, last):
        text = "The ground had its request for the model, and had not answered yet."
        return [Reason("awaiting_answer", text, facts)]
    text = (
        "The ground's answer had not come." if answer else "Its request had not reached the ground."
    )
    waiting = Reason("awaiting_answer", text, facts)
    return [*obstacles(orbit, UPLINK if answer else DOWNLINK), waiting]


def _still_training(orbit: OrbitRound, steps: Sequence[EventRow]) -> Reason:
    since_s = steps[-1].time_s if steps else 0.0
    lately = [row for row in orbit.events if row.round <= orbit.round and row.time_s >= since_s]
    hold_ups = [row for row in lately if row.event in _HOLD_UPS]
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
