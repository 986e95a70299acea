from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from orbits.element_files import as_tle, satellite
from skyfield.api import EarthSatellite, load, wgs84

from fedorbit.network.passes import Passes
from fedorbit.orbits.constellation import positions_km
from fedorbit.orbits.spans import Samples, positive_spans
from fedorbit.orbits.tracks import Tracks, grid_s
from fedorbit.scenario.loading import load_scenario

TIMESCALE = load.timescale()
ELSEWHERE = {
    "start": "2031-07-19T13:47:11.5+05:30",
    "rounds": 288,
    "constellation": {"planes": 3, "per_plane": 2, "altitude_km": 780, "inclination_deg": 97.6},
    "ground.min_elevation_deg": 25,
    "ground.stations": [
        {"name": "svalbard", "lat_deg": 78.23, "lon_deg": 15.39, "alt_m": 500},
        {"name": "andes", "lat_deg": -23.02, "lon_deg": 292.25, "alt_m": 5000},
    ],
}


def skyfield_view(plan, craft, station):
    site = plan.scenario.ground.stations[station]
    satellite = EarthSatellite.from_satrec(plan.fleet[craft].elements, TIMESCALE)
    return satellite, wgs84.latlon(site.lat_deg, site.lon_deg, site.alt_m)


def skyfield_time(plan, offset_s):
    return TIMESCALE.from_datetime(plan.scenario.start + timedelta(seconds=offset_s))


@pytest.mark.parametrize("overrides", [{"rounds": 400}, ELSEWHERE])
def test_edges_and_peaks_agree_with_skyfield(overrides):
    plan = Passes(load_scenario("paper-eurosat", overrides))
    span_s = plan.scenario.rounds * 300
    first, last = skyfield_time(plan, 0), skyfield_time(plan, span_s)
    errors_s = []
    for craft in range(len(plan.fleet)):
        for station in range(len(plan.scenario.ground.stations)):
            satellite, site = skyfield_view(plan, craft, station)
            mask_deg = plan.scenario.ground.min_elevation_deg
            times, events = satellite.find_events(site, first, last, mask_deg)
            ours = [each for each in plan.passes if (each.craft, each.station) == (craft, station)]
            edges_s = [edge for each in ours for edge in each[:2] if 0 < edge < span_s]
            theirs_s = (times[events != 1] - first) * 86400 if len(events) else []
            assert len(edges_s) == len(theirs_s)
            errors_s += list(np.abs(np.subtract(edges_s, theirs_s)))
            for peak in times[events == 1] if len(events) else []:
                (during,) = [e for e in ours if e.start_s <= (peak - first) * 86400 <= e.end_s]
                elevation_deg = (satellite - site).at(peak).altaz()[0].degrees
                assert during.max_elevation_deg == pytest.approx(elevation_deg, abs=0.05)
    print(f"{len(errors_s)} edges, the worst {max(errors_s):.2f} s from Skyfield's")
    assert len(errors_s) > 100
    assert max(errors_s) < 1


def test_a_grazing_pass_between_grid_points_is_found():
    whole = Passes(load_scenario("eurosat", {"rounds": 100}))
    low = min((e for e in whole.passes if e.start_s > 0), key=lambda e: e.max_elevation_deg)
    mask = {"rounds": 100, "ground.min_elevation_deg": low.max_elevation_deg - 0.0005}
    grazed = Passes(load_scenario("eurosat", mask))
    (brief,) = [
        e for e in grazed.passes if e.craft == low.craft and low.start_s < e.start_s < low.end_s
    ]
    assert 0 < brief.end_s - brief.start_s < 5
    assert brief.start_s // 60 == brief.end_s // 60


def test_a_satellite_that_never_sets_has_one_pass():
    overhead = {
        "constellation": {"planes": 1, "per_plane": 1, "altitude_km": 35793, "inclination_deg": 0},
        "ground.stations": [{"name": "below", "lat_deg": 0, "lon_deg": 0}],
    }
    (only,) = Passes(load_scenario("eurosat", overhead)).passes
    assert (only.start_s, only.end_s) == (0, 200 * 300)
    assert only.max_elevation_deg > 89


