import numpy as np
import pytest

from fedorbit.kernels.sgd import update

RULE = {"pull": 0.0, "clip_norm": 1.0, "weight_decay": 0.0, "momentum": 0.9, "learning_rate": 0.1}


def floats(*values):
    return np.array(values, np.float32)


def test_a_long_gradient_is_clipped_after_the_pull():
    weights, velocity = floats(1, 2), floats(0, 0)
    update(weights, velocity, floats(2, 2), floats(-1, -2), **{**RULE, "pull": 0.5})
    assert velocity == pytest.approx([0.6, 0.8])
    assert weights == pytest.approx([0.94, 1.92])


def test_clipping_spreads_a_nan_to_every_weight():
    weights = floats(1, 2)
    update(weights, floats(0, 0), floats(np.nan, 0), floats(0, 0), **RULE)
    assert np.isnan(weights).all()


def test_velocity_decays_to_zero_and_not_to_a_denormal():
    weights, velocity = floats(1), floats(1)
    for _ in range(1000):
        update(weights, velocity, floats(0), floats(0), **RULE)
    assert velocity[0] == 0


def test_alignment_changes_no_bit():
    values = np.random.default_rng(0).standard_normal((4, 1001), np.float32)
    results = set()
    for offset in range(16):
        arrays = np.empty((4, 1017), np.float32)[:, offset : offset + 1001]
        arrays[:] = values
        update(*arrays, **{**RULE, "pull": 0.1, "weight_decay": 0.01})
        results.add(arrays.tobytes())
    assert len(results) == 1


def test_a_gradient_of_another_length_is_refused():
    with pytest.raises(ValueError, match="2 elements"):
        update(floats(1, 2), floats(0, 0), floats(0), floats(0, 0), **RULE)
