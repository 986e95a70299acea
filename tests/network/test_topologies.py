"""Links between planes, against Skyfield's positions and published figures."""

import csv
import math
import random
from collections import Counter, defaultdict
from itertools import combinations, pairwise

import numpy as np
import pytest
from orbits.element_files import as_tle, ring
from sgp4.api import WGS72, Satrec
from sgp4.exporter import export_tle
from skyfield.api import EarthSatellite, load

from fedorbit.errors import InputError
from fedorbit.network.plan import contact_table
from fedorbit.network.planning import Planner
from fedorbit.network.routes import route_in_scenario
from fedorbit.network.waits import ground_waits
from fedorbit.orchestrator.audit.rules import audit
from fedorbit.scenario.loading import load_scenario
from support import ALWAYS_IN_VIEW, SMALL_FLEET, check_ledger, read_summary, read_table

TIMESCALE = load.timescale()
GRID = {"links.isl.topology": "grid", "rounds": 24, "links.forecast_s": 60}


def skyfield_km(scenario, fleet, times_s):
    """As (satellites, 3, times), in axes of the true equator."""
    times = TIMESCALE.from_datetime(scenario.start) + times_s / 86400
    satellites = (EarthSatellite.from_satrec(craft.elements, TIMESCALE) for craft in fleet)
    return np.array([each._position_and_velocity_TEME_km(times)[0] for each in satellites])


def spans_by_pair(planner):
    spans = defaultdict(list)
    for src, dst, _, station, start_s, end_s, *_ in planner.table.tolist():
        if station < 0 and src < dst:
            spans[src - 1, dst - 1].append((start_s, end_s))
    return spans


def cross_pairs(planner):
    pairs = ((planner.fleet[a], planner.fleet[b]) for a, b in spans_by_pair(planner))
    return [(a, b) for a, b in pairs if a.plane != b.plane]


def sees(one_km, other_km):
    """By angles: each sees as far round the Earth as its own horizon, 80 km up."""
    radii_km = np.linalg.norm(one_km, axis=0), np.linalg.norm(other_km, axis=0)
    apart_rad = np.arccos((one_km * other_km).sum(axis=0) / radii_km[0] / radii_km[1])
    return apart_rad < sum(np.arccos(6451 / radius_km) for radius_km in radii_km)


def assert_edges_within_a_second(spans_s, is_open, times_s):
    """`times_s` are half seconds apart."""
    theirs_s = times_s[1:][is_open[1:] != is_open[:-1]] - 0.25
    ours_s = sorted(edge for span in spans_s for edge in span if 0 < edge < times_s[-1])
    assert ours_s == pytest.approx(list(theirs_s), abs=0.3)
    assert is_open[0] == any(start_s == 0 for start_s, _ in spans_s)
    return len(ours_s)


@pytest.mark.parametrize("max_range_km", [None, 2500])
def test_every_pair_in_sight_opens_and_closes_as_skyfields_positions_say(max_range_km):
    scenario = load_scenario("crosslink", {"links.isl.max_range_km": max_range_km})
    planner, times_s = Planner(scenario), np.arange(0, 8 * 3600, 0.5)
    places_km, spans, edges = (
        skyfield_km(scenario, planner.fleet, times_s),
        spans_by_pair(planner),
        0,
    )
    for one, other in combinations(range(20), 2):
        is_open = sees(places_km[one], places_km[other])
        is_open &= np.linalg.norm(places_km[one] - places_km[other], axis=0) < (max_range_km or 1e9)
        edges += assert_edges_within_a_second(spans[one, other], is_open, times_s)
    assert edges > 300


