"""A round only scores and commits, unless a strategy is paced by rounds.

FEDORBIT_TEST_ROUND_LENGTHS sets how many random scenarios are tried.
"""

import os
import random
from collections import Counter

import pytest
from engine.schedules import METHODS, SLOW_MBPS, random_scenario
from engine.simulation import POLE

SCENARIOS = int(os.environ.get("FEDORBIT_TEST_ROUND_LENGTHS", len(METHODS)))
SPAN_S = 7200
QUICK_SEEDS = (3, 11)
"""FedAvg and the agents, each with rests and with uploads that span passes."""
IN_ROUNDS = ("round", "trained_round", "merge")


def timeline(run, table):
    rows = map(vars, run.rows(table))
    return [{key: cell for key, cell in row.items() if key not in IN_ROUNDS} for row in rows]


@pytest.mark.parametrize(
    "seed",
    [pytest.param(n, marks=[pytest.mark.slow] * (n not in QUICK_SEEDS)) for n in range(SCENARIOS)],
)
def test_three_lengths_of_round_give_one_hash_and_the_same_times(cheap, seed):
    draw = random.Random(seed)
    keys = random_scenario(draw, METHODS[seed % len(METHODS)], SPAN_S, follows_rounds=False)
    keys |= {"links.downlink_mbps": SLOW_MBPS / 4, "compute.samples_per_s": 0.1}
    keys |= {"power": {"capacity_wh": 3, "first_charge_ratio": 0.4}}
    first, *others = (cheap(keys | {"round_s": s, "rounds": SPAN_S // s}) for s in (3600, 300, 30))
    for other in others:
        assert other.summary["model_hash"] == first.summary["model_hash"]
        for table in ("transfers", "merges", "events"):
            assert timeline(other, table) == timeline(first, table), table
        last = [[row.charge_ratio for row in run.rows("power")[-6:]] for run in (first, other)]
        assert last[0] == last[1]
    if seed in QUICK_SEEDS:
        parts = first.rows("transfers", link="downlink", outcome="partial")
        assert max(Counter(row.transfer_id for row in parts).values()) > 1
        assert first.times_s("resting") and first.rows("faults")
        assert first.rows("merges", node="ground")


def test_the_summary_says_when_rounds_set_the_pace(cheap):
    merges = {}
    for pacing in ("rounds", "arrivals"):
        for round_s in (300, 3600):
            strategy = {"name": "fedavg", "epochs": 1, "pacing": pacing}
            run = cheap(
                POLE | {"strategy": strategy, "round_s": round_s, "rounds": 3600 // round_s}
            )
            is_said = any("Rounds set the pace" in line for line in run.summary["assumptions"])
            assert is_said == (pacing == "rounds")
            merges[pacing, round_s] = [row.time_s for row in run.rows("merges", node="ground")]
    assert merges["rounds", 3600] == [3600] and len(merges["rounds", 300]) > 3
    assert merges["arrivals", 300] == merges["arrivals", 3600] != []