def test_a_longer_span_finds_the_very_same_passes():
    short, long = (Passes(load_scenario("demo", {"rounds": n})).passes for n in (37, 900))
    cut = [(e.start_s, min(e.end_s, 37 * 300), e.craft) for e in long if e.start_s < 37 * 300]
    assert [each[:3] for each in short] == cut


def test_walker_pattern_places_planes_and_slots():
    plan = Passes(load_scenario("eurosat", {"rounds": 1}))
    places_km = positions_km(plan.fleet, plan.scenario.start, np.zeros(1))[:, :, 0]
    tilt = np.radians(53)
    for index, craft in enumerate(plan.fleet):
        node, along = np.radians(72 * craft.plane), np.radians(90 * craft.slot + 18 * craft.plane)
        x, y, z = np.cos(along), np.sin(along) * np.cos(tilt), np.sin(along) * np.sin(tilt)
        circle = [x * np.cos(node) - y * np.sin(node), x * np.sin(node) + y * np.cos(node), z]
        # The Earth's oblateness moves an SGP4 orbit by some kilometres from the circle.
        assert places_km[:, index] == pytest.approx(6921 * np.array(circle), abs=20)


def test_interpolated_tracks_stay_within_metres_of_sgp4():
    plan = Passes(load_scenario("eurosat", {"rounds": 1}))
    times_s = np.random.default_rng(0).uniform(0, 6000, 500)
    exact_km = positions_km(plan.fleet[7:8], plan.scenario.start, times_s)[:, 0]
    tracks = Tracks(plan.fleet, plan.scenario.start, 6000)
    assert np.abs(tracks.at_km(np.full(500, 7), times_s) - exact_km).max() < 0.01


@given(st.floats(100, 900), st.floats(0.5, 90), st.sampled_from([1, -1]))
def test_spans_of_a_parabola_are_its_roots(centre_s, half_width_s, sign):
    def margin(pairs, at_s):
        return sign * (half_width_s**2 - (at_s - centre_s) ** 2)

    times_s = grid_s(1000)
    found = positive_spans(
        margin, Samples(np.arange(len(times_s)), margin(0, times_s)), times_s, 1000
    )
    roots = [centre_s - half_width_s, centre_s + half_width_s]
    edges = np.column_stack([found.starts_s, found.ends_s]).ravel()
    assert edges == pytest.approx(roots if sign > 0 else [0, *roots, 1000], abs=0.002)


@pytest.mark.parametrize(
    "orbit",
    [
        {"altitude": 20_200, "tilt": 63.4, "eccentricity": 0.72},
        {"altitude": 900, "tilt": 70, "eccentricity": 0.019},
        {"altitude": 180, "tilt": 52, "drag": 0},
        {"altitude": 35_793, "tilt": 15, "along": 20},
    ],
)
def test_passes_of_unusual_orbits_are_those_of_a_search_by_the_second(orbit, load_elements):
    scenario = load_elements(as_tle([satellite(1, **orbit)]))
    plan = Passes(scenario.with_keys("ground", min_elevation_deg=0))
    times_s = np.arange(86_400) + 0.5
    places_km = positions_km(plan.fleet, scenario.start, times_s)[:, 0]
    assert plan.passes
    for index, site in enumerate(scenario.ground.stations):
        lat, lon = np.radians([site.lat_deg, site.lon_deg])
        up = [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
        is_up = up @ (places_km - wgs84.latlon(site.lat_deg, site.lon_deg).itrs_xyz.km[:, None]) > 0
        edges_s = np.flatnonzero(np.diff(is_up, prepend=False, append=False))
        ours_s = [edge for each in plan.passes if each.station == index for edge in each[:2]]
        assert ours_s == pytest.approx(edges_s.tolist(), abs=0.6)