def test_a_grid_has_no_link_across_the_seam_or_above_its_latitude():
    scenario = load_scenario("iridium", GRID | {"links.isl.max_latitude_deg": 60})
    planner, times_s = Planner(scenario), np.arange(0, 7200, 0.5)
    planes = Counter((a.plane, b.plane) for a, b in cross_pairs(planner))
    assert planes == {(plane, plane + 1): 11 for plane in range(5)}
    places_km = skyfield_km(scenario, planner.fleet, times_s)
    is_low = abs(places_km[:, 2]) < np.linalg.norm(places_km, axis=1) * math.sin(math.radians(60))
    for (one, other), spans_s in spans_by_pair(planner).items():
        is_open = sees(places_km[one], places_km[other])
        if one // 11 != other // 11:
            is_open &= is_low[one] & is_low[other]
        assert_edges_within_a_second(spans_s, is_open, times_s)


def assert_partners_are_nearest(scenario, planner):
    places_km = skyfield_km(scenario, planner.fleet, np.linspace(0, 5900, 60))
    at = {craft.node: places_km[index] for index, craft in enumerate(planner.fleet)}
    for one, other in (pair[::way] for pair in cross_pairs(planner) for way in (1, -1)):
        rivals = [craft.node for craft in planner.fleet if craft.plane == other.plane]
        nearest = min(rivals, key=lambda node: ((at[node] - at[one.node]) ** 2).sum())
        assert nearest == other.node


@pytest.mark.parametrize(("inclination_deg", "phasing"), [(53, 0), (53, 5), (70, 3), (98, 1)])
def test_a_delta_closes_its_grid_with_the_nearest_of_each_plane(inclination_deg, phasing):
    shell = {"planes": 9, "per_plane": 12, "inclination_deg": inclination_deg, "phasing": phasing}
    scenario = load_scenario("ring", GRID | {"constellation": shell})
    planner = Planner(scenario)
    degrees = Counter(end for pair in spans_by_pair(planner) for end in pair)
    assert degrees == dict.fromkeys(range(108), 4)
    assert_partners_are_nearest(scenario, planner)


def test_a_grid_keeps_to_its_shell_and_gives_each_terminal_one_partner(tmp_path):
    birds = [*ring(1, 9), *ring(20, 12, node=20), *ring(40, 9, node=10, altitude=900)]
    (tmp_path / "birds.tle").write_text(as_tle(birds))
    keys = {"constellation": {"elements": str(tmp_path / "birds.tle")}}
    planner = Planner(scenario := load_scenario("ring", GRID | keys))
    pairs = cross_pairs(planner)
    assert {(a.plane, b.plane) for a, b in pairs} == {(0, 1)}
    assert len({a.node for a, _ in pairs}) == len({b.node for _, b in pairs}) == len(pairs) == 9
    assert_partners_are_nearest(scenario, planner)


@pytest.mark.slow
def test_the_real_iridium_has_links_only_between_planes_that_move_alike(real_data):
    keys = {"constellation": {"elements": str(real_data / "elements/iridium-NEXT.tle")}}
    planner = Planner(scenario := load_scenario("iridium", GRID | keys))
    planes = Counter(frozenset((a.plane, b.plane)) for a, b in cross_pairs(planner))
    assert list(planes.values()) == [11] * 5
    for one, other in cross_pairs(planner):
        assert abs(math.remainder(one.elements.nodeo - other.elements.nodeo, math.tau)) < 0.6
    assert_partners_are_nearest(scenario, planner)


def test_a_longer_run_has_the_same_contacts_up_to_the_shorter_ones_horizon():
    keys = {"links.forecast_s": 600, "links.isl.radio": "ka-isl", "links.range_step_km": 700}
    for name, topology in (("crosslink", "in_sight"), ("ring", "grid")):
        tables = []
        for rounds in (3, 30):
            more = {"rounds": rounds, "links.isl.topology": topology}
            table = Planner(load_scenario(name, keys | more)).plan().table
            table["end_s"] = table["end_s"].clip(max=1500)
            tables.append(table[table["start_s"] < 1500].tolist())
        assert tables[0] == tables[1]


def test_too_many_links_in_sight_are_refused_with_the_ways_out():
    with pytest.raises(InputError, match=r"8,000,000 contacts.* links.isl.max_range_km"):
        Planner(load_scenario("starlink", {"links.isl.topology": "in_sight"}))


