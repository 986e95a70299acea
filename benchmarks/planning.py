"""The cost of planning links between planes: python benchmarks/planning.py

Times are the least CPU time of several turns.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from fedorbit.network.passes import Passes
from fedorbit.network.planning import Planner
from fedorbit.scenario.loading import load_scenario
from fedorbit.scenario.schema import Scenario


def least_s(*works: Callable[[], object], turns: int = 5) -> list[float]:
    times_s = np.zeros((turns, len(works)))
    for turn, column in np.ndindex(times_s.shape):
        began_s = time.process_time()
        works[column]()
        times_s[turn, column] = time.process_time() - began_s
    return list(map(float, times_s.min(axis=0)))


def whole_plan(scenario: Scenario) -> object:
    return Planner(scenario).plan()


def grid_beside_passes() -> None:
    day = {"rounds": 288, "links.forecast_s": 60}
    alone = load_scenario("starlink", day)
    grid = load_scenario("starlink", day | {"links.isl.topology": "grid"})
    passes_s, grid_s = least_s(lambda: Passes(alone), lambda: whole_plan(grid))
    print(f"A day of 1,584 satellites: passes {passes_s:.2f} s, the whole grid plan {grid_s:.2f} s")
    print(f"({grid_s / passes_s:.1f} times), {len(Planner(grid).table):,} contacts\n")


def growth_of_in_sight(max_range_km: float | None) -> None:
    print(f"in_sight for 1 h, range {max_range_km or 'unlimited'}")
    print("satellites    contacts  seconds  µs a contact")
    for planes, per_plane in ((20, 10), (25, 20), (40, 25), (50, 40)):
        keys: dict[str, object] = {
            "constellation": {"planes": planes, "per_plane": per_plane, "phasing": 7}
        }
        keys["links.isl"] = {"topology": "in_sight", "max_range_km": max_range_km}
        scenario = load_scenario("starlink", keys | {"rounds": 12, "links.forecast_s": 60})
        (plan_s,) = least_s(partial(whole_plan, scenario), turns=2)
        count = len(Planner(scenario).table)
        print(
            f"{planes * per_plane:>10,} {count:>11,} {plan_s:>8.2f} {1e6 * plan_s / count:>13.1f}"
        )


if __name__ == "__main__":
    grid_beside_passes()
    growth_of_in_sight(1000)
    growth_of_in_sight(None)
