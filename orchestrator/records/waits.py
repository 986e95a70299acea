"""`fedorbit contacts --summary`: how often each orbit is in view, and each satellite's wait."""

import json
import math
import sys

from fedorbit.network.passes import Passes
from fedorbit.network.planning import Planner
from fedorbit.network.waits import ground_waits
from fedorbit.scenario.schema import Scenario

from .contacts import contact_statistics, print_remarks, print_statistics, print_table
from .schema import write_rows


def print_summary(scenario: Scenario, output_format: str) -> None:
    planner, passes = Planner(scenario), Passes(scenario)
    waits = ground_waits(planner.table, len(planner.fleet), scenario.rounds * scenario.round_s)
    rows = [
        {"satellite": craft.node, "name": craft.name} | _figures(mean_s, worst_s)
        for craft, mean_s, worst_s in zip(planner.fleet, waits.mean_s, waits.worst_s, strict=True)
    ]
    overall = _figures(waits.mean_s.mean(), waits.worst_s.max())
    if output_format == "json":
        figures = overall | {"step_s": waits.step_s, "satellites": rows}
        print(json.dumps({"statistics": contact_statistics(passes), "waits": figures}))
    elif output_format == "csv":
        write_rows(sys.stdout, [list(rows[0]), *(row.values() for row in rows)])
    else:
        print_table(
            [
                {"satellite": craft.node, "mean_wait_min": _minutes(mean_s)}
                | {"worst_wait_min": _minutes(worst_s)}
                | ({"name": craft.name} if planner.fleet[0].catalogue_name else {})
                for craft, mean_s, worst_s in zip(planner.fleet, *waits[:2], strict=True)
            ]
        )
        print_statistics(passes)
        _print_overall(waits.mean_s.tolist(), waits.worst_s.tolist(), waits.step_s)
    print_remarks(passes)


def _print_overall(means_s: list[float], worsts_s: list[float], step_s: float) -> None:
    print("\nA wait lasts until bytes can be on the ground, by any links, if sending is instant.")
    if known := [each for each in zip(means_s, worsts_s, strict=True) if each[1] < math.inf]:
        mean_s, worst_s = sum(m for m, _ in known) / len(known), max(w for _, w in known)
        rounding = f", with contacts widened to whole steps of {step_s:g} s" if step_s >= 1 else ""
        print(f"Mean {_minutes(mean_s)} min, worst {_minutes(worst_s)} min{rounding}.")
    if stranded := len(means_s) - len(known):
        print(f"{stranded:,} marked - have, at some instant, no way down before the plan ends.")


def _figures(mean_s: float, worst_s: float) -> dict[str, float | None]:
    waits_s = {"mean_wait_s": float(mean_s), "worst_wait_s": float(worst_s)}
    return {key: round(each, 3) if each < math.inf else None for key, each in waits_s.items()}


def _minutes(wait_s: float) -> str:
    return f"{wait_s / 60:.1f}" if wait_s < math.inf else "-"
