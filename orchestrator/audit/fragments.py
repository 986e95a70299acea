"""Rules on whole bundles: fragments add up, and a node sends only what it has."""

import bisect
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from fedorbit.names import GROUND

from ..records.schema import EventRow, TransferRow
from .findings import Findings
from .folder import Run
from .ledger import (
    GROUND_MODEL,
    ORBIT_MODEL,
    ORBIT_UPDATE,
    SATELLITE_UPDATE,
    Bundle,
    is_intact,
)
from .spans import ROUNDING_S

_Flaws = Iterator[tuple[TransferRow, str]]


def check_fragments(run: Run, bundles: Mapping[str, Bundle], found: Findings) -> None:
    found.checked.update(parts=len(run.transfers), forwarding=len(run.transfers))
    for bundle in bundles.values():
        if not bundle.rows:
            continue
        for row, flaw in [*_foreign_rows(run, bundle), *_misfitting_parts(run, bundle)]:
            found.blame("parts", run.place(row), f"{bundle.name} {flaw}")
        for row, flaw in [*_untimely_rows(run, bundle), *_unheld_rows(run, bundle)]:
            found.blame("forwarding", run.place(row), flaw)


def _foreign_rows(run: Run, bundle: Bundle) -> _Flaws:
    rows, size_bytes = bundle.rows, bundle.size_bytes
    for row in rows:
        stop = row.offset + row.bytes
        if row.payload != bundle.payload:
            yield row, f"carries {bundle.payload}, not {row.payload}"
        elif not is_of_one_age(run, rows[0], row.trained_round):
            yield row, f"holds a model of another round than at {run.place(rows[0])}"
        elif size_bytes is not None:
            is_last = row.outcome == "delivered" and row.dst != bundle.dst
            if stop > size_bytes or (is_last and stop < size_bytes):
                yield row, f"ends at byte {stop:,}, but has {size_bytes:,}"


def is_of_one_age(run: Run, row: TransferRow, trained_round: int | None) -> bool:
    """With a later row's. A training at a round's very end counts, until then, to that round."""
    is_at_edge = run.is_timed(row.round) and row.end_s >= run.span_s(row.round)[1] - ROUNDING_S
    has_aged = is_at_edge and (row.trained_round, trained_round) == (row.round, row.round + 1)
    return has_aged or row.trained_round == trained_round


def _misfitting_parts(run: Run, bundle: Bundle) -> _Flaws:
    parts, delivery, size_bytes = bundle.received, bundle.delivery, bundle.size_bytes
    # Fragments may overtake each other; formats 1 and 2 sent them in order.
    may_have_gaps = bundle.sent is not None and delivery is None
    had_bytes = 0
    for row in sorted(parts, key=lambda row: row.offset):
        if row.offset < had_bytes or (row.offset > had_bytes and not may_have_gaps):
            yield row, f"goes on at byte {row.offset:,}, but the part before ends at {had_bytes:,}"
        elif delivery and row is not delivery and _is_later(run, row, delivery):
            yield row, f"was already whole ({run.place(delivery)})"
        had_bytes = max(had_bytes, row.offset + row.bytes)
    come_bytes = sum(row.bytes for row in parts)
    if delivery and size_bytes is not None and come_bytes < size_bytes:
        yield delivery, f"is delivered with {come_bytes:,} of its {size_bytes:,} bytes"
    elif parts and not delivery and come_bytes == size_bytes and not bundle.drop:
        yield parts[-1], "is whole, but no row delivers it"


def _is_later(run: Run, row: TransferRow, delivery: TransferRow) -> bool:
    if row.outcome == "delivered" or row.round > delivery.round:
        return True
    if run.is_timed(row.round):
        return row.end_s > delivery.end_s + ROUNDING_S
    return not run.is_timed(delivery.round) and row.offset > delivery.offset


def _untimely_rows(run: Run, bundle: Bundle) -> _Flaws:
    sent, drop = bundle.sent, bundle.drop
    for row in bundle.rows:
        if not run.is_timed(row.round):
            continue
        if row.src == GROUND != bundle.src and not run.terms.links.through_ground:
            yield row, f"the ground forwards {bundle.name}, though links.through_ground is off"
        elif sent is None or row.start_s < sent.time_s - ROUNDING_S:
            yield row, f"events.csv has not sent {bundle.name} by {row.start_s:.6f} s"
        elif drop and row.end_s > drop.time_s + ROUNDING_S:
            yield row, f"{bundle.name} was dropped before this ({run.place(drop)})"


