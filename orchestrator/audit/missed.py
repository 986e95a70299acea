"""`fedorbit audit --orbit --round`: why the ground merged no update of an orbit in a round."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fedorbit.errors import InputError
from fedorbit.names import GROUND, STATION, role_of

from ..records.schema import FaultRow, MergeRow
from .folder import Run
from .ledger import bundle_name
from .missed_links import shared_antennas
from .missed_steps import absentees, outcome_text, why_unheard
from .orbit_round import OrbitRound
from .outages import DOWN
from .reasons import Explanation, Reason


def explain(folder: str | Path, orbit: int | str, round_index: int) -> Explanation:
    """`orbit` is a client's index, or the name of one of its nodes."""
    run = Run(folder)
    if str(orbit) in run.groups and role_of(str(orbit)) in ("satellite", "relay"):
        orbit = run.clients.index(run.client_of(str(orbit)))
    elif not str(orbit).removeprefix("-").isdecimal():
        raise InputError(f"--orbit: give a number, or a node such as {run.clients[-1]}")
    return explain_in(run, int(orbit), round_index)


def explain_in(run: Run, index: int, round_index: int) -> Explanation:
    orbit = OrbitRound(run, index, round_index)
    heard = [row for row in orbit.ground_merges if row.round == round_index and row.transfer_id]
    merged = any(row.outcome == "merged" for row in heard)
    found = [_fate(orbit, row) for row in heard] or _why_unheard(orbit)
    # One obstacle may have held up both an upload and a download.
    reasons = list({(reason.cause, reason.text): reason for reason in found}.values())
    notes = list(_notes(orbit, reasons, merged))
    return Explanation(index, round_index, merged, reasons, notes)


def _fate(orbit: OrbitRound, merge: MergeRow) -> Reason:
    bundle = orbit.bundles.get(bundle_name(merge.transfer_id))
    facts = [f"{merge.outcome} ({orbit.run.place(merge)})"]
    facts += map(orbit.quote_transfer, bundle.received if bundle else ())
    text = "Its update arrived"
    if merge.trained_round is not None:
        text = f"The update that it trained in round {merge.trained_round} arrived"
    ending = "and was merged" if merge.outcome == "merged" else f"but {outcome_text(merge)}"
    return Reason(merge.outcome, f"{text}, {ending}.", facts)


def _why_unheard(orbit: OrbitRound) -> list[Reason]:
    outages, reasons = orbit.outages, []
    is_all_round = False
    for node in (orbit.client, GROUND):
        if faults := outages.on(node, orbit.span_s, *DOWN):
            role, facts = role_of(node), [*map(outages.describe, faults)]
            reasons.append(Reason(f"{role}_dead", f"The {role} was dead.", facts))
            is_all_round |= orbit.span_s in map(outages.span_s, faults)
    return reasons if is_all_round else reasons + why_unheard(orbit)


def _notes(orbit: OrbitRound, reasons: Sequence[Reason], merged: bool) -> Iterator[Reason]:
    heard = [row for row in orbit.ground_merges if row.round == orbit.round]
    rounds = {orbit.round, *(row.trained_round for row in heard)}
    inputs = [row for row in orbit.own_merges if row.round in rounds]
    if len({row.outcome == "merged" for row in inputs}) == 2:
        yield absentees(orbit, inputs, "Some satellites were left out of its training.")
    if unawaited := [row for row in heard if not row.transfer_id]:
        yield absentees(orbit, unawaited, "The ground merged without it.")._replace(
            cause="left_out"
        )
    cited = {fact for reason in reasons for fact in reason.evidence}
    faults = (row for row in orbit.run.faults if row.round in rounds and _bears_on(orbit, row))
    rests = (rest for node in orbit.nodes for rest in orbit.outages.rests(node, orbit.span_s))
    if facts := [f for f in map(orbit.outages.describe, [*faults, *rests]) if f not in cited]:
        yield Reason("faults", "Faults or low batteries acted on it, or on the ground.", facts)
    if merged:
        return
    if any(reason.cause.endswith("_in_flight") for reason in reasons):
        yield from shared_antennas(orbit)
    later = (r for r in orbit.ground_merges if r.round > orbit.round and r.outcome == "merged")
    text = "None of its updates was merged later in the run."
    if row := next(later, None):
        trained = "" if row.trained_round is None else f", trained in round {row.trained_round}"
        text = f"Its next update was merged in round {row.round}{trained} ({orbit.run.place(row)})."
    yield Reason("next_merge", text)


def _bears_on(orbit: OrbitRound, fault: FaultRow) -> bool:
    if fault.target == GROUND or fault.target.startswith(STATION):
        return True
    ends = (end for place in orbit.outages.places(fault.target) for end in place.split(">"))
    return any(end in orbit.nodes for end in ends)
