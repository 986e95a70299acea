"""FedAsync, FedBuff and FedSat on models of one number, against values worked out on paper."""

import numpy as np
import pytest

from fedorbit.agents.registry import BUILT_IN, build_method
from fedorbit.mission import Mission
from fedorbit.scenario.schema import StrategyChoice
from fedorbit.state import State
from fedorbit.strategies.base import Inbox, Moment, Plan, Trained, Update
from support import ALWAYS_IN_VIEW, SMALL_FLEET, check_ledger

NOW, PLAN = Moment(0, 0, True, 0), Plan(1)


def strategy(name, **keys):
    """Three orbits, with 10, 30 and 60 samples."""
    roles = frozenset("w"), frozenset(), frozenset({"variance"})
    mission = Mission(np.array([[10], [30], [60]]), *roles)
    return build_method(StrategyChoice(name=name, **keys), mission)


def model(w, variance=1):
    return {"w": np.float32([w]), "variance": np.float32([variance])}


def upload(plane, w, version=0, variance=1):
    return Update(plane, State(model(w, variance), numbers={"version": version}), 0)


def merged(chosen, first, *rounds):
    """The ground's state after each round of arrivals, sent through its encoding in between."""
    ground, earlier, states = State(model(first)), {}, []
    for arrivals in rounds:
        ground = State.decode(chosen.merge_ground(ground, Inbox(0, arrivals, earlier)).encode())
        earlier = earlier | {each.plane: each for each in arrivals}
        states.append(ground)
    return states


def values(states, name="w"):
    return [state.model[name].item() for state in states]


def test_fedasync_pulls_as_hard_as_its_authors_example():
    # Their step is w ← w − 0.01·(w − w_downloaded), beside a learning rate of 0.1.
    assert strategy("fedasync").settings.pull == pytest.approx(0.01 / 0.1)


def test_fedasync_mixes_each_arrival_by_the_versions_that_it_missed():
    chosen = strategy("fedasync", mixing=0.5, staleness_exponent=1)
    states = merged(chosen, 0, [upload(2, 8), upload(0, 20)], [upload(1, 2, version=2)])
    # 0 → 4 at a half, → 8 at a quarter for one missed version, → 5 at a half.
    assert values(states) == [8, 5]
    assert chosen.broadcast(states[-1]).numbers == {"version": 3}


def test_fedbuff_waits_for_k_changes_and_carries_the_rest_over():
    chosen = strategy("fedbuff", buffer_size=2, ground_rate=0.5, staleness_exponent=1)
    first, second = [upload(0, 4, variance=2)], [upload(0, 8, variance=6), upload(1, 16)]
    states = merged(chosen, 1, first, second, [upload(2, -4, version=1, variance=2)])
    # 1 + (4 + 8)/2/2 = 4; then the 16 has missed a version, so 4 + (16/2 − 4)/2/2 = 5.
    assert values(states) == [1, 4, 5]
    assert values(states, "variance") == [1, 4, 1.5]
    assert [chosen.broadcast(state).numbers["version"] for state in states] == [0, 1, 2]


@pytest.mark.parametrize(("name", "sent"), [("fedasync", 7), ("fedbuff", 7 - 3)])
def test_an_upload_names_the_version_that_it_was_trained_from(name, sent):
    chosen = strategy(name)
    orbit = chosen.start_orbit(model(0))
    assert orbit.numbers == {"version": 0}
    orbit = chosen.adopt(orbit, State(model(3), numbers={"version": 5}))
    assert chosen.brief(orbit, PLAN, NOW).encode() == State(model(3)).encode()
    results = [Trained(State(model(w, 2)), np.array([n])) for w, n in [(4, 1), (8, 3)]]
    update = chosen.upload(chosen.merge_orbit(orbit, results), PLAN, NOW)
    assert update.encode() == State(model(sent, 2), numbers={"version": 5}).encode()


def test_fedsat_adds_the_weighted_difference_from_the_orbits_last_upload():
    rounds = [upload(1, 20)], [upload(0, 0), upload(1, 40)], [upload(2, 15)]
    # 10 + 0.3·(20 − 10); + 0.1·(0 − 10) + 0.3·(40 − 20); + 0.6·(15 − 10).
    assert values(merged(strategy("fedsat"), 10, *rounds)) == [13, 18, 21]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["fedasync", "fedbuff", "fedsat", "fedcontact"])
@pytest.mark.parametrize("version", [0, 1e300, -1e300])
def test_huge_updates_raise_nothing(name, version):
    assert name in BUILT_IN
    chosen, huge = strategy(name), np.finfo(np.float32).max
    orbit = chosen.adopt(State(model(0)), State(model(-huge), numbers={"version": 0}))
    orbit = chosen.merge_orbit(orbit, [Trained(State(model(huge)), np.array([5]))])
    assert orbit.model["w"].dtype == np.float32
    (ground,) = merged(chosen, huge, [upload(plane, huge, version) for plane in range(3)])
    assert ground.model["w"].item() >= huge


@pytest.mark.slow
@pytest.mark.parametrize("name", ["fedasync", "fedbuff", "fedsat", "fedcontact"])
def test_processes_give_the_hash_of_one_process(run_tiny, name):
    keys = SMALL_FLEET | ALWAYS_IN_VIEW | {"strategy.name": name, "data.image_size": 20}
    together, apart = (run_tiny(keys, in_process=mode) for mode in (True, False))
    assert together.summary["model_hash"] == apart.summary["model_hash"]
    assert together.summary["bytes"]["uplink"] > 0
    check_ledger(apart.folder)
