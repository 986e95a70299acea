"""The rule that scenario.yaml and faults.csv tell of the same faults."""

import fnmatch
import math
from collections import defaultdict

from fedorbit.names import BACKHAUL, GROUND, ISL, STATION, plane_of, role_of

from ..records.schema import FaultRow
from .findings import Findings, Place
from .folder import Run
from .outages import Outages
from .spans import ROUNDING_S, Spans
from .terms import PlannedFault

_ON_LINKS = ("link_down", "loss", "slow", "corrupt")
_ON_TRAINING = ("straggle", "poison")
# Unless rounds set the pace, a fault with a rate counts steps of this length.
_FIXED_PERIOD_S = 300.0


def check_schedule(run: Run, outages: Outages, found: Findings) -> None:
    rows = defaultdict(list)
    for fault in run.faults:
        for place in outages.places(fault.target):
            rows[fault.kind, place].append((*outages.span_s(fault), fault))
    fired = {key: Spans(each) for key, each in rows.items()}
    allowed = defaultdict(list)
    for index, planned in enumerate(run.terms.faults):
        (start_s, end_s), places = _span_s(run, planned), _places(run, planned)
        for place in places if planned.rate != 0 else ():
            allowed[planned.kind, place].append((start_s, end_s, planned))
        # When a fault with a rate fires is the product's draw, which is not repeated here.
        if planned.rate is not None:
            continue
        due_s = max(start_s, 0.0), min(end_s, run.span_s(len(run.rounds))[0])
        for place in sorted(places) or [planned.target]:
            found.checked["schedule"] += 1
            gap_s = _first_gap_s(fired.get((planned.kind, place), Spans()), *due_s)
            if gap_s is not None:
                message = f"faults.{index}: faults.csv lacks its {planned.kind} on {place!r}"
                found.blame("schedule", Place("scenario.yaml"), f"{message} at {gap_s:.3f} s")
    permits = {key: Spans(each) for key, each in allowed.items()}
    found.checked["schedule"] += len(run.faults)
    for fault in run.faults:
        span_s, keys = (
            outages.span_s(fault),
            [(fault.kind, p) for p in outages.places(fault.target)],
        )
        if not Spans([(*run.span_s(fault.round), fault)]).holding(*span_s):
            found.blame("schedule", run.place(fault), f"it is not within round {fault.round}")
        elif not all(key in permits and permits[key].holding(*span_s) for key in keys):
            message = f"scenario.yaml has no {fault.kind} on {fault.target!r}"
            message += f" from {span_s[0]:.3f} s to {span_s[1]:.3f} s"
            found.blame("schedule", run.place(fault), message)


def _span_s(run: Run, planned: PlannedFault) -> tuple[float, float]:
    """When it is in force or, with a rate, when it may be."""
    is_fixed = planned.rate is not None and run.pacing != "rounds"
    step_s = _FIXED_PERIOD_S if is_fixed else run.terms.round_s
    start_s = planned.round * step_s if planned.at_s is None else planned.at_s
    if planned.at:
        start_s = (planned.at - run.terms.start).total_seconds()
    if planned.rate is not None:
        return start_s, math.inf
    if "duration_s" in planned.model_fields_set:
        return start_s, start_s + (planned.duration_s or math.inf)
    return start_s, start_s + (planned.rounds or math.inf) * step_s


def _first_gap_s(fired: Spans[FaultRow], from_s: float, until_s: float) -> float | None:
    for start_s, end_s, _ in reversed(list(fired.between(from_s, until_s))):
        if start_s > from_s + ROUNDING_S:
            break
        from_s = max(from_s, end_s)
    return from_s if from_s < until_s - ROUNDING_S else None


def _places(run: Run, planned: PlannedFault) -> set[str]:
    """What a target as the user wrote it stands for, in the terms of `Outages.places`."""
    text, stations = planned.target.strip(), run.terms.stations
    if text.lower().startswith(STATION):
        pattern = text[len(STATION) :].strip()
        alike = (s for s in stations if fnmatch.fnmatchcase(s.lower(), pattern.lower()))
        return {STATION + name for name in ([pattern] if pattern in stations else alike)}
    if text in stations and text not in run.groups:
        return {STATION + text}
    if ":" in text:
        sources, ends = (_nodes(run, pattern) for pattern in text.split(":", 1))
        spares_backhaul = planned.kind in ("loss", "slow")
        hops = [
            (src, dst)
            for src in sources | set(map(run.client_of, sources))
            for dst, link in run.topology.links_from(src)
            if _is_named(src, dst, link, sources) and _is_named(dst, src, link, ends)
            if not (link == BACKHAUL and spares_backhaul)
        ]
        back = [] if planned.one_way else [hop[::-1] for hop in hops]
        return {f"{src}>{dst}" for src, dst in hops + back}
    nodes = _nodes(run, text)
    if text.lower().startswith("plane") and planned.kind not in ("crash", "hang", *_ON_LINKS):
        return {node for node in nodes if role_of(node) == "satellite"}
    return nodes - {GROUND} if planned.kind in _ON_TRAINING else nodes


def _nodes(run: Run, pattern: str) -> set[str]:
    pattern = pattern.strip().lower()
    if pattern in run.groups:
        return set(run.groups[pattern])
    names = [name for name in run.groups if name.startswith("plane") == pattern.startswith("plane")]
    return {node for name in fnmatch.filter(names, pattern) for node in run.groups[name]}


def _is_named(end: str, far_end: str, link: str, nodes: set[str]) -> bool:
    """On an ISL, a relay also answers to the name of the satellite that it rides on."""
    if end in nodes or link != ISL or role_of(end) != "relay":
        return end in nodes
    host = f"sat-{plane_of(end)}-0"
    return host in nodes and host != far_end