def _unheld_rows(run: Run, bundle: Bundle) -> _Flaws:
    """Bytes that leave a node intact are gone from it, until `sent_again`."""
    if len(bundle.rows) == 1 and bundle.rows[0].src == bundle.src:
        return
    gains: list[tuple[float, TransferRow | EventRow]] = [
        *((row.end_s, row) for row in bundle.rows if is_intact(row)),
        *((row.time_s, row) for row in bundle.events if row.event == "sent_again"),
    ]
    gains.sort(key=lambda gain: -gain[0])
    edges: defaultdict[str, list[int]] = defaultdict(list)
    held_bytes = Counter({bundle.src: bundle.size_bytes or 0})
    for row in sorted(bundle.rows, key=lambda row: row.start_s):
        while gains and gains[-1][0] <= row.start_s + ROUNDING_S:
            if isinstance(gain := gains.pop()[1], EventRow):
                held_bytes[gain.node] += int(gain.value or 0)
            else:
                held_bytes[gain.dst] += gain.bytes
                _add_range(edges[gain.dst], gain.offset, gain.offset + gain.bytes)
        is_source = row.src == bundle.src
        if row.outcome == "no_route" or (is_source and not run.is_timed(row.round)):
            continue
        has_had = is_source or _has_range(edges[row.src], row.offset, row.offset + row.bytes)
        if not has_had or held_bytes[row.src] < row.bytes:
            message = f"{row.src} does not hold these {row.bytes:,} bytes of {bundle.name} intact"
            yield row, f"{message} at {row.start_s:.6f} s"
        elif is_intact(row):
            held_bytes[row.src] -= row.bytes


def _add_range(edges: list[int], first: int, stop: int) -> None:
    """`edges` are the starts and stops of separate ranges, in order."""
    left, right = bisect.bisect_left(edges, first), bisect.bisect_right(edges, stop)
    edges[left:right] = [first] * (left % 2 == 0) + [stop] * (right % 2 == 0)


def _has_range(edges: list[int], first: int, stop: int) -> bool:
    index = bisect.bisect_right(edges, first)
    return index % 2 == 1 and stop <= edges[index]


def check_origins(run: Run, bundles: Mapping[str, Bundle], found: Findings) -> None:
    """Under a `Strategy`, a satellite's update follows its model, and all else follows a merge."""
    if run.pacing is None:
        return
    origins = _Origins(run, bundles)
    for bundle in bundles.values():
        if bundle.sent and not bundle.is_carried_over:
            place, lack = bundle.sent, origins.lacking_when_sent(bundle, bundle.sent.time_s)
            found.checked["forwarding"] += 1
            if lack:
                found.blame("forwarding", run.place(place), _premature(bundle, lack))
        for row in bundle.rows:
            if row.src != bundle.src or run.is_timed(row.round):
                continue
            if lack := origins.lacking_when_booked(bundle, row):
                found.blame("forwarding", run.place(row), _premature(bundle, lack))


def _premature(bundle: Bundle, lack: str) -> str:
    return f"{bundle.src} sends {bundle.name} before it has {lack}"


class _Origins:
    def __init__(self, run: Run, bundles: Mapping[str, Bundle]) -> None:
        self._bundles = bundles
        self._trained = {(e.node, e.time_s) for e in run.events if e.event == "training_ended"}
        self._merging = {(row.node, row.time_s) for row in run.merges}
        self._first_merged_s: dict[str, float] = {}
        self._last_merged_s: dict[tuple[str, int], float] = {}
        for row in run.merges:
            if row.outcome == "merged":
                self._first_merged_s.setdefault(row.node, row.time_s)
                self._last_merged_s[row.node, row.round] = row.time_s
        self._models_s: defaultdict[str, list[float]] = defaultdict(list)
        for bundle in bundles.values():
            if bundle.payload == ORBIT_MODEL and (delivery := bundle.delivery):
                self._models_s[bundle.dst].append(delivery.end_s)
        for arrivals_s in self._models_s.values():
            arrivals_s.sort()
        self._used_models: Counter[str] = Counter()

    def lacking_when_sent(self, bundle: Bundle, sent_s: float) -> str | None:
        """Ask in the order of sending: an update uses up the models that have come."""
        node = bundle.src
        if bundle.payload == SATELLITE_UPDATE:
            used, come = self._used_models[node], bisect.bisect(self._models_s[node], sent_s)
            self._used_models[node] = max(
                used + 1, bisect.bisect_left(self._models_s[node], sent_s)
            )
            if come <= used:
                self._used_models[node] = used
                return "the orbit's model"
            return None if (node, sent_s) in self._trained else "trained it"
        if bundle.payload == ORBIT_UPDATE and (node, sent_s) not in self._merging:
            return "merged it"
        is_merged = self._first_merged_s.get(node, math.inf) <= sent_s
        return (
            "merged it"
            if bundle.payload in (ORBIT_UPDATE, GROUND_MODEL) and not is_merged
            else None
        )

    def lacking_when_booked(self, bundle: Bundle, row: TransferRow) -> str | None:
        """In formats 1 and 2, whose names and rounds say what an update was made from."""
        ready_s, lack = -math.inf, "merged it"
        if bundle.payload == SATELLITE_UPDATE:
            model = self._bundles.get(bundle.name.removesuffix("-update") + "-model")
            delivery, lack = model and model.delivery, "the orbit's model"
            ready_s = delivery.end_s if delivery else math.inf
        elif bundle.payload == ORBIT_UPDATE:
            ready_s = self._last_merged_s.get((bundle.src, row.trained_round or 0), math.inf)
        elif bundle.payload == GROUND_MODEL:
            ready_s = self._first_merged_s.get(GROUND, math.inf)
        return lack if row.start_s < ready_s - ROUNDING_S else None
