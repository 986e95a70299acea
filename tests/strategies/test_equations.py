"""Each rule on a model of a few numbers, against values worked out on paper."""

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon

from fedorbit.agents.registry import build_method
from fedorbit.mission import Mission
from fedorbit.scenario.schema import StrategyChoice
from fedorbit.state import State
from fedorbit.strategies.base import Inbox, Moment, Plan, Trained, Update
from fedorbit.strategies.fedorbit import similarity
from fedorbit.strategies.merging import mean_state, weighted_mean

# Three orbits and three classes: nobody has the last class.
COUNTS = [[30, 0, 0], [10, 20, 0], [0, 20, 0]]


def strategy(name="fedorbit", counts=COUNTS, buffers=(), **keys):
    if name == "fedorbit":
        keys.setdefault("tau_max", 191)
    roles = frozenset({"features"}), frozenset({"rows"}), frozenset(buffers)
    return build_method(StrategyChoice(name=name, **keys), Mission(np.array(counts), *roles))


def model(features, hidden=0, rows=(0, 0, 0)):
    return {
        "features": np.array(features, np.float32),
        "hidden": np.array([hidden], np.float32),
        "rows": np.array(rows, np.float32)[:, None],
    }


def assert_model(found, *expected):
    for name, array in model(*expected).items():
        assert found[name].dtype == np.float32
        assert found[name] == pytest.approx(array, rel=1e-6), name


def trained(weights, class_counts):
    return Trained(State(weights), np.array(class_counts))


def update(plane, weights, trained_round=10, quality=2, dark_rounds=0):
    numbers = {"quality": quality, "dark_rounds": dark_rounds}
    return Update(plane, State(weights, numbers=numbers), trained_round)


def merge_ground(chosen, arrivals, earlier=(), round_index=10):
    inbox = Inbox(round_index, arrivals, {each.plane: each for each in earlier})
    return chosen.merge_ground(State(model([99], 99, (99, 99, 99))), inbox).model


SATELLITES = [
    trained(model([2, 1, 1], 4, (1, 10, 100)), (3, 0, 0)),
    trained(model([-2, 1, 5], 8, (5, 20, 200)), (1, 8, 0)),
]
BEFORE = State(model([1, 1, 1]))


def test_equation_3_is_the_mean_by_sample_count():
    merged = strategy("fedavg").merge_orbit(BEFORE, SATELLITES).model
    assert_model(merged, [-1, 1, 4], 7, (4, 17.5, 175))


def test_equation_4_takes_only_this_rounds_orbits_by_sample_count():
    arrivals = [update(0, model([-50])), update(2, model([6])), update(0, model([1]))]
    merged = merge_ground(strategy("fedavg"), arrivals, earlier=[update(1, model([1000]))])
    assert_model(merged, [(30 * 1 + 20 * 6) / 50])


def test_fedavg_trains_only_in_view_and_isolated_always():
    seen, dark = Moment(0, 5, True, 3), Moment(0, 5, False, 3)
    assert [strategy("fedavg").plan(now) for now in (seen, dark)] == [Plan(5), None]
    assert [strategy("isolated").plan(now) for now in (seen, dark)] == [Plan(2), Plan(2)]
    assert strategy("isolated").upload(BEFORE, Plan(2), seen) is None


@pytest.mark.parametrize(
    ("tau", "epochs"), [(0, 5), (1, 5), (2, 6), (3, 7), (7, 9), (8, 10), (191, 10)]
)
def test_equation_6_catches_up_to_a_cap(tau, epochs):
    plan = strategy().plan(Moment(0, 200, True, tau))
    assert (plan.epochs, plan.intra_rounds) == (epochs, 2)


def test_equation_6_is_not_thrown_by_floating_point():
    assert strategy(max_epochs=100).plan(Moment(0, 200, True, 90)).epochs == 5 + 63


def test_equation_8_shares_each_class_among_orbits():
    assert strategy().mission.affinity.tolist() == [[0.75, 0, 0], [0.25, 0.5, 0], [0, 0.5, 0]]


