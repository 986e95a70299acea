import numpy as np
import pytest
from orbits.element_files import as_tle, ring, satellite
from sgp4.api import Satrec

from fedorbit.errors import InputError
from fedorbit.network.passes import Passes
from fedorbit.network.planning import Planner
from fedorbit.scenario.loading import load_scenario
from support import check_ledger, read_table


@pytest.fixture
def with_birds(tmp_path):
    def with_birds(birds, **keys):
        (tmp_path / "birds.tle").write_text(as_tle(birds))
        return {"constellation": {"elements": str(tmp_path / "birds.tle"), **keys}}

    return with_birds


def spaced(places_deg):
    """At 780 km, neighbours see each other up to 51° apart."""
    return [satellite(k + 1, along=along) for k, along in enumerate(places_deg)]


def test_a_model_goes_the_other_way_round_a_broken_ring(with_birds, run_tiny):
    birds = spaced([0, 40, 120, 160, 200, 240, 280, 320])
    folder = run_tiny(with_birds(birds) | {"rounds": 2, "data.alpha": 100}, "ring").folder
    check_ledger(folder)
    paths = {row["path"] for row in read_table(folder, "transfers") if row["link"] == "isl"}
    long_way = ["relay-0", *(f"sat-0-{slot}" for slot in (7, 6, 5, 4, 3, 2))]
    assert {">".join(long_way), ">".join(long_way[::-1]), "relay-0>sat-0-1"} <= paths
    assert not any("sat-0-1>sat-0-2" in path or not path for path in paths)
    assert "sat-0-2" in {
        row["source"] for row in read_table(folder, "merges") if row["transfer_id"]
    }


def test_satellites_cut_off_from_the_relay_sit_out(with_birds, run_tiny):
    birds = spaced([0, 40, 140, 180, 280, 320])
    folder = run_tiny(with_birds(birds) | {"rounds": 2, "data.alpha": 100}, "ring").folder
    check_ledger(folder)
    unrouted = [row for row in read_table(folder, "transfers") if row["outcome"] == "no_route"]
    assert {(row["round"], row["dst"], row["bytes"]) for row in unrouted} == {
        (index, node, "0") for index in "01" for node in ("sat-0-2", "sat-0-3")
    }
    merges = read_table(folder, "merges")
    assert {row["source"] for row in merges if row["node"] == "relay-0" and row["transfer_id"]} == {
        f"sat-0-{slot}" for slot in (0, 1, 4, 5)
    }
    (note,) = Planner(load_scenario(folder / "scenario.yaml")).check()
    assert note == "Plane 0: sat-0-2, sat-0-3 can never reach its relay, and will sit out."


def test_a_hop_opens_and_closes_with_its_range(with_birds):
    birds = [satellite(1), satellite(2, along=20, eccentricity=0.015)]
    keys = with_birds(birds) | {"links.isl.max_range_km": 2500, "rounds": 1, "round_s": 12_000}
    link = Planner(load_scenario("ring", keys)).plan(False).link("relay-0 sat-0-1 isl")
    open_s = [(contact.start_s, contact.end_s) for contact in link.ending_after(0)]
    times_s = np.arange(12_000) + 0.5
    one, other = (
        Satrec.twoline2rv(*lines[1:]).sgp4_array(np.full(12_000, 2461101.0), times_s / 86400)[1]
        for lines in birds
    )
    in_range = np.linalg.norm(one - other, axis=1) < 2500
    is_open = np.any([(low <= times_s) & (times_s < high) for low, high in open_s], axis=0)
    assert 0.3 < in_range.mean() < 0.7
    assert (is_open != in_range).sum() <= 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"links.isl.max_range_km": 4000},
            r"4,7\d\d km apart and never within 4,000 km; raise the",
        ),
        (
            {"constellation.shells": [{"per_plane": 9}, {"per_plane": 4, "altitude_km": 1200}]},
            "in plane 5; set constellation.shells.1.per_plane to 6 or more",
        ),
    ],
)
def test_rings_that_never_close_are_refused_but_have_contacts(keys, message):
    scenario = load_scenario("ring", keys)
    with pytest.raises(InputError, match=message + ".* links.isl.model to assumed"):
        Planner(scenario).check()
    assert Passes(scenario).passes


def test_elements_are_refused_only_if_no_plane_has_a_hop(with_birds):
    with pytest.raises(InputError, match="select planes of 8 or more, evenly spaced, or set links"):
        Planner(load_scenario("ring", with_birds(ring(1, 4)))).check()
    mixed = Planner(load_scenario("ring", with_birds([*ring(1, 4), *ring(10, 8, node=90)])))
    assert [note[:32] for note in mixed.check()] == ["Plane 0: sat-0-1, sat-0-2, sat-0"]
