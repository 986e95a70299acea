"""The rule that each line of rounds.jsonl follows from the tables, and agrees with itself."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate

from fedorbit.names import GROUND, UPLINK, plane_of

from .findings import Findings, Place
from .folder import Run
from .ledger import ANSWERS, ORBIT_MODEL, Bundle
from .terms import RoundLine
from .totals import Figure, compare


def check_round_log(run: Run, bundles: Mapping[str, Bundle], found: Findings) -> None:
    samples: Counter[int] = Counter()
    for event in run.events:
        if event.event == "training_ended":
            samples[event.round] += int(event.value or 0)
    briefed = {row.round for row in run.transfers if row.payload == ORBIT_MODEL and row.bytes}
    queued_bytes, visibility = _queued_bytes(run, bundles), _Visibility(run, bundles)

    def figures(index: int, line: RoundLine) -> Iterator[Figure]:
        yield "round", line.round, index, "its place"
        yield from _scores(line)
        if run.is_timed(index):
            yield "time_s", line.time_s, run.span_s(index)[1], "scenario.yaml"
            yield "samples_trained", line.samples_trained, samples[index], "events.csv"
            claimed, source = sum(line.queued_bytes.values()), "what was sent and has not arrived"
            yield "the sum of queued_bytes", claimed, queued_bytes[index], source
        elif index not in briefed:
            yield "samples_trained", line.samples_trained, 0, "a round with no model on board"

    for index, line in enumerate(run.rounds):
        place = Place("rounds.jsonl", index + 1)
        compare(figures(index, line), place, found)
        for flaw in visibility.flaws(index, line):
            found.blame("totals", place, flaw)


def _scores(line: RoundLine) -> Iterator[Figure]:
    if not line.accuracy:
        return
    personal, general = (list(line.orbits.get(s, {}).values()) for s in ("personal", "general"))
    counted = {
        "personal": statistics.fmean(personal) if personal else None,
        "spread": max(personal) - min(personal) if personal else None,
        "general": statistics.fmean(general) if general else None,
    }
    for scope, value in counted.items():
        yield f"accuracy.{scope}", line.accuracy.get(scope), value, "`orbits`"


def _queued_bytes(run: Run, bundles: Mapping[str, Bundle]) -> list[int]:
    """At each round's end: the bytes that were sent, and have neither arrived nor been dropped."""
    changes = [0] * run.claims.rounds_done
    for bundle in bundles.values():
        if not (bundle.sent and (left_bytes := bundle.size_bytes)):
            continue
        changes[bundle.sent.round] += left_bytes
        for row in bundle.received:
            changes[max(row.round, bundle.sent.round)] -= row.bytes
            left_bytes -= row.bytes
        if drop := bundle.drop:
            changes[drop.round] -= left_bytes
    return list(accumulate(changes))


class _Visibility:
    """Each round in which a client is visible uses up one exchange with the ground."""

    def __init__(self, run: Run, bundles: Mapping[str, Bundle]) -> None:
        self._run, self._clients = run, dict(enumerate(run.clients))
        self._logged: defaultdict[int, set[str]] = defaultdict(set)
        for event in run.events:
            if event.event == "visible" and event.node != GROUND:
                self._logged[event.round].add(run.client_of(event.node))
        self._exchanges: defaultdict[int, list[str]] = defaultdict(list)
        self._unused: Counter[str] = Counter()
        self._have_downloaded: set[str] = set()
        for bundle in bundles.values():
            if GROUND in (bundle.src, bundle.dst) and (not run.pacing or bundle.payload in ANSWERS):
                signals = (event for event in bundle.events if event.event == "arrived")
                if arrival := bundle.delivery or next(signals, None):
                    far_end = bundle.dst if bundle.src == GROUND else bundle.src
                    self._exchanges[arrival.round].append(far_end)
        self._uplinks = {(c.round, run.client_of(c.dst)) for c in run.contacts if c.link == UPLINK}
        merged = (row.round for row in run.merges if row.node == GROUND and row.outcome == "merged")
        self._first_merge_round = min(merged, default=math.inf)

    def flaws(self, index: int, line: RoundLine) -> Iterator[str]:
        """Ask about the rounds in order."""
        run, logged = self._run, self._logged.get(index, set())
        heard = [
            run.client_of(node) for node in self._exchanges.get(index, ()) if node in run.groups
        ]
        self._unused.update(heard)
        self._have_downloaded.update(heard)
        visible = {number: self._clients.get(number, "") for number in line.visible}
        for client in sorted(logged.difference(visible.values())):
            yield f"{client} is not visible, but events.csv says that it is"
        for number, client in visible.items():
            has_exchange = self._unused[client] > 0
            self._unused[client] -= has_exchange
            if not client:
                yield f"orbit {number} is visible, but the run has none such"
            elif lack := self._lack(index, client, has_exchange, client in logged):
                yield f"orbit {number} is visible, but {lack}"

    def _lack(self, index: int, client: str, has_exchange: bool, is_logged: bool) -> str | None:
        run = self._run
        if not run.is_timed(index):
            # Formats 1 and 2 kept no record of the answer that there is nothing new.
            if not (has_exchange or (index, client) in self._uplinks):
                return "has neither an uplink nor a download"
            is_due = index > self._first_merge_round and not run.terms.links.backhaul
            return "never downloaded" if is_due and client not in self._have_downloaded else None
        if run.pacing is None:
            return None if has_exchange or is_logged else "exchanged nothing with the ground"
        if not is_logged:
            return "events.csv does not say so"
        # With a backhaul, a client goes by the forecast of its passes.
        if has_exchange or (run.terms.links.backhaul and self._has_pass(index, client)):
            return None
        return "has had no answer from the ground"

    def _has_pass(self, index: int, client: str) -> bool:
        run, (opens_s, closes_s) = self._run, self._run.span_s(index)
        links = run.terms.links
        satellites = [client] if links.isl.topology == "none" else run.planes[plane_of(client)]
        if links.plan or links.through_ground or links.isl.topology in ("grid", "in_sight"):
            # Bytes may wait on other planes' satellites, but only some pass can have brought them.
            satellites = list(run.passes)
        return any(any(run.passes[s].between(opens_s - 1e-3, closes_s + 1e-3)) for s in satellites)