def kuiper(path):
    """As Hypatia builds it."""
    lines = []
    for plane, slot in np.ndindex(34, 34):
        satrec, along_rad = Satrec(), math.tau * (slot + plane % 2 / 2) / 34
        satrec.sgp4init(
            *(WGS72, "i", 34 * plane + slot + 1, 18263.0, 0, 0, 0, 1e-7, 0, math.radians(51.9)),
            *(along_rad, 14.8 * math.tau / 1440, math.tau * plane / 34),
        )
        satrec.intldesg, satrec.classification, satrec.elnum, satrec.revnum = "00000A", "U", 0, 0
        lines.append([f"KUIPER {34 * plane + slot}", *export_tle(satrec)])
    path.write_text(as_tle(lines))
    return str(path)


@pytest.mark.slow
def test_manila_to_dalian_takes_hypatias_round_trip(real_data, tmp_path, monkeypatch):
    with (real_data / "grid/networkx_rtt_1173_to_1241.txt").open() as file:
        round_trips = [(int(at) / 1e9, float(took) / 1e9) for at, took in csv.reader(file)][50::100]
    # Hypatia's stations reach 1,260 km, which a satellite at 630 km is at this elevation.
    ground = {"min_elevation_deg": 25.2, "stations": []}
    for name, lat_deg, lon_deg in (
        ("Manila", 14.6042, 120.9822),
        ("Dalian", 38.913811, 121.602322),
    ):
        ground["stations"].append({"name": name, "lat_deg": lat_deg, "lon_deg": lon_deg})
    links = {"isl": {"topology": "grid", "pairing": "same_slot"}}
    keys = {"constellation": {"elements": kuiper(tmp_path / "kuiper.tle")}, "ground": ground}
    keys["links"] = links | {"forecast_s": 60, "range_step_km": 25}
    scenario, errors = load_scenario("demo", keys), []
    assert scenario.start.isoformat() == "2000-01-01T00:00:00+00:00"
    planner = Planner(scenario.model_copy(update={"rounds": 1}))
    monkeypatch.setattr("fedorbit.network.routes.Planner", lambda scenario: planner)
    for at_s, theirs_s in round_trips:
        there = route_in_scenario(scenario, ("Manila", "Dalian"), at_s, 0)
        back = route_in_scenario(scenario, ("Dalian", "Manila"), there[-1].end_s, 0)
        errors.append((back[-1].end_s - at_s) / theirs_s - 1)
    print(f"{len(errors)} round trips, from {min(errors):+.1%} to {max(errors):+.1%} of Hypatia's")
    assert len(errors) == 20
    assert max(map(abs, errors)) < 0.05


@pytest.mark.parametrize(
    ("isl", "mean_min", "worst_min"),
    [
        ({"topology": "none"}, 356, 17.1 * 60),
        ({"topology": "ring", "model": "assumed"}, 298, 15.2 * 60),
        ({"topology": "in_sight"}, 38, 96),
        ({"topology": "in_sight", "max_range_km": 2500}, 58, 141),
    ],
)
def test_waits_for_the_ground_are_those_of_a_separate_simulation(isl, mean_min, worst_min):
    planner = Planner(load_scenario("crosslink", {"links.isl": isl, "rounds": 576}))
    waits = ground_waits(planner.table, 20, 48 * 3600)
    figures_min = waits.mean_s.mean() / 60, waits.worst_s.max() / 60
    assert figures_min == pytest.approx((mean_min, worst_min), rel=0.03)


def test_waits_equal_a_flood_from_every_second_on_random_plans():
    for seed in range(40):
        draw = random.Random(seed)
        rows = [(*draw.sample(range(5), 2), draw.randrange(60)) for _ in range(draw.randint(4, 24))]
        rows = [(*row, row[2] + draw.randint(1, 12)) for row in rows]
        src, dst, start_s, end_s = np.array(rows).T
        waits = ground_waits(contact_table(src, dst, "isl", start_s=start_s, end_s=end_s), 4, 30)
        for node in range(1, 5):
            arrivals_s = []
            for ready_s in range(30):
                held = {node}
                for at_s in range(ready_s, 80):
                    for _ in range(4):
                        held |= {b for a, b, low, high in rows if a in held and low <= at_s < high}
                    if 0 in held:
                        break
                arrivals_s.append(at_s if 0 in held else math.inf)
            each_s = np.subtract(arrivals_s, range(30))
            assert waits.worst_s[node - 1] == each_s.max(), seed
            assert waits.mean_s[node - 1] == pytest.approx((each_s - 0.5).clip(0).mean()), seed


