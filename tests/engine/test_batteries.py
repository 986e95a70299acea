"""Charges worked out by hand. 36 W for 100 s is 1 Wh, a tenth of these batteries."""

import numpy as np
import pytest
from engine.scripts import A, B, C, D, G, contact, fault, logged, send, train, wake
from engine.simulation import POLE

PLAN = [contact(A, B), contact(B, C), contact(A, G, 500), contact(G, D)]


def powered(**power):
    dark = dict.fromkeys(("solar_w", "idle_w", "training_w", "radio_w"), 0)
    return {
        "power": {"capacity_wh": 10, "first_charge_ratio": 1} | dark | power,
        "compute": {"samples_per_s": 1000, "least_training_s": 400},
    }


def charges(run, satellite):
    return [row.charge_ratio for row in run.rows("power", satellite=satellite)]


@pytest.fixture
def in_sunlight(monkeypatch):
    def sunlit_shares(fleet, start, times_s):
        return np.ones((len(fleet), len(times_s) - 1))

    monkeypatch.setattr("fedorbit.orchestrator.engine.batteries.sunlit_shares", sunlit_shares)


def test_each_load_is_paid_as_it_happens_by_the_right_satellite(scripted):
    script = send(A, C, 200, 100), train(C, 100), send(G, D, 0, 100), wake(C, 175)
    run = scripted(PLAN, *script, **powered(idle_w=3.6, training_w=36, radio_w=72))
    idle = np.array([0.975, 0.95, 0.925, 0.9])
    assert charges(run, A) == pytest.approx(idle - [0.1, 0.2, 0.2, 0.2])
    assert charges(run, B) == pytest.approx(idle - [0, 0.2, 0.2, 0.2])
    assert charges(run, C) == pytest.approx(idle - [0.15, 0.4, 0.4, 0.4])
    assert charges(run, D) == pytest.approx(idle)
    assert run.rows("events", event="woke")[0].value == pytest.approx(1 - 0.0175 - 0.075)


def test_a_crash_or_a_hang_stops_the_drain_of_training(scripted):
    faults = [fault("crash", A, 100, 50), fault("hang", B, 100, 400)]
    run = scripted(PLAN, train(A, 0), train(B, 0), faults=faults, **powered(training_w=36))
    assert charges(run, A) == pytest.approx([0.9] * 4)
    assert charges(run, B) == pytest.approx([0.9, 0.9, 0.65, 0.6])


def test_the_sun_charges_up_to_the_capacity(scripted, in_sunlight):
    run = scripted(PLAN, **powered(solar_w=54, idle_w=18, first_charge_ratio=0.4))
    assert charges(run, A) == pytest.approx([0.65, 0.9, 1, 1])


def test_work_pauses_at_the_floor_and_goes_on_at_the_higher_charge(scripted, in_sunlight):
    keys = powered(solar_w=36, training_w=108, floor_ratio=0.5, resume_ratio=0.85)
    run = scripted(PLAN, train(A, 0), send(A, G, 0, 10), send(A, B, 300, kind="isl"), **keys)
    # It loses 0.2 in each 100 s of work, and gains 0.1 in each 100 s of rest.
    assert logged(run, "resting") == [("", 250)]
    assert logged(run, "recharged") == [("", 600)]
    assert logged(run, "trained") == [("", 750)]
    assert logged(run, "got") == [("isl", 300), ("data", 610)]
    assert charges(run, A) == pytest.approx([0.5, 0.75, 0.55, 0.8])


def test_a_satellite_that_starts_under_the_floor_rests_from_launch(scripted, in_sunlight):
    run = scripted(PLAN, train(A, 0), **powered(solar_w=36, first_charge_ratio=0.15))
    assert logged(run, "resting", node=A) == [("", 0)]
    assert logged(run, "trained") == [("", 650)]


def test_a_long_training_drains_steadily_whatever_the_round(cheap):
    keys = POLE | {"strategy": {"name": "fedavg", "epochs": 1}, "power": {}}
    keys |= {"compute.samples_per_s": 0.001}
    short, long = (cheap(keys | {"round_s": s, "rounds": 7200 // s}) for s in (300, 3600))
    assert charges(long, B) == pytest.approx(charges(short, B)[11::12], abs=1e-5)
    # In each 300 s: 15 W of sunlight, less 4 W of idling and 10 W of training, out of 40 Wh.
    sunlit = np.array([row.sunlit_ratio for row in short.rows("power", satellite=B)])
    assert {0, 1} < set(sunlit)
    assert charges(short, B) == pytest.approx(0.8 + np.cumsum(15 * sunlit - 14) / 480, abs=1e-4)
