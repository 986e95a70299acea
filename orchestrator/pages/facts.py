"""What a page says in words and numbers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import astuple
from pathlib import Path
from typing import Any

from fedorbit.names import ISL

from .history import FaultHistory, History

_MOST_FAULT_ROWS, _MOST_TARGETS, _MOST_LISTED = 40, 6, 6

Tile = tuple[str, str, str]
"""A figure's name, its value, and a remark."""


def describe(history: History) -> str:
    scenario = history.scenario
    sizes, stations = scenario.constellation.plane_sizes, len(scenario.antennas)
    strategy, data = (Path(section.name).name for section in (scenario.strategy, scenario.data))
    paces = {"rounds": f"rounds of {scenario.round_s:g} s", "arrivals": "arrivals", None: "agents"}
    return (
        f"{strategy} on {data} data ({scenario.data.partition}) · "
        f"{counted(sum(sizes), 'satellite')} in {counted(len(sizes), 'orbit')} · "
        f"{history.client_noun}s as clients · {counted(stations, 'station')} · "
        f"{paces[history.pacing]} set the pace · seed {scenario.seed}"
    )


def headline(history: History, summary: dict[str, Any]) -> list[Tile]:
    rounds = f"{history.rounds_done:,} of {history.scenario.rounds:,}"
    failed = f"{counted(history.failed_transfers, 'transfer')} failed"
    dropped = Counter(history.totals.updates)
    updates = f"of {dropped.total():,}"
    del dropped["merged"]
    return [
        ("Rounds", rounds, f"{history.hours:,.1f} simulated h in {summary['wall_s']:,.0f}\xa0s"),
        *_accuracy_tiles(history, summary),
        *([_target_tile(history)] if history.scenario.evaluation.target else []),
        (
            "Updates dropped",
            f"{dropped.total():,}",
            f"{updates}: {listed(dropped)}" if dropped else updates,
        ),
        ("Ground traffic", size(1e6 * history.ground_mb), "uplink, downlink, backhaul"),
        ("ISL traffic", size(history.totals.link_bytes[ISL]), f"{failed} on any link"),
    ]


def _accuracy_tiles(history: History, summary: dict[str, Any]) -> list[Tile]:
    accuracy, basis = {}, "not scored yet"
    if summary["status"] == "finished":
        accuracy = summary["accuracy"]
        count = summary["accuracy_rounds"]
        basis = f"mean of the last {count} scorings" if count > 1 else "last scoring"
    elif history.scorings:
        accuracy, basis = history.scorings[max(history.scorings)].accuracy, "last scoring"
    percents = {scope: f"{each:.1f}%" for scope, each in accuracy.items() if each is not None}
    spread = ground = basis
    if accuracy:
        spread = f"{accuracy['spread']:.1f} points, best to worst {history.client_noun}"
        ground = basis if "ground" in percents else "untrained"
    return [
        (f"Personal {history.score_name}", percents.get("personal", "–"), spread),
        (f"General {history.score_name}", percents.get("general", "–"), basis),
        ("Ground's model", percents.get("ground", "–"), ground),
    ]


def _target_tile(history: History) -> Tile:
    scenario, totals = history.scenario, history.totals
    wanted = ", ".join(f"{scope} {least:g}%" for scope, least in scenario.evaluation.target.items())
    if not (reached := totals.to_target):
        return f"Time to {wanted}", "–", f"not reached in {history.hours:,.1f} h"
    costs = f"{size(reached.bytes)}, {counted(reached.samples_trained, 'sample')}"
    stop = "; the run stopped there" if scenario.evaluation.stop_at_target else ""
    return f"Time to {wanted}", clock(reached.time_s), costs + stop


def fault_table(history: History, is_live: bool) -> dict[str, Any]:
    """Targets that shared a fault share a row. In a live view, those in force come first."""
    targets = defaultdict(list)
    for (kind, target, origin, detail), when in history.faults.items():
        targets[kind, origin, detail, astuple(when)].append(target)
    rows, now_s = [], history.rounds_done * history.scenario.round_s
    for (kind, origin, detail, fields), names in targets.items():
        when = FaultHistory(*fields)
        named = ", ".join(names[:_MOST_TARGETS])
        if len(names) > _MOST_TARGETS:
            named += f" and {len(names) - _MOST_TARGETS:,} more"
        cells = kind, named, _rounds(when), _times(when), detail, origin
        rows.append({"cells": cells, "in_force": when.end_s >= now_s})
    rows.sort(key=lambda row: is_live and not row["in_force"])
    return {"rows": rows[:_MOST_FAULT_ROWS], "left_out": max(0, len(rows) - _MOST_FAULT_ROWS)}


def _rounds(when: FaultHistory) -> str:
    first, last = when.first_round, when.last_round
    rounds = f"{first}–{last}" if last > first else str(first)
    return f"{when.rounds} within {rounds}" if when.rounds <= last - first else rounds


def _times(when: FaultHistory) -> str:
    times = f"{clock(when.start_s)}–{clock(when.end_s)}"
    has_gaps = round(when.end_s - when.start_s - when.in_force_s) > 0
    return f"{clock(when.in_force_s)} within {times}" if has_gaps else times


def listed(amounts: Mapping[str, int], worded: Callable[[int], str] = "{:,}".format) -> str:
    """The greatest first. A method's own names may be many."""
    ranked = (+Counter(amounts)).most_common()
    if rest := sum(amount for _, amount in ranked[_MOST_LISTED:]):
        ranked[_MOST_LISTED:] = [("others", rest)]
    return ", ".join(f"{name} {worded(amount)}" for name, amount in ranked)


def clock(time_s: float) -> str:
    """As h:mm:ss."""
    minutes, seconds = divmod(round(time_s), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size(size_bytes: float) -> str:
    return f"{size_bytes / 1e9:,.2f} GB" if size_bytes >= 1e9 else f"{size_bytes / 1e6:.1f} MB"