def test_planes_whose_members_never_reach_their_relay_are_refused_with_the_ways_out(run_tiny):
    ways = r"sat-0-1, sat-0-2.*clients to satellites.*through_ground: true.*model: assumed"
    with pytest.raises(InputError, match=ways):
        run_tiny({"links.isl.topology": "in_sight"})


def test_only_the_members_that_are_cut_off_are_named():
    shells = [{"planes": 1, "per_plane": 9}, {"planes": 1, "per_plane": 2, "altitude_km": 200}]
    keys = {"constellation": {"shells": shells}, "links.isl.topology": "grid"}
    notes = Planner(load_scenario("ring", keys)).check()
    assert notes == ["Plane 1: sat-1-1 can never reach its relay, and will sit out."]


def test_models_pass_through_the_ground_only_if_the_scenario_says_so(run_tiny):
    keys = {"links.isl.topology": "in_sight", "links.through_ground": True}
    folder = run_tiny(keys | {"compute.wait_s": 20_000, "rounds": 24}).folder
    rows = [row for row in check_ledger(folder) if row["payload"] == "orbit_model"]
    assert {"downlink", "uplink"} <= {row["link"] for row in rows}
    merged = {row["source"] for row in read_table(folder, "merges") if row["outcome"] == "merged"}
    assert any(node.startswith("sat") and not node.endswith("-0") for node in merged)


def test_crosslink_learns_over_links_between_planes_and_a_fault_cuts_them(run_tiny):
    def run_with(*faults):
        keys = {"data.name": "synthetic", "rounds": 8, "faults": list(faults)}
        folder = run_tiny(keys, "crosslink").folder
        paths = [row["path"].split(">") for row in check_ledger(folder) if row["link"] == "isl"]
        return folder, {":".join(sorted(hop)) for path in paths for hop in pairwise(path)}

    folder, hops = run_with()
    assert all(hop[4] != hop[12] for hop in hops)
    fault = {"kind": "link_down", "target": min(hops), "at_s": 0, "duration_s": None}
    assert min(hops) not in run_with(fault)[1]
    assumptions = " ".join(read_summary(folder)["assumptions"])
    assert "Terminals are unlimited" in assumptions
    assert "are assumed" not in assumptions


def test_a_fault_on_a_grid_names_only_links_that_it_has():
    def targets(text):
        return load_scenario("iridium", GRID | {"faults": [{"kind": "loss", "target": text}]})

    targets("plane-0:plane-1")
    with pytest.raises(InputError, match="no link that loss acts on joins plane-0 and plane-5"):
        targets("plane-0:plane-5")


def test_the_audit_finds_a_link_that_no_grid_has_and_a_ground_that_forwards(run_tiny):
    keys = SMALL_FLEET | ALWAYS_IN_VIEW | {"links.isl.topology": "grid", "data.alpha": 100}
    keys["faults"] = [{"kind": "link_down", "target": "sat-0-1:sat-*", "round": 1}]
    folder = run_tiny(keys | {"links.through_ground": True, "rounds": 3}).folder
    check_ledger(folder)
    scenario, links = folder / "scenario.yaml", folder / "links.csv"
    scenario.write_text(
        scenario.read_text().replace("through_ground: true", "through_ground: false")
    )
    assert "the ground forwards" in str(audit(folder))
    with links.open("a") as file:
        for other in ("relay-1", "sat-1-1"):
            file.write(f"2,sat-0-1,{other},isl,700.0,800.0,100.0,0.01,,0.0,0.0\n")
    assert "sat-0-1 links to" in str(audit(folder))
