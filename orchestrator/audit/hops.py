"""Rules on each hop of the ledger: in order, in a contact, at its rate, and alone."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter

from ..records.schema import LinkRow, TransferRow
from .findings import Findings
from .folder import Run
from .ledger import hops, times_s
from .spans import ROUNDING_S, Spans

_Key = tuple[int | None, str, str, str, str]
_Use = tuple[float, float, TransferRow]


def check_paths(run: Run, found: Findings) -> None:
    found.checked["hops"] += len(run.transfers)
    for row in run.transfers:
        if flaw := _path_flaw(row) or _round_flaw(run, row):
            found.blame("hops", run.place(row), f"{row.transfer_id} {flaw}")


def _path_flaw(row: TransferRow) -> str | None:
    if row.outcome == "no_route":
        has_moved = row.bytes or row.resent_bytes or row.path
        return "found no route, yet has bytes or a path" if has_moved else None
    stops, edges_s = row.path.split(">"), times_s(row)
    if (stops[0], stops[-1]) != (row.src, row.dst) or len(stops) < 2:
        return f"has a path that does not lead from {row.src} to {row.dst}"
    if len(edges_s) != 2 * (len(stops) - 1):
        return f"has {len(stops) - 1} hops, but times for {len(edges_s) // 2}"
    if edges_s != sorted(edges_s):
        return "has hops whose times do not follow each other"
    if abs(edges_s[0] - row.start_s) + abs(edges_s[-1] - row.end_s) > ROUNDING_S:
        return "does not start with its first hop and end with its last"
    return None


def _round_flaw(run: Run, row: TransferRow) -> str | None:
    """A row is written when it has ended; formats 1 and 2 wrote it when it was booked."""
    opens_s, closes_s = run.span_s(row.round)
    if run.is_timed(row.round):
        return f"ends after its round, {row.round}" if row.end_s > closes_s + ROUNDING_S else None
    is_early = row.outcome != "no_route" and row.start_s < opens_s - ROUNDING_S
    return f"starts before its round, {row.round}" if is_early else None


def _key(run: Run, row: LinkRow | TransferRow, src: str, dst: str) -> _Key:
    """Formats 1 and 2 gave each round contacts of its own."""
    return None if run.is_timed(row.round) else row.round, src, dst, row.link, row.station


def _whole_contacts(run: Run) -> dict[_Key, Spans[LinkRow]]:
    """Joins the rows into which the ends of rounds have cut a contact."""
    spans: defaultdict[_Key, list[tuple[float, float, LinkRow]]] = defaultdict(list)
    last_on_terms: dict[tuple[object, ...], int] = {}
    for row in sorted(run.contacts, key=lambda row: row.start_s):
        joined = spans[key := _key(run, row, row.src, row.dst)]
        terms = key, row.rate_mbps, row.light_s, row.loss, row.corruption
        index = last_on_terms.get(terms)
        if index is not None and row.start_s <= joined[index][1] + ROUNDING_S:
            start_s, end_s, first = joined[index]
            joined[index] = start_s, max(end_s, row.end_s), first
        else:
            last_on_terms[terms] = len(joined)
            joined.append((row.start_s, row.end_s, row))
    return {key: Spans(each) for key, each in spans.items()}


def check_hops(run: Run, found: Findings) -> None:
    contacts, none = _whole_contacts(run), Spans[LinkRow]()
    uses: defaultdict[tuple[str, str, str, bool], list[_Use]] = defaultdict(list)
    for row in run.transfers:
        taken: list[Sequence[LinkRow]] = []
        for (src, dst), start_s, end_s in hops(row):
            uses[src, dst, row.link, run.is_timed(row.round)].append((start_s, end_s, row))
            holding = contacts.get(_key(run, row, src, dst), none).holding(start_s, end_s)
            fitting = [each for each in holding if _fits(each, row.bytes, end_s - start_s)]
            taken.append(fitting)
            if not holding:
                message = f"no {row.link} from {src} to {dst} is open"
                message += f" from {start_s:.6f} s to {end_s:.6f} s"
                found.blame("window", run.place(row), message)
            elif not fitting:
                found.blame("rate", run.place(row), _misfit(run, row, holding[0], end_s - start_s))
        if taken and all(taken):
            _check_losses(run, row, taken, found)
    for (src, dst, *_), spans in uses.items():
        found.checked.update(dict.fromkeys(("window", "rate", "overlap"), len(spans)))
        # If any two overlap, so do two neighbours in this order.
        spans.sort(key=itemgetter(0, 1))
        for (_, busy_until_s, earlier), (start_s, _, row) in pairwise(spans):
            if start_s < busy_until_s - ROUNDING_S:
                message = f"{src}>{dst} still carries {run.place(earlier)} at {start_s:.6f} s"
                found.blame("overlap", run.place(row), message)


def _duration_s(contact: LinkRow, size_bytes: int) -> float:
    return size_bytes * 8 / (contact.rate_mbps * 1e6 * (1 - contact.loss)) + contact.light_s


def _fits(contact: LinkRow, size_bytes: int, taken_s: float) -> bool:
    """A hop that is cut short may have had time for part of another byte."""
    least_s, most_s = _duration_s(contact, size_bytes), _duration_s(contact, size_bytes + 1)
    return least_s - ROUNDING_S <= taken_s <= most_s + ROUNDING_S


def _misfit(run: Run, row: TransferRow, contact: LinkRow, taken_s: float) -> str:
    return (
        f"{row.bytes:,} bytes cross {contact.src}>{contact.dst} in {taken_s:.6f} s, but take"
        f" {_duration_s(contact, row.bytes):.6f} s at {contact.rate_mbps:g} Mbps"
        f" ({run.place(contact)})"
    )


def _check_losses(
    run: Run, row: TransferRow, taken: Sequence[Sequence[LinkRow]], found: Findings
) -> None:
    """`taken` has, for each hop, the contacts that fit it."""
    due_bytes = sum(row.bytes * each[0].loss / (1 - each[0].loss) for each in taken)
    if not math.isclose(row.resent_bytes, due_bytes, rel_tol=1e-9, abs_tol=0.501):
        message = f"{row.resent_bytes:,} bytes are resent, but the loss gives {due_bytes:,.0f}"
        found.blame("rate", run.place(row), f"{message} ({run.place(taken[0][0])})")
    if row.outcome == "corrupt" and not any(c.corruption for each in taken for c in each):
        message = f"{row.transfer_id} is corrupt, but no link of its path corrupts anything"
        found.blame("impairment", run.place(row), message)
