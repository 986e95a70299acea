"""FedContact's rules on a model of a few numbers, against values worked out on paper."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from fedorbit.agents.registry import build_method
from fedorbit.mission import Mission
from fedorbit.scenario.schema import StrategyChoice
from fedorbit.state import State
from fedorbit.strategies.base import Inbox, Moment, Plan, Trained, Update
from fedorbit.strategies.merging import position_decayed
from support import read_table


def fedcontact(**keys):
    """Two orbits, with 10 and 30 samples."""
    roles = frozenset({"features", "variance"}), frozenset(), frozenset({"variance"})
    mission = Mission(np.array([[10], [30]]), *roles)
    return build_method(StrategyChoice(name="fedcontact", running_mean=0, **keys), mission)


def model(**values):
    return {name: np.array(value, np.float32, ndmin=1) for name, value in values.items()}


def listed(state):
    return {name: array.tolist() for name, array in state.model.items()}


def test_it_trains_hard_in_contact_and_seldom_in_the_dark():
    chosen = fedcontact(epochs=4, intra_rounds=3, dark_every=3)
    assert chosen.plan(Moment(0, 9, True, 7)) == Plan(4, 3)
    dark = [chosen.plan(Moment(0, 9, False, rounds)) for rounds in range(6)]
    assert dark == [None, None, Plan(1)] * 2


def test_only_a_dark_orbit_is_pulled_toward_its_download():
    class Recorder:
        def fit(self, weights, anchor, pull):
            return model(w=weights["w"] + (0 if anchor is None else pull * anchor["w"]))

    chosen = fedcontact(dark_pull=0.5)
    orbit = chosen.adopt(State(model(w=0)), State(model(w=8)))
    orbit = chosen.merge_orbit(orbit, [Trained(State(model(w=1)), np.array([1]))])
    sent = [chosen.brief(orbit, Plan(1), Moment(0, 0, visible, 0)) for visible in (True, False)]
    trained = [chosen.train(state, Recorder()) for state in sent]
    assert [listed(state) for state in trained] == [{"w": [1]}, {"w": [5]}]
    assert not any(state.extras for state in trained)


def test_the_relay_merges_features_by_movement_and_the_rest_by_samples():
    results = [
        Trained(State(model(features=[4, 1], variance=4, head=4)), np.array([1])),
        Trained(State(model(features=[0, 1], variance=0, head=0)), np.array([3])),
    ]
    merged = fedcontact().merge_orbit(State(model(features=[1, 1], variance=1, head=1)), results)
    assert listed(merged) == {"features": [3, 1], "variance": [1], "head": [1]}


def test_position_decay_moves_each_maps_weights_toward_their_mean_once_an_epoch():
    orbit = State(model(dense=[[0, 8, 10, 10], [-4, 4, 1, 17]], other=[0, 8]))
    finished = position_decayed(orbit, {"dense": 2}, decay=0.5, epochs=2)
    assert listed(finished) == {"dense": [[3, 5, 10, 10], [-1, 1, 7, 11]], "other": [0, 8]}


def test_the_ground_weights_by_samples_and_age_and_adds_momentum():
    chosen, earlier, found = fedcontact(rho=1 / 3, ground_momentum=0.5), {}, []
    ground = State(model(w=100, variance=100))
    for now, (plane, value) in enumerate([(1, 2), (0, 6), (0, 6), (1, 12)]):
        update = Update(plane, State(model(w=value, variance=value)), now)
        ground = chosen.merge_ground(ground, Inbox(now, [update], earlier))
        earlier = earlier | {plane: update}
        found.append([ground.model["w"].item(), ground.model["variance"].item()])
    # The weights are 10 : 10, then 10 : 30/9, then 10/3 : 30. Both moves are 2.
    assert found == [[2, 2], [4, 4], [5 + 1, 5], pytest.approx([11.4 + 1, 11.4])]


def test_in_a_run_it_evens_lenets_positions_and_sends_the_ground_only_models(run_tiny):
    keys = {"name": "fedcontact", "position_decay": 1}
    result = run_tiny({"strategy": keys, "data.image_size": 20})
    weight = load_file(result.folder / "models/orbit-0.safetensors")["fc1.weight"]
    assert weight.std() > 0.001 > np.ptp(weight.reshape(120, 16, 4), axis=2).max()
    plain = run_tiny({"strategy.name": "fedavg", "data.image_size": 20})
    for link in ("uplink", "downlink"):
        sizes = [
            [row["bytes"] for row in read_table(run.folder, "transfers") if row["link"] == link]
            for run in (result, plain)
        ]
        assert sizes[0] == sizes[1] != []
