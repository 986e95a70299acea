"""Rules on merges.csv: each input is whole, intact, there in time, unpoisoned, and used once."""

import bisect
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from fedorbit.names import GROUND, role_of

from ..records.schema import FLAWED, EventRow, FaultRow, MergeRow
from .findings import Findings
from .folder import Run
from .fragments import is_of_one_age
from .ledger import ORBIT_UPDATE, SATELLITE_UPDATE, Bundle, bundle_name
from .outages import Outages, word
from .spans import ROUNDING_S


def check_merges(run: Run, bundles: Mapping[str, Bundle], found: Findings) -> None:
    trained = Counter((row.node, row.time_s) for row in run.events if row.event == "training_ended")
    used: Counter[tuple[str, float]] = Counter()
    taken: dict[object, MergeRow] = {}
    for merge in run.merges:
        opens_s, closes_s = run.span_s(merge.round)
        # In formats 1 and 2 an orbit's work could run past its round.
        latest_s = closes_s if merge.node == GROUND or run.is_timed(merge.round) else math.inf
        if not opens_s - ROUNDING_S <= merge.time_s <= latest_s + ROUNDING_S:
            message = f"{merge.time_s:.6f} s is not in round {merge.round}"
            found.blame("arrival", run.place(merge), message)
        if not merge.transfer_id and merge.outcome not in ("merged", *FLAWED):
            continue
        found.checked.update(("merged_once", "arrival", "checksum"))
        key: object = bundle_name(merge.transfer_id)
        if merge.transfer_id or merge.source != merge.node:
            flaw = _input_flaw(run, merge, bundles.get(bundle_name(merge.transfer_id)))
        elif run.pacing is None:
            continue
        else:
            # Trainings that take no time can end at one instant, and each is an input once.
            used[at := (merge.node, merge.time_s)] += 1
            key = at, min(used[at], trained[at])
            flaw = None if at in trained else ("arrival", f"{merge.node} has ended no training")
        if key and (first := taken.setdefault(key, merge)) is not merge:
            message = f"this update was an input before ({run.place(first)})"
            found.blame("merged_once", run.place(merge), message)
        if flaw:
            found.blame(flaw[0], run.place(merge), flaw[1])
    if run.pacing:
        _check_all_taken(run, (b for name, b in bundles.items() if name not in taken), found)


def _input_flaw(run: Run, merge: MergeRow, bundle: Bundle | None) -> tuple[str, str] | None:
    """The rule that it breaks, and how."""
    is_update = not run.pacing or (bundle and bundle.payload in (SATELLITE_UPDATE, ORBIT_UPDATE))
    if bundle is None or bundle.dst != merge.node or not is_update:
        name = merge.transfer_id or f"the update of {merge.source}"
        return "arrival", f"{name} never reached {merge.node}"
    name, parts = bundle.name, bundle.received
    intact = {row.offset for row in parts if row.end_s <= merge.time_s + ROUNDING_S}
    for row in bundle.rows:
        # Fragments are split and never joined, so one that comes again starts where it did.
        if row.outcome == "corrupt" and row.offset not in intact:
            return (
                "checksum",
                f"{name} failed its checksum ({run.place(row)}) and had not come again",
            )
    if bundle.delivery is None:
        return "arrival", f"{name} never reached {merge.node} whole"
    last = max(parts, key=lambda row: row.end_s)
    if last.end_s > merge.time_s + ROUNDING_S or last.round > merge.round:
        message = f"{name} is merged at {merge.time_s:.6f} s in round {merge.round}, but arrives at"
        return "arrival", f"{message} {last.end_s:.6f} s in round {last.round} ({run.place(last)})"
    if merge.source != bundle.src or not is_of_one_age(run, last, merge.trained_round):
        return (
            "arrival",
            f"{name} is {bundle.src}'s of round {last.trained_round} ({run.place(last)})",
        )
    return None


def _check_all_taken(run: Run, untaken: Iterator[Bundle], found: Findings) -> None:
    """A `Strategy` may hold an update only until its next merge. Agents need merge nothing."""
    last_merge = {row.node: row for row in run.merges if row.outcome != "late"}
    # Formats 1 and 2 held nothing past a round, and gave a late update no name.
    missing = {
        (r.round, r.source) for r in run.merges if not r.transfer_id and r.outcome != "merged"
    }
    for bundle in untaken:
        if bundle.payload not in (SATELLITE_UPDATE, ORBIT_UPDATE) or not (row := bundle.delivery):
            continue
        if run.is_timed(row.round):
            merge = last_merge.get(bundle.dst)
            is_lost = merge is not None and merge.time_s > row.end_s and not bundle.drop
        else:
            is_lost = (row.round, row.src) not in missing
        if is_lost:
            found.blame(
                "arrival", run.place(row), f"{bundle.name} arrived, but merges.csv lacks it"
            )


def check_poison(
    run: Run, outages: Outages, bundles: Mapping[str, Bundle], found: Findings
) -> None:
    """What agents send need not be what they trained, so this holds for a `Strategy` only."""
    if run.pacing is None or not any(fault.kind == "poison" for fault in run.faults):
        return
    poisons = Poisons(run, outages, bundles)
    for merge in run.merges:
        for fault in poisons.of(merge):
            found.checked["poison"] += 1
            if merge.outcome == "merged":
                message = f"it is merged, but: {outages.describe(fault)}"
                found.blame("poison", run.place(merge), message)


class Poisons:
    """The faults that made a merge's input NaN, or gave it the wrong shape."""

    def __init__(self, run: Run, outages: Outages, bundles: Mapping[str, Bundle]) -> None:
        self._run, self._outages, self._bundles = run, outages, bundles
        self._work: defaultdict[str, list[EventRow | MergeRow]] = defaultdict(list)
        """A satellite's ends of trainings, and a relay's merges."""
        for event in run.events:
            if event.event == "training_ended":
                self._work[event.node].append(event)
        for merge in run.merges:
            if merge.outcome == "merged" and role_of(merge.node) == "relay":
                self._work[merge.node].append(merge)

    def of(self, merge: MergeRow) -> list[FaultRow]:
        bundle = self._bundles.get(bundle_name(merge.transfer_id))
        if bundle and (bundle.sent is None or bundle.is_carried_over):
            made_in = merge.round if merge.trained_round is None else merge.trained_round
            return self._on(merge.source, self._run.span_s(made_in), "nan", "wrong_shape")
        is_relays = role_of(merge.source) == "relay"
        # A satellite that is its own client has screened its training before it uploads.
        if (bundle and bundle.payload == ORBIT_UPDATE) is not is_relays and (bundle or is_relays):
            return []
        if not bundle and merge.outcome not in ("merged", *FLAWED):
            return []
        left: EventRow | MergeRow = bundle.sent if bundle and bundle.sent else merge
        work = self._work[merge.source]
        done = bisect.bisect(work, left.time_s, key=lambda row: row.time_s)
        faults = self._on(merge.source, self._instant_s(left), "wrong_shape")
        return faults + (
            self._on(merge.source, self._instant_s(work[done - 1]), "nan") if done else []
        )

    def _instant_s(self, row: EventRow | MergeRow) -> tuple[float, float]:
        return self._run.exposure_s(row.round, row.time_s, row.time_s)

    def _on(self, node: str, span_s: tuple[float, float], *modes: str) -> list[FaultRow]:
        return [f for f in self._outages.on(node, span_s, "poison") if word(f, "mode") in modes]
