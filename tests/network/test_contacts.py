import numpy as np
import pytest

from fedorbit.errors import InputError
from fedorbit.network.grants import LinkGrants
from fedorbit.network.passes import Passes, longest_gap, tau_max
from fedorbit.orbits.sightlines import lowest_altitude_km
from fedorbit.scenario.loading import load_scenario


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
def test_ground_windows_are_the_passes_cut_to_the_round(access):
    grants = LinkGrants(load_scenario("eurosat", {"rounds": 40, "links.access": access}))
    granted = 0
    for index in range(40):
        start_s, end_s = 300 * index, 300 * (index + 1)
        expected = [
            (grants.contacts.fleet[each.craft].node, start_s, end_s)
            if access == "sampled"
            else (
                grants.contacts.fleet[each.craft].node,
                max(each.start_s, start_s),
                min(each.end_s, end_s),
            )
            for each in grants.contacts.passes
            if each.end_s > start_s
            if (each.start_s <= start_s if access == "sampled" else each.start_s < end_s)
        ]
        uplinks = [w for plane in grants.windows(index) for w in plane if w.link == "uplink"]
        assert sorted((w.dst, w.start_s, w.end_s) for w in uplinks) == sorted(expected)
        # At 550 km, a satellite above 10° is between 550 and 1,900 km away.
        assert all(540 / 3e5 < window.light_s < 1900 / 3e5 for window in uplinks)
        granted += len(uplinks)
    assert granted > 10


def test_the_line_between_four_neighbours_runs_under_the_surface():
    one, other = np.array([6921.0, 0, 0]), np.array([0, 6921.0, 0])
    assert lowest_altitude_km(one, other) == pytest.approx(-1477, abs=0.5)
    assert lowest_altitude_km(one, 2 * one) == pytest.approx(550)


def test_eight_to_a_ring_are_refused_with_both_mends():
    with pytest.raises(InputError, match=r"per_plane to 9 or more, or links.isl.model to assumed"):
        LinkGrants(load_scenario("ring", {"constellation.per_plane": 8}))


def test_nine_to_a_ring_close_it_with_the_light_time_of_the_chord():
    windows = LinkGrants(load_scenario("ring", {"rounds": 1})).windows(0)[2]
    light_s = {(w.src, w.dst): w.light_s for w in windows if w.link == "isl"}
    assert len(light_s) == 2 * (9 + 1)
    assert light_s["relay-2", "sat-2-0"] == 0
    chord_s = 2 * 6921 * np.sin(np.pi / 9) / 299_792
    for hop in [("relay-2", "sat-2-1"), ("sat-2-5", "sat-2-4"), ("sat-2-8", "relay-2")]:
        assert light_s[hop] == pytest.approx(chord_s, rel=0.01)


def test_passes_in_progress_at_the_start_have_one_order_however_long_the_run():
    high = {"constellation.altitude_km": 8000, "round_s": 60}
    short, long = (LinkGrants(load_scenario("demo", high | {"rounds": n})) for n in (1, 200))
    assert len(short.contacts.passes) > 5
    assert short.windows(0) == long.windows(0)