def test_equations_9_and_10_with_an_unmoved_weight_and_an_absent_class():
    merged = strategy().merge_orbit(BEFORE, SATELLITES).model
    features = [(1 * 2 + 3 * -2) / 4, 1, 5]
    rows = ((3 * 1 + 1 * 5) / 4, 20, (3 * 100 + 9 * 200) / 12)
    assert_model(merged, features, (3 * 4 + 9 * 8) / 12, rows)


def test_equation_10_follows_the_larger_move_not_the_larger_shard():
    results = [trained(model([4]), (1, 0, 0)), trained(model([1]), (99, 0, 0))]
    assert_model(strategy().merge_orbit(State(model([0])), results).model, [(16 + 1) / 5])


@pytest.mark.parametrize("name", ["fedavg", "fedorbit"])
def test_an_empty_satellite_has_no_weight(name):
    empty = trained(model([1, 1, 1], 500, (500, 500, 500)), (0, 0, 0))
    alone = strategy(name).merge_orbit(BEFORE, SATELLITES).model
    beside = strategy(name).merge_orbit(BEFORE, [*SATELLITES, empty]).model
    assert all(np.array_equal(alone[key], beside[key]) for key in alone)


def test_buffers_among_the_features_go_by_sample_count():
    results = [trained(model([4]), (1, 0, 0)), trained(model([1]), (99, 0, 0))]
    merged = strategy(buffers=["features"]).merge_orbit(State(model([0])), results).model
    assert_model(merged, [1.03])


def test_equations_11_and_12_with_every_orbit_fresh():
    arrivals = [
        update(0, model([1], 2, (4, 50, 1)), quality=20),
        update(1, model([7], 8, (8, 2, 2)), quality=2),
        update(2, model([13], 14, (70, 6, 6)), quality=2),
    ]
    merged = merge_ground(strategy(), arrivals)
    assert_model(merged, [60 / 24], 84 / 24, (0.75 * 4 + 0.25 * 8, 4, 3))


def test_an_old_upload_counts_less_and_an_unheard_orbit_not_at_all():
    old = update(0, model([1], 1, (4, 50, 1)), trained_round=8, quality=8)
    merged = merge_ground(strategy(rho=0.5), [update(1, model([7], 7, (8, 2, 2)))], [old])
    assert_model(merged, [4], 4, ((0.1875 * 4 + 0.25 * 8) / 0.4375, 2, 1.5))


def test_a_row_that_only_a_very_old_orbit_owns_does_not_underflow():
    ancient = update(0, model([1], 1, (4, 50, 1)), trained_round=0)
    fresh = update(2, model([7], 7, (8, 2, 3)), trained_round=100_000)
    merged = merge_ground(strategy(), [fresh], [ancient], round_index=100_000)
    assert_model(merged, [7], 7, (4, 2, 2))


def test_algorithm_1_ages_only_the_class_rows_by_dark_rounds():
    arrivals = [
        update(0, model([1], 1, (4, 0, 0)), dark_rounds=2),
        update(1, model([7], 7, (8, 0, 0))),
    ]
    by_age = merge_ground(strategy(rho=0.5), arrivals)
    by_dark = merge_ground(strategy(rho=0.5, staleness="dark_rounds"), arrivals)
    assert_model(by_age, [4], 4, (5, 0, 0))
    assert_model(by_dark, [4], 4, ((0.1875 * 4 + 0.25 * 8) / 0.4375, 0, 0))


@pytest.mark.parametrize(
    ("visible", "tau", "quality", "dark_rounds"),
    [(True, 0, 10, 0), (True, 50, 20, 0), (False, 3, 2, 4)],
)
def test_equation_12b_counts_epochs(visible, tau, quality, dark_rounds):
    now = Moment(0, 60, visible, tau)
    sent = strategy().upload(BEFORE, strategy().plan(now), now)
    assert sent.numbers == {"quality": quality, "dark_rounds": dark_rounds}


@pytest.mark.parametrize(
    ("visible", "tau", "scale"), [(True, 0, 1), (True, 191, 2 / 3), (False, 191, 1)]
)
def test_equation_13_dampens_only_a_returning_orbit(visible, tau, scale):
    assert strategy().plan(Moment(0, 200, visible, tau)).rate_scale == pytest.approx(scale)


