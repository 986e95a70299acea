import numpy as np
import pytest

from fedorbit.errors import InputError
from fedorbit.network.passes import Passes, longest_gap, tau_max
from fedorbit.network.planning import Planner
from fedorbit.orbits.sightlines import lowest_altitude_km
from fedorbit.scenario.loading import load_scenario


def contacts(name, keys, with_backhaul=False):
    (planner := Planner(load_scenario(name, keys))).check()
    plan = planner.plan(with_backhaul)
    return plan.contacts_of(plan.table)


def test_sampled_access_matches_the_papers_visibility():
    in_view = Passes(load_scenario("paper-eurosat", {"rounds": 400})).in_view()
    assert 45 <= 100 * (~in_view.any(axis=1)).mean() <= 49
    assert 100 * in_view.mean(axis=0) == pytest.approx([15.2, 10.2, 8.5, 5.2, 14.0], abs=1.5)


def test_tau_max_comes_from_400_rounds_however_long_the_run():
    assert {tau_max(load_scenario("paper-eurosat", {"rounds": n})) for n in (1, 400, 900)} == {187}


@pytest.mark.parametrize(
    ("rounds", "gap"), [("1111", 0), ("0000", 4), ("0100", 2), ("00010", 3), ("10011", 2)]
)
def test_longest_gap(rounds, gap):
    assert longest_gap(np.array([digit == "1" for digit in rounds])) == gap


def test_every_orbit_of_the_demo_has_two_passes():
    plan = Passes(load_scenario("demo"))
    assert (
        min(np.bincount([plan.fleet[each.craft].plane for each in plan.passes], minlength=5)) >= 2
    )


@pytest.mark.parametrize("access", ["windows", "sampled"])
def test_ground_contacts_are_the_passes_or_the_rounds_that_start_in_them(access):
    keys = {"rounds": 40, "links.access": access}
    passes = Passes(load_scenario("eurosat", keys))
    spans_s = [(passes.fleet[each.craft].node, each.start_s, each.end_s) for each in passes.passes]
    uplinks = [c for c in contacts("eurosat", keys) if c.link == "uplink" and c.start_s < 12_000]
    for at_s in range(0, 12_000, 20):
        seen_s = at_s // 300 * 300 if access == "sampled" else at_s
        expected = {node for node, start_s, end_s in spans_s if start_s <= seen_s < end_s}
        assert {c.dst for c in uplinks if c.start_s <= at_s < c.end_s} == expected
    # At 550 km, a satellite above 10° is between 550 and 1,900 km away.
    assert len(uplinks) > 5 and all(540 / 3e5 < c.delay_s < 1900 / 3e5 for c in uplinks)


def test_the_line_between_four_neighbours_runs_under_the_surface():
    one, other = np.array([6921.0, 0, 0]), np.array([0, 6921.0, 0])
    assert lowest_altitude_km(one, other) == pytest.approx(-1477, abs=0.5)
    assert lowest_altitude_km(one, 2 * one) == pytest.approx(550)


def test_eight_to_a_ring_are_refused_with_both_mends():
    with pytest.raises(InputError, match=r"per_plane to 9 or more, or links.isl.model to assumed"):
        contacts("ring", {"constellation.per_plane": 8})


def test_nine_to_a_ring_close_it_with_the_light_time_of_the_chord():
    plane = [c for c in contacts("ring", {"rounds": 1}) if c.src.split("-")[1:2] == ["2"]]
    light_s = {(c.src, c.dst): c.delay_s for c in plane if c.link == "isl"}
    assert len(light_s) == 2 * 9
    on_board = {(c.src, c.dst, c.delay_s) for c in plane if c.link == "onboard"}
    assert on_board == {("relay-2", "sat-2-0", 0), ("sat-2-0", "relay-2", 0)}
    chord_s = 2 * 6921 * np.sin(np.pi / 9) / 299_792
    for hop in [("relay-2", "sat-2-1"), ("sat-2-5", "sat-2-4"), ("sat-2-8", "relay-2")]:
        assert light_s[hop] == pytest.approx(chord_s, rel=0.01)


def test_without_rings_only_the_ground_is_linked_and_a_backhaul_only_on_request():
    keys = {"rounds": 1, "links.isl.topology": "none", "strategy": {"name": "fedavg"}}
    assert {c.link for c in contacts("ring", keys)} == {"uplink", "downlink"}
    backhaul = [c for c in contacts("demo", {"rounds": 1}, True) if c.link == "backhaul"]
    assert {c.src for c in backhaul} == {"ground", *(f"relay-{plane}" for plane in range(5))}


@pytest.mark.parametrize(("name", "altitude_km"), [("demo", 8000), ("ring", 550)])
def test_all_that_a_short_run_can_foresee_is_the_same_in_a_longer_one(name, altitude_km):
    def foreseen(rounds):
        keys = {"constellation.altitude_km": altitude_km, "links.forecast_s": 9000}
        planned = contacts(name, keys | {"rounds": rounds, "round_s": 60})
        return [c._replace(end_s=min(c.end_s, 9060)) for c in planned if c.start_s <= 9060]

    assert len(foreseen(1)) > 50
    assert foreseen(1) == foreseen(200)
