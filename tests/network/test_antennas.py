from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedorbit.network.antennas import Antennas, Claim
from fedorbit.network.grants import LinkGrants
from fedorbit.scenario.loading import load_scenario
from support import check_ledger, read_table

CROWDED = {
    "constellation": {"planes": 8, "per_plane": 9, "altitude_km": 1500},
    "ground.antennas": 1,
}


def test_a_waiting_satellite_gets_the_antenna_when_it_is_freed():
    claims = [Claim(0, 100, 0, 0), Claim(20, 60, 1, 1), Claim(50, 300, 2, 2)]
    assert Antennas(1).share(claims) == [Claim(0, 100, 0, 0), Claim(100, 300, 2, 2)]
    assert Antennas(2).share(claims) == [*claims[:2], Claim(60, 300, 2, 2)]


def test_planes_take_turns_however_many_satellites_they_show():
    antennas, turns = Antennas(2), Counter()
    for start_s in range(0, 9000, 300):
        claims = [Claim(start_s, start_s + 300, *pair) for pair in enumerate([0, 0, 0, 0, 1, 2])]
        turns.update(claim.plane for claim in antennas.share(claims))
    assert turns == {0: 20, 1: 20, 2: 20}


@given(
    st.integers(1, 3),
    st.lists(st.tuples(st.integers(0, 19), st.integers(1, 10), st.integers(0, 3)), max_size=12),
)
def test_antennas_are_never_overbooked_and_never_idle_while_one_waits(count, wishes):
    claims = [Claim(at, at + length, k, plane) for k, (at, length, plane) in enumerate(wishes)]
    granted = Antennas(count).share(claims)
    for now_s in range(30):
        in_view, served = (
            [each.craft for each in some if each.start_s <= now_s < each.end_s]
            for some in (claims, granted)
        )
        assert set(served) <= set(in_view)
        assert len(set(served)) == len(served) == min(count, len(in_view))


@pytest.mark.parametrize("access", ["windows", "sampled"])
def test_grants_are_the_same_in_a_longer_run_and_in_any_order(access):
    def grants(**keys):
        return LinkGrants(load_scenario("demo", CROWDED | {"links.access": access} | keys))

    short, long, free = grants(rounds=9), grants(rounds=40), grants(**{"ground.antennas": None})
    in_order = [short.windows(index) for index in range(9)]
    for index in (8, 2, 2, 3, 7, 0):
        assert long.windows(index) == in_order[index] != free.windows(index)


def test_a_run_keeps_to_one_antenna(run_tiny):
    keys = {"constellation.planes": 4, "constellation.altitude_km": 8000, "ground.antennas": 1}
    folder = run_tiny(keys | {"ground.stations.0.antennas": 2}).folder
    check_ledger(folder)
    uplinks = [row for row in read_table(folder, "links") if row["link"] == "uplink"]
    most = Counter()
    for row in uplinks:
        at_once = sum(
            float(other["start_s"]) <= float(row["start_s"]) < float(other["end_s"])
            for other in uplinks
            if other["station"] == row["station"]
        )
        most[row["station"]] = max(most[row["station"]], at_once)
    assert most == {"dresden": 2, "hawaii": 1, "singapore": 1}