def test_equations_14_and_15_against_scipy():
    counts = np.random.default_rng(0).integers(0, 4, (4, 7))
    pairs = [jensenshannon(counts[i], counts[j], base=2) for i in range(4) for j in range(i)]
    assert similarity(counts) == pytest.approx(1 - np.mean(pairs))
    assert similarity(np.vstack([counts, np.zeros(7, int)])) == similarity(counts)


@pytest.mark.parametrize(
    ("counts", "beta"),
    [
        ([[7, 3, 0, 0], [0, 0, 11, 2]], 0),
        ([[1, 2], [3, 6]], 1),
        ([[4, 1]], 1),
        ([[4, 1], [0, 0]], 1),
    ],
)
def test_beta_at_its_limits_is_exact(counts, beta):
    assert similarity(np.array(counts)) == beta


def test_equations_16_and_17_blend_features_and_take_the_classifier():
    # The divergence of (1, 0) from (½, ½) is 1.5 − 0.75·log₂3 = 0.311278, whose root is 0.557923.
    chosen = strategy(counts=[[8, 0], [3, 3]])
    adopted = chosen.adopt(
        State(model([0, 10], 1, (1, 1, 1))), State(model([10, 10], 2, (3, 4, 5)))
    )
    assert_model(adopted.model, [4.42077, 10], 2, (3, 4, 5))


def test_means_accumulate_in_float64():
    arrays = [np.array([value], np.float32) for value in (1e8, 3, -1e8)]
    assert weighted_mean(arrays, [1, 1, 1]).tolist() == [1]


def test_integer_counters_are_rounded_and_keep_their_type():
    mean = weighted_mean([np.array(10), np.array(13)], [1, 9])
    assert (mean.shape, mean.dtype, mean) == ((), np.int64, 13)


def test_extras_and_numbers_are_averaged_too():
    states = [State(model([x]), {"own": model([2 * x])}, {"mix": x}) for x in (1, 5)]
    mean = mean_state(states, [3, 1])
    assert (mean.model["features"], mean.extras["own"]["features"], mean.numbers["mix"]) == (
        2,
        4,
        2,
    )


def test_without_dark_training_catch_up_or_dampening():
    dark, back = Moment(0, 200, False, 9), Moment(0, 200, True, 191)
    assert strategy(dark_training=False).plan(dark) is None
    assert strategy(catch_up=False).plan(back) == Plan(5, 2, 1 / 1.5)
    assert strategy(dampening=False).plan(back) == Plan(10, 2, 1)


def test_table_1_is_in_the_keys():
    keys = {"base_epochs": 2, "max_epochs": 7, "dark_epochs": 3, "catch_up_per_round": 0.25}
    chosen = strategy(**keys, intra_rounds=4, kappa=2, tau_max=16)
    assert chosen.plan(Moment(0, 50, True, 8)) == Plan(4, 4, 0.5)
    assert chosen.plan(Moment(0, 50, True, 40)).epochs == 7
    assert chosen.plan(Moment(0, 50, False, 8)) == Plan(3)


def test_without_class_aware_rows_or_magnitude_weights_the_relay_counts_samples():
    plain_rows = strategy(class_aware_rows=False).merge_orbit(BEFORE, SATELLITES).model
    assert_model(plain_rows, [-1, 1, 5], 7, (4, 17.5, 175))
    plain_features = strategy(magnitude_weights=False).merge_orbit(BEFORE, SATELLITES).model
    assert_model(plain_features, [-1, 1, 4], 7, (2, 20, 175))


def test_without_class_aware_rows_or_quality_weights_on_the_ground():
    arrivals = [
        update(0, model([1], 1, (1, 1, 1)), quality=18),
        update(2, model([11], 11, (11, 11, 11))),
    ]
    assert_model(merge_ground(strategy(class_aware_rows=False), arrivals), [2], 2, (2, 2, 2))
    assert_model(merge_ground(strategy(quality_weights=False), arrivals), [5], 5, (1, 11, 6))


@pytest.mark.parametrize(("keys", "features"), [({}, 10), ({"fixed_beta": 0.2}, 2)])
def test_without_adaptive_beta(keys, features):
    adopted = strategy(adaptive_beta=False, **keys).adopt(State(model([0])), State(model([10])))
    assert_model(adopted.model, [features])
